"""Many penalized likelihoods minimized side by side, so that they share each pass over the rows.

A job is a generator, which yields the point it wants measured and is sent the answer. Each step is
a proximal Newton step. The Hessian is borrowed from a nearby fit and corrected by BFGS updates, and
is measured again only when progress slows.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from hooke.errors import FitError
from hooke.numeric.active_set import penalty_of, solve_path
from hooke.numeric.arrays import Array
from hooke.numeric.compiled import compiled

T = TypeVar("T")

ALL_ROWS = -1  # in place of a fold
NO_MAXIMUM = "The likelihood has no maximum within reach. Use fewer terms or a larger penalty."
_MOST_STEPS = 300
_SLOW = 0.1  # a decrement above this share of the last calls for a new Hessian
_MOST_JOBS, _MOST_CELLS = 128, 8_000_000


class Ask(NamedTuple):
    fold: int
    coef: Array
    curved: bool = False  # whether to measure the Hessian too


class Point(NamedTuple):
    """Loss, slope and Hessian are of half the mean deviance of the fold's training rows."""

    coef: Array
    loss: float
    slope: Array  # downhill
    hessian: Array | None
    held_out: float  # the summed deviance of the fold's other rows

    def copy(self) -> "Point":
        """The point with a Hessian of its own."""
        return self._replace(hessian=np.array(self.hessian))


class Goal(NamedTuple):
    """The penalty, as `solve_path` takes it, and the fall in the loss too small to go on for."""

    scales: Array
    l1: float
    l2: float
    negligible: float
    share: float  # of the loss, which is negligible too
    rounding: float  # of the loss


Job = Generator[Ask, Point, T]


def newton_target(point: Point, goal: Goal) -> Array:
    """The minimum of the quadratic that matches the loss at `point`.

    If the Hessian is all but singular it may fall short, which is still a step downhill.
    """
    assert point.hessian is not None
    target, linear = point.coef[None].copy(), point.slope + np.dot(point.hessian, point.coef)
    solve_path(point.hessian, linear, goal.scales, np.array([goal.l1]), np.array([goal.l2]), target)
    return np.asarray(target[0])


@compiled(reorder=True)
def _correct(hessian: Array, step: Array, change: Array, expected: Array) -> None:
    """The BFGS update, after `step` lowered the slope by `change`; `expected` is H step."""
    seen, foreseen = 0.0, 0.0
    for i in range(len(step)):
        seen += step[i] * change[i]
        foreseen += step[i] * expected[i]
    if not 0.1 * foreseen < seen < 10 * foreseen:
        return
    for i in range(len(step)):
        up, down = change[i] / seen, expected[i] / foreseen
        for j in range(len(step)):
            hessian[i, j] += up * change[j] - down * expected[j]


def descend(fold: int, point: Point, goal: Goal) -> Job[tuple[Array, Point]]:
    """The minimum, and the last point measured on the way, which is within tolerance of it.

    `point.hessian` is overwritten, and is passed on in the result.
    """
    hessian, last = point.hessian, np.inf
    assert hessian is not None
    scales, l1, l2 = goal.scales, float(goal.l1), float(goal.l2)

    def objective(at: Point) -> float:
        return at.loss + penalty_of(at.coef, scales, l1, l2)

    height, curved = objective(point), False
    for _ in range(_MOST_STEPS if height < np.inf else 0):
        point = Point(*point[:3], hessian, point.held_out)
        target = newton_target(point, goal)
        step = target - point.coef
        expected = np.dot(hessian, step)
        decrement = float(np.dot(step, expected)) + 2 * penalty_of(step, scales, 0.0, l2)
        if decrement <= max(goal.negligible, goal.share * point.loss):
            return target, point
        exact, curved = curved, decrement > _SLOW * last
        reached = yield Ask(fold, target, curved)
        while not (lower := objective(reached)) <= height + goal.rounding:
            if not exact:
                reached = yield Ask(fold, point.coef, curved := True)
                lower = height
                break
            step, decrement = step / 2, decrement / 4
            if not decrement > goal.negligible * 1e-12:  # on the edge of the possible means
                return point.coef, point
            reached = yield Ask(fold, point.coef + step, curved := True)
        if reached.hessian is not None:
            hessian = reached.hessian
        else:
            _correct(hessian, step, point.slope - reached.slope, expected)
        point, height, last = reached, lower, decrement
    raise FitError(NO_MAXIMUM)


def together(
    jobs: Iterable[Job[T]], measure: Callable[[Sequence[Ask]], Sequence[Point]], width: int
) -> list[T]:
    """Each job's result. As many run at once as there is memory for their Hessians."""
    most = max(min(_MOST_CELLS // width**2, _MOST_JOBS), 1)
    waiting = enumerate(jobs)
    results: dict[int, T] = {}
    running: list[tuple[int, Job[T], Point | None]] = []
    while running := running + [(*job, None) for job in islice(waiting, most - len(running))]:
        asking = []
        for index, job, answer in running:
            try:
                asking.append((index, job, next(job) if answer is None else job.send(answer)))
            except StopIteration as done:
                results[index] = done.value
        answers = measure([ask for _, _, ask in asking]) if asking else []
        running = [(i, job, answer) for (i, job, _), answer in zip(asking, answers, strict=True)]
    return [results[index] for index in range(len(results))]
