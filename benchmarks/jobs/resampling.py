"""The bootstrap and permutation tests, intervals included. Answers agree to Monte Carlo error."""

import numpy as np
import polars as pl

import hooke as hk
from benchmarks.harness import Race, in_r, job
from benchmarks.samples import regression_frame


def ends(result):
    table = result.table()
    return np.array([table["low"], table["high"]])


def within(share):
    """Each end of each interval agrees to this share of the interval's width."""

    def agree(ours, theirs):
        return np.all(np.abs(ours - np.reshape(theirs, ours.shape)) < share * (ours[1] - ours[0]))

    return agree


def named(statistic, batch=None, target=30):
    from scipy import stats

    x = np.random.default_rng(0).lognormal(size=10**4)

    def scipy():
        found = stats.bootstrap((x,), getattr(np, statistic), batch=batch, rng=0)
        return np.array(found.confidence_interval)

    return Race(
        lambda: ends(hk.bootstrap(x, statistic)),
        {"SciPy": scipy},
        target=target,
        agree=within(0.05),
    )


@job("bootstrap, BCa of a mean, 10⁴ × 9,999")
def mean():
    return named("mean")


@job("bootstrap, the same against SciPy with batch=100")
def mean_in_batches():
    return named("mean", batch=100, target=2)


@job("bootstrap, BCa of a median, 10⁴ × 9,999")
def median():
    return named("median")


@job("bootstrap of lm, 10⁴ × 10, 2,000 resamples")
def least_squares():
    frame = regression_frame(10**4, 10)
    x = np.column_stack([np.ones(len(frame)), frame.drop("y").to_numpy()])
    x, y = np.ascontiguousarray(x), frame["y"].to_numpy()

    def loop():
        rng, replicates = np.random.default_rng(0), []
        for _ in range(2_000):
            rows = rng.integers(0, len(y), len(y))
            drawn = x[rows]
            replicates.append(np.linalg.solve(drawn.T @ drawn, drawn.T @ y[rows]))
        return np.quantile(replicates, [0.025, 0.975], axis=0)

    return Race(
        lambda: ends(hk.bootstrap(hk.lm("y ~ .", frame), resamples=2_000)),
        {"NumPy loop": loop},
        target=8,
        agree=within(0.1),
    )


@job("bootstrap of a logistic fit, 10⁴ × 10, 500 resamples")
def logistic():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(10**4, 10))
    y = 1.0 * (rng.logistic(size=len(x)) < x @ rng.normal(size=10) / 2)
    frame = pl.DataFrame(x).with_columns(y=y)
    boot = in_r(
        "X <- cbind(1, x); set.seed(1)",
        "b <- boot(seq_along(y), function(d, i) glm.fit(X[i, ], y[i], family = binomial())$coef,"
        " 500); c(t(apply(b$t, 2, quantile, c(0.025, 0.975))))",
        ["boot"],
        x=x,
        y=y,
    )
    return Race(
        lambda: ends(hk.bootstrap(hk.glm("y ~ .", frame), resamples=500)),
        {"R's boot": boot},
        target=10,
        agree=within(0.2),
    )


@job("permutation of two groups of 5,000, 9,999 resamples")
def permutation():
    from scipy import stats

    x, y = np.random.default_rng(0).normal(size=(2, 5_000))

    def ours():
        test = hk.permutation_test(x, y)
        assert test.estimate.low < test.estimate.high
        return test.p_value

    def scipy():
        def difference(a, b, axis):
            return a.mean(axis) - b.mean(axis)

        return stats.permutation_test((x, y), difference, batch=100, rng=0).pvalue

    return Race(ours, {"SciPy": scipy}, target=20, agree=lambda a, b: abs(a - b) < 0.05)
