"""Tables for documents: Markdown and LaTeX, and several fits side by side."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.errors import HookeError
from hooke.inference.result import Result

_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\ a bracket or a star would be read as an option
    "]": "{]}",
    "*": "{*}",
}
_COMPARED = {
    "n": "n",
    "r2": "R-squared",
    "adj_r2": "adjusted R-squared",
    "sigma": "residual std error",
    "aic": "AIC",
    "bic": "BIC",
    "se_method": "std errors",
}


def markdown(grid: text.Grid) -> str:
    def escaped(entry: str) -> str:
        entry = re.sub(r"([\\`*_\[\]|~$!#])", r"\\\1", text.visible(entry))
        return entry.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    rule = ["---" if index < grid.labels else "--:" for index in range(len(grid.header))]
    head, *rows = ([escaped(entry) for entry in row] for row in (grid.header, *grid.rows))
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *rows))


def latex(grid: text.Grid) -> str:
    """A tabular that needs no package."""
    head, *rows = (
        " & ".join(text.visible(entry).translate(str.maketrans(_LATEX)) for entry in row) + r" \\"
        for row in (grid.header, *grid.rows)
    )
    alignment = "l" * grid.labels + "r" * (len(grid.header) - grid.labels)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", head, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, "\\end{tabular}\n"])


def _titles(results: Sequence[Result], names: Sequence[str] | None) -> list[str]:
    titles = (
        [f"({index + 1})" for index in range(len(results))]
        if names is None
        else list(map(str, names))
    )
    if len(set(titles)) != len(results) or len(titles) != len(results):
        raise HookeError(f"Give {len(results)} different names, one for each fit.")
    if not all({"term", "estimate", "std_error"} <= set(result.columns()) for result in results):
        raise HookeError("Only results with estimates go side by side. hk.compare ranks any fits.")
    return titles


def side_by_side(results: Sequence[Result], names: Sequence[str] | None) -> Table:
    """A row for each term, and each fit's estimate and standard error as columns."""
    titles, tables = _titles(results, names), [result.columns() for result in results]
    terms = list(dict.fromkeys(term for table in tables for term in table["term"]))
    joined: dict[str, Any] = {"term": terms}
    for title, table in zip(titles, tables, strict=True):
        for column in ("estimate", "std_error"):
            own = dict(zip(table["term"], table[column], strict=True))
            joined[f"{title} {column}"] = np.array([own.get(term, np.nan) for term in terms])
    return joined


def side_by_side_grid(results: Sequence[Result], names: Sequence[str] | None) -> text.Grid:
    """Estimates with their standard errors in brackets, then measures of fit."""
    terms, *numbers = side_by_side(results, names).values()

    def shown(value: float, error: float) -> str:
        estimate = (
            "" if np.isnan(value) else text.number(value, text.digits_to_resolve(value, error))
        )
        return estimate if np.isnan(error) else f"{estimate} ({text.number(error, 3)})"

    columns = (map(shown, *pair) for pair in zip(numbers[::2], numbers[1::2], strict=True))
    rows = [list(row) for row in zip(terms, *columns, strict=True)]
    stats = [dict(result.stats) for result in results]
    for own in stats:
        if own.get("r2_centred") is False:  # it cannot be ranked against a centred one
            own.update({key: f"{text.number(own[key])} (uncentred)" for key in ("r2", "adj_r2")})
    for key, label in _COMPARED.items():
        if any(key in own for own in stats):
            rows.append([label, *(text.cell(own.get(key)) for own in stats)])
    return text.Grid(["", *_titles(results, names)], rows)
