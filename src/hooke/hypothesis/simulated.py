"""A test whose null distribution is found by drawing from the null model."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hooke import text
from hooke.data.progress import progress_option
from hooke.errors import DataError, HookeError
from hooke.inference.origin import remembered
from hooke.inference.result import Finding
from hooke.inference.samples import read_samples
from hooke.inference.significance import NullDistribution, TestResult, check_alternative, sided_p
from hooke.numeric import random
from hooke.numeric.arrays import EPSILON, Array, read_only
from hooke.resampling.batches import check_resamples
from hooke.resampling.drawing import Sampler, named_statistic
from hooke.resampling.functions import as_values, function_name

_NUDGE = 1e-8


@remembered
def simulation_test(
    x: Any,
    null: Any,
    statistic: str | Callable[[Any], float] | None = None,
    *,
    alternative: str = "two-sided",
    resamples: int = 9_999,
    seed: int = 0,
    progress: bool | None = None,
) -> TestResult:
    """Hold a statistic of `x` against its values in data sets drawn from a null model.

    x: the data, in whatever form `statistic` takes; or the observed statistic itself.
    null: a distribution, such as "poisson(3)" or one from SciPy, from which as many values are
        drawn as x has; or a function of (rng) or (rng, n) that draws one data set.
    statistic: a function of one data set, or "mean", "median", "variance", "sd", "sum", "min" or
        "max". Leave it out if x is the statistic and `null` draws that.
    alternative: "greater" or "less" counts one tail; "two-sided" doubles the smaller.
    """
    alternative, resamples = check_alternative(alternative), check_resamples(resamples)
    if statistic is None and np.ndim(x):
        raise HookeError('Give the statistic, as in simulation_test(x, "normal(0, 1)", "mean").')
    if not (statistic is None or isinstance(statistic, str) or callable(statistic)):
        raise HookeError("The statistic is a name or a function. The order is x, null, statistic.")
    plain = statistic is None or isinstance(statistic, str)
    notes: tuple[str, ...] = ()
    if plain or not callable(null) or hasattr(null, "rvs"):
        values = np.asarray(x) if hasattr(x, "__len__") else np.array([x])
        if values.dtype.kind not in "iub" or values.ndim != 1 or not values.size:
            samples = read_samples(values, None, purpose="simulation_test")
            values, notes = samples.arrays[0], tuple(samples.notes)
        # The statistic must meet the data in the type that the draws have.
        x = values.astype(np.int64) if values.dtype.kind in "iub" else values
    sampler = Sampler.of(null, _size(x), "The null model")
    function: Any = statistic if callable(statistic) else named_statistic(statistic or "mean")

    def one(data: Any) -> float:
        found = as_values(data if statistic is None else function(data))
        if len(found) != 1:
            raise HookeError(f"The statistic must be one number, not {len(found):,}.")
        return float(found[0])

    def work(sets: Any) -> Array:
        with np.errstate(all="ignore"):
            if plain and isinstance(sets, np.ndarray):
                return np.asarray(function(sets, axis=1), dtype=np.float64)
            return np.array([one(data) for data in sets])

    few = isinstance(statistic, str) and statistic in ("variance", "sd") and len(x) < 2
    observed = math.nan if few else float(work([x.copy() if isinstance(x, np.ndarray) else x])[0])
    if math.isnan(observed):
        raise DataError("The statistic of the data has no value. Is it constant, or too short?")
    with progress_option(progress):
        drawn = sampler.gathered(work, resamples, random.stream(seed, "simulation_test"), plain)
    finite = drawn[np.isfinite(drawn)]
    if not len(finite):
        raise DataError("The statistic has no finite value in any simulated data set.")
    tie = _tie(one, x, observed, finite)
    # The data count as one more draw, and a draw with no value counts in both tails.
    below = (np.count_nonzero(~(drawn > observed + tie)) + 1) / (resamples + 1)
    above = (np.count_nonzero(~(drawn < observed - tie)) + 1) / (resamples + 1)
    p, sides = sided_p(below, above, alternative), 2 if alternative == "two-sided" else 1
    low, high = map(text.number, np.quantile(finite, [0.025, 0.975]).tolist())
    about = f"In {resamples:,} simulated data sets, the middle 95% lay from {low} to {high}."
    if sides == 2:
        about += " The two-sided p-value doubles the smaller tail."
    source = "the null model" if sampler.distribution is None else sampler.distribution.label
    return TestResult(
        method="Simulation test",
        null=f"the data came from {source}",
        statistic=observed,
        statistic_name=statistic or "statistic" if plain else function_name(function),  # type: ignore[arg-type]
        p_value=p,
        alternative=alternative,
        monte_carlo_error=sides * math.sqrt(p / sides * (1 - p / sides) / resamples),
        under_null=NullDistribution(read_only(drawn)),
        details={"n": sampler.n, "resamples": resamples},
        notes=(about, *notes),
        findings=_findings(drawn, finite),
    )


def _size(x: Any) -> int:
    first = next(iter(x.values()), ()) if isinstance(x, dict) else x
    return max(len(first), 1) if hasattr(first, "__len__") else 1


def _tie(statistic: Callable[[Any], float], x: Any, observed: float, null: Array) -> float:
    """How far rounding, in the statistic or at the data's own magnitude, can move it."""
    if math.isinf(observed):
        return 0.0
    tie = 64 * EPSILON * (abs(observed) + float(np.median(np.abs(null))))
    try:
        values = np.asarray(x, dtype=np.float64)
        signs = random.generator(np.uint64(0)).uniform(-1, 1, (3, *values.shape))
        with np.errstate(all="ignore"):
            moves = [abs(statistic(values * (1 + _NUDGE * sign)) - observed) for sign in signs]
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return tie  # the statistic is not one of real numbers
    return tie + 16 * EPSILON / _NUDGE * max((m for m in moves if math.isfinite(m)), default=0.0)


def _findings(drawn: Array, finite: Array) -> tuple[Finding, ...]:
    found = []
    if undefined := int(np.isnan(drawn).sum()):
        message = (
            f"The statistic has no value in {undefined:,} simulated data sets. They count as "
            "extreme, so the p-value errs on the large side."
        )
        found.append(Finding("failed_resamples", message))
    if finite.min() == finite.max():
        message = "The statistic is the same in every simulated data set. Does the model use rng?"
        found.append(Finding("constant_statistic", message))
    return tuple(found)
