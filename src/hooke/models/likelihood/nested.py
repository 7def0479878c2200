"""Likelihood-ratio tests, between fits that are seen to be nested."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from hooke.data.inputs import Table
from hooke.errors import HookeError
from hooke.inference.nesting import not_nested

if TYPE_CHECKING:
    from hooke.models.likelihood.fit import LikelihoodFit

# One distribution within another: what is fixed there, and what each parameter is called.
_WITHIN: Mapping[tuple[str, str], tuple[dict[str, float], dict[str, str]]] = {
    ("exponential", "gamma"): ({"shape": 1.0}, {"rate": "scale"}),
    ("exponential", "weibull"): ({"shape": 1.0}, {"rate": "scale"}),
    ("normal", "t"): ({"df": math.inf}, {"mean": "location", "sd": "scale"}),
    ("poisson", "negative_binomial"): ({"size": math.inf}, {"rate": "mean"}),
}


def likelihood_ratio_tests(chain: Sequence["LikelihoodFit"]) -> tuple[Table, list[str]]:
    """Each fit against the one before it."""
    for fit in chain:
        if fit.recipe.about_prior not in ("", "flat") or fit.covariance.method != "classical":
            raise HookeError(
                "A likelihood-ratio test needs plain maximum-likelihood fits. Leave out prior=, "
                "se= and cluster=."
            )
        if fit.design.terms.response and fit.design.terms != chain[0].design.terms:
            raise HookeError("The fits differ in censored= or trials=. Give both the same.")
    notes = ["The statistic is twice the gain in log-likelihood, referred to chi-square."]
    rows = []
    for small, large in pairwise(chain):
        df, gain = len(large.coef) - len(small.coef), 2 * (large.log_peak - small.log_peak)
        edges = _edges_tested(small, large, notes)
        if gain < -1e-6 - 1e-13 * abs(large.log_peak):
            raise _not_nested(small, large)
        gain = max(gain, 0.0)
        # An end of the support costs an exponential amount: two degrees of freedom, not one.
        reference = df + edges.count("data")
        p = special.chdtrc(reference, gain)
        if edges.count("range") == 1:
            p = (p + (special.chdtrc(reference - 1, gain) if reference > 1 else gain == 0)) / 2
            p = 1.0 if gain == 0 else p
            notes.append(
                f"{small.formula} lies on the edge of {large.formula}, so its p comes from an "
                "equal mixture of that chi-square and the one with a degree of freedom fewer."
            )
        if "data" in edges:
            notes.append("An end of the support counts as two degrees of freedom in p.")
        rows.append((large.log_peak, large.stats["aic"], df, gain, p))
    columns = map(np.array, zip(*rows, strict=True))
    table = dict(zip(("loglik", "aic", "df", "statistic", "p_value"), columns, strict=True))
    return table, list(dict.fromkeys(notes))


def _edges_tested(small: "LikelihoodFit", large: "LikelihoodFit", notes: list[str]) -> list[str]:
    """For each tested parameter that is not regular, "data" or "range". Raises unless nested."""
    inner, outer = small.recipe, large.recipe
    pair = inner.distribution, outer.distribution
    if inner.signature is not None or outer.signature is not None:
        if inner.given_model is not outer.given_model or inner.given_model is None:
            notes.append(
                "The log-likelihoods are different functions. The test holds only if the smaller "
                "is a special case of the larger, with the same constants."
            )
            return []
    elif pair[0] != pair[1] and pair not in _WITHIN:
        raise _not_nested(small, large)
    held, renamed = _WITHIN.get(pair, ({}, {}))
    held = dict(held)
    if "location" in large.parameters and "location" not in (*small.parameters, *renamed.values()):
        held["location"] = 0.0
    for name, value in inner.held.items():
        inverted = (name, renamed.get(name)) == ("rate", "scale")
        held[renamed.get(name, name)] = 1 / value if inverted else value
    for name, value in outer.held.items():
        if name not in held or not np.isclose(held[name], value, 1e-12, 0, equal_nan=True):
            raise _not_nested(small, large)
    edges = []
    for parameter, estimate in zip(large.ranges, large.values, strict=True):
        if parameter.name in held and parameter.name in large.terms:
            if not parameter.allows(held[parameter.name]):
                raise _not_nested(small, large)
            if parameter.is_set_by_data(estimate):
                edges.append("data")
            elif held[parameter.name] in parameter.bounds:
                edges.append("range")
    return edges


def _not_nested(small: "LikelihoodFit", large: "LikelihoodFit") -> HookeError:
    return not_nested(
        small, large, 'Rank distributions by AIC, as in mle(["gamma", "weibull"], x).'
    )
