"""A curve as a function of its parameters, with its slopes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hooke.formula.calculus import ZERO, derivative, linear_names, rough_names
from hooke.formula.design import Design, Rows
from hooke.formula.evaluate import numbers
from hooke.formula.program import Program
from hooke.formula.tree import Node, constant, name, names_in, substitute
from hooke.lazy import lazy
from hooke.numeric.arrays import Array, Mask

_PIECE = 16_384  # rows at once, so that a formula's intermediate values stay in the cache


class Points(NamedTuple):
    """Rows as a law reads them."""

    inputs: list[Array]
    y: Array
    root_weights: Array | None

    def take(self, rows: Any) -> "Points":
        weights = None if self.root_weights is None else self.root_weights[rows]
        return Points([column[rows] for column in self.inputs], self.y[rows], weights)

    def joined(self, other: Any) -> "Points":
        """These rows, then the other's."""
        inputs = [np.concatenate(pair) for pair in zip(self.inputs, other.inputs, strict=True)]
        weights = self.root_weights
        if weights is not None:
            weights = np.concatenate([weights, other.root_weights])
        return Points(inputs, np.concatenate([self.y, other.y]), weights)

    def weighted(self, values: Array) -> Array:
        return values if self.root_weights is None else values * self.root_weights


class Law(ABC):
    """`values` has the parameters along its last axis, and may have a row for each of many starts.

    What is returned broadcasts to (starts, points). Call under np.errstate(all="ignore").
    """

    parameters: tuple[str, ...]
    linear: Mask
    rough: Mask  # the curve has a corner or a step in these
    steps: Mask  # it has only steps in these, and no slope
    tolerance: float  # how nearly dependent its slopes must be to count as dependent

    @abstractmethod
    def inputs(self, columns: Mapping[str, Any]) -> list[Array]: ...

    @abstractmethod
    def curve(self, inputs: Sequence[Array], values: Array) -> Any: ...

    @abstractmethod
    def with_slopes(self, inputs: Sequence[Array], values: Array, which: str) -> list[Any]:
        """The curve, then its slope by "all" parameters, the "linear" ones or the "others"."""

    def chosen(self, which: str) -> list[int]:
        mask = {"all": self.linear | True, "linear": self.linear, "others": ~self.linear}[which]
        return [int(index) for index in np.flatnonzero(mask)]

    def points(self, design: Design, rows: Rows) -> Points:
        columns: Mapping[str, Any] = rows.block.columns
        if not any(design.levels):
            columns = dict(zip(design.predictors, rows.x.dense, strict=True))
        weights = rows.weights
        return Points(self.inputs(columns), rows.y, None if weights is None else np.sqrt(weights))

    def linearized(self, points: Points, values: Array) -> Array:
        """(parameters + 1, points): the Jacobian, then the residuals, both unweighted."""
        columns = np.empty((len(values) + 1, len(points.y)))
        for first in range(0, len(points.y), _PIECE):
            rows = slice(first, first + _PIECE)
            curve, *slopes = self.with_slopes([x[rows] for x in points.inputs], values, "all")
            part = columns[:, rows]
            for row, slope in enumerate(slopes):
                part[row] = slope
            np.subtract(points.y[rows], curve, out=part[-1])
        if math.isnan(np.minimum.reduce(columns, None, initial=0.0)):
            # Where the curve itself has a value, 0 × inf is a limit such as dose 0, and is flat.
            columns[:-1][np.isnan(columns[:-1]) & np.isfinite(columns[-1])] = 0.0
        return columns


def spread_out(values: Array) -> Array:
    """Each parameter as a number, or as a column that broadcasts against the points."""
    return values if values.ndim == 1 else values.T[..., None]


class FormulaLaw(Law):
    """Its inputs are the largest parts of the expression that hold columns and no parameter."""

    tolerance = 1e-12

    def __init__(self, expression: Node, parameters: tuple[str, ...]) -> None:
        self.parameters = parameters
        self._parts: dict[Node, Node] = {}
        self.tree = self._abridged(expression)
        self.input_names = [str(node.value) for node in self._parts.values()]
        linear, rough = linear_names(self.tree, parameters), rough_names(self.tree)
        self.linear = np.array([word in linear for word in parameters])
        self.rough = np.array([word in rough for word in parameters])
        flat = [derivative(self.tree, word) == ZERO for word in parameters]
        self.steps = self.rough & flat
        self._programs: dict[str, Program] = {}

    def _abridged(self, node: Node) -> Node:
        names = names_in(node)
        if node.op == "keyword" or set(names) & set(self.parameters):
            return node._replace(args=tuple(map(self._abridged, node.args)))
        if not names:
            with np.errstate(all="ignore"):
                return constant(numbers(node, {}))
        return self._parts.setdefault(node, name(f"\0{len(self._parts)}"))

    def inputs(self, columns: Mapping[str, Any]) -> list[Array]:
        return [numbers(node, columns) for node in self._parts]

    @lazy
    def _curve(self) -> Program:
        return Program([*self.input_names, *self.parameters], [self.tree])

    def curve(self, inputs: Sequence[Array], values: Array) -> Any:
        return self._curve(*inputs, *spread_out(values))[0]

    def with_slopes(self, inputs: Sequence[Array], values: Array, which: str) -> list[Any]:
        if which not in self._programs:
            slopes = [derivative(self.tree, self.parameters[j]) for j in self.chosen(which)]
            words = [*self.input_names, *self.parameters]
            self._programs[which] = Program(words, [self.tree, *slopes])
        return self._programs[which](*inputs, *spread_out(values))


@lru_cache(maxsize=64)
def formula_law(
    expression: Node, parameters: tuple[str, ...], known: tuple[tuple[str, float], ...]
) -> FormulaLaw:
    """`known` gives the values of fixed parameters and constants."""
    numbered = substitute(expression, {name(word): constant(value) for word, value in known})
    return FormulaLaw(numbered, parameters)
