"""Tables that are already in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from hooke.data.columns import Block, Column
from hooke.data.convert import (
    COPIED_ROWS,
    OPENING_ROWS,
    Chunked,
    is_from,
    opening_labels,
    to_column,
)
from hooke.data.source import SAMPLE_ROWS, Flavor, Source, T
from hooke.errors import DataError


class MemorySource(Source):
    """Converts a column when it is first needed, and hands out views of it."""

    n_rows: int

    def __init__(
        self,
        names: Sequence[str],
        fetch: Callable[[str], Any],
        n_rows: int,
        flavor: Flavor,
        index: Any = None,
    ) -> None:
        self.names, self.n_rows, self.flavor = tuple(names), n_rows, flavor
        self._fetch, self.index = fetch, index
        self._converted: dict[str, tuple[Column | Chunked, bool]] = {}

    def _column(self, name: str) -> tuple[Column | Chunked, bool]:
        if name not in self._converted:
            column, dated = to_column(name, self._fetch(self.resolve(name)))
            if len(column) != self.n_rows:
                raise DataError(
                    f"Column {name!r} has {len(column):,} values, but {self.names[0]!r} has "
                    f"{self.n_rows:,}. Give every column one value for each row."
                )
            self._converted[name] = column, dated
        return self._converted[name]

    def _block(self, names: Sequence[str], rows: slice) -> Block:
        columns = {name: self._column(name)[0][rows] for name in names}
        return Block(columns, range(self.n_rows)[rows])

    def blocks(self, names: Sequence[str], block_rows: int) -> Iterator[Block]:
        for start in range(0, max(self.n_rows, 1), block_rows):
            yield self._block(names, slice(start, start + block_rows))

    def sample(self, names: Sequence[str]) -> Block:
        # An odd step does not fall in with data that alternates.
        step = max(-(-self.n_rows // SAMPLE_ROWS), 1) | 1
        return self._block(names, slice(None, None, step))

    def gather(self, names: Sequence[str], purpose: str = "This method") -> Block:
        return self._block(names, slice(None))

    def remarks(self, names: Sequence[str]) -> list[str]:
        """A column in several chunks must be copied, so a first look takes only one such."""
        names = [name for name in dict.fromkeys(names) if self.has(name)]
        spared = [name for name in names if isinstance(self._column(name)[0], Chunked)][1:]
        if spared and not super().remarks([name for name in names if name not in spared]):
            return []
        return super().remarks(names)

    def fewest_labels(self, name: str) -> int:
        if self.n_rows < 10 * OPENING_ROWS or name in self._converted:
            return 0
        return opening_labels(name, self._fetch(self.resolve(name)))

    def in_memory(self, names: Sequence[str]) -> bool:
        return True

    def is_date(self, name: str) -> bool:
        return self._column(name)[1]


def from_mapping(columns: Mapping[Any, Any]) -> MemorySource:
    held = {str(name): values for name, values in columns.items()}
    if not held:
        raise DataError('The data has no columns. Give a table, such as {"x": [1, 2, 3]}.')
    for name, values in held.items():
        if (
            isinstance(values, str)
            or not hasattr(values, "__len__")
            or not getattr(values, "ndim", 1)
        ):
            raise DataError(
                f"Column {name!r} is a single value. Give a list, such as [{values!r}]."
            )
    series = [(name, v) for name, v in held.items() if is_from("pandas", "Series", v)]
    for name, values in series[1:]:
        beside(series[0][1], repr(name), values, repr(series[0][0]))
    n_rows, index = len(next(iter(held.values()))), series[0][1].index if series else None
    return MemorySource(list(held), held.__getitem__, n_rows, "polars", index)


def beside(rows: Any, name: str, values: T, owner: str = "the data") -> T:
    """`values`, unless pandas would pair them with `rows` otherwise than by position."""
    ours: Any
    theirs: Any
    ours, theirs = getattr(rows, "index", None), getattr(values, "index", None)
    if (
        is_from("pandas", "Index", ours)
        and is_from("pandas", "Index", theirs)
        and ours.shape == theirs.shape
        and ours.nlevels == theirs.nlevels
        and not ours.equals(theirs)
        and ours.isin(theirs).any()
    ):
        raise DataError(
            f"The indexes of {owner} and {name} hold the same labels in different orders or "
            "places. Put them in one DataFrame to pair them by index, or use .to_numpy() for "
            "position."
        )
    return values


def from_pandas(frame: Any) -> MemorySource:
    if frame.size <= COPIED_ROWS and set(frame.dtypes.values) == {np.dtype(np.float64)}:
        # One small copy takes less time than pandas needs to hand out a column or two.
        columns = dict(zip(map(str, frame.columns.tolist()), frame.values.T.copy(), strict=True))
        if len(columns) == frame.shape[1]:
            return MemorySource(
                list(columns), columns.__getitem__, len(frame), "pandas", frame.index
            )
    held = frame.copy(deep=False)  # under copy-on-write, later edits then leave our columns alone
    labels = {str(label): label for label in held.columns.tolist()}
    return MemorySource(
        list(labels), partial(_series, held, labels), len(held), "pandas", held.index
    )


def _series(frame: Any, labels: Mapping[str, Any], name: str) -> Any:
    series = frame[labels[name]]
    if series.ndim != 1:
        raise DataError(f"Several columns are called {name!r}. Give each its own name.")
    return series


def from_polars(frame: Any) -> MemorySource:
    held = frame.clone()
    return MemorySource(held.columns, held.get_column, held.height, "polars")


def from_block(block: Block) -> MemorySource:
    """Columns that are already converted, with their rows numbered afresh."""
    source = MemorySource(list(block.columns), block.columns.__getitem__, len(block), "polars")
    source._converted = {name: (column, False) for name, column in block.columns.items()}
    return source
