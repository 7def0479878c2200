"""Reaching the optimum: NIST's problems, generated curves and the hard cases."""

import numpy as np
import polars as pl
import pytest
from generated_curves import FAMILIES, excess
from nist import FORMULAS, as_published, certified
from numpy.testing import assert_allclose
from support import correct_digits, e, i

import hooke as hk
from hooke.errors import FitError

Y = 50 * np.exp(-0.4 * i) + e
DECAY = "y ~ a*exp(-k*x)"


@pytest.mark.parametrize("name", FORMULAS)
def test_nist_from_both_starts_and_from_none(name):
    problem = certified(name)
    for start in problem.starts:
        fit = hk.curve(problem.formula, problem.data, start=start)
        assert correct_digits(fit.coef, problem.coef) >= 6
        # Lanczos1's residuals are 1e-13 of its response, so doubles hold three digits of them.
        digits = correct_digits(fit.errors_under(fit.classical), problem.se)
        assert digits >= (2 if name == "Lanczos1" else 4)
    rss = hk.curve(problem.formula, problem.data).rss
    assert correct_digits(rss, problem.rss) >= (2 if name == "Lanczos1" else 9)


@pytest.mark.parametrize("name", FORMULAS)
def test_nist_as_published_and_from_a_file(name, tmp_path):
    problem, path = certified(name), tmp_path / "points.csv"
    pl.DataFrame(problem.data).write_csv(path)
    fit = hk.curve(as_published(name), path, start=problem.starts[1])
    assert correct_digits(fit.coef, problem.coef) >= 6


@pytest.mark.parametrize("family", FAMILIES)
def test_generated_curves_at_random_scales_and_offsets(family):
    assert max(excess(family, seed) for seed in range(2)) < 1e-6


def test_starts_of_one():
    fit = hk.curve(DECAY, {"x": 100 * i, "y": Y}, start={"a": 1, "k": 1})
    assert_allclose(fit.coef, [50.17262, 0.004023968], rtol=2e-7)
    x = 500 + 2 * i
    data = {"x": x, "y": 10 * np.exp(-((x - 509) ** 2) / 18) + e}
    fit = hk.curve("y ~ a*exp(-(x-m)^2/(2*s^2))", data, start=dict.fromkeys("ams", 1))
    assert_allclose(fit.coef, [10.019759, 509.049723, 2.984627], rtol=1e-6)


@pytest.mark.parametrize(
    ("unit", "start", "bounds"),
    [
        (1e-9, {"a": 3e-8, "k": 1}, {"a": (0, np.inf), "k": (0, np.inf)}),
        (1, {"a": 40, "k": 1}, {"k": (0, 1)}),
        (1, {"a": 0, "k": 0}, {"a": (0, None), "k": (0, None)}),
        (1e100, {"k": 3}, None),
        (1e-100, {"a": 1}, None),
    ],
)
def test_units_bounds_and_partial_starts_change_nothing(unit, start, bounds):
    fit = hk.curve(DECAY, {"x": i, "y": Y * unit}, start=start, bounds=bounds)
    assert_allclose(fit.coef, [50.17262 * unit, 0.4023968], rtol=2e-7)
    assert_allclose(fit.se, [0.2377025 * unit, 0.00328468], rtol=2e-6)
    assert_allclose(fit.rss, 0.5623407402 * unit**2, rtol=1e-9)


def test_a_start_in_a_poor_optimum_is_left_and_that_is_said():
    x = np.linspace(0, 10, 200)
    y = 2 * np.sin(7 * x + 1) + np.resize(e, 200)
    fit = hk.curve("y ~ a*sin(w*x + p)", {"x": x, "y": y}, start={"a": 1, "w": 3, "p": 0})
    assert_allclose(fit.coef, [2, 7, 1], atol=0.02)
    assert "better optimum" in " ".join(str(fit).split())


@pytest.mark.parametrize(
    ("shape", "truth", "law"),
    [
        ("exponential_decay", [5, 0.4], lambda x, a, k: a * np.exp(-k * x)),
        ("exponential_growth", [5, 0.4], lambda x, a, k: a * np.exp(k * x)),
        ("power_law", [3, 1.7], lambda x, a, b: a * x**b),
        ("logistic", [9, 1.2, 4], lambda x, a, k, m: a / (1 + np.exp(-k * (x - m)))),
        ("dose_response", [2, 9, -1.5, 3], lambda x, b, t, h, c: b + (t - b) / (1 + (x / c) ** -h)),
        ("michaelis_menten", [7, 2], lambda x, v, k: v * x / (k + x)),
        ("gaussian", [-4, 6, 0.7], lambda x, a, m, s: a * np.exp(-((x - m) ** 2) / 2 / s**2)),
        ("lorentzian", [4, 6, 0.7], lambda x, a, m, s: a * s**2 / (s**2 + (x - m) ** 2)),
        (
            "damped_oscillation",
            [3, 0.2, 0.8, -2.5],
            lambda x, a, k, f, p: a * np.exp(-k * x) * np.cos(2 * np.pi * f * x + p),
        ),
        (
            "broken_line",
            [1, 2, 6.1, -1],
            lambda x, a, b, m, c: a + np.where(x < m, b * x, b * m + c * (x - m)),
        ),
    ],
)
def test_a_shape_gives_its_conventional_parameters(shape, truth, law):
    x = np.linspace(0, 10, 61)
    fit = hk.curve(f"y ~ {shape}(x)", {"x": x, "y": law(x, *truth)})
    assert_allclose(fit.coef, truth, rtol=1e-8)
    assert "exact" in str(fit)


def test_row_order_does_not_matter():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 150)
    y = np.exp(-((x - 7) ** 2)) + 2 * np.exp(-((x - 3) ** 2)) + 0.05 * random.standard_normal(150)
    fits = [
        hk.curve("y ~ gaussian(x) + gaussian(x)", {"x": x[rows], "y": y[rows]})
        for rows in (slice(None), np.argsort(-x))
    ]
    assert fits[0].terms == ["height1", "center1", "width1", "height2", "center2", "width2"]
    assert_allclose(fits[0].coef, fits[1].coef, rtol=1e-7)
    assert_allclose(fits[0].coef[[1, 4]], [3, 7], atol=0.1)


def test_a_long_series_with_thousands_of_cycles():
    t = np.arange(60_000.0)
    y = np.sin(0.9 * t + 1) + np.random.default_rng(0).standard_normal(len(t))
    fit = hk.curve("y ~ a*sin(w*t + p)", {"t": t, "y": y})
    assert np.all(np.abs(fit.coef - [1, 0.9, 1]) < 4 * fit.se)


def test_a_limit_is_not_an_optimum():
    with pytest.raises(FitError, match=r"no optimum.*km"):
        hk.curve(
            "y ~ michaelis_menten(x)", {"x": i, "y": i + 0.05 * i**2}, bounds={"km": (0, None)}
        )
    with pytest.raises(FitError, match="not finite"):
        hk.curve("y ~ a*log(x - 3) + b", {"x": i, "y": Y})


@pytest.mark.parametrize("origin", [2e4, 1.7e9])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_amplitude_beyond_the_range_of_doubles(origin, sign):
    data = {"t": origin + i, "y": Y[::sign]}
    with pytest.raises(FitError, match=rf"try \(t - {origin:.0f}\)"):
        hk.curve("y ~ exponential_decay(t)", data)
    rate = hk.curve(f"y ~ exponential_decay(t - {origin})", data)["rate"].value
    assert rate == pytest.approx(sign * 0.4023968, rel=1e-6)


def test_an_exact_fit_does_not_determine_what_has_no_effect():
    assert np.isnan(hk.curve("y ~ broken_line(x)", {"x": i, "y": 0.1 + 0.3 * i})["break"].value)
    assert np.isnan(hk.curve(f"{DECAY} + c", {"x": i, "y": np.full(10, 0.7)})["k"].value)


@pytest.mark.parametrize("start", [None, {"center": 37.01, "width": 0.03}])
def test_a_peak_that_a_sample_would_miss(start):
    x = np.linspace(0, 100, 100_000)
    y = np.exp(-(((x - 37) / 0.01) ** 2) / 2) + 0.1 * np.random.default_rng(0).standard_normal(
        len(x)
    )
    fit = hk.curve("y ~ gaussian(x) + c", {"x": x, "y": y}, start=start)
    assert_allclose(fit.coef[:3], [1, 37, 0.01], rtol=0.15)
