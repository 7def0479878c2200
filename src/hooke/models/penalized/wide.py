"""Penalty paths of rows in memory: for more columns than cross-products suit, or for few rows.

The lasso is solved on a working set of columns, a stretch of penalties at a time, and one matrix
product then shows whether any other column should have entered. Ridge is solved in the span of the
rows, where there are no more coefficients than rows (Hastie and Tibshirani, 2004).
"""

import numpy as np

from hooke.errors import FitError
from hooke.formula.model_data import ModelData
from hooke.inference.folds import Folds
from hooke.models.glm.families import Family, Working
from hooke.models.penalized.deviances import LEAST_SQUARES, Chunk, Deviances, goal_from
from hooke.models.penalized.paths import (
    Paths,
    Trace,
    gaussian_path,
    largest_penalty,
    penalty_parts,
    scales_of,
)
from hooke.numeric.arrays import Array, Indices, Mask
from hooke.numeric.held_newton import follow_path
from hooke.numeric.many_newtons import ALL_ROWS, NO_MAXIMUM
from hooke.numeric.matrix import Matrix
from hooke.numeric.threads import ordered_map

_FEW_COLUMNS = 300  # up to this, a working set saves nothing
_STRETCH = 15
_NEAR = 0.95  # a column whose slope may reach this share of the penalty joins the working set
_MOST_WORKING = 6_000


class FromRows(Paths):
    def __init__(self, data: ModelData, plan: Folds | None, mix: float, family: Family) -> None:
        rows = (data if plan is None else plan.over(data)).gather("A fit with so many columns")
        self.chunk = chunk = Chunk.of(rows, family, data.design, plan)
        self.x, self.plan, self.mix, self.family = rows.x.toarray(), plan, mix, family
        ones, shift = chunk._replace(x=Matrix.of(self.x[:1])), data.design.shift
        constant = Deviances(family, plan, lambda work: work(ones))
        self.weights, self.null = constant.weights, constant.null(1)
        # Each row's share in each fold's fit, and last in the fit of all rows.
        self.shares = constant.trains[:, chunk.parts] * chunk.weights / constant.totals[:, None]
        xy = rows.xy.toarray()
        self.means, squares = self.shares @ xy.T, self.shares @ (xy * xy).T
        scales = np.array(
            [scales_of(*sums, shift) for sums in zip(self.means, squares, strict=True)]
        )
        self.fold_scales, self.spreads = scales[:, :-1].copy(), scales[:, -1]
        self.scales = self.fold_scales[ALL_ROWS]
        self.null_deviance = 2 * self.null.loss * self.weights.sum()
        if family == LEAST_SQUARES and self.spreads[ALL_ROWS] == np.inf:
            self.null_deviance = 0.0
        residuals = self._working(self.null.coef, self.x[:1]).score
        self.lengths = np.sqrt(np.einsum("jm,jm->j", self.x, self.x)) + 1e-300
        self.single = (self.x / self.lengths[:, None]).T.astype(np.float32, order="C")
        self.null_slopes = (self.shares * residuals) @ self.x.T
        self.largest = largest_penalty(self.null_slopes[ALL_ROWS], self.scales)

    def _working(self, coefs: Array, x: Array) -> Working:
        return self.family.working(self.chunk.y, np.dot(coefs, x) + self.chunk.offset)

    def trace(self, penalties: Array) -> Trace:
        def solve(fold: int) -> tuple[Array | None, Array]:
            coefs: Array | None
            spread = self.spreads[fold] if self.family == LEAST_SQUARES else 1.0
            l1s, l2s = penalty_parts(penalties, self.mix, spread)
            if len(self.x) <= _FEW_COLUMNS:
                coefs, losses = self._whole(fold, l1s, l2s)
            else:
                coefs, losses = self._lasso(fold, l1s, l2s) if self.mix else self._ridge(fold, l2s)
            if fold == ALL_ROWS:
                return coefs, losses @ self.chunk.weights
            held = self.chunk.parts == fold
            return None, losses[:, held] @ self.chunk.weights[held]

        solved = list(ordered_map(solve, [ALL_ROWS, *range(len(self.shares) - 1)]))
        losses, coefs = np.array([loss for _, loss in solved]).T, solved[0][0]
        assert coefs is not None
        return Trace(coefs, losses[:, 0], losses[:, 1:])

    def _solve(
        self, fold: int, x: Array, scales: Array, l1s: Array, l2s: Array, start: Array
    ) -> Array:
        """The path of one fold on the columns `x`."""
        if self.family == LEAST_SQUARES:
            shares = self.shares[fold]
            gram, linear = Matrix.of(x).gram(shares), np.dot(x, self.chunk.y * shares)
            return gaussian_path(gram, linear, scales, l1s, l2s, start)

        (_, y, _, offset, _), used = self.chunk, self.shares[fold] > 0
        known = np.array([y, self.shares[fold], offset, np.log(np.where(y > 0, y, 1.0))])
        x, known = (np.compress(used, values, axis=1) for values in (x, known))
        goal = goal_from(self.null, scales, 0.0, 0.0, rough=fold != ALL_ROWS)
        coefs, logistic = np.tile(start, (len(l1s), 1)), self.family.name == "binomial"
        limits = goal.negligible, goal.share, goal.rounding
        if not follow_path(x, known, logistic, scales, l1s, l2s, *limits, coefs):
            raise FitError(NO_MAXIMUM)
        return coefs

    def _whole(self, fold: int, l1s: Array, l2s: Array) -> tuple[Array, Array]:
        scales = self.fold_scales[fold]
        start = np.where(scales == 0, self.null.coef, 0.0)
        coefs = self._solve(fold, self.x, scales, l1s, l2s, start)
        return coefs, self._working(coefs, self.x).deviance

    def _lasso(self, fold: int, l1s: Array, l2s: Array) -> tuple[Array, Array]:
        """The coefficients, and each row's deviance, at each penalty."""
        x, scales, shares = self.x, self.fold_scales[fold], self.shares[fold]
        divisors = np.concatenate([[np.inf], scales[1:]])
        coefs, losses = np.zeros((len(l1s), len(x))), np.empty((len(l1s), x.shape[1]))
        start, kept = np.where(scales == 0, self.null.coef, 0.0), scales == 0
        # A column's pressure is its slope over its penalty; it enters at 1.
        pressure = np.abs(self.null_slopes[fold]) / divisors / l1s[:_STRETCH][-1]
        done = 0
        while done < len(l1s):
            stretch = slice(done, done + _STRETCH)
            at = np.flatnonzero(kept | _pressing(np.where(kept, 0.0, pressure), int(kept.sum())))
            if len(at) > _MOST_WORKING:
                raise FitError(
                    f"This needs more than {_MOST_WORKING:,} columns at once. "
                    "Raise the penalty or mix, or use hk.ridge."
                )
            some = x[at]
            solved = self._solve(fold, some, scales[at], l1s[stretch], l2s[stretch], start[at])
            coefs[stretch] = 0.0
            coefs[stretch, at] = solved
            losses[stretch], residuals, _ = self._working(solved, some)
            pulls = np.where(shares > 0, residuals, 0.0) * shares / l1s[stretch, None]
            ratios = self._slopes_over_penalty(pulls, divisors, at)
            wrong = np.abs(ratios).max(axis=1) > 1 + 1e-9
            right = int(np.argmax(wrong)) if wrong.any() else len(solved)
            start = coefs[done + max(right - 1, 0)].copy()
            kept = (scales == 0) | (start != 0)
            if wrong.any():
                pressure = np.abs(ratios[right:]).max(axis=0)
                kept[at] |= solved[right:].any(axis=0) if right else True
            else:
                pressure = np.abs(ratios[-1])
            pressure = np.maximum(
                pressure, np.abs(ratios[-1] + (ratios[-1] - ratios[0]) * right / len(solved))
            )
            done += right
        return coefs, losses

    def _slopes_over_penalty(self, pulls: Array, divisors: Array, working: Indices) -> Array:
        """In single precision, and again in double for any column which that leaves in doubt."""
        ratios: Array = np.dot(pulls.astype(np.float32), self.single) * (self.lengths / divisors)
        error = pulls.shape[1] * 2.0**-23 * np.linalg.norm(pulls, axis=1).max()
        doubtful = np.abs(ratios).max(axis=0) > 1 - error * self.lengths / divisors
        doubtful[working] = False
        ratios[:, doubtful] = np.dot(pulls, self.x[doubtful].T) / divisors[doubtful]
        ratios[:, working] = ratios[:, working].clip(-1, 1)
        return ratios

    def _ridge(self, fold: int, l2s: Array) -> tuple[Array | None, Array]:
        scales, means = self.fold_scales[fold, 1:], self.means[fold, 1:-1]
        used = self.shares[fold] > 0
        z = (self.x[1:] - means[:, None]) / scales[:, None]
        inner = np.dot(z.T, z)[used]
        values, vectors = np.linalg.eigh(inner[:, used])
        real = values > 1e-13 * values[-1]
        turn = vectors[:, real] / np.sqrt(values[real])  # z[:, used] @ turn is orthonormal
        x = np.vstack([self.x[:1], turn.T @ inner])
        start, unit = np.zeros(len(x)), np.ones(len(x))
        start[0], unit[0] = self.null.coef[0], 0.0
        solved = self._solve(fold, x, unit, 0 * l2s, l2s, start)
        losses = self._working(solved, x).deviance
        if fold != ALL_ROWS:
            return None, losses
        slopes = solved[:, 1:] @ turn.T @ z[:, used].T / scales
        return np.column_stack([solved[:, 0] - slopes @ means, slopes]), losses


def _pressing(pressure: Array, working: int) -> Mask:
    """The columns that are likely to enter, but not so many as to swamp the working set."""
    most = min(100 + working, len(pressure) - 1)
    chosen = np.zeros(len(pressure), dtype=bool)
    chosen[np.argpartition(-pressure, most)[:most]] = True
    return chosen & (pressure > _NEAR)
