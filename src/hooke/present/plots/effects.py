"""The data with the fitted curve, and each predictor's effect."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

from hooke import text
from hooke.data.columns import Block, Column, Labels, as_labels
from hooke.data.memory import from_mapping
from hooke.errors import HookeError, suggestion
from hooke.formula.design import Design, Rows
from hooke.formula.factors import factor_call
from hooke.formula.layout import label
from hooke.formula.tree import names_in
from hooke.inference.checks.predictors import sample_rows
from hooke.inference.fit import Columns, Fit, join_columns
from hooke.numeric.arrays import Array
from hooke.present.plots.canvas import (
    BLUE,
    COLOURS,
    MOST_POINTS,
    Canvas,
    annotate,
    band,
    binned_means,
    cloud,
    plain,
)
from hooke.present.plots.points import collect, is_binary, outcome_weights

_MOST_PANELS, _MOST_LEVELS, _GRID = 9, 30, 300


@dataclass(frozen=True)
class Axis:
    """A column of the data as an axis: numbers as they are, or levels at 0, 1, 2 and so on."""

    name: str
    sample: Column
    levels: tuple[str, ...] | None
    examples: np.ndarray  # a row of the sample for each level

    def places(self, column: Column) -> Array:
        if self.levels is None:
            return np.asarray(column, dtype=np.float64)
        labels = as_labels(column)
        place = {level: index for index, level in enumerate(self.levels)}
        return np.array([place.get(level, np.nan) for level in labels.levels], float)[labels.codes]


class Scene:
    """A fit along each of its predictors, with the others at their typical values."""

    def __init__(self, fit: Fit) -> None:
        self.fit, design, block = fit, fit.design, sample_rows(fit).block
        orders = {}  # of the columns that are factors as they stand
        for node, known in zip(design.terms.variables, design.levels, strict=True):
            bare = node if (asked := factor_call(node)) is None else asked.operand
            if known and bare.op == "name":
                orders[str(bare.value)] = known
        self.axes: dict[str, Axis] = {}
        self.typical: dict[str, int] = {}
        for name in design.predictors:
            column = block.columns[name]
            if name in orders or isinstance(column, Labels):
                labels = as_labels(column)
                codes, firsts, counts = np.unique(
                    labels.codes, return_index=True, return_counts=True
                )
                first = dict(zip((labels.levels[code] for code in codes), firsts, strict=True))
                levels = tuple(level for level in orders.get(name, first) if level in first)[
                    :_MOST_LEVELS
                ]
                self.axes[name] = Axis(
                    name, column, levels, np.array([first[one] for one in levels])
                )
                self.typical[name] = int(firsts[np.argmax(counts)])
            else:
                self.typical[name] = int(np.argsort(column)[len(column) // 2])
                self.axes[name] = Axis(name, column, None, np.empty(0))

    def rows(
        self,
        axis: Axis,
        grid: Array,
        held: dict[str, int] | None = None,
        design: Design | None = None,
    ) -> Rows:
        chosen = self.typical | (held or {})
        columns = {n: a.sample[np.full(len(grid), chosen[n])] for n, a in self.axes.items()}
        columns[axis.name] = grid if axis.levels is None else axis.sample[axis.examples]
        return (design or self.fit.design).encode(Block(columns, range(len(grid))), response=False)

    def grid(self, axis: Axis, places: Array) -> Array:
        if axis.levels is None:
            return np.linspace(places.min(), places.max(), _GRID)
        return np.arange(len(axis.levels), dtype=np.float64)

    def reach(self, axis: Axis) -> float:
        grid = self.grid(axis, axis.places(axis.sample))
        return float(np.ptp(self.fit.predict_rows(self.rows(axis, grid))))

    def curve(self, rows: Rows, kind: str) -> tuple[Array, Array, Array] | None:
        fit: Any = self.fit
        if not hasattr(fit, "bounds"):
            if kind != "mean" or fit.saved_as != "smooth" or fit.design.weighting.cluster:
                return None
            table = join_columns(
                list(fit.prediction_blocks(from_mapping(rows.block.columns), kind, None))
            )
            return table["prediction"], table["low"], table["high"]
        if kind == "prediction" and (fit.usual_interval() != kind or fit.noise_columns()):
            return None
        if fit.is_linear and fit.inestimable(rows).any():  # an aliased column was held still
            return None
        found: tuple[Array, Array, Array] = fit.bounds(
            rows, fit.gradient(rows), kind, fit.recipe.level
        )
        return found

    def points(self, axes: list[Axis]) -> Columns:
        fit, known = self.fit, self.fit.design.weighting.sigma is not None

        def work(rows: Rows) -> Columns:
            columns = {f"x{i}": a.places(rows.block.columns[a.name]) for i, a in enumerate(axes)}
            if known and rows.precision is not None:
                columns["sigma"] = rows.precision**-0.5
            if len(axes) < len(self.axes) or len(axes) > 1:
                columns["residual"] = rows.y - fit.predict_rows(rows)
            return columns | {"y": rows.y, "weight": outcome_weights(rows)}

        return collect(fit, work)

    def finish(self, ax: Axes, axis: Axis, title: str = "") -> None:
        design = self.fit.design
        if axis.levels is not None:
            crowded = sum(map(len, axis.levels)) > 28
            turned: dict[str, Any] = (
                {"rotation": 40, "ha": "right", "fontsize": "small"} if crowded else {}
            )
            ax.set_xticks(range(len(axis.levels)), list(map(plain, axis.levels)), **turned)
            ax.set_xlim(-0.5, len(axis.levels) - 0.5)
        elif axis.name in design.dates and date2num(np.datetime64("1970-01-01")) == 0:  # type: ignore[no-untyped-call]
            locator = AutoDateLocator(maxticks=6, minticks=3)  # type: ignore[no-untyped-call]
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        elif ax.get_xscale() == "linear":
            ax.locator_params(axis="x", nbins=5)
        annotate(ax, axis.name, response_label(self.fit), title)


def response_label(fit: Fit) -> str:
    node, levels = fit.design.terms.response, fit.design.response_levels
    name = "" if node is None else label(node)
    if not is_binary(fit):
        return name
    return f"chance that {name} is {levels[-1]}" if levels else f"chance of {name}"


def _jittered(axis: Axis, places: Array) -> Array:
    if axis.levels is None:
        return places
    return np.asarray(places + 0.4 * (np.arange(len(places)) * 0.6180339887 % 1 - 0.5))


def _draw_fit(
    ax: Axes,
    scene: Scene,
    axis: Axis,
    grid: Array,
    rows: Rows,
    colour: str = BLUE,
    name: str = "",
    keyed: bool = False,
) -> Array:
    fitted, share = scene.fit.predict_rows(rows), text.percent(scene.fit.recipe.level)
    mean = scene.curve(rows, "mean")
    if axis.levels is not None:
        ax.plot(grid, fitted, "o", color=colour, markersize=7, zorder=4)
        if mean is not None:
            ax.vlines(grid, mean[1], mean[2], color=colour, linewidth=2.5, zorder=4)
        return fitted
    ax.plot(grid, fitted, color=colour, linewidth=2, label=plain(name) if name else None)
    if mean is not None:
        band(ax, grid, mean[1], mean[2], colour, 0.25, f"{share} interval of the mean" * keyed)
    if keyed and (new := scene.curve(rows, "prediction")) is not None:
        band(ax, grid, new[1], new[2], colour, 0.09, f"{share} interval of a new row")
    return fitted


def draw_data(ax: Axes, fit: Fit, axis: Axis, points: Columns, colour: str | None = None) -> None:
    x, y = points["x0"], points["y"]
    style: dict[str, Any] = {} if colour is None else {"colour": colour}
    if is_binary(fit) and len(x) > 50 and np.isin(y, (0, 1)).all():
        known = np.isfinite(x)
        centres, shares, _ = binned_means(x[known], y[known], points["weight"][known], 15)
        label = None if colour else "observed share, in bins"
        ax.plot(centres, shares, "o", color=colour or "black", markersize=4, label=label)
    elif "sigma" in points and len(x) <= MOST_POINTS // 10:
        ax.errorbar(
            x, y, points["sigma"], fmt="o", color=colour or "black", markersize=3, linewidth=1
        )
    else:
        cloud(ax, _jittered(axis, x), y, **style)


def _least_of_decades(x: Array) -> float:
    """The least value above zero, if most would be crowded beside it, as doses are; else 0."""
    positive = x[x > 0]
    if x.min() < 0 or not 0 < len(positive) <= MOST_POINTS:
        return 0.0
    return float(positive.min()) if np.median(positive) < positive.max() / 30 else 0.0


def fitted_curve(fit: Fit, canvas: Canvas) -> None:
    """One predictor, or one and a factor; with more, each one's effect."""
    scene = Scene(fit)
    axes = sorted(scene.axes.values(), key=lambda axis: axis.levels is not None)
    grouped = (
        len(axes) == 2 and not axes[0].levels and 0 < len(axes[1].levels or ()) <= len(COLOURS)
    )
    if canvas.predictor is not None or not (len(axes) == 1 or grouped):
        effects(fit, canvas, scene)
        return
    ax, axis, points = canvas.axes(), axes[0], scene.points(axes)
    if not grouped:
        grid = scene.grid(axis, points["x0"])
        if fit.recipe.function == "curve" and (least := _least_of_decades(points["x0"])):
            grid = np.geomspace(least, grid[-1], _GRID)
            if points["x0"].min() == 0:
                grid = np.append(np.linspace(0, least, 20, endpoint=False), grid)
            ax.set_xscale("symlog", linthresh=least)
        draw_data(ax, fit, axis, points)
        _draw_fit(ax, scene, axis, grid, scene.rows(axis, grid), keyed=True)
    else:
        many = len(points["y"]) > MOST_POINTS and not is_binary(fit)
        if many:
            draw_data(ax, fit, axis, points)
        for index, level in enumerate(axes[1].levels or ()):
            own = {name: values[points["x1"] == index] for name, values in points.items()}
            if not many:
                draw_data(ax, fit, axis, own, COLOURS[index])
            grid = scene.grid(axis, own["x0"] if len(own["y"]) else points["x0"])
            rows = scene.rows(axis, grid, {axes[1].name: axes[1].examples[index]})
            _draw_fit(ax, scene, axis, grid, rows, COLOURS[index], f"{axes[1].name} = {level}")
    scene.finish(ax, axis, fit.formula)


def _with_an_estimate(fit: Any) -> tuple[str, ...]:
    """The predictors, less those that are only an offset or only in aliased terms."""
    design: Design = fit.design
    if not getattr(fit, "is_linear", False):
        return design.predictors
    terms = (design.terms.terms[t] for t in set(design.layout.term_of[fit.basis.kept]) if t >= 0)
    return names_in(*(design.terms.variables[variable] for term in terms for variable in term))


def effects(fit: Fit, canvas: Canvas, scene: Scene | None = None) -> None:
    """The dots are partial residuals: the curve at a row's value, plus its residual."""
    scene = scene or Scene(fit)
    if not scene.axes:
        raise HookeError('This model has no predictor to plot against. Use kind="coefficients".')
    axes = list(scene.axes.values())
    if (asked := canvas.predictor) is not None:
        if asked not in scene.axes:
            raise HookeError(f"The fit has no predictor {asked!r}. {suggestion(asked, scene.axes)}")
        axes = [scene.axes[asked]]
    else:
        estimated = _with_an_estimate(fit)
        axes = [axis for axis in axes if axis.name in estimated] or axes
    most = _MOST_PANELS if canvas.given is None else 1
    if len(axes) > most:
        axes = sorted(axes[:200], key=scene.reach, reverse=True)[:most]
    points = scene.points(axes)
    additive = getattr(fit.recipe, "family", "gaussian") == "gaussian" and not is_binary(fit)
    panels = canvas.panels(len(axes), share_y=True)
    for index, (ax, axis) in enumerate(zip(panels, axes, strict=True)):
        places = points[f"x{index}"]
        grid = scene.grid(axis, places)
        fitted = _draw_fit(ax, scene, axis, grid, scene.rows(axis, grid))
        if "residual" not in points:
            draw_data(ax, fit, axis, points)
        elif additive:
            step = (grid[-1] - grid[0]) / max(len(grid) - 1, 1) or 1.0
            nearest = np.nan_to_num((places - grid[0]) / step + 0.5).astype(np.intp)
            cloud(ax, _jittered(axis, places), fitted[nearest] + points["residual"])
        scene.finish(ax, axis)
        if not ax.get_subplotspec().is_first_col() and canvas.given is None:  # type: ignore[union-attr]
            ax.set_ylabel("")
    if canvas.given is None and len(scene.axes) > 1:
        which = (
            "Each predictor"
            if len(axes) == len(scene.axes)
            else f"{len(axes)} of {len(scene.axes)} predictors"
        )
        canvas.figure.suptitle(
            f"{which}, with the others held at typical values", fontsize="medium"
        )
