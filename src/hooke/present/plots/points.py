"""A fit's rows, for drawing."""

from collections.abc import Callable

import numpy as np

from hooke.formula.design import Rows
from hooke.inference.fit import Columns, Fit, join_columns
from hooke.numeric.random import stream, uniform

_MOST_ROWS = 2_000_000  # of more, a random share is drawn


def collect(fit: Fit, work: Callable[[Rows], Columns]) -> Columns:
    share, key = _MOST_ROWS / fit.tally.n_rows, stream(0, "plot")

    def thinned(rows: Rows) -> Columns:
        columns = work(rows)
        if share >= 1:
            return columns
        kept = uniform(key, rows.block.numbers) < share
        return {name: values[kept] for name, values in columns.items()}

    return join_columns(list(fit.data.map(thinned)))


def outcome_weights(rows: Rows) -> np.ndarray:
    """How many outcomes each row stands for."""
    weights = np.ones(rows.size) if rows.weights is None else rows.weights
    return weights if rows.trials is None else weights * rows.trials


def is_binary(fit: Fit) -> bool:
    """Whether the fit predicts chances."""
    if (family := getattr(fit.recipe, "family", None)) is not None:
        return "binomial" in family and "negative" not in family
    two_labels = len(fit.design.response_levels or ()) == 2
    return two_labels and not getattr(fit, "is_least_squares", False)
