"""The one decorator for Numba loops. Import modules that use it only where they are needed."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast, overload

import numba
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

# A child forked while another thread compiles would wait for ever on that thread's lock.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )


@overload
def compiled(function: Function, /) -> Function: ...
@overload
def compiled(*, reorder: bool = False) -> Callable[[Function], Function]: ...
def compiled(function: Any = None, /, *, reorder: bool = False) -> Any:
    """Compile on first call; the loop releases the interpreter lock and divides as NumPy does.

    reorder: let sums be regrouped so that they vectorize. NaN and infinity keep their meaning.

    Machine code is cached beside the source, else in the user's cache folder, else nowhere.
    The cache notices a change only in the loop's own file, not in the files of loops it calls.
    """

    def decorate(function: Function) -> Function:
        fastmath = {"reassoc", "contract", "nsz"} if reorder else False
        loop: Any = numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath)
        with suppress(RuntimeError):  # raised when no folder can be written
            loop.enable_caching()
        return cast(Function, loop)

    return decorate if function is None else decorate(function)
