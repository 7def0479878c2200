"""Distributions of statistics: resampled, under a hypothesis, or in a study."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hooke import text
from hooke.errors import HookeError
from hooke.numeric.arrays import Array, Mask
from hooke.present.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    Canvas,
    annotate,
    band,
    guide,
    histogram,
    plain,
)

_MOST_PANELS = 9


def replicates(result: Any, canvas: Canvas) -> None:
    table, draws = result.columns(), result.replicates.reshape(len(result.replicates), -1).T
    terms = [j for j, own in enumerate(draws) if np.isfinite(own).any()]
    if canvas.predictor is not None:
        terms = [result.terms.index(result[canvas.predictor].name)]
    elif len(terms) > (most := _MOST_PANELS if canvas.given is None else 1):
        terms = [j for j in terms if result.terms[j] != "Intercept"][:most]
    for ax, term in zip(canvas.panels(len(terms)), terms, strict=True):
        histogram(ax, draws[term])
        keyed = term == terms[0]
        if np.isfinite(table["estimate"][term]):
            ax.axvline(table["estimate"][term], color=RED, label="estimate" if keyed else None)
        guide(ax, x=table["low"][term], label=f"{text.percent(result.level)} interval" * keyed)
        guide(ax, x=table["high"][term])
        ax.locator_params(axis="x", nbins=4)
        annotate(ax, result.terms[term], "density of replicates" * keyed)


def _law(
    ax: Axes,
    x: Array,
    heights: Array,
    continuous: bool,
    colour: str,
    name: str,
    shaded: Mask,
    shade: str,
) -> None:
    if continuous or len(x) > 150:
        ax.plot(x, heights, color=colour, label=name)
        ax.fill_between(
            x,
            heights,
            where=shaded.tolist(),
            color=colour,
            alpha=0.35,
            linewidth=0,
            label=shade or None,
        )
        return
    ax.plot(x, heights, "o-", color=colour, markersize=3, linewidth=0.8, label=name)
    width = 0.8 * np.diff(x).min(initial=np.ptp(x) or 1.0)
    if shaded.any():
        ax.bar(x[shaded], heights[shaded], width, color=colour, alpha=0.35, label=shade or None)


def under_null(test: Any, canvas: Canvas) -> None:
    null = test.null_distribution
    if null is None:
        raise HookeError('This test keeps no null distribution. Use kind="estimate".')
    ax, name = canvas.axes(), "if the null hypothesis holds"
    if null.heights is None:
        histogram(ax, null.values, label=name)
    else:
        _law(
            ax,
            null.values,
            null.heights,
            null.continuous,
            BLUE,
            name,
            np.zeros(len(null.values), bool),
            "",
        )
    if np.isfinite(test.statistic):
        ax.axvline(test.statistic, color=RED, label=f"observed ({text.p_clause(test.p_value)})")
    ax.set_ylim(bottom=0)
    height = "density" if null.heights is None or null.continuous else "probability"
    annotate(ax, test.statistic_name, height, test.method)


def hypotheses(result: Any, canvas: Canvas) -> None:
    rule, ax = getattr(result, "rule", result), canvas.axes()
    x, h0, h1, continuous = rule.densities
    rejects = x >= rule.cutoff if rule.rejects_above else x <= rule.cutoff
    _law(ax, x, h0, continuous, BLUE, "under h0", rejects, f"alpha = {text.number(rule.alpha, 3)}")
    _law(ax, x, h1, continuous, RED, "under h1", ~rejects, f"beta = {text.number(rule.beta, 3)}")
    guide(ax, x=rule.cutoff)
    if rule is not result and np.isfinite(result.statistic):
        ax.axvline(result.statistic, color="black", label="observed")
    ax.set_ylim(bottom=0)
    annotate(
        ax,
        rule.statistic_name,
        "density" if continuous else "probability",
        f"Reject h0 when {rule.region}",
    )


def trade_off(rule: Any, canvas: Canvas) -> None:
    ax = canvas.axes()
    ax.plot(rule.trade_off.alpha, rule.trade_off.beta, color=BLUE)
    ax.plot(rule.alpha, rule.beta, "o", color=RED, label="this rule")
    annotate(
        ax,
        "alpha: a true h0 is rejected",
        "beta: a false h0 is kept",
        f"Every threshold, at n = {rule.n:,}",
    )


def power_curve(result: Any, canvas: Canvas) -> None:
    ax = canvas.axes()
    ax.plot(*result.curve, color=BLUE)
    ax.plot(
        result.n, result.power, "o", color=RED, label=f"n = {result.n:,}, power {result.power:.3f}"
    )
    guide(ax, y=result.target)
    ax.set_ylim(0, 1.02)
    annotate(ax, "n", "power", f"Effect {text.number(result.effect)}, alpha {result.alpha:g}")


def convergence(result: Any, canvas: Canvas) -> None:
    ax, running = canvas.axes(), result.running
    ax.plot(running.n, running.value, color=BLUE, label="estimate")
    band(
        ax,
        running.n,
        running.low,
        running.high,
        BLUE,
        0.2,
        f"{text.percent(result.level)} interval",
    )
    guide(ax, y=result.value)
    ax.set_xscale("log")
    annotate(ax, "draws", result.name)


def estimators(study: Any, canvas: Canvas) -> None:
    """A panel for each quantity, with its estimators overlaid."""
    targets = list(dict.fromkeys(study.targets.values()))[: 1 if canvas.given else _MOST_PANELS]
    for ax, target in zip(canvas.panels(len(targets)), targets, strict=True):
        names = [name for name, own in study.targets.items() if own == target][: len(COLOURS)]
        pooled = np.concatenate([study.estimates[name] for name in names])
        ends = np.quantile(pooled[np.isfinite(pooled)], [0.002, 0.998])
        bins = np.linspace(ends[0], ends[1], 46) if ends[1] > ends[0] else None
        for name, colour in zip(names, COLOURS, strict=False):
            histogram(ax, study.estimates[name], colour, plain(name), bins)
        guide(ax, x=study.truths[names[0]], label="truth")
        annotate(ax, f"estimate of {target}", "density", f"{study.runs:,} samples of {study.n:,}")


def coverage(study: Any, canvas: Canvas) -> None:
    if not study.intervals:
        raise HookeError("These estimators gave no intervals.")
    ax, (name, ends) = canvas.axes(), next(iter(study.intervals.items()))
    holds = (ends[:, 0] <= study.truths[name]) & (study.truths[name] <= ends[:, 1])
    for which, colour, label in ((holds, BLUE, "holds the truth"), (~holds, RED, "misses")):
        runs = np.flatnonzero(which[:100])
        ax.vlines(runs + 1, *ends[runs].T, color=colour, linewidth=1.5, label=label)
    guide(ax, y=study.truths[name])
    annotate(ax, "sample", name, f"{holds.mean():.1%} of {len(ends):,} intervals hold the truth")


def error_parts(study: Any, canvas: Canvas) -> None:
    names = list(study.means)
    ax, start = canvas.axes(2.0 + 0.35 * len(names)), np.zeros(len(names))
    parts = {
        "irreducible noise": (np.full(len(names), study.noise), GREY),
        "squared bias": (np.array(study.columns()["bias_squared"]), RED),
        "variance": (np.array([study.variances[name].mean() for name in names]), BLUE),
    }
    for label, (sizes, colour) in parts.items():
        ax.barh(range(len(names)), sizes, left=start, color=colour, label=label)
        start = start + sizes
    ax.set_yticks(range(len(names)), list(map(plain, names)))
    ax.invert_yaxis()
    ax.set_xlim(right=1.45 * np.nanmax(start))
    annotate(ax, "expected squared prediction error", "")
