"""A progress bar for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_PATIENCE = 1.0  # seconds before a bar appears unasked
_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)


@contextmanager
def progress_option(progress: bool | None) -> Iterator[None]:
    """Apply a call's `progress=`: None shows a bar only on a terminal or in a notebook."""
    token = _wanted.set(_wanted.get() if progress is None else progress)
    try:
        yield
    finally:
        _wanted.reset(token)


@contextmanager
def progress_bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with each amount done. Work inside shows no bar of its own."""
    wanted = _wanted.get()
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    due = time.monotonic() + (0 if wanted else _PATIENCE)
    bar: Any = None
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal bar, done
        done += amount
        if bar is None and (watched if wanted is None else wanted) and time.monotonic() >= due:
            bar = _start(label, total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    try:
        with progress_option(False):
            yield advance
    finally:
        if bar is not None:
            bar.stop()


def _start(label: str, total: float | None) -> Any:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=console.is_terminal, redirect_stdout=False)
    bar.add_task(escape(label), total=total)
    bar.start()
    return bar
