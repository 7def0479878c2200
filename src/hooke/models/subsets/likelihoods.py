"""A generalized linear model on any subset of the columns. A step's candidates share passes."""

from collections.abc import Sequence

import numpy as np

from hooke.models.penalized.deviances import Deviances, goal_from
from hooke.models.subsets.space import Frontier, Score, Scorer, terms_of
from hooke.models.subsets.squares import Squares
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.many_newtons import Ask, Job, Point, descend, newton_target

_FIT_COST = 150_000  # what one fit is worth in the steps of a least-squares search


class Likelihoods(Scorer):
    """`geometry` is of the same rows, and tells which columns are aliased."""

    def __init__(self, geometry: Squares, deviances: Deviances, null: Point, fold: int) -> None:
        self.geometry, self.deviances, self.null, self.fold = geometry, deviances, null, fold
        self.space = space = geometry.space
        self.full_rank = geometry.size(space.everything) == space.width
        self._points: dict[int, Point] = {}

    def size(self, model: int) -> int:
        return len(self.space.columns(model)) if self.full_rank else self.geometry.size(model)

    def score(self, model: int) -> Score:
        self._fit([model], self.null.coef)
        return 2 * self._points[model].loss * self.deviances.totals[self.fold], self.size(model)

    def held_out(self, model: int) -> float:
        self._fit([model], self.null.coef)
        return self._points[model].held_out

    def additions(self, model: int, terms: Sequence[int]) -> tuple[Array, Indices]:
        models = [model ^ 1 << term for term in terms]
        self._fit([model], self.null.coef)
        self._fit(models, self._points[model].coef)
        misfits, sizes = zip(*map(self.score, models), strict=True)
        return np.array(misfits), np.array(sizes)

    removals = additions

    def branch(self, model: int, fixed: int, frontier: Frontier) -> int:
        """The term that would be missed most."""
        terms, known = terms_of(model & ~fixed), len(self._points)
        misfits, _ = self.removals(model, terms)
        frontier.spend(_FIT_COST * (len(self._points) - known))
        return terms[int(np.argmax(misfits))]

    def _fit(self, models: Sequence[int], near: Array) -> None:
        models = [model for model in models if model not in self._points]
        if not models:
            return
        fold, null = self.fold, self.null
        (start,) = self.deviances.measure([Ask(fold, near, curved=True)])

        def fit(model: int) -> Job[Point]:
            scales = np.full(len(near), np.inf)
            scales[self.space.columns(model)] = 0.0
            point, goal = start.copy(), goal_from(null, scales, 0.0, 0.0, rough=True)
            if near[scales > 0].any():  # a term leaves, so the start must move
                moved = yield Ask(fold, newton_target(point, goal))
                point = moved._replace(hessian=point.hessian)
                if not point.loss < null.loss:
                    point = yield Ask(fold, null.coef, curved=True)
            _, point = yield from descend(fold, point, goal)
            return point._replace(hessian=None, loss=max(point.loss, 1e-13 * null.loss))

        points = self.deviances.run(map(fit, models), len(near))
        self._points.update(zip(models, points, strict=True))
