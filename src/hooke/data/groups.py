"""Sums within groups, for a column of any number of keys."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hooke.data.columns import Column, Labels, distinct_numbers, refuse_rounded
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.matrix import sums_by_code


def group_codes(column: Column) -> tuple[Indices, NDArray[Any]]:
    """For a column with nothing missing: each row's code, and the keys that occur."""
    values = column.codes if isinstance(column, Labels) else column
    codes, keys = distinct_numbers(values, span=len(values))
    refuse_rounded(keys)
    occurs = np.bincount(codes, minlength=len(keys)) > 0
    if not occurs.all():
        codes, keys = (np.cumsum(occurs) - 1)[codes], keys[occurs]
    if isinstance(column, Labels):
        keys = np.array([column.levels[code] for code in keys.tolist()], dtype=str)
    return codes, keys


def identities(column: Column) -> Any:
    """A 64-bit number for each value, the same in every block."""
    if not isinstance(column, Labels):
        refuse_rounded(column)
        return column if column.dtype.kind != "f" else (column.astype(float) + 0.0).view(np.uint64)
    used, places = np.unique_inverse(column.codes)
    names = (column.levels[code].encode() if code >= 0 else b"" for code in used.tolist())
    digests = b"".join(blake2b(name, digest_size=8).digest() for name in names)
    return np.frombuffer(digests, dtype="<u8")[places]


@dataclass(frozen=True)
class GroupSums:
    """A row of sums for each key. Summaries add; pieces are merged when they have doubled."""

    pieces: list[tuple[NDArray[Any], Array]]

    def __add__(self, other: "GroupSums") -> "GroupSums":
        joined = GroupSums(self.pieces + other.pieces)
        waiting = sum(len(keys) for keys, _ in joined.pieces[1:])
        due = waiting > max(2 * len(joined.pieces[0][0]), 20_000)
        return GroupSums([joined.merged()]) if due else joined

    def merged(self) -> tuple[NDArray[Any], Array]:
        """Sorted keys, and their sums."""
        codes, keys = np.unique_inverse(np.concatenate([keys for keys, _ in self.pieces]))[::-1]
        sums = np.concatenate([sums.T for _, sums in self.pieces], axis=1)
        return keys, sums_by_code(codes, len(keys), sums).T
