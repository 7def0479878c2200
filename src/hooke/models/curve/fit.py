"""A fitted curve."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.data.source import Source
from hooke.errors import HookeError, listing
from hooke.formula.design import Rows
from hooke.formula.grammar import parse_formula
from hooke.formula.tree import name, quoted
from hooke.inference.derive import Derived
from hooke.inference.estimate import Estimate, f_test_p, wald_columns
from hooke.inference.profile import (
    Profile,
    any_departs,
    carried_over,
    profile_columns,
    require_model_errors,
)
from hooke.inference.regression import RegressionFit
from hooke.inference.sandwich import Covariance, Local
from hooke.lazy import lazy, saved
from hooke.models.curve.identification import estimable
from hooke.models.curve.law import Law, Points
from hooke.models.curve.nested import test_nested
from hooke.models.curve.problem import Problem
from hooke.models.curve.profiles import Profiles
from hooke.models.curve.recipe import INTERVALS, CurveRecipe
from hooke.numeric.arrays import Array, Mask, read_only
from hooke.numeric.matrix import Matrix

_MOST_ROWS_PROBED = 100_000  # for curvature, which costs two refits for each parameter
_LOPSIDED = 0.1  # the share by which an end of Wald's interval may miss its stated distance
_FAINT = 1e-4  # the p against a constant that a search through noise can reach


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CurveFit(RegressionFit):
    saved_as: ClassVar[str] = "curve"
    title: ClassVar[str] = "Curve"
    intervals: ClassVar[tuple[str, ...]] = INTERVALS

    recipe: CurveRecipe
    parameters: tuple[str, ...]
    values: Array  # `coef`, with one of the equally good solutions where that has NaN
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        read_only(self.values)

    @property
    def terms(self) -> list[str]:
        return list(self.parameters)

    @lazy
    def law(self) -> Law:
        return self.recipe.law(self.design)

    @lazy
    def on_bound(self) -> Mask:
        low, high = self.recipe.limits(self.parameters)
        return np.asarray((self.values == low) | (self.values == high))

    def problem(self) -> Problem:
        with np.errstate(all="ignore"):
            return Problem.of(self.law, *self.recipe.limits(self.parameters), self.data)

    # Rows

    def _points(self, rows: Rows) -> Points:
        return self.law.points(self.design, rows._replace(precision=None, counts=None))

    def predict_rows(self, rows: Rows) -> Array:
        with np.errstate(all="ignore"):
            return np.full(rows.size, self.law.curve(self._points(rows).inputs, self.values))

    def _linearized(self, rows: Rows) -> Array:
        with np.errstate(all="ignore"):
            return self.law.linearized(self._points(rows), self.values)

    def gradient(self, rows: Rows) -> Matrix:
        return Matrix.of(self._linearized(rows)[:-1])

    def linearize(self, rows: Rows) -> Local:
        columns = self._linearized(rows)
        if rows.precision is not None:
            columns[-1] *= np.sqrt(rows.precision)
        return Local(Matrix.of(columns[:-1]), rows.precision, columns[-1])

    def statistics(self) -> dict[str, Any]:
        def sums(points: Points) -> Array:
            ones, centred = (
                points.weighted(np.ones(len(points.y))),
                points.weighted(points.y - origin),
            )
            return np.array([np.dot(ones, ones), np.dot(ones, centred), np.dot(centred, centred)])

        problem, df = self.problem(), self.df_residual
        with np.errstate(all="ignore"):
            origin = problem.glance.points.y[0]
        weight, total, squares = problem.reduce(sums)
        tss = float(squares - total**2 / weight)
        unexplained = self.rss / tss if tss > 0 else math.nan
        adjusted = 1 - unexplained * (self.tally.n - 1) / df if df > 0 else math.nan
        return super().statistics() | {"r2": 1 - unexplained, "adj_r2": adjusted}

    # Estimates

    def _spreads(self, covariance: Covariance) -> Array:
        """Standard errors as if there were no bounds."""
        return np.where(self.basis.kept, super().errors_under(covariance), np.nan)

    def errors_under(self, covariance: Covariance) -> Array:
        return np.where(self.on_bound, np.nan, self._spreads(covariance))

    def automatic_covariance(self) -> Covariance:
        judged = np.any(self.basis.kept & ~self.on_bound) and self.recipe.interval != "profile"
        return super().automatic_covariance() if judged else self.classical

    @lazy
    def _profiles(self) -> Profiles:
        errors = self._spreads(self.classical)
        known = self.rss, self.dispersion, float(self.classical.df[0])
        # A shape's width has a mirror image below zero, which is no part of its interval.
        mirrored = self.recipe.spelling(self.design).positive
        positive = np.array([name(word) in mirrored for word in self.parameters])
        return Profiles(self.problem(), self.values, self.basis, errors, positive, *known)

    @saved
    def usual_method(self) -> str:
        """Unless the user chose: the profile where Wald's intervals would mislead."""
        if self.recipe.interval is not None:
            return self.recipe.interval
        if self.exact or self.covariance.method != "classical" or not self.dispersion > 0:
            return "wald"
        level = self.recipe.level
        irregular = np.any((self.on_bound | self.law.rough) & self.basis.kept)
        probed = self.tally.n_rows <= _MOST_ROWS_PROBED and not self.law.linear.all()
        curved = irregular or (probed and any_departs(self._profiles.each(), level, _LOPSIDED))
        return "profile" if curved else "wald"

    def profiles(self, wanted: Mask) -> Iterable[Profile | None]:
        """Each term's profile, or None where it has none or is not wanted."""
        return (p if w else None for p, w in zip(self._profiles.each(), wanted, strict=True))

    def estimates(self, level: float, interval: str | None) -> Table:
        errors = self._spreads(self.covariance)
        wald = wald_columns(self.terms, self.coef, errors, self.covariance.df, level)
        wald["std_error"] = self.se
        low, high = self.recipe.limits(self.parameters)
        wald |= {"low": np.maximum(wald["low"], low), "high": np.minimum(wald["high"], high)}
        if (interval or self.usual_method) == "wald" or self.exact or not self.dispersion > 0:
            return wald
        require_model_errors(self)
        return profile_columns(wald, self._profiles.each(), level)

    def derive(self, expression: str, *, level: float | None = None) -> Estimate:
        """A function of the parameters, such as "log(2) / k", with an interval.

        If the table has profile intervals, a monotone function of one parameter carries its
        interval over. Otherwise the interval is by the delta method.
        """
        derived = Derived.parse(expression, self.parameters, self.recipe.fixed)
        (value, gradient), level = derived.linearized(self.values), self.level_or_own(level)
        if not estimable(gradient, self.basis.null):
            lost = listing(word for word, j in derived.used.items() if not self.basis.kept[j])
            raise HookeError(f"The data do not determine {lost}, so {expression} has no estimate.")
        profiled = len(derived.used) == 1 and self.usual_method == "profile"
        carried = carried_over(self, derived, expression, level) if profiled else None
        return carried or self.combination(expression, value, gradient, level)

    def test_nested(self, smaller: Sequence["CurveFit"], source: Source) -> tuple[Table, list[str]]:
        return test_nested([*smaller, self], source)

    # Printing

    @saved
    def _is_faint(self) -> bool:
        r2, df, df_residual = self.stats["r2"], max(self.basis.rank - 1, 1), self.df_residual
        if self.law.linear.all() or not (r2 < 0.5 and df_residual > 0):
            return False
        return bool(f_test_p(max(r2, 0.0) / (1 - r2) * df_residual / df, df, df_residual) > _FAINT)

    def describe(self) -> Sequence[text.Grid | text.Lines]:
        recipe, stats = self.recipe, self.stats
        expression, lines = recipe.spelling(self.design).expression, []
        if expression != parse_formula(self.formula)[1]:
            lines.append(f"The curve is {expression}.")
        if recipe.fixed:
            held = (f"{quoted(word)} = {value:.10g}" for word, value in recipe.fixed.items())
            lines.append(f"Fixed: {listing(held, 100)}.")
        low, _ = recipe.limits(self.parameters)
        for j in np.flatnonzero(self.on_bound & self.basis.kept):
            side = "lower" if self.values[j] == low[j] else "upper"
            lines.append(
                f"{self.parameters[j]} is on its {side} bound, {self.values[j]:.10g}, so it has no "
                "standard error."
            )
        lines += self.notes
        if self._is_faint:
            lines.append(
                "The curve fits little better than a constant. A search finds such patterns in "
                "pure noise, so its intervals may be too short and its p-values too small."
            )
        method = "Intervals and tests are Wald's."
        if self.usual_method == "profile":
            method = "Intervals and tests are from the profile of the sum of squares."
        measures = (
            f"R-squared {text.number(stats['r2'])}. AIC {stats['aic']:.1f}, BIC {stats['bic']:.1f}."
        )
        lines += [*self.about_residuals(), measures, f"{self.about_errors()} {method}"]
        return [self.estimates_grid(), text.Lines(lines)]
