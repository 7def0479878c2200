"""Profiles whose answers are known in closed form."""

import math

import pytest
from scipy import optimize, stats

from hooke.inference.profile import Profile, Refit, Trace, any_departs

CUT = stats.chi2.ppf(0.95, 1)


def poisson(count):
    return lambda mean: 2 * (count * math.log(count / mean) - count + mean) if mean else math.inf


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_a_quadratic_gives_the_t_interval(unit):
    profile = Profile(lambda v: 4 * (v / unit - 3) ** 2, 3 * unit, 1.5 * unit, dispersion=9, df=7)
    assert profile.interval(0.9) == pytest.approx(stats.t.interval(0.9, 7, 3 * unit, 1.5 * unit))
    assert profile.test() == pytest.approx((2, 2 * stats.t.sf(2, 7)))
    assert not any_departs([None, profile], 0.95)


@pytest.mark.parametrize("bounds", [(0.0, math.inf), (-math.inf, math.inf)])
def test_a_skewed_likelihood_with_or_without_its_bound_stated(bounds):
    rise = poisson(2)
    profile = Profile(lambda v: rise(v) if v >= 0 else math.nan, 2.0, 2**0.5, bounds)
    ends = [optimize.brentq(lambda v: rise(v) - CUT, *span) for span in ((1e-9, 2), (2, 50))]
    assert profile.interval(0.95) == pytest.approx(ends, rel=1e-9)
    assert profile.departs(0.95)


def test_an_estimate_on_its_bound():
    profile = Profile(lambda mean: 2 * mean, 0.0, 1.0, (0.0, math.inf))
    assert profile.interval(0.95) == pytest.approx((0, CUT / 2))


@pytest.mark.parametrize("anchor", [-30.0, 0.0, 5.0])
def test_an_infinite_estimate_has_a_one_sided_interval(anchor):
    profile = Profile(lambda log_mean: 2 * math.exp(log_mean), -math.inf, 1.0, anchor=anchor)
    assert profile.interval(0.95) == pytest.approx((-math.inf, math.log(CUT / 2)))
    assert profile.test()[0] == pytest.approx(-(2**0.5))


def test_a_likelihood_that_levels_off_rules_nothing_out():
    profile = Profile(lambda v: v * v / (1 + v * v), 0.0, 1.0, (-5.0, math.inf))
    assert profile.interval(0.95) == (-5, math.inf)


def test_a_long_step_onto_another_optimum_is_taken_again():
    def refit(value, earlier):
        strayed = abs(value - earlier[0].value) > 0.3 or earlier[0].solution == "astray"
        return Refit(value, 50.0, "astray") if strayed else Refit(value, (value - 9) ** 2, "home")

    profile = Profile(Trace(refit, 9.0, "home"), 9.0, 1.0)
    assert profile.interval(0.95) == pytest.approx(stats.norm.interval(0.95, 9))
