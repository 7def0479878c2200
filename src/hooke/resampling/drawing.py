"""Data sets drawn from a stated model, and the statistics that work on many of them at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hooke.data.cluster import spread
from hooke.errors import HookeError, suggestion
from hooke.models.likelihood.custom import arguments_of
from hooke.models.likelihood.stated import Stated, required
from hooke.numeric import random
from hooke.resampling.batches import in_turn, watched
from hooke.resampling.functions import takes

MOST_VALUES = 10**10  # drawn in all
_BATCH_VALUES = 131_072
_BATCH_CALLS = 100


def _median(values: Any, axis: int = -1) -> Any:
    """NumPy's sort is vectorized, and its median is not."""
    ordered = np.moveaxis(np.sort(values, axis=axis), axis, 0)
    middle = ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2
    return np.where(np.isnan(ordered[-1]), np.nan, middle)[()]


ALONG_ROWS: dict[str, Callable[..., Any]] = {
    "mean": np.mean,
    "median": _median,
    "variance": partial(np.var, ddof=1),
    "sd": partial(np.std, ddof=1),
    "sum": np.sum,
    "min": np.min,
    "max": np.max,
}


def named_statistic(name: str, also: tuple[str, ...] = ()) -> Callable[..., Any]:
    if name not in ALONG_ROWS:
        hint = suggestion(name, [*ALONG_ROWS, *also])
        raise HookeError(f"There is no statistic {name!r:.60}. {hint} A function will do too.")
    return ALONG_ROWS[name]


@dataclass(frozen=True)
class Sampler:
    """A distribution, or a function of a generator that draws one data set."""

    n: int
    distribution: Stated | None = None
    function: Callable[[np.random.Generator], Any] | None = None

    @classmethod
    def of(cls, model: Any, n: int, role: str) -> "Sampler":
        if not callable(model) or hasattr(model, "rvs"):
            return cls(n, required(model, f"{role}, unless it is a function of (rng, n),"))
        names = arguments_of(model)
        if takes(model, 2) and (not takes(model, 1) or names[1:2] in (["n"], ["size"])):
            return cls(n, function=lambda rng: model(rng, n))
        if takes(model, 1) and names[:1] not in (["n"], ["size"]):
            return cls(n, function=model)
        raise HookeError(
            f"{role} must take a NumPy generator and draw from it, as in "
            "lambda rng, n: rng.normal(size=n)."
        )

    def draws(self, rng: np.random.Generator, count: int) -> Any:
        """Data sets: the rows of an array, or else one at a time."""
        if self.distribution is not None:
            return self.distribution.draw(rng, (count, self.n))
        assert self.function is not None
        return map(self.function, [rng] * count)

    def batches(
        self, work: Callable[[Any], Any], runs: int, key: np.uint64, plain: bool
    ) -> Iterator[Any]:
        """`work` on each batch of data sets, in order. `plain` work runs no user's code.

        The batches depend only on n, so that neither threads nor workers change an answer.
        """
        if self.n * runs > MOST_VALUES:
            raise HookeError(
                f"That would draw {self.n * runs:,} values, and the limit is {MOST_VALUES:,}. "
                "Ask for fewer or smaller data sets."
            )
        size = max(_BATCH_VALUES // self.n, 1)
        size = min(size, 10 * _BATCH_CALLS if self.distribution else _BATCH_CALLS)

        def batch(start: int) -> Any:
            rng = random.generator(np.uint64(random.bits(key, start)[()]))
            return work(self.draws(rng, min(size, runs - start)))

        return (spread if plain and self.distribution else in_turn)(batch, range(0, runs, size))

    def gathered(self, work: Callable[[Any], Any], runs: int, key: np.uint64, plain: bool) -> Any:
        """`batches` of work that gives a row for each data set, joined."""
        outcomes = self.batches(work, runs, key, plain)
        return np.concatenate(watched("Simulating", runs, outcomes, len))
