import numpy as np
import polars as pl
import pytest
from held_out import mixed, penguins
from support import reference, shared

import hooke as hk
from hooke.resampling.validation.compare import BASELINE

R = reference("validation")
DATA = mixed()


def rows_of(result):
    return {next(iter(row.values())): row for row in result.table().to_dicts()}


def test_against_r():
    frame, fold = penguins()
    formulas = {
        "linear": "body_mass_g ~ flipper_length_mm * species",
        "spline": "body_mass_g ~ ns(flipper_length_mm, 4)",
        "smeared": "log(body_mass_g) ~ flipper_length_mm",
    }
    fits = [hk.lm(formula, frame) for formula in formulas.values()]
    result = hk.compare(*fits, names=list(formulas), folds=fold)
    rows = rows_of(result)
    for name in formulas:
        assert rows[name]["mse"] == pytest.approx(R[name], rel=1e-9)
    assert rows[BASELINE]["mse"] == pytest.approx(R["baseline"], rel=1e-10)
    assert rows["spline"]["difference_std_error"] == pytest.approx(R["gap_se"], rel=1e-8)
    assert result.fold_errors.shape == (4, 5)
    rise = rows_of(result.importance(fits[0]))["species"]["rise"]
    assert rise == pytest.approx(R["without_species"] - R["linear"], rel=1e-8)
    assert hk.compare(fits[1]).noise_floor.value == pytest.approx(R["pure_error"], rel=1e-10)


def test_hitters_is_a_tie():
    path = shared("textbook/Hitters.csv")
    fits = [make("Salary ~ .", path) for make in (hk.lm, hk.subsets, hk.ridge, hk.lasso, hk.knn)]
    result = hk.compare(*fits)
    assert len(result.tied) == 5
    assert "A tie" in str(result)
    assert result.table()["rmse"][:5].to_list() == pytest.approx([340] * 5, abs=12)
    outside = hk.cv(hk.lm(fits[1].selected_formula, path), folds="loo").scores["rmse"]
    assert outside < 330 < rows_of(result)["subsets: Salary ~ ."]["rmse"]


def test_verdicts():
    good, poor = hk.lm("y ~ x + I(z^2) + g", mixed(400)), hk.lm("y ~ x", mixed(400))
    result = hk.compare(poor, good)
    assert result.table()["verdict"].to_list() == ["best", "worse", "worse"]
    assert result.best is good
    assert result.tied == []
    twins = hk.compare(poor, hk.glm("y ~ x", mixed(400), family="gaussian"))
    assert twins.table()["verdict"].to_list() == ["tie", "tie", "worse"]
    assert "No fit clearly beats the baseline" in str(hk.compare(hk.lm("y ~ w", DATA)))


@pytest.mark.parametrize("folds", [5, "loo", 0.3])
def test_each_fit_scores_as_in_cv_and_the_baseline_as_a_fit_of_the_mean(folds):
    fits = [hk.lm(formula, DATA, weights="w") for formula in ("y ~ x", "y ~ 1")]
    rows = rows_of(hk.compare(fits[0], folds=folds))
    for name, fit in zip(("lm: y ~ x", BASELINE), fits, strict=True):
        assert rows[name]["mse"] == pytest.approx(hk.cv(fit, folds=folds).scores["mse"])


def test_fits_meet_on_the_rows_that_all_can_use():
    gappy = DATA.with_columns(
        z=pl.when(pl.col("site") > 1).then("z"), w=pl.col("w") * (pl.col("site") != 5)
    )
    usable = gappy.drop_nulls().filter(pl.col("w") > 0)

    def table(frame):
        fits = hk.lm("y ~ x", frame, weights="w"), hk.knn("y ~ x + z", frame, k=5)
        return hk.compare(*fits, folds=frame["g"])

    assert table(gappy).table()["mse"].to_list() == pytest.approx(table(usable).table()["mse"])
    assert f"the {len(usable)} rows that all of them can use" in str(table(gappy))
    assert "unweighted" in str(table(gappy))


def test_opposite_events_are_one_model():
    fits = [hk.glm("won ~ x", mixed(400), event=event) for event in ("no", "yes")]
    first, second, _ = hk.compare(*fits).table().to_dicts()
    assert (first["log_loss"], first["auc"]) == pytest.approx((second["log_loss"], second["auc"]))


def test_the_loss_suits_the_response():
    assert hk.compare(hk.glm("won ~ x", DATA), hk.knn("won ~ x", DATA, k=1)).loss == "mse"
    assert hk.compare(hk.glm("count ~ x", DATA, family="poisson")).loss == "deviance"
    assert hk.compare(hk.lm("y ~ x", DATA), loss="mae").table().columns[1] == "mae"
    frame = penguins()[0]
    classes = hk.compare(hk.knn("species ~ bill_length_mm", frame), hk.knn("species ~ year", frame))
    assert rows_of(classes)[BASELINE]["error_rate"] == pytest.approx(1 - 146 / 333)
    assert "error rate" in str(classes)


@pytest.mark.parametrize("function", ["log", "log2", "log10", "log1p", "sqrt"])
def test_a_transformed_mean_comes_back_as_the_mean(function):
    fits = hk.lm(f"{function}(positive) ~ 1", DATA), hk.lm("positive ~ 1", DATA)
    assert hk.compare(*fits).table()["difference"].max() < 1e-12


@pytest.mark.parametrize(
    "formula", ["y ~ x * g + z + w", "y ~ x:g + x:z + w", "y ~ ns(x, 2) + g + z + w"]
)
def test_importance_is_the_loss_of_the_formula_without_each_predictor(formula):
    fit = hk.lm(formula, DATA)
    terms, whole = fit.design.layout.term_names, hk.cv(fit).scores["mse"]
    rows = rows_of(hk.compare(fit).importance())
    assert set(rows) == set("xgzw")
    for name, row in rows.items():
        rest = " + ".join(term for term in terms if name not in term)
        assert row["rise"] == pytest.approx(hk.cv(hk.lm(f"y ~ {rest}", DATA)).scores["mse"] - whole)


def test_importance_sees_what_only_a_flexible_fit_can_use():
    frame = mixed(600).with_columns(y=pl.col("y") + pl.col("z") ** 2)
    linear, local = hk.lm("y ~ x + z + w", frame), hk.knn("y ~ x + z + w", frame, k=10)
    result = hk.compare(linear, local, folds=4)
    for fit, expected in ((linear, {"x"}), (local, {"x", "z"})):
        rows = rows_of(result.importance(fit))
        assert {name for name, row in rows.items() if row["verdict"] == "matters"} == expected


@pytest.mark.parametrize(("n", "p"), [(300, 1), (1_000, 2), (30_000, 3)])
def test_the_noise_floor_is_the_noise_however_poor_the_fit(n, p):
    rng = np.random.default_rng(n)
    x = rng.uniform(-2, 2, size=(p, n))
    data = dict(zip("abc", x, strict=False), y=np.sin(2 * x).sum(axis=0) + rng.normal(0, 0.5, n))
    floor = hk.compare(hk.lm("y ~ .", data)).noise_floor
    assert floor.low < 0.25 < floor.high < 0.36


def test_the_noise_floor_owns_up_in_many_dimensions():
    noise = np.random.default_rng(0).normal(size=(200, 21))
    frame = pl.DataFrame(noise, ["y", *(f"x{j}" for j in range(20))])
    assert "upper bound" in hk.compare(hk.lm("y ~ .", frame)).noise_floor.method
    assert hk.compare(hk.lm("y ~ x", DATA[:12])).noise_floor is None


def test_a_stream_gives_the_answer_that_memory_does(tmp_path):
    DATA.write_parquet(tmp_path / "data.parquet")

    def numbers(data):
        fits = hk.lm("positive ~ x + g", data), hk.lm("log(positive) ~ x + z", data)
        result = hk.compare(*fits, folds=3, groups="site")
        errors = result.table()["difference_std_error"][1:]
        return [*result.table()["mse"], *errors, result.noise_floor.value]

    expected = numbers(DATA)
    with hk.configure(memory_mb=0, block_rows=37):
        assert numbers(tmp_path / "data.parquet") == pytest.approx(expected, rel=1e-10)


def test_what_cannot_be_compared_says_why():
    fit = hk.lm("y ~ x", DATA)
    for other, message in (
        (hk.lm("I(1 / y) ~ x", DATA), "different scales"),
        (hk.lm("z ~ x", DATA), "different scales"),
        (hk.lm("y ~ x", mixed(seed=1)), "different data"),
        (hk.lm("y ~ x", DATA, freq="f"), "freq="),
        (hk.mle("normal", DATA["y"]), "makes none"),
    ):
        with pytest.raises(hk.HookeError, match=message):
            hk.compare(fit, other)
    with pytest.raises(hk.HookeError, match="loss cannot be"):
        hk.compare(fit, loss="log_loss")
    with pytest.raises(hk.HookeError, match="different name"):
        hk.compare(fit, fit, names=["a", "a"])
    with pytest.raises(hk.HookeError, match="cannot be dropped"):
        hk.compare(hk.curve("y ~ a + b * x", DATA)).importance()
