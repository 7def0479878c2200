"""A full disk, a closed pipe or Ctrl-C leaves no half-written file and no traceback."""

import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from support import ROOT, run_command

import hooke as hk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and devices")

FIT = ["lm", str(ROOT / "examples" / "penguins.csv"), "body_mass_g ~ species"]
HOOKE = [sys.executable, "-m", "hooke"]


@pytest.mark.parametrize("option", ["--save", "--output", "--report"])
def test_a_full_disk_leaves_the_old_file(tmp_path, option):
    def little_room():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    (tmp_path / "out").write_text("old")
    hk.plot(hk.mean([1, 2, 4]))._repr_png_()  # Matplotlib writes its font cache now, while it can
    quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = run_command(*FIT, option, tmp_path / "out", preexec_fn=little_room, env=quiet)
    assert done.returncode == 1 and done.stderr.startswith("hooke: Cannot write")
    assert os.listdir(tmp_path) == ["out"] and (tmp_path / "out").read_text() == "old"


def test_standard_output_on_a_full_disk():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*HOOKE, *FIT], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "No space" in done.stderr


def test_a_closed_pipe(tmp_path):
    frame = pl.DataFrame(
        dict(zip("xy", np.random.default_rng(0).normal(size=(2, 50_000)), strict=True))
    )
    frame.write_csv(tmp_path / "data.csv")
    hk.lm("y ~ x", frame).save(tmp_path / "fit.json")
    command = [*HOOKE, "predict", "fit.json", "data.csv"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        assert child.stdout.readline().startswith(b"prediction")
        child.stdout.close()
        assert child.stderr.read() == b""


def test_ctrl_c(tmp_path):
    command = [*HOOKE, "lm", "-", "y ~ x", "--bootstrap", "1000000", "--output", "out.txt"]
    rows = np.random.default_rng(0).normal(size=(100_000, 2))
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as child:
        np.savetxt(child.stdin, rows, delimiter=",", header="x,y", comments="")  # so it has started
        child.stdin.close()
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(2)
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == 130
        assert "Traceback" not in child.stderr.read()
    assert os.listdir(tmp_path) == []


def test_no_standard_output_at_all():
    done = subprocess.run(
        [*HOOKE, *FIT], stderr=subprocess.PIPE, text=True, preexec_fn=lambda: os.close(1)
    )
    assert done.returncode == 1 and done.stderr.startswith("hooke: Standard output is closed")


def test_a_table_cannot_steer_the_terminal(tmp_path):
    data = {"g": ["a\x1b[2Jb", "c", "d"] * 2, "y": [1.0, 2, 3, 5, 6, 7]}
    pl.DataFrame(data).write_parquet(tmp_path / "data.parquet")
    hk.knn("g ~ y", data, k=1).save(tmp_path / "fit.json")
    screen, terminal = os.openpty()
    command = [*HOOKE, "predict", "fit.json", "data.parquet"]
    subprocess.run(command, cwd=tmp_path, stdout=terminal, check=True)
    shown = os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)
    assert b"\x1b" not in shown and rb"a\x1b[2Jb" in shown
