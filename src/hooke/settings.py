"""How work is spread over the machine. No setting changes a result beyond rounding."""

import os
from dataclasses import dataclass, replace

from hooke.errors import check_count


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass
class Settings:
    threads: int
    block_rows: int | None = None  # None sizes blocks for the cache
    memory_mb: int = 300  # a file whose needed columns take more than this is streamed


settings = Settings(threads=_usable_cores())


class configure:
    """Change the settings, for good or for the length of a `with` block.

    threads: how many threads a pass may use. block_rows: rows in each block of a pass.
    memory_mb: a file whose needed columns take more than this is streamed, not kept.
    """

    def __init__(
        self,
        *,
        threads: int | None = None,
        block_rows: int | None = None,
        memory_mb: int | None = None,
    ) -> None:
        self._before = replace(settings)
        if threads is not None:
            settings.threads = check_count("threads", threads, most=1024)
        if block_rows is not None:
            settings.block_rows = check_count("block_rows", block_rows)
        if memory_mb is not None:
            settings.memory_mb = check_count("memory_mb", memory_mb, least=0)

    def __enter__(self) -> None:
        return None

    def __exit__(self, *error: object) -> None:
        vars(settings).update(vars(self._before))
