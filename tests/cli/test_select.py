"""hooke select"""

import json

import numpy as np
import pytest
from support import ROOT, run_command
from typer.testing import CliRunner

import hooke as hk
import hooke.cli.select
from hooke.cli.app import app

FILE = str(ROOT / "examples" / "penguins.csv")
ALL, ONE = "body_mass_g ~ .", "body_mass_g ~ flipper_length_mm"


def select(formula, words):
    return CliRunner().invoke(app, ["select", FILE, formula, *words.split()])


@pytest.mark.parametrize(
    ("formula", "words", "function", "options"),
    [
        (ALL, "subsets --force island --by aic", "subsets", {"force": "island", "by": "aic"}),
        (
            ALL,
            "forward --by cv --folds 3",
            "subsets",
            {"method": "forward", "by": "cv", "folds": 3},
        ),
        (ALL, "backward", "subsets", {"method": "backward"}),
        ("sex ~ .", "both --family binomial", "subsets", {"method": "both", "family": "binomial"}),
        (ALL, "lasso --rule one-se --seed 2", "lasso", {"rule": "one-se", "seed": 2}),
        (ALL, "ridge --penalty 1,10,100", "ridge", {"penalty": [1, 10, 100]}),
        (ALL, "elastic-net --mix 0.2 --penalty 5", "elastic_net", {"mix": 0.2, "penalty": 5}),
        (ONE, "polynomial --degrees 4 --folds loo", "polynomial", {"degrees": 4}),
        (ONE, "knn -k 3,9", "knn", {"k": [3, 9]}),
    ],
)
def test_each_method_is_its_function(formula, words, function, options, tmp_path):
    done = select(formula, f"--method {words} --json --candidates --save {tmp_path / 'fit.json'}")
    fit, shown = getattr(hk, function)(formula, FILE, **options), json.loads(done.stdout)
    assert len(shown["candidates"]["table"]) == len(fit.candidates.values)
    assert all(row.get("p_value") is None for row in shown["table"])
    np.testing.assert_allclose(hk.load(tmp_path / "fit.json").predict(FILE), fit.predict())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--method lasso --mix 0.5", "--mix has no meaning"),
        ("--method laso", "--method cannot"),
        ("--method ridge --penalty big", "--penalty cannot"),
        ("--folds many", "folds cannot"),
    ],
)
def test_bad_options(words, message):
    error = select(ALL, words).exception
    assert isinstance(error, hk.HookeError)
    assert message in str(error)


def test_the_command_prints_the_choice():
    done = run_command("select", FILE, ALL, "--method", "forward")
    assert done.stdout == f"{hk.subsets(ALL, FILE, method='forward')}\n"
