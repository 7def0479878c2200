"""The ways in which data can be rearranged: all of them, or some at random."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hooke.data.cluster import spread
from hooke.errors import HookeError
from hooke.numeric import random
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.random import Bits
from hooke.resampling.batches import MOST_RESAMPLES, in_batches, in_turn, watched

OnArrangements = Callable[[Indices], Array]  # from (arrangements, places), a value or row for each

_EXACT_COUNT, _EXACT_CELLS = 1_000_000, 50_000_000  # listed unasked, for a built-in statistic
_BATCH_BYTES = 3_000_000
_FUNCTION_BATCH, _FUNCTION_CELLS = 100, 50_000


class Arrangements(ABC):
    observed: Indices  # the data as it is

    @property
    @abstractmethod
    def count(self) -> float:
        """How many there are; infinity if far too many to list."""

    @abstractmethod
    def drawn(self, keys: Bits) -> Indices: ...

    @abstractmethod
    def listed(self, batch: int) -> Iterator[Indices]: ...


class Orders(Arrangements):
    """Distinct orders of some labels."""

    def __init__(self, labels: Indices) -> None:
        self.observed = labels

    @classmethod
    def of_rows(cls, n: int) -> "Orders":
        return cls(np.arange(n, dtype=np.int32))

    @classmethod
    def of_groups(cls, sizes: Sequence[int]) -> "Orders":
        if len(sizes) == 2:
            return Splits(np.repeat(np.arange(2, dtype=np.uint8), sizes))
        return cls(np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))

    @property
    def count(self) -> float:
        count, placed = 1, 0
        for size in np.bincount(self.observed).tolist():
            if min(size, placed) > 40 or count > 1e18:
                return math.inf
            placed += size
            count *= math.comb(placed, size)
        return count

    def drawn(self, keys: Bits) -> Indices:
        from hooke.numeric import draws

        orders = np.zeros((len(keys), len(self.observed)), dtype=self.observed.dtype)
        draws.draw_shuffles(keys, self.observed, orders)
        return orders

    def listed(self, batch: int) -> Iterator[Indices]:
        from hooke.numeric import draws

        labels, count = self.observed.copy(), int(self.count)
        for start in range(0, count, batch):
            orders = np.empty((min(batch, count - start), len(labels)), dtype=labels.dtype)
            draws.list_arrangements(labels, orders)
            yield orders


class Splits(Orders):
    """Orders of zeros and ones, which are much quicker to draw."""

    def drawn(self, keys: Bits) -> Indices:
        from hooke.numeric import draws

        n, ones = len(self.observed), int(np.count_nonzero(self.observed))
        marks = np.empty((len(keys), n), dtype=np.uint8)
        draws.draw_subsets(keys, min(ones, n - ones), marks)
        return marks if 2 * ones <= n else 1 - marks


class Flips(Arrangements):
    """A one for each pair that is swapped."""

    def __init__(self, n: int) -> None:
        self.observed = np.zeros(n, dtype=np.uint8)

    @property
    def count(self) -> float:
        return 2.0 ** len(self.observed) if len(self.observed) < 60 else math.inf

    def drawn(self, keys: Bits) -> Indices:
        return random.coins(keys, len(self.observed))

    def listed(self, batch: int) -> Iterator[Indices]:
        numbers = np.arange(int(self.count), dtype=np.uint64)[:, None]
        return (random.unpacked(some, len(self.observed)) for some in in_batches(numbers, batch))


@dataclass(frozen=True, eq=False)
class Reference:
    """The arrangements that a test holds the data against."""

    arrangements: Arrangements
    keys: Bits | None  # None takes every arrangement
    custom: bool  # the statistic is the user's function

    @classmethod
    def choose(
        cls, arrangements: Arrangements, keys: Bits, exact: bool | None, custom: bool
    ) -> "Reference":
        count = arrangements.count
        if exact and count > MOST_RESAMPLES:
            raise HookeError(
                f"There are more than {MOST_RESAMPLES:,} arrangements, which is the limit for "
                "exact=True. Leave it out, and raise resamples= for a more precise p-value."
            )
        if exact is None:
            cheap = count <= _EXACT_COUNT and count * len(arrangements.observed) <= _EXACT_CELLS
            exact = count <= len(keys) + 1 or (cheap and not custom)
        return cls(arrangements, None if exact else keys, custom)

    @property
    def exact(self) -> bool:
        return self.keys is None

    @property
    def size(self) -> int:
        return int(self.arrangements.count) if self.keys is None else len(self.keys)

    def observed(self, statistic: OnArrangements) -> Array:
        return np.asarray(statistic(self.arrangements.observed[None])[0])

    def run(self, statistic: OnArrangements) -> Array:
        ways, mapper = self.arrangements, in_turn if self.custom else spread
        batch = min(max(_BATCH_BYTES // ways.observed.nbytes, 1), 20_000)
        if self.custom:
            batch = min(max(_FUNCTION_CELLS // len(ways.observed), 1), _FUNCTION_BATCH)
        if self.keys is None:
            values = mapper(statistic, ways.listed(batch))
        else:
            values = mapper(lambda keys: statistic(ways.drawn(keys)), in_batches(self.keys, batch))
        return np.concatenate(watched("Permuting", self.size, values, len))

    def tails(self, null: Array, observed: float, tie: float) -> tuple[float, float]:
        """P(T <= t) and P(T >= t). A random reference also holds the data itself."""
        own = int(not self.exact)
        # An arrangement that has no value counts against the data on both sides.
        beyond = np.count_nonzero(null > observed + tie), np.count_nonzero(null < observed - tie)
        total = len(null) + own
        return (total - beyond[0]) / total, (total - beyond[1]) / total
