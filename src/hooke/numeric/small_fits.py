"""Many small least-squares problems side by side, by modified Gram-Schmidt.

Arrays have the rows of all problems, or else the problems, along their last axis.
Call it under np.errstate(all="ignore"): an unsound problem fills its own places with nonsense.
"""

from typing import NamedTuple

import numpy as np

from hooke.lazy import lazy
from hooke.numeric.arrays import Array, Indices, Mask

# A fit's relative error is about eps times its columns' cancellation.
_MOST_CANCELLATION, _MOST_IN_RESPONSE = 1e3, 1e4
_LEAST_VARIATION = 1e-8  # beside a column's size; less may be only rounding
_MOST_LEVERAGE = 0.9999


class Spread(NamedTuple):
    """The sums of squares from which inference/spread.py tests for unequal variance."""

    total: Array
    trend: Array
    trend_df: Array
    outward: Array


class SmallFits:
    """The last row of `xy`, which is overwritten, on the others, within runs of `sizes` above 0."""

    def __init__(self, xy: Array, sizes: Indices, intercept: bool) -> None:
        self.sizes, self._starts = sizes, np.cumsum(sizes) - sizes
        p = len(xy) - 1
        self.q, self.residuals = xy[:p], xy[p]
        r = np.zeros((p + 1, p + 1, len(sizes)))
        for j, column in enumerate(xy):
            for k in [0] * (j > 0) + list(range(j)):  # the first twice: a mean may dwarf the rest
                amount = self._sums(xy[k] * column)
                column -= self._each(amount) * xy[k]
                r[k, j] += amount
            r[j, j] = np.sqrt(self._sums(column * column))
            if j < p:
                column /= self._each(r[j, j])
        left, whole = np.einsum("jjg->jg", r), np.linalg.norm(r, axis=0)
        centred = np.linalg.norm(r[1:], axis=0) if intercept else whole
        self._inverse = _inverse(r[:p, :p])
        self.coef = np.einsum("kjg,jg->kg", self._inverse, r[:p, p])
        self.rss, self.tss = left[p] ** 2, centred[p] ** 2
        self.sound: Mask = (
            (sizes >= p + 4)
            & (left > _LEAST_VARIATION * whole).all(axis=0)
            & (np.abs(self._inverse) * centred[:p, None] < _MOST_CANCELLATION).all(axis=(0, 1))
            & (left[p] * _MOST_IN_RESPONSE > centred[p])
        )

    def _sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self._starts, axis=-1)

    def _each(self, values: Array) -> Array:
        return values.repeat(self.sizes, axis=-1)

    @lazy
    def _leverage(self) -> Array:
        """NaN where a row all but fixes a coefficient, which spoils what is summed from it."""
        leverage = np.einsum("jm,jm->m", self.q, self.q)
        return np.where(leverage > _MOST_LEVERAGE, np.nan, leverage)

    def variances(self) -> Array:
        """Of the coefficients, for a dispersion of 1."""
        return np.asarray(np.sum(self._inverse**2, axis=1))

    def white_variances(self, power: int) -> Array:
        """The diagonal of White's covariance, with squared residuals over (1 - leverage)^power."""
        squares = self.residuals**2 / (1 - self._leverage) ** power + 0 * self._leverage
        pulls = (
            np.einsum("jm,jm->m", self._each(row[k:]), self.q[k:])
            for k, row in enumerate(self._inverse)
        )
        return np.array([self._sums(pull * pull * squares) for pull in pulls])

    def spread(self) -> Spread:
        n, leverage = self.sizes, self._leverage
        sizes, distances = np.abs(self.residuals) / np.sqrt(1 - leverage), np.sqrt(leverage)
        for values in (sizes, distances):
            values -= self._each(self._sums(values) / n)
        along, constant = self._sums(self.q * sizes), self._sums(self.q)
        outside = n - np.sum(constant**2, axis=0)
        beside = outside > 1e-8 * n  # the constant is not among the columns
        added = np.where(beside, np.sum(along * constant, axis=0) ** 2 / outside, 0.0)
        rise, squares = self._sums(sizes * distances).clip(min=0.0), self._sums(distances**2)
        return Spread(
            self._sums(sizes * sizes),
            np.sum(along**2, axis=0) + added,
            len(self.q) - 1.0 + beside,
            np.where(squares > 0, rise**2 / squares, 0.0),
        )


def _inverse(r: Array) -> Array:
    """Of upper triangles."""
    inverse = np.zeros_like(r)
    for k in reversed(range(len(r))):
        inverse[k] = -np.einsum("mg,mjg->jg", r[k, k + 1 :], inverse[k + 1 :])
        inverse[k, k] = 1.0
        inverse[k] /= r[k, k]
    return inverse
