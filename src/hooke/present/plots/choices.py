"""Choosing among models: candidates, paths, held-out predictions and comparisons."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from hooke import text
from hooke.errors import HookeError
from hooke.inference.estimate import critical_value
from hooke.inference.fit import Fit
from hooke.present.plots.canvas import (
    BLUE,
    COLOURS,
    DASHES,
    GREY,
    RED,
    Canvas,
    annotate,
    band,
    cloud,
    guide,
    height_for,
    intervals,
    plain,
)
from hooke.present.plots.effects import Scene, draw_data, response_label


def candidate_errors(result: Any, canvas: Canvas) -> None:
    table, ax = getattr(result, "candidates", result), canvas.axes()
    x, marker = table.values, "o" if len(table.values) <= 30 else ""
    for errors, colour, name in (
        (table.training, GREY, "training"),
        (table.held_out, BLUE, "held out, ± a standard error"),
    ):
        if np.isfinite(errors).any():
            ax.plot(x, errors, marker=marker, markersize=4, color=colour, label=name)
    both = np.concatenate([table.training, table.held_out])
    both = both[np.isfinite(both)]
    if len(both) and 0 < 30 * both.min() < both.max():
        ax.set_yscale("log")
    low = np.maximum(table.held_out - table.held_out_se, table.held_out / 3)
    band(ax, x, low, table.held_out + table.held_out_se, BLUE, 0.2)
    guide(ax, x=float(x[table.chosen]), label=f"chosen: {text.cell(x[table.chosen].item())}")
    if table.log_scale and x.min() > 0:
        ax.set_xscale("log")
    elif x.dtype.kind == "i":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    annotate(ax, table.name, table.loss.replace("_", " "), "Training against held-out error")


def path(fit: Any, canvas: Canvas) -> None:
    ax, standardized = canvas.axes(), (fit.path * fit.scales).T
    sizes = np.abs(standardized[:, fit.candidates.chosen]) + 1e-3 * np.abs(standardized).max(axis=1)
    order = [term for term in np.argsort(-sizes)[:200] if sizes[term] > 0]
    for rank, term in enumerate(order):
        style: dict[str, Any] = {"color": "#BBBBBB", "linewidth": 0.7, "zorder": 1}
        if rank < len(COLOURS):
            style = {"color": COLOURS[rank], "label": plain(fit.terms[term])}
        ax.plot(fit.penalties, standardized[term], marker="o" * (len(fit.penalties) < 5), **style)
    guide(ax, x=fit.penalty, label="chosen")
    if fit.penalties.min() > 0:
        ax.set_xscale("log")
    annotate(
        ax, "penalty", "coefficient for one standard deviation", "The path of the coefficients"
    )
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def overlaid(fits: Sequence[Fit], canvas: Canvas, names: Sequence[str] | None = None) -> None:
    """Several fits' curves, over the data of the first."""
    first = fits[0]
    shapes = {(fit.design.terms.response, fit.design.predictors) for fit in fits}
    if len(shapes) > 1 or len(first.design.predictors) != 1:
        raise HookeError(
            "Curves can be overlaid only if they share one response and one predictor."
        )
    ax, scene = canvas.axes(), Scene(first)
    (axis,) = scene.axes.values()
    points = scene.points([axis])
    draw_data(ax, first, axis, points)
    grid, limits = scene.grid(axis, points["x0"]), ax.get_ylim()
    for index, fit in enumerate(fits):
        name = names[index] if names else f"{fit.recipe.function}: {fit.formula}"
        fitted = fit.predict_rows(scene.rows(axis, grid, design=fit.design))
        style = {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}
        ax.plot(grid, fitted, label=plain(name), **style)  # type: ignore[arg-type]
    margin = (limits[1] - limits[0]) / 4  # a wild curve must not flatten the rest
    ax.set_ylim(
        max(ax.get_ylim()[0], limits[0] - margin), min(ax.get_ylim()[1], limits[1] + margin)
    )
    scene.finish(ax, axis)


def degrees(fit: Any, canvas: Canvas) -> None:
    tried, source = fit.candidates.values.tolist(), fit.data.verified_source()
    shown = sorted({min(tried, key=lambda degree: abs(degree - 1)), fit.degree, tried[-1]})
    fits = [replace(fit.recipe, degrees=(degree,)).fit(source, like=fit) for degree in shown]
    overlaid(fits, canvas, [f"degree {d}{' (chosen)' * (d == fit.degree)}" for d in shown])


def held_out(result: Any, canvas: Canvas) -> None:
    ax, name = canvas.axes(), response_label(result.fit)
    cloud(ax, result.predictions, result.observed)
    ends = np.nanmin(result.predictions), np.nanmax(result.predictions)
    ax.plot(ends, ends, color=RED, linewidth=1.5, label="perfect")
    annotate(ax, f"held-out prediction of {name}", f"observed {name}", result.method)


def fold_errors(result: Any, canvas: Canvas) -> None:
    ax, errors = canvas.axes(), result.fold_errors
    cloud(ax, np.arange(1.0, len(errors) + 1), errors, BLUE)
    guide(ax, y=result.scores[result.loss], label="pooled")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    annotate(ax, "fold", f"held-out {result.loss.replace('_', ' ')}", result.method)


def differences(result: Any, canvas: Canvas) -> None:
    """Each model against the best: pooled, and faintly within each fold."""
    table = result.columns()
    names, gaps = table["model"], np.array(table["difference"])
    margin = critical_value(result.level, result.scored.df) * np.array(
        table["difference_std_error"]
    )
    ax = canvas.axes(height_for(len(names)) + 0.6)
    errors = result.fold_errors[[list(result.names).index(name) for name in names], :100]
    for place, own in enumerate(errors - errors[0]):
        ax.plot(
            own,
            np.full(len(own), place + 0.22),
            "|",
            color=GREY,
            label=None if place else "single folds",
        )
    intervals(ax, names, gaps, gaps - margin, gaps + margin)
    guide(ax, x=0)
    loss = result.loss.replace("_", " ")
    annotate(ax, f"held-out {loss} less the best's, with {text.percent(result.level)} interval", "")


def importance(result: Any, canvas: Canvas) -> None:
    names, rise, error = (result.columns()[key][:40] for key in ("predictor", "rise", "std_error"))
    ax, margin = canvas.axes(height_for(len(names))), 2 * np.array(error)
    intervals(ax, names, rise, rise - margin, rise + margin)
    guide(ax, x=0)
    annotate(ax, f"rise in held-out {result.loss} without it, ± two standard errors", "")
