"""A large fit made again on a random share of its rows, which spares the checks most passes."""

from collections.abc import Callable

import numpy as np

from hooke.data.columns import Block, join_blocks
from hooke.data.memory import from_block
from hooke.errors import HookeError
from hooke.formula.design import Rows
from hooke.inference.checks.predictors import sample_rows
from hooke.inference.regression import RegressionFit
from hooke.numeric.matrix import product_of
from hooke.numeric.random import stream, uniform

_FEWEST_ROWS = 32_000  # in so many, 2% of the variation stands 25 standard errors out
_NOTABLE_ERRORS = 12.0  # and a notable change in the linear predictor this many
_MOST_CELLS = 4_000_000
_LARGEST_SHARE = 0.25


def row_drawer(fit: RegressionFit) -> Callable[[Rows], list[Block]]:
    """What takes the pilot's rows from each block: none, if a pilot would not be much smaller."""
    size = max(_FEWEST_ROWS, 50.0 * fit.basis.rank)
    if size < _LARGEST_SHARE * fit.tally.n_rows and (sample := sample_rows(fit)).size:
        weights = product_of(fit.linearize(sample).weights, sample.counts)
        information = (1.0 if weights is None else weights.mean()) / fit.dispersion
        size = max(size, (_NOTABLE_ERRORS / fit.notable_change) ** 2 / information)
    share, dense = size / fit.tally.n_rows, len(fit.design.layout.dense_at)
    if share >= _LARGEST_SHARE or size * max(dense, len(fit.design.columns)) > _MOST_CELLS:
        return lambda rows: []
    key = stream(0, "pilot")
    return lambda rows: [rows.block[np.flatnonzero(uniform(key, rows.block.numbers) < share)]]


def pilot_fit(fit: RegressionFit, drawn: list[Block]) -> RegressionFit | None:
    if not drawn:
        return None
    block = join_blocks(drawn)
    try:
        pilot: RegressionFit = fit.recipe.fit(
            from_block(block).amended(lambda part: block[part.numbers]), like=fit
        )
    except HookeError:
        return None
    return pilot if pilot.rss > 0 and not pilot.exact else None
