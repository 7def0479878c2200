"""What the solvers of a penalty path share."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from hooke.errors import DataError, FitError
from hooke.numeric.active_set import solve_path
from hooke.numeric.arrays import Array


class Trace(NamedTuple):
    """A row for each penalty."""

    coefs: Array  # of the shifted columns, fitted to all rows
    training: Array  # the summed deviance of all rows
    held_out: Array  # (penalties, folds): the summed deviance of each fold's held-out rows

    def then(self, later: "Trace") -> "Trace":
        return Trace(*map(np.concatenate, zip(self, later, strict=True)))


class Paths(ABC):
    """The fits of all rows, and of each fold's training rows, at any penalties."""

    weights: Array  # the total of each part of the plan; one part if there is no plan
    null_deviance: float
    largest: float  # the least lasso penalty that leaves every coefficient zero
    scales: Array  # of all rows

    @abstractmethod
    def trace(self, penalties: Array) -> Trace:
        """`penalties` fall."""


def scales_of(sums: Array, squares: Array, shift: Array) -> Array:
    """Each column's standard deviation, from its weighted sums; the first column is the constant.

    The constant's is zero, which leaves it free. A column that does not vary has infinity.
    """
    if np.any((squares < 1e-280) & (squares > 0)):
        raise DataError("Some values are too small to square. Change their units.")
    means, mean_squares = sums / sums[0], squares / sums[0]
    variances = mean_squares - means**2
    rounding = 1e-13 * mean_squares + (1e-15 * (means + shift)) ** 2
    scales = np.sqrt(np.where(variances > rounding, variances, np.inf))
    scales[0] = 0.0
    return scales


def largest_penalty(slope: Array, scales: Array) -> float:
    """From the slope of the loss at the fit with only an intercept."""
    # Rounded up, so that rounding lets no coefficient in.
    return float(np.max(np.abs(slope[1:]) / scales[1:])) * (1 + 1e-11)


def penalty_parts(penalties: Array, mix: float, spread: float) -> tuple[Array, Array]:
    """l1 and l2. `spread` is from `scales_of` for a Gaussian response, and otherwise 1."""
    return penalties * mix, penalties * (1 - mix) / (spread if spread < np.inf else 1.0)


def gaussian_path(
    gram: Array, linear: Array, scales: Array, l1s: Array, l2s: Array, start: Array | float = 0.0
) -> Array:
    """(penalties, columns): the solutions. For ridge, one eigendecomposition serves them all."""
    coefs = np.zeros((len(l1s), len(linear)))
    if l1s.any():
        coefs[0] = start
        if not solve_path(np.ascontiguousarray(gram), linear, scales, l1s, l2s, coefs):
            raise FitError("The columns are too nearly collinear for so small a penalty. Raise it.")
        return coefs
    at = np.flatnonzero(scales < np.inf)[1:]
    means, own = gram[0, at] / gram[0, 0], scales[at]
    centred = gram[np.ix_(at, at)] - np.outer(means, gram[0, at])
    values, vectors = np.linalg.eigh(centred / np.outer(own, own))
    along = (linear[at] - means * linear[0]) / own @ vectors
    values[values < 1e-14 * values.max(initial=0.0)] = np.inf  # only rounding lies that way
    coefs[:, at] = along / (values + l2s[:, None]) @ vectors.T / own
    coefs[:, 0] = linear[0] / gram[0, 0] - coefs[:, at] @ means
    return coefs
