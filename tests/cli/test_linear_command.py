import io
import json
import subprocess
import sys

import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import ROOT, run_command

import hooke as hk

PENGUINS = ROOT / "examples" / "penguins.csv"
FORMULA = "body_mass_g ~ flipper_length_mm + species"


def test_fit_save_and_predict(tmp_path):
    fit = hk.lm(FORMULA, PENGUINS)
    done = run_command("lm", PENGUINS, FORMULA, "--save", tmp_path / "fit.json")
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{fit}\n", "")
    predicted = run_command("predict", tmp_path / "fit.json", PENGUINS).stdout
    table = pl.read_csv(io.StringIO(predicted), null_values="NA")
    assert_allclose(table[:, :3].to_numpy(), fit.predict_interval(PENGUINS)[:, :3].to_numpy())


def test_json_from_standard_input_is_strict():
    text = "x,z,y\n1,2,1\n2,4,3\n3,6,2\n4,8,5\n"
    printed = run_command("lm", "-", "y ~ .", "--json", input=text).stdout
    result = json.loads(printed, parse_constant=pytest.fail)
    assert list(result) == ["table", "stats", "checks"]
    assert [row["estimate"] for row in result["table"][1:]] == [pytest.approx(1.1), None]


def test_remarks_go_to_standard_error_when_there_is_no_summary():
    text = "g,y\na,1\nA,3\na,2\nA,5\nTotal,11\n"
    remarks = run_command("lm", "-", "y ~ g", "--json", input=text).stderr
    assert "Left out line 6" in remarks
    assert "'A' and 'a'" in remarks


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["lm", "absent.csv", "y ~ x"], "absent.csv"),
        (["lm", FORMULA, PENGUINS], "looks like a formula"),
        (["lm", PENGUINS, "mass ~ year"], "no column 'mass'"),
        (["lm", PENGUINS, FORMULA, "--output", "no/such/folder.txt"], "Cannot write"),
        (["lm", PENGUINS, FORMULA, "--output", "fit.xlsx"], "writes text"),
        (["predict", PENGUINS, PENGUINS], "not a whole saved fit"),
    ],
)
def test_bad_input_gets_one_message(arguments, cause):
    done = run_command(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("option", ["--output", "--save"])
def test_the_input_is_never_overwritten(tmp_path, option):
    data, link = tmp_path / "data.csv", tmp_path / "link.csv"
    data.write_bytes(PENGUINS.read_bytes())
    link.symlink_to(data)
    assert "is an input" in run_command("lm", data, FORMULA, option, link).stderr
    assert data.read_bytes() == PENGUINS.read_bytes()


def test_a_small_fit_loads_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "hooke", "lm", PENGUINS, FORMULA]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "polars" in loaded
    assert not loaded & {"scipy.stats", "matplotlib", "pandas", "numba", "sympy"}
