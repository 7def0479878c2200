"""What neighbours and smooths share: standardized predictors, and rows that the fit keeps."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from hooke.data.columns import Labels
from hooke.data.source import Source
from hooke.errors import DataError, FormulaError
from hooke.formula.design import Design, Rows, is_pair
from hooke.formula.terms import Terms
from hooke.inference.folds import FoldOption, Folds
from hooke.inference.scores import binary_scores
from hooke.inference.tuned import TunedFit, TunedRecipe, pooled
from hooke.numeric.arrays import EPSILON, Array, Indices
from hooke.numeric.threads import ordered_map

T = TypeVar("T")

_MOST_CELLS = 200_000_000
_BATCH_ROWS = 2_048
_BY_ROW = ("x", "y", "counts", "weights")


def features(design: Design, rows: Rows) -> tuple[Array, Indices]:
    """(rows, columns) of the predictors, and each column's term.

    A factor has a column for every level, so that its levels are all equally far apart.
    """
    if rows.size * len(design.names) > _MOST_CELLS:
        raise DataError(
            f"Local averaging holds at most {_MOST_CELLS:,} values, and this is {rows.size:,} rows "
            f"of {len(design.names):,} columns. Use fewer rows, predictors or levels."
        )
    term_of, columns = design.layout.term_of, rows.x.toarray()
    factors = [term for term, levels in enumerate(design.levels) if levels is not None]
    references = [-columns[term_of == term].sum(axis=0) for term in factors]
    return np.vstack([columns[1:], *references]).T, np.append(term_of[1:], factors).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of a local fit."""

    x: Array  # (rows, columns), shifted
    term_of: Indices
    rounding: Array  # each column's, at the data's own magnitude
    y: Array
    counts: Array
    weights: Array  # precision times count

    @classmethod
    def of(cls, design: Design, rows: Rows) -> "Sample":
        x, term_of = features(design, rows)
        stored = (rows.block.columns[name] for name in design.predictors)
        kinds = [c.dtype for c in stored if not isinstance(c, Labels) and c.dtype.kind == "f"]
        epsilon = max([EPSILON, *(float(np.finfo(kind).eps) for kind in kinds)])
        sizes = np.abs(x).max(axis=0)
        sizes[: len(design.names) - 1] += np.abs(design.shift[1:-1])
        ones = np.ones(rows.size)
        counts, weights = (ones if v is None else v.copy() for v in (rows.counts, rows.weights))
        return cls(
            np.ascontiguousarray(x), term_of, epsilon * sizes, rows.y.copy(), counts, weights
        )

    @classmethod
    def joined(cls, pieces: Sequence["Sample"]) -> "Sample":
        whole = {name: np.concatenate([getattr(p, name) for p in pieces]) for name in _BY_ROW}
        return replace(pieces[0], rounding=np.max([p.rounding for p in pieces], axis=0), **whole)

    def __getitem__(self, rows: Any) -> "Sample":
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_ROW})

    def scaling(self, design: Design) -> tuple[Array, Array]:
        """Each column's mean and the factor that standardizes it, which is 0 for a constant.

        A factor's columns share one scale, and have a variance of 1 in all.
        """
        shares = self.counts / self.counts.sum()
        centre = shares @ self.x
        variance = shares @ (self.x - centre) ** 2
        variance[variance <= self.rounding**2] = 0.0
        of_factor = np.array([levels is not None for levels in design.levels])[self.term_of]
        variance = np.where(of_factor, np.bincount(self.term_of, variance)[self.term_of], variance)
        return centre, 1 / np.sqrt(np.where(variance > 0, variance, np.inf))


def by_batches(work: Callable[[Indices], T], places: Indices) -> Iterator[T]:
    starts = range(0, max(len(places), 1), _BATCH_ROWS)
    return ordered_map(work, (places[start : start + _BATCH_ROWS] for start in starts))


def fold_errors(
    sample: Sample, parts: Indices, plan: Folds, losses: Callable[[Sample, Sample], Array]
) -> tuple[Array, Array]:
    """`losses(training, held_out)` gives each candidate's weighted sum over the held-out rows."""

    def work(fold: int) -> Array:
        return losses(sample[plan.trains(fold, parts)], sample[parts == fold])

    summed = np.array(list(ordered_map(work, range(plan.count))))
    return pooled(summed, np.bincount(parts, sample.weights)[: plan.count].astype(np.float64))


@dataclass(frozen=True, kw_only=True)
class LocalRecipe(TunedRecipe):
    folds: FoldOption = "loo"

    def terms(self, source: Source) -> Terms:
        """Each variable once: averaging finds their interactions by itself."""
        terms = super().terms(source)
        assert terms.response is not None
        if not terms.variables:
            raise FormulaError(f'{self.function} needs a predictor, as in "y ~ x".')
        if terms.offsets or is_pair(terms.response):
            raise FormulaError(
                f"{self.function} takes no offset() or cbind(). Make the response a rate or a "
                "share, and give its exposure or trials as weights=."
            )
        return Terms(
            terms.response, terms.variables, tuple(zip(range(len(terms.variables)))), intercept=True
        )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LocalFit(TunedFit):
    """Unlike other fits it holds its rows, even when saved."""

    sample: Sample

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The response's levels, if it is a factor."""
        return self.design.response_levels

    @abstractmethod
    def left_out(self) -> Array | None:
        """Each row's prediction by a refit without it, if that can be had without refitting."""

    def score_rows(self, rows: Rows, predicted: Array) -> dict[str, float]:
        if len(self.classes or ()) > 2:
            return {"error_rate": float(np.average(rows.y != predicted, weights=rows.weights))}
        scores = super().score_rows(rows, predicted)
        if self.classes is None and not np.isin(self.sample.y, (0, 1)).all():
            return scores
        return scores | binary_scores(rows.y, predicted, rows.weights)

    def fit_statistics(self, mse: float) -> dict[str, Any]:
        y, weights = self.sample.y, self.sample.weights
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        explains = variance > 0 and len(self.classes or ()) <= 2
        return {"mse": mse, "r2": float(1 - mse / variance) if explains else math.nan}

    def about_classes(self) -> list[str]:
        if self.classes is None:
            return []
        given = "the likeliest class" if self.classes[2:] else f"the chance of {self.classes[-1]}"
        return [f"A prediction is {given}; the MSE is that of the probabilities (Brier's score)."]
