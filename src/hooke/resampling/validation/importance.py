"""Which predictors matter: the held-out loss of the recipe without each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.data.source import Flavor
from hooke.errors import HookeError
from hooke.formula.tree import names_in
from hooke.inference.result import Result
from hooke.resampling.batches import watched
from hooke.resampling.validation.baseline import held_out_baseline
from hooke.resampling.validation.refits import HeldOut, Refitter, recipe_without
from hooke.resampling.validation.scoring import Scored
from hooke.resampling.validation.shortcuts import held_out, held_out_without

_MOST_PREDICTORS = 500
_VERDICTS = {1: "matters", 0: "unclear", -1: "better without"}


@dataclass(frozen=True, repr=False, eq=False)
class Importance(Result):
    name: str  # of the fit
    loss: str
    whole: float  # the loss with every predictor
    rises: Table
    frames: Flavor

    @property
    def flavor(self) -> Flavor:
        return self.frames

    @property
    def stats(self) -> dict[str, Any]:
        return {"model": self.name, "loss": self.loss, self.loss: self.whole}

    def columns(self) -> Table:
        return self.rises

    def summary(self) -> text.Summary:
        lines = [
            f"Each row is the rise in held-out {self.loss} from {text.number(self.whole)} when the "
            "model is made without that predictor. Predictors that can stand in for each other "
            "may all seem not to matter."
        ]
        parts: list[text.Grid | text.Lines] = [text.Grid.of(self.rises), text.Lines(lines)]
        return text.Summary(f"Predictors of {self.name}", parts)


def importance_of(
    refitters: Sequence[Refitter], scored: Scored, entry: int, loss: str, level: float, name: str
) -> Importance:
    fit = refitters[0].fit
    terms = fit.design.terms
    if not getattr(fit, "is_linear", True):
        raise HookeError(
            f"A predictor cannot be dropped from hk.{fit.recipe.function}'s formula for you. "
            "Write the model without it, and compare the two."
        )
    predictors = [word for word in names_in(*terms.variables) if word in fit.design.predictors]
    if not 0 < len(predictors) <= _MOST_PREDICTORS:
        raise HookeError(
            f"Importance takes 1 to {_MOST_PREDICTORS} predictors, and {name} has "
            f"{len(predictors):,}. With many, hk.bootstrap of a lasso shows which are chosen."
        )
    by_plan = [_without_each(refitter, predictors) for refitter in refitters]
    entries = [*zip(*by_plan, strict=True), scored.entries[entry]]
    again, whole = Scored(scored.data, scored.plans, entries, scored.yardstick), len(predictors)
    ranking = sorted(range(whole), key=lambda index: -again.loss(index, loss).value)
    rises = [again.loss(index, loss, whole) for index in ranking]
    table = {
        "predictor": [predictors[index] for index in ranking],
        "rise": [rise.value for rise in rises],
        "std_error": [rise.se for rise in rises],
        "verdict": [_VERDICTS[again.sign(index, whole, loss, level, 1)] for index in ranking],
    }
    return Importance(name, loss, again.loss(whole, loss).value, table, fit.flavor)


def _without_each(refitter: Refitter, predictors: Sequence[str]) -> list[HeldOut]:
    design = refitter.fit.design
    terms = design.terms
    present = {*terms.terms, *([()] if terms.intercept else [])}
    # With every margin present, dropping a term's columns leaves the others coded as they were.
    if all(tuple(v for v in term if v != one) in present for term in terms.terms for one in term):
        reads = [set(names_in(*(terms.variables[v] for v in term))) for term in terms.terms]
        dropped = [[t for t, names in enumerate(reads) if word in names] for word in predictors]
        columns = [np.flatnonzero(np.isin(design.layout.term_of, some)) for some in dropped]
        if (found := held_out_without(refitter, columns)) is not None:
            return found

    def without(word: str) -> HeldOut:
        recipe = recipe_without(refitter.fit, lambda node: word in names_in(node))
        if recipe is None:
            return HeldOut(held_out_baseline(refitter.data, refitter.plan))
        if recipe.tuned:
            return replace(refitter, recipe=recipe).held_out()
        return held_out(replace(refitter, fit=recipe.fit(refitter.data.source), recipe=recipe))

    return watched("Predictors", len(predictors), map(without, predictors), lambda _: 1)
