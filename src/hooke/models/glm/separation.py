"""Separation: directions along which the likelihood rises for ever (Albert and Anderson, 1984).

Give each row a side: +1 if all its trials are events, -1 if none is (or its count is zero), else 0.
A direction d separates if side × x·d ≥ 0 in every row, with x·d = 0 where the side is 0. The rows
with x·d ≠ 0 are then fitted exactly in the limit, and the rest decide the finite estimates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke.errors import FitError
from hooke.formula.design import Design, Rows
from hooke.formula.model_data import ModelData
from hooke.inference.linear_predictor import least_squares
from hooke.models.glm.families import Family
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.least_squares import Basis

_HELD_ROWS = 2_000  # how many rows one pass brings back
_MOST_ROUNDS = 200


@dataclass(frozen=True, eq=False)
class Separation:
    direction: Array  # on the shifted columns; x·direction ≥ 1 in size in every separated row
    flat: Array  # (columns, k): all directions that leave the other rows' η alone
    tolerance: float  # below this, x·flat is rounding
    limits: Array  # of each coefficient: ±inf, NaN if any value fits as well, 0 if it is finite
    n: float  # the observations that are separated

    def beyond(self, rows: Rows) -> Mask:
        """Rows whose η has no finite estimate."""
        return _lengths(rows.x.times(self.flat)) > self.tolerance

    def overlap(self, rows: Rows) -> Mask:
        return ~self.beyond(rows)


def _lengths(columns: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("km,km->m", columns, columns)))


def sides(family: Family, y: Array) -> Array:
    return np.where(y == 0, -1.0, (y == 1) * float(family.kind.response == "share"))


def basis_of(data: ModelData, used: Callable[[Rows], Mask] | None = None) -> Basis:
    """Of the rows in use, each counted once, since weights have no bearing on what is separated."""
    return least_squares(data, lambda rows: used and used(rows).astype(np.float64))[0].basis


def find_separation(
    data: ModelData, family: Family, suspect: Callable[[Rows], Mask]
) -> tuple[Separation, Basis] | None:
    """The most rows, among the suspects, that one direction separates; and the others' basis."""
    whole = basis_of(data)
    root = whole.root[whole.kept] * data.tally.n_rows**0.5  # whitened columns of size 1
    tolerance = max(1e-9, 1e-14 * whole.cancellation)

    def flat_of(basis: Basis) -> tuple[Array, Array]:
        """The null space that the whole lacks: as it is, and orthonormal on the whole."""
        null = basis.null[:, whole.kept[~basis.kept]]
        triangle = np.linalg.qr(np.linalg.solve(root, null[whole.kept]), mode="r")
        return null, null @ np.linalg.inv(triangle)

    _, flat = flat_of(basis_of(data, lambda rows: ~suspect(rows) | (sides(family, rows.y) == 0)))
    while flat.shape[1]:
        found, blocking = _Cone(data, family, flat, tolerance).interior()
        if found is not None:
            break
        _, values, vectors = np.linalg.svd(blocking)
        flat = flat @ vectors[max(np.count_nonzero(values > 10 * tolerance), 1) :].T
    else:
        return None
    direction = flat @ found
    rest = basis_of(data, lambda rows: np.abs(rows.x.times(direction)) < 0.5)
    null, flat = flat_of(rest)
    cone = _Cone(data, family, flat, tolerance)
    limits = np.zeros(len(direction))
    heading, gradients = data.design.unshifted(direction), data.design.unshifted(flat)
    for term in np.flatnonzero(_involved(data.design, null)):
        sign = np.sign(heading[term])
        limits[term] = sign * np.inf if sign and cone.implies(sign * gradients[term]) else np.nan

    def count(rows: Rows) -> float:
        separated = np.abs(rows.x.times(direction)) >= 0.5
        return float(separated.sum() if rows.counts is None else rows.counts[separated].sum())

    return Separation(direction, flat, tolerance, limits, data.reduce(count)), rest


def _involved(design: Design, null: Array) -> Mask:
    """The user's coefficients that some null direction changes."""
    changes = np.abs(design.unshifted(null))
    if design.terms.intercept:
        changes[0, changes[0] < 1e-11 * (np.abs(design.shift[:-1]) @ np.abs(null))] = 0.0
    return np.asarray(changes.any(axis=1))


class _Cone:
    """The u with a·u ≥ 0 for every row's a = side × x·flat.

    It holds only some rows. A pass checks each answer, and brings the rows that contradict it.
    """

    def __init__(self, data: ModelData, family: Family, flat: Array, tolerance: float) -> None:
        self.data, self.family, self.flat, self.tolerance = data, family, flat, tolerance
        self.held = self._lowest(np.zeros(flat.shape[1]))
        self.complete = len(self.held) < _HELD_ROWS

    def _lowest(self, u: Array) -> Array:
        """The distinct rows with the least a·u."""
        family, flat, tolerance = self.family, self.flat, self.tolerance
        probe = np.cos(np.arange(1, len(u) + 1) ** 2)

        def lowest(*parts: Array) -> Array:
            a = np.concatenate(parts)
            a = a[np.unique(np.round(a @ probe / tolerance * 100), return_index=True)[1]]
            return a[np.argsort(a @ u, kind="stable")[:_HELD_ROWS]]

        def work(rows: Rows) -> Array:
            a = rows.x.times(flat) * sides(family, rows.y)
            return lowest(a[:, _lengths(a) > tolerance].T)

        return self.data.reduce(work, lowest, width=2 * len(u))

    def _contradicts(self, u: Array, least: float) -> bool:
        if self.complete:
            return False
        worst = self._lowest(u)
        worst = worst[worst @ u < least]
        self.held = np.concatenate([self.held, worst])
        return bool(len(worst))

    def interior(self) -> tuple[Array | None, Array]:
        """The shortest u with every a·u ≥ 1; or None, and rows of which a positive mix is zero.

        This is least-distance programming (Lawson and Hanson, 1974, chapter 23).
        """
        target = np.append(np.zeros(self.flat.shape[1]), 1.0)
        for _ in range(_MOST_ROUNDS):
            mix, distance = _nearest(np.column_stack([self.held, np.ones(len(self.held))]), target)
            if distance < self.tolerance / 10:
                return None, self.held[mix > 1e-9 * mix.max()]
            support = self.held[mix > 0]
            u = np.linalg.lstsq(support, np.ones(len(support)), rcond=1e-14)[0]
            if not self._contradicts(u, 0.999):
                return u, support
        raise _undecided()

    def implies(self, gradient: Array) -> bool:
        """Whether gradient·u ≥ 0 throughout: by Farkas' lemma, if it is a positive mix of rows."""
        gradient = gradient / np.linalg.norm(gradient)
        for _ in range(_MOST_ROUNDS):
            mix, distance = _nearest(self.held, gradient)
            if distance < self.tolerance:
                return True
            if not self._contradicts((mix @ self.held - gradient) / distance, -self.tolerance):
                return False
        raise _undecided()


def _nearest(rows: Array, target: Array) -> Any:
    from scipy.optimize import nnls

    return nnls(rows.T, target, maxiter=30 * sum(rows.shape))


def _undecided() -> FitError:
    return FitError(
        "The outcomes are separated, or so nearly that it cannot be told. Use firth=True."
    )
