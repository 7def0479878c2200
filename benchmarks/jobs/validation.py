"""Cross-validation, comparison and local averaging."""

import numpy as np
import polars as pl

import hooke as hk
from benchmarks.harness import Race, in_r, job
from benchmarks.samples import regression_frame


def split(frame):
    return frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()


def same_folds(result):
    from sklearn.model_selection import PredefinedSplit

    return PredefinedSplit(result.fold.astype(int))


def wavy_frame(n, p):
    rng = np.random.default_rng(n + p)
    x = rng.normal(size=(p, n))
    y = np.sin(2 * x[:3]).sum(axis=0) + 0.5 * rng.normal(size=n)
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(x)} | {"y": y})


def linear_race(n, p, target, calls=1):
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import cross_val_predict

    frame = regression_frame(n, p)
    (x, y), folds = split(frame), same_folds(hk.cv(hk.lm("y ~ .", frame)))

    def peer():
        LinearRegression().fit(x, y)
        return np.mean((y - cross_val_predict(LinearRegression(), x, y, cv=folds)) ** 2)

    def ours():
        return hk.cv(hk.lm("y ~ .", frame)).scores["mse"]

    return Race(ours, {"scikit-learn": peer}, target, calls=calls)


@job("lm and its 10-fold cv, 10⁵ × 100")
def tall_linear():
    return linear_race(10**5, 100, target=25)


@job("lm and its 10-fold cv, 200 × 5")
def small_linear():
    return linear_race(200, 5, target=2, calls=10)


@job("logistic fit and its 10-fold cv, 10⁵ × 20")
def logistic():
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.model_selection import cross_val_predict

    frame = regression_frame(10**5, 20)
    noise = np.random.default_rng(0).logistic(size=len(frame))
    frame = frame.with_columns(y=(pl.col("y") / pl.col("y").std() + noise > 0).cast(pl.Float64))
    (x, y), folds = split(frame), same_folds(hk.cv(hk.glm("y ~ .", frame)))

    def peer(solver):
        model = LogisticRegression(C=np.inf, solver=solver, tol=1e-7, max_iter=1000)
        model.fit(x, y)
        return log_loss(y, cross_val_predict(model, x, y, cv=folds, method="predict_proba"))

    peers = {f"scikit-learn {s}": lambda s=s: peer(s) for s in ("lbfgs", "newton-cholesky")}
    return Race(lambda: hk.cv(hk.glm("y ~ .", frame)).scores["log_loss"], peers, 2, rtol=1e-6)


@job("knn, k from 1 to 50, 50,000 × 3")
def choice_of_k():
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.preprocessing import scale

    frame = wavy_frame(50_000, 3)
    x, y = split(frame)

    def peer():
        grid = {"n_neighbors": range(1, 51)}
        search = GridSearchCV(KNeighborsRegressor(), grid, scoring="neg_mean_squared_error")
        return -search.fit(scale(x), y).best_score_

    # Leaving out one row and leaving out a fifth of them give nearly the same least error.
    return Race(
        lambda: hk.knn("y ~ .", frame).candidates.held_out.min(),
        {"scikit-learn's grid search": peer},
        target=50,
        rtol=0.03,
    )


@job("knn, fit and predict, 20,000 × 20")
def many_predictors():
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.preprocessing import scale

    frame = wavy_frame(20_000, 20)
    x, y = split(frame)
    return Race(
        lambda: hk.knn("y ~ .", frame, k=10).predict(),
        {"scikit-learn": lambda: KNeighborsRegressor(10).fit(scale(x), y).predict(scale(x))},
        target=2,
        agree=lambda ours, theirs: np.allclose(ours, theirs, rtol=0, atol=1e-9),
    )


@job("polynomial, degrees 1 to 10 by leave-one-out, 10⁵ rows")
def degrees():
    frame = wavy_frame(10**5, 1)
    loop = (
        "sapply(1:10, function(d) { fit <- lm(y ~ poly(x, d));"
        "mean((resid(fit) / (1 - hatvalues(fit)))^2) })"
    )
    return Race(
        lambda: hk.polynomial("y ~ x0", frame, degrees=range(1, 11)).candidates.held_out,
        {"R": in_r("", loop, x=frame["x0"].to_numpy(), y=frame["y"].to_numpy())},
        target=2,
    )


@job("smooth, width by leave-one-out, 500 rows")
def width():
    from statsmodels.nonparametric.kernel_regression import KernelReg

    frame = wavy_frame(500, 1)
    x, y = split(frame)
    return Race(
        lambda: hk.smooth("y ~ x0", frame).width,
        {"statsmodels": lambda: KernelReg(y, x, "c", reg_type="ll", bw="cv_ls", rng=0).bw[0]},
        target=2,
        rtol=0.42,  # one step of the grid of widths
    )
