"""Text files as stored tables. Polars parses a regular chunk, and the csv module any other."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import polars as pl

from hooke.data.bytescan import count_byte, is_regular, with_single_spaces
from hooke.data.chunks import Chunk, chunks, is_gzip
from hooke.data.dialect import Row
from hooke.data.layout import Layout, find_layout
from hooke.data.options import ReadOptions, say
from hooke.data.spelling import DATES, Style, could_be
from hooke.data.tables import Loaded, Piece, Stored, check_same_columns, joined, reading
from hooke.data.totals import without_totals
from hooke.data.words import folded
from hooke.errors import DataError

RANGE_BYTES = 64 << 20  # of a file, in one task of a cluster
_TYPES: dict[str, Any] = {
    "integer": pl.Int64,
    "float": pl.Float64,
    "comma": pl.String,
    "text": pl.String,
}
_USUAL_MISSING = ["NA", "N/A", "?", "NULL"]


def _parse(chunk: Chunk, layout: Layout, names: Sequence[str], as_text: frozenset[str]) -> Loaded:
    text, line = chunk.text, chunk.line
    notes: list[str] = []
    if chunk.encoding and not (layout.told_encoding or chunk.encoding.startswith("utf")):
        hint = say("encoding", "cp1250")
        notes.append(f"Read as {chunk.encoding}. If letters look wrong, name another: {hint}.")
    if line is not None and line < layout.first_line:
        *above, text = text.split(b"\n", layout.first_line - line)
        text, line = text if len(above) == layout.first_line - line else b"", layout.first_line
    if chunk.last:
        text = without_totals(text, line, layout, notes)
    wanted = [layout.places[name] for name in names] or [0]
    kinds = ["text" if layout.names[at] in as_text else layout.kinds[at] for at in wanted]
    columns = _with_polars(text, layout, wanted, kinds)
    if columns is None:
        columns = _with_csv(text, line, layout, wanted, notes)
    if b'"' in text and count_byte(text, "\n") > len(columns[0]):
        notes += _swallowed_rows(text, line, layout)
    columns = [_narrowed(column, kind, layout) for column, kind in zip(columns, kinds, strict=True)]
    return Loaded(columns[: len(names)], len(columns[0]), tuple(notes))


def _with_polars(
    text: bytes, layout: Layout, wanted: list[int], kinds: list[str]
) -> list[pl.Series] | None:
    separator, width, quoted = layout.dialect.separator, len(layout.names), b'"' in text
    if layout.dialect.starts or not text.endswith(b"\n") or text.isspace():
        return None
    if separator == " ":
        if quoted:
            return None
        text = with_single_spaces(text)
    frame = _parsed(text, separator, quoted, width, dict(zip(wanted, kinds, strict=True)))
    if frame is None:
        return None
    # Reading every column, Polars refuses a long row, and a short one leaves the last cell null.
    checked = len(wanted) == width and not quoted and not frame[str(width - 1)].has_nulls()
    if not (checked or is_regular(text, separator, width)):
        return None
    return None if _may_have_blank_rows(frame, text, layout) else frame.get_columns()


def _parsed(
    text: bytes, separator: str, quoted: bool, width: int, kinds: dict[int, str]
) -> pl.DataFrame | None:
    """The columns as their kinds if every cell allows, else as text."""
    schema = dict.fromkeys(map(str, range(width)), _TYPES["text"])
    typed = schema | {str(at): _TYPES[kind] for at, kind in kinds.items()}
    # Looking for the marks of missing values slows the parser by a tenth.
    attempts = [(typed, None), (typed, _USUAL_MISSING), (schema, _USUAL_MISSING)]
    for attempt, absent in attempts[b"NA" in text[:20_000] :]:
        with suppress(pl.exceptions.ComputeError, pl.exceptions.SchemaError):
            cells = pl.scan_csv(
                text,
                has_header=False,
                separator=separator,
                quote_char='"' if quoted else None,
                schema=attempt,
                null_values=absent,
            )
            return cells.select(map(str, kinds)).collect()
    return None


def _may_have_blank_rows(frame: pl.DataFrame, text: bytes, layout: Layout) -> bool:
    if len(layout.names) == 1:
        return False  # there, a blank line is a missing value
    if any(column.dtype != pl.String and not column.has_nulls() for column in frame):
        return False
    blank = pl.all().cast(pl.String).str.strip_chars().fill_null("") == ""
    if not frame.select(pl.all_horizontal(blank).any()).item():
        return False
    bare = b"\n" + text.translate(None, b' \t"' + layout.dialect.separator.encode())
    return b"\n\n" in bare or b"\n\xc2\xa0" in bare


def _with_csv(
    text: bytes, line: int | None, layout: Layout, wanted: list[int], notes: list[str]
) -> list[pl.Series]:
    width, dialect = len(layout.names), layout.dialect
    records: list[list[str]] = []
    short: Row | None = None
    empty: Row | None = None  # the first row of only separators below some data
    skipped: Row | None = None  # the same, once more data follows it
    for row in dialect.rows(text.decode().removesuffix("\n").split("\n"), line, layout.label):
        if not any(row.cells) and (width > 1 or not text.strip()):
            if records and len(row.cells) > 1:
                empty = empty or row
            continue
        if len(row.cells) != width and row.cells:
            if row.cells[0].startswith("#") and len(row.cells[0].split()[0]) == 1:
                continue  # a comment
            if any(row.cells[width:]) or dialect.separator == " ":
                raise DataError(_misfit(row, layout))
            short = short or (row if len(row.cells) < width else None)
        records.append(row.cells)
        skipped = empty
    if skipped:
        place = f", as on line {skipped.line}," if skipped.line else ""
        notes.append(f"Rows of empty cells{place} were skipped, and take no row number.")
    if short:
        notes.append(f"Cells that a short row lacks count as missing, as in {short}.")
    columns = [*zip_longest(*records), *[[None] * len(records)] * width]
    return [pl.Series(columns[at], dtype=pl.String).replace("", None) for at in wanted]


def _swallowed_rows(text: bytes, line: int | None, layout: Layout) -> list[str]:
    """Two stray quotes make one cell of all the rows between them."""
    separator, width = layout.dialect.separator.encode(), len(layout.names)
    for cell in re.finditer(rb'"[^"]*"', text):
        if b"\n" in cell[0] and separator in cell[0]:
            start, stop = text.rfind(b"\n", 0, cell.start()) + 1, text.find(b"\n", cell.end())
            lines = text[start:stop].split(b"\n")
            telling = len(lines) > 2 or width > 2
            if telling and all(one.count(separator) == width - 1 for one in lines):
                place = Row(line and line + text.count(b"\n", 0, start), [lines[0].decode()])
                return [
                    f"A quote in {place} runs on for {len(lines):,} lines, which count as one "
                    "row. If each is a row, remove the quote marks."
                ]
    return []


def _misfit(row: Row, layout: Layout) -> str:
    remedy = (
        "Write NA for an empty cell, and put quotes around text that has spaces."
        if layout.dialect.separator == " "
        else f"Put quotes around a cell that holds {layout.dialect.separator!r}."
    )
    return (
        f"In {layout.label}, {row} has {len(row.cells)} cells, but the table has "
        f"{len(layout.names)} columns. {remedy} If the table is misjudged, give separator= or "
        "skip= (--separator, --skip)."
    )


def _narrowed(column: pl.Series, kind: str, layout: Layout) -> pl.Series:
    """Plain numbers that were parsed as text, for their decimal commas or another column's sake."""
    if column.dtype != pl.String or kind == "text":
        return column
    cells, fractions = column, layout.style.trusts_point
    if kind == "comma" and not cells.str.contains(".", literal=True).any():
        cells, fractions = cells.str.replace(",", ".", literal=True), True
    if kind == "integer" and cells.str.contains(r"^\s*[0-9]+\s*$").all():
        fractions = False  # as floats, long identifiers would merge
    for dtype in [pl.Int64] * (kind == "integer") + [pl.Float64] * fractions:
        numbers = cells.cast(dtype, strict=False)
        if numbers.null_count() > column.null_count():
            numbers = cells.str.strip_chars().cast(dtype, strict=False)
        if numbers.null_count() == column.null_count():
            return numbers
    return column


@dataclass
class _Text(Piece):
    chunk: Chunk
    layout: Layout

    def load(self, names: Sequence[str], as_text: frozenset[str]) -> Loaded:
        return _parse(self.chunk, self.layout, names, as_text)


@dataclass
class _Range(Piece):
    """The lines of a file that start after byte `start`, and by byte `stop`."""

    path: str
    start: int
    stop: int | None
    layout: Layout
    encoding: str | None

    def load(self, names: Sequence[str], as_text: frozenset[str]) -> Loaded:
        with reading(self.layout.label), open(self.path, "rb") as stream:
            stream.seek(self.start)
            if self.start:
                stream.readline()
            parts = [
                _parse(chunk, self.layout, names, as_text)
                for chunk in chunks(stream, self.layout.label, self.encoding, self.stop)
            ]
        columns = list(zip(*(part.columns for part in parts), strict=True))
        mixed = {
            name
            for name, series in zip(names, columns, strict=True)
            if len({one.dtype == pl.String for one in series}) > 1
        }
        if mixed:
            return self.load(names, as_text | mixed)
        notes = tuple(note for part in parts for note in part.notes)
        return Loaded(list(map(joined, columns)), sum(part.rows for part in parts), notes)


def _shared_style(layouts: Sequence[Layout]) -> Style:
    commas = [layout for layout in layouts if layout.style.decimal == ","]
    points = [
        one
        for one in layouts
        if one.style.decimal == "."
        or "float" in one.kinds
        or (one.style.decimal is None and one.dialect.separator == "," and len(one.names) > 1)
    ]
    if commas and points:
        raise DataError(
            f"{points[0].label} and {commas[0].label} use different decimal marks. Read them "
            "apart with hooke.read, and join the tables."
        )
    return (commas or layouts)[0].style


def _like_first(layout: Layout, first: Layout, style: Style) -> Layout:
    if layout is first and layout.style == style:
        return layout
    spelling = {folded(name): name for name in first.names}
    names = tuple(n if n in first.names else spelling.get(folded(n), n) for n in layout.names)
    check_same_columns(first.names, names, first.label, layout.label)
    kinds = tuple("text" if k == "float" and not style.trusts_point else k for k in layout.kinds)
    return replace(layout, names=names, kinds=kinds, style=style)


class Delimited(Stored):
    """One or more text files. `held` stands in for the bytes of a file that is not text itself."""

    def __init__(
        self,
        paths: Sequence[str],
        labels: Sequence[str],
        options: ReadOptions,
        held: Sequence[bytes | None],
    ) -> None:
        self.paths, self.label, self.held = tuple(paths), labels[0], held
        self.encoding = options.encoding
        layouts: list[Layout] = []
        self.divisible = []
        for at, label in enumerate(labels):
            with reading(label), self._open(at) as stream:
                unlined = is_gzip(stream) or not stream.readline(1 << 20).endswith(b"\n")
                stream.seek(0)
                first = next(chunks(stream, label, self.encoding))
            layout = find_layout(first.text, label, options)
            wide = b"\0" in "a".encode(first.encoding or "ascii")
            self.divisible.append(not (unlined or wide or layout.line_breaks))
            layouts.append(layout)
        self.names, self.style = layouts[0].names, _shared_style(layouts)
        self.layouts = [_like_first(layout, layouts[0], self.style) for layout in layouts]
        self.notes = tuple(dict.fromkeys(n for layout in self.layouts for n in layout.notes))

    def _open(self, at: int) -> io.BufferedIOBase:
        held = self.held[at]
        return open(self.paths[at], "rb") if held is None else io.BytesIO(held)

    def _pieces_of(self, at: int) -> Iterator[Piece]:
        layout = self.layouts[at]
        with reading(layout.label), self._open(at) as stream:
            for chunk in chunks(stream, layout.label, self.encoding):
                yield _Text(chunk, layout)

    def pieces(self, names: Sequence[str]) -> Iterator[Piece]:
        for at in range(len(self.layouts)):
            yield from self._pieces_of(at)

    def portable_pieces(self, names: Sequence[str]) -> list[Any]:
        pieces: list[Piece] = []
        for at, (path, layout) in enumerate(zip(self.paths, self.layouts, strict=True)):
            if self.held[at] is not None:
                pieces += self._pieces_of(at)
                continue
            size = os.path.getsize(path) if self.divisible[at] else 0
            cuts = range(RANGE_BYTES, size - RANGE_BYTES // 2, RANGE_BYTES)
            for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
                light = layout if stop is None else replace(layout, head=[])
                pieces.append(_Range(path, start, stop, light, self.encoding))
        return pieces

    def _first_cells(self, name: str) -> list[str]:
        at = self.layouts[0].places[name]
        return [row.cells[at] for row in self.layouts[0].head[:100] if row.cells[at:]]

    def opening(self, name: str) -> Piece | None:
        cells = self._first_cells(name)
        if len(set(cells)) < 90 or could_be(cells[:20]):
            return None
        return next(self._pieces_of(0))

    def is_date(self, name: str) -> bool | None:
        return None if could_be(self._first_cells(name)[:30], DATES) else False
