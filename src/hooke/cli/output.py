"""Where a command's result goes."""

import glob
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from hooke.errors import HookeError


def _destination(help: str) -> Any:
    return Option(metavar="FILE", help=help)


@dataclass
class Output:
    json: Annotated[bool, Option("--json", help="Give one JSON object: table, stats, checks.")] = (
        False
    )
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write there instead of printing. An ending such as .csv or .json picks the form.",
        ),
    ] = None

    def destinations(self) -> list[str | None]:
        return [self.output]

    def spare(self, inputs: Sequence[str]) -> None:
        """Refuse to write over an input, or twice to one file."""
        paths = [
            os.path.realpath(os.path.expanduser(p)) for p in self.destinations() if p and p != "-"
        ]
        if len(set(paths)) < len(paths):
            raise HookeError("Two outputs have the same path. Give each its own.")
        patterns = list(map(os.path.expanduser, inputs))
        found = [name for one in patterns for name in (one, *glob.glob(one, recursive=True))]
        files = [
            os.fstat(0) if n == "-" else os.stat(n) for n in found if n == "-" or os.path.exists(n)
        ]
        for path in filter(os.path.isfile, paths):
            if any(os.path.samestat(os.stat(path), file) for file in files):
                raise HookeError(
                    f"{path!r} is an input, and would be overwritten. Choose another name."
                )

    def form(self, usual: str) -> str:
        from hooke.present.export import FORMS

        ending = os.path.splitext(self.output or "")[1].lower().removeprefix(".")
        return "json" if self.json else ending if ending in FORMS else usual

    def write(self, chunks: Iterable[str]) -> None:
        from hooke.data.atomic import atomic_write

        if self.output in (None, "-"):
            sys.stdout.writelines(chunks)
            return
        with atomic_write(str(self.output)) as stream:
            stream.writelines(chunk.encode() for chunk in chunks)

    def deliver(self, result: Any) -> None:
        from hooke.present.export import render

        self.write([render(result, self.form("txt"))])


@dataclass
class FitOutput(Output):
    save: Annotated[str | None, _destination("Save the fit as JSON, for `hooke predict`.")] = None

    def destinations(self) -> list[str | None]:
        return [*super().destinations(), self.save]

    def deliver(self, result: Any) -> None:
        if self.save is not None:
            result.save(self.save)
        super().deliver(result)
