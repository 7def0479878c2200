"""Dataclasses to strict JSON and back, checked against their type hints. No code is run.

A dataclass is saved as its fields (but not those marked UNSAVED) and its `saved` members.
A class with a `saved_as` may stand in for its base class, and is found again by that name.
"""

import dataclasses
import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from hooke.formula.grammar import parse_expression
from hooke.formula.tree import Node
from hooke.lazy import saved

FORMAT = "hooke-fit"
VERSION = 1
UNSAVED = {"saved": False}  # a field's metadata
_DTYPES = {"f": np.float64, "i": np.int64, "b": np.bool_}


@cache
def _members(cls: type) -> tuple[dict[str, Any], dict[str, Any]]:
    """The hints of a class's saved fields, and of its saved lazy members."""
    hints = get_type_hints(cls)
    if not dataclasses.is_dataclass(cls):
        return hints, {}  # a NamedTuple
    fields = (f.name for f in dataclasses.fields(cls) if f.metadata.get("saved", True))
    lazies = {name: getattr(cls, name, None) for name in dir(cls)}
    return (
        {name: hints[name] for name in fields},
        {n: get_type_hints(m.compute)["return"] for n, m in lazies.items() if isinstance(m, saved)},
    )


def encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Node):
        return str(value)
    if isinstance(value, np.ndarray):
        values = value.ravel().tolist()
        for index in np.flatnonzero(~np.isfinite(value)).tolist():
            values[index] = str(values[index])
        return {"type": value.dtype.kind, "shape": list(value.shape), "values": values}
    if isinstance(value, Mapping):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not hasattr(value, "_fields"):
        return list(map(encode, value))
    fields, lazies = _members(type(value))  # type: ignore[arg-type]
    if getattr(value, "attached", value) is None:  # a fit with no rows has what it has
        lazies = {name: hint for name, hint in lazies.items() if name in vars(value)}
    named = {"saved_as": value.saved_as} if hasattr(value, "saved_as") else {}
    return named | {name: encode(getattr(value, name)) for name in (*fields, *lazies)}


def decode(hint: Any, value: Any, find_class: Callable[[str], type]) -> Any:
    """Raises a built-in error, such as TypeError, if the value does not fit the hint."""
    origin, args = get_origin(hint) or hint, get_args(hint)

    def inner(hint: Any, value: Any) -> Any:
        return decode(hint, value, find_class)

    if origin in (Union, UnionType):
        if value is None and NoneType in args:
            return None
        options = [arg for arg in args if arg is not NoneType]
        return inner(options[0] if len(options) == 1 else Any, value)
    if origin in (float, Any) and isinstance(value, dict):
        return float(value["float"])
    if origin is Any or origin in (bool, int, float, str):
        return _expect(
            value, (int, float) if origin is float else object if origin is Any else origin
        )
    if origin is Node:
        return parse_expression(value)
    if origin is np.ndarray or getattr(origin, "__name__", "") == "NDArray":
        array: np.ndarray = np.array(value["values"], dtype=_DTYPES[value["type"]]).reshape(
            value["shape"]
        )
        array.setflags(write=False)
        return array
    if origin in (dict, Mapping):
        return {inner(args[0], k): inner(args[1], v) for k, v in _expect(value, dict).items()}
    if origin is tuple and args[-1] is not Ellipsis:
        return tuple(inner(*pair) for pair in zip(args, _expect(value, list), strict=True))
    if origin in (tuple, list, Sequence):
        items = [inner(args[0], item) for item in _expect(value, list)]
        return items if origin is list else tuple(items)
    cls = origin
    if "saved_as" in _expect(value, dict):
        cls = find_class(value["saved_as"])
        if not issubclass(cls, origin):
            raise TypeError(f"a {value['saved_as']} cannot stand here")
    fields, lazies = _members(cls)
    built = cls(**{name: inner(hint, value[name]) for name, hint in fields.items()})
    for name in lazies.keys() & value.keys():
        vars(built)[name] = inner(lazies[name], value[name])
    return built


def _expect(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"found {type(value).__name__} where it does not belong")
    return value


def digest(payload: Any) -> str:
    """A hash that reformatting the JSON does not change."""
    return hashlib.sha256(json.dumps(payload, sort_keys=True).encode()).hexdigest()


def document(fit: Any) -> bytes:
    payload = encode(fit)
    whole = {"format": FORMAT, "version": VERSION, "sha256": digest(payload), "fit": payload}
    return json.dumps(whole, allow_nan=False).encode() + b"\n"
