"""Independent batches of work, on a Dask cluster if there is one and else on the thread pool."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

from hooke.errors import HookeError
from hooke.numeric.threads import as_pool_thread, on_pool, ordered_map

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_PATIENCE = 10  # seconds to wait for a scheduler, and for its first worker


def active_client() -> Any:
    """The user's Dask client, if there is one and this code is not itself a task."""
    if "distributed" not in sys.modules or on_pool():
        return None
    try:
        client = sys.modules["distributed"].default_client()
    except ValueError:
        return None
    return None if client.asynchronous or client.status != "running" else client


def spread(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """`work` on each item, in order. On a cluster `work` travels once, with all it refers to."""
    client, remaining = active_client(), iter(items)
    first = list(islice(remaining, 2))
    remaining = chain(first, remaining)
    if client is None or len(first) < 2:
        return ordered_map(work, remaining)
    import cloudpickle  # type: ignore[import-untyped]

    # The result of a task, unlike scattered data, is made again if its worker is lost.
    shared = client.submit(cloudpickle.loads, cloudpickle.dumps(work), pure=False)
    return in_order(client, (client.submit(as_task, shared, one, pure=False) for one in remaining))


def as_task(work: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """Dask already runs a task on each core, so a task starts no threads of its own."""
    with as_pool_thread():
        return work(*arguments)


def in_order(client: Any, futures: Iterator[Any]) -> Iterator[Any]:
    """The futures' results, with just enough of them under way to keep the workers busy."""
    pending = deque(islice(futures, 2 * max(sum(client.nthreads().values()), 1)))
    while pending:
        outcome = pending.popleft().result()
        pending.extend(islice(futures, 1))
        yield outcome


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Make the scheduler at `address` the active one."""
    try:
        from distributed import Client
    except ImportError:
        raise HookeError("A scheduler needs Dask: pip install 'hooke[dask]'.") from None
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError):
        raise HookeError(
            f"No Dask scheduler answers at {address!r}. Give the address that `dask scheduler` "
            "prints, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise HookeError(
                f"The scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from None
        yield
