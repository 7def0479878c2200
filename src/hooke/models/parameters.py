"""The options that name a model's parameters: start, fixed and bounds."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from hooke.errors import HookeError

Bounds = Mapping[str, tuple[float | None, float | None]]


def _named(option: str, given: Any) -> Mapping[str, Any]:
    if given is None or (isinstance(given, Mapping) and all(isinstance(k, str) for k in given)):
        return given or {}
    example = "(0, None)" if option == "bounds" else "0.3"
    raise HookeError(f'{option}= takes a dict by parameter name, such as {{"k": {example}}}.')


def checked_values(option: str, given: Any, *, finite: bool = True) -> dict[str, float]:
    for word, value in _named(option, given).items():
        if not isinstance(value, float | Real) or (finite and not math.isfinite(value)):
            kind = "a finite number" if finite else "a number"
            raise HookeError(f"{option}= must give {word} {kind}, not {value!r}.")
    return {word: float(value) for word, value in (given or {}).items()}


def checked_bounds(given: Any) -> dict[str, tuple[float, float]]:
    """An open end, which the user may give as None, is infinite."""
    return {word: _pair(word, pair) for word, pair in _named("bounds", given).items()}


def _pair(word: str, pair: Any) -> tuple[float, float]:
    try:
        first, second = pair
        low, high = -math.inf if first is None else first, math.inf if second is None else second
        ordered = isinstance(low, Real) and isinstance(high, Real) and low < high
    except (TypeError, ValueError):
        ordered = False
    if not ordered:
        raise HookeError(
            f"The bounds of {word} must be (low, high), with low below high and None for no "
            f"bound, not {pair!r}. To hold it at one value, use fixed=."
        )
    return float(low), float(high)
