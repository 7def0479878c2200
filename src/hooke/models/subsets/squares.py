"""Least squares on any subset of the columns, from one small matrix that stands for the rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hooke.formula.model_data import ModelData
from hooke.inference.folds import Folds, fold_grams
from hooke.inference.hypotheses import triangle
from hooke.inference.linear_predictor import least_squares
from hooke.models.subsets.space import TIE, Frontier, Score, Scorer, Space, model_of, terms_of
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.matrix import Matrix

_ALIASED = 1e-11  # of a column's length, what is left of it by the others
_EXACT = 1e-12  # of the response's length, a residual that is only rounding
_MOST_INFLATION = 1e6  # of a variance; elimination loses as many digits
_NODE_COST = 200_000  # what a step in Python is worth in compiled ones


class Compressed:
    """`columns` is (width + 1, few), with the weighted cross-products of the design and response.

    It is the triangle of a QR factorization; or the rows themselves, if they are fewer.
    """

    def __init__(self, data: ModelData) -> None:
        self.data, design = data, data.design
        width, sample = len(design.names), data.sample
        plenty = sample is not None and sample.size > width
        if not (plenty or data.tally.n_rows > width):
            rows = data.gather("Choosing among more columns than rows")
            weights = np.ones(rows.size) if rows.weights is None else rows.weights
            self.columns, self.full = rows.xy.toarray() * np.sqrt(weights), None
        else:
            self.full = full = least_squares(data)[0]
            upper = triangle(full)
            self.columns = np.zeros((width + 1, full.basis.rank + 1))
            self.columns[:-1, :-1] = upper.T
            self.columns[-1] = [*upper @ np.asarray(full.coef), full.rss**0.5]
        lengths = np.linalg.norm(self.columns, axis=1)
        self.floor = (_EXACT * np.hypot(lengths[-1], design.shift[-1] * lengths[0])) ** 2 + 1e-290
        lengths[-1] = 1.0
        if self.full is not None:  # so that whitening the residual never divides by zero
            self.columns[-1, -1] = max(self.columns[-1, -1], self.floor**0.5)
        self.lengths = np.where(lengths > 0, lengths, 1.0)[:, None]

    def scorer(self, space: Space) -> "Squares":
        return Squares(space, self.columns / self.lengths, self.floor)

    def fold_scorers(self, space: Space, plan: Folds) -> Iterator["Squares"]:
        columns, full = self.columns / self.lengths, self.full
        if full is None:
            parts = plan.of(plan.over(self.data).gather())
            for fold in range(plan.count):
                training = columns[:, plan.trains(fold, parts)]
                yield Squares(space, training, self.floor, columns[:, parts == fold])
            return
        # In whitened coordinates the folds' cross-products lose no digits.
        whitening = np.zeros_like(columns)
        whitening[:-1, :-1] = full.basis.root
        whitening[:, -1] = np.append(-np.asarray(full.coef), 1.0) / columns[-1, -1]
        if full.basis.is_steady and full.rss > 1e-6 * np.sum(columns[-1] ** 2):
            grams = whitening.T @ fold_grams(self.data, plan) @ whitening
        else:
            grams = fold_grams(self.data, plan, lambda rows: Matrix.of(rows.xy.times(whitening)))
        for pair in zip(plan.training_sums(grams), grams, strict=False):
            training, others = (columns @ _root(gram) for gram in pair)
            yield Squares(space, training, self.floor, others)


def _root(gram: Array) -> Array:
    values, vectors = np.linalg.eigh(gram)
    return np.asarray(vectors * np.sqrt(np.where(values > 1e-9 * values[-1], values, 0.0)))


def _independent(columns: Array) -> tuple[Indices, Array]:
    """Those columns that are not combinations of earlier ones, and the R of their QR.

    The last column is carried along whatever it is.
    """
    kept = np.append(np.flatnonzero(np.linalg.norm(columns[:-1], axis=1) > _ALIASED), -1)
    while True:
        top, triangle = np.linalg.qr(columns[kept].T, mode="r"), np.zeros((len(kept), len(kept)))
        triangle[: len(top)] = top
        weak = np.flatnonzero(np.abs(triangle.diagonal()[:-1]) <= _ALIASED)
        if not len(weak):
            return kept[:-1], triangle
        kept = np.delete(kept, weak[0] if weak[0] < len(top) else weak)


class _Solved(NamedTuple):
    at: Indices  # the columns that have a coefficient
    triangle: Array  # of those and the response

    def inverse(self) -> tuple[Array, Array]:
        """R⁻¹ and the coefficients."""
        inverse = np.asarray(np.linalg.inv(self.triangle[:-1, :-1]))
        return inverse, inverse @ self.triangle[:-1, -1]


class Squares(Scorer):
    """Each of `columns` but the response has length 1 over all rows.

    `floor` is added to each RSS, and `others` stands for the held-out rows.
    """

    def __init__(self, space: Space, columns: Array, floor: float, others: Array | None = None):
        self.space, self.columns, self.floor, self.others = space, columns, floor, others
        self._scores: dict[int, Score] = {}
        self._swept: tuple[int, int, Array] | None = None

    def _solve(self, model: int) -> _Solved:
        at = self.space.columns(model)
        kept, triangle = _independent(self.columns[np.append(at, -1)])
        self._scores[model] = float(triangle[-1, -1] ** 2 + self.floor), len(kept)
        return _Solved(at[kept], triangle)

    def score(self, model: int) -> Score:
        if model not in self._scores:
            self._solve(model)
        return self._scores[model]

    def size(self, model: int) -> int:
        return self.score(model)[1]

    def held_out(self, model: int) -> float:
        assert self.others is not None
        solved = self._solve(model)
        residuals = self.others[-1] - solved.inverse()[1] @ self.others[solved.at]
        return float(max(residuals @ residuals, self.floor))

    def _residuals(self, model: int) -> tuple[int, Array]:
        """The model's size, and what it leaves of every column. The last answer is built on."""
        size, left, new = 0, self.columns, self.space.columns(model)
        if self._swept is not None and not self._swept[0] & ~model:
            before, size, left = self._swept
            new = np.setdiff1d(new, self.space.columns(before), assume_unique=True)
        if len(new):
            kept, _ = _independent(left[np.append(new, -1)])
            basis = np.linalg.qr(left[new[kept]].T).Q
            size, left = size + len(kept), left - np.dot(np.dot(left, basis), basis.T)
        self._swept = model, size, left
        return size, left

    def additions(self, model: int, terms: Sequence[int]) -> tuple[Array, Indices]:
        size, left = self._residuals(model)
        starts, widths, response = self.space.starts[terms], self.space.widths[terms], left[-1]
        squares, rss = np.einsum("jm,jm->j", left, left)[starts], response @ response
        useful = squares > _ALIASED**2
        gains = np.dot(left, response)[starts] ** 2 / np.where(useful, squares, np.inf)
        misfits, sizes = rss - gains, size + useful
        for i in np.flatnonzero((widths > 1) | (misfits < 1e-6 * rss)):
            kept, triangle = _independent(left[np.r_[starts[i] : starts[i] + widths[i], -1]])
            misfits[i], sizes[i] = triangle[-1, -1] ** 2, size + len(kept)
        return misfits + self.floor, sizes

    def removals(self, model: int, terms: Sequence[int]) -> tuple[Array, Indices]:
        solved, (misfit, size) = self._solve(model), self.score(model)
        if size < len(self.space.columns(model)):
            misfits, sizes = zip(*(self.score(model & ~(1 << t)) for t in terms), strict=True)
            return np.array(misfits), np.array(sizes)
        inverse, coef = solved.inverse()
        starts = np.searchsorted(solved.at, self.space.starts[terms])
        widths = self.space.widths[terms]
        rises = (coef**2 / np.einsum("jk,jk->j", inverse, inverse))[starts]
        for i in np.flatnonzero(widths > 1):
            basis = np.linalg.qr(inverse[starts[i] : starts[i] + widths[i]].T).Q
            rises[i] = np.sum((solved.triangle[:-1, -1] @ basis) ** 2)
        return misfit + rises, size - widths

    def branch(self, model: int, fixed: int, frontier: Frontier) -> int | None:
        """Split on a term that is collinear, or nearly; without one the compiled search can run."""
        from hooke.numeric.branch_and_bound import search

        frontier.spend(_NODE_COST)
        space, terms = self.space, terms_of(model & ~fixed)
        size, left = self._residuals(fixed)
        lengths = np.linalg.norm(left, axis=1)
        at = np.flatnonzero(np.isin(space.term_of, terms) & (lengths[:-1] > _ALIASED))
        kept, triangle = _independent(left[np.append(at, -1)])
        if len(kept) < len(at):
            return int(space.term_of[np.delete(at, kept)[0]])
        inverse, coef = _Solved(at, triangle).inverse()
        variances = inverse @ inverse.T
        inflation = variances.diagonal() * lengths[at] ** 2
        if inflation.max(initial=0.0) > _MOST_INFLATION:
            return int(space.term_of[at[np.argmax(inflation)]])

        rss = triangle[-1, -1] ** 2 + self.floor
        bordered = np.block([[-rss, coef], [coef[:, None], variances]])
        widths = np.bincount(space.term_of[at], minlength=len(space.names))[terms]
        dependents = [
            model_of(i for i, other in enumerate(terms) if space.dependents[term] >> other & 1)
            for term in terms
        ]
        bounds = frontier.bounds[size:].copy()
        found, budget = np.full(len(bounds), -1), frontier.budget
        budget -= search(bordered, widths, np.array(dependents), bounds, found, TIE, budget)
        for bits in found[found >= 0].tolist():
            better = fixed | model_of(terms[i] for i in terms_of(bits))
            frontier.offer(better, self.score(better))
        frontier.spend(budget)
        return None
