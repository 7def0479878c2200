"""Reading files, formulas, fits by group, and the commands around them."""

import compileall
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import hooke as hk
from benchmarks.harness import Race, job
from benchmarks.samples import scratch

CONTINENTAL = {"separator": ";", "decimal_comma": True}


def mixed(rows):
    random = np.random.default_rng(0)
    x = random.normal(size=(2, rows)).round(4)
    return pl.DataFrame(
        {
            "day": np.datetime64("2020-01-01") + random.integers(0, 2_000, rows),
            "site": pl.Series(["Oslo", "Lima", "New York", "Pune"])[random.integers(0, 4, rows)],
            "k": random.integers(0, 100, rows),
            "x": x[0],
            "y": x.sum(axis=0).round(4),
        }
    )


def numbers(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns)).round(6)
    return pl.DataFrame(values, schema=["y", *(f"x{j}" for j in range(1, columns))])


def saved(frame, **options):
    frame.write_csv(path := Path(scratch().name, "table.csv"), **options)
    return path


def same_tables(ours, theirs):
    return ours.shape == theirs.shape and np.allclose(ours["y"], theirs["y"].to_numpy())


def reading(name, table, calls=1):
    @job(f"read {name}")
    def race():
        frame = table()
        path, dates = saved(frame), [name for name in frame.columns if name == "day"]
        peers = {
            "Polars": lambda: pl.read_csv(path, try_parse_dates=bool(dates)),
            "pandas": lambda: pd.read_csv(path, parse_dates=dates),
        }
        return Race(lambda: hk.read(path), peers, agree=same_tables, calls=calls)


reading("CSV, 100 × 5, dates and labels", lambda: mixed(100), calls=5)
reading("CSV, 10⁴ × 5, dates and labels", lambda: mixed(10**4))
reading("CSV, 10⁶ × 5, dates and labels", lambda: mixed(10**6))
reading("CSV, 10⁶ × 5 numbers", lambda: numbers(10**6, 5))
reading("CSV, 1,000 × 1,000 numbers", lambda: numbers(1_000, 1_000))


@job("read CSV, 10⁶ × 5, decimal commas")
def continental():
    path = saved(mixed(10**6), date_format="%d.%m.%Y", line_terminator="\r\n", **CONTINENTAL)
    peers = {"Polars": lambda: pl.read_csv(path, try_parse_dates=True, **CONTINENTAL)}
    return Race(lambda: hk.read(path), peers, agree=same_tables)


@job("read aligned text, 10⁵ × 5")
def aligned():
    path = Path(scratch().name, "aligned.txt")
    np.savetxt(path, numbers(10**5, 5).to_numpy(), "%12.6f", header="y a b c d", comments="")
    peers = {"pandas": lambda: pd.read_csv(path, sep=r"\s+")}
    return Race(lambda: hk.read(path), peers, agree=same_tables)


@job("read Excel, 10⁴ × 5")
def excel():
    mixed(10**4).write_excel(path := Path(scratch().name, "book.xlsx"))
    return Race(lambda: hk.read(path), {"Polars": lambda: pl.read_excel(path)}, agree=same_tables)


def statsmodels_slope(formula, frame):
    """A peer that calls `frame` for its data."""
    import statsmodels.formula.api as smf

    return lambda: smf.ols(formula, frame()).fit().params["x"]


def slope(formula, data):
    return hk.lm(formula, data, se="classical")["x"].value


def from_csv(name, rows):
    @job(f"lm from CSV, {name} rows with labels")
    def race():
        path, formula = saved(mixed(rows)), "y ~ x + k + site"
        peers = {"pandas + statsmodels": statsmodels_slope(formula, lambda: pd.read_csv(path))}
        return Race(lambda: slope(formula, path), peers)


from_csv("100", 100)
from_csv("10⁴", 10**4)
from_csv("10⁶", 10**6)


@job("lm streamed from Parquet, 10⁶ × 10")
def streamed():
    import polars_ds as pds

    frame = numbers(10**6, 10)
    frame.write_parquet(path := Path(scratch().name, "table.parquet"))
    report = pds.lin_reg_report(*frame.columns[1:], target="y", add_bias=True).alias("fit")

    def ours():
        with hk.configure(memory_mb=1):
            return hk.lm("y ~ .", path, se="classical").coef[1:]

    def theirs():
        return pl.scan_parquet(path).select(report).unnest("fit").collect()["beta"][:-1]

    return Race(ours, {"polars-ds": theirs})


def formula_job(name, formula, rows):
    @job(f"formula: {name}")
    def race():
        frame = mixed(rows).drop("day").to_pandas()
        peers = {"statsmodels": statsmodels_slope(formula, lambda: frame)}
        return Race(lambda: slope(formula, frame), peers)


formula_job("spline and factor, 100 rows", "y ~ x + bs(k, df=5) + site", 100)
formula_job("spline by factor, 10⁵ rows", "y ~ x + bs(k, df=5) * site", 10**5)
formula_job("crossed factors, 10⁴ × 400", "y ~ x + C(k) * site", 10**4)


def grouped_job(name, rows, groups, **options):
    @job(f"lm by {name}")
    def race():
        import polars_ds as pds

        frame = mixed(rows).with_columns(g=pl.int_range(rows) % groups, k=pl.col("k") * 1.0)
        errors = options.get("se", "se")
        report = pds.lin_reg_report("x", "k", target="y", add_bias=True, std_err=errors)

        def ours():
            table = hk.lm("y ~ x + k", frame, by="g", **{"se": "classical"} | options).table()
            return table.filter(term="x")["std_error"]

        def theirs():
            if options:  # its robust errors fail inside a group_by
                parts = frame.partition_by("g")
                return [part.select(report).to_series().struct.unnest()[0, 2] for part in parts]
            fits = frame.group_by("g").agg(report.first().alias("fit")).sort("g")
            return fits.unnest("fit")[:, 3]

        return Race(ours, {"polars-ds": theirs})


grouped_job("5 groups of 10⁵ rows", 5 * 10**5, 5)
grouped_job("100 groups of 100 rows", 10**4, 100)
grouped_job("1,000 groups of 100 rows, HC3", 10**5, 1_000, se="hc3")


def printed(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True).stdout


@job("predict command, 10⁵ rows")
def predict_command():
    import statsmodels.formula.api as smf

    compileall.compile_dir(Path(hk.__file__).parent, quiet=1)  # as pip does
    frame, formula, folder = mixed(10**5), "y ~ x + site", Path(scratch().name)
    path = saved(frame)
    hk.lm(formula, frame[:1_000], se="classical").save(folder / "fit.json")
    smf.ols(formula, frame[:1_000].to_pandas()).fit().save(folder / "fit.pickle")
    script = (
        "import sys, pandas, statsmodels.api as sm\n"
        "found = sm.load(sys.argv[1]).get_prediction(pandas.read_csv(sys.argv[2]))\n"
        "found.summary_frame()[['mean', 'obs_ci_lower', 'obs_ci_upper']].to_csv(sys.stdout, "
        "index=False)"
    )
    return Race(
        lambda: printed("-m", "hooke", "predict", folder / "fit.json", path),
        {"pandas + statsmodels": lambda: printed("-c", script, folder / "fit.pickle", path)},
        agree=lambda *both: np.allclose(*(pl.read_csv(io.BytesIO(one))[:, :3] for one in both)),
    )
