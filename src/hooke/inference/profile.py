"""Profile-likelihood intervals and likelihood-ratio tests, for any model.

A model supplies one refit with a parameter held, and a `Trace` makes that the `rise` of a
`Profile`. The signed root of the rise is nearly linear in the held value (exactly so where Wald is
right), so the ends of an interval are found by the secant method on that.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from hooke.data.inputs import Table
from hooke.errors import HookeError
from hooke.inference.derive import Derived
from hooke.inference.estimate import TABLE_COLUMNS, Estimate, critical_value, two_sided_p
from hooke.inference.parametric import ParametricFit
from hooke.numeric.arrays import EPSILON

S = TypeVar("S")

VISIBLE = 0.01  # an end that moves by this share of the half-width shows in print

_TOLERANCE = 1e-7  # on the signed root; one more secant step is then taken on trust
_FARTHEST = 1e12  # in units of `scale`
_MOST_STEPS = 100
_KEPT = 3  # earlier solutions of a convex problem, each of which may hold a large matrix
_PATH = 200  # steps across an interval, over which a function must be monotone


class Refit(NamedTuple, Generic[S]):
    """The optimum with one parameter held at `value`."""

    value: float
    rise: float
    solution: S
    final: bool = False  # the rise is the same at every value farther from the estimate


class Trace(Generic[S]):
    """The refits along one parameter, which start those that follow.

    refit: is given a value and the earlier refits, nearest first. None means impossible.
    own: the fit itself, if it can serve as a start.
    convex: there is only one optimum, so any start leads to it. Otherwise a long step may land on
        another, and a refit is forgotten once a shorter step towards it has been made.
    """

    def __init__(
        self,
        refit: Callable[[float, Sequence[Refit[S]]], Refit[S] | None],
        estimate: float,
        own: S | None,
        convex: bool = False,
    ) -> None:
        self._refit, self._estimate, self._convex = refit, estimate, convex
        self._own = [] if own is None else [Refit(estimate, 0.0, own)]
        self._solved: list[Refit[S]] = []
        self._finals: list[Refit[S]] = []

    def __call__(self, value: float) -> float:
        low, high = sorted((self._estimate, value))
        for final in self._finals:
            if low <= final.value <= high:
                return final.rise
        near = sorted(self._own + self._solved, key=lambda refit: abs(refit.value - value))
        if near and near[0].value == value:
            return near[0].rise
        found = self._refit(value, near)
        if found is None or not found.rise < math.inf:
            return math.inf
        if self._convex:
            kept = self._solved[-_KEPT:]
        else:
            side = math.copysign(1.0, value - self._estimate)
            kept = [refit for refit in self._solved if side * (refit.value - value) < 0]
        self._solved = [*kept, found]
        self._finals += [found] * found.final
        return found.rise


@dataclass(frozen=True)
class Profile:
    """One parameter's profile.

    rise: given a value, holds the parameter there, optimizes the others, and returns how far the
        deviance (-2 log L, or a sum of squares) then lies above its minimum. It returns inf or
        NaN where the model is impossible.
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

    def departs(self, level: float, share: float = VISIBLE) -> bool:
        """Whether an end lies over this share from estimate ± t × scale. Costs two refits."""
        target = float(critical_value(level, self.df))
        ends = (self.estimate + side * target * self.scale for side in (-1, 1))
        return any(
            not self.bounds[0] < end < self.bounds[1] or abs(self.root(end) / target - 1) > share
            for end in ends
        )

    def _end(self, side: int, target: float) -> float:
        end = self._end_within(self.bounds[side > 0], side, target)
        # A long step may pass over values that are ruled out, into a mirror image of the optimum.
        if np.sign(end) == -np.sign(self.estimate) != 0 and self.root(0.0) > target:
            return self._end_within(0.0, side, target)
        return end

    def _end_within(self, bound: float, side: int, target: float) -> float:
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
        if found is None:
            return bound
        end = start + side * found
        # The search cannot tell an end from a bound, or from zero, that lies this close.
        return next((at for at in (bound, 0.0) if abs(end - at) < 1e-12 * abs(start - at)), end)


def crossing(
    excess: Callable[[float], float], at_zero: float, step: float, reach: float, grain: float
) -> float | None:
    """Where `excess`, negative at zero, first turns positive; None if not within `reach`."""
    inside, outside = 0.0, math.inf
    last, last_excess, lagging = 0.0, at_zero, 0
    here = step if step < reach else reach / 2
    for _ in range(_MOST_STEPS):
        value = excess(here)
        if value < 0 and here == reach:
            return None
        inside, outside = (here, outside) if value < 0 else (inside, here)
        # Steps that near `outside` with no sign of it cast doubt on it, so it is tried again.
        lagging = lagging + 1 if value < min(0.7 * last_excess, -0.01) and outside < reach else 0
        if lagging == 3:
            lagging = 0
            if (again := excess(outside)) < 0:
                last, last_excess = here, value
                here, value, inside, outside = outside, again, outside, math.inf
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
    return None  # too rough to rule anything out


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


def any_departs(profiles: Iterable[Profile | None], level: float, share: float = VISIBLE) -> bool:
    """The rule for the default: one table uses one method, the profile if any row needs it."""
    return any(
        profile is not None and (math.isinf(profile.estimate) or profile.departs(level, share))
        for profile in profiles
    )


def require_model_errors(fit: ParametricFit) -> None:
    """Refuse a profile of a fit that has robust or cluster errors."""
    if fit.covariance.meat_root is not None:
        raise HookeError(
            f"A profile trusts the model's variance, and this fit's {fit.covariance.method} errors "
            'do not. Use interval="wald", or fit with se="classical".'
        )


@np.errstate(all="ignore")
def carried_over(fit: ParametricFit, derived: Derived, name: str, level: float) -> Estimate | None:
    """A function of one coefficient takes on its interval. None unless it is monotone there."""
    if len(derived.used) != 1:
        return None
    (term,) = derived.used.values()
    own = Estimate.from_row(fit.columns(level), term, level)
    finite = [abs(end) for end in (own.low, own.value, own.high) if math.isfinite(end)]
    reach = 1e3 * max(finite, default=1.0)
    inner = np.linspace(max(own.low, -reach), min(own.high, reach), _PATH)
    points = np.tile(fit.coef, (_PATH + 4, 1))
    points[:, term] = [0.0, own.value, own.low, *inner, own.high]
    at_zero, value, *path = derived.at(points).tolist()
    steps = np.diff(path)[np.not_equal(path[:-1], path[1:])]
    if not len(steps) or not (np.all(steps > 0) or np.all(steps < 0)):
        return None
    se = math.nan
    if not math.isnan(own.se):
        se = fit.combination(name, *derived.linearized(fit.coef), level).se
    low, high = sorted((path[0], path[-1]))
    method = f"Interval carried over from that of {own.name}."
    p = own.p_value if at_zero == 0 else math.nan
    return Estimate(name, value, se, low, high, p_value=p, level=level, method=method)
