"""Generated data that several jobs use."""

import tempfile
from functools import cache

import numpy as np
import polars as pl


@cache
def scratch():
    return tempfile.TemporaryDirectory()


def regression_frame(rows, columns, levels=0, seed=0):
    """Normal predictors x0, x1, ..., a factor g if `levels`, and y with unit noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, rows))
    y = rng.normal(size=columns) @ x + rng.normal(size=rows)
    frame = pl.DataFrame({f"x{j}": column for j, column in enumerate(x)})
    if levels:
        codes = rng.integers(0, levels, rows)
        y += rng.normal(size=levels)[codes]
        names = [f"g{level:04}" for level in range(levels)]
        frame = frame.with_columns(g=pl.Series(names, dtype=pl.Enum(names)).gather(codes))
    return frame.with_columns(y=y)
