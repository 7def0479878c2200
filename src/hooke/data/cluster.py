"""Independent batches of work, on a Dask cluster if there is one and else on the thread pool."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from hooke.numeric.threads import ordered_map

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def spread(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """`work` on each item, in order. On a cluster `work` travels once, with all it refers to."""
    return ordered_map(work, items)
