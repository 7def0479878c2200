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
_LEVEL = 0.05  # variances
_STEPS, _AIM = 40, 1e-5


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
    def breaks(self) -> Breaks:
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
        bounds = float(self.problem.low[j]), float(self.problem.high[j])
        estimate, error = float(self.values[j]), float(self.errors[j])
        return Profile(_Trace(self, j).rise, estimate, error, bounds, self.dispersion, self.df)

    @lazy
    def summed_rss(self) -> float | None:
        """A long broken line's least sum of squares from running sums, if they have the digits."""
        problem = self.problem
        if problem.sample is problem or problem.solver.size**2 > 1e10 * self.dispersion:
            return None
        line = self.breaks.exact(problem.low, problem.high)
        return None if line is None else line.rss


class _Trace:
    """The solutions met along one parameter, each of which starts the next."""

    def __init__(self, profiles: Profiles, j: int) -> None:
        self.profiles, self.held = profiles, np.arange(len(profiles.values)) == j
        self.estimate, self.error = float(profiles.values[j]), float(profiles.errors[j])
        root = profiles.basis.root
        unit = root[j] / np.linalg.norm(root[j])
        self.tangent = root @ unit / (root[j] @ unit)
        self.solutions, self.rises = {self.estimate: profiles.values}, {self.estimate: 0.0}

    def rise(self, value: float) -> float:
        low, high = sorted((self.estimate, value))
        inner = [seen for seen in self.rises if low <= seen <= high]
        inner.sort(key=lambda seen: abs(seen - value))
        if inner[0] == value or self._has_levelled(inner[:3]):
            return self.rises[inner[0]]
        with np.errstate(all="ignore"):
            rise, solution = self._solved(value, inner[0])
        if rise < math.inf:
            self.solutions[value], self.rises[value] = solution, rise
        elif value == 0:  # as for a width, which can only tend to zero
            return self.rise(1e-9 * self.estimate)
        return rise

    def _has_levelled(self, last: list[float]) -> bool:
        """Far out on a plateau, only rounding would ever make the profile rise again."""
        away = [abs(seen - self.estimate) for seen in last]
        rises = [self.rises[seen] for seen in last]
        far = away[0] > 10 * away[-1] > 300 * self.error
        return far and max(rises) - min(rises) < _LEVEL * self.profiles.dispersion

    def _solved(self, value: float, near: float) -> tuple[float, Array]:
        profiles, known = self.profiles, self.solutions[near]
        solver = profiles.problem.holding(self.held, np.full(len(known), value))
        starts = [known + self.tangent * (value - near), known]
        if rough := profiles.problem.law.rough.any():
            least = profiles.summed_rss
            if least is not None and (line := profiles.breaks.exact(solver.low, solver.high)):
                return line.rss - least, line.values
            starts = profiles.breaks.starts(known, solver.low, solver.high)
        points = []
        for start in starts:
            point, converged, _ = solver.solve(start, _STEPS, _AIM)
            points.append(point)
            # A steep rise may mean that the step led to another optimum.
            if converged and not rough and point.rss < profiles.rss + 10 * profiles.dispersion:
                break
        best = min(points, key=lambda point: point.rss)
        return best.rss - profiles.rss, best.values
