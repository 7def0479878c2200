"""A fit of every kind, on one generated table."""

import numpy as np

import hooke as hk


def table(seed=0, n=120):
    rng = np.random.default_rng(seed)
    x, z, noise = rng.uniform(0, 4, n), *rng.normal(size=(2, n))
    g = rng.permutation(np.arange(n) % 6)
    return {
        "x": x,
        "z": z,
        "g": np.array(list("abcdef"))[g],
        "y": 1 + 0.8 * x - 0.5 * z + 0.2 * g + noise,
        "fan": 1 + x + x * noise,
        "decay": 9 * np.exp(-0.9 * x) + 2 + noise / 3,
        "event": rng.random(n) < 1 / (1 + np.exp(1.5 - x + z)),
        "count": rng.negative_binomial(4, 4 / (4 + np.exp(0.5 + 0.4 * x))),
        "size": rng.gamma(3, np.exp(0.2 * x)),
        "team": np.arange(n) % 15,
        "repeats": rng.integers(0, 4, n),
    }


def model(function, formula, **fixed):
    return lambda data, **options: getattr(hk, function)(formula, data, **fixed, **options)


UNTUNED = {
    "lm": model("lm", "y ~ x * z + g"),
    "lm-bases": model("lm", "y ~ ns(x, 3) + poly(z, 2)"),
    "lm-robust": model("lm", "fan ~ x + g", se="robust"),
    "lm-cluster": model("lm", "y ~ x + z", cluster="team"),
    "lm-estimated-weights": model("lm", "fan ~ x", weights="estimate"),
    "glm": model("glm", "event ~ x + z + g"),
    "glm-firth": model("glm", "event ~ x + z", firth=True),
    "glm-poisson": model("glm", "count ~ x", family="poisson"),
    "glm-negative-binomial": model("glm", "count ~ x", family="negative_binomial"),
    "glm-gamma": model("glm", "size ~ x + z", family="gamma"),
    "curve": model("curve", "decay ~ a * exp(-k * (x - 1)) + c"),
    "curve-broken-line": model("curve", "decay ~ broken_line(x)"),
    "orthogonal": model("orthogonal", "y ~ x"),
    "mle": lambda data, **options: hk.mle("weibull", "size", data=data, **options),
}
TUNED = {
    "polynomial": model("polynomial", "decay ~ x"),
    "subsets": model("subsets", "y ~ x + z + g + size"),
    "ridge": model("ridge", "y ~ x + z + g", penalty=0.3),
    "lasso": model("lasso", "y ~ x + z + g"),
    "elastic-net": model("elastic_net", "event ~ x + z + g", family="binomial", penalty=0.02),
    "knn": model("knn", "y ~ x + z"),
    "smooth": model("smooth", "decay ~ x"),
}
FITS = UNTUNED | TUNED


def numbers(fit, data):
    """What a fit says, in terms that its predictors' units do not enter."""
    if not fit.design.predictors:
        return np.concatenate([fit.coef, fit.se])
    if hasattr(fit, "bounds") or fit.saved_as == "smooth":
        return fit.predict_interval(data, kind="mean").to_numpy()[:, :3]
    return fit.predict(data)
