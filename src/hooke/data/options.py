"""What a user may say about a file. Whatever is left unsaid is worked out from the file."""

import codecs
import shlex
from dataclasses import dataclass, fields
from typing import Any

from hooke.errors import HookeError, check_choice, check_count, suggestion

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    separator: str | None = None  # " " stands for any run of blanks
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None  # a name, or a position from 1
    dates: str | None = None
    skip: int | None = None  # lines above the header
    header: bool | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(str(self.separator), str(self.separator))
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
                raise HookeError(
                    f"separator must be one character, 'tab' or 'space', not {self.separator!r}."
                )
            object.__setattr__(self, "separator", separator)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.dates is not None:
            check_choice("dates", self.dates, ("dmy", "mdy", "ymd"))
        if self.skip is not None:
            object.__setattr__(self, "skip", check_count("skip", self.skip, least=0))
        if self.header not in (None, True, False):
            raise HookeError(f"header must be True or False, not {self.header!r}.")
        if self.encoding is not None:
            try:
                "a".encode(codecs.lookup(self.encoding).name)
            except (LookupError, TypeError, ValueError):
                raise HookeError(
                    f"There is no encoding {self.encoding!r}. Try 'utf-8', 'utf-16' or 'cp1252'."
                ) from None


def read_options(given: dict[str, Any]) -> ReadOptions:
    known = [field.name for field in fields(ReadOptions)]
    for name in given:
        if name not in known:
            raise HookeError(f"There is no read option {name!r}. {suggestion(name, known)}")
    return ReadOptions(**given)


def say(option: str, value: str | int) -> str:
    """An option as Python and the command spell it, for a message."""
    return f"{option}={value!r} (--{option} {shlex.quote(str(value))})"
