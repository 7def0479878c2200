"""A fully stated distribution, however the user gave it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke.errors import HookeError, suggestion
from hooke.formula.evaluate import numbers
from hooke.formula.grammar import parse_expression
from hooke.models.likelihood.family import Family
from hooke.models.likelihood.named import FAMILIES, named_family
from hooke.numeric.arrays import Array

# SciPy's name, then ours and our parameters from SciPy's; None if it is moved or stretched.
_NAMED: Mapping[str, tuple[str, Callable[..., Any]]] = {
    "norm": ("normal", lambda loc, scale: (loc, scale)),
    "t": ("t", lambda df, loc, scale: (loc, scale, df)),
    "uniform": ("uniform", lambda loc, scale: (loc, loc + scale)),
    "lognorm": ("lognormal", lambda s, loc, scale: None if loc else (math.log(scale), s)),
    "expon": ("exponential", lambda loc, scale: None if loc else (1 / scale,)),
    "gamma": ("gamma", lambda a, loc, scale: None if loc else (a, scale)),
    "weibull_min": ("weibull", lambda c, loc, scale: None if loc else (c, scale)),
    "beta": ("beta", lambda a, b, loc, scale: None if loc or scale != 1 else (a, b)),
    "bernoulli": ("bernoulli", lambda p, loc: None if loc else (p,)),
    "binom": ("binomial", lambda n, p, loc: None if loc else (p, n)),
    "poisson": ("poisson", lambda mu, loc: None if loc else (mu,)),
    "geom": ("geometric", lambda p, loc: None if loc else (p,)),
    "nbinom": ("negative_binomial", lambda n, p, loc: None if loc else (n * (1 - p) / p, n)),
}


@dataclass(frozen=True)
class Stated:
    """`frozen` has the methods of a frozen SciPy distribution."""

    frozen: Any
    label: str
    family: Family | None = None  # if it is one of the named ones
    theta: tuple[float, ...] = ()

    @property
    def discrete(self) -> bool:
        return not hasattr(self.frozen, "logpdf")

    def log_density(self, x: Any) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.frozen.logpmf(x) if self.discrete else self.frozen.logpdf(x))

    def draw(self, rng: np.random.Generator, size: int | tuple[int, int]) -> Any:
        if self.family is not None and self.family.name == "normal":
            values = rng.standard_normal(size)  # SciPy's draws, without its two copies
            values *= self.theta[1]
            values += self.theta[0]
            return values
        return self.frozen.rvs(size=size, random_state=rng)


class _RandomVariable:
    """SciPy's newer kind of distribution, such as stats.Normal(), under the older names."""

    def __init__(self, variable: Any) -> None:
        self.variable, self.support, self.cdf = variable, variable.support, variable.cdf
        self.ppf, self.mean, self.var = variable.icdf, variable.mean, variable.variance
        self.std, self.median = variable.standard_deviation, variable.median
        if hasattr(variable, "pmf") and variable.pmf(variable.median()) > 0:
            self.logpmf = variable.logpmf
        else:
            self.logpdf = variable.logpdf

    def rvs(self, size: Any, random_state: np.random.Generator) -> Any:
        return self.variable.sample(size, rng=random_state)


def stated(given: Any) -> Stated | None:
    """From text such as "gamma(2, scale = 3)", SciPy, or a fit; None for anything else."""
    if isinstance(given, str):
        return _from_text(given)
    if getattr(given, "has_distribution", False) is True:
        given = given.distribution
    if hasattr(given, "icdf") and not isinstance(given, type):
        if type(given).__name__ in ("Normal", "StandardNormal") and not np.ndim(given.mean()):
            theta = float(given.mean()), float(given.standard_deviation())
            return _of_family(FAMILIES["normal"], theta, FAMILIES["normal"].distribution(*theta))
        return Stated(_RandomVariable(given), str(given))
    if not hasattr(given, "rvs"):
        return None
    if hasattr(given, "xk"):  # a table of probabilities
        return Stated(given, f"a distribution on {len(given.xk):,} values")
    if not hasattr(given, "dist"):
        if getattr(given, "numargs", 0) or type(given).__name__.endswith("_gen"):
            name = getattr(given, "name", "norm")
            raise HookeError(f"Give the distribution its parameters, as in stats.{name}(...).")
        return Stated(given, type(given).__name__.removesuffix("_frozen"))
    return _from_frozen(given)


def _from_frozen(given: Any) -> Stated:
    model = given.dist

    usual = {"loc": 0.0} | ({"scale": 1.0} if hasattr(model, "pdf") else {})
    names = [*(model.shapes or "").replace(",", " ").split(), *usual]
    own = dict(zip(names, given.args, strict=False)) | given.kwds
    if np.isnan(given.support()).any():
        raise HookeError(f"The {model.name} distribution has a parameter out of its range.")
    if any(map(np.ndim, own.values())):
        raise HookeError("Give a distribution one number for each parameter, not an array.")
    ours, convert = _NAMED.get(model.name, ("", lambda **_: None))
    theta = convert(**(usual | own)) if type(model).__module__.startswith("scipy") else None
    if theta is not None:
        return _of_family(FAMILIES[ours], tuple(map(float, theta)), given)
    return Stated(given, f"{model.name}({', '.join(f'{k} = {v:g}' for k, v in own.items())})")


def required(given: Any, role: str) -> Stated:
    found = stated(given)
    if found is None:
        raise HookeError(
            f'{role} must be a distribution, such as "normal(0, 1)" or scipy.stats.norm(0, 1), '
            f"not a {type(given).__name__}."
        )
    return found


def _of_family(family: Family, theta: tuple[float, ...], frozen: Any) -> Stated:
    pairs = ", ".join(f"{n} = {v:g}" for n, v in zip(family.names, theta, strict=True))
    return Stated(frozen, f"{family.name}({pairs})", family, theta)


def _from_text(written: str) -> Stated:
    node = parse_expression(written)
    family = named_family(str(node.value))
    if family is None:
        hint = suggestion(str(node.value), FAMILIES)
        raise HookeError(f'{written!r} is not a distribution such as "normal(0, 10)". {hint}')
    names = family.names[::-1] if family.name == "binomial" else family.names
    given = dict(zip(names, (arg for arg in node.args if arg.op != "keyword"), strict=False))
    given |= {str(arg.value): arg.args[0] for arg in node.args if arg.op == "keyword"}
    if set(given) != set(names) or len(node.args) != len(given):
        raise HookeError(f"Write {written!r} as {family.name}({', '.join(names)}).")
    with np.errstate(all="ignore"):
        theta = [numbers(given[name], {}) for name in family.names]
        frozen = family.distribution(*theta)
        allowed = all(p.allows(value) for p, value in zip(family.parameters, theta, strict=True))
        if not allowed or math.isnan(frozen.support()[0]):
            raise HookeError(f"{written!r} has a parameter out of its range.")
    return _of_family(family, tuple(map(float, theta)), frozen)
