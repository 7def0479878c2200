"""About 30 significant digits, from pairs of floats and from products that BLAS makes exactly."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from hooke.numeric.arrays import Array

Left = TypeVar("Left")


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """a + b and its rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _halves(a: Any) -> tuple[Any, Any]:
    spread = a * (2.0**27 + 1)
    upper = spread - (spread - a)
    return upper, a - upper


def _two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """a × b and its rounding error (Dekker)."""
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    product = a * b
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


class Double(NDArrayOperatorsMixin):
    """The sum high + low. Arithmetic keeps both parts; any other function sees only `high`."""

    def __init__(self, high: Any, low: Any = 0.0) -> None:
        self.high, self.low = high, low

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.high, dtype=np.float64, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        pairs = [x if isinstance(x, Double) else Double(x) for x in inputs]
        a, b = pairs[0], pairs[-1]
        if ufunc is np.negative:
            return Double(-a.high, -a.low)
        if ufunc is np.subtract:
            return a + -b
        if ufunc is np.add:
            high, error = _two_sum(a.high, b.high)
            error = error + (a.low + b.low)
        elif ufunc is np.multiply:
            high, error = _two_product(a.high, b.high)
            error = error + (a.high * b.low + a.low * b.high)
        elif ufunc is np.divide:
            high = np.divide(a.high, b.high)
            error = (a - b * high).high / b.high
        else:
            return getattr(ufunc, method)(*(pair.high for pair in pairs), **options)
        return Double(*_two_sum(high, np.where(np.isfinite(error), error, 0.0)))


def ceiling_power(values: Array, axis: int) -> Array:
    """A power of two above every magnitude along an axis."""
    largest = np.abs(values).max(axis=axis, keepdims=True, initial=0.0)
    ceiling: Array = np.ldexp(1.0, np.frexp(largest)[1])
    return ceiling


def slice_bits(terms: int) -> int:
    """Bits in a slice, so that a sum of this many products of two slices is exact."""
    return (52 - terms.bit_length()) // 2


def slices(values: Array, ceiling: Array, bits: int, low: Any = 0.0) -> list[Array]:
    """values + low as three parts. The first two lie on grids `bits` and 2 `bits` below ceiling."""
    parts = []
    for depth in (1, 2):
        pivot = ceiling * (1.5 * 2.0 ** (52 - depth * bits))
        parts.append((values + pivot) - pivot)
        values = values - parts[-1]
    return [*parts, values + low]


def sliced_product(
    multiply: Callable[[Left, Array], Array], left: Sequence[Left], right: Sequence[Array]
) -> Double:
    """A product from its factors' slices, of which the three largest terms are exact (Ozaki)."""
    tail = right[1] + right[2]
    rest = (
        multiply(left[0], right[2]) + multiply(left[1], tail) + multiply(left[2], right[0] + tail)
    )
    total = Double(multiply(left[0], right[0]))
    for term in (multiply(left[0], right[1]), multiply(left[1], right[0]), rest):
        total = total + term
    return total


def precise_dot(left: Array, right: Double) -> Array:
    """left @ right for a small matrix and a vector, however much the terms cancel."""
    terms = right * left
    total = Double(np.zeros(len(left)))
    for high, low in zip(terms.high.T, terms.low.T, strict=True):
        total = total + Double(high, low)
    return np.asarray(total)
