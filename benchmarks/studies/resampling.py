"""Coverage of bootstrap intervals, and false-positive rates of permutation tests.

python -m benchmarks.studies.resampling [RUNS]
"""

import sys

import numpy as np

import hooke as hk


def line(rng, n, noise):
    x = rng.normal(size=n)
    return {"x": x, "y": x + noise(x)}


def clustered(rng):
    cluster = np.arange(200) // 5
    x, noise = rng.normal(size=(2, 40))[:, cluster] + rng.normal(size=(2, 200))
    return hk.lm("y ~ x", {"x": x, "y": x + noise, "k": cluster}, cluster="k")


def logistic(rng):
    x = rng.normal(size=200)
    return hk.glm("y ~ x", {"x": x, "y": rng.logistic(size=200) < x})


def uneven(rng):
    return hk.lm("y ~ x", line(rng, 100, lambda x: x * rng.normal(size=100)))


def serial(rng):
    return 1 + np.convolve(rng.normal(size=502), np.ones(3), "valid")


# The last quantity of each is truly 1.
BOOTSTRAPS = {
    "mean of 100 exponentials": (lambda rng: rng.exponential(size=100), {}),
    "mean of 15 exponentials": (lambda rng: rng.exponential(size=15), {}),
    "the same, studentized": (lambda rng: rng.exponential(size=15), {"interval": "studentized"}),
    "median of 101 lognormals": (lambda rng: rng.lognormal(size=101), {"statistic": "median"}),
    "slope, noise in proportion to x, n = 100": (uneven, {}),
    "the same, wild": (uneven, {"scheme": "wild"}),
    "slope, 40 clusters of 5": (clustered, {}),
    "logistic slope, n = 200": (logistic, {}),
    "mean of a moving average, n = 500, blocks": (serial, {"scheme": "blocks"}),
}


def term(rng):
    data = line(rng, 30, lambda x: rng.exponential(size=30))
    return "y ~ x + z", data | {"z": data["x"] + rng.normal(size=30)}


PERMUTATIONS = {
    "two lognormal groups, 12 and 38": (lambda rng: np.split(rng.lognormal(size=50), [12]), {}),
    "t, 15 with sd 3 and 45 with sd 1": (
        lambda rng: (3 * rng.normal(size=15), rng.normal(size=45)),
        {"statistic": "t"},
    ),
    "three groups of 10": (lambda rng: rng.exponential(size=(3, 10)), {}),
    "25 pairs": (lambda rng: rng.exponential(size=(2, 25)), {"paired": True}),
    "correlation, n = 20": (lambda rng: rng.lognormal(size=(2, 20)), {"statistic": "correlation"}),
    "a term beside a correlated one, n = 30": (term, {"term": "z"}),
}


def main(runs):
    print(f"{runs:,} runs each; a share's standard error is about {(0.0475 / runs) ** 0.5:.1%}.")
    print("\n| Bootstrap | Coverage of 95% intervals |\n| --- | --: |")
    for name, (make, options) in BOOTSTRAPS.items():
        rng, covered = np.random.default_rng(0), 0
        for seed in range(runs):
            result = hk.bootstrap(make(rng), resamples=999, seed=seed, **options)
            estimate = result[result.terms[-1]]
            covered += estimate.low <= 1 <= estimate.high
        print(f"| {name} | {covered / runs:.1%} |", flush=True)
    print("\n| Permutation test | Share with p ≤ 0.05 |\n| --- | --: |")
    for name, (make, options) in PERMUTATIONS.items():
        rng = np.random.default_rng(0)
        tests = (
            hk.permutation_test(*make(rng), resamples=999, seed=seed, **options)
            for seed in range(runs)
        )
        print(f"| {name} | {np.mean([test.p_value <= 0.05 for test in tests]):.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000)
