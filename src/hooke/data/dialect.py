"""How a line of text divides into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from hooke.errors import DataError

_SEPARATORS = "\t;|,"  # in order of preference; a file with none of them is divided by blanks
_LONGEST_CELL = 1 << 24


@dataclass(frozen=True)
class Row:
    line: int | None
    cells: list[str]  # without surrounding blanks

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def __str__(self) -> str:
        text = ", ".join(self.filled)
        shown = repr(text if len(text) <= 50 else text[:47] + "...")
        return f"the line {shown}" if self.line is None else f"line {self.line:,} ({shown})"


@dataclass(frozen=True)
class Dialect:
    separator: str  # " " stands for any run of blanks
    starts: tuple[int, ...] = ()  # where each column starts, if they are aligned

    def rows(self, lines: Sequence[str], first: int | None, label: str) -> Iterator[Row]:
        """Each record, blank ones included. `first` is the number of the first line."""
        if self.starts:
            for at, line in enumerate(lines):
                yield self._aligned(line, first and first + at, label)
            return
        if self.separator == " ":
            tidy = (line.replace("\t", " ").strip() + "\n" for line in lines)
        else:
            padding = re.compile(f'" +(?={re.escape(self.separator)}|$)')
            tidy = ((padding.sub('"', line) if '" ' in line else line) + "\n" for line in lines)
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        reader = csv.reader(tidy, delimiter=self.separator, skipinitialspace=True, strict=True)
        while (at := reader.line_num) < len(lines):
            try:
                yield Row(first and first + at, [cell.strip() for cell in next(reader)])
            except csv.Error:
                raise DataError(
                    f"In {label}, {Row(first and first + at, [lines[at]])} opens a quote that "
                    "does not close at the end of a cell. Remove or double the quote mark."
                ) from None

    def _aligned(self, line: str, number: int | None, label: str) -> Row:
        line = line.expandtabs()
        if any(len(line[at - 1 : at + 1].strip()) == 2 for at in self.starts[1:]):
            raise DataError(
                f"In {label}, {Row(number, [line])} does not keep to the columns of the lines "
                "above. Save the table with tabs or commas between its cells."
            )
        return Row(number, [line[a:b].strip() for a, b in pairwise([*self.starts, None])])


def sniff_separator(lines: Sequence[str]) -> str:
    """The sniffer needs lines that agree, so it sees a typical one and the first like it."""
    if told := re.fullmatch(r'"?sep=(.)"?', lines[0]):
        return told[1] if told[1].isascii() else ","
    bare = _bare(lines)
    marks = [marked for line in bare if (marked := re.sub(f"[^{_SEPARATORS}]+", "", line))]
    if not marks or len(marks) < min(len(bare) / 2, 3):
        return "\t" if _is_one_column_of_text(bare) else " "
    typical = Counter(reversed(marks)).most_common(1)[0][0]
    like = next(m for m in marks if any(m.count(c) == typical.count(c) for c in typical))
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    separator = sniffer.sniff(f"{like}\n{typical}\n", _SEPARATORS).delimiter
    return " " if _is_padding(separator, bare) else separator


def _bare(lines: Sequence[str]) -> list[str]:
    """The lines without comments, quoted text, or commas that only ever stand inside numbers."""
    text = re.sub(r'"[^"]*"', "q", "\n".join(line for line in lines if line.strip()))
    bare = [line for line in text.split("\n") if not line.startswith("#")] or text.split("\n")
    if "," in bare[0] or re.search(r"(?<!\d),|,(?!\d)", "\n".join(bare)):
        return bare
    return [line.replace(",", "") for line in bare]


def _is_one_column_of_text(lines: Sequence[str]) -> bool:
    """Its labels or times may hold spaces."""
    undated = re.sub(r"\d{4}-[-\d]+", "", "\n".join(lines))
    return len(lines[0].split()) == 1 and not re.search(r"(^|\s)[-+.,0-9e]*[0-9](\s|$)", undated)


def _is_padding(separator: str, lines: Sequence[str]) -> bool:
    """Whether blanks divide the rows evenly, and the separator does not."""
    body = lines[len(lines) // 2 :]
    words = {len(line.split()) for line in body}
    if len(words) > 1 or max(words) < 2:
        return False
    if 2 * sum(separator in line for line in lines) < len(lines):
        return True
    ragged = len({line.count(separator) for line in body}) > 1 or "\t\t" in lines[0].strip()
    spaced_header = "\t" not in lines[0] and {len(line.split()) for line in lines} == words
    numbers_below = not re.search(r"[^-+.,0-9eE\s]", "".join(lines[1:2]))
    return separator == "\t" and (ragged or (spaced_header and numbers_below))


def aligned_starts(header: str, lines: Sequence[str]) -> tuple[int, ...]:
    """Where columns start, if blank gutters run down through the header and all the lines."""
    header, *lines = (line.expandtabs() for line in (header, *lines))
    inked = [" "] * max(map(len, (header, *lines)))
    for line in (header, *lines):
        for word in re.finditer(r"\S+", line):
            inked[word.start() : word.end()] = "x" * len(word[0])
    starts = [0]
    for before, span in pairwise(re.finditer("x+", "".join(inked))):
        named = header[span.start() : span.end()].strip()
        used = any(line[span.start() : span.end()].strip() for line in lines)
        if named and used:  # otherwise it is the second word of a label or a name
            starts.append((before.end() + span.start()) // 2 + (span.start() - before.end()) % 2)
    return tuple(starts)
