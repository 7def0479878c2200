"""Four ways to find good models of each size."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hooke.models.subsets.space import TIE, Frontier, OutOfBudget, Scorer, is_better
from hooke.numeric.arrays import Array

Criterion = Callable[[Any, Any], Array]  # of misfits and sizes; lower is better

BUDGET = 600_000_000  # arithmetic steps for an exhaustive search: a second or two


def forward(frontier: Frontier, criterion: Criterion, largest: int) -> None:
    _walk(frontier, frontier.scorer.space.forced, criterion, largest, add=True, remove=False)


def backward(frontier: Frontier, criterion: Criterion, largest: int) -> None:
    _walk(frontier, frontier.scorer.space.everything, criterion, largest, add=False, remove=True)


def both(frontier: Frontier, criterion: Criterion, largest: int) -> None:
    """From the smallest model and, if there are rows enough, from the largest."""
    space = frontier.scorer.space
    _walk(frontier, space.forced, criterion, largest, add=True, remove=True)
    if largest >= space.width:
        _walk(frontier, space.everything, criterion, largest, add=True, remove=True)


def _walk(
    frontier: Frontier, model: int, criterion: Criterion, largest: int, *, add: bool, remove: bool
) -> None:
    """Take the best step each time: one way to the end, or both ways while it helps."""
    scorer, space = frontier.scorer, frontier.scorer.space
    misfit, size = scorer.score(model)
    seen = set()
    while model not in seen:
        seen.add(model)
        frontier.offer(model, (misfit, size))
        # Of equally good steps the first is taken: earlier terms enter, and later ones leave.
        leaving = space.removable(model)[::-1] if remove else []
        entering = space.addable(model) if add else []
        ways = (scorer.removals, leaving), (scorer.additions, entering)
        scored = [way(model, terms) for way, terms in ways if terms]
        if not scored:
            return
        misfits, sizes = map(np.concatenate, zip(*scored, strict=True))
        handicaps = 1 + TIE * np.arange(len(sizes)) / len(sizes)
        values = criterion(misfits * handicaps, sizes)
        values[sizes > max(largest, size)] = np.inf
        idle = np.flatnonzero(sizes == size)  # an aliased term leaves first, and never enters
        values[idle] = np.where(idle < len(leaving), -np.inf, np.inf)
        step = int(np.argmin(values))
        if not values[step] < (criterion(misfit, size) if add and remove else np.inf):
            return
        model ^= 1 << (leaving + entering)[step]
        misfit, size = float(misfits[step]), int(sizes[step])


def exhaustive(frontier: Frontier, criterion: Criterion | None) -> None:
    """The best model of every size; if that takes too long, only the best by `criterion`.

    Raises OutOfBudget if that takes too long as well.
    """
    try:
        _explore_all(frontier)
    except OutOfBudget:
        if criterion is None:
            raise
        for method in (forward, backward, both):
            method(frontier, criterion, frontier.scorer.space.width)
        frontier.proven = False
        np.minimum(frontier.bounds, _misfits_to_win(frontier, criterion), out=frontier.bounds)
        _explore_all(frontier)


def _explore_all(frontier: Frontier) -> None:
    frontier.budget = BUDGET
    space = frontier.scorer.space
    _explore(frontier.scorer, frontier, space.everything, space.forced)


def _explore(scorer: Scorer, frontier: Frontier, model: int, fixed: int) -> None:
    """Search the models that lie between `fixed` and `model`."""
    misfit, _ = score = scorer.score(model)
    frontier.offer(model, score)
    if model == fixed or not is_better(misfit, frontier.bounds[scorer.size(fixed)]):
        return
    term, space = scorer.branch(model, fixed, frontier), scorer.space
    if term is not None:
        _explore(scorer, frontier, model, fixed | 1 << term | space.needs[term])
        _explore(scorer, frontier, model & ~(1 << term | space.dependents[term]), fixed)


def _misfits_to_win(frontier: Frontier, criterion: Criterion) -> Array:
    """For each size, the misfit at which a model would tie with the best so far, by bisection."""
    _, misfits, sizes = frontier.listing()
    least, every = criterion(misfits, sizes).min(), np.arange(len(frontier.bounds))
    low, high = np.zeros(len(every)), np.full(len(every), 2 * misfits.max())
    for _ in range(120):
        middle = (low + high) / 2
        wins = criterion(middle, every) <= least
        low, high = np.where(wins, middle, low), np.where(wins, high, middle)
    return high
