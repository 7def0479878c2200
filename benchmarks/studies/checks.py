"""How often the checks find a planted fault, and how often they alarm over a correct model.

python -m benchmarks.studies.checks [N ...]

Thirty rows can show only a gross fault, so each is planted at two sizes: `gross` there, and at
a modest size in the larger samples. The noise has a standard deviation of 1 unless said.
"""

import sys

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

import hooke as hk

RUNS = {30: 3000, 1000: 200, 100_000: 30}


def linear(rng, n, mean=0.0, noise=None, **columns):
    x, z = (columns[name] if name in columns else rng.normal(size=n) for name in "xz")
    g = rng.permutation(np.arange(n) % 2)
    y = 1 + x + 0.5 * z + g + mean + (rng.normal(size=n) if noise is None else noise)
    return hk.lm("y ~ x + z + g", {"x": x, "z": z, "g": g == 1, "y": y})


def curved(rng, n, gross):
    x = rng.uniform(-2, 2, n)
    return linear(rng, n, (1.3 if gross else 0.25) * x**2, x=x)


def bent(rng, n, gross):
    x = rng.uniform(0, 10, n)
    y = x - np.maximum(x - 6, 0) + rng.normal(size=n) * (0.4 if gross else 2.5)
    return hk.lm("y ~ x", {"x": x, "y": y})


def crossed(rng, n, gross):
    x, z = rng.uniform(-2, 2, (2, n))
    return linear(rng, n, (1.2 if gross else 0.22) * x * z, x=x, z=z)


def unequal(rng, n, gross):
    x = rng.uniform(0, 1, n)  # the spread grows 50-fold, or 3-fold
    return hk.lm("y ~ x", {"x": x, "y": x + (50 if gross else 3) ** x * rng.normal(size=n)})


def collinear(rng, n, gross):
    x = rng.normal(size=n)
    return linear(rng, n, x=x, z=x + 0.2 * rng.normal(size=n))


def outlier(rng, n, gross):
    return linear(rng, n, 10.0 * (np.arange(n) == 7))


def crowded(rng, n, gross):
    if n > 1000:
        return None  # 50,000 columns are past the limit
    data = {f"x{j}": rng.normal(size=n) for j in range(n // 2)}
    return hk.lm("y ~ .", data | {"y": rng.normal(size=n)})


def serial(rng, n, gross):
    noise = lfilter([1], [1, -0.9 if gross else -0.35], rng.normal(size=n + 50))[50:]
    return linear(rng, n, noise=noise)


def skewed(rng, n, gross):
    return linear(rng, n, noise=rng.lognormal(0, 1.5 if gross else 0.4, n))


def logistic(rng, n, index=lambda x, z: 0.8 * x - 0.5 * z):
    x, z = rng.uniform(-2, 2, (2, n))
    return hk.glm("y ~ x + z", {"x": x, "z": z, "y": rng.random(n) < expit(index(x, z))})


def miscalibrated(rng, n, gross):
    trials = 40 if gross else 3  # the chance stays between 15% and 85%
    x = rng.uniform(-3, 3, n)
    k = rng.binomial(trials, 0.15 + 0.7 * expit(5 * x))
    return hk.glm("cbind(k, m) ~ x", {"x": x, "k": k, "m": trials - k})


def counts(rng, n, shape=None):
    x = rng.uniform(-1, 1, n)
    mean = np.exp(1.5 + 0.6 * x) * (1 if shape is None else rng.gamma(shape, 1 / shape, n))
    return hk.glm("y ~ x", {"x": x, "y": rng.poisson(mean)}, family="poisson")


def decay(rng, n, floor=0.0):
    t = rng.uniform(0, 10, n)
    y = 20 * np.exp(-0.5 * t) + floor + rng.normal(size=n)
    return hk.curve("y ~ a * exp(-k * t)", {"t": t, "y": y}, start={"a": 20, "k": 0.5})


def many(rng, n):
    """Correlated predictors: 6 of them for 30 rows, else 20."""
    x = rng.normal(size=(6 if n < 100 else 20, n)) + 0.7 * rng.normal(size=n)
    data = {f"x{j}": column for j, column in enumerate(x)}
    return hk.lm("y ~ .", data | {"y": x[0] - x[1] + rng.normal(size=n)})


def factors(rng, n):
    a, b = rng.choice(4, n, p=[0.5, 0.3, 0.15, 0.05]), rng.integers(0, 3, n)
    return hk.lm("y ~ factor(a) + factor(b)", {"a": a, "b": b, "y": a - b + rng.normal(size=n)})


def weighted(rng, n, option="weights"):
    x, z = rng.normal(size=(2, n))
    sd = np.exp(0.7 * x)
    data = {"x": x, "z": z, "weights": sd**-2, "sigma": sd, "y": x + sd * rng.normal(size=n)}
    return hk.lm("y ~ x + z", data, **{option: option})


def clustered(rng, n):
    team = np.arange(n) // 3
    x, z, noise = rng.normal(size=(3, n)) + rng.normal(size=(3, n))[:, team]
    return hk.lm("y ~ x + z", {"x": x, "z": z, "team": team, "y": x + noise}, cluster="team")


def generalized(family, draw, **options):
    """`draw` gives a response with each of the means, which lie between 1 and 20."""

    def make(rng, n):
        x, z = rng.uniform(-1, 1, (2, n))
        data = {"x": x, "z": z, "y": draw(rng, np.exp(1.5 + x + 0.5 * z))}
        return hk.glm("y ~ x + z", data, family=family, **options)

    return make


def rare(rng, n):
    """About 6, 25 and 150 events in the three sizes."""
    return logistic(rng, n, lambda x, z: np.log(n**-0.6 * 1.5) + 0.5 * x)


def sparse(rng, n):
    x, z = rng.normal(size=(2, n))
    y = rng.poisson(np.exp(0.3 * x) * 4 * n**-0.6)
    return hk.glm("y ~ x + z", {"x": x, "z": z, "y": y}, family="poisson")


def shares(rng, n):
    x, trials = rng.normal(size=n), rng.integers(1, 40, n)
    k = rng.binomial(trials, expit(x - 1))
    return hk.glm("cbind(k, m) ~ x", {"x": x, "k": k, "m": trials - k})


def both_noisy(rng, n, bend=0.0, sd=1.0):
    truth, (dx, dy) = rng.uniform(-4, 4, n), rng.normal(0, sd, (2, n))
    return hk.orthogonal("y ~ x", {"x": truth + dx, "y": 2 * truth + bend * truth**2 + dy})


CORRECT = {
    "lm": linear,
    "lm, skewed predictors": lambda rng, n: linear(rng, n, x=rng.lognormal(size=n)),
    "lm, many predictors": many,
    "lm, factors": factors,
    "lm, weights": weighted,
    "lm, known errors": lambda rng, n: weighted(rng, n, "sigma"),
    "lm, clusters": clustered,
    "logistic": logistic,
    "logistic, rare events": rare,
    "binomial counts": shares,
    "Poisson": counts,
    "Poisson, mostly zeros": sparse,
    "negative binomial": generalized(
        "negative_binomial", lambda rng, mean: rng.poisson(rng.gamma(1.5, mean / 1.5))
    ),
    "gamma": generalized("gamma", lambda rng, mean: rng.gamma(1.5, mean / 1.5), link="log"),
    "Gaussian glm": generalized("gaussian", lambda rng, mean: rng.normal(500 * np.log(mean), 300)),
    "Gaussian glm, log link": generalized(
        "gaussian", lambda rng, m: rng.normal(m, 0.3), link="log"
    ),
    "orthogonal": both_noisy,
    "curve": decay,
    "mle, gamma": lambda rng, n: hk.mle("gamma", rng.gamma(2, 3, n)),
    "mle, Poisson": lambda rng, n: hk.mle("poisson", rng.poisson(3, n)),
}
# Each fault, and the findings that count as having found it.
FAULTS = {
    "curvature": (curved, {"curvature"}),
    "bend": (bent, {"curvature"}),
    "interaction": (crossed, {"interaction"}),
    "unequal variance": (unequal, {"unequal_variance"}),
    "collinearity": (collinear, {"collinearity"}),
    "outlier": (outlier, {"influential_rows"}),
    "too many parameters": (crowded, {"too_many_parameters"}),
    "serial dependence": (serial, {"serial_dependence"}),
    "skewed noise": (skewed, {"not_normal"}),
    "poor calibration": (miscalibrated, {"calibration", "curvature"}),
    "overdispersion": (lambda rng, n, gross: counts(rng, n, 1 if gross else 6), {"overdispersion"}),
    "wrong curve": (lambda rng, n, gross: decay(rng, n, 5 if gross else 1), {"curvature"}),
    "curved orthogonal line": (
        lambda rng, n, gross: both_noisy(rng, n, 0.2, 0.3 if gross else 1.0),
        {"curvature"},
    ),
    "wrong distribution": (
        lambda rng, n, gross: hk.mle("normal", rng.lognormal(0, 1 if gross else 0.3, n)),
        {"distribution"},
    ),
}


def false_alarms(name, n, runs):
    rng = np.random.default_rng(0)
    return np.mean([bool(CORRECT[name](rng, n).checks()) for _ in range(runs)])


def detections(name, n, runs):
    rng, (make, names) = np.random.default_rng(0), FAULTS[name]
    fits = filter(None, (make(rng, n, n < 100) for _ in range(runs)))
    found = [any(finding.name in names for finding in fit.checks()) for fit in fits]
    return np.mean(found) if found else np.nan


if __name__ == "__main__":
    sizes = [int(word) for word in sys.argv[1:]] or list(RUNS)
    print("| | " + " | ".join(f"n = {n:,}" for n in sizes) + " |")
    for cases, rate, said in ((CORRECT, false_alarms, "Correct: "), (FAULTS, detections, "")):
        for name in cases:
            rates = (rate(name, n, RUNS[n]) for n in sizes)
            print(f"| {said}{name} | " + " | ".join(f"{r:.1%}" for r in rates) + " |", flush=True)
