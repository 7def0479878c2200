"""Many refits of a distribution whose estimates are functions of a few moments."""

import numpy as np

from hooke.inference.fit import Fit
from hooke.lazy import lazy
from hooke.models.likelihood.fit import LikelihoodFit
from hooke.models.likelihood.observations import Observations, excess
from hooke.numeric.arrays import Array
from hooke.resampling.bootstrap.batched.base import Batched
from hooke.resampling.bootstrap.samplers import Draw, Preparation, Sweep

_LEAST_SPREAD = 1e-4  # of the data's variance; with less, sums about its mean lose digits


class Distributions(Batched):
    """Its moves are in the parameters' own units."""

    fit: LikelihoodFit

    def __init__(self, fit: LikelihoodFit, seen: Observations) -> None:
        self.fit, self.family, self.moments = fit, seen.family, seen.moments

    @classmethod
    def of(cls, fit: Fit) -> "Distributions | None":
        if not isinstance(fit, LikelihoodFit) or fit.is_posterior or fit.n_censored:
            return None
        family = fit.recipe.likelihood_family
        if family is None or family.information is None or not fit.free.all():
            return None
        return None if fit.problem.seen is None else cls(fit, fit.problem.seen)

    @lazy
    def preparation(self) -> Preparation:
        return Preparation(lambda rows: rows.y, 4)

    def coefficients(self, moves: Array) -> Array:
        return self.fit.coef + moves

    def _sums(self, own: Array, draw: Draw) -> Array:
        x, mean = own if draw.y is None else draw.y, self.moments.mean
        centred = (np.log(x) if self.family.on_logs else x) - mean
        gaps = excess(x / mean) if self.family.gaps else 0 * x
        summands = np.array([np.ones(x.shape), centred, centred**2, gaps])
        return np.asarray(summands.sum(2) if draw.counts is None else summands @ draw.counts.T)

    @np.errstate(all="ignore")
    def moves(self, sweep: Sweep, resamples: int) -> Array:
        family, own = self.family, self.moments
        n, *sums = sweep(self._sums, np.arange(resamples))
        drift, squares, gaps = np.divide(sums, n)
        means, variances = own.mean + drift, squares - drift**2
        gaps -= excess(means / own.mean) if family.gaps else 0.0
        found = np.full((resamples, len(self.fit.coef)), np.nan)
        for at in np.flatnonzero((variances > _LEAST_SPREAD * own.variance) & np.isfinite(gaps)):
            moments = own._replace(n=n[at], mean=means[at], variance=variances[at], gap=gaps[at])
            found[at] = family.start(Observations(family, moments, None), {})
        low, high = np.array([parameter.bounds for parameter in self.fit.ranges]).T
        found[~((low < found) & (found < high)).all(axis=1)] = np.nan
        return np.asarray(found - self.fit.coef)
