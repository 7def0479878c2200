"""Intervals, tests, power and Monte Carlo, over the kinds of input and their sizes."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import hooke as hk
from benchmarks.harness import Race, in_r, job
from benchmarks.jobs.everyday import ours, theirs, two_samples


def grouped(n, groups):
    import pandas as pd

    rng = np.random.default_rng(2)
    codes = rng.permutation(n) % groups
    names = np.array([f"g{index:03}" for index in range(groups)])
    y = rng.normal(size=n) * (1 + codes % 3) + codes / n**0.5
    return pd.DataFrame({"y": y, "g": names[codes], "h": rng.choice(list("abcde"), n)})


def split(frame):
    return [values.to_numpy() for _, values in frame.groupby("g")["y"]]


def near(tolerance):
    """For simulated answers."""
    return lambda a, b: np.allclose(a, b, rtol=0, atol=tolerance)


@job("describe, pandas, 10⁴ × 50")
def describe():
    import pandas as pd
    import polars as pl

    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(10**4, 50))).add_prefix("x")
    columns = pl.from_pandas(frame)
    peers = {
        "pandas": lambda: frame.describe().loc["50%"],
        "Polars": lambda: columns.describe(interpolation="linear").row(6)[1:],
    }
    return Race(lambda: hk.describe(frame).columns()["median"], peers)


@job("t test by group, Polars with gaps, 10⁶")
def t_by_group():
    import polars as pl
    from scipy import stats

    frame = grouped(10**6, 2)
    frame.loc[::50, "y"] = np.nan
    frame = pl.from_pandas(frame)

    def peer():
        y = pl.col("y")
        sums = frame.group_by("g").agg(mean=y.mean(), sd=y.std(), n=y.count()).sort("g")
        first, second = sums.drop("g").rows()
        return stats.ttest_ind_from_stats(*first, *second, equal_var=False).pvalue

    return Race(lambda: hk.t_test("y ~ g", frame).p_value, {"Polars + SciPy": peer})


@job("t test by group, pandas, 100")
def t_small():
    from scipy import stats

    frame = grouped(100, 2)
    peers = {"SciPy": lambda: theirs(stats.ttest_ind(*split(frame), equal_var=False))}
    return Race(lambda: ours(hk.t_test("y ~ g", frame)), peers, calls=20)


@job("hooke test t, CSV, 10⁴")
def command():
    folder = tempfile.TemporaryDirectory()
    grouped(10**4, 2).to_csv(Path(folder.name, "d.csv"), index=False)
    script = (
        "import pandas as pd; from scipy import stats; d = pd.read_csv('d.csv');"
        "print(stats.ttest_ind(*(v for _, v in d.groupby('g').y), equal_var=False).statistic)"
    )

    def run(*words):
        return subprocess.check_output([sys.executable, *words], cwd=folder.name, text=True)

    return Race(
        partial(run, "-m", "hooke", "test", "t", "d.csv", "y ~ g"),
        {"pandas + SciPy": partial(run, "-c", script)},
        agree=lambda shown, t: f"t = {float(t):.4g}" in shown,
    )


@job("ANOVA, pandas, 10⁴ in 500 groups")
def anova():
    from scipy import stats

    frame = grouped(10**4, 500)
    peers = {"SciPy": lambda: stats.f_oneway(*split(frame), equal_var=False).pvalue}
    return Race(lambda: hk.anova_test("y ~ g", frame).p_value, peers)


@job("Games-Howell pairs, 30 groups")
def games_howell():
    frame = grouped(10**3, 30)
    peer = in_r(
        "n <- tapply(y, g, length); m <- tapply(y, g, mean); v <- tapply(y, g, var) / n;"
        "i <- combn(30, 2)[1, ]; j <- combn(30, 2)[2, ]",
        "df <- (v[i] + v[j])^2 / (v[i]^2 / (n[i] - 1) + v[j]^2 / (n[j] - 1));"
        "se <- sqrt((v[i] + v[j]) / 2); gap <- m[i] - m[j];"
        "c(ptukey(abs(gap) / se, 30, df, lower.tail = FALSE), gap + qtukey(.95, 30, df) * se)",
        y=frame["y"].to_numpy(),
        g=frame["g"].factorize(sort=True)[0],
    )

    def hooke():
        table = hk.anova_test("y ~ g", frame).pairs.columns()
        return [*table["p_value"], *table["high"]]

    return Race(hooke, {"R": peer}, agree=near(1e-3))


@job("rank-sum test, exact, 2 × 40")
def rank_sum():
    from scipy import stats

    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 40))
    peers = {"SciPy": lambda: stats.mannwhitneyu(x, y, method="exact").pvalue}
    return Race(lambda: hk.rank_test(x, y).p_value, peers, calls=10)


@job("signed-rank test, 10⁶ pairs")
def signed_rank():
    from scipy import stats

    x, y = two_samples(10**6)
    peers = {"SciPy": lambda: stats.wilcoxon(x, y, correction=True).pvalue}
    return Race(lambda: hk.rank_test(x, y, paired=True).p_value, peers, rtol=1e-6)


@job("rank-sum interval, 2 × 10⁴")
def rank_interval():
    x, y = two_samples(10**4)
    peer = in_r("", "wilcox.test(x, y, conf.int = TRUE)$conf.int", x=x, y=y)
    return Race(lambda: ours(hk.rank_test(x, y))[1:], {"R": peer}, agree=near(1e-3))


@job("Kruskal-Wallis, 10⁶ in 50 groups")
def kruskal():
    from scipy import stats

    frame = grouped(10**6, 50)
    peers = {"SciPy": lambda: stats.kruskal(*split(frame)).statistic}
    return Race(lambda: hk.rank_test("y ~ g", frame).statistic, peers)


@job("Spearman's correlation, 10⁶")
def spearman():
    import polars as pl
    from scipy import stats

    x, y = two_samples(10**6)
    frame = pl.DataFrame({"x": x, "y": x + y})
    peers = {
        "SciPy": lambda: stats.spearmanr(frame["x"], frame["y"]).statistic,
        "Polars": lambda: frame.select(pl.corr("x", "y", method="spearman")).item(),
    }
    return Race(lambda: hk.correlation("y ~ x", frame, method="spearman").estimate.value, peers)


@job("median's interval, 10⁶")
def median():
    from scipy import stats

    x, _ = two_samples(10**6)
    peers = {"SciPy": lambda: stats.quantile_test(x).confidence_interval().low}
    return Race(lambda: hk.quantile(x).low, peers)


@job("variance's interval, 10⁴")
def variance():
    from scipy import stats

    x, _ = two_samples(10**4)
    peers = {"SciPy": lambda: x.var() * len(x) / stats.chi2.ppf([0.975, 0.025], len(x) - 1)[0]}
    return Race(lambda: hk.variance(x, interval="classical").low, peers, calls=20)


@job("binomial test, 430 of 1,000")
def binomial():
    from scipy import stats

    def peer():
        found = stats.binomtest(430, 1000, 0.4)
        return [found.pvalue, *found.proportion_ci()]

    return Race(lambda: ours(hk.binomial_test(430, 1000, p=0.4)), {"SciPy": peer}, calls=10)


@job("two proportions, score interval")
def proportions():
    from statsmodels.stats import proportion

    def peer():
        test = proportion.test_proportions_2indep(45, 150, 75, 180, method="score", correction=0)
        ends = proportion.confint_proportions_2indep(45, 150, 75, 180, method="score", correction=0)
        return [test.pvalue, *ends]

    def hooke():
        return ours(hk.proportions_test([45, 75], [150, 180]))

    # statsmodels 0.15 puts the lower end where the score is 1.92, not 1.96.
    return Race(hooke, {"statsmodels": peer}, agree=near(3e-3), calls=10)


@job("Fisher's test and odds ratio, 2 × 2")
def fisher():
    from scipy import stats

    table = [[45, 105], [75, 105]]

    def peer():
        odds = stats.contingency.odds_ratio(table)
        return [stats.fisher_exact(table).pvalue, *odds.confidence_interval()]

    return Race(lambda: ours(hk.fisher_test(table)), {"SciPy": peer}, calls=3)


@job("chi-square from labels, pandas, 10⁶")
def chi2():
    from scipy import stats

    frame = grouped(10**6, 20)

    def peer():
        return stats.chi2_contingency(frame.groupby(["g", "h"]).size().unstack()).pvalue

    return Race(lambda: hk.chi2_test("h ~ g", frame).p_value, {"pandas + SciPy": peer})


@job("chi-square, simulated, sparse 50 × 50")
def sparse():
    table = np.random.default_rng(0).poisson(0.8, (50, 50))
    peer = in_r("", "chisq.test(t, simulate.p.value = TRUE, B = 9999)$p.value", t=table)
    return Race(lambda: hk.chi2_test(table).p_value, {"R": peer}, agree=near(0.03))


@job("Holm's adjustment, 10⁶")
def adjust():
    from statsmodels.stats.multitest import multipletests

    p = np.random.default_rng(0).random(10**6) ** 3
    return Race(lambda: hk.adjust(p), {"statsmodels": lambda: multipletests(p, method="holm")[1]})


@job("sample size of a t test")
def power():
    from statsmodels.stats.power import TTestIndPower

    peers = {"statsmodels": lambda: TTestIndPower().solve_power(0.2, power=0.9, alpha=0.05)}
    return Race(lambda: hk.power(effect=0.2, power=0.9).n_fractional, peers, rtol=1e-5, calls=5)


@job("simulation test, 100 values")
def simulation():
    from scipy import stats

    x, rng = np.random.default_rng(0).poisson(3, 100), np.random.default_rng(1)

    def peer():
        draw, variance = partial(rng.poisson, 3), partial(np.var, ddof=1)
        return stats.monte_carlo_test(x, draw, variance, vectorized=True).pvalue

    def hooke():
        return hk.simulation_test(x, "poisson(3)", "variance").p_value

    return Race(hooke, {"SciPy": peer}, agree=near(0.05))


@job("study of mean and median, 10⁴ × 100")
def study():
    def peer():
        x = np.random.default_rng(0).normal(size=(10**4, 100))
        covered = np.abs(x.mean(axis=1)) < 1.9842 * x.std(axis=1, ddof=1) / 10
        return x.mean(axis=1).var(), np.median(x, axis=1).var(), covered.mean() / 10

    def hooke():
        table = hk.study("normal(0, 1)", ["mean", "median"], n=100, runs=10**4).columns()
        return *table["variance"], table["coverage"][0] / 10

    return Race(hooke, {"NumPy": peer}, agree=near(1e-3))
