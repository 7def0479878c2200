"""Bayes' rule for a list of hypotheses, and for a screening test."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.errors import HookeError, listing
from hooke.hypothesis.counts import numbered, numbers_from, shares_from
from hooke.hypothesis.interval import looked_up
from hooke.inference.origin import remembered
from hooke.inference.result import Result
from hooke.numeric.arrays import Array


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(Result):
    """Each hypothesis's probability before and after the evidence; `result[name]` gives one."""

    names: tuple[str, ...]
    prior: Array
    log_likelihood: Array
    posterior: Array

    def __getitem__(self, name: Any) -> float:
        return float(
            looked_up(dict(zip(self.names, self.posterior, strict=True)), name, "hypothesis")
        )

    def columns(self) -> Table:
        with np.errstate(over="ignore"):
            likelihood = np.exp(self.log_likelihood)
        shares = {"prior": self.prior, "likelihood": likelihood, "posterior": self.posterior}
        return {"hypothesis": list(self.names), **shares}

    @property
    def stats(self) -> Mapping[str, Any]:
        return {"most_probable": self.names[int(self.posterior.argmax())]}

    def summary(self) -> text.Summary:
        best = self.stats["most_probable"]
        title = f"P({best} | evidence) = {text.number(self[best])}"
        caution = "These hold if exactly one of the hypotheses is true and the priors are right."
        return text.Summary(title, [text.Grid.of(self.columns()), text.Lines([caution])])


@dataclass(frozen=True, repr=False, eq=False)
class Screening(Posterior):
    """The posterior after a positive result. `ppv` and `npv` are the predictive values."""

    cases: Array  # shares of everyone: condition present or absent × result positive or negative

    @property
    def ppv(self) -> float:
        return float(self.posterior[0])

    @property
    def npv(self) -> float:
        negative = float(self.cases[:, 1].sum())
        return float(self.cases[1, 1]) / negative if negative else np.nan

    @property
    def stats(self) -> Mapping[str, Any]:
        return {"ppv": self.ppv, "npv": self.npv, "positive_share": float(self.cases[:, 0].sum())}

    def summary(self) -> text.Summary:
        people = 10 ** int(max(4, 2 - np.floor(np.log10(self.cases[self.cases > 0].min()))))
        people = min(people, 10**9)
        rows = [
            [name, *(f"{share * people:,.0f}" for share in shares)]
            for name, shares in zip(self.names, self.cases, strict=True)
        ]
        lines = [
            f"P(no condition | negative) = {text.number(self.npv, 6)}.",
            "Both depend on the prevalence among those who are tested.",
        ]
        grid = text.Grid([f"of {people:,} tested", "positive", "negative"], rows)
        title = f"P(condition | positive) = {text.number(self.ppv)}"
        return text.Summary(title, [grid, text.Lines(lines)])


@remembered
def bayes(
    prior: Any = None,
    likelihood: Any = None,
    *,
    prevalence: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
) -> Posterior:
    """Posterior probabilities from priors and likelihoods, or for a screening test.

    prior: each hypothesis's probability, as a list or a dict by name. One number p means a
    hypothesis (p) and its negation (1 − p).
    likelihood: the evidence's probability or density under each, in the same order or by name.
    A list for each hypothesis gives several independent observations.
    prevalence, sensitivity, specificity: give these three instead for a screening test.
    """
    rates = {"prevalence": prevalence, "sensitivity": sensitivity, "specificity": specificity}
    given = [value is not None for value in (prior, likelihood, *rates.values())]
    if given == [False] * 2 + [True] * 3:
        ill, found, cleared = (_probability(*item) for item in rates.items())
        chances = np.array([[found, 1 - found], [1 - cleared, cleared]])
        after = _updated(("condition", "no condition"), np.array([ill, 1 - ill]), chances[:, 0])
        return Screening(**vars(after), cases=after.prior[:, None] * chances)
    if given != [True] * 2 + [False] * 3:
        raise HookeError("Give prior and likelihood, or prevalence, sensitivity and specificity.")
    named = [dict(one.items()) for one in (prior, likelihood) if hasattr(one, "items")]
    if len(named) == 2 and (odd := named[0].keys() ^ named[1].keys()):
        raise HookeError(f"Give both a prior and a likelihood for {listing(map(repr, odd))}.")
    prior, likelihood = (
        [one[key] for key in named[0]] if hasattr(one, "items") else one
        for one in (prior, likelihood)
    )
    names = tuple(map(str, named[0])) if named else ()
    if np.isscalar(prior):
        share = _probability("prior", prior)
        prior, names = [share, 1 - share], names or ("H", "not H")
    shares = shares_from(prior, "the prior")
    names = names or numbered(len(shares), "H")
    return _updated(names, shares, numbers_from(likelihood, "the likelihood"))


def _probability(option: str, value: Any) -> float:
    share = numbers_from(value, option)
    if share.ndim or share > 1:
        raise HookeError(f"{option} must lie from 0 to 1 (0.95 means 95%), not {value!r}.")
    return float(share)


def _updated(names: tuple[str, ...], prior: Array, likelihood: Array) -> Posterior:
    if likelihood.shape[:1] != prior.shape or likelihood.ndim > 2 or len(prior) < 2:
        raise HookeError("Give two or more hypotheses, with one prior and one likelihood for each.")
    with np.errstate(divide="ignore"):
        logs = np.log(likelihood).reshape(len(prior), -1).sum(axis=1)
        joint = np.log(prior) + logs
    if joint.max() == -np.inf:
        raise HookeError("The evidence is impossible under every hypothesis. Check the numbers.")
    weights = np.exp(joint - joint.max())
    return Posterior(names, prior, logs, weights / weights.sum())
