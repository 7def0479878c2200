"""Where a break or threshold lies: the sum of squares has a local minimum near every point."""

from dataclasses import dataclass, replace

import numpy as np

from hooke.formula.grammar import parse_expression
from hooke.formula.tree import name, substitute
from hooke.lazy import lazy
from hooke.models.curve.law import FormulaLaw, Points
from hooke.models.curve.problem import Problem
from hooke.models.curve.search import Search
from hooke.models.curve.shapes import SHAPES
from hooke.numeric.arrays import Array
from hooke.numeric.broken_line import Splits, cell_sums

_MOST_CELLS = 65_536
_ROWS = 512


@dataclass(frozen=True)
class Breaks:
    problem: Problem

    @lazy
    def is_broken_line(self) -> bool:
        law = self.problem.law
        if not isinstance(law, FormulaLaw) or (len(law.parameters), len(law.input_names)) != (4, 1):
            return False
        words = map(name, ("intercept", "slope1", "slope2", "break", "x"))
        own = dict(zip(words, map(name, (*law.parameters, *law.input_names)), strict=True))
        return law.tree == substitute(parse_expression(SHAPES["broken_line"].expression), own)

    @lazy
    def splits(self) -> Splits:
        """Exact while each distinct x can have a cell of its own."""
        problem = self.problem
        sample = problem.glance.points
        x0, y0 = float(sample.inputs[0].mean()), float(sample.y.mean())

        def thinned(left: Array, right: Array) -> Array:
            both = np.union1d(left, right)
            return both if len(both) <= _MOST_CELLS else both[[0, -1]] * np.nan

        def distinct(points: Points) -> Array:
            return np.unique(points.inputs[0] - x0)

        edges = problem.reduce(distinct, thinned)
        if np.isnan(edges).any():
            known = distinct(problem.points)
            places = np.linspace(0, len(known) - 1, _MOST_CELLS)
            edges = np.interp(places, np.arange(len(known)), known)

        def sums(points: Points) -> Array:
            weights = None if points.root_weights is None else points.root_weights**2
            return cell_sums(edges, points.inputs[0] - x0, points.y - y0, weights)

        return Splits.of(edges, problem.reduce(sums), (x0, y0))

    def starts(self, values: Array, low: Array, high: Array) -> list[Array]:
        """Starts from which the best optimum within these bounds should be reached."""
        again = self.problem.law.rough & (low < high)
        if self.is_broken_line and (best := self.splits.best(low, high)) is not None:
            if np.all((low[:3] == high[:3]) | ((low <= best) & (best <= high))[:3]):
                return [best]
        if not again.any():
            return [values]
        sample = replace(self.problem.sample, low=low, high=high)
        return [values, *Search(sample, _ROWS).around(values, again).values]
