"""A kernel-weighted mean or line about each point, in one or two predictors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.inputs import Data, as_frame
from hooke.data.memory import beside
from hooke.data.source import Source
from hooke.errors import (
    DataError,
    FormulaError,
    HookeError,
    check_choice,
    check_count,
    check_fraction,
)
from hooke.formula.design import Design, Rows
from hooke.formula.model_data import ModelData
from hooke.formula.screening import Weighting
from hooke.inference.estimate import critical_value
from hooke.inference.fit import Columns, Fit, join_columns
from hooke.inference.result import Finding
from hooke.inference.tuned import Candidates, RowLosses, choose, method_of
from hooke.lazy import lazy
from hooke.models.local.base import (
    LocalFit,
    LocalRecipe,
    Sample,
    by_batches,
    features,
    fold_errors,
)
from hooke.numeric.arrays import Array
from hooke.numeric.threads import ordered_map

# Past so many rows they are pooled in cells, whose sides in widths are for one and two predictors.
_CHOOSING = 1_000, (1 / 8, 1 / 2)
_PREDICTING = 10_000, (1 / 32, 1 / 4)
_WIDEST, _STEP = 8.0, 2**0.5  # in standard deviations
_NOISE_PRIOR_ROWS = 2.0


def smooth(
    formula: str,
    data: Data,
    *,
    width: float | Sequence[float] | None = None,
    degree: int = 1,
    folds: Any = "loo",
    rule: str = "best",
    weights: str | None = None,
    freq: str | None = None,
    cluster: str | None = None,
    level: float = 0.95,
    seed: int = 0,
    progress: bool | None = None,
) -> "SmoothFit":
    """Fit a smooth curve or surface by local averaging, as in smooth("y ~ x", data).

    width: the Gaussian kernel's standard deviation, in the predictor's units, or a pair for two
        predictors. None chooses it by cross-validation.
    degree: 1 fits a line or plane about each point, and 0 a mean.
    folds: "loo", a count, a held-out fraction or a fold label for each row.
    rule: "best" takes the least held-out error; "one-se" the widest within a standard error.
    weights, freq: columns of relative precisions and of repeat counts.
    cluster: a column whose equal values share a fold.
    level: the band's confidence level.
    """
    recipe = SmoothRecipe(
        formula=formula,
        width=None if width is None else _check_width(width),
        degree=check_count("degree", degree, least=0, most=1),
        folds=beside(data, "folds=", folds),
        rule=rule,
        level=level,
        seed=seed,
        weighting=Weighting(weights, freq, cluster=cluster),
    )
    fit: SmoothFit = recipe.run(data, progress)
    return fit


def _check_width(width: Any) -> tuple[float, ...]:
    widths = list(width) if isinstance(width, list | tuple | np.ndarray) else [width]
    if not all(isinstance(one, Real) and 0 < float(one) < math.inf for one in widths):
        raise HookeError(f"width must be a number above zero for each predictor, not {width!r}.")
    return tuple(map(float, widths))


class _Smoother:
    """A sample at one width."""

    def __init__(self, sample: Sample, widths: Array, pooling: tuple[int, Sequence[float]]) -> None:
        from hooke.numeric.local_lines import Surface

        most, sides = pooling
        self.widths, self.centre = widths, np.average(sample.x, axis=0, weights=sample.counts)
        self.mean = float(np.average(sample.y, weights=sample.weights))
        points, cell = self._points(sample.x), None
        if len(points) > most:  # cells stay small beside the data too, however wide the kernel
            cell = min(sides[len(widths) - 1], float(points.std(axis=0).max()) / 6)
        self.surface: Surface = Surface(points, sample.y - self.mean, sample.weights, cell)

    def _points(self, x: Array) -> Array:
        points = np.zeros((len(x), 2))
        points[:, 2 - len(self.widths) :] = ((x - self.centre) / self.widths).clip(-1e100, 1e100)
        return points

    def at(self, x: Array, degree: int, spread: bool = False) -> tuple[Array, Array, Array]:
        points = self._points(x)
        found = by_batches(lambda s: self.surface.at(points[s], degree, spread), np.arange(len(x)))
        values, mass, variance = map(np.concatenate, zip(*found, strict=True))
        return values + self.mean, mass, variance

    def own_values(self, degree: int) -> Array:
        """(2, rows): the value at each row, with it and without it."""
        return np.array(self.surface.own_values(degree)) + self.mean


def _bounded(design: Design, values: Array) -> Array:
    """A line can leave the range of a probability."""
    return values if design.response_levels is None else values.clip(0.0, 1.0)


def _wilson(chance: Array, variance: Array, level: float) -> tuple[Array, Array]:
    """The centre and half-width of Wilson's interval, for a share of 1 / variance trials.

    Unlike one from the residuals, it does not vanish where all the near rows have one outcome.
    """
    pull = critical_value(level, math.inf) ** 2 * variance
    half = np.sqrt(pull * (chance * (1 - chance) + pull / 4))
    return (chance + pull / 2) / (1 + pull), half / (1 + pull)


def _usual_widths(sample: Sample, sds: Array) -> Array:
    """(candidates, predictors): from about the rows' spacing to nearly a straight line."""
    ordered = np.sort(sample.x / sds, axis=0)
    distinct = np.count_nonzero(np.diff(ordered, axis=0), axis=0) + 1
    middle = np.subtract(*np.quantile(ordered, [0.75, 0.25], axis=0))
    extent = float(np.where(middle > 0, middle, 1.0).min())
    narrowest = extent * 0.7 / min(len(ordered), distinct.prod(), 20_000) ** (1 / len(sds))
    steps = min(math.floor(math.log(_WIDEST / narrowest, _STEP) + 1e-6), 60)
    return np.outer(_WIDEST / _STEP ** np.arange(steps, -1, -1), sds)


@dataclass(frozen=True, kw_only=True)
class SmoothRecipe(LocalRecipe):
    function: ClassVar[str] = "smooth"

    width: tuple[float, ...] | None = None
    degree: int = 1

    def fit_data(self, data: ModelData, like: Fit | None) -> "SmoothFit":
        design, names = data.design, data.design.names[1:]
        if len(names) > 2 or design.levels != (None,) * len(names):
            raise FormulaError(
                "smooth takes one or two numeric predictors. For more, or for factors, use knn, "
                'or lm with splines, as in "y ~ ns(x, 5) + g".'
            )
        if len(design.response_levels or ()) > 2:
            raise DataError(
                "smooth takes numbers or two classes as the response. For more, use knn."
            )
        if self.width is not None and len(self.width) != len(names):
            raise HookeError(f"Give width one number for each predictor: {len(names)} in all.")
        rows = data.gather("smooth")
        sample = Sample.of(design, rows)
        scale = sample.scaling(design)[1]
        if not scale.all():
            raise DataError(f"{names[int(np.argmin(scale))]} is constant. Leave it out.")
        widths = _usual_widths(sample, 1 / scale) if self.width is None else np.array([self.width])
        if np.any(widths * scale < 1e-12):
            raise HookeError("The width is too small beside the predictor's spread. Widen it.")

        def own_losses(width: Array) -> tuple[Array, Array]:
            values = _Smoother(sample, width, _CHOOSING).own_values(self.degree)
            squares = (_bounded(design, values) - sample.y) ** 2
            return RowLosses.of(squares, sample.weights, sample.counts).pooled()

        def losses(training: Sample, held: Sample) -> Array:
            values = [_Smoother(training, w, _CHOOSING).at(held.x, self.degree)[0] for w in widths]
            return np.asarray((_bounded(design, np.array(values)) - held.y) ** 2 @ held.weights)

        chosen, method = 0, ""
        training = held_out = se = np.full(1, np.nan)
        if self.width is None:
            means, errors = np.array(list(ordered_map(own_losses, widths))).transpose(1, 2, 0)
            (training, held_out), se = means, errors[1]
            plan = self.plan(data, stratify=design.response_levels is not None)
            if not plan.one_out:
                held_out, se = fold_errors(sample, plan.of(rows), plan, losses)
            chosen = len(widths) - 1 - choose(held_out[::-1], se[::-1], self.rule)
            method = method_of(plan.about, self.rule)
        candidates = Candidates(
            name="width",
            values=widths[:, 0],
            training=training,
            held_out=held_out,
            held_out_se=se,
            chosen=chosen,
            method=method,
            extras={"second_width": widths[:, 1]} if len(names) > 1 else {},
            log_scale=True,
        )
        return SmoothFit(
            recipe=self,
            design=design,
            tally=data.tally,
            attached=data,
            candidates=candidates,
            sample=sample,
            widths=widths[chosen],
        )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SmoothFit(LocalFit):
    saved_as: ClassVar[str] = "smooth"
    title: ClassVar[str] = "Kernel smooth"

    recipe: SmoothRecipe
    widths: Array

    @property
    def width(self) -> Any:
        """The kernel's standard deviation in the predictor's units; a pair for two predictors."""
        return tuple(self.widths.tolist()) if len(self.widths) > 1 else float(self.widths[0])

    @lazy
    def _smoother(self) -> _Smoother:
        return _Smoother(self.sample, self.widths, _PREDICTING)

    def predict_rows(self, rows: Rows) -> Array:
        values = self._smoother.at(features(self.design, rows)[0], self.recipe.degree)[0]
        return _bounded(self.design, values)

    @lazy
    def _own_residuals(self) -> Array:
        return np.asarray(self.sample.y - self._smoother.own_values(self.recipe.degree))

    def left_out(self) -> Array | None:
        if self.candidates.method:
            return None
        return _bounded(self.design, self.sample.y - self._own_residuals[1])

    @lazy
    def _noise(self) -> _Smoother:
        """A smooth of r² / (1 - leverage), for one copy of a row of weight 1."""
        sample, (own, left_out) = self.sample, self._own_residuals
        # All of a row's copies left together, so one copy's leverage is a share of the row's.
        leverage = 1 - np.divide(own, left_out, out=np.ones(len(own)), where=left_out != 0)
        slack = (1 - leverage / sample.counts).clip(1e-12, 1.0)
        squares = own**2 / slack * sample.weights / sample.counts
        noise = replace(sample, y=squares, weights=sample.counts)
        return _Smoother(noise, self.widths, _CHOOSING)

    @lazy
    def _flattening(self) -> _Smoother:
        """A smooth of the residuals, which is about what the first smooth missed (twicing)."""
        residuals = replace(self.sample, y=self._own_residuals[0])
        return _Smoother(residuals, self.widths, _CHOOSING)

    def prediction_blocks(
        self, source: Source, kind: str | None, level: float | None
    ) -> Iterator[Columns]:
        weighting = self.design.weighting
        if kind == "none" or (kind is None and weighting.cluster is not None):
            return super().prediction_blocks(source, "none", level)
        if weighting.cluster is not None:
            raise HookeError(
                "A smooth's band assumes independent rows. With clusters, use lm with a spline, "
                'as in "y ~ ns(x, 5)".'
            )
        kinds = ("prediction", "mean") if self.classes is None else ("mean",)
        kind = check_choice("kind", kind or kinds[0], kinds)
        share = check_fraction("level", self.recipe.level if level is None else level)
        also = [weighting.weights] if kind == "prediction" and weighting.weights else []
        if also and not source.has(also[0]):
            raise DataError(f'The new data lacks {also[0]!r}. Add it, or ask for kind="mean".')
        smoother, noise, flattening = self._smoother, self._noise, self._flattening
        least, most = self.sample.x.min(axis=0), self.sample.x.max(axis=0)

        def work(rows: Rows) -> Columns:
            x = features(self.design, rows)[0]
            values, _, variance = smoother.at(x, self.recipe.degree, spread=True)
            local, mass, _ = noise.at(x, 0)
            # Where rows are few, the overall noise stands in for the local.
            df = mass + _NOISE_PRIOR_ROWS
            dispersion = (mass * local + _NOISE_PRIOR_ROWS * noise.mean) / df
            if kind == "prediction":
                precision = weighting.precision(rows.block)
                with np.errstate(divide="ignore"):
                    variance += 1.0 if precision is None else 1 / precision
            df = df.clip(max=max(self.tally.n - 2, 1))
            bias = flattening.at(x, self.recipe.degree)[0]
            margin = critical_value(share, df) * np.hypot(np.sqrt(dispersion * variance), bias)
            centre = values = _bounded(self.design, values)
            if self.classes is not None:
                centre, margin = _wilson(values, variance, share)
                margin = np.hypot(margin, bias)
            bounds = _bounded(self.design, np.array([values, centre - margin, centre + margin]))
            beyond = ((x < least) | (x > most)).any(axis=1) | (mass < 0.01)
            return dict(zip(("prediction", "low", "high"), bounds, strict=True)) | {
                "extrapolated": beyond
            }

        return self.over_rows(source, work, also)

    def predict_interval(
        self, new: Data = None, *, kind: str | None = None, level: float | None = None
    ) -> Any:
        """prediction, low, high and extrapolated, for each row of `new`.

        kind: "prediction" for a new row's own response, or "mean" for the pointwise band. The band
            follows the local noise, and widens where the smooth flattens a bend.
        """
        kind = kind or ("prediction" if self.classes is None else "mean")
        source = self.new_source(new)
        table = join_columns(list(self.prediction_blocks(source, kind, level)))
        return as_frame(table, self.flavor, source.index)

    def statistics(self) -> dict[str, Any]:
        mse = float(np.average(self._own_residuals[0] ** 2, weights=self.sample.weights))
        widths = dict(zip(("width", "second_width"), self.widths.tolist(), strict=False))
        return widths | self.fit_statistics(mse)

    def describe(self) -> Sequence[text.Grid | text.Lines]:
        table, names = self.candidates, self.design.names[1:]
        shape = "mean" if not self.recipe.degree else "line" if len(names) == 1 else "plane"
        widths = (f"{text.number(w)} in {name}" for w, name in zip(self.widths, names, strict=True))
        mse, r2 = (text.number(self.stats[name]) for name in ("mse", "r2"))
        lines = [
            f"A local {shape} with a Gaussian kernel of width {' and '.join(widths)}.",
            *table.about(),
            f"Training MSE {mse}, R-squared {r2}.",
            *self.about_classes(),
        ]
        return [*([table.grid()] if table.method else []), text.Lines(lines)]

    def find_faults(self) -> Sequence[Finding]:
        table = self.candidates
        if not table.method or table.chosen < len(table.values) - 1:
            return []
        simple = "straight line or plane" if self.recipe.degree else "constant"
        return [Finding("edge", f"The widest kernel was chosen: a {simple} fits as well.")]
