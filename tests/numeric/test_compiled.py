"""Compiled loops work with no folder to cache in, from several threads, and after a fork."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, threading, time
from concurrent.futures import ThreadPoolExecutor
from numba.core.compiler_lock import global_compiler_lock
from hooke.numeric.compiled import compiled

@compiled
def double(x):
    return 2 * x

def compiling(started):
    with global_compiler_lock:
        started.set()
        time.sleep(0.2)

with ThreadPoolExecutor(4) as pool:
    assert list(pool.map(double, range(4))) == [0, 2, 4, 6]
    pool.submit(compiling, started := threading.Event())
    started.wait()
    if not os.fork():
        signal.alarm(60)
        os._exit(double(1.5) != 3.0)
    assert os.wait()[1] == 0
print(double.stats.cache_path)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_without_a_cache_in_threads_and_after_a_fork(tmp_path):
    (tmp_path / "loops.py").write_text(SCRIPT)
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops even the superuser
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    done = subprocess.run(
        [sys.executable, tmp_path / "loops.py"],
        env=os.environ | folders,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout) == (0, "None\n"), done.stderr


def test_loops_are_cached():
    from hooke.numeric.draws import count_units

    assert os.path.isdir(count_units.stats.cache_path)
