"""The first pass over a stored table, which settles the type of each column from all its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from hooke.data import spelling
from hooke.data.columns import Block, Column
from hooke.data.convert import coded, to_column
from hooke.data.spelling import READINGS, Style
from hooke.data.tables import Loaded, joined
from hooke.data.words import KEPT_LEVELS, Meaning, Tally, as_column, meaning, tally


@dataclass(frozen=True)
class Evidence:
    """On one column. That of consecutive pieces adds."""

    readings: frozenset[str] = READINGS
    example: str = ""
    text: Tally = field(default_factory=Tally)
    tallied: bool = False  # whether some piece is in `text`
    untallied: bool = False  # whether some piece is not, as it held numbers or dates

    def __add__(self, later: "Evidence") -> "Evidence":
        return Evidence(
            self.readings & later.readings,
            self.example or later.example,
            self.text + later.text,
            self.tallied or later.tallied,
            self.untallied or later.untallied,
        )


@dataclass(frozen=True)
class Survey:
    evidence: list[Evidence]
    sizes: list[int]  # the rows in each piece
    notes: tuple[str, ...]

    def __add__(self, later: "Survey") -> "Survey":
        evidence = [a + b for a, b in zip(self.evidence, later.evidence, strict=True)]
        return Survey(evidence, self.sizes + later.sizes, (self.notes + later.notes)[:20])


@dataclass(frozen=True)
class Verdict:
    """How a column's series become columns. With neither part, their own type decides."""

    reading: str | None = None
    meaning: Meaning | None = None
    levels: frozenset[str] = frozenset()
    is_tidy: bool = False  # whether it is text with no padding and no mark of a missing value

    @property
    def is_date(self) -> bool:
        return self.reading in spelling.DATES or self.meaning == Meaning("date")


def is_text(series: Any) -> bool:
    return isinstance(series, pl.Series) and series.dtype == pl.String


def survey(loaded: Loaded, style: Style | None) -> Survey:
    """Without a style, text is never read as numbers or dates in people's spellings."""
    return Survey([_evidence(s, style) for s in loaded.columns], [loaded.rows], loaded.notes)


def _evidence(series: Any, style: Style | None) -> Evidence:
    readings = frozenset() if style is None else spelling.readings(series, style)
    if not is_text(series):
        return Evidence(readings, untallied=True)
    if readings and readings != READINGS:
        example = _telling(series.head(100)) or _telling(series)
        return Evidence(readings, example, untallied=True)
    return Evidence(readings, text=tally(*coded(series)), tallied=True)


def _telling(cells: pl.Series) -> str:
    """The first cell with a mark beside a digit."""
    return "".join(cells.filter(cells.str.contains("[0-9][-.,/ ]|[-.,/ ][0-9]")).head(1)).strip()


def verdict(name: str, evidence: Evidence, style: Style | None) -> Verdict | None:
    """None if the column is text, but was not read as text throughout."""
    if style is not None:
        reading = spelling.choose(name, evidence.readings, evidence.example, style)
        if reading is not None:
            return Verdict(reading)
        if evidence.untallied:
            return None
    elif not evidence.tallied:
        return Verdict()
    elif evidence.untallied:
        return None
    return text_verdict(name, evidence)


def text_verdict(name: str, evidence: Evidence) -> Verdict:
    levels = frozenset(level.strip() for level in evidence.text.levels)
    all_seen = 0 < len(evidence.text.levels) < KEPT_LEVELS
    is_tidy = all_seen and levels == evidence.text.levels and "missing" not in evidence.text.kinds
    return Verdict(None, meaning(name, evidence.text), levels, is_tidy)


def to_block(loaded: Loaded, verdicts: Mapping[str, Verdict], start: int) -> Block:
    """Slice it before use: a column in several chunks is joined only then, a block at a time."""
    columns = {
        name: _column(name, series, verdict, start)
        for (name, verdict), series in zip(verdicts.items(), loaded.columns, strict=True)
    }
    return Block(columns, range(start, start + loaded.rows))


def _column(name: str, series: Any, verdict: Verdict, start: int) -> Any:
    if verdict.meaning is not None:
        return as_column(*coded(series), verdict.meaning)
    if verdict.reading is not None:
        series = spelling.convert(series, verdict.reading)
    return to_column(name, series, start)[0]


def whole_column(name: str, parts: list[Any], verdict: Verdict) -> Column:
    if verdict.reading is not None:
        parts = [spelling.convert(part, verdict.reading) for part in parts]
    column: Column = _column(name, joined(parts), replace(verdict, reading=None), 0)[:]
    return column


def text_columns(verdicts: Mapping[str, Verdict]) -> frozenset[str]:
    return frozenset(name for name, verdict in verdicts.items() if verdict.meaning is not None)


def size_in_memory(columns: Sequence[Any]) -> int:
    return sum(max(int(series.estimated_size()), 8 * len(series)) for series in columns)
