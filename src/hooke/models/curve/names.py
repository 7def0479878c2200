"""Which of a curve's names are columns, and which are parameters."""

import re
from collections.abc import Collection, Sequence

from hooke.data.source import Source
from hooke.errors import FormulaError, listing, nearest

_SHORT = 2  # a name this short is more likely a parameter than another spelling of a column


def columns_among(
    names: Sequence[str], source: Source, declared: Collection[str], reserved: Sequence[str]
) -> list[str]:
    """`declared` names are parameters; `reserved` ones are the response's and the weights'.

    A file's columns answer to other spellings too, such as t for "T (s)". Such a name is a column
    only if no other name means that column and, when it is short, if the curve has no other.
    """
    candidates = [word for word in names if word not in declared and source.has(word)]
    exact = [word for word in candidates if word in source.names]
    taken = {*exact, *map(source.resolve, reserved)}
    loose = [
        w for w in candidates if w not in exact and w != "pi" and source.resolve(w) not in taken
    ]
    sure = exact + [word for word in loose if len(word) > _SHORT]
    if not sure and len(loose) > 1:
        headers = listing(repr(source.resolve(word)) for word in loose)
        raise FormulaError(
            f"Each of {listing(loose)} could be a parameter or one of the columns {headers}. "
            "Spell the columns as the file does."
        )
    return [word for word in names if word in (sure or loose)]


def in_order(parameters: Sequence[str]) -> tuple[str, ...]:
    """As they are written, but b1, b2, b3 and the like by number."""
    parts = [re.fullmatch(r"(\D+)(\d{1,9})", word) for word in parameters]
    if all(parts) and len({part[1] for part in parts if part}) == 1:
        return tuple(part[0] for part in sorted(filter(None, parts), key=lambda p: int(p[2])))
    return tuple(parameters)


def misspellings(parameters: Sequence[str], source: Source, used: Sequence[str]) -> list[str]:
    """Sentences that offer an unused column for each parameter that looks like one."""
    taken = {source.resolve(word) for word in used if source.has(word)}
    unused = [column for column in source.names if column not in taken]
    matches = {word: nearest(word, unused) for word in parameters}
    euler = ["e was taken as a parameter: for the constant, write exp(...)."] * ("e" in parameters)
    return euler + [
        f"{word} was taken as a parameter: did you mean the column {column!r}?"
        for word, column in matches.items()
        if column is not None
    ]
