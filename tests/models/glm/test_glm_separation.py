"""Separation, against closed forms and against linear programs on the whole design."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from support import i, u

import hooke as hk
from hooke.models.glm import separation

PARTIAL = {"g": [0] * 6 + [1] * 4, "y": [0, 1, 0, 1, 0, 0, 1, 1, 1, 1]}


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_partial_separation_is_named(link):
    fit = hk.glm("y ~ g", PARTIAL, link=link)
    assert (fit["g"].value, fit["g"].high) == (np.inf, np.inf)
    assert fit["g"].p_value == pytest.approx(0.015826, abs=1e-6)
    assert_allclose(fit.predict({"g": [0, 1]}), [1 / 3, 1])
    assert "the estimate of g is infinite" in str(fit)


def test_the_one_sided_interval_and_the_finite_fit():
    assert hk.glm("y ~ g", PARTIAL)["g"].low == pytest.approx(0.70766056, abs=1e-7)
    assert hk.glm("y ~ g", PARTIAL, firth=True)["g"].value == pytest.approx(np.log(16.2))


def test_a_group_of_zero_counts_leaves_the_other_terms_alone():
    data = {
        "g": np.array(list("aaabbbbccc")),
        "x": u,
        "y": np.array([2, 0, 5, 1, 4, 9, 3, 0, 0, 0]),
    }
    fit = hk.glm("y ~ g + x", data, family="poisson")
    rest = hk.glm("y ~ g + x", {k: v[:7] for k, v in data.items()}, family="poisson")
    assert fit["g[c]"].value == -np.inf
    assert_allclose(fit.table()[[0, 1, 3], 1:], rest.table()[:, 1:], rtol=1e-7)
    alone = hk.glm("y ~ 0 + g", data, family="poisson", se="classical")["g[c]"]
    assert alone.high == pytest.approx(np.log(stats.chi2.ppf(0.95, 1) / 6))
    with pytest.raises(hk.HookeError, match="infinite"):
        fit.derive("exp(`g[c]`)")


def test_a_reference_level_of_zeros_makes_every_contrast_infinite():
    data = {"g": list("aaabbbbccc"), "y": [0, 0, 0, 1, 4, 9, 3, 2, 2, 1]}
    fit = hk.glm("y ~ g", data, family="poisson")
    assert_array_equal(fit.coef, [-np.inf, np.inf, np.inf])
    assert_allclose(fit.predict({"g": list("abc")}), [0, 17 / 4, 5 / 3])


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1.7e9, 1), (0, 1e-9)])
def test_complete_separation_in_any_units(origin, unit):
    fit = hk.glm("y ~ x", {"x": origin + unit * i, "y": i > 4})
    assert_array_equal(fit.coef, [-np.inf, np.inf])
    assert_array_equal(fit.predict(), i > 4)

    def deviance(slope):  # by symmetry the best crossing stays at 4.5
        return 2 * np.log1p(np.exp(-slope * np.abs(i - 4.5))).sum()

    low = optimize.brentq(lambda b: deviance(b) - stats.chi2.ppf(0.95, 1), 0, 10)
    assert fit["x"].low * unit == pytest.approx(low, rel=1e-7)


def test_terms_can_be_tested_when_nothing_is_left_for_a_dispersion():
    fit = hk.glm("y ~ x", {"x": i, "y": i > 4}, family="quasibinomial")
    table = hk.anova(fit, type=2).table()
    assert table["deviance"][0] == pytest.approx(20 * np.log(2))
    assert np.isnan(table["p_value"][0])


def test_huge_but_finite_estimates_are_not_separation():
    x = np.array([-3, -2, -1, -1e-4, 1e-4, 1, 2, 3])
    fit = hk.glm("y ~ 0 + x", {"x": x, "y": [0, 0, 0, 1, 0, 1, 1, 1]})
    score = lambda b: (x[5:] / (1 + np.exp(b * x[5:]))).sum() - 1e-4 / (1 + np.exp(-b * 1e-4))  # noqa: E731
    assert fit.coef[0] == pytest.approx(optimize.brentq(score, 1, 50))


def limits_by_linear_programs(x, side):
    """For each coefficient, whether a separating direction can raise it, and lower it."""
    free, fixed = (x * side[:, None])[side != 0], x[side == 0]
    rules = {"A_ub": -free, "b_ub": 0 * free[:, 0], "A_eq": fixed, "b_eq": 0 * fixed[:, 0]}
    up, down = (
        np.array([optimize.linprog(s * e, bounds=(-1, 1), **rules).fun < -1e-7 for e in np.eye(5)])
        for s in (-1, 1)
    )
    return np.where(up & down, np.nan, np.where(up, np.inf, np.where(down, -np.inf, 0.0)))


@pytest.mark.parametrize("seed", range(24))
def test_random_designs_agree_with_linear_programming(seed, monkeypatch):
    monkeypatch.setattr(separation, "_HELD_ROWS", 3 if seed % 2 else 2_000)
    rng = np.random.default_rng(seed)
    g, z = np.arange(15) % 3, rng.integers(-2, 3, (2, 15))
    x = np.column_stack([np.ones(15), g == 1, g == 2, *z])
    counts = seed % 3 == 0
    eta = x @ rng.normal(size=5)
    y = rng.poisson(np.exp(eta / 2 - 1.5)) if counts else rng.random(15) < 1 / (1 + np.exp(-eta))
    data = {"g": g, "a": z[0], "b": z[1], "y": y}
    fit = hk.glm("y ~ factor(g) + a + b", data, family="poisson" if counts else "binomial")
    expected = limits_by_linear_programs(x, -1.0 * (y == 0) if counts else 2.0 * y - 1)
    assert_array_equal(np.where(np.isfinite(fit.coef), 0.0, fit.coef), expected)
    if fit.covariance.method == "classical":
        tests = hk.anova(fit, type=2).table()["statistic"][1:]
        own = fit.table(interval="profile")["statistic"][3:]
        assert_allclose(own**2, tests, atol=1e-6)


def test_a_saved_fit_keeps_its_infinite_estimates(tmp_path):
    fit = hk.glm("y ~ g", PARTIAL)
    fit.save(tmp_path / "fit.json")
    loaded = hk.load(tmp_path / "fit.json")
    assert str(loaded) == str(fit)
    assert loaded.predict_interval(PARTIAL).equals(fit.predict_interval())
    assert loaded["g"].low == fit["g"].low
