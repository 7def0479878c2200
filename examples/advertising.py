"""How do sales go with spending on television and radio?"""

import numpy as np

import hooke as hk

# Generated data: each medium works better beside the other, and newspapers do nothing.
rng = np.random.default_rng(0)
tv, radio, newspaper = rng.uniform(0, [[300], [50], [100]], (3, 200))
sales = 6 + 0.02 * tv + 0.03 * radio + 0.001 * tv * radio + rng.normal(0, 1, 200)
data = {"sales": sales, "tv": tv, "radio": radio, "newspaper": newspaper}

additive = hk.lm("sales ~ .", data)
print(additive, end="\n\n")  # the checks find the interaction

crossed = hk.lm("sales ~ tv * radio", data)
print(hk.compare(additive, crossed), end="\n\n")

alone, together = (crossed.derive(f"100 * (tv + {spent} * `tv:radio`)") for spent in (0, 40))
print(
    f"Answer: 100 more on television goes with {alone.value:.1f} more sales ({alone.low:.1f} to "
    f"{alone.high:.1f}) where there is no radio, and {together.value:.1f} ({together.low:.1f} to "
    f"{together.high:.1f}) where 40 is spent on it."
)
