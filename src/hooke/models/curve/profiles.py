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

_LEVEL = 0.05  # variances
_STEPS, _AIM = 40, 1e-5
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
            return self._solved(self._farthest(value, near), near)._replace(final=True)
        found = self._solved(value, near)
        if value == 0 and found.rise == math.inf:  # as for a width, which can only tend to zero
            return self._solved(1e-9 * self.estimate, near)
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

    def _solved(self, value: float, near: Refit[Array]) -> Refit[Array]:
        profiles, known = self.profiles, near.solution
        solver = profiles.problem.holding(self.held, np.full(len(known), value))
        starts = [known + self.tangent * (value - near.value), known]
        if rough := profiles.problem.law.rough.any():
            least = profiles.summed_rss
            if least is not None and (line := profiles.breaks.exact(solver.low, solver.high)):
                return Refit(value, line.rss - least, line.values)
            starts = profiles.breaks.starts(known, solver.low, solver.high)
        points = []
        for start in starts:
            point, converged, _ = solver.solve(start, _STEPS, _AIM)
            points.append(point)
            # A steep rise may mean that the step led to another optimum.
            if converged and not rough and point.rss < profiles.rss + 10 * profiles.dispersion:
                break
        best = min(points, key=lambda point: point.rss)
        return Refit(value, best.rss - profiles.rss, best.values)
