"""Intervals for a variance or a quantile, of one sample or compared between two."""

import math
from typing import Any

import numpy as np
from scipy import special

from hooke import text
from hooke.errors import DataError, check_choice, check_fraction
from hooke.hypothesis.binomial import at_least, at_most, first_true
from hooke.hypothesis.densities import t_reach
from hooke.hypothesis.interval import Interval, Ranged, check_effect, effect_name, ranged, recovered
from hooke.hypothesis.moments import Moments, no_variation
from hooke.hypothesis.quartiles import interpolated
from hooke.inference.estimate import Estimate
from hooke.inference.origin import remembered
from hooke.inference.samples import Samples, check_two_groups, or_data, read_samples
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
    data: Any = None,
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
    samples = _one_or_two(x, or_data(y, data), freq, "A variance's interval")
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
    z = t_reach(tail, math.inf)
    if robust and min(dfs) + 1 >= max(_FEWEST_FOR_KURTOSIS, z + 1):
        method = (
            "Bonett's interval with t, for heavy tails. For normal data the classical one is "
            f"{text.number(found[1])} to {text.number(found[2])}."
        )
        each = [_bonett(values, m, tail) for values, m in zip(samples.arrays, moments, strict=True)]
        found = each[0] if len(each) == 1 else recovered(each[0], each[1], effect)
    name = effect_name("variance", samples.names, samples.response, effect)
    return Interval.of(ranged(name, found, level, method), samples)


def _bonett(values: Array, moments: Moments, tail: float) -> Ranged:
    """Bonett (2006), with t in place of z, since the kurtosis is itself an estimate."""
    n = len(values)
    cut = min(int(n / (2 * math.sqrt(n - 4))), (n - 1) // 2)
    unit = math.sqrt(moments.squares)
    scaled = (values - moments.origin - moments.offset) / unit
    trimmed = np.square(scaled - np.sort(scaled)[cut : n - cut].mean())
    kurtosis, widening = n * float(np.dot(trimmed, trimmed)), n / (n - t_reach(tail, math.inf))
    # Satterthwaite's degrees of freedom for the variance of the squares: 2 / its relative variance.
    terms = np.square(scaled * scaled - 1 / n)
    spread = float(np.dot(terms, terms) - terms.sum() ** 2 / n)
    df = min(2 * terms.sum() ** 2 / spread, n - 1) if spread > 0 else n - 1
    se = widening * math.sqrt((kurtosis - (n - 3) / n) / (n - 1))
    reach, centre = math.exp(min(t_reach(tail, df) * se, 100)), widening * moments.variance
    return moments.variance, min(centre / reach, moments.variance), centre * reach


@remembered
def quantile(
    x: Any,
    y: Any = None,
    *,
    data: Any = None,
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
    samples = _one_or_two(x, or_data(y, data), freq, "A quantile")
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
    n = len(values)
    low, high = (end - 1 for end in _binomial_ends(n, q, tail))
    position = q * (n - 1)
    # Only the stretch that holds the estimate and both ends is sorted.
    first, last = max(min(low, int(position)), 0), min(max(high, int(position) + 1), n - 1)
    ordered = np.partition(values, first)
    ordered[first:].partition(last - first)
    ordered[first : last + 1].sort()
    return (
        float(interpolated(ordered, np.array(position))),
        ordered[low] if low >= 0 else -math.inf,
        ordered[high] if high < n else math.inf,
    )


def _binomial_ends(n: int, q: float, tail: float) -> tuple[int, int]:
    """The first count with more than `tail` at or below it, and the first with no more above."""
    reach = math.sqrt(-n * math.log(tail) / 2) + 1  # Hoeffding's bound
    start, stop = max(math.floor(n * q - reach), 0), min(math.ceil(n * q + reach), n)
    low = first_true(lambda k: at_most(k, n, q) > tail, start, stop)
    return int(low), int(first_true(lambda k: at_least(k, n, q) <= tail, start, stop + 1))
