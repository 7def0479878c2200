"""A Python function that no formula can say, with slopes by differences."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hooke.errors import HookeError
from hooke.formula.evaluate import numbers
from hooke.formula.tree import name
from hooke.models.curve.law import Law, Points
from hooke.numeric.arrays import EPSILON, Array, Mask

_CHANGE = 1e-5  # of the curve, over a step: about where rounding and curvature balance
_PROBED_POINTS = 64
_WANTS_NUMBERS = ("Python scalars", "truth value of an array")  # in NumPy's messages


class FunctionLaw(Law):
    tolerance = 1e-7

    def __init__(
        self,
        function: Callable[..., Any],
        predictors: Sequence[str],
        parameters: tuple[str, ...],
        fixed: Mapping[str, float],
    ) -> None:
        self.function, self.predictors, self.fixed = function, predictors, fixed
        self.parameters = parameters
        self.linear = np.zeros(len(parameters), dtype=bool)
        self.rough = self.steps = self.linear.copy()
        self.groups: list[list[int]] = []  # the other parameters that shape each linear one's term

    def inputs(self, columns: Mapping[str, Any]) -> list[Array]:
        return [numbers(name(word), columns) for word in self.predictors]

    def curve(self, inputs: Sequence[Array], values: Array) -> Array:
        if values.ndim > 1:
            return np.array([self.curve(inputs, row) for row in values])
        size = len(inputs[0])
        if not (size and np.isfinite(values).all()):
            return np.full(size, np.nan)
        # Copies, since the function may write to its arguments.
        given = zip(
            (*self.predictors, *self.parameters), (*map(np.copy, inputs), *values), strict=True
        )
        try:
            outcome = np.asarray(self.function(**dict(given), **self.fixed))
        except (ArithmeticError, ValueError, TypeError) as error:
            if any(words in str(error) for words in _WANTS_NUMBERS):
                raise HookeError(
                    "The function is given whole columns, and it failed on one. Use np.exp for "
                    f"math.exp, and np.where for if. The error was: {error}"
                ) from error
            if not isinstance(error, ArithmeticError) and "domain" not in str(error):
                raise
            return np.full(size, np.nan)
        if outcome.shape not in ((), (size,)) or outcome.dtype.kind not in "fiub":
            raise HookeError(
                f"The function must return a real number for each of the {size:,} rows it is "
                f"given, not {outcome.dtype} of shape {outcome.shape}."
            )
        return np.broadcast_to(outcome.astype(np.float64), size)

    def with_slopes(self, inputs: Sequence[Array], values: Array, which: str) -> list[Any]:
        if values.ndim > 1:
            return list(np.stack([self.with_slopes(inputs, row, which) for row in values], axis=1))
        curve = self.curve(inputs, values)
        return [curve, *(self._slope(inputs, values, curve, j) for j in self.chosen(which))]

    def _moved(self, inputs: Sequence[Array], values: Array, j: int, value: float) -> Array:
        return self.curve(inputs, np.where(np.arange(len(values)) == j, value, values))

    def _slope(self, inputs: Sequence[Array], values: Array, curve: Array, j: int) -> Array:
        """A central difference, whose step is sized by its effect and so has no unit or origin."""
        here, size = values[j], np.abs(curve).max(initial=0.0)
        if self.linear[j]:
            step = max(abs(here), size) or 1.0
            return np.asarray((self._moved(inputs, values, j, here + step) - curve) / step)
        step = _CHANGE * abs(here) or _CHANGE
        for _ in range(6):
            ends = here + step, here - step
            above, below = (self._moved(inputs, values, j, end) for end in ends)
            slope = (above - below) / (ends[0] - ends[1])
            change, bend = np.abs(above - below).max(), np.abs(above + below - 2 * curve).max()
            if not np.isfinite(change):  # at the edge of the function's domain
                side = above - curve if np.isfinite(above).all() else curve - below
                return np.asarray(side / step)
            if bend > 10 * _CHANGE * change + 100 * EPSILON * size:
                step = max(step * max(_CHANGE * change / bend, 1e-3), 8 * EPSILON * abs(here))
            elif change < 1e-3 * _CHANGE * size:
                step *= 100
            else:
                break
        return np.asarray(slope)

    def examine(self, points: Points, trials: Array) -> None:
        """Learn which parameters are linear, and which others shape their terms.

        Any one row of `trials` may hide a term, as when a peak lies off the data.
        """
        if not len(trials):
            return
        inputs = points.take(slice(None, None, max(len(points.y) // _PROBED_POINTS, 1))).inputs
        sizes = np.where(trials == 0, 1.0, trials) * np.linspace(0.6, 1.3, trials.shape[1])
        # Over a short enough stride, any parameter is linear.
        strides = sizes * 1e3 ** (np.arange(len(trials)) % 4)[:, None]

        def is_straight(moved: Mask) -> bool:
            first, middle, last = (
                self.curve(inputs, trials + t * strides * moved) for t in (-2, 0, 1)
            )
            change, bend, size = (
                np.abs(part).max(axis=1)
                for part in (last - first, first + 2 * last - 3 * middle, last)
            )
            straight = np.isfinite(change) & (bend <= 1e-9 * change + 1e-13 * size)
            return bool(straight.all() and np.any(change > 1e-4 * size))

        for alone in np.eye(len(self.linear), dtype=bool):
            if is_straight(alone) and is_straight(alone | self.linear):
                self.linear |= alone

        def terms(values: Array) -> Array:
            return np.array(self.with_slopes(inputs, np.where(self.linear, 0.0, values), "linear"))

        before, others = terms(trials), np.array(self.chosen("others"))
        limit = 1e-6 * np.abs(before).max(axis=2, keepdims=True)
        moves = np.eye(len(self.linear))[others.tolist()]
        shapes = [
            (np.abs(terms(trials + sizes * m / 100) - before) > limit).any((1, 2)) for m in moves
        ]
        groups = {tuple(others[term].tolist()) for term in np.transpose(shapes) if term.any()}
        self.groups = [list(group) for group in sorted(groups)]

    def require_rowwise(self, points: Points, values: Array) -> None:
        whole = self.curve(points.inputs, values)
        for rows in (slice(len(whole) // 2, None), slice(len(whole) // 2)):
            part = self.curve(points.take(rows).inputs, values)
            if np.abs(part - whole[rows]).max(initial=0.0) > 1e-3 * np.ptp(whole):
                raise HookeError(
                    "The function's value in a row depends on the other rows, as with x.mean() or "
                    "x[0], so it could not predict. Work such a number out beforehand."
                )
