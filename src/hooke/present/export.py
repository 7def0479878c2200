"""Results as text for other programs."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from hooke.data.inputs import Table, as_frame
from hooke.inference.result import Result

_SEPARATORS = {"csv": ",", "tsv": "\t"}
FORMS = ("json", *_SEPARATORS)


def strict(value: Any) -> Any:
    """A value that strict JSON can hold: NaN is null, and infinity is the text "inf"."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(strict, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def records(table: Table) -> list[dict[str, Any]]:
    return [
        dict(zip(table, row, strict=True)) for row in zip(*map(strict, table.values()), strict=True)
    ]


def json_object(result: Result) -> dict[str, Any]:
    checks = list(map(asdict, result.checks()))
    return {"table": records(result.columns()), "stats": strict(result.stats), "checks": checks}


def delimited(table: Table, separator: str, header: bool = True) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    import polars as pl

    formula_like = r"^(\s*[=+\-@]|[\t\r])"
    frame = as_frame(table, "polars").with_columns(
        pl.col(pl.String).str.replace(formula_like, "'$1"), pl.col(pl.Float64).fill_nan(None)
    )
    frame.columns = pl.Series(frame.columns).str.replace(formula_like, "'$1").to_list()
    return str(frame.write_csv(separator=separator, include_header=header, null_value="NA"))


def render(result: Result, form: str) -> str:
    """`form` is one of FORMS, or "txt" for the summary."""
    if form == "json":
        return json.dumps(json_object(result), allow_nan=False) + "\n"
    return f"{result}\n" if form == "txt" else delimited(result.columns(), _SEPARATORS[form])


def render_blocks(blocks: Iterable[Table], form: str) -> Iterator[str]:
    """One table that comes a block at a time."""
    if form != "json":
        for index, block in enumerate(blocks):
            yield delimited(block, _SEPARATORS.get(form, ","), header=index == 0)
        return
    lead, n = '{"table": [', 0
    for rows in filter(None, map(records, blocks)):
        yield lead + json.dumps(rows, allow_nan=False)[1:-1]
        lead, n = ", ", n + len(rows)
    yield f'{"" if n else lead}], "stats": {{"n": {n}}}, "checks": []}}\n'
