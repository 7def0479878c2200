"""What an analysis of variance tests, as subspaces of a fit's whitened coordinates θ."""

from functools import reduce
from typing import Any

import numpy as np

from hooke.errors import HookeError
from hooke.formula.layout import Piece
from hooke.inference.linear_predictor import LinearPredictorFit
from hooke.numeric.arrays import Array
from hooke.numeric.least_squares import Solution


def triangle(fit: LinearPredictorFit | Solution) -> Array:
    """R, with θ = R beta: the design's columns in whitened coordinates."""
    basis = fit.basis
    columns = np.empty((basis.rank, len(basis.kept)))
    columns[:, basis.kept] = kept = np.linalg.inv(basis.root[basis.kept])
    columns[:, ~basis.kept] = -kept @ basis.null[basis.kept]
    return columns


def span(columns: Array) -> Array:
    """An orthonormal basis."""
    lengths = np.linalg.norm(columns, axis=0)
    vectors, values, _ = np.linalg.svd(columns[:, lengths > 0] / lengths[lengths > 0], False)
    return np.asarray(vectors[:, values > 1e-13 * len(columns)])


def beyond(inner: Array, outer: Array) -> Array:
    """Orthonormal directions of the orthonormal `outer` that are normal to `inner`, within it."""
    rest = outer - inner @ (inner.T @ outer)
    return np.asarray(np.linalg.svd(rest, False).U[:, : outer.shape[1] - inner.shape[1]])


def containing(fit: LinearPredictorFit, term: int) -> list[int]:
    """The terms that have all this one's variables and more."""
    terms = fit.design.terms.terms
    return [index for index, other in enumerate(terms) if set(terms[term]) < set(other)]


def term_hypotheses(fit: LinearPredictorFit, kind: int) -> list[Array]:
    """For each term, orthonormal columns Q: it has no effect if Q'θ = 0."""
    layout, basis = fit.design.layout, fit.basis
    indices = range(len(layout.term_names))
    if kind == 1:  # the root is triangular, so θ is in the terms' order
        return [np.eye(basis.rank)[:, layout.term_of[basis.kept] == term] for term in indices]
    if kind == 3:
        if not basis.kept.all():
            raise HookeError("Type 3 tests are not defined when terms are aliased. Use type=2.")
        return [np.linalg.qr((_marginal(fit, term) @ basis.root).T).Q for term in indices]
    columns, found = triangle(fit), []
    for term in indices:
        own, above = layout.term_of == term, np.isin(layout.term_of, containing(fit, term))
        if basis.kept.all():  # a coefficient's row of the root is normal to every other column
            duals = np.linalg.qr(np.vstack([basis.root[above], basis.root[own]]).T).Q
            found.append(duals[:, above.sum() :])
        else:
            found.append(beyond(span(columns[:, ~above & ~own]), span(columns[:, ~above])))
    return found


def _marginal(fit: LinearPredictorFit, term: int) -> Array:
    """L, with L beta = 0 when the term's coefficients under sum-to-zero coding are zero."""
    design = fit.design
    pieces = design.layout.pieces

    def numeric(piece: Piece) -> set[int]:
        return {variable for variable in piece.variables if design.levels[variable] is None}

    def operator(piece: Piece, own: Piece, axis: int) -> Array:
        """What one variable's coefficients in `piece` give to the effect that `own` tests."""
        variable = piece.variables[axis]
        levels = design.levels[variable]
        if levels is None:
            return np.eye(piece.at.shape[axis])
        effects = np.eye(len(levels))[:, int(variable in piece.reduced) :]
        if variable in own.reduced:
            return np.asarray(effects[1:] - effects[0])
        return effects if variable in own.variables else effects.mean(axis=0, keepdims=True)

    blocks = []
    for own in (piece for piece in pieces if piece.term == term):
        block = np.zeros((own.at.size, len(design.names)))
        for piece in pieces:
            if numeric(piece) == numeric(own) and own.reduced <= set(piece.variables):
                axes = {variable: axis for axis, variable in enumerate(piece.variables)}
                factors: list[Any] = [
                    operator(piece, own, axes[v])
                    if v in axes
                    else np.ones((own.at.shape[own.variables.index(v)], 1))
                    for v in sorted({*piece.variables, *own.variables})
                ]
                block[:, piece.at.ravel()] = reduce(np.kron, factors)
        blocks.append(block)
    return np.vstack(blocks)
