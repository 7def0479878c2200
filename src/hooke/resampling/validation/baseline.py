"""Prediction with no predictors: the mean, or the commonest of three classes or more."""

from collections.abc import Callable

import numpy as np

from hooke.formula.design import Design, Rows
from hooke.formula.model_data import ModelData
from hooke.inference.folds import Folds
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.matrix import product_of, sums_by_code


def has_classes(design: Design) -> bool:
    """Whether a prediction is a class's code rather than a mean."""
    return len(design.response_levels or ()) > 2


def score_weights(rows: Rows, design: Design) -> Array:
    """Each row's weight in a score. Estimated precisions say nothing of a row's worth."""
    weights = rows.weights if design.precision_rule is None else rows.counts
    weights = product_of(weights, rows.trials)
    return np.ones(rows.size) if weights is None else weights


def _terms(rows: Rows, design: Design) -> Array:
    """(terms, rows), whose sums over any rows give their typical response."""
    weights = score_weights(rows, design)
    if has_classes(design):
        return np.asarray(
            (rows.y == np.arange(len(design.response_levels or ()))[:, None]) * weights
        )
    return np.array([weights, weights * (rows.y - design.shift[-1])])


def _typical(sums: Array, design: Design) -> Array:
    if has_classes(design):
        return np.asarray(sums.argmax(axis=0), dtype=np.float64)
    return np.asarray(sums[1] / sums[0] + design.shift[-1])


def typical_response(data: ModelData) -> float:
    design = data.design
    return float(_typical(data.reduce(lambda rows: _terms(rows, design).sum(axis=1)), design))


def held_out_baseline(data: ModelData, plan: Folds) -> Callable[[Rows, Indices], Array]:
    """Predicts rows of `data` by the typical response of their fold's training rows."""
    design = data.design
    if plan.one_out:
        total = data.reduce(lambda rows: _terms(rows, design).sum(axis=1, keepdims=True))
        return lambda rows, _: _typical(total - _terms(rows, design), design)
    sums = plan.over(data).reduce(
        lambda rows: sums_by_code(plan.of(rows), plan.parts, _terms(rows, design))
    )
    by_part = np.append(_typical(plan.training_sums(sums.T).T, design), np.nan)
    return lambda _, parts: by_part[parts]
