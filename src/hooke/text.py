"""How a summary is laid out, as plain text and as HTML."""

import html
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

WIDTH = 96


def number(value: float, digits: int = 4) -> str:
    """A number to `digits` significant digits, written out unless it is very large or small."""
    if math.isnan(value):
        return "NA"
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    if value == 0:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    if -5 <= exponent < 9:
        return f"{value:.{max(digits - 1 - exponent, 0)}f}"
    return scientific


def digits_to_resolve(value: float, error: float) -> int:
    """Significant digits, four or more, that show `value` to two digits of its error."""
    if not (0 < error < abs(value) < math.inf):
        return 4
    return min(max(4, math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2), 12)


def count(value: float) -> str:
    """A count, or degrees of freedom that need not be whole."""
    return f"{value:,.0f}" if value % 1 == 0 else f"{value:,.1f}"


def counted(value: float, noun: str) -> str:
    return f"{count(value)} {noun}{'' if value == 1 else 's'}"


def p_value(p: float) -> str:
    if p < 1e-4:
        return "<0.0001"
    return number(p, 2 if p < 0.01 else 3)


def p_clause(p: float) -> str:
    """'p = 0.031' or 'p < 0.0001'."""
    shown = p_value(p)
    return f"p < {shown[1:]}" if shown.startswith("<") else f"p = {shown}"


def percent(fraction: float) -> str:
    return f"{100 * fraction:.6g}%"


def visible(text: str) -> str:
    """Text with control characters spelt out, so that a name cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def cell(value: Any) -> str:
    if isinstance(value, float):
        return number(value)
    return "" if value is None else str(value)


@dataclass(frozen=True)
class Grid:
    """A table of finished text. The first `labels` columns align left, the others right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1

    @classmethod
    def of(cls, columns: Mapping[str, Iterable[Any]], labels: int = 1) -> "Grid":
        """A table of values, each shown in the usual way for its column."""
        cells = [
            [p_value(value) if name == "p_value" else cell(value) for value in values]
            for name, values in columns.items()
        ]
        header = ["p" if name == "p_value" else name.replace("_", " ") for name in columns]
        return cls(header, list(zip(*cells, strict=True)), labels)

    def text(self) -> str:
        rows = [[visible(entry) for entry in row] for row in (self.header, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

        def padded(index: int, entry: str) -> str:
            gap = " " * (widths[index] - cell_len(entry))
            return entry + gap if index < self.labels else gap + entry

        return "\n".join("  ".join(padded(*item) for item in enumerate(r)).rstrip() for r in rows)

    def html(self) -> str:
        def row(tag: str, entries: Sequence[str]) -> str:
            cells = (
                f'<{tag} style="text-align:{"left" if index < self.labels else "right"}">'
                f"{_escaped(entry)}</{tag}>"
                for index, entry in enumerate(entries)
            )
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(row("td", entries) for entries in self.rows)
        return f"<table><thead>{row('th', self.header)}</thead><tbody>{body}</tbody></table>"


@dataclass(frozen=True)
class Lines:
    """Sentences that each start a new line, after an optional heading."""

    lines: Sequence[str]
    heading: str = ""

    def text(self) -> str:
        wrapper = textwrap.TextWrapper(
            WIDTH,
            initial_indent="- " if self.heading else "",
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        # Code is there to be copied, so it is never wrapped.
        shown = [self.heading] if self.heading else []
        for line in self.lines:
            prose, *code = map(visible, line.split(CODE))
            shown += [wrapper.fill(prose), *(f"    {piece}" for piece in code)]
        return "\n".join(shown)

    def html(self) -> str:
        def marked(line: str) -> str:
            prose, *code = map(_escaped, line.split(CODE))
            return prose + "".join(f"<br><code>{piece}</code>" for piece in code)

        if not self.heading:
            return f"<p>{'<br>'.join(map(marked, self.lines))}</p>"
        items = "".join(f"<li>{marked(line)}</li>" for line in self.lines)
        return f"<p><b>{_escaped(self.heading)}</b></p><ul>{items}</ul>"


CODE = "\u2028"  # within a line, what follows this mark is code


def _escaped(text: str) -> str:
    # A notebook would typeset what stands between two dollar signs in one element.
    return html.escape(visible(text)).replace("$", "<span>$</span>")


@dataclass(frozen=True)
class Summary:
    title: str
    parts: Sequence[Grid | Lines]

    def filled(self) -> list[Grid | Lines]:
        return [p for p in self.parts if (p.rows if isinstance(p, Grid) else p.lines)]

    def text(self) -> str:
        return "\n\n".join([visible(self.title), *(part.text() for part in self.filled())])

    def html(self) -> str:
        body = "".join(part.html() for part in self.filled())
        return f'<div class="hooke"><p><b>{_escaped(self.title)}</b></p>{body}</div>'

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__
    _repr_html_ = html


class Printable(ABC):
    """Prints its summary in a terminal and in a notebook. Give dataclasses repr=False."""

    @abstractmethod
    def summary(self) -> Summary: ...

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary().html()
