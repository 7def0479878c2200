"""Functions whose constants come from the data: center, scale, mean, poly, the splines."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from hooke.errors import DataError, FormulaError
from hooke.formula.calls import arguments, finite_numbers, flag, whole_number
from hooke.formula.functions import STATISTICS, power
from hooke.formula.tree import Node
from hooke.numeric.arrays import Array
from hooke.numeric.polynomials import GaussRule, orthonormal_columns, recurrence
from hooke.numeric.splines import repeated_quantiles, spline_columns

MAX_DEGREE = 100
MAX_SPLINE_COLUMNS = 500
_MOST_VALUES = 50_000_000


@dataclass(frozen=True)
class Transform(ABC):
    node: Node
    operand: Node
    width: int  # of a basis; 0 for plain numbers, which may go on into arithmetic

    @property
    def learns(self) -> bool:
        return True

    def summarize(self, x: Array, counts: Array | None) -> Any:
        """What a block with rows tells about the constants. Summaries add."""
        weights = np.ones(len(x)) if counts is None else counts
        return GaussRule.of(x, weights, max(self.width, 1) + 1)

    @abstractmethod
    def constants(self, summary: Any) -> Array: ...

    @abstractmethod
    def apply(self, x: Any, constants: Array) -> Any:
        """The transformed values: a sequence of columns if this is a basis."""


def _mean_and_sd(summary: GaussRule) -> tuple[float, float]:
    """The mean is counted from the summary's origin."""
    alpha, beta = recurrence(summary.points, summary.weights, 2)
    n = summary.weights.sum()
    return alpha[0], beta[0] * np.sqrt(n / (n - 1)) if len(beta) else 0.0


class _Standardize(Transform):
    def constants(self, summary: GaussRule) -> Array:
        mean, sd = _mean_and_sd(summary)
        if self.node.value == "center":
            return np.array([summary.origin, mean, 1.0])
        if not sd:
            raise DataError(f"{self.operand} is constant, so {self.node} is 0 / 0. Leave it out.")
        return np.array([summary.origin, mean, sd])

    def apply(self, x: Any, constants: Array) -> Any:
        origin, mean, sd = constants
        return ((x - origin) - mean) / sd


class _Powers(Transform):
    @property
    def learns(self) -> bool:
        return False

    def constants(self, summary: None) -> Array:
        return np.empty(0)

    def apply(self, x: Any, constants: Array) -> Any:
        return [power(x, float(degree)) for degree in range(1, self.width + 1)]


class _Orthogonal(Transform):
    def constants(self, summary: GaussRule) -> Array:
        """The origin, the count, then `width` alphas and as many betas."""
        alpha, beta = recurrence(summary.points, summary.weights, self.width + 1)
        if len(beta) < self.width:
            raise DataError(
                f"{self.node} needs {self.width + 1} distinct values, and {self.operand} has "
                f"{len(alpha)}. Lower the degree."
            )
        return np.concatenate([[summary.origin, summary.weights.sum()], alpha[:-1], beta])

    def apply(self, x: Any, constants: Array) -> Any:
        alpha, beta = np.split(constants[2:], 2)
        return orthonormal_columns(np.asarray(x) - constants[0], constants[1], alpha, beta)


@dataclass(frozen=True)
class _Values:
    """A column's values, kept because quantiles need them all."""

    pieces: list[tuple[Array, Array | None]]
    size: int

    def __add__(self, other: "_Values") -> "_Values":
        if self.size + other.size > _MOST_VALUES:
            raise DataError(
                f"A formula finds a median or a spline's knots in at most {_MOST_VALUES:,} rows. "
                "Give them yourself, as in ns(x, knots = c(10, 20))."
            )
        return _Values(self.pieces + other.pieces, self.size + other.size)

    @classmethod
    def ends_of(cls, x: Array) -> "_Values":
        return cls([(np.array([x.min(), x.max()]), None)], 2)

    def joined(self) -> tuple[Array, Array | None]:
        """The values, and how often each stands."""
        repeats = [counts for _, counts in self.pieces if counts is not None]
        values = np.concatenate([piece for piece, _ in self.pieces])
        return values, np.concatenate(repeats) if repeats else None


class _Statistic(Transform):
    """One number for the whole column, as in I(x - mean(x))."""

    def summarize(self, x: Array, counts: Array | None) -> Any:
        if self.node.value in ("mean", "sd"):
            return super().summarize(x, counts)
        return _Values([(x, counts)], len(x)) if self.node.value == "median" else _Values.ends_of(x)

    def constants(self, summary: GaussRule | _Values) -> Array:
        if isinstance(summary, _Values):
            share = {"min": 0.0, "median": 0.5, "max": 1.0}[str(self.node.value)]
            return repeated_quantiles(*summary.joined(), np.array([share]))
        mean, sd = _mean_and_sd(summary)
        return np.array([summary.origin + mean if self.node.value == "mean" else sd])

    def apply(self, x: Any, constants: Array) -> Any:
        return np.full(len(x), constants[0])


@dataclass(frozen=True)
class _Spline(Transform):
    degree: int
    intercept: bool
    inner_count: int
    knots: tuple[float, ...]
    boundary: tuple[float, ...]

    def summarize(self, x: Array, counts: Array | None) -> _Values:
        if len(self.knots) == self.inner_count:
            return _Values.ends_of(x)
        return _Values([(x, counts)], len(x))

    def constants(self, summary: _Values) -> Array:
        values, repeats = summary.joined()
        low, high = self.boundary or (values.min(), values.max())
        inner = np.array(self.knots)
        inside = (low <= values) & (values <= high)
        if len(inner) < self.inner_count and inside.any():
            counts = None if repeats is None else repeats[inside]
            shares = np.linspace(0, 1, self.inner_count + 2)[1:-1]
            inner = repeated_quantiles(values[inside], counts, shares)
        if len(inner) < self.inner_count or not (
            low < high and all((low < inner) & (inner < high))
        ):
            raise DataError(
                f"The knots of {self.node} must lie strictly between {low:g} and {high:g}. "
                f"Lower df, as {self.operand} may have few distinct values, or give other knots."
            )
        return np.concatenate([[low], inner, [high]])

    def apply(self, x: Any, constants: Array) -> Any:
        natural = self.node.value == "ns"
        return spline_columns(np.asarray(x), constants, self.degree, natural, self.intercept)


def _spline(node: Node) -> _Spline:
    natural = node.value == "ns"
    order = ["x", "df", "knots", *([] if natural else ["degree"]), "intercept", "boundary"]
    given = arguments(node, order, {"Boundary.knots": "boundary"})
    degree = whole_number(given["degree"], node, 1, 10) if "degree" in given else 3
    intercept = flag(given.get("intercept"), node)
    knots, boundary = (
        tuple(sorted(finite_numbers(given[option], node))) if option in given else ()
        for option in ("knots", "boundary")
    )
    if len(boundary) not in (0, 2):
        raise FormulaError(f"In {node}, the boundary is two numbers, as in c(0, 10).")
    least = (1 if natural else degree) + intercept
    width = least + len(knots)
    if "df" in given and not knots:
        width = whole_number(given["df"], node, least, MAX_SPLINE_COLUMNS)
    return _Spline(node, given["x"], width, degree, intercept, width - least, knots, boundary)


@lru_cache(maxsize=1024)
def transform_of(node: Node) -> Transform | None:
    if node.op != "call":
        return None
    if node.value in ("center", "scale"):
        return _Standardize(node, arguments(node, ["x"], {})["x"], 0)
    if node.value in STATISTICS and (len(node.args) == 1 or node.value not in ("min", "max")):
        return _Statistic(node, arguments(node, ["x"], {})["x"], 0)
    if node.value == "poly":
        given = arguments(node, ["x", "degree", "raw"], {})
        degree = whole_number(given["degree"], node, 1, MAX_DEGREE) if "degree" in given else 1
        return (_Powers if flag(given.get("raw"), node) else _Orthogonal)(node, given["x"], degree)
    return _spline(node) if node.value in ("ns", "bs") else None
