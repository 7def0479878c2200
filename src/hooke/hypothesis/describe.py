"""A summary of each column."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from hooke import text
from hooke.data.columns import Block, Labels
from hooke.data.inputs import Data, Table, as_source
from hooke.data.source import Flavor, Source, add
from hooke.data.words import MICROSECONDS_A_DAY
from hooke.errors import DataError
from hooke.hypothesis.interval import looked_up
from hooke.hypothesis.moments import Moments
from hooke.hypothesis.quartiles import SHARES, finite, interpolated, streamed_quartiles
from hooke.inference.origin import remembered
from hooke.inference.result import Result
from hooke.numeric.threads import ordered_map

_NUMBERS = ("mean", "sd", "min", "q1", "median", "q3", "max")
_LABELS = ("levels", "most_common", "most_common_count")


@dataclass(frozen=True)
class _Numbers:
    moments: Moments | None
    low: float
    high: float
    infinite: int

    def __add__(self, other: "_Numbers") -> "_Numbers":
        ends = min(self.low, other.low), max(self.high, other.high)
        return _Numbers(add(self.moments, other.moments), *ends, self.infinite + other.infinite)


@dataclass
class _Levels:
    """Counts stay an array for as long as blocks share their levels, as those in memory do."""

    levels: tuple[str, ...]
    counts: Any
    complaint: str
    others: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "_Levels") -> "_Levels":
        if other.levels is self.levels and not other.others:
            self.counts += other.counts  # a merge may overwrite its left side
        else:
            self.others.update(other.by_level())
        return self

    def by_level(self) -> Counter[str]:
        return self.others + Counter(dict(zip(self.levels, self.counts.tolist(), strict=True)))


def _summarized(names: Sequence[str], block: Block) -> tuple[Any, ...]:
    def summary(name: str) -> _Numbers | _Levels:
        column = block.columns[name]
        if isinstance(column, Labels):
            counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
            return _Levels(column.levels, counts, column.complaint)
        values = finite(block, name)
        infinite = int(np.isinf(column).sum()) if len(values) < len(column) else 0
        with np.errstate(over="ignore", invalid="ignore"):
            moments = Moments.of(values) if len(values) else None
        return _Numbers(moments, values.min(initial=np.inf), values.max(initial=-np.inf), infinite)

    return len(block), *map(summary, names)


@dataclass(frozen=True, repr=False)
class Description(Result):
    """A row for each column; `result["x"]` gives one as a dict. Dates are days since 1970."""

    rows: tuple[dict[str, Any], ...]
    n_rows: int
    notes: tuple[str, ...]
    table_flavor: Flavor

    def __getitem__(self, name: str) -> dict[str, Any]:
        return looked_up({row["column"]: row for row in self.rows}, name, "column")

    @property
    def flavor(self) -> Flavor:
        return self.table_flavor

    @property
    def stats(self) -> Mapping[str, Any]:
        return {"n": self.n_rows, "n_columns": len(self.rows), "notes": list(self.notes)}

    def columns(self) -> Table:
        names = ("column", "type", "n", "missing", *_NUMBERS, *_LABELS)
        return {name: [row.get(name) for row in self.rows] for name in names}

    def summary(self) -> text.Summary:
        def grid(kind: str, names: Sequence[str]) -> text.Grid:
            rows = [
                [row["column"], *(_shown(row, name) for name in ("n", "missing", *names))]
                for row in self.rows
                if row["type"] == kind
            ]
            header = [f"{kind}s", "n", "missing", *(name.replace("_", " ") for name in names)]
            return text.Grid(header, rows)

        grids = (
            grid("number", _NUMBERS),
            grid("date", ("min", "median", "max")),
            grid("label", _LABELS),
        )
        title = f"{text.counted(self.n_rows, 'row')}, {text.counted(len(self.rows), 'column')}"
        return text.Summary(title, [*grids, text.Lines(self.notes, "Notes")])


def _shown(row: Mapping[str, Any], name: str) -> str:
    value = row.get(name)
    if isinstance(value, int):
        return text.count(value)
    if not isinstance(value, float):
        return "NA" if value is None else value if len(value) <= 30 else f"{value[:29]}…"
    if row["type"] == "date":
        moment = np.datetime64(round(value * MICROSECONDS_A_DAY / 1e6), "s")
        return str(moment).removesuffix("T00:00:00").replace("T", " ")
    if value % 1 == 0 and abs(value) < 1e15:
        return f"{value:.0f}"
    return text.number(value, text.digits_to_resolve(value, row.get("sd") or 0))


@remembered
def describe(data: Data, *, columns: str | Sequence[str] | None = None) -> Description:
    """Each column's type, count and missing values, then its mean and quartiles, or its levels.

    data: a table, a file or one array. columns: the ones to describe, if not all.
    """
    one_array = isinstance(data, list | tuple | range) or getattr(data, "ndim", 2) == 1
    if one_array and not getattr(getattr(data, "dtype", None), "names", None):
        data = {getattr(data, "name", None) or "x": data}
    source = as_source(data)
    chosen = source.names if columns is None else [columns] if isinstance(columns, str) else columns
    names = list(dict.fromkeys(map(source.resolve, chosen)))
    n_rows, *found = source.reduce(names, partial(_summarized, names)) if names else (0,)
    if not n_rows:
        raise DataError("There is nothing to describe. Give a table with rows and columns.")
    summaries = dict(zip(names, found, strict=True))
    sizes = {
        name: int(one.moments.n)
        for name, one in summaries.items()
        if isinstance(one, _Numbers) and one.moments
    }
    quartiles, rows, notes = _quartiles(source, sizes), [], source.remarks(names)
    for name, one in summaries.items():
        if isinstance(one, _Levels):
            row = _label_row(one)
            notes += filter(None, [one.complaint])
        else:
            row = {"type": "date" if source.is_date(name) else "number", "n": one.infinite}
            if one.moments:
                sd = math.sqrt(one.moments.variance) if one.moments.n > 1 else None
                values = (
                    one.moments.mean,
                    sd,
                    float(one.low),
                    *quartiles[name].tolist(),
                    float(one.high),
                )
                row |= dict(zip(_NUMBERS, values, strict=True), n=sizes[name] + one.infinite)
            if one.infinite:
                amount = text.counted(one.infinite, "infinite value")
                notes.append(f"Column {name!r} has {amount}, which its summary leaves out.")
        rows.append({"column": name, **row, "missing": n_rows - row["n"]})
    return Description(tuple(rows), n_rows, tuple(notes), source.flavor)


def _label_row(found: _Levels) -> dict[str, Any]:
    levels, counts = found.levels, found.counts
    if found.others:
        merged = found.by_level()
        levels, counts = tuple(merged), np.array(list(merged.values()))
    most = int(counts.max(initial=0))
    top = min(compress(levels, (counts == most).tolist())) if most else None
    row = dict(zip(_LABELS, (int(np.count_nonzero(counts)), top, most), strict=True))
    return {"type": "label", "n": int(counts.sum()), **row}


def _quartiles(source: Source, sizes: Mapping[str, int]) -> Mapping[str, Any]:
    if not sizes:
        return {}
    if not source.in_memory(list(sizes)):
        return streamed_quartiles(source, sizes)
    block = source.gather(list(sizes))

    def of_column(name: str) -> Any:
        return interpolated(np.sort(finite(block, name)), SHARES * (sizes[name] - 1))

    return dict(zip(sizes, ordered_map(of_column, sizes), strict=True))
