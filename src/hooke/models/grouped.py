"""by=: one fit for each group, in one table."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np

from hooke import text
from hooke.data.columns import Labels
from hooke.data.grouping import Batch, Grouping, Subset, hiding
from hooke.data.inputs import Data, Table, as_frame, as_source
from hooke.data.progress import progress_bar, progress_option
from hooke.data.source import Flavor, Source
from hooke.data.words import MICROSECONDS_A_DAY
from hooke.errors import HookeError, listing, suggestion
from hooke.formula.design import Design
from hooke.formula.tree import names_in
from hooke.inference.estimate import TABLE_COLUMNS, estimates_grid
from hooke.inference.fit import join_columns
from hooke.inference.recipe import Recipe
from hooke.inference.result import Finding, Result
from hooke.lazy import lazy
from hooke.models.grouped_linear import LONGEST, Solved, shared_design, solve_batch

_SHOWN_ROWS, _SHOWN_FAILURES = 60, 10
_COUNTS = ("n", "n_dropped", "df_residual")

P = ParamSpec("P")
F_co = TypeVar("F_co", covariant=True)


class Groupable(Protocol[P, F_co]):
    @overload
    def __call__(self, *arguments: Any, by: str, **options: Any) -> "GroupedFit": ...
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


def _fit_groups(recipe: Recipe, source: Source, by: str) -> "GroupedFit":
    terms = recipe.terms(source)
    nodes = [node for node in (terms.response, *terms.variables, *terms.offsets) if node]
    named = [name for name in names_in(*nodes) if name != "pi" or source.has(name)]
    grouping = Grouping(source, by, [*named, *recipe.weighting.columns])
    design = shared_design(recipe, source) if grouping.sizes.min() <= LONGEST else None
    solved: list[Solved] = []
    errors: dict[int, HookeError] = {}
    with progress_bar("Fitting groups", len(grouping.keys)) as advance:
        for job in _jobs(recipe, design, grouping):
            if isinstance(job, Solved):
                solved.append(job)
                advance(len(job.groups))
                continue
            try:
                solved.append(_summarized(job[0], recipe.run(job[1])))
            except HookeError as error:
                errors[job[0]] = error
            advance(1)
    if len(errors) == len(grouping.keys):
        first = errors[0]
        raise type(first)(f"No group of {by!r} could be fitted. In the first: {first}")
    messages = {group: str(error) for group, error in errors.items()}
    return GroupedFit(recipe, grouping, solved, messages)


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


def _summarized(group: int, fit: Any) -> Solved:
    table, stats = fit.columns(), fit.stats
    measures = ("sigma", "r2") if fit.recipe.function == "lm" else ("deviance", "aic")
    shown = {name: [stats.get(name, math.nan)] for name in (*_COUNTS, *measures)}
    columns = {name: table[name] for name in TABLE_COLUMNS}
    return Solved(
        np.array([group]),
        shown | {"se_method": np.array([stats.get("se_method")], dtype=object)},
        np.full(len(table["term"]), group),
        columns | {"term": np.array(table["term"], dtype=object)},
    )


@dataclass(frozen=True, repr=False, eq=False)
class GroupedFit(Result):
    """`table()` has each group's estimates, and `groups()` its statistics.

    `result[key]` is one group's whole fit, with its checks and predictions.
    """

    recipe: Recipe
    grouping: Grouping
    solved: list[Solved]
    errors: dict[int, str]

    @property
    def flavor(self) -> Flavor:
        return self.grouping.source.flavor

    @lazy
    def _keys(self) -> Any:
        keys, example = self.grouping.keys, self.grouping.example
        if isinstance(example, Labels):
            return keys == "True" if example.boolean else keys.astype(object)
        if not self.grouping.source.is_date(self.grouping.by):
            return keys
        moments = np.round(keys * MICROSECONDS_A_DAY).astype("datetime64[us]")
        return moments if (keys % 1).any() else moments.astype("datetime64[D]")

    @property
    def keys(self) -> list[Any]:
        """Each group's value, those that failed included."""
        return list(self._keys.tolist())

    @property
    def failures(self) -> dict[Any, str]:
        """Why each group that is not in the table could not be fitted."""
        return dict(zip(self._keys[list(self.errors)].tolist(), self.errors.values(), strict=True))

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys)

    @lazy
    def _places(self) -> dict[Any, int]:
        """A group answers to its value, and to that as text."""
        return {form: group for group, key in enumerate(self.keys) for form in (key, str(key))}

    def __getitem__(self, key: Any) -> Any:
        group = self._places.get(key, self._places.get(str(key).removesuffix(" 00:00:00")))
        if group is None:
            hint = suggestion(str(key), list(map(str, self.keys[:1000])))
            raise HookeError(f"{self.grouping.by!r} has no group {key!r}. {hint}")
        return self.recipe.run(self.grouping.alone(group))

    def _keyed(self, groups: Any, parts: list[dict[str, Any]]) -> dict[str, Any]:
        groups = np.concatenate(groups)
        order = np.argsort(groups, kind="stable")
        columns = {name: values[order] for name, values in join_columns(parts).items()}
        by = self.grouping.by
        keyed = {"group" if by in columns else by: self._keys[groups[order]], **columns}
        return {name: v.tolist() if v.dtype == object else v for name, v in keyed.items()}

    def columns(self) -> Table:
        return self._keyed([some.owners for some in self.solved], [s.table for s in self.solved])

    def _group_columns(self) -> dict[str, Any]:
        columns = self._keyed([s.groups for s in self.solved], [s.stats for s in self.solved])
        return columns | {name: columns[name].astype(np.int64) for name in _COUNTS}

    def groups(self) -> Any:
        """A row for each fitted group: its size, measures of fit and kind of standard errors."""
        return as_frame(self._group_columns(), self.flavor)

    @property
    def stats(self) -> Mapping[str, Any]:
        def total(name: str) -> int:
            return round(sum(np.sum(some.stats[name]) for some in self.solved))

        dropped = total("n_dropped") + self.grouping.ungrouped
        counts = {"groups": len(self), "failed": len(self.errors)}
        return counts | {"n": total("n"), "n_dropped": dropped}

    def checks(self) -> list[Finding]:
        """The groups that failed. For one group's own checks, use `result[key].checks()`."""
        return [
            Finding("group_failed", f"{self.grouping.by} = {key}: {why}")
            for key, why in self.failures.items()
        ]

    def save(self, path: Any) -> None:
        raise HookeError(
            "A fit by groups cannot be saved. Write its table (--output), or fit and save one "
            "group: result[key].save(path)."
        )

    def summary(self) -> text.Summary:
        table, stats, grouping = self.columns(), self.stats, self.grouping
        keys = next(iter(table.values()))
        shown = {name: table[name][:_SHOWN_ROWS] for name in TABLE_COLUMNS}
        grid = estimates_grid(shown, self.recipe.level, "statistic")
        labels = [
            f"{key:.15g}" if isinstance(key, float) else str(key) for key in keys[:_SHOWN_ROWS]
        ]
        rows = [[label, *row] for label, row in zip(labels, grid.rows, strict=True)]
        lines = [f"{text.counted(stats['groups'], 'group')}; {stats['n']:,} observations used."]
        if len(keys) > _SHOWN_ROWS:
            lines.insert(
                0, f"And {len(keys) - _SHOWN_ROWS:,} more rows; .table() or --output has all."
            )
        if stats["n_dropped"]:
            lines.append(f"{text.counted(stats['n_dropped'], 'row')} dropped for missing values.")
        methods, counts = np.unique(self._group_columns()["se_method"], return_counts=True)
        kinds = (f"{m} in {text.counted(n, 'group')}" for m, n in zip(methods, counts, strict=True))
        lines.append(f"Standard errors are {' and '.join(kinds)}.")
        failed = [finding.message for finding in self.checks()]
        if len(failed) > _SHOWN_FAILURES:
            more = f"And {len(failed) - _SHOWN_FAILURES:,} more; .failures or --json has all."
            failed = [*failed[:_SHOWN_FAILURES], more]
        parts: list[text.Grid | text.Lines] = [
            text.Grid([grouping.by, *grid.header], rows, labels=2),
            text.Lines(lines + grouping.source.remarks(grouping.names)),
            text.Lines(failed, "Groups that could not be fitted:"),
        ]
        return text.Summary(f"{self.recipe.formula}, for each {grouping.by}", parts)
