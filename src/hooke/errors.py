"""Errors that the user can mend, and the checks of options that raise them."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Real
from typing import SupportsInt, cast


class HookeError(ValueError):
    """Base of every error that the user can mend."""


class DataError(HookeError):
    """The data cannot be read, or cannot be used as asked."""


class FormulaError(HookeError):
    """The formula is malformed, or names something that does not exist."""


class FitError(HookeError):
    """The model has no usable optimum on these rows."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Items for a sentence: 'a, b, c and 4 more'."""
    names = [str(item) for item in items]
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a slip for."""
    folded = {option.casefold(): option for option in known}
    matches = get_close_matches(name.casefold()[:100], folded, n=1, cutoff=0.5)
    return folded[matches[0]] if matches else None


def suggestion(name: str, known: Collection[str]) -> str:
    """The sentence that follows 'There is no such thing'."""
    match = nearest(name, known)
    if match is not None:
        return f"Did you mean {match!r}?"
    return f"Choose from {listing(map(repr, known), most=15)}."


def check_choice(option: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise HookeError(
        f"{option} cannot be {value!r}. Choose from {listing(map(repr, choices), 30)}."
    )


def check_fraction(option: str, value: object) -> float:
    """A level, a probability or a share: strictly between 0 and 1."""
    if isinstance(value, float | Real) and 0 < float(value) < 1:
        return float(value)
    raise HookeError(f"{option} must lie between 0 and 1 (0.95 means 95%), not {value!r}.")


def check_count(option: str, value: object, least: int = 1, most: int = 2**62) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1 != 0 or value < least:
        raise HookeError(f"{option} must be a whole number, {least:,} or more, not {value!r}.")
    count = int(cast(SupportsInt, value))
    if count > most:
        raise HookeError(f"{option} is {count:,}, and the limit is {most:,}.")
    return count
