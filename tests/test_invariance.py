"""What must not change a fit."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from every_fit import FITS, UNTUNED, numbers, table
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import hooke as hk

DATA = table()
each_fit = pytest.mark.parametrize("name", FITS)


@cache
def plain(name):
    return FITS[name](DATA)


def same(name, fit, new):
    assert_allclose(numbers(fit, new), numbers(plain(name), DATA), rtol=2e-6, atol=1e-8)


@pytest.mark.parametrize("name", [name for name in FITS if name != "orthogonal"])
@pytest.mark.parametrize(
    ("unit", "origin"), [(1e-6, 0.0), (1e5, 0.0), (1.0, 50.0), (86_400.0, 1.7e9)]
)
def test_units_and_origin(name, unit, origin):
    moved = DATA | {"x": origin + unit * DATA["x"], "z": DATA["z"] / unit}
    curve = f"decay ~ a * exp(-k * (x - {origin + unit})) + c"  # its formula holds an origin
    same(name, hk.curve(curve, moved) if name == "curve" else FITS[name](moved), moved)


@pytest.mark.parametrize("name", [name for name in FITS if name != "lasso"])  # its folds are random
def test_row_order(name):
    order = np.random.default_rng(1).permutation(len(DATA["x"]))
    same(name, FITS[name]({column: values[order] for column, values in DATA.items()}), DATA)


@each_fit
def test_block_size_and_threads(name):
    found = []
    for threads in (1, 3):
        with hk.configure(block_rows=37, threads=threads):
            fit = FITS[name](DATA)
            found.append((numbers(fit, DATA), [finding.name for finding in fit.checks()]))
    assert_array_equal(found[0][0], found[1][0])
    assert_allclose(found[0][0], numbers(plain(name), DATA), rtol=1e-8, atol=1e-10)
    assert found[0][1] == [finding.name for finding in plain(name).checks()]


@pytest.mark.parametrize("name", UNTUNED)
def test_frequencies_equal_repeated_rows(name):
    repeated = FITS[name](
        {column: np.repeat(values, DATA["repeats"]) for column, values in DATA.items()}
    )
    counted = FITS[name](DATA, freq="repeats")
    assert_allclose(counted.table()[:, 1:], repeated.table()[:, 1:], rtol=2e-6, atol=1e-12)
    for key, value in repeated.stats.items():
        close = pytest.approx(value, rel=2e-6, nan_ok=True) if isinstance(value, float) else value
        assert counted.stats[key] == close


def test_fits_in_several_threads_leave_data_and_blas_as_they_were():
    data = table(n=300)
    for values in data.values():
        values.setflags(write=False)
    with threadpool_limits(2), hk.configure(block_rows=128):
        alone = [numbers(make(data), data) for make in FITS.values()]
        before = [library["num_threads"] for library in threadpool_info()]
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(lambda make: numbers(make(data), data), FITS.values()))
        assert [library["num_threads"] for library in threadpool_info()] == before
    for one, other in zip(alone, together, strict=True):
        assert_allclose(one, other, rtol=1e-9)
