"""A design together with its source: what a model runs its passes over."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hooke.data.columns import Block
from hooke.data.convert import COPIED_ROWS
from hooke.data.source import Source, add
from hooke.errors import DataError
from hooke.formula.design import BLOCK_CELLS, CHECKSUM_OFFSET, Design, Rows
from hooke.formula.learn import learn_design, no_rows
from hooke.formula.screening import Weighting
from hooke.formula.terms import Terms
from hooke.numeric.arrays import Array
from hooke.numeric.threads import ordered_map, quiet_blas
from hooke.settings import settings

T = TypeVar("T")

_KEPT_CELLS = 4_000_000  # a design this small is encoded once


class Tally(NamedTuple):
    """What a pass met. Tallies of blocks add."""

    n: float  # observations, with each row counted as often as it stands
    n_rows: int
    n_dropped: int
    log_precision: float  # the sum over observations, which a likelihood needs
    checksum: Array
    magnitude: Array  # the scale of each checksum's rounding error

    @classmethod
    def of(cls, rows: Rows) -> "Tally":
        counts = rows.counts
        logs: Any = 0.0
        if rows.precision is not None:
            logs = (
                np.log(rows.precision).sum() if counts is None else np.log(rows.precision) @ counts
            )
        n = rows.size if counts is None else counts.sum()
        # A few of the rows are enough to give the scale.
        some = np.abs(rows.xy.dense[:, :: max(rows.size // 16, 1)]).sum(axis=1) * CHECKSUM_OFFSET
        if (weights := rows.weights) is not None:
            some *= weights.max(initial=0.0)
        magnitude = np.abs(rows.checksum)
        magnitude[rows.xy.at] += some * max(rows.size / 16, 1)
        for part in rows.xy.coded:
            if part.values is not None:
                magnitude[part.at] += np.abs(part.values).sum() * CHECKSUM_OFFSET / part.size
        return cls(float(n), rows.size, rows.dropped, float(logs), rows.checksum, magnitude)

    def same_rows(self, other: "Tally") -> bool:
        tolerance = 1e-13 * (self.magnitude + other.magnitude)
        return self.n_rows == other.n_rows and bool(
            np.all(np.abs(self.checksum - other.checksum) <= tolerance)
        )


@dataclass(eq=False)
class ModelData:
    """Every pass after the first checks that it met the same rows."""

    design: Design
    source: Source
    sample: Rows | None = None  # some of the rows, good for scales and starting values
    known: Tally | None = None
    _kept: list[Rows] | None = None

    @classmethod
    def learn(cls, terms: Terms, source: Source, weighting: Weighting) -> "ModelData":
        design, sample = learn_design(terms, source, weighting)
        data = cls(design, source, sample)
        whole = sample is not None and sample.size + sample.dropped == source.n_rows
        if sample is not None and whole and settings.block_rows is None:
            data._record(Tally.of(sample))
            data._kept = [sample]
        return data

    def __getstate__(self) -> dict[str, Any]:
        """A pass on a cluster takes its fit along, but no rows."""
        return vars(self) if self.source.can_travel else vars(self) | {"sample": None}

    @property
    def tally(self) -> Tally:
        if self.known is None:
            self.reduce(lambda rows: None)
        assert self.known is not None
        return self.known

    def reduce(
        self,
        work: Callable[[Rows], T],
        merge: Callable[[T, T], T] = add,
        *,
        width: int = 0,
        precise: bool = False,
    ) -> T:
        """One pass. `work` never meets a block without rows.

        `width` is how many values `work` holds for each row, if that is more than the design's
        dense columns; blocks are then shorter. `precise` fills in `Rows.low`.
        """
        if not precise and (kept := self._kept_blocks(width)) is not None:
            if len(kept) > 1:
                return reduce(merge, ordered_map(work, kept))
            with quiet_blas(kept[0].size, len(self.design.names)):
                return work(kept[0])

        def merge_both(left: tuple[Tally, T], right: tuple[Tally, T]) -> tuple[Tally, T]:
            tally = add(left[0], right[0])
            if left[0].n_rows and right[0].n_rows:
                return tally, merge(left[1], right[1])
            return tally, (left if left[0].n_rows else right)[1]

        step = self._step(work, precise)
        with quiet_blas(self.source.n_rows or 0, len(self.design.names)):
            tally, total = self.source.reduce(
                self.design.columns, step, merge_both, self.design.block_rows(width)
            )
        if not precise:  # whose values may differ from the plain ones in the last digits
            self._record(tally)
        return total

    def verified_source(self) -> Source:
        """The source, for a refit, once a pass has shown that it still has the same rows."""
        if not (self.source.n_rows or math.inf) <= COPIED_ROWS:
            for _ in self._map(lambda rows: None, 0):
                pass
        return self.source

    def map(self, work: Callable[[Rows], T], *, width: int = 0) -> Iterator[T]:
        """`work` on each block that has rows, in order."""
        if (kept := self._kept_blocks(width)) is not None:
            return ordered_map(work, kept)
        return self._map(work, width)

    def gather(self, purpose: str = "This method") -> Rows:
        """All rows as one block, for a method that needs them so."""
        if self._kept is not None and len(self._kept) == 1:
            return self._kept[0]
        rows = self.design.encode(self.source.gather(self.design.columns, purpose))
        self._record(Tally.of(rows))
        return rows

    def _map(self, work: Callable[[Rows], T], width: int) -> Iterator[T]:
        total = None
        step = self._step(work, precise=False)
        for tally, outcome in self.source.map(
            self.design.columns, step, self.design.block_rows(width)
        ):
            total = add(total, tally)
            if tally.n_rows:
                yield outcome
        assert total is not None
        self._record(total)

    def _step(self, work: Callable[[Rows], T], precise: bool) -> Callable[[Block], tuple[Tally, T]]:
        design, gappy = self.design, self.sample is not None and self.sample.dropped > 0

        def step(block: Block) -> tuple[Tally, T]:
            rows = design.encode(block, precise=precise, gappy=gappy)
            return Tally.of(rows), work(rows) if rows.size else None  # type: ignore[return-value]

        return step

    def _kept_blocks(self, width: int) -> list[Rows] | None:
        if self._kept is None:
            n_rows, dense = self.source.n_rows, len(self.design.layout.dense_at)
            small = n_rows is not None and n_rows * (dense + 2) <= _KEPT_CELLS
            if not (small and self.source.in_memory(self.design.columns)):
                return None
            self._kept = list(self._map(_detached, 0))
        return self._kept if self._kept[0].size * width <= 5 * BLOCK_CELLS else None

    def _record(self, tally: Tally) -> None:
        if self.known is None:
            if not tally.n_rows:
                raise no_rows(self.source, self.design.columns)
            self.known = tally
        elif not self.known.same_rows(tally):
            raise DataError(
                "The data has changed since this fit was made, or is not the data it was made "
                "from. Fit the model again."
            )


def _detached(rows: Rows) -> Rows:
    """Rows to keep, whose response and weights are no longer views of the user's arrays."""
    views = ("y", "offset", "precision", "counts")
    copies = {name: getattr(rows, name) for name in views}
    return rows._replace(**{name: v.copy() for name, v in copies.items() if v is not None})
