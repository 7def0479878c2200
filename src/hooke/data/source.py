"""A source of row blocks that can be read again, and the pass: a map and a merge."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Literal, TypeVar

import numpy as np

from hooke.data.columns import Block, join_blocks
from hooke.data.oddities import oddities
from hooke.errors import DataError, suggestion
from hooke.lazy import lazy
from hooke.numeric.arrays import Array
from hooke.numeric.threads import ordered_map
from hooke.settings import settings

T = TypeVar("T")
Flavor = Literal["pandas", "polars"]

BLOCK_ROWS = 65_536
SAMPLE_ROWS = 2_048


def add(left: Any, right: Any) -> Any:
    """The usual merge: tuples add part by part, and None stands for nothing."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        return getattr(type(left), "_make", tuple)(map(add, left, right))
    return left + right


def split(block: Block, block_rows: int) -> Iterator[Block]:
    for start in range(0, max(len(block), 1), block_rows):
        yield block[start : start + block_rows]


def thinned(block: Block) -> Block:
    """About SAMPLE_ROWS rows, copied. An odd step does not fall in with data that alternates."""
    step = -(-len(block) // SAMPLE_ROWS) | 1
    return block if step == 1 else block[np.arange(0, len(block), step)]


class Source(ABC):
    """A table. A pass names the columns it needs, and always meets one block or more."""

    names: tuple[str, ...]
    flavor: Flavor = "polars"  # the kind of table that results come back as
    index: Any = None  # pandas' labels for the rows
    n_rows: int | None = None  # None until counting them is free
    notes: tuple[str, ...] = ()  # what a reader left out, such as a title or a row of totals
    left_out: tuple[int, ...] = ()  # the rows that hk.without took, from 1
    paths: tuple[str, ...] = ()  # the files behind it, which no output may replace

    @abstractmethod
    def blocks(self, names: Sequence[str], block_rows: int) -> Iterator[Block]:
        """The rows in order, at most `block_rows` at a time."""

    @abstractmethod
    def sample(self, names: Sequence[str]) -> Block:
        """About SAMPLE_ROWS rows, cheaply: good for scales and starts, never for answers."""

    @abstractmethod
    def is_date(self, name: str) -> bool:
        """Whether the column's numbers are days since 1970-01-01."""

    def remarks(self, names: Sequence[str]) -> list[str]:
        """What a summary of a fit to these columns should say about the data."""
        names = [name for name in dict.fromkeys(names) if self.has(name)]
        columns = self.gather(names).columns.items() if self.in_memory(names) else ()
        return [*self.notes, *oddities(columns)]

    def fewest_labels(self, name: str) -> int:
        """A lower bound on a column's different labels, from a glance at a long table."""
        return 0

    @property
    def can_travel(self) -> bool:
        """Whether a copy on another machine would have the rows."""
        return True

    def in_memory(self, names: Sequence[str]) -> bool:
        """Whether these columns are at hand, so that `gather` is cheap."""
        return False

    def gather(self, names: Sequence[str], purpose: str = "This method") -> Block:
        """All rows at once. A source too large for that refuses, in the name of `purpose`."""
        return join_blocks(list(self.blocks(names, BLOCK_ROWS)))

    def map(
        self, names: Sequence[str], work: Callable[[Block], T], block_rows: int = BLOCK_ROWS
    ) -> Iterator[T]:
        """`work` on each block, in order. It may run on other threads or other machines."""
        return ordered_map(work, self.blocks(names, settings.block_rows or block_rows))

    def reduce(
        self,
        names: Sequence[str],
        work: Callable[[Block], T],
        merge: Callable[[T, T], T] = add,
        block_rows: int = BLOCK_ROWS,
    ) -> T:
        """One pass. `merge` must be associative, and may overwrite its left argument."""
        return reduce(merge, self.map(names, work, block_rows))

    @lazy
    def _known(self) -> frozenset[str]:
        return frozenset(self.names)

    def has(self, name: str) -> bool:
        """Whether `name` stands for a column."""
        return name in self._known

    def resolve(self, name: str) -> str:
        """The entry of `names` that `name` stands for. Passes accept either spelling."""
        if not isinstance(name, str):
            raise DataError(f"Give a column's name as text, not a {type(name).__name__}.")
        if not self.has(name):
            raise DataError(f"The data has no column {name!r}. {suggestion(name, self.names)}")
        return name

    def amended(self, change: Callable[[Block], Block], needs: Sequence[str] = ()) -> "Source":
        """A view whose blocks go through `change`, which may read the columns in `needs`."""
        return Amended(self, change, tuple(needs))

    def recounted(self, counts: Array) -> "Source":
        """A view in which row i counts `counts[i]` times; 0 leaves it out."""
        counts = np.asarray(counts, dtype=np.float64)
        return self.amended(lambda block: block.recounted(counts[block.numbers]))

    def with_response(self, response: Array) -> "Source":
        """A view in which `response[i]` is the value of the formula's left side in row i."""
        return self.amended(lambda block: replace(block, response=response[block.numbers]))


class Amended(Source):
    def __init__(self, base: Source, change: Callable[[Block], Block], needs: tuple[str, ...]):
        self.base, self.change, self.needs = base, change, needs
        self.names, self.flavor, self.n_rows = base.names, base.flavor, base.n_rows
        self.notes, self.paths, self.index = base.notes, base.paths, base.index
        self.left_out = base.left_out

    def _all(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*names, *self.needs)))

    def _after_change(self, work: Callable[[Block], T]) -> Callable[[Block], T]:
        change = self.change  # not self, which would take the base to a cluster's workers
        return lambda block: work(change(block))

    def blocks(self, names: Sequence[str], block_rows: int) -> Iterator[Block]:
        return map(self.change, self.base.blocks(self._all(names), block_rows))

    def sample(self, names: Sequence[str]) -> Block:
        return self.change(self.base.sample(self._all(names)))

    def gather(self, names: Sequence[str], purpose: str = "This method") -> Block:
        return self.change(self.base.gather(self._all(names), purpose))

    def map(
        self, names: Sequence[str], work: Callable[[Block], T], block_rows: int = BLOCK_ROWS
    ) -> Iterator[T]:
        return self.base.map(self._all(names), self._after_change(work), block_rows)

    def reduce(
        self,
        names: Sequence[str],
        work: Callable[[Block], T],
        merge: Callable[[T, T], T] = add,
        block_rows: int = BLOCK_ROWS,
    ) -> T:
        return self.base.reduce(self._all(names), self._after_change(work), merge, block_rows)

    def in_memory(self, names: Sequence[str]) -> bool:
        return self.base.in_memory(self._all(names))

    @property
    def can_travel(self) -> bool:
        return self.base.can_travel

    def remarks(self, names: Sequence[str]) -> list[str]:
        return self.base.remarks(names)

    def is_date(self, name: str) -> bool:
        return self.base.is_date(name)

    def has(self, name: str) -> bool:
        return self.base.has(name)

    def resolve(self, name: str) -> str:
        return self.base.resolve(name)
