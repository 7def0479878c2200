"""A family's deviance for many coefficient vectors and folds in each pass."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hooke.data.source import add
from hooke.errors import DataError
from hooke.formula.design import Design, Rows
from hooke.formula.model_data import ModelData
from hooke.inference.folds import Folds
from hooke.models.glm.families import Family
from hooke.models.glm.likelihood import Observed
from hooke.models.glm.response import check_response
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.logistic_sums import logistic_sums
from hooke.numeric.many_newtons import ALL_ROWS, Ask, Goal, Job, Point, descend, together
from hooke.numeric.matrix import Matrix, sums_by_code
from hooke.numeric.threads import ordered_map

T = TypeVar("T")

LEAST_SQUARES = Family("gaussian", "identity")
_POISSON = Family("poisson", "log")
_KEPT_CELLS = 30_000_000  # a design this small is encoded once for its many passes
_CHUNK_ROWS, _CACHED_CELLS = 4_096, 50_000
# The fall in deviance that is not worth another step, as shares of the null deviance and of the
# fit's own. Large counts can be fitted a billion times more closely than by their mean.
_ROUGH, _FINE = (1e-15, 1e-10), (1e-17, 0.0)


class Chunk(NamedTuple):
    x: Matrix
    y: Array
    weights: Array
    offset: Array
    parts: Indices

    @classmethod
    def of(cls, rows: Rows, family: Family, design: Design, plan: Folds | None) -> "Chunk":
        check_response(family, design, rows)
        x, y, weights, offset = Observed.of(rows)
        if family == LEAST_SQUARES:
            y, offset = rows.xy.dense[-1], None
        return cls(
            x,
            np.array(y),
            np.ones(rows.size) if weights is None else weights,
            np.zeros(rows.size) if offset is None else offset,
            np.zeros(rows.size, dtype=np.intp) if plan is None else plan.of(rows),
        )

    def pieces(self, most: int) -> list["Chunk"]:
        size = len(self.y)
        if size <= most:
            return [self]
        step = -(-size // -(-size // most))
        cuts = (slice(start, start + step) for start in range(0, size, step))
        return [Chunk._make(part[cut] for part in self) for cut in cuts]


def _deviances_and_scores(family: Family, y: Array, etas: Array) -> tuple[Array, Array]:
    """Unless counts are large enough to cancel, Poisson's need no logarithm of the means."""
    if family != _POISSON or y.max(initial=0.0) > 1e4:
        return family.working(y, etas)[:2]
    scores = np.subtract(y, means := np.exp(etas), out=means)
    deviances = np.subtract(np.log(np.where(y > 0, y, 1.0)), etas)
    deviances *= y
    deviances -= scores
    deviances *= 2
    return deviances, scores


class Deviances:
    """`each(work)` runs work on every chunk and adds the results."""

    def __init__(
        self, family: Family, plan: Folds | None, each: Callable[[Callable[[Chunk], Any]], Any]
    ) -> None:
        self.family, self.each = family, each
        parts = np.arange(1 if plan is None else plan.parts)
        folds = [] if plan is None else [plan.trains(fold, parts) for fold in range(plan.count)]
        self.trains = np.array([*folds, parts >= 0])  # so that ALL_ROWS is the last

        def sums(chunk: Chunk) -> Array:
            values = np.array([np.ones_like(chunk.y), chunk.y, chunk.offset])
            return sums_by_code(chunk.parts, len(parts), values, chunk.weights)

        self.weights, responses, offsets = each(sums)
        self.mean, self.mean_offset = (v.sum() / self.weights.sum() for v in (responses, offsets))
        self.totals = self.trains @ self.weights

    @classmethod
    def of(cls, data: ModelData, plan: Folds | None, family: Family) -> "Deviances":
        data, design = data if plan is None else plan.over(data), data.design

        def chunk_of(rows: Rows) -> Chunk:
            return Chunk.of(rows, family, design, plan)

        cells = data.tally.n_rows * (len(design.layout.dense_at) + 4)
        iterated = family != LEAST_SQUARES
        if not (iterated and cells <= _KEPT_CELLS and data.source.in_memory(design.columns)):
            return cls(family, plan, lambda work: data.reduce(lambda rows: work(chunk_of(rows))))
        chunks = [piece for chunk in data.map(chunk_of) for piece in chunk.pieces(_CHUNK_ROWS)]
        return cls(family, plan, lambda work: reduce(add, ordered_map(work, chunks)))

    def moments(self) -> tuple[Array, Array]:
        """(folds + 1, columns): the training rows' weighted sums, and sums of squares."""
        n_parts = len(self.weights)

        def work(chunk: Chunk) -> tuple[Array, ...]:
            x = chunk.x
            coded = tuple(part._replace(values=part.scaled(part.values)) for part in x.coded)
            squared = Matrix(x.dense**2, x.at, coded, x.width)
            return tuple(m.group_sums(chunk.parts, n_parts, chunk.weights) for m in (x, squared))

        sums, squares = self.each(work)
        return self.trains @ sums, self.trains @ squares

    def measure(self, asks: Sequence[Ask]) -> list[Point]:
        folds, coefs = np.array([ask.fold for ask in asks]), np.array([ask.coef for ask in asks])
        curved = [i for i, ask in enumerate(asks) if ask.curved]
        family = self.family

        def work(chunk: Chunk) -> tuple[Array, Array, Array, Array]:
            x, y, weights, offset, parts = chunk
            etas = x.times(coefs.T)
            etas += offset
            curvatures = (family.working(y, etas[i], weights).weights for i in curved)
            pairs = zip(folds[curved], curvatures, strict=True)
            hessians = [x.gram(np.where(parts == fold, 0.0, values)) for fold, values in pairs]
            if family.link_name == "logit" and not np.dot(y, 1 - y):
                training, held_out = logistic_sums(etas, y, weights, parts, folds)
                return training, x.t_times(etas), held_out, np.array(hessians)
            deviance, score = _deviances_and_scores(family, y, etas)
            held = folds[:, None] == parts
            held_out = np.dot(np.where(held, deviance, 0.0), weights)
            np.putmask(deviance, held, 0.0)
            np.putmask(score, held, 0.0)
            score *= weights
            return np.dot(deviance, weights), x.t_times(score), held_out, np.array(hessians)

        def in_cache(chunk: Chunk) -> Any:
            with np.errstate(all="ignore"):
                return reduce(add, map(work, chunk.pieces(max(_CACHED_CELLS // len(asks), 512))))

        deviances, slopes, held_out, hessians = self.each(in_cache)
        totals = self.totals[folds]
        found = {i: hessian / totals[i] for i, hessian in zip(curved, hessians, strict=True)}
        losses, curvatures = (deviances / totals / 2).tolist(), map(found.get, range(len(asks)))
        return list(map(Point, coefs, losses, (slopes / totals).T, curvatures, held_out.tolist()))

    def run(self, jobs: Iterable[Job[T]], width: int) -> list[T]:
        return together(jobs, self.measure, width)

    def null(self, width: int, intercept: bool = True) -> Point:
        """The fit of all rows with no predictors."""
        start, scales = np.zeros(width), np.full(width, np.inf)
        if intercept:
            with np.errstate(all="ignore"):
                start[0] = self.family.link.predictor(self.mean) - self.mean_offset
            scales[0] = 0.0
        if not np.isfinite(start[0]):
            raise DataError(
                f"The response averages {self.mean:.4g}, which a {self.family.name} model with the "
                f"{self.family.link_name} link cannot fit. It needs rows with other outcomes."
            )

        def job() -> Job[Point]:
            point = yield Ask(ALL_ROWS, start, curved=True)
            coef, _ = yield from descend(ALL_ROWS, point, goal_from(point, scales, 0.0, 0.0))
            return (
                point if np.allclose(coef, start, 0, 1e-13) else (yield Ask(ALL_ROWS, coef, True))
            )

        return self.run([job()], width)[0]


def goal_from(null: Point, scales: Array, l1: float, l2: float, rough: bool = False) -> Goal:
    """`rough` is enough for a fit that only scores held-out rows."""
    assert null.hessian is not None
    rounding = 1e-11 * null.loss + 1e-14 * null.hessian[0, 0] * null.coef[0] ** 2
    of_null, of_own = _ROUGH if rough else _FINE
    return Goal(scales, l1, l2, of_null * null.loss, of_own, float(rounding))
