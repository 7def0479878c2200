"""Generalized linear models, through the formula interface, converged to 1e-8.

Hooke's time includes standard errors. That of scikit-learn and glum is for coefficients alone.
"""

import numpy as np

import hooke as hk
from benchmarks.harness import Race, job
from benchmarks.samples import regression_frame


def outcome_frame(rows, columns, family, levels=0):
    """The predictors of `regression_frame`, with a response drawn from the family."""
    rng = np.random.default_rng(1)
    frame = regression_frame(rows, columns, levels)
    eta = frame[:, :columns].to_numpy() @ rng.normal(size=columns) / columns**0.5 - 0.5
    if levels:
        eta += rng.normal(size=levels)[frame["g"].to_physical().to_numpy()] / 2
    if family == "poisson":
        return frame.with_columns(y=rng.poisson(np.exp(eta / 2)))
    return frame.with_columns(y=rng.binomial(1, 1 / (1 + np.exp(-eta))))


def coefficients(frame, family="binomial"):
    fit = hk.glm("y ~ .", frame, family=family)
    assert np.isfinite(fit.se).all()
    return fit.coef


def close(ours, theirs):
    """The peers stop on the gradient, which leaves this much in a coefficient."""
    return np.allclose(ours, theirs, rtol=0, atol=1e-5)


def with_intercept(model):
    return np.append(model.intercept_, model.coef_)


def glum_fit(x, y, family, **options):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family=family, alpha=0, gradient_tol=1e-8, **options)
    return with_intercept(model.fit(x, y))


@job("logistic, 10⁶ × 30")
def tall():
    from sklearn.linear_model import LogisticRegression

    frame = outcome_frame(10**6, 30, "binomial")
    x, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()

    def sklearn_fit(solver):
        model = LogisticRegression(C=np.inf, solver=solver, tol=1e-8, max_iter=1000)
        return lambda: with_intercept(model.fit(x, y))

    peers = {f"scikit-learn {name}": sklearn_fit(name) for name in ("newton-cholesky", "lbfgs")}
    peers["glum"] = lambda: glum_fit(x, y, "binomial")
    return Race(lambda: coefficients(frame), peers, target=4, agree=close)


def against_glum(family, columns, levels):
    frame = outcome_frame(10**6, columns, family, levels).to_pandas()
    x, y = frame.drop(columns="y"), frame["y"].to_numpy()
    peers = {"glum": lambda: glum_fit(x, y, family, drop_first=True)}
    return Race(lambda: coefficients(frame, family), peers, target=3, agree=close)


@job("logistic, 10⁶ × 10 and a 200-level factor")
def logistic_with_factor():
    return against_glum("binomial", 10, 200)


@job("Poisson, 10⁶ × 10 and a 200-level factor")
def poisson_with_factor():
    return against_glum("poisson", 10, 200)


@job("Poisson, 10⁶ × 30")
def tall_poisson():
    return against_glum("poisson", 30, 0)


@job("logistic, 200 × 3")
def small():
    import statsmodels.formula.api as smf

    frame = outcome_frame(200, 3, "binomial").to_pandas()

    def ours():
        fit = hk.glm("y ~ x0 + x1 + x2", frame)
        return np.array([fit.coef, fit.se])

    def theirs():
        fit = smf.logit("y ~ x0 + x1 + x2", frame).fit(disp=False, tol=1e-8)
        return np.array([fit.params, fit.bse])

    return Race(ours, {"statsmodels": theirs}, target=3, calls=50)
