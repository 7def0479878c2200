"""Chi-square tests of fit and of independence, and Fisher's exact test."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from scipy import special

from hooke import text
from hooke.errors import DataError, HookeError, check_choice, check_count, check_fraction, listing
from hooke.hypothesis.counts import Counts, read_table, shares_from
from hooke.hypothesis.densities import density
from hooke.hypothesis.fourfold import fourfold_p_value, odds_ratio
from hooke.hypothesis.interval import disagreement, ranged
from hooke.hypothesis.tables import FixedMargins, FixedShares, Term
from hooke.hypothesis.tail import METHODS, RESAMPLES, Null, upper_tail
from hooke.inference.estimate import Estimate
from hooke.inference.origin import remembered
from hooke.inference.significance import TestResult, check_alternative
from hooke.numeric.arrays import Array

_INDEPENDENT = "rows and columns were independent"
_MOST_DRAWN_CELLS = 2e8


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TableTest(TestResult):
    """A test of counts, which also has the `observed` and `expected` ones."""

    observed: Array
    expected: Array

    @property
    def stats(self) -> Mapping[str, Any]:
        return {**super().stats, "expected": self.expected.tolist()}

    def grids(self) -> list[text.Grid | text.Lines]:
        *rows, columns = self.details["levels"]
        if len(columns) > 8 or self.observed.size > 100:
            return []
        cells = [
            [f"{text.count(o)} ({e:,.1f})" for o, e in zip(*pair, strict=True)]
            for pair in zip(*np.atleast_2d(self.observed, self.expected), strict=True)
        ]
        named = [[name, *row] for name, row in zip(rows[0] if rows else [""], cells, strict=True)]
        return [text.Grid(["count (expected)", *columns], named)]


def _pearson_term(count: Any, expected: Any) -> Any:
    return (count - expected) ** 2 / expected


def _fisher_term(count: Any, _: Any) -> Any:
    if count.dtype.kind == "i" and (largest := count.max()) < count.size:
        return special.gammaln(np.arange(largest + 1) + 1).take(count)
    return special.gammaln(count + 1)


def _result(
    counts: Counts, expected: Array, notes: tuple[str, ...] = (), **fields: Any
) -> TableTest:
    return TableTest(
        observed=counts.cells,
        expected=expected,
        details=counts.details,
        notes=(*counts.notes, *notes),
        table_flavor=counts.flavor,
        **fields,
    )


def _filled(counts: Counts) -> tuple[Counts, Array]:
    """The table without its empty rows and columns, and its expected counts."""
    if counts.cells.ndim != 2:
        raise DataError('Give a table with rows and columns, or a formula such as "y ~ g".')
    used: Any = counts.cells.any(axis=1), counts.cells.any(axis=0)
    cells = counts.cells[np.ix_(*used)]
    if min(cells.shape) < 2:
        raise DataError(
            "All the counts lie in one row or one column, so there is no association to test. "
            "Give two or more of each; for a test of fit, give a plain list."
        )
    if cells.shape != counts.cells.shape:
        levels = tuple(tuple(compress(*pair)) for pair in zip(counts.levels, used, strict=True))
        remarks = (*counts.remarks, "Left out the rows and columns that have no counts.")
        counts = replace(counts, cells=cells, levels=levels, remarks=remarks)
    return counts, np.outer(cells.sum(axis=1), cells.sum(axis=0)) / cells.sum()


def _against_shares(counts: Counts, p: Any) -> tuple[Counts, Array]:
    """The counts, with a zero for each level that only `p` names, and their expected values."""
    (levels,), cells = counts.levels, counts.cells
    if hasattr(p, "items"):
        named = {str(level): share for level, share in p.items()}
        if unnamed := [level for level in levels if level not in named]:
            raise DataError(f"p gives no share for {listing(map(repr, unnamed))}. Name each level.")
        seen = dict(zip(levels, cells, strict=True))
        levels, p = tuple(named), list(named.values())
        cells = np.array([seen.get(level, 0.0) for level in levels])
    shares = shares_from(np.ones(len(cells)) if p is None else p, "p")
    if len(shares) != len(cells) or len(cells) < 2 or not shares.all():
        raise DataError(
            f"A test of fit needs two or more levels, each with a share above zero. The levels "
            f"are {listing(levels)}, and p has {np.count_nonzero(shares)} such."
        )
    return replace(counts, cells=cells, levels=(levels,)), shares * cells.sum()


def _strength(cells: Array, chi2: float, df: int, level: float) -> Estimate:
    """Cramér's V or Cohen's w, with an interval from the noncentral chi-square distribution."""

    def noncentrality(chi2: float, share: float) -> float:
        if chi2 > 1e6:  # its root is then normal
            return float(math.sqrt(max(chi2 - df + 1, 0)) - special.ndtri(share)) ** 2
        return float(special.chndtrinc(chi2, df, share)) if special.chdtr(df, chi2) > share else 0.0

    two_way = cells.ndim == 2
    scale = cells.sum() * (min(cells.shape) - 1 if two_way else 1)
    # A fit that is closer than chance gives is luck, and must not shrink the interval to nothing.
    upper = noncentrality(max(chi2, df), (1 - level) / 2)
    ends = chi2, noncentrality(chi2, (1 + level) / 2), max(upper, chi2)
    value, low, high = np.minimum(np.sqrt(np.array(ends) / scale), 1 if two_way else np.inf)
    return ranged("Cramér's V" if two_way else "Cohen's w", (value, low, high), level, "")


def _counted_tail(
    cells: Array, expected: Array, term: Term, method: str, resamples: int, seed: int
) -> tuple[str, dict[str, Any]]:
    if cells.size * check_count("resamples", resamples) > _MOST_DRAWN_CELLS:
        raise HookeError(
            f"Simulating {resamples:,} tables of {cells.size:,} cells would take too long. Merge "
            f"rare levels, or lower resamples to {int(_MOST_DRAWN_CELLS / cells.size):,}."
        )
    null: Null
    if cells.ndim == 2:
        null = FixedMargins.of(term, cells)
    else:
        null = FixedShares(term, int(cells.sum()), np.sort(expected / cells.sum()))
    return upper_tail(float(term(cells, expected).sum()), null, method, resamples, seed)


@remembered
def chi2_test(
    table: Any,
    data: Any = None,
    *,
    p: Any = None,
    estimated: int = 0,
    method: str = "auto",
    resamples: int = RESAMPLES,
    seed: int = 0,
    freq: str | None = None,
    level: float = 0.95,
) -> TableTest:
    """Pearson's test of independence, or of fit if the counts have one axis.

    Give a table or list of counts, two arrays of labels, `("y ~ g", data)` or `("y", data)`.

    p: for a test of fit, the shares expected (equal if not given), as a list or by level.
    estimated: how many parameters of `p` were estimated from these counts.
    method: "asymptotic", "yates" (2 × 2), "exact" or "simulated". "auto" is asymptotic unless an
    expected count is under 1 or over a fifth are under 5; then exact, or else simulated.
    """
    level = check_fraction("level", level)
    method = check_choice("method", method, (*METHODS, "yates"))
    counts = read_table(table, data, freq)
    two_way = counts.cells.ndim == 2
    if two_way and (p is not None or estimated):
        raise HookeError("p and estimated are for a test of fit, which takes one list of counts.")
    counts, expected = _filled(counts) if two_way else _against_shares(counts, p)
    cells = counts.cells
    df = math.prod(size - 1 for size in cells.shape)
    df -= check_count("estimated", estimated, least=0, most=df - 1)
    statistic = float(_pearson_term(cells, expected).sum())
    effect = _strength(cells, statistic, df, level)
    sparse = expected.min() < 1 or np.mean(expected < 5 - 1e-9) > 0.2
    if method in ("exact", "simulated") or (method == "auto" and sparse):
        if estimated:
            raise HookeError(
                "An exact or simulated p-value, which small counts need, cannot allow for "
                'estimated parameters. Merge rare levels, or use method="asymptotic".'
            )
        how, fields = _counted_tail(cells, expected, _pearson_term, method, resamples, seed)
    else:
        how = "large-sample"
        if method == "yates":
            if cells.shape != (2, 2):
                raise HookeError("Yates's correction is for a 2 × 2 table. Leave method out.")
            gaps = np.maximum(np.abs(cells - expected) - 0.5, 0)
            how, statistic = "Yates's correction", float(np.sum(gaps**2 / expected))
        p_value = float(special.chdtrc(df, statistic))
        fields = {"p_value": p_value, "df": df, "under_null": density("chi2", df)}
    shares = "the true shares were " + ("equal" if p is None else "those given")
    return _result(
        counts,
        expected,
        method=f"Chi-square test of {'independence' if two_way else 'fit'} ({how})",
        null=_INDEPENDENT if two_way else shares,
        statistic=statistic,
        statistic_name="χ²",
        alternative=None,
        effect=effect,
        **fields,
    )


@remembered
def fisher_test(
    table: Any,
    data: Any = None,
    *,
    alternative: str = "two-sided",
    resamples: int = RESAMPLES,
    seed: int = 0,
    freq: str | None = None,
    level: float = 0.95,
) -> TableTest:
    """Fisher's exact test of independence. The data are as for `chi2_test`.

    A 2 × 2 table gives its odds ratio, and `alternative` may be "less" or "greater". A larger
    table with too many arrangements to count is simulated `resamples` times.
    """
    level, alternative = check_fraction("level", level), check_alternative(alternative)
    counts, expected = _filled(read_table(table, data, freq))
    cells = counts.cells
    if cells.shape == (2, 2):
        p_value, under_null = fourfold_p_value(cells, alternative)
        rows, columns = counts.levels
        meaning = (
            f"It is the odds of column {columns[0]} in row {rows[0]}, over those in row {rows[1]}."
        )
        odds = ranged("odds ratio", odds_ratio(cells, level, alternative), level, meaning)
        return _result(
            counts,
            expected,
            disagreement(odds, 1.0, p_value),
            method="Fisher's exact test",
            null=_INDEPENDENT,
            statistic=float(cells[0, 0]),
            statistic_name="first cell",
            p_value=p_value,
            alternative=alternative,
            effect=odds,
            under_null=under_null,
        )
    if alternative != "two-sided":
        raise HookeError("Only a 2 × 2 table has a one-sided test. Leave alternative out.")
    how, fields = _counted_tail(cells, expected, _fisher_term, "auto", resamples, seed)
    chi2, df = float(_pearson_term(cells, expected).sum()), (len(cells) - 1) * (len(cells.T) - 1)
    return _result(
        counts,
        expected,
        method=f"Fisher's test ({how})",
        null=_INDEPENDENT,
        statistic=float(_fisher_term(cells, expected).sum()),
        statistic_name="Σ log(count!)",
        alternative=None,
        effect=_strength(cells, chi2, df, level),
        **fields,
    )
