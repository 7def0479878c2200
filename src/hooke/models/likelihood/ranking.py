"""Several distributions fitted to the same values, ranked by AIC."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.data.source import Flavor, Source
from hooke.errors import DataError, FitError, HookeError, suggestion
from hooke.inference.result import Result
from hooke.models.likelihood.fit import LikelihoodFit
from hooke.models.likelihood.recipe import LikelihoodRecipe

_CLOSE = 2.0  # in AIC


@dataclass(frozen=True, repr=False, eq=False)
class Ranking(Result):
    """`fits` maps each distribution's name to its fit, the best first."""

    fits: Mapping[str, LikelihoodFit]
    failures: Mapping[str, str]  # why each of the others could not be fitted

    @property
    def best(self) -> LikelihoodFit:
        return next(iter(self.fits.values()))

    def __getitem__(self, name: str) -> LikelihoodFit:
        if name not in self.fits:
            hint = self.failures.get(name) or suggestion(str(name), self.fits)
            raise HookeError(f"There is no fit of {name!r}. {hint}")
        return self.fits[name]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the best fit."""
        self.best.save(path)

    @property
    def flavor(self) -> Flavor:
        return self.best.flavor

    @property
    def stats(self) -> Mapping[str, Any]:
        counts = {key: self.best.stats[key] for key in ("n", "n_dropped", "n_censored")}
        return counts | {"best": next(iter(self.fits)), "not_fitted": dict(self.failures)}

    def columns(self) -> Table:
        fits = self.fits.values()
        measures = {k: np.array([fit.stats[k] for fit in fits]) for k in ("loglik", "aic", "bic")}
        behind = measures["aic"] - measures["aic"][0]
        support = np.exp(-behind / 2)
        estimates = [
            ", ".join(f"{t} = {text.number(v)}" for t, v in zip(fit.terms, fit.coef, strict=True))
            for fit in fits
        ]
        table = {"distribution": list(self.fits), "estimates": estimates, **measures}
        return table | {"delta_aic": behind, "weight": support / support.sum()}

    def summary(self) -> text.Summary:
        table, (first, *_) = self.columns(), self.fits
        shown = {name: table[name] for name in ("distribution", "estimates")}
        for name, places in (("loglik", 2), ("aic", 1), ("delta_aic", 1), ("weight", 3)):
            shown[name] = [f"{value:.{places}f}" for value in table[name]]
        close = [n for n, d in zip(self.fits, table["delta_aic"], strict=True) if d < _CLOSE][1:]
        verdict = f"{first} has the lowest AIC"
        if close:
            verdict += f", but the data hardly tell it from {' or '.join(close)}"
        lines = [
            f"{verdict}. AIC ranks these candidates; it does not show that any of them fits.",
            f"{text.counted(self.best.stats['n'], 'value')} used.",
        ]
        failures = [f"{name}: {reason}" for name, reason in self.failures.items()]
        parts = text.Grid.of(shown, 2), text.Lines(lines), text.Lines(failures, "Not fitted:")
        return text.Summary(f"Distributions of {self.best.recipe.column}, ranked by AIC", parts)


def rank(recipes: Sequence[LikelihoodRecipe], source: Source) -> Ranking:
    families = [recipe.likelihood_family for recipe in recipes]
    if len({family.discrete for family in families if family is not None}) > 1:
        raise HookeError(
            "A probability and a density are on different scales, so AIC cannot rank discrete "
            "distributions against continuous ones. List one kind."
        )
    fits, errors = {}, {}
    for recipe in recipes:
        name = recipe.distribution
        while name in fits or name in errors:
            name += "'"
        try:
            fits[name] = recipe.fit(source)
        except (DataError, FitError) as error:
            errors[name] = error
    if not fits:
        raise next(iter(errors.values()))
    ordered = dict(sorted(fits.items(), key=lambda item: item[1].stats["aic"]))
    return Ranking(ordered, {name: str(error) for name, error in errors.items()})
