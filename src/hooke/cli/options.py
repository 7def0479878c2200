"""Arguments and groups of options that commands share."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

File = Annotated[
    str,
    Argument(help="A CSV, text, Parquet or Excel file, a quoted glob, or - for standard input."),
]
Formula = Annotated[str, Argument(help='The model, in quotes, such as "y ~ x + group".')]
Level = Annotated[float, Option(help="The intervals' confidence level.")]


@dataclass
class Reading:
    """How to read the file."""

    def open(self, file: str) -> Any:
        from hooke.data.files import scan

        return scan(
            file, **{name: value for name, value in vars(self).items() if value is not None}
        )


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
