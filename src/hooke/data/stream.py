"""A stored table as a source: kept in memory if the needed columns fit, else read on each pass."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from hooke.data.columns import Block, Column, concatenate, join_blocks
from hooke.data.convert import opening_labels
from hooke.data.oddities import near_duplicates, oddities
from hooke.data.progress import progress_bar
from hooke.data.source import BLOCK_ROWS, Source, T, add, split, thinned
from hooke.data.spelling import Style
from hooke.data.survey import (
    Survey,
    Verdict,
    size_in_memory,
    survey,
    text_columns,
    text_verdict,
    to_block,
    verdict,
    whole_column,
)
from hooke.data.tables import Loaded, Piece, Stored, stamps
from hooke.data.words import folded
from hooke.errors import DataError, listing, suggestion
from hooke.lazy import lazy
from hooke.numeric.threads import ordered_map
from hooke.settings import settings

_SAMPLED_PIECES = 16


@dataclass(frozen=True)
class Loader:
    """Makes a piece into a block. It is small, since it travels to a cluster's workers."""

    verdicts: dict[str, Verdict]
    spellings: dict[str, str]  # each name as it was asked for, and as the table has it

    def __call__(self, piece: Piece, start: int, rows: int) -> Block:
        loaded = piece.load(list(self.verdicts), text_columns(self.verdicts))
        if loaded.rows != rows:
            raise changed("The data")
        block = to_block(loaded, self.verdicts, start)
        return replace(block, columns={a: block.columns[b] for a, b in self.spellings.items()})


def changed(label: str) -> DataError:
    return DataError(f"{label} changed after it was first read. Fit again once it is complete.")


def _budget() -> int:
    return settings.memory_mb * 10**6


class StreamSource(Source):
    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self.names, self.flavor, self.n_rows = stored.names, stored.flavor, stored.n_rows
        self.notes, self.paths = stored.notes, stored.paths
        self._stamps = stamps(stored.paths)
        self._verdicts = {name: Verdict() for name in self.names if stored.is_typed(name)}
        self._sizes: list[int] = []
        self._kept: dict[str, Column] = {}
        self._samples: dict[tuple[str, ...], Block] = {}

    @lazy
    def _spellings(self) -> dict[str, list[str]]:
        """A file's headers answer to any case and spacing, and without their units."""
        whole: dict[str, list[str]] = {}
        bare: dict[str, list[str]] = {}
        for name in self.names if self.stored.paths else ():
            whole.setdefault(folded(name), []).append(name)
            bare.setdefault(folded(re.sub(r"[(\[].*[)\]]$", "", name)), []).append(name)
        return bare | whole

    def has(self, name: str) -> bool:
        return super().has(name) or folded(name) in self._spellings

    def resolve(self, name: str) -> str:
        if not isinstance(name, str) or super().has(name):
            return super().resolve(name)
        matches = self._spellings.get(folded(name), [])
        if len(matches) > 1:
            raise DataError(
                f"{name!r} could be any of the columns {listing(map(repr, matches))}, which differ "
                "only by case, spaces or units. Spell one of them exactly."
            )
        if not matches:
            hints = [suggestion(name, self.names), *self.stored.notes]
            if any(note.startswith("Skipped") for note in hints):
                hints.append(
                    "If the header is misjudged, skip= (--skip) counts the lines above it."
                )
            raise DataError(f"The data has no column {name!r}. {' '.join(hints)}")
        return matches[0]

    def _own(self, names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(map(self.resolve, names)))

    @property
    def can_travel(self) -> bool:
        return bool(self._kept)

    def check_unchanged(self) -> None:
        if stamps(self.stored.paths) != self._stamps:
            raise changed(self.stored.label)

    def _survey(
        self, names: list[str], as_text: frozenset[str], style: Style | None, room: float
    ) -> tuple[Survey, list[Loaded] | None]:
        """Also gives the pieces as they loaded, if they fit in `room` bytes."""

        def look(piece: Piece) -> tuple[Survey, Loaded]:
            loaded = piece.load(names, as_text)
            return survey(loaded, style), loaded

        held: list[Loaded] | None = []
        total = None
        self.check_unchanged()
        with progress_bar(f"Reading {self.stored.label}", self.n_rows) as advance:
            for found, loaded in ordered_map(look, self.stored.pieces(names)):
                total = add(total, found)
                room -= size_in_memory(loaded.columns)
                if room < 0:
                    held = None
                elif held is not None:
                    held.append(loaded)
                advance(loaded.rows)
        self.check_unchanged()
        assert total is not None
        return total, held

    def settle(self, names: list[str], room: float) -> tuple[list[Verdict], list[Loaded] | None]:
        """Find these columns' types and count the rows."""
        style = self.stored.style
        found, held = self._survey(names, frozenset(), style, room)
        if self.n_rows not in (None, sum(found.sizes)):
            raise changed(self.stored.label)
        verdicts = {n: verdict(n, e, style) for n, e in zip(names, found.evidence, strict=True)}
        if texts := [name for name in names if verdicts[name] is None]:
            again, reloaded = self._survey(texts, frozenset(texts), None, room if held else -1)
            verdicts |= {n: text_verdict(n, e) for n, e in zip(texts, again.evidence, strict=True)}
            held = held if reloaded and again.sizes == found.sizes else None
            for old, new in zip(held or (), reloaded or (), strict=False):
                for name, series in zip(texts, new.columns, strict=True):
                    old.columns[names.index(name)] = series
        self._sizes, self.n_rows = found.sizes, sum(found.sizes)
        self.notes = tuple(dict.fromkeys(self.notes + found.notes))
        settled = {name: one for name, one in verdicts.items() if one is not None}
        self._verdicts = self._verdicts | settled
        return list(settled.values()), held

    def _fits(self, columns: int) -> bool:
        return 8 * (self.n_rows or 0) * columns <= _budget()

    def _at_hand(self, names: Sequence[str]) -> Block | None:
        """All the rows of these columns, or None if they are too large to keep."""
        own, kept = self._own(names), self._kept
        if self.n_rows is None or not all(name in kept for name in own):
            if not self._fits(len({*kept, *own})) and self._fits(len(own)):
                kept = self._kept = {name: kept[name] for name in own if name in kept}
            absent = [name for name in own if name not in kept]
            kept = kept | self._read(absent, len(own))
            if not all(name in kept for name in own):
                return None
            self._kept = kept
        return Block({name: kept[self.resolve(name)] for name in names}, range(self.n_rows or 0))

    def _read(self, names: list[str], needed: int) -> dict[str, Column]:
        """These columns whole, or nothing if `needed` columns do not fit."""
        fits, held = self._fits(needed), None
        if fits or not all(name in self._verdicts for name in names):
            held = self.settle(names, _budget() if fits else -1)[1]
        if not self._fits(needed):
            return {}
        if held is None:  # as text they were too large, but as numbers and codes they are not
            parts = [dict(b.columns) for b in self._pass(names, lambda block: [block[:]], add)]
            return {name: concatenate([part.pop(name) for part in parts]) for name in names}
        series = {name: [piece.columns[at] for piece in held] for at, name in enumerate(names)}
        many = len(held) > 1
        del held  # so that the pieces of each column go as soon as it is joined

        def column(name: str) -> Column:
            return whole_column(name, series.pop(name), self._verdicts[name])

        return dict(zip(names, (ordered_map if many else map)(column, names), strict=True))

    def loader(self, names: Sequence[str]) -> Loader:
        verdicts = {n: replace(self._verdicts[n], levels=frozenset()) for n in self._own(names)}
        return Loader(verdicts, {name: self.resolve(name) for name in names})

    def placed(self, pieces: Iterable[Any], counted: list[int]) -> Iterator[tuple[Any, int, int]]:
        """Each piece with its first row's number and its count of rows."""
        self.check_unchanged()
        start = 0
        sizes = iter(counted)
        for piece in pieces:
            rows = piece.rows if isinstance(piece, Piece) else None
            rows = next(sizes, -1) if rows is None else rows
            yield piece, start, rows
            start += rows
        if start != self.n_rows:
            raise changed(self.stored.label)

    def _each_piece(
        self, names: Sequence[str], work: Callable[[Block], T], stride: int = 1
    ) -> Iterator[T]:
        """`work` on the block of each piece, or of one that holds rows in each `stride` rows."""
        load = self.loader(names)
        placed = self.placed(self.stored.pieces(self._own(names)), self._sizes)
        try:
            yield from ordered_map(lambda at: work(load(*at)), spaced(placed, stride))
        finally:
            self.check_unchanged()  # also explains an error in a piece

    def _pass(
        self, names: Sequence[str], work: Callable[[Block], T], merge: Callable[[T, T], T]
    ) -> T:
        with progress_bar(f"Reading {self.stored.label}", self.n_rows) as advance:

            def outcomes() -> Iterator[T]:
                for rows, outcome in self._each_piece(names, lambda b: (len(b), work(b))):
                    advance(rows)
                    yield outcome

            return reduce(merge, outcomes())

    def in_memory(self, names: Sequence[str]) -> bool:
        return self._at_hand(names) is not None

    def blocks(self, names: Sequence[str], block_rows: int) -> Iterator[Block]:
        whole = self._at_hand(names)
        for block in self._each_piece(names, lambda block: block) if whole is None else [whole]:
            yield from split(block, block_rows)

    def map(
        self, names: Sequence[str], work: Callable[[Block], T], block_rows: int = BLOCK_ROWS
    ) -> Iterator[T]:
        if self.in_memory(names):
            return super().map(names, work, block_rows)
        rows = settings.block_rows or block_rows
        lists = self._each_piece(names, lambda block: list(map(work, split(block, rows))))
        return (outcome for outcomes in lists for outcome in outcomes)

    def reduce(
        self,
        names: Sequence[str],
        work: Callable[[Block], T],
        merge: Callable[[T, T], T] = add,
        block_rows: int = BLOCK_ROWS,
    ) -> T:
        if self.in_memory(names):
            return super().reduce(names, work, merge, block_rows)
        summarize = partial(_summarized, work, merge, settings.block_rows or block_rows)
        return self._pass(names, summarize, merge)

    def gather(self, names: Sequence[str], purpose: str = "This method") -> Block:
        whole = self._at_hand(names)
        if whole is not None:
            return whole
        megabytes = 8 * (self.n_rows or 0) * len(self._own(names)) // 10**6 + 1
        if megabytes <= max(settings.memory_mb, 1):
            whole = join_blocks(list(self._each_piece(names, lambda block: block[:])))
            return replace(whole, span=range(len(whole)))
        raise DataError(
            f"{purpose} needs all {self.n_rows:,} rows in memory, about {megabytes:,} MB, and the "
            f"limit is {settings.memory_mb:,} MB. Use fewer rows, or raise the limit with "
            f"hooke.configure(memory_mb={megabytes}) or --memory-mb {megabytes}."
        )

    def sample(self, names: Sequence[str]) -> Block:
        whole = self._at_hand(names)
        if whole is not None:
            return thinned(whole)
        if tuple(names) not in self._samples:
            stride = max((self.n_rows or 0) // _SAMPLED_PIECES, 1)
            blocks = list(self._each_piece(names, thinned, stride))
            self._samples[tuple(names)] = thinned(join_blocks(blocks))
        return self._samples[tuple(names)]

    def is_date(self, name: str) -> bool:
        name = self.resolve(name)
        known = self.stored.is_date(name)
        if known is None and name not in self._verdicts:
            self._at_hand([name])
        return self._verdicts[name].is_date if known is None else known

    def fewest_labels(self, name: str) -> int:
        name = self.resolve(name)
        piece = None if name in self._verdicts else self.stored.opening(name)
        return opening_labels(name, piece.load([name], frozenset()).columns[0]) if piece else 0

    def remarks_so_far(self) -> list[str]:
        """On the file, and on whichever columns have been read."""
        streamed = (name for name in self._verdicts if name not in self._kept)
        alike = [r for name in streamed for r in near_duplicates(name, self._verdicts[name].levels)]
        return [*self.notes, *oddities(self._kept.items()), *alike]

    def remarks(self, names: Sequence[str]) -> list[str]:
        names = [name for name in dict.fromkeys(names) if self.has(name)]
        remarks = super().remarks(names)
        if not self.in_memory(names):
            for name in self._own(names):
                remarks += near_duplicates(name, self._verdicts[name].levels)
        # A short name may have been meant as a parameter or a constant.
        loose = [name for name in names if len(name) < 3 and name != self.resolve(name)]
        return remarks + [f"Took {name!r} for the column {self.resolve(name)!r}." for name in loose]


def _summarized(
    work: Callable[[Block], T], merge: Callable[[T, T], T], block_rows: int, block: Block
) -> T:
    return reduce(merge, map(work, split(block, block_rows)))


def spaced(placed: Iterable[tuple[Any, int, int]], stride: int) -> Iterator[tuple[Any, int, int]]:
    """The pieces that hold a row whose number is a multiple of `stride`; of no rows, just one."""
    piece, start, rows = None, 0, 0
    for piece, start, rows in placed:
        if -start % stride < rows:
            yield piece, start, rows
    if start + rows == 0:
        yield piece, 0, 0
