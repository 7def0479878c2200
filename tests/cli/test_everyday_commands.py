"""Each command gives what its function gives."""

import json
import shlex
from importlib import import_module

import pytest
from support import ROOT, run_command
from typer.testing import CliRunner

import hooke as hk
from hooke.cli.app import app
from hooke.present.export import json_object

import_module("hooke.cli.significance")

P = ROOT / "examples" / "penguins.csv"
BY_SEX, BY_SPECIES = "body_mass_g ~ sex", "body_mass_g ~ species"
BILL = "bill_length_mm ~ bill_depth_mm"
COMMANDS = {
    "describe FILE sex year": lambda: hk.describe(P, columns=["sex", "year"]),
    "mean FILE body_mass_g --sigma-max 900": lambda: hk.mean("body_mass_g", P, sigma_max=900),
    f"mean FILE '{BY_SEX}' --effect ratio": lambda: hk.mean(BY_SEX, P, effect="ratio"),
    f"test t FILE '{BILL}' --paired --mu 26": lambda: hk.t_test(BILL, P, paired=True, mu=26),
    f"test z FILE '{BY_SEX}' --sigma 600,800": lambda: hk.z_test(BY_SEX, P, sigma=(600, 800)),
    f"test rank FILE '{BY_SPECIES}'": lambda: hk.rank_test(BY_SPECIES, P),
    f"test anova FILE '{BY_SPECIES}' --pairs": lambda: hk.anova_test(BY_SPECIES, P).pairs,
    f"test permutation FILE '{BY_SEX}' --resamples 199 --seed 2": lambda: hk.permutation_test(
        BY_SEX, P, resamples=199, seed=2
    ),
    f"test correlation FILE '{BILL}' --level 0.9": lambda: hk.correlation(BILL, P, level=0.9),
    "test binomial 9 20 --p 0.25": lambda: hk.binomial_test(9, 20, p=0.25),
    "test binomial FILE sex --event female": lambda: hk.binomial_test("sex", P, event="female"),
    "test proportions 15,25 50,60": lambda: hk.proportions_test([15, 25], [50, 60]),
    "test fisher 4,0 0,4": lambda: hk.fisher_test([[4, 0], [0, 4]]),
    "test chi2 '20,30;15,10'": lambda: hk.chi2_test([[20, 30], [15, 10]]),
    "test chi2 30,8 --p 3,1": lambda: hk.chi2_test([30, 8], p=[3, 1]),
    "test chi2 FILE 'sex ~ island'": lambda: hk.chi2_test("sex ~ island", P),
    "power --effect 0.5 --power 0.8": lambda: hk.power(effect=0.5, power=0.8),
    "bayes --prior a=0.9,b=0.1 --likelihood 1,4": lambda: hk.bayes({"a": 0.9, "b": 0.1}, [1, 4]),
    "bayes --prevalence 0.01 --sensitivity 0.9 --specificity 0.8": lambda: hk.bayes(
        prevalence=0.01, sensitivity=0.9, specificity=0.8
    ),
}


@pytest.mark.parametrize("line", COMMANDS)
def test_command(line):
    words = [str(P) if word == "FILE" else word for word in shlex.split(line)]
    expected = COMMANDS[line]()
    assert CliRunner().invoke(app, words, catch_exceptions=False).stdout == f"{expected}\n"
    printed = CliRunner().invoke(app, [*words, "--json"], catch_exceptions=False).stdout
    assert json.loads(printed, parse_constant=pytest.fail) == json_object(expected)


def test_a_mistake_is_one_line():
    done = run_command("test", "t", "-", "y", input="y\n2\n2\n2\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("hooke: There is no variation in y")
