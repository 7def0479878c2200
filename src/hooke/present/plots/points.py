"""A fit's rows, for drawing."""

from collections.abc import Callable

import numpy as np

from hooke.formula.design import Rows
from hooke.inference.fit import Columns, Fit, join_columns
from hooke.numeric.random import stream, uniform

# Of more rows than this, a random share is drawn. Local averaging is slow to predict.
_MOST_ROWS, _MOST_LOCAL_ROWS = 2_000_000, 50_000


def collect(fit: Fit, work: Callable[[Rows], Columns]) -> Columns:
    most = _MOST_ROWS if hasattr(fit, "coef") else _MOST_LOCAL_ROWS
    share, key = most / fit.tally.n_rows, stream(0, "plot")

    def thinned(rows: Rows) -> Columns:
        if share >= 1:
            return work(rows)
        drawn = uniform(key, rows.block.numbers) < share
        drawn[0] |= not drawn.any()
        return work(fit.design.encode(rows.block[np.flatnonzero(drawn)]))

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
