"""Samples given as (x), as (x, y), or as a formula with data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from hooke import text
from hooke.data.columns import Block, Labels, as_labels
from hooke.data.convert import is_from
from hooke.data.inputs import as_source
from hooke.data.memory import from_mapping
from hooke.data.source import Flavor, Source, T
from hooke.errors import DataError, FormulaError, HookeError, listing
from hooke.formula.factors import LevelCounts
from hooke.formula.grammar import parse_formula
from hooke.formula.screening import Weighting, refuse_rows, screen
from hooke.formula.transforms import transform_of
from hooke.formula.tree import Node, name, names_in, walk
from hooke.formula.values import Values
from hooke.lazy import lazy
from hooke.numeric.arrays import EPSILON, Array, Indices
from hooke.settings import settings

_BLOCK_ROWS = 262_144  # a row takes little work, so shorter blocks keep threads waiting
_LARGEST = 1e150  # sums of squares of larger values overflow
_MANY_GROUPS = "Keep two, or use anova_test. Two columns of the same subjects need paired=True."


class Chunk(NamedTuple):
    """The complete rows of one block."""

    values: tuple[Array, ...]
    labels: tuple[Labels, ...]
    counts: Array | None
    dropped: int
    epsilon: float  # the relative rounding of the values, as they were stored


@dataclass(frozen=True)
class Reader:
    """Turns a block into a Chunk. It holds no rows, so it can travel to a cluster's workers."""

    values: tuple[Node, ...]
    labels: tuple[Node, ...]
    columns: tuple[str, ...]
    weighting: Weighting

    def __call__(self, block: Block) -> Chunk:
        with np.errstate(all="ignore"):
            if self._is_bare and block.counts is None:
                columns: tuple[Any, ...] = tuple(map(block.columns.get, self._measured))
                if all(map(_is_clean, columns)):
                    return Chunk(columns, (), None, 0, EPSILON)
            block, dropped = screen(block, self.columns, self.weighting)
            found = Values(block, {})
            values = tuple(_finite(found.plain(node), node, block) for node in self.values)
            labels = tuple(as_labels(found.natural(node)) for node in self.labels)
        epsilon = EPSILON
        for column in self._measured:
            stored = getattr(block.columns.get(column), "dtype", None)
            if stored is not None and stored.char in "ef":
                epsilon = max(epsilon, float(np.finfo(stored).eps))
        return Chunk(values, labels, self.weighting.counts(block), dropped, epsilon)

    @lazy
    def _measured(self) -> tuple[str, ...]:
        return names_in(*self.values)

    @lazy
    def _is_bare(self) -> bool:
        """Whether it reads nothing but columns of numbers, as they stand."""
        named = tuple(map(name, self._measured))
        return not self.labels and self.values == named and self.columns == self._measured


@lru_cache(maxsize=64)
def _plain_reader(columns: tuple[str, ...], labels: bool) -> Reader:
    nodes = tuple(map(name, columns))
    return Reader(() if labels else nodes, nodes if labels else (), columns, Weighting())


def _is_clean(column: Any) -> bool:
    return getattr(column, "dtype", None) == np.float64 and np.dot(column, column) < _LARGEST**2


def _finite(values: Array, node: Node, block: Block) -> Array:
    if not _is_clean(values):
        rule = f"{label(node)} must be finite (and under {_LARGEST:g} in size)"
        refuse_rows(~(np.abs(values) < _LARGEST), block, values, rule)
    return values


def label(node: Node) -> str:
    return str(node.value) if node.op == "name" else str(node)


@dataclass(frozen=True)
class Variables:
    """Numbers and labels that stand side by side in one source, not yet read."""

    source: Source
    reader: Reader
    notes: tuple[str, ...] | None = None  # if given, they replace the source's remarks

    @classmethod
    def of(
        cls,
        source: Source,
        values: Sequence[Node],
        labels: Sequence[Node] = (),
        freq: str | None = None,
    ) -> "Variables":
        weighting = Weighting(freq=freq)
        for node in (*values, *labels):
            if not names_in(node) or any(map(_is_for_models, walk(node))):
                raise FormulaError(f"{node} has no meaning here. Name a column, as in y or log(y).")
        used = dict.fromkeys((*names_in(*values, *labels), *weighting.columns))
        columns = tuple(word for word in used if word != "pi" or source.has(word))
        for column in columns:
            source.resolve(column)
        return cls(source, Reader(tuple(values), tuple(labels), columns, weighting))

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Any], labels: bool = False) -> "Variables":
        """Arrays of one length, taken as numbers or as `labels`."""
        for key, array in arrays.items():
            if not hasattr(array, "__len__") or isinstance(array, str) or not _axes(array):
                raise DataError(
                    f"{key} must be a list or array of values, unlike {array!r:.40}. "
                    "Options have names, as in mu=5."
                )
            if _axes(array) > 1:
                raise DataError(
                    f'{key} is a table. Name its columns first, as in ("y ~ g", table).'
                )
        if len(sizes := {len(array) for array in arrays.values()}) > 1:
            raise DataError(
                f"{' and '.join(arrays)} must pair up, but have {min(sizes):,} and {max(sizes):,} "
                "values. Give each one value for every pair, with NaN where it is missing."
            )
        from_pandas = any(type(array).__module__.startswith("pandas") for array in arrays.values())
        arrays, notes = _aligned(arrays) if from_pandas else (arrays, ())
        source = from_mapping(arrays)
        source.flavor = "pandas" if from_pandas else "polars"
        return cls(source, _plain_reader(tuple(arrays), labels), notes)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(label, self.reader.values))

    def reduce(self, work: Callable[[Chunk], T]) -> tuple[T, int]:
        """One pass, in which summaries add: their total, and the rows dropped."""
        reader = self.reader

        def step(block: Block) -> Any:
            chunk = reader(block)
            return work(chunk) if len((chunk.values or chunk.labels)[0]) else None, chunk.dropped

        total, dropped = self.source.reduce(reader.columns, step, block_rows=_BLOCK_ROWS)
        if total is None:
            raise self._nothing_left(dropped)
        return total, dropped

    def gather(self, purpose: str) -> Chunk:
        """All complete rows at once, each repeated as often as it counts."""
        chunk = self.reader(self.source.gather(self.reader.columns, purpose))
        if not len((chunk.values or chunk.labels)[0]):
            raise self._nothing_left(chunk.dropped)
        if chunk.counts is None:
            return chunk
        if 8 * (total := chunk.counts.sum()) > settings.memory_mb * 1e6:
            raise DataError(
                f"{purpose} needs all {total:,.0f} repeated rows in memory, and the limit is "
                f"{settings.memory_mb:,} MB. Raise it with hooke.configure(memory_mb=...)."
            )
        rows = np.repeat(np.arange(len(chunk.counts)), chunk.counts.astype(np.intp))
        values, labels = tuple(v[rows] for v in chunk.values), tuple(g[rows] for g in chunk.labels)
        return chunk._replace(values=values, labels=labels, counts=None)

    def remarks(self) -> tuple[str, ...]:
        return tuple(self.source.remarks(self.reader.columns)) if self.notes is None else self.notes

    def _nothing_left(self, dropped: int) -> DataError:
        who = " or ".join(self.reader.columns)
        if dropped:
            return DataError(f"No values are left: {who} is missing in all {dropped:,} rows.")
        return DataError(f"There are no values in {who}. Give a sample with some rows.")


def _aligned(arrays: Mapping[str, Any]) -> tuple[Mapping[str, Any], tuple[str, ...]]:
    """Two pandas series that have the same labels in different orders pair up by label."""
    if len(arrays) == 2 and all(is_from("pandas", "Series", one) for one in arrays.values()):
        (_, first), (key, other) = arrays.items()
        if not first.index.equals(other.index) and first.index.is_unique and other.index.is_unique:
            rows = other.index.get_indexer(first.index)
            if rows.min() >= 0:
                note = "The series were paired by their index, which they hold in different orders."
                return {**arrays, key: other.iloc[rows]}, (note,)
    return arrays, ()


def _axes(array: Any) -> int:
    return len(getattr(array, "shape", (0,)))


def _is_for_models(node: Node) -> bool:
    return node.op == "dot" or (node.op == "call" and transform_of(node) is not None)


def dropped_note(dropped: int) -> tuple[str, ...]:
    return (f"Dropped {text.counted(dropped, 'row')} with a missing value.",) if dropped else ()


def formula_sides(formula: str, data: Any) -> tuple[Source, Node, Node | None]:
    """The source and both sides of "y ~ g". "y ~ 1" and "y" have no right side."""
    if data is None:
        raise HookeError(f'{formula!r} needs data, as in ({formula!r}, "file.csv").')
    source = as_source(data)
    if source.has(formula):
        return source, name(formula), None
    left, right = parse_formula(formula if "~" in formula else f"{formula} ~ 1")
    if left is None or right.op in ("+", "*", ":", "/"):
        raise FormulaError(
            f'A test takes one variable on each side of the ~, as in "y ~ g", unlike {formula!r}. '
            "For several predictors, fit a model with lm."
        )
    return source, left, None if (right.op, right.value) == ("number", 1) else right


def or_data(y: Any, data: Any) -> Any:
    """The second argument, which may be given as `data=` after a formula."""
    if y is not None and data is not None:
        raise HookeError('data= goes with a formula, as in ("y ~ g", data=table). Give it once.')
    return y if data is None else data


def several(x: Any, y: Any, more: tuple[Any, ...]) -> tuple[Any, Any]:
    """(x, y, z, ...) in the form that `locate` takes."""
    if more and isinstance(x, str):
        raise HookeError("After the formula and the data, options have names, as in level=0.9.")
    return ([x, y, *more], None) if more else (x, y)


def locate(
    x: Any, y: Any = None, *, paired: bool = False, freq: str | None = None
) -> list[Variables]:
    """Where the samples are: in one set of variables, or one set for each unpaired array."""
    if isinstance(x, str):
        source, left, right = formula_sides(x, y)
        if right is not None:
            sides = ([left, right], []) if paired else ([left], [right])
            if right.op == "|" and not paired:
                raise FormulaError(f"{x!r} names pairs, so it needs paired=True.")
            return [Variables.of(source, *sides, freq)]
        found = [Variables.of(source, [left], freq=freq)]
    elif freq is not None:
        raise HookeError('freq= names a column, so it needs a formula and data: ("y ~ g", data).')
    elif y is not None and paired:
        return [Variables.of_arrays({"x": x, "y": y})]
    else:
        if y is not None:
            arrays = {"x": x, "y": y}
        elif isinstance(x, Mapping):
            arrays = {str(key): array for key, array in x.items()}
        elif isinstance(x, list | tuple) and x and np.ndim(x[0]):
            arrays = {f"group {index + 1}": array for index, array in enumerate(x)}
        else:
            arrays = {str(getattr(x, "name", None) or "x"): x}
        found = [Variables.of_arrays({key: array}) for key, array in arrays.items()]
    if paired or not found:
        raise HookeError('This needs two samples: give (x, y), or a formula such as "y ~ x".')
    return found


@dataclass(frozen=True)
class Samples:
    """Complete, finite values: an array for each group, or for each member of the pairs."""

    arrays: tuple[Array, ...]
    names: tuple[str, ...]
    response: str = ""  # what was measured, if the arrays are a formula's groups
    n_dropped: int = 0
    remarks: tuple[str, ...] = ()
    flavor: Flavor = "polars"
    epsilon: float = EPSILON  # the relative rounding of the values, as they were stored

    @property
    def notes(self) -> tuple[str, ...]:
        """What a summary should say about the data."""
        return (*dropped_note(self.n_dropped), *self.remarks)

    @property
    def details(self) -> dict[str, Any]:
        sizes = list(map(len, self.arrays))
        groups = list(self.names)
        return {"n": sum(sizes), "n_dropped": self.n_dropped, "groups": groups, "sizes": sizes}

    def check_sizes(self, least: int) -> None:
        check_sizes(self.names, map(len, self.arrays), least)


def check_sizes(names: Sequence[str], sizes: Iterable[float], least: int) -> None:
    for group, size in zip(names, sizes, strict=True):
        if size < least:
            raise DataError(
                f"{group!r} has only {text.counted(size, 'value')}, and this needs {least} or "
                "more. Give more data."
            )


def check_two_groups(names: Sequence[str]) -> None:
    if len(names) != 2:
        raise DataError(
            f"This compares two groups, and the data has {len(names):,}: {listing(names)}. "
            + (_MANY_GROUPS if len(names) > 2 else "Give a second.")
        )


def rows_by_level(node: Node, labels: Labels) -> tuple[LevelCounts, dict[str, Indices]]:
    """The levels' sizes, and the rows of each level that has any."""
    levels = LevelCounts.of(node, labels, None)
    # NumPy sorts short integers in linear time.
    order = np.argsort(labels.codes.astype(np.min_scalar_type(len(labels.levels))), kind="stable")
    edges = pairwise(accumulate(levels.counts.values(), initial=0))
    return levels, {level: order[a:b] for level, (a, b) in zip(levels.counts, edges, strict=True)}


def ordered_groups(node: Node, labels: Labels) -> dict[str, Indices]:
    """Each level's rows, in the levels' order."""
    levels, rows = rows_by_level(node, labels)
    return {level: rows[level] for level in levels.ordered()}


def read_samples(
    x: Any,
    y: Any = None,
    *,
    paired: bool = False,
    freq: str | None = None,
    purpose: str = "This test",
) -> Samples:
    """The samples in memory, without missing values.

    (x) and ("y", data) give one array, and (x, y) two. ("y ~ g", data) and a dict of arrays give
    one for each group. With `paired`, (x, y) and ("a ~ b", data) give two of one length.
    """
    return gathered(locate(x, y, paired=paired, freq=freq), purpose)


def gathered(located: Sequence[Variables], purpose: str) -> Samples:
    first, chunks = located[0], [part.gather(purpose) for part in located]
    samples = Samples(
        tuple(values for chunk in chunks for values in chunk.values),
        tuple(word for part in located for word in part.names),
        n_dropped=sum(chunk.dropped for chunk in chunks),
        remarks=first.remarks(),
        flavor=first.source.flavor,
        epsilon=max(chunk.epsilon for chunk in chunks),
    )
    if not first.reader.labels:
        return samples
    (values,), (labels,) = chunks[0].values, chunks[0].labels
    groups = ordered_groups(first.reader.labels[0], labels)
    if len(groups) < 2:
        check_two_groups(list(groups))
    arrays = tuple(map(values.take, groups.values()))
    return replace(samples, arrays=arrays, names=tuple(groups), response=samples.names[0])
