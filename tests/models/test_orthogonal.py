"""Deming regression."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import i, reference, run_command

import hooke as hk
from hooke.errors import HookeError

R = reference("curve")
DATA = {name: np.array(R["data"][name]) for name in ("u", "v", "g")}


@pytest.mark.parametrize("ratio", [1, 4])
def test_against_r(ratio):
    fit, known = hk.orthogonal("v ~ u", DATA, ratio=ratio), R["deming"][str(ratio)]
    assert_allclose([fit.coef, fit.se], [known["coef"], known["se"]], rtol=1e-9)
    assert_allclose([fit["u"].low, fit["u"].high], known["slopes"], rtol=1e-9)
    assert fit["u"].statistic == pytest.approx(known["t"], rel=1e-9)


def test_swapping_the_sides_gives_the_same_line():
    one, other = hk.orthogonal("v ~ u", DATA, ratio=4), hk.orthogonal("u ~ v", DATA, ratio=0.25)
    assert_allclose([one["u"].value, one["u"].low], [1 / other["v"].value, 1 / other["v"].high])


def test_limits_origins_and_counts():
    least_squares = hk.lm("v ~ u", DATA, se="hc1")
    limit = hk.orthogonal("v ~ u", DATA, ratio=1e14, se="hc1")
    assert_allclose([limit.coef, limit.se], [least_squares.coef, least_squares.se], rtol=1e-9)
    new = {"u": [1.0, 30.0]}
    bands = (fit.predict_interval(new, kind="mean")["low"] for fit in (limit, least_squares))
    assert_allclose(*bands, rtol=1e-9)
    far = hk.orthogonal("v ~ u", DATA | {"u": DATA["u"] + 1e9})
    assert far["u"].value == pytest.approx(R["deming"]["1"]["coef"][1], rel=1e-7)
    counts = np.arange(30) % 3
    counted = hk.orthogonal("v ~ u", DATA | {"n": counts}, freq="n")
    repeated = hk.orthogonal("v ~ u", {c: np.repeat(DATA[c], counts) for c in "uv"})
    assert_allclose([counted.coef, counted.se], [repeated.coef, repeated.se])


def test_through_the_origin():
    axis = np.linalg.svd(np.column_stack([DATA["u"], DATA["v"]]))[2][0]
    assert hk.orthogonal("v ~ 0 + u", DATA).coef == pytest.approx(axis[1] / axis[0])


def test_intervals_cover():
    random, covered = np.random.default_rng(0), np.zeros(2)
    for _ in range(300):
        x = random.normal(5, 2, 15)
        data = {"x": x + random.standard_normal(15), "y": 1 + 2 * x + random.standard_normal(15)}
        table = hk.orthogonal("y ~ x", data).columns()
        covered += (table["low"] <= [1, 2]) & (table["high"] >= [1, 2])
    assert_allclose(covered / 300, 0.95, atol=0.035)


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("v ~ u + g", DATA, {}, "one numeric predictor"),
        ("v ~ g", DATA, {}, "one numeric predictor"),
        ("v ~ u", DATA, {"ratio": 0}, "positive number"),
        ("v ~ u", {"u": i * 0 + 0.1, "v": i}, {}, "vertical"),
        ("v ~ u", {"u": [1, 0, -1, 0], "v": [0, 1, 0, -1]}, {}, "no direction"),
    ],
)
def test_bad_input(formula, data, options, message):
    with pytest.raises(HookeError, match=message):
        hk.orthogonal(formula, data, **options)


@pytest.mark.parametrize("y", [[1, 2], [3, 3, 3], [1, 3, 5, 7], [1, 5, 0, 3]])
def test_degenerate_data_prints(y):
    assert "Intercept" in str(hk.orthogonal("y ~ x", {"x": i[: len(y)], "y": y}))


def test_the_command_and_saving(tmp_path):
    pl.DataFrame(DATA).write_csv(path := tmp_path / "data.csv")
    saved = tmp_path / "fit.json"
    done = run_command("orthogonal", path, "v ~ u", "--ratio", 4, "--json", "--save", saved)
    estimates = [row["estimate"] for row in json.loads(done.stdout)["table"]]
    assert_allclose(estimates, R["deming"]["4"]["coef"], rtol=1e-9)
    fit, loaded = hk.orthogonal("v ~ u", path, ratio=4), hk.load(saved)
    assert str(loaded) == str(fit)
    assert loaded.predict_interval(DATA).equals(fit.predict_interval(DATA))
