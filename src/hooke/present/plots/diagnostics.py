"""A regression's residuals, and how well predicted chances discriminate and are calibrated."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from hooke.inference.fit import Columns, Fit
from hooke.inference.scores import binary_scores
from hooke.numeric.arrays import Array
from hooke.present.plots.canvas import BLUE, GREY, RED, Canvas, annotate, binned_means, cloud, guide
from hooke.present.plots.effects import response_label
from hooke.present.plots.points import collect, outcome_weights


def _rows(fit: Any) -> Columns:
    if hasattr(fit, "row_columns"):
        columns = collect(fit, fit.row_columns)
    else:
        columns = collect(fit, lambda rows: {"observed": rows.y, "fitted": fit.predict_rows(rows)})
        columns["residual"] = columns["observed"] - columns["fitted"]
    return columns


def _trend(ax: Axes, x: Array, y: Array) -> None:
    known = np.isfinite(x) & np.isfinite(y)
    if known.sum() >= 15:
        bins = int(np.clip(known.sum() ** 0.45, 4, 20))
        ax.plot(*binned_means(x[known], y[known], bins=bins)[:2], color=RED, linewidth=1.5)


def _against_fitted(ax: Axes, fit: Fit, rows: Columns) -> None:
    cloud(ax, rows["fitted"], rows["residual"])
    guide(ax, y=0)
    _trend(ax, rows["fitted"], rows["residual"])
    annotate(ax, f"fitted {response_label(fit)}", "residual", "Residuals: look for a curve")


def _quantiles(ax: Axes, fit: Fit, rows: Columns) -> None:
    quantile_plot(ax, rows["standardized"], special.ndtri)
    annotate(ax, "normal quantile", "standardized residual", "Quantiles: look for a line")


def quantile_plot(ax: Axes, values: Array, quantile: Any) -> None:
    """Of many values, all in the tails and an even share between."""
    values = np.sort(values[np.isfinite(values)])
    n = len(values)
    ranks = np.arange(n)
    if n > 900:
        tail = np.geomspace(1, n / 2, 450).astype(np.intp) - 1
        ranks = np.union1d(tail, n - 1 - tail)
    expected = quantile((ranks + 0.5) / n)
    cloud(ax, expected, values[ranks])
    if n:
        ax.plot(expected[[0, -1]], expected[[0, -1]], color=RED, linewidth=1.5)


def _scale(ax: Axes, fit: Fit, rows: Columns) -> None:
    size = np.sqrt(np.abs(rows["standardized"]))
    cloud(ax, rows["fitted"], size)
    _trend(ax, rows["fitted"], size)
    title = "Scale: look for a slope"
    annotate(ax, f"fitted {response_label(fit)}", "√|standardized residual|", title)


def _leverage(ax: Axes, fit: Fit, rows: Columns) -> None:
    x, y, cooks = rows["leverage"], rows["standardized"], np.nan_to_num(rows["cooks_distance"])
    cloud(ax, x, y)
    guide(ax, y=0)
    for row in np.argpartition(-cooks, min(2, len(x) - 1))[:3]:
        if cooks[row] > 0:
            ax.plot(x[row], y[row], "o", color=RED, markersize=4)
            place = {"xytext": (4, 2), "textcoords": "offset points", "fontsize": "small"}
            ax.annotate(str(rows["row"][row]), (x[row], y[row]), **place)  # type: ignore[arg-type]
    ax.locator_params(axis="x", nbins=5)
    annotate(ax, "leverage", "standardized residual", "Leverage: the most influential rows")


_PANELS = {
    "residuals": _against_fitted,
    "quantile": _quantiles,
    "scale": _scale,
    "leverage": _leverage,
}


def panel(*kinds: str) -> Any:
    def draw(fit: Fit, canvas: Canvas) -> None:
        axes, rows = canvas.panels(len(kinds)), _rows(fit)
        for ax, kind in zip(axes, kinds, strict=True):
            _PANELS[kind](ax, fit, rows)

    return draw


def own_outcomes(fit: Fit) -> tuple[Array, Array, Array]:
    def work(rows: Any) -> Columns:
        return {"y": rows.y, "chance": fit.predict_rows(rows), "weight": outcome_weights(rows)}

    observed, chance, weights = collect(fit, work).values()
    return observed, chance, weights


def held_out_outcomes(result: Any) -> tuple[Array, Array, Array]:
    held = ~np.isnan(result.predictions)
    return result.observed[held], result.predictions[held], result.weights[held]


def roc(ax: Axes, observed: Array, chance: Array, weights: Array, whose: str) -> None:
    order = np.argsort(-chance)
    ends = np.append(np.flatnonzero(np.diff(chance[order])), len(order) - 1)
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, 2000).astype(np.intp))]
    hits, alarms = (
        np.append(0, np.cumsum((weights * w)[order])[ends]) for w in (observed, 1 - observed)
    )
    auc = binary_scores(observed, chance, weights)["auc"]
    ax.plot(alarms / (alarms[-1] or 1), hits / (hits[-1] or 1), color=BLUE, label=f"AUC {auc:.3f}")
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="guessing")
    annotate(ax, "false positive rate", "true positive rate", f"ROC curve, {whose}")


def calibration(ax: Axes, observed: Array, chance: Array, weights: Array, whose: str) -> None:
    bins = int(np.clip(weights.sum() // 20, 3, 20))
    predicted, share, count = binned_means(chance, observed, weights, bins)
    margin = 1.96 * np.sqrt(predicted * (1 - predicted) / count)
    top = min(max(predicted.max(), share.max()) * 1.1, 1.0)
    ax.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=1, label="perfect")
    bars = [np.minimum(margin, share), np.minimum(margin, 1 - share)]
    ax.errorbar(predicted, share, bars, fmt="o", color=BLUE, label="bins, ± what chance allows")
    annotate(ax, "predicted chance", "observed share", f"Calibration, {whose}")
