"""Many refits of a smooth curve at once, by Gauss and Newton's method from the fit."""

import numpy as np

from hooke.formula.design import Rows
from hooke.inference.fit import Fit
from hooke.lazy import lazy
from hooke.models.curve.fit import CurveFit
from hooke.models.curve.law import FormulaLaw, Points
from hooke.numeric.arrays import Array
from hooke.numeric.matrix import product_of
from hooke.resampling.bootstrap.batched.base import SCORING_STEP, Regressions, Slopes
from hooke.resampling.bootstrap.samplers import Draw, Preparation, Sweep

_MOST_PARAMETERS = 12
_MOST_CONDITION = 1e5
_FARTHEST = 8  # standard errors; a refit that goes further may have left the fit's own valley


class Curves(Regressions):
    fit: CurveFit
    iterative = True

    def __init__(self, fit: CurveFit) -> None:
        self.fit, self.variance = fit, fit.rss / fit.tally.n
        self.enough = SCORING_STEP**2 * self.variance

    @classmethod
    def of(cls, fit: Fit) -> "Curves | None":
        if not isinstance(fit, CurveFit) or not isinstance(fit.law, FormulaLaw):
            return None
        irregular = (fit.law.rough | fit.on_bound | ~fit.basis.kept).any() or fit.exact
        if irregular or len(fit.values) > _MOST_PARAMETERS:
            return None
        root = fit.basis.root / np.linalg.norm(fit.basis.root, axis=1, keepdims=True)
        return cls(fit) if np.linalg.cond(root) < _MOST_CONDITION else None

    @lazy
    def preparation(self) -> Preparation:
        return Preparation(self._points, 3 * len(self.fit.values))

    def _points(self, rows: Rows) -> Points:
        return self.fit.law.points(self.fit.design, rows._replace(counts=None))

    @np.errstate(all="ignore")
    def predictions(self, rows: Rows, moves: Array) -> Array:
        inputs = self._points(rows._replace(precision=None)).inputs
        return np.full(
            (len(moves), rows.size), self.fit.law.curve(inputs, self.coefficients(moves))
        )

    def slopes(self, rows: Rows, y: Array | None, moves: Array) -> Slopes:
        return self._slopes(self._points(rows), y, moves)

    def _slopes(self, points: Points, y: Array | None, moves: Array) -> Slopes:
        curve, *slopes = self.fit.law.with_slopes(points.inputs, self.coefficients(moves), "all")
        jacobian = np.empty((len(moves), len(slopes), len(points.y)))
        for j, slope in enumerate(slopes):
            jacobian[:, j] = slope
        jacobian[np.isnan(jacobian)] = 0.0  # 0 × inf, at a limit such as dose 0
        weights = points.weighted(np.ones(len(points.y))) ** 2
        residuals = (points.y if y is None else y) - curve
        return Slopes(self.fit.basis.root.T @ jacobian, residuals * weights, weights)

    @np.errstate(all="ignore")
    def sums(self, piece: Points, draw: Draw, moves: Array | None) -> Array:
        rank = len(self.fit.values)
        z, scores, weights = self._slopes(
            piece, draw.y, np.zeros((1, rank)) if moves is None else moves
        )
        weights, scores = (np.atleast_2d(product_of(v, draw.counts)) for v in (weights, scores))
        information = ((z * weights[:, None]) @ z.swapaxes(1, 2))[:, *np.tril_indices(rank)]
        information = np.broadcast_to(information, (len(scores), information.shape[1]))
        return np.hstack([information, (z @ scores[..., None])[..., 0]])

    def moves(self, sweep: Sweep, resamples: int) -> Array:
        fit, moves = self.fit, super().moves(sweep, resamples)
        values, (low, high) = self.coefficients(moves), fit.recipe.limits(fit.parameters)
        crossed = (np.sign(values) != np.sign(fit.values)) & ~fit.law.linear
        strayed = np.abs(moves) > _FARTHEST * self.variance**0.5
        moves[(crossed | strayed | (values <= low) | (values >= high)).any(axis=1)] = np.nan
        return moves
