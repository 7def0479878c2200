"""A frozen design, which turns a block of the data into rows of a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

from hooke.data.columns import Block, Labels, number_label
from hooke.data.source import add
from hooke.errors import DataError, suggestion
from hooke.formula.layout import Layout, Levels, lay_out
from hooke.formula.screening import Weighting, refuse_rows, screen
from hooke.formula.terms import Terms
from hooke.formula.tree import Node, names_in
from hooke.formula.values import Values
from hooke.lazy import lazy
from hooke.numeric.arrays import Array, Indices, Mask
from hooke.numeric.double import Double, precise_dot
from hooke.numeric.matrix import Coded, Matrix, product_of

# Row i enters a checksum with weight i + this, so that a reordering shows as well as an edit.
CHECKSUM_OFFSET = 1_000_003
BLOCK_CELLS = 800_000  # a few megabytes: within the cache, yet long beside Python's overhead
_USUAL_BLOCK, _LONGEST_BLOCK = 65_536, 262_144
_LARGEST_VALUE = 1e140  # so that sums of squares stay finite


class Rows(NamedTuple):
    """The usable rows of one block. Never write to these arrays: passes share them."""

    block: Block
    x: Matrix  # the design's columns, less `Design.shift`
    xy: Matrix  # and after them y - offset, less its shift
    y: Array  # a factor's codes; for cbind(), the share of successes; zeros if not asked for
    trials: Array | None  # successes + failures, for cbind()
    offset: Array | None
    precision: Array | None  # from weights= or sigma=
    counts: Array | None  # from freq= and resampling
    dropped: int
    checksum: Array
    low: Array | None  # what rounding took from xy.dense, if that was asked for

    @property
    def weights(self) -> Array | None:
        """Each row's whole weight in a sum of squares."""
        return product_of(self.precision, self.counts)

    @property
    def size(self) -> int:
        return len(self.y)


class PrecisionRule(ABC):
    """Weights that are a function of the predictors."""

    @abstractmethod
    def at(self, rows: Rows) -> Array: ...


@dataclass(frozen=True, eq=False)
class Design:
    """All that a formula learned from the data."""

    terms: Terms
    weighting: Weighting
    levels: Levels
    response_levels: tuple[str, ...] | None  # if the response is a factor; y holds their codes
    constants: Mapping[Node, Array]  # of center(), scale(), poly() and splines
    unread: tuple[str, ...]  # names in the formula that are constants, not columns
    dates: tuple[str, ...]  # columns counted in days
    shift: Array  # taken from each column, and last from the response; zero without an intercept
    precision_rule: PrecisionRule | None = None  # what weights="estimate" arrived at

    @lazy
    def layout(self) -> Layout:
        return lay_out(self.terms, self.levels)

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @lazy
    def predictors(self) -> tuple[str, ...]:
        """The columns that a prediction reads."""
        return tuple(name for name in self.layout.predictors if name not in self.unread)

    @lazy
    def columns(self) -> tuple[str, ...]:
        """The columns that a fit reads."""
        response = () if self.terms.response is None else names_in(self.terms.response)
        named = dict.fromkeys((*response, *self.predictors, *self.weighting.columns))
        return tuple(name for name in named if name not in self.unread)

    def block_rows(self, width: int = 0) -> int:
        """Rows to a block, if a pass holds `width` values for each beside the dense columns."""
        dense = len(self.layout.dense_at)
        # A block should outweigh its summary, which may hold a value for each pair of columns.
        least = min(max(len(self.names) ** 2, 4_096 * dense), 25 * BLOCK_CELLS)
        cells = max(BLOCK_CELLS, least if width <= dense else 0)
        # A lone column is so little work that threads would queue for the interpreter.
        most = _LONGEST_BLOCK if max(len(self.names) + 1, width) == 1 else _USUAL_BLOCK
        return max(min(cells // max(dense, width), most), 256)

    def reweighted(self, **columns: str) -> "Design":
        return replace(self, weighting=Weighting(**columns))

    def unshifted(self, coef: Array) -> Array:
        """Coefficients, or directions as columns, taken from the shifted columns to the user's."""
        moved = coef.copy()
        if self.terms.intercept:
            moved[0] -= self.shift[:-1] @ coef
        return moved

    def user_coef(self, coef: Double, response_shifted: bool) -> Array:
        """`unshifted` for a solution, whose intercept may be a small difference of large terms."""
        moved = np.array(coef)
        if not self.terms.intercept:
            return moved
        origin = self.shift[-1] if response_shifted else 0.0
        terms = self.shift[:-1] * moved
        if np.ndim(coef.low) == 0:  # nothing was refined, so there are no further digits to keep
            moved[0] += origin - terms.sum()
            return moved
        factors = np.concatenate([[1.0], -self.shift[1:-1], [1.0]])
        extended = Double(np.append(coef.high, origin), np.append(coef.low, 0.0))
        moved[0] = precise_dot(factors[None], extended)[0]
        return moved

    def unseen(self, block: Block) -> Mask:
        """Rows with a level that the design has no column for, which `encode` would refuse."""
        found = np.zeros(len(block), dtype=bool)
        values = Values(block, self.constants)
        with np.errstate(all="ignore"):
            for node, levels in zip(self.terms.variables, self.levels, strict=True):
                if levels is not None:
                    labels = values.labels(node)
                    found |= (_recoded(labels, levels) < 0) & (labels.codes >= 0)
        return found

    def encode(
        self, block: Block, *, response: bool = True, precise: bool = False, gappy: bool = False
    ) -> Rows:
        """The block's complete rows. Without `response`, only the predictors are read.

        Plain numeric columns are checked through the checksum, at no cost, and screened only if
        that is not finite. `gappy` says to expect missing values, and screens them first.
        """
        needed = self.columns if response else self.predictors
        weighting = self.weighting if response else _UNWEIGHTED
        trusted = self._trusted if response else self.layout.plain
        with np.errstate(all="ignore"):
            if not gappy:
                doubted = [name for name in needed if name not in trusted]
                with suppress(DataError):  # the fault may lie in a row that screening drops
                    if screen(block, doubted, weighting)[0] is block:
                        rows = self._fill(block, 0, response, precise)
                        if np.abs(rows.checksum).max() < _LARGEST_VALUE:
                            return rows
            rows = self._fill(*screen(block, needed, weighting), response, precise)
            if not np.abs(rows.checksum).max() < _LARGEST_VALUE:
                self._refuse_unusable(rows)
            return rows

    def encode_sample(self, screened: Block, dropped: int) -> Rows:
        """The last step of learning: `encode`, setting the shifts to these rows' means."""
        with np.errstate(all="ignore"):
            rows = self._fill(screened, dropped, response=True, precise=False, centre=True)
        if not np.abs(rows.checksum).max() < _LARGEST_VALUE:
            self._refuse_unusable(rows)
        return rows

    @lazy
    def _trusted(self) -> frozenset[str]:
        """Columns in which a missing value is sure to reach the checksum."""
        node = self.terms.response
        bare = node is not None and node.op == "name" and self.response_levels is None
        named = {str(node.value)} if node is not None and bare else set()
        return (self.layout.plain | named) - set(self.weighting.columns)

    def _fill(
        self, block: Block, dropped: int, response: bool, precise: bool, centre: bool = False
    ) -> Rows:
        layout, size = self.layout, len(block)
        values = Values(block, self.constants, precise)
        y, trials = self._response(values) if response else (np.zeros(size), None)
        if trials is not None and not trials.all():
            return self._fill(block[trials != 0], dropped, response, precise, centre)
        variables: list[Any] = [
            values.numbers(node) if levels is None else factor_codes(values, node, levels)
            for node, levels in zip(self.terms.variables, self.levels, strict=True)
        ]
        dense = np.empty((len(layout.dense_at), size))
        low = np.zeros_like(dense) if precise else None
        shifts = self.shift[layout.dense_at].tolist()

        def store(row: int, column: Any) -> None:
            if low is None:
                np.subtract(column, shifts[row], out=dense[row])
            else:
                pair = column - Double(shifts[row])
                dense[row], low[row] = pair.high, pair.low

        if self.terms.intercept:
            dense[0] = 1.0
        coded = []
        for strip in layout.strips:
            amount = None
            for variable, column in strip.numeric:
                value = variables[variable] if column < 0 else variables[variable][column]
                amount = product_of(amount, value)
            if not strip.factors:
                store(strip.rows[0], amount)
                continue
            codes, cells = variables[strip.factors[0]], len(self.levels[strip.factors[0]] or ())
            for factor in strip.factors[1:]:
                codes = codes + variables[factor] * cells
                cells *= len(self.levels[factor] or ())
            for row, cell in zip(strip.rows, strip.cells, strict=False):
                store(row, product_of((codes == cell).astype(np.float64), amount))
            if not strip.rows:
                amounts = None if amount is None else np.asarray(amount)
                coded.append(Coded(codes, amounts, cells, strip.cells, strip.at))
        offset = reduce(add, map(values.plain, self.terms.offsets), None)
        store(-1, y if offset is None else y - offset)

        width, at = len(layout.names), layout.dense_at
        if centre and size and self.terms.intercept:
            means = dense[1:].sum(axis=1) / size
            if np.abs(means).max() < _LARGEST_VALUE:
                self.shift[at[1:]] = means
                dense[1:] -= means[:, None]
        xy = Matrix(dense, at if coded else slice(0, width + 1), tuple(coded), width + 1)
        x = Matrix(dense[:-1], at[:-1] if coded else slice(0, width), xy.coded, width)
        weighting = self.weighting if response else _UNWEIGHTED
        precision, counts = weighting.precision(block), weighting.counts(block)
        checksum = _checksum(block, xy, product_of(product_of(precision, counts), trials))
        y = np.asarray(y)
        rows = Rows(block, x, xy, y, trials, offset, precision, counts, dropped, checksum, low)
        rule = self.precision_rule
        return rows if rule is None else rows._replace(precision=rule.at(rows))

    def _response(self, values: Values) -> tuple[Any, Array | None]:
        node, block = self.terms.response, values.block
        if node is None:
            return np.zeros(len(block)), None
        trials = None
        if is_pair(node):
            successes, failures = map(values.plain, node.args)
            for counts, part in zip((successes, failures), node.args, strict=True):
                refuse_rows(counts < 0, block, counts, f"The count {part} cannot be negative")
            trials = successes + failures
        if block.response is not None:
            return block.response, trials
        if trials is not None:
            return successes / trials, trials
        if self.response_levels is None:
            return values.plain(node), None
        return factor_codes(values, node, self.response_levels).astype(np.float64), None

    def _refuse_unusable(self, rows: Rows) -> None:
        """Complete rows gave a value that is not finite, as log(0) does."""
        names = [*self.names, str(self.terms.response)]
        suspects = [
            (names[at], v) for at, v in zip(rows.xy.positions(), rows.xy.dense, strict=True)
        ]
        suspects += [(names[p.at[0]], p.values) for p in rows.xy.coded if p.values is not None]
        if rows.offset is not None:
            suspects.insert(0, ("The offset", rows.offset))
        if rows.precision is not None:
            suspects.append(("The weight", rows.precision))
        for name, values in suspects:
            refuse_rows(~np.isfinite(values), rows.block, values, f"{name} must be a finite number")
            rule = f"{name} must be in units that keep it below {_LARGEST_VALUE:g}"
            refuse_rows(np.abs(values) > _LARGEST_VALUE, rows.block, values, rule)


_UNWEIGHTED = Weighting()


def is_pair(response: Node) -> bool:
    """Whether a response is cbind(successes, failures)."""
    return response.op == "call" and response.value == "cbind" and len(response.args) == 2


@lru_cache(maxsize=1)
def _ramp() -> Array:
    return np.arange(_LONGEST_BLOCK, dtype=np.float64) + CHECKSUM_OFFSET


def _checksum(block: Block, xy: Matrix, weights: Array | None) -> Array:
    span = block.span
    probe: Any
    if not isinstance(span, range):
        probe = span + float(CHECKSUM_OFFSET)
    elif span.step == 1 and len(span) <= _LONGEST_BLOCK:
        probe = _ramp()[: len(span)] + span.start  # twice as fast as arange
    else:
        start, stop = span.start + CHECKSUM_OFFSET, span.stop + CHECKSUM_OFFSET
        probe = np.arange(start, stop, span.step, dtype=np.float64)
    return xy.t_times(probe if weights is None else probe * weights)


@lru_cache(maxsize=32)
def _recoding(given: tuple[str, ...], known: tuple[str, ...], numeric: bool) -> Indices:
    """Levels that were read as numbers, as 01 is in a file with no letters, match by value."""
    position = {level: code for code, level in enumerate(known)}
    spellings: dict[str, list[int]] = {}
    for code, level in enumerate(known if numeric else ()):
        with suppress(ValueError):
            spellings.setdefault(number_label(float(level)), []).append(code)
    position |= {text: codes[0] if len(codes) == 1 else -1 for text, codes in spellings.items()}
    return np.array([*(position.get(level, -1) for level in given), -1], dtype=np.intp)


def _recoded(labels: Labels, levels: tuple[str, ...]) -> Indices:
    if labels.levels == levels:
        return labels.codes.astype(np.intp, copy=False)
    return _recoding(labels.levels, levels, labels.numeric).take(labels.codes)


def factor_codes(values: Values, node: Node, levels: tuple[str, ...]) -> Indices:
    labels = values.labels(node)
    codes = _recoded(labels, levels)
    if codes.min(initial=0) < 0:
        row = int(np.argmin(codes))
        place = f"row {values.block.span[row] + 1}"
        if labels.codes[row] < 0:
            raise DataError(f"{node} has no value in {place}. Correct that row or leave it out.")
        level = labels.levels[labels.codes[row]]
        if level in levels:
            raise DataError(
                f"{node} is the number {level} in {place}, which the fit knows in more than one "
                "spelling. Give that column as text."
            )
        raise DataError(
            f"{node} has the level {level!r} in {place}, which the fit never saw. "
            + suggestion(level, levels)
        )
    return codes
