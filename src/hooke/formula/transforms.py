"""Functions whose constants come from the data: center, scale, poly and the splines."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from hooke.errors import DataError, FormulaError
from hooke.formula.calls import arguments, finite_numbers, flag, whole_number
from hooke.formula.functions import power
from hooke.formula.tree import Node
from hooke.numeric.arrays import Array
from hooke.numeric.polynomials import GaussRule, orthonormal_columns, recurrence
from hooke.numeric.splines import repeated_quantiles, spline_columns

MAX_DEGREE = 100
MAX_SPLINE_COLUMNS = 500
_MOST_VALUES_FOR_KNOTS = 50_000_000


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


class _Standardize(Transform):
    def constants(self, summary: GaussRule) -> Array:
        alpha, beta = recurrence(summary.points, summary.weights, 2)
        n = summary.weights.sum()
        if self.node.value == "center":
            return np.array([summary.origin, alpha[0], 1.0])
        if not len(beta):
            raise DataError(f"{self.operand} is constant, so {self.node} is 0 / 0. Leave it out.")
        return np.array([summary.origin, alpha[0], beta[0] * np.sqrt(n / (n - 1))])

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
        if self.size + other.size > _MOST_VALUES_FOR_KNOTS:
            raise DataError(
                f"A spline places its knots from at most {_MOST_VALUES_FOR_KNOTS:,} rows. "
                "Give them yourself, as in ns(x, knots = c(10, 20))."
            )
        return _Values(self.pieces + other.pieces, self.size + other.size)


@dataclass(frozen=True)
class _Spline(Transform):
    degree: int
    intercept: bool
    inner_count: int
    knots: tuple[float, ...]
    boundary: tuple[float, ...]

    def summarize(self, x: Array, counts: Array | None) -> _Values:
        if len(self.knots) == self.inner_count:
            return _Values([(np.array([x.min(), x.max()]), None)], 2)
        return _Values([(x, counts)], len(x))

    def constants(self, summary: _Values) -> Array:
        values = np.concatenate([piece for piece, _ in summary.pieces])
        repeats = [counts for _, counts in summary.pieces if counts is not None]
        low, high = self.boundary or (values.min(), values.max())
        inner = np.array(self.knots)
        inside = (low <= values) & (values <= high)
        if len(inner) < self.inner_count and inside.any():
            counts = np.concatenate(repeats)[inside] if repeats else None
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
    if node.value == "poly":
        given = arguments(node, ["x", "degree", "raw"], {})
        degree = whole_number(given["degree"], node, 1, MAX_DEGREE) if "degree" in given else 1
        return (_Powers if flag(given.get("raw"), node) else _Orthogonal)(node, given["x"], degree)
    return _spline(node) if node.value in ("ns", "bs") else None
