"""One quantity with its uncertainty."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.inference.result import Result

TABLE_COLUMNS = ("term", "estimate", "std_error", "statistic", "p_value", "low", "high")


def critical_value(level: float, df: Any = math.inf) -> Any:
    """The multiple of a standard error that gives a two-sided interval; df = inf is normal."""
    from scipy import special

    if np.size(df) > 100 and len((found := np.unique_inverse(df)).values) < np.size(df):
        return critical_value(level, found.values)[found.inverse_indices]  # quantiles are slow
    tail = (1 - level) / 2
    return -np.where(np.isinf(df), special.ndtri(tail), special.stdtrit(df, tail))[()]


def two_sided_p(statistic: Any, df: Any = math.inf) -> Any:
    from scipy import special

    below = -np.abs(statistic)
    return 2 * np.where(np.isinf(df), special.ndtr(below), special.stdtr(df, below))[()]


def f_test_p(statistic: Any, df: Any, df_residual: Any) -> Any:
    """The upper tail of F; with df_residual = inf, that of chi-square / df."""
    from scipy import special

    known = special.chdtrc(df, statistic * df)
    return np.where(np.isinf(df_residual), known, special.fdtrc(df, df_residual, statistic))[()]


def wald_columns(terms: Any, estimate: Any, se: Any, df: Any, level: float) -> dict[str, Any]:
    """The table of estimates whose errors follow t distributions."""
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.divide(estimate, se)
        margin = critical_value(level, df) * se
        bounds = estimate - margin, estimate + margin
    values = (terms, estimate, se, statistic, two_sided_p(statistic, df), *bounds)
    return dict(zip(TABLE_COLUMNS, values, strict=True))


def estimates_grid(table: Table, level: float, statistic: str = "t") -> text.Grid:
    """A table of estimates for print, without the columns that are empty throughout."""
    share = text.percent(level)
    header = ["", "estimate", "std error", f"{share} low", f"{share} high", statistic, "p"]
    rows = []
    for term, value, se, ratio, p, low, high in zip(*map(table.get, TABLE_COLUMNS), strict=True):
        digits = text.digits_to_resolve(value, se)
        value, low, high = (text.number(x, digits) for x in (value, low, high))
        shown_ratio = f"{ratio:.2f}" if abs(ratio) < 1e4 else text.number(ratio, 3)
        rows.append([term, value, text.number(se), low, high, shown_ratio, text.p_value(p)])
    kept = [i for i in range(len(header)) if i < 2 or any(row[i] != "NA" for row in rows)]
    return text.Grid([header[i] for i in kept], [[row[i] for i in kept] for row in rows])


@dataclass(frozen=True, repr=False)
class Estimate(Result):
    """A value, its standard error and its interval. `p_value` tests whether it is zero."""

    name: str
    value: float
    se: float
    low: float
    high: float
    p_value: float = math.nan
    statistic: float = math.nan
    level: float = 0.95
    method: str = ""  # a sentence on how the interval was made

    @classmethod
    def from_row(cls, table: Table, row: int, level: float, method: str = "") -> "Estimate":
        value, se, ratio, p, low, high = (float(table[name][row]) for name in TABLE_COLUMNS[1:])
        return cls(table["term"][row], value, se, low, high, p, ratio, level, method)

    @classmethod
    def wald(
        cls, name: str, value: float, se: float, df: float, level: float, method: str = ""
    ) -> "Estimate":
        table = wald_columns([name], np.array([value]), np.array([se]), df, level)
        return cls.from_row(table, 0, level, method)

    def __float__(self) -> float:
        return self.value

    def columns(self) -> Table:
        row = (self.name, self.value, self.se, self.statistic, self.p_value, self.low, self.high)
        return {name: [value] for name, value in zip(TABLE_COLUMNS, row, strict=True)}

    def headline(self) -> str:
        """'slope = 2.31 (95% interval 1.90 to 2.72)'"""
        digits = text.digits_to_resolve(self.value, (self.high - self.low) / 4)
        value, low, high = (text.number(x, digits) for x in (self.value, self.low, self.high))
        if math.isnan(self.low) and math.isnan(self.high):
            return f"{self.name} = {value}"
        return f"{self.name} = {value} ({text.percent(self.level)} interval {low} to {high})"

    def summary(self) -> text.Summary:
        facts = [] if math.isnan(self.se) else [f"standard error {text.number(self.se)}"]
        if not math.isnan(self.p_value):
            facts.append(text.p_clause(self.p_value))
        lines = [line for line in (", ".join(facts), self.method) if line]
        return text.Summary(self.headline(), [text.Lines(lines)])
