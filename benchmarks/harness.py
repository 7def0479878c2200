"""Timing two ways to one answer."""

import gc
import json
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

JOBS = {}


class Skip(Exception):
    """The job cannot run on this machine."""


@dataclass
class SelfTimed:
    """An answer from another process, with the seconds and memory that it measured itself."""

    answer: object
    seconds: float
    peak_mb: float | None = None


@dataclass
class Race:
    """Each runner returns its answer. Hooke is held against the fastest peer."""

    hooke: Callable
    peers: dict[str, Callable]
    target: float = 2  # the least ratio of the peer's time to Hooke's
    rtol: float = 1e-7
    agree: Callable | None = None  # (ours, theirs) -> bool, where `rtol` does not say it
    calls: int = 1  # calls in each timing, for jobs that take microseconds


def job(name):
    """Register a function that builds the data and returns a Race."""

    def register(build):
        JOBS[name] = build
        return build

    return register


def in_r(setup, timed, packages=(), **arrays):
    """A peer that runs R. `timed` is an expression whose value is a numeric vector."""
    loading = "".join(f"suppressMessages(library({package}));" for package in packages)
    if not _r_can(loading):
        raise Skip(f"needs R with {', '.join(packages) or 'its base packages'}")

    def run():
        with tempfile.TemporaryDirectory() as folder:
            lines = [loading]
            for name, values in arrays.items():
                path = Path(folder, name)
                np.asarray(values, dtype=float).T.tofile(path)
                lines.append(f"{name} <- readBin({json.dumps(str(path))}, 'double', {values.size})")
                if values.ndim == 2:
                    lines.append(f"dim({name}) <- c{values.shape}")
            lines += [setup, f"took <- system.time(answer <- {{{timed}}})[['elapsed']]"]
            lines.append("cat(sprintf('%.17g', c(took, answer)))")
            script = Path(folder, "peer.R")
            script.write_text("\n".join(lines))
            done = _rscript(f"source({json.dumps(str(script))})")
        if done.returncode:
            raise RuntimeError(done.stderr)
        seconds, *answer = map(float, done.stdout.split())
        return SelfTimed(np.array(answer), seconds)

    return run


@cache
def _r_can(code):
    return shutil.which("Rscript") and not _rscript(code + "0").returncode


def _rscript(code):
    return subprocess.run(["Rscript", "-e", code], capture_output=True, text=True, check=False)


def _timed(runner, calls):
    gc.collect()
    start = time.perf_counter()
    for _ in range(calls):
        answer = runner()
    seconds = (time.perf_counter() - start) / calls
    return answer if isinstance(answer, SelfTimed) else SelfTimed(answer, seconds)


def _best(runner, calls, seconds):
    """The best of up to nine timings, or of as many as the seconds allow."""
    time.sleep(0.1)  # BLAS and OpenMP threads of the runner before spin for a while
    deadline = time.perf_counter() + seconds
    runs = [_timed(runner, calls)]
    while len(runs) < 9 and time.perf_counter() < deadline:
        runs.append(_timed(runner, calls))
    return min(runs, key=lambda run: run.seconds)


def _extra_megabytes(runner):
    tracemalloc.start()
    runner()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def run_race(race, seconds):
    """The cells of one row of results."""
    first = _timed(race.hooke, 1)
    ours = _best(race.hooke, race.calls, seconds)
    peers = {name: _best(runner, race.calls, seconds) for name, runner in race.peers.items()}
    agree = race.agree or (lambda a, b: np.allclose(a, b, rtol=race.rtol, atol=0))
    for name, theirs in peers.items():
        if not agree(ours.answer, theirs.answer):
            raise AssertionError(f"answers differ from {name}'s:\n{ours.answer}\n{theirs.answer}")
    name, fastest = min(peers.items(), key=lambda peer: peer[1].seconds)
    ratio = fastest.seconds / ours.seconds
    memory = _extra_megabytes(race.hooke) if ours.peak_mb is None else ours.peak_mb
    return [
        duration(ours.seconds),
        duration(first.seconds),
        f"{memory:.0f}",
        f"{name} {duration(fastest.seconds)}",
        f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.0f}×",
        f"{race.target:g}×{'' if ratio >= race.target else ' (short)'}",
    ]
