"""What a column of text holds: missing values, numbers, dates or labels."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from hooke.data.columns import Column, Labels, booleans
from hooke.numeric.arrays import Indices

# Missing in any column. Compared without case or surrounding spaces.
MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "?", "#n/a", "#na", "#div/0!",
     "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#nv", "#wert!", "\\n"]
)  # fmt: skip
# Missing among numbers, but fair labels: "None" may be a treatment.
MISSING_NUMBER = MISSING | {"none", "nil", "missing", ".", "..", "...", "-", "--", "–", "—"}

_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([t ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?)?")
_DIGITS = r"[-+−]?[.,]?\d(?:[\d.,'’]|\s\d{3})*(?:e[-+]?\d+)?"
_NUMERAL = re.compile(rf"{_DIGITS}-?|\({_DIGITS}\)|[-+]?inf")
_DATE = re.compile(
    r"(\d{1,4}[-/. ]+(\d{1,2}|[a-z]{3,9})[-/., ]+\d{1,4}|[a-z]{3,9}\.? \d{1,2},? \d{4})"
    r"([t, ]+\d.*)?"
)
_QUANTITY = re.compile(rf"[-+]?[$€£¥₹] ?{_DIGITS}|{_DIGITS} ?[^\d\s]{{1,6}}")
# A cell is of the first kind that it matches, without its case and surrounding spaces.
_KINDS = {
    "missing": "|".join(map(re.escape, MISSING)),
    "dash": "|".join(map(re.escape, MISSING_NUMBER - MISSING)),
    "boolean": "true|false",
    "long number": "[0-9]{19,}",
    "number": _NUMBER.pattern,
    "date": _ISO_DATE.pattern,
    "odd date": _DATE.pattern,
    "odd number": _NUMERAL.pattern,
    "quantity": _QUANTITY.pattern,
    "word": "(?s:.*)",
}
_KIND_CODES = {kind: code for code, kind in enumerate(_KINDS)}
_MANY_TEXTS = 2_000  # from here Polars matches patterns sooner than Python does
_FEW_LEVELS = 20
_FEWEST_MEASURED = 6
KEPT_LEVELS = 10_000
MICROSECONDS_A_DAY = 86_400e6


def is_unnamed(name: str) -> bool:
    """Whether a header is what R, pandas or Arrow leave over a saved index."""
    return bool(re.fullmatch(r"\s*|Unnamed: \d+|__index_level_\d+__|__UNNAMED__\d+", name))


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number or a date in some spelling."""
    word = cell.casefold()
    return bool(_NUMERAL.fullmatch(word) or _DATE.fullmatch(word))


def folded(text: str) -> str:
    """What is left of a name or a label without its case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


@dataclass(frozen=True)
class Tally:
    """What some rows of a column of text hold. The tallies of consecutive rows add."""

    rows: int = 0
    kinds: frozenset[str] = frozenset()
    numerals: int = 0  # cells that are numbers in some spelling
    words: int = 0  # cells that are neither that nor missing
    first_word: tuple[int, str] | None = None  # its row and text
    first_odd: tuple[int, str] | None = None  # of the numerals that are not plain numbers
    levels: frozenset[str] = frozenset()  # all of them, unless they are very many

    def __add__(self, later: "Tally") -> "Tally":
        def moved(place: tuple[int, str] | None) -> tuple[int, str] | None:
            return place and (place[0] + self.rows, place[1])

        return Tally(
            self.rows + later.rows,
            self.kinds | later.kinds,
            self.numerals + later.numerals,
            self.words + later.words,
            self.first_word or moved(later.first_word),
            self.first_odd or moved(later.first_odd),
            self.levels if len(self.levels) >= KEPT_LEVELS else self.levels | later.levels,
        )


@dataclass(frozen=True)
class Meaning:
    kind: str  # "number", "boolean", "date" or "label"
    complaint: str = ""


@cache
def _any_kind() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<k{_KIND_CODES[k]}>{p})" for k, p in _KINDS.items()))


def _kinds(texts: list[str]) -> NDArray[np.int8]:
    """Each text's position in `_KINDS`."""
    if len(texts) < _MANY_TEXTS:
        matches = (_any_kind().fullmatch(text.strip().lower()) for text in texts)
        kinds = np.array([str(match and match.lastgroup)[1:] for match in matches], dtype=np.int8)
    else:
        import polars as pl

        kinds = np.full(len(texts), _KIND_CODES["word"], dtype=np.int8)
        words = pl.Series(texts, dtype=pl.String).str.strip_chars().str.to_lowercase()
        patterns = list(_KINDS.values())[:-1]
        special = words.str.contains(f"^(?:{'|'.join(patterns)})$").arg_true()
        words, places = words[special], special.to_numpy()
        for code, pattern in reversed(list(enumerate(patterns))):
            kinds[places[words.str.contains(f"^(?:{pattern})$").to_numpy()]] = code
    dates = np.flatnonzero(kinds == _KIND_CODES["date"]).tolist()
    if dates and _moments([texts[at] for at in dates]) is None:  # some day does not exist
        kinds[[at for at in dates if _moments([texts[at]]) is None]] = _KIND_CODES["word"]
    return kinds


def _moments(texts: list[str]) -> NDArray[np.datetime64] | None:
    with suppress(ValueError):
        return np.array([text.strip().upper() for text in texts], dtype="datetime64[us]")
    return None


def tally(codes: Indices, texts: list[str]) -> Tally:
    kinds = _kinds(texts)
    present = frozenset(compress(_KINDS, np.bincount(kinds).tolist()))
    found = Tally(len(codes), present, levels=frozenset(texts[:KEPT_LEVELS]))
    if present <= {"missing", "dash"}:
        return found

    def cells(*wanted: str) -> tuple[int, tuple[int, str] | None]:
        if present.isdisjoint(wanted):
            return 0, None
        among = np.append(np.array([kind in wanted for kind in _KINDS])[kinds], False)[codes]
        row = int(among.argmax())
        return int(np.count_nonzero(among)), (row, texts[codes[row]])

    words, first_word = cells("word", "quantity", "boolean")
    odd, first_odd = cells("odd number", "odd date")
    numerals = odd + cells("number", "long number", "date")[0]
    return replace(
        found, numerals=numerals, words=words, first_word=first_word, first_odd=first_odd
    )


def meaning(name: str, found: Tally) -> Meaning:
    present = found.kinds - {"missing", "dash"}
    if not present:
        return Meaning("label" if "dash" in found.kinds else "number")
    if present == {"number"} and present != found.kinds:
        return Meaning("number")  # only the marks for missing values made this column text
    if present in ({"boolean"}, {"date"}):
        return Meaning(*present)
    return Meaning("label", _complaint(name, found, present))


def _is_measured(found: Tally) -> bool:
    """Whether many different numbers stand beside a word or two, such as ND for not detected."""
    if found.numerals < _FEWEST_MEASURED:
        return False
    kinds = np.bincount(_kinds(list(found.levels)), minlength=len(_KINDS))
    numbers = kinds[_KIND_CODES["number"]] + kinds[_KIND_CODES["odd number"]]
    words = kinds[_KIND_CODES["word"]] + kinds[_KIND_CODES["quantity"]]
    return bool(numbers >= max(_FEWEST_MEASURED, 3 * words))


def _complaint(name: str, found: Tally, present: frozenset[str]) -> str:
    """Why text that is mostly numbers should not become a factor unasked."""
    or_labels = "or wrap the column in factor() if its values are labels."
    many = len(found.levels) > _FEW_LEVELS
    things = "numbers" if present.isdisjoint({"date", "odd date"}) else "dates"
    if "long number" in present and present <= {"long number", "number"}:
        return (
            f"Column {name!r} holds whole numbers with too many digits to keep, as identifiers "
            f"have. Write amounts as 1.5e20, {or_labels}"
        )
    if found.first_word and "quantity" in present and present <= {"quantity", "number"}:
        varied = many or (len(found.levels) > 4 and 2 * len(found.levels) > found.rows)
        if varied and found.numerals < found.words:
            return (
                f"Column {name!r} holds numbers with a unit or a sign, such as "
                f"{found.first_word[1]!r}. Leave only the numbers in its cells, {or_labels}"
            )
    mostly = found.numerals >= found.words
    if not (mostly or _is_measured(found)):
        return ""
    stray = found.first_word or (found.first_odd if present == {"number", "odd number"} else None)
    if stray:
        return (
            f"Column {name!r} {'is mostly' if mostly else 'holds'} {things}, but row "
            f"{stray[0] + 1} has {stray[1]!r}. Correct that cell or leave it empty, {or_labels}"
        )
    if found.first_odd or things == "dates" or (many and any("." in t for t in found.levels)):
        example = found.first_odd[1] if found.first_odd else max(found.levels)
        return (
            f"Column {name!r} holds {things} stored as text, such as {example!r}. "
            f"Write them all in one plain form and convert them, {or_labels}"
        )
    return ""  # codes such as "1", "2", "3"


def as_column(codes: Indices, texts: list[str], meant: Meaning) -> Column:
    if meant.kind == "label":
        return _as_labels(codes, texts, meant.complaint)
    words = [text.strip().casefold() for text in texts]
    held = [at for at, word in enumerate(words) if word not in MISSING_NUMBER]
    table = np.full(len(words) + 1, np.nan)
    if meant.kind == "date":
        moments = np.array([words[at].upper() for at in held], dtype="datetime64[us]")
        table[held] = moments.astype(np.int64) / MICROSECONDS_A_DAY
    else:
        table[held] = [
            words[at] == "true" if meant.kind == "boolean" else float(words[at]) for at in held
        ]
    return booleans(table[codes]) if meant.kind == "boolean" else table[codes]


def _as_labels(codes: Indices, texts: list[str], complaint: str) -> Labels:
    """`texts` are distinct, but need not stay so without their surrounding spaces."""
    labels = list(map(str.strip, texts))
    padded, absent = labels != texts, not MISSING.isdisjoint(map(str.casefold, labels))
    if padded or absent:
        present = (label for label in labels if label.casefold() not in MISSING)
        position = {label: code for code, label in enumerate(dict.fromkeys(present))}
        codes = np.array([*(position.get(label, -1) for label in labels), -1], np.int32)[codes]
        labels = list(position)
    return Labels(codes, tuple(labels), complaint=complaint)


def interpret(
    name: str, codes: Indices, texts: list[str], first_row: int = 0
) -> tuple[Column, bool]:
    """The column that coded text stands for, and whether it is dates."""
    meant = meaning(name, Tally(first_row) + tally(codes, texts))
    return as_column(codes, texts, meant), meant.kind == "date"
