"""Many starts of one least-squares problem at once, by variable projection.

Arrays have a row for each start. The linear parameters are solved exactly, and the others take
Levenberg-Marquardt steps on Kaufman's Jacobian. Call it under np.errstate(all="ignore").
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hooke.numeric.arrays import Array, Mask

_CELLS = 40_000  # of one array, so that all stay in the cache
_DEPENDENT = 1e-9

Columns = Callable[[Array], Sequence[Any]]


class Starts(NamedTuple):
    values: Array  # (starts, parameters)
    rss: Array

    def best(self, count: int) -> "Starts":
        """The lowest that are finite, in order."""
        order = np.argsort(self.rss, kind="stable")[: min(count, np.isfinite(self.rss).sum())]
        return Starts(self.values[order], self.rss[order])


def joined(parts: Sequence[Starts]) -> Starts:
    return Starts(*map(np.concatenate, zip(*parts, strict=True)))


def _dot(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("...m,...m->...", left, right)[..., None])


@dataclass(frozen=True)
class Separable:
    basis: Columns  # the curve with its linear parameters at zero, then its slope by each of them
    slopes: Columns  # by each of the other parameters
    y: Array
    root_weights: Array
    linear: Mask
    low: Array
    high: Array

    def scored(self, values: Array) -> Starts:
        """Each start with its linear parameters solved."""
        at_once = max(_CELLS // len(self.y), 1)
        parts = range(0, len(values), at_once)
        return joined([self._projected(values[first : first + at_once])[0] for first in parts])

    def residuals(self, values: Array) -> Array:
        """The weighted residuals of one start."""
        return np.asarray(self._projected(values[None])[1][0])

    def refined(self, values: Array, steps: int) -> Starts:
        """Each start after some steps downhill."""
        (values, rss), residuals, units = self._projected(values)
        others = np.flatnonzero(~self.linear)
        # Every other start begins all but undamped, which suits strongly correlated parameters.
        damping = np.where(np.arange(len(values)) % 2, 1e-2, 1e-20)
        live = np.flatnonzero(np.isfinite(rss))
        for taken in range(steps):
            if not len(live):
                break
            step, hoped, least = self._steps(
                values[live], residuals[live], units[:, live], damping[live]
            )
            moved = values[live]
            moved[:, others] += step
            trial, trial_residuals, trial_units = self._projected(moved)
            better, gain = trial.rss < rss[live], rss[live] - trial.rss
            won = live[better]
            values[won], rss[won] = trial.values[better], trial.rss[better]
            residuals[won], units[:, won] = trial_residuals[better], trial_units[:, better]
            damping[live] = np.where(
                better, damping[live] / 8, np.maximum(damping[live] * 8, least)
            )
            settled = (hoped < 1e-7 * rss[live]) | (damping[live] > 1e5)
            # One that would not catch up with the best at many times its present pace is left.
            lagging = better & (taken > 8) & (rss[live] - 20 * steps * gain > rss.min())
            live = live[~(settled | lagging)]
        return Starts(values, rss)

    def _steps(
        self, values: Array, residuals: Array, units: Array, damping: Array
    ) -> tuple[Array, Array, Array]:
        """Damped steps, the gain of undamped ones, and the least damping that has an effect."""
        slopes = np.empty((np.count_nonzero(~self.linear), *residuals.shape))
        for column, slope in zip(slopes, self.slopes(values), strict=True):
            np.multiply(slope, self.root_weights, out=column)
        slopes[~np.isfinite(slopes)] = 0.0
        whole = np.sqrt(_dot(slopes, slopes))
        for unit in units:
            slopes -= _dot(slopes, unit) * unit
        norms = np.sqrt(_dot(slopes, slopes))
        norms[~((norms > 1e-12 * whole) & (norms < np.inf))] = np.inf
        scaled = np.nan_to_num(slopes / norms, copy=False, posinf=0.0, neginf=0.0)
        stacked = np.concatenate([scaled, [residuals]]).transpose(1, 2, 0)
        triangle = np.asarray(np.linalg.qr(stacked, mode="r"))
        left, singular, right = np.linalg.svd(triangle[..., :-1], full_matrices=False)
        along = np.einsum("bm,bmk->bk", triangle[..., -1], left) * (singular > 1e-12)
        shrunk = along * singular / (singular**2 + damping[:, None])
        step = np.einsum("bk,bkj->bj", shrunk, right) / norms[..., 0].T
        least = np.where(singular > 1e-12, singular, 1.0).min(axis=1) ** 2
        return step, np.sum(along**2, axis=1), least

    def _projected(self, values: Array) -> tuple[Starts, Array, Array]:
        """The starts, their residuals, and orthonormal columns that span the linear part."""
        values = np.clip(values, self.low, self.high)
        values[:, self.linear] = 0.0
        offset, *basis = self.basis(values)
        columns = np.empty((len(basis), len(values), len(self.y)))
        for column, slope in zip(columns, basis, strict=True):
            np.multiply(slope, self.root_weights, out=column)
        target = np.broadcast_to((self.y - offset) * self.root_weights, columns.shape[1:])
        low, high = self.low[self.linear, None, None], self.high[self.linear, None, None]
        held = np.broadcast_to(low == high, (*columns.shape[:2], 1))
        coef = np.where(held, low, 0.0)
        for _ in range(len(basis) + 1):  # one that passes its bound is held there
            if held.any():
                found = _regress(columns * ~held, target - np.sum(columns * (coef * held), axis=0))
            else:
                found = _regress(columns.copy(), target.copy())
            wanted, residuals, units = found
            wanted = np.where(held, coef, wanted)
            coef = np.clip(wanted, low, high)
            if not (outside := (wanted < low) | (wanted > high)).any():
                break
            held = held | outside
        values[:, self.linear] = coef[..., 0].T
        rss = _dot(residuals, residuals)[:, 0]
        rss[~(np.isfinite(rss) & np.isfinite(values).all(axis=1))] = np.inf
        return Starts(values, rss), residuals, units


def _regress(columns: Array, target: Array) -> tuple[Array, Array, Array]:
    """Modified Gram-Schmidt, in place. A dependent column gets the coefficient 0."""
    count = len(columns)
    triangle = np.zeros((count, count, len(target), 1))
    coef = np.zeros((count, len(target), 1))
    norms = np.sqrt(_dot(columns, columns))
    for j, column in enumerate(columns):
        length = np.sqrt(_dot(column, column)) if j else norms[0]
        triangle[j, j] = np.where(
            length > np.maximum(_DEPENDENT * norms[j], 1e-150), length, np.inf
        )
        column /= triangle[j, j]
        triangle[j, j + 1 :] = _dot(columns[j + 1 :], column)
        columns[j + 1 :] -= triangle[j, j + 1 :] * column
        coef[j] = _dot(target, column)
        target -= coef[j] * column
    for j in reversed(range(count)):
        coef[j] = (coef[j] - np.sum(triangle[j, j + 1 :] * coef[j + 1 :], axis=0)) / triangle[j, j]
    return coef, target, columns
