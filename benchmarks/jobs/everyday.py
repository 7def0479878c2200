"""Intervals and tests. Each side gives the p-value and the interval, where it has them."""

from functools import partial

import numpy as np

import hooke as hk
from benchmarks.harness import Race, job

SIZES = {"50": (50, 200), "10⁷": (10**7, 1)}


def two_samples(n):
    rng = np.random.default_rng(0)
    return rng.normal(10, 2, n), rng.normal(10, 3, n)


def ours(result):
    return [result.p_value, result.estimate.low, result.estimate.high]


def theirs(result):
    return [result.pvalue, *result.confidence_interval()]


def mean(n, calls):
    from scipy import stats

    x, _ = two_samples(n)

    def hooke():
        estimate = hk.mean(x)
        return estimate.low, estimate.high

    peers = {
        "SciPy": lambda: stats.t.interval(0.95, n - 1, x.mean(), x.std(ddof=1) / n**0.5),
        "SciPy's t test": lambda: tuple(stats.ttest_1samp(x, 0).confidence_interval()),
    }
    return Race(hooke, peers, target=2, calls=calls)


def t_test(paired, n, calls):
    from scipy import stats

    x, y = two_samples(n)
    peer = stats.ttest_rel if paired else partial(stats.ttest_ind, equal_var=False)
    return Race(
        lambda: ours(hk.t_test(x, y, paired=paired)),
        {"SciPy": lambda: theirs(peer(x, y))},
        target=2,
        calls=calls,
    )


for shown, size in SIZES.items():
    job(f"mean, {shown} values")(partial(mean, *size))
    job(f"t test, Welch, 2 × {shown} values")(partial(t_test, False, *size))
    job(f"t test, paired, 2 × {shown} values")(partial(t_test, True, *size))


@job("one-way ANOVA, 10⁶ rows in 10 groups")
def anova():
    import pandas as pd
    from scipy import stats

    frame = pd.DataFrame({"y": two_samples(10**6)[0]})
    frame["g"] = np.random.default_rng(1).integers(10, size=len(frame))

    def scipy():
        groups = (values.to_numpy() for _, values in frame.groupby("g")["y"])
        return stats.f_oneway(*groups, equal_var=False).pvalue

    return Race(lambda: hk.anova_test("y ~ g", frame).p_value, {"pandas + SciPy": scipy}, target=2)


@job("rank-sum test, 2 × 10⁶ values")
def rank_sum():
    from scipy import stats

    x, y = two_samples(10**6)
    peers = {"SciPy": lambda: stats.mannwhitneyu(x, y).pvalue}
    return Race(lambda: hk.rank_test(x, y).p_value, peers, target=2)


@job("correlation, 10⁷ pairs")
def pearson():
    from scipy import stats

    x, y = two_samples(10**7)
    peers = {"SciPy": lambda: theirs(stats.pearsonr(x, y))}
    return Race(lambda: ours(hk.correlation(x, y)), peers, target=2)
