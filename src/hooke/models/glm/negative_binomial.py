"""The negative binomial's alpha = 1 / theta, by maximum likelihood."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hooke.errors import FitError
from hooke.inference.profile import crossing
from hooke.models.glm.families import Family
from hooke.models.glm.likelihood import Likelihood, Observed, Passes
from hooke.models.glm.newton import Goal, Optimum
from hooke.numeric.arrays import Array

_MOST_ALPHA = 1e8


def _digamma_gap(x: Any) -> Any:
    """log x - ψ(x), by its series where the difference would lose digits."""
    from scipy.special import digamma

    r = 1 / (x * x)
    series = 0.5 / x + r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r / 240)))
    return series if np.min(x, initial=math.inf) > 30 else np.log(x) - digamma(x)


def alpha_sums(family: Family, block: Observed, coef: Array) -> Array:
    """The log-likelihood's slope by alpha, and about its variance."""
    y, mean, alpha = block.y, family.mean(block.predictor(coef)), family.alpha
    if alpha:
        theta = 1 / alpha
        t = (y - mean) / (theta + mean)
        logs = np.where(t > -0.5, np.log1p(t.clip(min=-0.5)), np.log((theta + y) / (theta + mean)))
        if (most := y.max(initial=0.0)) < len(y) / 2:  # whole counts repeat, and ψ is slow
            gaps = _digamma_gap(np.arange(most + 1) + theta)[y.astype(np.intp)]
        else:
            gaps = _digamma_gap(y + theta)
        slope = (t - logs + gaps - _digamma_gap(theta)) * theta**2
    else:
        slope = ((y - mean) ** 2 - y) / 2
    terms = np.array([slope, (mean / (1 + alpha * mean)) ** 2 / 2])
    return np.asarray(terms.sum(axis=1) if block.prior is None else np.dot(terms, block.prior))


def sums_at(likelihood: Likelihood, at: Array) -> Array:
    family, coef = likelihood.family, likelihood.spread(at)
    return np.asarray(likelihood.passes(lambda block: alpha_sums(family, block, coef)))


def with_best_alpha(poisson: Likelihood, found: Optimum, goal: Goal) -> tuple[Likelihood, Optimum]:
    """From the Poisson optimum, which stands if the counts vary no more than it allows."""
    slope, variance = sums_at(poisson, found.at)
    if not slope > 1e-8 * math.sqrt(variance):
        return poisson, found

    def excess(alpha: float) -> float:
        nonlocal found
        likelihood = poisson.with_alpha(alpha)
        found = likelihood.minimize(found.at, goal._replace(gain=1e-12, information=False))
        slope, variance = sums_at(likelihood, found.at)
        return float(-slope / math.sqrt(variance))

    first = slope / variance
    alpha = crossing(
        excess, -slope / math.sqrt(variance), first, _MOST_ALPHA, 1e-11 * min(first, 1)
    )
    if alpha is None:
        raise FitError("The counts are too dispersed for a negative binomial. Use quasipoisson.")
    best = poisson.with_alpha(alpha)
    return best, best.minimize(found.at, goal)


def theta_error(family: Family, passes: Passes, coef: Array) -> float:
    """From the log-likelihood's curvature in theta, with the means held."""
    if not family.alpha:
        return math.nan

    def slope(alpha: float) -> float:
        varied = replace(family, alpha=alpha)
        return float(passes(lambda block: alpha_sums(varied, block, coef))[0])

    alpha, step = family.alpha, 1e-4 * family.alpha
    curvature = (slope(alpha - step) - slope(alpha + step)) / (2 * step)
    return curvature**-0.5 / alpha**2 if curvature > 0 else math.nan
