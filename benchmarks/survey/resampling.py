"""The bootstrap, permutation tests and cross-validation. Random answers agree to their error."""

import numpy as np
import polars as pl

import hooke as hk
from benchmarks.harness import Race, in_r, job
from benchmarks.jobs.resampling import ends, within
from benchmarks.jobs.validation import same_folds, split
from benchmarks.samples import regression_frame


def scipy_interval(samples, statistic, resamples, **options):
    from scipy import stats

    def run():
        found = stats.bootstrap(samples, statistic, n_resamples=resamples, rng=0, **options)
        return np.array(found.confidence_interval)

    return {"SciPy": run}


def percentiles(refit, resamples):
    rng = np.random.default_rng(0)
    return np.quantile([refit(rng) for _ in range(resamples)], [0.025, 0.975], axis=0)


def same_p(ours, theirs):
    return abs(ours - theirs) < 0.12


@job("bootstrap, mean of 100, printed")
def small_mean():
    x = np.random.default_rng(0).normal(size=100)

    def ours():
        str(result := hk.bootstrap(x))
        return ends(result)

    return Race(ours, scipy_interval((x,), np.mean, 9_999), agree=within(0.05))


@job("bootstrap, median of 10⁶ × 100")
def long_median():
    x = np.random.default_rng(0).lognormal(size=10**6)
    return Race(
        lambda: ends(hk.bootstrap(x, "median", resamples=100, interval="percentile")),
        scipy_interval((x,), np.median, 100, method="percentile", batch=2),
        agree=within(0.4),
    )


@job("bootstrap, correlation, 2,000 × 2,000, pandas")
def correlation():
    from scipy import stats

    frame = regression_frame(2_000, 1).to_pandas()

    def pearson(x, y, axis):
        return stats.pearsonr(x, y, axis=axis).statistic

    return Race(
        lambda: ends(hk.bootstrap(frame, "correlation", resamples=2_000)),
        scipy_interval((frame.x0, frame.y), pearson, 2_000, paired=True, batch=50),
        agree=within(0.1),
    )


@job("bootstrap, user's function, 1,000 × 2,000")
def function():
    x = np.random.default_rng(0).lognormal(size=1_000)

    def spread(values):
        return values.std() / values.mean()

    return Race(
        lambda: ends(hk.bootstrap(x, spread)),
        scipy_interval((x,), spread, 2_000),
        agree=within(0.25),
    )


@job("bootstrap of lm, 50-level factor, 10⁴ × 200")
def factor():
    frame = regression_frame(10**4, 20, levels=50)
    dummies = np.eye(50)[frame["g"].to_physical()][:, 1:]
    x = np.column_stack([np.ones(len(frame)), frame.drop("y", "g"), dummies])
    y = frame["y"].to_numpy()

    def refit(rng):
        drawn = x[rows := rng.integers(0, len(y), len(y))]
        return np.linalg.solve(drawn.T @ drawn, drawn.T @ y[rows])

    return Race(
        lambda: ends(hk.bootstrap(hk.lm("y ~ .", frame), resamples=200, interval="percentile")),
        {"NumPy loop": lambda: percentiles(refit, 200)},
        agree=within(0.35),
    )


@job("bootstrap of lm, studentized, 200 × 999")
def studentized():
    frame = regression_frame(200, 3)
    x, y = split(frame)
    x = np.column_stack([np.ones(len(y)), x])

    def fitted(rows):
        solver = np.linalg.solve(x[rows].T @ x[rows], x[rows].T)
        coef = solver @ y[rows]
        return coef, np.linalg.norm(solver * (y[rows] - x[rows] @ coef), axis=1)

    def loop():
        coef, se = fitted(slice(None))

        def pivot(rng):
            own, own_se = fitted(rng.integers(0, len(y), len(y)))
            return (own - coef) / own_se

        return coef - percentiles(pivot, 999)[::-1] * se

    return Race(
        lambda: ends(hk.bootstrap(hk.lm("y ~ .", frame), resamples=999, interval="studentized")),
        {"NumPy loop": loop},
        agree=within(0.15),
    )


@job("bootstrap of curve, 100 × 500")
def curve():
    from scipy.optimize import curve_fit

    t = np.linspace(0, 10, 100)
    y = 5 * np.exp(-0.4 * t) + np.random.default_rng(0).normal(0, 0.1, 100)
    fit = hk.curve("y ~ a * exp(-k * t)", {"t": t, "y": y})

    def refit(rng):
        rows = rng.integers(0, 100, 100)
        return curve_fit(lambda t, a, k: a * np.exp(-k * t), t[rows], y[rows], fit.coef)[0]

    return Race(
        lambda: ends(hk.bootstrap(fit, resamples=500)),
        {"curve_fit loop": lambda: percentiles(refit, 500)},
        agree=within(0.25),
    )


@job("bootstrap of a gamma fit, 200 × 500")
def likelihood():
    from scipy import stats

    x = np.random.default_rng(0).gamma(3, size=200)

    def refit(rng):
        return stats.gamma.fit(rng.choice(x, len(x)), floc=0)[::2]

    return Race(
        lambda: ends(hk.bootstrap(hk.mle("gamma", x), resamples=500, interval="percentile")),
        {"SciPy loop": lambda: percentiles(refit, 500)},
        agree=within(0.2),
    )


@job("permutation, exact, 9 against 9")
def exact():
    from scipy import stats

    x, y = np.random.default_rng(0).normal(size=(2, 9))

    def difference(a, b, axis):
        return a.mean(axis) - b.mean(axis)

    return Race(
        lambda: hk.permutation_test(x, y).p_value,
        {"SciPy": lambda: stats.permutation_test((x, y), difference, n_resamples=np.inf).pvalue},
    )


@job("permutation, five groups, 10⁴ × 999")
def groups():
    frame = regression_frame(10**4, 1, levels=5).with_columns(y="x0")
    coin = in_r(
        "d <- data.frame(y, g = factor(g))",
        "pvalue(oneway_test(y ~ g, d, distribution = approximate(999)))",
        ["coin"],
        y=frame["y"].to_numpy(),
        g=frame["g"].to_physical().to_numpy(),
    )
    return Race(
        lambda: hk.permutation_test("y ~ g", frame, resamples=999).p_value,
        {"R's coin": coin},
        agree=same_p,
    )


@job("permutation, user's function, 2 × 200 × 2,000")
def custom():
    from scipy import stats

    x, y = np.random.default_rng(0).normal(size=(2, 200))

    def ranges(a, b):
        return a.max() - b.max() + a.mean()

    return Race(
        lambda: hk.permutation_test(x, y, statistic=ranges, resamples=2_000).p_value,
        {"SciPy": lambda: stats.permutation_test((x, y), ranges, n_resamples=2_000, rng=0).pvalue},
        agree=same_p,
    )


@job("permutation of a term, 10⁴ × 10 × 999")
def term():
    frame = regression_frame(10**4, 10).with_columns(z=np.random.default_rng(1).normal(size=10**4))
    x, y = split(frame)
    basis = np.linalg.qr(np.column_stack([np.ones(len(y)), x]))[0]

    def loop():
        rng, residuals = np.random.default_rng(0), y - basis[:, :-1] @ (y @ basis[:, :-1])
        parts = np.array(
            [residuals @ basis, *(rng.permutation(residuals) @ basis for _ in range(999))]
        )
        t = np.abs(parts[:, -1]) / np.sqrt(residuals @ residuals - np.sum(parts**2, axis=1))
        return np.mean(t >= t[0])

    return Race(
        lambda: hk.permutation_test("y ~ .", frame, term="z", resamples=999).p_value,
        {"NumPy loop": loop},
        agree=same_p,
    )


def held_out_mse(model, x, y, folds):
    from sklearn.model_selection import cross_val_predict

    return np.mean((y - cross_val_predict(model, x, y, cv=folds)) ** 2)


@job("cv of lm, 10⁶ × 5, missing values")
def long_cv():
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import PredefinedSplit

    frame = regression_frame(10**6, 5).with_columns(x0=pl.when(pl.col("x1") < 2).then("x0"))
    fit = hk.lm("y ~ .", frame)
    fold = hk.cv(fit).fold
    folds = PredefinedSplit(fold[~np.isnan(fold)])
    return Race(
        lambda: hk.cv(fit).scores["mse"],
        {
            "scikit-learn": lambda: held_out_mse(
                LinearRegression(), *split(frame.drop_nulls()), folds
            )
        },
    )


@job("cv of a Poisson fit, 200 × 3")
def poisson_cv():
    from sklearn.linear_model import PoissonRegressor

    frame = regression_frame(200, 3)
    frame = frame.with_columns(y=np.random.default_rng(0).poisson(np.exp(frame["x0"].to_numpy())))
    fit, (x, y) = hk.glm("y ~ .", frame, family="poisson"), split(frame)
    folds = same_folds(hk.cv(fit))
    model = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-8)
    return Race(
        lambda: hk.cv(fit).scores["mse"],
        {"scikit-learn": lambda: held_out_mse(model, x, y, folds)},
        rtol=1e-5,
    )


@job("compare three fits, 10⁴ × 10, printed")
def comparison():
    from sklearn.linear_model import LinearRegression

    frame = regression_frame(10**4, 10)
    x, y = split(frame)
    fits = [hk.lm("y ~ " + " + ".join(frame.columns[:p]), frame) for p in (2, 5, 10)]
    folds = same_folds(hk.cv(fits[0]))

    def ours():
        str(result := hk.compare(*fits))
        return result.table()["mse"][0]

    def peer():
        return min(held_out_mse(LinearRegression(), x[:, :p], y, folds) for p in (2, 5, 10))

    return Race(ours, {"scikit-learn": peer})


@job("score, probabilities, 10⁶")
def scores():
    from sklearn import metrics

    chance, draws = np.random.default_rng(0).uniform(size=(2, 10**6))
    y = 1.0 * (draws < chance)
    return Race(
        lambda: list(map(hk.score(y, chance).get, ("log_loss", "auc"))),
        {"scikit-learn": lambda: [metrics.log_loss(y, chance), metrics.roc_auc_score(y, chance)]},
    )
