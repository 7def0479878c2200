"""What is drawn with replacement: rows, clusters or moving blocks, within any strata."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hooke import text
from hooke.data.columns import Block, missing
from hooke.data.groups import group_codes
from hooke.errors import DataError
from hooke.formula.screening import refuse_rows
from hooke.lazy import lazy
from hooke.numeric import random
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.matrix import sums_by_code
from hooke.numeric.random import Bits
from hooke.resampling.batches import repeated
from hooke.resampling.statistics import Counts

JACKKNIFE_GROUPS = 200  # the acceleration is then within about 0.002 of the full jackknife's
INFLUENCE_GROUPS = 4_096


class Influence(NamedTuple):
    """How far each unit, or group of units, moves each estimate."""

    values: Array  # (groups, estimates); NaN where it is not known
    weights: Array  # (groups,): how many such groups each stands for


class Groups(NamedTuple):
    """Units dealt into groups that are equal, as near as can be, within each stratum."""

    of_row: Indices  # one past the last group for a row in a stratum that was not sampled
    strata: Indices  # of each group
    copies: Array  # the mean frequency of each group's rows
    share: float = 1.0  # of the strata that have groups

    def influence(self, moves: Array) -> Influence:
        """From each group's effect on the estimates, with each of its rows counted once."""
        known, size = np.isfinite(moves).T, int(self.strata.max()) + 1
        sums = sums_by_code(self.strata, size, np.where(known, moves.T, 0.0), self.copies)
        with np.errstate(invalid="ignore"):
            means = sums / sums_by_code(self.strata, size, known * 1.0, self.copies)
        centred = np.where(known, moves.T, np.nan) - means[:, self.strata]
        return Influence(centred.T, self.copies / self.share)

    def jackknife(self, left_out: Array) -> Influence:
        """From the estimates without each group."""
        sizes = np.bincount(self.strata, self.copies)[self.strata, None]
        with np.errstate(invalid="ignore"):
            usable = np.where(np.isfinite(left_out), left_out, np.nan)
            return self.influence((np.fmax.reduce(usable) - usable) * (1 - 1 / sizes))


def codes_of(block: Block, column: str, option: str) -> Indices:
    """Each row's group, numbered from 0."""
    values = block.columns[column]
    rule = f"{option} needs a label in every row"
    refuse_rows(missing(values), block, np.full(len(block), np.nan), rule)
    return group_codes(values)[0]


@dataclass(frozen=True, eq=False)
class Units:
    """Units are numbered so that each stratum's come together, in the order of their rows."""

    of_row: Indices | None  # None if the units are the rows, in order
    bounds: Indices  # stratum s has the units from bounds[s] up to bounds[s + 1]
    clustered: bool = False
    block: int = 1
    freq: Array | None = None

    @classmethod
    def of(
        cls,
        n: int,
        strata: Indices | None = None,
        clusters: Indices | None = None,
        freq: Array | None = None,
    ) -> "Units":
        size = n if clusters is None else int(clusters.max()) + 1
        of_row, bounds = clusters, np.array([0, size])
        if strata is not None:
            if clusters is not None and (strata := strata_of_clusters(strata, clusters)) is None:
                raise DataError("A cluster has rows in several strata. Leave out strata=.")
            bounds = np.append(0, np.cumsum(np.bincount(strata)))
            if (np.diff(strata) < 0).any():
                places = np.argsort(np.argsort(strata, kind="stable"))
                of_row = places if clusters is None else places[clusters]
        units = cls(of_row, np.unique(bounds), clusters is not None, freq=freq)
        if units.observations <= units.n_strata:
            noun = "row" if clusters is None else "cluster"
            raise DataError(
                f"There is only one {noun}{'' if strata is None else ' in each stratum'}, so every "
                f"resample would be the same. The bootstrap needs two {noun}s or more."
            )
        return units

    def in_blocks(self, length: int | None) -> "Units":
        """Runs of consecutive rows. The usual length, ∛n, suits only weak dependence."""
        longest = int(np.diff(self._copies.bounds).max())
        length = length or max(round(longest ** (1 / 3)), 2)
        if 2 * length > longest:
            raise DataError(
                f"Blocks of {length:,} rows are too long for a series of {longest:,}. "
                "Give a block= of at most half the rows."
            )
        return replace(self, block=length)

    @property
    def size(self) -> int:
        return int(self.bounds[-1])

    @property
    def n_strata(self) -> int:
        return len(self.bounds) - 1

    @property
    def n_rows(self) -> int:
        return self.size if self.of_row is None else len(self.of_row)

    @property
    def observations(self) -> float:
        """How many things a resample draws."""
        return self.size if self.freq is None or self.clustered else float(self.freq.sum())

    @property
    def about(self) -> str:
        drawn = f"the {text.counted(self.observations, 'cluster' if self.clustered else 'row')}"
        if self.block > 1:
            drawn += f" in moving blocks of {self.block:,}"
        strata = self.n_strata
        return f"of {drawn}" + (f", within {strata:,} strata" if strata > 1 else "")

    @property
    def cost(self) -> int:
        """About how many bytes one resample's counts take."""
        if self.freq is None:
            return self.n_rows
        return 8 * self.n_rows + (0 if self.clustered or self._abundant else self._copies.size)

    @lazy
    def strata(self) -> Indices:
        """Each row's stratum."""
        of_unit = np.repeat(np.arange(self.n_strata), np.diff(self.bounds))
        return of_unit if self.of_row is None else of_unit[self.of_row]

    # Resamples

    def counts(self, keys: Bits, among: Indices | None = None) -> Counts:
        """How often each row stands in each resample of the data, or of the units `among`."""
        from hooke.numeric import draws

        if self.freq is not None and not self.clustered:
            return self._counts_of_copies(keys, self.freq)
        drawn = np.zeros((len(keys), self.size), dtype=np.uint8)
        if among is not None:
            draws.count_drawn(among.take(self.draw(keys)), drawn)
        elif self.block > 1:
            draws.count_drawn(self.draw(keys), drawn)
        else:
            draws.count_units(keys, self.bounds, drawn)
        counts = drawn if self.of_row is None else drawn.take(self.of_row, axis=1)
        return counts if self.freq is None else counts * self.freq

    def draw(self, keys: Bits) -> Indices:
        """Each resample's units, in the order drawn."""
        from hooke.numeric import draws

        drawn = np.empty((len(keys), self.size), dtype=np.uint32)
        draws.draw_units(keys, self.bounds, self.block, drawn)
        return drawn

    def sums(self, keys: Bits, values: Array) -> Array:
        """(resamples, strata): sums over rows that are drawn singly, with no need of counts."""
        from hooke.numeric import draws

        sums = np.empty((len(keys), self.n_strata))
        draws.sum_units(keys, self.bounds, values, sums)
        return sums

    def rows(self, drawn: Indices) -> Indices:
        """The rows of one resample. Unless they are clusters, each stratum keeps its places."""
        if self.of_row is None:
            return drawn.astype(np.intp, copy=False)
        order, starts, sizes = self.members
        if not self.clustered:
            return order[drawn[self.of_row]]
        lengths = sizes[drawn]
        ends = np.cumsum(lengths)
        places: Indices = np.arange(ends[-1]) + np.repeat(starts[drawn] - ends + lengths, lengths)
        return order[places]

    @lazy
    def members(self) -> tuple[Indices, Indices, Indices]:
        """The rows in the order of their units, and each unit's start and size there."""
        assert self.of_row is not None
        sizes = np.bincount(self.of_row)
        return np.argsort(self.of_row, kind="stable"), np.cumsum(sizes) - sizes, sizes

    # Frequencies

    @property
    def _abundant(self) -> bool:
        """Whether a multinomial draw for each row is quicker than a draw for each copy."""
        return self.block == 1 and self.observations > max(100_000, 50 * self.size)

    @lazy
    def _copies(self) -> "Units":
        """The units of the same data with each row repeated."""
        if self.freq is None:
            return self
        strata = repeated(self.strata, self.freq)
        return replace(Units.of(len(strata), strata), block=self.block)

    def _counts_of_copies(self, keys: Bits, freq: Array) -> Array:
        if not self._abundant:
            starts = (np.cumsum(freq) - freq).astype(np.intp)
            return np.add.reduceat(self._copies.counts(keys), starts, axis=1, dtype=np.float64)
        counts = np.empty((len(keys), self.size))
        members = np.split(np.argsort(self.strata, kind="stable"), self.bounds[1:-1])
        for row, generator in zip(counts, map(random.generator, keys), strict=True):
            for rows in members:
                total = freq[rows].sum()
                row[rows] = generator.multinomial(int(total), freq[rows] / total)
        return counts

    # Groups

    def groups(self, most: int, key: np.uint64) -> Groups:
        """About `most` groups, or one for each unit. Those of moving blocks are runs of rows."""
        sizes = np.diff(self.bounds)
        counts = np.ceil(most * sizes / self.size).clip(10, None).astype(np.intp)
        counts = np.minimum(counts, np.maximum(sizes // self.block, 1))
        shuffled = random.permutation(key, len(sizes))
        counts[shuffled[np.cumsum(counts[shuffled]) > 2 * most]] = 0
        stratum = np.repeat(np.arange(len(sizes)), sizes)
        place = np.arange(self.size) - self.bounds[stratum]
        if self.block == 1:  # at random, since rows often come sorted
            place = place[np.argsort(stratum + random.uniform(key, np.arange(self.size)))]
        group = (np.cumsum(counts) - counts)[stratum] + place * counts[stratum] // sizes[stratum]
        total = int(counts.sum())
        group[counts[stratum] == 0] = total
        of_row = group if self.of_row is None else group[self.of_row]
        copies = np.ones(total)
        if self.freq is not None and not self.clustered:
            copies = np.bincount(of_row, self.freq)[:total] / np.bincount(of_row)[:total]
        strata = np.repeat(np.arange(len(sizes)), counts)
        return Groups(of_row, strata, copies, float(np.mean(counts > 0)))

    def without(self, groups: Groups, some: Indices) -> Counts:
        """The counts that leave out each of some groups: a cluster whole, a row by one copy."""
        kept: Counts = (groups.of_row != some[:, None]).view(np.uint8)
        if self.freq is None:
            return kept
        return np.asarray(kept * self.freq if self.clustered else self.freq - 1 + kept)


def strata_of_clusters(strata: Indices, clusters: Indices) -> Indices | None:
    """Each cluster's stratum; None unless every cluster lies within one."""
    found = np.zeros(int(clusters.max()) + 1, dtype=np.intp)
    found[clusters] = strata
    return found if np.array_equal(found[clusters], strata) else None


class Resamples(NamedTuple):
    """A batch, as counts for a statistic that takes them and as rows for one that does not."""

    units: Units
    keys: Bits
    among: Indices | None = None

    def counts(self) -> Counts:
        return self.units.counts(self.keys, self.among)

    def rows(self) -> Iterator[Indices]:
        for drawn in self.units.draw(self.keys).astype(np.intp):
            yield self.units.rows(drawn if self.among is None else self.among[drawn])


class Subsets(NamedTuple):
    """The same, for counts that are 0 or 1."""

    kept: Counts

    def counts(self) -> Counts:
        return self.kept

    def rows(self) -> Iterator[Indices]:
        return map(np.flatnonzero, self.kept)
