"""Choosing a penalty or a set of terms, among correlated predictors of which 10 matter."""

import numpy as np
import polars as pl

import hooke as hk
from benchmarks.harness import Race, in_r, job


def correlated(rows, columns, binary=False):
    """x with every correlation 0.5, y, and the two as a frame."""
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))) / 2**0.5
    signal = x[:, :10] @ (np.linspace(1, 0.3, 10) * (-1) ** np.arange(10))
    y = 1.0 * (signal > rng.logistic(size=rows)) if binary else signal + rng.normal(size=rows)
    return x, y, pl.DataFrame({**{f"x{j}": column for j, column in enumerate(x.T)}, "y": y})


def lasso_race(rows, columns, family, target):
    """Answers are the chosen penalty, then penalties with their coefficients."""
    from sklearn.linear_model import LassoCV

    x, y, frame = correlated(rows, columns, family == "binomial")
    folds, scales = np.arange(rows) % 10, x.std(axis=0)
    grid = hk.lasso("y ~ .", frame, family=family, folds=folds).penalties[:100]

    def hooke():
        fit = hk.lasso("y ~ .", frame, family=family, folds=folds)
        return np.append(fit.penalty, np.column_stack([fit.penalties, fit.path]))

    def objectives(answer):
        table = answer[1:].reshape(-1, columns + 2)
        eta = table[:, 1:2] + table[:, 2:] @ x.T
        loss = np.logaddexp(0, eta) - y * eta if family == "binomial" else (y - eta) ** 2 / 2
        places = [np.argmin(np.abs(np.log(grid / penalty))) for penalty in table[:, 0]]
        values = loss.mean(axis=1) + table[:, 0] * (np.abs(table[:, 2:]) @ scales)
        return dict(reversed(list(zip(places, values, strict=True))))

    def agree(ours, theirs):
        own = objectives(ours)
        no_worse = all(own[at] <= value * (1 + 1e-12) for at, value in objectives(theirs).items())
        return no_worse and np.isclose(ours[0], theirs[0], rtol=0.11)  # one step of the grid

    def scikit_learn():
        # It is handed standardized columns, and gives the path's coefficients at one penalty only.
        splits = [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in range(10)]
        fit = LassoCV(alphas=grid, cv=splits).fit(standardized, y)
        return np.array([fit.alpha_, fit.alpha_, fit.intercept_, *fit.coef_ / scales])

    if rows == 10**5:
        standardized = np.asfortranarray(x / scales)
        return Race(hooke, {"LassoCV": scikit_learn}, target, agree=agree)
    timed = f"""
        fit <- cv.glmnet(x, y, family = "{family}", foldid = folds + 1)
        c(fit$lambda.min, rbind(fit$glmnet.fit$lambda, as.matrix(coef(fit$glmnet.fit))))
    """
    glmnet = in_r("", timed, ["glmnet"], x=x, y=y, folds=folds)
    return Race(hooke, {"cv.glmnet": glmnet}, target, agree=agree)


@job("lasso, 10⁵ × 100")
def tall_lasso():
    return lasso_race(10**5, 100, "gaussian", target=10)


@job("lasso, 500 × 5,000")
def wide_lasso():
    return lasso_race(500, 5_000, "gaussian", target=2)


@job("logistic lasso, 20,000 × 100")
def logistic_lasso():
    return lasso_race(20_000, 100, "binomial", target=2)


@job("best subset of every size, 1,000 × 40")
def best_subset():
    x, y, frame = correlated(1_000, 40)
    leaps = in_r("", "summary(regsubsets(x, y, nvmax = 40))$rss", ["leaps"], x=x, y=y)
    return Race(
        lambda: hk.subsets("y ~ .", frame).candidates.training[1:] * len(y),
        {"leaps": leaps},
        target=3,
        rtol=1e-9,
    )


@job("stepwise, 10⁴ × 40")
def stepwise():
    x, y, frame = correlated(10**4, 40)
    step = in_r("d <- data.frame(x, y)", "AIC(step(lm(y ~ ., d), trace = 0))", x=x, y=y)
    return Race(
        lambda: hk.subsets("y ~ .", frame, method="backward", by="aic").stats["aic"],
        {"R's step": step},
        target=100,
        rtol=1e-9,
    )
