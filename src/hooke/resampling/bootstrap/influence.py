"""Each row's influence on a fit's coefficients, from its term of the estimating equations."""

import numpy as np

from hooke.errors import HookeError
from hooke.formula.design import Rows
from hooke.inference.parametric import ParametricFit
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.matrix import product_of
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


def _by_cluster(values: Array, units: Units) -> Array:
    """Sums along the last axis."""
    order, starts, _ = units.members
    return np.add.reduceat(values[..., order], starts, axis=-1)


def unit_scores(z: Array, scores: Array, rows: Rows, units: Units) -> Array:
    """(resamples, rank, units): one copy of each row's or cluster's term in the equations."""
    terms = z * scores[:, None]
    if not units.clustered:
        return terms
    return _by_cluster(terms if rows.counts is None else terms * rows.counts, units)


def spread_of_moves(moves: Array, rows: Rows, units: Units, counts: Array) -> Array:
    """Sandwich errors with no small-sample factor, for each of some resamples.

    moves: (resamples, terms, rows or clusters). counts: (resamples, rows).
    """
    strata = units.strata
    if units.clustered:
        own = np.ones(rows.size) if rows.counts is None else rows.counts
        counts = _by_cluster(counts, units) / _by_cluster(own, units)
        strata = np.repeat(np.arange(units.n_strata), np.diff(units.bounds))
    if units.n_strata > 1:  # one stratum's moves already sum to zero
        order, starts = np.argsort(strata, kind="stable"), units.bounds[:-1]
        moves, counts = moves[..., order], counts[:, order]
        sizes = np.add.reduceat(counts, starts, axis=1)[:, None]
        means = np.add.reduceat(moves * counts[:, None], starts, axis=2) / sizes
        moves = moves - means[..., strata[order]]
    return np.asarray(np.sqrt(np.square(moves) @ counts[..., None])[..., 0])


def sandwich_errors(fit: ParametricFit, rows: Rows, units: Units, counts: Array | None) -> Array:
    """Of one fit, in which each of `rows` stands `counts` times."""
    local, basis = fit.linearize(rows), fit.basis
    z = basis.steady(local.x).times(basis.steady_root)
    moves = fit.contrasts @ unit_scores(z, local.scores()[None], rows, units)
    counts = np.ones(rows.size) if counts is None else counts * 1.0
    return np.asarray(spread_of_moves(moves, rows, units, counts[None])[0])
