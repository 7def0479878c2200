"""The bootstrap of any statistic of rows that are in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke.data.cluster import spread
from hooke.numeric import random
from hooke.numeric.arrays import Array
from hooke.numeric.random import Bits
from hooke.resampling.batches import in_batches, watched
from hooke.resampling.bootstrap.result import Outcome
from hooke.resampling.bootstrap.units import (
    JACKKNIFE_GROUPS,
    Influence,
    Resamples,
    Subsets,
    Units,
)

_INNER_RESAMPLES = 100  # their noise widens a studentized interval by about 1%
Mapper = Callable[[Callable[[Any], Outcome], Iterable[Any]], Iterator[Outcome]]


def collect(
    work: Callable[[Any], Outcome], items: Any, batch: float, mapper: Mapper = spread
) -> Outcome:
    """`work` on batches of resamples' keys, or of groups to leave out."""
    outcomes = mapper(work, in_batches(items, batch))
    return Outcome.joined(watched("Bootstrap", len(items), outcomes, lambda o: len(o.values)))


def in_passes(work: Callable[[Bits], Outcome], keys: Bits, batch: float) -> Outcome:
    """`collect` for batches that are long passes, and so show their own progress."""
    return Outcome.joined(list(map(work, in_batches(keys, batch))))


@dataclass(frozen=True, eq=False)
class Statistic:
    units: Units
    evaluate: Callable[[Resamples | Subsets], Outcome]
    batch: float  # resamples that are worth doing at once
    mapper: Mapper = spread
    standard_errors: Callable[[Resamples | Subsets], Array] | None = None  # by a formula

    def run(self, keys: Bits, errors: bool) -> Outcome:
        def work(some: Bits) -> Outcome:
            resamples = Resamples(self.units, some)
            outcome = self.evaluate(resamples)
            if not errors:
                return outcome
            if self.standard_errors is not None:
                return outcome._replace(errors=self.standard_errors(resamples))
            return outcome._replace(errors=np.array([self._inner_errors(key) for key in some]))

        nested = errors and self.standard_errors is None
        return collect(work, keys, self.batch / (_INNER_RESAMPLES if nested else 1), self.mapper)

    def _inner_errors(self, key: np.uint64) -> Array:
        """By a bootstrap of the resample."""
        keys = random.bits(np.uint64(random.stream(int(key), "inner")), np.arange(_INNER_RESAMPLES))
        drawn = self.units.draw(np.array([key]))[0]
        batches = (Resamples(self.units, some, drawn) for some in in_batches(keys, self.batch))
        values = np.concatenate([self.evaluate(batch).values for batch in batches])
        known = np.isfinite(values)
        with np.errstate(all="ignore"):
            gaps = np.where(known, values - np.fmax.reduce(np.where(known, values, np.nan)), 0.0)
            gaps = np.where(known, gaps - gaps.sum(axis=0) / known.sum(axis=0), 0.0)
            return np.asarray(np.sqrt((gaps**2).sum(axis=0) / (known.sum(axis=0) - 1)))

    def jackknife(self) -> Influence:
        groups = self.units.groups(JACKKNIFE_GROUPS, random.stream(0, "jackknife"))
        left_out = collect(
            lambda some: self.evaluate(Subsets(self.units.without(groups, some))),
            np.arange(len(groups.strata)),
            self.batch,
            self.mapper,
        )
        return groups.jackknife(left_out.values)
