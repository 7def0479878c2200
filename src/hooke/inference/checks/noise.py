"""Residuals that are unequal in spread, serially dependent, or far from normal."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hooke import text
from hooke.formula.design import Rows
from hooke.formula.tree import call
from hooke.inference.checks.shape import Shape
from hooke.inference.regression import RegressionFit
from hooke.inference.result import Finding
from hooke.inference.reweighting import has_room_for_weights
from hooke.inference.sandwich import Linearization
from hooke.inference.spread import examine_spread
from hooke.numeric.arrays import Array

_SPREAD_MATTERS = 0.04  # of the variation in |residual|: a spread that varies by about half
_CORRELATION_MATTERS = 0.2  # which makes a mean's error 22% too small
_SKEW_MATTERS, _HEAVY_MATTERS, _LIGHT_MATTERS = 0.8, 2.0, -1.0
_FEWEST_TO_TELL = 50  # with fewer rows, a stray one and a skew look alike
_MOST_RANKED = 5_000  # beyond this many rows, a size that matters is evidence enough


def variance_finding(fit: RegressionFit, shape: Shape) -> list[Finding]:
    model, formula, amended = shape.model, shape.formula, bool(shape.findings)
    test = examine_spread(model) if amended else fit.spread_test
    matters = test.share > _SPREAD_MATTERS or (not amended and fit.robust_if_needed is not None)
    if not ((test.trend or test.outward) and matters):
        return []
    p = text.p_clause(min(test.p_trend, test.p_outward))
    message = f"The residuals' variance is unequal: it depends on the predictors ({p})."
    weighting = fit.design.weighting
    weighted = weighting.weights or weighting.sigma or fit.data.source.has("estimate")
    if weighted or not (fit.is_least_squares and has_room_for_weights(model)):
        message += " Robust errors allow for that."
        remedy = fit.recipe.call(formula, se=None if weighting.cluster else "robust")
        if remedy == fit.recipe.call():  # it has them already
            remedy = f"hk.bootstrap({remedy})"
    else:
        message += " Weighting each row by its estimated precision sharpens the estimates."
        remedy = fit.recipe.call(formula, weights="estimate")
    return [Finding("unequal_variance", message, remedy)]


@dataclass(frozen=True)
class Residuals:
    """Sums over residuals in row order, in units of their standard deviation."""

    powers: Array  # the count, then the sums of the first four powers
    tails: Array  # how many lie below and above a 95% interval
    lagged: float
    first: float
    last: float
    lowest_response: float
    values: Array  # all of them, if they are few

    def __add__(self, other: "Residuals") -> "Residuals":
        powers = self.powers + other.powers
        few = powers[0] <= _MOST_RANKED
        return Residuals(
            powers,
            self.tails + other.tails,
            self.lagged + self.last * other.first + other.lagged,
            self.first,
            other.last,
            min(self.lowest_response, other.lowest_response),
            np.concatenate([self.values, other.values]) if few else np.empty(0),
        )


def residual_summer(model: Linearization) -> Callable[[Rows], Residuals]:
    """A step of a pass."""
    unit, few = model.dispersion**0.5, model.data.tally.n <= _MOST_RANKED

    def work(rows: Rows) -> Residuals:
        r = model.linearize(rows).residuals / unit
        counts, square = np.ones(rows.size) if rows.counts is None else rows.counts, r * r
        return Residuals(
            np.array(
                [counts.sum(), *(np.dot(counts, v) for v in (r, square, square * r, square**2))]
            ),
            np.array([np.dot(counts, r < -1.96), np.dot(counts, r > 1.96)]),
            float(np.dot(r[1:], r[:-1])),
            r[0],
            r[-1],
            float(rows.y.min()),
            np.repeat(r, counts.astype(np.intp)) if few else np.empty(0),
        )

    return work


def residual_findings(
    fit: RegressionFit, sums: Residuals, shape: Shape, unequal: bool, outliers: int
) -> list[Finding]:
    """Unequal variance explains heavy tails, and a stray row or two a skew, so those go unsaid."""
    if fit.tally.n < 8 or not sums.powers[2] > 0:
        return []
    if shape.findings:  # which may be all there is to the dependence
        return _serial(fit, sums) and _serial(fit, fit.data.reduce(residual_summer(shape.model)))
    if not fit.has_normal_noise:
        return _serial(fit, sums)
    rest = sums.values[np.argsort(-np.abs(sums.values))[outliers:]]
    if (
        0 < outliers <= 2
        and len(rest) >= _FEWEST_TO_TELL
        and not _form(np.vander(rest, 5, True).sum(axis=0))[0]
    ):
        return _serial(fit, sums)
    return _serial(fit, sums) + _not_normal(fit, sums, unequal)


def _serial(fit: RegressionFit, sums: Residuals) -> list[Finding]:
    if fit.tally.n != fit.tally.n_rows or fit.design.weighting.cluster is not None:
        return []
    n, total, squares = sums.powers[:3]
    correlation = (sums.lagged - total**2 / n) / max(squares - total**2 / n, 1e-9 * squares)
    # Independent errors leave residuals with a correlation between -rank / n and about -1 / n.
    positive = (correlation + 1 / n) * (fit.df_residual + 3) ** 0.5 > 2.4
    negative = (correlation + fit.basis.rank / n) * n**0.5 < -3.0
    if abs(correlation) < _CORRELATION_MATTERS or not (positive or negative):
        return []
    message = (
        f"Each residual is correlated with the one before it (r = {correlation:.2f}). If the rows "
        "are in order of time or place, they are not independent and the standard errors are "
        "unreliable. Rows that are merely sorted by the response look the same."
    )
    return [
        Finding("serial_dependence", message, f'hk.bootstrap({fit.recipe.call()}, scheme="blocks")')
    ]


def _form(powers: Array) -> tuple[str, float]:
    """How values with these power sums are far from normal, if they are; and their skewness."""
    _, mean, second, third, fourth = powers / powers[0]
    variance = second - mean**2
    if not variance > 1e-6 * second:
        return "", 0.0
    skew = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    excess = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    if abs(skew) > _SKEW_MATTERS:
        return f"are skewed to the {'right' if skew > 0 else 'left'} (skewness {skew:.1f})", skew
    if _LIGHT_MATTERS < excess < _HEAVY_MATTERS:
        return "", skew
    return f"have {'heavy' if excess > 0 else 'light'} tails (excess kurtosis {excess:.1f})", skew


def _not_normal(fit: RegressionFit, sums: Residuals, unequal: bool) -> list[Finding]:
    form, skew = _form(sums.powers)
    if not form or (unequal and abs(skew) < 1.5 * _SKEW_MATTERS):
        return []
    if len(sums.values) and _shapiro_francia_p(sums.values) > 0.008:
        return []
    below, above = sums.tails / sums.powers[0]
    message = (
        f"The residuals are far from normal: they {form}. Prediction intervals are unreliable; "
        f"{below:.1%} of rows lie below a 95% one and {above:.1%} above it."
    )
    terms, remedy = fit.design.terms, f"hk.bootstrap({fit.recipe.call()})"
    plain = (
        fit.is_linear and fit.is_least_squares and not (fit.dispersion_is_known or terms.offsets)
    )
    positive = skew > _SKEW_MATTERS and sums.lowest_response > 0
    if plain and positive and terms.response is not None and terms.response.op == "name":
        logged = replace(terms, response=call("log", terms.response))
        remedy = fit.recipe.call(logged.formula(terms.terms))
    return [Finding("not_normal", message, remedy)]


def _shapiro_francia_p(values: Array) -> float:
    """By Royston's (1993) normal approximation to log(1 - W')."""
    from scipy import special

    n = len(values)
    scores = special.ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    misfit = max(1 - np.corrcoef(np.sort(values), scores)[0, 1] ** 2, 1e-300)
    u = np.log(n)
    mean, sd = -1.2725 + 1.0521 * (np.log(u) - u), 1.0308 - 0.26758 * (np.log(u) + 2 / u)
    return float(special.ndtr((mean - np.log(misfit)) / sd))
