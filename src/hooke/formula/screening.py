"""Which rows of a block a model uses, and how much each counts."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hooke.data.columns import Block, Labels
from hooke.errors import DataError, HookeError
from hooke.formula.evaluate import numbers
from hooke.formula.tree import name
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.matrix import product_of


@dataclass(frozen=True)
class Weighting:
    """The columns that say how much each row counts, and which rows belong together."""

    weights: str | None = None
    freq: str | None = None
    sigma: str | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        for option, column in vars(self).items():
            if column is not None and not isinstance(column, str):
                raise HookeError(
                    f"{option}= takes the name of a column, not a {type(column).__name__}. "
                    "Add the values to the data as a column."
                )
        if self.weights is not None and self.sigma is not None:
            raise HookeError(
                "Give weights= (relative precision) or sigma= (known error), not both."
            )

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.named().values())

    @property
    def estimated(self) -> bool:
        return self.weights == "estimate"

    def named(self) -> dict[str, str]:
        """The options that name a column."""
        given = {option: column for option, column in vars(self).items() if column is not None}
        if self.estimated:
            del given["weights"]
        return given

    def counts(self, block: Block) -> Array | None:
        """How many times each row stands; None is once."""
        if self.freq is None:
            return block.counts
        return np.asarray(product_of(numbers(name(self.freq), block.columns), block.counts))

    def precision(self, block: Block) -> Array | None:
        if self.sigma is not None:
            return np.asarray(1 / numbers(name(self.sigma), block.columns) ** 2)
        if self.weights is None or self.estimated:
            return None
        return np.asarray(numbers(name(self.weights), block.columns))

    def weightless(self, block: Block) -> Mask | None:
        """Rows of weight or frequency zero. Values out of range are refused."""
        zero = None
        for option, column in self.named().items():
            if option == "cluster" or column not in block.columns:
                continue
            values = numbers(name(column), block.columns)
            if block.counts is not None:  # rows that are left out, such as other groups'
                values = np.where(block.counts == 0, 1.0, values)
            if option == "sigma":
                refuse_rows(values <= 0, block, values, f"sigma={column!r} must be above zero")
                continue
            refuse_rows(values < 0, block, values, f"{option}={column!r} cannot be negative")
            if option == "freq":
                rule = f"freq={column!r} must be whole counts (weights= takes fractions)"
                refuse_rows(np.floor(values) < values, block, values, rule)
            zero = values == 0 if zero is None else zero | (values == 0)
        return zero


def refuse_rows(faulty: Mask, block: Block, values: Array, rule: str) -> None:
    """Raise for the first faulty row, if there is one."""
    if faulty.any():
        row = int(np.argmax(faulty))
        raise DataError(
            f"{rule}, but row {block.span[row] + 1} has {values[row]:.10g}. "
            "Correct that row or leave it out."
        )


def screen(block: Block, columns: Iterable[str], weighting: Weighting) -> tuple[Block, int]:
    """The rows in use, and how many were dropped for a missing value in `columns`."""
    incomplete: Mask | None = None
    odd = []
    for column_name in columns:
        column = block.columns[column_name]
        if isinstance(column, Labels):
            if column.codes.min(initial=0) >= 0:
                continue
            absent = column.codes < 0
        elif column.dtype.kind != "f" or np.isfinite(np.dot(column, column)):
            continue
        else:
            absent = np.isnan(column)
            odd.append((column_name, column))
        incomplete = absent if incomplete is None else incomplete | absent
    unused = weighting.weightless(block)
    if block.counts is not None:
        unused = block.counts == 0 if unused is None else unused | (block.counts == 0)
    dropped = 0
    if incomplete is not None:
        dropped = int(np.count_nonzero(incomplete if unused is None else incomplete & ~unused))
        unused = incomplete if unused is None else unused | incomplete
        for column_name, column in odd:
            rule = f"Column {column_name!r} cannot be infinite"
            refuse_rows(np.isinf(column) & ~unused, block, column, rule)
    return (
        block if unused is None or not unused.any() else block[np.flatnonzero(~unused)]
    ), dropped
