"""Penalty paths from passes over the rows."""

import numpy as np

from hooke.formula.model_data import ModelData
from hooke.inference.folds import Folds, fold_grams
from hooke.models.glm.families import Family
from hooke.models.penalized.deviances import Deviances, goal_from
from hooke.models.penalized.paths import (
    Paths,
    Trace,
    gaussian_path,
    largest_penalty,
    penalty_parts,
    scales_of,
)
from hooke.numeric.arrays import Array
from hooke.numeric.many_newtons import ALL_ROWS, Ask, Job, Point, descend
from hooke.numeric.threads import ordered_map

_STRETCH = 10  # penalties that one job solves in turn
_THREADED_WIDTH = 40


class FromCrossProducts(Paths):
    """Least squares: one pass serves every fold and every penalty."""

    def __init__(self, data: ModelData, plan: Folds | None, mix: float) -> None:
        self.mix, self.shift = mix, data.design.shift
        if plan is None:
            self.parts = data.reduce(lambda rows: rows.xy.gram(rows.weights))[None]
        else:
            self.parts = fold_grams(data, plan)
        self.whole = whole = self.parts.sum(axis=0)
        self.training = [] if plan is None else list(plan.training_sums(self.parts))
        self.weights = self.parts[:, 0, 0]
        scales = scales_of(whole[0], whole.diagonal(), self.shift)
        slope = (whole[-1] - whole[0] * whole[0, -1] / whole[0, 0]) / whole[0, 0]
        self.scales = scales[:-1]
        self.null_deviance = float(slope[-1] * whole[0, 0]) if scales[-1] < np.inf else 0.0
        self.largest = largest_penalty(slope[:-1], self.scales)

    def trace(self, penalties: Array) -> Trace:
        def solve(grams: tuple[Array, Array]) -> tuple[Array, Array]:
            fitted, scored = grams
            scales, mean = (
                scales_of(fitted[0], fitted.diagonal(), self.shift),
                fitted / fitted[0, 0],
            )
            l1s, l2s = penalty_parts(penalties, self.mix, scales[-1])
            coefs = gaussian_path(mean[:-1, :-1], mean[-1, :-1], scales[:-1], l1s, l2s)
            residual = np.column_stack([-coefs, np.ones(len(coefs))])
            return coefs, np.einsum("lj,lj->l", np.dot(residual, scored), residual).clip(min=0.0)

        pairs = [(self.whole, self.whole), *zip(self.training, self.parts, strict=False)]
        solved = list((ordered_map if len(self.whole) > _THREADED_WIDTH else map)(solve, pairs))
        losses = np.array([loss for _, loss in solved]).T
        return Trace(solved[0][0], losses[:, 0], losses[:, 1:])


class FromLikelihood(Paths):
    """A few penalties are solved on all rows. From each, every fold's next stretch runs at once."""

    def __init__(self, data: ModelData, plan: Folds | None, mix: float, family: Family) -> None:
        self.deviances = deviances = Deviances.of(data, plan, family)
        self.mix, self.folds = mix, [ALL_ROWS, *range(0 if plan is None else plan.count)]
        shift = data.design.shift[:-1]
        self.fold_scales = [
            scales_of(*sums, shift) for sums in zip(*deviances.moments(), strict=True)
        ]
        self.null = deviances.null(len(shift))
        self.scales, self.weights = self.fold_scales[ALL_ROWS], deviances.weights
        self.null_deviance = 2 * self.null.loss * self.weights.sum()
        self.largest = largest_penalty(self.null.slope, self.scales)

    def trace(self, penalties: Array) -> Trace:
        run, width = self.deviances.run, len(self.scales)

        def solve(fold: int, point: Point, penalty: float, rough: bool) -> Job[tuple[Array, Point]]:
            l1, l2 = penalty * self.mix, penalty * (1 - self.mix)
            return descend(fold, point, goal_from(self.null, self.fold_scales[fold], l1, l2, rough))

        def find_anchors() -> Job[list[Point]]:
            point, anchors = self.null, []
            for penalty in penalties[::_STRETCH]:
                coef, _ = yield from solve(ALL_ROWS, point.copy(), penalty, rough=True)
                anchors.append(point := (yield Ask(ALL_ROWS, coef, curved=True)))
            return anchors

        def follow(fold: int, anchor: Point, first: int) -> Job[list[tuple[Array, float]]]:
            point, found = anchor.copy(), []
            if fold != ALL_ROWS:
                point = (yield Ask(fold, anchor.coef))._replace(hessian=point.hessian)
            for penalty in penalties[first : first + _STRETCH]:
                coef, point = yield from solve(fold, point, penalty, rough=fold != ALL_ROWS)
                found.append((coef, point.loss if fold == ALL_ROWS else point.held_out))
            return found

        (anchors,) = run([find_anchors()], width)
        starts = list(zip(anchors, range(0, len(penalties), _STRETCH), strict=True))
        stretches = run((follow(fold, *start) for fold in self.folds for start in starts), width)
        found = [solution for stretch in stretches for solution in stretch]
        losses = np.array([loss for _, loss in found]).reshape(len(self.folds), -1).T
        coefs = np.array([coef for coef, _ in found[: len(penalties)]])
        return Trace(coefs, 2 * losses[:, 0] * self.weights.sum(), losses[:, 1:])
