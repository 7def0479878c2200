"""What by= gives: the groups' estimates in one table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke import text
from hooke.data.columns import Labels, number_label
from hooke.data.grouping import Grouping
from hooke.data.inputs import Table, as_frame
from hooke.data.source import Flavor, Source
from hooke.data.words import MICROSECONDS_A_DAY
from hooke.errors import HookeError, listing, suggestion
from hooke.formula.design import Design
from hooke.inference.estimate import TABLE_COLUMNS, estimates_grid
from hooke.inference.fit import about_references, join_columns
from hooke.inference.recipe import Recipe, literal
from hooke.inference.result import Finding, Result
from hooke.lazy import lazy
from hooke.models.grouped_linear import Solved

_SHOWN_ROWS, _SHOWN_FAILURES = 60, 10
_MOST_CHECKED = 20  # groups
COUNTS = ("n", "n_dropped", "df_residual")


@dataclass(frozen=True, repr=False, eq=False)
class GroupedFit(Result):
    """`table()` has each group's estimates, and `groups()` its statistics.

    `result[key]` is one group's whole fit, with its checks and predictions.
    """

    recipe: Recipe
    grouping: Grouping
    whole: Design | None  # of all groups together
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
        return self._fit(self.grouping.alone(group))

    def _fit(self, source: Source) -> Any:
        return self.recipe.run(source, None, self.whole.response_levels if self.whole else None)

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
        return columns | {name: columns[name].astype(np.int64) for name in COUNTS}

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
        """The groups that failed and, if the groups are few, what their own checks found."""
        return [*self._failed(), *self._found]

    @property
    def _is_checked(self) -> bool:
        return len(self) <= _MOST_CHECKED and self.grouping.in_memory

    @lazy
    def _found(self) -> list[Finding]:
        keys: dict[str, list[Any]] = {}
        for group, key in enumerate(self.keys if self._is_checked else ()):
            fit = None if group in self.errors else self._fit(self.grouping.alone(group))
            for name in dict.fromkeys(finding.name for finding in (fit.checks() if fit else ())):
                keys.setdefault(name, []).append(key)
        call = self.recipe.call(by=self.grouping.by)
        return [
            Finding(
                name,
                f"{name.replace('_', ' ').capitalize()}, where {self.grouping.by} = "
                f"{listing(having)}. A group's own summary says more.",
                f"{call}[{literal(str(having[0]))}]",
            )
            for name, having in keys.items()
        ]

    def _failed(self) -> list[Finding]:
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
            number_label(key) if isinstance(key, float) else str(key) for key in keys[:_SHOWN_ROWS]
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
        if event := next((some.event for some in self.solved if some.event), None):
            lines.append(f"The event is {event}.")
        lines += about_references(self.whole) if self.whole else []
        if not self._is_checked:
            lines.append("The groups' fits are not checked. Print one to check it: result[key].")
        failed = [finding.message for finding in self._failed()]
        if len(failed) > _SHOWN_FAILURES:
            more = f"And {len(failed) - _SHOWN_FAILURES:,} more; .failures or --json has all."
            failed = [*failed[:_SHOWN_FAILURES], more]
        parts: list[text.Grid | text.Lines] = [
            text.Grid([grouping.by, *grid.header], rows, labels=2),
            text.Lines(lines + grouping.source.remarks(grouping.names)),
            text.Lines(failed, "Groups that could not be fitted:"),
            text.Lines([finding.line() for finding in self._found], "Checks found:"),
        ]
        return text.Summary(f"{self.recipe.formula}, for each {grouping.by}", parts)
