"""The two kinds of column, numbers and labels, and a block of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hooke.errors import DataError
from hooke.numeric.arrays import Array, Indices, Mask

Selection = slice | Indices | Mask
EXACT_WHOLE = 2**53  # floats tell apart every whole number below this


@dataclass(frozen=True, slots=True)
class Labels:
    """A factor as integer codes into `levels`; -1 is missing. Some levels may be unused."""

    codes: Indices
    levels: tuple[str, ...]
    ordered: bool = False  # the user declared this order; otherwise `level_order` decides
    boolean: bool = False
    numeric: bool = False  # the levels are numbers, and sort as such
    complaint: str = ""  # why this should be a factor only if the user asks: it is mostly numbers

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Selection) -> "Labels":
        kind = self.ordered, self.boolean, self.numeric, self.complaint
        return Labels(self.codes[rows], self.levels, *kind)

    def example(self) -> str:
        return repr(self.levels[0]) if self.levels else "''"


# Numbers keep their own type, so that large whole numbers stay distinct; NaN is missing.
Column = NDArray[Any] | Labels


def booleans(flags: NDArray[Any]) -> Labels:
    """Labels from Booleans, or from floats that are 0, 1 or NaN."""
    codes = np.where(np.isnan(flags), -1, flags) if flags.dtype.kind == "f" else flags
    return Labels(codes.astype(np.int8), ("False", "True"), ordered=True, boolean=True)


def as_labels(column: Column) -> Labels:
    """A column as a factor. Fractions that agree to 15 digits are one level."""
    if isinstance(column, Labels):
        return column
    codes, values = distinct_numbers(column)
    if values.dtype.kind != "f":
        return Labels(codes, tuple(map(str, values.tolist())), numeric=True)
    refuse_rounded(values)
    texts = ["" if value != value else number_label(value) for value in values.tolist()]
    position = {text: code for code, text in enumerate(dict.fromkeys(filter(None, texts)))}
    recoded = np.array([position.get(text, -1) for text in texts], dtype=np.intp)
    return Labels(recoded[codes], tuple(position), numeric=True)


def number_label(value: float) -> str:
    return str(int(value)) if 1e15 <= abs(value) < EXACT_WHOLE else f"{value + 0.0:.15g}"


def refuse_rounded(values: NDArray[Any]) -> None:
    """A missing value makes floats of whole numbers, and those hold only 16 digits."""
    if values.dtype.kind == "f":
        for value in values[np.abs(values) >= EXACT_WHOLE][:100].tolist():
            if float(f"{value:.15g}") != value:
                raise DataError(
                    f"Groups are labelled by numbers such as {value:.17g}, which may have lost "
                    "digits and merged. Make them text, or remove the rows that lack one."
                )


def distinct_numbers(column: NDArray[Any], span: int = 4096) -> tuple[Indices, NDArray[Any]]:
    """Codes into sorted values, some of which may be unused."""
    low, high = (column.min().item(), column.max().item()) if len(column) else (0, -1)
    if high - low < min(len(column), span) and abs(low) < 2**52 and low % 1 == 0:
        whole = column.astype(np.intp, copy=False)  # a short run of whole numbers needs no sort
        if column.dtype.kind != "f" or np.array_equal(whole, column):
            return whole - int(low), np.arange(int(low), int(high) + 1).astype(column.dtype)
    values, codes = np.unique(column, return_inverse=True)
    return codes, values


def level_order(level: str) -> tuple[str, str]:
    """Dictionary order, as R has it in English: a, A, b, B."""
    return level.casefold(), level.swapcase()


def missing(column: Column) -> Mask:
    return column.codes < 0 if isinstance(column, Labels) else np.isnan(column)


def concatenate(pieces: Sequence[Column]) -> Column:
    factors = [piece for piece in pieces if isinstance(piece, Labels)]
    if not factors:
        return np.concatenate([piece for piece in pieces if isinstance(piece, np.ndarray)])
    if all(piece.levels is factors[0].levels for piece in factors):
        return replace(factors[0], codes=np.concatenate([piece.codes for piece in factors]))
    position: dict[str, int] = {}
    codes = []
    for piece in factors:
        recoded = [position.setdefault(level, len(position)) for level in piece.levels]
        codes.append(np.array([*recoded, -1], dtype=np.int32)[piece.codes])
    return replace(factors[0], codes=np.concatenate(codes), levels=tuple(position))


@dataclass(frozen=True, slots=True)
class Block:
    """Some rows of some columns.

    A refit may give each row a count (0 leaves it out), or a response that replaces the
    formula's left side.
    """

    columns: Mapping[str, Column]
    span: range | Indices  # the rows' numbers in the source, from 0
    counts: Array | None = None
    response: Array | None = None

    def __len__(self) -> int:
        return len(self.span)

    @property
    def numbers(self) -> Indices:
        span = self.span
        return np.arange(span.start, span.stop, span.step) if isinstance(span, range) else span

    def __getitem__(self, rows: Selection) -> "Block":
        return Block(
            {name: column[rows] for name, column in self.columns.items()},
            self.span[rows] if isinstance(rows, slice) else self.numbers[rows],
            None if self.counts is None else self.counts[rows],
            None if self.response is None else self.response[rows],
        )

    def recounted(self, counts: Array) -> "Block":
        """The block with each row's count multiplied by `counts`."""
        return replace(self, counts=counts if self.counts is None else self.counts * counts)


def join_blocks(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    counts = [block.counts for block in blocks if block.counts is not None]
    responses = [block.response for block in blocks if block.response is not None]
    return Block(
        {name: concatenate([b.columns[name] for b in blocks]) for name in blocks[0].columns},
        np.concatenate([block.numbers for block in blocks]),
        np.concatenate(counts) if counts else None,
        np.concatenate(responses) if responses else None,
    )
