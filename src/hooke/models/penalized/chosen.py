"""A linear predictor whose coefficients were chosen or shrunk."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hooke import text
from hooke.data.source import Source
from hooke.errors import HookeError
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.formula.narrowing import margins, narrowed
from hooke.inference.fit import Columns
from hooke.inference.folds import Folds, plan_folds
from hooke.inference.scores import binary_scores
from hooke.inference.tuned import TunedCoefFit, TunedRecipe
from hooke.models.glm.estimation import estimate
from hooke.models.glm.families import Family
from hooke.models.glm.response import check_response
from hooke.models.linear import LinearRecipe
from hooke.models.penalized.deviances import LEAST_SQUARES
from hooke.numeric.arrays import Array
from hooke.numeric.matrix import product_of


def loss_name(family: Family) -> str:
    """What the family's mean deviance is called."""
    return "mse" if family.name == "gaussian" else "deviance"


class Plain(NamedTuple):
    coef: Array  # in the user's units; NaN where aliased, infinite where outcomes are separated
    beta: Array
    deviance: float


def unpenalized(data: ModelData, family: Family) -> Plain:
    """The estimates that lm or glm would give."""
    if family == LEAST_SQUARES:
        fit = LinearRecipe(formula="", se="classical").fit_data(data, None)
        beta = fit.beta.copy()
        beta[0] += data.design.shift[-1]
        return Plain(fit.coef, beta, fit.rss)
    found = estimate(data, family)
    coef = np.where(found.basis.kept, data.design.unshifted(found.beta), np.nan)
    if (separation := found.separation) is None:
        return Plain(coef, found.beta, found.deviance)
    # So far along the separating direction, the predictions are at their limits.
    return Plain(coef + separation.limits, found.beta + 1e3 * separation.direction, found.deviance)


@dataclass(frozen=True, kw_only=True)
class ChoosingRecipe(TunedRecipe):
    family: str = "gaussian"
    event: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        event = None if self.event is None else str(self.event)
        vars(self).update(family=Family.named(self.family).name, event=event)
        if event is not None and not self._is_binary:
            raise HookeError('event= is for two outcomes. Add family="binomial", or leave it out.')

    @property
    def _is_binary(self) -> bool:
        return Family.named(self.family).kind.response == "share"

    def folds_of(self, data: ModelData) -> Folds:
        return plan_folds(data, self.folds, seed=self.seed, stratify=self._is_binary)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ChosenFit(TunedCoefFit):
    """`coef` has an entry for each of the formula's columns, so that resamples line up."""

    family: Family
    beta: Array  # the linear predictor is rows.x @ beta + offset
    deviance: float
    null_deviance: float

    @property
    def terms(self) -> list[str]:
        return list(self.design.names)

    @property
    def selected(self) -> list[str]:
        """The formula's terms that are in the model, without the intercept."""
        return [self.design.layout.term_names[term] for term in self._used_terms()]

    def _used_terms(self) -> list[int]:
        used = np.unique(self.design.layout.term_of[self.beta != 0])
        return list(used[used >= 0].tolist())

    def predict_rows(self, rows: Rows) -> Array:
        eta = rows.x.times(self.beta)
        return self.family.mean(eta if rows.offset is None else eta + rows.offset)

    def score_rows(self, rows: Rows, predicted: Array) -> dict[str, float]:
        check_response(self.family, self.design, rows)
        if self.family.kind.response != "share":
            return super().score_rows(rows, predicted)
        return binary_scores(rows.y, predicted, product_of(rows.weights, rows.trials))

    def _narrowed(self) -> "ChosenFit":
        """The same predictions, from only the columns that they depend on."""
        inside, used = margins(self.design.terms), self._used_terms()
        fewer = narrowed(self.design, {*used, *(m for term in used for m in inside[term])})
        if fewer is None or not fewer[0].predictors:
            return self
        return replace(self, design=fewer[0], beta=self.beta[fewer[1]])

    def new_source(self, new: Any) -> Source:
        return TunedCoefFit.new_source(self._narrowed(), new)

    def prediction_blocks(
        self, source: Source, kind: str | None, level: float | None
    ) -> Iterator[Columns]:
        return TunedCoefFit.prediction_blocks(self._narrowed(), source, kind, level)

    def statistics(self) -> dict[str, Any]:
        null = self.null_deviance
        explained = 1 - self.deviance / null if null > 0 else np.nan
        if self.family.name != "gaussian":
            return {"deviance": self.deviance, "null_deviance": null, "explained": explained}
        rss = self.deviance
        return {"rss": rss, "mse": rss / self.tally.n, "r2": explained, "deviance": rss}

    def about_fit(self) -> list[str]:
        stats, family, design = self.stats, self.family, self.design
        left_out = len(design.layout.term_names) - len(self.selected)
        lines = [f"{text.counted(left_out, 'term')} left out."] if left_out else []
        if family.name != "gaussian":
            lines.append(f"{family.kind.title} family, {family.link_name} link.")
        if family.kind.response == "share" and design.response_levels:
            lines.append(f"The event is {design.terms.response} = {design.response_levels[1]}.")
        name, share = ("R-squared", "r2") if "r2" in stats else ("Deviance explained", "explained")
        return [
            *lines,
            f"{name} {text.number(stats[share])} on the training rows. That flatters the fit, as "
            "does the least of several held-out errors; hk.cv(fit) does not.",
        ]
