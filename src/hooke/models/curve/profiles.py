"""The least sum of squares with one parameter held."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hooke.inference.profile import Profile, Refit, Trace
from hooke.lazy import lazy
from hooke.models.curve.breaks import Breaks
from hooke.models.curve.problem import Problem
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.least_squares import Basis
from hooke.numeric.nonlinear import Point, Solver

_LEVEL = 0.05  # variances
_FLAT = 1e-3  # variances gained in a round
_ROUNDS, _STEPS, _AIM = 5, 10, 1e-5
_HUGE = 1e250  # a slope beyond this, or its inverse, is about to leave 64-bit arithmetic


@dataclass(frozen=True)
class Profiles:
    problem: Problem
    values: Array
    basis: Basis
    errors: Array  # classical; NaN where unidentified
    positive: Mask  # only the size of these matters
    rss: float
    dispersion: float
    df: float

    @lazy
    def breaks(self) -> Breaks:
        return Breaks(self.problem)

    def each(self) -> list[Profile | None]:
        return [self._profile(j) if se > 0 else None for j, se in enumerate(self.errors)]

    def _profile(self, j: int) -> Profile:
        low, high = float(self.problem.low[j]), float(self.problem.high[j])
        estimate, error = float(self.values[j]), float(self.errors[j])
        if self.positive[j] and estimate > 0:
            low = max(low, 0.0)
        trace = Trace(_Path(self, j).refit, estimate, self.values)
        return Profile(trace, estimate, error, (low, high), self.dispersion, self.df)

    @lazy
    def summed_rss(self) -> float | None:
        """A long broken line's least sum of squares from running sums, if they have the digits."""
        problem = self.problem
        if problem.sample is problem or problem.solver.size**2 > 1e10 * self.dispersion:
            return None
        line = self.breaks.exact(problem.low, problem.high)
        return None if line is None else line.rss


class _Path:
    """The optima with one parameter held, each started from one nearer the estimate."""

    def __init__(self, profiles: Profiles, j: int) -> None:
        self.profiles, self.held = profiles, np.arange(len(profiles.values)) == j
        self.estimate, self.error = float(profiles.values[j]), float(profiles.errors[j])
        root = profiles.basis.root
        unit = root[j] / np.linalg.norm(root[j])
        self.tangent = root @ unit / (root[j] @ unit)

    @np.errstate(all="ignore")
    def refit(self, value: float, earlier: Sequence[Refit[Array]]) -> Refit[Array]:
        low, high = sorted((self.estimate, value))
        inner = [refit for refit in earlier if low <= refit.value <= high]
        near = inner[0]
        if self._has_levelled(inner[:3]):
            return near._replace(final=True)
        if value and not self._is_computable(value, near):
            return self._solved(self._farthest(value, near), inner)._replace(final=True)
        found = self._solved(value, inner)
        if value == 0 and found.rise == math.inf:  # as for a width, which can only tend to zero
            return self._solved(1e-9 * self.estimate, inner)
        return found

    def _has_levelled(self, last: Sequence[Refit[Array]]) -> bool:
        """Far out on a plateau, only rounding would ever make the profile rise again."""
        away = [abs(refit.value - self.estimate) for refit in last]
        rises = [refit.rise for refit in last]
        far = away[0] > 10 * away[-1] > 300 * self.error
        return far and max(rises) - min(rises) < _LEVEL * self.profiles.dispersion

    def _is_computable(self, value: float, near: Refit[Array]) -> bool:
        """False where an amplitude would overflow or vanish, which rules nothing out."""
        problem = self.profiles.problem
        if problem.law.linear[self.held].any() or problem.law.rough.any():
            return True
        values = np.where(self.held, value, near.solution)
        _, *slopes = problem.law.with_slopes(problem.glance.points.inputs, values, "linear")
        sizes = (np.abs(slope).max() for slope in slopes)
        return not any(size > _HUGE or size < 1 / _HUGE for size in sizes)

    def _farthest(self, value: float, near: Refit[Array]) -> float:
        inside = near.value
        for _ in range(12):
            middle = (inside + value) / 2
            inside, value = (
                (middle, value) if self._is_computable(middle, near) else (inside, middle)
            )
        return inside

    def _starts(self, value: float, inner: Sequence[Refit[Array]]) -> list[Array]:
        near, linear = inner[0], self.profiles.problem.law.linear
        known = near.solution
        starts = [known + self.tangent * (value - near.value), known]
        ratio = np.divide(value, near.value)
        if linear[self.held].any() and ratio > 0 and not 0.5 < ratio < 2:
            # An amplitude that spans decades moves the others with its logarithm.
            slope = self.tangent * self.estimate
            if len(inner) > 1 and inner[1].value * value > 0:
                slope = (known - inner[1].solution) / np.log(near.value / inner[1].value)
            starts.insert(0, known + slope * np.log(ratio))
        return starts

    def _descended(self, solver: Solver, start: Array) -> Point:
        """The optimum, or the floor of a valley that has none."""
        before = math.inf
        for _ in range(_ROUNDS):
            point, converged, _ = solver.solve(start, _STEPS, _AIM)
            if converged or not before - point.rss > _FLAT * self.profiles.dispersion:
                break
            before, start = point.rss, point.values
        return point

    def _solved(self, value: float, inner: Sequence[Refit[Array]]) -> Refit[Array]:
        profiles, known = self.profiles, inner[0].solution
        solver = profiles.problem.holding(self.held, np.full(len(known), value))
        starts = self._starts(value, inner)
        if rough := profiles.problem.law.rough.any():
            least = profiles.summed_rss
            if least is not None and (line := profiles.breaks.exact(solver.low, solver.high)):
                return Refit(value, line.rss - least, line.values)
            starts = profiles.breaks.starts(known, solver.low, solver.high)
        points = []
        for start in starts:
            points.append(point := self._descended(solver, start))
            # A steep rise may mean that the step led to another optimum.
            if not rough and point.rss < profiles.rss + 10 * profiles.dispersion:
                break
        best = min(points, key=lambda point: point.rss)
        if not best.rss < 1e6 * profiles.rss:  # the old amplitudes may be out by many decades
            fresh = self._descended(solver, np.where(solver.linear, 0.0, known))
            best = min(best, fresh, key=lambda point: point.rss)
        return Refit(value, best.rss - profiles.rss, best.values)
