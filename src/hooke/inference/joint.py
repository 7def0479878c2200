"""Tests that Q'θ = 0, in several directions at once, on a fit's own covariance.

A sandwich is itself a rough estimate, and among many directions it is far too small in some. Wald's
F then rejects a true null most of the time, unless it is taken as Hotelling's T².
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hooke.formula.design import Rows
from hooke.inference.estimate import f_test_p
from hooke.inference.parametric import ParametricFit
from hooke.inference.sandwich import inflation
from hooke.numeric.arrays import Array
from hooke.numeric.least_squares import Basis
from hooke.numeric.matrix import product_of

ALLOWING = ("robust", "cluster")  # the covariances whose tests allow for their roughness
_AMPLE = 200  # degrees of freedom for each direction, past which there is nothing to allow for
_FEWEST_CROWDED = 5
_ROUGH, _GAP = 0.1, 3.0


def joint_tests(
    fit: ParametricFit, hypotheses: Sequence[Array], thetas: Sequence[Array], df_alone: Any
) -> tuple[Array, Array]:
    """F and p. `df_alone` are the degrees of freedom of the terms' own t tests."""
    statistic = np.array([_wald(fit, *pair) for pair in zip(hypotheses, thetas, strict=True)])
    q = np.array([directions.shape[1] for directions in hypotheses], dtype=np.float64)
    df, method = np.broadcast_to(df_alone, q.shape).astype(np.float64), fit.covariance.method
    p = np.array(f_test_p(statistic, q, df))
    if method not in ALLOWING:
        return statistic, p
    rough = (q > 1) & ((df < _AMPLE * q) | (method == "cluster"))
    parts = {at: _parts(fit, hypotheses[at]) for at in np.flatnonzero(rough).tolist()}
    etas = iter(_hotelling_df(fit, [part for some in parts.values() for part in some]))
    for at, some in parts.items():
        tests = np.array([_rough_test(fit, part, thetas[at], next(etas)) for part in some])
        p[at] = np.minimum(len(some) * np.fmin.reduce(tests[:, 1]), 1.0)  # Bonferroni
        if len(some) == 1 or np.isnan(statistic[at]):
            statistic[at] = np.average(tests[:, 0], weights=[part.shape[1] for part in some])
    return statistic, p


def _parts(fit: ParametricFit, directions: Array) -> list[Array]:
    """Directions that rest on a few rows are tested apart, or they would drown the others."""
    if (roughness := fit.covariance.roughness) is None:
        return [directions]
    values, vectors = np.linalg.eigh(directions.T @ roughness @ directions)
    gaps = np.where(values[1:] > _ROUGH, values[1:] / values[:-1], 0.0)
    if gaps.max() < _GAP:
        return [directions]
    return np.split(directions @ vectors, [int(gaps.argmax()) + 1], axis=1)


def _rough_test(
    fit: ParametricFit, directions: Array, theta: Array, df: float
) -> tuple[float, float]:
    """Hotelling's test on η = df, or Box's where that would have little or nothing left."""
    statistic, q, share = _wald(fit, directions, theta), directions.shape[1], 1.0
    crowded = q >= _FEWEST_CROWDED and df < 4 * q
    if fit.covariance.method == "cluster":
        share = fit.cluster_errors.shortfall(directions)
        # Where every cluster informs every direction alike, Hotelling's test is exact.
        crowded = crowded and df - q < (fit.cluster_errors.leverage.groups - 1 - q) / 2
    if crowded or np.isnan(statistic):
        statistic, spanned = _box(fit, directions, theta, df)
        return statistic, float(f_test_p(statistic * share, spanned, 2 * df * q / (q + 1)))
    rest = max(df - q + 1, 1.0)
    return statistic, float(f_test_p(statistic * share * rest / max(df, q), q, rest))


def about_joint_tests(fit: ParametricFit) -> str:
    method = fit.covariance.method
    allowing = " Its p allows for that covariance's own error." * (method in ALLOWING)
    return f"The statistic is F, on the fit's {method} covariance.{allowing}"


def _box(fit: ParametricFit, directions: Array, theta: Array, df: float) -> tuple[float, float]:
    """The sum of squares over its robust expectation, and its first df (Box, 1954)."""
    spread = fit.covariance.spread(directions.T)
    covariance, q = spread @ spread.T, len(spread)
    trace = covariance.trace()
    if not trace > 1e-12 * fit.covariance.dispersion:
        return np.nan, q
    statistic = np.sum((theta @ directions) ** 2) / trace
    # Noise in the covariance adds q (q + 1) / η to the sum of its squares, at a mean variance of 1.
    squares = max(np.sum((covariance * q / trace) ** 2) - q * (q + 1) / df, q)
    return float(statistic), float(q * q / squares)


def _hotelling_df(fit: ParametricFit, hypotheses: Sequence[Array]) -> Array:
    """η that matches the total variance of HC2's entries, if the noise were even (Zhang, 2012)."""
    if fit.covariance.method == "cluster" or not hypotheses:
        return np.array([fit.cluster_errors.leverage.hotelling_df(q) for q in hypotheses])
    model = fit.linearization()
    bases = [Basis.of_root(fit.basis.root @ q, fit.basis.cancellation) for q in hypotheses]

    def work(rows: Rows) -> Array:
        local = model.linearize(rows)
        factor = product_of(inflation(model.leverage(local)), rows.counts)
        shares = (product_of(basis.variances(local.x), local.weights) for basis in bases)
        return np.array([np.dot(factor, share * share) for share in shares])

    sizes = np.array([basis.root.shape[1] for basis in bases])
    variances = 2 * fit.data.reduce(work, width=fit.basis.width)
    return np.asarray((sizes * (sizes + 1) / variances.clip(min=1e-12)).clip(max=fit.df_residual))


def _wald(fit: ParametricFit, directions: Array, theta: Array) -> float:
    """F for Q'θ = 0 on the fit's covariance; NaN if that is singular."""
    effects, df = directions.T @ theta, directions.shape[1]
    covariance = fit.covariance
    if not df or not np.isfinite(covariance.dispersion):
        return np.nan
    if covariance.meat_root is None:
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(effects @ effects / df / covariance.dispersion)
    root = np.asarray(np.linalg.qr(covariance.spread(directions.T).T, mode="r"))
    if (pivots := np.abs(root.diagonal())).min() <= 1e-6 * pivots.max():
        return np.nan
    return float(np.sum(np.linalg.solve(root.T, effects) ** 2) / df)
