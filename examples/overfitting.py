"""A higher degree always fits better. Which one predicts best?"""

import numpy as np

import hooke as hk

# Generated data: a parabola with noise.
rng = np.random.default_rng(1)
x = np.arange(-10.0, 11)
fit = hk.polynomial("y ~ x", {"x": x, "y": 3 * x**2 + rng.normal(0, 35, len(x))}, degrees=16)
print(fit, end="\n\n")

tried = fit.candidates
print(
    f"Answer: degree {fit.degree}, with a held-out error of {tried.held_out[tried.chosen]:,.0f}. "
    f"Degree 16 scores {tried.training[-1]:,.0f} on its own rows, "
    f"and {tried.held_out[-1]:,.0f} on others."
)
