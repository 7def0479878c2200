"""Coverage and width of a slope's 95% interval, with lognormal x and n = 100.

python -m benchmarks.studies.slopes [RUNS]
"""

import sys

import numpy as np

import hooke as hk

NOISES = {"constant": np.ones_like, "proportional to x": np.abs}
OPTIONS = [{"se": "classical"}, {}, {"se": "robust"}, {"weights": "estimate"}]


def intervals(noise, runs, options):
    rng = np.random.default_rng(0)
    for _ in range(runs):
        x = rng.lognormal(size=100)
        data = {"x": x, "y": 1 + 2 * x + noise(x) * rng.normal(size=100)}
        slope = hk.lm("y ~ x", data, **options)["x"]
        yield slope.low, slope.high


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 3000
    for name, noise in NOISES.items():
        cells = []
        for options in OPTIONS:
            low, high = np.array(list(intervals(noise, runs, options))).T
            cells.append(f"{np.mean((low <= 2) & (high >= 2)):.1%} ({np.median(high - low):.2f})")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
