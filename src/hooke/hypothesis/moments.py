"""The size, mean and variance of samples, in one pass."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hooke.data.source import Flavor, add
from hooke.errors import DataError
from hooke.formula.factors import LevelCounts
from hooke.formula.tree import Node
from hooke.inference.pairs import locate_pairs
from hooke.inference.samples import Chunk, check_two_groups, dropped_note, locate, rows_by_level
from hooke.numeric.arrays import EPSILON, Array

_SMALLEST_VARIANCE = 1e-290  # below it, squares have lost digits to underflow


@dataclass(frozen=True, slots=True)
class Moments:
    """Those of blocks add (Chan, Golub and LeVeque, 1979).

    The mean is kept in two parts, so that a difference of large means loses no digits.
    """

    n: float
    origin: float
    offset: float
    squares: float  # about the mean
    epsilon: float = EPSILON

    @classmethod
    def of(cls, values: Array, counts: Array | None = None, epsilon: float = EPSILON) -> "Moments":
        return cls.centring(values, counts, epsilon)[0]

    @classmethod
    def centring(
        cls, values: Array, counts: Array | None, epsilon: float
    ) -> tuple["Moments", Array]:
        """The moments, and the values less `origin`."""
        n = float(len(values) if counts is None else counts.sum())
        some = np.sort(values[:: len(values) // 64 | 1])
        origin, offset = float(some[len(some) // 2]), 0.0
        for _ in range(2):  # again if the guess was so far off that the subtraction lost digits
            origin += offset
            centred = values - origin
            counted = centred if counts is None else centred * counts
            offset = float(counted.sum()) / n
            squares = float(np.dot(counted, centred)) - n * offset * offset
            if n * offset * offset <= squares:
                break
        return cls(n, origin, offset, max(squares, 0.0), epsilon), centred

    def __add__(self, other: "Moments") -> "Moments":
        n, gap = self.n + other.n, other.above(self)
        squares = self.squares + other.squares + gap * gap * (self.n * other.n / n)
        step = self.offset + gap * (other.n / n)
        origin = self.origin + step
        offset = step - (origin - self.origin)
        return Moments(n, origin, offset, squares, max(self.epsilon, other.epsilon))

    def above(self, other: "Moments") -> float:
        """This mean less the other."""
        return (self.origin - other.origin) + (self.offset - other.offset)

    @property
    def mean(self) -> float:
        return self.origin + self.offset

    @property
    def variance(self) -> float:
        return self.squares / (self.n - 1)

    @property
    def rounding(self) -> float:
        """A standard deviation this small may be rounding alone."""
        size = math.hypot(self.mean, math.sqrt(self.squares / self.n))
        return max(self.epsilon, 64 * EPSILON) * size

    def varies(self, rounding: float = 0.0) -> bool:
        if self.n < 2 or math.sqrt(self.variance) <= max(self.rounding, rounding):
            return False
        return self.variance > _SMALLEST_VARIANCE


def no_variation(who: str) -> DataError:
    return DataError(
        f"There is no variation in {who}: the variance is zero, up to rounding, so uncertainty "
        "cannot be estimated. Check the data, or rescale it if its values are tiny."
    )


@dataclass(frozen=True)
class _ByLevel:
    moments: dict[str, Moments]

    def __add__(self, other: "_ByLevel") -> "_ByLevel":
        merged = {level: add(self.moments.get(level), m) for level, m in other.moments.items()}
        return _ByLevel(self.moments | merged)


def _of_sample(chunk: Chunk) -> Moments:
    return Moments.of(chunk.values[0], chunk.counts, chunk.epsilon)


def _of_pairs(chunk: Chunk) -> tuple[Moments, ...]:
    x, y = chunk.values
    return tuple(Moments.of(values, chunk.counts, chunk.epsilon) for values in (x, y, x - y))


def _of_groups(node: Node, chunk: Chunk) -> tuple[LevelCounts, _ByLevel]:
    (values,), (labels,) = chunk.values, chunk.labels
    levels, members = rows_by_level(node, labels)
    moments = {}
    for level, rows in members.items():
        counts = None if chunk.counts is None else chunk.counts.take(rows)
        moments[level] = Moments.of(values.take(rows), counts, chunk.epsilon)
    return levels, _ByLevel(moments)


@dataclass(frozen=True)
class Groups:
    """Each sample's moments, and what a result says about where they came from."""

    moments: tuple[Moments, ...]
    names: tuple[str, ...]
    n_dropped: int
    remarks: tuple[str, ...]
    flavor: Flavor
    response: str = ""
    differences: Moments | None = None  # within pairs

    @property
    def notes(self) -> tuple[str, ...]:
        return (*dropped_note(self.n_dropped), *self.remarks)

    @property
    def details(self) -> dict[str, Any]:
        sizes = [int(group.n) for group in self.moments]
        total = sum(sizes) if self.differences is None else sizes[0]
        return {
            "n": total,
            "n_dropped": self.n_dropped,
            "groups": list(self.names),
            "sizes": sizes,
            "means": [group.mean for group in self.moments],
            "sds": [math.sqrt(g.variance) if g.n > 1 else None for g in self.moments],
        }


def read_moments(x: Any, y: Any, *, paired: bool = False, freq: str | None = None) -> Groups:
    """The moments of samples in any of the forms that `read_samples` takes."""
    located = [locate_pairs(x, y, freq)] if paired else locate(x, y, freq=freq)
    first, names = located[0], tuple(name for part in located for name in part.names)
    extra: dict[str, Any] = {}
    if paired:
        (*moments, extra["differences"]), dropped = first.reduce(_of_pairs)
    elif first.reader.labels:
        (levels, found), dropped = first.reduce(partial(_of_groups, first.reader.labels[0]))
        extra["response"], names = names[0], levels.ordered()
        if len(names) < 2:
            check_two_groups(names)
        moments = [found.moments[name] for name in names]
    else:
        passes = [part.reduce(_of_sample) for part in located]
        moments, dropped = [one for one, _ in passes], sum(lost for _, lost in passes)
    return Groups(tuple(moments), names, dropped, first.remarks(), first.source.flavor, **extra)
