"""New responses from a fit: its own residuals rearranged, or draws from its distribution."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hooke.errors import HookeError
from hooke.formula.design import Rows
from hooke.inference.fit import Fit
from hooke.inference.regression import RegressionFit
from hooke.inference.sandwich import SATURATED
from hooke.inference.tuned import TunedFit
from hooke.models.glm.families import Family
from hooke.models.likelihood.fit import LikelihoodFit
from hooke.models.local.base import LocalFit
from hooke.numeric import random
from hooke.numeric.arrays import Array
from hooke.numeric.matrix import product_of
from hooke.numeric.random import Bits
from hooke.resampling.bootstrap.units import Units

_FEW_SIGNS = 12  # fewer units than this have too few patterns of signs
_WEBB = np.sqrt([0.5, 1.0, 1.5] * 2) * np.repeat([-1, 1], 3)


class Responses(NamedTuple):
    about: str
    make: Callable[[Bits], Array]  # (keys, rows), on the scale of `rows.y`


def _family(fit: Fit) -> Family | None:
    """The distribution of a regression's response; None if it is not a regression."""
    if isinstance(family := getattr(fit, "family", None), Family):
        return family
    if isinstance(fit, LocalFit) and fit.classes is not None:
        return Family.named("binomial") if len(fit.classes) == 2 else None
    additive = isinstance(fit, TunedFit) or getattr(fit, "is_least_squares", False)
    return Family.named("gaussian") if additive else None


def _residuals(fit: Fit, rows: Rows, roots: Array, leverage: bool) -> Array:
    """In units of equal variance, and enlarged by as much as fitting shrank them."""
    if isinstance(fit, RegressionFit):
        residuals = fit.residuals(rows) * roots
        if not leverage:
            return residuals
        slack = 1 - fit.linearization().leverage(fit.linearize(rows))
        return np.asarray(residuals / np.sqrt(np.where(slack < SATURATED, np.inf, slack)))
    assert isinstance(fit, TunedFit)
    residuals = (rows.y - fit.predict_rows(rows)) * roots
    training = np.dot(residuals, residuals) / np.dot(roots, roots)
    held_out = fit.candidates.held_out[fit.candidates.chosen]
    used = int(np.count_nonzero(getattr(fit, "coef", ())))
    if not training > 1e-20 * held_out and held_out > 0:
        raise HookeError('The fit passes through every row, and leaves no residuals. Use "rows".')
    # The noise's variance is about the geometric mean of the training and held-out errors.
    known = held_out > training > 0
    growth = (held_out / training) ** 0.5 if known else rows.size / max(rows.size - used, 1)
    return np.asarray(residuals * growth**0.5)


def responses(fit: Fit, rows: Rows, scheme: str, units: Units) -> Responses:
    """`rows` stand once each."""
    family = _family(fit)
    if scheme == "parametric" and isinstance(fit, LikelihoodFit):
        return _simulated(_from_distribution(fit, rows))
    if family is None or (scheme != "parametric" and family.name != "gaussian"):
        simulates = family is not None or isinstance(fit, LikelihoodFit)
        raise HookeError(
            f"scheme={scheme!r} has no meaning for this fit, whose response is not a curve plus "
            f"noise. Use 'rows'{' or ' + repr('parametric') if simulates else ''}."
        )
    saturated = isinstance(fit, RegressionFit) and fit.df_residual <= 0
    if saturated and not (scheme == "parametric" and getattr(fit, "dispersion_is_known", False)):
        raise HookeError("The fit has as many coefficients as rows, so its noise is unknown.")
    fitted = fit.predict_rows(rows)
    roots = np.ones(rows.size) if rows.precision is None else np.sqrt(rows.precision)
    if scheme == "parametric":
        dispersion, prior = getattr(fit, "dispersion", 1.0), product_of(rows.precision, rows.trials)
        if isinstance(fit, TunedFit) and family.name == "gaussian":
            dispersion = float(np.mean(_residuals(fit, rows, roots, True) ** 2))
        return _simulated(lambda rng: family.simulate(rng, fitted, prior, dispersion))
    residuals = _residuals(fit, rows, roots, leverage=not units.clustered)
    if scheme == "wild":
        return _wild(fitted, residuals / roots, units)
    if isinstance(fit, RegressionFit):  # a row that is fitted exactly says nothing of the noise
        exact = 1 - fit.linearization().leverage(fit.linearize(rows)) < SATURATED
        residuals *= (rows.size / max(rows.size - exact.sum(), 1)) ** 0.5
    residuals -= (np.bincount(units.strata, residuals) / np.bincount(units.strata))[units.strata]

    def make(keys: Bits) -> Array:
        drawn = np.array([residuals.take(units.rows(one)) for one in units.draw(keys)])
        if rows.precision is not None:
            drawn /= roots
        drawn += fitted
        return drawn

    return Responses(units.about.replace(" row", " residual"), make)


def _wild(fitted: Array, residuals: Array, units: Units) -> Responses:
    """Rademacher's signs, or Webb's six values where the units are few."""
    size = units.size
    if units.clustered:
        residuals = residuals * (size / (size - 1)) ** 0.5

    def make(keys: Bits) -> Array:
        if size < _FEW_SIGNS:
            factors = _WEBB[random.integers(keys[:, None], np.arange(size), len(_WEBB))]
        else:
            factors = 1 - 2 * random.coins(keys, size).view(np.int8)
        made: Array = (factors if units.of_row is None else factors[:, units.of_row]) * residuals
        made += fitted
        return made

    whose = f"each of {size:,} clusters' residuals" if units.clustered else "each residual"
    return Responses(f"with a random sign for {whose} (wild)", make)


def _simulated(draw: Callable[[np.random.Generator], Array]) -> Responses:
    def make(keys: Bits) -> Array:
        return np.array([draw(random.generator(key)) for key in keys], dtype=np.float64)

    return Responses("simulated from the fit (parametric)", make)


def _from_distribution(fit: LikelihoodFit, rows: Rows) -> Callable[[np.random.Generator], Array]:
    if fit.recipe.signature is not None or fit.n_censored:
        unknown = "how values come to be censored" if fit.n_censored else "how to draw from it"
        raise HookeError(f"The likelihood does not say {unknown}, so use scheme='rows'.")
    if (trials := fit.recipe.reader(rows).trials) is not None:
        chance = next(value for name, value in fit.parameters.items() if name != "trials")
        return lambda rng: rng.binomial(trials.astype(np.int64), chance).astype(np.float64)
    distribution = fit.distribution
    return lambda rng: distribution.rvs(size=rows.size, random_state=rng)
