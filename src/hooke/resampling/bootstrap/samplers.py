"""A fit's data, resampled: as a source for one refit, or as a batch for many at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from hooke.data.columns import Block
from hooke.data.source import Source, add
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.numeric import random
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.matrix import product_of
from hooke.numeric.random import Bits
from hooke.resampling.batches import repeated
from hooke.resampling.bootstrap.poisson import PoissonWeights, tallied_groups
from hooke.resampling.bootstrap.responses import Responses
from hooke.resampling.bootstrap.units import Groups, Units
from hooke.resampling.statistics import Counts

_CHUNK_ROWS = 500  # a batch's work on this many rows stays in the cache
_KEPT_CELLS = 8_000_000
_BATCH_BYTES = 32_000_000
_GROUPING = random.stream(0, "jackknife")


class Draw(NamedTuple):
    """Some resamples of some rows: their counts, or else their responses."""

    counts: Counts | None = None
    y: Array | None = None


class Preparation(NamedTuple):
    """What a batched refit works out from rows, whichever resample they are in."""

    make: Callable[[Rows], Any]
    width: int  # its values for each row
    chunk_rows: int = _CHUNK_ROWS


# Adds up work(prepared rows, draw) over the data, for the resamples at some places in the batch.
Sweep = Callable[[Callable[[Any, Draw], Any], Indices], Any]


def _with_counts(block: Block, counts: Array, freq: str | None) -> Block:
    """The counts replace any frequencies, so that they stay whole numbers."""
    ones = {} if freq is None else {freq: np.ones(len(block))}
    return replace(block, columns={**block.columns, **ones}, counts=counts)


class Sampler(ABC):
    streams = False  # a resample is itself a pass that uses every core

    @property
    @abstractmethod
    def about(self) -> str: ...

    @abstractmethod
    def source(self, key: np.uint64) -> Source: ...

    @abstractmethod
    def sweep(self, keys: Bits, preparation: Preparation) -> Sweep: ...

    def release(self) -> None:  # noqa: B027 - only some keep anything
        """Let go of what sweeps have kept."""

    @abstractmethod
    def batch(self, preparation: Preparation, iterative: bool) -> float:
        """How many resamples to sweep at once."""

    @abstractmethod
    def grouped(
        self, most: int, sums: Callable[[Rows, Indices, int], Array]
    ) -> tuple[Groups, Array]:
        """Groups of units, and `sums(rows, their groups, number of groups)` over the data."""

    @abstractmethod
    def leave_outs(self, most: int) -> tuple[Groups, Callable[[int], Source]]:
        """Groups of units, and the data without each."""


@dataclass(eq=False)
class InMemory(Sampler):
    data: ModelData
    base: Source
    rows: Rows
    units: Units
    _kept: dict[Preparation, list[Any]] = field(default_factory=dict)

    @property
    def about(self) -> str:
        return self.units.about

    def draw(self, keys: Bits) -> Draw:
        return Draw(counts=self.units.counts(keys))

    def recounted(self, counts: Counts) -> Source:
        by_number, freq = np.zeros(self.base.n_rows or 0), self.data.design.weighting.freq
        by_number[self.rows.block.numbers] = counts
        return self.base.amended(lambda block: _with_counts(block, by_number[block.numbers], freq))

    def source(self, key: np.uint64) -> Source:
        return self.recounted(self.units.counts(np.array([key]))[0])

    def batch(self, preparation: Preparation, iterative: bool) -> float:
        cells = (32_000 if iterative else 125_000) / min(self.rows.size, preparation.chunk_rows)
        return min(cells, _BATCH_BYTES / self.cost, 2_000_000 / preparation.width)

    def release(self) -> None:
        self._kept.clear()

    @property
    def cost(self) -> int:
        return self.units.cost

    def sweep(self, keys: Bits, preparation: Preparation) -> Sweep:
        draw, step = self.draw(keys), preparation.chunk_rows
        spans = [slice(start, start + step) for start in range(0, self.rows.size, step)]

        def prepared(span: slice) -> Any:
            names = ("x", "xy", "y", "trials", "offset", "precision", "counts")
            parts = {name: getattr(self.rows, name) for name in names}
            cut = {name: part[span] for name, part in parts.items() if part is not None}
            return preparation.make(self.rows._replace(**cut))

        if preparation not in self._kept and self.rows.size * preparation.width <= _KEPT_CELLS:
            self._kept[preparation] = list(map(prepared, spans))

        def sweep(work: Callable[[Any, Draw], Any], places: Indices) -> Any:
            some = slice(None) if len(places) == len(keys) else places
            draws = (Draw(*(d if d is None else d[some, span] for d in draw)) for span in spans)
            return reduce(
                add, map(work, self._kept.get(preparation) or map(prepared, spans), draws)
            )

        return sweep

    def grouped(
        self, most: int, sums: Callable[[Rows, Indices, int], Array]
    ) -> tuple[Groups, Array]:
        groups = self.units.groups(most, _GROUPING)
        return groups, sums(self.rows, groups.of_row, len(groups.strata) + 1)[:-1]

    def leave_outs(self, most: int) -> tuple[Groups, Callable[[int], Source]]:
        groups = self.units.groups(most, _GROUPING)
        return groups, lambda g: self.recounted(self.units.without(groups, np.array([g]))[0])


@dataclass(eq=False, kw_only=True)
class NewResponses(InMemory):
    """Each of `rows` stands once: a row with a frequency is there as that many copies."""

    responses: Responses

    @property
    def about(self) -> str:
        return self.responses.about

    @property
    def cost(self) -> int:
        return 32 * self.rows.size

    def draw(self, keys: Bits) -> Draw:
        return Draw(y=self.responses.make(keys))

    def _view(self, y: Array | None, counts: Counts | None) -> Source:
        numbers, freq = self.rows.block.numbers, self.data.design.weighting.freq

        def change(block: Block) -> Block:
            first, last = (np.searchsorted(numbers, block.numbers, s) for s in ("left", "right"))
            taken = np.repeat(np.arange(len(block)), last - first)
            places = first[taken] + np.arange(len(taken)) - np.searchsorted(taken, taken)
            own = np.ones(len(taken)) if counts is None else counts[places].astype(np.float64)
            block = _with_counts(block[taken], own, freq)
            return block if y is None else replace(block, response=y[places])

        return self.base.amended(change)

    def recounted(self, counts: Counts) -> Source:
        return self._view(None, counts)

    def source(self, key: np.uint64) -> Source:
        y = self.responses.make(np.array([key]))[0]
        if self.rows.size == self.base.n_rows and self.data.design.weighting.freq is None:
            return self.base.with_response(y)
        return self._view(y, None)


def one_by_one(data: ModelData, rows: Rows) -> tuple[Rows, Indices]:
    """The rows with each repeated as often as it counts, and where each came from."""
    if rows.counts is None:
        return rows, np.arange(rows.size)
    origins = repeated(np.arange(rows.size), rows.counts)
    block = _with_counts(rows.block[origins], np.ones(len(origins)), data.design.weighting.freq)
    return data.design.encode(block)._replace(counts=None), origins


@dataclass(frozen=True, eq=False)
class Streamed(Sampler):
    data: ModelData  # its blocks hold the clusters' column
    weights: PoissonWeights
    streams: bool

    @property
    def about(self) -> str:
        return self.weights.about

    def _recounted(self, counts_of: Callable[[Block, Array | None], Array]) -> Source:
        weighting = self.data.design.weighting

        def change(block: Block) -> Block:
            freq = weighting.counts(block)
            counts = counts_of(block, None if freq is None else np.nan_to_num(freq))
            return _with_counts(block, counts, weighting.freq)

        return self.data.source.amended(change, weighting.columns)

    def source(self, key: np.uint64) -> Source:
        weights, keys = self.weights, np.array([key])
        return self._recounted(lambda block, freq: weights.counts(keys, block, freq)[0])

    def batch(self, preparation: Preparation, iterative: bool) -> float:
        return min(500, 500_000 / preparation.width)

    def sweep(self, keys: Bits, preparation: Preparation) -> Sweep:
        weights, make = self.weights, preparation.make

        def sweep(work: Callable[[Any, Draw], Any], places: Indices) -> Any:
            some = keys[places]
            return self.data.reduce(
                lambda rows: work(make(rows), Draw(weights.counts(some, rows.block, rows.counts))),
                width=len(some) + preparation.width,
            )

        return sweep

    def _tallied(self, most: int, sums: Callable[[Rows, Indices, int], Any]) -> Any:
        weights = self.weights

        def work(rows: Rows) -> tuple[Array, Any]:
            of_row = weights.group_of(_GROUPING, rows.block, most)
            return weights.tally(of_row, rows.counts, most), sums(rows, of_row, most)

        tally, total = self.data.reduce(work, width=len(self.data.design.names))
        return *tallied_groups(tally), total

    def grouped(
        self, most: int, sums: Callable[[Rows, Indices, int], Array]
    ) -> tuple[Groups, Array]:
        groups, filled, total = self._tallied(most, sums)
        return groups, total[filled]

    def leave_outs(self, most: int) -> tuple[Groups, Callable[[int], Source]]:
        weights, (groups, filled, _) = self.weights, self._tallied(most, lambda *_: None)

        def without(group: int) -> Source:
            number = filled[group]

            def counts(block: Block, freq: Array | None) -> Array:
                kept = 1.0 * (weights.group_of(_GROUPING, block, most) != number)
                if freq is None or weights.cluster is not None:
                    return np.asarray(product_of(kept, freq))
                return np.asarray((freq - 1 + kept).clip(min=0.0))

            return self._recounted(counts)

        return groups, without
