"""A sheet of a workbook as CSV text, so that one reader finds the table in either."""

from collections.abc import Callable
from functools import cache, partial

import polars as pl

from hooke.data.options import say
from hooke.data.words import MICROSECONDS_A_DAY
from hooke.errors import DataError, listing, suggestion

_LIKE_THOUSANDS = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"
_LIKE_IDENTIFIER = r"^-?[0-9]{19,}$"


def sheet_as_text(
    workbook: str | bytes, label: str, sheet: str | int | None
) -> tuple[bytes, tuple[str, ...]]:
    """The text, and a note if there was a choice of sheets."""
    import fastexcel

    def load(name: str, dtypes: "fastexcel.DType | None", first_row: int = 0) -> pl.DataFrame:
        found = book.load_sheet(name, header_row=None, skip_rows=first_row, dtypes=dtypes)
        return found.to_polars()

    try:
        book = fastexcel.read_excel(workbook)
        names = book.sheet_names
        choices = names if sheet is None else [_chosen(sheet, names, label)]
        name = next((n for n in choices[:-1] if _has_table(load(n, "float"))), choices[-1])
        numbers = load(name, "float")
        if not _has_table(numbers) and name != choices[0]:
            name, numbers = choices[0], load(choices[0], "float")
        words = load(name, "string")
        cells = list(map(_in_full, words, numbers))
        cells = _with_durations(cells, cache(partial(load, name)))
        if any(_could_be_thousands(c) or c.str.contains(_LIKE_IDENTIFIER).any() for c in cells):
            cells = list(map(_unmistakable, cells, load(name, "boolean")))
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise DataError(
            f"Cannot open {label} as a workbook ({cause}). If it is an archive, unpack it first."
        ) from None
    text = pl.DataFrame(cells).write_csv(include_header=False, separator="\t").encode()
    if len(choices) == 1:
        return text, ()
    other = next(other for other in names if other != name)
    hint = f"{say('sheet', other)} reads another"
    return text, (f"Read the sheet {name!r}, of {listing(map(repr, names))}; {hint}.",)


def _has_table(numbers: pl.DataFrame) -> bool:
    return any(column.count() > 1 for column in numbers)


def _in_full(words: pl.Series, numbers: pl.Series) -> pl.Series:
    """The reader's own text rounds a number to nine places."""
    shown = words.cast(pl.Float64, strict=False)
    rounded = (shown != numbers).fill_null(False)
    words = words.str.replace(r"^1899-12-3[01] ", "")  # a time of day
    return numbers.cast(pl.String).zip_with(rounded, words).alias(words.name)


def _with_durations(cells: list[pl.Series], load: Callable[..., pl.DataFrame]) -> list[pl.Series]:
    """The reader writes 36 hours as a date in 1900. Columns of such durations become days."""

    def mended(at: int, column: pl.Series) -> pl.Series:
        early = column.str.contains(r"^1900-..-.. ").arg_true()
        if not len(early) or load(None, early[0]).dtypes[at] != pl.Duration:
            return column
        days = load("duration").to_series(at).dt.total_microseconds() / MICROSECONDS_A_DAY
        return days.cast(pl.String).zip_with(days.is_not_null(), column)

    return [mended(at, column) for at, column in enumerate(cells)]


def _could_be_thousands(cells: pl.Series) -> bool:
    """Whether some cell is like 1.234, and none like 1.23 shows that the point is decimal."""
    alike = cells.str.contains(_LIKE_THOUSANDS).sum()
    return 0 < alike == cells.str.contains(r"^-?[0-9]+\.[0-9]+$").sum()


def _unmistakable(cells: pl.Series, truths: pl.Series) -> pl.Series:
    """A stored 1.234 is never over a thousand, nor 6e23 a label. Only numbers have a truth."""
    for pattern, ending in ((_LIKE_THOUSANDS, "0"), (_LIKE_IDENTIFIER, ".0")):
        doubtful = cells.str.contains(pattern).fill_null(False) & truths.is_not_null()
        cells = (cells + ending).zip_with(doubtful, cells)
    return cells


def _chosen(sheet: str | int, names: list[str], label: str) -> str:
    wanted = str(sheet)
    for name in sorted(names, key=lambda name: name != wanted):
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise DataError(
        f"{label} has no sheet {sheet!r} (positions count from 1). {suggestion(wanted, names)}"
    )
