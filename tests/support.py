"""What the tests share: reference data, stored R values and the small hard cases."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "tests" / "reference"

# Ten rows from which the hard cases are built.
i = np.arange(10)
e = np.array([0.3, -0.2, 0.1, -0.4, 0.2, 0, -0.1, 0.4, -0.3, 0.1])
u = np.array([3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3])
yb = np.array([0, 0, 1, 0, 0, 1, 0, 1, 1, 1])
w = np.array([12.0, 15, 21, 22, 30, 34, 41, 55, 68, 110])


def shared(relative):
    """A file of public reference data beside the checkout; the test skips if it is absent."""
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        pytest.skip(f"no reference data at {path}")
    return path


def reference(name):
    """Values from tests/reference/NAME.json, which the script NAME.R or NAME.py made."""
    return json.loads((REFERENCE / f"{name}.json").read_text(encoding="utf-8"))


def correct_digits(value, truth):
    """NIST's log relative error, at the worst element."""
    value, truth = np.asarray(value, dtype=float), np.asarray(truth, dtype=float)
    error = np.abs(value - truth) / np.where(truth == 0, 1, np.abs(truth))
    return float(-np.log10(np.maximum(np.max(error), 1e-16)))


def run_command(*arguments, **options):
    """The `hooke` command in a process of its own."""
    command = [sys.executable, "-m", "hooke", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)
