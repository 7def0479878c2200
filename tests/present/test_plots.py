import subprocess
import sys

import numpy as np
import pytest
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from present.gallery import DECAY, RESULTS

import hooke as hk
from hooke.present.plots.catalogue import PANELS, kinds_of


@pytest.mark.parametrize("name", RESULTS)
def test_every_picture_has_labelled_axes_and_marks(name):
    result = RESULTS[name]()
    kinds = list(kinds_of(result))[1:]
    covered = PANELS if "diagnostics" in kinds else ()
    for kind in [None, *(kinds if name == "lm" else (k for k in kinds if k not in covered))]:
        figure = hk.plot(result, kind=kind)
        assert isinstance(figure, Figure)
        assert all(ax.has_data() and ax.get_xlabel() for ax in figure.axes), kind


def test_the_line_and_bands_are_the_fits():
    fit = hk.lm("y ~ t", DECAY, se="classical")
    ax = Figure().add_subplot()
    assert hk.plot(fit, ax=ax) is ax.figure
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("t", "y")
    t, y = ax.lines[0].get_data()
    assert_allclose(y, fit.coef[0] + fit.coef[1] * t)
    points, mean, new = ax.collections
    assert_allclose(points.get_offsets(), np.column_stack([DECAY["t"], DECAY["y"]]))
    for band, kind in ((mean, "mean"), (new, "prediction")):
        heights = band.get_paths()[0].vertices[:, 1]
        assert heights.max() == pytest.approx(
            fit.predict_interval({"t": [0]}, kind=kind)["high"][0]
        )


@pytest.mark.parametrize("n", [8, 100_000])
def test_the_profile_of_a_rate_is_its_log_likelihood(n):
    y = np.random.default_rng(0).poisson(1.0, n)
    b, drop = (
        hk.plot(hk.glm("y ~ 1", {"y": y}, family="poisson"), "profile").axes[0].lines[0].get_data()
    )
    exact = y.sum() * (b - np.log(y.mean()) + 1) - n * np.exp(b)
    assert_allclose(drop, exact, rtol=0.02, atol=0.002)
    assert max(drop[0], drop[-1]) < -3


def test_fits_are_overlaid():
    fits = [hk.lm("y ~ t", DECAY), hk.curve("y ~ a * exp(-k * t)", DECAY)]
    for line, fit in zip(hk.plot(fits).axes[0].lines, fits, strict=True):
        assert_allclose(line.get_ydata(), fit.predict({"t": line.get_xdata()}))


def test_many_rows_are_binned():
    x, y = np.random.default_rng(0).normal(size=(2, 50_000))
    marks = hk.plot(hk.lm("y ~ x", {"x": x, "y": y})).axes[0].collections
    assert not any(isinstance(mark, PathCollection) for mark in marks)
    assert next(mark for mark in marks if isinstance(mark, QuadMesh)).get_array().sum() == 50_000


@pytest.mark.parametrize(
    ("ending", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_files_and_names_that_look_like_mathematics(tmp_path, ending, start):
    data = {r"$\frac$": DECAY["t"], "y": DECAY["y"], "_g": [r"$\bad{$", "b"] * 20}
    hk.plot(hk.lm("y ~ .", data), path=tmp_path / f"fit.{ending}")
    assert (tmp_path / f"fit.{ending}").read_bytes().startswith(start)


def test_a_wrong_kind_lists_the_right_ones():
    with pytest.raises(hk.HookeError, match="'residuals'"):
        hk.plot(hk.lm("y ~ t", DECAY), kind="roc")


def test_global_state_is_left_alone():
    script = """
import sys, matplotlib, hooke as hk
before = list(dict.items(matplotlib.rcParams))
hk.plot(hk.lm("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}))._repr_png_()
assert list(dict.items(matplotlib.rcParams)) == before and "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.filterwarnings("error")
def test_aliased_columns_and_offsets_get_no_panel():
    x, z, w, y = np.random.default_rng(0).normal(size=(4, 80))
    fit = hk.lm("y ~ x + w + twice + offset(z)", {"x": x, "w": w, "twice": 2 * x, "z": z, "y": y})
    assert [ax.get_xlabel() for ax in hk.plot(fit, kind="effects").axes] == ["x", "w"]


def test_doses_over_decades_get_a_log_axis():
    dose = np.repeat([0, *10.0 ** np.arange(-9, -3)], 3)
    y = 100 * dose / (dose + 2e-7) + np.random.default_rng(0).normal(size=21)
    fit = hk.curve("y ~ dose_response(dose)", {"dose": dose, "y": y})
    assert hk.plot(fit).axes[0].get_xscale() == "symlog"


def test_letters_that_the_font_lacks_give_one_warning(tmp_path):
    fit = hk.lm("体重 ~ 身長", {"身長": [1, 2, 3, 4], "体重": [2, 3, 5, 6]})
    with pytest.warns(UserWarning, match="font lacks") as raised:
        hk.plot(fit, path=tmp_path / "fit.png")
    assert len(raised) == 1
