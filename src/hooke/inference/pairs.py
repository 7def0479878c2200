"""Two measurements of each subject, from two columns or from two rows a subject."""

from dataclasses import replace
from typing import Any

import numpy as np

from hooke.data.columns import Block, Labels
from hooke.data.source import Source
from hooke.errors import DataError
from hooke.formula.tree import Node, names_in
from hooke.formula.values import Values
from hooke.inference.samples import (
    Samples,
    Variables,
    check_two_groups,
    formula_sides,
    gathered,
    label,
    locate,
    ordered_groups,
)

_WAYS = 'Write "y ~ g | subject" to pair rows by a column, or "I(a - b) ~ 1" for two columns.'


def read_pairs(x: Any, y: Any, *, freq: str | None = None, purpose: str = "This test") -> Samples:
    """Two arrays of one length, from (x, y), ("after ~ before", data) or ("y ~ g | id", data)."""
    return gathered([locate_pairs(x, y, freq)], purpose)


def locate_pairs(x: Any, y: Any, freq: str | None) -> Variables:
    if isinstance(x, str):
        y, left, right = formula_sides(x, y)
        if right is not None and (right.op == "|" or _holds_groups(y, left, right)):
            if freq is not None:
                raise DataError("freq= has no meaning when each pair takes two rows. Leave it out.")
            return _side_by_side(y, left, right.args if right.op == "|" else (right,))
    return locate(x, y, paired=True, freq=freq)[0]


def _holds_groups(source: Source, left: Node, right: Node) -> bool:
    """Whether the right side is labels, or two codes that are not on the left side's scale."""
    columns = Variables.of(source, [left, right]).reader.columns

    def judged(block: Block) -> bool:
        with np.errstate(all="ignore"):
            values = Values(block, {})
            one, other = values.plain(left), values.natural(right)
        if isinstance(other, Labels):
            return True
        codes = np.unique(other[~np.isnan(other)])
        return len(codes) <= 2 and not np.isin(one[~np.isnan(one)], codes).all()

    return judged(source.sample(columns)) and judged(source.gather(columns, "Pairing rows"))


def _side_by_side(source: Source, response: Node, keys: tuple[Node, ...]) -> Variables:
    whole = Variables.of(source, [response], keys)
    # A row that lacks only its response keeps its place, so that the later pairs stay in step.
    keyed = replace(whole.reader, values=(), columns=names_in(*keys))
    block = source.gather(whole.reader.columns, "Pairing rows")
    with np.errstate(all="ignore"):
        values = Values(block, {}).plain(response)
    chunk = keyed(block)
    if chunk.dropped:
        raise DataError(f"Rows that lack {' or '.join(keyed.columns)} cannot be paired. Drop them.")
    whole.gather("Pairing rows")  # refuses values that are not finite, by their own row numbers
    members = ordered_groups(keys[0], chunk.labels[0])
    check_two_groups(list(members))
    stored = np.float32 if whole.reader(block[:0]).epsilon > 1e-10 else np.float64
    if len(keys) == 1:
        if len(set(map(len, members.values()))) > 1:
            raise DataError(
                f"The groups of {label(keys[0])} differ in size, so do not pair. {_WAYS}"
            )
        sides = {level: values[rows] for level, rows in members.items()}
        notes: tuple[str, ...] = (f"Rows were paired by their order within each group. {_WAYS}",)
    else:
        sides = {
            g: _by_subject(values[rows], chunk.labels[1][rows], g) for g, rows in members.items()
        }
        present = np.unique(chunk.labels[1].codes)
        sides, notes = {level: side[present] for level, side in sides.items()}, ()
    paired = Variables.of_arrays({level: side.astype(stored) for level, side in sides.items()})
    paired.source.flavor = source.flavor
    return replace(paired, notes=(*notes, *whole.remarks()))


def _by_subject(values: Any, subjects: Labels, group: str) -> Any:
    rows = np.bincount(subjects.codes)
    if rows.max() > 1:
        raise DataError(
            f"Subject {subjects.levels[int(rows.argmax())]!r} has {rows.max():,} rows in group "
            f"{group!r}. Give each subject one row in each group."
        )
    side = np.full(len(subjects.levels), np.nan)
    side[subjects.codes] = values
    return side
