"""The root of a function of one number, without the cost of importing scipy.optimize."""

import math
from collections.abc import Callable

from hooke.numeric.arrays import EPSILON


def crossing(
    rising: Callable[[float], float],
    start: float,
    step: float,
    *,
    tolerance: float = 1e-15,
    doublings: int = 64,
) -> float:
    """Where a rising function passes zero, to within `tolerance` steps; else ±inf.

    It is sought outwards from `start`, in steps that double.
    """
    near, at_near = start, rising(start)
    close, step = tolerance * abs(step), math.copysign(step, -at_near)
    for _ in range(doublings):
        if at_near == 0:
            return near
        at_far = rising(far := near + step)
        if (at_far < 0) != (at_near < 0):
            return _between(rising, near, at_near, far, at_far, close)
        near, at_near, step = far, at_far, 2 * step
    return math.copysign(math.inf, step)


def _between(
    f: Callable[[float], float], a: float, fa: float, b: float, fb: float, tolerance: float
) -> float:
    """Chandrupatla (1997): inverse quadratic interpolation where it is safe, else bisection."""
    share = 0.5
    while True:
        fx = f(x := a + share * (b - a))
        if (fx < 0) == (fa < 0):
            c, fc = a, fa
        else:
            c, fc, b, fb = b, fb, a, fa
        a, fa = x, fx  # the root lies between a and b, and c lies beyond a
        best = a if abs(fa) < abs(fb) else b
        close = tolerance / 2 + 2 * EPSILON * abs(best)
        if fa == 0 or fb == 0 or abs(b - a) <= 2 * close:
            return float(best)
        along, rise, share = (a - b) / (c - b), (fa - fb) / (fc - fb), 0.5
        if rise * rise < along and (1 - rise) * (1 - rise) < 1 - along:
            share = fa / (fb - fa) * fc / (fb - fc)
            share += (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
        least = close / abs(b - a)
        share = min(max(share, least), 1 - least)
