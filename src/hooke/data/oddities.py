"""Signs that a table holds something other than what a fit takes it for."""

import math
from collections.abc import Iterable

import numpy as np

from hooke.data.columns import Column, Labels
from hooke.data.words import KEPT_LEVELS, folded
from hooke.errors import listing

_FEWEST_ROWS = 5  # among fewer, a row is too often the sum of the others by chance


def oddities(columns: Iterable[tuple[str, Column]]) -> list[str]:
    remarks = []
    suspects: list[int] | None = None
    for name, column in columns:
        if not isinstance(column, Labels):
            if suspects is None:
                suspects = [0, len(column) - 1] if len(column) >= _FEWEST_ROWS else []
            suspects = suspects and _summing_the_others(column, suspects)
        elif len(column.levels) <= KEPT_LEVELS and near_duplicates(name, column.levels):
            used = np.unique(column.codes[column.codes >= 0])
            remarks += near_duplicates(name, [column.levels[code] for code in used])
    return remarks + [
        f"Row {row + 1:,} equals the sum of all the other rows. If it is a row of totals, "
        "remove it: it counts as data here."
        for row in suspects or ()
    ]


def _summing_the_others(column: np.ndarray, rows: list[int]) -> list[int]:
    with np.errstate(all="ignore"):
        total = float(column.sum(dtype=np.float64))
        if math.isnan(total):
            total = float(np.nansum(column, dtype=np.float64))
    values = {row: float(column[row]) for row in rows}
    if np.count_nonzero(column[:1_000]) < 4 and np.count_nonzero(column) < 4:
        return []  # one value equals another too often, as in a rare 0/1 outcome
    # Totals are often of unrounded values.
    return [row for row, value in values.items() if abs(total - 2 * value) < 1e-3 * abs(value)]


def near_duplicates(name: str, levels: Iterable[str]) -> list[str]:
    """A remark on levels that differ only by case or spaces, if there are any."""
    alike: dict[str, list[str]] = {}
    for level in sorted(levels):
        alike.setdefault(folded(level).removesuffix("."), []).append(level)
    sets = [" and ".join(map(repr, same)) for same in alike.values() if len(same) > 1]
    if not sets:
        return []
    return [
        f"Column {name!r} has levels that differ only by case or spaces ({listing(sets, 3)}). "
        "They count as different groups; if they are one, spell them alike."
    ]
