"""Results as text for other programs."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from hooke.data.atomic import atomic_write
from hooke.data.inputs import Table, as_frame
from hooke.errors import HookeError, check_choice
from hooke.inference.result import Result
from hooke.present.markup import latex, markdown, side_by_side, side_by_side_grid
from hooke.text import Grid

_SEPARATORS = {"csv": ",", "tsv": "\t"}
_MARKUPS = {"md": markdown, "markdown": markdown, "tex": latex, "latex": latex}
FORMS = ("json", *_SEPARATORS, *_MARKUPS)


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
    if form in _MARKUPS:
        return _MARKUPS[form](Grid.of(result.columns()))
    return f"{result}\n" if form == "txt" else delimited(result.columns(), _SEPARATORS[form])


def several(given: Any) -> list[Result]:
    results = list(given) if isinstance(given, list | tuple) else [given]
    if not results or not all(isinstance(result, Result) for result in results):
        raise HookeError(f"Give a fit or another result of Hooke's, not a {type(given).__name__}.")
    return results


def export(
    result: Result | Sequence[Result],
    path: str | os.PathLike[str] | None = None,
    *,
    form: str | None = None,
    names: Sequence[str] | None = None,
) -> str:
    """A result's table as text, or a list of fits side by side. With `path`, it is written too.

    form: "markdown", "latex", "csv" or "tsv". By default the path's ending says, else Markdown.
    names: a heading for each of several fits.
    """
    results = several(result)
    if form is None:
        form = "md" if path is None else os.path.splitext(str(path))[1].lower().removeprefix(".")
    check_choice("form (or the file's ending)", form, FORMS[1:])
    if isinstance(result, Result):
        table = render(result, form)
    elif form in _MARKUPS:
        table = _MARKUPS[form](side_by_side_grid(results, names))
    else:
        table = delimited(side_by_side(results, names), _SEPARATORS[form])
    if path is not None:
        from hooke.present.provenance import inputs_of

        with atomic_write(path, inputs_of(results)) as stream:
            stream.write(table.encode())
    return table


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
