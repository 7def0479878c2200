"""Decision rules and simulation tests, against closed forms and direct simulation."""

import math
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hooke as hk


def test_two_normal_means():
    rule = hk.likelihood_ratio(stats.norm(0, 1), stats.norm(0.5, 1), n=25, alpha=0.05)
    assert round(rule.threshold, 5) == 2.68353
    assert (round(rule.cutoff, 6), round(rule.beta, 6)) == (0.328971, 0.196235)
    assert rule.decide(np.full(25, 0.33))
    assert not rule.decide(np.full(25, 0.32))
    assert_allclose(rule.decide(np.full(25, 0.4)).p_value, stats.norm.sf(2))
    assert rule.sample_size(0.01) == math.ceil((stats.norm.isf([0.05, 0.01]).sum() / 0.5) ** 2)
    curve = rule.trade_off
    inner = (curve.alpha > 1e-6) & (curve.alpha < 0.999)
    assert_allclose(curve.beta[inner], stats.norm.cdf(stats.norm.isf(curve.alpha[inner]) - 2.5))


def test_a_binomial_count():
    rule = hk.likelihood_ratio(stats.binom(20, 0.5), stats.binom(20, 0.7), alpha=0.05)
    assert (rule.cutoff, round(rule.alpha, 6), round(rule.beta, 6)) == (15, 0.020695, 0.583629)
    assert (bool(rule.decide(15)), bool(rule.decide([14]))) == (True, False)
    assert_allclose(rule.threshold, 1.4**15 * 0.6**5)


PAIRS = [
    (stats.norm(0, 1), stats.norm(0, 1.5)),
    (stats.norm(0, 1), stats.norm(0.7, 1.4)),
    (stats.lognorm(0.5), stats.lognorm(0.5, scale=1.4)),
    (stats.expon(), stats.expon(scale=2)),
    (stats.gamma(3), stats.gamma(3, scale=1.5)),
    (stats.weibull_min(2), stats.weibull_min(2, scale=1.4)),
    (stats.bernoulli(0.3), stats.bernoulli(0.7)),
    (stats.poisson(2), stats.poisson(3)),
    (stats.geom(0.3), stats.geom(0.5)),
    (stats.nbinom(3, 0.3), stats.nbinom(3, 0.45)),
    (stats.binom(6, 0.5), stats.binom(8, 0.5)),
    (stats.logistic(), stats.logistic(1)),
]


@pytest.mark.parametrize("pair", [*PAIRS, *(pair[::-1] for pair in PAIRS)])
@pytest.mark.parametrize("options", [{"alpha": 0.1}, {"priors": (0.6, 0.4), "costs": (1, 2)}])
def test_errors_are_those_of_the_stated_threshold(pair, options):
    rule = hk.likelihood_ratio(*pair, n=5, runs=20_000, **options)
    assert rule.exact == (pair[0].dist.name != "logistic")
    logs = [h.logpdf if hasattr(h, "logpdf") and hasattr(h.dist, "pdf") else h.logpmf for h in pair]
    for truth, chance, error in zip(
        pair, (rule.alpha, rule.power), (rule.alpha_error, rule.beta_error), strict=True
    ):
        x = truth.rvs((20_000, 5), random_state=3)
        rejected = (logs[1](x) - logs[0](x)).sum(axis=1) >= rule.log_threshold - 1e-9
        assert abs(rejected.mean() - chance) < 4 * math.hypot(0.0036, error)
        assert [bool(rule.decide(row)) for row in x[:5]] == rejected[:5].tolist()
    assert (np.diff(rule.trade_off.alpha) >= 0).all()
    assert (np.diff(rule.trade_off.beta) <= 0).all()
    assert np.isfinite(rule.densities.h1).all()


def test_a_loaded_die_is_enumerated():
    loaded = np.array([1, 1, 1, 2, 2, 3]) / 10
    dice = [stats.rv_discrete(values=(range(6), p)) for p in (np.full(6, 1 / 6), loaded)]
    rule = hk.likelihood_ratio(*dice, n=4)
    chances = np.array([loaded[list(faces)].prod() for faces in product(range(6), repeat=4)])
    rejected = chances * 6**4 >= rule.threshold * (1 - 1e-9)
    assert_allclose([rule.alpha, rule.power], [rejected.mean(), chances[rejected].sum()])
    assert rule.alpha <= 0.05 < np.mean(chances >= chances[~rejected].max() * (1 - 1e-9))


def test_uniforms():
    rule = hk.likelihood_ratio("uniform(0, 1)", "uniform(0, 1.2)", n=5)
    assert_allclose([rule.cutoff, rule.beta], [0.95**0.2, 0.95 / 1.2**5])


@pytest.mark.parametrize(("p0", "p1"), [(0.5, 0.7), (0.05, 0.02), (0.01, 0.03)])
def test_the_least_n_for_counts(p0, p1):
    n = np.arange(1, 700)
    if p1 > p0:
        betas = stats.binom.cdf(stats.binom.isf(0.05, n, p0), n, p1)
    else:
        betas = stats.binom.sf(stats.binom.ppf(0.05, n, p0) - 1, n, p1)
    rule = hk.likelihood_ratio(stats.bernoulli(p0), stats.bernoulli(p1), beta=0.1)
    assert rule.n == n[np.argmax(betas <= 0.1)]


def test_the_bayes_rule():
    rule = hk.likelihood_ratio("normal(0, 1)", "normal(2, 1)", priors=(0.9, 0.1), costs=(1, 3))
    assert_allclose([rule.threshold, rule.cutoff], [3, 1 + math.log(3) / 2])
    assert_allclose(
        rule.risk, 0.9 * stats.norm.sf(rule.cutoff) + 0.3 * stats.norm.cdf(rule.cutoff - 2)
    )
    assert_allclose(rule.decide(1.0).posterior, (0.9, 0.1))


def test_a_rule_that_cannot_reject_says_so():
    rule = hk.likelihood_ratio("bernoulli(0.5)", "bernoulli(0.9)", n=3)
    assert (rule.alpha, rule.beta, rule.checks()[0].name) == (0, 1, "never_rejects")
    assert not rule.decide([1, 1, 1])


@pytest.mark.parametrize(
    ("h1", "options", "words"),
    [
        ("normal(0, 1)", {}, "the same"),
        ("poisson(2)", {}, "discrete"),
        ("normal(0, -1)", {}, "out of its range"),
        ("normal(1)", {}, r"normal\(mean, sd\)"),
        (stats.norm, {}, "its parameters"),
        (3, {}, "must be a distribution"),
        ("normal(1, 1)", {"alpha": 0.05, "priors": (0.5, 0.5)}, "or priors"),
        ("normal(1, 1)", {"priors": (0.5, 0.6)}, "add up to 1"),
        ("normal(1e-9, 1)", {"beta": 0.1}, "so alike"),
        (stats.cauchy(), {"n": 10**8}, "limit"),
    ],
)
def test_bad_rules_are_refused(h1, options, words):
    with pytest.raises(hk.HookeError, match=words):
        hk.likelihood_ratio("normal(0, 1)", h1, **options)


def test_a_simulated_p_value_meets_the_exact_one():
    x = np.array([0.9, 1.2, -0.3, 0.8, 0.6, np.nan])
    test = hk.simulation_test(x, "normal(0, 1)", "mean")
    assert abs(test.p_value - 2 * stats.norm.sf(0.64 * 5**0.5)) < 3 * test.monte_carlo_error
    with hk.configure(threads=1):
        assert hk.simulation_test(x, stats.norm(), np.mean).p_value == test.p_value
    heads = hk.simulation_test(15, lambda rng: rng.binomial(20, 0.5), alternative="greater")
    assert abs(heads.p_value - 0.020695) < 3 * heads.monte_carlo_error
    assert hk.simulation_test(99.0, "normal(0, 1)", alternative="greater").p_value == 1e-4


def test_values_that_differ_by_rounding_are_ties():
    x = np.array([98.1, 98.2, 98.3, 98.4, 98.3, 98.5, 98.6, 98.7])
    test = hk.simulation_test(
        x, lambda rng: rng.permutation(x), lambda v: v[:4].mean() - v[4:].mean(), alternative="less"
    )
    assert abs(test.p_value - 3 / 70) < 3 * test.monte_carlo_error


def test_simulation_tests_hold_their_level():
    samples = np.random.default_rng(0).exponential(size=(400, 6))
    null = stats.expon()
    p = [
        hk.simulation_test(x, null, "sd", resamples=39, seed=s).p_value
        for s, x in enumerate(samples)
    ]
    assert abs(np.mean(np.array(p) <= 0.1) - 0.1) < 0.045


@pytest.mark.parametrize(
    ("x", "null", "statistic", "words"),
    [
        ([], "normal(0, 1)", "mean", "no "),
        ([1.0], "normal(0, 1)", "sd", "no value"),
        ([1, 2], "normal(0, 1)", None, "Give the statistic"),
        ([1, 2], "normal(0, 1)", "meen", "Did you mean"),
        ([1, 2], "normal(0, 1)", np.sort, "one number"),
        ([1, 2], lambda n: np.zeros(n), "mean", "NumPy generator"),
    ],
)
def test_bad_simulation_tests_are_refused(x, null, statistic, words):
    with pytest.raises(hk.HookeError, match=words):
        hk.simulation_test(x, null, statistic)


def test_a_threshold_below_the_smallest_float_is_printed_by_its_log():
    rule = hk.likelihood_ratio(stats.norm(), stats.norm(1), n=2000)
    assert f"exp({2000**0.5 * stats.norm.isf(0.05) - 1000:.3f})" in str(rule)
