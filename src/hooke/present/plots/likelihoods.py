"""Fitted distributions, and likelihood curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hooke import text
from hooke.errors import HookeError
from hooke.inference.estimate import critical_value
from hooke.inference.profile import Profile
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
_REACH, _STEPS = 0.99, 16  # the interval that a profile spans, and the refits on each side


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
    wanted = np.isfinite(fit.coef)
    if canvas.predictor is not None:
        wanted &= np.array(fit.terms) == fit[canvas.predictor].name
    wanted &= np.cumsum(wanted) <= (_MOST_PROFILES if canvas.given is None else 1)
    if fit.covariance.meat_root is not None:
        raise HookeError('A profile rests on the model being right. Fit with se="classical".')
    found = zip(fit.terms, fit.profiles(wanted), strict=True)
    named = {term: one for term, one in found if one is not None and one.dispersion > 0}
    if not named:
        raise HookeError("This fit has no finite estimate to profile.")
    level = fit.recipe.level
    for ax, (term, profile) in zip(canvas.panels(len(named)), named.items(), strict=True):
        x, roots = _traced(profile, max(level, _REACH))
        ax.plot(x, -(roots**2) / 2, color=BLUE)
        cut = -(critical_value(level, profile.df) ** 2) / 2
        first = ax is ax.figure.axes[0] or canvas.given is not None
        guide(ax, y=cut, label=f"{text.percent(level)} interval" * first)
        ax.locator_params(axis="x", nbins=4)
        annotate(ax, term, "log-likelihood less its peak")


def _traced(profile: Profile, level: float) -> tuple[Array, Array]:
    """Values of the parameter, and the signed root of the likelihood ratio at each.

    That root is nearly straight, so it is what is interpolated.
    """
    estimate, reach = profile.estimate, critical_value(level, profile.df)
    x, roots = estimate + reach * profile.scale * np.array([-1, 1]), reach * np.array([-1, 1])
    if profile.departs(level):
        ends = np.array(profile.interval(level))
        away = np.where(np.isfinite(ends), ends - estimate, 3 * (x - estimate))
        outwards = np.outer(away, np.linspace(0, 1, _STEPS + 1) ** 2).ravel()
        roots = np.array([np.sign(step) * profile.root(estimate + step) for step in outwards])
        order = np.argsort(outwards)[np.isfinite(roots[np.argsort(outwards)])]
        x, roots = estimate + outwards[order], roots[order]
    grid = np.linspace(x[0], x[-1], 200)
    return grid, np.interp(grid, x, roots)
