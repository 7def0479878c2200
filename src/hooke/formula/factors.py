"""factor() and C(): which levels a variable has, and in what order."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hooke.data.columns import Labels, level_order
from hooke.errors import DataError, suggestion
from hooke.formula.calls import arguments, literals
from hooke.formula.tree import Node, number_text

MAX_LEVELS = 10_000
_REFERENCE_SYNONYMS = {"reference": "ref", "base": "ref"}


@dataclass(frozen=True)
class FactorCall:
    operand: Node
    reference: str | None
    levels: tuple[str, ...]  # the order that the user gave, if any


@lru_cache(maxsize=1024)
def factor_call(node: Node) -> FactorCall | None:
    if node.op != "call" or node.value not in ("factor", "as.factor", "C", "relevel"):
        return None
    given = arguments(node, ["x", "ref", "levels"], _REFERENCE_SYNONYMS)
    if "ref" in given and given["ref"].op == "call":
        if given["ref"].value == "c":  # R's factor(x, c("low", "high"))
            given["levels"] = given.pop("ref")
        elif given["ref"].value == "Treatment":  # statsmodels' C(x, Treatment("b"))
            given["ref"] = arguments(given["ref"], ["ref"], _REFERENCE_SYNONYMS)["ref"]

    def texts(option: str) -> tuple[str, ...]:
        if option not in given:
            return ()
        if given[option].op == "truth":
            return (str(given[option].value),)
        values = literals(given[option], node)
        return tuple(value if isinstance(value, str) else number_text(value) for value in values)

    return FactorCall(given["x"], next(iter(texts("ref")), None), texts("levels"))


@dataclass(frozen=True)
class LevelCounts:
    """How many rows have each level. Summaries of blocks add."""

    node: Node
    counts: Counter[str]
    declared: tuple[str, ...]  # the column's own order, if it has one
    numeric: bool

    @classmethod
    def of(cls, node: Node, labels: Labels, repeats: np.ndarray | None) -> "LevelCounts":
        counts = np.bincount(labels.codes + 1, repeats, len(labels.levels) + 1)[1:]
        present = np.flatnonzero(counts)
        check_size(node, len(present))
        found = Counter({labels.levels[code]: int(np.ceil(counts[code])) for code in present})
        declared = labels.levels if labels.ordered and not labels.numeric else ()
        return cls(node, found, declared, labels.numeric)

    def __add__(self, other: "LevelCounts") -> "LevelCounts":
        counts = self.counts + other.counts
        check_size(self.node, len(counts))
        declared = tuple(dict.fromkeys(self.declared + other.declared))
        return LevelCounts(self.node, counts, declared, self.numeric)

    def ordered(self) -> tuple[str, ...]:
        """The levels that have rows, the reference first."""
        asked = factor_call(self.node) or FactorCall(self.node, None, ())
        if asked.levels and (unlisted := set(self.counts) - set(asked.levels)):
            raise DataError(
                f"{self.node} leaves out the level {min(unlisted)!r}. List every level."
            )
        if declared := asked.levels or self.declared:
            levels = [level for level in dict.fromkeys(declared) if level in self.counts]
        else:
            levels = sorted(self.counts, key=float if self.numeric else level_order)
        if asked.reference is not None:
            if asked.reference not in levels:
                hint = suggestion(asked.reference, levels)
                raise DataError(f"{asked.operand} has no rows at level {asked.reference!r}. {hint}")
            levels.insert(0, levels.pop(levels.index(asked.reference)))
        return tuple(levels)

    def refuse_identifier(self) -> None:
        rows = self.counts.total()
        if len(self.counts) > max(20, 0.9 * rows):
            raise _too_many(self.node, f"{len(self.counts):,} levels in {rows:,} rows")


def check_size(node: Node, levels: int) -> None:
    if levels > MAX_LEVELS:
        raise _too_many(node, f"more than the limit of {MAX_LEVELS:,} levels")


def _too_many(node: Node, amount: str) -> DataError:
    how = f', as in "y ~ . - {node}"' if node.op == "name" else ""
    return DataError(
        f"{node} has {amount}, so it looks like an identifier rather than a factor. "
        f"Leave it out{how}, or pass it as cluster=."
    )
