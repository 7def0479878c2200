"""Each parameter's profile, and its interval."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from hooke.inference.profile import Profile, Refit, Trace
from hooke.models.likelihood.maximize import Optimum, Unbounded, maximize
from hooke.models.likelihood.surface import Section, Surface
from hooke.numeric.arrays import Array, Mask

_HIGHER = 1.0  # twice a gain in log-likelihood that no rounding explains


def profile_of(surface: Surface, free: Mask, best: Optimum, place: int, se: float) -> Profile:
    parameter, estimate = surface.parameters[place], float(best.theta[place])
    others = free & (np.arange(len(free)) != place)

    def refit(value: float, earlier: Sequence[Refit[Optimum]]) -> Refit[Optimum] | None:
        if not parameter.allows(value):
            return None
        near = earlier[0].solution
        with np.errstate(all="ignore"):
            starts = np.array(
                [near.theta, best.theta, _along_ridge(surface, best, near, place, value)]
            )
            starts[:, place] = value
            start = _possible_start(surface, starts, others)
        try:
            found = maximize(surface, start, others, near)
        except Unbounded:
            return Refit(value, 0.0, near, final=True)
        rise = 2 * (best.value - found.value)
        # A spike that stands above this local maximum rules nothing out.
        return Refit(value, rise, found, final=found.frame is None and rise < -_HIGHER)

    rise = Trace(refit, estimate, best)
    anchor = 30.0 * max(1.0, *np.abs(best.theta[np.isfinite(best.theta)][:1]))
    if math.isinf(estimate):  # t's df and the negative binomial's size: 1 / them is regular
        return Profile(rise, estimate, anchor, parameter.bounds, anchor=anchor)
    scale = se if se > 0 else _first_step(surface, best, place)
    return Profile(rise, estimate, scale, parameter.bounds)


def _along_ridge(surface: Surface, best: Optimum, near: Optimum, place: int, value: float) -> Array:
    """Where the covariance says that the others go, as this parameter moves to `value`."""
    if best.frame is None or not best.moving[place]:
        return near.theta
    section = Section(surface, near.theta, best.moving)
    axis = int(np.searchsorted(section.places, place))
    u, own = section.working(near.theta), best.frame[axis] / np.abs(best.frame[axis]).max()
    slopes = best.frame @ own / (best.frame[axis] @ own)
    moved = section.natural(u + slopes * (surface.parameters[place].working(value) - u[axis]))
    return moved if np.isfinite(moved).all() else near.theta


def _possible_start(surface: Surface, starts: Array, others: Mask) -> Array:
    """The best start; or, where the support has moved off the data, one that brings it back."""
    if not others.any():
        return np.array(starts[0])
    values = surface.values(starts)
    if values.max() == -math.inf:
        factors = 1 + np.array([-0.9, -0.5, -0.2, -0.05, 0.05, 0.2, 1, 10])
        moves = 1 + np.eye(len(others))[others][:, None] * (factors[:, None] - 1)
        starts = starts[0] * moves.reshape(-1, len(others))
        allowed = np.all(
            [p.allows(v) for p, v in zip(surface.parameters, starts.T, strict=True)], 0
        )
        values = np.where(allowed, surface.values(starts), -math.inf)
    return np.array(starts[values.argmax()])


def _first_step(surface: Surface, best: Optimum, place: int) -> float:
    """For an estimate on a bound: about how far inwards the log-likelihood has fallen by a half."""
    parameter, estimate = surface.parameters[place], best.theta[place]
    steps = (abs(estimate) or 1.0) * 10.0 ** np.arange(-15, 16)
    thetas = np.tile(best.theta, (len(steps), 1))
    thetas[:, place] += steps if estimate == parameter.low else -steps
    fallen = ~parameter.allows(thetas[:, place]) | (surface.values(thetas) < best.value - 0.5)
    return float(steps[fallen.argmax()]) / 10


def edge_level(level: float, n: float, estimated: int) -> float:
    """The level at which a profile gives the right interval for an end of the support.

    There the log-likelihood's fall is exponential, not half a chi-square on one degree of freedom.
    The factor makes it exact for the uniform, the shifted exponential and Pareto's distribution.
    """
    fall = -math.log1p(-level) * n / max(n - estimated + 1, 1)
    return min(float(special.erf(math.sqrt(fall))), 1 - 1e-16)
