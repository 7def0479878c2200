"""The values that a distribution is fitted to, as passes, a table of counts, or moments."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from hooke.data.columns import distinct_numbers
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.formula.screening import refuse_rows
from hooke.lazy import lazy
from hooke.numeric.arrays import Array, Mask

if TYPE_CHECKING:
    from hooke.models.likelihood.family import Family

T = TypeVar("T")

_MOST_DISTINCT = 50_000


class Piece(NamedTuple):
    """Some values. A censored one is known only to be exceeded."""

    x: Array
    counts: Array | None = None
    censored: Mask | None = None
    trials: Array | None = None  # where each row has its own

    def total(self, values: Any) -> Any:
        """The sum over observations, along the last axis."""
        return values.sum(axis=-1) if self.counts is None else np.dot(values, self.counts)

    def squares(self, values: Array) -> Any:
        return np.dot(values, values if self.counts is None else values * self.counts)

    @property
    def n(self) -> float:
        return float(len(self.x) if self.counts is None else self.counts.sum())

    def where(self, rows: Mask) -> "Piece":
        return Piece._make(None if part is None else part[rows] for part in self)


class Moments(NamedTuple):
    """Censored values enter as they were recorded."""

    n: float
    n_censored: float
    low: float
    high: float
    mean: float  # of the logs, for a family that says so
    variance: float
    gap: float  # log(mean x) - mean(log x)
    upper_gap: float  # the same of 1 - x
    trials: float  # their mean, where each row has its own

    @classmethod
    def of(cls, piece: Piece, family: "Family") -> "Moments":
        x, n = piece.x, piece.n
        y = np.log(x) if family.on_logs else x
        mean = piece.total(y) / n
        variance = piece.squares(y) / n - mean * mean
        if not variance > 1e-2 * mean * mean:  # the plain sums have lost digits
            centred = y - mean
            drift = piece.total(centred) / n
            mean, variance = mean + drift, piece.squares(centred) / n - drift * drift
        low, high, gap, upper_gap = x.min(), x.max(), 0.0, 0.0
        if family.gaps > 0:
            gap = _gap(piece, x, mean, variance, (low, high))
        if family.gaps > 1:
            upper_gap = _gap(piece, 1 - x, 1 - mean, variance, (1 - high, 1 - low))
        censored = 0.0 if piece.censored is None else piece.total(piece.censored)
        trials = 0.0 if piece.trials is None else piece.total(piece.trials) / n
        found = n, censored, low, high, mean, max(variance, 0.0), gap, upper_gap, trials
        return cls._make(map(float, found))

    def pooled(self, other: "Moments", gaps: int) -> "Moments":
        n = self.n + other.n
        own, share = self.n / n, other.n / n
        apart = other.mean - self.mean
        mean = self.mean + share * apart
        gap = own * self.gap + share * other.gap
        upper_gap = own * self.upper_gap + share * other.upper_gap
        if gaps > 0:
            gap += own * excess(self.mean / mean) + share * excess(other.mean / mean)
        if gaps > 1:
            rest = 1 - mean
            upper_gap += own * excess((1 - self.mean) / rest) + share * excess(
                (1 - other.mean) / rest
            )
        return Moments(
            n,
            self.n_censored + other.n_censored,
            min(self.low, other.low),
            max(self.high, other.high),
            mean,
            own * self.variance + share * other.variance + own * share * apart * apart,
            gap,
            upper_gap,
            own * self.trials + share * other.trials,
        )


def excess(ratio: Any) -> Any:
    """Never negative, so that a mean of these loses no digits however alike the values are."""
    return (ratio - 1) - np.log(ratio)


def _gap(piece: Piece, x: Array, mean: Any, variance: Any, ends: tuple[Any, Any]) -> Any:
    """log(mean x) - mean(log x). Where that is as accurate, one log serves sixteen values."""
    spread = variance > 1e-2 * mean**2 and ends[0] > 1e-18 and ends[1] < 1e18
    if piece.counts is not None or len(x) % 16 or not spread:
        return piece.total(excess(x / mean)) / piece.n
    return np.log(mean) - np.log(x.reshape(16, -1).prod(axis=0)).sum() / piece.n


class Reader(NamedTuple):
    """Where a design's rows keep what a likelihood needs."""

    censored: bool
    trials: bool

    def __call__(self, rows: Rows) -> Piece:
        censored = rows.x.dense[0] != 0 if self.censored else None
        return Piece(rows.y, rows.counts, censored, rows.x.dense[-1] if self.trials else None)


class Observations:
    """`whole` holds every value, where that takes little room; else each total is a pass."""

    def __init__(
        self,
        family: "Family",
        moments: Moments,
        whole: Piece | None,
        passes: tuple[ModelData, Reader] | None = None,
    ) -> None:
        self.family, self.moments, self.whole, self.passes = family, moments, whole, passes

    @classmethod
    def of_piece(cls, family: "Family", piece: Piece) -> "Observations":
        return cls(family, Moments.of(piece, family), piece)

    @classmethod
    def read(cls, family: "Family", data: ModelData, reader: Reader, name: str) -> "Observations":
        """One pass, which also refuses values that the family cannot give."""
        tabulated = family.discrete and not (reader.censored or reader.trials)

        @np.errstate(all="ignore")
        def work(rows: Rows) -> tuple[Moments, Piece | None]:
            piece = reader(rows)
            if reader.censored:
                flags = rows.x.dense[0]
                rule = "censored= must be 1 (or true) for a censored value and 0 for the rest"
                refuse_rows((flags != 0) & (flags != 1), rows.block, flags, rule)
            table = _tabulate(piece) if tabulated else None
            moments = Moments.of(table or piece, family)
            # A continuous family asks only that the extremes be in its support.
            doubtful = not (family.support.low < moments.low and moments.high < family.support.high)
            if family.discrete:
                doubtful = any(faulty.any() for faulty, _ in family.faults(table or piece, name))
            if doubtful:
                for faulty, rule in family.faults(piece, name):
                    refuse_rows(faulty, rows.block, piece.x, rule)
            return moments, table

        def merge(left: Any, right: Any) -> tuple[Moments, Piece | None]:
            table = None
            if left[1] and right[1] and len(left[1].x) + len(right[1].x) < 2 * _MOST_DISTINCT:
                x, counts = (np.concatenate([left[1][i], right[1][i]]) for i in (0, 1))
                table = _tabulate(Piece(x, counts))
            return left[0].pooled(right[0], family.gaps), table

        moments, table = data.reduce(work, merge)
        return cls(family, moments, table, (data, reader))

    def total(self, work: Callable[[Piece], T]) -> T:
        if self.whole is not None:
            return work(self.whole)
        assert self.passes is not None
        data, reader = self.passes
        total: T = data.reduce(lambda rows: work(reader(rows)))
        return total

    @lazy
    def sample(self) -> Piece:
        """Some of the values, with the least and the greatest: for starts, never for answers."""
        piece = self.whole
        if piece is None:
            assert self.passes is not None
            data, reader = self.passes
            rows = data.sample or data.design.encode(data.source.sample(data.design.columns))
            piece = reader(rows)
        ends = [self.moments.low, self.moments.high]
        counts = None if piece.counts is None else np.append(piece.counts, [1, 1])
        censored = None if piece.censored is None else np.append(piece.censored, [False, False])
        return Piece(np.append(piece.x, ends), counts, censored)


def _tabulate(piece: Piece) -> Piece:
    codes, values = distinct_numbers(piece.x)
    counts = np.bincount(codes, piece.counts, len(values)).astype(np.float64)
    return Piece(values[counts > 0], counts[counts > 0])
