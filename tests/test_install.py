"""The main job runs outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

PIP = [sys.executable, "-m", "pip", "-q"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("hooke-*.whl"))


def git_url(folder):
    if not shutil.which("git") or not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_installed_copy(origin, tmp_path):
    site = tmp_path / "site"
    run(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, origin(tmp_path))
    (tmp_path / "data.csv").write_text("x,y\n1,1\n2,3\n3,2\n4,5\n")
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert run(sys.executable, "-c", "import hooke; print(hooke.__file__)", **there).startswith(
        str(site)
    )
    printed = run(
        site / "bin" / "hooke", "lm", "data.csv", "y ~ x", "--report", "fit.html", **there
    )
    assert "1.100" in printed and "1.100" in (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert (site / "hooke" / "py.typed").exists()
