"""What batched refits share.

In the fit's whitened coordinates a resample's information is near the identity, so its normal
equations are safe to form.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from hooke.formula.design import Rows
from hooke.inference.parametric import ParametricFit
from hooke.numeric.arrays import Array
from hooke.resampling.bootstrap.influence import spread_of_moves, unit_scores
from hooke.resampling.bootstrap.samplers import Draw, Preparation, Sweep
from hooke.resampling.bootstrap.units import Units

MOST_CANCELLATION = 1e6
# A last step's length in standard errors. Newton's method squares it; Fisher's scoring does not.
NEWTON_STEP, SCORING_STEP = 1e-4, 1e-8
_LEAST_PIVOT = 1e-4  # a resample with less information in some direction may have lost a level
_MOST_STEPS = 25


class Batched(ABC):
    """A refit is a row of `moves` away from the fit, which is NaN if it needs the plain loop."""

    fit: ParametricFit
    iterative = False

    @property
    @abstractmethod
    def preparation(self) -> Preparation: ...

    @abstractmethod
    def moves(self, sweep: Sweep, resamples: int) -> Array: ...

    @abstractmethod
    def coefficients(self, moves: Array) -> Array: ...


class Slopes(NamedTuple):
    """One copy of each row, at each refit. Arrays may lack the refits' axis."""

    z: Array  # (refits, rank, rows): whitened derivatives
    scores: Array  # (refits, rows)
    weights: Array


class Regressions(Batched):
    """Refits by Newton's method, whose moves are in whitened coordinates."""

    enough: float  # the squared length of a step that ends the search

    @abstractmethod
    def predictions(self, rows: Rows, moves: Array) -> Array: ...

    @abstractmethod
    def sums(self, piece: Any, draw: Draw, moves: Array | None) -> Array:
        """Each resample's packed information, then its score; at the fit, with no `moves`."""

    @abstractmethod
    def slopes(self, rows: Rows, y: Array | None, moves: Array) -> Slopes: ...

    def coefficients(self, moves: Array) -> Array:
        return np.asarray(self.fit.coef + np.dot(moves, self.fit.contrasts.T))

    def moves(self, sweep: Sweep, resamples: int) -> Array:
        from hooke.numeric.recounted import solve_packed

        rank = self.fit.basis.rank
        moves, active = np.zeros((resamples, rank)), np.arange(resamples)
        for taken in range(_MOST_STEPS):
            here = moves[active] if taken else None
            sums = sweep(lambda piece, draw, at=here: self.sums(piece, draw, at), active)  # type: ignore[misc]
            steps, solved = sums[:, -rank:].copy(), np.empty(len(active), dtype=bool)
            solve_packed(sums[:, :-rank].copy(), steps, _LEAST_PIVOT, solved)
            steps[~solved] = np.nan
            moves[active] += steps
            active = active[~(np.einsum("bj,bj->b", steps, steps) <= self.enough) & solved]
            if not len(active):
                break
        moves[active] = np.nan
        return moves

    @np.errstate(all="ignore")
    def errors(self, rows: Rows, units: Units, draw: Draw, moves: Array, classical: bool) -> Array:
        """Each refit's standard errors: the model's own, or else the sandwich's."""
        fit, (z, scores, weights) = self.fit, self.slopes(rows, draw.y, moves)
        counts = np.ones(scores.shape) if draw.counts is None else draw.counts * 1.0
        information = (z * (weights * counts)[:, None]) @ z.swapaxes(-1, -2)
        information[np.isnan(moves[:, 0])] = np.eye(fit.basis.rank)
        bread = fit.contrasts @ np.linalg.inv(information)
        if not classical:
            return spread_of_moves(bread @ unit_scores(z, scores, rows, units), rows, units, counts)
        variances = np.sum(bread * fit.contrasts, axis=2)
        if not fit.dispersion_is_known:
            variances *= np.sum(counts * scores**2 / weights, 1, keepdims=True) / fit.df_residual
        return np.asarray(np.sqrt(variances))
