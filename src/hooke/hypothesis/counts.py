"""Counts given as numbers, or counted from labels in one pass."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from hooke.data.columns import number_label
from hooke.data.convert import is_from
from hooke.data.source import Flavor
from hooke.errors import DataError, HookeError, listing, suggestion
from hooke.formula.factors import LevelCounts
from hooke.formula.tree import Node
from hooke.inference.samples import (
    Chunk,
    Variables,
    check_two_groups,
    dropped_note,
    formula_sides,
    label,
)
from hooke.numeric.arrays import Array

_MOST_CELLS = 1_000_000
_FAILURES = {"false": "true", "no": "yes", "0": "1"}


def numbers_from(values: Any, what: str) -> Array:
    """Finite numbers, none below zero."""
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError(f"Give {what} as numbers, in rows of one length.") from None
    if not array.size:
        raise DataError(f"There is nothing in {what}. Give some numbers.")
    if (faulty := ~((array >= 0) & (array < np.inf))).any():
        raise DataError(f"Give {what} as finite numbers, zero or more, not {array[faulty][0]:g}.")
    return array


def whole_numbers(values: Any, what: str) -> Array:
    array = numbers_from(values, what)
    whole = np.rint(array)
    if (faulty := (np.abs(array - whole) > 1e-7) | (array > 1e15)).any():
        raise DataError(
            f"Give {what} as whole numbers up to 1e15 (counts, not shares or percentages), not "
            f"{array[faulty][0]:.10g}."
        )
    return whole


def shares_from(values: Any, what: str) -> Array:
    """Probabilities that sum to 1, or whole numbers in their ratio, such as 9:3:3:1."""
    array = numbers_from(values, what)
    total = float(array.sum())
    if array.ndim != 1 or not total or (abs(total - 1) > 1e-6 and (array % 1).any()):
        raise HookeError(
            f"Give {what} as a list that sums to 1 (this one sums to {total:.7g}), or as whole "
            "numbers in the right ratio, such as 1, 1, 2."
        )
    return array / total


@dataclass(frozen=True)
class Counts:
    """Counts along one axis or two, with each axis's levels."""

    cells: Array
    levels: tuple[tuple[str, ...], ...]
    response: str = ""
    n_dropped: int = 0
    remarks: tuple[str, ...] = ()
    flavor: Flavor = "polars"

    @property
    def notes(self) -> tuple[str, ...]:
        return (*dropped_note(self.n_dropped), *self.remarks)

    @property
    def details(self) -> dict[str, Any]:
        return {
            "n": int(self.cells.sum()),
            "n_dropped": self.n_dropped,
            "counts": self.cells.astype(np.int64).tolist(),
            "levels": list(map(list, self.levels)),
        }


def numbered(size: int, prefix: str = "") -> tuple[str, ...]:
    return tuple(f"{prefix}{index + 1}" for index in range(size))


def read_table(table: Any, data: Any, freq: str | None) -> Counts:
    """Counts from a table of them, two arrays of labels, or a formula. "y ~ g" has g in rows."""
    if isinstance(table, str):
        source, left, right = formula_sides(table, data)
        return _counted(Variables.of(source, [], [left] if right is None else [right, left], freq))
    if freq is not None:
        raise HookeError('freq= names a column, so it needs a formula and data: ("y ~ g", data).')
    if data is not None:
        return _counted(Variables.of_arrays({"x": table, "y": data}, labels=True))
    axes: Sequence[Any] = ()
    if is_from("pandas", "Series", table) and table.index.nlevels == 2:
        table = table.unstack(fill_value=0)  # as from value_counts, which leaves out empty cells
    if is_from("pandas", "DataFrame", table) or is_from("pandas", "Series", table):
        axes = table.axes
    elif isinstance(table, Mapping):
        axes, table = [table.keys()], list(table.values())
    if _holds_labels(table):
        return _counted(Variables.of_arrays({"x": table}, labels=True))
    cells = whole_numbers(table, "the table's counts")
    if cells.ndim not in (1, 2) or not cells.any():
        raise DataError("Give a list of counts, or a table with rows and columns, not all zero.")
    levels = [tuple(map(str, axis)) for axis in axes] + [*map(numbered, cells.shape[len(axes) :])]
    counts = Counts(cells, tuple(levels), flavor="pandas" if hasattr(table, "axes") else "polars")
    _refuse_margins(counts)
    return counts


def _holds_labels(values: Any) -> bool:
    if not (isinstance(values, list | tuple) or len(getattr(values, "shape", ())) == 1):
        return False
    if getattr(getattr(values, "dtype", None), "name", None) == "category":
        return True
    return any(isinstance(value, str | bool | np.bool_) for value in islice(values, 1000))


def _refuse_margins(counts: Counts) -> None:
    for axis, levels in enumerate(counts.levels):
        cells = np.moveaxis(counts.cells, axis, 0)
        named = levels[-1].casefold() in ("all", "total", "totals", "sum")
        if named and np.array_equal(cells[-1], cells[:-1].sum(axis=0)):
            raise DataError(f"The table's {levels[-1]!r} holds its totals. Leave the totals out.")


def _tallied(nodes: tuple[Node, ...], chunk: Chunk) -> tuple[Any, ...]:
    levels = [LevelCounts.of(n, g, None) for n, g in zip(nodes, chunk.labels, strict=True)]
    shape = [len(labels.levels) for labels in chunk.labels]
    _check_size(shape)
    cell = chunk.labels[0].codes.astype(np.intp)
    if len(shape) == 2:
        cell *= shape[1]
        cell += chunk.labels[1].codes
    sums = np.bincount(cell, chunk.counts)
    filled = np.flatnonzero(sums)
    names = (
        [labels.levels[code] for code in codes]
        for labels, codes in zip(chunk.labels, np.unravel_index(filled, shape), strict=True)
    )
    tally = dict(zip(zip(*names, strict=True), sums[filled].tolist(), strict=True))
    return Counter(tally), *levels


def _check_size(shape: Sequence[int]) -> None:
    if np.prod(shape) > _MOST_CELLS:
        raise DataError(
            f"The table would have over {_MOST_CELLS:,} cells. Use columns of a few labels each."
        )


def _counted(variables: Variables) -> Counts:
    nodes = variables.reader.labels
    (tally, *found), dropped = variables.reduce(partial(_tallied, nodes))
    levels = tuple(axis.ordered() for axis in found)
    _check_size(shape := list(map(len, levels)))
    cells, places = np.zeros(shape), [{name: i for i, name in enumerate(one)} for one in levels]
    for key, count in tally.items():
        cells[tuple(place[name] for place, name in zip(places, key, strict=True))] = count
    flavor = variables.source.flavor
    return Counts(cells, levels, label(nodes[-1]), dropped, variables.remarks(), flavor)


def read_successes(k: Any, n: Any, event: Any, freq: str | None) -> Counts:
    """Successes and failures, in a row for each of one or two groups."""
    if isinstance(k, str):
        counts = _with_event(read_table(k, n, freq), event)
    elif freq is not None or (n is not None and event is not None):
        raise HookeError('event= and freq= are for outcomes in a column, as in ("y", data).')
    elif n is None:
        if np.ndim(k) != 1:
            raise HookeError("Give successes and trials, as in (9, 20) or ([15, 25], [50, 60]).")
        counts = _with_event(_counted(Variables.of_arrays({"x": k}, labels=True)), event)
    else:
        k, n = side_by_side(whole_numbers(k, "the successes"), whole_numbers(n, "the trials"))
        if (k > n).any() or not n.all():
            raise DataError(
                "Give the successes, then the trials: one or more, and no fewer than the successes."
            )
        counts = Counts(
            np.column_stack([k, n - k]), (numbered(len(k), "group "), ("success", "failure"))
        )
    if len(counts.cells) > 2:
        raise DataError(f"This takes two groups, not {len(counts.cells):,}. Use chi2_test.")
    return counts


def side_by_side(first: Array, second: Array) -> tuple[Array, Array]:
    first, second = np.atleast_1d(first, second)
    if first.ndim > 1 or second.shape not in (first.shape, (1,)):
        raise DataError("Give two numbers, or two lists with a number for each group.")
    return first, np.broadcast_to(second, first.shape)


def _with_event(counts: Counts, event: Any) -> Counts:
    outcomes = counts.levels[-1]
    if counts.cells.ndim == 2 and len(counts.cells) == 1:
        check_two_groups(counts.levels[0])
    if event is not None:
        event = number_label(event) if isinstance(event, float) else str(event)
        if event not in outcomes and _FAILURES.get(outcomes[0].casefold()) != event.casefold():
            raise DataError(f"{counts.response} is never {event!r}. {suggestion(event, outcomes)}")
    elif len(outcomes) == 2:
        event = (
            outcomes[0]
            if outcomes[1].casefold() in _FAILURES
            and (outcomes[0].casefold() in _FAILURES.values())
            else outcomes[1]
        )
    elif len(outcomes) == 1 and outcomes[0].casefold() in (*_FAILURES, *_FAILURES.values()):
        event = _FAILURES.get(outcomes[0].casefold(), outcomes[0])
    else:
        raise DataError(
            f"{counts.response} takes the values {listing(outcomes)}, so it is not plain which "
            "is a success. Name it with event=."
        )
    cells = np.atleast_2d(counts.cells)
    hits = cells @ np.array([outcome == event for outcome in outcomes], dtype=np.float64)
    groups = counts.levels[0] if counts.cells.ndim == 2 else numbered(1)
    return replace(
        counts,
        cells=np.column_stack([hits, cells.sum(axis=1) - hits]),
        levels=(groups, (event, "other")),
        response=f"{counts.response} = {event}",
    )
