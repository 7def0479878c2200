"""Running many resamples a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from hooke.data.cluster import active_client, spread
from hooke.data.progress import progress_bar
from hooke.errors import DataError, check_count
from hooke.numeric import random
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.random import Bits

Batch = TypeVar("Batch", bound=np.ndarray)
Outcome = TypeVar("Outcome")

MOST_RESAMPLES = 10_000_000
_MOST_COPIES = 50_000_000


def check_resamples(resamples: object) -> int:
    return check_count("resamples", resamples, least=2, most=MOST_RESAMPLES)


def resample_keys(seed: int, purpose: str, resamples: int) -> Bits:
    """A key for each resample, so that none depends on the batch or thread that it falls to."""
    return random.bits(random.stream(seed, purpose), np.arange(resamples))


def in_batches(items: Batch, size: float) -> Iterator[Batch]:
    step = max(int(size), 1)
    for start in range(0, len(items), step):
        yield items[start : start + step]  # type: ignore[misc]


def in_turn(work: Callable[[Any], Outcome], items: Iterable[Any]) -> Iterator[Outcome]:
    """The user's function need not be safe in threads, so only a cluster runs it side by side."""
    return map(work, items) if active_client() is None else spread(work, items)


def watched(
    label: str, total: int, outcomes: Iterable[Outcome], size: Callable[[Outcome], int]
) -> list[Outcome]:
    """Collect the batches' outcomes under a progress bar."""
    collected = []
    with progress_bar(label, total) as advance:
        for outcome in outcomes:
            collected.append(outcome)
            advance(size(outcome))
    return collected


def repeated(values: Indices, freq: Array) -> Indices:
    if freq.sum() > _MOST_COPIES:
        raise DataError(
            f"This needs each of the {freq.sum():,.0f} repeated rows on its own, and the limit is "
            f"{_MOST_COPIES:,}."
        )
    return np.repeat(values, freq.astype(np.intp))
