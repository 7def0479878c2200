"""Compiled loops that draw resamples and rearrangements, one for each key."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hooke.numeric import random
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.compiled import compiled
from hooke.numeric.random import GOLDEN, Bits

_scramble = compiled(random.scramble)
_ONE = np.uint64(1)
# P(X <= k) for X ~ Poisson(1), in units of 2⁻⁵³. The tail past the last is smaller than one unit.
_POISSON = (np.cumsum([1 / math.factorial(k) for k in range(18)]) / math.e * 2**53).astype(np.int64)


def _wide_product_code(context: Any, left: Any, right: Any) -> Any:
    """The high and low words of a 128-bit product.

    For random bits times n, the high word is uniform below n, to within n / 2⁶⁴ (Lemire, 2019),
    and the low word holds the bits that are still unused.
    """

    def build(context: Any, builder: Any, signature: Any, words: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(factor, wide) for factor in words))
        halves = builder.lshr(product, ir.Constant(wide, 64)), product
        parts = [builder.trunc(half, word) for half in halves]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), build


_wide_product: Any = intrinsic(_wide_product_code)


@compiled
def _threes(draws: int, below: int) -> int:
    """How many words give three draws each: all that can, if three use no more than 42 bits."""
    return draws // 3 if below <= 2**14 else 0


@compiled
def _three(state: np.uint64, below: int) -> tuple[int, int, int]:
    a, rest = _wide_product(_scramble(state), np.uint64(below))
    b, rest = _wide_product(rest, np.uint64(below))
    return a, b, _wide_product(rest, np.uint64(below))[0]


@compiled
def _draw_below(state: np.uint64, below: int, draws: int, out: Indices, tally: bool) -> np.uint64:
    """List the draws in `out`, or with `tally` count them there."""
    threes = _threes(draws, below)
    for word in range(threes):
        state += GOLDEN
        a, b, c = _three(state, below)
        if tally:
            out[a] += 1
            out[b] += 1
            out[c] += 1
        else:
            out[3 * word], out[3 * word + 1], out[3 * word + 2] = a, b, c
    for place in range(3 * threes, draws):
        state += GOLDEN
        a = _three(state, below)[0]
        if tally:
            out[a] += 1
        else:
            out[place] = a
    return state


@compiled
def sum_units(keys: Bits, bounds: Indices, values: Array, out: Array) -> None:
    """Each stratum's sum of the values that `draw_units` draws, in blocks of one."""
    for resample in range(len(keys)):
        state = keys[resample]
        for stratum in range(len(bounds) - 1):
            own, total = values[bounds[stratum] : bounds[stratum + 1]], 0.0
            threes = _threes(len(own), len(own))
            for _ in range(threes):
                state += GOLDEN
                a, b, c = _three(state, len(own))
                total += own[a] + own[b] + own[c]
            for _ in range(3 * threes, len(own)):
                state += GOLDEN
                total += own[_three(state, len(own))[0]]
            out[resample, stratum] = total


@compiled
def draw_units(keys: Bits, bounds: Indices, block: int, out: Indices) -> None:
    """Draw with replacement within each stratum, in runs of `block` that wrap around its end."""
    for resample in range(len(keys)):
        state = keys[resample]
        for stratum in range(len(bounds) - 1):
            first, size = bounds[stratum], bounds[stratum + 1] - bounds[stratum]
            drawn = out[resample, first : first + size]
            runs = -(-size // block)
            state = _draw_below(state, size, runs, drawn, False)
            for run in range(runs - 1 if block > 1 else -1, -1, -1):  # the starts come first
                start = drawn[run]
                for step in range(min(block, size - run * block)):
                    drawn[run * block + step] = start + step - size * (start + step >= size)
            for place in range(size if first else 0):
                drawn[place] += first


@compiled
def count_units(keys: Bits, bounds: Indices, out: Indices) -> None:
    """Add to `out` how often `draw_units` draws each unit, in blocks of one.

    A byte is enough for a count: one above 255 has a chance below 10⁻¹⁰⁰.
    """
    for resample in range(len(keys)):
        state = keys[resample]
        for stratum in range(len(bounds) - 1):
            first, size = bounds[stratum], bounds[stratum + 1] - bounds[stratum]
            state = _draw_below(state, size, size, out[resample, first : first + size], True)


@compiled
def count_drawn(drawn: Indices, out: Indices) -> None:
    for resample in range(len(drawn)):
        for place in range(drawn.shape[1]):
            out[resample, drawn[resample, place]] += 1


@compiled
def _poisson(chance: float, mean: float) -> float:
    """Inversion, taking the outcomes alternately above and below the mode."""
    low = high = np.floor(mean)
    below = above = math.exp(low * math.log(mean) - mean - math.lgamma(low + 1))
    chance -= above
    while chance > 0 and above > 1e-20:
        high += 1
        above *= mean / high
        chance -= above
        if chance > 0 and low > 0:
            below *= low / mean
            low -= 1
            chance -= below
            if chance <= 0:
                return float(low)
    return float(high if chance <= 0 else np.floor(mean))


@compiled
def poisson_counts(keys: Bits, units: Bits, means: Array, out: Array) -> None:
    """A Poisson draw for each key and unit, which depends on nothing else. No `means` is 1."""
    for resample in range(len(keys)):
        key, counts = keys[resample], out[resample]
        for row in range(len(units)):
            draw = np.int64(_scramble(key + (units[row] + _ONE) * GOLDEN) >> np.uint64(11))
            if len(means) and means[row] != 1:
                counts[row] = _poisson(draw * 2.0**-53, means[row]) if means[row] > 0 else 0.0
                continue
            count = 0
            for k in range(4):  # without a branch, which would often be mispredicted
                count += draw >= _POISSON[k]
            while draw >= _POISSON[3] and count < len(_POISSON) and draw >= _POISSON[count]:
                count += 1
            counts[row] = count


@compiled
def draw_subsets(keys: Bits, size: int, out: Indices) -> None:
    """Mark `size` places in each row, at most half of them, with all subsets equally likely.

    Each place is first marked by the toss of a coin. Then marks are added or taken away at random
    until there are `size`. Every step treats all places alike, so no subset is favoured.
    """
    n = out.shape[1]
    words = np.empty(-(-n // 8), np.uint64)
    coins, threshold = words.view(np.uint8), np.uint8(256 * size // n)
    for resample in range(len(keys)):
        state, marks = keys[resample], out[resample]
        for place in range(len(words)):
            state += GOLDEN
            words[place] = _scramble(state)
        marked = np.int32(0)
        for place in range(n):
            marks[place] = coins[place] < threshold
            marked = np.int32(marked + marks[place])
        excess = marked - size
        while excess:
            state += GOLDEN
            chosen = _wide_product(_scramble(state), np.uint64(n))[0]
            wanted = np.uint8(excess < 0)
            excess += np.int64(wanted) - np.int64(marks[chosen])
            marks[chosen] = wanted


@compiled
def draw_shuffles(keys: Bits, items: Indices, out: Indices) -> None:
    """Fisher and Yates's shuffle of `items`."""
    for resample in range(len(keys)):
        state, row = keys[resample], out[resample]
        for place in range(len(items)):
            state += GOLDEN
            other = _wide_product(_scramble(state), np.uint64(place + 1))[0]
            row[place] = row[other]
            row[other] = items[place]


@compiled
def list_arrangements(items: Indices, out: Indices) -> None:
    """Arrangements of `items` in dictionary order, leaving `items` at the one that follows."""
    last = len(items) - 1
    for row in range(len(out)):
        for place in range(len(items)):
            out[row, place] = items[place]
        pivot = last - 1
        while pivot >= 0 and items[pivot] >= items[pivot + 1]:
            pivot -= 1
        if pivot < 0:
            return
        larger = last
        while items[larger] <= items[pivot]:
            larger -= 1
        items[pivot], items[larger] = items[larger], items[pivot]
        for step in range((last - pivot) // 2):
            left, right = pivot + 1 + step, last - step
            items[left], items[right] = items[right], items[left]
