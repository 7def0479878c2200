"""A fit of a response's mean: intervals for predictions, and diagnostics of rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.columns import Labels
from hooke.data.inputs import Data, as_frame
from hooke.data.source import Source
from hooke.errors import DataError, check_choice
from hooke.formula.design import Rows
from hooke.formula.screening import refuse_rows
from hooke.formula.tree import Node
from hooke.formula.values import Values
from hooke.inference.estimate import critical_value
from hooke.inference.fit import Columns, join_columns
from hooke.inference.parametric import ParametricFit
from hooke.inference.result import Finding
from hooke.inference.sandwich import SATURATED, Covariance, Local, matrix_root
from hooke.inference.spread import (
    SpreadTest,
    VarianceFunction,
    examine_spread,
    fit_variance_function,
)
from hooke.lazy import lazy, saved
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.matrix import Matrix

# How much robust errors must widen some interval for se="auto" to take them.
_WIDENING_FOR_TREND, _WIDENING_FOR_OUTWARD = 1.2, 1.5


@dataclass(frozen=True, eq=False)
class Support:
    """Where the fit's rows lie."""

    ranges: Mapping[str, tuple[float, float]]
    variance: float  # the largest x'(X'WX)⁻¹x

    def __add__(self, other: "Support") -> "Support":
        ranges = {
            name: (min(low, other.ranges[name][0]), max(high, other.ranges[name][1]))
            for name, (low, high) in self.ranges.items()
        }
        return Support(ranges, max(self.variance, other.variance))

    def excludes(self, rows: Rows, variances: Array) -> Mask:
        """Rows beyond a predictor's range, or an unseen combination of values within them."""
        beyond = variances > self.variance * (1 + 1e-6)
        for name, (low, high) in self.ranges.items():
            if not isinstance(column := rows.block.columns[name], Labels):
                beyond |= (column < low) | (column > high)
        return beyond


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RegressionFit(ParametricFit):
    """As it stands this is least squares; a model with a link overrides what differs."""

    checks_itself: ClassVar[bool] = True
    is_least_squares: ClassVar[bool] = True
    is_linear: ClassVar[bool] = False  # its formula takes further terms

    rss: float  # the weighted sum of squared Pearson residuals
    exact: bool = False  # the residuals are no more than rounding

    def gradient(self, rows: Rows) -> Matrix:
        """The derivative of each row's prediction by the solver's coordinates."""
        return rows.x

    def residuals(self, rows: Rows) -> Array:
        return rows.y - self.predict_rows(rows)

    def linearize(self, rows: Rows) -> Local:
        residuals = self.residuals(rows)
        if rows.precision is not None:
            residuals *= np.sqrt(rows.precision)
        return Local(self.gradient(rows), rows.precision, residuals)

    @property
    def dispersion_is_known(self) -> bool:
        return self.design.weighting.sigma is not None

    @property
    def dispersion(self) -> float:
        if self.dispersion_is_known:
            return 1.0
        return self.rss / self.df_residual if self.df_residual > 0 else math.nan

    def statistics(self) -> dict[str, Any]:
        n, rss, df = self.tally.n, self.rss, self.df_residual
        stats = {"rss": rss, "mse": rss / n, "sigma": (rss / df) ** 0.5 if df > 0 else math.nan}
        if self.dispersion_is_known:
            from scipy import special

            misfit = rss
            stats |= {
                "chi2": rss,
                "chi2_p_value": float(special.chdtrc(df, rss)) if df else math.nan,
            }
        else:
            misfit = n * (1 + math.log(rss / n)) if rss > 0 else -math.inf
        loglik = (self.tally.log_precision - n * math.log(2 * math.pi) - misfit) / 2
        parameters = self.basis.rank + (not self.dispersion_is_known)
        return stats | {"deviance": rss} | information_criteria(loglik, parameters, n)

    def about_residuals(self) -> list[str]:
        stats = self.stats
        df = text.counted(stats["df_residual"], "degree") + " of freedom"
        if not stats["df_residual"]:
            return [
                "There are as many coefficients as rows, so nothing is left to judge the fit by."
            ]
        sigma, mse = text.number(stats["sigma"]), text.number(stats["mse"])
        lines = [f"Residual standard error {sigma} on {df}; MSE {mse}."]
        if "chi2" in stats:
            chi2, p = text.number(stats["chi2"]), text.p_clause(stats["chi2_p_value"])
            lines = [
                f"Chi-square {chi2} on {df} ({p}; a small p means more scatter than sigma allows)."
            ]
        if self.exact:
            lines.append("The fit is exact, so its errors and p-values reflect only rounding.")
        return lines

    # Checks

    @property
    def has_normal_noise(self) -> bool:
        """Whether the model takes its Pearson residuals to be normal."""
        return True

    @property
    def notable_change(self) -> float:
        """A change in the linear predictor that matters whatever the noise."""
        return math.inf

    def true_values(self, rows: Rows, predictor: Node) -> Array:
        """A predictor's values, less any error of measurement that the model allows for."""
        return Values(rows.block, self.design.constants).plain(predictor)

    def find_faults(self) -> Sequence[Finding]:
        from hooke.inference.checks.regression import regression_findings

        return regression_findings(self)

    # Unequal variance

    @lazy
    def spread_test(self) -> SpreadTest:
        if self.exact or self.df_residual < 3 or not self.basis.rank or not self.rss:
            return SpreadTest(1.0, 1.0)
        return examine_spread(self.linearization())

    def automatic_covariance(self) -> Covariance:
        return (not self.dispersion_is_known and self.robust_if_needed) or self.classical

    @lazy
    def robust_if_needed(self) -> Covariance | None:
        """Robust errors, if the data reject constant variance and that changes the answer."""
        if not ((test := self.spread_test).trend or test.outward):
            return None
        robust = self.sandwich("robust")
        widths = (
            self.errors_under(c) * critical_value(0.95, c.df) for c in (robust, self.classical)
        )
        ratios = np.nan_to_num(np.divide(*widths))
        widest = self.slopes.start + int(np.argmax(ratios[self.slopes]))
        if not ratios[widest] > (_WIDENING_FOR_TREND if test.trend else _WIDENING_FOR_OUTWARD):
            return None
        reason = (
            f"The residuals' spread depends on the predictors "
            f"({text.p_clause(test.p_trend if test.trend else test.p_outward)}), and allowing for "
            f"that widens the interval of {self.terms[widest]} by {ratios[widest] - 1:.0%}."
        )
        return replace(robust, notes=(reason, *robust.notes))

    @saved
    def variance_function(self) -> VarianceFunction | None:
        """How the noise varies, once constant variance is rejected."""
        if self.recipe.se == "classical" or self.dispersion_is_known:
            return None
        test = self.spread_test
        outward = test.outward and self.covariance.meat_root is not None
        if not ((test.trend and test.mappable) or outward):
            return None
        return fit_variance_function(self.linearization(), outward)

    # Predictions

    @saved
    def support(self) -> Support:
        def work(rows: Rows) -> Support:
            columns = {name: rows.block.columns[name] for name in self.design.predictors}
            ranges = {
                name: (float(column.min()), float(column.max()))
                for name, column in columns.items()
                if not isinstance(column, Labels)
            }
            return Support(ranges, float(self.basis.variances(self.gradient(rows)).max()))

        return self.data.reduce(work, width=self.basis.width)

    @lazy
    def _error_basis(self) -> Any:
        """A basis whose `variances` are those of the fitted values."""
        return replace(self.basis, root=self.covariance.spread(self.basis.root))

    def mean_errors(self, x: Matrix) -> Array:
        """The standard error of each row's fitted value, given its gradient."""
        return np.asarray(np.sqrt(self._error_basis.variances(x).clip(min=0.0)))

    @lazy
    def _rough_basis(self) -> Any:
        """A basis whose `variances` are the covariance's roughness, if it has one."""
        if (roughness := self.covariance.roughness) is None:
            return None
        return replace(self.basis, root=self.basis.root @ matrix_root(roughness))

    def mean_df(self, x: Matrix) -> Any:
        """The degrees of freedom of `mean_errors`: a row may have more than the roughest term."""
        if self._rough_basis is None:
            return self.joint_df
        with np.errstate(divide="ignore", invalid="ignore"):
            df = self.basis.variances(x) / self._rough_basis.variances(x)
        return np.fmax(np.round(df.clip(max=1e3), 1), self.joint_df)  # few values, so few quantiles

    def bounds(self, rows: Rows, x: Matrix, kind: str, level: float) -> tuple[Array, Array, Array]:
        """Each row's prediction and its interval."""
        prediction = self.predict_new(rows)
        margin = self.mean_errors(x) * critical_value(level, self.mean_df(x))
        if kind == "prediction":
            precision = self._new_precision(rows)
            unit = 1.0 if precision is None else 1 / precision
            t = critical_value(level, self.classical.df[0])
            if (function := self.variance_function) is None:
                margin = np.hypot(margin, t * np.sqrt(self.dispersion * unit))
            else:
                # Residuals hold the fit's own error too, so their spread needs only (1 + leverage).
                sd = function.sd(self.basis, x) * np.sqrt(unit + self.basis.variances(x))
                margin = np.maximum(margin, t * sd)
        return prediction, prediction - margin, prediction + margin

    def _new_precision(self, rows: Rows) -> Array | None:
        if self.design.precision_rule is not None:
            return rows.precision
        with np.errstate(divide="ignore"):
            precision = self.design.weighting.precision(rows.block)
        if precision is not None:
            refuse_rows(
                precision <= 0, rows.block, precision, "A new row's weight must be above zero"
            )
        return precision

    def prediction_blocks(
        self, source: Source, kind: str | None, level: float | None
    ) -> Iterator[Columns]:
        if kind == "none":
            return super().prediction_blocks(source, kind, level)
        kind = check_choice("kind", kind or self.usual_interval(), ("prediction", "mean"))
        share, support = self.level_or_own(level), self.support
        _ = self.covariance, kind == "prediction" and self.variance_function  # before threads ask
        also = self.noise_columns() if kind == "prediction" else []
        for column in also:
            if not source.has(column):
                raise DataError(
                    f"A new row's spread depends on its {column!r}, which the new data lacks. "
                    'Add that column, or ask for the interval of the mean (kind="mean").'
                )

        def work(rows: Rows) -> Columns:
            x = self.gradient(rows)
            prediction, low, high = self.bounds(rows, x, kind, share)
            beyond = support.excludes(rows, self.basis.variances(x)) | np.isnan(prediction)
            return {"prediction": prediction, "low": low, "high": high, "extrapolated": beyond}

        return self.over_rows(source, work, also)

    def usual_interval(self) -> str:
        return "prediction"

    def noise_columns(self) -> list[str]:
        """What a prediction interval reads beside the predictors."""
        named = self.design.weighting.named()
        return [named[option] for option in ("weights", "sigma") if option in named]

    def predict_interval(
        self, new: Data = None, *, kind: str | None = None, level: float | None = None
    ) -> Any:
        """prediction, low, high and extrapolated, for each row of `new`.

        kind: "prediction" for a new row's own response, which is the default where it has a
            meaning, or "mean" for the mean of such rows.
        """
        source = self.new_source(new)
        table = join_columns(list(self.prediction_blocks(source, kind, level)))
        return as_frame(
            table, "pandas" if "pandas" in (source.flavor, self.flavor) else "polars", source.index
        )

    # Rows

    def row_columns(self, rows: Rows) -> Columns:
        """One block of `rows`. With frequencies, the measures are those of one copy of a row."""
        local, df = self.linearize(rows), self.df_residual
        leverage = self.linearization().leverage(local).clip(0.0, 1.0)
        slack = np.where(1 - leverage < SATURATED, np.nan, 1 - leverage)
        with np.errstate(divide="ignore", invalid="ignore"):
            standardized = local.residuals / np.sqrt(self.dispersion * slack)
            studentized = standardized * np.sqrt((df - 1) / (df - standardized**2).clip(min=0.0))
            cooks = standardized**2 * leverage / (slack * self.basis.rank)
        return {
            "row": rows.block.numbers + 1,
            "observed": rows.y,
            "fitted": self.predict_rows(rows),
            "residual": self.residuals(rows),
            "standardized": standardized,
            "studentized": standardized if self.dispersion_is_known else studentized,
            "leverage": leverage,
            "cooks_distance": cooks,
        }

    def rows(self) -> Any:
        """Each row used: its number in the data (from 1), fitted value, residual and influence."""
        return self.frame_of_rows(self.data.map(self.row_columns, width=self.basis.width))


def information_criteria(loglik: float, parameters: float, n: float) -> dict[str, float]:
    """`parameters` counts an estimated sigma or dispersion too."""
    deviance = -2 * loglik
    return {
        "loglik": loglik,
        "aic": deviance + 2 * parameters,
        "bic": deviance + math.log(n) * parameters,
    }
