"""The null distribution of a sum over a table's cells, by enumeration or by simulation.

A table is filled a cell at a time. Given the cells before it, a cell is hypergeometric if both
margins are fixed, and binomial if a list of counts has fixed probabilities.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from hooke.errors import DataError
from hooke.hypothesis.binomial import log_probability
from hooke.numeric.arrays import Array, Indices

# What a count adds to the statistic, given the cell's expected count.
Term = Callable[[Any, Any], Any]
States = tuple[Indices, Array, Array]  # what is left of each margin, the sum so far, the chance

_MOST_HELD = 6_000_000  # numbers in the states of partly filled tables
_IN_CACHE = 50_000  # cells of simulated tables, made at once


def _branches(low: Indices, high: Indices, width: int) -> tuple[Indices, Indices] | None:
    """Each count from low to high, beside the state it comes from; None if there are too many."""
    widths = high - low + 1
    if widths.sum(dtype=np.float64) * width > _MOST_HELD:
        return None
    parents = np.repeat(np.arange(len(widths)), widths)
    return parents, np.arange(len(parents)) - (np.cumsum(widths) - widths - low)[parents]


def _merged(keys: Indices, sums: Array, chances: Array) -> tuple[Indices, Array]:
    """One state for each key and sum, in their order: its place, and its total chance."""
    rounded = np.round(sums, 10)
    order = np.argsort(rounded)
    order = order[np.argsort(keys[order], kind="stable")]
    changes = (np.diff(keys[order]) != 0) | (np.diff(rounded[order]) != 0)
    starts = np.flatnonzero(np.append(True, changes))
    return order[starts], np.add.reduceat(chances[order], starts)


def _tails_within(keys: Indices, chances: Array) -> Array:
    """Sums from each place to the end of its run of equal keys, by doubling."""
    tails, step = chances.copy(), 1
    while step < len(keys) and (same := keys[:-step] == keys[step:]).any():
        tails[:-step] += tails[step:] * same
        step *= 2
    return tails


@dataclass(frozen=True)
class FixedMargins:
    term: Term
    rows: Indices
    columns: Indices

    @classmethod
    def of(cls, term: Term, cells: Array) -> "FixedMargins":
        """The columns are the margin with fewer states, however the table was laid out."""
        margins = [np.sort(cells.sum(axis).astype(np.int64)) for axis in (0, 1)]
        return cls(
            term, *sorted(margins, key=lambda margin: (-np.log1p(margin).sum(), margin.tolist()))
        )

    def _expected(self, total: int) -> Array:
        return np.asarray(total * (self.columns / self.columns.sum()))

    def _key(self, counts: Indices) -> Indices:
        return np.asarray(np.ravel_multi_index(tuple(counts), tuple(self.columns + 1)))

    def _filled(self, rows: Indices) -> States | None:
        """Every way to fill these rows, in the order of what they take from the columns."""
        log_factorial = special.gammaln(np.arange(self.columns.sum() + 1) + 1)

        def log_choose(n: Indices, k: Indices) -> Any:
            return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

        left: Indices = self.columns[:, None]
        sums, chances = np.zeros(1), np.ones(1)
        for total in rows:
            need = np.full(len(sums), total)
            for j, expected in enumerate(self._expected(total)):
                own, rest = left[j], left[j + 1 :].sum(axis=0)
                found = _branches(np.maximum(need - rest, 0), np.minimum(need, own), len(left))
                if found is None:
                    return None
                at, k = found
                ways = log_choose(own[at], k) + log_choose(rest[at], need[at] - k)
                chances = chances[at] * np.exp(ways - log_choose(own + rest, need)[at])
                left, need, sums = left[:, at], need[at] - k, sums[at] + self.term(k, expected)
                left[j] -= k
            kept, chances = _merged(self._key(self.columns[:, None] - left), sums, chances)
            left, sums = left[:, kept], sums[kept]
        return left, sums, chances

    def exact_tail(self, least: float) -> float | None:
        """Each half of the rows is filled alone. They join where one takes what the other left."""
        if np.log2(self.columns + 1).sum() > 52 or self.columns.sum() > _MOST_HELD:
            return None
        half = len(self.rows) // 2
        top = self._filled(self.rows[half:])
        if top is None or (bottom := self._filled(self.rows[:half])) is None:
            return None
        keys, wanted = self._key(self.columns[:, None] - bottom[0]), self._key(top[0])
        tails = np.append(_tails_within(keys, bottom[2]), 0.0)
        # Complex numbers sort by their real part, then by their imaginary part.
        at = np.searchsorted(keys + 1j * bottom[1], wanted + 1j * (least - top[1]))
        reached = np.where(np.append(keys, -1)[at] == wanted, tails[at], 0.0)
        whole = np.maximum(tails[np.searchsorted(keys, wanted)], 1e-300)
        return float(np.dot(top[2], reached / whole) / top[2].sum())

    def _shuffled(self, size: int, rng: np.random.Generator) -> Array:
        """Quicker than a draw for each cell, when the cells hold only a few cases each."""
        expected = np.concatenate([self._expected(total) for total in self.rows])
        starts = np.repeat(np.arange(len(self.rows)) * len(self.columns), self.rows)
        columns = np.repeat(np.arange(len(self.columns)), self.columns)
        low_bits, most = (1 << len(self.columns).bit_length()) - 1, _IN_CACHE // len(expected) + 1
        sums = []
        for done in range(0, size, most):
            # Each case's column rides in the low bits of a random key, and sorting shuffles them.
            cells = rng.integers(2**63, size=(min(most, size - done), len(columns)))
            cells &= ~low_bits
            cells |= columns
            cells.sort()
            cells &= low_bits
            cells += starts
            cells += np.arange(len(cells))[:, None] * len(expected)
            tables = np.bincount(cells.ravel(), minlength=len(cells) * len(expected))
            sums.append(self.term(tables.reshape(len(cells), -1), expected).sum(axis=1))
        return np.concatenate(sums)

    def draws(self, size: int, rng: np.random.Generator) -> Array:
        if self.rows.sum() + 600 < 6 * len(self.rows) * len(self.columns):
            return self._shuffled(size, rng)
        if self.rows.sum() >= 10**9:
            raise DataError('Tables are simulated up to 10⁹ cases. Use method="asymptotic".')
        left, sums = np.repeat(self.columns[:, None], size, axis=1), np.zeros(size)
        for total in self.rows[:-1]:
            need, rest = np.full(size, total), left.sum(axis=0)
            for own, expected in zip(left, self._expected(total), strict=True):
                rest -= own
                k = rng.hypergeometric(own, rest, need)
                own -= k
                need -= k
                sums += self.term(k, expected)
        return np.asarray(sums + sum(map(self.term, left, self._expected(self.rows[-1]))))


@dataclass(frozen=True)
class FixedShares:
    term: Term
    total: int
    shares: Array  # rising, and above zero

    def _steps(self) -> list[tuple[float, float]]:
        """For each cell but the last: its expected count, and its share of what is left."""
        of_the_rest = self.shares / np.cumsum(self.shares[::-1])[::-1]
        return list(zip(self.total * self.shares[:-1], of_the_rest[:-1], strict=True))

    def exact_tail(self, least: float) -> float | None:
        left, sums, chances = np.array([self.total]), np.zeros(1), np.ones(1)
        for expected, share in self._steps():
            kept, chances = _merged(left, sums, chances)
            left, sums = left[kept], sums[kept]
            if (found := _branches(np.zeros_like(left), left, 6)) is None:
                return None
            at, k = found
            chances = chances[at] * np.exp(log_probability(k, left[at], share))
            left, sums = left[at] - k, sums[at] + self.term(k, expected)
        sums += self.term(left, self.total * self.shares[-1])
        return float(chances[sums >= least].sum() / chances.sum())

    def draws(self, size: int, rng: np.random.Generator) -> Array:
        left, sums = np.full(size, self.total), np.zeros(size)
        for expected, share in self._steps():
            k = rng.binomial(left, share)
            left -= k
            sums += self.term(k, expected)
        return np.asarray(sums + self.term(left, self.total * self.shares[-1]))
