"""A stored table is a run of pieces, each of which loads by itself on any thread or machine."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl

from hooke.data.convert import OPENING_ROWS
from hooke.data.source import Flavor
from hooke.data.spelling import Style
from hooke.errors import DataError

_PIECE_CELLS = 1 << 22


@dataclass(frozen=True)
class Loaded:
    columns: list[Any]  # a series for each name asked for; text is a Polars string series
    rows: int
    notes: tuple[str, ...] = ()


class Piece(ABC):
    rows: int | None = None  # if it is known without loading

    @abstractmethod
    def load(self, names: Sequence[str], as_text: frozenset[str]) -> Loaded: ...


class Stored(ABC):
    names: tuple[str, ...]
    label: str = "The data"
    flavor: Flavor = "polars"
    n_rows: int | None = None
    notes: tuple[str, ...] = ()
    style: Style | None = None  # for text that people wrote
    paths: tuple[str, ...] = ()
    spooled = False  # from a pipe, to a file that only this machine has

    @abstractmethod
    def pieces(self, names: Sequence[str]) -> Iterator[Piece]:
        """One or more, and the same ones each time unless they know their own rows."""

    def portable_pieces(self, names: Sequence[str]) -> list[Any]:
        """Pieces that hold no rows yet, for a cluster's workers."""
        return list(self.pieces(names))

    def is_typed(self, name: str) -> bool:
        """Whether the column's type is known without reading it."""
        return False

    def opening(self, name: str) -> Piece | None:
        """The first rows, if they are cheap to read and the column may be an identifier."""
        return None

    @abstractmethod
    def is_date(self, name: str) -> bool | None:
        """None if only reading the column can tell."""


def stamps(paths: Sequence[str]) -> list[tuple[int, int] | None]:
    """What changes when the files do."""

    def stamp(path: str) -> tuple[int, int] | None:
        try:
            status = os.stat(path)
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    return list(map(stamp, paths))


@contextmanager
def reading(label: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"Cannot read {label}: {error.strerror or error}.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(f"Cannot read {label}: {str(error).splitlines()[0]}") from None


def joined(parts: Sequence[pl.Series]) -> pl.Series:
    """One after another, without a copy unless their types differ."""
    if len(parts) == 1:
        return parts[0]
    if all(part.dtype == parts[0].dtype for part in parts):
        return pl.concat(parts, rechunk=False)
    return pl.concat([part.to_frame("") for part in parts], how="vertical_relaxed").to_series()


def _from_frame(frame: pl.DataFrame, rows: int, as_text: frozenset[str]) -> Loaded:
    return Loaded([s.cast(pl.String) if s.name in as_text else s for s in frame], rows)


def _piece_rows(names: Sequence[str]) -> int:
    """A power of two, which tends to fall in with Parquet's row groups."""
    return 1 << min(max((_PIECE_CELLS // max(len(names), 1)).bit_length(), 10), 20)


@dataclass
class _Batch(Piece):
    frame: pl.DataFrame
    rows: int

    def load(self, names: Sequence[str], as_text: frozenset[str]) -> Loaded:
        return _from_frame(self.frame[list(names)], self.rows, as_text)


class Query(Stored):
    """A Polars LazyFrame."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        self.frame = frame
        with reading("the LazyFrame"):
            self.schema = frame.collect_schema()
        self.names = tuple(self.schema)

    def pieces(self, names: Sequence[str]) -> Iterator[Piece]:
        chosen = self.frame.select(pl.nth([self.names.index(name) for name in names] or [0]))
        with reading("the LazyFrame"):
            yield _Batch(chosen.clear().collect(), 0)
            for frame in chosen.collect_batches(chunk_size=_piece_rows(names) // 4):
                yield _Batch(frame, frame.height)

    def is_typed(self, name: str) -> bool:
        return self.schema[name] != pl.String

    def is_date(self, name: str) -> bool | None:
        return self.schema[name] in (pl.Date, pl.Datetime) if self.is_typed(name) else None


def _scan_parquet(path: str, hive: bool) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=hive)


@dataclass
class _Slice(Piece):
    path: str
    hive: bool
    start: int
    rows: int

    def load(self, names: Sequence[str], as_text: frozenset[str]) -> Loaded:
        if not names:
            return Loaded([], self.rows)
        with reading(self.path):
            file = _scan_parquet(self.path, self.hive)
            frame = file.select(pl.selectors.by_name(names)).slice(self.start, self.rows).collect()
        return _from_frame(frame[list(names)], frame.height, as_text)


class Parquet(Query):
    """With `hive`, a folder called year=2026 gives its files a column."""

    def __init__(self, paths: Sequence[str], label: str, hive: bool) -> None:
        self.paths, self.label, self.hive = tuple(paths), label, hive
        self.sizes: list[int] = []
        self.mixed: set[str] = set()
        for path in paths:
            with reading(path):
                file = _scan_parquet(path, hive)
                schema = file.collect_schema()
                self.sizes.append(file.select(pl.len()).collect().item())
            if path == paths[0]:
                self.schema, self.names = schema, tuple(schema)
            check_same_columns(self.names, schema, paths[0], path)
            self.mixed |= {name for name in schema if schema[name] != self.schema[name]}
        self.n_rows = sum(self.sizes)

    def pieces(self, names: Sequence[str]) -> Iterator[Piece]:
        step = _piece_rows(names)
        for path, size in zip(self.paths, self.sizes, strict=True):
            for start in range(0, max(size, 1), step):
                yield _Slice(path, self.hive, start, min(step, size - start))

    def opening(self, name: str) -> Piece | None:
        long = self.sizes[0] >= 10 * OPENING_ROWS
        return _Slice(self.paths[0], self.hive, 0, OPENING_ROWS) if long else None

    def is_typed(self, name: str) -> bool:
        return name not in self.mixed and super().is_typed(name)


def check_same_columns(first: Sequence[str], other: Any, first_path: str, path: str) -> None:
    for name in sorted(set(first) ^ set(other)):
        has, lacks = (first_path, path) if name in first else (path, first_path)
        raise DataError(
            f"{has} has a column {name!r}, and {lacks} does not. Files that are read together "
            "need the same columns."
        )
