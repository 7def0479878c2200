import mpmath
import numpy as np
import polars as pl
import pytest
from held_out import mixed, penguins
from support import correct_digits, e, i, reference, shared

import hooke as hk

R = reference("validation")
MASS = "body_mass_g ~ flipper_length_mm"


def test_against_r():
    frame, fold = penguins()
    for folds, name in (("loo", "degrees_left_out"), (fold, "degrees_in_folds")):
        fit = hk.polynomial(MASS, frame, degrees=range(1, 6), folds=folds)
        assert fit.candidates.held_out == pytest.approx(R[name], rel=1e-10)
    cubic, linear = hk.polynomial(MASS, frame, degrees=[3]), hk.lm(MASS, frame)
    assert cubic.coef == pytest.approx(R["cubic"], rel=1e-8)
    assert cubic.terms[1:3] == ["flipper_length_mm", "I(flipper_length_mm^2)"]
    assert fit.candidates.training[0] == pytest.approx(linear.stats["mse"])
    assert fit.candidates.extras["r2"][0] == pytest.approx(linear.stats["r2"])


def test_the_mystery_data_is_a_parabola():
    y, x = np.loadtxt(shared("textbook/mysteryData.txt"), skiprows=1).T
    fit = hk.polynomial("y ~ x", {"x": x, "y": y}, degrees=16)
    errors = fit.candidates.held_out[[1, 2, 3, 16]]
    assert errors == pytest.approx([12193.4, 2170.9, 2147.8, 1.92195e8], rel=3e-5)
    assert fit.degree == 2
    assert hk.polynomial("y ~ x", {"x": x, "y": y}, rule="best").degree == 3


@pytest.mark.parametrize(
    ("origin", "outlier", "degree"), [(0, 0, 25), (1_700_000_000, 0, 20), (0, 1e4, 20)]
)
def test_high_degrees_keep_their_digits(origin, outlier, degree):
    rng = np.random.default_rng(0)
    x, y = origin + rng.uniform(0, 100, 80), rng.normal(size=80)
    x[0] += outlier
    fit = hk.polynomial("y ~ x", {"x": x, "y": y}, degrees=[degree])
    with mpmath.workdps(500):
        powers = mpmath.matrix([[mpmath.mpf(v) ** k for k in range(degree + 1)] for v in x])
        coef = mpmath.lu_solve(powers.T * powers, powers.T * mpmath.matrix(y))
        fitted = [float(value) for value in powers * coef]
    assert fit.predict() == pytest.approx(fitted, abs=1e-11)
    assert correct_digits(fit.coef, [float(value) for value in coef]) > 10
    assert [finding.name for finding in fit.checks()] == ["cancellation"]


def test_weights_counts_and_offsets_are_those_of_lm():
    frame, options = mixed(), {"weights": "w", "freq": "f"}
    linear = hk.lm("y ~ z + I(z^2) + offset(x)", frame, **options)
    for folds in ("loo", 4, 0.3):
        fit = hk.polynomial("y ~ z + offset(x)", frame, degrees=[2], folds=folds, **options)
        assert fit.candidates.held_out[0] == pytest.approx(hk.cv(linear, folds=folds).scores["mse"])
    assert fit.coef == pytest.approx(linear.coef)
    assert fit.predict() == pytest.approx(linear.predict())
    assert fit.stats["sigma"] == pytest.approx(linear.stats["sigma"])


def test_noise_gets_a_constant_and_an_exact_curve_its_own_degree():
    assert hk.polynomial("y ~ w", mixed()).degree == 0
    x = np.linspace(-3, 5, 40)
    for degree in range(5):
        for folds in ("loo", 5):
            data = {"x": x, "y": 0.1 + (x / 3 - 0.2) ** degree}
            assert hk.polynomial("y ~ x", data, folds=folds, rule="best").degree == degree


def test_few_distinct_values_limit_the_degree():
    fit = hk.polynomial("y ~ x", {"x": i // 4, "y": e})
    assert fit.candidates.values.tolist() == [0, 1, 2]
    assert "cannot settle degree 3" in str(fit)
    with pytest.raises(hk.HookeError, match="too few different values"):
        hk.polynomial("y ~ x", {"x": i // 4, "y": e}, degrees=[3])


def test_no_p_values_are_shown_and_a_saved_fit_is_the_same(tmp_path):
    frame = mixed()
    fit = hk.polynomial("y ~ z", frame.to_pandas(), rule="best")
    assert fit.table()[["std_error", "p_value", "low"]].isna().all(axis=None)
    assert fit.derive("2 * z").value == 2 * fit["z"].value
    assert list(fit.candidates.table().columns[:3]) == ["degree", "training_mse", "r2"]
    fit.save(tmp_path / "fit.json")
    loaded = hk.load(tmp_path / "fit.json")
    assert str(loaded) == str(fit)
    assert np.array_equal(loaded.predict(frame), fit.predict())


@pytest.mark.parametrize("folds", ["loo", 5])
def test_a_stream_gives_the_answer_that_memory_does(folds):
    frame = mixed().with_columns(z=pl.when(pl.col("site") > 0).then("z"))
    expected = hk.polynomial("y ~ z", frame, folds=folds, degrees=6)
    with hk.configure(memory_mb=0, block_rows=5):
        streamed = hk.polynomial("y ~ z", frame.lazy(), folds=folds, degrees=6)
    assert streamed.candidates.held_out == pytest.approx(expected.candidates.held_out, rel=1e-10)
    assert streamed.coef == pytest.approx(expected.coef, rel=1e-10)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + z", {}, "one numeric predictor"),
        ("y ~ won", {}, "one numeric predictor"),
        ("g ~ x", {}, "numbers"),
        ("y ~ x", {"degrees": 101}, "limit is 100"),
        ("y ~ x", {"degrees": range(10**12)}, "limit is 100"),
        ("y ~ x", {"degrees": []}, "empty"),
        ("y ~ x", {"rule": "1se"}, "one-se"),
    ],
)
def test_bad_input(formula, options, message):
    with pytest.raises(hk.HookeError, match=message):
        hk.polynomial(formula, mixed(), **options)
