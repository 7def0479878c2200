"""Intervals and tests for one mean, or for two."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from hooke import text
from hooke.errors import DataError, HookeError, check_fraction
from hooke.hypothesis.densities import density, noncentral_t_cdf, t_multiples, t_p_value
from hooke.hypothesis.interval import (
    Interval,
    check_effect,
    check_number,
    effect_name,
    ranged,
)
from hooke.hypothesis.moments import Groups, Moments, no_variation, read_moments
from hooke.inference.estimate import Estimate
from hooke.inference.origin import remembered
from hooke.inference.samples import check_sizes, check_two_groups, or_data
from hooke.inference.significance import TestResult, check_alternative
from hooke.lazy import lazy
from hooke.numeric.roots import crossing

Sigma = float | Sequence[float] | None

_LARGE_SAMPLE = 30


@dataclass(frozen=True)
class Contrast:
    """A mean or a difference of means, whose error follows t (normal if df is inf)."""

    kind: str  # "One-sample", "Paired", "Two-sample", "Pooled" or "Welch's"
    origin: float
    offset: float
    se: float
    df: float
    sd: float  # the unit of the effect size

    def beyond(self, mu: float) -> float:
        return (self.origin - mu) + self.offset

    def estimate(self, name: str, level: float, alternative: str, method: str = "") -> Estimate:
        value, (down, up) = self.beyond(0.0), t_multiples(level, self.df, alternative)
        found = value, value - down * self.se, value + up * self.se
        return ranged(name, found, level, method, self.se)


def welch(first: Moments, second: Moments, factor: float = 1.0) -> tuple[float, float]:
    """The standard error of mean₁ − factor × mean₂, and Satterthwaite's degrees of freedom."""
    a, b = first.variance / first.n, factor * factor * second.variance / second.n
    df = 1 / ((a / (a + b)) ** 2 / (first.n - 1) + (b / (a + b)) ** 2 / (second.n - 1))
    return math.sqrt(a + b), df


def _samples(groups: Groups) -> tuple[Moments, ...]:
    if len(groups.names) > 1:
        check_two_groups(groups.names)
    return groups.moments if groups.differences is None else (groups.differences,)


def _contrast(groups: Groups, sigma: Sigma = None, pooled: bool = False) -> Contrast:
    samples, paired = _samples(groups), groups.differences is not None
    first, last = samples[0], samples[-1]
    if pooled and len(samples) == 1:
        raise HookeError("pooled=True is for two independent samples. Leave it out.")
    kind = "Paired" if paired else "One-sample" if len(samples) == 1 else "Two-sample"
    parts = (first.origin, first.offset) if len(samples) == 1 else (first.above(last), 0.0)
    if sigma is not None:
        sigmas = _sigmas(sigma, len(samples))
        se = math.hypot(*(s / math.sqrt(one.n) for s, one in zip(sigmas, samples, strict=True)))
        return Contrast(kind, *parts, se, math.inf, math.hypot(*sigmas) / math.sqrt(len(sigmas)))
    if not pooled or first.n + last.n < 3:
        check_sizes(groups.names, (one.n for one in groups.moments), 2)
    rounding = max(one.rounding for one in groups.moments) if paired else 0.0
    if not any(one.varies(rounding) for one in samples):
        raise no_variation("the paired differences" if paired else " or ".join(groups.names))
    if len(samples) == 1:
        sd = math.sqrt(first.variance)
        return Contrast(kind, *parts, sd / math.sqrt(first.n), first.n - 1, sd)
    if pooled:
        df = first.n + last.n - 2
        sd = math.sqrt((first.squares + last.squares) / df)
        return Contrast("Pooled", *parts, sd * math.sqrt(1 / first.n + 1 / last.n), df, sd)
    sd = math.sqrt((first.variance + last.variance) / 2)
    return Contrast("Welch's", *parts, *welch(first, last), sd)


def _sigmas(sigma: Any, samples: int) -> list[float]:
    given = list(sigma) if np.ndim(sigma) else [sigma] * samples
    if len(given) != samples:
        raise HookeError("Give one sigma, or one for each of two independent samples.")
    return [check_number("sigma", value, positive=True) for value in given]


def _name(groups: Groups, effect: str = "difference") -> str:
    return effect_name("mean", groups.names, groups.response, effect)


@remembered
def mean(
    x: Any,
    y: Any = None,
    *,
    data: Any = None,
    sigma: Sigma = None,
    sigma_max: Sigma = None,
    effect: str | None = None,
    paired: bool = False,
    freq: str | None = None,
    level: float = 0.95,
) -> Estimate:
    """A mean with its interval: of `(x)` or `("y", data)`. Two samples are compared.

    sigma: the standard deviation of one value (or one difference), if it is known.
    sigma_max: a bound on it, if only that is known. With neither, it is estimated.
    effect: "difference" (first less second) or "ratio", for `(x, y)` or `("y ~ g", data)`.
    paired: the two samples measure the same subjects. freq: a column of repeat counts.
    """
    level = check_fraction("level", level)
    if sigma is not None and sigma_max is not None:
        raise HookeError("Give sigma (known) or sigma_max (a bound on it), not both.")
    groups = read_moments(x, or_data(y, data), paired=paired, freq=freq)
    effect = check_effect(effect, "difference", len(groups.names))
    contrast = _contrast(groups, sigma_max if sigma is None else sigma)
    if effect == "ratio":
        if contrast.df == math.inf:
            raise HookeError("A ratio of means estimates sigma. Leave sigma and sigma_max out.")
        return Interval.of(_ratio(groups, level), groups)
    if sigma is not None:
        method = "Normal interval, with sigma known."
    elif sigma_max is not None:
        method = "Normal interval at the largest sigma: with a smaller one it covers more often."
    else:
        method = f"{contrast.kind} t interval on {text.count(contrast.df)} df."
    return Interval.of(contrast.estimate(_name(groups), level, "two-sided", method), groups)


def _ratio(groups: Groups, level: float) -> Estimate:
    """Fieller (1954): the ratios r at which a t test accepts mean₁ − r × mean₂ = 0."""
    top, bottom = groups.moments
    if abs(bottom.mean) <= bottom.rounding:
        raise DataError(f"The mean of {groups.names[1]} is zero. Use the difference instead.")
    ratio = top.mean / bottom.mean
    # The variances and covariance of the two means, in units of the second mean.
    v1, v2 = (one.variance / one.n / bottom.mean**2 for one in (top, bottom))
    if groups.differences is None:
        shared, df = 0.0, welch(top, bottom, ratio if top.squares else 1.0)[1]
    else:
        shared, df = (v1 + v2 - groups.differences.variance / top.n / bottom.mean**2) / 2, top.n - 1
    reach = t_multiples(level, df)[0] ** 2
    variance = max(v1 - 2 * ratio * shared + ratio * ratio * v2, 0.0)
    curvature, tilt = 1 - reach * v2, reach * (ratio * v2 - shared)
    method, found = "Fieller's interval.", (ratio, -math.inf, math.inf)
    if curvature > 0:
        half = math.sqrt(tilt * tilt + curvature * reach * variance)
        found = ratio, ratio + (tilt - half) / curvature, ratio + (tilt + half) / curvature
    else:
        method += f" It is unbounded, since the mean of {groups.names[1]} may be zero."
    return ranged(_name(groups, "ratio"), found, level, method, math.sqrt(variance))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MeanTest(TestResult):
    """A t or z test, which also has an `effect_size`."""

    contrast: Contrast

    @lazy
    def effect_size(self) -> Estimate:
        """Cohen's d: the distance from the null value, in standard deviations."""
        level, unit = self.estimate.level, self.contrast.se / self.contrast.sd
        low, high = (
            _noncentrality(self.statistic, self.contrast.df, share) * unit
            for share in ((1 + level) / 2, (1 - level) / 2)
        )
        method = "From the noncentral t distribution."
        return ranged("Cohen's d", (self.statistic * unit, low, high), level, method)

    @property
    def stats(self) -> Mapping[str, Any]:
        d = self.effect_size
        sizes = {"effect_size": d.value, "effect_size_low": d.low, "effect_size_high": d.high}
        return {**super().stats, **sizes}

    def grids(self) -> list[text.Grid | text.Lines]:
        return [group_grid(self.details), text.Lines([f"{self.effect_size.headline()}."])]


def group_grid(details: Mapping[str, Any]) -> text.Grid:
    rows = [
        [name, text.count(n), text.number(m, text.digits_to_resolve(m, sd or 0)), text.cell(sd)]
        for name, n, m, sd in zip(
            *(details[key] for key in ("groups", "sizes", "means", "sds")), strict=True
        )
    ]
    return text.Grid(["", "n", "mean", "sd"], rows)


def _noncentrality(t: float, df: float, share: float) -> float:
    """The noncentrality at which `share` of the t distribution lies below t."""
    spread = math.hypot(1, t / math.sqrt(2 * df))
    if df > 1e6:  # t is then normal, to more digits than an interval shows
        return t - float(special.ndtri(share)) * spread
    if abs(t) > 1e3 * math.sqrt(df) or abs(t) > 2e4:  # the denominator's error is all that counts
        return t * math.sqrt(float(special.chdtri(df, share if t > 0 else 1 - share)) / df)
    return crossing(lambda shift: share - noncentral_t_cdf(t, df, shift), t, spread)


def _test(
    groups: Groups, contrast: Contrast, mu: float, alternative: str, level: float
) -> MeanTest:
    mu, alternative = check_number("mu", mu), check_alternative(alternative)
    estimate = contrast.estimate(_name(groups), check_fraction("level", level), alternative)
    statistic, normal = contrast.beyond(mu) / contrast.se, contrast.df == math.inf
    p_value = t_p_value(statistic, contrast.df, alternative)
    if len(groups.names) == 1:
        null = f"the true mean were {mu:.10g}"
    else:
        null = f"the true means differed by {mu:.10g}" if mu else "the true means were equal"
    return MeanTest(
        method=f"{contrast.kind} {'z' if normal else 't'} test",
        null=null,
        statistic=statistic,
        statistic_name="z" if normal else "t",
        df=None if normal else contrast.df,
        p_value=p_value,
        alternative=alternative,
        effect=estimate,
        under_null=density("norm") if normal else density("t", contrast.df),
        details=groups.details,
        notes=groups.notes,
        table_flavor=groups.flavor,
        contrast=contrast,
    )


@remembered
def t_test(
    x: Any,
    y: Any = None,
    *,
    data: Any = None,
    mu: float = 0.0,
    paired: bool = False,
    pooled: bool = False,
    alternative: str = "two-sided",
    freq: str | None = None,
    level: float = 0.95,
) -> MeanTest:
    """Test a mean, `(x)` or `("y", data)`, or a difference, `(x, y)` or `("y ~ g", data)`.

    mu: the mean, or the first mean less the second, under the null hypothesis.
    paired: the samples measure the same subjects: (x, y), "after ~ before" or "y ~ g | subject".
    pooled: assume equal variances. The default is Welch's test, which does not.
    alternative: "two-sided", "less" or "greater". freq: a column of repeat counts.
    """
    groups = read_moments(x, or_data(y, data), paired=paired, freq=freq)
    return _test(groups, _contrast(groups, pooled=pooled), mu, alternative, level)


@remembered
def z_test(
    x: Any,
    y: Any = None,
    *,
    data: Any = None,
    sigma: Sigma = None,
    mu: float = 0.0,
    paired: bool = False,
    alternative: str = "two-sided",
    freq: str | None = None,
    level: float = 0.95,
) -> MeanTest:
    """Like `t_test`, with the standard deviation known.

    sigma: that of one value (or one paired difference), or a pair for two samples. Without it
    the samples' own are used, which needs 30 values in each.
    """
    groups = read_moments(x, or_data(y, data), paired=paired, freq=freq)
    if sigma is not None:
        return _test(groups, _contrast(groups, sigma), mu, alternative, level)
    if min(one.n for one in groups.moments) < _LARGE_SAMPLE:
        raise HookeError(
            f"With under {_LARGE_SAMPLE} values in a sample, a z test needs the known standard "
            "deviation. Give sigma, or use the t test, which estimates it."
        )
    contrast = replace(_contrast(groups), kind="Large-sample", df=math.inf)
    note = "No sigma was given, so it was estimated. A t test also allows for its error."
    return _test(replace(groups, remarks=(*groups.remarks, note)), contrast, mu, alternative, level)
