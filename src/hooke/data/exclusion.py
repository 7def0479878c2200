"""A table with some rows left out."""

from collections.abc import Iterable

import numpy as np

from hooke.data.inputs import Data, as_source
from hooke.data.source import Source
from hooke.errors import check_count


def without(data: Data, rows: int | Iterable[int]) -> Source:
    """The data less some rows, for any `data=`. Rows count from 1, and keep their numbers."""
    source = as_source(data)
    listed = rows if isinstance(rows, Iterable) else [rows]
    most = source.n_rows or 2**62
    numbers = np.array([check_count("A row's number", row, most=most) - 1 for row in listed])
    view = source.amended(
        lambda block: block.recounted(np.where(np.isin(block.numbers, numbers), 0.0, 1.0))
    )
    view.left_out = tuple(sorted({*source.left_out, *(numbers + 1).tolist()}))
    return view
