"""Who defaults on a credit card? Are students the worse risk?"""

import numpy as np

import hooke as hk

# Generated data: students carry more debt, but at any one balance they default less.
rng = np.random.default_rng(0)
student = rng.random(10_000) < 0.3
balance = rng.normal(770 + 220 * student, 470).clip(min=0)
default = rng.random(10_000) < 1 / (1 + np.exp(10.7 - 0.0057 * balance + 0.7 * student))
data = {"default": default, "student": student, "balance": balance}

fit = hk.glm("default ~ student + balance", data)
print(fit, hk.cv(fit), sep="\n\n", end="\n\n")

overall = np.exp(hk.glm("default ~ student", data)["student[True]"].value)
alike = fit["student[True]"]
print(
    f"Answer: those with large balances. Students have {overall:.2f} times the odds overall, but "
    f"{np.exp(alike.value):.2f} times ({np.exp(alike.low):.2f} to {np.exp(alike.high):.2f}) "
    "at the same balance."
)
