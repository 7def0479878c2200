"""Curves with known parameters, at random scales and offsets."""

import numpy as np
from scipy import optimize, special

import hooke as hk

TAU = 2 * np.pi


def _peak(x, center, width):
    return np.exp(-(((x - center) / width) ** 2) / 2)


# Each is (formula, whether x may lie far from zero, the same in NumPy, true values). The last
# takes u(low, high), x's first value o, its span s, and y's size h.
FAMILIES = {
    "decay": (
        "a*exp(-k*x) + c",
        False,
        lambda x, a, k, c: a * np.exp(-k * x) + c,
        lambda u, o, s, h: (h, u(2, 15) / s, h * u(-30, 30)),
    ),
    "two decays": (
        "a*exp(-x/t1) + b*exp(-x/t2)",
        False,
        lambda x, a, t1, b, t2: a * np.exp(-x / t1) + b * np.exp(-x / t2),
        lambda u, o, s, h: (h, s * u(0.04, 0.08), h * u(0.5, 1.5), s * u(0.4, 1)),
    ),
    "growth": (
        "exp(a + b*x)",
        True,
        lambda x, a, b: np.exp(a + b * x),
        lambda u, o, s, h: (np.log(abs(h)) - (k := u(1, 6) / s) * o, k),
    ),
    "stretched": (
        "a*exp(-(x/t)^b)",
        False,
        lambda x, a, t, b: a * np.exp(-((x / t) ** b)),
        lambda u, o, s, h: (h, s * u(0.1, 0.6), u(0.5, 3)),
    ),
    "power": (
        "power_law(x) + c",
        False,
        lambda x, a, b, c: a * x**b + c,
        lambda u, o, s, h: (h / s ** (b := u(0.4, 4)), b, h * u(-3, 3)),
    ),
    "logistic": (
        "logistic(x)",
        True,
        lambda x, a, k, m: a * special.expit(k * (x - m)),
        lambda u, o, s, h: (h, np.sign(u(-1, 1)) * u(6, 40) / s, o + s * u(0.2, 0.8)),
    ),
    "Gompertz": (
        "a*exp(-b*exp(-k*x))",
        False,
        lambda x, a, b, k: a * np.exp(-b * np.exp(-k * x)),
        lambda u, o, s, h: (h, u(3, 30), u(5, 12) / s),
    ),
    "Hill": (
        "c + a*x^n/(k^n + x^n)",
        False,
        lambda x, c, a, n, k: c + a * x**n / (k**n + x**n),
        lambda u, o, s, h: (h * u(-2, 2), h, u(1, 5), s * u(0.1, 0.5)),
    ),
    "saturation": (
        "michaelis_menten(x)",
        False,
        lambda x, v, k: v * x / (k + x),
        lambda u, o, s, h: (h, s * u(0.03, 1)),
    ),
    "peak on a slope": (
        "gaussian(x) + c + d*x",
        True,
        lambda x, a, m, w, c, d: a * _peak(x, m, w) + c + d * x,
        lambda u, o, s, h: (
            *(h, o + s * u(0.1, 0.9), s * u(0.015, 0.1)),
            *(h * u(-9, 9) - (d := h * u(-2, 2) / s) * o, d),
        ),
    ),
    "three peaks": (
        "gaussian(x) + gaussian(x) + gaussian(x)",
        True,
        lambda x, *p: sum(p[j] * _peak(x, p[j + 1], p[j + 2]) for j in (0, 3, 6)),
        lambda u, o, s, h: [
            value
            for place in (0.2, 0.5, 0.8)
            for value in (h * u(0.4, 1), o + s * (place + u(-0.08, 0.08)), s * u(0.02, 0.06))
        ],
    ),
    "resonance": (
        "a/((x - m)^2 + g^2) + c",
        True,
        lambda x, a, m, g, c: a / ((x - m) ** 2 + g**2) + c,
        lambda u, o, s, h: (h * (g := s * u(0.02, 0.2)) ** 2, o + s * u(0.1, 0.9), g, h * u(-5, 5)),
    ),
    "wave": (
        "a*sin(2*pi*x/period + phase) + c",
        True,
        lambda x, a, t, p, c: a * np.sin(TAU * x / t + p) + c,
        lambda u, o, s, h: (h, s / u(1, 20), u(-3, 3), h * u(-50, 50)),
    ),
    "two waves": (
        "a*sin(v*x + p) + b*sin(w*x + q)",
        True,
        lambda x, a, v, p, b, w, q: a * np.sin(v * x + p) + b * np.sin(w * x + q),
        lambda u, o, s, h: (h, u(8, 40) / s, u(-3, 3), h * u(0.2, 1), u(50, 110) / s, u(-3, 3)),
    ),
    "ringing": (
        "damped_oscillation(x) + c",
        False,
        lambda x, a, k, f, p, c: a * np.exp(-k * x) * np.cos(TAU * f * x + p) + c,
        lambda u, o, s, h: (h, u(0.5, 5) / s, u(2, 18) / s, u(-3, 3), h * u(-5, 5)),
    ),
    "threshold": (
        "a + b*max(x - m, 0)",
        True,
        lambda x, a, b, m: a + b * np.maximum(x - m, 0),
        lambda u, o, s, h: (h * u(-5, 5), h / s, o + s * u(0.2, 0.8)),
    ),
    "edge": (
        "a + b*tanh((x - m)/w)",
        True,
        lambda x, a, b, m, w: a + b * np.tanh((x - m) / w),
        lambda u, o, s, h: (h * u(-5, 5), h, o + s * u(0.2, 0.8), s * u(0.03, 0.3)),
    ),
    "rational": (
        "(a + b*x)/(1 + c*x + d*x^2)",
        False,
        lambda x, a, b, c, d: (a + b * x) / (1 + c * x + d * x**2),
        lambda u, o, s, h: (h, h * u(5, 20) / s, u(-2, 2) / s, u(8, 30) / s**2),
    ),
}


def excess(family, seed):
    """A fit with no start, against SciPy's from the true values: the ratio of their RSS, less 1."""
    formula, movable, function, truth = FAMILIES[family]
    random = np.random.default_rng([seed, *family.encode()])
    u = random.uniform
    span, size = 10 ** u(-8, 8), 10 ** u(-9, 9) * (1 if family == "growth" else np.sign(u(-1, 2)))
    origin = span * 10 ** u(-1, 5) * np.sign(u(-1, 2)) if movable else 0.0
    n = int(10 ** u(1.8, 2.8))
    x = origin + span * (u(size=n) if seed % 2 else np.linspace(0, 1, n))
    true = np.array(truth(u, origin, span, size))
    clean = function(x, *true)
    noise = np.ptp(clean) * 10 ** u(-3.5, -1.5)
    y = clean + noise * random.standard_normal(n)
    with np.errstate(all="ignore"):
        peer = optimize.least_squares(
            lambda shares: (function(x, *(true * shares)) - y) / noise,
            np.ones(len(true)),
            method="lm",
        )
    return hk.curve(f"y ~ {formula}", {"x": x, "y": y}).rss / (2 * peer.cost * noise**2) - 1
