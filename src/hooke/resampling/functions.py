"""Calling the user's function, and reading what it returns."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hooke.errors import HookeError
from hooke.numeric.arrays import Array


def takes(function: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with this many arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # compiled, with no signature to read
        pass
    return True


def function_name(function: Callable[..., Any]) -> str:
    own = str(getattr(function, "__name__", ""))
    return own if own.isidentifier() else "statistic"


def first_call(function: Callable[..., Any], arguments: Sequence[Any], hint: str) -> Any:
    """Its answer for the data itself. `hint` says what it is given."""
    try:
        with np.errstate(all="ignore"):
            return function(*arguments)
    except TypeError as error:
        raise HookeError(f"The function cannot take the data ({error}). {hint}") from error


def as_values(answer: Any) -> Array:
    """What the user's function returned, as numbers."""
    plain = list(answer.values()) if isinstance(answer, Mapping) else answer
    try:
        if plain is not None and not isinstance(plain, str) and not np.iscomplexobj(plain):
            return np.array(plain, dtype=np.float64).ravel()
    except (TypeError, ValueError):
        pass
    raise HookeError(
        "The function must return a real number, an array or a dict of numbers, not a "
        f"{type(answer).__name__}."
    )


def names_of(answer: Any, function: Callable[..., Any]) -> list[str]:
    if hasattr(answer, "keys") and np.ndim(answer) < 2:
        return list(map(str, answer.keys()))
    own, size = function_name(function), len(as_values(answer))
    return [own] if size == 1 else [f"{own}[{index}]" for index in range(size)]


def aligned(answer: Any, terms: Sequence[str]) -> Array:
    """Named values go by name, since a resample may lack a group or order its groups otherwise."""
    if isinstance(answer, float) and len(terms) == 1:
        return np.array([answer])
    values = as_values(answer)
    if hasattr(answer, "keys") and np.ndim(answer) < 2:
        found = dict(zip(map(str, answer.keys()), values, strict=True))
        return np.array([found.get(term, np.nan) for term in terms])
    if len(values) != len(terms):
        raise HookeError(f"The function gave {len(values):,} values instead of {len(terms):,}.")
    return values
