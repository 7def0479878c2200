"""Small inputs with known answers, and inputs that must be refused."""

import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats
from support import e, i, u, w

import hooke as hk
from hooke.hypothesis import shifts
from hooke.hypothesis.ranking import doubled_ranks
from hooke.hypothesis.studentized import range_p_values, range_quantiles


def ends(result):
    estimate = getattr(result, "estimate", result)
    return [estimate.value, estimate.low, estimate.high]


def test_welch_is_the_default():
    result = hk.t_test([10, 11, 12, 10, 11, 12, 11, 11], [8, 16, 24])
    assert result.p_value == approx(0.3921683473, rel=1e-9)


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_constant_paired_differences_are_refused(offset, dtype):
    after, before = (np.array(v, dtype) + offset for v in ([1.1, 2.1, 3.1, 4.1], [1, 2, 3, 4]))
    with pytest.raises(hk.HookeError, match="variance is zero"):
        hk.t_test(after, before, paired=True)


def test_lady_tasting_tea():
    assert hk.fisher_test([[4, 0], [0, 4]], alternative="greater").p_value == approx(1 / 70)
    assert hk.fisher_test([[3, 1], [1, 3]], alternative="greater").p_value == approx(17 / 70)
    assert ends(hk.fisher_test([[4, 0], [0, 4]]))[::2] == [math.inf, math.inf]


def test_rounding_makes_ties():
    before = np.array([98.1, 12.3, 55.5, 7.2, 1000.4, 31.9, 64.0])
    steps = np.array([1, -1, 2, 1, -2, 3, 0])
    exact = hk.rank_test(steps)
    for result in (
        hk.rank_test(before + steps / 10, before, paired=True),
        hk.rank_test((before + steps / 10) - before),
        hk.rank_test(np.float32(before + steps / 10), np.float32(before), paired=True),
        hk.rank_test(98.1 + steps / 10, mu=98.1),
    ):
        assert (result.statistic, result.p_value) == (exact.statistic, exact.p_value)


@pytest.mark.parametrize(
    "values",
    [10.0 ** -np.arange(40), 1.7e15 + np.arange(2), 1 + np.arange(50) * 2.0**-52, 1e12 + e],
)
def test_distinct_values_are_not_ties(values):
    assert_allclose(doubled_ranks(values) / 2, stats.rankdata(values))


def test_sparse_chi_square_is_counted_exactly():
    def pearson(counts, expected):
        return sum((k - mean) ** 2 / mean for k, mean in zip(counts, expected, strict=True))

    expected, total = [Fraction(9, 2), Fraction(3), Fraction(3, 2)], 0
    for counts in itertools.product(range(10), repeat=3):
        if sum(counts) == 9 and pearson(counts, expected) >= pearson([2, 3, 4], expected):
            total += stats.multinomial.pmf(counts, 9, [1 / 2, 1 / 3, 1 / 6])
    assert hk.chi2_test([2, 3, 4], p=[3, 2, 1]).p_value == approx(total)

    rows, columns = [0, 0, 0, 1, 1, 2, 2, 2], [0, 0, 1, 1, 1, 2, 2, 0]
    orders = np.array(list(set(itertools.permutations(columns))))
    cells = (orders + 3 * np.array(rows))[:, :, None] == np.arange(9)
    means = np.outer(np.bincount(rows), np.bincount(columns)).ravel() / 8
    result = hk.chi2_test(rows, columns)
    values = ((cells.sum(axis=1) - means) ** 2 / means).sum(axis=1)
    assert result.p_value == approx(np.mean(values >= result.statistic - 1e-9))


@pytest.mark.parametrize(
    ("test", "data"),
    [
        (hk.chi2_test, [[3, 1, 0, 2], [1, 4, 2, 2], [0, 2, 7, 1]]),
        (hk.chi2_test, [3, 1, 0, 6]),
        (hk.rank_test, [u[:3], u[3:7], u[7:]]),
    ],
)
def test_simulation_meets_the_exact_answer(test, data):
    simulated = test(data, method="simulated")
    assert simulated.p_value == approx(test(data).p_value, abs=3.5 * simulated.monte_carlo_error)
    with hk.configure(threads=1):
        assert test(data, method="simulated").p_value == simulated.p_value
    assert test(data, method="simulated", seed=1).p_value != simulated.p_value


def test_a_wide_sparse_table_is_simulated_with_the_right_mean():
    table = np.random.default_rng(0).poisson(1, (15, 15))
    draws, n = hk.chi2_test(table, resamples=2000).null_distribution.values, table.sum()
    assert draws.mean() == approx(14 * 14 * n / (n - 1), abs=3.5 * draws.std() / 2000**0.5)


def test_a_perfect_fit_does_not_prove_no_effect():
    assert hk.chi2_test([10, 10, 10]).estimate.high > 0.3


def test_a_simulated_p_value_is_never_zero():
    assert hk.chi2_test(40 * np.eye(3), method="simulated", resamples=99).p_value == 0.01


@pytest.mark.parametrize("digits", [0, 1, 12])
def test_shifts_are_found_without_forming_the_pairs(digits, monkeypatch):
    rng = np.random.default_rng(digits)
    x, y = rng.normal(size=700).round(digits), rng.exponential(size=600).round(digits)
    found = shifts.shift(x, y, False, 0.95, "two-sided")
    centre = shifts.pseudomedian(x, False, 0.95, "two-sided")
    assert found[0] == approx(np.median(x[:, None] - y), abs=1e-14)
    monkeypatch.setattr(shifts, "_FORMED", 10**6)
    assert found == approx(shifts.shift(x, y, False, 0.95, "two-sided"), abs=1e-14)
    assert centre == approx(shifts.pseudomedian(x, False, 0.95, "two-sided"), abs=1e-14)


@pytest.mark.parametrize("df", [1, 2.5, 12, 400, 1e7])
def test_studentized_range(df):
    q = np.array([0.5, 3, 9])  # with two groups it is √2 |t|
    assert_allclose(range_p_values(q, 2, np.full(3, df)), 2 * stats.t.sf(q / 2**0.5, df), rtol=1e-9)
    for groups, level in ((4, 0.95), (60, 0.95), (3, 0.2), (500, 0.99)) if df < 1e5 else ():
        found = range_quantiles(level, groups, np.array([df, 7.0]))[0]
        assert stats.studentized_range.sf(found, groups, df) == approx(1 - level, rel=1e-8)


@pytest.mark.parametrize(("scale", "origin"), [(1e-100, 0), (1e100, 0), (1, 2.0**40)])
def test_units_and_origin_do_not_matter(scale, origin):
    moved = [one * scale + origin for one in (w, u, i)]
    for test in (hk.t_test, hk.rank_test, hk.correlation):
        assert test(*moved[:2]).p_value == approx(test(w, u).p_value, rel=1e-10)
    assert hk.anova_test(*moved).p_value == approx(hk.anova_test([w, u, i]).p_value, rel=1e-10)
    assert ends(hk.variance(*moved[:2])) == approx(ends(hk.variance(w, u)), rel=1e-10)


def test_extreme_effects_keep_their_intervals():
    for t in (30, 900, 1e4, 1e7):
        d = hk.t_test(e + t).effect_size
        limits = np.sqrt(stats.chi2.ppf([0.025, 0.975], 9) / 9)
        assert [d.low, d.high] == approx(d.value * limits, rel=1e-4)
    assert ends(hk.correlation(i, 2 * i)) == approx([1, 1, 1])
    assert ends(hk.mean(u, e, effect="ratio"))[1:] == [-math.inf, math.inf]
    assert ends(hk.quantile(u, q=0.9))[2] == math.inf
    assert ends(hk.rate([0, 4], [1, 1]))[:2] == [0, 0]
    assert hk.fisher_test([[10**7, 1], [1, 10**7]]).p_value == 0


def test_two_proportions_at_the_edges():
    # Newcombe (1998), table II, Mee's method.
    for k, n, expected in [
        ([0, 0], [10, 20], [-0.1611, 0.2775]),
        ([10, 0], [10, 20], [0.7225, 1]),
        ([5, 0], [56, 29], [-0.0313, 0.1926]),
    ]:
        assert ends(hk.proportion(k, n))[1:] == approx(expected, abs=5e-5)
    for k in itertools.product([0, 1, 7], [1, 4, 9]):
        for effect, null in (("difference", 0), ("ratio", 1)):
            value, low, high = ends(found := hk.proportion(k, [7, 9], effect=effect))
            assert low <= value <= high and low < high
            if k != (7, 9):
                p = hk.proportions_test(k, [7, 9], method="asymptotic").p_value
                assert (found.low <= null <= found.high) == (p > 0.05)


def test_small_counts_get_an_exact_test():
    assert hk.proportions_test([3, 1], 4).p_value == approx(34 / 70)


def test_outcomes_are_counted_from_labels():
    data = {"ok": ["yes", "no", "yes", None, "yes"], "flag": [False] * 5, "n": [2, 3, 1, 9, 0]}
    assert ends(hk.proportion("ok", data)) == ends(hk.proportion(3, 4))
    assert ends(hk.proportion("ok", data, event="no", freq="n")) == ends(hk.proportion(3, 6))
    assert ends(hk.proportion("flag", data)) == ends(hk.proportion(0, 5))
    assert ends(hk.proportion([1, 1, 0])) == ends(hk.proportion(2, 3))
    assert hk.proportion(pd.Categorical(["yes", "no", "no"], ["yes", "no"])).value == 1 / 3
    assert hk.chi2_test(data["ok"]).observed.tolist() == [1, 3]
    fit = hk.chi2_test("ok", data, p={"yes": 0.5, "no": 0.3, "maybe": 0.2})
    assert fit.observed.tolist() == [3, 1, 0]


def test_results_can_be_drawn_and_sent_to_another_process():
    for result in (
        hk.t_test(u, w),
        hk.anova_test([u, w, i]),
        hk.rank_test(u, w),
        hk.rank_test([u[:3], w[:3], i[:3]]),
        hk.binomial_test(3, 9),
        hk.chi2_test([1, 2, 6]),
    ):
        copy = pickle.loads(pickle.dumps(result))  # noqa: S301
        assert str(copy) == str(result)
        assert np.isfinite(copy.null_distribution.values).all()


BAD_SAMPLES = {
    "empty": [],
    "constant": [0.1] * 6,
    "one row": [1.5],
    "all missing": [None, np.nan, None],
    "infinite": [1, 2, 3, np.inf],
    "labels": ["a", "b", "c"],
    "a number": 3.0,
}


@pytest.mark.parametrize("kind", BAD_SAMPLES)
def test_unusable_samples_are_refused(kind):
    bad = BAD_SAMPLES[kind]
    for function in (hk.mean, hk.variance, hk.quantile, hk.t_test, hk.z_test, hk.rank_test):
        for samples in ([bad], [bad, bad]):
            with pytest.raises(hk.HookeError):
                function(*samples)
    for call in (
        lambda: hk.correlation(bad, bad),
        lambda: hk.t_test(bad, bad, paired=True),
        lambda: hk.rank_test(bad, bad, paired=True),
        lambda: hk.anova_test([bad, bad, bad]),
        lambda: hk.rank_test([bad, bad, bad]),
        lambda: hk.fisher_test(bad),
    ):
        with pytest.raises(hk.HookeError):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hk.proportion(0.4, 20), "not shares"),
        (lambda: hk.proportion(21, 20), "then the trials"),
        (lambda: hk.proportion(0, 0), "then the trials"),
        (lambda: hk.proportion([]), "no values"),
        (lambda: hk.proportion(["a", "b", "c"]), "event="),
        (lambda: hk.binomial_test(np.nan, 20), "finite"),
        (lambda: hk.proportions_test([0, 0], [5, 5]), "same outcome"),
        (lambda: hk.rate(3, 0), "above zero"),
        (lambda: hk.rate([0, 0], [1, 1]), "no ratio"),
        (lambda: hk.chi2_test([]), "nothing"),
        (lambda: hk.chi2_test([[0, 0], [0, 0]]), "not all zero"),
        (lambda: hk.chi2_test([[1, 2], [0, 0]]), "one row"),
        (lambda: hk.chi2_test([5, 6], p=[0.5, 0.4]), "sums to 0.9"),
        (lambda: hk.chi2_test(pd.crosstab(u > 3, i > 4, margins=True)), "totals"),
        (lambda: hk.chi2_test(np.full((6, 6), 9), method="exact"), "too many"),
        (lambda: hk.rank_test(np.arange(5000), i, method="exact"), "too many"),
        (lambda: hk.anova_test([u, w, [1]]), "pooled=True"),
        (lambda: hk.t_test([u, w, i]), "anova_test"),
        (lambda: hk.t_test(u, alternative="bigger"), "Choose from"),
        (lambda: hk.mean(u, level=95), "between 0 and 1"),
        (lambda: hk.mean(u, sigma=0), "above zero"),
        (lambda: hk.adjust([0.1, 5]), "from 0 to 1"),
        (lambda: hk.adjust([]), "no p-values"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(hk.HookeError, match=message):
        call()
