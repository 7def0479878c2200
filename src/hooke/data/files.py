"""Files as frames and as sources."""

import glob
import math
import os
import re
import shutil
import sys
import tempfile
import warnings
import weakref
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

import polars as pl

from hooke.data import spelling
from hooke.data.delimited import Delimited
from hooke.data.options import ReadOptions, read_options
from hooke.data.source import Source
from hooke.data.stream import StreamSource
from hooke.data.survey import Verdict, is_text
from hooke.data.tables import Parquet, Stored, joined, reading
from hooke.data.words import MICROSECONDS_A_DAY, MISSING
from hooke.errors import DataError, nearest
from hooke.numeric.threads import ordered_map

SMALL_BYTES = 8 << 20  # such a file is read here, so that a cluster can take its resamples
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read(path: str | os.PathLike[str], **options: Any) -> pl.DataFrame:
    """A file as a Polars frame. It takes the same paths and options as `scan`.

    Anything left out, such as a title or a row of totals, is reported as a warning.
    """
    source = StreamSource(_stored(path, read_options(options)))
    verdicts, pieces = source.settle(list(source.names), math.inf)
    for note in source.notes:
        warnings.warn(note, stacklevel=2)
    columns = {}
    for at, (name, verdict) in enumerate(zip(source.names, verdicts, strict=True)):
        parts = [piece.columns[at] for piece in pieces or ()]
        columns[name] = joined(parts) if source.stored.style is None else _tidied(parts, verdict)
    return pl.DataFrame(columns)


def scan(path: str | os.PathLike[str], *, on_cluster: bool = False, **options: Any) -> Source:
    """A file as data for any model, read when needed and streamed if it is large.

    path: CSV or other delimited text (also gzipped), Parquet or a folder of it, a workbook, a
    pattern such as "runs/*.csv", or "-" for standard input.
    on_cluster: read a large file on the workers of the active Dask client, which must see it at
        the same path.

    These are worked out from the file unless given:
    separator: one character, "tab" or "space". decimal: "." or ",". encoding: such as "cp1250".
    sheet: a name, or a position from 1. dates: "dmy", "mdy" or "ymd".
    skip: how many lines lie above the header. header: whether the table has one.
    """
    stored = _stored(path, read_options(options))
    if not on_cluster or stored.spooled or sum(map(os.path.getsize, stored.paths)) < SMALL_BYTES:
        return StreamSource(stored)
    from hooke.data.remote import ClusterSource

    return ClusterSource(stored)


def _tidied(parts: list[pl.Series], verdict: Verdict) -> pl.Series:
    if verdict.reading is None:
        text = pl.concat(parts)
        if verdict.is_tidy:
            return text
        text = text.str.strip_chars()
        text = text.set(text.str.to_lowercase().is_in(MISSING), None)
        return text if text.count() else text.cast(pl.Float64)
    convert = partial(spelling.convert, reading=verdict.reading)
    column = joined(list((ordered_map if any(map(is_text, parts)) else map)(convert, parts)))
    if verdict.is_date and (column.to_physical() % int(MICROSECONDS_A_DAY) == 0).all():
        return column.dt.date()
    return column.fill_nan(None) if column.dtype.is_float() and math.isnan(column.sum()) else column


def matching_files(path: str | os.PathLike[str]) -> list[str]:
    """The files that a path, a folder of Parquet or a pattern stands for, in natural order."""
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"Give the path of a file, not a {type(path).__name__}.")
    given = os.fspath(path)
    name = os.path.expanduser(given)
    if os.path.isdir(name):
        found = glob.glob(os.path.join(glob.escape(name), "**", "*.parquet"), recursive=True)
        if not found:
            pattern = os.path.join(given, "*.csv")
            raise DataError(f"{given} is a folder. Give a file, or a pattern such as {pattern!r}.")
    else:
        found = [name] if os.path.exists(name) else glob.glob(name, recursive=True)
    found = [os.path.abspath(file) for file in found if not os.path.isdir(file)]
    if not found:
        raise DataError(_not_found(given, name))
    return sorted(found, key=lambda file: re.sub(r"[0-9]+", lambda n: n[0].zfill(20), file))


def _not_found(given: str, name: str) -> str:
    if "://" in given:
        return f"Cannot read {given}: only local files are read. Download it first."
    if re.search(r"\w\)?\s*~\s*[^\d\s/\\]", given) and os.sep not in given.partition("~")[0]:
        return (
            f"There is no file {given!r}, which looks like a formula. A command takes the file "
            "and then the formula, and a Python function the formula and then the data."
        )
    folder, file = os.path.split(name)
    if (
        not glob.has_magic(name)
        and os.access(folder or ".", os.R_OK)
        and os.path.isdir(folder or ".")
    ):
        match = nearest(file, os.listdir(folder or "."))
        if match is not None:
            return f"There is no file {given!r}. Did you mean {os.path.join(folder, match)!r}?"
    return f"There is no file {given!r}. Check the path."


def _stored(path: str | os.PathLike[str], options: ReadOptions) -> Stored:
    if isinstance(path, str) and path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise DataError("'-' reads standard input, and nothing is piped in. Give a file.")
        return _spooled(sys.stdin.buffer, "standard input", options)
    paths = matching_files(path)
    label = os.fspath(path)
    if not os.path.isfile(paths[0]):
        with reading(label), open(paths[0], "rb") as pipe:
            return _spooled(pipe, label, options)
    labels = [label] if len(paths) == 1 else paths
    root = os.path.abspath(label) if os.path.isdir(label) else os.path.commonpath(paths)
    hive = "=" in os.path.dirname(paths[0].removeprefix(root))
    stored = _opened(paths, labels, options, hive)
    stored.label = label
    return stored


def _spooled(pipe: BinaryIO, label: str, options: ReadOptions) -> Stored:
    """A pipe can be read only once, so it goes to a file that lasts as long as the table."""
    with reading(label), tempfile.NamedTemporaryFile(prefix="hooke-", delete=False) as spool:
        try:
            shutil.copyfileobj(pipe, spool)
            spool.close()
            stored = _opened([spool.name], [label], options, hive=False)
        except BaseException:
            os.remove(spool.name)
            raise
    stored.spooled = True
    weakref.finalize(stored, os.remove, spool.name)
    return stored


def _opened(paths: list[str], labels: list[str], options: ReadOptions, hive: bool) -> Stored:
    marks = []
    for path, label in zip(paths, labels, strict=True):
        with reading(label), open(path, "rb") as stream:
            marks.append(stream.read(4))
    if marks[0] == b"PAR1":
        return Parquet(paths, labels[0], hive)
    if marks[0] not in _WORKBOOK_MARKS:
        if options.sheet is not None:
            raise DataError(f"{labels[0]} is not a workbook, so it has no sheet to choose.")
        return Delimited(paths, labels, options, [None] * len(paths))
    from hooke.data.excel import sheet_as_text

    sheets = [sheet_as_text(*file, options.sheet) for file in zip(paths, labels, strict=True)]
    options = replace(options, separator="\t", encoding="utf-8")
    stored = Delimited(paths, labels, options, [text for text, _ in sheets])
    stored.notes = (*dict.fromkeys(note for _, notes in sheets for note in notes), *stored.notes)
    return stored
