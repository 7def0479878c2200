"""The average of the k nearest rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.inputs import Data, as_frame
from hooke.data.memory import beside
from hooke.data.source import Source, add
from hooke.errors import DataError, HookeError
from hooke.formula.design import Design, Rows
from hooke.formula.model_data import ModelData
from hooke.formula.screening import Weighting
from hooke.inference.fit import Columns, Fit, join_columns
from hooke.inference.result import Finding
from hooke.inference.tuned import Candidates, RowLosses, check_candidates, choose, method_of
from hooke.lazy import lazy
from hooke.models.local.base import (
    LocalFit,
    LocalRecipe,
    Sample,
    by_batches,
    features,
    fold_errors,
)
from hooke.numeric.arrays import Array, Indices

MAX_K = 2_000
_USUAL_KS = np.arange(1, 51)
_MOST_CLASSES = 100
_FAR = 1 / 3  # a nearest neighbour this share of a typical distance away is not near


def knn(
    formula: str,
    data: Data,
    *,
    k: int | Iterable[int] | None = None,
    folds: Any = "loo",
    rule: str = "best",
    weights: str | None = None,
    freq: str | None = None,
    cluster: str | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> "KnnFit":
    """Predict by the average of the k nearest rows, on standardized predictors.

    A factor as the response gives class probabilities. Rows tied at the k-th place share it.

    k: a number of neighbours, or several to choose among; None tries 1 to 50.
    folds: "loo", a count, a held-out fraction or a fold label for each row.
    rule: "best" takes the least held-out error; "one-se" the largest k within a standard error.
    weights, freq: columns of relative precisions and of repeat counts.
    cluster: a column whose equal values share a fold.
    """
    recipe = KnnRecipe(
        formula=formula,
        k=None if k is None else check_candidates("k", k, 1, MAX_K),
        folds=beside(data, "folds=", folds),
        rule=rule,
        seed=seed,
        weighting=Weighting(weights, freq, cluster=cluster),
    )
    fit: KnnFit = recipe.run(data, progress)
    return fit


def _targets(design: Design, y: Array) -> Array:
    """(responses, rows): what is averaged. Three classes or more have an indicator each."""
    levels = design.response_levels
    if levels is None or len(levels) <= 2:
        return y[None]
    return np.asarray(y == np.arange(len(levels))[:, None], dtype=np.float64)


class Neighbours:
    """A sample, standardized and ready to search."""

    def __init__(self, design: Design, sample: Sample) -> None:
        from hooke.numeric.neighbours import Neighbourhoods

        self.design, self.sample = design, sample
        self.centre, self.scale = sample.scaling(design)
        self.targets = _targets(design, sample.y)
        rows = np.vstack([sample.counts, sample.weights, self.targets * sample.weights]).T.copy()
        tolerance = 8 * float(np.linalg.norm(sample.rounding * self.scale))
        self.around = Neighbourhoods(self.points(sample.x), rows, tolerance)

    def points(self, x: Array) -> Array:
        points = ((x - self.centre) * self.scale)[:, self.scale > 0]
        return np.ascontiguousarray(points.clip(-1e100, 1e100))  # so that distances stay finite

    def means(self, x: Array, k: int) -> Array:
        """(responses, rows)"""
        points, ks = self.points(x), np.array([k])
        # Queries that are near each other take the same branches of the tree.
        cells = (points[:, :3].clip(-3.9, 3.9) * 4 + 16).astype(np.uint16)
        nearby = np.argsort(
            cells @ np.array([1, 32, 1024], np.uint16)[: cells.shape[1]], kind="stable"
        )
        batches = by_batches(lambda some: self.around.means(points[some], ks)[0], nearby)
        means = np.empty((len(self.targets), len(x)))
        means[:, nearby] = np.concatenate(list(batches), axis=1)
        return means

    def own_losses(self, ks: Array) -> tuple[RowLosses, ...]:
        """Training and leave-one-out losses, from one search."""
        weights, counts = self.sample.weights, self.sample.counts

        def work(some: Indices) -> tuple[RowLosses, ...]:
            return tuple(
                RowLosses.of(_squared(means, self.targets[:, some]), weights[some], counts[some])
                for means in self.around.own_means(some, ks)
            )

        nearby = np.argsort(self.around.search.ranks()[self.around.site_of])
        losses: tuple[RowLosses, ...] = reduce(add, by_batches(work, nearby))
        return losses

    def losses(self, other: Sample, ks: Array) -> Array:
        points, targets = self.points(other.x), _targets(self.design, other.y)

        def work(some: Indices) -> Array:
            squares = _squared(self.around.means(points[some], ks), targets[:, some])
            return np.asarray(np.dot(squares, other.weights[some]))

        return reduce(np.add, by_batches(work, np.arange(len(points))))

    def remoteness(self) -> float:
        """How far a row's nearest neighbour is, as a share of the distance between any two rows."""
        around, counts = self.around, self.sample.counts
        if len(around.totals) < 2:
            return 0.0
        some = np.arange(0, len(counts), max(len(counts) // 500, 1))
        gaps = around.search.nearest(around.points[some], 2)[0][:, 1]
        gaps[around.totals[around.site_of[some], 0] > 1] = 0.0
        typical = np.sqrt(2 * np.average(np.sum(around.points**2, axis=1), weights=counts))
        return float(np.median(gaps) / typical)

    def are_far(self) -> bool:
        return self.around.points.shape[1] > 3 and self.remoteness() > _FAR


def _prediction(means: Array) -> Array:
    return np.asarray(means[0] if len(means) == 1 else means.argmax(axis=0), dtype=np.float64)


def _squared(means: Array, targets: Array) -> Array:
    means -= targets
    return np.asarray(np.einsum("kcm,kcm->km", means, means))


@dataclass(frozen=True, kw_only=True)
class KnnRecipe(LocalRecipe):
    function: ClassVar[str] = "knn"

    k: tuple[int, ...] | None = None

    def fit_data(self, data: ModelData, like: Fit | None) -> "KnnFit":
        design = data.design
        if len(design.response_levels or ()) > _MOST_CLASSES:
            raise DataError(f"The response has more than the limit of {_MOST_CLASSES} classes.")
        rows = data.gather("knn")
        sample = Sample.of(design, rows)
        ks: Any = _USUAL_KS if self.k is None else np.array(self.k)
        if ks[0] > data.tally.n:
            raise DataError(
                f"k is {ks[0]:,}, and there are only {data.tally.n:,.0f} rows. Lower k."
            )
        near, chosen, method = Neighbours(design, sample), 0, ""
        training = held_out = se = np.full(1, np.nan)
        if len(ks) > 1:
            ks = ks[ks <= max(data.tally.n - 1, ks[0])]
            plan = self.plan(data, stratify=design.response_levels is not None)
            own, left_out = near.own_losses(ks)
            training, (held_out, se) = own.pooled()[0], left_out.pooled()
            if not plan.one_out:
                held_out, se = fold_errors(
                    sample, plan.of(rows), plan, lambda a, b: Neighbours(design, a).losses(b, ks)
                )
            chosen = len(ks) - 1 - choose(held_out[::-1], se[::-1], self.rule)
            method = method_of(plan.about, self.rule)
        candidates = Candidates(
            name="k",
            values=ks,
            training=training,
            held_out=held_out,
            held_out_se=se,
            chosen=chosen,
            method=method,
        )
        fit = KnnFit(
            recipe=self,
            design=design,
            tally=data.tally,
            attached=data,
            candidates=candidates,
            sample=sample,
        )
        vars(fit)["neighbours"] = near
        return fit


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class KnnFit(LocalFit):
    """With three classes or more, `predict` gives labels and `predict_rows` their codes."""

    saved_as: ClassVar[str] = "knn"
    title: ClassVar[str] = "Nearest neighbours"

    recipe: KnnRecipe

    @property
    def k(self) -> int:
        return int(self.candidates.values[self.candidates.chosen])

    @lazy
    def neighbours(self) -> Neighbours:
        return Neighbours(self.design, self.sample)

    def _means(self, rows: Rows) -> Array:
        return self.neighbours.means(features(self.design, rows)[0], self.k)

    def predict_rows(self, rows: Rows) -> Array:
        return _prediction(self._means(rows))

    def left_out(self) -> Array | None:
        if self.candidates.method or self.sample.x.shape[1] > 1:  # each refit has its own scales
            return None
        around, ks = self.neighbours.around, self.candidates.values
        means = by_batches(
            lambda some: around.own_means(some, ks)[1][0], np.arange(len(around.rows))
        )
        return _prediction(np.concatenate(list(means), axis=1))

    def _chances(self, source: Source) -> Iterator[Columns]:
        if (classes := self.classes) is None:
            raise HookeError("The response is not a factor, so it has no classes. Use .predict.")

        def work(rows: Rows) -> Columns:
            means = self._means(rows)
            chances = means if len(means) > 1 else [1 - means[0], means[0]]
            return dict(zip(classes, chances, strict=False))

        return self.over_rows(source, work)

    def probabilities(self, new: Data = None) -> Any:
        """A table with each class's probability, for each row of `new`."""
        source = self.new_source(new)
        return as_frame(join_columns(list(self._chances(source))), self.flavor, source.index)

    def prediction_blocks(
        self, source: Source, kind: str | None, level: float | None
    ) -> Iterator[Columns]:
        if len(self.classes or ()) <= 2 or kind not in (None, "none"):
            return super().prediction_blocks(source, kind, level)

        def labelled(chances: Columns) -> Columns:
            table = np.array(list(chances.values()))
            labels = np.where(np.isnan(table[0]), "", np.array(list(chances))[table.argmax(axis=0)])
            return {"prediction": labels} | {f"p[{name}]": p for name, p in chances.items()}

        return map(labelled, self._chances(source))

    def statistics(self) -> dict[str, Any]:
        table = self.candidates
        mse = table.training[table.chosen]
        if np.isnan(mse):
            mse = self.neighbours.own_losses(table.values)[0].pooled()[0][0]
        return {"k": self.k} | self.fit_statistics(float(mse))

    def describe(self) -> Sequence[text.Grid | text.Lines]:
        table, mse = self.candidates, text.number(self.stats["mse"])
        lines = [
            f"k = {self.k}, on standardized predictors. Training MSE {mse}.",
            *table.about(),
            *self.about_classes(),
        ]
        return [*([table.grid()] if table.method else []), text.Lines(lines)]

    def find_faults(self) -> Sequence[Finding]:
        found, table = [], self.candidates
        if self.neighbours.are_far():
            message = (
                f"With {text.counted(len(self.design.levels), 'predictor')}, a row's nearest "
                f"neighbour is {self.neighbours.remoteness():.0%} as far away as a typical row, so "
                "the averages are not local. Use fewer predictors, or compare with a linear model."
            )
            found.append(Finding("distant_neighbours", message))
        if table.method and self.k == table.values[-1] < min(self.tally.n - 1, MAX_K):
            message = "The largest k tried was chosen, so a larger one may do better."
            wider = range(1, min(4 * self.k, MAX_K) + 1)
            found.append(Finding("edge", message, self.recipe.call(k=wider)))
        return found
