"""A law, its bounds and its data, as the solvers take them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from hooke.data.source import add
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.lazy import lazy
from hooke.models.curve.law import Law, Points
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.nonlinear import MOST_STEPS, Outcome, Solver
from hooke.numeric.random import stream, uniform
from hooke.numeric.separable import Separable

T = TypeVar("T")

SAMPLED = 4_096
_OUTLIERS = 256
_MOST_PASSES = 100


@dataclass(frozen=True)
class Problem:
    """Its rows are a model's data, read in passes, or else points at hand."""

    law: Law
    low: Array
    high: Array
    rows: ModelData | Points

    @classmethod
    def of(cls, law: Law, low: Array, high: Array, data: ModelData) -> "Problem":
        if (data.source.n_rows or math.inf) <= SAMPLED:
            return cls(law, low, high, law.points(data.design, data.gather("curve")))
        return cls(law, low, high, data)

    def with_points(self, points: Points) -> "Problem":
        return replace(self, rows=points)

    def reduce(self, work: Callable[[Points], T], merge: Callable[[T, T], T] = add) -> T:
        if isinstance(self.rows, Points):
            return work(self.rows)
        law, design = self.law, self.rows.design

        def on_block(rows: Rows) -> T:
            with np.errstate(all="ignore"):
                return work(law.points(design, rows))

        return self.rows.reduce(on_block, merge)

    @lazy
    def sample(self) -> "Problem":
        """A random few thousand rows. Evenly spaced ones would disguise a fast oscillation."""
        if isinstance(self.rows, Points):
            return self
        law, data, key = self.law, self.rows, stream(0, "curve")
        design, chance = data.design, SAMPLED / data.tally.n_rows

        def chosen(rows: Rows) -> Points:
            with np.errstate(all="ignore"):
                return law.points(design, rows).take(uniform(key, rows.block.numbers) < chance)

        return self.with_points(data.reduce(chosen, Points.joined))

    def with_outliers(self, values: Array) -> "Problem | None":
        """Part of the sample with the rows that lie farthest from this curve, if some lie very far.

        A narrow peak in a long series may have no row in a random sample.
        """
        law, sample = self.law, self.points

        def distances(points: Points) -> Array:
            return np.abs(points.weighted(points.y - law.curve(points.inputs, values)))

        # Normal noise, whose median size is 0.67 of its spread, all but never reaches this.
        limit = np.median(distances(sample)) / 0.67 * (2 * math.log(self.solver.n)) ** 0.5

        def farthest(points: Points) -> Points:
            with np.errstate(all="ignore"):
                sizes = distances(points)
            far = np.flatnonzero(sizes > limit)
            return points.take(far[np.argsort(-sizes[far], kind="stable")[:_OUTLIERS]])

        far = self.reduce(farthest, lambda left, right: farthest(left.joined(right)))
        if len(far.y) < len(values):
            return None
        return self.with_points(far.joined(sample.take(slice(None, None, SAMPLED // _OUTLIERS))))

    @lazy
    def glance(self) -> "Problem":
        """Rows that cost no pass, if the design kept some."""
        if isinstance(self.rows, Points) or self.rows.sample is None or self.rows.sample.size < 500:
            return self.sample
        return self.with_points(self.law.points(self.rows.design, self.rows.sample))

    @property
    def points(self) -> Points:
        """Those of the sample."""
        points = self.sample.rows
        assert isinstance(points, Points)
        return points

    @property
    def share(self) -> float:
        """Of the rows, in the sample."""
        return 1.0 if isinstance(self.rows, Points) else len(self.points.y) / self.rows.tally.n_rows

    @lazy
    def solver(self) -> Solver:
        law, points = self.law, self.glance.points
        n = len(points.y)
        if isinstance(self.rows, ModelData):
            n = self.rows.source.n_rows or self.rows.tally.n_rows
        size = float(np.hypot.reduce(points.weighted(points.y))) * (n / len(points.y)) ** 0.5

        def run(values: Array, summarize: Callable[[Array], T], merge: Callable[[T, T], T]) -> T:
            return self.reduce(lambda p: summarize(p.weighted(law.linearized(p, values))), merge)

        return Solver(run, law.linear, self.low, self.high, n, size, law.tolerance)

    def holding(self, held: Mask, values: Array) -> Solver:
        low, high = np.where(held, values, self.low), np.where(held, values, self.high)
        return replace(self.solver, low=low, high=high)

    def solve(self, start: Array) -> Outcome:
        """The nearest optimum. One at a corner is checked by stepping to either side of it."""
        steps = MOST_STEPS if isinstance(self.rows, Points) else _MOST_PASSES
        outcome = self.solver.solve(start, steps)
        rough = self.law.rough
        if outcome.converged or not rough.any() or outcome.point.rss == math.inf:
            return outcome
        corner = self.holding(rough, outcome.point.values).solve(outcome.point.values)
        point = corner.point
        nudges = np.diag(1e-4 * (point.rss / self.solver.n) ** 0.5 / point.scales)[rough]
        for moved in np.clip(point.values + np.vstack([nudges, -nudges]), self.low, self.high):
            if self.holding(rough, moved).solve(moved).point.rss < point.rss * (1 - 1e-11):
                return outcome
        return corner

    def separable(self, rows: Any = slice(None)) -> Separable:
        """For many starts at once, on these rows of the sample."""
        law, points = self.law, self.points.take(rows)

        def basis(values: Array) -> Sequence[Any]:
            return law.with_slopes(points.inputs, values, "linear")

        def slopes(values: Array) -> Sequence[Any]:
            return law.with_slopes(points.inputs, values, "others")[1:]

        weights = points.weighted(np.ones(len(points.y)))
        return Separable(basis, slopes, points.y, weights, law.linear, self.low, self.high)

    def leaves_a_pattern(self, values: Array) -> bool:
        """Whether the sample's residuals are large, or alike in neighbouring rows."""
        points = self.points
        residuals = points.weighted(points.y - self.law.curve(points.inputs, values))
        spread = points.weighted(points.y - points.y.sum() / len(points.y))
        rss, total, n = residuals.dot(residuals), spread.dot(spread), len(residuals)
        if rss <= 1e-20 * total:
            return False
        if not rss <= (0.5 if n >= 30 else 0.01) * total:  # few rows cannot show a likeness
            return True
        ordered = (residuals[column.argsort(kind="stable")] for column in points.inputs)
        return any(r[1:] @ r[:-1] > min(2.5 / n**0.5, 0.3) * rss for r in ordered)
