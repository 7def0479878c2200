"""A Python function as a formula, found by calling it on symbols that record what is done."""

import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from hooke.errors import HookeError
from hooke.formula.calculus import negative
from hooke.formula.evaluate import numbers
from hooke.formula.functions import FUNCTIONS
from hooke.formula.grammar import parse_expression
from hooke.formula.tree import Node, call, constant, name, substitute

_MOST_NODES = 2_000
_UFUNCS = {
    "multiply": "u * v", "divide": "u / v", "power": "u^v", "float_power": "u^v",
    "remainder": "u %% v", "floor_divide": "u %/% v", "negative": "-u", "positive": "u",
    "square": "u^2", "reciprocal": "1 / u", "exp2": "2^u", "absolute": "abs(u)", "fabs": "abs(u)",
    "hypot": "sqrt(u^2 + v^2)", "ndtr": "pnorm(u)", "less": "u < v", "less_equal": "u <= v",
    "greater": "u > v", "greater_equal": "u >= v", "equal": "u == v", "not_equal": "u != v",
    "logical_and": "u & v", "bitwise_and": "u & v", "logical_or": "u | v", "bitwise_or": "u | v",
}  # fmt: skip


class _Symbol(NDArrayOperatorsMixin):
    """Anything that a formula cannot say raises TypeError."""

    def __init__(self, node: Node, size: int = 1) -> None:
        if size > _MOST_NODES:
            raise TypeError
        self.node, self.size_written = node, size

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> "_Symbol":
        (target,) = options.pop("out", (None,))
        if method != "__call__" or options:
            raise TypeError
        found = _applied(ufunc.__name__, operands)
        if target is None:
            return found
        vars(target).update(vars(found))  # as in y += c
        return target  # type: ignore[no-any-return]

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> "_Symbol":
        if function is not np.where or options:
            raise TypeError
        return _applied("ifelse", args)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError

    def __bool__(self) -> bool:
        raise TypeError


def _applied(function: str, operands: Any) -> _Symbol:
    if not all(isinstance(one, _Symbol | Real) for one in operands):
        raise TypeError
    symbols = [one if isinstance(one, _Symbol) else _Symbol(constant(one)) for one in operands]
    args = [symbol.node for symbol in symbols]
    if function in ("add", "subtract"):
        left = args[0].args if args[0].op == "+" else args[:1]
        node = Node("+", (*left, args[1] if function == "add" else negative(args[1])))
    elif function in _UFUNCS:
        given = dict(zip(map(name, "uv"), args, strict=False))
        node = substitute(parse_expression(_UFUNCS[function]), given)
    elif (function, len(args)) in FUNCTIONS:
        node = call(function, *args)
    else:
        raise TypeError
    return _Symbol(node, 1 + sum(symbol.size_written for symbol in symbols))


def arguments_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    with suppress(TypeError, ValueError):
        arguments = inspect.signature(function).parameters
        if all(a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY) for a in arguments.values()):
            return arguments
    raise HookeError(
        "A curve's function must name each column and parameter, as in def decay(t, a, k), "
        "without *args or **kwargs."
    )


def traced(function: Callable[..., Any], words: list[str], columns: Collection[str]) -> Node | None:
    """What the function computes from these arguments; None if a formula cannot say it.

    Symbols do not always behave as numbers do, so the formula is tried against the function.
    """
    grid = 0.5 + np.arange(1, 8 * len(words) + 1).reshape(-1, 8) * 0.618034 % 1
    given = {
        word: row if word in columns else row[0] for word, row in zip(words, grid, strict=True)
    }
    try:
        node = parse_expression(str(function(**{w: _Symbol(name(w)) for w in words}).node))
        with np.errstate(all="ignore"):
            expected = np.array(numbers(node, given))
            same = np.allclose(function(**given), expected, rtol=1e-9, atol=0, equal_nan=True)
    except Exception:  # a fault of the function's own shows again when it is called on the data
        return None
    return node if same else None
