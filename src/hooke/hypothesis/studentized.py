"""The studentized range, by the trapezoid rule. SciPy's takes tenths of a second a quantile."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from hooke.hypothesis.interval import crossing
from hooke.numeric.arrays import Array

_Z_STEP = 0.125
_Z = np.arange(-9, 9.01, _Z_STEP)


def _range_tail(widths: Array, groups: int) -> Array:
    """P(range of standard normals > w) = k ∫ φ(z) [Φ(z)^(k−1) − (Φ(z) − Φ(z − w))^(k−1)] dz."""
    widths = np.minimum(widths, 60)[:, None]
    z = _Z + widths / 2  # the largest value, which lies near w / 2 when the range is wide
    below = special.ndtr(z)
    with np.errstate(divide="ignore"):
        inside = np.log1p(-np.minimum(special.ndtr(z - widths) / below, 1))
    heights = np.exp(-z * z / 2) * below ** (groups - 1) * -np.expm1((groups - 1) * inside)
    return np.asarray(heights.sum(axis=1) * (groups * _Z_STEP / math.sqrt(2 * math.pi)))


def range_p_value(q: float, groups: int, df: float) -> float:
    """The upper tail: the range's, averaged over u = log(s / σ)."""
    spread = 1 / math.sqrt(2 * df)
    u = np.arange(
        -10 * spread - 30 / df, 10 * spread, min(spread / 2, 0.4 / math.log(20 * groups)) / 1.5
    )
    weights = np.exp(df * (u - np.expm1(2 * u) / 2))
    return min(float(np.dot(weights, _range_tail(q * np.exp(u), groups)) / weights.sum()), 1.0)


@lru_cache(maxsize=64)
def range_quantile(level: float, groups: int, df: float) -> float:
    def excess(log_q: float) -> float:
        return (1 - level) - range_p_value(math.exp(log_q), groups, df)

    bonferroni = -math.sqrt(2) * special.stdtrit(df, (1 - level) / (groups * (groups - 1)))
    return math.exp(crossing(excess, math.log(bonferroni), 0.1))
