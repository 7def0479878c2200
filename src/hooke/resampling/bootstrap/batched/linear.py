"""Many refits of lm or glm at once.

A resample's normal equations are its weights times the rows' outer products, which for a batch is
one matrix product. Least squares takes one step from the fit, and a GLM a few. Where a factor has
many levels, most of those products are zero, and each resample takes its own cross-products.
"""

from typing import Any, NamedTuple

import numpy as np

from hooke.formula.design import Rows
from hooke.inference.fit import Fit
from hooke.inference.linear_predictor import LinearPredictorFit
from hooke.lazy import lazy
from hooke.models.glm.families import Family
from hooke.models.glm.fit import GeneralizedFit
from hooke.models.linear import LinearFit
from hooke.numeric.arrays import Array
from hooke.numeric.matrix import product_of
from hooke.resampling.bootstrap.batched.base import (
    MOST_CANCELLATION,
    NEWTON_STEP,
    SCORING_STEP,
    Regressions,
    Slopes,
)
from hooke.resampling.bootstrap.samplers import Draw, Preparation

_MOST_COLUMNS = 64  # past this, a refit's own cross-products are quicker than outer products
_MOST_CODED_COLUMNS, _CODED_ROWS = 300, 16_384


class _Piece(NamedTuple):
    """Some rows, at the fit."""

    z: Array  # (rank, rows): the whitened columns
    summands: Array  # one copy's information, as a packed triangle, and then its score
    outer: Array | None  # the information without its weight
    eta: Array
    y: Array
    prior: Array | None


def _slopes(family: Family, y: Array, eta: Array) -> tuple[Array, Array]:
    """The score and the working weight; NaN where the mean is impossible."""
    if family.is_canonical and family.link.unitless:  # no deviance is needed, and so no logarithm
        mean = family.mean(eta)
        return y - mean, family.variance(mean)
    deviance, score, weights = family.working(y, eta)
    return np.where(np.isfinite(deviance), score, np.nan), weights


class LinearPredictors(Regressions):
    fit: LinearPredictorFit

    def __init__(self, fit: LinearPredictorFit) -> None:
        self.fit, self.iterative, self.enough = fit, isinstance(fit, GeneralizedFit), np.inf
        if isinstance(fit, GeneralizedFit):
            step = NEWTON_STEP if fit.family.is_canonical else SCORING_STEP
            self.enough = step**2 * fit.dispersion

    @classmethod
    def of(cls, fit: Fit, gathered: bool) -> "LinearPredictors | None":
        if isinstance(fit, GeneralizedFit):
            if fit.recipe.firth or fit.separation or fit.family.name == "negative_binomial":
                return None
        elif not isinstance(fit, LinearFit):
            return None
        basis = fit.basis
        if not (basis.rank and basis.cancellation < MOST_CANCELLATION):
            return None
        if basis.rank <= _MOST_COLUMNS:
            return cls(fit)
        few_dense = len(fit.design.layout.dense_at) <= _MOST_COLUMNS
        coded = few_dense and basis.is_steady and basis.rank <= _MOST_CODED_COLUMNS
        return CodedPredictors(fit) if coded and gathered else None

    @lazy
    def preparation(self) -> Preparation:
        rank = self.fit.basis.rank
        return Preparation(self._piece, rank * (rank + 5) // 2 * (1 + self.iterative))

    def _piece(self, rows: Rows) -> _Piece:
        fit = self.fit
        z, local = rows.x.times(fit.basis.root), fit.linearize(rows)
        rank, at = len(z), 0
        summands = np.empty((rank * (rank + 3) // 2, rows.size))
        for j in range(rank):
            np.multiply(z[: j + 1], z[j], out=summands[at : (at := at + j + 1)])
        outer = summands[:at].copy() if self.iterative else None
        if local.weights is not None:
            summands[:at] *= local.weights
        np.multiply(z, local.scores(), out=summands[at:])
        eta = fit.linear_predictor(rows) if self.iterative else fit.predict_rows(rows)
        return _Piece(z, summands, outer, eta, rows.y, product_of(rows.precision, rows.trials))

    def predictions(self, rows: Rows, moves: Array) -> Array:
        fit = self.fit
        change = np.dot(moves, rows.x.times(fit.basis.root))
        if isinstance(fit, GeneralizedFit):
            return fit.family.mean(fit.linear_predictor(rows) + change)
        return np.asarray(fit.predict_rows(rows) + change)

    @np.errstate(all="ignore")
    def sums(self, piece: _Piece, draw: Draw, moves: Array | None) -> Array:
        fit, (counts, y) = self.fit, draw
        if counts is not None and moves is None:
            return np.asarray(np.dot(counts.astype(np.float64, copy=False), piece.summands.T))
        if not isinstance(fit, GeneralizedFit):
            assert y is not None
            scores = np.dot(np.asarray(product_of(y - piece.eta, piece.prior)), piece.z.T)
            information = piece.summands[: -len(piece.z)].sum(axis=1)
            return np.hstack([np.broadcast_to(information, (len(y), len(information))), scores])
        assert piece.outer is not None
        eta = np.zeros_like(y) if moves is None else np.dot(moves, piece.z)
        eta += piece.eta
        score, weights = _slopes(fit.family, piece.y if y is None else y, eta)
        prior = product_of(piece.prior, None if counts is None else counts.astype(np.float64))
        if prior is not None:
            score *= prior
            weights *= prior
        return np.hstack([np.dot(weights, piece.outer.T), np.dot(score, piece.z.T)])

    def slopes(self, rows: Rows, y: Array | None, moves: Array) -> Slopes:
        fit, y = self.fit, rows.y if y is None else y
        z = rows.x.times(fit.basis.root)
        prior = np.asarray(product_of(np.ones(rows.size), product_of(rows.precision, rows.trials)))
        if not isinstance(fit, GeneralizedFit):
            return Slopes(z, (y - fit.predict_rows(rows) - np.dot(moves, z)) * prior, prior)
        scores, weights = _slopes(fit.family, y, fit.linear_predictor(rows) + np.dot(moves, z))
        return Slopes(z, scores * prior, weights * prior + 1e-300)


class CodedPredictors(LinearPredictors):
    @lazy
    def preparation(self) -> Preparation:
        return Preparation(lambda rows: rows, self.fit.basis.rank**2, _CODED_ROWS)

    @np.errstate(all="ignore")
    def sums(self, piece: Any, draw: Draw, moves: Array | None) -> Array:
        fit, rows, root = self.fit, piece, self.fit.basis.root
        fitted = fit.linear_predictor(rows) if self.iterative else fit.predict_rows(rows)
        prior, lower, sums = (
            product_of(rows.precision, rows.trials),
            np.tril_indices(len(root.T)),
            [],
        )
        for at in range(max(len(part) for part in draw if part is not None)):
            y = rows.y if draw.y is None else draw.y[at]
            eta = fitted if moves is None else fitted + rows.x.times(root @ moves[at])
            if isinstance(fit, GeneralizedFit):
                score, weights = _slopes(fit.family, y, eta)
            else:
                score, weights = y - eta, np.ones(rows.size)
            share = product_of(prior, None if draw.counts is None else draw.counts[at] * 1.0)
            gram = rows.x.gram(product_of(weights, share), compiled=True)
            pull = rows.x.t_times(product_of(score, share))
            sums.append(np.append(np.dot(np.dot(root.T, gram), root)[lower], np.dot(pull, root)))
        return np.array(sums)
