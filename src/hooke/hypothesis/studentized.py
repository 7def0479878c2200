"""The studentized range, by the trapezoid rule. SciPy's takes tenths of a second a quantile."""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from hooke.numeric.arrays import Array

_Z_STEP = 0.125
_Z = np.arange(-9, 9.01, _Z_STEP)
_WIDEST, _PIECE, _DEGREE = 52, 0.5, 11  # the chance of a wider range is under 1e-290


def _range_tail(widths: Array, groups: int) -> Array:
    """P(range of standard normals > w) = k ∫ φ(z) [Φ(z)^(k−1) − (Φ(z) − Φ(z − w))^(k−1)] dz."""
    widths = widths[:, None]
    z = _Z + widths / 2  # the largest value, which lies near w / 2 when the range is wide
    below = special.ndtr(z)
    with np.errstate(divide="ignore"):
        inside = np.log1p(-np.minimum(special.ndtr(z - widths) / below, 1))
    heights = np.exp(-z * z / 2) * below ** (groups - 1) * -np.expm1((groups - 1) * inside)
    return np.asarray(heights.sum(axis=1) * (groups * _Z_STEP / math.sqrt(2 * math.pi)))


@lru_cache(maxsize=16)
def _pieces(groups: int) -> Array:
    """The log of that tail, as a polynomial in -1 to 1 for each short stretch of widths."""
    nodes = chebyshev.chebpts1(_DEGREE + 1)
    widths = np.arange(0, _WIDEST, _PIECE) + (nodes[:, None] + 1) * (_PIECE / 2)
    logs = np.log(_range_tail(widths.ravel(), groups)).reshape(widths.shape)
    return np.linalg.solve(np.vander(nodes), logs).astype(np.float64)


def _interpolated_tail(widths: Array, groups: int) -> Array:
    within, piece = np.modf(np.minimum(widths, _WIDEST - 1e-9) / _PIECE)
    at, pieces, logs = 2 * within - 1, piece.astype(np.intp), np.zeros(widths.shape)
    for coefficients in _pieces(groups):
        logs *= at
        logs += coefficients.take(pieces)
    return np.exp(logs)


def _scales(groups: int, df: Array) -> tuple[Array, Array]:
    """Values of s / σ, evenly spaced in their logs, and their weights: a row for each df."""
    spread = 1 / np.sqrt(2 * df)
    low, high = -10 * spread - 30 / df, 10 * spread
    step = np.minimum(spread / 2, 0.4 / math.log(20 * groups)) / 1.5
    u = np.linspace(low, high, int(np.max((high - low) / step)) + 2, axis=1)
    weights = np.exp(df[:, None] * (u - np.expm1(2 * u) / 2))
    return np.exp(u), weights / weights.sum(axis=1, keepdims=True)


def range_p_values(q: Array, groups: int, df: Array) -> Array:
    """The upper tail: the range's, averaged over the error in s."""
    scales, weights = _scales(groups, df)
    p: Array = np.vecdot(weights, _interpolated_tail(q[:, None] * scales, groups))
    return np.minimum(p, 1.0)


def range_quantiles(level: float, groups: int, df: Array) -> Array:
    """Newton's method on log p against log q, which is concave, down from Bonferroni's bound."""
    df, places = np.unique_inverse(df)
    scales, weights = _scales(groups, df)
    slopes = weights * df[:, None] * (scales**2 - 1)
    q = -math.sqrt(2) * special.stdtrit(df, (1 - level) / (groups * (groups - 1)))
    for _ in range(100):
        tails = _interpolated_tail(q[:, None] * scales, groups)
        p = np.vecdot(weights, tails)
        step = np.log(p / (1 - level)) * p / np.vecdot(slopes, tails)
        q *= np.exp(-step)
        if np.abs(step).max() < 1e-8:
            break
    return np.asarray(q[places])
