"""Maximum likelihood and Monte Carlo."""

import numpy as np

import hooke as hk
from benchmarks.harness import Race, job


def against_scipy(name, x, peer, target, calls=1):
    """Hooke gives standard errors too. SciPy's search stops at about four digits."""

    def ours():
        fit = hk.mle(name, x)
        return fit.coef + 0 * fit.se

    return Race(ours, {"SciPy": peer}, target=target, rtol=1e-3, calls=calls)


def weibull_race(n, target, calls=1):
    from scipy import stats

    x = 3 * np.random.default_rng(0).weibull(1.7, n)
    return against_scipy("weibull", x, lambda: stats.weibull_min.fit(x, floc=0)[::2], target, calls)


@job("mle, Weibull on 10⁶ values")
def weibull():
    return weibull_race(10**6, target=5)


@job("mle, Weibull on 100 values")
def small_weibull():
    return weibull_race(100, target=2, calls=20)


@job("mle, Student t on 10⁵ values")
def student():
    from scipy import stats

    x = 10 + 2 * np.random.default_rng(0).standard_t(4, 10**5)
    return against_scipy("t", x, lambda: np.roll(stats.t.fit(x), -1), target=2)


@job("mle, gamma on 10⁷ values")
def gamma():
    from scipy import stats

    x = np.random.default_rng(0).gamma(2.5, 3, 10**7)
    return against_scipy("gamma", x, lambda: stats.gamma.fit(x, floc=0)[::2], target=2)


def within_error(ours, theirs):
    return abs(ours.value - theirs) < 6 * ours.se


@job("expect, 10⁷ normal draws")
def expectation():
    n = 10**7
    return Race(
        lambda: hk.expect(np.square, "normal(0, 1)", n=n),
        {"NumPy": lambda: np.square(np.random.default_rng(0).normal(size=n)).mean()},
        target=0.83,
        agree=within_error,
    )


@job("expect, a probability from 10⁷ of the user's draws")
def probability():
    n = 10**7

    def inside(rng, n):
        return rng.random(n) ** 2 + rng.random(n) ** 2 < 1

    return Race(
        lambda: hk.expect(inside, n=n),
        {"NumPy": lambda: inside(np.random.default_rng(0), n).mean()},
        target=0.83,
        agree=within_error,
    )
