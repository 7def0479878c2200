"""The Cramér-Rao bound, from the curvature of the expected log-likelihood."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from hooke.errors import FitError
from hooke.models.likelihood.maximize import covariance_root, maximize
from hooke.models.likelihood.observations import Observations, Piece
from hooke.models.likelihood.problem import family_surface
from hooke.models.likelihood.stated import Stated
from hooke.numeric.arrays import Array

_MOST_NODES = 20_000


def _nodes(truth: Stated) -> Piece:
    """Points and weights that integrate smooth functions against the distribution."""
    frozen = truth.frozen
    if truth.discrete:
        low, high = frozen.ppf([1e-14, 1 - 1e-14])
        x = np.arange(low, high + 2, math.ceil((high + 2 - low) / _MOST_NODES))
        weights = frozen.pmf(x)
    else:  # the trapezoid rule on normal scores
        z = np.linspace(-8, 8, 321)
        x = np.where(z < 0, frozen.ppf(special.ndtr(z)), frozen.isf(special.ndtr(-z)))
        weights = np.exp(-(z**2) / 2)
    return Piece(x, weights / weights.sum())


def cramer_rao(truth: Stated, quantity: Callable[[Array], float], n: int) -> float:
    """The least variance of an unbiased estimate of `quantity(theta)`, with theta unknown.

    NaN where there is no such bound: off the named families, and where the support can move.
    """
    family, theta = truth.family, np.array(truth.theta)
    if family is None or family.name == "uniform":
        return math.nan
    nodes = _nodes(truth)
    nodes = nodes.where(family.support.allows(nodes.x) & (nodes.counts != 0))
    free = np.array([name != "trials" for name in family.names])
    with np.errstate(all="ignore"):
        surface = family_surface(Observations.of_piece(family, nodes), family.parameters)
        try:
            root = covariance_root(surface, maximize(surface, theta, free))
        except FitError:
            return math.nan
        slopes = [quantity(theta + move) - quantity(theta - move) for move in 1e-5 * root.T]
    return float(np.sum(np.square(slopes)) / 4e-10 / n)
