"""The forms in which users bring their data, and those that could be misread."""

import math
import subprocess
import sys

import mpmath
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from support import e, i, u, yb

import hooke as hk
from hooke.hypothesis.binomial import log_probability
from hooke.numeric.roots import crossing

TABLE = {"y": i + e, "u": u, "g": list("ababababab"), "yes": yb}


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        *[(name, "y ~ g") for name in ("mean", "variance", "quantile", "t_test", "rank_test")],
        *[(name, "yes ~ g") for name in ("proportion", "proportions_test", "fisher_test")],
        *[("anova_test", "y ~ g"), ("correlation", "y ~ u"), ("binomial_test", "yes")],
    ],
)
def test_data_may_be_named(function, formula):
    call = getattr(hk, function)
    assert str(call(formula, data=TABLE)) == str(call(formula, TABLE))


def test_series_in_different_orders_pair_by_their_index():
    x, y = pd.Series(u * 1.0), pd.Series(u + i)
    assert hk.correlation(x, y.sort_values()).estimate.value == approx(x.corr(y))
    assert hk.t_test(x, y[::-1], paired=True).p_value == approx(stats.ttest_rel(x, y).pvalue)
    assert hk.correlation(y[1:], y[:-1].to_numpy()).estimate.value == approx(y.autocorr())
    with pytest.raises(hk.HookeError, match="to_numpy"):  # a lag, or two columns' own gaps?
        hk.correlation(x[1:], y[:-1])
    with pytest.raises(hk.HookeError, match="Give it once"):
        hk.t_test(x, y, data=TABLE)


def test_truths_and_categories_are_outcomes_and_not_counts():
    flags = [True] * 9 + [False]
    for outcomes in (flags, np.array(flags), pd.Series(flags), pd.Categorical([7] * 9 + [2])):
        assert hk.chi2_test(outcomes).statistic == approx(6.4)


def test_counts_by_two_keys_are_a_table():
    frame = pd.DataFrame({"a": list("xxxxyyyy"), "b": list("pppqqqqq")})
    assert hk.fisher_test(frame.value_counts()).observed.tolist() == [[3, 1], [0, 4]]


def test_adjust_keeps_labels_and_reads_scipys_results():
    given = {"a": 0.01, "b": 0.04}
    assert hk.adjust(given) == {"a": 0.02, "b": 0.04}
    assert hk.adjust(pd.Series(given)).to_dict() == {"a": 0.02, "b": 0.04}
    results = [stats.pearsonr(i, u), stats.pearsonr(i, yb)]
    assert hk.adjust(results, method="bonferroni") == approx([2 * r.pvalue for r in results])


def test_a_name_that_is_not_there_gets_a_hint():
    for result in (hk.describe(TABLE), hk.bayes(0.5, [1, 2]), hk.anova_test(i, u, e).pairs):
        with pytest.raises(hk.HookeError, match="There is no"):
            result["nothing"]


def test_binomial_chances_keep_their_digits_in_huge_samples():
    with mpmath.workdps(50):
        for k, n, p in [(2**48 + 4e7, 2**50, 0.25), (3, 1e9, 1e-9), (0, 1e7, 1e-7)]:
            q = mpmath.mpf(p)
            exact = mpmath.log(mpmath.binomial(n, k) * q**k * (1 - q) ** (n - k))
            assert log_probability(float(k), float(n), p) == approx(float(exact), abs=1e-7)
    z = (4e5 - 0.5) / math.sqrt(1e11 / 4)
    assert hk.binomial_test(5e10 + 4e5, 1e11).p_value == approx(2 * stats.norm.sf(z), rel=1e-5)


def test_anova_power_at_a_tiny_alpha_is_the_t_tests():
    options = {"n": 200, "alpha": 1e-18}
    assert hk.power("anova", groups=2, effect=0.45, **options).power == approx(
        hk.power("t", effect=0.9, **options).power, rel=1e-8
    )


def test_whole_draws_do_not_overflow():
    # E[X^k] for a fair choice of 0 to 9.
    digits, exact = stats.randint(0, 10), sum(x**30 for x in range(10)) / 10
    for function in (lambda x: x**30, lambda x: x**30 if x else 0):
        found = hk.expect(function, digits, n=5_000, level=0.9999)
        assert found.low < exact < found.high
    prizes = np.arange(10) * 2.0
    assert hk.expect(lambda x: prizes[x], digits).value == approx(9, abs=0.1)


def test_a_simulated_statistic_meets_the_data_in_the_draws_type():
    def run(x):
        return hk.simulation_test(x, "bernoulli(0.5)", lambda v: np.diff(v).sum(), resamples=99)

    assert run(np.array(yb, dtype=bool)).p_value == run(np.array(yb, dtype=int)).p_value


def test_a_study_does_not_hold_a_spread_against_the_mean():
    with pytest.raises(hk.HookeError, match="different things"):
        hk.study("normal(0, 1)", ["mean", "sd"], n=5)


def test_a_simulated_rule_does_not_print_a_step_that_it_keeps():
    # The log ratio is at most 1, which it reaches with chance 0.18 under h0.
    rule = hk.likelihood_ratio(stats.laplace(0, 1), stats.laplace(1, 1), runs=2_000)
    assert (rule.alpha, rule.threshold) == (0, math.inf)


@pytest.mark.parametrize("test", [hk.chi2_test, hk.fisher_test])
def test_a_sparse_table_is_simulated_with_its_margins(test):
    table = np.random.default_rng(0).poisson(0.5, (20, 17))
    result = test(table, resamples=4_000)
    drawn = stats.random_table(table.sum(1), table.sum(0), seed=0).rvs(4_000)
    terms = (drawn - result.expected) ** 2 / result.expected
    terms = terms if test is hk.chi2_test else np.log(np.r_[1, 1:30].cumprod(dtype=float))[drawn]
    ours, theirs = result.null_distribution.values, terms.sum(axis=(1, 2))
    assert stats.ks_2samp(ours.round(6), theirs.round(6)).pvalue > 0.001


def test_roots_are_found_to_full_precision():
    assert crossing(lambda x: x**3 - 2, 0.0, 1e-3) == approx(2 ** (1 / 3), rel=2e-15)
    assert crossing(lambda x: math.exp(x) - 1e-9, 5.0, 1.0) == approx(math.log(1e-9), rel=2e-15)
    assert crossing(lambda x: (x > 0.3) - 0.5, 0.0, 1.0) == approx(0.3, rel=1e-14)
    assert crossing(lambda x: math.atan(x) + 2, 0.0, 1.0) == -math.inf


def test_printing_a_t_test_loads_no_slow_module():
    code = "import sys, hooke; str(hooke.t_test([1, 2, 4])); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy.optimize", "scipy.stats", "numba", "pandas"} & set(loaded)
