"""Covariances that do not assume the model's variance: HC0 to HC3, and HC2 with its df.

All is in whitened coordinates, where the classical covariance is the dispersion times I.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hooke.errors import DataError, listing
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.numeric.arrays import Array, Indices, Mask
from hooke.numeric.least_squares import Basis
from hooke.numeric.matrix import Matrix, product_of

SATURATED = 1e-7  # a row with 1 - leverage below this is fitted exactly, whatever its response
_AMPLE_DF = 30
_SHARE_CELLS = 200_000  # rows times terms at once
_CHEAP_FLOPS, _MOST_FLOPS = 3e8, 3e10


class Local(NamedTuple):
    """A model near its optimum, as weighted least squares on one block."""

    x: Matrix  # the derivative of the linear predictor, or of the curve
    weights: Array | None  # of one copy of each row
    residuals: Array  # times the square root of the weight (Pearson's)

    def of_rows(self, rows: slice | Indices) -> "Local":
        weights = None if self.weights is None else self.weights[rows]
        return Local(self.x[rows], weights, self.residuals[rows])

    def scores(self) -> Array:
        """What multiplies a row of x in the estimating equations."""
        return self.residuals if self.weights is None else self.residuals * np.sqrt(self.weights)


@dataclass(frozen=True, eq=False)
class Covariance:
    method: str  # as stats["se_method"] shows it
    dispersion: float
    df: Array  # of each coefficient's t distribution; inf is the normal
    meat_root: Array | None = None  # M, for a whitened covariance M M'; None is classical
    notes: tuple[str, ...] = ()
    roughness: Array | None = None  # R: along c of length 1, the df are at least 1 / c'Rc

    def df_along(self, whitened: Array, least: float) -> float:
        """For one combination of θ, which is known to have at least `least`."""
        if self.roughness is None or not whitened.any():
            return least
        unit = whitened / np.hypot.reduce(whitened)
        return max(least, 1 / float(unit @ self.roughness @ unit))

    def spread(self, whitened: Array) -> Array:
        """Rows whose inner products are the covariances of the rows of `whitened` times θ."""
        if self.meat_root is None:
            return np.asarray(whitened * np.sqrt(self.dispersion))
        return whitened @ self.meat_root


@dataclass(frozen=True, eq=False)
class Linearization:
    """What the sandwich needs to know of a fit."""

    data: ModelData
    basis: Basis
    linearize: Callable[[Rows], Local]
    contrasts: Array  # each coefficient as a function of θ
    dispersion: float
    df_residual: float

    def leverage(self, local: Local) -> Array:
        """Of one copy of each row."""
        return product_of(self.basis.variances(local.x), local.weights)


def heteroscedastic(model: Linearization, method: str) -> Covariance:
    basis, pooled = model.basis, model.dispersion
    power = {"hc0": 0, "hc1": 0, "hc2": 1, "robust": 1, "hc3": 2}[method]
    directions = basis.root @ unit_contrasts(model) if method == "robust" else None

    def work(rows: Rows) -> tuple[Array, list[int], Array | None]:
        local = model.linearize(rows)
        slack = 1 - model.leverage(local)
        saturated = slack < SATURATED
        slack[saturated] = 1.0
        variances = local.residuals**2 / slack**power
        sums = None
        if directions is not None:
            variances[saturated] = pooled
            sums = _df_sums(directions, rows, local, slack, saturated)
        weights = product_of(product_of(variances, local.weights), rows.counts)
        return (
            basis.steady(local.x).gram(weights),
            (rows.block.numbers[saturated] + 1).tolist(),
            sums,
        )

    meat, saturated, sums = model.data.reduce(work, width=basis.width)
    meat = basis.whitened(meat)
    notes: tuple[str, ...] = ()
    if saturated:
        rows = f"{'Row' if len(saturated) == 1 else 'Each of rows'} {listing(saturated)}"
        cause = f"{rows} has leverage 1: it is fitted exactly, and shows nothing of its variance"
        if method in ("hc2", "hc3"):
            raise DataError(
                f'{cause}, so {method.upper()} is 0/0 there. Use se="robust", which gives such a '
                "row the pooled variance, or leave out the row or the term that only it has."
            )
        effect = (
            "it is given the pooled one"
            if method == "robust"
            else "errors that rest on it are too small"
        )
        notes = (f"{cause}, so {effect}.",)
    if method == "hc1":
        meat *= model.data.tally.n / (model.data.tally.n - basis.rank)
    df = np.full(len(model.contrasts), model.df_residual)
    roughness = None
    if directions is not None and sums is not None:
        df = _bell_mccaffrey_df(model, directions, sums)
        roughness = _roughness(model) if df.min() < _AMPLE_DF else None
    return Covariance(method, pooled, df, matrix_root(meat), notes, roughness)


def matrix_root(meat: Array) -> Array:
    values, vectors = np.linalg.eigh(meat)
    return np.asarray(vectors * np.sqrt(values.clip(min=0.0)))


def unit_contrasts(model: Linearization) -> Array:
    """(rank, terms): each coefficient's direction, of length 1."""
    lengths = np.linalg.norm(model.contrasts, axis=1)
    return np.asarray(model.contrasts.T / np.where(lengths > 0, lengths, 1.0))


def inflation(leverage: Array) -> Array:
    """1 / (1 - h), or 0 for a row that is fitted exactly."""
    slack = 1 - leverage
    return np.where(slack < SATURATED, 0.0, 1 / slack.clip(min=SATURATED))


def _roughness(model: Linearization) -> Array:
    """1 / df is at most Σ share² / (1 - h), and no row's share is more than its leverage."""

    def work(rows: Rows) -> Array:
        local = model.linearize(rows)
        leverage = model.leverage(local)
        weights = product_of(product_of(leverage * inflation(leverage), local.weights), rows.counts)
        return model.basis.steady(local.x).gram(weights)

    pooled = np.eye(model.basis.rank) / model.df_residual  # for rows that are fitted exactly
    return model.basis.whitened(model.data.reduce(work, width=model.basis.width)) + pooled


def _squared_shares(local: Local, directions: Array) -> Array:
    """(terms, m): the share of each coefficient's classical variance that comes from each row."""
    shares = local.x.times(directions)
    np.square(shares, out=shares)
    return shares if local.weights is None else np.multiply(shares, local.weights, out=shares)


def _df_sums(directions: Array, rows: Rows, local: Local, slack: Array, saturated: Mask) -> Array:
    counts = np.where(saturated, 0.0, 1.0 if rows.counts is None else rows.counts)
    factors = np.array([counts, counts / slack, counts * (2 * slack - 1) / slack**2])
    sums, step = np.zeros((4, directions.shape[1])), max(_SHARE_CELLS // directions.shape[1], 1)
    for start in range(0, rows.size, step):
        part = slice(start, start + step)
        shares = _squared_shares(local.of_rows(part), directions)
        sums[0] += np.dot(shares, counts[part])
        sums[1:] += np.dot(factors[:, part], np.square(shares, out=shares).T)
    return sums


def _bell_mccaffrey_df(model: Linearization, directions: Array, sums: Array) -> Array:
    """tr(B)² / tr(B²), for B = A (I - H) A and A = diag(a), a² = share / (1 - h).

    tr(B²) = Σ a⁴ (1 - 2h) + ‖Z'A²Z‖², whose last term costs a pass's work for each coefficient.
    It lies between Σ a⁴ (1 - h)² and Σ a⁴ (1 - h). The upper bound, which errs towards wide
    intervals, stands where the two give the same t quantile or the exact value is out of reach.
    """
    trace, lower, upper, diagonal = sums
    basis, tally = model.basis, model.data.tally
    squares = upper.copy()
    with np.errstate(divide="ignore", invalid="ignore"):
        doubt = 1.2 * (upper - lower) / trace**2  # t's 97.5% point is about z (1 + 1.2 / df)
    dense = len(model.data.design.layout.dense_at) if basis.is_steady else basis.rank
    each = tally.n_rows * (dense**2 + 100.0) + 4.0 * basis.rank**3
    cheap = each * len(trace) < _CHEAP_FLOPS
    terms = np.flatnonzero((trace > 1e-9) & (cheap | (doubt > 1e-5)))
    terms = terms[np.argsort(-doubt[terms], kind="stable")][: int(_MOST_FLOPS / each)]
    at_once = max(2_000_000 // max(basis.rank, 1) ** 2, 1)
    for start in range(0, len(terms), at_once):
        some = terms[start : start + at_once]
        grams = _grams(model, directions[:, some])
        exact = diagonal[some] + [np.sum(basis.whitened(gram) ** 2) for gram in grams]
        squares[some] = np.clip(exact, lower[some], upper[some])
    with np.errstate(divide="ignore", invalid="ignore"):
        df = np.where(trace > 1e-9, trace**2 / squares, model.df_residual)
    return np.asarray(df.clip(1.0, max(model.df_residual, 1.0)))


def _grams(model: Linearization, directions: Array) -> Array:
    def work(rows: Rows) -> Array:
        local = model.linearize(rows)
        factor = inflation(model.leverage(local))
        weights = product_of(product_of(factor, local.weights), rows.counts)
        x = model.basis.steady(local.x)
        return np.array([x.gram(share * weights) for share in _squared_shares(local, directions)])

    return model.data.reduce(work, width=directions.shape[1])
