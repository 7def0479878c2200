"""Files as sources."""

import os

import polars as pl

from hooke.data.memory import from_polars
from hooke.data.source import Source


def read(path: str | os.PathLike[str]) -> pl.DataFrame:
    return pl.read_csv(os.fspath(path), infer_schema_length=None)


def scan(path: str | os.PathLike[str]) -> Source:
    return from_polars(read(path))
