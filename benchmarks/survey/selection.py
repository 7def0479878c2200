"""Fits that choose a penalty, terms, a degree or a neighbourhood."""

import json
import subprocess
import sys

import numpy as np

import hooke as hk
from benchmarks.harness import Race, in_r, job
from benchmarks.jobs.selection import correlated
from benchmarks.jobs.validation import split, wavy_frame
from benchmarks.samples import scratch


def penalty_race(rows, columns, family="gaussian", mix=1.0):
    """The answer is the least held-out deviance. glmnet stops early, so it is only near."""
    x, y, frame = correlated(rows, columns, family == "binomial")
    if family == "poisson":
        y = 1.0 * np.random.default_rng(1).poisson(np.exp(y / 3))
        frame = frame.with_columns(y=y)
    folds = np.arange(rows) % 10
    timed = f'min(cv.glmnet(x, y, family = "{family}", alpha = {mix}, foldid = folds + 1)$cvm)'

    def ours():
        fit = hk.elastic_net("y ~ .", frame, mix=mix, family=family, folds=folds)
        return fit.candidates.held_out.min()

    return Race(
        ours,
        {"cv.glmnet": in_r("", timed, ["glmnet"], x=x, y=y, folds=folds)},
        agree=lambda ours, theirs: 0.85 * theirs[0] < ours < 1.01 * theirs[0],
    )


for name, options in {
    "lasso, 100 × 10": (100, 10),
    "ridge, 200 × 2,000": (200, 2_000, "gaussian", 0.0),
    "elastic net, 200 × 2,000": (200, 2_000, "gaussian", 0.5),
    "logistic lasso, 200 × 10": (200, 10, "binomial"),
    "logistic lasso, 200 × 2,000": (200, 2_000, "binomial"),
    "logistic ridge, 200 × 2,000": (200, 2_000, "binomial", 0.0),
    "Poisson lasso, 10⁴ × 20": (10**4, 20, "poisson"),
}.items():
    job(name)(lambda options=options: penalty_race(*options))


@job("best subset, 100 × 12")
def small_subsets():
    x, y, frame = correlated(100, 12)
    timed = "for (i in 1:20) s <- summary(regsubsets(x, y, nvmax = 12)); s$rss"

    def ours():
        return [hk.subsets("y ~ .", frame) for _ in range(20)][-1].candidates.training[1:] * 100

    return Race(ours, {"leaps": in_r("", timed, ["leaps"], x=x, y=y)})


@job("logistic stepwise, 2,000 × 15")
def logistic_steps():
    x, y, frame = correlated(2_000, 15, binary=True)
    timed = "AIC(step(glm(y ~ ., binomial, data.frame(x, y)), trace = 0))"
    options = {"family": "binomial", "method": "backward", "by": "aic"}
    return Race(
        lambda: hk.subsets("y ~ .", frame, **options).stats["aic"],
        {"R's step": in_r("", timed, x=x, y=y)},
    )


@job("polynomial, 100 rows, dict")
def small_polynomial():
    x, y = wavy_frame(100, 1).to_numpy().T

    def loop():
        errors = []
        for degree in range(11):
            basis = np.linalg.qr(np.polynomial.legendre.legvander(x / 3, degree))[0]
            residuals = y - basis @ (y @ basis)
            errors.append(np.mean((residuals / (1 - np.sum(basis**2, axis=1))) ** 2))
        return errors

    return Race(
        lambda: hk.polynomial("y ~ x", {"x": x, "y": y}).candidates.held_out,
        {"NumPy loop": loop},
        rtol=1e-4,
        calls=5,
    )


@job("knn, fit 10⁴ × 3 and predict 10⁵")
def neighbours():
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    frame, new = wavy_frame(10**4, 3), wavy_frame(10**5, 3)
    model, (x, y), at = (
        make_pipeline(StandardScaler(), KNeighborsRegressor(10)),
        split(frame),
        split(new)[0],
    )
    return Race(
        lambda: hk.knn("y ~ .", frame, k=10).predict(new),
        {"scikit-learn": lambda: model.fit(x, y).predict(at)},
        agree=lambda ours, theirs: np.allclose(ours, theirs, rtol=0, atol=1e-9),
    )


@job("smooth, fixed width, 10⁵ rows at 200 points")
def kernel():
    from statsmodels.nonparametric.kernel_regression import KernelReg

    frame, at = wavy_frame(10**5, 1), np.linspace(-2, 2, 200)
    x, y = split(frame)
    return Race(
        lambda: hk.smooth("y ~ x0", frame, width=0.1).predict({"x0": at}),
        {"statsmodels": lambda: KernelReg(y, x, "c", bw=[0.1], rng=0).fit(at)[0]},
        agree=lambda ours, theirs: np.allclose(ours, theirs, rtol=0, atol=1e-3),
    )


@job("sklearn.Regressor in cross_val_score, 10⁴ × 10")
def wrapper():
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import cross_val_score

    from hooke.sklearn import Regressor

    x, y, _ = correlated(10**4, 10)
    return Race(
        lambda: cross_val_score(Regressor(), x, y),
        {"LinearRegression": lambda: cross_val_score(LinearRegression(), x, y)},
    )


def command_race(words, read, script, rtol):
    """From a new process to one number. The script has the table as `d`."""
    folder = scratch()
    correlated(2_000, 10)[2].write_csv(f"{folder.name}/d.csv")

    def run(*words):
        return json.loads(subprocess.check_output([sys.executable, *words], cwd=folder.name))

    script = f"import pandas as pd; d = pd.read_csv('d.csv'); {script}"
    return Race(
        lambda: read(run("-m", "hooke", words[0], "d.csv", *words[1:], "--json")),
        {"a script": lambda: run("-c", script)},
        rtol=rtol,
    )


@job("hooke select, lasso, 2,000 × 10")
def select_command():
    return command_race(
        ["select", "y ~ .", "--method", "lasso"],
        lambda answer: answer["table"][1]["estimate"],
        "from sklearn.linear_model import LassoCV;"
        "print(LassoCV(cv=10).fit(d.drop(columns='y'), d.y).coef_[0])",
        rtol=0.02,
    )


@job("hooke bootstrap, median of 2,000")
def bootstrap_command():
    return command_race(
        ["bootstrap", "y", "--statistic", "median"],
        lambda answer: answer["table"][0]["std_error"],
        "import numpy as np; from scipy import stats;"
        "print(stats.bootstrap((d.y,), np.median, rng=0).standard_error)",
        rtol=0.05,
    )
