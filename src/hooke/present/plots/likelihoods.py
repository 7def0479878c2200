"""Fitted distributions, and likelihood curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hooke import text
from hooke.errors import HookeError
from hooke.inference.estimate import critical_value
from hooke.models.likelihood.checks import life_table, observed_survival
from hooke.numeric.arrays import Array
from hooke.present.plots.canvas import (
    BLUE,
    COLOURS,
    DASHES,
    GREY,
    Canvas,
    annotate,
    guide,
    histogram,
    plain,
)
from hooke.present.plots.diagnostics import quantile_plot
from hooke.present.plots.points import collect

_MOST_PROFILES = 9
_LEVELS = (0.3, 0.6, 0.8, 0.95, 0.99)


def _values(fit: Any) -> Array:
    """With frequencies, as many as two million values in proportion."""

    def work(rows: Any) -> dict[str, Any]:
        return {"x": rows.y, "counts": np.ones(rows.size) if rows.counts is None else rows.counts}

    x, counts = collect(fit, work).values()
    return np.repeat(x, np.ceil(counts * min(2e6 / counts.sum(), 1.0)).astype(np.intp))


def density(result: Any, canvas: Canvas) -> None:
    """Censored values have no histogram, so they get the survival curve."""
    fits: Mapping[str, Any] = getattr(result, "fits", None) or {result.recipe.distribution: result}
    ax, first = canvas.axes(), next(iter(fits.values()))
    known = first.attached is not None
    values = _values(first) if known else first.quantile(np.array([0.002, 0.998]))
    low, high = np.quantile(values, [0.0005, 0.9995] if len(values) > 5000 else [0, 1])
    grid = (
        np.linspace(low, high, 400)
        if not first.is_discrete
        else np.unique(np.linspace(low, high, 200).round())
    )
    if known and first.n_censored:
        ax.step(
            grid,
            observed_survival(*life_table(first, grid)),
            where="post",
            color=GREY,
            label="data (Kaplan-Meier)",
        )
    elif known:
        histogram(ax, values, GREY, "data")
    for index, (name, fit) in enumerate(list(fits.items())[: len(COLOURS)]):
        with np.errstate(all="ignore"):
            heights = 1 - fit.cdf(grid) if first.n_censored else fit.density(grid)
        style: dict[str, Any] = {
            "color": COLOURS[index],
            "linestyle": DASHES[index % len(DASHES)],
            "markersize": 4,
        }
        ax.plot(grid, heights, marker="o" * first.is_discrete, label=plain(name), **style)
    height = (
        "share surviving" if first.n_censored else "probability" if first.is_discrete else "density"
    )
    annotate(ax, first.recipe.column, height)
    ax.set_ylim(bottom=0)


def quantiles(fit: Any, canvas: Canvas) -> None:
    ax = canvas.axes()
    quantile_plot(ax, _values(fit), fit.quantile)
    annotate(
        ax,
        f"quantile of the fitted {fit.recipe.distribution}",
        fit.recipe.column,
        "Quantiles: look for a line",
    )


def profiles(fit: Any, canvas: Canvas) -> None:
    """The log-likelihood along each parameter, with the others refitted."""
    terms = [j for j, value in enumerate(fit.coef) if np.isfinite(value)][:_MOST_PROFILES]
    if canvas.predictor is not None:
        terms = [fit.terms.index(fit[canvas.predictor].name)]
    if not terms:
        raise HookeError("This fit has no finite estimate to profile.")
    terms = terms[:1] if canvas.given is not None else terms
    own = hasattr(fit, "profile")
    levels = _LEVELS[-1:] if own else _LEVELS
    tables = [fit.columns(level, "profile") for level in levels]
    for ax, term in zip(canvas.panels(len(terms)), terms, strict=True):
        name, df = fit.terms[term], fit.classical.df[term]
        ends = np.array([[table[end][term] for table in tables] for end in ("low", "high")])
        if own:
            spare = fit.se[term] * 4 if np.isfinite(fit.se[term]) else abs(fit.coef[term]) or 1.0
            finite = np.where(
                np.isfinite(ends[:, 0]), ends[:, 0], fit.coef[term] + np.array([-spare, spare])
            )
            x = np.union1d(np.linspace(finite[0], finite[1], 24), [fit.coef[term]])
            drop = fit.profile(name, x)
            drop -= drop.max()
        else:
            x, drop = _through_ends(fit.coef[term], ends, critical_value(np.array(levels), df))  # type: ignore[arg-type]
        _draw_profile(ax, name, x, drop, fit.recipe.level, df)


def _through_ends(estimate: float, ends: Array, roots: Array) -> tuple[Array, Array]:
    """The signed root of the likelihood ratio is nearly straight, so it is what is interpolated."""
    x, signed = (
        np.concatenate([ends[0][::-1], [estimate], ends[1]]),
        np.concatenate([-roots[::-1], [0], roots]),
    )
    x, signed = x[np.isfinite(x)], signed[np.isfinite(x)]
    grid = np.linspace(x[0], x[-1], 200)
    return grid, -(np.interp(grid, x, signed) ** 2) / 2


def _draw_profile(ax: Axes, name: str, x: Array, drop: Array, level: float, df: float) -> None:
    ax.plot(x, drop, color=BLUE)
    guide(ax, y=-(critical_value(level, df) ** 2) / 2, label=f"{text.percent(level)} interval")
    ax.locator_params(axis="x", nbins=5)
    annotate(ax, name, "log-likelihood less its peak")
