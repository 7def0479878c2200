"""Distributions and scales at which plain methods fail."""

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import hooke as hk

W = np.array([12, 15, 21, 22, 30, 34, 41, 55, 68, 110.0])


def test_huge_counts_keep_their_digits():
    fit = hk.mle("negative_binomial", W * 1e6)
    with mpmath.workdps(40):
        mean, size = map(mpmath.mpf, fit.coef)
        terms = (
            mpmath.log(mpmath.binomial(x + size - 1, x))
            + size * mpmath.log(size / (size + mean))
            + x * mpmath.log(mean / (size + mean))
            for x in map(int, W * 1e6)
        )
        assert fit.stats["loglik"] == pytest.approx(float(sum(terms)), rel=1e-13)
    assert fit.coef[0] == pytest.approx(40.8e6, rel=1e-9)


def test_a_tail_too_long_to_add_up():
    fit = hk.mle(stats.zipf, W)
    assert "zipf" in str(fit)
    assert fit.quantile(0.5) == np.searchsorted(fit.density(np.arange(100)).cumsum(), 0.5)
    with pytest.raises(hk.HookeError, match="too long a tail"):
        fit.quantile(0.999)


def test_angles_keep_their_scale():
    angles = np.random.default_rng(0).vonmises(1, 3, 50)
    fit, resultant = hk.mle(stats.vonmises, angles), np.exp(1j * angles).mean()
    kappa, loc = fit.coef
    assert loc == pytest.approx(np.angle(resultant))
    assert special.i1(kappa) / special.i0(kappa) == pytest.approx(abs(resultant))


def test_an_interval_that_meets_a_spike_runs_to_the_bound():
    assert hk.mle(stats.genpareto, W)["c"].low == -np.inf  # unbounded for c below -1


@pytest.mark.parametrize(("name", "scale"), [("normal", np.asarray), ("lognormal", np.log)])
def test_exact_slopes_under_censoring_agree_with_differences(name, scale):
    options = {"censored": W > 50, "freq": np.arange(1, 11)}
    exact, plain = hk.mle(name, W, **options), hk.mle(stats.norm, scale(W), **options)
    assert exact.coef == pytest.approx(plain.coef, rel=1e-7)
    assert exact.cov == pytest.approx(plain.cov, rel=1e-5)


def test_derive_knows_fixed_parameters():
    fit = hk.mle("gamma", "w", {"w": W}, fixed={"shape": 2})
    mean = fit.derive("shape * scale")
    assert (mean.value, mean.low) == pytest.approx((40.8, 2 * fit["scale"].low))
