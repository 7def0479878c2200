"""Priors, which turn the maximum of the likelihood into that of the posterior."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke.errors import HookeError, suggestion
from hooke.models.likelihood.custom import arguments_of, guarded
from hooke.models.likelihood.stated import stated
from hooke.models.likelihood.surface import Parameter
from hooke.numeric.arrays import Array

_FORMS = 'a dict such as {"p": "beta(2, 2)"}, a function of the parameters, or "flat"'


@dataclass(frozen=True)
class Prior:
    log_density: Callable[[Array], Array]  # at each row
    ranges: Mapping[str, tuple[float, float]]


def describe_prior(prior: Any) -> str:
    """Words for a prior, or "" if there is none."""
    if prior is None or isinstance(prior, str):
        return prior or ""
    if isinstance(prior, Mapping):
        return ", ".join(f"{name} ~ {describe_prior(one)}" for name, one in prior.items())
    if (law := stated(prior)) is not None:
        return law.label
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
        one = given if (law := stated(given)) is None else law.frozen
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
