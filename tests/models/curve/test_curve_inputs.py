"""Names, functions, files, saving and the command."""

import json
import math

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import special
from support import e, i, run_command

import hooke as hk
from hooke.errors import HookeError
from hooke.settings import settings

Y = 50 * np.exp(-0.4 * i) + e
TEN = {"x": i, "y": Y}
COEF, SE = [50.17262, 0.4023968], [0.2377025, 0.00328468]


def plain(x, k, a):
    y = np.exp(-k * x)
    y *= a
    return np.where(x >= 0, y, 0)


def looped(x, k, a=1.0):
    return [a * math.exp(-k * value) for value in x]


def written(tmp_path, **columns):
    pl.DataFrame(columns).write_csv(path := tmp_path / "data.csv")
    return path


def aliased(x, k, a):
    doubled = k
    doubled *= 2  # a number is not changed in place, as an array would be
    return a * np.exp((k - doubled) * x)


@pytest.mark.parametrize("function", [plain, looped, aliased])
def test_a_function(function):
    fit = hk.curve(function, TEN)
    assert fit.terms == ["k", "a"]
    assert ("exp" in fit.formula) == (function is plain)
    assert_allclose([fit.coef, fit.se], [COEF[::-1], SE[::-1]], rtol=2e-6)
    held = hk.curve(function, {"x": i, "v": Y, "z": e}, response="v", fixed={"k": COEF[1]})
    assert held.coef == pytest.approx(COEF[0], rel=1e-6)


def test_differences_do_not_depend_on_the_origin():
    def peak(x, a, m, s):
        return a * special.voigt_profile(x - m, abs(s), 0) * abs(s) * math.sqrt(2 * math.pi)

    x = 500 + 2 * i
    fit = hk.curve(peak, {"x": x + 1e9, "y": 10 * np.exp(-((x - 509) ** 2) / 18) + e})
    assert_allclose(np.abs(fit.coef - [0, 1e9, 0]), [10.019759, 509.049723, 2.984627], rtol=2e-6)


def test_a_function_of_other_rows_is_refused():
    with pytest.raises(HookeError, match="depends on the other rows"):
        hk.curve(lambda x, a, k: a * np.exp(-k * (x - x.mean())), TEN)


@pytest.mark.parametrize("model", ["y ~ a*b*exp(-k*x)", "y ~ broken_line(x)", plain, looped])
def test_saving(model, tmp_path):
    fit = hk.curve(model, TEN, bounds={"k": (0, np.inf)} if model is plain else None)
    fit.save(path := tmp_path / "fit.json")
    loaded = hk.load(path)
    assert str(loaded) == str(fit)
    if model is looped:
        with pytest.raises(HookeError, match="needs the Python function looped"):
            loaded.predict(TEN)
        return
    assert loaded.predict_interval(TEN).equals(fit.predict_interval(TEN))
    assert hk.load(path, data=TEN).table(level=0.8).equals(fit.table(level=0.8))


def test_other_spellings_of_columns(tmp_path):
    assert hk.curve("y ~ a*exp(-k*t)", written(tmp_path, T=i, Y=Y)).terms == ["a", "k"]
    path = written(tmp_path, T=i, K=e, y=Y)
    assert hk.curve("y ~ a*exp(-k*T)", path).coef == pytest.approx(COEF, rel=1e-6)
    assert hk.curve("y ~ a*exp(-k*t)", path, start={"k": 1}).terms == ["a", "k"]
    with pytest.raises(HookeError, match="Spell the columns"):
        hk.curve("y ~ a*exp(-k*t)", path)
    rates = written(tmp_path, S=i, v=7 * i / (2 + i))
    assert hk.curve("v ~ V*S/(K + S)", rates).coef == pytest.approx([7, 2])


def test_a_shape_keeps_its_parameters_apart_from_columns():
    data = {"x": i, "rate": Y, "amplitude": e}
    fit = hk.curve("rate ~ exponential_decay(x)", data)
    assert fit.terms == ["amplitude", "rate_"]
    assert_allclose(fit.coef, COEF, rtol=1e-6)
    assert hk.curve("rate ~ exponential_decay(x, rate = 1/tau)", data).terms[1] == "tau"


def test_a_misspelt_column_is_offered():
    data = {"time": i, "x": e, "y": Y}
    with pytest.raises(HookeError, match="did you mean the column 'time'"):
        hk.curve("y ~ a*exp(-k*tiem)", data)
    assert "did you mean the column 'time'" in str(hk.curve("y ~ a*exp(-k*tiem) + b*x", data))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ gausian(x)", {}, "Did you mean 'gaussian'"),
        ("y ~ gaussian(x, 1)", {}, "one predictor"),
        ("y ~ gaussian(x, centre = 1)", {}, "Did you mean 'center'"),
        ("y ~ x", {}, "no parameter"),
        ("y ~ a*x + b*y", {}, "is the response"),
        ("y ~ a*x + .", {}, "dot"),
        ("y ~ a:x", {}, "Write \\* for a product"),
        ("y ~ a*x", {"start": [1]}, "takes a dict"),
        ("y ~ a*x", {"start": {"b": 1}}, "not a parameter"),
        ("y ~ a*x", {"fixed": {"a": np.nan}}, "finite number"),
        ("y ~ a*x", {"bounds": {"a": (2, 1)}}, "low below high"),
        ("y ~ a*x", {"bounds": {"a": (0, 1)}, "start": {"a": 2}}, "outside its bounds"),
        ("y ~ " + "+".join(f"b{j}*x^{j}" for j in range(11)), {}, "only 10 rows"),
        (lambda x, *p: x, {}, "must name each"),
    ],
)
def test_bad_input(formula, options, message):
    with pytest.raises(HookeError, match=message):
        hk.curve(formula, TEN, **options)


@pytest.mark.parametrize("formula", ["y ~ a*exp(-k*x) + c", "y ~ broken_line(x)"])
def test_streaming_gives_the_same(formula, monkeypatch):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 6_000)
    y = 5 * np.exp(-0.5 * x) + 0.3 * random.standard_normal(len(x))
    y[::100] = np.nan
    whole = hk.curve(formula, {"x": x, "y": y}, se="classical")
    monkeypatch.setattr(settings, "block_rows", 700)
    streamed = hk.curve(formula, pl.LazyFrame({"x": x, "y": y}), se="classical")
    assert streamed.tally.n_dropped == 60
    assert_allclose([streamed.coef, streamed.se], [whole.coef, whole.se], rtol=1e-7)


def test_groups():
    data = {"x": np.tile(i, 2), "y": np.append(Y, 2 * Y), "g": np.repeat(["a", "b"], 10)}
    table = hk.curve("y ~ a*exp(-k*x)", data, by="g").table()
    assert_allclose(table["estimate"], [*COEF, 2 * COEF[0], COEF[1]], rtol=1e-6)


def test_the_command(tmp_path):
    path, options = written(tmp_path, **TEN), ["--start", "k=1", "--fixed", "c=0"]
    done = run_command(
        "curve", path, "y ~ a*exp(-k*x) + c", *options, "--bounds", "k=0:1,a=0:", "--json"
    )
    table = json.loads(done.stdout)["table"]
    assert_allclose([row["estimate"] for row in table], COEF, rtol=1e-6)
    refused = run_command("curve", path, "y ~ a*exp(-k*x)", "--bounds", "k=1")
    assert refused.returncode == 1
    assert "--bounds k=0:1" in refused.stderr


def test_a_function_that_no_formula_says_has_its_terms_found_by_trial():
    def two_peaks(x, a, m, w, b, n, v):
        x = np.asarray(x, dtype=float)
        return a * np.exp(-(((x - m) / w) ** 2)) + b * np.exp(-(((x - n) / v) ** 2))

    x, true = np.linspace(5000, 5100, 120), [3, 5020, 4, 2, 5070, 6]
    y = two_peaks(x, *true) + np.random.default_rng(0).normal(0, 0.01, 120)
    fit = hk.curve(two_peaks, {"x": x, "y": y})
    assert fit.law.groups == [[1, 2], [4, 5]]
    assert fit.coef == pytest.approx(true, rel=0.01)


@pytest.mark.parametrize(
    "function", [lambda x, a, k: a * math.exp(-k * x), lambda x, a, k: a if x < k else 0.0]
)
def test_a_function_of_single_numbers_is_refused(function):
    with pytest.raises(HookeError, match="whole columns"):
        hk.curve(function, {"x": [1, 2, 3, 4], "y": [8, 4, 2, 1]})


def test_e_is_pointed_out_as_a_parameter():
    fit = hk.curve("y ~ a * e^(-k * x)", {"x": [1, 2, 3, 4, 5], "y": [8, 4.1, 2, 1.1, 0.4]})
    assert "write exp(...)" in str(fit)


def test_an_exponent_that_can_make_the_function_infinite_is_not_taken_as_linear():
    x = np.linspace(0, 1e-3, 30)
    fit = hk.curve(lambda x, a, b: a * np.array(x, float) ** b, {"x": x, "y": 7 * x**1.5})
    assert fit.coef == pytest.approx([7, 1.5])
