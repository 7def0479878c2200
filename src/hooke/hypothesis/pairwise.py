"""Every pair of several groups, compared with the family's error rate held."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from hooke import text
from hooke.data.inputs import Table
from hooke.data.source import Flavor
from hooke.errors import HookeError
from hooke.hypothesis.interval import looked_up
from hooke.inference.estimate import TABLE_COLUMNS, Estimate, estimates_grid
from hooke.inference.result import Result
from hooke.inference.significance import TestResult
from hooke.lazy import lazy

MOST_GROUPS = 100
_MOST_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Pairs(Result):
    """An `Estimate` for each pair, as in `pairs["a - b"]`. P-values and intervals are adjusted."""

    estimates: Sequence[Estimate]
    method: str
    statistic_name: str
    table_flavor: Flavor

    def __getitem__(self, name: str) -> Estimate:
        return looked_up({estimate.name: estimate for estimate in self.estimates}, name, "pair")

    @property
    def flavor(self) -> Flavor:
        return self.table_flavor

    def columns(self) -> Table:
        rows = [estimate.columns() for estimate in self.estimates]
        return {name: [row[name][0] for row in rows] for name in TABLE_COLUMNS}

    def summary(self) -> text.Summary:
        grid = estimates_grid(self.columns(), self.estimates[0].level, self.statistic_name)
        return text.Summary(self.method, [grid])


def each_pair(groups: int) -> list[tuple[int, int]]:
    if groups > MOST_GROUPS:
        raise HookeError(
            f"Pairs are compared among at most {MOST_GROUPS} groups, and there are {groups:,}. "
            "Keep the groups that matter."
        )
    return list(combinations(range(groups), 2))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GroupsTest(TestResult):
    """A test of several groups. Its `estimate` is the widest gap, and `pairs` has them all."""

    compare_pairs: Callable[[], Pairs]
    group_table: text.Grid

    @lazy
    def pairs(self) -> Pairs:
        return self.compare_pairs()

    @property
    def _few(self) -> bool:
        return len(self.group_table.rows) <= _MOST_SHOWN

    @property
    def stats(self) -> Mapping[str, Any]:
        if not self._few:
            return super().stats
        table = self.pairs.columns()
        rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
        return {**super().stats, "pairs": rows}

    def grids(self) -> list[text.Grid | text.Lines]:
        if not self._few:
            many = f"There are {len(self.group_table.rows):,} groups; see .pairs, or use --pairs."
            return [text.Lines([many])]
        pairs = self.pairs.summary()
        return [self.group_table, text.Lines([f"{pairs.title}:"]), *pairs.parts]
