"""Where a command's result goes."""

import glob
import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

import hooke as hk
from hooke.cli.options import folds_option
from hooke.errors import HookeError
from hooke.text import visible

_NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip", ".docx", ".pdf", ".png", ".html")


def _destination(help: str) -> Any:
    return Option(metavar="FILE", help=help)


def _harmless(chunk: str) -> str:
    """A table's cells are exact in a file, but must not steer a terminal."""
    return re.sub(r"[^\t\n -~]+", lambda found: visible(found[0]), chunk.replace("\r\n", "\n"))


@dataclass
class TableOutput:
    json: Annotated[bool, Option("--json", help="Give one JSON object: table, stats, checks.")] = (
        False
    )
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write there, not to the screen. Endings .csv, .json, .md and .tex pick a form.",
        ),
    ] = None

    gave_summary = False

    def destinations(self) -> list[str | None]:
        return [self.output]

    def spare(self, inputs: Sequence[str]) -> None:
        """Refuse to write over an input, twice to one file, or text under a misleading name."""
        if (self.output or "").lower().endswith(_NOT_TEXT):
            raise HookeError(
                f"--output writes text, so it cannot make {self.output!r}. End the name in .csv, "
                ".tsv, .json or .txt."
            )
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
            sys.stdout.writelines(map(_harmless, chunks) if sys.stdout.isatty() else chunks)
            return
        with atomic_write(str(self.output)) as stream:
            stream.writelines(chunk.encode() for chunk in chunks)


@dataclass
class Output(TableOutput):
    plot: Annotated[str | None, _destination("Draw the result as .png, .svg or .pdf.")] = None
    report: Annotated[str | None, _destination("Write a one-file HTML report.")] = None

    def __post_init__(self) -> None:
        if self.plot is not None:
            from hooke.present.plots import image_form

            image_form(self.plot)  # refused now, rather than after the work

    def destinations(self) -> list[str | None]:
        return [*super().destinations(), self.plot, self.report]

    def deliver(self, result: Any, further: Mapping[str, Any] | None = None) -> None:
        """`further` results follow the summary, or join the JSON under their keys."""
        from hooke.present.export import json_object, render

        form, further = self.form("txt"), further or {}
        if self.plot is not None:
            hk.plot(result, path=self.plot)
        if self.report is not None:
            hk.report([result, *further.values()], self.report)
        if form == "json":
            whole = json_object(result) | {key: json_object(one) for key, one in further.items()}
            self.write([json.dumps(whole, allow_nan=False), "\n"])
        elif form == "txt":
            self.gave_summary = True
            self.write(["\n".join(render(one, form) for one in (result, *further.values()))])
        else:  # the file holds one table, so the rest is printed
            self.write([render(result, form)])
            sys.stdout.write("\n".join(render(one, "txt") for one in further.values()))


@dataclass
class FitOutput(Output):
    save: Annotated[str | None, _destination("Save the fit as JSON, for `hooke predict`.")] = None
    cv: Annotated[
        str | None,
        Option(metavar="K", help="Cross-validate too: in K folds, loo, or a fraction held out."),
    ] = None

    bootstrap: Annotated[
        int | None, Option(metavar="N", help="Bootstrap too, with this many resamples.")
    ] = None
    scheme: Annotated[
        str | None,
        Option(metavar="NAME", help="For --bootstrap: rows, blocks, residual, wild or parametric."),
    ] = None
    seed: Annotated[int | None, Option(metavar="N", help="Seeds the folds and resamples.")] = None

    def destinations(self) -> list[str | None]:
        return [*super().destinations(), self.save]

    def further(self, fit: Any) -> dict[str, Any]:
        """The results asked for beside the fit, by their keys in the JSON."""
        found: dict[str, Any] = {}
        if self.cv is not None:
            found["cv"] = hk.cv(fit, folds=folds_option(self.cv), seed=self.seed or 0)
        if self.bootstrap is not None:
            found["bootstrap"] = hk.bootstrap(
                fit, resamples=self.bootstrap, scheme=self.scheme, seed=self.seed or 0
            )
        elif self.scheme is not None:
            raise HookeError("--scheme says how to bootstrap, so it needs --bootstrap N.")
        return found

    def deliver(self, result: Any, further: Mapping[str, Any] | None = None) -> None:
        further = self.further(result) | dict(further or {})
        if self.save is not None:
            result.save(self.save)
        super().deliver(result, further)
