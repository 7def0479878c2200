"""Which columns a model's terms become, so that factors are coded to full rank."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from hooke.errors import FormulaError
from hooke.formula.factors import factor_call
from hooke.formula.terms import Terms
from hooke.formula.transforms import transform_of
from hooke.formula.tree import Node, names_in
from hooke.numeric.arrays import Indices

MAX_COLUMNS = 50_000
_MAX_CROSSED_FACTORS = 10
_MOST_DENSE_CELLS = 4  # up to this many indicator columns, BLAS beats counting

Levels = tuple[tuple[str, ...] | None, ...]  # for each variable; None if it is numeric


class Strip(NamedTuple):
    """Some columns: one numeric product, times an indicator for each of `cells` if any."""

    numeric: tuple[tuple[int, int], ...]  # a variable, and a column of its basis or -1
    factors: tuple[int, ...]
    cells: Indices  # in the crossing of the factors' levels, the first varying fastest
    at: Indices
    rows: Sequence[int]  # where a block's dense array holds them; empty if they stay as codes


class Piece(NamedTuple):
    """A term, or a part of one, with each factor coded in full or without its reference."""

    term: int
    reduced: frozenset[int]
    variables: tuple[int, ...]
    at: Indices  # has an axis for each variable


@dataclass(frozen=True, eq=False)
class Layout:
    names: tuple[str, ...]
    term_names: tuple[str, ...]
    term_of: Indices  # each column's term; -1 for the intercept
    pieces: tuple[Piece, ...]
    strips: tuple[Strip, ...]
    dense_at: Indices  # positions of the dense columns, in order, then of the response
    predictors: tuple[str, ...]  # the data's columns that the right side reads
    plain: frozenset[str]  # numeric columns that stand in the matrix as they are


def label(node: Node) -> str:
    if node.op == "name":
        return str(node.value)
    if (asked := factor_call(node)) is not None:
        return f"{node.value}({asked.operand})"
    return str(node) if node.op == "call" else f"({node})"


@lru_cache(maxsize=64)
def lay_out(terms: Terms, levels: Levels) -> Layout:
    labels = [label(node) for node in terms.variables]
    names = ["Intercept"] if terms.intercept else []
    term_of = [-1] * len(names)
    dense_at = list(range(len(names)))
    pieces: list[Piece] = []
    strips: list[Strip] = []
    for index, variables, reduced in _full_rank_pieces(terms, levels):
        choices = [_choices(terms.variables[v], levels[v], v in reduced) for v in variables]
        shape = [len(choice) for choice in choices]
        if len(names) + math.prod(shape) > MAX_COLUMNS:
            raise FormulaError(
                f"With {terms.spelling(variables)}, the model passes the limit of "
                f"{MAX_COLUMNS:,} columns. Cross fewer factors, or merge their levels."
            )
        at = len(names) + np.arange(math.prod(shape)).reshape(shape, order="F")
        for picks in product(*reversed(choices)):
            parts = zip(variables, reversed(picks), strict=True)
            names.append(":".join(labels[variable] + suffix for variable, (_, suffix) in parts))
        term_of += [index] * at.size
        pieces.append(Piece(index, reduced, variables, at))
        strips += _strips(pieces[-1], [[code for code, _ in c] for c in choices], levels, dense_at)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise FormulaError(f"Two of the model's columns would be called {twice!r}. Rename one.")
    alone = (terms.variables[t[0]] for t in terms.terms if len(t) == 1 and levels[t[0]] is None)
    return Layout(
        tuple(names),
        tuple(":".join(labels[variable] for variable in term) for term in terms.terms),
        np.array(term_of, dtype=np.intp),
        tuple(pieces),
        tuple(strips),
        np.array([*dense_at, len(names)], dtype=np.intp),
        names_in(*terms.variables, *terms.offsets),
        frozenset(str(node.value) for node in alone if node.op == "name"),
    )


def _choices(node: Node, levels: tuple[str, ...] | None, reduced: bool) -> list[tuple[int, str]]:
    """A variable's columns: each one's code, and what it adds to the name."""
    if levels is not None:
        # A lone level keeps its column, which is then reported as aliased.
        first = int(reduced and len(levels) > 1)
        return [(code, f"[{levels[code]}]") for code in range(first, len(levels))]
    transform = transform_of(node) if node.op == "call" else None
    if transform is None or not transform.width:
        return [(-1, "")]
    return [(column, f"[{column + 1}]") for column in range(transform.width)]


def _strips(
    piece: Piece, codes: list[list[int]], levels: Levels, dense_at: list[int]
) -> list[Strip]:
    numeric = [axis for axis, variable in enumerate(piece.variables) if levels[variable] is None]
    factors = [axis for axis in range(len(codes)) if axis not in numeric]
    cells = np.zeros(1, dtype=np.intp)
    for axis in reversed(factors):
        cells = np.add.outer(cells * len(levels[piece.variables[axis]] or ()), codes[axis]).ravel()
    positions = piece.at.transpose(numeric[::-1] + factors[::-1]).reshape(-1, len(cells))
    picks = product(*([(piece.variables[a], code) for code in codes[a]] for a in reversed(numeric)))
    crossed = tuple(piece.variables[axis] for axis in factors)
    rows = positions[:, :0]
    if len(cells) <= _MOST_DENSE_CELLS:
        rows = positions - positions.min() + len(dense_at)
        dense_at += sorted(positions.ravel().tolist())
    parts = zip(picks, positions, rows.tolist(), strict=True)
    return [Strip(pick, crossed, cells, at, own_rows) for pick, at, own_rows in parts]


def _full_rank_pieces(
    terms: Terms, levels: Levels
) -> list[tuple[int, tuple[int, ...], frozenset[int]]]:
    """Each piece's term, its variables, and those of them that drop their reference level.

    Crossed factors span one subspace for each subset of them. A term takes the subspaces that no
    earlier term with the same numeric variables has, and joins S with S + {f} by coding f in full.
    """
    spanned: set[tuple[frozenset[int], frozenset[int]]] = set()
    if terms.intercept:
        spanned.add((frozenset(), frozenset()))
    pieces = []
    for index, term in enumerate(terms.terms):
        factors = [variable for variable in term if levels[variable] is not None]
        numeric = frozenset(term).difference(factors)
        if len(factors) > _MAX_CROSSED_FACTORS:
            raise FormulaError(
                f"{terms.spelling(term)} crosses more than {_MAX_CROSSED_FACTORS} factors. "
                "Lower the order of the interaction."
            )
        subsets = (
            frozenset(subset)
            for size in range(len(factors) + 1)
            for subset in combinations(factors, size)
        )
        fresh = [subset for subset in subsets if (numeric, subset) not in spanned]
        spanned.update((numeric, subset) for subset in fresh)
        parts: dict[tuple[frozenset[int], frozenset[int]], None]  # (reduced, full)
        parts = dict.fromkeys((subset, frozenset()) for subset in fresh)
        for factor in factors:
            for reduced, full in list(parts):
                if factor in reduced and (reduced - {factor}, full) in parts:
                    del parts[reduced, full], parts[reduced - {factor}, full]
                    parts[reduced - {factor}, full | {factor}] = None
        for reduced, full in sorted(parts, key=lambda part: len(part[0] | part[1])):
            pieces.append((index, tuple(sorted(numeric | reduced | full)), reduced))
    return pieces
