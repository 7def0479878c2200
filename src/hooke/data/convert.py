"""Users' arrays and series as columns, without a copy where the memory allows."""

import datetime
import sys
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from hooke.data.columns import EXACT_WHOLE, Column, Labels, Selection, booleans
from hooke.data.words import KEPT_LEVELS, MICROSECONDS_A_DAY, interpret, looks_numeric
from hooke.errors import DataError

# Up to this many rows a copy costs nothing, and keeps a fit safe from later edits.
COPIED_ROWS = 10_000
OPENING_ROWS = 2 * KEPT_LEVELS
_FEW_TEXTS = 200


def is_from(library: str, kind: str, value: object) -> bool:
    """isinstance, without importing a library that the user has not."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], kind))


class Chunked:
    """A Polars series that NumPy cannot view whole, converted a block at a time."""

    def __init__(self, series: Any) -> None:
        self.series = series

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, rows: Selection) -> Any:
        return self.series[rows].to_numpy()


def to_column(name: str, values: Any, first_row: int = 0) -> tuple[Column | Chunked, bool]:
    """A column, and whether its numbers are dates (days since 1970-01-01)."""
    if is_from("pandas", "Series", values):
        return _from_pandas(name, values, first_row)
    if is_from("pandas", "Categorical", values) or is_from("pandas", "Index", values):
        return _from_pandas(name, sys.modules["pandas"].Series(values), first_row)
    if is_from("polars", "Series", values):
        return _from_polars(name, values, first_row)
    if is_from("pyarrow", "Array", values) or is_from("pyarrow", "ChunkedArray", values):
        import polars as pl

        if getattr(values.type, "ordered", False):  # Polars would forget the order
            return to_column(name, values.to_pandas(), first_row)
        return _from_polars(name, pl.from_arrow(values, rechunk=False), first_row)
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if not isinstance(values, np.ndarray):
        if isinstance(values, str | bytes | Mapping | set) or not hasattr(values, "__len__"):
            kind = type(values).__name__
            raise DataError(f"{name!r} must be a list or array of values, not a {kind}.")
        plain = set(map(type, values)) <= {int, float}
        values = np.asarray(values) if plain else np.fromiter(values, dtype=object)
    return _from_numpy(name, values, first_row)


def opening_labels(name: str, values: Any) -> int:
    """How many different words a column's first rows hold."""
    column, _ = to_column(name, values[:OPENING_ROWS])
    if (
        not isinstance(column, Labels)
        or column.complaint
        or looks_numeric("".join(column.levels[:1]))
    ):
        return 0
    return int(np.count_nonzero(np.bincount(column.codes + 1)[1:]))


def _from_numpy(name: str, values: Any, first_row: int) -> tuple[Column | Chunked, bool]:
    if values.ndim != 1:
        raise DataError(f"{name!r} has shape {values.shape}. Give one value for each row.")
    kind = values.dtype.kind
    if kind in "fiu":
        return (values.copy() if len(values) <= COPIED_ROWS else values), False
    if kind == "b":
        return booleans(values), False
    if kind in "Mm":
        fine = kind == "m" and np.datetime_data(values.dtype)[0] == "ns"
        ticks = values if fine else values.astype(f"{kind}8[us]")
        days = ticks.view(np.int64) / (MICROSECONDS_A_DAY * (1000 if fine else 1))
        return np.where(np.isnat(values), np.nan, days), kind == "M"
    if kind in "UST":
        import polars as pl

        with suppress(UnicodeEncodeError):  # Polars cannot hold a lone surrogate
            return _from_polars(name, pl.Series(values.tolist()).cast(pl.String), first_row)
    if kind in "OU":
        return _from_objects(name, values, first_row)
    raise DataError(f"Column {name!r} has type {values.dtype}. Give real numbers, dates or labels.")


def _from_objects(name: str, values: Any, first_row: int) -> tuple[Column | Chunked, bool]:
    values = values.tolist() if isinstance(values, np.ndarray) else values
    try:
        position = {value: code for code, value in enumerate(dict.fromkeys(values))}
        codes = np.fromiter(map(position.__getitem__, values), np.int32, len(values))
    except TypeError:
        raise DataError(f"Column {name!r} holds lists. Give one value for each row.") from None
    return _from_distinct(name, codes, list(position), first_row)


def _from_distinct(
    name: str, codes: Any, distinct: list[Any], first_row: int
) -> tuple[Column | Chunked, bool]:
    """Python objects of any types, given as codes into their distinct values."""

    def is_number(value: Any) -> bool:
        return isinstance(value, Real | Decimal) and not isinstance(value, bool)

    def written(value: Any) -> str:
        if isinstance(value, datetime.datetime) and value.tzinfo is not None:
            value = value.astimezone(datetime.UTC).replace(tzinfo=None)
        return "" if value is None else str(value)

    if all(value is None or is_number(value) for value in distinct):
        try:
            return np.array([*distinct, None], dtype=np.float64)[codes], False
        except OverflowError:
            raise DataError(f"Column {name!r} has numbers over 1e308. Use larger units.") from None
    if any(isinstance(value, datetime.timedelta | datetime.time) for value in distinct[:10]):
        return _from_distinct(name, codes, list(map(_in_days, distinct)), first_row)
    if set(map(type, distinct)) == {str}:
        return interpret(name, codes, distinct, first_row)
    position: dict[str, int] = {}  # 1 and "1" are written alike
    recoded = [position.setdefault(written(value), len(position)) for value in distinct]
    if any(is_number(value) and value == value for value in distinct):
        position.setdefault("", -1)  # among real numbers, numbers written as text are numbers too
    return interpret(name, np.array([*recoded, -1], np.int32)[codes], list(position), first_row)


def _in_days(value: Any) -> Any:
    """A duration or a time of day as a number."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value, None) - datetime.datetime.min
    return value / datetime.timedelta(days=1) if isinstance(value, datetime.timedelta) else value


def _from_pandas(name: str, series: Any, first_row: int) -> tuple[Column | Chunked, bool]:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(name, series.values, first_row)
    if dtype.name == "category":
        levels = tuple(map(_level_text, dtype.categories))
        return Labels(series.array.codes.copy(), levels, ordered=True), False
    if dtype.kind in "fiub":
        exact = dtype.kind != "f" and not series.hasnans
        if dtype.kind in "iu" and not exact:
            _refuse_merging(name, series.dropna().to_numpy(dtype.numpy_dtype))
        values = series.to_numpy(dtype.numpy_dtype) if exact else _floats(series)
        return (booleans(values), False) if dtype.kind == "b" else (values, False)
    if dtype.kind == "M":
        return _from_numpy(name, series.to_numpy("datetime64[us]"), first_row)
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        raise DataError(f"Column {name!r} holds lists. Give one value for each row.") from None
    return _from_distinct(name, codes, distinct.tolist(), first_row)


def _refuse_merging(name: str, whole: Any) -> None:
    """Beside a missing value whole numbers become floats, in which long identifiers merge."""
    large = np.unique(whole[(whole >= EXACT_WHOLE) | (whole <= -EXACT_WHOLE)])
    if not np.diff(large.astype(np.float64)).all():
        raise DataError(
            f"Column {name!r} has missing values among numbers too long to tell apart as floats, "
            f"such as {large[-1]}. Make it text if it labels groups, and floats if it is a measure."
        )


def _floats(series: Any) -> Any:
    return series.to_numpy(np.float64, na_value=np.nan)


def _level_text(level: object) -> str:
    return repr(level).removesuffix(".0") if type(level) is float else str(level)


def _from_polars(name: str, series: Any, first_row: int) -> tuple[Column | Chunked, bool]:
    import polars as pl

    dtype = series.dtype
    if dtype.is_decimal() or dtype in (pl.Null, pl.Int128, pl.UInt128):
        return series.cast(pl.Float64).to_numpy(), False
    if dtype.is_float() or dtype.is_integer():
        gapped = dtype in (pl.Int64, pl.UInt64) and series.has_nulls()
        if gapped and max(series.max() or 0, -(series.min() or 0)) >= EXACT_WHOLE:
            _refuse_merging(name, series.drop_nulls().to_numpy())
        in_pieces = series.n_chunks() > 1 or series.has_nulls()
        if in_pieces and len(series) > COPIED_ROWS:
            return Chunked(series), False
        return _from_numpy(name, series.to_numpy(), first_row)
    if dtype == pl.Boolean:
        return booleans(series.cast(pl.Float32).to_numpy()), False
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        return _from_numpy(name, series.to_numpy(), first_row)
    if dtype == pl.Time:
        return series.to_physical().to_numpy() / (1000 * MICROSECONDS_A_DAY), False
    if dtype == pl.Enum:
        return Labels(_codes(series), tuple(dtype.categories), ordered=True), False
    if dtype == pl.Categorical:
        # Its codes index a table that all the process's categoricals share.
        distinct = series.unique().drop_nulls()
        shared = _codes(distinct)
        own = np.full(shared.max(initial=0) + 2, -1, dtype=np.int32)
        own[shared] = np.arange(len(shared))
        return Labels(own[_codes(series)], tuple(distinct.cast(pl.String))), False
    if dtype == pl.String:
        return interpret(name, *coded(series), first_row)
    if dtype == pl.Object:
        return _from_objects(name, series.to_list(), first_row)
    raise DataError(f"Column {name!r} has type {dtype}. Give real numbers, dates or labels.")


def coded(series: Any) -> tuple[Any, list[str]]:
    """A Polars series of text as codes into its distinct values."""
    import polars as pl

    if len(series) > COPIED_ROWS:  # a sample has usually met every value
        sample = series[:: len(series) // 2_000 | 1]
        texts = sample.unique().drop_nulls().sort()
        if len(texts) <= _FEW_TEXTS:
            codes = _codes(series.cast(pl.Enum(texts), strict=False))
            if np.count_nonzero(codes < 0) == series.null_count():
                return codes, texts.to_list()
        elif len(texts) == len(sample) and not series.has_nulls() and _are_distinct(series):
            return np.arange(len(series), dtype=np.int32), series.to_list()  # an identifier
    texts = series.unique().drop_nulls().sort()
    return _codes(series.cast(pl.Enum(texts))), texts.to_list()


def _are_distinct(series: Any) -> bool:
    """Sorting hashes is several times as fast as finding the distinct texts."""
    hashes = np.sort(series.hash().to_numpy())
    return bool((hashes[1:] != hashes[:-1]).all())


def _codes(series: Any) -> Any:
    import polars as pl

    return series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
