"""Least squares and what follows a fit: errors, predictions, tests, checks, plots and files."""

import io
import pickle
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import hooke as hk
from benchmarks.harness import Race, job
from benchmarks.jobs.linear import polars_ds_report
from benchmarks.samples import regression_frame

FOLDER = tempfile.TemporaryDirectory()


def ols(formula, frame, **options):
    import statsmodels.formula.api as smf

    return smf.ols(formula, frame).fit(**options)


def arrays(frame):
    """What statsmodels is fastest with: a design matrix made beforehand."""
    return frame["y"].to_numpy(), np.column_stack([np.ones(len(frame)), frame.drop("y").to_numpy()])


def spelt(frame):
    return "y ~ " + " + ".join(name for name in frame.columns if name != "y")


def fanned(rows, columns):
    frame = regression_frame(rows, columns)
    noise = np.random.default_rng(1).normal(size=rows)
    return frame.with_columns(y=frame["y"] + noise * np.exp(frame["x0"].to_numpy()))


def errors(frame, calls=1):
    return Race(
        lambda: hk.lm("y ~ .", frame, se="classical").se,
        {"polars-ds": lambda: polars_ds_report(frame)[1]},
        calls=calls,
    )


@job("lm: 100 × 3, Polars")
def tiny():
    return errors(regression_frame(100, 3), calls=30)


@job("lm: 10⁴ × 10, Polars")
def middling():
    return errors(regression_frame(10**4, 10), calls=10)


@job("lm: 10⁴ × 500")
def wide():
    return errors(regression_frame(10**4, 500))


@job("lm: weights, 10⁶ × 10")
def weighted():
    from statsmodels.api import WLS

    frame, weights = regression_frame(10**6, 10), np.random.default_rng(1).uniform(1, 9, 10**6)
    (y, x), data = arrays(frame), frame.with_columns(w=weights)
    return Race(
        lambda: hk.lm("y ~ .", data, weights="w", se="classical").se,
        {"statsmodels": lambda: WLS(y, x, weights).fit().bse},
    )


@job("lm: HC3, 10⁶ × 10")
def hc3():
    from statsmodels.api import OLS

    frame = fanned(10**6, 10)
    y, x = arrays(frame)
    return Race(
        lambda: hk.lm("y ~ .", frame, se="hc3").se,
        {"statsmodels": lambda: OLS(y, x).fit(cov_type="HC3").bse},
    )


@job("lm: 10⁴ clusters, 10⁶ × 10")
def clusters():
    from statsmodels.api import OLS

    frame, groups = regression_frame(10**6, 10), np.random.default_rng(1).integers(0, 10**4, 10**6)
    (y, x), data = arrays(frame), frame.with_columns(g=groups)
    return Race(
        lambda: hk.lm(spelt(frame), data, cluster="g").se,
        {"statsmodels": lambda: OLS(y, x).fit(cov_type="cluster", cov_kwds={"groups": groups}).bse},
    )


@job("lm: HC2, 2·10⁴ rows, 300 levels")
def many_levels():
    frame = fanned(20_000, 3).with_columns(regression_frame(20_000, 1, levels=300)["g"]).to_pandas()
    formula = "y ~ g + x0 + x1 + x2"
    return Race(
        lambda: hk.lm(formula, frame, se="robust").se,
        {"statsmodels": lambda: ols(formula, frame, cov_type="HC2").bse},
    )


@job("lm: ill-conditioned powers, 10⁵ rows")
def powers():
    frame = regression_frame(10**5, 1).with_columns(x0=pl.col("x0") + 8)
    x, y = frame["x0"].to_numpy(), frame["y"].to_numpy()
    formula = "y ~ x0 + " + " + ".join(f"I(x0^{k})" for k in range(2, 7))
    return Race(
        lambda: hk.lm(formula, frame, se="classical").se,
        {"NumPy": lambda: np.polyfit(x, y, 6, cov=True)[1].diagonal()[::-1] ** 0.5},
        rtol=1e-2,
    )


def printing(frame, calls=1):
    """The peer's summary has no checks beyond its tests of the residuals."""
    formula, frame = spelt(frame), frame.to_pandas()

    def ours():
        fit = hk.lm(formula, frame)
        return str(fit) and fit.coef

    def theirs():
        fit = ols(formula, frame)
        return str(fit.summary()) and fit.params

    return Race(ours, {"statsmodels": theirs}, calls=calls)


@job("lm: printed, 100 × 3, pandas")
def printed_small():
    return printing(regression_frame(100, 3), calls=5)


@job("lm: printed, 10⁴ × 10")
def printed_middling():
    return printing(regression_frame(10**4, 10))


@job("lm: printed, unequal noise, 10⁶ × 10")
def printed_fanned():
    return printing(fanned(10**6, 10))


@job("lm: predict, 10⁶ × 10")
def predict():
    from sklearn.linear_model import LinearRegression

    frame = regression_frame(10**6, 10).to_pandas()
    some, new = frame[:1000], frame.drop(columns="y")
    ours, theirs = hk.lm("y ~ .", some), LinearRegression().fit(new[:1000], some["y"])
    peers = {"scikit-learn": lambda: theirs.predict(new)}
    return Race(lambda: ours.predict(new), peers, agree=np.allclose)


def intervals(rows, calls):
    frame = regression_frame(10**6, 10).to_pandas()
    ours = hk.lm("y ~ .", frame[:1000], se="classical")
    theirs, new = ols(spelt(frame), frame[:1000]), frame[:rows]
    return Race(
        lambda: ours.predict_interval(new)["low"],
        {"statsmodels": lambda: theirs.get_prediction(new).conf_int(obs=True)[:, 0]},
        agree=np.allclose,
        calls=calls,
    )


@job("lm: prediction interval, 1 row")
def one_interval():
    return intervals(1, calls=10)


@job("lm: prediction intervals, 10⁶ rows")
def many_intervals():
    return intervals(10**6, calls=1)


@job("lm: leverage and Cook's distance, 10⁶ × 10")
def influence():
    from statsmodels.api import OLS

    frame = regression_frame(10**6, 10)
    y, x = arrays(frame)
    return Race(
        lambda: hk.lm("y ~ .", frame, se="classical").rows()["cooks_distance"],
        {"statsmodels": lambda: OLS(y, x).fit().get_influence().cooks_distance[0]},
        agree=np.allclose,
    )


@job("lm: type 2 anova, 10⁴ rows, 20 levels")
def anova():
    from statsmodels.api import stats

    frame, formula = regression_frame(10**4, 3, levels=20).to_pandas(), "y ~ g * x0 + x1 + x2"
    return Race(
        lambda: np.sort(hk.anova(hk.lm(formula, frame, se="classical"), type=2).table()["sum_sq"]),
        {"statsmodels": lambda: np.sort(stats.anova_lm(ols(formula, frame), typ=2)["sum_sq"])},
    )


@job("lm: save and load, 10⁴ × 10")
def stored():
    frame, path = regression_frame(10**4, 10), Path(FOLDER.name, "fit")
    ours, theirs = hk.lm("y ~ .", frame), ols(spelt(frame), frame.to_pandas())

    def through_json():
        ours.save(path)
        return hk.load(path).coef

    def through_pickle():
        theirs.save(path)
        return pickle.loads(path.read_bytes()).params  # noqa: S301 - the file just written

    return Race(through_json, {"statsmodels": through_pickle})


def plotted(rows):
    from matplotlib.figure import Figure

    frame = regression_frame(rows, 1)
    fit, path = hk.lm("y ~ x0", frame), Path(FOLDER.name, "fit.png")

    def by_hand():
        ax = Figure((6.4, 4.2), layout="constrained").add_subplot(xlabel="x0", ylabel="y")
        ax.scatter(frame["x0"], frame["y"], s=4)
        ax.axline((0, fit.coef[0]), slope=fit.coef[1])
        ax.figure.savefig(io.BytesIO(), dpi=150)
        return ax.get_xlabel()

    return Race(
        lambda: hk.plot(fit, path=path).axes[0].get_xlabel(),
        {"Matplotlib": by_hand},
        agree=str.__eq__,
    )


@job("lm: plot, 100 rows")
def plot_small():
    return plotted(100)


@job("lm: plot, 10⁶ rows")
def plot_large():
    return plotted(10**6)
