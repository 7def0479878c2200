"""A straight line with error in both variables (Deming regression).

The covariance is that of the equations Σ (1, x̂) (y - a - b x) = 0, where x̂ is the foot of a
point's perpendicular. Gauss-Newton errors, which take x̂ as known, are too small.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.inputs import Data, Table
from hooke.errors import FitError, FormulaError, HookeError
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.formula.screening import Weighting
from hooke.formula.tree import Node
from hooke.inference.estimate import critical_value, two_sided_p
from hooke.inference.fit import Fit
from hooke.inference.recipe import Recipe
from hooke.inference.regression import RegressionFit
from hooke.inference.sandwich import Local
from hooke.lazy import lazy
from hooke.models.grouped import groupable, run
from hooke.models.linear import require_numeric_response
from hooke.numeric.arrays import EPSILON, Array
from hooke.numeric.least_squares import Basis
from hooke.numeric.matrix import Matrix, product_of


@groupable
def orthogonal(
    formula: str,
    data: Data,
    *,
    ratio: float = 1.0,
    weights: str | None = None,
    freq: str | None = None,
    se: str = "auto",
    cluster: str | None = None,
    level: float = 0.95,
    by: str | None = None,
    progress: bool | None = None,
) -> "OrthogonalFit":
    """Fit a line by perpendicular distance, as in orthogonal("new ~ old", "methods.csv").

    ratio: the variance of the response's errors over that of the predictor's.
    weights: a column of relative precisions, which hold for both variables of a row.
    freq, se, cluster, level, by: as in `lm`.
    """
    if not (isinstance(ratio, Real) and 1e-100 < ratio < 1e100):
        raise HookeError(
            f"ratio must be a positive number, not {ratio!r}. For an exact predictor, use lm."
        )
    weighting = Weighting(weights, freq, None, cluster)
    recipe = OrthogonalRecipe(
        formula=formula, weighting=weighting, se=se, level=level, ratio=float(ratio)
    )
    fit: OrthogonalFit = run(recipe, data, by, progress)
    return fit


@dataclass(frozen=True, kw_only=True)
class OrthogonalRecipe(Recipe):
    function: ClassVar[str] = "orthogonal"

    ratio: float = 1.0

    def fit_data(self, data: ModelData, like: Fit | None) -> "OrthogonalFit":
        design, ratio = data.design, self.ratio
        require_numeric_response(design)
        centred = design.terms.intercept
        if len(design.names) != 1 + centred or any(design.levels) or design.terms.offsets:
            raise FormulaError('orthogonal fits a line in one numeric predictor, as in "y ~ x".')
        gram = data.reduce(lambda rows: rows.xy.gram(rows.weights))
        weight = gram[0, 0] if centred else math.inf
        means = gram[0, -2:] / weight
        (xx, xy), (_, yy) = gram[-2:, -2:] - np.outer(means, gram[0, -2:])
        gap = yy - ratio * xx
        separation = math.hypot(gap, 2 * ratio**0.5 * xy)  # of the scatter's two eigenvalues
        upright = gap >= 0 and abs(xy) <= 1e-13 * (xx * yy) ** 0.5
        if upright or xx <= 1e-13 * gram[-2, -2] or separation <= 1e-13 * (yy + ratio * xx):
            raise FitError(
                f"The best line is vertical or has no direction, since {design.names[-1]} does not "
                "vary with the response. Check ratio=, or swap the two sides."
            )
        slope = (gap + separation) / (2 * xy) if gap > 0 else 2 * ratio * xy / (separation - gap)
        beta = np.array([means[1] - slope * means[0], slope])[not centred :]

        def squares(rows: Rows) -> float:
            residuals = rows.xy.dense[-1] - rows.x.times(beta)
            return float(np.dot(residuals, np.asarray(product_of(residuals, rows.weights))))

        rss = float(yy - 2 * slope * xy + slope**2 * xx)
        if rss < 1e-4 * (gram[-1, -1] + slope**2 * gram[-2, -2]):  # too few digits are left
            rss = data.reduce(squares)
        signal, noise = separation / (ratio + slope**2), rss * ratio / (ratio + slope**2) ** 2
        spread = (signal + noise) ** -0.5  # the feet's sum of squares is the signal's and noise's
        root = np.array([[weight**-0.5, -means[0] * spread], [0.0, spread]])
        root = root[not centred :, not centred :]
        coef = design.unshifted(beta)
        coef[0] += design.shift[-1]
        sizes = gram.diagonal()[-2:] + design.shift[-2:] ** 2 * gram[0, 0]
        return OrthogonalFit(
            recipe=self,
            design=design,
            tally=data.tally,
            attached=data,
            coef=coef,
            basis=Basis.of_root(root, 1.0),
            rss=rss,
            exact=bool(rss <= (4 * EPSILON) ** 2 * (sizes @ [slope**2, 1.0])),
            beta=beta,
            noise_share=float(noise / signal),
        )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class OrthogonalFit(RegressionFit):
    """Residuals and `rss` are vertical. `basis` whitens the feet of the perpendiculars."""

    saved_as: ClassVar[str] = "orthogonal"
    title: ClassVar[str] = "Orthogonal regression"
    is_least_squares: ClassVar[bool] = False
    intervals: ClassVar[tuple[str, ...]] = ("exact", "wald")

    recipe: OrthogonalRecipe
    beta: Array  # for the shifted columns
    noise_share: float  # the scatter's smaller eigenvalue over the gap to the larger

    @property
    def terms(self) -> list[str]:
        return list(self.design.names)

    def predict_rows(self, rows: Rows) -> Array:
        return np.asarray(rows.x.times(self.beta) + self.design.shift[-1])

    def residuals(self, rows: Rows) -> Array:
        return np.asarray(rows.xy.dense[-1] - rows.x.times(self.beta))

    def linearize(self, rows: Rows) -> Local:
        slope, feet = self.beta[-1], rows.x.dense.copy()
        feet[-1] += self.residuals(rows) * slope / (self.recipe.ratio + slope**2)
        return super().linearize(rows)._replace(x=Matrix.of(feet))

    @lazy
    def _influence(self) -> Array:
        """`beta` by θ. Only the signal in the feet holds the slope, and not their noise."""
        root = self.basis.root.copy()
        root[:, -1] *= 1 + self.noise_share
        return root

    @lazy
    def contrasts(self) -> Array:
        return self.design.unshifted(self._influence)

    def mean_errors(self, x: Matrix) -> Array:
        return np.asarray(np.linalg.norm(x.times(self.covariance.spread(self._influence)), axis=0))

    def true_values(self, rows: Rows, predictor: Node) -> Array:
        """The feet, which unlike the observed values are independent of the residuals."""
        return np.asarray(self.linearize(rows).x.dense[-1])

    def statistics(self) -> dict[str, Any]:
        stats = super().statistics()
        ratio = self.recipe.ratio
        sigma_x = stats["sigma"] / math.hypot(ratio**0.5, self.beta[-1])
        own = {"ratio": ratio, "sigma_x": sigma_x, "sigma_y": sigma_x * ratio**0.5}
        return {key: stats[key] for key in ("rss", "mse", "sigma")} | own

    @property
    def _has_exact(self) -> bool:
        return self.covariance.method == "classical" and self.dispersion > 0

    def estimates(self, level: float, interval: str | None) -> Table:
        table = dict(super().estimates(level, interval))
        if interval == "exact" and self.covariance.method != "classical":
            raise HookeError('The exact interval assumes constant variance. Use se="classical".')
        if interval == "wald" or not self._has_exact:
            return table
        df = self.df_residual
        table["low"], table["high"] = self._ends(float(critical_value(level, df)))
        statistic = np.array([self._reach(j) for j in range(len(self.coef))])
        return table | {"statistic": statistic, "p_value": two_sided_p(statistic, df)}

    @property
    def _angle(self) -> tuple[float, float]:
        """The line's, where both errors are equal; and the sine of twice its error, for t = 1."""
        share = self.noise_share
        angle = math.atan(self.beta[-1] / self.recipe.ratio**0.5)
        return angle, 2 * math.sqrt(share * (1 + share) / self.df_residual)

    def _ends(self, t: float) -> Array:
        """(2, terms). The slope's are Creasy's (1956); the intercept adds the mean's own error."""
        angle, error = self._angle
        if t * error >= 1 or abs(angle) + (turn := math.asin(t * error) / 2) >= math.pi / 2:
            return np.outer([-np.inf, np.inf], np.ones(len(self.coef)))
        slopes = self.recipe.ratio**0.5 * np.tan([angle - turn, angle + turn])
        if len(self.coef) == 1:
            return np.asarray(slopes[:, None])
        moves = np.sort((slopes - self.coef[1]) * self.contrasts[0, 1] / self.contrasts[1, 1])
        margins = np.hypot(moves, t * self.dispersion**0.5 * self.contrasts[0, 0])
        return np.column_stack([self.coef[0] + margins * [-1, 1], slopes])

    def _reach(self, j: int) -> float:
        """The signed t at which this coefficient's interval first holds zero."""
        inside, outside = 1 / self._angle[1], 0.0
        for _ in range(100):
            low, high = self._ends(t := (inside + outside) / 2)[:, j]
            inside, outside = (t, outside) if low <= 0 <= high else (inside, t)
        return math.copysign(inside, self.coef[j])

    def describe(self) -> Sequence[text.Grid | text.Lines]:
        stats, response = self.stats, self.design.terms.response
        errors = (
            f"With a ratio of error variances of {stats['ratio']:.6g}, the errors' standard "
            f"deviations are {text.number(stats['sigma_y'])} in {response} and "
            f"{text.number(stats['sigma_x'])} in {self.terms[-1]}."
        )
        method = " The slope's interval is exact for normal errors." if self._has_exact else ""
        lines = [errors, *self.about_residuals(), self.about_errors() + method]
        if np.isinf(self.columns()["high"][-1]):
            lines.append("The data do not rule out a vertical line, so the intervals have no ends.")
        return [self.estimates_grid(), text.Lines(lines)]
