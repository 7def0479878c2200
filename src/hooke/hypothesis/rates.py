"""Intervals for a Poisson rate, or for two."""

import math
from typing import Any

from scipy import special

from hooke import text
from hooke.errors import DataError, check_fraction
from hooke.hypothesis.counts import numbered, numbers_from, side_by_side, whole_numbers
from hooke.hypothesis.interval import Interval, Ranged, check_effect, effect_name, ranged, recovered
from hooke.inference.estimate import Estimate
from hooke.inference.origin import remembered


@remembered
def rate(
    count: Any, exposure: Any = 1.0, *, effect: str | None = None, level: float = 0.95
) -> Estimate:
    """Events for each unit of exposure, with an exact interval. Events must be independent.

    effect: "ratio" (the default) or "difference", for `([count1, count2], [time1, time2])`.
    """
    tail = (1 - (level := check_fraction("level", level))) / 2
    given = side_by_side(whole_numbers(count, "the count"), numbers_from(exposure, "the exposure"))
    counts, times = given[0].tolist(), given[1].tolist()
    if len(counts) > 2 or not all(times):
        raise DataError(
            "Give the total count and an exposure above zero, for one group or for each of two."
        )
    effect = check_effect(effect, "ratio", len(counts))
    each = [_garwood(k, time, tail) for k, time in zip(counts, times, strict=True)]
    se = math.hypot(*(math.sqrt(k) / time for k, time in zip(counts, times, strict=True)))
    name = "rate" if len(counts) == 1 else effect_name("rate", numbered(2, "group "), effect=effect)
    if len(counts) == 1:
        found, method = each[0], "Exact Poisson interval"
    elif effect == "difference":
        found, method = recovered(each[0], each[1], effect), "Two exact intervals combined"
    else:
        found, method, se = _ratio(counts, times, tail), "Exact conditional interval", math.nan
    shown = (f"{text.counted(k, 'event')} in {t:g}" for k, t in zip(counts, times, strict=True))
    estimate = ranged(name, found, level, f"{method}, from {' against '.join(shown)}.", se)
    return Interval(**vars(estimate), details={"counts": counts, "exposures": times})


def _garwood(count: float, time: float, tail: float) -> Ranged:
    low = special.gammaincinv(count, tail) if count else 0.0
    return count / time, low / time, special.gammainccinv(count + 1, tail) / time


def _ratio(counts: list[float], times: list[float], tail: float) -> Ranged:
    """Given their sum, the first count is binomial, and the ratio is its odds."""
    (a, b), scale = counts, times[1] / times[0]
    if not a + b:
        raise DataError("Neither group has an event, so there is no ratio. Use the difference.")

    def lowest_odds(own: float, other: float) -> float:
        share = special.betaincinv(own, other + 1, tail)
        return float(share / special.betainccinv(other + 1, own, tail)) if own else 0.0

    if not b:
        return math.inf, scale * lowest_odds(a, b), math.inf
    return scale * a / b, scale * lowest_odds(a, b), scale / lowest_odds(b, a)
