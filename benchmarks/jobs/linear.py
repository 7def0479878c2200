"""Least squares, through the formula interface, with standard errors."""

import compileall
import subprocess
import sys
from pathlib import Path

import numpy as np

import hooke as hk
from benchmarks.harness import Race, job
from benchmarks.samples import regression_frame

ROOT = Path(__file__).resolve().parents[2]


def estimates(fit):
    return np.array([fit.coef, fit.se])


def polars_ds_report(frame):
    import polars_ds as pds

    predictors = [name for name in frame.columns if name != "y"]
    report = frame.select(pds.lin_reg_report(*predictors, target="y", add_bias=True).alias("r"))
    return np.roll(report.unnest("r").select("beta", "std_err").to_numpy().T, 1, axis=1)


@job("lm, 10⁶ × 30")
def tall():
    frame = regression_frame(10**6, 30)
    return Race(
        lambda: estimates(hk.lm("y ~ .", frame, se="classical")),
        {"polars-ds": lambda: polars_ds_report(frame)},
        target=3,
    )


@job('lm, 10⁶ × 30, se="auto" against "classical"')
def automatic():
    frame = regression_frame(10**6, 30)
    return Race(
        lambda: estimates(hk.lm("y ~ .", frame)),
        {"classical": lambda: estimates(hk.lm("y ~ .", frame, se="classical"))},
        target=0.5,
    )


@job("lm, 10⁶ × 10 and a 200-level factor")
def with_factor():
    from glum import GeneralizedLinearRegressor

    frame = regression_frame(10**6, 10, levels=200).to_pandas()
    predictors = frame.drop(columns="y")

    def glum():
        # Coefficients only: asking glum for the errors too would double its time.
        model = GeneralizedLinearRegressor(alpha=0, drop_first=True).fit(predictors, frame["y"])
        return np.append(model.intercept_, model.coef_)

    return Race(
        lambda: estimates(hk.lm("y ~ .", frame, se="classical"))[0],
        {"glum": glum},
        target=3,
        rtol=1e-6,
    )


@job("lm, 200 × 3, pandas, repeated")
def small():
    import statsmodels.formula.api as smf

    frame, formula = regression_frame(200, 3).to_pandas(), "y ~ x0 + x1 + x2"

    def statsmodels():
        fit = smf.ols(formula, frame).fit()
        return np.array([fit.params, fit.bse])

    return Race(
        lambda: estimates(hk.lm(formula, frame, se="classical")),
        {"statsmodels": statsmodels},
        target=12,
        calls=50,
    )


@job("lm command on a small CSV, whole process")
def command():
    path = ROOT.parent / "shared/data/textbook/Advertising.csv"
    formula = "Sales ~ TV + Radio + Newspaper"
    if not path.exists():
        path, formula = ROOT / "examples/penguins.csv", "body_mass_g ~ bill_length_mm + year"
    compileall.compile_dir(ROOT / "src", quiet=1)  # as pip does, and did for the peers
    script = (
        "import sys, pandas, statsmodels.formula.api as smf\n"
        "print(smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit().summary())"
    )

    def printed(*arguments):
        command = [sys.executable, *arguments, path, formula]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def intercept(summary):
        line = next(line for line in summary.splitlines() if line.startswith("Intercept"))
        return np.array(line.split()[1:3], dtype=float)

    return Race(
        lambda: intercept(printed("-m", "hooke", "lm")),
        {"pandas + statsmodels": lambda: intercept(printed("-c", script))},
        target=2,
        rtol=1e-3,
    )


@job("lm, 10⁶ × 30, printed with all its checks")
def checked():
    import statsmodels.formula.api as smf

    frame = regression_frame(10**6, 30).to_pandas()
    formula = "y ~ " + " + ".join(frame.columns[:-1])

    def printed():
        fit = hk.lm(formula, frame)
        str(fit)
        return fit.coef

    return Race(printed, {"statsmodels": lambda: smf.ols(formula, frame).fit().params}, target=5)
