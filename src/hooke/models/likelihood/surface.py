"""A function to maximize, its parameters' ranges, and coordinates in which they have none."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hooke.numeric.arrays import EPSILON, Array, Mask

Slopes = tuple[float, Array, Array]  # value, gradient and Hessian


@dataclass(frozen=True)
class Parameter:
    name: str
    low: float = -math.inf
    high: float = math.inf
    closed: tuple[bool, bool] = (False, False)  # whether an estimate may lie on each bound
    at_data: tuple[bool, bool] = (False, False)  # the bound is where a value leaves the support

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def is_bounded(self) -> bool:
        return self.low > -math.inf or self.high < math.inf

    def allows(self, value: Any) -> Any:
        above = value >= self.low if self.closed[0] else value > self.low
        return above & (value <= self.high if self.closed[1] else value < self.high)

    def is_set_by_data(self, value: float) -> bool:
        return value in self.bounds and self.at_data[int(value == self.high)]

    def within(self, low: float, high: float, at_data: bool = False) -> "Parameter":
        """The parameter with tighter bounds, on which it may lie."""
        moved = low > self.low, high < self.high
        return replace(
            self,
            low=max(low, self.low),
            high=min(high, self.high),
            closed=(moved[0] or self.closed[0], moved[1] or self.closed[1]),
            at_data=(
                at_data if moved[0] else self.at_data[0],
                at_data if moved[1] else self.at_data[1],
            ),
        )

    def inside(self, value: float) -> float:
        """`value` if it is allowed, else an allowed value."""
        return value if self.allows(value) else float(self.natural(0.0))

    # Working coordinates: the log of the distance from a bound, or the logit between two.

    def working(self, value: Any) -> Any:
        above = np.log(value - self.low) if self.low > -math.inf else 0.0
        below = np.log(self.high - value) if self.high < math.inf else 0.0
        return above - below if self.is_bounded else value

    def natural(self, u: Any) -> Any:
        if self.high == math.inf:
            return u if self.low == -math.inf else self.low + np.exp(u)
        if self.low == -math.inf:
            return self.high - np.exp(-u)
        part = (self.high - self.low) / (1 + np.exp(np.abs(u)))
        return np.where(u < 0, self.low + part, self.high - part)

    def stretch(self, value: float) -> float:
        """The derivative of `natural`, at this natural value."""
        return 1 / (1 / (value - self.low) + 1 / (self.high - value)) if self.is_bounded else 1.0


class Surface(NamedTuple):
    """`values` takes points as rows, and gives -inf where the model is impossible."""

    parameters: Sequence[Parameter]
    values: Callable[[Array], Array]
    size: float  # about how many observations stand behind it
    slopes: Callable[[Array], Slopes] | None = None  # in working coordinates
    floors: Sequence[float] | None = None  # a parameter below its own is sliding into a spike at 0

    def at(self, theta: Array) -> float:
        return float(self.values(theta[None])[0])


class Section:
    """A surface as a function of the working coordinates of some parameters, the rest held."""

    def __init__(self, surface: Surface, theta: Array, moving: Mask) -> None:
        self.surface, self.theta = surface, theta
        self.places = np.flatnonzero(moving)
        self.parameters = [surface.parameters[place] for place in self.places.tolist()]
        self.bounded = np.array([p.is_bounded for p in self.parameters], dtype=bool)
        self.is_analytic = surface.slopes is not None and bool(np.isfinite(theta).all())

    def working(self, theta: Array) -> Array:
        pairs = zip(self.parameters, theta[self.places], strict=True)
        return np.array([parameter.working(value) for parameter, value in pairs])

    def natural(self, points: Array) -> Array:
        thetas = np.empty((*points.shape[:-1], len(self.theta)))
        thetas[...] = self.theta
        for axis, (place, parameter) in enumerate(zip(self.places, self.parameters, strict=True)):
            thetas[..., place] = parameter.natural(points[..., axis])
        return thetas

    def values(self, points: Array) -> Array:
        return self.surface.values(self.natural(points))

    def at(self, u: Array) -> float:
        return float(self.values(u[None])[0])

    def axis_scales(self, u: Array, value: float, drop: float = 0.01) -> Array:
        """Each coordinate's standard error with the rest held, judged where it costs `drop`."""
        drop = max(drop, 1e4 * EPSILON * abs(value))
        steps = np.where(self.bounded | (u == 0), 1, np.abs(u)) * (drop / self.surface.size) ** 0.5
        longest = np.where(self.bounded, 3.0, 1e60)
        for _ in range(40):
            sides = self.values(np.vstack([u + np.diag(steps), u - np.diag(steps)]))
            bend = np.abs(2 * value - sides.reshape(2, -1).sum(axis=0))
            factors = np.where(np.isfinite(bend), np.sqrt(drop / bend).clip(1e-3, 1e3), 0.1)
            settled = ((factors > 0.3) & (factors < 3)) | ((factors > 1) & (steps == longest))
            steps = np.minimum(steps * np.where(settled, factors, factors**0.7), longest)
            if settled.all():
                break
        return np.asarray(steps / drop**0.5)

    def exact_slopes(self, u: Array) -> "Curvature":
        assert self.surface.slopes is not None
        value, gradient, hessian = self.surface.slopes(self.natural(u))
        information = -hessian[np.ix_(self.places, self.places)]
        scales = 1 / np.sqrt(np.abs(np.diag(information)))
        scaled = information * scales * scales[:, None]
        return Curvature(value, gradient[self.places] * scales, scaled, np.diag(scales), 0.0)

    def differences(self, u: Array, frame: Array, step: float) -> "Curvature":
        """Central differences at `step` and twice that along the frame, extrapolated to zero."""
        k = len(u)
        # Moves that u can hold exactly, so that a large origin costs no digits.
        moves = (u + step * frame.T) - u
        first, second = np.triu_indices(k, 1)
        lines = np.vstack([moves, moves[first] + moves[second]])
        found = self.values(u + np.vstack([np.zeros(k), lines, -lines, 2 * lines, -2 * lines]))
        near_up, near_down, far_up, far_down = (found[1:] - found[0]).reshape(4, -1)
        gradient = (8 * (near_up - near_down) - (far_up - far_down))[:k] / (12 * step)

        def information(bends: Array) -> Array:
            matrix = np.diag(bends[:k])
            crossed = (bends[k:] - bends[first] - bends[second]) / 2
            matrix[first, second] = matrix[second, first] = crossed
            return -matrix / step**2

        near, far = information(near_up + near_down), information((far_up + far_down) / 4)
        doubt = float(np.abs(near - far).max())
        best = (4 * near - far) / 3 if step < 1 or doubt < 0.01 else near
        return Curvature(float(found[0]), gradient, best, moves.T / step, doubt)


class Curvature(NamedTuple):
    """Derivatives along the columns of `frame`, each of which is about a standard error long."""

    value: float
    gradient: Array
    information: Array
    frame: Array
    doubt: float  # how much the information depends on the step

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.value + self.gradient.sum() + self.information.sum())
