"""Each row's influence on a fit's coefficients, from its term of the estimating equations."""

import numpy as np

from hooke.errors import HookeError
from hooke.formula.design import Rows
from hooke.inference.parametric import ParametricFit
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.matrix import product_of, sums_by_code
from hooke.resampling.bootstrap.samplers import Sampler
from hooke.resampling.bootstrap.units import INFLUENCE_GROUPS, Influence, Units


def _moves(
    fit: ParametricFit, rows: Rows, codes: Indices, size: int, counts: Array | None
) -> Array:
    """(size, terms): how far the rows of each code move the coefficients."""
    local, basis = fit.linearize(rows), fit.basis
    scores = np.asarray(product_of(local.scores(), counts))
    sums = basis.steady(local.x).group_sums(codes, size, scores)
    return np.asarray(np.dot(sums, basis.steady_root @ fit.contrasts.T))


def linear_influence(fit: ParametricFit, sampler: Sampler) -> Influence | None:
    """None where the estimates are not a smooth function of the rows' weights."""
    if not getattr(fit, "smooth", True) or np.any(getattr(fit, "on_bound", False)):
        return None
    _ = fit.contrasts  # before the pass's threads ask
    try:
        groups, sums = sampler.grouped(
            INFLUENCE_GROUPS, lambda rows, codes, size: _moves(fit, rows, codes, size, rows.counts)
        )
    except HookeError:  # a likelihood that has no value for each row
        return None
    return groups.influence(sums / groups.copies[:, None])


def sandwich_errors(fit: ParametricFit, rows: Rows, units: Units, counts: Array | None) -> Array:
    """Standard errors with no small-sample factor, where each of `rows` stands `counts` times."""
    weights, strata = np.ones(rows.size) if counts is None else counts * 1.0, units.strata
    if units.clustered:
        assert units.of_row is not None
        moves = _moves(fit, rows, units.of_row, units.size, rows.counts)
        weights = np.bincount(units.of_row, weights) / np.bincount(units.of_row, rows.counts)
        strata = np.repeat(np.arange(units.n_strata), np.diff(units.bounds))
    else:
        moves = _moves(fit, rows, np.arange(rows.size), rows.size, None)
    means = sums_by_code(strata, units.n_strata, moves.T, weights) / np.bincount(strata, weights)
    return np.asarray(np.sqrt(np.dot(weights, (moves - means.T[strata]) ** 2)))
