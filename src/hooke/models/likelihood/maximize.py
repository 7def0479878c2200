"""Newton's method in coordinates that the curvature itself whitens, so that units do not matter.

A parameter that keeps heading for a bound is tried on it. Where Newton's method fails, a simplex
search tells a kink, which is still a maximum, from a ridge or a slope without end.
"""

import math
from typing import NamedTuple

import numpy as np

from hooke.errors import FitError, listing
from hooke.models.likelihood.surface import Curvature, Section, Surface
from hooke.numeric.arrays import EPSILON, Array, Mask

_MOST_STEPS = 150
_LONGEST_STEP = 2.0  # on a log or logit scale
_RUNAWAY = 1e5  # a standard error on such a scale that no real optimum has
_LADDER = 10.0 ** np.arange(-12, 13)


class Unbounded(FitError):
    """The likelihood is infinite somewhere."""


class Optimum(NamedTuple):
    theta: Array
    value: float
    moving: Mask  # free, and not on a bound
    frame: Array | None  # F F' is the covariance of their working coordinates; None at a kink


def maximize(surface: Surface, start: Array, free: Mask, near: Optimum | None = None) -> Optimum:
    """The highest point found; `covariance_root` says if it is a true one. `near` gives scales."""
    with np.errstate(all="ignore"):
        theta, released = start.copy(), np.zeros(len(start), dtype=bool)
        while True:
            pinned = free & [v in p.bounds for p, v in zip(surface.parameters, theta, strict=True)]
            moving = free & ~pinned
            frame = near.frame if near is not None and (near.moving == moving).all() else None
            found = _climb(Section(surface, theta, moving), frame, released)
            if isinstance(found, np.ndarray):
                theta = found
                continue
            for place in np.flatnonzero(pinned).tolist():
                if (better := _off_the_bound(surface, found, place)) is not None:
                    theta, released[place] = better, True
                    break
            else:
                return found


def _slack(value: float) -> float:
    """A change in a log-likelihood that may be rounding."""
    return 1e-11 + 50 * EPSILON * abs(value)


def _off_the_bound(surface: Surface, found: Optimum, place: int) -> Array | None:
    parameter, bound = surface.parameters[place], found.theta[place]
    inward = 1 if bound == parameter.low else -1
    tries = bound + inward * _LADDER if math.isfinite(bound) else -inward * _LADDER
    thetas = np.tile(found.theta, (len(tries), 1))
    thetas[:, place] = tries
    thetas = thetas[(tries > parameter.low) & (tries < parameter.high)]
    values = surface.values(thetas) if len(thetas) else np.array([-math.inf])
    return thetas[values.argmax()] if values.max() > found.value + _slack(found.value) else None


def _curvature(section: Section, u: Array, frame: Array, value: float) -> Curvature:
    if section.is_analytic:
        return section.exact_slopes(u)
    noise = EPSILON * max(abs(value), section.surface.size, 10)
    step = max(2 * noise ** (1 / 6), 30 * noise**0.5)
    step = min(step, 0.03 / np.abs(frame[section.bounded]).max(initial=1e-300))
    for _ in range(6):
        found = section.differences(u, frame, step)
        if found.is_finite or not math.isfinite(found.value):
            break
        step /= 6
    # A narrow ridge that bends needs shorter steps. At a kink they would not help.
    for _ in range(3 if found.is_finite and found.gradient @ found.gradient < 1 else 0):
        if found.doubt < 1e-3:
            break
        step /= 4
        finer = section.differences(u, frame, step)
        if not found.doubt / 40 < finer.doubt < found.doubt / 6:
            break
        found = finer
    return found


def _climb(section: Section, frame: Array | None, released: Mask) -> Optimum | Array:
    """The section's optimum, or else a better point that has one more parameter on a bound."""
    surface, moving = section.surface, np.isin(np.arange(len(section.theta)), section.places)
    u = section.working(section.theta)
    value = 0.0 if section.is_analytic and len(u) else surface.at(section.theta)
    if value == math.inf:
        raise _unbounded(surface, section.theta)
    if not len(u) or value == -math.inf:
        return Optimum(section.theta, value, moving, np.empty((0, 0)))
    if frame is None:
        frame = np.diag(np.ones(len(u)) if section.is_analytic else section.axis_scales(u, value))
    here = _curvature(section, u, frame, value)
    heading, idle, before = np.zeros(len(u)), 0, math.inf
    for taken in range(_MOST_STEPS):
        if not here.is_finite or idle > 10:
            break
        bends, axes = np.linalg.eigh(here.information)
        least = 1e-14 if section.is_analytic else 1e-2
        whitener = axes / np.sqrt(np.abs(bends).clip(min=least))
        frame, pull = here.frame @ whitener, here.gradient @ whitener
        step, gain = frame @ pull, float(pull @ pull)
        trusted = bends[0] > least and here.doubt < 0.01 * bends[0]
        trusted &= np.abs(frame[section.bounded]).max(initial=0.0) < _RUNAWAY
        stuck = gain < 1e-6 and gain > before / 4 and not section.is_analytic
        if trusted and (gain < 1e-16 * max(surface.size, 10) + _grain(u, frame) or stuck):
            # A start that is exact is not moved by the differences' own error.
            theta = section.theta if gain < 1e-19 and not taken else section.natural(u + step)
            return Optimum(theta, here.value + gain / 2, moving, frame)
        idle, before = idle + (gain < 1e-6 or (here.doubt > 0.2 and gain < 1)), gain
        if bends[0] < -1e-2 and gain < 1e-6:  # a saddle: leave it
            step = step + frame[:, 0] / 2
        step /= max(np.abs(step[section.bounded]).max(initial=0.0) / _LONGEST_STEP, 1.0)
        far = gain > max(surface.size / 4, 4) and not section.is_analytic
        there = None if far else _curvature(section, u + step, frame, here.value)
        if there is None or not there.value >= here.value - _slack(here.value) - 1e-7 * trusted:
            step = step * _step_length(section, u, step, here.value)
            if not step.any():
                break
            there = _curvature(section, u + step, frame, here.value)
        u, here = u + step, there
        if surface.floors is not None:
            theta = section.natural(u)
            if (sunk := moving & (theta < surface.floors)).any():
                raise _unbounded(surface, np.where(sunk, 0.0, theta))
        strides = np.sign(step) * (np.abs(step) > 0.3) * section.bounded
        heading = np.where(strides * heading > 0, heading + strides, strides)
        for axis in np.flatnonzero((np.abs(heading) >= 4) & ~released[section.places]).tolist():
            if (edge := _on_the_bound(section, u, here.value, axis, heading[axis])) is not None:
                return edge
    u, value = _simplex(section, u)
    for axis in np.flatnonzero(section.bounded & ~released[section.places]).tolist():
        for side in (-1, 1):
            if (edge := _on_the_bound(section, u, value, axis, side)) is not None:
                return edge
    return Optimum(section.natural(u), value, moving, None)


def _grain(u: Array, frame: Array) -> float:
    """What it can cost that u has only so many digits."""
    try:
        return float(np.sum(np.linalg.solve(frame, np.diag(np.spacing(u))) ** 2))
    except np.linalg.LinAlgError:
        return 0.0


def _step_length(section: Section, u: Array, step: Array, value: float) -> float:
    for lengths in ([0.1, 0.3, 1, 2, 4], 0.25 ** np.arange(2, 8), 0.1 ** np.arange(5, 14)):
        values = section.values(u + np.outer(lengths, step))
        if values.max() > value:
            return float(lengths[values.argmax()])
    return 0.0


def _on_the_bound(section: Section, u: Array, value: float, axis: int, side: float) -> Array | None:
    parameter, theta = section.parameters[axis], section.natural(u)
    if not parameter.closed[int(side > 0)]:
        return None
    theta[section.places[axis]] = parameter.bounds[int(side > 0)]
    return theta if section.surface.at(theta) >= value - _slack(value) else None


def _simplex(section: Section, u: Array) -> tuple[Array, float]:
    """Nelder and Mead's search, restarted until it gains no more."""
    from scipy.optimize import minimize

    value, k = section.at(u), len(u)
    for _ in range(6 if k and math.isfinite(value) else 0):
        origin, scales = u, section.axis_scales(u, value, drop=1.0)
        options = {
            "initial_simplex": np.vstack([np.zeros(k), np.eye(k)]),
            "xatol": 1e-8,
            "fatol": _slack(value),
            "maxfev": 200 * k,
            "adaptive": k > 2,
        }
        found = minimize(
            lambda z, origin, scales: -min(section.at(origin + z * scales), 1e300),
            np.zeros(k),
            args=(origin, scales),
            method="Nelder-Mead",
            options=options,
        )
        gain, u, value = -found.fun - value, origin + found.x * scales, -float(found.fun)
        if gain < 1e-7:
            break
    return u, value


def _unbounded(surface: Surface, theta: Array) -> Unbounded:
    pairs = list(zip(surface.parameters, theta, strict=True))
    edges = [f"{p.name} nears {value:.6g}" for p, value in pairs if value in p.bounds]
    place = listing(edges or [f"{p.name} nears {value:.6g}" for p, value in pairs])
    return Unbounded(
        f"The likelihood is unbounded: it grows without limit as {place}, so it has no maximum. "
        "Fix that parameter, or keep it away from there with bounds=."
    )


def covariance_root(surface: Surface, optimum: Optimum) -> Array:
    """(K, K), with zero rows for parameters that do not move. Raises unless this is a maximum."""
    section = Section(surface, optimum.theta, optimum.moving)
    with np.errstate(all="ignore"):
        frame = optimum.frame
        if frame is None:
            u = section.working(optimum.theta)
            if (far := section.bounded & (np.abs(u) > 350)).any():  # as far as floats reach
                raise _unbounded(surface, section.natural(np.where(far, u * np.inf, u)))
            nearby = np.diag(1e-7 * np.abs(u) + 1e-12)
            if not np.isfinite(section.values(np.vstack([u + nearby, u - nearby]))).all():
                raise _at_an_edge(section)
            scales = section.axis_scales(u, optimum.value, drop=1.0)
            _refuse_ridges(section, u, optimum.value, scales)
            frame = _wide_frame(section, u, np.diag(scales))
    pairs = zip(section.parameters, optimum.theta[section.places], strict=True)
    stretches = np.array([parameter.stretch(value) for parameter, value in pairs])
    root = np.zeros((len(optimum.theta),) * 2)
    root[np.ix_(section.places, section.places)] = frame * stretches[:, None]
    return root


def _refuse_ridges(section: Section, u: Array, value: float, scales: Array) -> None:
    """At a maximum, moving any parameter costs something that the others cannot make up."""
    loose = []
    for axis in range(len(u)):
        others = np.isin(np.arange(len(section.theta)), np.delete(section.places, axis))
        for side in (-1, 1):
            moved = u.copy()
            moved[axis] += side * max(2 * scales[axis], 1e-9 * abs(u[axis]))
            rest = Section(section.surface, section.natural(moved), others)
            if _simplex(rest, np.delete(moved, axis))[1] > value - 1e-5:
                loose.append(section.parameters[axis].name)
                break
    if loose:
        raise FitError(
            f"The data cannot determine {listing(loose)}: the likelihood is flat, or still rising, "
            f"at {_place(section)}. Fix a parameter, bound it, or give other values in start=."
        )


def _wide_frame(section: Section, u: Array, frame: Array) -> Array:
    """At a kink, the curvature across a whole standard error stands in for the local one."""
    for _ in range(5):
        here = section.differences(u, frame, 1.0)
        if not np.isfinite(here.information).all() or np.linalg.eigvalsh(here.information)[0] <= 0:
            raise _at_an_edge(section)
        bends, axes = np.linalg.eigh(here.information)
        frame = here.frame @ (axes / np.sqrt(bends)) @ axes.T
    return frame


def _place(section: Section) -> str:
    pairs = zip(section.parameters, section.theta[section.places], strict=True)
    return listing(f"{parameter.name} = {value:.6g}" for parameter, value in pairs)


def _at_an_edge(section: Section) -> FitError:
    return FitError(
        f"The search ended at {_place(section)}, beside values where the log-likelihood is not "
        "finite or not smooth. If that is the edge of a parameter's range, state it in bounds=; "
        "else fix a parameter or give start=."
    )
