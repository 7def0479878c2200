"""A choice among parameters that give one curve: signs, phases, and the order of like terms."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from hooke.formula.calculus import terms_of
from hooke.formula.evaluate import numbers
from hooke.formula.tree import Node, name, walk
from hooke.models.curve.draws import WAVES
from hooke.models.curve.law import FormulaLaw, Law
from hooke.models.curve.problem import Problem
from hooke.models.curve.search import groups_of
from hooke.numeric.arrays import Array, Mask

_MOST_ROUNDS = 30
_ROWS = 200


def tidied(problem: Problem, values: Array, start: Array, positive: Sequence[Node]) -> Array:
    """The equivalent nearest the start; or else with positive values, small phases, terms in order.

    `start` has NaN where none was given. The expressions in `positive` count the most.
    """
    law, points = problem.law, problem.points
    (phases, groups), given = _structure(law), ~np.isnan(start) & ~law.linear
    if not _exchanges(groups) and _is_near(values, start, phases, law.linear):
        return values
    signed = np.where(law.linear, 1.0, 2.0)
    signed[phases] = 0.0
    signed[law.linear & (start < 0)] = -1.0
    # Parameters that can trade places share a unit, so that the nearest match keeps their order.
    units = np.abs(np.nan_to_num(start)) + np.abs(values) + 1e-300
    for first, second in 2 * _exchanges(groups):
        units[first] = units[second] = np.maximum(units[first], units[second])

    def untidiness(values: Array) -> tuple[Any, ...]:
        opposed = np.count_nonzero((values * start < 0) & given & (signed > 0))
        distance = np.sum((values - start)[given] ** 2 / units[given] ** 2)
        named = dict(zip(law.parameters, values, strict=True))
        wrong = sum(4 * (numbers(node, named) < 0) for node in positive) + signed @ (values < 0)
        turns = np.abs(values[phases]).sum()
        order = (values[group[0]] for group in groups)
        return opposed, round(distance, 9), wrong, round(turns, 9), *order

    moves = list(_moves(law, values, phases, groups))
    near = given.any() and not np.any(values * start < 0)
    if not moves or (near and min(map(untidiness, moves)) >= untidiness(values)):
        return values
    rows = slice(None, None, max(len(points.y) // _ROWS, 1) | 1)
    inputs = points.take(rows).inputs
    curve = np.broadcast_to(law.curve(inputs, values), points.y[rows].shape)
    target = problem.with_points(points.take(rows)._replace(y=curve, root_weights=None)).separable()
    limit = 1e-13 * np.sum((curve - curve.mean()) ** 2) + 1e-24 * (curve @ curve)
    for _ in range(_MOST_ROUNDS):
        found = target.scored(np.array(list(_moves(law, values, phases, groups))))
        best = min([values, *found.values[found.rss <= limit]], key=untidiness)
        if best is values:
            break
        values = best
    return values


def _is_near(values: Array, start: Array, phases: list[int], linear: Mask) -> bool:
    """Whether each nonlinear parameter kept its start's sign, and each phase its quarter turn."""
    same = (values * start > 0) | linear
    same[phases] = np.abs(values - start)[phases] < np.pi / 2
    return bool(same.all())


@lru_cache(maxsize=64)
def _structure(law: Law) -> tuple[list[int], list[list[int]]]:
    return _phases(law), groups_of(law)


def _phases(law: Law) -> list[int]:
    """Parameters that are added, just as they are, inside a sine or a cosine."""
    waves = [] if not isinstance(law, FormulaLaw) else walk(law.tree)
    terms = (
        t for node in waves if node.value in WAVES and node.args for t in terms_of(node.args[0])
    )
    bare = {(t.args[0] if t.op == "neg" else t) for t in terms}
    return [j for j in law.chosen("others") if name(law.parameters[j]) in bare]


def _moves(law: Law, values: Array, phases: list[int], groups: list[list[int]]) -> Iterator[Array]:
    def changed(at: Sequence[int], new: Array | float) -> Array:
        moved = values.copy()
        moved[list(at)] = new
        return moved

    flips: set[tuple[int, ...]] = {(j,) for group in groups for j in group}
    flips |= {pair for group in groups for pair in combinations(group, 2)}
    for at in sorted(flips):
        yield changed(at, -values[list(at)])
    for j in phases:
        for turn in (0.0, np.pi):
            yield changed([j], (values[j] + turn + np.pi) % (2 * np.pi) - np.pi)
    for first, second in _exchanges(groups):
        yield changed(first + second, values[second + first])


def _exchanges(groups: list[list[int]]) -> list[tuple[list[int], list[int]]]:
    """Pairs of terms that have as many parameters of their own."""
    pairs = (
        ([j for j in first if j not in second], [j for j in second if j not in first])
        for first, second in combinations(groups, 2)
    )
    return [(first, second) for first, second in pairs if len(first) == len(second) > 0]
