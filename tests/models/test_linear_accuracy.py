import mpmath
import numpy as np
import pytest
from nist import LINEAR, certified_linear, powers
from numpy.testing import assert_allclose
from support import correct_digits

import hooke as hk


@pytest.mark.parametrize("block_rows", [None, 5])
@pytest.mark.parametrize("name", LINEAR)
def test_nist(name, block_rows):
    data, coef, errors = certified_linear(name)
    with hk.configure(block_rows=block_rows):
        fit = hk.lm(LINEAR[name], data, se="classical")
    assert correct_digits(fit.coef, coef) >= 12
    assert correct_digits(fit.se, errors) >= 10


def exact_fit(columns, y):
    """Coefficients and classical errors in 120-digit arithmetic."""
    with mpmath.workdps(120):
        x, y = mpmath.matrix(columns).T, mpmath.matrix(list(y))
        inverse = (x.T * x) ** -1
        coef = inverse * (x.T * y)
        variance = mpmath.norm(y - x * coef) ** 2 / (x.rows - x.cols)
        errors = [mpmath.sqrt(variance * inverse[j, j]) for j in range(x.cols)]
    return np.array(list(coef), float), np.array(errors, float)


@pytest.mark.parametrize("seed", range(12))
def test_polynomials_at_any_scale_and_origin(seed):
    rng = np.random.default_rng(seed)
    degree = int(rng.integers(2, 9))
    x = (
        rng.uniform(-1, 1, 30) + rng.uniform(0, 1) * 10 ** (8 / degree) / 3
    ) * 10.0 ** rng.integers(-6, 7)
    y = np.sin(3 * (x - x.mean()) / x.std()) + rng.normal(size=30) * 10.0 ** rng.integers(-8, 3)
    with mpmath.workdps(120):
        columns = [[mpmath.mpf(value) ** k for value in x] for k in range(degree + 1)]
    coef, errors = exact_fit(columns, y)
    fit = hk.lm(powers(degree), {"x": x, "y": y}, se="classical")
    assert correct_digits(fit.coef, coef) >= 11
    assert correct_digits(fit.se, errors) >= 11


def test_timestamps_crossed_with_a_many_level_factor():
    rng = np.random.default_rng(0)
    t, g = 1.7e9 + rng.integers(0, 600, 60), np.arange(60) % 6
    y = 0.01 * (t - 1.7e9) * g + rng.normal(size=60)
    levels = [(g == level) * 1.0 for level in range(1, 6)]
    columns = [np.ones(60), t, *levels, *(t * level for level in levels)]
    coef, errors = exact_fit([column.tolist() for column in columns], y)
    fit = hk.lm("y ~ t * factor(g)", {"t": t, "g": g, "y": y}, se="classical")
    assert correct_digits(fit.coef, coef) >= 11
    assert correct_digits(fit.se, errors) >= 11


@pytest.mark.parametrize("origin", [10, 1000, 30_000])
def test_many_ill_conditioned_rows_match_the_few_that_they_repeat(origin):
    rng = np.random.default_rng(origin)
    x = origin + rng.integers(0, 9, 40).astype(float)
    y = rng.normal(size=40) + (x - origin) ** 3
    coef, _ = exact_fit([[int(value) ** k for value in x] for k in range(3)], y)
    fit = hk.lm(powers(2), {"x": np.tile(x, 2500), "y": np.tile(y, 2500)}, se="classical")
    assert correct_digits(fit.coef, coef) >= 10


@pytest.mark.parametrize("n", [120, 30_000])
def test_dependencies_are_found_among_many_columns(n):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(60, n)) * 10.0 ** rng.integers(-2, 3, (60, 1)) + 5
    x[20], x[41] = x[3] - 2 * x[7], 0.1
    x[59] = x[20] / 3 + x[50] + 7
    x[30] = x[2] + 1e-7 * x[2].std() * rng.normal(size=n)  # close, but its own
    data = {f"x{j}": column for j, column in enumerate(x)} | {"y": rng.normal(size=n)}
    fit = hk.lm("y ~ .", data, se="classical")
    assert [t for t, b in zip(fit.terms, fit.coef, strict=True) if np.isnan(b)] == [
        "x20",
        "x41",
        "x59",
    ]
    reduced = hk.lm("y ~ . - x20 - x41 - x59", data, se="classical")
    assert_allclose(fit.coef[~np.isnan(fit.coef)], reduced.coef, rtol=1e-7)
    assert not np.isnan(fit.predict(data)).any()
    assert "x20 is aliased and has no estimate: it is a linear combination of x3, x7." in str(fit)
