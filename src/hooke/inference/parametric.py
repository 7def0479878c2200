"""A fit with coefficients: their covariance, table and functions."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.inputs import Table, as_frame
from hooke.errors import HookeError, check_choice, check_fraction, suggestion
from hooke.formula.design import Rows
from hooke.inference.clusters import ClusterErrors
from hooke.inference.derive import Derived
from hooke.inference.estimate import TABLE_COLUMNS, Estimate, estimates_grid, wald_columns
from hooke.inference.fit import Fit
from hooke.inference.sandwich import Covariance, Linearization, Local, heteroscedastic
from hooke.lazy import lazy, saved
from hooke.numeric.arrays import Array, read_only
from hooke.numeric.least_squares import Basis

_SE_NAMES = {
    "classical": "classical",
    "robust": "robust (HC2, with Bell-McCaffrey degrees of freedom)",
    "cluster": "cluster-robust",
    "quasi": "scaled for the dispersion",
} | {f"hc{kind}": f"robust (HC{kind})" for kind in range(4)}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ParametricFit(Fit):
    """The solver's coordinates are root @ θ, where θ has the dispersion times I as covariance."""

    intervals: ClassVar[tuple[str, ...]] = ("wald",)

    coef: Array  # NaN where aliased
    basis: Basis

    def __post_init__(self) -> None:
        read_only(self.coef)

    @property
    @abstractmethod
    def terms(self) -> list[str]: ...

    @property
    @abstractmethod
    def dispersion(self) -> float:
        """The variance of a Pearson residual, under the model."""

    @property
    @abstractmethod
    def dispersion_is_known(self) -> bool: ...

    @abstractmethod
    def linearize(self, rows: Rows) -> Local: ...

    @lazy
    def contrasts(self) -> Array:
        """(terms, rank): each coefficient's derivative by θ."""
        return self.basis.root

    @property
    def df_residual(self) -> float:
        return self.tally.n - self.basis.rank

    # Covariance

    def linearization(self) -> Linearization:
        known = self.contrasts, self.dispersion, self.df_residual
        return Linearization(self.data, self.basis, self.linearize, *known)

    @lazy
    def classical(self) -> Covariance:
        df = math.inf if self.dispersion_is_known else self.df_residual
        return Covariance("classical", self.dispersion, np.full(len(self.coef), df))

    def automatic_covariance(self) -> Covariance:
        """What se="auto" gives."""
        return self.classical

    @lazy
    def cluster_errors(self) -> ClusterErrors:
        method = self.recipe.se
        least_squares = method == "hc1" or (method != "hc0" and not self.dispersion_is_known)
        return ClusterErrors.of(self.linearization(), method, least_squares, self.slopes)

    def sandwich(self, method: str) -> Covariance:
        if self.design.weighting.cluster is not None:
            return self.cluster_errors.covariance
        found = heteroscedastic(self.linearization(), method)
        return found if method == "robust" else replace(found, df=self.classical.df)

    @saved
    def covariance(self) -> Covariance:
        method = self.recipe.se
        if method == "classical" or self.df_residual <= 0 or not self.basis.rank:
            return self.classical
        if method == "auto" and self.design.weighting.cluster is None:
            return self.automatic_covariance()
        return self.sandwich(method)

    @property
    def slopes(self) -> slice:
        """The terms but for an intercept, whose error depends on where the origin is."""
        return slice(int(self.design.terms.intercept and len(self.coef) > 1), None)

    @property
    def joint_df(self) -> float:
        """Degrees of freedom for what involves all the terms, such as a prediction."""
        return float(self.covariance.df[self.slopes].min())

    def complete(self) -> None:
        _ = self.covariance

    def errors_under(self, covariance: Covariance) -> Array:
        errors = np.hypot.reduce(covariance.spread(self.contrasts), axis=1)  # squares may overflow
        return np.where(np.isfinite(self.coef), errors, np.nan)

    @lazy
    def se(self) -> Array:
        """The coefficients' standard errors."""
        return read_only(self.errors_under(self.covariance))

    @lazy
    def cov(self) -> Array:
        """The coefficients' covariance matrix."""
        spread = self.covariance.spread(self.contrasts)
        spread[np.isnan(self.se)] = np.nan
        return read_only(spread @ spread.T)

    @property
    def stats(self) -> dict[str, Any]:
        df = round(self.df_residual)
        return super().stats | {"df_residual": df, "se_method": self.covariance.method}

    # Estimates

    def estimates(self, level: float, interval: str | None) -> Table:
        """The table. `interval` is one of `intervals`, or None for the model's own choice."""
        return wald_columns(self.terms, self.coef, self.se, self.covariance.df, level)

    @saved
    def _default_estimates(self) -> Mapping[str, Array]:
        table = self.estimates(self.recipe.level, None)
        return {name: read_only(table[name]) for name in TABLE_COLUMNS[1:]}

    def columns(self, level: float | None = None, interval: str | None = None) -> Table:
        if level in (None, self.recipe.level) and interval is None:
            numbers = self._default_estimates
            return {"term": self.terms} | {name: numbers[name] for name in TABLE_COLUMNS[1:]}
        if interval is not None:
            check_choice("interval", interval, self.intervals)
        return self.estimates(self.level_or_own(level), interval)

    def table(self, *, level: float | None = None, interval: str | None = None) -> Any:
        """term, estimate, std_error, statistic, p_value, low and high."""
        return as_frame(self.columns(level, interval), self.flavor)

    def level_or_own(self, level: float | None) -> float:
        return self.recipe.level if level is None else check_fraction("level", level)

    def __contains__(self, term: object) -> bool:
        return term in self.terms

    def __getitem__(self, term: str) -> Estimate:
        terms = self.terms
        if term not in terms:
            raise HookeError(f"The fit has no term {term!r}. {suggestion(str(term), terms)}")
        return Estimate.from_row(self.columns(), terms.index(term), self.recipe.level)

    def derive(self, expression: str, *, level: float | None = None) -> Estimate:
        """A function of the coefficients, such as "a / b", with an interval by the delta method.

        Backticks quote a term: "`g[b]` - `g[c]`".
        """
        value, gradient = Derived.parse(expression, self.terms).linearized(self.coef)
        return self.combination(expression, value, gradient, self.level_or_own(level))

    def combination(self, name: str, value: float, gradient: Array, level: float) -> Estimate:
        """The Wald estimate of a quantity with this gradient by the coefficients."""
        used = gradient != 0
        covariance, whitened = self.covariance, gradient[used] @ self.contrasts[used]
        se = float(np.hypot.reduce(covariance.spread(whitened)))
        df = float(covariance.df[used].min(initial=covariance.df.max()))
        if used.sum() > 1:
            df = covariance.df_along(whitened, df)
        return Estimate.wald(name, value, se, df, level, "Interval by the delta method.")

    # Printing

    def estimates_grid(self, statistic: str | None = None) -> text.Grid:
        usual = "z" if np.isinf(self.covariance.df).all() else "t"
        grid = estimates_grid(self.columns(), self.recipe.level, statistic or usual)
        if self.recipe.se != "auto" or self.covariance.method in ("classical", "cluster"):
            return grid
        beside = map(text.number, self.errors_under(self.classical))
        rows = [[*row, error] for row, error in zip(grid.rows, beside, strict=True)]
        return text.Grid([*grid.header, "classical std error"], rows)

    def about_errors(self) -> str:
        method = self.covariance.method
        return " ".join(
            [f"Standard errors are {_SE_NAMES.get(method, method)}.", *self.covariance.notes]
        )
