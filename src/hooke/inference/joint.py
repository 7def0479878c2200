"""Tests that Q'θ = 0, in several directions at once, on a fit's own covariance.

A sandwich is itself a rough estimate, and among many directions it is far too small in some. Wald's
F then rejects a true null most of the time, unless it is taken as Hotelling's T².
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from hooke.formula.design import Rows
from hooke.inference.estimate import f_test_p
from hooke.inference.parametric import ParametricFit
from hooke.inference.sandwich import SATURATED
from hooke.numeric.arrays import Array
from hooke.numeric.least_squares import Basis
from hooke.numeric.matrix import product_of

ALLOWING = ("robust", "cluster")  # the covariances whose tests allow for their roughness
_AMPLE = 200  # degrees of freedom for each direction, past which there is nothing to allow for
_FEWEST_CROWDED = 5


def joint_tests(
    fit: ParametricFit, hypotheses: Sequence[Array], thetas: Sequence[Array], df_alone: Any
) -> tuple[Array, Array]:
    """F and p. `df_alone` are the degrees of freedom of the terms' own t tests."""
    statistic = np.array([_wald(fit, *pair) for pair in zip(hypotheses, thetas, strict=True)])
    q = np.array([directions.shape[1] for directions in hypotheses], dtype=np.float64)
    df, method = np.broadcast_to(df_alone, q.shape).astype(np.float64), fit.covariance.method
    if method not in ALLOWING:
        return statistic, np.asarray(f_test_p(statistic, q, df))
    rough = (method == "robust") & (q > 1) & (df < _AMPLE * q)
    if rough.any():
        df[rough] = _hotelling_df(fit, list(compress(hypotheses, rough)))
    rest = (df - q + 1).clip(min=1.0)
    p = np.array(f_test_p(statistic * rest / df, q, rest))
    for at in np.flatnonzero(rough & (q >= _FEWEST_CROWDED) & (df < 4 * q)).tolist():
        statistic[at], p[at] = _box(fit, hypotheses[at], thetas[at], df[at])
    return statistic, p


def about_joint_tests(fit: ParametricFit) -> str:
    method = fit.covariance.method
    allowing = " Its p allows for that covariance's own error." * (method in ALLOWING)
    return f"The statistic is F, on the fit's {method} covariance.{allowing}"


def _box(fit: ParametricFit, directions: Array, theta: Array, df: float) -> tuple[float, float]:
    """The sum of squares over its robust expectation, which needs no inverse (Box, 1954)."""
    spread = fit.covariance.spread(directions.T)
    covariance, q = spread @ spread.T, len(spread)
    trace = covariance.trace()
    statistic = np.sum((theta @ directions) ** 2) / trace
    # Noise in the covariance adds q (q + 1) / η to the sum of its squares, at a mean variance of 1.
    squares = max(np.sum((covariance * q / trace) ** 2) - q * (q + 1) / df, q)
    return float(statistic), float(f_test_p(statistic, q * q / squares, 2 * df * q / (q + 1)))


def _hotelling_df(fit: ParametricFit, hypotheses: Sequence[Array]) -> Array:
    """η that matches the total variance of HC2's entries, if the noise were even (Zhang, 2012)."""
    model = fit.linearization()
    bases = [Basis.of_root(fit.basis.root @ q, fit.basis.cancellation) for q in hypotheses]

    def work(rows: Rows) -> Array:
        local = model.linearize(rows)
        slack = 1 - model.leverage(local)
        factor = product_of(
            np.where(slack < SATURATED, 0.0, 1 / slack.clip(min=SATURATED)), rows.counts
        )
        shares = (product_of(basis.variances(local.x), local.weights) for basis in bases)
        return np.array([np.dot(factor, share * share) for share in shares])

    sizes = np.array([basis.root.shape[1] for basis in bases])
    variances = 2 * fit.data.reduce(work, width=fit.basis.width)
    return np.asarray((sizes * (sizes + 1) / variances.clip(min=1e-12)).clip(max=fit.df_residual))


def _wald(fit: ParametricFit, directions: Array, theta: Array) -> float:
    """F for Q'θ = 0 on the fit's covariance; NaN if too few clusters make that singular."""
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
