"""Arguments and groups of options that commands share."""

import os
import sys
from dataclasses import asdict, dataclass
from importlib import import_module
from threading import Thread
from typing import Annotated, Any

from typer import Argument, Option

from hooke.text import visible

_LONG_READ_BYTES = 50 << 20

File = Annotated[
    str,
    Argument(help="A CSV, text, Parquet or Excel file, a quoted glob, or - for standard input."),
]
Formula = Annotated[str, Argument(help='The model, in quotes, such as "y ~ x + group".')]
Level = Annotated[float, Option(help="The intervals' confidence level.")]


@dataclass
class Reading:
    """How to read the file. What is not given is worked out from it."""

    separator: Annotated[
        str | None, Option(metavar="MARK", help="Between cells: a character, tab or space.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")] = None
    dates: Annotated[str | None, Option(metavar="ORDER", help="dmy, mdy or ymd.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as cp1250.")] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="A workbook's sheet, or its position from 1.")
    ] = None
    skip: Annotated[int | None, Option(metavar="N", help="Lines above the header.")] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row holds names.")
    ] = None
    memory_mb: Annotated[
        int | None, Option(metavar="N", help="Stream columns that need more memory than this.")
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")
    ] = None

    def __post_init__(self) -> None:
        self.opened: list[Any] = []

    def open(self, file: str) -> Any:
        from hooke.data.cluster import connect
        from hooke.data.files import scan
        from hooke.settings import configure

        options = asdict(self)
        configure(memory_mb=options.pop("memory_mb"))
        if (address := options.pop("scheduler")) is not None:
            connect(address)
        source = scan(file, on_cluster=address is not None, **options)
        self.opened.append(source)
        if address is None and sum(map(os.path.getsize, source.paths)) > _LONG_READ_BYTES:
            # Every summary needs this, and Polars leaves the interpreter idle while it parses.
            Thread(target=import_module, args=["scipy.special"]).start()
        return source

    def remark(self) -> None:
        """Say what a summary would have said about the files."""
        for remark in (one for source in self.opened for one in source.remarks_so_far()):
            print(f"hooke: {visible(remark)}", file=sys.stderr)


@dataclass
class Errors:
    """How much each row counts, and which standard errors to give. Pass on with vars()."""

    weights: Annotated[str | None, Option(metavar="COLUMN", help="Relative precisions.")] = None
    freq: Annotated[str | None, Option(metavar="COLUMN", help="Repeat counts.")] = None
    cluster: Annotated[
        str | None, Option(metavar="COLUMN", help="Groups of rows that may depend on each other.")
    ] = None
    se: Annotated[
        str, Option(metavar="KIND", help="Standard errors: auto, classical, robust, or hc0 to hc3.")
    ] = "auto"
    level: Level = 0.95


Sigma = Annotated[str | None, Option(metavar="COLUMN", help="Known measurement errors.")]
By = Annotated[str | None, Option(metavar="COLUMN", help="Fit each group of this column apart.")]


def folds_option(given: str) -> float | str:
    """A count or a fraction as a number; anything else is left for `folds=` to judge."""
    try:
        return float(given)
    except ValueError:
        return given
