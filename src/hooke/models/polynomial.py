"""A polynomial in one predictor, with its degree chosen by cross-validation.

The fit is made on a Newton basis whose nodes are rows of the data. One triangular factor of those
columns and the response then holds the fit of every degree.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.inputs import Data
from hooke.data.memory import beside
from hooke.errors import DataError, FormulaError
from hooke.formula.design import Rows
from hooke.formula.grammar import parse_expression
from hooke.formula.model_data import ModelData
from hooke.formula.screening import Weighting
from hooke.formula.transforms import MAX_DEGREE
from hooke.inference.fit import Fit
from hooke.inference.folds import FoldOption, Folds
from hooke.inference.result import Finding
from hooke.inference.tuned import (
    NO_ERRORS,
    Candidates,
    RowLosses,
    TunedCoefFit,
    TunedRecipe,
    check_candidates,
    choose,
    method_of,
    pooled,
)
from hooke.models.linear import LinearRecipe, require_numeric_response
from hooke.numeric.arrays import EPSILON, Array

_USUAL_DEGREES = tuple(range(11))
_LEAST_PIVOT = 1e-9  # a column with less than this share of its own is lost to rounding
_LEAST_SLACK = 1e-12  # 1 - leverage, below which a row's held-out error has no digits left
_PRINTED_DIGITS = 7


def polynomial(
    formula: str,
    data: Data,
    *,
    degrees: int | Iterable[int] = 10,
    folds: Any = "loo",
    rule: str = "one-se",
    weights: str | None = None,
    freq: str | None = None,
    cluster: str | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> "PolynomialFit":
    """Fit a polynomial in one predictor and choose its degree, as in polynomial("y ~ x", data).

    degrees: the highest degree to try, or the degrees themselves; [3] fixes a cubic.
    folds: "loo", a count, a held-out fraction or a fold label for each row.
    rule: "one-se" takes the lowest degree within a standard error of the least held-out error;
        "best" takes the least.
    weights, freq: columns of relative precisions and of repeat counts.
    cluster: a column whose equal values share a fold.
    """
    tried = check_candidates("degrees", degrees, 0, MAX_DEGREE)
    recipe = PolynomialRecipe(
        formula=formula,
        degrees=tried if isinstance(degrees, Iterable) else tuple(range(tried[0] + 1)),
        folds=beside(data, "folds=", folds),
        rule=rule,
        seed=seed,
        weighting=Weighting(weights, freq, cluster=cluster),
    )
    fit: PolynomialFit = recipe.run(data, progress)
    return fit


@dataclass(frozen=True, eq=False)
class _Basis:
    """p[k + 1] = p[k] (x - nodes[k]) / scales[k], in the shifted predictor.

    Each node is the row at which p[k] is largest (Leja's order), so no column exceeds 1 by much.
    A three-term recurrence would lose every digit at a row that lies far from the rest.
    """

    nodes: Array
    scales: Array  # one fewer than the nodes: the degree

    @classmethod
    def of(cls, x: Array, degree: int, shift: float) -> "_Basis":
        """Of a lower degree if x has too few values that differ by more than rounding."""
        nodes, scales, sizes = [x[np.argmax(np.abs(x))]], [], np.ones(len(x))
        for _ in range(degree):
            gaps = np.abs(x - nodes[-1])
            gaps[gaps <= 4 * EPSILON * (abs(nodes[-1]) + abs(shift))] = 0.0
            sizes *= gaps
            if not sizes[largest := np.argmax(sizes)]:
                break
            nodes.append(x[largest])
            scales.append(sizes[largest])
            sizes /= scales[-1]
        return cls(np.array(nodes), np.array(scales))

    @classmethod
    def learn(cls, data: ModelData, degree: int) -> "_Basis":
        shift = data.design.shift[1]
        return data.reduce(
            lambda rows: cls.of(rows.x.dense[1], degree, shift),
            lambda left, right: cls.of(np.append(left.nodes, right.nodes), degree, shift),
        )

    @property
    def width(self) -> int:
        """About how many values a pass holds for each row."""
        return 3 * (len(self.nodes) + 1)

    def to_degree(self, degree: int) -> "_Basis":
        return _Basis(self.nodes[: degree + 1], self.scales[:degree])

    def columns(self, rows: Rows) -> Array:
        """(degree + 2, rows): the polynomials, then the shifted response."""
        columns = np.empty((len(self.nodes) + 1, rows.size))
        columns[0], x, columns[-1] = rows.xy.dense
        for k, scale in enumerate(self.scales):
            np.multiply(columns[k], (x - self.nodes[k]) / scale, out=columns[k + 1])
        return columns

    def powers(self, shift: float) -> Array:
        """Row k holds polynomial k's coefficients in powers of the user's predictor."""
        table = np.eye(len(self.nodes))
        for k, scale in enumerate(self.scales):
            table[k + 1] = (np.roll(table[k], 1) - (shift + self.nodes[k]) * table[k]) / scale
        return table


def _triangle(*pieces: Array) -> Array:
    """The square R of the rows in `pieces`."""
    width = pieces[0].shape[1]
    factor = np.linalg.qr(np.vstack(pieces) if pieces[1:] else pieces[0], mode="r")
    return np.vstack([factor, np.zeros((width - len(factor), width))])


def _rooted(basis: _Basis, rows: Rows) -> Array:
    columns = basis.columns(rows)
    return (columns if rows.weights is None else columns * np.sqrt(rows.weights)).T


def _inverse(factor: Array) -> Array:
    """R⁻¹ of the leading columns that rounding leaves independent."""
    factor = factor[:-1, :-1]
    sound = np.abs(factor.diagonal()) > _LEAST_PIVOT * np.linalg.norm(factor, axis=0)
    size = int(np.logical_and.accumulate(sound).sum())
    return np.linalg.inv(factor[:size, :size]).astype(np.float64)


def _solutions(factor: Array) -> Array:
    """Column d holds the fit of degree d on the basis; NaN if these rows cannot settle it."""
    inverse, coef = _inverse(factor), np.zeros((len(factor) - 1,) * 2)
    size = len(inverse)
    coef[:size, :size] = np.cumsum(inverse * factor[:size, -1], axis=1)
    coef[:, size:] = np.nan
    return coef


def _left_out_errors(data: ModelData, basis: _Basis, factor: Array) -> tuple[Array, Array]:
    """A row's held-out residual is its own over 1 - leverage."""
    inverse = _inverse(factor)

    def work(rows: Rows) -> RowLosses:
        columns = basis.columns(rows)
        whitened = np.dot(inverse.T, columns[: len(inverse)])
        residuals, slack = columns[-1], np.ones(rows.size)
        losses = np.full((len(columns) - 1, rows.size), np.nan)
        for degree, column in enumerate(whitened):
            residuals = residuals - column * factor[degree, -1]
            slack -= column**2 if rows.weights is None else column**2 * rows.weights
            if slack.min() < _LEAST_SLACK:
                break
            losses[degree] = (residuals / slack) ** 2
        return RowLosses.of(losses, rows.weights, rows.counts)

    return data.reduce(work, width=basis.width).pooled()


def _fold_errors(data: ModelData, basis: _Basis, plan: Folds) -> tuple[Array, Array]:
    def work(rows: Rows) -> dict[int, Array]:
        rooted = _rooted(basis, rows)
        return {part: _triangle(rooted[places]) for part, places in plan.members(rows)}

    def merge(left: dict[int, Array], right: dict[int, Array]) -> dict[int, Array]:
        return left | {p: _triangle(left[p], r) if p in left else r for p, r in right.items()}

    factors = plan.over(data).reduce(work, merge, width=basis.width)
    stacked = np.array([factors[part] for part in range(plan.parts)])
    losses = []
    for fold in range(plan.count):
        coef = _solutions(_triangle(*stacked[plan.trains(fold, np.arange(plan.parts))]))
        losses.append(np.sum((stacked[fold, :, :-1] @ coef - stacked[fold, :, -1:]) ** 2, axis=0))
    return pooled(np.array(losses), stacked[: plan.count, 0, 0] ** 2)


@dataclass(frozen=True, kw_only=True)
class PolynomialRecipe(TunedRecipe):
    function: ClassVar[str] = "polynomial"

    degrees: tuple[int, ...] = _USUAL_DEGREES
    folds: FoldOption = "loo"
    rule: str = "one-se"

    def fit_data(self, data: ModelData, like: Fit | None) -> "PolynomialFit":
        design = data.design
        require_numeric_response(design)
        if len(design.names) != 2 or not design.terms.intercept or design.levels != (None,):
            raise FormulaError(
                'polynomial takes one numeric predictor, as in "y ~ x". '
                'For more terms use lm, as in "y ~ poly(x, 3) + g".'
            )
        basis = _Basis.learn(data, self.degrees[-1])
        factor = data.reduce(
            lambda rows: _triangle(_rooted(basis, rows)), _triangle, width=basis.width
        )
        degrees: Any = np.array(
            [d for d in self.degrees if d < len(_inverse(factor))], dtype=np.int64
        )
        if not len(degrees):
            raise DataError(
                f"{design.names[1]} has too few different values for degree {self.degrees[0]}. "
                f"Use degree {len(_inverse(factor)) - 1} or lower."
            )
        plan = self.plan(data)
        errors = (
            _left_out_errors(data, basis, factor)
            if plan.one_out
            else _fold_errors(data, basis, plan)
        )
        held_out, se = (values[degrees] for values in errors)
        several = len(self.degrees) > 1
        rss = np.cumsum(factor[:0:-1, -1] ** 2)[::-1]
        rounding = (64 * EPSILON) ** 2 * (rss[0] / factor[0, 0] ** 2 + design.shift[-1] ** 2)
        chosen = choose(held_out.clip(min=rounding), se, self.rule) if several else 0
        candidates = Candidates(
            name="degree",
            values=degrees,
            training=rss[degrees] / factor[0, 0] ** 2,
            held_out=held_out,
            held_out_se=se,
            chosen=chosen,
            method=method_of(plan.about, self.rule) if several else "",
            extras={"r2": 1 - rss[degrees] / (rss[0] or np.nan)},
        )
        degree = int(degrees[chosen])
        basis, on_basis = basis.to_degree(degree), _solutions(factor)[: degree + 1, degree]
        with np.errstate(all="ignore"):
            coef = on_basis @ basis.powers(design.shift[1])
            farthest = np.abs(basis.nodes + design.shift[1]).max()
            parts = np.abs(coef[1:]) @ farthest ** np.arange(1, degree + 1)
        coef[0] += design.shift[-1]
        return PolynomialFit(
            recipe=self,
            design=design,
            tally=data.tally,
            attached=data,
            candidates=candidates,
            coef=coef,
            basis=basis,
            on_basis=on_basis,
            rss=float(rss[degree]),
            cancels=not parts <= 10 ** (_PRINTED_DIGITS - 3) * rss[0] ** 0.5 / abs(factor[0, 0]),
        )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PolynomialFit(TunedCoefFit):
    """`coef` is in powers of the user's predictor. Predictions come from the stable basis."""

    saved_as: ClassVar[str] = "polynomial"
    title: ClassVar[str] = "Polynomial regression"

    recipe: PolynomialRecipe
    basis: _Basis
    on_basis: Array
    rss: float
    cancels: bool  # the powers' terms are far larger than the response's spread

    @property
    def degree(self) -> int:
        return len(self.coef) - 1

    @property
    def terms(self) -> list[str]:
        x = self.design.terms.spelling([0])
        powers = (f"I({x}^{power})" for power in range(2, self.degree + 1))
        return [*self.design.names, *powers][: self.degree + 1]

    def predict_rows(self, rows: Rows) -> Array:
        fitted = np.dot(self.on_basis, self.basis.columns(rows)[:-1]) + self.design.shift[-1]
        return np.asarray(fitted if rows.offset is None else fitted + rows.offset)

    def as_linear(self) -> LinearRecipe:
        """The recipe for `lm` at this degree, which must be 1 or more."""
        terms = self.design.terms
        basis = parse_expression(f"poly({terms.variables[0]}, {self.degree})")
        formula = replace(terms, variables=(basis,)).formula()
        return LinearRecipe(formula=formula, weighting=self.recipe.weighting)

    def statistics(self) -> dict[str, Any]:
        table, df = self.candidates, self.tally.n - self.degree - 1
        return {
            "degree": self.degree,
            "df_residual": round(df),
            "rss": self.rss,
            "mse": self.rss / self.tally.n,
            "sigma": (self.rss / df) ** 0.5 if df > 0 else math.nan,
            "r2": float(table.extras["r2"][table.chosen]),
        }

    def describe(self) -> Sequence[text.Grid | text.Lines]:
        table, tried = self.candidates, self.recipe.degrees
        lines = table.about()
        if len(table.values) < len(tried):
            lines.append(f"The data cannot settle degree {tried[len(table.values)]} or higher.")
        return [
            table.grid(25),
            text.Lines(lines),
            self.estimates_grid(_PRINTED_DIGITS),
            text.Lines([NO_ERRORS]),
        ]

    def find_faults(self) -> Sequence[Finding]:
        found, table = [], self.candidates
        if table.method and 0 < self.degree == self.recipe.degrees[-1] < MAX_DEGREE:
            message = "The highest degree tried was chosen, so a higher one may do better."
            remedy = self.recipe.call(degrees=min(2 * self.degree, MAX_DEGREE))
            found.append(Finding("edge", message, remedy))
        if self.cancels:
            message = (
                f"The powers of {self.design.names[1]} nearly cancel, so values worked out from "
                "the printed coefficients lose their digits. Use the fit's own predictions."
            )
            found.append(Finding("cancellation", message, f"{self.recipe.call()}.predict(data)"))
        return found
