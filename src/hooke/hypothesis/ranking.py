"""Ranks with ties, and the exact null distributions of statistics made from them.

Mid-ranks are held doubled, which makes them whole numbers.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from hooke.inference.significance import sided_p
from hooke.numeric.arrays import EPSILON, Array, Indices, Mask, read_only

Distribution = tuple[Array, Array]  # values, and their probabilities

_MOST_STATES = 1_000_000
# Values made by subtraction, such as 98.2 − 98.1, carry the rounding of their larger operands.
_HIDDEN_ROUNDING = 1e-12


def doubled_ranks(values: Array, rounding: Array | None = None, in_runs: bool = False) -> Indices:
    """Twice the mid-ranks. Values that differ only by rounding tie.

    rounding: how far each value may be off, if it was worked out from larger ones.
    in_runs: the values are a few sorted runs, which are quicker merged than sorted.
    """
    order = np.argsort(values, kind="stable" if in_runs else None)
    apart = _apart(values.take(order), None if rounding is None else rounding.take(order))
    starts, ends = _runs(apart)
    ranks = np.empty(len(values), dtype=np.int64)
    ranks[order] = np.repeat(starts + ends + 1, ends - starts)
    return ranks


def _apart(ordered: Array, rounding: Array | None) -> Mask:
    """Whether each value exceeds the one before by more than rounding."""
    gaps, span = np.diff(ordered), ordered[-1] - ordered[0]

    def slack(size: Any, inherited: Any) -> Any:
        return _HIDDEN_ROUNDING * np.minimum(size, span) + 2 * EPSILON * size + inherited

    most = slack(max(-ordered[0], ordered[-1]), 0 if rounding is None else 2 * rounding.max())
    apart = gaps > 0
    near = np.flatnonzero(apart & (gaps <= most))
    if not len(near):
        return apart
    low, high = ordered[near], ordered[near + 1]
    allowed = slack(np.abs(high), 0 if rounding is None else rounding[near] + rounding[near + 1])
    # Whole numbers are exact, and a long chain of near neighbours is dense data.
    apart[near] = (gaps[near] > allowed) | ((low % 1 == 0) & (high % 1 == 0))
    starts, ends = _runs(apart)
    run = np.searchsorted(starts, near, side="right") - 1
    apart[near] |= ordered[ends[run] - 1] - ordered[starts[run]] > 2 * allowed
    return apart


def _runs(apart: Mask) -> tuple[Indices, Indices]:
    edges = np.flatnonzero(np.concatenate([[True], apart, [True]]))
    return edges[:-1], edges[1:]


def centred(ranks: Indices) -> Array:
    """Mid-ranks less their mean."""
    return np.asarray((ranks - (len(ranks) + 1)) / 2)


def exact_p(distribution: Distribution, observed: float, alternative: str) -> float:
    values, chances = distribution
    below, above = values <= observed + 1e-9, values >= observed - 1e-9
    return sided_p(chances[below].sum(), chances[above].sum(), alternative)


def _of_sums(ways: Array, unit: float, least: float = 0.0) -> Distribution:
    """`ways[s]` counts the arrangements whose statistic is least + s × unit."""
    sums = np.flatnonzero(ways)
    return read_only(sums * unit + least), read_only(ways[sums] / ways.sum())


@lru_cache(maxsize=32)
def signed_rank_sums(ranks: tuple[int, ...]) -> Distribution:
    """The sum of the ranks that get a plus, when each does so with chance one half."""
    step, top = math.gcd(*ranks), 0
    chances = np.zeros(sum(ranks) // step + 1)
    chances[0] = 1
    for rank in ranks:
        chances[rank // step : top + rank // step + 1] += chances[: top + 1]
        top += rank // step
        chances[: top + 1] *= 0.5
    return _of_sums(chances, step / 2)


@lru_cache(maxsize=32)
def rank_sums(ranks: tuple[int, ...], size: int) -> Distribution:
    """Mann and Whitney's U for a random `size` of these rising ranks."""
    rest = len(ranks) - size
    if rest < size:
        values, chances = rank_sums(ranks, rest)
        return size * rest - values[::-1], chances[::-1]
    step = math.gcd(*ranks)
    ways = np.zeros((size + 1, sum(ranks[rest:]) // step + 1))  # by how many are taken, and sum
    ways[0, 0] = 1
    for index, rank in enumerate(ranks):
        first, last = max(index - rest, 0), min(index + 1, size)
        top = sum(ranks[index - last + 1 : index]) // step + 1
        ways[first + 1 : last + 1, rank // step : rank // step + top] += ways[first:last, :top]
    return _of_sums(ways[size], step / 2, -size * (size + 1) / 2)


def group_rank_sums(ranks: Sequence[int], sizes: Indices) -> tuple[Indices, Array] | None:
    """Each way to total the doubled ranks by group (groups × ways), with its probability."""
    # A state is one integer, with a digit for each group: its count × `span` + its sum.
    span, k = sum(ranks) + 1, len(sizes)
    base = span * (int(sizes.max()) + 1)
    if base ** (k - 1) >= 2**62:
        return None
    places = base ** np.arange(k - 1)[:, None]  # the last group takes what the others leave
    states, ways = np.zeros(1, dtype=np.int64), np.ones(1)
    for index, rank in enumerate(ranks):
        taken = states // places % base // span
        room = np.vstack([taken, index - taken.sum(axis=0)]) < sizes[:, None]
        grown = (states + np.vstack([places * (span + rank), [0]]))[room]
        if len(grown) > _MOST_STATES:
            return None
        states, codes = np.unique(grown, return_inverse=True)
        ways = np.bincount(codes, np.broadcast_to(ways, room.shape)[room]).astype(np.float64)
    sums = states // places % base % span
    return np.vstack([sums, span - 1 - sums.sum(axis=0)]), ways / ways.sum()


@lru_cache(maxsize=32)
def rank_products(first: tuple[int, ...], second: tuple[int, ...]) -> Distribution:
    """The sum of products of centred ranks, over every way to pair them."""
    n, unit = len(first), math.gcd(*first) * math.gcd(*second)
    width = sum(a * b for a, b in zip(first, second, strict=True)) // unit + 1
    layer = {0: np.eye(1, width)[0]}  # by the set of second ranks used so far, as bits
    for rank in first:
        grown: dict[int, Array] = {}
        for used, ways in layer.items():
            for j in (j for j in range(n) if not used >> j & 1):
                if (key := used | 1 << j) not in grown:
                    grown[key] = np.zeros(width)
                shift = rank * second[j] // unit
                grown[key][shift:] += ways[: width - shift]
        layer = grown
    return _of_sums(layer[2**n - 1], unit / 4, -n * (n + 1) ** 2 / 4)
