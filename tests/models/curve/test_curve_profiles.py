"""Profiles of curves that the data determine only weakly."""

import numpy as np
import pytest
from scipy import optimize, stats

import hooke as hk

X = np.linspace(0, 10, 40)
NOISE = {"x": X, "y": np.random.default_rng(0).normal(size=40)}


def test_a_rate_whose_amplitude_spans_many_decades():
    fit = hk.curve("y ~ a * exp(-k * x) + c", NOISE, interval="profile")
    cut = fit.rss * (1 + stats.f.ppf(0.95, 1, 37) / 37)

    def line(k):
        """The amplitude at the last x, and how far the sum of squares lies above the cut."""
        coef, rss, *_ = np.polyfit(np.exp(-k * (X - 10)), NOISE["y"], 1, full=True)
        return coef[0], rss[0] - cut

    high = optimize.brentq(lambda k: line(k)[1], -3, -0.01)
    assert line(-1e4)[1] < 0  # no steepness is ruled out, though exp overflows long before
    assert (fit["k"].low, fit["k"].high) == pytest.approx((-np.inf, high), rel=1e-5)
    assert fit["a"].low == 0
    assert fit["a"].high >= line(high)[0] * np.exp(10 * high)


@pytest.mark.parametrize("curve", ["gaussian(x)", "height * exp(-((x - center) / width)^2 / 2)"])
def test_a_width_does_not_cross_into_its_mirror_image(curve):
    fit = hk.curve(f"y ~ {curve} + c", NOISE, interval="profile")
    assert fit["width"].p_value < 0.05
    assert 0 <= fit["width"].low < fit["width"].value
    assert "pure noise" in str(fit)


def test_a_clear_curve_is_not_called_noise():
    y = 9 * np.exp(-((X - 5) ** 2)) + NOISE["y"]
    assert "pure noise" not in str(hk.curve("y ~ gaussian(x)", {"x": X, "y": y}))
