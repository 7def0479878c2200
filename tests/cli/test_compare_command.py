import json

import pytest
from support import ROOT, run_command

import hooke as hk

PENGUINS = ROOT / "examples" / "penguins.csv"
MASS = "body_mass_g ~ flipper_length_mm + sex"


def test_cv_joins_a_fits_output(tmp_path):
    found = json.loads(run_command("lm", PENGUINS, MASS, "--cv", "5", "--json").stdout)
    assert found["cv"]["stats"] == pytest.approx(hk.cv(hk.lm(MASS, PENGUINS), folds=5).stats)
    assert found["table"][0]["term"] == "Intercept"
    done = run_command("lm", PENGUINS, MASS, "--cv", "loo", "-o", tmp_path / "table.csv")
    assert "leave-one-out" in done.stdout
    assert (tmp_path / "table.csv").read_text().startswith("term,estimate")


def test_compare():
    formulas = "sex ~ body_mass_g", "glm: sex ~ body_mass_g * species"
    options = "--family", "binomial", "--folds", "3", "--importance", "--json"
    found = json.loads(run_command("compare", PENGUINS, *formulas, *options).stdout)
    assert [row["verdict"] for row in found["table"]] == ["best", "worse", "worse"]
    assert (found["stats"]["best"], found["stats"]["loss"]) == (formulas[1], "log_loss")
    assert {row["predictor"] for row in found["importance"]["table"]} == {"body_mass_g", "species"}


def test_a_mistake_gets_one_line():
    done = run_command("compare", PENGUINS, f"load: {MASS}")
    assert done.returncode == 1
    assert done.stderr.startswith("hooke: The model cannot be 'load'")
