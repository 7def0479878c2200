"""Where the table is in a text file, worked out from the file's first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from hooke.data.dialect import Dialect, Row, aligned_starts, sniff_separator
from hooke.data.header import (
    Heading,
    column_names,
    find_heading,
    is_summary,
    numeric_columns,
    usual_width,
)
from hooke.data.options import ReadOptions
from hooke.data.spelling import Style, plain_kind, style_of
from hooke.errors import DataError, listing
from hooke.lazy import lazy

_HEAD_LINES, _HEAD_BYTES, _FEWEST_LINES = 300, 1 << 17, 20


@dataclass(frozen=True)
class Layout:
    label: str
    dialect: Dialect
    names: tuple[str, ...]
    kinds: tuple[str, ...]  # "integer", "float" or "comma" where the first rows are plain numbers
    numeric: list[int]
    first_line: int  # of the data
    style: Style
    notes: tuple[str, ...]
    head: list[Row]
    line_breaks: bool  # whether some cell holds one
    told_encoding: bool

    @lazy
    def places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}


def find_layout(text: bytes, label: str, options: ReadOptions) -> Layout:
    skip = options.skip or 0
    wanted = skip + min(max(text.count(b"\n", 0, _HEAD_BYTES), _FEWEST_LINES), _HEAD_LINES)
    *lines, rest = text.split(b"\n", wanted)
    whole = b"\n" not in rest
    head = [line.decode() for line in [*lines, *[rest] * whole][skip:]]
    if not any(line.strip() for line in head):
        raise DataError(f"{label} has no rows. Check that it was saved in full.")
    if any(re.search("[\x01-\x08]", line) for line in head[:3]):
        raise DataError(f"{label} is not a table. Give CSV or other text, Parquet or Excel.")
    dialect = Dialect(options.separator or sniff_separator(head))
    if re.fullmatch(r'"?sep=."?', head[0]):
        head[0] = ""
    rows = _rows(dialect, head, skip + 1, label, whole)
    if not rows:
        raise DataError(f"{label} has only empty cells. Check that it was saved in full.")
    if dialect.separator == " ":
        dialect, rows, heading = _by_blanks(rows, dict(enumerate(head, skip + 1)), label, options)
    else:
        heading = find_heading(rows, options.header, options.skip is not None)
    body, cells = rows[heading.body :], list(heading.names)
    width = len(cells) or usual_width(body)
    if cells and cells[0].startswith("# "):
        cells[0] = cells[0][2:]
    notes = _notes(rows, heading)
    one_short = bool(body and cells) and usual_width(body) == width + 1
    quoted = one_short and head[(body[0].line or 0) - skip - 1].startswith('"')
    if one_short and _has_row_names(body, dialect.separator, quoted):
        cells, width = ["", *cells], width + 1
        notes.append("The header is one name short, so the first column was taken as row names.")
    while width > 1 and cells and not any(row[width - 1 : width] > [""] for row in
                                          [cells, *(row.cells for row in body)]):  # fmt: skip
        width -= 1  # a separator at the end of each line
    repeated = [name for name, count in Counter(cells).items() if name and count > 1]
    notes += [
        f"Several columns are headed {name!r}; the second is '{name} (2)'." for name in repeated
    ]
    columns = list(zip_longest(*(row.cells for row in body), fillvalue=""))[:width]
    columns += [()] * (width - len(columns))
    style = style_of(columns, options, dialect.separator)
    return Layout(
        label,
        dialect,
        column_names(cells, width),
        tuple(plain_kind(column, style) for column in columns),
        numeric_columns(body),
        body[0].line or 0 if body else skip + len(head) + 1,
        style,
        tuple(notes),
        body,
        any("\n" in cell for row in body for cell in row.cells),
        options.encoding is not None,
    )


def _rows(dialect: Dialect, lines: list[str], first: int, label: str, whole: bool) -> list[Row]:
    rows = []
    try:
        for row in dialect.rows(lines, first, label):
            if any(row.cells):
                rows.append(row)
    except DataError:
        if whole or len(rows) < 2:  # otherwise the first lines may just end inside a quote
            raise
    return rows


def _by_blanks(
    rows: list[Row], lines: dict[int, str], label: str, options: ReadOptions
) -> tuple[Dialect, list[Row], Heading]:
    """Blanks divide cells, but also the words of a name or a label, and hide an empty cell."""
    width = usual_width(rows[1:] or rows)
    rows = [_as_header(row, lines[row.line or 0], width) for row in rows]
    heading = find_heading(rows, options.header, options.skip is not None, at_blanks=True)
    body = rows[heading.body :]
    regular = all(len(row.cells) == len(heading.names) for row in body)
    if regular or not heading.names or any('"' in lines[row.line or 0] for row in body):
        return Dialect(" "), rows, heading
    top, *below = (lines[row.line or 0] for row in (rows[heading.header], *body))
    starts = aligned_starts(top, below)
    if len(starts) < 2 or not any("  " in line or "\t" in line for line in (top, *below)):
        return Dialect(" "), rows, heading
    dialect = Dialect(" ", starts)
    names, *body = (
        next(dialect.rows([lines[row.line or 0]], row.line, label))
        for row in (rows[heading.header], *body)
    )
    if len(starts) < len(heading.names) and len(starts) < width:
        return Dialect(" "), rows, heading
    return dialect, rows[: heading.body] + body, Heading(names.cells, heading.header, heading.body)


def _as_header(row: Row, line: str, width: int) -> Row:
    """'Distance (m) Mass (kg)' is two names, and so is '# x y'."""
    if len(row.cells) <= width and not re.search(r"\s[(\[]", line):
        return row
    line = line.strip().removeprefix("#").strip()
    with_units = re.findall(r"\S+?(?:\s*(?:\([^)]*\)|\[[^\]]*\]))*(?=\s|$)", line)
    for cells in (with_units, re.split(r"\s{2,}|\t", line)):
        if len(cells) == width and not any(re.match(r'[-+."]?[0-9]|"', cell) for cell in cells):
            comment = row.cells[0].startswith("#")
            return Row(row.line, ["# " * comment + cells[0], *cells[1:]])
    return row


def _has_row_names(body: Sequence[Row], separator: str, quoted: bool) -> bool:
    """R's write.table puts a distinct name before each row, and no header over them.

    A decimal comma or a label of two words also makes one cell too many, and must not pass.
    """
    names = [row.cells[0] for row in body]
    if len(set(names)) < len(names) or not any(row.cells[-1] for row in body):
        return False
    if quoted or separator not in ", ":
        return True
    numeric, width = numeric_columns(body), usual_width(body)
    two_words = any(at not in numeric and at + 1 not in numeric for at in range(width - 1))
    counted = names == [str(number + 1) for number in range(len(names))]
    return not two_words and (0 not in numeric or (counted and separator == " "))


def _notes(rows: Sequence[Row], heading: Heading) -> list[str]:
    notes = []
    if heading.header:
        more = f" and {heading.header - 1:,} more" if heading.header > 1 else ""
        notes.append(f"Skipped {rows[0]}{more} above the table.")
    if not heading.names:
        notes.append(
            "The first row is data, so the columns are called V1, V2 and so on; "
            "header=True (--header) takes it as their names."
        )
    for row in rows[heading.header + 1 : heading.body]:
        notes.append(f"Skipped {row} under the header, as units.")
    body = rows[heading.body :]
    inner = [row for row in body[:-1] if is_summary(row, ())]
    while inner and inner[-1] is body[-2] and is_summary(body[-1], ()):
        body, inner = body[:-1], inner[:-1]  # those at the foot are left out as they are read
    if inner:
        notes.append(kept_as_data(inner))
    return notes


def kept_as_data(rows: Sequence[Row]) -> str:
    return f"Kept {listing(rows, 2)} as data. If that sums up other rows, remove it."
