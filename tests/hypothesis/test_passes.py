"""One answer from arrays, frames, repeat counts, a streamed file and Dask; and `describe`."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import hooke as hk
from hooke.hypothesis import quartiles

rng = np.random.default_rng(0)
N = 900
FRAME = pd.DataFrame(
    {
        "y": np.where(rng.random(N) < 0.05, np.nan, rng.normal(50, 3, N)),
        "x": rng.poisson(50, N),
        "g": np.repeat(["c", "a", "b"], N // 3),
        "h": rng.choice(["no", "yes"], N),
        "f": rng.integers(0, 4, N),
    }
)
PASSES = [
    partial(hk.mean, "log(y)"),
    partial(hk.t_test, "y ~ h"),
    partial(hk.t_test, "y ~ x", paired=True),
    partial(hk.anova_test, "y ~ g"),
    partial(hk.correlation, "y ~ x"),
    partial(hk.correlation, "y ~ I(y + x / 1000)"),
    partial(hk.chi2_test, "h ~ g"),
    partial(hk.proportion, "x > 50 ~ h"),
]
GATHERED = [
    partial(hk.rank_test, "y ~ g"),
    partial(hk.correlation, "y ~ x", method="spearman"),
    partial(hk.variance, "y"),
    partial(hk.quantile, "y ~ h"),
]


close = partial(approx, rel=1e-10, nan_ok=True)


def numbers(result):
    values = [column[0] for name, column in result.columns().items() if name != "term"]
    return [*values, result.stats["n"]]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("passes") / "rows.csv"
    FRAME.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("run", PASSES)
def test_streams_and_dask_match_memory(run, path):
    expected = run(FRAME)
    with hk.configure(memory_mb=0, block_rows=64):
        streamed = run(path)
    assert numbers(streamed) == close(numbers(expected))
    assert streamed.stats["n_dropped"] == expected.stats["n_dropped"]
    dask = pytest.importorskip("dask.dataframe")
    assert numbers(run(dask.from_pandas(FRAME, npartitions=4))) == close(numbers(expected))


@pytest.mark.parametrize("run", PASSES + GATHERED)
def test_frequencies_equal_repeated_rows(run):
    repeated = FRAME.loc[FRAME.index.repeat(FRAME["f"])]
    assert numbers(run(FRAME, freq="f")) == close(numbers(run(repeated)))


def test_arrays_match_a_formula_and_report_what_was_dropped():
    by_formula = hk.t_test("y ~ h", FRAME)
    by_arrays = hk.t_test(*(FRAME["y"][FRAME["h"] == level] for level in ("no", "yes")))
    assert numbers(by_arrays) == close(numbers(by_formula))
    assert f"Dropped {FRAME['y'].isna().sum()} rows" in str(by_arrays)
    assert isinstance(by_arrays.table(), pd.DataFrame)
    assert isinstance(hk.mean([1, 2, 4]).table(), pl.DataFrame)


def test_long_data_pairs_by_subject_or_by_order():
    expected = numbers(hk.t_test(FRAME["y"], FRAME["x"], paired=True))
    long = pd.DataFrame(
        {
            "v": np.append(FRAME["y"], FRAME["x"]),
            "time": np.repeat([1, 2], N),
            "id": [*range(N)] * 2,
        }
    )
    assert numbers(hk.t_test("v ~ time", long, paired=True)) == close(expected)
    shuffled = long.dropna().sample(frac=1, random_state=0)
    assert numbers(hk.t_test("v ~ time | id", shuffled, paired=True)) == close(expected)
    with pytest.raises(hk.HookeError, match="do not pair"):
        hk.t_test("v ~ time", shuffled, paired=True)
    with pytest.raises(hk.HookeError, match="one row in each group"):
        hk.t_test("v ~ time | id", pd.concat([long, long]), paired=True)


def test_faulty_rows_are_named():
    with pytest.raises(hk.HookeError, match="row 3 has -inf"):
        hk.mean("log(y)", {"y": [None, 2, 0, 3]})
    with pytest.raises(hk.HookeError, match="one variable on each side"):
        hk.t_test("y ~ g + h", FRAME)


@pytest.mark.parametrize("memory_mb", [300, 0])
def test_describe_matches_pandas(path, memory_mb, monkeypatch):
    monkeypatch.setattr(quartiles, "SAMPLED", 300)
    with hk.configure(memory_mb=memory_mb, block_rows=128):
        described = hk.describe(path)
    for name, expected in FRAME.describe().items():
        found = [
            described[name][key] for key in ("n", "mean", "sd", "min", "q1", "median", "q3", "max")
        ]
        assert found == approx(list(expected), rel=1e-13)
    assert described["y"]["missing"] == FRAME["y"].isna().sum()
    assert (described["g"]["levels"], described["g"]["most_common"]) == (3, "a")


def test_describe_takes_awkward_columns():
    days = np.array(["2026-01-01", "2026-01-03", "NaT"], dtype="datetime64[D]")
    described = hk.describe({"gone": [None] * 3, "huge": [1, np.inf, None], "day": days})
    assert (described["gone"]["missing"], described["huge"]["mean"]) == (3, 1)
    assert "1 infinite value" in str(described) and "2026-01-02" in str(described)
    assert len(described.table()) == 3
    with pytest.raises(hk.HookeError, match="nothing to describe"):
        hk.describe({"x": []})
