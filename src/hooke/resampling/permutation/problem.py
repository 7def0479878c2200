"""A permutation test, whatever is rearranged: its p-value, its ties and its interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from hooke.data.progress import progress_option
from hooke.data.source import Flavor
from hooke.errors import DataError
from hooke.inference.estimate import Estimate
from hooke.inference.result import Finding
from hooke.inference.significance import NullDistribution, TestResult, sided_p, tail_shares
from hooke.numeric import random
from hooke.numeric.arrays import EPSILON, Array, read_only
from hooke.resampling.permutation.arrangements import Arrangements, OnArrangements, Reference

AtShift = Callable[[float], tuple[float, Array]]  # the statistic and its null, less a shift

_NUDGE = 2.0**-40
_ROUNDINGS = 16  # how many units in the last place count as rounding


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PermutationTest(TestResult):
    replicates: Array  # the statistic of each arrangement
    exact: bool  # whether those are all the arrangements

    def __getstate__(self) -> dict[str, Any]:
        """The interval's closure cannot go to another process, so the interval goes."""
        return vars(self) | {"effect": self.estimate}


@dataclass(frozen=True)
class Shift:
    """An effect that can be taken out of the data, so that the test can be inverted."""

    name: str
    value: float
    scale: float  # roughly its standard error
    prepare: Callable[[Reference, Array], AtShift]  # given the test's own null
    cheap: bool  # another shift takes no further run over the arrangements


@dataclass(frozen=True, kw_only=True)
class Problem:
    arrangements: Arrangements
    arrays: Sequence[Array]  # the numbers whose rounding could break a tie
    statistic: Callable[[Sequence[Array]], OnArrangements]
    statistic_name: str
    method: str
    null: str
    two_sided: bool = True  # false if only large values speak against the null
    custom: bool = False
    shift: Shift | None = None
    epsilon: float = EPSILON  # the relative rounding of the arrays, as they were stored
    details: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    flavor: Flavor = "polars"

    def tie(self, reference: Reference, observed: float, null: Array) -> float:
        """How far rounding of the data could move the statistic.

        The data is nudged by a tiny share of each value, and the response scaled down to the size
        of rounding. So the answer follows the data's magnitude, whatever the statistic. Equal
        values get equal nudges, which leaves ranks alone.
        """
        moves, key = [0.0], random.stream(0, "ties")
        tried = np.vstack(
            [self.arrangements.observed, self.arrangements.drawn(random.bits(key, np.arange(2)))]
        )
        exact = self.statistic(self.arrays)(tried)
        for own in random.bits(key, np.arange(2, 5)):
            nudged = [
                array * (1 + _NUDGE * (2 * random.uniform(own, np.abs(array).view(np.uint64)) - 1))
                for array in self.arrays
            ]
            gaps = np.abs(self.statistic(nudged)(tried) - exact)
            moves.append(gaps[np.isfinite(gaps)].max(initial=0.0))
        sizes = np.abs(np.append(null[:1_000], observed))
        arithmetic = 64 * EPSILON * max(np.nan_to_num(np.median(sizes), posinf=0.0), 0.0)
        arithmetic += 64 * EPSILON * abs(observed) if math.isfinite(observed) else 0.0
        units = _ROUNDINGS if self.epsilon <= EPSILON else 4  # the arithmetic itself is in double
        return float(max(moves) * units * self.epsilon / _NUDGE + arithmetic)

    @np.errstate(all="ignore")
    def test(self, reference: Reference, alternative: str, level: float) -> PermutationTest:
        statistic = self.statistic(self.arrays)
        observed = float(reference.observed(statistic))
        if math.isnan(observed):
            raise DataError(f"The data gives no value for {self.statistic_name}. Is it constant?")
        null = read_only(reference.run(statistic))
        tie = self.tie(reference, observed, null)
        below, above = reference.tails(null, observed, tie)
        p = sided_p(below, above, alternative if self.two_sided else "greater")
        sides = 2 if self.two_sided and alternative == "two-sided" else 1
        error = (
            0.0 if reference.exact else sides * math.sqrt(p / sides * (1 - p / sides) / len(null))
        )
        which = "all" if reference.exact else "a random"
        notes = [f"The data was held against {which} {len(null):,} arrangements."]
        if sides == 2:
            notes[0] += " The two-sided p-value doubles the smaller tail."
        findings = self.findings
        if undefined := int(np.isnan(null).sum()):
            message = (
                f"The statistic has no value in {undefined:,} arrangements. They count as at least "
                "as extreme as the data, so the p-value errs on the large side."
            )
            findings += (Finding("failed_resamples", message),)
        effect = None
        if self.shift is not None:
            effect = partial(_inverted, self.shift, reference, null, tie, alternative, level, p)
        return PermutationTest(
            method=f"{'Exact' if reference.exact else 'Monte Carlo'} {self.method}",
            null=self.null,
            statistic=observed,
            statistic_name=self.statistic_name,
            p_value=p,
            alternative=alternative if self.two_sided else None,
            monte_carlo_error=error,
            effect=effect,
            under_null=NullDistribution(null),
            details={**self.details, "exact": reference.exact, "resamples": len(null)},
            notes=(*notes, *self.notes),
            findings=findings,
            table_flavor=self.flavor,
            replicates=null,
            exact=reference.exact,
        )


@np.errstate(all="ignore")
def _inverted(
    shift: Shift,
    reference: Reference,
    own: Array,
    tie: float,
    alternative: str,
    level: float,
    p: float,
) -> Estimate:
    """The shifts that the test, on the same arrangements, does not reject."""
    at = shift.prepare(reference, own)
    bits = 50 if shift.cheap else 30 if reference.size < 100_000 and reference.exact else 11
    scale = shift.scale or abs(shift.value) or 1.0
    rounding = EPSILON * max(abs(shift.value), 1e-20 * scale)

    def end(direction: int, share: float) -> float:
        def kept(distance: float) -> bool:
            observed, null = at(shift.value + direction * distance)
            return reference.tails(null, observed, tie)[direction < 0] > share * (1 + 1e-9)

        inner, outer = 0.0, 3 * scale
        while share and outer < 1e6 * scale and kept(outer):
            inner, outer = outer, 4 * outer
        if not share or outer >= 1e6 * scale:
            return direction * math.inf
        # An outlier can make `scale` far too large, so the precision is relative to the end.
        while outer - inner > max(outer / 2**bits, rounding):
            middle = (inner + outer) / 2 if inner else outer / 8
            inner, outer = (middle, outer) if kept(middle) else (inner, middle)
        return shift.value + direction * outer

    with progress_option(False):
        low, high = map(end, (-1, 1), tail_shares(level, alternative))
    method = "The interval holds the shifts that the test does not reject."
    return Estimate(shift.name, shift.value, math.nan, low, high, p, level=level, method=method)
