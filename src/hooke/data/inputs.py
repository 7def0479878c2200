"""Whatever the user passes as data, as a source; and tables on the way back."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from hooke.data.convert import is_from
from hooke.data.memory import from_mapping, from_pandas, from_polars
from hooke.data.source import Flavor, Source
from hooke.errors import DataError

# A path or glob, a dict of arrays, or a pandas, Polars, Arrow or Dask table.
Data = Any
# A result's table before it takes the user's flavor: arrays or lists by column name.
Table = Mapping[str, Any]


def as_source(data: Data) -> Source:
    if is_from("pandas", "DataFrame", data):
        return from_pandas(data)
    if isinstance(data, Source):
        return data
    if isinstance(data, Mapping):
        return from_mapping(data)
    if is_from("polars", "DataFrame", data):
        return from_polars(data)
    if isinstance(data, str | os.PathLike):
        from hooke.data.files import scan

        return scan(data)
    if is_from("polars", "LazyFrame", data):
        from hooke.data.stream import StreamSource
        from hooke.data.tables import Query

        return StreamSource(Query(data))
    if is_from("dask.dataframe", "DataFrame", data):
        from hooke.data.remote import ClusterSource, Partitions

        return ClusterSource(Partitions(data))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return from_mapping({name: data[name] for name in data.dtype.names})
    if is_from("pyarrow", "Table", data) or is_from("pyarrow", "RecordBatch", data):
        return from_mapping(dict(zip(data.column_names, data.columns, strict=True)))
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        import polars as pl

        return from_polars(pl.DataFrame(data))
    raise DataError(
        f"Cannot use a {type(data).__name__} as data. Give a file's path, a dict of columns, or a "
        "pandas, Polars, Arrow or Dask table."
    )


def as_frame(table: Table, flavor: Flavor, index: Any = None) -> Any:
    """`index` is that of the rows that the table describes, so that pandas lines the two up."""
    if flavor == "pandas":
        import pandas as pd

        return pd.DataFrame(dict(table), index=index)
    import polars as pl

    return pl.DataFrame(dict(table), strict=False)
