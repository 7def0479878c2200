"""What is a spring's constant, and where is its elastic limit?"""

import numpy as np

import hooke as hk

# Generated data: 15.5 N/m up to 7 N, after which the spring hardly stretches.
rng = np.random.default_rng(3)
force = np.linspace(1, 9.8, 19)
stretch = np.minimum(force, 7) / 15.5 + 0.005 * np.maximum(force - 7, 0) + rng.normal(0, 0.015, 19)
data = {"force": force, "stretch": stretch}

line = hk.lm("stretch ~ force", data)
print(line, end="\n\n")  # R-squared is high, yet the checks find a bend

bent = hk.curve("stretch ~ broken_line(force)", data)
print(bent, end="\n\n")

constant, limit = bent.derive("1 / slope1"), bent["break"]
print(
    f"Answer: {constant.value:.1f} N/m ({constant.low:.1f} to {constant.high:.1f}) up to "
    f"{limit.value:.1f} N ({limit.low:.1f} to {limit.high:.1f}). "
    f"One straight line would have said {line.derive('1 / force').value:.1f} N/m."
)
