"""The least sum of squares with one parameter held."""

import math
from dataclasses import dataclass

import numpy as np

from hooke.inference.estimate import critical_value
from hooke.inference.profile import Profile
from hooke.lazy import lazy
from hooke.models.curve.breaks import Breaks
from hooke.models.curve.problem import Problem
from hooke.numeric.arrays import Array
from hooke.numeric.least_squares import Basis

_LOPSIDED = 0.1  # the share by which an end of Wald's interval may miss its stated distance
_STEPS, _AIM = 60, 1e-6


@dataclass(frozen=True)
class Profiles:
    problem: Problem
    values: Array
    basis: Basis
    errors: Array  # classical; NaN where unidentified
    rss: float
    dispersion: float
    df: float

    @lazy
    def _breaks(self) -> Breaks:
        return Breaks(self.problem)

    def each(self) -> list[Profile | None]:
        return [self._profile(j) if se > 0 else None for j, se in enumerate(self.errors)]

    def are_lopsided(self, level: float) -> bool:
        t = float(critical_value(level, self.df))
        ends = ((p, p.estimate + side * t * p.scale) for p in self.each() if p for side in (-1, 1))
        return any(
            p.bounds[0] < end < p.bounds[1] and abs(p.root(end) / t - 1) > _LOPSIDED
            for p, end in ends
        )

    def _profile(self, j: int) -> Profile:
        problem, root, estimate = self.problem, self.basis.root, float(self.values[j])
        held, trace = np.arange(len(self.values)) == j, {estimate: self.values}
        unit = root[j] / np.linalg.norm(root[j])
        tangent = root @ unit / (root[j] @ unit)

        def rise(value: float) -> float:
            between = [
                seen for seen in trace if min(estimate, value) <= seen <= max(estimate, value)
            ]
            near = min(between, key=lambda seen: abs(seen - value))
            solver = problem.holding(held, np.full(len(held), value))
            with np.errstate(all="ignore"):
                starts = [trace[near] + tangent * (value - near), trace[near]]
                if abs(value - near) < 10 * self.errors[j]:
                    starts.sort(key=lambda s: solver.at(np.clip(s, solver.low, solver.high)).rss)
                    starts.pop()
                if problem.law.rough.any():
                    starts = self._breaks.starts(starts[-1], solver.low, solver.high)
                points = [solver.solve(start, _STEPS, _AIM).point for start in starts]
            best = min(points, key=lambda point: point.rss)
            if best.rss < math.inf:
                trace[value] = best.values
            elif value == 0 != estimate:  # as for a width, which can only tend to zero
                return rise(1e-9 * estimate)
            return best.rss - self.rss

        bounds = float(problem.low[j]), float(problem.high[j])
        return Profile(rise, estimate, float(self.errors[j]), bounds, self.dispersion, self.df)
