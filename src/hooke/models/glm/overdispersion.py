"""Whether counts vary more than a Poisson or binomial allows, and errors that allow for it."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hooke import text
from hooke.formula.design import Rows, is_pair
from hooke.inference.sandwich import Covariance
from hooke.numeric.arrays import Array
from hooke.numeric.matrix import product_of

if TYPE_CHECKING:
    from hooke.models.glm.fit import GeneralizedFit

_EVIDENCE, _WIDENING = 0.01, 1.1


class DispersionTest(NamedTuple):
    dispersion: float  # Pearson's chi-square over its degrees of freedom
    df: float
    p_value: float

    @property
    def matters(self) -> bool:
        return self.p_value < _EVIDENCE and self.dispersion > _WIDENING**2


def _has_variance(fit: "GeneralizedFit") -> bool:
    """Single outcomes, weighted or not, can have no variance but p(1 - p)."""
    if fit.family.name != "binomial":
        return fit.family.name == "poisson"
    response = fit.design.terms.response
    if fit.design.weighting.weights is None and not (response and is_pair(response)):
        return False
    return bool(
        fit.data.reduce(
            lambda rows: (rows.y * (1 - rows.y) if rows.trials is None else rows.trials > 1).sum()
        )
    )


def examine(fit: "GeneralizedFit") -> DispersionTest | None:
    """Pearson's statistic, against a scaled chi-square with the variance that it has under the fit.

    Small expected counts make that variance far more than the usual 2 a degree of freedom.
    """
    if not _has_variance(fit) or fit.df_residual < 1:
        return None
    from scipy.special import chdtrc

    family, separation = fit.family, fit.separation

    def work(rows: Rows) -> Array:
        variance = family.variance(fit.predict_rows(rows))
        prior = product_of(rows.precision, rows.trials)
        counts = np.ones(rows.size) if rows.counts is None else rows.counts
        if separation is not None:
            counts = counts * separation.overlap(rows)
        excess = 1 - 6 * variance if family.name == "binomial" else 1.0
        # A mean far too small to give any count here would otherwise swamp the sum.
        kurtosis = excess / np.maximum(product_of(variance, prior), 1 / fit.tally.n)
        return np.array([counts.sum(), np.dot(counts, 2 + kurtosis)])

    df = fit.df_residual
    if separation is None and fit.rss <= df * _WIDENING**2:
        return DispersionTest(fit.rss / df, df, np.nan)  # too slight to be worth a pass
    n, variance = fit.data.reduce(work)
    if (df := fit.df_overlap) < 1:
        return None
    scale = max(variance / n / 2, 1.0)
    return DispersionTest(fit.rss / df, df, float(chdtrc(df / scale, fit.rss / scale)))


def scaled_if_needed(fit: "GeneralizedFit") -> Covariance | None:
    test = fit.dispersion_test
    if test is None or not test.matters:
        return None
    note = (
        f"The counts are overdispersed: they vary {text.number(test.dispersion, 3)} times as much "
        f"as a {fit.family.kind.title} allows ({text.p_clause(test.p_value)}), which widens "
        f"every error {text.number(test.dispersion**0.5, 3)} times."
    )
    return Covariance("quasi", test.dispersion, np.full(len(fit.coef), test.df), notes=(note,))
