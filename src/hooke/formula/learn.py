"""Learning a design: levels and constants from all complete rows, and shifts from a sample."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from hooke.data.columns import Block, Labels, missing
from hooke.data.source import Source
from hooke.errors import DataError
from hooke.formula.design import Design, Rows, is_pair
from hooke.formula.factors import LevelCounts, check_size
from hooke.formula.layout import lay_out
from hooke.formula.screening import Weighting, refuse_rows, screen
from hooke.formula.terms import Terms
from hooke.formula.transforms import Transform, transform_of
from hooke.formula.tree import Node, names_in, walk
from hooke.formula.values import Values
from hooke.numeric.arrays import Array


def learn_design(terms: Terms, source: Source, weighting: Weighting) -> tuple[Design, Rows | None]:
    """The design, and a sample of its rows unless the sample had none."""
    nodes, named, transforms = _survey(terms)
    unread = ("pi",) if "pi" in named and not source.has("pi") else ()
    columns = [name for name in dict.fromkeys(named + weighting.columns) if name not in unread]
    if not columns:
        raise DataError("The formula names no column of the data.")
    for node in terms.variables:
        if node.op == "name" and node.value not in unread:
            check_size(node, source.fewest_labels(str(node.value)))
    learner = _Learner(source, columns, weighting)
    for stage in transforms:
        learner.learn_constants(stage)
    *levels, response_levels = learner.levels(nodes, len(terms.variables))
    dates = tuple(name for name in columns if source.is_date(name))
    width = len(lay_out(terms, tuple(levels)).names)
    known = tuple(levels), response_levels, learner.constants, unread, dates
    design = Design(terms, weighting, *known, np.zeros(width + 1))
    if not len(learner.sample):
        return design, None
    rows = design.encode_sample(learner.sample, learner.dropped)
    return design, rows if rows.size else None


@lru_cache(maxsize=64)
def _survey(terms: Terms) -> tuple[list[Node | None], tuple[str, ...], list[list[Transform]]]:
    """The variables and response, the names in all, and transforms with the innermost first."""
    response = terms.response
    everything = [*([response] if response else []), *terms.variables, *terms.offsets]
    stages: dict[int, dict[Node, Transform]] = {}

    def depth(node: Node) -> int:
        below = max(map(depth, node.args), default=0)
        transform = transform_of(node) if node.op == "call" else None
        if transform is None or not transform.learns:
            return below
        stages.setdefault(below, {})[node] = transform
        return below + 1

    for node in everything:
        if any(part.op == "dot" for part in walk(node)):
            raise DataError(f"In {node}, a dot cannot stand for columns. Name them.")
        depth(node)
    nodes = [*terms.variables, None if response is None or is_pair(response) else response]
    return nodes, names_in(*everything), [list(stages[key].values()) for key in sorted(stages)]


class _Learner:
    def __init__(self, source: Source, columns: Sequence[str], weighting: Weighting) -> None:
        self.source, self.columns, self.weighting = source, columns, weighting
        self.constants: dict[Node, Array] = {}
        sample = source.sample(columns)
        self.whole = len(sample) == source.n_rows
        with np.errstate(all="ignore"):
            self.sample, self.dropped = screen(sample, columns, weighting)

    def _pass(
        self, summarize: Callable[[Values, Array | None], tuple[Any, ...]]
    ) -> tuple[Any, ...]:
        columns, weighting, constants = self.columns, self.weighting, dict(self.constants)

        def work(block: Block) -> tuple[Any, ...] | None:
            with np.errstate(all="ignore"):
                block, _ = screen(block, columns, weighting)
                if not len(block):
                    return None
                return summarize(Values(block, constants), weighting.counts(block))

        total = work(self.sample) if self.whole else self.source.reduce(columns, work)
        if total is None:
            raise no_rows(self.source, columns)
        return total

    def learn_constants(self, transforms: Sequence[Transform]) -> None:
        def summarize(values: Values, counts: Array | None) -> tuple[Any, ...]:
            summaries = []
            for transform in transforms:
                x = values.plain(transform.operand)
                rule = f"{transform.operand} must be a finite number"
                refuse_rows(~(np.abs(x) < 1e140), values.block, x, rule)
                summaries.append(transform.summarize(x, counts))
            return tuple(summaries)

        for transform, summary in zip(transforms, self._pass(summarize), strict=True):
            self.constants[transform.node] = transform.constants(summary)

    def levels(self, nodes: Sequence[Node | None], predictors: int) -> list[tuple[str, ...] | None]:
        """Each variable's levels that have complete rows; None if it is numeric."""
        values = Values(self.sample, self.constants)
        with np.errstate(all="ignore"):
            natural = [None if node is None else values.natural(node) for node in nodes]
        factors = {
            node: value
            for node, value in zip(nodes, natural, strict=True)
            if node is not None and isinstance(value, Labels)
        }
        counts = self.weighting.counts(self.sample)
        found = {node: LevelCounts.of(node, labels, counts) for node, labels in factors.items()}
        # In memory a column lists all its levels, and the sample has often met them all.
        listed = self.source.in_memory(self.columns)
        unsure = [
            node
            for node, labels in factors.items()
            if not (
                listed and not labels.numeric and 0 < len(found[node].counts) == len(labels.levels)
            )
        ]
        if unsure and not (self.whole and len(self.sample)):

            def summarize(values: Values, counts: Array | None) -> tuple[LevelCounts, ...]:
                return tuple(LevelCounts.of(node, values.labels(node), counts) for node in unsure)

            found.update(zip(unsure, self._pass(summarize), strict=True))
        for node in nodes[:predictors]:
            if node in found and (self.whole or node in unsure):
                found[node].refuse_identifier()
        return [found[node].ordered() if node in found else None for node in nodes]


def no_rows(source: Source, columns: Sequence[str]) -> DataError:
    def present(block: Block) -> Array:
        counts = [np.count_nonzero(~missing(block.columns[name])) for name in columns]
        return np.array([len(block), *counts], dtype=np.float64)

    total, *counts = source.reduce(columns, present)
    if not total:
        return DataError("The data has no rows.")
    emptiest = int(np.argmin(counts))
    if counts[emptiest] == total:
        return DataError("No row is left to fit: every row has a weight or a count of zero.")
    return DataError(
        f"No row is complete. Column {columns[emptiest]!r} is missing in "
        f"{total - counts[emptiest]:,.0f} of {total:,.0f} rows; fill it in or leave it out."
    )
