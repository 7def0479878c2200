"""Profile-likelihood intervals and likelihood-ratio tests, for any model.

The model supplies `rise`. Its signed square root is nearly linear in the held value (exactly so
where Wald is right), so the ends of an interval are found by the secant method on that.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke.data.inputs import Table
from hooke.errors import FitError
from hooke.inference.estimate import TABLE_COLUMNS, critical_value, two_sided_p
from hooke.numeric.arrays import EPSILON

VISIBLE = 0.01  # an end that moves by this share of the half-width shows in print

_TOLERANCE = 1e-7  # on the signed root; one more secant step is then taken on trust
_FARTHEST = 1e12  # in units of `scale`
_MOST_STEPS = 200


@dataclass(frozen=True)
class Profile:
    """One parameter's profile.

    rise: given a value, holds the parameter there, optimizes the others, and returns how far the
        deviance (-2 log L, or a sum of squares) then lies above its minimum. It returns inf or
        NaN where the model is impossible. Calls move outwards from the estimate, so the nearest
        earlier solution is a good start.
    estimate: may be infinite, or on a bound.
    scale: the first step: the standard error, or any typical size if there is none.
    dispersion, df: the rise is divided by the first, and compared with t² on the second.
    anchor: where the search starts if the estimate is infinite.
    """

    rise: Callable[[float], float]
    estimate: float
    scale: float
    bounds: tuple[float, float] = (-math.inf, math.inf)
    dispersion: float = 1.0
    df: float = math.inf
    anchor: float = 0.0

    def root(self, value: float) -> float:
        """The likelihood's distance from the estimate to `value`, in standard errors."""
        rise = self.rise(value) / self.dispersion
        return math.inf if math.isnan(rise) else math.sqrt(max(rise, 0.0))

    def test(self, value: float = 0.0) -> tuple[float, float]:
        """The signed root of the likelihood-ratio statistic, and its p; NaN out of bounds."""
        if not self.bounds[0] <= value <= self.bounds[1]:
            return math.nan, math.nan
        statistic = math.copysign(self.root(value), self.estimate - value)
        return statistic, float(two_sided_p(statistic, self.df))

    def interval(self, level: float) -> tuple[float, float]:
        """An end that the likelihood never rules out is the bound, which may be infinite."""
        target = float(critical_value(level, self.df))
        return self._end(-1, target), self._end(1, target)

    def departs(self, level: float) -> bool:
        """Whether the interval differs visibly from estimate ± t × scale. Costs two refits."""
        target = float(critical_value(level, self.df))
        ends = (self.estimate + side * target * self.scale for side in (-1, 1))
        return any(
            not self.bounds[0] < end < self.bounds[1] or abs(self.root(end) / target - 1) > VISIBLE
            for end in ends
        )

    def _end(self, side: int, target: float) -> float:
        bound = self.bounds[side > 0]
        if self.estimate == bound:
            return bound
        if math.isfinite(self.estimate):
            start, root, step = self.estimate, 0.0, target * self.scale
        else:
            start, root, step = self.anchor, self.root(self.anchor), self.scale
            while root >= target:  # walk towards the estimate, into the interval
                if step > _FARTHEST * self.scale:
                    return self.estimate
                start -= side * step
                root, step = self.root(start), 2 * step
        reach = abs(bound - start)
        found = crossing(
            lambda away: self.root(bound if away == reach else start + side * away) - target,
            root - target,
            step,
            min(reach, _FARTHEST * self.scale),
            EPSILON * abs(start),
        )
        return bound if found is None else start + side * found


def crossing(
    excess: Callable[[float], float], at_zero: float, step: float, reach: float, grain: float
) -> float | None:
    """Where `excess`, negative at zero, first turns positive; None if not within `reach`."""
    inside, outside = 0.0, math.inf
    last, last_excess = 0.0, at_zero
    here = step if step < reach else reach / 2
    for _ in range(_MOST_STEPS):
        value = excess(here)
        if value < 0 and here == reach:
            return None
        inside, outside = (here, outside) if value < 0 else (inside, here)
        slope = (value - last_excess) / (here - last)
        guess = here - value / slope if 0 < slope < math.inf else math.inf
        if abs(value) < _TOLERANCE or outside - inside <= 1e-13 * inside + 4 * grain:
            return guess if inside <= guess < min(outside, reach, 2 * here) else here
        if outside == math.inf:
            guess = min(guess, 4 * here, reach)
        elif not inside < guess < outside or abs(value) > 0.7 * abs(last_excess):
            guess = (inside + outside) / 2
        if guess == here:
            return here
        last, last_excess, here = here, value, guess
    raise FitError('The likelihood is too rough to profile. Use interval="wald".')


def profile_columns(
    wald: Table, profiles: Iterable[Profile | None], level: float
) -> dict[str, Any]:
    """A Wald table with its tests of zero and its intervals redone. None leaves a row as it is."""
    table = {name: np.array(wald[name], dtype=np.float64) for name in TABLE_COLUMNS[1:]}
    for row, profile in enumerate(profiles):
        if profile is not None:
            table["low"][row], table["high"][row] = profile.interval(level)
            table["statistic"][row], table["p_value"][row] = profile.test()
    return {"term": wald["term"], **table}


def any_departs(profiles: Iterable[Profile | None], level: float) -> bool:
    """The rule for the default: one table uses one method, the profile if any row needs it."""
    return any(
        profile is not None and (math.isinf(profile.estimate) or profile.departs(level))
        for profile in profiles
    )
