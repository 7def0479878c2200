"""Independent batches of work, on a Dask cluster if there is one and else on the thread pool."""

import atexit
import io
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from importlib import import_module
from itertools import chain, islice
from pickle import PicklingError
from typing import Any, TypeVar

import numpy as np

from hooke.data.source import Source
from hooke.errors import HookeError
from hooke.numeric.threads import as_pool_thread, on_pool, ordered_map
from hooke.settings import settings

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
    try:
        packed = _packed(work)
    except _StaysHere:
        return map(work, remaining)  # its passes are spread instead
    if packed is None:
        return ordered_map(work, remaining)
    # The result of a task, unlike scattered data, is made again if its worker is lost.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(Parcel, None, packed, pure=False)
    return in_order(client, (client.submit(as_task, shared, one, pure=False) for one in remaining))


class _StaysHere(Exception):
    """The work refers to a source whose rows are not in memory."""


def _dump(work: Callable[..., Any], stream: io.BytesIO, with_rows: bool) -> bytes:
    class Packer(import_module("cloudpickle").Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if with_rows and isinstance(value, Source) and not value.can_travel:
                raise _StaysHere
            if isinstance(value, ContextVar):  # a closure decorated with np.errstate holds one
                home = sys.modules[np.seterr.__globals__["__name__"]]
                for name in (name for name, held in vars(home).items() if held is value):
                    return getattr, (home, name)
            return super().reducer_override(value)

    Packer(stream, protocol=4).dump(work)
    return stream.getvalue()


class Parcel:
    """A pass's function, packed once if Dask sends it anywhere. The scheduler never opens it."""

    def __init__(self, function: Callable[..., Any] | None, packed: bytes = b"") -> None:
        self.function, self.packed = function, packed

    def __call__(self, *arguments: Any) -> Any:
        function = self.function = self.function or import_module("cloudpickle").loads(self.packed)
        return function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.packed and self.function is not None:
            self.packed = _dump(self.function, io.BytesIO(), with_rows=False)
        return Parcel, (None, self.packed)


def _packed(work: Callable[..., Any]) -> bytes | None:
    """None if the work cannot travel, or holds more than the memory budget."""

    class Bounded(io.BytesIO):
        def write(self, content: Any) -> int:
            if self.tell() + memoryview(content).nbytes > max(settings.memory_mb, 1) * 1e6:
                raise PicklingError
            return super().write(content)

    try:
        return _dump(work, Bounded(), with_rows=True)
    except (PicklingError, TypeError):
        return None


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


def connect(address: str) -> None:
    """Make the scheduler at `address` the active one, for as long as this process runs."""
    if active_client() is not None:
        return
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
    atexit.register(client.close)
    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except TimeoutError:
        raise HookeError(
            f"The scheduler at {address} has no workers. Start one: dask worker {address}"
        ) from None
