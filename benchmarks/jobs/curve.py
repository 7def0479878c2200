"""Nonlinear least squares, through the formula interface, with standard errors."""

import numpy as np

import hooke as hk
from benchmarks.harness import Race, job

FORMULA = "y ~ a * exp(-k * t) * cos(w * t + phase)"
START = {"a": 2.5, "k": 0.2, "w": 2.9, "phase": 0.3}


def damped_cosine(t, a, k, w, phase):
    return a * np.exp(-k * t) * np.cos(w * t + phase)


def ringing(n):
    t = np.linspace(0, 10, n)
    noise = 0.1 * np.random.default_rng(0).standard_normal(n)
    return {"t": t, "y": damped_cosine(t, 3.0, 0.3, 3.0, 0.5) + noise}


def ours(data, **options):
    fit = hk.curve(FORMULA, data, **options)
    return np.array([fit.coef, fit.se])


def with_scipy(data):
    from scipy.optimize import curve_fit

    coef, cov = curve_fit(damped_cosine, data["t"], data["y"], list(START.values()))
    return np.array([coef, np.sqrt(cov.diagonal())])


@job("curve, damped cosine, 10⁶ points")
def tall():
    data = ringing(10**6)
    return Race(
        lambda: ours(data, start=START), {"SciPy": lambda: with_scipy(data)}, target=3, rtol=1e-4
    )


@job("curve, 10⁶ points, no start against SciPy's with one")
def unstarted():
    data = ringing(10**6)
    return Race(lambda: ours(data), {"SciPy": lambda: with_scipy(data)}, target=1, rtol=1e-4)


@job("curve, damped cosine, 100 points, repeated")
def small():
    import lmfit

    data, model = ringing(100), lmfit.Model(damped_cosine)
    parameters = model.make_params(**START)

    def with_lmfit():
        found = model.fit(data["y"], parameters, t=data["t"]).params.values()
        return np.array([[p.value for p in found], [p.stderr for p in found]])

    return Race(
        lambda: ours(data, start=START), {"lmfit": with_lmfit}, target=2, rtol=1e-4, calls=50
    )
