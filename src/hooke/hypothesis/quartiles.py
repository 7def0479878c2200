"""Exact quartiles of a table that does not fit in memory."""

import math
from collections.abc import Mapping

import numpy as np

from hooke.data.columns import Block
from hooke.data.source import Source
from hooke.numeric import random
from hooke.numeric.arrays import Array

SHARES = np.array([0.25, 0.5, 0.75])
SAMPLED = 100_000


def finite(block: Block, name: str) -> Array:
    values = np.asarray(block.columns[name], dtype=np.float64)
    usable = np.isfinite(values)
    return values if usable.all() else values[usable]


def interpolated(ordered: Array, positions: Array) -> Array:
    """The values at fractional positions, as in R's default quantile."""
    below = np.floor(positions).astype(np.intp)
    low, high = ordered[below], ordered[np.ceil(positions).astype(np.intp)]
    return np.asarray(low + (positions - below) * (high - low))


def streamed_quartiles(source: Source, sizes: Mapping[str, int]) -> dict[str, Array]:
    """`sizes` counts each column's finite values.

    A random sample brackets each quartile. The next pass counts the values below each bracket,
    and keeps those within it, about 2% of the column.
    """
    names, key = list(sizes), random.stream(0, "quartiles")

    def sample(block: Block) -> tuple[list[Array], ...]:
        draws = random.uniform(key, block.numbers)
        return tuple([finite(block[draws * sizes[name] < SAMPLED], name)] for name in names)

    samples = [np.sort(np.concatenate(pieces)) for pieces in source.reduce(names, sample)]
    waiting, found = dict(zip(names, samples, strict=True)), {}
    reach = 3.0  # six standard errors or more, in units of 1 / √n
    while waiting:
        brackets = {name: _brackets(sample, reach) for name, sample in waiting.items()}
        for name, tallies in zip(waiting, _bracketed(source, brackets), strict=True):
            positions = SHARES * (sizes[name] - 1)
            quartiles = list(map(_located, positions, brackets[name], tallies))
            if not np.isnan(quartiles).any():
                found[name] = np.array(quartiles)
        waiting = {name: sample for name, sample in waiting.items() if name not in found}
        reach *= 3
    return found


def _brackets(sample: Array, reach: float) -> Array:
    padded = np.concatenate([[-np.inf], sample, [np.inf]])
    margin = (reach * math.sqrt(len(padded)) + 2) * np.array([-1, 1])
    places = np.clip(SHARES[:, None] * len(padded) + margin, 0, len(padded) - 1)
    return np.asarray(padded[places.astype(np.intp)])


Tally = tuple[Array, list[Array]]  # how many lie below, up to the low end, and up to the high end


def _bracketed(source: Source, brackets: Mapping[str, Array]) -> tuple[tuple[Tally, ...], ...]:
    def tally(values: Array, low: float, high: float) -> Tally:
        counts = [
            np.count_nonzero(flags) for flags in (values < low, values <= low, values <= high)
        ]
        return np.array(counts), [values[(values > low) & (values < high)]]

    def work(block: Block) -> tuple[tuple[Tally, ...], ...]:
        columns = ((finite(block, name), ends) for name, ends in brackets.items())
        return tuple(tuple(tally(values, *pair) for pair in ends) for values, ends in columns)

    return source.reduce(list(brackets), work)


def _located(position: float, ends: Array, tally: Tally) -> float:
    """NaN if the bracket missed. Values equal to its ends were counted, not kept."""
    (under, to_low, to_high), inside = tally
    if not under <= position <= to_high - 1:
        return math.nan
    ordered = np.concatenate([ends[:1], np.sort(np.concatenate(inside)), ends[1:]])
    return float(interpolated(ordered, np.clip([position - to_low + 1], 0, len(ordered) - 1))[0])
