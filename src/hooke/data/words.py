"""What a column of text holds: missing values, numbers, dates or labels."""

import re

import numpy as np

from hooke.data.columns import Column, Labels, booleans
from hooke.numeric.arrays import Indices

# Missing in any column. Compared without case or surrounding spaces.
MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "?", "#n/a", "#na", "#div/0!",
     "#value!", "#ref!", "#name?", "#num!", "#null!"]
)  # fmt: skip
# Missing among numbers, but fair labels: "None" may be a treatment.
MISSING_NUMBER = MISSING | {"none", "nil", "missing", ".", "..", "-", "--", "–", "—"}

_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([t ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?)?")
_FEW_LEVELS = 20
MICROSECONDS_A_DAY = 86_400e6


def is_unnamed(name: str) -> bool:
    """Whether a header is what R, pandas or Arrow leave over a saved index."""
    return bool(re.fullmatch(r"\s*|Unnamed: \d+|__index_level_\d+__|__UNNAMED__\d+", name))


def interpret(
    name: str, codes: Indices, texts: list[str], first_row: int = 0
) -> tuple[Column, bool]:
    """The column that coded text stands for, and whether it is dates."""
    words = [text.strip().casefold() for text in texts]
    absent = np.array([word in MISSING_NUMBER for word in words], dtype=bool)
    numeric = np.array([_NUMBER.fullmatch(word) is not None for word in words], dtype=bool)
    present = [word for word, gone in zip(words, absent, strict=True) if not gone]

    def spread(values: object) -> Column:
        table = np.full(len(words) + 1, np.nan)
        table[:-1][~absent] = values
        return table[codes]

    if not present:
        if all(word in MISSING for word in words):
            return spread([]), False
    elif absent.any() and (numeric | absent).all():
        # Only the marks for missing values made this column text.
        return spread(list(map(float, present))), False
    elif set(present) <= {"true", "false"}:
        return booleans(np.asarray(spread([word == "true" for word in present]))), False
    elif all(map(_ISO_DATE.fullmatch, present)):
        try:
            moments = np.array([word.upper() for word in present], dtype="datetime64[us]")
            return spread(moments.astype(np.int64) / MICROSECONDS_A_DAY), True
        except ValueError:
            pass  # not calendar dates, so labels

    complaint = _complaint(name, codes, texts, numeric, absent, first_row) if numeric.any() else ""
    position: dict[str, int] = {}
    recoded = [
        -1 if word in MISSING else position.setdefault(text.strip(), len(position))
        for word, text in zip(words, texts, strict=True)
    ]
    if len(position) < len(texts):
        codes = np.array([*recoded, -1], dtype=np.int32)[codes]
    return Labels(codes, tuple(position), complaint=complaint), False


def _complaint(
    name: str,
    codes: Indices,
    texts: list[str],
    numeric: np.ndarray,
    absent: np.ndarray,
    first_row: int,
) -> str:
    """Why text that is mostly numbers should not become a factor unasked."""
    stray = ~(numeric | absent)
    if not stray.any():
        if len(texts) <= _FEW_LEVELS or not any("." in text for text in texts):
            return ""  # codes such as "1", "2", "3"
        return (
            f"Column {name!r} holds numbers stored as text, such as {texts[0]!r}. "
            "Convert it to numbers, or wrap it in factor() to treat them as labels."
        )
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    if counts[numeric].sum() < counts[stray].sum():
        return ""
    row = int(np.argmax(np.append(stray, False)[codes]))
    return (
        f"Column {name!r} is mostly numbers, but row {first_row + row + 1} has "
        f"{texts[codes[row]]!r}. Correct that cell or leave it empty, or wrap the column in "
        "factor() if its values are labels."
    )
