"""Poisson weights, which a row can be given without knowing of the other rows."""

from dataclasses import dataclass

import numpy as np

from hooke.data.columns import Block
from hooke.data.groups import identities
from hooke.numeric import random
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.random import Bits
from hooke.resampling.bootstrap.units import INFLUENCE_GROUPS, Groups


@dataclass(frozen=True)
class PoissonWeights:
    """A weight depends on the resample's key and on the row's number, or its cluster's label."""

    cluster: str | None

    @property
    def about(self) -> str:
        unit = "row" if self.cluster is None else f"value of {self.cluster}"
        return f"with Poisson weights, in which each {unit} counts a Poisson(1) number of times"

    def _units(self, block: Block) -> Bits:
        names = block.numbers if self.cluster is None else identities(block.columns[self.cluster])
        return np.asarray(names).astype(np.uint64)

    def counts(self, keys: Bits, block: Block, freq: Array | None) -> Array:
        from hooke.numeric import draws

        counts = np.empty((len(keys), len(block)))
        means = np.empty(0) if freq is None or self.cluster is not None else np.array(freq)
        draws.poisson_counts(keys, self._units(block), means, counts)
        return counts if freq is None or self.cluster is None else counts * freq

    def group_of(self, key: np.uint64, block: Block, most: int = INFLUENCE_GROUPS) -> Indices:
        return random.integers(key, self._units(block), most)

    def tally(self, of_row: Indices, freq: Array | None, most: int = INFLUENCE_GROUPS) -> Array:
        """The rows and the copies in each group. Tallies of blocks add."""
        copies = freq if self.cluster is None else None
        return np.array([np.bincount(of_row, w, most) for w in (None, copies)], dtype=np.float64)


def tallied_groups(tally: Array) -> tuple[Groups, Indices]:
    """The groups that have rows, and their numbers."""
    filled = np.flatnonzero(tally[0])
    strata = np.zeros(len(filled), dtype=np.intp)
    return Groups(strata[:0], strata, tally[1, filled] / tally[0, filled]), filled
