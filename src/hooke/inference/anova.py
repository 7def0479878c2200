"""Tests of whole terms, and of nested models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.data.source import Flavor
from hooke.errors import HookeError
from hooke.inference.fit import Fit
from hooke.inference.nesting import check_comparable, on_common_rows
from hooke.inference.origin import remembered
from hooke.inference.result import Result

TYPE_MEANINGS = {
    1: "Each term is tested after those above it (type 1).",
    2: "Each term is tested after all others that do not contain it (type 2).",
    3: "Each term is tested after all others, with sum-to-zero contrasts (type 3).",
}


@dataclass(frozen=True, repr=False, eq=False)
class Anova(Result):
    """Its table has term, df, statistic and p_value, among others."""

    title: str
    tests: Table
    notes: Sequence[str]
    table_flavor: Flavor

    @property
    def flavor(self) -> Flavor:
        return self.table_flavor

    def columns(self) -> Table:
        return self.tests

    def summary(self) -> text.Summary:
        grid = text.Grid.of(self.tests)
        rows = [
            [row[0], *("" if entry == "NA" else entry for entry in row[1:])] for row in grid.rows
        ]
        return text.Summary(self.title, [text.Grid(grid.header, rows), text.Lines(self.notes)])


@remembered
def anova(*fits: Any, type: int = 1) -> Anova:
    """Test each term of one fit, or each of several nested fits against the next smaller.

    type: 1 tests a term after those before it, 2 after all that do not contain it, and 3 after
    all others, with sum-to-zero contrasts.
    """
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise HookeError("anova takes fits, as in anova(fit, type=2) or anova(small, large).")
    if isinstance(type, bool) or type not in (1, 2, 3):
        raise HookeError(f"type must be 1, 2 or 3, not {type!r}.")
    test = getattr(fits[0], "test_terms" if len(fits) == 1 else "test_nested", None)
    if test is None:
        what = (
            "terms to test; give two nested fits"
            if hasattr(fits[0], "test_nested")
            else "valid test"
        )
        raise HookeError(f"This kind of fit has no {what}. hk.compare ranks any fits.")
    if len(fits) == 1:
        table, notes = test(type)
        title = f"Tests of terms: {fits[0].formula}"
        return Anova(title, table, [TYPE_MEANINGS[type], *notes], fits[0].flavor)
    check_comparable(fits)
    ordered, source, refitted = on_common_rows(fits)
    ordered.sort(key=lambda fit: fit.basis.rank)
    table, notes = ordered[-1].test_nested(ordered[:-1], source)
    if not np.all(table["df"]):
        raise HookeError("The models are the same, or the same size, so there is nothing to test.")
    tests = {"term": [fit.formula for fit in ordered[1:]], **table}
    start = f"Each model is tested against the one before it, starting from {ordered[0].formula}."
    return Anova("Tests of nested models", tests, [start, *refitted, *notes], fits[0].flavor)
