"""A short run of the calibration study."""

import math
import runpy

import pytest
from support import ROOT

STUDY = runpy.run_path(str(ROOT / "benchmarks/studies/calibration.py"))
RUNS = 400


@pytest.mark.parametrize("name", [*STUDY["TESTS"], *STUDY["INTERVALS"]])
def test_errors_come_at_the_stated_rate(name):
    rate, margin = STUDY["error_rate"](name, RUNS), 3 * math.sqrt(0.05 * 0.95 / RUNS)
    assert (0 if "cautious" in name else 0.05 - margin) < rate < 0.05 + margin
