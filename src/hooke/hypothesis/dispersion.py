"""Intervals for a variance or a quantile, of one sample or compared between two."""

import math
from typing import Any

import numpy as np
from scipy import special

from hooke import text
from hooke.errors import DataError, check_choice, check_fraction
from hooke.hypothesis.binomial import at_least, at_most, first_true
from hooke.hypothesis.densities import t_multiples
from hooke.hypothesis.interval import Interval, Ranged, check_effect, effect_name, ranged, recovered
from hooke.hypothesis.moments import Moments, no_variation
from hooke.inference.estimate import Estimate
from hooke.inference.origin import remembered
from hooke.inference.samples import Samples, check_two_groups, read_samples
from hooke.numeric.arrays import Array

_FEWEST_FOR_KURTOSIS = 5


def _one_or_two(x: Any, y: Any, freq: str | None, purpose: str) -> Samples:
    samples = read_samples(x, y, freq=freq, purpose=purpose)
    if len(samples.names) > 1:
        check_two_groups(samples.names)
    samples.check_sizes(2)
    return samples


@remembered
def variance(
    x: Any,
    y: Any = None,
    *,
    interval: str = "robust",
    effect: str | None = None,
    freq: str | None = None,
    level: float = 0.95,
) -> Estimate:
    """A variance with its interval: of `(x)` or `("y", data)`. Two samples are compared.

    interval: "robust" allows for the weight of the tails (Bonett, 2006). "classical" is the
    chi-square or F interval, which holds only for normal data, however large the sample.
    effect: "ratio" (the default) or "difference", for `(x, y)` or `("y ~ g", data)`.
    """
    level = check_fraction("level", level)
    robust = check_choice("interval", interval, ("robust", "classical")) == "robust"
    samples = _one_or_two(x, y, freq, "A variance's interval")
    effect = check_effect(effect, "ratio", len(samples.names))
    moments = [Moments.of(values, epsilon=samples.epsilon) for values in samples.arrays]
    for name, one in zip(samples.names, moments, strict=True):
        if not one.varies():
            raise no_variation(name)
    tail, dfs = (1 - level) / 2, [one.n - 1 for one in moments]
    each = [
        (m.variance, m.squares / special.chdtri(df, tail), m.squares / special.chdtri(df, 1 - tail))
        for m, df in zip(moments, dfs, strict=True)
    ]
    found = each[0] if len(each) == 1 else recovered(each[0], each[1], effect)
    if len(each) == 2 and effect == "ratio":
        quantiles = special.fdtri(*dfs, [1 - tail, tail])
        found = found[0], found[0] / quantiles[0], found[0] / quantiles[1]
    method = "Classical interval, which assumes normal data."
    z = t_multiples(level, math.inf)[0]
    if robust and min(dfs) + 1 >= max(_FEWEST_FOR_KURTOSIS, z + 1):
        method = (
            "Bonett's interval, which allows for heavy tails. For normal data the classical one is "
            f"{text.number(found[1])} to {text.number(found[2])}."
        )
        each = [_bonett(values, m, z) for values, m in zip(samples.arrays, moments, strict=True)]
        found = each[0] if len(each) == 1 else recovered(each[0], each[1], effect)
    name = effect_name("variance", samples.names, samples.response, effect)
    return Interval.of(ranged(name, found, level, method), samples)


def _bonett(values: Array, moments: Moments, z: float) -> Ranged:
    n = len(values)
    cut = min(int(n / (2 * math.sqrt(n - 4))), (n - 1) // 2)
    scaled = (values - moments.origin) / math.sqrt(moments.squares)
    scaled -= np.partition(scaled, [cut, n - cut - 1])[cut : n - cut].mean()
    scaled *= scaled
    kurtosis, widening = n * float(np.dot(scaled, scaled)), n / (n - z)
    reach = math.exp(min(z * widening * math.sqrt((kurtosis - (n - 3) / n) / (n - 1)), 100))
    centre = widening * moments.variance
    return moments.variance, min(centre / reach, moments.variance), centre * reach


@remembered
def quantile(
    x: Any,
    y: Any = None,
    *,
    q: float = 0.5,
    effect: str | None = None,
    freq: str | None = None,
    level: float = 0.95,
) -> Estimate:
    """A quantile with an interval that holds for any distribution. Two samples are compared.

    q: the share that lies below it; 0.5 is the median.
    effect: "difference" (the default) or "ratio", for `(x, y)` or `("y ~ g", data)`.
    """
    q, level = check_fraction("q", q), check_fraction("level", level)
    samples = _one_or_two(x, y, freq, "A quantile")
    effect = check_effect(effect, "difference", len(samples.names))
    for name, values in zip(samples.names, samples.arrays, strict=True):
        if values.min() == values.max():
            raise no_variation(name)
    each = [_order_statistics(values, q, (1 - level) / 2) for values in samples.arrays]
    if effect == "ratio" and min(each[0][0], each[1][0]) <= 0:
        raise DataError("A ratio needs both quantiles above zero. Use the difference.")
    found = each[0] if len(each) == 1 else recovered(each[0], each[1], effect)
    method = f"From order statistics, which cover at least {text.percent(level)}."
    if len(each) == 2:
        method = "Two intervals from order statistics, combined."
    if not np.isfinite(each).all():
        method += " There are too few values to bound it on both sides."
    kind = "median" if q == 0.5 else f"{q:g} quantile"
    name = effect_name(kind, samples.names, samples.response, effect)
    return Interval.of(ranged(name, found, level, method), samples)


def _order_statistics(values: Array, q: float, tail: float) -> Ranged:
    """The number of values below the true quantile is binomial."""
    n, ordered = len(values), np.sort(values)
    low = int(first_true(lambda k: at_most(k, n, q) > tail, 0, n)) - 1
    high = int(first_true(lambda k: at_least(k, n, q) <= tail, 0, n + 1)) - 1
    below, share = divmod(q * (n - 1), 1)
    value = np.interp(share, [0, 1], ordered[[int(below), min(int(below) + 1, n - 1)]])
    return (
        float(value),
        ordered[low] if low >= 0 else -math.inf,
        ordered[high] if high < n else math.inf,
    )
