"""Numbers and dates as people write them: 1.234,5 and 3 Jan 2026.

Each cell rules out some readings of its column. Those that are left after the last row decide
the column's type, so a file reads the same whole or in pieces.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from hooke.data.options import ReadOptions, say
from hooke.data.words import MISSING_NUMBER
from hooke.errors import DataError


def _number(mark: str, between_thousands: str = "") -> str:
    whole = "[0-9]+"
    if between_thousands:  # India groups by twos above the thousands
        gap = f"[{between_thousands} '’\u00a0\u202f\u2009]"
        whole = (
            f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{gap}[0-9]{{3}})*|(?:,[0-9]{{2}})+){gap}[0-9]{{3}})"
        )
    return f"[-+−]?(?:(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[-+−]?[0-9]+)?|inf|infinity)"


_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DAY = "(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?"
_MONTH = (
    f"(?P<month>[01]?[0-9]|{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
_YEAR = "(?P<year>(?:[12][0-9])?[0-9]{2})"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>[01]?[0-9]|2[0-4]):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-6][0-9](?:\.[0-9]+)?))? ?(?P<half>[ap]m)?"
    r"(?:z|utc|(?P<sign>[-+])(?P<east>[01][0-9]):?(?P<east_minute>[0-5][0-9])?)?)?"
)
_PATTERNS = {
    "integer": "[-+]?[0-9]{1,19}",
    "digits": "[0-9]+",  # if too many for an integer, an identifier
    "point": _number("."),
    "point, grouped": _number(".", ","),
    "comma": _number(","),
    "comma, grouped": _number(",", "."),
    "boolean": "true|false",
    "iso": f"(?P<year>[0-9]{{4}})[-/. ]{_MONTH}[-/. ]{_DAY}{_TIME}",
    "dmy": f"{_DAY}(?:[-/. ]|\\. ){_MONTH}(?:[-/. ]|[.,] ){_YEAR}{_TIME}",
    "mdy": f"{_MONTH}(?:[-/. ]|\\. ){_DAY}(?:[-/. ]|, ?){_YEAR}{_TIME}",
    "ymd": f"(?P<year>[0-9]{{2}})[-/.]{_MONTH}[-/.]{_DAY}{_TIME}",
}
READINGS = frozenset(_PATTERNS)
_FLOAT = frozenset(["point", "point, grouped"])
NUMBERS = _FLOAT | {"integer", "digits", "comma", "comma, grouped"}
DATES = frozenset(["iso", "dmy", "mdy", "ymd"])
# The quick way, by what follows the day.
_ISO_FORMATS = {"": "%Y-%m-%d", " ": "%Y-%m-%d %H:%M:%S%.f", "t": "%Y-%m-%dt%H:%M:%S%.f"}
_ABSENT = sorted(MISSING_NUMBER)
_PROBED_ROWS = 5_000


@dataclass(frozen=True)
class Style:
    """What a file as a whole, or its user, says about spellings."""

    decimal: str | None = None
    dates: str | None = None
    continental: bool = False  # 1.234 could well be over a thousand

    @property
    def trusts_point(self) -> bool:
        return self.decimal == "." or (self.decimal is None and not self.continental)


def could_be(cells: Sequence[str], among: frozenset[str] = READINGS) -> frozenset[str]:
    words = [word for cell in cells if (word := cell.strip().lower()) not in MISSING_NUMBER]
    return frozenset(
        reading for reading in among if all(map(re.compile(_PATTERNS[reading]).fullmatch, words))
    )


def style_of(columns: Sequence[Sequence[str]], options: ReadOptions, separator: str) -> Style:
    def shows(mark: str, own: str, other: str) -> bool:
        """Whether some column can be read only with this decimal mark."""
        both = frozenset([f"{own}, grouped", f"{other}, grouped"])
        marked = (cells for cells in columns if mark in "".join(cells))
        return any(could_be(cells, both) == {f"{own}, grouped"} for cells in marked)

    point, comma = shows(".", "point", "comma"), shows(",", "comma", "point")
    decimal = options.decimal or (None if point == comma else "." if point else ",")
    return Style(decimal, options.dates, separator == ";" or comma)


def plain_kind(cells: Sequence[str], style: Style) -> str:
    """The type as which Polars may try to parse a column."""
    if (
        style.decimal == ","
        and "," in "".join(cells)
        and could_be(cells[:20], frozenset(["comma"]))
    ):
        return "comma"
    possible = could_be(cells[:20], frozenset(["integer", "digits", "point"]))
    if possible - {"point"} and "." not in "".join(cells):
        return "integer"
    return "float" if possible and style.trusts_point else "text"


def _words(series: pl.Series) -> pl.Series:
    words = pl.first().str.strip_chars().str.to_lowercase()
    return series.to_frame().select(pl.when(~words.is_in(_ABSENT)).then(words)).to_series()


def _repeats(series: pl.Series) -> bool:
    """Whether it saves time to work on the distinct cells."""
    return len(series) > _PROBED_ROWS and series.head(_PROBED_ROWS).n_unique() < 0.8 * _PROBED_ROWS


def readings(series: pl.Series, style: Style) -> frozenset[str]:
    """The readings that fit every cell."""
    if series.null_count() == len(series):
        return READINGS
    if series.dtype != pl.String:
        own = frozenset(["comma", "comma, grouped"]) if style.decimal == "," else _FLOAT
        return NUMBERS if series.dtype.is_integer() else own
    possible = could_be([cell for cell in series.head(50).to_list() if cell])
    if not possible:
        return possible
    words = _words(series.unique() if _repeats(series) else series).drop_nulls()
    fitting: set[str] = set()
    for reading in _PATTERNS:
        implied = "integer" in fitting or reading.removesuffix(", grouped") in fitting
        if reading in possible and ((implied and reading in NUMBERS) or _fits(words, reading)):
            fitting.add(reading)
    return frozenset(fitting)


def _fits(words: pl.Series, reading: str) -> bool:
    if not words.str.contains(f"^(?:{_PATTERNS[reading]})$").all():
        return False
    if reading == "integer":
        return not words.cast(pl.Int64, strict=False).has_nulls()
    if reading in DATES:
        versions = words.str.contains(r"^(?:[0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}$").any()
        return not (versions or _moments(words, reading).has_nulls())
    return True


def choose(name: str, possible: frozenset[str], example: str, style: Style) -> str | None:
    """The reading of a column, or None for text. `example` is a cell that is no whole number."""
    if possible == READINGS:
        return None
    for reading in ("integer", "boolean", "iso"):
        if reading in possible:
            return reading
    if "digits" in possible:
        return None
    if possible & DATES:
        return _date_order(name, possible, example, style)
    if style.decimal is not None:
        own, other = ("point", "comma") if style.decimal == "." else ("comma", "point")
        return next((one for one in (own, f"{own}, grouped", other) if one in possible), None)
    if ("comma" in possible and "point, grouped" in possible and "point" not in possible) or (
        style.continental and {"point", "comma, grouped"} <= possible and "comma" not in possible
    ):
        raise DataError(
            f"Column {name!r} has numbers such as {example!r}, where the mark may divide "
            f"thousands or decimals. Name the decimal mark: {say('decimal', '.')} or "
            f"{say('decimal', ',')}."
        )
    in_order = ("point", "comma", "point, grouped", "comma, grouped")
    return next((reading for reading in in_order if reading in possible), None)


def _date_order(name: str, possible: frozenset[str], example: str, style: Style) -> str:
    if style.dates in possible:
        return style.dates
    orders = [order for order in ("dmy", "mdy", "ymd") if order in possible]
    numeric = not re.search("[a-z]{3}", example.lower())
    if style.dates and numeric:
        raise DataError(
            f"Column {name!r} has dates that cannot be in the order {style.dates!r}. "
            f"Give {say('dates', orders[0])}."
        )
    if "dmy" in orders and re.match(r"[0-9]+\.", example):
        return "dmy"  # points go with the day first, everywhere
    if len(orders) > 1 and "ymd" in orders and not (numeric and "-" in example[:3]):
        orders.remove("ymd")
    if len(orders) > 1:
        raise DataError(
            f"Column {name!r} has dates such as {example!r}, which do not show the order of day, "
            f"month and year. Give {' or '.join(say('dates', order) for order in orders)}."
        )
    return orders[0]


def convert(series: pl.Series, reading: str) -> pl.Series:
    if series.dtype != pl.String and reading in NUMBERS:
        return (
            series
            if reading == "integer" or series.dtype == pl.Float64
            else series.cast(pl.Float64)
        )
    series = series.cast(pl.String)
    if not _repeats(series):
        return _from_words(_words(series), reading)
    distinct = series.unique().drop_nulls()
    codes = series.cast(pl.Enum(distinct)).to_physical()
    return _from_words(_words(distinct), reading).gather(codes)


def _from_words(words: pl.Series, reading: str) -> pl.Series:
    if reading == "boolean":
        return words == "true"
    if reading in DATES:
        return _moments(words, reading).alias(words.name)
    if reading == "integer":
        return words.cast(pl.Int64)
    mark = "." if reading in _FLOAT else ","
    if reading.endswith("grouped"):
        words = words.str.replace_all(f"[^-+−0-9a-z{mark}]", "")
    return words.str.replace_many([mark, "−"], [".", "-"]).cast(pl.Float64)


def _moments(words: pl.Series, order: str) -> pl.Series:
    """Dates and times in UTC; null where there is no such day."""
    first = words.drop_nulls().first() if order == "iso" else None
    if isinstance(first, str) and (spelling := _ISO_FORMATS.get(first[10:11])):
        moments = words.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
        if moments.null_count() == words.null_count():
            return moments
    parts = words.str.extract_groups(f"^{_PATTERNS[order]}$").struct.unnest()
    year, hour, minute, east, east_minute = (
        pl.col(part).cast(pl.Int64) for part in ("year", "hour", "minute", "east", "east_minute")
    )
    century = pl.when(year > 99).then(0).when(year < 69).then(2000).otherwise(1900)  # as in POSIX
    month = pl.col("month").replace(_MONTHS, [str(number) for number in range(1, 13)])
    day = pl.concat_str(year + century, month, "day", separator="-")
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = (60 * east + east_minute.fill_null(0)) * pl.when(sign="-").then(-1).otherwise(1)
    minutes = (60 * hour + minute).fill_null(0) - zone.fill_null(0)
    seconds = 60 * minutes + pl.col("second").cast(pl.Float64).fill_null(0)
    since_midnight = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    midnight = day.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))
    return parts.select(midnight + since_midnight).to_series()
