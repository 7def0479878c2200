"""The one fitting loop: Newton's method on a deviance, with secant (BFGS) updates.

The information is taken afresh while the steps are long. Near the optimum, updates correct it for
what it lacks: a link that is not canonical, a penalty, or rows that a pilot fit left out.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hooke.errors import FitError
from hooke.numeric.arrays import Array
from hooke.numeric.least_squares import inverse_triangle

_MOST_STEPS, _MOST_CUTS = 300, 40
_FAR = 0.3  # a move in η that changes the weights enough to take the information again
_DRIFT_MOVE, _DRIFT_GAIN = 1e-2, 1e-5


class Point(NamedTuple):
    """Sums over rows, which add."""

    deviance: float
    score: Array  # -½ the gradient
    information: Array | None = None
    pearson: float = 0.0  # comes with the information


class Goal(NamedTuple):
    """When to stop: at a step that moves η by under `move`, or would gain under `gain`."""

    move: float = 1e-10
    gain: float = 0.0
    information: bool = True  # end with the information at the optimum
    drift: float = (
        0.0  # if above 0, give up when η moves on while the deviance, in this unit, rests
    )


class Optimum(NamedTuple):
    at: Array
    deviance: float
    last: Point  # within the goal of `at`
    information: Array  # the latest that was taken
    drifting: bool = False


Objective = Callable[[Array, bool], Point]  # the flag asks for the information


def inverse_of(information: Array, reach: Array) -> Array:
    """Damped just enough to be positive definite, where weights have vanished."""
    damping = 0.0
    while math.isfinite(damping):
        try:
            damped = information + np.diag(damping * reach * reach) if damping else information
            root = inverse_triangle(np.linalg.cholesky(damped).T)
            return np.asarray(np.dot(root, root.T))
        except np.linalg.LinAlgError:
            damping = 100 * damping or 1e-15 * float(information.diagonal() @ reach**-2) + 1e-100
    raise FitError("The fit overflowed. Check the response and the offset for extreme values.")


@np.errstate(all="ignore")
def minimize(
    objective: Objective,
    start: Array,
    reach: Array,
    goal: Goal,
    *,
    information: Array | None = None,
    newton: bool = True,
    sketch: Callable[[Array], Array] | None = None,
) -> Optimum:
    """Minimize a deviance from `start`, at which it must be finite.

    reach: how far a unit of each coordinate can move a row's η.
    information: a guess of it near the start, which spares the first evaluation that work.
    newton: the information is exact and worth its cost, so take it at every step.
    sketch: a cheap likeness of the score, whose bend makes each step third-order (Chebyshev's).
    """
    at, here = start, objective(start, information is None)
    if not math.isfinite(here.deviance):
        raise FitError("The fit has no possible starting point. Try another link.")
    information = here.information if information is None else information
    assert information is not None
    inverse, last_move, last_gain, stalls = inverse_of(information, reach), math.inf, math.inf, 0
    for _ in range(_MOST_STEPS):
        step = inverse @ here.score
        gain, move = float(step @ here.score), _length(step * reach)
        stalls += last_move / 2 < move < 1e-6  # rounding has the last word
        fresh = here.information is not None
        if move <= goal.move or gain <= goal.gain or stalls > 5:
            if goal.information and not fresh:
                at = at + step
                here, step, gain = objective(at, True), 0 * step, 0.0
            final = information if here.information is None else here.information
            return Optimum(at + step, here.deviance - gain, here, final)
        if move > _DRIFT_MOVE and gain < _DRIFT_GAIN * goal.drift:
            return Optimum(at, here.deviance, here, information, drifting=True)
        slow = gain > last_gain / 10 and move > _DRIFT_MOVE
        retake = newton or slow or (move > _FAR and goal.information)
        if move > 20 and move > (most := 20 + 2 * _length(at * reach)):
            step, move = step * (most / move), most
        elif sketch is not None and move < 1:
            bend = inverse @ ((sketch(at + step) + sketch(at - step)) / 2 - sketch(at))
            step = step + bend if _length(bend * reach) < move / 4 else step
        for _ in range(_MOST_CUTS):
            there = objective(at + step, retake)
            if _is_progress(here, there, step, move):
                break
            step, move = step / 3, move / 3
        else:
            break
        if there.information is not None:
            information, inverse = there.information, inverse_of(there.information, reach)
        if there.information is None or not newton:
            inverse = _updated(inverse, step, here.score - there.score)
        at, here, last_move, last_gain = at + step, there, move, gain
    raise FitError(
        "The fit did not reach an optimum. With this link the best mean may lie on the edge of "
        "what is possible, such as zero. Try the family's usual link, or fewer terms."
    )


def _length(vector: Array) -> float:
    return math.sqrt(vector @ vector)


def _is_progress(here: Point, there: Point, step: Array, move: float) -> bool:
    """Short steps are judged by the slope, since rounding hides their gain."""
    slope = float(there.score @ step)
    if not math.isfinite(there.deviance + slope):
        return False
    if move > 1e-4:
        return there.deviance < here.deviance or 0 <= slope <= float(here.score @ step)
    return move < 1e-9 or slope > -0.9 * float(here.score @ step)


def _updated(inverse: Array, step: Array, change: Array) -> Array:
    curvature = float(step @ change)
    if not curvature > 0:
        return inverse
    bent = inverse @ change
    half = np.outer(step * ((1 + change @ bent / curvature) / 2) - bent, step / curvature)
    return np.asarray(inverse + half + half.T)
