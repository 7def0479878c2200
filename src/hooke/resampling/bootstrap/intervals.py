"""Intervals from one quantity's replicates, as in Davison and Hinkley (1997), chapter 5."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hooke.numeric.arrays import EPSILON, Array

INTERVALS = {
    "bca": "BCa",
    "percentile": "percentile",
    "basic": "basic",
    "normal": "normal",
    "studentized": "studentized",
}
_NORMAL = NormalDist()


class Interval(NamedTuple):
    low: float
    high: float
    tail: float = 0.5  # the smaller share of the replicates that lies beyond an end


def _quantile(ordered: Array, share: float) -> float:
    """The value of rank (B + 1) × share. Next to an infinite replicate, it is infinite too."""
    position = min(max(round((len(ordered) + 1) * share - 1, 9), 0), len(ordered) - 1)
    below, above = float(ordered[math.floor(position)]), float(ordered[math.ceil(position)])
    if math.isinf(below) or math.isinf(above):
        return below if math.isinf(below) else above
    return below + position % 1 * (above - below)


def _between(ordered: Array, low: float, high: float) -> Interval:
    return Interval(_quantile(ordered, low), _quantile(ordered, high), min(low, 1 - high))


def percentile(ordered: Array, level: float) -> Interval:
    return _between(ordered, (1 - level) / 2, (1 + level) / 2)


def basic(ordered: Array, estimate: float, level: float) -> Interval:
    low, high, tail = percentile(ordered, level)
    return Interval(estimate - (high - estimate), estimate - (low - estimate), tail)


def normal(estimate: float, bias: float, se: float, level: float) -> Interval:
    margin = _NORMAL.inv_cdf((1 + level) / 2) * se
    return Interval(estimate - bias - margin, estimate - bias + margin)


def studentized(
    replicates: Array, errors: Array, estimate: float, se: float, level: float
) -> Interval | None:
    with np.errstate(divide="ignore", invalid="ignore"):
        pivots = np.where(replicates == estimate, 0.0, (replicates - estimate) / errors)
    pivots = np.sort(np.where(np.isinf(replicates), replicates, pivots))
    pivots = pivots[~np.isnan(pivots)]
    if len(pivots) < 2 or not se > 0:
        return None
    low, high, tail = percentile(pivots, level)
    return Interval(estimate - high * se, estimate - low * se, tail)


def rounding(estimate: float, se: float) -> float:
    """How far a replicate may lie from the estimate and yet be tied with it."""
    return 8 * EPSILON * abs(estimate) + 1e-10 * se


def acceleration(influence: Array, weights: Array, negligible: float) -> float:
    """A sixth of the skewness of the estimate's linear part; NaN if no unit has any influence."""
    known = np.isfinite(influence)
    largest = np.abs(influence[known]).max(initial=0.0)
    if not largest > negligible:
        return math.nan
    scaled = influence[known] / largest
    return float(weights[known] @ scaled**3 / (6 * (weights[known] @ scaled**2) ** 1.5))


def bca(ordered: Array, estimate: float, tie: float, skew: float, level: float) -> Interval | None:
    """Efron's (1987) interval, in which a tie counts as half below; None where it is undefined."""
    below = np.searchsorted(ordered, estimate - tie, "left")
    share = (below + np.searchsorted(ordered, estimate + tie, "right")) / (2 * len(ordered))
    if not 0 < share < 1:
        return None
    bias = _NORMAL.inv_cdf(float(share))
    points = [bias + _NORMAL.inv_cdf((1 + side * level) / 2) for side in (-1, 1)]
    if not all(skew * point < 1 for point in points):
        return None
    return _between(ordered, *(_NORMAL.cdf(bias + z / (1 - skew * z)) for z in points))
