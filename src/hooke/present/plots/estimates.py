"""Estimates with their intervals."""

from typing import Any

import numpy as np

from hooke import text
from hooke.present.plots.canvas import Canvas, annotate, guide, height_for, intervals

_MOST_SHOWN = 40


def coefficients(result: Any, canvas: Canvas) -> None:
    table = result.columns()
    names, value = np.array(table["term"], dtype=object), np.asarray(table["estimate"], dtype=float)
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
        guide(ax, x=0)
    level = getattr(getattr(result, "recipe", result), "level", None)
    share = "" if level is None else f"{text.percent(level)} "
    annotate(ax, "estimate" if np.isnan(low).all() else f"estimate and {share}interval", "", title)
