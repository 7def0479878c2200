"""Each test's false-positive rate and each interval's coverage, at the 5% level.

python -m benchmarks.studies.calibration [RUNS]
"""

import math
import sys

import numpy as np

import hooke as hk


def normal(rng, *sizes, sds=(1, 1, 1)):
    return [rng.normal(10, sd, size) for size, sd in zip(sizes, sds, strict=False)]


def tied(rng, *sizes):
    return [rng.poisson(4, size) for size in sizes]


def table(rng, n):
    return rng.multinomial(n, np.outer([0.4, 0.6], [0.2, 0.3, 0.5]).ravel()).reshape(2, 3)


def correlated(rng, n, r):
    x, noise = rng.normal(size=(2, n))
    return x, r * x + math.sqrt(1 - r * r) * noise


# Every null hypothesis here is true. "Cautious" methods are built to err on the safe side.
TESTS = {
    "t": lambda g: hk.t_test(*normal(g, 8), mu=10),
    "t, one-sided": lambda g: hk.t_test(*normal(g, 8), mu=10, alternative="less"),
    "t, unequal variances": lambda g: hk.t_test(*normal(g, 8, 25, sds=(4, 1))),
    "t, pooled": lambda g: hk.t_test(*normal(g, 5, 9), pooled=True),
    "t, paired": lambda g: hk.t_test(*correlated(g, 8, 0.7), paired=True),
    "z": lambda g: hk.z_test(*normal(g, 5, 9, sds=(2, 3)), sigma=(2, 3)),
    "ANOVA, unequal variances": lambda g: hk.anova_test(normal(g, 8, 15, 30, sds=(4, 2, 1))),
    "ANOVA, pooled": lambda g: hk.anova_test(normal(g, 4, 6, 8), pooled=True),
    "rank-sum, ties (cautious)": lambda g: hk.rank_test(*tied(g, 9, 12)),
    "rank-sum, large": lambda g: hk.rank_test(*tied(g, 60, 80)),
    "signed-rank, ties (cautious)": lambda g: hk.rank_test(*tied(g, 15, 15), paired=True),
    "signed-rank, large": lambda g: hk.rank_test(*normal(g, 60), mu=10),
    "Kruskal-Wallis, ties (cautious)": lambda g: hk.rank_test(tied(g, 3, 4, 4)),
    "Kruskal-Wallis, large": lambda g: hk.rank_test(tied(g, 15, 20, 25)),
    "Pearson": lambda g: hk.correlation(*normal(g, 10, 10)),
    "Spearman (cautious)": lambda g: hk.correlation(*normal(g, 8, 8), method="spearman"),
    "Spearman, ties": lambda g: hk.correlation(*tied(g, 25, 25), method="spearman"),
    "binomial (cautious)": lambda g: hk.binomial_test(g.binomial(40, 0.3), 40, p=0.3),
    "two proportions": lambda g: hk.proportions_test(g.binomial([60, 90], 0.3), [60, 90]),
    "Fisher (cautious)": lambda g: hk.fisher_test(table(g, 50)[:, 1:]),
    "chi-square": lambda g: hk.chi2_test(table(g, 200)),
    "chi-square, sparse (cautious)": lambda g: hk.chi2_test(table(g, 25)),
    "chi-square of fit": lambda g: hk.chi2_test(g.multinomial(80, [0.2, 0.3, 0.5]), p=[2, 3, 5]),
}
# The true value, and the interval that should hold it.
INTERVALS = {
    "mean": (10, lambda g: hk.mean(*normal(g, 6))),
    "mean, sigma known": (10, lambda g: hk.mean(*normal(g, 3), sigma=1)),
    "mean, sigma bounded (cautious)": (10, lambda g: hk.mean(*normal(g, 3), sigma_max=1.1)),
    "difference in means": (0, lambda g: hk.mean(*normal(g, 8, 25, sds=(4, 1)))),
    "ratio of means": (1, lambda g: hk.mean(*normal(g, 20, 10, sds=(1, 3)), effect="ratio")),
    "Cohen's d": (0.8, lambda g: hk.t_test(*normal(g, 12), mu=9.2).effect_size),
    "widest gap": (0, lambda g: hk.anova_test(normal(g, 8, 10, 12), pooled=True).estimate),
    "proportion, Wilson": (0.2, lambda g: hk.proportion(g.binomial(50, 0.2), 50)),
    "proportion, exact (cautious)": (
        0.2,
        lambda g: hk.proportion(g.binomial(50, 0.2), 50, interval="exact"),
    ),
    "difference in proportions": (0.2, lambda g: hk.proportion(g.binomial(40, [0.3, 0.1]), 40)),
    "ratio of proportions": (
        2,
        lambda g: hk.proportion(g.binomial(40, [0.4, 0.2]), 40, effect="ratio"),
    ),
    "odds ratio (cautious)": (
        4,
        lambda g: hk.fisher_test([g.multinomial(30, [p, 1 - p]) for p in (0.5, 0.2)]).estimate,
    ),
    "rate (cautious)": (3, lambda g: hk.rate(g.poisson(12), 4)),
    "ratio of rates (cautious)": (2, lambda g: hk.rate(g.poisson([20, 20]), [1, 2])),
    "difference in rates (cautious)": (
        10,
        lambda g: hk.rate(g.poisson([20, 20]), [1, 2], effect="difference"),
    ),
    "variance": (1, lambda g: hk.variance(*normal(g, 25))),
    "variance, classical": (1, lambda g: hk.variance(*normal(g, 8), interval="classical")),
    "variance, heavy tails": (2, lambda g: hk.variance(g.laplace(size=100))),
    "ratio of variances": (4, lambda g: hk.variance(*normal(g, 30, 40, sds=(2, 1)))),
    "difference in variances": (
        3,
        lambda g: hk.variance(*normal(g, 30, 40, sds=(2, 1)), effect="difference"),
    ),
    "quantile (cautious)": (math.log(5), lambda g: hk.quantile(g.exponential(size=60), q=0.8)),
    "difference in medians (cautious)": (
        math.log(2),
        lambda g: hk.quantile(g.exponential(2, 40), g.exponential(1, 50)),
    ),
    "ratio of medians (cautious)": (
        2,
        lambda g: hk.quantile(g.exponential(2, 40), g.exponential(1, 50), effect="ratio"),
    ),
    "shift": (
        1,
        lambda g: hk.rank_test(1 + g.exponential(size=15), g.exponential(size=20)).estimate,
    ),
    "pseudomedian": (0, lambda g: hk.rank_test(g.laplace(size=60)).estimate),
    "correlation": (0.6, lambda g: hk.correlation(*correlated(g, 20, 0.6)).estimate),
    "rank correlation": (
        6 / math.pi * math.asin(0.3),
        lambda g: hk.correlation(*correlated(g, 40, 0.6), method="spearman").estimate,
    ),
    "Cohen's w": (
        0.4,
        lambda g: hk.chi2_test(g.multinomial(150, [0.35, 0.35, 0.15, 0.15])).estimate,
    ),
}

# Intervals that are known to cover less often than they state, and by how much.
SHORT = {"variance, skewed": (1, lambda g: hk.variance(g.exponential(size=25)))}


def error_rate(name, runs):
    """The share of samples in which the test rejects, or the interval misses."""
    rng = np.random.default_rng(0)
    if name in TESTS:
        return np.mean([TESTS[name](rng).p_value <= 0.05 for _ in range(runs)])
    truth, make = (INTERVALS | SHORT)[name]
    return np.mean([not one.low <= truth <= one.high for one in (make(rng) for _ in range(runs))])


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    print(f"{runs:,} runs; standard error {math.sqrt(0.05 * 0.95 / runs):.2%}")
    for name in TESTS:
        print(f"{name:34} rejects {error_rate(name, runs):6.1%}", flush=True)
    for name in INTERVALS | SHORT:
        print(f"{name:34} covers  {1 - error_rate(name, runs):6.1%}", flush=True)
