"""The result of any hypothesis test, and the sides of tests and intervals."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from hooke import text
from hooke.data.inputs import Table
from hooke.data.source import Flavor
from hooke.errors import check_choice
from hooke.inference.estimate import Estimate
from hooke.inference.result import Finding, Result
from hooke.lazy import lazy
from hooke.numeric.arrays import Array

ALTERNATIVES = ("two-sided", "less", "greater")
_EXTREME = {"two-sided": "extreme", "less": "low", "greater": "high"}


def check_alternative(alternative: object) -> str:
    """One of ALTERNATIVES. R's spelling "two.sided" is taken too."""
    spelt = "two-sided" if alternative == "two.sided" else alternative
    return check_choice("alternative", spelt, ALTERNATIVES)


def sided_p(below: float, above: float, alternative: str) -> float:
    """A p-value from P(T <= t) and P(T >= t). Two sides double the smaller tail."""
    if alternative == "two-sided":
        return min(2 * float(min(below, above)), 1.0)
    return min(float(below if alternative == "less" else above), 1.0)


def tail_shares(level: float, alternative: str) -> tuple[float, float]:
    """The chances that an interval may lie above, and below, the truth; 0 leaves that end open."""
    miss = 1 - level
    if alternative == "two-sided":
        return miss / 2, miss / 2
    return (0.0, miss) if alternative == "less" else (miss, 0.0)


def clopper_pearson(
    k: float, n: float, level: float, alternative: str = "two-sided"
) -> tuple[float, float]:
    """The exact interval for a proportion, which holds for rare events too."""
    from scipy import special

    below, above = tail_shares(level, alternative)
    low = float(special.betaincinv(k, n - k + 1, below)) if k > 0 else 0.0
    return low, float(special.betainccinv(k + 1, n - k, above)) if k < n else 1.0


def coverage_sentence(level: float) -> str:
    share = text.percent(level)
    return (
        f"The {share} describes the method: intervals made this way hold the true value in "
        f"{share} of samples."
    )


@dataclass(frozen=True)
class NullDistribution:
    """The statistic under the null hypothesis, for a plot.

    `values` are draws if there are no `heights`. Otherwise `heights` are their probabilities, or
    their density if `continuous`.
    """

    values: Array
    heights: Array | None = None
    continuous: bool = False


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TestResult(Result):
    """A test's `statistic` and `p_value`, and the `estimate` of the effect with its interval."""

    __test__: ClassVar[bool] = False  # pytest would take the name for a group of tests

    method: str  # "Welch's t test"
    null: str  # a clause that follows "If": "the two means were equal"
    statistic: float
    p_value: float
    alternative: str | None = "two-sided"  # None where sides have no meaning, as for F
    statistic_name: str = "statistic"
    df: float | tuple[float, float] | None = None
    monte_carlo_error: float = 0.0  # the standard error of a simulated p-value
    # Either of these may be a function, which is called when its value is first needed.
    effect: Estimate | Callable[[], Estimate] | None = None
    under_null: NullDistribution | Callable[[], NullDistribution] | None = None
    details: Mapping[str, Any] = field(default_factory=dict)  # further `stats`, such as n
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    table_flavor: Flavor = "polars"

    @lazy
    def estimate(self) -> Estimate:
        """The effect with its interval. A test that has no effect gives its statistic."""
        if self.effect is None:
            return Estimate(self.statistic_name, self.statistic, math.nan, math.nan, math.nan)
        return self.effect() if callable(self.effect) else self.effect

    @lazy
    def null_distribution(self) -> NullDistribution | None:
        return self.under_null() if callable(self.under_null) else self.under_null

    @property
    def flavor(self) -> Flavor:
        return self.table_flavor

    @property
    def stats(self) -> Mapping[str, Any]:
        return {
            "method": self.method,
            "alternative": self.alternative,
            "statistic": self.statistic,
            "df": self.df,
            "p_value": self.p_value,
            "monte_carlo_error": self.monte_carlo_error,
            "level": self.estimate.level,
            **self.details,
            "notes": list(self.notes),
        }

    def columns(self) -> Table:
        return {**self.estimate.columns(), "statistic": [self.statistic], "p_value": [self.p_value]}

    def checks(self) -> list[Finding]:
        return list(self.findings)

    def grids(self) -> list[text.Grid | text.Lines]:
        """Further parts of the summary, for a subclass to give."""
        return []

    def summary(self) -> text.Summary:
        estimate = self.estimate
        bounded = not math.isnan(estimate.low)
        plain = f"{estimate.name} = {text.number(estimate.value)}"
        facts = [self._p_line(), *filter(None, [estimate.method]), *self.notes]
        reading = [self._reading(), *([coverage_sentence(estimate.level)] if bounded else [])]
        found = text.Lines([finding.line() for finding in self.findings], "Checks")
        parts = [text.Lines(facts), *self.grids(), text.Lines(reading), found]
        return text.Summary(estimate.headline() if bounded else plain, parts)

    def _p_line(self) -> str:
        line = text.p_clause(self.p_value)
        if self.monte_carlo_error:
            line += f" (Monte Carlo error {text.number(self.monte_carlo_error, 2)})"
        sides = {None: "", "two-sided": ", two-sided"}
        line += f". {self.method}{sides.get(self.alternative, f', one-sided ({self.alternative})')}"
        whole = self.statistic % 1 == 0 and abs(self.statistic) < 1e15
        line += (
            f": {self.statistic_name} = {(text.count if whole else text.number)(self.statistic)}"
        )
        if self.df is not None:
            df = self.df if isinstance(self.df, tuple) else (self.df,)
            line += f" on {' and '.join(map(text.count, df))} df"
        return line + "."

    def _reading(self) -> str:
        p = self.p_value
        share = "under 0.01%" if p < 1e-4 else f"{text.number(100 * p, 2)}%"
        extreme = _EXTREME[self.alternative or "two-sided"]
        caution = "That is not the chance that the null hypothesis is true"
        if p > 1 - self.estimate.level:
            caution += ", and a large p-value does not show that it is"
        return (
            f"If {self.null}, a result at least this {extreme} would turn up in {share} of "
            f"samples. {caution}."
        )
