"""Where a break or threshold lies: the sum of squares has a local minimum near every point."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hooke.formula.grammar import parse_expression
from hooke.formula.tree import Node, matched
from hooke.lazy import lazy
from hooke.models.curve.law import FormulaLaw, Points
from hooke.models.curve.problem import Problem
from hooke.models.curve.search import Search
from hooke.models.curve.shapes import SHAPES
from hooke.numeric.arrays import Array
from hooke.numeric.broken_line import Splits, cell_sums

_MOST_CELLS = 65_536
_ROWS = 512


class Line(NamedTuple):
    values: Array
    rss: float  # from running sums, so it has fewer digits than a pass gives


@dataclass(frozen=True)
class Breaks:
    problem: Problem

    @lazy
    def _roles(self) -> list[Node] | None:
        """A broken line's intercept, slopes and break, each a parameter or a number."""
        law = self.problem.law
        if not isinstance(law, FormulaLaw):
            return None
        found = matched(parse_expression(SHAPES["broken_line"].expression), law.tree)
        if found is None or [found["x"].value] != law.input_names:
            return None
        roles = [found[word] for word in ("intercept", "slope1", "slope2", "break")]
        free = [role.value for role in roles if role.op != "number"]
        return roles if sorted(map(str, free)) == sorted(law.parameters) else None

    def exact(self, low: Array, high: Array) -> Line | None:
        """The best broken line, if the curve is one and no bound on its lines is in the way."""
        if self._roles is None:
            return None
        words = self.problem.law.parameters
        at = [words.index(str(role.value)) if role.op == "name" else -1 for role in self._roles]
        limits = np.array(
            [
                (low[j], high[j]) if j >= 0 else (role.value,) * 2
                for j, role in zip(at, self._roles, strict=True)
            ]
        ).T
        rss, best = self.splits.best(*limits)
        if best is None or np.any(((limits[0] < limits[1]) & (best != best.clip(*limits)))[:3]):
            return None
        return Line(np.array([best[at.index(j)] for j in range(len(words))]), rss)

    @lazy
    def _distinct(self) -> Array | None:
        """The values of x, if each can have a cell of its own."""

        def few(values: Array) -> Array | None:
            found = np.unique(values)
            return found if len(found) <= _MOST_CELLS else None

        def united(left: Array | None, right: Array | None) -> Array | None:
            return None if left is None or right is None else few(np.append(left, right))

        return self.problem.reduce(lambda points: few(points.inputs[0]), united)

    @property
    def shares_cells(self) -> bool:
        return self._distinct is None

    @lazy
    def splits(self) -> Splits:
        problem, edges = self.problem, self._distinct
        sample = problem.glance.points
        x0, y0 = float(sample.inputs[0].mean()), float(sample.y.mean())
        if edges is None:
            known = np.unique(problem.points.inputs[0])
            places = np.linspace(0, len(known) - 1, _MOST_CELLS)
            edges = np.interp(places, np.arange(len(known)), known)
        edges = edges - x0

        def sums(points: Points) -> Array:
            weights = None if points.root_weights is None else points.root_weights**2
            return cell_sums(edges, points.inputs[0] - x0, points.y - y0, weights)

        return Splits.of(edges, problem.reduce(sums), (x0, y0))

    def starts(self, values: Array, low: Array, high: Array) -> list[Array]:
        """Starts from which the best optimum within these bounds should be reached."""
        if (best := self.exact(low, high)) is not None:
            return [best.values]
        again = self.problem.law.rough & (low < high)
        if not again.any():
            return [values]
        sample = replace(self.problem.sample, low=low, high=high)
        return [values, *Search(sample, _ROWS).around(values, again).values]
