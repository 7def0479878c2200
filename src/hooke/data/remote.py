"""Passes on a Dask cluster. Pieces load and merge on the workers, and only summaries travel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NoReturn, cast

import polars as pl

from hooke.data.cluster import Parcel, active_client, as_task, in_order
from hooke.data.columns import Block
from hooke.data.progress import progress_bar
from hooke.data.source import Source, T, add
from hooke.data.spelling import Style
from hooke.data.stream import Loader, StreamSource, spaced
from hooke.data.survey import Survey, survey
from hooke.data.tables import Loaded, Piece, Stored
from hooke.errors import DataError
from hooke.numeric.threads import ordered_map

_MERGED_AT_ONCE = 8


@dataclass
class _Partition(Piece):
    frame: Any

    def load(self, names: Sequence[str], as_text: frozenset[str]) -> Loaded:
        held = {str(label): series for label, series in self.frame.items()}
        return Loaded([_series(held[name], name in as_text) for name in names], len(self.frame))


def _series(series: Any, as_text: bool) -> Any:
    if series.dtype == object:
        series = series.infer_objects()
    if as_text or (series.dtype.kind in "OUST" and series.dtype.name != "category"):
        return pl.Series(series.astype("string[pyarrow]")).cast(pl.String)
    return series


class Partitions(Stored):
    """A Dask DataFrame."""

    label = "the Dask DataFrame"
    flavor = "pandas"

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.labels = {str(label): label for label in frame.columns}
        self.names = tuple(self.labels)
        if len(self.names) < len(frame.columns):
            raise DataError("Several columns have the same name. Give each its own.")

    def pieces(self, names: Sequence[str]) -> Iterator[Piece]:
        return (piece.compute() for piece in self.portable_pieces(names))

    def portable_pieces(self, names: Sequence[str]) -> list[Any]:
        from dask.delayed import delayed

        # Dask joins small partitions when few columns are read, so pieces differ with `names`.
        chosen = self.frame[[self.labels[name] for name in names or self.names[:1]]]
        return [delayed(_Partition)(partition) for partition in chosen.to_delayed()]

    def is_date(self, name: str) -> bool | None:
        dtype = self.frame.dtypes[self.labels[name]]
        return None if dtype.kind in "OUST" and dtype.name != "category" else dtype.kind == "M"


def _look(names: list[str], as_text: frozenset[str], style: Style | None, piece: Piece) -> Survey:
    return survey(piece.load(names, as_text), style)


def _visit(load: Loader, work: Callable[[Block], T], piece: Piece, start: int, rows: int) -> T:
    return work(load(piece, start, rows))


def _merge_all(merge: Callable[[T, T], T], *summaries: T) -> T:
    """The first is copied, since `merge` may overwrite it and Dask may need it again."""
    return reduce(merge, summaries[1:], deepcopy(summaries[0]))


def _tasks_of(function: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> list[Any]:
    """A Dask task for each tuple of arguments. The function enters the graph only once."""
    from dask.delayed import delayed

    shared = delayed(Parcel(function), pure=False, traverse=False)
    call = delayed(as_task, pure=False)
    return [
        call(shared, delayed(piece, pure=False, traverse=False), *rest)
        for piece, *rest in arguments
    ]


class _Absent(Source):
    """What a copy of a fit has in place of its data on a cluster."""

    def __init__(self, names: tuple[str, ...], n_rows: int | None) -> None:
        self.names, self.n_rows = names, n_rows

    def blocks(self, *_: Any, **__: Any) -> NoReturn:
        raise DataError("This is a copy of a fit, without its data on the cluster. Fit again.")

    sample = is_date = blocks


class ClusterSource(StreamSource):
    """Runs on the active client's workers, or on Dask's own threads if there is none."""

    def __init__(self, stored: Stored) -> None:
        super().__init__(stored)
        self._counted: dict[frozenset[str], tuple[list[Any], list[int]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A pass's work often refers to its fit, and so to this source, which need not travel."""
        return _Absent, (self.names, self.n_rows)

    def _merged(self, tasks: list[Any], merge: Callable[[T, T], T]) -> T:
        """A tree of merges, which keeps the order of the pieces."""
        from dask.delayed import delayed

        level, merge_all = tasks, delayed(Parcel(partial(_merge_all, merge)), pure=False)
        while len(level) > 1:
            starts = range(0, len(level), _MERGED_AT_ONCE)
            level = [merge_all(*level[at : at + _MERGED_AT_ONCE]) for at in starts]
        client = active_client()
        try:
            if client is None:
                return cast(T, level[0].compute())
            from distributed import as_completed

            total, *leaves = client.compute([level[0], *tasks])
            with progress_bar(f"Reading {self.stored.label}", len(leaves)) as advance:
                for leaf in as_completed(leaves):
                    if leaf.status == "error":
                        leaf.result()
                    advance(1)
            return cast(T, total.result())
        finally:
            self.check_unchanged()

    def _survey(
        self, names: list[str], as_text: frozenset[str], style: Style | None, room: float
    ) -> tuple[Survey, None]:
        pieces = self.stored.portable_pieces(names)
        look = partial(_look, names, as_text, style)
        found: Survey = self._merged(_tasks_of(look, zip(pieces)), add)
        self._counted[frozenset(names)] = pieces, found.sizes
        return found, None

    def _at_hand(self, names: Sequence[str]) -> None:
        own = self._own(names)
        known = self.n_rows is not None and all(name in self._verdicts for name in own)
        if not known or (self.stored.n_rows is None and self._pieces_with(own) is None):
            self.settle(own, -1)

    def _pieces_with(self, names: list[str]) -> tuple[list[Any], list[int]] | None:
        enough = [held for held in self._counted if held.issuperset(names)]
        return self._counted[min(enough, key=len)] if enough else None

    def _tasks(self, names: Sequence[str], work: Callable[[Block], T], stride: int) -> list[Any]:
        own = self._own(names)
        pieces, sizes = self._pieces_with(own) or (self.stored.portable_pieces(own), [])
        placed = spaced(self.placed(pieces, sizes), stride)
        return _tasks_of(partial(_visit, self.loader(names), work), placed)

    def _each_piece(
        self, names: Sequence[str], work: Callable[[Block], T], stride: int = 1
    ) -> Iterator[T]:
        tasks, client = self._tasks(names, work, stride), active_client()
        try:
            if client is None:
                yield from ordered_map(lambda task: task.compute(scheduler="sync"), tasks)
            else:
                yield from in_order(client, map(client.compute, tasks))
        finally:
            self.check_unchanged()

    def _pass(
        self, names: Sequence[str], work: Callable[[Block], T], merge: Callable[[T, T], T]
    ) -> T:
        return self._merged(self._tasks(names, work, 1), merge)
