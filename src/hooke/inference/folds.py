"""The `folds=` option as a plan, and each fold's cross-products in one pass.

Each row has a key, drawn from the seed and the row's number in the source, and the plan cuts the
keys of the rows in use into runs of equal length. So a plan holds no rows, copies of a row share a
fold, and blocks may come in any size and go to any machine.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from hooke import text
from hooke.data.columns import Block, Labels, as_labels, missing
from hooke.data.groups import identities
from hooke.data.memory import beside, from_mapping
from hooke.data.source import Source
from hooke.errors import DataError, HookeError, check_count
from hooke.formula.design import Design, Rows, is_pair
from hooke.formula.model_data import ModelData
from hooke.formula.screening import refuse_rows
from hooke.formula.values import Values
from hooke.numeric import random
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.matrix import Matrix

# A count, "loo", a held-out fraction, or a label for each row of the source.
FoldOption = int | float | str | Sequence[int | None]

ONE_OUT = "leave-one-out cross-validation"
_MOST_KEYS = 1_000_000  # past this, chance alone balances the folds to well under 1%
_MOST_CELLS = 100_000_000


def check_folds(folds: Any) -> FoldOption:
    """The option in a form that a recipe can hold and save. Labels become codes."""
    if isinstance(folds, Real) and not isinstance(folds, bool):
        if 0 < (number := float(folds)) < 1:
            return number
        return check_count("folds", int(number) if number.is_integer() else number, least=2)
    if isinstance(folds, str) and folds == "loo":
        return folds
    if isinstance(folds, str) or not hasattr(folds, "__len__") or getattr(folds, "ndim", 1) != 1:
        raise HookeError(
            f'folds cannot be {folds!r:.60}. Give a count, "loo", a fraction to hold out, '
            "or a fold label for each row."
        )
    return tuple(None if code < 0 else code for code in _codes("folds", folds).tolist())


def _codes(option: str, labels: Any) -> Indices:
    """-1 where a label is missing."""
    return as_labels(from_mapping({option: labels}).gather([option]).columns[option]).codes


def _by_row(data: ModelData, keys: Array, kind: str) -> Array:
    if len(keys) != (n_rows := source_rows(data)):
        raise HookeError(
            f"There are {len(keys):,} {kind} labels for {n_rows:,} rows. "
            "Give one for each row of the data, incomplete rows included."
        )
    return keys


@dataclass(frozen=True, eq=False)
class _Keys:
    """How a row gets its key and its stratum."""

    stream: np.uint64 | None  # None keys rows by their numbers
    given: Array | None = None  # by row number, from the user's labels of folds or of groups
    groups: str | None = None
    order: str | None = None
    stratifier: Design | None = None

    @property
    def columns(self) -> list[str]:
        named = (self.groups, self.order) if self.given is None else ()
        return [name for name in named if name is not None]

    @property
    def shared(self) -> bool:
        """Whether rows with equal keys are one unit."""
        return self.given is not None or self.groups is not None

    def of(self, block: Block) -> Array:
        if self.given is not None:
            return self.given[block.numbers]
        if self.order is not None:
            if isinstance(times := block.columns[self.order], Labels):
                raise DataError(f"order={self.order!r} must be a column of numbers or dates.")
            return times.astype(np.float64)
        if self.stream is None:
            return block.numbers.astype(np.float64)
        if self.groups is None:
            return random.uniform(self.stream, block.numbers)
        column = block.columns[self.groups]
        return np.where(missing(column), np.nan, random.uniform(self.stream, identities(column)))

    @property
    def n_strata(self) -> int:
        return 1 if self.stratifier is None else len(self.stratifier.response_levels or "01")

    def strata(self, block: Block) -> Indices:
        """The response's class; anything will do where it is missing."""
        design = self.stratifier
        assert design is not None and design.terms.response is not None
        values, levels = Values(block, design.constants), design.response_levels
        with np.errstate(all="ignore"):
            if block.response is not None:
                return block.response.round().astype(np.intp).clip(0, self.n_strata - 1)
            if levels is None:
                return (values.plain(design.terms.response) > 0.5).astype(np.intp)
            labels = values.labels(design.terms.response)
        position = {level: code for code, level in enumerate(levels)}
        return np.array([*(position.get(level, 0) for level in labels.levels), 0])[labels.codes]


@dataclass(frozen=True, eq=False)
class Folds:
    """Fold f holds out the rows of part f. The rows of part `count`, if any, only ever train."""

    count: int
    about: str  # such as "10-fold cross-validation"
    keys: _Keys
    cuts: Sequence[Array]  # for each stratum, the keys at which the second and later runs start
    has_reserve: bool = False  # the first run is never held out
    one_out: bool = False  # each fold is one row; without `cuts`, the row of that number

    @property
    def parts(self) -> int:
        return self.count + self.has_reserve

    def of(self, rows: Rows | Block) -> Indices:
        """Each row's part. With groups or an order, the rows must come from `view` or `over`."""
        block = rows if isinstance(rows, Block) else rows.block
        if not self.cuts:
            return block.numbers
        keys = self.keys.of(block)
        runs = _runs(self.cuts[0], keys)
        if len(self.cuts) > 1:
            strata = self.keys.strata(block)
            for stratum, cuts in enumerate(self.cuts[1:], 1):
                within = np.flatnonzero(strata == stratum)
                runs[within] = _runs(cuts, keys[within])
        return (runs - 1) % self.parts if self.has_reserve else runs

    def trains(self, fold: int, parts: Indices) -> Any:
        """Which of these parts a fold is fitted to."""
        if self.keys.order is None:
            return parts != fold
        return (parts < fold) | (parts == self.count)

    def view(self, source: Source) -> Source:
        """The source, with blocks that carry the columns the plan reads."""
        return _carrying(source, self.keys.columns)

    def over(self, data: ModelData) -> ModelData:
        return _over(data, self.keys.columns)

    def training(self, source: Source, fold: int) -> Source:
        return source.amended(
            lambda block: block.recounted(1.0 * self.trains(fold, self.of(block))), self._reads
        )

    def held_out(self, source: Source, fold: int) -> Source:
        return source.amended(
            lambda block: block.recounted(1.0 * (self.of(block) == fold)), self._reads
        )

    @property
    def _reads(self) -> tuple[str, ...]:
        stratifier = self.keys.stratifier
        return (*self.keys.columns, *(() if stratifier is None else stratifier.columns))

    def training_sums(self, by_part: Array) -> Array:
        """From sums within each part (the first axis) to sums over each fold's training rows.

        Nothing is subtracted, so a part with huge values costs the others no digits.
        """
        sums = np.zeros((self.count, *by_part.shape[1:]))
        np.cumsum(by_part[: self.count - 1], axis=0, out=sums[1:])
        if self.keys.order is None:
            sums[:-1] += np.cumsum(by_part[1 : self.count][::-1], axis=0)[::-1]
        return sums + by_part[-1] if self.has_reserve else sums

    def members(self, rows: Rows) -> list[tuple[int, Indices]]:
        """Each part that has some of these rows, and their positions."""
        parts = self.of(rows)
        order = np.argsort(parts.astype(np.min_scalar_type(self.parts)), kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(parts[order])) + 1)
        return [(int(parts[run[0]]), run) for run in runs]


def _runs(cuts: Array, keys: Array) -> Indices:
    if len(cuts) > 32:
        return np.searchsorted(cuts, keys, "right")
    runs = np.zeros(len(keys), dtype=np.uint8)  # a search of random keys mispredicts every branch
    for cut in cuts:
        runs += keys >= cut
    return runs.astype(np.intp)


def fold_grams(
    data: ModelData, folds: Folds, columns: Callable[[Rows], Matrix] | None = None
) -> Array:
    """(parts, w, w): each part's weighted cross-products of `rows.xy`, or of dense `columns`.

    `[:count]` are the held-out rows', `folds.training_sums` gives the training rows', and the sum
    is that of all rows.
    """
    width = len(data.design.names) + 1
    if not grams_fit(folds, width):
        raise HookeError(
            f"{folds.count:,} folds of {width - 1:,} columns take too much memory. "
            "Use fewer folds, such as folds=10."
        )

    def work(rows: Rows) -> Array:
        matrix, weights = rows.xy if columns is None else columns(rows), rows.weights
        grams = np.zeros((folds.parts, matrix.width, matrix.width))
        for part, places in folds.members(rows):
            grams[part] = matrix[places].gram(None if weights is None else weights[places])
        return grams

    return folds.over(data).reduce(work, width=0 if columns is None else width)


def grams_fit(folds: Folds, width: int) -> bool:
    """Whether `fold_grams` can hold the cross-products of so many columns."""
    return folds.parts * width**2 <= _MOST_CELLS


def source_rows(data: ModelData) -> int:
    """How many rows the source has, in use or not."""
    return data.source.n_rows or int(data.source.reduce(data.design.columns, len))


def _carrying(source: Source, columns: Sequence[str]) -> Source:
    return source.amended(lambda block: block, columns) if columns else source


def _over(data: ModelData, columns: Sequence[str]) -> ModelData:
    if set(columns) <= set(data.design.columns):
        return data
    return ModelData(data.design, _carrying(data.source, columns), data.sample, data.known)


def plan_folds(
    data: ModelData,
    folds: Any = 10,
    *,
    seed: int = 0,
    repeat: int = 0,
    stratify: bool = False,
    groups: Any = None,
    order: str | None = None,
) -> Folds:
    """Split the rows that `data` uses. A count above the number of rows leaves one out at a time.

    stratify: give each fold its share of each class of the response (a factor, or 0 and 1).
    groups: a column, or labels, whose equal values share a fold; by default the design's `cluster`.
    order: a column of times; each fold is then fitted to earlier rows only.
    """
    folds, design = check_folds(beside(data.source, "folds=", folds)), data.design
    keys = _Keys(stream := random.stream(seed, "folds", repeat))
    if isinstance(folds, tuple):
        if groups is not None or order is not None:
            raise HookeError("Fold labels settle the folds. Leave out groups= and order=.")
        keys = replace(keys, given=_by_row(data, np.array(folds, dtype=np.float64), "fold"))
    elif order is not None:
        if groups is not None:
            raise HookeError("Give groups= or order=, not both.")
        if not isinstance(order, str):
            raise HookeError("order= takes the name of a column of times.")
        keys = replace(keys, order=order)
    elif not isinstance(groups, str | None):
        codes = _codes("groups", beside(data.source, "groups=", groups))
        drawn = np.where(codes < 0, np.nan, random.uniform(stream, codes.clip(min=0)))
        keys = replace(keys, given=_by_row(data, drawn, "group"), groups="group")
    elif (groups := groups or design.weighting.cluster) is not None:
        keys = replace(keys, groups=groups)
    elif folds == "loo":
        keys, n_rows = _Keys(None), data.tally.n_rows
        if n_rows > _MOST_KEYS or n_rows == data.source.n_rows != 1:
            return Folds(source_rows(data), ONE_OUT, keys, (), one_out=True)
    elif stratify and design.terms.response is not None:
        keys = replace(keys, stratifier=None if is_pair(design.terms.response) else design)
    for name in keys.columns:
        data.source.resolve(name)
    return _cut(keys, _sorted_keys(data, keys), folds)


def _sorted_keys(data: ModelData, keys: _Keys) -> list[Array | None]:
    """Each stratum's keys among the rows in use; None if there are too many to hold."""
    n = data.tally.n_rows
    if keys.stream is not None and not (keys.shared or keys.order or keys.stratifier):
        if n > _MOST_KEYS:
            return [None]
        if n == data.source.n_rows:
            return [np.sort(random.uniform(keys.stream, np.arange(n)))]

    def work(rows: Rows) -> list[Array | None]:
        found = keys.of(rows.block)
        named = keys.groups or keys.order or "folds"
        refuse_rows(np.isnan(found), rows.block, found, f"The folds need a value of {named!r}")
        if keys.order is not None and n > _MOST_KEYS:  # a sample gives the quantiles
            assert keys.stream is not None
            return [found[random.uniform(keys.stream, rows.block.numbers) < _MOST_KEYS / 2 / n]]
        if keys.stratifier is None:
            return [_held(np.unique(found) if keys.shared else found)]
        strata = keys.strata(rows.block)
        return [_held(found[strata == stratum]) for stratum in range(keys.n_strata)]

    def joined(left: Array | None, right: Array | None) -> Array | None:
        if left is None or right is None:
            return None
        return _held(np.union1d(left, right) if keys.shared else np.concatenate([left, right]))

    found = _over(data, keys.columns).reduce(work, lambda a, b: list(map(joined, a, b)))
    return [None if some is None else np.sort(some) for some in found]


def _held(keys: Array) -> Array | None:
    return keys if len(keys) <= _MOST_KEYS else None


def _cut(keys: _Keys, found: Sequence[Array | None], folds: FoldOption) -> Folds:
    units = sum(_MOST_KEYS + 1 if some is None else len(some) for some in found)
    unit = "group" if keys.groups else "row" if keys.given is None else "fold label"
    if units < 2:
        raise DataError(f"Cross-validation needs two {unit}s or more, and there is one.")
    timed, held = keys.order is not None, isinstance(folds, float)
    runs = 2 if held else min(folds + timed, units) if isinstance(folds, int) else units
    if runs > _MOST_KEYS or (timed and folds == "loo"):
        raise HookeError("Leaving one out at a time is not possible here. Give a count of folds.")
    cuts, dealt = [], 0
    for some in found:
        if some is None:
            cuts.append(np.array([1 - folds]) if held else np.arange(1, runs) / runs)  # type: ignore[operator]
            continue
        if isinstance(folds, float):
            size = round((dealt + len(some)) * folds) - round(dealt * folds)
            starts = np.array([len(some) - size])
        else:  # the rows left over go on round the folds from where the last stratum's ended
            extra = (np.arange(runs) - dealt) % runs < len(some) % runs
            starts = np.cumsum(len(some) // runs + extra)[:-1]
        cuts.append(np.append(some, np.inf)[starts])
        dealt += len(some)
    if isinstance(folds, float) and not 0 < round(units * folds) < units:
        raise HookeError(
            f"Holding out {folds} of {units:,} {unit}s leaves one side empty. Use another fraction."
        )
    if timed:  # rows of one time stay together, so runs may be fewer
        assert found[0] is not None
        cuts = [np.unique(cuts[0][cuts[0] > found[0][0]])]
        if (runs := len(cuts[0]) + 1) < 2:
            raise DataError(f"order={keys.order!r} has too few different values to split by.")
    count, one_out = runs - (timed or held), runs == units and not (timed or held)
    about = _about(keys, count, folds, one_out)
    return Folds(count, about, keys, cuts, timed or held, one_out and not keys.shared)


def _about(keys: _Keys, count: int, folds: FoldOption, one_out: bool) -> str:
    about = f"{count:,}-fold cross-validation"
    if isinstance(folds, float):
        about = f"a {text.percent(folds)} hold-out"
    if keys.order is not None:
        return f"{about} forward in {keys.order}"
    if keys.groups is not None:
        return f"{about} with each {keys.groups} kept together"
    if keys.given is not None:
        return f"{about} on the given folds"
    if one_out:
        return ONE_OUT
    return about if keys.stratifier is None else f"{about}, stratified"
