"""The user's log-likelihood, priors, tests, rankings, saving and the command."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import e, i, run_command, w, yb

import hooke as hk


def normal(x, mu, sigma):
    return -np.log(sigma) - ((x - mu) / sigma) ** 2 / 2 - math.log(2 * math.pi) / 2


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 0), (1e7, 0), (1, 1e6)])
def test_own_likelihood_needs_no_start(unit, origin):
    fit = hk.mle(normal, w * unit + origin)
    sd = w.std() * unit
    assert_allclose(fit.coef - [origin, 0], [40.8 * unit, sd], rtol=1e-8)
    assert_allclose(fit.se, sd / np.sqrt([10, 20]), rtol=1e-6)
    reach = sd * math.sqrt(math.expm1(stats.chi2.ppf(0.95, 1) / 10))
    assert_allclose(fit["mu"].high - fit.coef[0], reach, rtol=1e-7)


def test_own_parameters_are_tested_against_zero_by_the_likelihood():
    statistic = 10 * math.log(np.mean(w**2) / w.var())
    assert_allclose(hk.mle(normal, w)["mu"].p_value, stats.chi2.sf(statistic, 1), rtol=1e-7)


def test_rows_need_not_be_independent():
    x = np.cumsum(np.random.default_rng(2).normal(size=60))

    def chain(x, phi, sigma):
        shocks = x[1:] - phi * x[:-1]
        return -len(shocks) * math.log(sigma) - shocks @ shocks / (2 * sigma**2)

    assert_allclose(hk.mle(chain, x).coef[0], x[1:] @ x[:-1] / (x[:-1] @ x[:-1]), rtol=1e-8)


def test_tables_reach_the_function_whole_or_by_column():
    table = pd.DataFrame({"t": i, "y": yb, "unused": np.where(i < 5, np.nan, 1.0)})

    def by_column(t, y, a, b):
        return y * (a + b * t) - np.logaddexp(0, a + b * t)

    whole = hk.mle(lambda d, a, b: by_column(d.t, d["y"], a, b), table)
    for fit in (hk.mle(by_column, data=table), whole):
        b = fit["b"]  # R's glm, and its profile by mpmath
        assert_allclose([b.value, b.se], [0.5436967138, 0.3361642977], rtol=1e-6)
        assert_allclose([b.low, b.high], [0.00821870, 1.44659841], atol=1e-8)
        assert isinstance(fit.table(), pd.DataFrame)


def test_a_predictor_far_from_zero_is_no_ridge():
    table = {"t": 1.7e9 + 60 * i, "y": 2 + 0.5 * i + e}
    fit = hk.mle(lambda t, y, a, b, s: normal(y, a + b * t, s), table, start={"a": 0, "b": 0})
    assert_allclose(fit.coef[1], 0.008303030303, rtol=1e-6)
    assert_allclose(fit.se[1], 0.0005061603966 * math.sqrt(0.8), rtol=1e-3)


def test_a_likelihood_may_take_no_data():
    fit = hk.mle(lambda p: 7 * math.log(p) + 3 * math.log(1 - p))
    assert_allclose([fit.coef[0], fit.se[0]], [0.7, math.sqrt(0.021)], rtol=1e-7)
    assert fit.stats["n"] is None


def test_bounds_hold_and_a_start_on_one_leaves_it():
    fit = hk.mle(normal, w, bounds={"mu": (None, 30)})
    assert_allclose(fit.coef, [30, np.sqrt(np.mean((w - 30) ** 2))], rtol=1e-8)
    assert fit.on_bound.tolist() == [True, False]
    assert math.isnan(fit.se[0])
    assert_allclose(hk.mle(normal, w, bounds={"mu": (0, 50)}, start={"mu": 50}).coef[0], 40.8)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x, a, b, s: normal(x, a * b, s), "cannot determine a, b:"),
        (lambda x, a, b, s: normal(x, a + b, s), "cannot determine a, b:"),
        (lambda x, mu, s, idle: normal(x, mu, s), "cannot determine idle:"),
        (lambda x, b: -np.logaddexp(0, -b * x), "cannot determine b:"),
        (lambda x, mu: (x - mu) ** 2, "negative"),
        (lambda x, top: -10 * np.log(top) if top >= x.max() else -np.inf, "state it in bounds="),
        (lambda x, mu: np.nan, "not finite at any starting point"),
        (lambda x, mu: None, "must return numbers"),
        (lambda x: 0.0, "named parameters"),
    ],
)
def test_no_optimum_is_an_error(function, words):
    with pytest.raises(hk.HookeError, match=words):
        hk.mle(function, w)


def test_priors_give_the_posterior_mode():
    fit = hk.mle("bernoulli", [1, 1, 1], prior={"p": stats.beta(2, 2)})
    assert_allclose(fit.coef, 0.8, rtol=1e-8)
    assert str(fit).startswith("Maximum a posteriori")
    assert fit.stats["estimator"] == "map"
    assert math.isnan(fit.stats["aic"])
    rate = hk.mle("poisson", w, prior="gamma(3, scale = 0.5)")
    assert_allclose([rate.coef[0], rate.se[0]], [410 / 12, math.sqrt(410) / 12], rtol=1e-7)
    mean = hk.mle("normal", w, fixed={"sd": 10}, prior=lambda mean: -(mean**2) / 50)
    assert_allclose(mean.coef, 4.08 / (0.1 + 0.04), rtol=1e-8)


@pytest.mark.parametrize("prior", ["flat", {"shape": "uniform(0, 100)"}, lambda shape, scale: 0.0])
def test_a_flat_prior_gives_back_the_mle(prior):
    assert_allclose(hk.mle("gamma", w, prior=prior).coef, hk.mle("gamma", w).coef, rtol=1e-8)


def test_the_likelihood_is_a_function():
    fit = hk.mle("gamma", w)
    shapes, scales = np.array([[1.0], [3.0]]), np.array([5.0, 10, 20])
    expected = stats.gamma.logpdf(w[:, None, None], shapes, scale=scales).sum(axis=0)
    assert_allclose(fit.loglik(shape=shapes, scale=scales), expected, rtol=1e-13)
    assert fit.loglik(shape=-1) == -math.inf
    assert_allclose(fit.profile("shape", 1), hk.mle("exponential", w).stats["loglik"])
    assert_allclose(fit.cdf(fit.quantile(0.3)), 0.3)
    assert stats.kstest(fit.simulate(2000), fit.cdf).pvalue > 0.01


def test_derive():
    mean = hk.mle("gamma", w).derive("shape * scale")
    assert_allclose([mean.value, mean.se], [40.8, 40.8 / math.sqrt(24.36970398)], rtol=1e-8)
    fit = hk.mle("exponential", w)
    life = fit.derive("1 / rate")
    assert_allclose([life.low, life.high], [1 / fit["rate"].high, 1 / fit["rate"].low])
    with pytest.raises(hk.HookeError, match="on a bound"):
        hk.mle("uniform", w).derive("upper - lower")


def test_nested_fits():
    gain = stats.gamma.logpdf(w, 2.436970398, scale=16.742099135) - stats.expon.logpdf(w, 0, 40.8)
    for small in (hk.mle("exponential", w), hk.mle("gamma", w, fixed={"shape": 1})):
        test = hk.anova(hk.mle("gamma", w), small).columns()
        assert_allclose(test["statistic"], 2 * gain.sum())
        assert_allclose(test["p_value"], stats.chi2.sf(2 * gain.sum(), 1))
    edge = hk.anova(hk.mle("normal", w), hk.mle("t", w)).columns()
    assert_allclose(edge["p_value"], stats.chi2.sf(edge["statistic"], 1) / 2)
    tops = [hk.mle("uniform", w, fixed={"lower": 0} | top) for top in ({"upper": 150}, {})]
    assert_allclose(hk.anova(*tops).columns()["p_value"], (110 / 150) ** 10)
    with pytest.raises(hk.HookeError, match="not nested"):
        hk.anova(hk.mle("exponential", w), hk.mle("lognormal", w))
    with pytest.raises(hk.HookeError, match="different data"):
        hk.anova(hk.mle("exponential", w), hk.mle("gamma", w + 1))


def test_ranking():
    ranking = hk.mle(["gamma", "beta", "lognormal", "normal"], w)
    assert list(ranking.fits) == ["lognormal", "gamma", "normal"]
    assert list(ranking.failures) == ["beta"]
    best = stats.lognorm.logpdf(w, np.log(w).std(), scale=stats.gmean(w)).sum()
    assert_allclose(ranking.columns()["aic"][0], 4 - 2 * best)


def test_groups():
    fits = hk.mle("exponential", w, by=i // 5)
    assert_allclose(fits.columns()["estimate"], 1 / w.reshape(2, 5).mean(axis=1))


def test_the_bootstrap_refits():
    replicates = hk.bootstrap(hk.mle("poisson", w), resamples=400).replicates
    assert_allclose(np.std(replicates), w.std() / math.sqrt(10), rtol=0.12)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("weibull", {"censored": w > 60}),
        ("uniform", {}),
        (stats.gumbel_r, {}),
        ("poisson", {"prior": {"rate": stats.gamma(2)}}),
        (normal, {"bounds": {"sigma": (0, None)}}),
    ],
)
def test_a_loaded_fit_prints_the_same(model, options, tmp_path):
    fit = hk.mle(model, w, **options)
    fit.save(tmp_path / "fit.json")
    loaded = hk.load(tmp_path / "fit.json")
    assert str(loaded) == str(fit)
    assert_allclose(loaded.cov, fit.cov)
    if fit.has_distribution:
        assert loaded.quantile(0.9) == fit.quantile(0.9)


def test_a_loaded_fit_profiles_again_unless_it_needs_code(tmp_path):
    path, data = tmp_path / "fit.json", {"x": w}
    hk.mle("gamma", w).save(path)
    assert_allclose(
        hk.load(path, data=data).columns(0.8)["low"], hk.mle("gamma", w, level=0.8).columns()["low"]
    )
    hk.mle(normal, w).save(path)
    with pytest.raises(hk.HookeError, match="code is never saved"):
        hk.load(path, data=data).loglik(mu=3)


def test_the_command(tmp_path):
    path = tmp_path / "w.csv"
    path.write_text("w\n" + "\n".join(map(str, w)))
    fit = json.loads(run_command("mle", path, "w", "gamma", "--fixed", "shape=2", "--json").stdout)
    assert_allclose(fit["table"][0]["estimate"], 20.4)
    assert (
        "lognormal has the lowest AIC" in run_command("mle", path, "w", "gamma", "lognormal").stdout
    )
