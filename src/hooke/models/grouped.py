"""by=: one fit for each group."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np

from hooke.data.grouping import Batch, Grouping, Subset, hiding
from hooke.data.inputs import Data, as_source
from hooke.data.progress import progress_bar, progress_option
from hooke.data.source import Source
from hooke.errors import HookeError, listing
from hooke.formula.design import Design
from hooke.formula.layout import label
from hooke.formula.learn import learn_design
from hooke.formula.tree import names_in
from hooke.inference.estimate import TABLE_COLUMNS
from hooke.inference.recipe import Recipe
from hooke.models.grouped_fit import COUNTS, GroupedFit
from hooke.models.grouped_linear import Solved, shared_design, solve_batch

P = ParamSpec("P")
F_co = TypeVar("F_co", covariant=True)


class Groupable(Protocol[P, F_co]):
    @overload
    def __call__(self, *arguments: Any, by: str, **options: Any) -> GroupedFit: ...
    @overload
    def __call__(self, *arguments: P.args, **options: P.kwargs) -> F_co: ...


def groupable(function: Callable[P, F_co]) -> Groupable[P, F_co]:
    """Tell type checkers that with by= the function gives a GroupedFit."""
    return cast(Groupable[P, F_co], function)


def run(recipe: Recipe, data: Data, by: str | None, progress: bool | None) -> Any:
    """What a public function with by= does."""
    if by is None:
        return recipe.run(data, progress)
    with progress_option(progress):
        result = _fit_groups(recipe, hiding(as_source(data), by), by)
    if failures := result.failures:
        warnings.warn(
            f"{len(failures):,} of {len(result):,} groups could not be fitted, and are not in the "
            f"table: {listing(failures)}.",
            stacklevel=3,
        )
    return result


def _fit_groups(recipe: Recipe, source: Source, by: str) -> GroupedFit:
    terms = recipe.terms(source)
    nodes = [node for node in (terms.response, *terms.variables, *terms.offsets) if node]
    named = [name for name in names_in(*nodes) if name != "pi" or source.has(name)]
    grouping = Grouping(source, by, [*named, *recipe.weighting.columns])
    try:
        whole = learn_design(terms, source, recipe.weighting)[0]
    except HookeError:  # it may concern only some groups, and each will say so
        whole = None
    design = whole and shared_design(recipe, whole)
    outcomes = None if whole is None else whole.response_levels
    solved: list[Solved] = []
    errors: dict[int, HookeError] = {}
    with progress_bar("Fitting groups", len(grouping.keys)) as advance:
        for job in _jobs(recipe, design, grouping):
            if isinstance(job, Solved):
                solved.append(job)
                advance(len(job.groups))
                continue
            try:
                solved.append(_summarized(job[0], recipe.run(job[1], None, outcomes), whole))
            except HookeError as error:
                errors[job[0]] = error
            advance(1)
    if len(errors) == len(grouping.keys):
        first = errors[0]
        raise type(first)(f"No group of {by!r} could be fitted. In the first: {first}")
    messages = {group: str(error) for group, error in errors.items()}
    return GroupedFit(recipe, grouping, whole, solved, messages)


def _jobs(
    recipe: Recipe, design: Design | None, grouping: Grouping
) -> Iterator[Solved | tuple[int, Source]]:
    """Groups that were solved together, and each other one with its rows."""
    for batch in grouping.batches():
        if not isinstance(batch, Batch):
            yield batch, grouping.view(batch)
            continue
        left = np.ones(len(batch), dtype=bool)
        for some in () if design is None else solve_batch(recipe, design, batch):
            left[some.groups - batch.first] = False
            yield some
        for at in np.flatnonzero(left).tolist():
            yield batch.first + at, Subset(grouping.source, batch.part(at, at + 1).block)


def _summarized(group: int, fit: Any, whole: Design | None) -> Solved:
    table, stats = fit.columns(), fit.stats
    measures = ("sigma", "r2") if fit.recipe.function == "lm" else ("deviance", "aic")
    shown = {name: [stats.get(name, math.nan)] for name in (*COUNTS, *measures)}
    columns = {name: table[name] for name in TABLE_COLUMNS}
    return Solved(
        np.array([group]),
        shown | {"se_method": np.array([stats.get("se_method")], dtype=object)},
        np.full(len(table["term"]), group),
        columns | {"term": np.array(_comparable(table["term"], fit.design, whole), dtype=object)},
        stats.get("event"),
    )


def _comparable(names: Sequence[str], own: Design, whole: Design | None) -> list[str]:
    """The names, marked where a group lacks a reference level and so they mean something else."""
    marked = list(names)
    if whole is None or tuple(names) != own.names:
        return marked
    terms = [set(term) for term in own.terms.terms]
    for factor in {variable for piece in own.layout.pieces for variable in piece.reduced}:
        first, usual = (design.levels[factor] or ("",) for design in (own, whole))
        for at, term in enumerate(own.layout.term_of if first[0] != usual[0] else ()):
            if any({factor, *(terms[term] if term >= 0 else ())} <= other for other in terms):
                marked[at] += f" (reference {label(own.terms.variables[factor])} = {first[0]})"
    return marked
