"""Figures and marks that every plot shares. Nothing here touches Matplotlib's global state."""

import io
import math
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from hooke.errors import HookeError
from hooke.numeric.arrays import Array
from hooke.text import visible

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN = COLOURS[:3]
DASHES = ("-", "--", "-.", ":")
GREY = "#555555"
MOST_POINTS = 5_000  # more than this are binned
_BINS = 90
_CATCHING = threading.Lock()  # overlapping catch_warnings would leave the user's warnings muted
_DENSITY = LinearSegmentedColormap.from_list("density", ["#DDDDDD", "#333333"])


class NotebookFigure(Figure):
    """A figure that pyplot does not know of, and that a notebook shows all the same."""

    def _repr_png_(self) -> bytes:
        return image_of(self, "png")


def image_of(figure: Figure, form: str) -> bytes:
    stream = io.BytesIO()
    with _CATCHING, warnings.catch_warnings(record=True) as raised:
        warnings.filterwarnings("always", "Glyph")
        figure.savefig(stream, format=form, dpi=150)
    lacking = "The font lacks some letters. Name another in Matplotlib's rcParams['font.family']."
    said = (lacking if str(w.message).startswith("Glyph") else w.message for w in raised)
    for message in dict.fromkeys(said):  # not one for each letter
        warnings.warn(message, stacklevel=2)
    return stream.getvalue()


def plain(label: object) -> str:
    """Text that Matplotlib will neither typeset as mathematics nor leave out of a legend."""
    text = visible(str(label))
    text = text if len(text) <= 60 else text[:59] + "…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


class Canvas:
    """The user's axes, or a new figure with as many panels as a plot asks for."""

    def __init__(self, given: Axes | None, predictor: str | None) -> None:
        if not (given is None or isinstance(given, Axes)):
            raise HookeError(f"ax= takes one Matplotlib Axes, not a {type(given).__name__}.")
        self.given, self.predictor = given, predictor
        self.figure: Any = None if given is None else given.figure

    def panels(self, count: int, height: float = 4.2, share_y: bool = False) -> list[Axes]:
        if self.given is not None:
            if count > 1:
                raise HookeError(f"This plot has {count} panels. Leave out ax=, or pick one kind.")
            return [self.given]
        across = count if count <= 3 else 2 if count == 4 else 3
        down = math.ceil(count / across)
        size = (6.4, height) if count == 1 else (max(3.1 * across, 7.6), 3.0 * down + 0.2)
        self.figure = NotebookFigure(size, layout="constrained")
        axes: list[Axes] = []
        for index in range(count):
            shared = axes[0] if share_y and axes else None
            axes.append(self.figure.add_subplot(down, across, index + 1, sharey=shared))
            axes[-1].spines[["top", "right"]].set_visible(False)
        return axes

    def axes(self, height: float = 4.2) -> Axes:
        return self.panels(1, height)[0]


def annotate(ax: Axes, x: object, y: object, title: object = "") -> None:
    ax.set_xlabel(plain(x))
    ax.set_ylabel(plain(y))
    if title:
        ax.set_title(plain(title), loc="left", fontsize="medium")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small")


def guide(ax: Axes, *, x: float | None = None, y: float | None = None, label: str = "") -> None:
    """A dashed line across the plot."""
    style: dict[str, Any] = {
        "color": GREY,
        "linestyle": "--",
        "linewidth": 1,
        "label": label or None,
    }
    if x is not None and math.isfinite(x):
        ax.axvline(x, **style)
    if y is not None and math.isfinite(y):
        ax.axhline(y, **style)


def cloud(ax: Axes, x: Array, y: Array, colour: str = GREY) -> None:
    """Points, or where they are many, how many fall in each cell of a grid."""
    shown = np.isfinite(x) & np.isfinite(y)
    if not shown.all():
        x, y = x[shown], y[shown]
    if len(x) <= MOST_POINTS:
        size, alpha = (18, 0.75) if len(x) < 150 else (9, 0.5) if len(x) < 1000 else (4, 0.35)
        ax.scatter(x, y, s=size, color=colour, alpha=alpha, linewidths=0, rasterized=len(x) > 1000)
        return
    edges, cells = [], np.zeros(len(x), dtype=np.intp)
    for values in (y, x):
        low, width = values.min(), np.ptp(values) or 1.0
        edges.append(low + width * (np.arange(_BINS + 1) - 0.5) / (_BINS - 1))
        cells = cells * _BINS + ((values - low) * ((_BINS - 1) / width) + 0.5).astype(np.intp)
    counts = np.ma.masked_equal(np.bincount(cells, minlength=_BINS**2).reshape(_BINS, _BINS), 0)
    norm = LogNorm(1, max(int(counts.max()), 2))
    ax.pcolormesh(edges[1], edges[0], counts, cmap=_DENSITY, norm=norm, rasterized=True, zorder=0)


def binned_means(x: Array, y: Array, weights: Array | None = None, bins: int = 10) -> Array:
    """Rows of mean x, mean y and total weight, in bins with about equal numbers of rows."""
    cuts = np.unique(np.quantile(x[:: max(len(x) // 20_000, 1)], np.linspace(0, 1, bins + 1)[1:-1]))
    codes = np.searchsorted(cuts, x)
    weights = np.ones(len(x)) if weights is None else weights
    sums = np.array([np.bincount(codes, values * weights) for values in (x, y, 1.0)])
    sums = sums[:, sums[2] > 0]
    return np.vstack([sums[:2] / sums[2], sums[2]])


def band(
    ax: Axes, x: Any, low: Array, high: Array, colour: str, alpha: float, label: str = ""
) -> None:
    ax.fill_between(x, low, high, color=colour, alpha=alpha, linewidth=0, label=label or None)


def histogram(
    ax: Axes, values: Array, colour: str = BLUE, label: str = "", bins: Any = None
) -> None:
    """A density; whole numbers get a bar each."""
    values = values[np.isfinite(values)]
    if bins is None and len(values):
        low, high = np.quantile(values, [0.0005, 0.9995] if len(values) > 5000 else [0, 1])
        if high - low < 80 and np.all(values % 1 == 0):
            bins = np.arange(np.floor(low) - 0.5, high + 1)
        elif high > low:
            bins = np.linspace(low, high, int(np.clip(len(values) ** 0.5, 6, 60)) + 1)
    counts, edges = np.histogram(values, 1 if bins is None else bins)
    heights = counts / max(len(values), 1) / np.diff(edges)
    ax.stairs(heights, edges, fill=True, color=colour, alpha=0.45, label=label or None)


def intervals(ax: Axes, names: Sequence[str], value: Any, low: Any, high: Any) -> None:
    """A dot and a bar for each name, top to bottom. A bar with no end runs off the plot."""
    numbers = np.array([value, low, high], dtype=np.float64)
    finite = numbers[np.isfinite(numbers)]
    reach = (finite.min(), finite.max()) if len(finite) else (-1.0, 1.0)
    margin = 0.08 * (reach[1] - reach[0]) or 1.0
    dots, starts, ends = numbers.clip(reach[0] - margin, reach[1] + margin)
    places = np.arange(len(names))
    ax.hlines(places, starts, ends, color=BLUE, linewidth=2)
    for marker, which in (
        ("o", np.isfinite(numbers[0])),
        (">", numbers[0] == np.inf),
        ("<", numbers[0] == -np.inf),
    ):
        ax.plot(dots[which], places[which], marker, color=BLUE)
    ax.set_yticks(places, [plain(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)


def height_for(rows: int) -> float:
    return 1.3 + 0.3 * rows
