"""What counts as a header, a row of units, and a row of totals."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise, zip_longest
from operator import itemgetter

import numpy as np

from hooke.data.dialect import Row
from hooke.data.words import MISSING_NUMBER, is_unnamed, looks_numeric

_HIGHEST_HEADER = 200  # rows
_LABEL_CELLS = 3  # a row's label is among its first few
_UNIT_LABEL = re.compile(r"[(\[].*[)\]]|units?:?|text|name|label", re.IGNORECASE)
_TOTAL = re.compile(
    r"(grand |sub-?|sub )?(totals?|totale|totaal|totalt|sum|summe|summa|suma|somme|gesamt"
    r"|insgesamt|итого|всего|合計|合计|average|avg|mean|median|mittelwert|moyenne|std\.? ?dev\.?)"
    r"( ?:| \(.*\):?)?|(grand |sub-?)?totals? .{0,30}|.{1,30} (sub)?total",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Heading:
    names: list[str]  # empty for a table with no header
    header: int  # positions in the rows; with no header, both are the first row of data
    body: int


def _is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING_NUMBER and not looks_numeric(cell)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows[(len(rows) - 1) // 2 :])
    return max(widths, key=lambda width: (widths[width], width))


def numeric_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that hold mostly numbers or dates, judged by the later rows."""
    later = rows[len(rows) // 2 :][-40:]
    columns = zip_longest(*(row.cells for row in later), fillvalue="")
    return [at for at, cells in enumerate(columns) if _mostly_numbers(cells)]


def _mostly_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell.casefold() not in MISSING_NUMBER]
    half = (len(filled) + 1) // 2
    return 0 < half == len(list(islice(filter(looks_numeric, filled), half)))


def find_heading(
    rows: Sequence[Row], header: bool | None, at_top: bool, at_blanks: bool = False
) -> Heading:
    """`rows` has no blank ones. With `at_top`, the user has said where the table starts."""
    numeric, width = numeric_columns(rows), usual_width(rows)
    numeric_but_stubs = [at for at in numeric if at] or numeric

    def cell(row: Row, at: int) -> str:
        return row.cells[at] if at < len(row.cells) else ""

    def has_word(row: Row) -> bool:
        shift = len(row.cells) == width - 1  # R writes no name over its row names
        return any(_is_word(cell(row, at)) or _is_word(cell(row, at - shift)) for at in numeric)

    def is_data(row: Row) -> bool:
        cells = [cell(row, at) for at in numeric]
        numbers = sum(map(looks_numeric, cells))
        return (
            2 * numbers > len(cells) and len(row.cells) >= width and not any(map(_is_word, cells))
        )

    def fullness(row: Row) -> int:
        """Distinct words, the first cell aside: a title has few, and an index has no name."""
        if len(row.filled) > width + 1 or (
            row.cells[0].startswith("#") and len(row.cells) != width
        ):
            return 0
        if len(row.filled) > width and at_blanks:
            return 0
        cells = row.cells if len(row.cells) < width and len(row.filled) > 1 else row.cells[1:]
        words = set(filter(_is_word, cells if width > 1 else row.cells))
        return min(len(words), max(width - 1, 1)) if has_word(row) or not numeric else 0

    top = rows[: 1 if at_top else _HIGHEST_HEADER]
    settled = (at for at, pair in enumerate(pairwise(top)) if all(map(is_data, pair)))
    scores = [fullness(row) for row in top[: next(settled, len(top))]]
    for at, row in enumerate(top[: len(scores)]):
        if row.cells[0].startswith("#") or row.cells[0].endswith(":"):
            scores[at] = 2 * scores[at] - 1 if scores[at] else 0  # loses a tie
        else:
            scores[at] *= 2
    if any(scores) and header is not False:
        best = [at for at, score in enumerate(scores) if score == max(scores)]
        # Details such as "Operator, Ann" can look like a header, but a gap follows them.
        apart = [at for at in best if at and numeric and _gap(rows[at - 1], rows[at])]
        at = apart[-1] if apart else best[0]
    else:
        wide = (at for at, row in enumerate(top) if len(row.filled) > 1 or is_data(row))
        at = next((at for at in wide if not (width > 1 and len(rows[at].cells) > width + 1)), 0)
        if rows[at].cells[0].startswith("#") and not at_top:
            at = next((at for at, row in enumerate(top) if is_data(row)), at)
        row = rows[at]
        if header is None:
            worded = any(_is_word(cell(row, column)) for column in numeric)
            header = worded or not numeric or _counts_up([cell(row, c) for c in numeric_but_stubs])
        if not header:
            return Heading([], at, at)
    body = at + 1
    while body < min(at + 3, len(rows) - 1) and _is_units(rows[body], rows[body + 1 :], numeric):
        body += 1
    return Heading(rows[at].cells, at, body)


def _gap(above: Row, below: Row) -> bool:
    return (below.line or 0) - (above.line or 0) > 1


def _counts_up(cells: list[str]) -> bool:
    """Whether numbers are names of columns: 2019, 2020, 2021, or pandas's 0, 1, 2."""
    if len(cells) < 2 or not all(re.fullmatch(r"[0-9]{1,4}", cell) for cell in cells):
        return False
    values = list(map(int, cells))
    years = all(1800 <= a < b <= 2200 for a, b in pairwise(values))
    return years or (len(values) > 2 and values == list(range(len(values))))


def _is_units(row: Row, below: Sequence[Row], numeric: list[int]) -> bool:
    if all(re.fullmatch(r"[-=:+_ ]+", cell) for cell in row.filled):
        return True  # a rule under the header, or no unit for any column
    over_numbers = [row.cells[at] for at in numeric if at < len(row.cells)]
    words = list(filter(_is_word, over_numbers))
    if not words or any(looks_numeric(cell) and cell != "1" for cell in over_numbers):
        return False
    if any(re.search(r"(?<![\w^/-])(?!1/|10\^|1000s)[0-9]", word) for word in words):
        return False  # "<0.5" and "about 3" are values
    labels = [(at, cell) for at, cell in enumerate(row.cells) if at not in numeric and cell]
    recurs = any(other.cells[at : at + 1] == [cell] for at, cell in labels for other in below)
    named = any(_is_word(cell) and not _UNIT_LABEL.fullmatch(cell) for _, cell in labels)
    if named and len(set(words)) < 2:
        return False  # as in "Ann, absent, absent"
    return not recurs and "1" not in over_numbers[:1]


def is_summary(row: Row, others: Sequence[Row]) -> bool:
    """Whether a row is labelled as a total or a mean, by a word not used above it."""
    for at, cell in islice(filter(itemgetter(1), enumerate(row.cells)), _LABEL_CELLS):
        if _TOTAL.fullmatch(cell):
            column = [other.cells[at] for other in others if other is not row and other.cells[at:]]
            return cell not in column
        if _is_word(cell):
            return False
    return False


def could_sum_up(row: Row, others: Sequence[Row], numeric: list[int], decimal: str) -> bool:
    """False if a row has a number in each numeric column, and none is a summary of the others."""

    def number(row: Row, at: int) -> float:
        cell = "".join(row.cells[at : at + 1]).replace("−", "-")
        with suppress(ValueError):
            return float(re.sub(f"[^-+0-9eE{decimal}]", "", cell).replace(",", "."))
        return math.nan

    rest = [other for other in others if other is not row and not is_summary(other, ())]
    for at in numeric:
        own = number(row, at)
        values = np.array([number(other, at) for other in rest])
        values = values[np.isfinite(values)]
        if not len(values):
            continue
        spread = values.std(ddof=min(len(values) - 1, 1))
        summaries = values.sum(), values.mean(), np.median(values), spread
        rounding = 0.5 * 0.1 ** len("".join(row.cells[at : at + 1]).partition(decimal)[2])
        if math.isnan(own) or np.isclose(summaries, own, rtol=0.01, atol=rounding).any():
            return True
    return not numeric


def is_footnote(row: Row, width: int, numeric: list[int], after_gap: bool) -> bool:
    """Whether a row at the foot of a table is a remark, such as 'Source: ...'."""
    if row.cells[0].startswith(("#", "```")) and _is_word(row.cells[0]):
        return len(row.cells) != width or (len(row.filled) == 1 and width > 1)
    lone = len(row.filled) == 1 and width > 1 and _is_word(row.filled[0])
    wordy = all(map(_is_word, row.filled)) and bool(numeric) and len(row.cells) != width
    return wordy or (lone and (after_gap or (0 in numeric and bool(row.cells[0]))))


def column_names(cells: Sequence[str], width: int) -> tuple[str, ...]:
    """A distinct name for each column. A repeated one gets a number: 'x', 'x (2)'."""
    names: dict[str, None] = {}
    for at in range(width):
        name = " ".join(cells[at].split()) if at < len(cells) else ""
        name = (f"Unnamed: {at}" if is_unnamed(name) else name) if cells else f"V{at + 1}"
        unique, copy = name, 1
        while unique in names:
            copy += 1
            unique = f"{name} ({copy})"
        names[unique] = None
    return tuple(names)
