"""Nonlinear least squares within bounds, from passes that each give one small matrix.

It is a trust-region Gauss-Newton method (Moré 1978). Parameters that enter linearly are never
damped, and are solved again before a poor step is judged, which is variable projection.
Every test is a ratio, so that no unit or origin matters. Call it under np.errstate(all="ignore").
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from hooke.lazy import lazy
from hooke.numeric.arrays import EPSILON, Array, Mask

# Distances from the optimum, in standard errors: the aim, and the most that is accepted.
_AIM, _ACCEPTED = 1e-8, 1e-4
MOST_STEPS = 400
_SOUND = 1e3  # the most cancellation at which cross-products keep ten digits

# A pass: at these values, summarize each block's weighted Jacobian and residuals, and merge.
Pass = Callable[[Array, Callable[[Array], Array], Callable[[Array, Array], Array]], Array]


def _gram(columns: Array) -> Array:
    return np.asarray(np.dot(columns, columns.T))


def _triangle(columns: Array) -> Array:
    """A square R with R'R = A'A, for A's columns as rows. It has NaN if they do."""
    width, size = columns.shape
    if size < width:
        columns = np.hstack([columns, np.zeros((width, width - size))])
    return np.asarray(np.linalg.qr(columns.T, mode="r"))


def _merged(upper: Array, lower: Array) -> Array:
    return _triangle(np.vstack([upper, lower]).T)


class Point(NamedTuple):
    values: Array
    triangle: Array  # of the weighted Jacobian, and then the weighted residuals
    norms: Array  # of those columns
    rss: float  # infinite where the curve or its slope is not finite
    inverse: Array | None = None  # of the triangle, if that is well conditioned

    @property
    def scales(self) -> Array:
        """The Jacobian's column norms, with 1 for an empty column."""
        return np.where(self.norms[:-1] > 1e-290, self.norms[:-1], 1.0)

    def rss_after(self, step: Array) -> float:
        """What the linear model expects."""
        left = self.triangle[:, -1] - self.triangle[:, :-1] @ step
        return float(left @ left)


class Outcome(NamedTuple):
    point: Point
    converged: bool
    exact: bool = False  # the residuals are no more than rounding


@dataclass(frozen=True)
class Solver:
    """A parameter whose bounds are equal is held."""

    run: Pass
    linear: Mask
    low: Array
    high: Array
    n: float  # observations
    size: float  # the weighted response's norm
    tolerance: float  # a scaled singular value below this is zero

    def at(self, values: Array, near: Point | None = None) -> Point:
        """Cross-products are several times faster than QR, so they serve wherever they are safe."""
        if near is None or near.inverse is not None:
            gram = self.run(values, _gram, np.add)
            squares = gram.diagonal()
            sizes = squares.tolist()
            if min(sizes) > 1e-200 and sum(sizes) < 1e200:
                triangle, failed = lapack.dpotrf(gram)
                inverse, _ = lapack.dtrtri(triangle)
                if not failed and sum(np.dot(squares, inverse * inverse).tolist()) < _SOUND**2:
                    return Point(values, triangle, np.sqrt(squares), sizes[-1], inverse)
        triangle = self.run(values, _triangle, _merged)
        norms = np.hypot.reduce(triangle, axis=0)
        return Point(values, triangle, norms, norms[-1] ** 2 if norms.max() < 1e290 else math.inf)

    def solve(self, start: Array, most_steps: int = MOST_STEPS, aim: float = _AIM) -> Outcome:
        point = self.at(self._within(start))
        if point.rss == math.inf:
            return Outcome(point, False)
        df = max(self.n - len(start), 1.0)
        radius, scales, last_offset, failures = math.inf, point.norms[:-1], 0.0, 0
        newton, offset = self._newton(point)
        for _ in range(most_steps):
            spread, rounding = math.sqrt(point.rss / df), self._rounding(point)
            # The error left after this step is about its length times the rate of convergence.
            rate = min(offset / last_offset, 1.0) if last_offset else 1.0
            if offset * rate <= aim * spread and offset <= max(aim, _ACCEPTED) * spread:
                return self._finished(point, newton)
            scales = np.maximum(scales, point.norms[:-1])
            step = newton
            if radius < math.inf and self._length(step, scales) > radius:
                step = self._step(point, self.low < self.high, scales, radius)
            plain = step is newton and not self._bounded
            hoped = offset**2 if plain else point.rss - point.rss_after(step)
            trial = self.at(self._moved(point, step), point)
            blurred = abs(hoped) <= 4 * math.sqrt(point.rss) * rounding
            if not blurred and point.rss - trial.rss < 0.5 * hoped:
                trial = self.projected(trial)
            gain = point.rss - trial.rss
            blurred = blurred and abs(gain) <= 8 * math.sqrt(point.rss) * rounding
            following = self._newton(trial) if gain > 0 or blurred else (newton, math.inf)
            # Where rounding hides the gain, the slope still shows which point is nearer.
            better = following[1] < offset if blurred else gain > 0
            if not better or (not blurred and gain < 0.25 * hoped):
                radius = self._length(step, scales) / (2 if better else 4)
            elif gain > 0.75 * hoped:
                radius *= 3
            if better:
                last_offset = offset if step is newton else 0.0
                point, (newton, offset) = trial, following
            elif (failures := failures + blurred) > 3 or not radius:
                break
        spread, rounding = math.sqrt(point.rss / df), self._rounding(point)
        near = offset <= max(_ACCEPTED * spread, min(rounding, 0.01 * spread))
        return Outcome(point, near or self._is_exact(point), self._is_exact(point))

    def projected(self, point: Point) -> Point:
        """The point with its linear parameters solved."""
        movable = self.linear & (self.low < self.high)
        for _ in range(3):  # a huge residual leaves few digits for the first answer
            if point.rss == math.inf or not movable.any():
                break
            before, trial = point, self.at(self._moved(point, self._step(point, movable)))
            point = trial if trial.rss < point.rss else point
            if point.rss > 1e-12 * before.rss:
                break
        return point

    def _moved(self, point: Point, step: Array) -> Array:
        """A step to a bound lands exactly on it."""
        values = point.values + step
        for bound in (self.low, self.high) if self._bounded else ():
            values = np.where(step == bound - point.values, bound, values)
        return self._within(values)

    def _within(self, values: Array) -> Array:
        return np.minimum(np.maximum(values, self.low), self.high) if self._bounded else values

    @lazy
    def _bounded(self) -> bool:
        return any(map(math.isfinite, (*self.low.tolist(), *self.high.tolist())))

    def _length(self, step: Array, scales: Array) -> float:
        return math.hypot(*(step * scales)[~self.linear])

    def _rounding(self, point: Point) -> float:
        """About the norm of the residuals' rounding errors."""
        return EPSILON * (self.size + sum(map(abs, (point.values * point.norms[:-1]).tolist())))

    def _is_exact(self, point: Point) -> bool:
        return math.sqrt(point.rss) <= min(8 * self._rounding(point), 1e-7 * self.size)

    def _finished(self, point: Point, step: Array) -> Outcome:
        """Take the last step, which is too small to change the Jacobian."""
        last = point._replace(values=self._moved(point, step), rss=point.rss_after(step))
        return Outcome(last, True, self._is_exact(last))

    def _newton(self, point: Point) -> tuple[Array, float]:
        """The undamped step, and the norm of the change that it makes to the fitted values."""
        if point.inverse is not None:
            step = point.inverse[:-1, -1] / -point.inverse[-1, -1]
            if not self._bounded or self._allows(point.values + step):
                return step, math.hypot(*point.triangle[:-1, -1].tolist())
        step = self._step(point, self.low < self.high)
        return step, math.hypot(*(point.triangle[:, :-1] @ step))

    def _allows(self, values: Array) -> bool:
        return bool(np.all((self.low < values) & (values < self.high)))

    def _step(
        self, point: Point, movable: Mask, scales: Array | None = None, radius: float = math.inf
    ) -> Array:
        """The linear model's best step within the bounds, by an active-set method."""
        units = point.scales if scales is None else np.where(self.linear, point.scales, scales)
        units = np.where(units > 1e-290, units, 1.0)
        columns, target = point.triangle[:, :-1] / units, point.triangle[:, -1]
        below, above = self.low - point.values, self.high - point.values
        step, free = np.zeros(len(units)), movable.copy()
        for _ in range(3 * len(units) + 1):
            wanted = step.copy()
            if free.all():
                wanted = self._damped(columns, target, self.linear, radius) / units
            elif free.any():
                left = target - columns[:, ~free] @ (step * units)[~free]
                found = self._damped(columns[:, free], left, self.linear[free], radius)
                wanted[free] = found / units[free]
            outside = (wanted < below) | (wanted > above)
            if outside.any():
                edge = np.where(wanted < below, below, above)
                shares = np.where(outside, (edge - step) / (wanted - step), np.inf)
                first = int(np.argmin(shares))
                step = np.clip(step + shares[first] * (wanted - step), below, above)
                step[first], free[first] = edge[first], False
                continue
            step, stopped = wanted, movable & ~free
            if not stopped.any() or radius < math.inf:
                break
            pull = columns.T @ (target - columns @ (step * units))
            inward = np.where(stopped, np.where(step == below, pull, -pull), 0.0)
            if inward.max() <= 1e-12 * point.norms[-1]:
                break
            free[np.argmax(inward)] = True
        return step

    def _damped(self, columns: Array, target: Array, linear: Mask, radius: float) -> Array:
        """Least squares, with the norm of the nonlinear part at most about `radius`."""
        if radius == math.inf or linear.all():
            return np.asarray(np.linalg.lstsq(columns, target, self.tolerance)[0])
        rest = np.column_stack([columns[:, ~linear], target])
        shares = np.linalg.lstsq(columns[:, linear], rest, self.tolerance)[0]
        rest -= columns[:, linear] @ shares
        left, singular, right = np.linalg.svd(rest[:, :-1], full_matrices=False)
        kept = singular > self.tolerance * np.abs(columns[:, ~linear]).max()
        pull, squares = (singular * (rest[:, -1] @ left))[kept], singular[kept] ** 2
        damping = 0.0
        for _ in range(30):  # Newton's method on 1 / length, which is nearly linear in the damping
            along = pull / (squares + damping)
            length = math.hypot(*along)
            if not length > 1.1 * radius:
                break
            damping += (length / radius - 1) / ((along / length) ** 2 @ (1 / (squares + damping)))
        step = np.empty(len(linear))
        step[~linear] = along @ right[kept]
        step[linear] = shares[:, -1] - shares[:, :-1] @ step[~linear]
        return step
