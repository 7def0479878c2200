"""Ridge, lasso and the elastic net: against glmnet, and against the conditions for an optimum."""

import numpy as np
import polars as pl
import pytest
from support import e, i, reference, u, yb

import hooke as hk
from hooke.data.inputs import as_source
from hooke.models.penalized import recipe as penalized
from hooke.models.penalized.wide import FromRows
from hooke.numeric.logistic_sums import logistic_sums

R = reference("selection")
DATA = pl.DataFrame(R["data"])
RIGHT = " + ".join([*"abcdefghi", "m"])
FAMILIES = ["gaussian", "binomial", "poisson"]
MEANS = {"gaussian": np.positive, "binomial": lambda t: 1 / (1 + np.exp(-t)), "poisson": np.exp}


def sample(rows, columns, family="gaussian", seed=0, signal=1.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, rows)) + rng.normal(size=rows)
    mean = MEANS[family](signal * (x[0] - x[1] + x[2] / 2) / 2)
    draw = {
        "gaussian": rng.normal,
        "binomial": lambda p: rng.binomial(1, p),
        "poisson": rng.poisson,
    }
    return pl.DataFrame({f"x{j}": v for j, v in enumerate(x)} | {"y": draw[family](mean)})


def worst_violation(fit, frame):
    """Of the optimality conditions, over the whole path, in standardized units."""
    x, y = frame.drop("y").to_numpy().astype(float), frame["y"].to_numpy()
    family, mix, penalties = fit.recipe.family, fit.recipe.mix, fit.penalties[:, None]
    residuals = y - MEANS[family](fit.path[:, :1] + fit.path[:, 1:] @ x.T)
    b, s = fit.path[:, 1:] * x.std(axis=0), y.std() if family == "gaussian" else 1.0
    slopes = (
        residuals @ (x - x.mean(axis=0)) / x.std(axis=0) / len(y) - penalties * (1 - mix) * b / s
    )
    excess = np.abs(slopes - penalties * mix * np.sign(b)) - penalties * mix * (b == 0)
    return max(excess.max(), np.abs(residuals.mean(axis=1)).max())


@pytest.mark.parametrize("from_rows", [False, True])
@pytest.mark.parametrize("case", R["paths"], ids=lambda case: f"{case['family']}-{case['mix']}")
def test_paths_and_folds_agree_with_glmnet(case, from_rows, monkeypatch):
    monkeypatch.setattr(penalized, *(("_solver", FromRows) if from_rows else ("_QUICK_STEP", 0)))
    family = case["family"]
    formula = f"{family} ~ {RIGHT}" + " + offset(log(t))" * (family == "poisson")
    data, options = DATA.with_columns(w=pl.col("w") * 7), {"family": family, "mix": case["mix"]}
    options |= {"penalty": R["penalties"], "folds": DATA["fold"], "weights": "w"}
    fit = hk.elastic_net(formula, data, **options)
    np.testing.assert_allclose(fit.path, case["path"], rtol=1e-6, atol=1e-7)
    assert np.array_equal(fit.path == 0, np.array(case["path"]) == 0)
    rtol = 1e-8 if family == "gaussian" else 1e-4  # a likelihood's folds are solved less finely
    np.testing.assert_allclose(fit.candidates.held_out, case["held_out"], rtol=rtol)
    np.testing.assert_allclose(fit.candidates.held_out_se, case["se"], rtol=10 * rtol)
    assert fit.penalty == case["best"]
    assert hk.elastic_net(formula, data, rule="one-se", **options).penalty == case["one_se"]


def test_the_grid_is_that_of_glmnet():
    fit = hk.elastic_net(f"gaussian ~ {RIGHT}", DATA, mix=0.4)
    np.testing.assert_allclose(fit.penalties[:5], R["grid"], rtol=1e-9)
    assert list(fit.candidates.extras["nonzero"][:2] > 0) == [False, True]


@pytest.mark.parametrize("mix", [1, 0.3, 0])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [(1_600, 6), (150, 12), (25, 40), (30, 320)])
def test_the_whole_path_is_optimal(shape, family, mix):
    frame = sample(*shape, family)
    fit = hk.elastic_net("y ~ .", frame, family=family, mix=mix, folds=2)
    assert worst_violation(fit, frame) < 1e-8
    np.testing.assert_allclose(fit.predict(frame), fit.rows()["fitted"], rtol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
def test_dependent_and_constant_columns(family):
    x0, x1 = pl.col("x0"), pl.col("x1")
    frame = sample(60, 5, family).with_columns(copy=x0, gap=x0 - x1, near=x1 + pl.col("x4") / 1e7)
    fit = hk.lasso("y ~ .", frame.with_columns(flat=0.1), family=family, folds=2)
    assert not fit.path[:, -1].any()
    assert worst_violation(hk.lasso("y ~ .", frame, family=family, folds=2), frame) < 1e-8


def test_the_intercept_is_free():
    data = {"x": i, "y": 100 + 0.5 * i + e}
    ridge, lasso = (fit("y ~ x", data, penalty=1).coef for fit in (hk.ridge, hk.lasso))
    np.testing.assert_allclose(ridge, [100.9324510, 0.2950108957], rtol=1e-9)
    np.testing.assert_allclose(lasso, [101.5848807, 0.1500265063], rtol=1e-9)


def test_coefficients_come_in_the_users_units():
    fit = hk.lasso("y ~ a + b", {"a": i, "b": u / 1000, "y": 1 + 0.5 * i + u + e}, penalty=0.1)
    np.testing.assert_allclose(fit.coef, [1.131487055, 0.4589413233, 1016.224869], rtol=1e-8)


@pytest.mark.parametrize("shape", [(80, 6), (30, 320)])
@pytest.mark.parametrize("function", [hk.lasso, hk.ridge, hk.elastic_net])
def test_units_and_origin_do_not_matter(function, shape):
    frame = sample(*shape)
    moved = frame.with_columns(
        x0=pl.col("x0") * 1e-60, x1=pl.col("x1") * 1e3 + 1.7e9, y=pl.col("y") * 1e50 + 1e55
    )
    fit, other = function("y ~ .", frame, folds=3), function("y ~ .", moved, folds=3)
    assert other.penalty == pytest.approx(fit.penalty * 1e50, rel=1e-8)
    np.testing.assert_allclose((other.predict() - 1e55) / 1e50, fit.predict(), atol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_frequencies_and_counts_are_repeated_rows_that_share_a_fold(family):
    counts, folds = np.arange(60) % 4, np.arange(60) % 3
    frame, repeats = sample(60, 5, family), np.repeat(np.arange(60), counts)
    options = {"family": family, "penalty": [0.2, 0.05, 0.01]}
    long = hk.lasso("y ~ .", frame[repeats], folds=folds[repeats], **options)
    by_column = hk.lasso("y ~ .", frame.with_columns(n=counts), freq="n", folds=folds, **options)
    recipe = hk.lasso("y ~ .", frame, folds=folds, **options).recipe
    for fit in (by_column, recipe.fit(as_source(frame).recounted(counts))):
        np.testing.assert_allclose(fit.path, long.path, atol=1e-9)
        np.testing.assert_allclose(fit.candidates.held_out, long.candidates.held_out, rtol=1e-9)


def test_binomial_counts_are_trials():
    counts = {"x": [0, 1, 2, 3], "z": [1, 0, 0, 2], "s": [1, 2, 4, 5], "f": [5, 3, 2, 1]}
    long = {name: np.repeat(counts[name] * 2, counts["s"] + counts["f"]) for name in "xz"}
    long["y"] = np.repeat(["yes", "no"], [12, 11])
    options = {"family": "binomial", "penalty": 0.02}
    short = hk.lasso("cbind(s, f) ~ x + z", counts, **options)
    np.testing.assert_allclose(short.coef, hk.lasso("y ~ x + z", long, **options).coef, atol=1e-9)
    flipped = hk.lasso("y ~ x + z", long, event="no", **options)
    np.testing.assert_allclose(flipped.coef, -short.coef, atol=1e-9)
    assert "y = no" in str(flipped)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_streamed_file_gives_the_same_fit(family, tmp_path):
    DATA.write_parquet(path := tmp_path / "data.parquet")
    options = {"family": family, "penalty": [0.1, 0.03, 0.01], "folds": 3}
    fit = hk.lasso(f"{family} ~ {RIGHT}", DATA, **options)
    with hk.configure(memory_mb=0, block_rows=32):
        streamed = hk.lasso(f"{family} ~ {RIGHT}", path, **options)
    np.testing.assert_allclose(streamed.path, fit.path, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(streamed.candidates.held_out, fit.candidates.held_out, rtol=1e-10)


def test_the_grid_extends_past_an_edge():
    precise = sample(200, 5, signal=100)
    fit = hk.ridge("y ~ .", precise)
    wider = hk.ridge("y ~ .", precise, penalty=np.geomspace(1e-12, 1e3, 300)).candidates.held_out
    assert fit.candidates.held_out[99] > 2 * wider.min()
    assert fit.candidates.held_out[fit.candidates.chosen] == pytest.approx(wider.min(), rel=1e-4)
    assert not fit.checks()
    assert [c.name for c in hk.ridge("y ~ .", precise, penalty=[1, 2]).checks()] == ["penalty_edge"]
    noise = hk.ridge("y ~ .", sample(60, 5, signal=0, seed=1))
    assert len(noise.penalties) > 100
    assert np.abs(noise.coef[1:]).max() < 1e-4


def test_no_penalty_is_the_ordinary_fit():
    formula = "gaussian ~ a + b + m"
    np.testing.assert_allclose(hk.ridge(formula, DATA, penalty=0).coef, hk.lm(formula, DATA).coef)
    separated = {"x": i, "y": i > 4}
    with pytest.raises(hk.HookeError, match="infinite"):
        hk.lasso("y ~ x", separated, family="binomial", penalty=0)
    assert np.isfinite(hk.lasso("y ~ x", separated, family="binomial").coef).all()


def test_a_constant_response_gives_its_mean():
    fit = hk.lasso("y ~ .", {"a": i, "b": u, "y": [0.1] * 10})
    np.testing.assert_allclose(fit.coef, [0.1, 0, 0], atol=1e-15)


def test_one_event_leaves_a_fold_with_none():
    data = {"x": i, "z": u, "y": i == 7, "w": 0.1 + u / 7}
    fit = hk.lasso("y ~ x + z", data, family="binomial", weights="w", folds=3)
    assert np.isfinite(fit.coef).all()
    with pytest.raises(hk.HookeError, match="other outcomes"):
        hk.lasso("I(x >= 0) ~ z", data, family="binomial", weights="w")


def test_prediction_reads_only_the_chosen_columns():
    fit = hk.lasso(f"gaussian ~ {RIGHT}", DATA, penalty=1.0)
    assert 0 < len(fit.selected) < 10
    np.testing.assert_allclose(fit.predict(DATA.select(fit.selected)), fit.rows()["fitted"])


@pytest.mark.parametrize("function", [hk.lasso, hk.ridge, hk.elastic_net])
def test_saved_fits_and_no_p_values(function, tmp_path):
    fit = function("binomial ~ a + b + m", DATA, family="binomial", penalty=[0.1, 0.01], folds=3)
    fit.save(path := tmp_path / "fit.json")
    loaded = hk.load(path)
    assert str(loaded) == str(fit)
    assert loaded.recipe == fit.recipe
    np.testing.assert_array_equal(loaded.predict(DATA), fit.predict())
    assert np.isnan(fit.table().select("std_error", "p_value").to_numpy()).all()
    assert fit.score()["log_loss"] == pytest.approx(fit.stats["deviance"] / 180)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"penalty": -1}, "penalty cannot"),
        ("y ~ x", {"penalty": "big"}, "penalty cannot"),
        ("y ~ x", {"penalty": [1, np.nan]}, "penalty cannot"),
        ("y ~ x", {"penalty": [[1], [1, 2]]}, "penalty cannot"),
        ("y ~ x", {"mix": 2}, "mix must"),
        ("y ~ x", {"family": "gamma"}, "family cannot"),
        ("y ~ x", {"rule": "min"}, "rule cannot"),
        ("y ~ x", {"event": "1"}, "event"),
        ("y ~ 0 + x", {}, "intercept"),
        ("y ~ 1", {}, "nothing to penalize"),
        ("x ~ y", {"family": "binomial"}, "between 0 and 1"),
        ("I(0 * y) ~ x", {"family": "poisson"}, "other outcomes"),
    ],
)
def test_bad_input(formula, options, message):
    with pytest.raises(hk.HookeError, match=message):
        hk.elastic_net(formula, {"x": i, "y": yb}, **options)


def test_the_compiled_logistic_loop_keeps_its_digits():
    eta = np.append(np.random.default_rng(0).normal(size=200) * 8, [0, 1e-9, -63, 70, -800])
    y, rows = np.arange(len(eta)) % 2.0, np.arange(len(eta))
    scores = np.tile(eta, (len(eta), 1))
    _, deviances = logistic_sums(scores, y, np.ones(len(y)), rows, rows)
    signs = 1 - 2 * y
    np.testing.assert_allclose(deviances, 2 * np.logaddexp(0, signs * eta), 1e-13, 1e-27)
    residuals = -signs * np.exp(-np.logaddexp(0, -signs * eta))
    np.testing.assert_allclose(scores[0], residuals * (rows > 0), 1e-13, 1e-27)
