"""A fitted generalized linear model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.inputs import Data, Table
from hooke.data.source import Source
from hooke.errors import HookeError
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.inference.derive import Derived
from hooke.inference.estimate import Estimate, critical_value
from hooke.inference.fit import Columns
from hooke.inference.linear_predictor import LinearPredictorFit
from hooke.inference.profile import Profile, carried_over
from hooke.inference.result import Finding, Result
from hooke.inference.sandwich import SATURATED, Covariance, Local
from hooke.inference.scores import binary_scores
from hooke.inference.spread import VarianceFunction
from hooke.lazy import lazy, saved
from hooke.models.glm import deviance, effects, overdispersion, profiles, wording
from hooke.models.glm.estimation import Estimates
from hooke.models.glm.families import Family, Working
from hooke.models.glm.likelihood import Observed
from hooke.models.glm.recipe import GeneralizedRecipe
from hooke.models.glm.response import check_response
from hooke.models.glm.separation import Separation
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.matrix import Matrix, product_of


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GeneralizedFit(LinearPredictorFit):
    """`rss` is Pearson's chi-square. Under separation, `beta` is that of the rows that overlap."""

    saved_as: ClassVar[str] = "glm"
    title: ClassVar[str] = "Generalized linear model"
    intervals: ClassVar[tuple[str, ...]] = ("wald", "profile")
    is_least_squares: ClassVar[bool] = False

    recipe: GeneralizedRecipe
    family: Family
    deviance: float
    separation: Separation | None

    @classmethod
    def of(cls, recipe: GeneralizedRecipe, data: ModelData, found: Estimates) -> "GeneralizedFit":
        coef = data.design.unshifted(found.beta)
        if found.separation is not None:
            coef = np.where(found.separation.limits == 0, coef, found.separation.limits)
        coef[~found.basis.kept] = np.nan
        given: dict[str, Any] = {
            "design": data.design,
            "tally": data.tally,
            "attached": data,
            "coef": coef,
        }
        return cls(recipe=recipe, **given, **vars(found))

    # Rows

    def predictor(self, rows: Rows) -> Array:
        """The linear predictor, which is infinite in a separated row."""
        eta = self.linear_predictor(rows)
        if self.separation is not None:
            heading = rows.x.times(self.separation.direction)
            limit = self.separation.beyond(rows) & (np.abs(heading) > 1e-9)
            eta[limit] = np.copysign(np.inf, heading[limit])
        return eta

    def predict_rows(self, rows: Rows) -> Array:
        return self.family.mean(self.predictor(rows))

    def working(self, rows: Rows) -> Working:
        """Of one copy of each row. A separated row adds nothing."""
        prior = product_of(rows.precision, rows.trials)
        working = self.family.working(rows.y, self.linear_predictor(rows), prior)
        if self.separation is None:
            return working
        beyond = self.separation.beyond(rows)
        return Working(*(np.where(beyond, 0.0, part) for part in working))

    def linearize(self, rows: Rows) -> Local:
        _, score, weights = self.working(rows)
        pearson = score / np.sqrt(weights + 1e-300)
        return Local(rows.x, weights + 1e-300, pearson)

    def row_columns(self, rows: Rows) -> Columns:
        """Residuals are standardized from the deviance, and studentized as Williams (1987) does."""
        columns, (unit, score, weights) = super().row_columns(rows), self.working(rows)
        pearson = score / np.sqrt(weights + 1e-300)
        leverage, scale = columns["leverage"], self.covariance.dispersion
        slack = np.where(1 - leverage < SATURATED, np.nan, 1 - leverage)
        sign, unit = np.sign(columns["residual"]), unit.clip(min=0.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            without: Any = 1.0
            if self.covariance.method == "quasi" or not self.dispersion_is_known:
                without = (self.deviance - unit / slack).clip(min=0.0) / (self.df_residual - 1)
            return columns | {
                "standardized": sign * np.sqrt(unit / (scale * slack)),
                "studentized": sign * np.sqrt((unit + leverage * pearson**2 / slack) / without),
                "cooks_distance": columns["cooks_distance"] * self.dispersion / scale,
                "pearson_residual": pearson,
                "deviance_residual": sign * np.sqrt(unit),
            }

    def score_rows(self, rows: Rows, predicted: Array) -> dict[str, float]:
        check_response(self.family, self.design, rows)
        if self.family.kind.response == "share":
            return binary_scores(rows.y, predicted, Observed.of(rows).prior)
        return super().score_rows(rows, predicted)

    def simulate(self, rows: Rows, rng: np.random.Generator) -> Array:
        """A response for each row, drawn from the fit, on the scale of `rows.y`."""
        prior = product_of(rows.precision, rows.trials)
        return self.family.simulate(rng, self.predict_rows(rows), prior, self.dispersion)

    # Errors and estimates

    @property
    def dispersion_is_known(self) -> bool:
        return self.family.kind.known_dispersion

    @property
    def df_overlap(self) -> float:
        """The residual degrees of freedom of the rows that are not separated."""
        if self.separation is None:
            return self.df_residual
        return self.df_residual - self.separation.n + len(self.separation.flat.T)

    @property
    def dispersion(self) -> float:
        if self.dispersion_is_known:
            return 1.0
        return self.rss / self.df_overlap if self.df_overlap > 0 else math.nan

    @lazy
    def classical(self) -> Covariance:
        df = math.inf if self.dispersion_is_known else self.df_overlap
        return Covariance("classical", self.dispersion, np.full(len(self.coef), df))

    @lazy
    def dispersion_test(self) -> "overdispersion.DispersionTest | None":
        """None where the family or the rows give no variance to test."""
        return overdispersion.examine(self)

    def automatic_covariance(self) -> Covariance:
        if self.family.name in ("gaussian", "gamma"):
            return super().automatic_covariance()
        return overdispersion.scaled_if_needed(self) or self.classical

    @saved
    def profiled(self) -> Mask:
        """The terms whose default interval and p come from the likelihood."""
        return profiles.default_choice(self)

    def profiles(self, wanted: Mask) -> Iterable[Profile | None]:
        """Each term's profile, or None where it has none or is not wanted."""
        return profiles.of_terms(self, wanted)

    def estimates(self, level: float, interval: str | None) -> Table:
        return profiles.refined(self, super().estimates(level, interval), level, interval)

    def __getitem__(self, term: str) -> Estimate:
        found = super().__getitem__(term)
        if not self.profiled[self.terms.index(term)]:
            return found
        return replace(found, method="Interval and p from the profile likelihood.")

    def derive(self, expression: str, *, level: float | None = None) -> Estimate:
        """A function of the coefficients, such as "a / b", with an interval.

        A monotone function of one coefficient keeps its profile interval, if the table has one.
        Otherwise the interval is by the delta method.
        """
        derived, level = Derived.parse(expression, self.terms), self.level_or_own(level)
        for name, index in derived.used.items():
            if np.isinf(self.coef[index]):
                raise HookeError(
                    f"{name} is infinite. Read its row of the table, or use firth=True."
                )
        profiled = len(derived.used) == 1 and self.profiled[[*derived.used.values()]].all()
        carried = carried_over(self, derived, expression, level) if profiled else None
        return carried or super().derive(expression, level=level)

    def odds_ratios(self, *, level: float | None = None, interval: str | None = None) -> Result:
        """exp of each coefficient and of its interval, for a logit link. `.table()` has them."""
        return effects.ratios(self, ("logit",), level, interval)

    def rate_ratios(self, *, level: float | None = None, interval: str | None = None) -> Result:
        """exp of each coefficient and of its interval, for a log or cloglog link."""
        return effects.ratios(self, ("log", "cloglog"), level, interval)

    def marginal_effects(self, *, level: float | None = None) -> Result:
        """How the mean response changes with each predictor, averaged over the fit's rows.

        A number gets the slope, through every term that it is in. A factor, or a column of 0 and
        1, gets the change from its first level to each other one.
        """
        return effects.marginal_effects(self, self.level_or_own(level))

    def confusion(self, new: Data = None, *, threshold: float = 0.5) -> Result:
        """Observed against predicted outcomes, in `new` or the fit's own rows.

        The event is predicted where its chance is above `threshold`.
        """
        return effects.confusion(self, self.data_for(new), threshold)

    # Predictions

    def usual_interval(self) -> str:
        return "prediction" if self.family.name == "gaussian" else "mean"

    def bounds(self, rows: Rows, x: Matrix, kind: str, level: float) -> tuple[Array, Array, Array]:
        """The mean's interval is made on the link's scale, so it stays within the mean's range."""
        family = self.family
        if family.name == "gaussian" and family.link_name == "identity":
            return super().bounds(rows, x, kind, level)
        mean, eta = self.predict_new(rows), self.linear_predictor(rows)
        error = self.mean_errors(x)
        if self.separation is not None:
            error[self.separation.beyond(rows)] = np.inf
        margin = error * critical_value(level, self.mean_df(x))
        if kind == "prediction":
            precision = self._new_precision(rows)
            low, high = effects.response_bounds(self, mean, eta, error, precision, level)
        else:
            low, high = family.mean_range(eta - margin, eta + margin)
        unknown = np.isnan(mean)
        return mean, np.where(unknown, np.nan, low), np.where(unknown, np.nan, high)

    @saved
    def variance_function(self) -> VarianceFunction | None:
        if (self.family.name, self.family.link_name) != ("gaussian", "identity"):
            return None
        return LinearPredictorFit.variance_function.compute(self)

    # The whole

    def statistics(self) -> dict[str, Any]:
        return deviance.statistics(self)

    @property
    def has_normal_noise(self) -> bool:
        return self.family.name == "gaussian"

    @property
    def notable_change(self) -> float:
        unitless = self.family.link_name in ("logit", "probit", "cloglog", "log")
        return 0.15 if unitless else math.inf

    def find_faults(self) -> Sequence[Finding]:
        from hooke.models.glm.checks import findings

        return findings(self)

    def test_terms(self, kind: int) -> tuple[Table, list[str]]:
        return deviance.test_terms(self, kind)

    def test_nested(
        self, smaller: Sequence["GeneralizedFit"], source: Source
    ) -> tuple[Table, list[str]]:
        return deviance.test_nested([*smaller, self], source)

    def describe(self) -> Sequence[text.Grid | text.Lines]:
        return wording.body(self)

    def summary(self) -> text.Summary:
        return text.Summary(
            f"{wording.title(self.family)}: {self.formula}", super().summary().parts
        )
