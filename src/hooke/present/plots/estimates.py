"""Estimates with their intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.present.plots.canvas import (
    COLOURS,
    Canvas,
    annotate,
    guide,
    height_for,
    histogram,
    intervals,
    plain,
)

_MOST_SHOWN = 40


def value_column(table: Table) -> str | None:
    """The column of estimates, in a table that has intervals."""
    if not {"term", "low", "high"} <= set(table):
        return None
    return next(name for name in table if name != "term")


def coefficients(result: Any, canvas: Canvas) -> None:
    table = result.columns()
    column = str(value_column(table))
    ratios = result.stats.get("ratios")
    names, value = np.array(table["term"], dtype=object), np.asarray(table[column], dtype=float)
    low, high = (np.asarray(table[end], dtype=float) for end in ("low", "high"))
    shown = ~np.isnan(value) & ((value != 0) | ~np.isnan(low))
    if (shown & (names != "Intercept")).any():
        shown &= names != "Intercept"
    rows = np.flatnonzero(shown)
    title = ""
    if len(rows) > _MOST_SHOWN:
        title = f"The largest {_MOST_SHOWN} of {len(rows):,}"
        rows = np.sort(rows[np.argsort(-np.abs(value[rows]))[:_MOST_SHOWN]])
    ax = canvas.axes(height_for(len(rows)))
    intervals(ax, names[rows].tolist(), value[rows], low[rows], high[rows])
    if len(rows) > 1 or hasattr(result, "coef"):
        guide(ax, x=1 if ratios else 0)
    level = getattr(getattr(result, "recipe", result), "level", None)
    share = "" if level is None else f"{text.percent(level)} "
    annotate(
        ax,
        (ratios or column) + ("" if np.isnan(low).all() else f" and {share}interval"),
        "",
        title,
    )


def by_group(result: Any, canvas: Canvas) -> None:
    """A panel for each term, with each group's estimate."""
    table = {name: np.asarray(values) for name, values in result.columns().items()}
    by, terms = next(iter(table)), list(dict.fromkeys(table["term"].tolist()))
    terms = [term for term in terms if term != "Intercept"] or terms
    terms = terms[: 1 if canvas.given else 6]
    for ax, term in zip(canvas.panels(len(terms)), terms, strict=True):
        own = {name: values[table["term"] == term] for name, values in table.items()}
        if len(own[by]) > 20:
            histogram(ax, own["estimate"])
            annotate(ax, f"estimate of {term}", f"density over {by}")
            continue
        intervals(ax, own[by].tolist(), own["estimate"], own["low"], own["high"])
        annotate(ax, term, by)


def _bars(canvas: Canvas, names: Sequence[Any], series: Mapping[str, Any], axis: str) -> None:
    names = list(names)[:_MOST_SHOWN]
    ax, step = canvas.axes(height_for(len(names) * len(series)) + 0.4), 0.8 / len(series)
    for index, (label, values) in enumerate(series.items()):
        sizes = np.nan_to_num(np.array(values, dtype=float)[: len(names)], posinf=0.0)
        places = np.arange(len(names)) + step * (index - (len(series) - 1) / 2)
        ax.barh(
            places,
            sizes,
            step,
            color=COLOURS[index],
            label=plain(label) if len(series) > 1 else None,
        )
    ax.set_yticks(range(len(names)), list(map(plain, names)))
    ax.invert_yaxis()
    annotate(ax, axis, "")


def posterior(result: Any, canvas: Canvas) -> None:
    _bars(
        canvas, result.names, {"prior": result.prior, "posterior": result.posterior}, "probability"
    )


def term_tests(result: Any, canvas: Canvas) -> None:
    table = result.columns()
    tested = np.flatnonzero(~np.isnan(table["p_value"]))
    names = [f"{table['term'][row]} ({text.p_clause(table['p_value'][row])})" for row in tested]
    _bars(canvas, names, {"": np.array(table["statistic"])[tested]}, "test statistic")


def columns_described(result: Any, canvas: Canvas) -> None:
    table = result.columns()
    _bars(canvas, table["column"], {"present": table["n"], "missing": table["missing"]}, "rows")


def any_table(result: Any, canvas: Canvas) -> None:
    """Columns of text name the rows, and those of numbers are bars."""
    table = result.columns()
    series = {
        name: values for name, values in table.items() if np.asarray(values).dtype.kind in "fiu"
    }
    labels = [[f"{name} {one}" for one in table[name]] for name in table if name not in series]
    names = [", ".join(parts) for parts in zip(*labels, strict=True)]
    _bars(canvas, names, dict(list(series.items())[:3]), ", ".join(list(series)[:3]))
