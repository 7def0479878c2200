"""The one thread pool. While it works, BLAS is held to one thread."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain, islice
from typing import Any, TypeVar

from hooke.settings import settings

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class _Shared:
    """State of this process: a forked child has none of its parent's threads."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pools: dict[int, ThreadPoolExecutor] = {}
        self.this_thread = threading.local()
        self.blas_holders = 0
        self.blas_limit: Any = None
        self.blas: Any = None
        self.modules_seen = 0


_shared = _Shared()


def _start_afresh() -> None:
    global _shared
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread; the last caller to leave restores the user's setting."""
    shared = _shared
    with shared.lock:
        if shared.blas_holders == 0:
            if shared.modules_seen != len(sys.modules):  # an import may bring another BLAS
                from threadpoolctl import ThreadpoolController

                shared.blas = ThreadpoolController().select(user_api="blas")
                shared.modules_seen = len(sys.modules)
            shared.blas_limit = shared.blas.limit(limits=1)
        shared.blas_holders += 1
    try:
        yield
    finally:
        with shared.lock:
            shared.blas_holders -= 1
            if shared.blas_holders == 0:
                shared.blas_limit.restore_original_limits()


def quiet_blas(rows: int, columns: int) -> AbstractContextManager[None]:
    """For work on one block that would wake BLAS's threads and gain nothing by them.

    They would then spin for tens of milliseconds, and take a core from the pool's next job.
    """
    wakes = rows * columns > 9_000 and columns < 100
    return single_threaded_blas() if wakes and not on_pool() else nullcontext()


def quiet_solves(columns: int) -> AbstractContextManager[None]:
    """The same, for factorizations of so many columns between passes."""
    return single_threaded_blas() if 30 < columns < 400 and not on_pool() else nullcontext()


def _pool(threads: int) -> ThreadPoolExecutor:
    with _shared.lock:
        if threads not in _shared.pools:
            mark = (_shared.this_thread, "in_pool", True)
            _shared.pools[threads] = ThreadPoolExecutor(threads, "hooke", setattr, mark)
        return _shared.pools[threads]


def on_pool() -> bool:
    return hasattr(_shared.this_thread, "in_pool")


@contextmanager
def as_pool_thread() -> Iterator[None]:
    """For a thread of another pool, such as Dask's: its passes stay on it."""
    state = vars(_shared.this_thread)
    before = dict(state)
    state["in_pool"] = True
    try:
        yield
    finally:
        state.clear()
        state.update(before)


def ordered_map(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Map on the pool and yield in order, with only a few items under way at once.

    A lone item, and work that is itself on the pool, runs in the calling thread.
    """
    remaining = iter(items)
    first = list(islice(remaining, 2))
    several = len(first) > 1
    remaining = chain(iter(first), remaining)
    del first
    threads = settings.threads
    if not several or on_pool():
        yield from map(work, remaining)
        return
    with single_threaded_blas():
        if threads == 1:
            yield from map(work, remaining)
            return
        pool = _pool(threads)
        pending: deque[Future[Outcome]] = deque()
        try:
            for item in remaining:
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
