"""Held-out predictions by the plain loop: the recipe is done again without each fold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hooke import text
from hooke.data.cluster import spread
from hooke.data.columns import Block
from hooke.data.grouping import Subset
from hooke.data.progress import progress_option
from hooke.data.source import Source
from hooke.errors import DataError, FitError, HookeError, listing
from hooke.formula.design import Design, Rows
from hooke.formula.layout import label
from hooke.formula.learn import learn_design
from hooke.formula.model_data import ModelData
from hooke.formula.tree import Node, walk
from hooke.inference.fit import Fit
from hooke.inference.folds import Folds, source_rows
from hooke.inference.linear_predictor import LinearPredictorFit
from hooke.inference.recipe import Recipe
from hooke.inference.result import Finding
from hooke.inference.tuned import TunedFit
from hooke.models.subsets.space import Space, terms_of
from hooke.numeric.arrays import Array, Indices
from hooke.resampling.batches import watched
from hooke.resampling.validation.baseline import typical_response
from hooke.resampling.validation.scales import Transformed

MOST_REFITS = 5_000
_COPIED_CELLS = 10_000_000  # up to this, training rows are copied once and not picked each pass


class FoldFacts(NamedTuple):
    """What is worth telling of one fold's fit."""

    lacking: tuple[str, ...] = ()  # factors with a level that its rows did not have
    unseen: int = 0  # held-out rows with such a level
    inestimable: int = 0  # held-out rows that need a term which its rows left aliased
    chosen: float | None = None


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Predicts each row by the fit that left out the row's part."""

    predict: Callable[[Rows, Indices], Array]
    design: Design | None = None  # that the rows must be encoded by, if it matters
    facts: Sequence[FoldFacts] = ()

    @classmethod
    def listed(cls, by_number: Array, facts: Sequence[FoldFacts] = ()) -> "HeldOut":
        return cls(lambda rows, _: by_number[rows.block.numbers], None, facts)


def findings(facts: Iterable[FoldFacts]) -> list[Finding]:
    facts, found = list(facts), []
    if unseen := sum(fact.unseen for fact in facts):
        factors = listing(dict.fromkeys(name for f in facts if f.unseen for name in f.lacking))
        message = (
            f"{text.counted(unseen, 'held-out row')} had a level of {factors} that the training "
            f"rows lacked. A fit without {factors} predicted them, and they count in the scores."
        )
        found.append(Finding("unseen_level", message))
    if inestimable := sum(fact.inestimable for fact in facts):
        message = (
            f"{text.counted(inestimable, 'held-out row')} needed a term that the training rows "
            "could not estimate. It was taken as zero, and they count in the scores."
        )
        found.append(Finding("inestimable", message))
    return found


def recipe_without(fit: Fit, dropped: Callable[[Node], bool]) -> Recipe | None:
    """The recipe less every term with a dropped variable; None if that leaves only the mean."""
    terms, recipe = fit.design.terms, fit.recipe
    kept = [term for term in terms.terms if not any(dropped(terms.variables[v]) for v in term)]
    if not kept and (recipe.tuned or not terms.intercept or not terms.offsets):
        return None
    changes: dict[str, Any] = {"formula": terms.formula(kept)}
    if force := getattr(recipe, "force", ()):
        space = Space(fit.design, force)
        forced = (index for index in terms_of(space.forced) if terms.terms[index] in kept)
        changes["force"] = [space.names[index] for index in forced]
    return replace(recipe, **changes)


@dataclass(frozen=True, eq=False)
class _Trained:
    """A fit to some rows, whose predictions are put in the terms of the `scored` design."""

    fit: Fit
    scored: Design
    restore: Callable[[Array], Array] | None  # from a transformed response

    def predict(self, block: Block) -> Array:
        design, response = self.fit.design, self.fit.design.terms.response
        assert response is not None
        learned = any(node in design.constants for node in walk(response))
        rows = design.encode(block, response=learned)
        with np.errstate(all="ignore"):
            predicted = self.fit.predict_rows(rows)
        if learned:  # as in scale(y), whose scale is the fold's own: the residual is what carries
            return np.asarray(predicted - rows.y + self.scored.encode(block).y)
        if self.restore is not None:
            return self.restore(predicted)
        own, wanted = design.response_levels or (), self.scored.response_levels or ()
        if own == wanted or not (own and wanted):
            return predicted
        if len(wanted) == 2:
            return 1 - predicted
        return np.array([wanted.index(level) for level in own], dtype=np.float64)[
            predicted.round().astype(np.intp)
        ]


@dataclass(frozen=True, eq=False)
class _FoldModel:
    whole: _Trained
    reduced: _Trained | float | None  # for rows with a level that `whole` never saw
    facts: FoldFacts

    def predict(self, block: Block) -> Array:
        if self.reduced is None:
            return self.whole.predict(block)
        unseen, predicted = self.whole.fit.design.unseen(block), np.empty(len(block))
        predicted[~unseen] = self.whole.predict(block[~unseen])
        fallback = self.reduced
        predicted[unseen] = (
            fallback if isinstance(fallback, float) else fallback.predict(block[unseen])
        )
        return predicted


@dataclass(frozen=True, eq=False)
class Refitter:
    """`data` holds the rows to split, under the design whose response is scored."""

    fit: Fit
    data: ModelData
    plan: Folds
    recipe: Recipe
    transformed: Transformed | None = None

    def held_out(self, folds: Sequence[int] | None = None) -> HeldOut:
        """The plain loop, over all folds or some. Rows of other folds get NaN."""
        folds = range(self.plan.count) if folds is None else folds
        if len(folds) > MOST_REFITS:
            raise HookeError(
                f"That takes {len(folds):,} fits, and the limit is {MOST_REFITS:,}. "
                "Use fewer folds, such as folds=10."
            )
        data, plan = self.data, self.plan
        source, columns = plan.view(data.source), data.design.columns
        if not source.in_memory(columns):
            each = (self._model(fold, plan.training(source, fold)) for fold in folds)
            models = watched("Folds", len(folds), each, lambda _: 1)
            return _by_models(dict(zip(folds, models, strict=True)))

        def work(fold: int) -> tuple[Indices, Array, FoldFacts]:
            training = plan.training(source, fold)
            if len(block) * len(block.columns) <= _COPIED_CELLS:
                training = Subset(source, block[np.flatnonzero(plan.trains(fold, parts))])
                training.n_rows = len(by_number)  # the rows keep their numbers
            with progress_option(False):
                model = self._model(fold, training)
            held = block[np.flatnonzero(parts == fold)]
            return held.numbers, model.predict(held), model.facts

        data.verified_source()
        block = source.gather(columns)
        if len(block) != data.tally.n_rows:
            used = np.concatenate(list(data.map(lambda rows: rows.block.numbers)))
            block = block[np.searchsorted(block.numbers, used)]
        parts, by_number = plan.of(block), np.full(source_rows(data), np.nan)
        done = watched("Folds", len(folds), spread(work, folds), lambda _: 1)
        for numbers, predicted, _ in done:
            by_number[numbers] = predicted
        return HeldOut.listed(by_number, [facts for _, _, facts in done])

    def _model(self, fold: int, training: Source) -> _FoldModel:
        try:
            return self._fold_model(fold, training)
        except (DataError, FitError) as error:
            left = f"fold {fold + 1} of {self.plan.count:,}"
            raise type(error)(f"The model cannot be fitted without {left}. {error}") from error

    def _fold_model(self, fold: int, training: Source) -> _FoldModel:
        whole = self._trained(self.recipe, training, self._start(training))
        refit, design = whole.fit, self.fit.design
        levels = dict(zip(design.terms.variables, design.levels, strict=True))
        own = zip(refit.design.terms.variables, refit.design.levels, strict=True)
        lacking = [node for node, seen in own if seen and set(seen) != set(levels[node] or ())]
        aliased = isinstance(refit, LinearPredictorFit) and not refit.basis.kept.all()

        def troubles(rows: Rows) -> Array:
            unseen, unknown = refit.design.unseen(rows.block), 0
            if isinstance(refit, LinearPredictorFit):
                seen = refit.design.encode(rows.block[~unseen], response=False)
                unknown = int(refit.inestimable(seen).sum())
            return np.array([unseen.sum(), unknown])

        unseen = inestimable = 0
        if lacking or aliased:
            held = ModelData(design, self.plan.held_out(self.data.source, fold))
            unseen, inestimable = held.reduce(troubles).tolist()
        reduced: Any = None
        if unseen:
            reduced = recipe_without(refit, lacking.__contains__)
            reduced = (
                typical_response(ModelData(self.data.design, training))
                if reduced is None
                else self._trained(reduced, training, None)
            )
        chosen = None
        if isinstance(refit, TunedFit) and refit.candidates.method:
            chosen = float(refit.candidates.values[refit.candidates.chosen])
        facts = FoldFacts(tuple(map(label, lacking)), unseen, inestimable, chosen)
        return _FoldModel(whole, reduced, facts)

    def _start(self, training: Source) -> Fit | None:
        """The whole fit, where a fold would learn the same design and so may start from it."""
        fit, design = self.fit, self.fit.design
        learns = self.recipe.tuned or design.constants or design.precision_rule is not None
        if learns or self.recipe is not fit.recipe:
            return None
        if any(design.levels):
            learned = learn_design(design.terms, training, design.weighting)[0]
            return fit if learned.levels == design.levels else None
        return fit

    def _trained(self, recipe: Recipe, training: Source, like: Fit | None) -> _Trained:
        refit = recipe.fit(training, like)
        own, wanted = refit.design.response_levels or (), self.data.design.response_levels or ()
        if len(own) == 1 < len(wanted):
            raise DataError(f"The rest all have the response {min(own)!r}. Get more of the others.")
        restore = None if self.transformed is None else self.transformed.restorer(refit)
        return _Trained(refit, self.data.design, restore)


def _by_models(models: dict[int, _FoldModel]) -> HeldOut:
    def predict(rows: Rows, parts: Indices) -> Array:
        predicted = np.full(rows.size, np.nan)
        for fold in models.keys() & set(np.unique(parts).tolist()):
            places = np.flatnonzero(parts == fold)
            predicted[places] = models[fold].predict(rows.block[places])
        return predicted

    return HeldOut(predict, None, [model.facts for model in models.values()])
