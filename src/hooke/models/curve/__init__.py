"""Nonlinear least squares."""

import math
import re
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

from hooke.data.inputs import Data, as_source
from hooke.data.source import Source
from hooke.errors import HookeError
from hooke.formula.grammar import parse_expression
from hooke.formula.screening import Weighting
from hooke.formula.tree import call, name
from hooke.models.curve.fit import CurveFit
from hooke.models.curve.recipe import CurveRecipe
from hooke.models.curve.tracing import arguments_of, traced
from hooke.models.grouped import groupable, run
from hooke.models.parameters import Bounds, checked_bounds, checked_values


@groupable
def curve(
    formula: str | Callable[..., Any],
    data: Data,
    *,
    start: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    fixed: Mapping[str, float] | None = None,
    response: str | None = None,
    weights: str | None = None,
    freq: str | None = None,
    sigma: str | None = None,
    se: str = "auto",
    cluster: str | None = None,
    level: float = 0.95,
    interval: str | None = None,
    by: str | None = None,
    progress: bool | None = None,
) -> CurveFit:
    """Fit a curve by least squares, as in curve("y ~ a * exp(-k * t) + c", "data.csv").

    formula: names that are not columns (or pi) are parameters. It may use named shapes, as in
        "y ~ gaussian(x) + c". Or a Python function, such as def decay(t, a, k), whose arguments
        are columns and parameters in the same way.
    start: starting values for any of the parameters, as in {"k": 0.3}. The rest are searched for.
    bounds: as in {"k": (0, None)}.
    fixed: parameters to hold at known values.
    response: for a function, the column that it predicts; by default y, or the only other column.
    interval: "wald" or "profile". By default Wald's, unless the profile shows that they mislead.
    weights, freq, sigma, se, cluster, level, by: as in `lm`.
    """
    source = as_source(data)
    options: dict[str, Any] = {
        "start": checked_values("start", start),
        "bounds": checked_bounds(bounds),
        "fixed": checked_values("fixed", fixed),
    }
    for word, (low, high) in options["bounds"].items():
        for option in ("start", "fixed"):
            value = options[option].get(word, math.nan)
            if value < low or value > high:
                raise HookeError(f"{option}= puts {word} at {value:g}, outside its bounds.")
    weighting = Weighting(weights, freq, sigma, cluster)
    if callable(formula):
        options |= _of_function(formula, response, source, [*weighting.columns, by or ""], options)
    elif response is not None:
        raise HookeError("response= is for a Python function. A formula has it before the ~.")
    else:
        options["formula"] = formula
    recipe = CurveRecipe(weighting=weighting, se=se, level=level, interval=interval, **options)
    fit: CurveFit = run(recipe, source, by, progress)
    return fit


def _of_function(
    function: Callable[..., Any],
    response: str | None,
    source: Source,
    reserved: list[str],
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """An argument's numeric default is its start; one with any other default is left alone."""
    defaults = {
        word: argument.default
        for word, argument in arguments_of(function).items()
        if argument.default is argument.empty or type(argument.default) in (int, float)
    }
    words = list(defaults)
    if response is None:
        used = {source.resolve(w) for w in (*words, *reserved) if source.has(w)}
        others = [column for column in source.names if column not in used]
        if "y" not in others and len(others) != 1:
            raise HookeError('Say which column the function predicts, as in response="y".')
        response = "y" if "y" in others else others[0]
    left = name(response) if source.has(response) else parse_expression(response)
    given = {w: float(v) for w, v in defaults.items() if isinstance(v, Real) and not source.has(w)}
    found = {"start": given | options["start"], "arguments": tuple(words)}
    if (expression := traced(function, words, list(filter(source.has, words)))) is not None:
        return found | {"formula": f"{left} ~ {expression}"}
    label = re.sub(r"\W", "", getattr(function, "__name__", "")) or "function"
    written = call(label, *map(name, words))
    return found | {"formula": f"{left} ~ {written}", "opaque": True, "python": function}
