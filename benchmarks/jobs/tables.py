"""Large files, and many small groups."""

import compileall
import json
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import hooke as hk
from benchmarks.harness import Race, SelfTimed, Skip, job
from benchmarks.samples import scratch

PREDICTORS = [f"x{j}" for j in range(10)]
FORMULA = f"y ~ {' + '.join(PREDICTORS)}"
PIECE_ROWS = 200_000
# A child's peak memory starts from its parent's, so a small process stands between.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def pieces(rows):
    random = np.random.default_rng(0)
    for _ in range(rows // PIECE_ROWS):
        x = random.standard_normal((10, PIECE_ROWS))
        y = 1 + np.arange(1, 11) @ x + random.standard_normal(PIECE_ROWS)
        yield pl.DataFrame(dict(zip(PREDICTORS, x, strict=True)) | {"y": y})


@cache
def saved(rows, ending):
    import pyarrow.parquet as pq

    path = Path(scratch().name, f"{rows}.{ending}")
    if ending == "csv":
        pl.concat(pieces(rows)).write_csv(path)
        return path
    schema = next(pieces(rows)).to_arrow().schema
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for piece in pieces(rows):
            writer.write_table(piece.to_arrow())
    return path


def process(answer, *arguments):
    """A runner that measures a whole Python process, and reads `answer` from what it prints."""
    if os.name != "posix":
        raise Skip("needs a POSIX system to measure memory")
    compileall.compile_dir(Path(hk.__file__).parent, quiet=1)  # as pip does, and did for the peers

    def run():
        start = time.perf_counter()
        command = [sys.executable, "-c", MEASURED, sys.executable, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        seconds = time.perf_counter() - start
        printed, _, peak = done.stdout.strip().rpartition("\n")
        megabytes = int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return SelfTimed(answer(printed), seconds, megabytes)

    return run


def from_json(printed):
    return np.array([row["estimate"] for row in json.loads(printed)["table"]])


def from_summary(printed):
    rows = [line.split() for line in printed.splitlines()]
    return np.array([row[1] for row in rows if row and row[0] in PREDICTORS][:10], dtype=float)


@job("lm command on 2·10⁷ × 11 of Parquet, under 600 MB, against a tenth of the rows")
def parquet():
    """Both sizes stream, and the peer is Hooke itself: the time should grow as the rows do."""
    peaks = {}

    def fit(rows):
        command = "-m", "hooke", "lm", saved(rows, "parquet"), FORMULA, "--json"
        runner = process(from_json, *command, *["--memory-mb", "100"] * (rows < 10**7))

        def run():
            measured = runner()
            peaks[rows] = measured.peak_mb
            return measured

        return run

    def agree(ours, theirs):
        large, small = peaks[2 * 10**7], peaks[2 * 10**6]
        if large > min(600, 1.25 * small):
            raise AssertionError(f"the peak is {large:.0f} MB, and {small:.0f} MB on a tenth")
        return np.allclose(ours, theirs, atol=0.005)

    return Race(fit(2 * 10**7), {"Hooke on 2·10⁶": fit(2 * 10**6)}, target=0.1, agree=agree)


@job("lm command with its summary, 300 MB of CSV")
def csv():
    path = saved(1_400_000, "csv")
    script = (
        "import sys, pandas, statsmodels.formula.api as smf\n"
        "print(smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit().summary())"
    )
    return Race(
        process(from_summary, "-m", "hooke", "lm", path, FORMULA),
        {"pandas + statsmodels": process(from_summary, "-c", script, path, FORMULA)},
        target=4,
        rtol=1e-3,
    )


def groups_frame():
    random = np.random.default_rng(0)
    x = random.normal(size=(3, 10**6))
    g = random.permutation(np.arange(10**6) // 100)
    y = g % 7 + np.array([1, 2, 3]) @ x + random.normal(size=10**6)
    return pl.DataFrame({"g": g, "a": x[0], "b": x[1], "c": x[2], "y": y})


def by_groups(frame, **options):
    table = hk.lm("y ~ a + b + c", frame, by="g", **options).table()
    return table.select("estimate", "std_error").to_numpy()


def polars_ds_groups(frame):
    import polars_ds as pds

    report = pds.lin_reg_report("a", "b", "c", target="y", add_bias=True).alias("fit")
    table = frame.group_by("g").agg(report).sort("g").explode("fit").unnest("fit")
    found = table.select("beta", "std_err").to_numpy().reshape(-1, 4, 2)
    return np.roll(found, 1, axis=1).reshape(-1, 2)  # its intercept comes last


@job("lm by 10,000 groups of 100 rows, against a loop")
def groups_against_loop():
    import statsmodels.api as sm

    frame = groups_frame()
    pandas = frame.to_pandas()

    def loop():
        fits = (
            sm.OLS(rows["y"], sm.add_constant(rows[["a", "b", "c"]])).fit()
            for _, rows in pandas.groupby("g")
        )
        return np.concatenate([np.column_stack([fit.params, fit.bse]) for fit in fits])

    return Race(lambda: by_groups(frame, se="classical"), {"statsmodels": loop}, target=100)


@job("lm by 10,000 groups of 100 rows")
def groups():
    frame = groups_frame()
    peers = {"polars-ds": lambda: polars_ds_groups(frame)}
    return Race(lambda: by_groups(frame, se="classical"), peers, target=1)


@job('lm by 10,000 groups of 100 rows, se="auto"')
def groups_by_default():
    frame = groups_frame()
    peers = {"polars-ds": lambda: polars_ds_groups(frame)[:, 0]}
    return Race(lambda: by_groups(frame)[:, 0], peers, target=1)
