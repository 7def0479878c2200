"""A Monte Carlo average as it runs: sums that merge, its interval, and the weight of its tail."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hooke.errors import DataError
from hooke.inference.estimate import critical_value
from hooke.inference.significance import clopper_pearson
from hooke.numeric.arrays import Array

TAIL = 1_000  # of the farthest values are kept


class Running(NamedTuple):
    """The estimate after each of some numbers of draws."""

    n: Array
    value: Array
    se: Array
    low: Array
    high: Array


class Sums(NamedTuple):
    """Of values less a centre."""

    n: int
    totals: Array  # of each independent stream
    squares: float
    farthest: Array  # squared


def _largest(values: Array) -> Array:
    return values if len(values) <= TAIL else np.partition(values, -TAIL)[-TAIL:]


@dataclass
class Gauge:
    """What the draws so far say of how to sum the rest."""

    centre: float
    streams: int  # 1 for independent draws
    binary: bool
    truths: bool  # the values are true or false, and so can be nothing else
    cut: float = 0.0  # what the farthest values pass. A stale one costs only time

    @classmethod
    def of(cls, first: np.ndarray, streams: int) -> "Gauge":
        binary = bool(((first == 0) | (first == 1)).all())
        centre = 0.0 if binary else float(np.median(first * 1.0))
        return cls(centre, streams, binary, first.dtype.kind == "b")

    def merge(self, left: Sums, right: Sums) -> Sums:
        farthest = _largest(np.concatenate([left.farthest, right.farthest]))
        if len(farthest) == TAIL:
            self.cut = float(farthest.min())
        totals, squares = left.totals + right.totals, left.squares + right.squares
        return Sums(left.n + right.n, totals, squares, farthest)

    def sums(self, values: np.ndarray) -> Sums:
        if values.dtype.kind == "b":
            events = np.array([np.count_nonzero(s) for s in values.reshape(self.streams, -1)])
            return Sums(len(values), events * 1.0, float(events.sum()), np.empty(0))
        with np.errstate(all="ignore"):
            moved = np.subtract(values, self.centre, dtype=np.float64)
            totals = moved.reshape(self.streams, -1).sum(axis=1)
            squares = float(np.square(moved, out=moved).sum())
        if not math.isfinite(squares):
            worst = values[np.argmax(~np.isfinite(moved))] if np.isinf(squares) else math.nan
            raise DataError(
                f"A draw gave the value {worst:g}, so there is no average with an error. "
                "Make the function finite wherever the draws can fall."
            )
        return Sums(len(values), totals, squares, _largest(moved[moved > self.cut]))

    def is_probability(self, sums: Sums) -> bool:
        return self.binary and sums.squares == sums.totals.sum() and not self.is_blank(sums)

    def is_blank(self, sums: Sums) -> bool:
        """Whether all draws gave one number, which says nothing of how far a rare one may lie."""
        ones = self.binary and sums.squares == sums.totals.sum() == sums.n
        return not self.truths and (ones or not sums.squares)

    def estimate(self, sums: Sums, level: float) -> tuple[float, float, float, float]:
        """The value, its standard error and its interval."""
        n, total = sums.n, float(sums.totals.sum())
        mean, probability = self.centre + total / n, self.is_probability(sums)
        se, df = math.sqrt(max(sums.squares - total * (total / n), 0.0) / (n - 1) / n), n - 1
        if probability and (self.streams == 1 or total in (0, n)):
            return mean, se, *clopper_pearson(total, n, level)
        if self.streams > 1:
            df = self.streams - 1
            se = float(np.std(sums.totals, ddof=1)) * math.sqrt(self.streams) / n
            se = max(se, probability / n)  # streams may all agree, but only to the nearest count
        margin = float(critical_value(level, df)) * se
        low, high = mean - margin, mean + margin
        return (mean, se, max(low, 0.0), min(high, 1.0)) if probability else (mean, se, low, high)


def tail_weight(sums: Sums) -> float:
    """ξ less its standard error, where the tail falls as a power -1/ξ; 0 if it cannot matter.

    The variance is infinite from ξ = 1/2, and the mean from 1. This is the moment estimator of
    Dekkers, Einmahl and de Haan (1989).
    """
    k = min(len(sums.farthest), int(3 * math.sqrt(sums.n)), sums.n // 5)
    if k < 20 or sums.farthest.max() < 0.003 * sums.squares:
        return 0.0
    logs = np.log(np.sort(sums.farthest)[-k:]) / 2
    first, second = np.mean(logs[1:] - logs[0]), np.mean((logs[1:] - logs[0]) ** 2)
    if len(np.unique(logs)) < 12:  # counts that are small show nothing of a tail
        return 0.0
    weight = first + 1 - 0.5 / (1 - first**2 / second)
    return float(weight - math.sqrt((1 + weight**2) / k))
