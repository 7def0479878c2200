"""hk.subsets: its options, the choice of a size, and the fit of the chosen terms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.inputs import Data
from hooke.data.memory import beside
from hooke.errors import DataError, FormulaError, HookeError, check_choice, listing
from hooke.formula.model_data import ModelData
from hooke.formula.narrowing import narrowed
from hooke.formula.screening import Weighting
from hooke.inference import codec
from hooke.inference.fit import Fit
from hooke.inference.folds import FoldOption
from hooke.inference.recipe import literal
from hooke.inference.result import Finding
from hooke.inference.tuned import NO_ERRORS, Candidates, choose, method_of
from hooke.models.glm.families import Family
from hooke.models.glm.response import oriented
from hooke.models.penalized.chosen import ChoosingRecipe, ChosenFit, Plain, loss_name, unpenalized
from hooke.models.subsets.criteria import CRITERIA
from hooke.models.subsets.selection import METHODS, Selection
from hooke.models.subsets.space import terms_of
from hooke.numeric.arrays import Array, Indices, Mask

_NEIGHBOURS_SHOWN = 8


def subsets(
    formula: str,
    data: Data,
    *,
    method: str = "exhaustive",
    by: str = "bic",
    force: str | Sequence[str] = (),
    family: str = "gaussian",
    link: str | None = None,
    event: str | None = None,
    folds: FoldOption = 10,
    rule: str = "best",
    seed: int = 0,
    weights: str | None = None,
    freq: str | None = None,
    cluster: str | None = None,
    progress: bool | None = None,
) -> "SubsetsFit":
    """Choose among a formula's terms, as in subsets("y ~ .", "data.csv").

    A factor's columns stay together, and an interaction keeps its main effects.

    method: "exhaustive", "forward", "backward" or "both".
    by: "bic", "aic", "cp", "adj_r2", or "cv" for the held-out error.
    force: terms that every model has.
    family, link, event: as in `glm`.
    folds: a count, "loo", a fraction to hold out, or a label for each row. seed: draws them.
    rule: with by="cv", "best" or "one-se", the smallest model within a standard error of the best.
    weights, freq: columns of relative precisions, and of repeat counts.
    cluster: a column whose equal values share a fold.
    """
    recipe = SubsetsRecipe(
        formula=formula,
        weighting=Weighting(weights, freq, None, cluster),
        method=method,
        by=by,
        force=force,
        family=family,
        link=link,
        event=event,
        folds=beside(data, "folds=", folds),
        rule=rule,
        seed=seed,
    )
    fit: SubsetsFit = recipe.run(data, progress)
    return fit


@dataclass(frozen=True, kw_only=True)
class SubsetsRecipe(ChoosingRecipe):
    function: ClassVar[str] = "subsets"

    method: str = "exhaustive"
    by: str = "bic"
    force: Sequence[str] = ()
    link: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("method", self.method, METHODS)
        check_choice("by", self.by, (*CRITERIA, "cv"))
        family = Family.named(self.family, self.link)
        if family.is_quasi and self.by in ("aic", "bic"):
            raise HookeError(f'A {family.name} fit has no likelihood. Use by="cv" or by="cp".')
        if self.rule != "best" and self.by != "cv":
            raise HookeError(f'rule={self.rule!r} is for held-out errors. Add by="cv".')
        force: Any = [self.force] if isinstance(self.force, str) else self.force or ()
        if not (np.iterable(force) and all(isinstance(name, str) for name in force)):
            raise HookeError(f'force= takes terms, as in force=["age"], not {force!r:.60}.')
        vars(self)["force"] = tuple(force)

    def selection(self, data: ModelData) -> Selection:
        family = Family.named(self.family, self.link)
        return Selection(data, family, self.method, self.by, self.force)

    def fit_data(self, data: ModelData, like: Fit | None) -> "SubsetsFit":
        if not data.design.terms.terms:
            raise FormulaError('There are no terms to choose among. Name some, as in "y ~ .".')
        family = Family.named(self.family, self.link)
        data = data if like is not None else oriented(data, family, self.event)
        selection = self.selection(data)
        frontier = selection.run(selection.scorer, every_size=self.by == "cv")
        models, misfits, sizes = frontier.listing()
        criteria, space = selection.criteria, selection.space
        held_out = errors = np.full(len(models), np.nan)
        later = None
        if self.by == "cv":
            plan = self.folds_of(data)
            held_out, errors = selection.held_out(plan, sizes)
            chosen, method = choose(held_out, errors, self.rule), method_of(plan.about, self.rule)
        else:
            chosen, method = (
                int(np.argmin(criteria.cost(self.by, misfits, sizes))),
                CRITERIA[self.by],
            )
            later = (
                partial(_held_out, self, data, sizes)
                if frontier.proven and data.tally.n_rows > 1
                else None
            )
        included = np.zeros((len(models), len(space.names)), dtype=bool)
        for row, model in zip(included, models, strict=True):
            row[terms_of(model)] = True
        shown = [name for name in CRITERIA if not (family.is_quasi and name in ("aic", "bic"))]
        plain = _refit(data, family, terms_of(models[chosen]), selection.null_misfit)
        return SubsetsFit(
            recipe=self,
            design=data.design,
            tally=data.tally,
            attached=data,
            candidates=_Sizes(
                name="size",
                values=np.subtract(sizes, data.design.terms.intercept),
                training=misfits / selection.weight,
                held_out=held_out,
                held_out_se=errors,
                chosen=chosen,
                loss=loss_name(family),
                method=method,
                extras={name: criteria.value(name, misfits, sizes) for name in shown},
                labels=[" + ".join(space.spelt(model)) or "1" for model in models],
                later=later,
            ),
            coef=plain.coef,
            family=family,
            beta=plain.beta,
            deviance=float(plain.deviance),
            null_deviance=float(selection.null_misfit),
            included=included,
            proven=frontier.proven,
        )


def _refit(data: ModelData, family: Family, terms: Sequence[int], null_misfit: float) -> Plain:
    """The ordinary fit of these terms to the same rows, with zeros for the other columns."""
    fewer = narrowed(data.design, terms)
    assert fewer is not None
    design, at = fewer
    coef, beta = np.zeros((2, len(data.design.names)))
    if not len(at):
        return Plain(coef, beta, null_misfit)
    if data.tally.n_dropped:  # also those rows that lack only a term that was left out
        vars(design)["columns"] = data.design.columns
    coef[at], beta[at], deviance = unpenalized(ModelData(design, data.source), family)
    return Plain(coef, beta, deviance)


def _held_out(recipe: SubsetsRecipe, data: ModelData, sizes: Indices) -> tuple[Array, Array]:
    try:
        return recipe.selection(data).held_out(recipe.folds_of(data), sizes)
    except DataError:
        raise
    except HookeError:  # too much work or memory, for a column that chose nothing
        return np.full(len(sizes), np.nan), np.full(len(sizes), np.nan)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Sizes(Candidates):
    """Held-out errors take a search in each fold. If they chose nothing, they wait until read."""

    later: Any = field(default=None, metadata=codec.UNSAVED)

    def __post_init__(self) -> None:
        if self.later is not None:
            del vars(self)["held_out"], vars(self)["held_out_se"]

    def __getattr__(self, name: str) -> Any:
        if name not in ("held_out", "held_out_se"):
            raise AttributeError(name)
        vars(self)["held_out"], vars(self)["held_out_se"] = self.later()
        return vars(self)[name]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SubsetsFit(ChosenFit):
    saved_as: ClassVar[str] = "subsets"
    title: ClassVar[str] = "Choice of terms"

    recipe: SubsetsRecipe
    included: Mask  # (candidates, the formula's terms): which terms each candidate has
    proven: bool  # false if an exhaustive search made sure of only the chosen model

    def _used_terms(self) -> list[int]:
        return list(np.flatnonzero(self.included[self.candidates.chosen]).tolist())

    @property
    def selected_formula(self) -> str:
        """The chosen model, as a formula."""
        terms = self.design.terms
        return terms.formula(terms.terms[term] for term in self._used_terms())

    def complete(self) -> None:
        if not isinstance(self.recipe.folds, int):  # refuse unusable folds now, not in print
            self.recipe.folds_of(self.data)

    def statistics(self) -> dict[str, Any]:
        tried = self.candidates
        own = {name: float(values[tried.chosen]) for name, values in tried.extras.items()}
        return super().statistics() | own | {"size": int(tried.values[tried.chosen])}

    def _candidates_grid(self) -> text.Grid:
        """With the one criterion, and each model as a change from the one above."""
        tried, names = self.candidates, np.array(self.design.layout.term_names)
        near = np.abs(np.arange(len(tried.values)) - tried.chosen) <= _NEIGHBOURS_SHOWN
        changes: list[str] = []
        before = np.zeros(len(names), dtype=bool)
        for now in self.included[near]:
            signed = [
                *(f"+ {n}" for n in names[now & ~before]),
                *(f"- {n}" for n in names[before & ~now]),
            ]
            changes.append(listing(signed, most=5) if changes or signed else "(none)")
            before = now
        shown = Candidates(
            name=tried.name,
            chosen=int(near[: tried.chosen].sum()),
            loss=tried.loss,
            extras={name: v[near] for name, v in tried.extras.items() if name == self.recipe.by},
            labels=changes,
            **{
                n: getattr(tried, n)[near]
                for n in ("values", "training", "held_out", "held_out_se")
            },
        )
        return shown.grid(None)

    def describe(self) -> Sequence[text.Grid | text.Lines]:
        how = f"Chosen by {METHODS[self.recipe.method]} and {self.candidates.method}:"
        lines = [how + text.CODE + self.selected_formula, *self.about_fit()]
        if not self.proven:
            lines.insert(1, "No subset beats it. Those of other sizes are the best that were met.")
        return [self.estimates_grid(), self._candidates_grid(), text.Lines([*lines, NO_ERRORS])]

    def find_faults(self) -> Sequence[Finding]:
        found, recipe = [], self.recipe
        if np.isinf(self.coef).any():
            message = (
                "The chosen terms separate the outcomes, so the estimates of "
                f"{listing(np.array(self.terms)[np.isinf(self.coef)])} are infinite."
            )
            remedy = f"hk.lasso({literal(self.formula)}, data, family={literal(recipe.family)})"
            found.append(Finding("separation", message, remedy))
        if recipe.by != "cv" and 2 * len(self.coef) > self.tally.n and len(self.selected) > 5:
            message = (
                f"With so many columns for {text.counted(self.tally.n, 'row')}, "
                f"{CRITERIA[recipe.by]} keeps terms that only fit noise."
            )
            found.append(Finding("too_many_candidates", message, recipe.call(by="cv")))
        return found
