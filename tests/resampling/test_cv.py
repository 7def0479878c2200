import numpy as np
import polars as pl
import pytest
from held_out import by_hand, mixed, penguins
from support import e, i, reference, shared

import hooke as hk
from hooke.inference.folds import plan_folds
from hooke.resampling.validation import refits, scoring
from hooke.resampling.validation.refits import Refitter
from hooke.resampling.validation.shortcuts import has_shortcut

R = reference("validation")
DATA = mixed()

MODELS = {
    "lm": lambda d: hk.lm("y ~ x * g + poly(z, 2)", d, weights="w"),
    "spline": lambda d: hk.lm("y ~ x + ns(z, 3)", d),
    "estimated weights": lambda d: hk.lm("positive ~ x", d, weights="estimate"),
    "logistic": lambda d: hk.glm("won ~ x + g", d, event="no"),
    "poisson": lambda d: hk.glm("count ~ x + offset(log(w))", d, family="poisson"),
    "negative binomial": lambda d: hk.glm("I(count^2) ~ x", d, family="negative_binomial"),
    "curve": lambda d: hk.curve("positive ~ a * exp(b * x)", d),
    "orthogonal": lambda d: hk.orthogonal("y ~ x", d),
    "polynomial": lambda d: hk.polynomial("y ~ z", d, degrees=4, rule="best"),
    "subsets": lambda d: hk.subsets("y ~ x + z + g + w + t", d),
    "lasso": lambda d: hk.lasso("y ~ x + z + g", d, penalty=0.1),
    "knn": lambda d: hk.knn("won ~ x + z + g", d),
    "smooth": lambda d: hk.smooth("y ~ x + z", d),
}


@pytest.mark.parametrize("model", MODELS)
def test_every_model_equals_separate_fits_to_separate_tables(model):
    result = hk.cv(MODELS[model](DATA), folds=3)
    expected = by_hand(MODELS[model], DATA, result.fold)
    assert result.predictions == pytest.approx(expected, rel=1e-6, abs=1e-7)
    mse = np.average((result.observed - expected) ** 2, weights=result.weights)
    assert result.scores["mse"] == pytest.approx(mse, rel=1e-6)
    assert "3-fold" in str(result)


def test_against_r():
    frame, fold = penguins()
    linear = hk.cv(hk.lm("body_mass_g ~ flipper_length_mm * species", frame), folds=fold)
    assert linear.scores["mse"] == pytest.approx(R["linear"], rel=1e-10)
    assert linear.std_errors["mse"] == pytest.approx(R["linear_se"], rel=1e-10)
    logistic = hk.cv(hk.glm("sex ~ body_mass_g + bill_depth_mm", frame), folds=fold)
    for name in ("log_loss", "auc", "error_rate"):
        assert logistic.scores[name] == pytest.approx(R[name], rel=1e-8)
    assert logistic.std_errors["auc"] == pytest.approx(R["auc_se"], rel=0.005)  # divisors n, n - 1
    gamma = hk.cv(hk.glm("body_mass_g ~ flipper_length_mm", frame, family="gamma"), folds=fold)
    assert gamma.scores["deviance"] == pytest.approx(R["gamma_deviance"], rel=1e-8)


def test_scores_are_pooled_over_held_out_predictions():
    fit = hk.lm("y ~ x", {"x": i, "y": 1 + 0.5 * i + 2 * e})
    for folds in ("loo", 10, 50):
        result = hk.cv(fit, folds=folds)
        assert result.scores["mse"] == pytest.approx(0.3908763972, rel=1e-9)
        assert result.scores["r2"] == pytest.approx(0.82827, abs=5e-6)
    assert result.scores == pytest.approx(hk.score(result.observed, result.predictions))


def test_textbook_answers():
    sales = hk.lm("Sales ~ TV + Radio + Newspaper", shared("textbook/Advertising.csv"))
    assert hk.cv(sales, folds="loo").scores["rmse"] == pytest.approx(1.717, abs=5e-4)
    loans = hk.glm("default ~ student + balance + income", shared("textbook/Default.csv"))
    scores = hk.cv(loans).scores
    assert (scores["log_loss"], scores["auc"]) == pytest.approx((0.079, 0.949), abs=1e-3)


def awkward():
    rare = np.array(["a", "b"] * 45)
    rare[7] = "c"
    return DATA.with_columns(
        rare=rare,
        spike=1.0 * (np.arange(90) == 3),
        sum=pl.col("x") + pl.col("z"),
        year=2000 + pl.col("x"),
        far=np.append(DATA["x"][:-1], 1e7),
        exact=1 + 2 * pl.col("x") + 1e-9 * pl.col("y"),
    )


@pytest.mark.parametrize("folds", [4, 40, "loo", 0.3])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * g + offset(z)", {"weights": "w", "freq": "f"}),
        ("y ~ scale(x) * poly(z, 2) + factor(site)", {}),
        ("y ~ 0 + x + z + sum", {}),
        ("y ~ x + rare + spike", {}),
        ("y ~ year + I(year^2)", {}),
        ("y ~ far", {}),
        ("exact ~ x", {}),
    ],
)
def test_the_fast_path_equals_the_plain_loop(formula, options, folds):
    fit = hk.lm(formula, awkward(), **options)
    plan, rows = plan_folds(fit.data, folds), fit.data.gather()
    refitter = Refitter(fit, fit.data, plan, fit.recipe)
    assert has_shortcut(refitter)
    plain = refitter.held_out().predict(rows, plan.of(rows))
    fast = hk.cv(fit, folds=folds).predictions
    close = {"rel": 1e-9, "abs": 1e-7 * fit.stats["sigma"] + 1e-14, "nan_ok": True}
    assert fast == pytest.approx(plain, **close)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ ns(x, 3)",
        "y ~ 0 + poly(x, 2)",
        "y ~ center(x):z",
        "y ~ I(scale(x)^2)",
        "y ~ offset(scale(x))",
    ],
)
def test_what_changes_the_span_is_learned_in_each_fold(formula):
    result = hk.cv(hk.lm(formula, DATA), folds=3)
    assert result.predictions == pytest.approx(
        by_hand(lambda d: hk.lm(formula, d), DATA, result.fold)
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda d: hk.knn("y ~ t", d, k=4, freq="f"),
        lambda d: hk.knn("g ~ x", d, k=1),
        lambda d: hk.smooth("won ~ x + z", d, width=(1, 2)),
        lambda d: hk.polynomial("y ~ log(w) + offset(z)", d, degrees=[3], weights="f"),
    ],
)
def test_other_closed_forms_equal_the_plain_loop(make, monkeypatch):
    fit = make(DATA[:30].with_columns(pl.when(pl.col("site") > 0).then(pl.col("t", "x", "w"))))
    plan, rows = plan_folds(fit.data, "loo"), fit.data.gather()
    plain = Refitter(fit, fit.data, plan, fit.recipe).held_out().predict(rows, plan.of(rows))
    monkeypatch.setattr(refits, "MOST_REFITS", 0)
    assert hk.cv(fit, folds="loo").predictions[rows.block.numbers] == pytest.approx(plain)


def test_a_centred_response_scores_as_the_plain_one():
    centred, plain = (hk.cv(hk.lm(f"{y} ~ x", DATA)).scores for y in ("center(y)", "y"))
    assert centred == pytest.approx(plain)


@pytest.mark.parametrize("make", [hk.lm, hk.knn, lambda f, d: hk.subsets(f, d, force="rare")])
def test_a_level_that_the_training_rows_lack_is_predicted_without_its_factor(make):
    frame = awkward()
    result = hk.cv(make("y ~ x + rare", frame), folds=3)
    training = frame.filter(result.fold != result.fold[7])
    without = (hk.knn if make is hk.knn else hk.lm)("y ~ x", training)
    assert result.predictions[7] == pytest.approx(without.predict(frame[7])[0])
    assert [finding.name for finding in result.checks()] == ["unseen_level"]
    assert "1 held-out row had a level of rare" in str(result)
    alone = hk.cv(make("y ~ rare", frame), folds=3)
    assert alone.predictions[7] == pytest.approx(training["y"].mean())


def test_a_term_that_a_fold_cannot_estimate_is_reported():
    assert [f.name for f in hk.cv(hk.lm("y ~ x + spike", awkward())).checks()] == ["inestimable"]


def test_classes_keep_their_codes_when_a_fold_lacks_one():
    frame = pl.DataFrame(
        {"x": [-50.0, *range(8), *range(100, 108)], "c": ["a"] + ["b"] * 8 + ["c"] * 8}
    )
    fit = hk.knn("c ~ x", frame, k=1)
    assert hk.cv(fit, folds="loo").scores == pytest.approx({"error_rate": 1 / 17})
    assert fit.score() == {"error_rate": 0.0}


def test_groups_stay_together_and_set_the_standard_error():
    for result in (
        hk.cv(hk.lm("y ~ x", DATA), groups="site", folds=4),
        hk.cv(hk.lm("y ~ x", DATA, cluster="site"), folds="loo"),
    ):
        site = DATA["site"].to_numpy()
        assert all(len(set(result.fold[site == one])) == 1 for one in range(12))
        squares = (result.observed - result.predictions) ** 2
        sums = np.bincount(site, squares - squares.mean())
        assert result.std_errors["mse"] == pytest.approx(np.sqrt(sums @ sums * 12 / 11) / 90)
    assert result.stats["folds"] == 12


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ ns(x, 2)"])
@pytest.mark.parametrize("folds", [3, 0.2])
def test_ordered_folds_see_only_the_past(formula, folds):
    result, t = hk.cv(hk.lm(formula, DATA), order="t", folds=folds), DATA["t"].to_numpy()
    assert np.isnan(result.predictions[t.argmin()])
    assert np.isfinite(result.predictions[t.argmax()])
    for fold in range(1, result.stats["folds"] + 1):
        held = result.fold == fold
        past = hk.lm(formula, DATA.filter(t < t[held].min()))
        assert result.predictions[held] == pytest.approx(past.predict(DATA.filter(held)))


def test_any_values_serve_as_fold_labels():
    fit, sign = hk.lm("y ~ x", DATA), np.where(DATA["z"] > 0, 1, -1)
    assert hk.cv(fit, folds=sign).scores == hk.cv(fit, folds=sign > 0).scores


def test_hold_out_and_repeats():
    fit = hk.lm("y ~ x", DATA)
    once = hk.cv(fit, folds=0.2)
    assert once.stats["n"] == np.isfinite(once.predictions).sum() == 18
    assert once.scores == pytest.approx(hk.score(once.observed, once.predictions))
    repeated = hk.cv(fit, folds=5, repeats=4)
    assert len(set(repeated.fold_errors)) == 20
    assert repeated.scores["mse"] == pytest.approx(repeated.fold_errors.mean())
    # Shuffling again brings no new rows, so it must not halve the standard error.
    assert repeated.std_errors["mse"] == pytest.approx(hk.cv(fit).std_errors["mse"], rel=0.1)


def test_the_standard_error_of_r2_is_the_jackknife_of_its_rows():
    result = hk.cv(hk.lm("y ~ x", mixed(600)))
    y, squares = result.observed, (result.observed - result.predictions) ** 2
    left = [1 - np.delete(squares, j).mean() / np.delete(y, j).var() for j in range(600)]
    assert result.std_errors["r2"] == pytest.approx(np.std(left) * 599**0.5, rel=0.02)


def test_counts_of_successes_score_as_their_trials():
    frame = DATA.with_columns(s=pl.col("count"), k=pl.col("f"))
    pairs = hk.cv(hk.glm("cbind(s, k) ~ x", frame), folds=frame["g"])
    long = pl.concat(frame.with_columns(y=v, n=pl.col(c)) for v, c in ((1.0, "s"), (0.0, "k")))
    trials = hk.cv(hk.glm("y ~ x", long, freq="n"), folds=long["g"])
    for name in ("log_loss", "auc", "error_rate"):
        assert pairs.scores[name] == pytest.approx(trials.scores[name])


@pytest.mark.parametrize("model", ["lm", "spline", "logistic", "curve", "polynomial", "lasso"])
def test_a_stream_gives_the_answer_that_memory_does(model, tmp_path, monkeypatch):
    frame = DATA.with_columns(x=pl.when(pl.col("site") > 0).then("x"))
    frame.write_parquet(tmp_path / "data.parquet")
    expected = hk.cv(MODELS[model](frame), folds=3, seed=5)
    monkeypatch.setattr(scoring, "_KEPT_CELLS", 0)
    with hk.configure(memory_mb=0, block_rows=37, threads=1):
        fit = MODELS[model](tmp_path / "data.parquet")
        assert not fit.data.source.in_memory(fit.design.columns)
        streamed = hk.cv(fit, folds=3, seed=5)
        assert streamed.predictions == pytest.approx(expected.predictions, rel=1e-8, nan_ok=True)
    assert streamed.scores == pytest.approx(expected.scores, rel=1e-9)
    assert streamed.std_errors == pytest.approx(expected.std_errors, rel=1e-9)


def test_long_data_needs_no_copy_and_rounds_the_auc_harmlessly(monkeypatch):
    fit = hk.glm("won ~ x + z", mixed(2_000))
    exact = hk.cv(fit, folds=3).scores
    monkeypatch.setattr(scoring, "_EXACTLY_RANKED", 0)
    monkeypatch.setattr(refits, "_COPIED_CELLS", 0)
    assert hk.cv(fit, folds=3).scores == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize("make", [lambda f, d: hk.subsets(f, d, method="forward"), hk.lasso])
def test_selection_finds_nothing_in_pure_noise(make):
    scores = []
    for seed in range(2):
        noise = np.random.default_rng(seed).normal(size=(101, 150))
        frame = pl.DataFrame(noise.T, ["y", *(f"x{j}" for j in range(100))])
        result = hk.cv(make("y ~ .", frame), folds=5)
        scores.append(result.scores["r2"])
        assert scores[-1] < 2 * result.std_errors["r2"]
    assert np.mean(scores) < 0


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_scores_follow_the_units(unit):
    plain, scaled = (hk.cv(hk.lm("y ~ x", DATA.with_columns(pl.col("y") * u))) for u in (1, unit))
    assert scaled.std_errors["mse"] == pytest.approx(
        plain.std_errors["mse"] * unit**2, rel=1e-10, abs=0
    )
    assert scaled.scores["r2"] == pytest.approx(plain.scores["r2"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "2 or more"),
        ({"folds": 2.5}, "whole number"),
        ({"folds": "ten"}, "Give a count"),
        ({"folds": True}, "Give a count"),
        ({"folds": [1, 2]}, "2 fold labels for 90 rows"),
        ({"folds": [1] * 90}, "two fold labels"),
        ({"folds": [None, *range(89)]}, "row 1"),
        ({"folds": 0.001}, "leaves one side empty"),
        ({"folds": "loo", "repeats": 2}, "not random"),
        ({"groups": "sit"}, "Did you mean 'site'"),
        ({"order": "g"}, "numbers or dates"),
        ({"order": "t", "groups": "site"}, "not both"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(hk.HookeError, match=message):
        hk.cv(hk.lm("y ~ x", DATA), **options)


def test_what_cannot_be_cross_validated_says_why(tmp_path):
    with pytest.raises(hk.HookeError, match="makes none"):
        hk.cv(hk.mle("normal", e))
    with pytest.raises(hk.HookeError, match="takes single fits"):
        hk.cv(DATA)
    with pytest.raises(hk.HookeError, match="the limit is 5,000"):
        hk.cv(hk.glm("won ~ x", mixed(6_000)), folds="loo")
    table = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [400, 100, 200, 300]}
    with pytest.raises(hk.HookeError, match="one row for each observation"):
        hk.cv(hk.glm("y ~ x", table, freq="n"))
    with pytest.raises(hk.HookeError, match="cannot be fitted without fold"):
        hk.cv(hk.knn("y ~ x", {"x": i, "y": ["a"] + ["b"] * 9}, k=1), folds=5)
    hk.lm("y ~ x", DATA).save(tmp_path / "fit.json")
    with pytest.raises(hk.HookeError, match="data="):
        hk.cv(hk.load(tmp_path / "fit.json"))
    assert hk.cv(hk.load(tmp_path / "fit.json", data=DATA)).stats["n"] == 90


def test_groups_may_be_a_label_for_each_row():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=60), "y": rng.normal(size=60), "site": np.arange(60) // 5}
    fit = hk.lm("y ~ x", data)
    named, labelled = (hk.cv(fit, folds="loo", groups=g) for g in ("site", data["site"]))
    assert labelled.scores == pytest.approx(named.scores)
    assert labelled.std_errors == pytest.approx(named.std_errors)
    fold = hk.cv(fit, folds=4, groups=data["site"]).fold.reshape(12, 5)
    assert not np.ptp(fold, axis=1).any() and np.bincount(fold[:, 0].astype(int))[1:].min() == 3
    with pytest.raises(hk.HookeError, match="5 group labels for 60 rows"):
        hk.cv(fit, groups=range(5))
