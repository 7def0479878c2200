"""A block of a design matrix, in which a factor with many levels stays as integer codes.

Products over rows use np.dot, since `@` keeps the interpreter lock when its result is small.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np

from hooke.numeric.arrays import Array, Indices, Mask
from hooke.numeric.double import Double, ceiling_power, slice_bits, sliced_product, slices

_MOST_COMPILED_COLUMNS = 128


class Coded(NamedTuple):
    """Columns of which each row touches at most one."""

    codes: Indices  # each row's cell, below `size`
    values: Array | None  # what the row has in its column; None is 1
    size: int
    cells: Indices  # the cells that have a column; reference levels have none
    at: Indices  # those columns' positions

    def scaled(self, weights: Array | None) -> Array | None:
        return product_of(self.values, weights)

    def by_cell(self, by_column: Array) -> Array:
        """An array whose last axis runs over columns, re-indexed by cell."""
        table = np.zeros((*by_column.shape[:-1], self.size))
        table[..., self.cells] = by_column[..., self.at]
        return table

    def located(self) -> tuple[Indices, Array]:
        """Each row's column and its value there, which is zero in a reference level."""
        columns, present = np.zeros(self.size, dtype=np.intp), np.zeros(self.size)
        columns[self.cells], present[self.cells] = self.at, 1.0
        return columns[self.codes], product_of(present[self.codes], self.values)

    def crossed(self, codes: Indices, size: int, weights: Array | None) -> Array:
        """(size, columns): each column's weighted sum within each code."""
        joint = codes * self.size + self.codes
        sums = np.bincount(joint, self.scaled(weights), size * self.size)
        return sums.reshape(size, self.size)[:, self.cells].astype(np.float64, copy=False)


@overload
def product_of(left: Array, right: Array | None) -> Array: ...
@overload
def product_of(left: Array | None, right: Array | None) -> Array | None: ...
def product_of(left: Array | None, right: Array | None) -> Array | None:
    """A product in which None stands for ones."""
    return right if left is None else left if right is None else left * right


def sums_by_code(codes: Indices, size: int, rows: Array, weights: Array | None = None) -> Array:
    """(len(rows), size): the weighted sum of each of `rows` within each code."""
    sums = [np.bincount(codes, product_of(row, weights), size) for row in rows]
    return np.array(sums, dtype=np.float64).reshape(len(rows), size)


@dataclass(frozen=True, slots=True)
class Matrix:
    """m rows of `width` columns. Arrays in and out have the data's rows along their last axis."""

    dense: Array  # (columns held in full, m)
    at: Indices | slice  # those columns' positions
    coded: tuple[Coded, ...]
    width: int

    @classmethod
    def of(cls, columns: Array) -> "Matrix":
        return cls(columns, slice(0, len(columns)), (), len(columns))

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    def __getitem__(self, rows: slice | Indices | Mask) -> "Matrix":
        coded = tuple(
            part._replace(
                codes=part.codes[rows], values=None if part.values is None else part.values[rows]
            )
            for part in self.coded
        )
        if isinstance(rows, np.ndarray) and rows.dtype.kind == "i":
            positions: Any = rows
            dense = self.dense.take(positions, axis=1, mode="wrap")  # much faster unchecked
        else:
            dense = self.dense[:, rows]
        return Matrix(dense, self.at, coded, self.width)

    def positions(self) -> Indices:
        return np.arange(self.width)[self.at]

    def beside(self, other: "Matrix") -> "Matrix":
        """This matrix's columns, then the other's."""
        at = np.concatenate([self.positions(), other.positions() + self.width])
        moved = tuple(part._replace(at=part.at + self.width) for part in other.coded)
        dense = np.concatenate([self.dense, other.dense])
        return Matrix(dense, at, self.coded + moved, self.width + other.width)

    def toarray(self) -> Array:
        """(width, m), which may be the matrix's own memory."""
        if not self.coded:
            return self.dense
        columns = np.zeros((self.width, len(self)))
        columns[self.at] = self.dense
        for part in self.coded:
            hits = part.codes == part.cells[:, None]
            columns[part.at] = hits if part.values is None else hits * part.values
        return columns

    def times(self, coef: Array) -> Array:
        """X b: (width,) gives (m,), and (width, k) gives (k, m)."""
        product: Array = coef[self.at].T @ self.dense
        for part in self.coded:
            if len(self) < 4 * part.size:  # too few rows to repay a table by cell
                columns, values = part.located()
                product += coef[columns].T * values
            else:
                picked = part.by_cell(coef.T).take(part.codes, axis=-1)
                product += product_of(picked, part.values)
        return product

    def t_times(self, vectors: Array) -> Array:
        """X'v: (m,) gives (width,), and (k, m) gives (width, k)."""
        if vectors.ndim == 2 and 0 < len(vectors) <= 3:  # too few for a matrix product to pay
            return np.column_stack([self.t_times(vector) for vector in vectors])
        if not self.coded and len(self.dense) == self.width:
            return np.asarray(np.dot(self.dense, vectors.T))
        product = np.zeros((self.width, *vectors.shape[:-1]))
        product[self.at] = np.dot(self.dense, vectors.T)
        for part in self.coded:
            sums = sums_by_code(part.codes, part.size, np.atleast_2d(vectors), part.values)
            product[part.at] = sums[0, part.cells] if vectors.ndim == 1 else sums[:, part.cells].T
        return product

    def gram(self, weights: Array | None = None, *, compiled: bool = False) -> Array:
        """X'WX, for weights that are not negative.

        `compiled` is for weighted work that is long enough to repay loading Numba.
        """
        by_code: Any = sums_by_code
        if compiled and weights is not None and len(self.dense) <= _MOST_COMPILED_COLUMNS:
            from hooke.numeric.gram import code_sums, dense_gram

            among_dense, by_code = dense_gram(np.ascontiguousarray(self.dense), weights), code_sums
        else:
            rooted = self.dense if weights is None else self.dense * np.sqrt(weights)
            among_dense = np.dot(rooted, rooted.T)
        if not self.coded:
            return among_dense
        gram = np.zeros((self.width, self.width))
        at = self.positions()
        gram[np.ix_(at, at)] = among_dense
        for index, part in enumerate(self.coded):
            scaled = part.scaled(weights)
            gram[part.at, part.at] = np.bincount(part.codes, part.scaled(scaled), part.size)[
                part.cells
            ]
            crossings = [(at, by_code(part.codes, part.size, self.dense, scaled).T)]
            crossings += [
                (o.at, o.crossed(part.codes, part.size, scaled)) for o in self.coded[:index]
            ]
            for other_at, sums in crossings:
                gram[np.ix_(part.at, other_at)] = sums[part.cells]
                gram[np.ix_(other_at, part.at)] = sums[part.cells].T
        return gram

    def quadratic(self, form: Array) -> Array:
        """x'Cx for each row x, with C symmetric."""
        by_dense = self.times(form[:, self.at])
        total: Array = np.einsum("jm,jm->m", by_dense, self.dense)
        located = [part.located() for part in self.coded]
        for columns, values in located:
            inner = np.einsum("jm,jm->m", form[self.at].take(columns, axis=1), self.dense)
            for other_columns, other_values in located:
                inner += form[columns, other_columns] * other_values
            total += inner * values
        return total

    def group_sums(self, codes: Indices, size: int, weights: Array) -> Array:
        """(size, width): X'w within each group."""
        sums = np.empty((size, self.width))
        sums[:, self.at] = sums_by_code(codes, size, self.dense, weights).T
        for part in self.coded:
            sums[:, part.at] = part.crossed(codes, size, weights)
        return sums


class PreciseMatrix:
    """Products with a matrix that lose nothing to cancellation, down to about 1e-26."""

    def __init__(self, matrix: Matrix, low: Any) -> None:
        """`low` is what rounding took from the dense columns."""
        self.bits = slice_bits(max(len(matrix), matrix.width))
        self.ceiling = np.ones((matrix.width, 1))
        self.ceiling[matrix.at] = ceiling_power(matrix.dense, axis=1)
        coded: list[list[Coded]] = [[], [], []]
        for part in matrix.coded:
            if part.values is None:
                coded[0].append(part)
                continue
            self.ceiling[part.at] = top = ceiling_power(part.values, axis=0)
            for parts, values in zip(coded, slices(part.values, top, self.bits), strict=True):
                parts.append(part._replace(values=values))
        dense = slices(matrix.dense, self.ceiling[matrix.at], self.bits, low)
        self.slices: Sequence[Matrix] = [
            Matrix(columns, matrix.at, tuple(parts), matrix.width)
            for columns, parts in zip(dense, coded, strict=True)
        ]

    def times(self, coef: Array) -> Double:
        """X B, from (width, k) to (k, m)."""
        top = ceiling_power(coef * self.ceiling, axis=0) / self.ceiling
        return sliced_product(Matrix.times, self.slices, slices(coef, top, self.bits))

    def t_times(self, vector: Double) -> Double:
        parts = slices(vector.high, ceiling_power(vector.high, axis=0), self.bits, vector.low)
        return sliced_product(Matrix.t_times, self.slices, parts)
