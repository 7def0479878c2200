"""An interval on its own, and the intervals of differences and ratios."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from hooke import text
from hooke.data.source import Flavor
from hooke.errors import HookeError, check_choice, suggestion
from hooke.inference.estimate import Estimate
from hooke.inference.significance import coverage_sentence

T = TypeVar("T")
Ranged = tuple[float, float, float]  # a value, and the two ends of its interval


@dataclass(frozen=True, repr=False)
class Interval(Estimate):
    """An estimate that also reports on its data."""

    details: Mapping[str, Any] = field(default_factory=dict, compare=False)
    notes: tuple[str, ...] = ()
    table_flavor: Flavor = "polars"

    @classmethod
    def of(cls, estimate: Estimate, data: Any) -> "Interval":
        """`data` gives the `details`, `notes` and `flavor`."""
        about = {"details": data.details, "notes": data.notes, "table_flavor": data.flavor}
        return cls(**vars(estimate), **about)

    @property
    def flavor(self) -> Flavor:
        return self.table_flavor

    @property
    def stats(self) -> Mapping[str, Any]:
        return {"method": self.method, "level": self.level, **self.details, "notes": [*self.notes]}

    def summary(self) -> text.Summary:
        facts = [f"n = {text.count(self.details['n'])}"] if "n" in self.details else []
        if not math.isnan(self.se):
            facts.append(f"standard error {text.number(self.se)}")
        lines = [", ".join(facts), self.method, *self.notes, coverage_sentence(self.level)]
        return text.Summary(self.headline(), [text.Lines(list(filter(None, lines)))])


def ranged(name: str, found: Ranged, level: float, method: str, se: float = math.nan) -> Estimate:
    value, low, high = map(float, found)
    return Estimate(name, value, se, low, high, level=level, method=method)


def check_effect(effect: object, usual: str, groups: int) -> str:
    if effect is not None and groups < 2:
        raise HookeError("effect= compares two groups, and there is one. Leave it out.")
    return check_choice("effect", effect or usual, ("difference", "ratio"))


def check_number(option: str, value: object, positive: bool = False) -> float:
    if isinstance(value, Real) and math.isfinite(value) and not (positive and value <= 0):
        return float(value)
    kind = "a number above zero" if positive else "a finite number"
    raise HookeError(f"{option} must be {kind}, not {value!r}.")


def looked_up(entries: Mapping[str, T], name: object, kind: str) -> T:
    if str(name) not in entries:
        raise HookeError(f"There is no {kind} {name!r}. {suggestion(str(name), entries)}")
    return entries[str(name)]


def effect_name(
    quantity: str, names: Sequence[str], response: str = "", effect: str = "difference"
) -> str:
    """'mean of x', or 'difference in means of y (a - b)'."""
    if len(names) == 1:
        return f"{quantity} of {names[0]}"
    kind, sign = ("ratio of", " / ") if effect == "ratio" else ("difference in", " - ")
    plural = quantity if quantity == "location" else f"{quantity}s"
    return f"{kind} {plural}{response and ' of '}{response} ({sign.join(names)})"


def recovered(first: Ranged, second: Ranged, effect: str) -> Ranged:
    """The difference or ratio of independent estimates, from their own intervals.

    This is the method of variance estimates recovery (Zou and Donner, 2008).
    """
    if effect == "ratio":
        with np.errstate(divide="ignore"):
            logs = [tuple(np.log(np.maximum(one, 0.0))) for one in (first, second)]
        value, low, high = np.exp(recovered(logs[0], logs[1], "difference"))
        return value, low, high
    (a, a_low, a_high), (b, b_low, b_high) = first, second
    down, up = math.hypot(a - a_low, b_high - b), math.hypot(a_high - a, b - b_low)
    return a - b, a - b - down, a - b + up


def disagreement(estimate: Estimate, null: float, p: float) -> tuple[str, ...]:
    """A note for an exact test whose interval, made another way, gives the other verdict."""
    if (estimate.low <= null <= estimate.high) == (p > 1 - estimate.level):
        return ()
    return (
        "The p-value and the interval fall on opposite sides of the usual threshold. With counts "
        "or ties that happens near the border; read the evidence as borderline.",
    )
