"""Errors, intervals and tests of curves, against R and the worked answers."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import e, i, reference, shared

import hooke as hk
from hooke.data.inputs import as_source
from hooke.errors import HookeError

R = reference("curve")
DATA = R["data"]
DECAY = "y ~ a*exp(-k*x) + c"
TEN = {"x": i, "y": 50 * np.exp(-0.4 * i) + e}


def said(fit):
    return " ".join(str(fit).split())


def ends(fit, **options):
    return fit.table(**options).select("low", "high").to_numpy()


@pytest.mark.parametrize(("name", "weights"), [("plain", None), ("weighted", "w")])
def test_estimates(name, weights):
    fit = hk.curve(DECAY, DATA, weights=weights, se="classical")
    assert_allclose([fit.coef, fit.se], [R[name]["coef"], R[name]["se"]], rtol=1e-6)
    assert_allclose([fit.stats["rss"], fit.stats["aic"]], [R[name]["rss"], R[name]["aic"]])


def test_a_label_can_switch_a_parameter():
    fit = hk.curve('y ~ a*exp(-(k + j*(g == "b"))*x) + c', DATA)
    assert_allclose(fit.coef[[0, 1, 3, 2]], R["grouped"]["coef"], rtol=1e-4)
    assert_allclose(fit.rss, R["grouped"]["rss"], rtol=1e-9)
    assert fit.predict({"x": [0], "g": ["b"]}) == pytest.approx(fit["a"].value + fit["c"].value)


def test_sandwiches():
    assert_allclose(hk.curve(DECAY, DATA, se="hc0").se, R["hc0"], rtol=1e-6)
    clustered = hk.curve(DECAY, DATA, cluster="id", se="hc1")
    assert_allclose(clustered.se, R["cluster"], rtol=1e-6)
    with pytest.raises(HookeError, match="trusts the model"):
        clustered.table(interval="profile")


def test_profile_intervals():
    fit = hk.curve(DECAY, DATA, se="classical")
    assert_allclose(ends(fit, interval="profile"), R["profile"], rtol=1e-7)
    assert_allclose(ends(hk.curve(DECAY, DATA, interval="profile")), R["profile"], rtol=1e-7)
    margin = stats.t.ppf(0.975, 27) * np.array(R["plain"]["se"])
    assert_allclose(ends(fit, interval="wald")[:, 1], R["plain"]["coef"] + margin, rtol=1e-6)


def test_lopsided_intervals_are_profiled_by_default():
    fit = hk.curve("y ~ michaelis_menten(x)", {"x": i, "y": 20 * i / (15 + i) + e})
    assert_allclose(ends(fit), ends(fit, interval="profile"))
    assert fit["km"].high - fit["km"].value > 1.3 * (fit["km"].value - fit["km"].low)
    assert "Wald" in said(hk.curve("y ~ a*exp(-k*x)", TEN))


def test_bands():
    band = hk.curve(DECAY, DATA, se="classical").predict_interval({"x": [1, 5]}, kind="mean")
    assert_allclose(band["prediction"], R["mean"], rtol=1e-7)
    margin = (band["high"] - band["prediction"]).to_numpy()
    assert_allclose(margin, stats.t.ppf(0.975, 27) * np.array(R["mean_se"]), rtol=1e-6)


def test_known_errors():
    fit = hk.curve("y ~ a*exp(-k*x)", TEN | {"s": np.full(10, 2.0)}, sigma="s")
    assert fit["a"].se == pytest.approx(1.7931186, rel=1e-6)
    assert fit.stats["chi2"] == pytest.approx(0.5623407402 / 4)
    assert fit.stats["chi2_p_value"] == pytest.approx(stats.chi2.sf(0.5623407402 / 4, 8))


def test_a_product_is_identified_and_its_factors_are_not():
    fit = hk.curve("y ~ a*b*exp(-k*x)", TEN, bounds=dict.fromkeys("abk", (0, np.inf)))
    assert np.isnan([fit.coef[:2], fit.se[:2]]).all()
    assert "only a*b = 50.17262 is identified" in said(fit)
    product = fit.derive("a * b")
    assert_allclose(
        [product.value, product.se, fit["k"].se], [50.17262, 0.2377025, 0.00328468], 2e-6
    )
    with pytest.raises(HookeError, match="do not determine a"):
        fit.derive("a * k")
    assert "only a+b =" in said(hk.curve("y ~ (a + b)*exp(-k*x)", TEN, start={"k": 1}))


@pytest.mark.parametrize(("name", "bound"), [("k", 0.3), ("a", 45.1)])
def test_a_parameter_on_its_bound(name, bound):
    fit = hk.curve("y ~ a*exp(-k*x)", TEN, bounds={name: (0, bound)})
    held = hk.curve("y ~ a*exp(-k*x)", TEN, fixed={name: bound})
    assert f"{name} is on its upper bound" in said(fit)
    assert fit[name].value == fit[name].high == bound
    assert np.isnan(fit[name].se)
    assert all(int(share) <= 100 for share in re.findall(r"for (\d+)% of the residual", said(fit)))
    assert fit.rss == pytest.approx(held.rss, rel=1e-10)
    assert held.derive("a * k").value == pytest.approx(fit.coef.prod())


def test_the_spring():
    fit = hk.curve("distance ~ broken_line(9.81 * mass)", shared("textbook/springData.txt"))
    limit, stiffness = fit["break"], fit.derive("1 / slope1")
    assert_allclose([limit.value, limit.low, limit.high], [7.000, 6.279, 7.775], atol=5e-4)
    assert stiffness.value == pytest.approx(15.453, abs=5e-4)
    assert_allclose([stiffness.low, stiffness.high], [13.70, 17.61], atol=5e-3)


@pytest.mark.parametrize("curve", ["broken_line(x)", "a + b*pmin(x, m) + c*(x - m)*(x > m)"])
def test_broken_line_against_a_search_of_every_gap(curve):
    fit = hk.curve(f"bent ~ {curve}", DATA)
    assert_allclose(fit.coef, R["broken"]["coef"], rtol=1e-6)
    assert_allclose(ends(fit), R["broken"]["ends"], rtol=1e-6)


@pytest.mark.parametrize("fixed", [None, {"intercept": 0}, {"slope2": 0}])
def test_no_break_on_a_grid_is_better(fixed):
    for seed in range(8):
        random = np.random.default_rng(seed)
        x = random.integers(1, 25, 40).astype(float)
        y = 0.2 * np.minimum(x, 12) + random.standard_normal(40)
        fit = hk.curve("y ~ broken_line(x)", {"x": x, "y": y}, fixed=fixed)
        free = [
            j for j, name in enumerate(["intercept", "", "slope2"]) if name not in (fixed or ())
        ]
        for place in np.arange(np.unique(x)[1], np.unique(x)[-2], 0.125):
            columns = np.column_stack([x**0, np.minimum(x, place), np.maximum(x - place, 0)])
            assert fit.rss <= np.linalg.lstsq(columns[:, free], y)[1][0] * (1 + 1e-9)


def test_a_jump_is_placed_and_given_no_error():
    fit = hk.curve("y ~ ifelse(x < c, a, b)", {"x": i, "y": 5 * (i > 3) + e})
    assert 3 < fit["c"].value <= 4
    assert np.isnan(fit["c"].se)
    assert_allclose(fit.coef[1:], [e[:4].mean(), 5 + e[4:].mean()])


def test_nested_curves():
    small, plain, large = (
        hk.curve(formula, DATA, se="classical")
        for formula in ("y ~ p*exp(-x/tau)", DECAY, f"{DECAY} + b*z")
    )
    assert hk.anova(large, plain).table()["statistic"][0] == pytest.approx(R["f"], rel=1e-6)
    assert hk.anova(small, plain).table()["p_value"][0] == pytest.approx(R["p"], rel=1e-5)
    assert "rough guide" not in said(hk.anova(small, plain, large))
    robust = hk.anova(plain, hk.curve(f"{DECAY} + b*z", DATA, se="hc0"))
    assert robust.table()["statistic"][0] == pytest.approx(R["wald_f"], rel=0.02)
    with pytest.raises(HookeError, match="not nested"):
        hk.anova(hk.curve("y ~ a + b*log(x)", DATA), hk.curve("y ~ a + b*x + c*x^2", DATA))


def test_a_break_against_none_is_not_a_regular_test():
    table = hk.anova(hk.curve("bent ~ a + b*x", DATA), hk.curve("bent ~ broken_line(x)", DATA))
    assert "rough guide" in said(table)


def test_counts_are_repeated_rows_and_a_refit_does_not_search(monkeypatch):
    counts = np.random.default_rng(0).poisson(1.0, 30)
    repeated = hk.curve(DECAY, {c: np.repeat(DATA[c], counts) for c in "xy"}, se="classical")
    counted = hk.curve(DECAY, DATA | {"n": counts}, freq="n", se="classical")
    assert_allclose([counted.coef, counted.se], [repeated.coef, repeated.se], rtol=1e-7)
    fit = hk.curve(DECAY, DATA)
    monkeypatch.delattr("hooke.models.curve.optimum.Search")
    again = fit.recipe.fit(as_source(DATA).recounted(counts), like=fit)
    assert_allclose(again.coef, repeated.coef, rtol=1e-7)


def test_a_profile_that_levels_off_has_no_end():
    fit = hk.curve("y ~ michaelis_menten(x)", {"x": i, "y": 100 * i / (100 + i) + e})
    line = hk.lm("y ~ 0 + x", {"x": i, "y": 100 * i / (100 + i) + e})
    assert (line.rss - fit.rss) / fit.dispersion < stats.t.ppf(0.975, 8) ** 2
    assert fit["km"].high == fit["vmax"].high == np.inf


def test_a_long_broken_line_has_the_intervals_of_its_counted_rows():
    counts = np.full(30, 200)
    counted = hk.curve("bent ~ broken_line(x)", DATA | {"n": counts}, freq="n", se="classical")
    repeated = {name: np.repeat(DATA[name], counts) for name in ("x", "bent")}
    long = hk.curve("bent ~ broken_line(x)", repeated, se="classical")
    assert_allclose(ends(long), ends(counted), rtol=1e-7)


def test_a_break_on_a_point_has_the_same_errors_in_any_units():
    x = np.arange(1, 16.0)
    for seed in range(40):
        y = np.minimum(x, 8) + np.random.default_rng(seed).normal(size=15) * 0.3
        errors = [
            hk.curve("y ~ broken_line(x)", {"x": x * unit + origin, "y": y}).se[1] * unit
            for unit, origin in ((1, 0), (9.81, 0), (0.003, 7))
        ]
        assert errors == pytest.approx(errors[:1] * 3, rel=1e-6)
