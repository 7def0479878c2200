"""Many refits of lm or glm at once.

In the fit's whitened coordinates a resample's information is near the identity, so its normal
equations are safe to form. They are its weights times the rows' outer products, which for a batch
of resamples is one matrix product. Least squares takes one step from the fit, and a GLM a few.
"""

from dataclasses import dataclass
from typing import NamedTuple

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
from hooke.resampling.bootstrap.samplers import Draw, Preparation, Sweep

_MOST_COLUMNS = 64  # past this, a refit's own cross-products are quicker than outer products
_MOST_CANCELLATION = 1e6
_LEAST_PIVOT = 1e-4  # a resample with less information in some direction may have lost a level
_MOST_STEPS = 25
# A last step's length in standard errors. Newton's method squares it; Fisher's scoring does not.
_NEWTON_STEP, _SCORING_STEP = 1e-4, 1e-8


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


@dataclass(frozen=True, eq=False)
class Batched:
    fit: LinearPredictorFit

    @classmethod
    def of(cls, fit: Fit) -> "Batched | None":
        """None for a fit that must be refitted one resample at a time."""
        if isinstance(fit, GeneralizedFit):
            if fit.recipe.firth or fit.separation or fit.family.name == "negative_binomial":
                return None
        elif not isinstance(fit, LinearFit):
            return None
        basis = fit.basis
        sound = 0 < basis.rank <= _MOST_COLUMNS and basis.cancellation < _MOST_CANCELLATION
        return cls(fit) if sound else None

    @property
    def iterative(self) -> bool:
        return isinstance(self.fit, GeneralizedFit)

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
    def _sums(self, piece: _Piece, draw: Draw, moves: Array | None) -> Array:
        """Each resample's information and score; at the fit, if there are no `moves`."""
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

    def moves(self, sweep: Sweep, resamples: int) -> Array:
        """Each refit less the fit, in whitened coordinates; NaN if it needs a careful refit."""
        from hooke.numeric.recounted import solve_packed

        fit, rank = self.fit, self.fit.basis.rank
        moves, active = np.zeros((resamples, rank)), np.arange(resamples)
        enough = np.inf
        if isinstance(fit, GeneralizedFit):
            enough = (_NEWTON_STEP if fit.family.is_canonical else _SCORING_STEP) ** 2
            enough *= fit.dispersion
        for taken in range(_MOST_STEPS):
            here = moves[active] if taken else None
            sums = sweep(lambda piece, draw, at=here: self._sums(piece, draw, at), active)  # type: ignore[misc]
            steps, solved = sums[:, -rank:].copy(), np.empty(len(active), dtype=bool)
            solve_packed(sums[:, :-rank].copy(), steps, _LEAST_PIVOT, solved)
            steps[~solved] = np.nan
            moves[active] += steps
            active = active[~(np.einsum("bj,bj->b", steps, steps) <= enough) & solved]
            if not len(active):
                break
        moves[active] = np.nan
        return moves
