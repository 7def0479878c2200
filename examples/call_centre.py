"""How many calls come in an hour, and how many should the staff be ready for?"""

import numpy as np

import hooke as hk

# Generated data: the calls in each of 120 hours.
calls = np.random.default_rng(0).poisson(14, 120)

rate = hk.rate(int(calls.sum()), len(calls))
fit = hk.mle("poisson", calls)  # its check would say if the calls came in bursts
print(rate, fit, sep="\n\n", end="\n\n")

print(
    f"Answer: {rate.value:.1f} an hour ({rate.low:.1f} to {rate.high:.1f}). "
    f"{fit.quantile(0.99):.0f} or fewer come in 99% of hours."
)
