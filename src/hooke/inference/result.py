"""What every result offers: a table, statistics, findings and a printed summary."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hooke.data.inputs import Table, as_frame
from hooke.data.source import Flavor
from hooke.text import CODE, Printable


@dataclass(frozen=True)
class Finding:
    """Something a check found, and code that mends it."""

    name: str
    message: str
    remedy: str = ""

    def line(self) -> str:
        return f"{self.message}{CODE}{self.remedy}" if self.remedy else self.message


class Result(Printable):
    """Subclasses give `columns` and `summary`; the command line and reports need no more."""

    @abstractmethod
    def columns(self) -> Table:
        """The main table, as arrays or lists by column name."""

    @property
    def flavor(self) -> Flavor:
        return "polars"

    @property
    def stats(self) -> Mapping[str, Any]:
        return {}

    def table(self) -> Any:
        """The main table: pandas if pandas went in, else Polars."""
        return as_frame(self.columns(), self.flavor)

    def checks(self) -> list[Finding]:
        return []
