"""The mathematical functions that a formula may call."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

# These need a whole column, so only a model's terms can use them.
STATISTICS = ("mean", "sd", "median", "min", "max")
OF_COLUMNS = ("factor", "C", "poly", "ns", "bs", "center", "scale", *STATISTICS)


class Function(NamedTuple):
    """`slopes` has the derivative by each argument, as a formula in the arguments u, v and w."""

    apply: Callable[..., Any]
    slopes: tuple[str, ...]


def _special(name: str) -> Callable[..., Any]:
    def apply(*args: Any) -> Any:
        from scipy import special

        return getattr(special, name)(*map(np.asarray, args))

    return apply


def _choose(test: Any, yes: Any, no: Any) -> Any:
    return np.where(np.isnan(test), np.nan, np.where(np.asarray(test) != 0, yes, no))


def power(base: Any, exponent: Any) -> Any:
    """Small whole powers are products, which are faster and keep any extra precision."""
    if not (isinstance(exponent, float) and exponent.is_integer() and 1 <= abs(exponent) <= 64):
        return np.power(base, exponent)
    factors, remaining = [], int(abs(exponent))
    while remaining:
        if remaining & 1:
            factors.append(base)
        if remaining := remaining >> 1:
            base = base * base
    product = reduce(np.multiply, factors)
    return product if exponent > 0 else np.divide(1.0, product)


_ONE_ARGUMENT: dict[str, tuple[Callable[..., Any], str]] = {
    "I as.numeric": (lambda u: u, "1"),
    "abs": (np.abs, "sign(u)"),
    "sign": (np.sign, "0"),
    "floor": (np.floor, "0"),
    "ceiling ceil": (np.ceil, "0"),
    "trunc": (np.trunc, "0"),
    "round": (np.rint, "0"),
    "sqrt": (np.sqrt, "0.5 / sqrt(u)"),
    "exp": (np.exp, "exp(u)"),
    "expm1": (np.expm1, "exp(u)"),
    "log ln": (np.log, "1 / u"),
    "log1p": (np.log1p, "1 / (1 + u)"),
    "log2": (np.log2, "1 / (u * log(2))"),
    "log10": (np.log10, "1 / (u * log(10))"),
    "sin": (np.sin, "cos(u)"),
    "cos": (np.cos, "-sin(u)"),
    "tan": (np.tan, "1 / cos(u)^2"),
    "asin arcsin": (np.arcsin, "1 / sqrt(1 - u^2)"),
    "acos arccos": (np.arccos, "-1 / sqrt(1 - u^2)"),
    "atan arctan": (np.arctan, "1 / (1 + u^2)"),
    "sinh": (np.sinh, "cosh(u)"),
    "cosh": (np.cosh, "sinh(u)"),
    "tanh": (np.tanh, "1 - tanh(u)^2"),
    "asinh arcsinh": (np.arcsinh, "1 / sqrt(u^2 + 1)"),
    "acosh arccosh": (np.arccosh, "1 / sqrt(u^2 - 1)"),
    "atanh arctanh": (np.arctanh, "1 / (1 - u^2)"),
    "logit qlogis": (_special("logit"), "1 / (u * (1 - u))"),
    "expit plogis": (_special("expit"), "expit(u) * expit(-u)"),
    "erf": (_special("erf"), "exp(-u^2) / sqrt(atan(1))"),
    "erfc": (_special("erfc"), "-exp(-u^2) / sqrt(atan(1))"),
    "pnorm": (_special("ndtr"), "exp(-u^2 / 2) / sqrt(8 * atan(1))"),
    "qnorm": (_special("ndtri"), "exp(qnorm(u)^2 / 2) * sqrt(8 * atan(1))"),
}
_MORE_ARGUMENTS = {
    "log": Function(
        lambda u, v: np.log(u) / np.log(v), ("1 / (u * log(v))", "-log(u) / (v * log(v)^2)")
    ),
    "round": Function(lambda u, v: np.rint(u * 10 ** np.rint(v)) / 10 ** np.rint(v), ("0", "0")),
    "power pow": Function(power, ("v * u^(v - 1)", "u^v * log(u)")),
    "atan2 arctan2": Function(np.arctan2, ("v / (u^2 + v^2)", "-u / (u^2 + v^2)")),
    "pmax max maximum": Function(np.maximum, ("u > v", "u <= v")),
    "pmin min minimum": Function(np.minimum, ("u < v", "u >= v")),
    "ifelse where": Function(_choose, ("0", "u != 0", "u == 0")),
}

# Keyed on the name and the number of arguments.
FUNCTIONS: dict[tuple[str, int], Function] = {
    (name, len(function.slopes)): function
    for names, function in (
        *((names, Function(f, (slope,))) for names, (f, slope) in _ONE_ARGUMENT.items()),
        *_MORE_ARGUMENTS.items(),
    )
    for name in names.split()
}
