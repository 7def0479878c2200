"""The upper tail of a discrete null distribution, counted exactly or simulated."""

import math
from functools import partial
from typing import Any, Protocol

import numpy as np

from hooke.errors import HookeError
from hooke.hypothesis.binomial import TIE
from hooke.inference.significance import NullDistribution
from hooke.numeric import random
from hooke.numeric.arrays import Array
from hooke.numeric.threads import ordered_map
from hooke.resampling.batches import check_resamples

METHODS = ("auto", "exact", "simulated", "asymptotic")
RESAMPLES = 9_999
_BATCH = 2_500


def too_large_for_exact(way_out: str = "simulated") -> HookeError:
    return HookeError(f'There are too many cases to count exactly. Use method="{way_out}".')


class Null(Protocol):
    def exact_tail(self, least: float) -> float | None:
        """The chance of `least` or more; None if there are too many cases to count."""

    def draws(self, size: int, rng: np.random.Generator) -> Array: ...


def _simulated(null: Null, resamples: int, key: np.uint64) -> NullDistribution:
    def batch(start: int) -> Array:
        rng = random.generator(np.uint64(random.bits(key, start)[()]))
        return null.draws(min(_BATCH, resamples - start), rng)

    return NullDistribution(np.concatenate(list(ordered_map(batch, range(0, resamples, _BATCH)))))


def upper_tail(
    observed: float, null: Null, method: str, resamples: int, seed: int
) -> tuple[str, dict[str, Any]]:
    """The words for how it was found, and fields of a TestResult. "auto" counts if it can."""
    resamples = check_resamples(resamples)
    simulate = partial(_simulated, null, resamples, random.stream(seed, "tail"))
    least = observed - TIE - 1e-14 * abs(observed)
    if method != "simulated" and (p_value := null.exact_tail(least)) is not None:
        return "exact", {"p_value": min(p_value, 1.0), "under_null": simulate}
    if method == "exact":
        raise too_large_for_exact()
    drawn = simulate()
    p_value = (int(np.count_nonzero(drawn.values >= least)) + 1) / (resamples + 1)
    error = math.sqrt(p_value * (1 - p_value) / resamples)
    fields = {"p_value": p_value, "monte_carlo_error": error, "under_null": drawn}
    return f"{resamples:,} simulations", fields
