"""Priors, which turn the maximum of the likelihood into that of the posterior."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke.errors import HookeError, suggestion
from hooke.formula.evaluate import numbers
from hooke.formula.grammar import parse_expression
from hooke.models.likelihood.named import FAMILIES, named_family
from hooke.models.likelihood.surface import Parameter
from hooke.numeric.arrays import Array

_FORMS = 'a dict such as {"p": "beta(2, 2)"}, a function of the parameters, or "flat"'


@dataclass(frozen=True)
class Prior:
    log_density: Callable[[Array], Array]  # at each row
    ranges: Mapping[str, tuple[float, float]]


def stated_distribution(written: str) -> Any:
    """The SciPy distribution for text such as "gamma(2, scale = 3)"."""
    node = parse_expression(written)
    family = named_family(str(node.value))
    if node.op != "call" or family is None:
        hint = suggestion(str(node.value), FAMILIES) if family is None else ""
        raise HookeError(f'{written!r} is not a distribution such as "normal(0, 10)". {hint}')
    unnamed = [arg for arg in node.args if arg.op != "keyword"]
    given = dict(zip(family.names, unnamed, strict=False))
    given |= {str(arg.value): arg.args[0] for arg in node.args if arg.op == "keyword"}
    if set(given) != set(family.names) or len(node.args) != len(given):
        raise HookeError(f"Write {written!r} as {family.name}({', '.join(family.names)}).")
    with np.errstate(all="ignore"):
        found = family.distribution(*(numbers(given[name], {}) for name in family.names))
    if math.isnan(found.support()[0]):
        raise HookeError(f"{written!r} has a parameter out of its range.")
    return found


def describe_prior(prior: Any) -> str:
    """Words for a prior, or "" if there is none."""
    if prior is None or isinstance(prior, str):
        return prior or ""
    if isinstance(prior, Mapping):
        return ", ".join(f"{name} ~ {describe_prior(one)}" for name, one in prior.items())
    if hasattr(prior, "dist"):
        given = [*map(str, prior.args), *(f"{k}={v}" for k, v in prior.kwds.items())]
        return f"{prior.dist.name}({', '.join(given)})"
    return str(getattr(prior, "__name__", type(prior).__name__))


def read_prior(prior: Any, parameters: Sequence[Parameter], free: Sequence[str]) -> Prior | None:
    """None if it is flat."""
    names = [parameter.name for parameter in parameters]
    if prior is None or (isinstance(prior, str) and prior == "flat"):
        return None
    if callable(prior):
        return Prior(_joint(prior, names), {})
    if not isinstance(prior, Mapping):
        if len(free) != 1 or not (isinstance(prior, str) or hasattr(prior, "logpdf")):
            raise HookeError(f"prior= takes {_FORMS}. The parameters are {', '.join(free)}.")
        prior = {free[0]: prior}
    densities, ranges = [], {}
    for name, given in prior.items():
        if name not in free:
            raise HookeError(
                f"prior= names {name!r}, which is not estimated. {suggestion(name, free)}"
            )
        if isinstance(given, str) and given == "flat":
            continue
        one = stated_distribution(given) if isinstance(given, str) else given
        if hasattr(one, "logpdf"):
            ranges[name] = float(one.support()[0]), float(one.support()[1])
            densities.append((names.index(name), one.logpdf))
        elif callable(one):
            densities.append((names.index(name), np.vectorize(one, otypes=[float])))
        else:
            raise HookeError(
                f"The prior of {name} must be a continuous distribution, such as "
                '"normal(0, 10)" or one from SciPy, or a function that gives its log density.'
            )
    if not densities:
        return None
    return Prior(lambda thetas: np.sum([f(thetas[:, at]) for at, f in densities], axis=0), ranges)


def _joint(function: Callable[..., Any], names: Sequence[str]) -> Callable[[Array], Array]:
    from hooke.models.likelihood.custom import arguments_of, guarded

    wanted = arguments_of(function, names)
    for name in wanted:
        if name not in names:
            raise HookeError(
                f"The prior takes {name!r}, not a parameter. {suggestion(name, names)}"
            )
    places = {name: names.index(name) for name in wanted}
    return lambda thetas: np.array(
        [guarded(function, {name: t[at] for name, at in places.items()}).sum() for t in thetas]
    )
