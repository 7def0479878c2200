"""A table divided by the values of one column, with no more than the budget in memory at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hooke.data.columns import Block, Column, Labels, join_blocks, level_order, missing
from hooke.data.groups import GroupSums, group_codes
from hooke.data.source import Amended, Source, split, thinned
from hooke.errors import DataError
from hooke.numeric.arrays import Indices
from hooke.settings import settings

MOST_GROUPS = 2_000_000
_FEW_GROUPS = 20


class Subset(Source):
    """Some rows of `base`, which are at hand."""

    def __init__(self, base: Source, block: Block) -> None:
        self.base, self.block = base, block
        self.names, self.flavor, self.n_rows = base.names, base.flavor, len(block)
        self.paths = base.paths

    def gather(self, names: Sequence[str], purpose: str = "This method") -> Block:
        held = self.block.columns
        if absent := [name for name in names if name not in held]:
            raise DataError(f"A group's fit keeps only its own columns, and not {absent[0]!r}.")
        return replace(self.block, columns={name: held[name] for name in names})

    def blocks(self, names: Sequence[str], block_rows: int) -> Iterator[Block]:
        return split(self.gather(names), block_rows)

    def sample(self, names: Sequence[str]) -> Block:
        return thinned(self.gather(names))

    def in_memory(self, names: Sequence[str]) -> bool:
        return True

    def is_date(self, name: str) -> bool:
        return self.base.is_date(name)

    def has(self, name: str) -> bool:
        return self.base.has(name)

    def resolve(self, name: str) -> str:
        return self.base.resolve(name)


@dataclass(frozen=True)
class Batch:
    """Consecutive groups, of which the j-th has the rows starts[j] to starts[j + 1] of `block`."""

    first: int
    starts: Indices
    block: Block

    def __len__(self) -> int:
        return len(self.starts) - 1

    def part(self, begin: int, end: int) -> "Batch":
        starts = self.starts[begin : end + 1]
        return Batch(self.first + begin, starts - starts[0], self.block[starts[0] : starts[-1]])


class Grouping:
    """`keys` are the groups' values in their natural order; a row that has none is in no group."""

    def __init__(self, source: Source, by: str, names: Sequence[str]) -> None:
        self.source, self.by, self.names = source, by, list(dict.fromkeys([*names, by]))
        self.in_memory = source.in_memory(self.names)

        def count(block: Block) -> tuple[GroupSums, int]:
            column = block.columns[by]
            absent = missing(column)
            codes, keys = group_codes(column[~absent] if absent.any() else column)
            if len(keys) > MOST_GROUPS:
                raise _too_many(by)
            sizes = np.bincount(codes, minlength=len(keys)).astype(np.float64)
            return GroupSums([(keys, sizes[:, None])]), int(absent.sum())

        if self.in_memory:
            sums, self.ungrouped = count(source.gather([by]))
        else:
            sums, self.ungrouped = source.reduce(self.names, count)
        self._sorted, sizes = sums.merged()
        if not len(sizes):
            raise DataError(f"No row has a value of {by!r}, so there are no groups.")
        if len(sizes) > MOST_GROUPS:
            raise _too_many(by)
        if len(sizes) > max(_FEW_GROUPS, 0.9 * sizes.sum()):
            raise DataError(
                f"{by!r} has {len(sizes):,} values in {sizes.sum():,.0f} rows, so it looks like an "
                "identifier. Give a column whose groups have several rows each."
            )
        self.example = source.sample(self.names).columns[by]
        order = _natural_order(self._sorted, self.example)
        self._rank = np.argsort(order)
        self.keys, self.sizes = self._sorted[order], sizes[order, 0].astype(np.intp)

    def batches(self) -> Iterator[Batch | int]:
        """All groups in order. One that is too large for memory comes as its number."""
        room = settings.memory_mb * 10**6 // (16 * len(self.names) + 16)
        ends = np.cumsum(self.sizes)
        first = 0
        while first < len(ends):
            last = int(np.searchsorted(ends, ends[first] - self.sizes[first] + room, "right"))
            last = len(ends) if self.in_memory else last
            yield self._batch(first, last) if last > first else first
            first = max(last, first + 1)

    def _batch(self, first: int, last: int) -> Batch:
        by, keys, rank = self.by, self._sorted, self._rank

        def chosen(block: Block) -> tuple[list[Block], list[Indices]]:
            groups = _group_numbers(block.columns[by], keys, rank)
            wanted = (groups >= first) & (groups < last)
            return ([block], [groups]) if wanted.all() else ([block[wanted]], [groups[wanted]])

        if self.in_memory:
            blocks, numbers = chosen(self.source.gather(self.names))
        else:
            blocks, numbers = self.source.reduce(self.names, chosen)
        block, groups = join_blocks(blocks), np.concatenate(numbers) - first
        if (groups[1:] < groups[:-1]).any():
            narrow = groups.astype(np.min_scalar_type(last - first))  # NumPy then sorts by radix
            block = block[np.argsort(narrow, kind="stable")]
        return Batch(first, np.append(0, np.cumsum(self.sizes[first:last])), block)

    def view(self, group: int) -> Source:
        """One group as a stream, in which the other rows count for nothing."""
        by, keys, rank = self.by, self._sorted, self._rank

        def alone(block: Block) -> Block:
            return block.recounted((_group_numbers(block.columns[by], keys, rank) == group) * 1.0)

        return self.source.amended(alone, [by])

    def alone(self, group: int) -> Source:
        """One group as a table of its own, whose rows are numbered afresh if they fit in memory."""
        if (
            not self.in_memory
            and 16 * self.sizes[group] * len(self.names) > settings.memory_mb * 1e6
        ):
            return self.view(group)
        block = self._batch(group, group + 1).block
        own = Subset(self.source, replace(block, span=range(len(block))))
        if self.source.index is not None:
            own.index = self.source.index[block.numbers]
        own.notes = (
            f"This is one group of {self.by}. Row numbers and `data` mean its rows alone.",
        )
        return own


def hiding(source: Source, name: str) -> Source:
    """A view in which a formula's dot does not reach `name`."""
    view, own = Amended(source, lambda block: block, ()), source.resolve(name)
    view.names = tuple(other for other in source.names if other != own)
    return view


def _too_many(by: str) -> DataError:
    return DataError(f"{by!r} has over {MOST_GROUPS:,} values. Give a column with fewer groups.")


def _natural_order(keys: NDArray[Any], example: Column) -> Indices:
    if not isinstance(example, Labels):
        return np.arange(len(keys))
    declared = {level: at for at, level in enumerate(example.levels) if example.ordered}
    places = [(declared.get(key, len(declared)), level_order(key)) for key in keys.tolist()]
    return np.array(sorted(range(len(places)), key=places.__getitem__))


def _group_numbers(column: Column, keys: NDArray[Any], rank: Indices) -> Indices:
    """-1 where the value is missing."""
    absent = missing(column)
    codes, present = group_codes(column[~absent] if absent.any() else column)
    numbers = np.full(len(column), -1)
    numbers[~absent] = rank[np.searchsorted(keys, present).clip(max=len(keys) - 1)][codes]
    return numbers
