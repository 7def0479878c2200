"""Least squares from cross-products, to nearly full precision however ill-conditioned.

Cross-products square the condition number. So each column that is mostly a combination of those
before it is replaced by its residual from them, worked out from the rows, and the cross-products
are taken again. That is Cholesky QR, repeated on the weak columns alone: a sound problem takes one
pass, and the codes of a factor are never expanded.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hooke.errors import FitError
from hooke.lazy import lazy
from hooke.numeric.arrays import EPSILON, Array, Indices, Mask
from hooke.numeric.double import Double, precise_dot
from hooke.numeric.matrix import Matrix, PreciseMatrix

# A combination this small beside its parts is zero: files with 15 digits allow no less.
_ALIASED = 2e-14
# Cancellation is a combination's parts over its own size. A pivot's error is eps × its square.
_SMALL_CELLS = 100_000
_WEAK_WHEN_SMALL, _WEAK_WHEN_LARGE = 30.0, 300.0
_UNRESOLVED = 3e6
_NEEDS_EXTRA_PRECISION = 1e5
_STEADY = 1e3
_MOST_ROUNDS = 30


@dataclass(frozen=True, eq=False)
class Basis:
    """The change of coordinates that makes X's columns orthonormal: root' X'WX root = I."""

    root: Array  # (columns, rank); upper triangular in the rows that are kept, else zero
    kept: Mask  # false for each column that is a combination of those before it
    null: Array  # (columns, aliased): X null = 0
    cancellation: float

    @classmethod
    def of_root(cls, root: Array, cancellation: float) -> "Basis":
        return cls(root, np.ones(len(root), dtype=bool), np.empty((len(root), 0)), cancellation)

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    @property
    def is_steady(self) -> bool:
        return self.cancellation < _STEADY

    @property
    def width(self) -> int:
        """How many dense columns `steady` and `variances` make of a block."""
        return 0 if self.is_steady else self.rank

    def variances(self, x: Matrix) -> Array:
        """x'(X'WX)⁻¹x for each row x."""
        if x.coded and self.is_steady:
            return x.quadratic(self._inverse)
        whitened = x.times(self.root)
        return np.asarray(np.einsum("jm,jm->m", whitened, whitened))

    @lazy
    def _inverse(self) -> Array:
        return self.root @ self.root.T

    def steady(self, x: Matrix) -> Matrix:
        """X in coordinates whose cross-products are safe to take: its own, if they are."""
        return x if self.is_steady else Matrix.of(x.times(self.root))

    @property
    def steady_root(self) -> Array:
        """What `root` is to X, for the steady X."""
        return self.root if self.is_steady else np.eye(self.rank)

    def whitened(self, steady_gram: Array) -> Array:
        return self.steady_root.T @ steady_gram @ self.steady_root


class Solution(NamedTuple):
    basis: Basis
    coef: Double  # zero where aliased
    rss: float
    exact: bool  # the residuals are no more than rounding


class Refinement(NamedTuple):
    """A request for another pass, over A = [X y] and the further columns A @ combinations."""

    combinations: Array  # the last is the residual of y
    precise: bool

    def width(self, dense: int) -> int:
        """About how many values `summarize` holds for each row."""
        return (dense + len(self.combinations.T)) * (4 if self.precise else 1)

    def summarize(self, xy: Matrix, low: Any, weights: Array | None) -> tuple[Array, Double | None]:
        """One block's cross-products and, if precise, A'Wr. Summaries add."""
        if not self.precise:
            return xy.beside(Matrix.of(xy.times(self.combinations))).gram(weights), None
        precise = PreciseMatrix(xy, low)
        added = precise.times(self.combinations)
        residual = Double(added.high[-1], added.low[-1])
        gradient = precise.t_times(residual if weights is None else residual * weights)
        return xy.beside(Matrix.of(added.high)).gram(weights), gradient


class _Sweep(NamedTuple):
    """Column j of `steps` takes from current column j its projection on the earlier ones."""

    steps: Array  # unit upper triangular
    lengths: Array  # of what is left
    cancellation: Array
    aliased: Mask


def solve(
    gram: Array,
    shift: Array,
    n_rows: float,
    refine: Callable[[Refinement], tuple[Array, Double | None]],
) -> Solution:
    """Regress the last column on the others, given the cross-products of all.

    `shift` is what was taken from each column, in which case the first is the constant.
    `refine` runs a pass, and is called only if the problem needs it.
    """
    size = len(gram)
    squares = gram.diagonal()
    small = n_rows * size <= _SMALL_CELLS
    limit = _WEAK_WHEN_SMALL if small else _WEAK_WHEN_LARGE
    magnitudes = np.sqrt(squares + shift * shift * squares[0])  # about the columns' own norms
    if (sound := solve_if_sound(gram, magnitudes, limit)) is not None:
        return sound

    combos = np.eye(size)  # the current columns are A @ combos
    place = np.arange(size)  # where each stands in the latest cross-products
    precise = False
    for _ in range(_MOST_ROUNDS):
        sweep = _sweep(gram, combos, magnitudes)
        residuals = combos @ sweep.steps
        weak = (sweep.cancellation > limit) & ~sweep.aliased
        with np.errstate(divide="ignore", invalid="ignore"):
            overall = np.sqrt(squares @ residuals**2) / sweep.lengths
        overall[sweep.aliased] = 1.0
        if not weak.any() and (precise or not (small or overall.max() > _NEEDS_EXTRA_PRECISION)):
            return _solution(sweep, combos, magnitudes, float(overall[:-1].max(initial=1.0)))
        precise = precise or small or not weak.any()
        weak[-1] = True
        combos[:, weak] = residuals[:, weak]
        replaced: Indices = np.flatnonzero(weak | (place >= size))
        place[replaced] = size + np.arange(len(replaced))
        wide_gram, gradient = refine(Refinement(combos[:, replaced], precise))
        gram = wide_gram[np.ix_(place, place)]
        if gradient is not None:
            products = np.array(gradient)
            products[replaced] = precise_dot(combos[:, replaced].T, gradient)
            gram[:-1, -1] = gram[-1, :-1] = products[:-1]
    raise FitError("The columns are too nearly collinear to solve. Use poly() or center().")


def inverse_triangle(upper: np.ndarray) -> Array:
    """By halves, which takes a quarter of the work of a general inverse."""
    if len(upper) <= 40:
        return np.asarray(np.linalg.inv(upper))
    inverse, half = np.zeros(upper.shape), len(upper) // 2
    first = inverse[:half, :half] = inverse_triangle(upper[:half, :half])
    last = inverse[half:, half:] = inverse_triangle(upper[half:, half:])
    with np.errstate(all="ignore"):
        inverse[:half, half:] = -(first @ upper[:half, half:]) @ last
    return inverse


def inverse_factor(gram: Array) -> tuple[Array, Array] | None:
    """R⁻¹ for R'R = gram, and each column's cancellation; None if gram is singular."""
    try:
        inverse = inverse_triangle(np.linalg.cholesky(gram).T)
    except np.linalg.LinAlgError:
        return None
    with np.errstate(over="ignore"):
        return inverse, np.sqrt(gram.diagonal() @ (inverse * inverse))


def solve_if_sound(gram: Array, magnitudes: Array, limit: float) -> Solution | None:
    if (factored := inverse_factor(gram)) is None:
        return None
    inverse, cancellation = factored
    worst = float(cancellation.max())
    if not (worst <= limit and (magnitudes @ np.abs(inverse)).max() * _ALIASED < 1):
        return None
    last = float(inverse[-1, -1])
    basis = Basis.of_root(inverse[:-1, :-1], worst)
    return Solution(basis, Double(inverse[:-1, -1] / -last), last**-2, exact=False)


def _sweep(gram: Array, combos: Array, magnitudes: Array) -> _Sweep:
    """Gram-Schmidt on the cross-products, in the columns' order, as R's choice of aliases needs."""
    size = len(gram)
    squares = gram.diagonal()
    steps, units = np.eye(size), np.zeros((size, size))  # a row for each column
    lengths, cancellation = np.zeros(size), np.full(size, np.inf)
    aliased = np.zeros(size, dtype=bool)
    start = _sound_start(gram)
    if start is not None:
        done = len(start)
        units[:done, :done] = start.T
        steps[:done, :done] = (start / start.diagonal()).T
        lengths[:done] = 1 / start.diagonal()
    for j in range(size):
        step, known = steps[j, : j + 1], lengths[j] > 0
        if not known:
            overlap = units[:j, :j] @ gram[j, :j]
            step[:j] = -(overlap @ units[:j, :j])
            lengths[j] = np.sqrt(max(squares[j] - overlap @ overlap, 0.0))
        parts = np.sqrt(squares[: j + 1] @ step**2)
        noise = np.linalg.norm(magnitudes[: j + 1] * (combos[: j + 1, : j + 1] @ step))
        tolerance = _ALIASED if j < size - 1 else EPSILON
        aliased[j] = max(lengths[j], parts / _UNRESOLVED) <= tolerance * noise
        if lengths[j] * _UNRESOLVED > parts and not aliased[j]:
            cancellation[j] = parts / lengths[j]
            units[j, : j + 1] = step / lengths[j]
        elif known:  # later columns leaned on this one, so they are done again
            units[j:], lengths[j + 1 :] = 0.0, 0.0
    return _Sweep(steps.T, lengths, cancellation, aliased)


def _sound_start(gram: Array) -> Array | None:
    """R⁻¹ of as many leading columns as LAPACK can factor, which spares the loop their work."""
    size = len(gram) - 1
    while size > 32:
        if (factored := inverse_factor(gram[:size, :size])) is not None:
            return factored[0]
        size = size * 3 // 4
    return None


def _solution(sweep: _Sweep, combos: Array, magnitudes: Array, cancellation: float) -> Solution:
    kept = ~sweep.aliased[:-1]
    residuals = combos[:-1, :-1] @ sweep.steps[:-1, :-1]
    # A replaced column may hold a trace of one since found aliased; null vectors take it out.
    null = residuals[:, ~kept]
    null = null @ np.linalg.inv(null[~kept])
    root = residuals[:, kept] / sweep.lengths[:-1][kept]
    root -= null @ root[~kept]
    coef = -(Double(combos[:-1, -1]) + combos[:-1, :-1] @ sweep.steps[:-1, -1])
    coef = coef - null @ coef.high[~kept]
    null[np.abs(null) * magnitudes[:-1, None] < 1e-11 * magnitudes[:-1][~kept]] = 0.0
    basis = Basis(root, kept, null, cancellation)
    return Solution(basis, coef * kept, float(sweep.lengths[-1] ** 2), bool(sweep.aliased[-1]))


def solve_in_memory(x: Array, y: Array, weights: Array | None = None) -> Solution:
    """`solve` for columns that are at hand, as the rows of x."""
    xy = Matrix.of(np.vstack([x, y]))
    shift = np.zeros(xy.width)
    return solve(xy.gram(weights), shift, len(y), lambda again: again.summarize(xy, 0.0, weights))
