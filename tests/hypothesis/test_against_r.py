"""Every interval, test and power against R, to eight digits."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import reference

import hooke as hk

R = reference("everyday")
x, y, z, after, long, other, a, b, c = map(np.array, R["data"].values())
TABLE = [[12, 5], [9, 22]]
THREE = {"x": x, "y": y, "z": z}

SIDED = {
    "t one": partial(hk.t_test, x, mu=9),
    "t welch": partial(hk.t_test, x, y, mu=0.5),
    "t pooled": partial(hk.t_test, x, y, pooled=True, level=0.9),
    "t paired": partial(hk.t_test, x, after, paired=True),
    "z": partial(hk.z_test, x, y, sigma=(2, 4)),
    "binomial": partial(hk.binomial_test, 9, 20, p=0.25),
    "binomial low": partial(hk.binomial_test, 61, 925, p=0.09),
    "binomial none": partial(hk.binomial_test, 0, 12, p=0.3),
    "proportions": partial(hk.proportions_test, [15, 25], [50, 60]),
    "fisher": partial(hk.fisher_test, TABLE),
    "rank-sum": partial(hk.rank_test, x, y),
    "signed-rank": partial(hk.rank_test, x, mu=9),
    "signed-rank paired": partial(hk.rank_test, x, after, paired=True),
    "rank-sum long": partial(hk.rank_test, long.round(1), other.round(1)),
    "signed-rank long": partial(hk.rank_test, long.round(1), mu=0.8),
    "rank-sum tied": partial(hk.rank_test, a, b),
    "signed-rank tied": partial(hk.rank_test, a, b[::-1], paired=True),
    "pearson": partial(hk.correlation, x, after),
    "spearman 9": partial(hk.correlation, long[:9], other[:9], method="spearman"),
    "spearman 65": partial(hk.correlation, long[:65], other, method="spearman"),
    "spearman tied": partial(hk.correlation, a, b, method="spearman"),
}
CASES = {
    f"{name} {side}": partial(run, alternative=side)
    for name, run in SIDED.items()
    for side in ("two.sided", "less", "greater")
} | {
    "anova welch": partial(hk.anova_test, THREE),
    "anova pooled": partial(hk.anova_test, THREE, pooled=True),
    "kruskal": partial(hk.rank_test, THREE),
    "kruskal tied": partial(hk.rank_test, [a[:3], b[:2], c[:3]]),
    "chi2": partial(hk.chi2_test, [[20, 30, 25], [15, 10, 30]]),
    "chi2 2x2": partial(hk.chi2_test, TABLE),
    "chi2 yates": partial(hk.chi2_test, TABLE, method="yates"),
    "chi2 fit": partial(hk.chi2_test, [315, 108, 101, 32], p=[9, 3, 3, 1]),
    "fisher 3x3": partial(hk.fisher_test, [[3, 1, 0], [1, 4, 2], [0, 2, 7]]),
    "fisher 2x6": partial(hk.fisher_test, [[12, 20, 9, 14, 25, 3], [18, 11, 15, 13, 12, 7]]),
    "fisher 4x4": partial(
        hk.fisher_test, [[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]]
    ),
    "fisher large": partial(hk.fisher_test, [[52000, 48000], [50000, 50000]]),
    "mean": partial(hk.mean, x, level=0.99),
    "mean sigma": partial(hk.mean, x, sigma=2),
    "mean ratio paired": partial(hk.mean, x, after, effect="ratio", paired=True),
    "mean ratio": partial(hk.mean, x, y, effect="ratio"),
    "wilson": partial(hk.proportion, 9, 20),
    "wilson none": partial(hk.proportion, 0, 20),
    "exact proportion": partial(hk.proportion, 9, 20, interval="exact"),
    "proportion difference": partial(hk.proportion, [15, 25], [50, 60]),
    "proportion ratio": partial(hk.proportion, [15, 25], [50, 60], effect="ratio"),
    "rate": partial(hk.rate, 10, 24),
    "rate none": partial(hk.rate, 0, 24),
    "rate ratio": partial(hk.rate, [11, 23], [800, 3011]),
    "variance": partial(hk.variance, x, interval="classical"),
    "variance ratio": partial(hk.variance, x, y, interval="classical"),
    "variance robust": partial(hk.variance, long),
    "quantile 0.5": partial(hk.quantile, long),
    "quantile 0.9": partial(hk.quantile, long, q=0.9),
    "effect size": lambda: hk.t_test(x, y, pooled=True).effect_size,
}


def floats(values):
    return np.array([np.nan if value == "NA" else float(value) for value in values])


@pytest.mark.parametrize("name", R["cases"])
def test_case(name):
    result, expected = CASES[name](), floats(R["cases"][name])
    estimate = getattr(result, "estimate", result)
    found = np.array(
        [result.statistic, result.p_value, estimate.value, estimate.low, estimate.high]
    )
    known = ~np.isnan(expected)
    assert_allclose(found[known], expected[known], rtol=1e-8)
    assert "interval" in str(result).splitlines()[0]


@pytest.mark.parametrize("name", ["tukey", "games_howell"])
def test_pairs(name):
    table = hk.anova_test(THREE, pooled=name == "tukey").pairs.columns()
    assert table["term"] == ["x - y", "x - z", "y - z"]
    found = np.transpose([table[key] for key in ("estimate", "p_value", "low", "high")])
    assert_allclose(found, R[name], rtol=1e-8, atol=1e-8)  # R's ptukey has eight decimals


@pytest.mark.parametrize("method", ["holm", "bonferroni", "bh"])
def test_adjust(method):
    found = hk.adjust(floats(R["adjust"]["p"]), method=method)
    assert_allclose(found, floats(R["adjust"][method]), rtol=1e-13)


POWER = {
    "t": lambda: hk.power(n=20, effect=1, sigma=1.5).power,
    "t n": lambda: hk.power(effect=0.5, power=0.8).n_fractional,
    "t effect": lambda: hk.power(n=20, power=0.9, alpha=0.01).effect,
    "t paired less": lambda: hk.power(n=15, effect=-0.6, paired=True, alternative="less").power,
    "t unequal": lambda: hk.power(n=20, effect=0.6, ratio=2.5).power,
    "z": lambda: hk.power("z", n=30, effect=0.4, groups=1).power,
    "anova": lambda: hk.power("anova", n=20, effect=0.28, groups=4).power,
    "proportions": lambda: hk.power("proportions", n=200, p=0.1, effect=0.05).power,
    "proportions n": lambda: hk.power("proportions", p=0.5, effect=0.25, power=0.9).n_fractional,
    "correlation": lambda: hk.power("correlation", n=50, effect=0.3).power,
    "correlation less": lambda: (
        hk.power("correlation", n=50, effect=-0.3, alternative="less").power
    ),
    "binomial": lambda: hk.power("binomial", n=40, p=0.3, effect=0.2).power,
}


@pytest.mark.parametrize("name", R["power"])
def test_power(name):
    assert_allclose(POWER[name](), R["power"][name], rtol=1e-8)
