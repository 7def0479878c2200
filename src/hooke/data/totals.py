"""Totals and footnotes at the end of a text file, and subtotals above them."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from hooke.data.bytescan import count_byte
from hooke.data.header import could_sum_up, is_footnote, is_summary
from hooke.data.layout import Layout, kept_as_data
from hooke.errors import DataError

_FOOT_LINES = 12
_REPORT_BYTES = 1 << 20  # a longer file is searched for subtotals only if it ends with a total


def without_totals(text: bytes, line: int | None, layout: Layout, notes: list[str]) -> bytes:
    """A file's last chunk, less what stands at its foot. `notes` gains what to say of that."""
    before = len(notes)
    text = _without_foot(text.rstrip(b"\n\x1a"), line, layout, notes) + b"\n"
    if len(notes) > before or len(text) < _REPORT_BYTES:
        notes += _subtotals(text, line, layout)
    return text


def _without_foot(text: bytes, line: int | None, layout: Layout, notes: list[str]) -> bytes:
    """The text less any totals and footnotes at its end."""
    lines = [part.decode() for part in text.rsplit(b"\n", _FOOT_LINES)[-_FOOT_LINES:]]
    try:
        rows = list(layout.dialect.rows(lines, 1, layout.label))
    except DataError:
        return text  # these lines start inside a quote
    width, keep = len(layout.names), len(lines)
    above = line and line + count_byte(text, "\n") - len(lines)
    body = [row for row in layout.head if above is None or (row.line or 0) <= above] + rows
    whole = above is not None and bool(layout.head) and above <= (layout.head[-1].line or 0)
    left_out: list[str] = []
    for at in reversed(range(1, len(rows))):
        row = rows[at]
        if any(row.cells):
            after_gap = not any(rows[at - 1].cells)
            place = replace(row, line=None if above is None else above + (row.line or 0))
            if is_summary(row, body):
                apart = after_gap or is_summary(rows[at - 1], body) or row.filled[0].endswith(":")
                decimal = layout.style.decimal or "."
                if whole and not (apart or could_sum_up(row, body, layout.numeric, decimal)):
                    left_out.insert(0, f"Kept {place}: its numbers do not sum up the other rows.")
                    break
                why = "it is labelled as a summary of other rows"
            elif is_footnote(row, width, layout.numeric, after_gap):
                why = "it is a footnote"
            else:
                break
            left_out.insert(0, f"Left out {place}: {why}.")
        keep = (row.line or 0) - 1
    notes += left_out
    return text.rsplit(b"\n", len(lines) - keep)[0] if keep < len(lines) else text


def _subtotals(text: bytes, line: int | None, layout: Layout) -> list[str]:
    """A note on the first row below the head that is labelled as a total."""
    lowered, seen = text.lower(), layout.head[-1].line or 0 if layout.head else 0
    for word in (b"tota", b"sum"):
        for found in islice(re.finditer(word, lowered), 50):
            start, stop = text.rfind(b"\n", 0, found.start()) + 1, text.find(b"\n", found.end())
            with suppress(DataError):  # the line may start inside a quote
                row = next(layout.dialect.rows([text[start:stop].decode()], None, layout.label))
                if is_summary(row, layout.head):
                    row = replace(row, line=line and line + text.count(b"\n", 0, start))
                    if row.line is None or row.line > seen:
                        return [kept_as_data([row])]
    return []
