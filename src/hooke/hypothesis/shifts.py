"""Hodges and Lehmann's estimates: order statistics of all pairs, without forming the pairs."""

import math

import numpy as np

from hooke.hypothesis.densities import t_multiples
from hooke.hypothesis.interval import Ranged
from hooke.hypothesis.ranking import Distribution, rank_sums, signed_rank_sums
from hooke.inference.significance import tail_shares
from hooke.numeric.arrays import EPSILON, Array, Indices

_FORMED = 200_000  # this many pairs are simply formed
_PROBES = 50_000


def _pair_sum(a: Array, b: Array, first: Indices, rank: int) -> float:
    """The rank-th smallest (from 0) of a[i] + b[j] with j >= first[i]. b rises and a falls.

    Each round brackets it between evenly spaced probes of the pairs that are left (Monahan, 1984).
    """
    low, high = first, np.full(len(a), len(b))
    while True:
        widths, wanted = high - low, rank - int((low - first).sum())
        ends = np.cumsum(widths)
        total = int(ends[-1])
        picks = np.arange(min(total, _FORMED))
        if total > _FORMED:
            picks = np.sort((picks[:_PROBES] * 0.6180339887498949 % 1 * total).astype(np.int64))
        rows = np.searchsorted(ends, picks, side="right")
        probes = a[rows] + b[high[rows] - (ends[rows] - picks)]
        if total <= _FORMED:
            return float(np.partition(probes, wanted)[wanted])
        middle, reach = wanted * _PROBES // total, int(1.5 * math.sqrt(_PROBES))
        for pivot in np.sort(probes)[np.clip([middle - reach, middle + reach], 0, _PROBES - 1)]:
            slack = 4 * EPSILON * (np.abs(a) + abs(pivot))
            under = np.clip(np.searchsorted(b, pivot - a - slack), low, high)
            if rank < (under - first).sum():
                high = under
                continue
            low = np.clip(np.searchsorted(b, pivot - a + slack, side="right"), low, high)
            if rank < (low - first).sum():
                return float(pivot)


def _centre_and_ends(
    a: Array, b: Array, first: Indices, null: Distribution | float, level: float, alternative: str
) -> Ranged:
    """`null` is the rank statistic's distribution without ties, or its standard deviation."""
    pairs, (below, above) = int((len(b) - first).sum()), tail_shares(level, alternative)
    if isinstance(null, float):
        reach = min(t_multiples(level, math.inf, alternative))
        left_out = math.floor(pairs / 2 - 0.5 - reach * null)
    else:
        left_out = int(np.searchsorted(np.cumsum(null[1]), max(below, above) * (1 + 1e-12))) - 1
    left_out = min(left_out, pairs - 1)
    middle = [_pair_sum(a, b, first, rank) for rank in {(pairs - 1) // 2, pairs // 2}]
    return (
        sum(middle) / len(middle),
        _pair_sum(a, b, first, left_out) if below and left_out >= 0 else -math.inf,
        _pair_sum(a, b, first, pairs - 1 - left_out) if above and left_out >= 0 else math.inf,
    )


def shift(x: Array, y: Array, exact: bool, level: float, alternative: str) -> Ranged:
    """The median of all x − y, and the shifts that the rank-sum test accepts."""
    m, n = len(x), len(y)
    untied = tuple(range(2, 2 * (m + n) + 1, 2)) if exact else ()
    null = rank_sums(untied, m) if exact else math.sqrt(m * n * (m + n + 1) / 12)
    return _centre_and_ends(-np.sort(y), np.sort(x), np.zeros(n, int), null, level, alternative)


def pseudomedian(x: Array, exact: bool, level: float, alternative: str) -> Ranged:
    """The median of all (xᵢ + xⱼ) / 2, and the centres that the signed-rank test accepts."""
    n, halves = len(x), np.sort(x) / 2
    untied = tuple(range(2, 2 * n + 1, 2)) if exact else ()
    null = signed_rank_sums(untied) if exact else math.sqrt(n * (n + 1) * (2 * n + 1) / 24)
    return _centre_and_ends(halves[::-1], halves, np.arange(n)[::-1], null, level, alternative)
