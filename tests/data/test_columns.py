"""Users' arrays and series become the right kind of column."""

import csv
import datetime
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import hooke as hk
from hooke.data import words
from hooke.data.bytescan import is_regular
from hooke.data.convert import to_column

HOURS = [datetime.timedelta(hours=6), None, datetime.timedelta(hours=18)]


@pytest.mark.parametrize(
    "values",
    [
        HOURS,
        pd.Series(HOURS),
        pd.Series(HOURS, dtype="duration[us][pyarrow]"),
        pl.Series(HOURS),
        [datetime.time(6), None, datetime.time(18)],
        pl.Series([datetime.time(6), None, datetime.time(18)]),
    ],
)
def test_durations_and_times_are_days(values):
    assert_allclose(to_column("t", values)[0], [0.25, np.nan, 0.75])


def test_nanoseconds_are_not_rounded_away():
    assert_allclose(to_column("t", np.array([864], "m8[ns]"))[0], 1e-11)


def test_wide_integers():
    assert to_column("k", pl.Series([2**70], dtype=pl.Int128))[0][0] == 2.0**70
    with pytest.raises(hk.HookeError, match="larger units"):
        to_column("k", [10**400])


def test_an_ordered_arrow_dictionary_keeps_its_order():
    values = pa.array(pd.Categorical(["lo", "hi"], ["lo", "hi"], ordered=True))
    labels, _ = to_column("g", values)
    assert (labels.levels, labels.ordered) == (("lo", "hi"), True)


def test_series_in_different_orders_are_not_paired_by_position():
    x = pd.Series([3.0, 1, 2, 5])
    with pytest.raises(hk.HookeError, match="different orders"):
        hk.lm("y ~ x", {"y": 2 * x, "x": x.sort_values()})


def test_a_fit_to_a_frame_of_mixed_types_can_go_to_another_process():
    fit = hk.lm("y ~ g", pd.DataFrame({"y": [1, 2, 4, 8], "g": list("aabb")}))
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(), [1.5, 1.5, 6, 6])  # noqa: S301


def test_a_rare_label_is_found():
    values = ["a", "b", None] * 5_000
    values[7_001] = "rare"
    labels, _ = to_column("g", pl.Series(values))
    assert [[*labels.levels, None][code] for code in labels.codes] == values


@pytest.mark.parametrize("memory_mb", [0, 300])
def test_nearly_unique_labels_are_counted(memory_mb):
    names = [f"u{row}" for row in range(70_000)]
    for last, levels, most in (("new", 70_001, 1), ("u5", 70_000, 2)):
        with hk.configure(memory_mb=memory_mb):
            row = hk.describe(pl.LazyFrame({"id": [*names, last]}))["id"]
        assert (row["levels"], row["most_common"], row["most_common_count"]) == (levels, last, most)


def test_many_texts_are_judged_as_few_are(monkeypatch):
    texts = [" NA", "#DIV/0!", "-", "--x", "True", "1e3", "1,5", "(3)", "2026-01-31", "2026-02-31",
             "3 May 2026", "5 kg", "$5", "\\N", "n.a.", "nxax", "a\nb",
             "é", "１２", ""]  # fmt: skip
    codes = np.zeros(1, dtype=np.int32)
    few = [words.tally(codes, [text]) for text in texts]
    monkeypatch.setattr(words, "_MANY_TEXTS", 0)
    assert [words.tally(codes, [text]) for text in texts] == few


@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
def test_an_identifier_is_refused_from_its_first_rows(tmp_path, monkeypatch, form):
    data = pl.select(y=pl.int_range(200_000)).with_columns(id=pl.format("u{}", "y"))
    if form != "frame":
        getattr(data, f"write_{form}")(data := tmp_path / "table")
    monkeypatch.setattr("hooke.formula.learn._Learner", None)  # which would read every row
    with pytest.raises(hk.HookeError, match="looks like an identifier"):
        hk.lm("y ~ .", data)


def test_regular_text_is_what_the_csv_module_finds_regular():
    random = np.random.default_rng(0)
    cells = ["", "1", "some words", '"a,b"', '"a\nb"', '"say ""hi"""', '""']
    for _ in range(300):
        widths = 3 + random.choice([-1, 0, 1], random.integers(1, 40), p=[0.02, 0.96, 0.02])
        text = "".join(",".join(random.choice(cells, width)) + "\n" for width in widths)
        regular = {len(row) for row in csv.reader(io.StringIO(text))} == {3}
        assert is_regular(text.encode(), ",", 3) == regular
        assert not is_regular(f'{text}5" pipe,1,6" pipe\n'.encode(), ",", 3)


def test_labels_with_undecodable_bytes():
    fit = hk.lm("y ~ g", {"g": np.array(["a\udc80", "b"] * 3), "y": [1, 2, 4, 3, 7, 10]})
    assert fit.coef == pytest.approx([4, 1])


def test_sixteen_digit_labels_stay_apart_beside_a_missing_value():
    ids = [1234567890123451.0, 1234567890123452.0] * 3 + [np.nan]
    fit = hk.lm("y ~ 0 + factor(id)", {"id": ids, "y": [1, 5, 2, 6, 3, 7, 0]})
    assert fit.coef == pytest.approx([2, 6])
    assert "1234567890123452" in fit.terms[1]


@pytest.mark.parametrize("series", [pl.Series, lambda ids: pd.Series(ids, dtype="Int64")])
def test_labels_that_would_merge_as_floats_are_refused(series):
    ids = series([10**18 + 1, 10**18 + 2, 2 * 10**18] * 2 + [None])
    with pytest.raises(hk.HookeError, match="Make it text"):
        hk.lm("y ~ factor(id)", {"id": ids, "y": np.arange(7.0)})


def test_a_number_does_not_choose_between_two_spellings_of_a_level():
    data = {"version": ["1.1", "1.10", "beta"] * 2, "y": np.arange(6.0)}
    fit = hk.lm("y ~ factor(version)", data)
    with pytest.raises(hk.HookeError, match="more than one spelling"):
        fit.predict({"version": [1.10]})
