"""Intervals and tests for one proportion, or for two."""

import math
from functools import partial
from typing import Any

import numpy as np

from hooke import text
from hooke.errors import DataError, HookeError, check_choice, check_fraction
from hooke.hypothesis import binomial
from hooke.hypothesis.counts import Counts, read_successes
from hooke.hypothesis.densities import density, t_multiples, t_p_value
from hooke.hypothesis.fourfold import fourfold_p_value
from hooke.hypothesis.interval import (
    Interval,
    Ranged,
    check_effect,
    disagreement,
    effect_name,
    ranged,
)
from hooke.inference.estimate import Estimate
from hooke.inference.origin import remembered
from hooke.inference.samples import or_data
from hooke.inference.significance import (
    NullDistribution,
    TestResult,
    check_alternative,
    clopper_pearson,
)
from hooke.numeric.arrays import Array
from hooke.numeric.roots import crossing


@remembered
def proportion(
    k: Any,
    n: Any = None,
    *,
    data: Any = None,
    interval: str = "wilson",
    effect: str | None = None,
    event: Any = None,
    freq: str | None = None,
    level: float = 0.95,
) -> Estimate:
    """A proportion with its interval: of k successes in n trials, `(outcomes)` or `("y", data)`.

    interval: "wilson", which covers at `level` on average, or "exact" (Clopper and Pearson's),
    which never covers less.
    effect: "difference" or "ratio", for `([k1, k2], [n1, n2])` or `("y ~ g", data)`.
    event: the outcome that counts as a success. freq: a column of repeat counts.
    """
    level = check_fraction("level", level)
    exact = check_choice("interval", interval, ("wilson", "exact")) == "exact"
    counts = read_successes(k, or_data(n, data), event, freq)
    effect = check_effect(effect, "difference", len(counts.cells))
    if len(counts.cells) == 1:
        return Interval.of(_one(counts, exact, level, "two-sided"), counts)
    if exact:
        raise HookeError("For two groups, the exact interval is fisher_test's, of the odds ratio.")
    return Interval.of(_two(counts, effect, level, "two-sided"), counts)


def _one(counts: Counts, exact: bool, level: float, alternative: str) -> Estimate:
    k, n = float(counts.cells[0, 0]), float(counts.cells.sum())
    if exact:
        bounds = clopper_pearson(k, n, level, alternative)
    else:
        z = t_multiples(level, math.inf)[0]
        far = k + z * z / 2 + z * math.sqrt(k * (n - k) / n + z * z / 4)
        bounds = k * k / n / far, 1.0 if k == n else far / (n + z * z)
    name = f"proportion of {counts.response}" if counts.response else "proportion"
    kind = "Exact (Clopper-Pearson)" if exact else "Wilson's score"
    method = f"{kind} interval, from {text.count(k)} of {text.count(n)}."
    return ranged(name, (k / n, *bounds), level, method, math.sqrt(k * (n - k) / n) / n)


def _two(counts: Counts, effect: str, level: float, alternative: str) -> Estimate:
    k, n = counts.cells[:, 0], counts.cells.sum(axis=1)
    reach = t_multiples(level, math.inf, alternative)
    name = effect_name("proportion", counts.levels[0], counts.response, effect)
    shown = " against ".join(
        f"{text.count(a)} of {text.count(b)}" for a, b in zip(k, n, strict=True)
    )
    method = f"Score interval, from {shown}."
    if effect == "ratio":
        return ranged(name, _ratio(k, n, reach), level, method)
    se = math.sqrt(np.sum(k * (n - k) / n**3))
    return ranged(name, _difference(k, n, reach), level, method, se)


def _difference(k: Array, n: Array, reach: tuple[float, float]) -> Ranged:
    """The differences that the score test accepts (Mee, 1984)."""
    (k1, k2), (n1, n2) = k.tolist(), n.tolist()
    observed = k1 / n1 - k2 / n2

    def fitted(k: float, n: float, pull: float) -> float:
        """The p that maximizes k log p + (n − k) log(1 − p) − pull × p."""
        b = n + pull
        root = math.sqrt((n - pull) ** 2 + 4 * pull * (n - k) if pull > 0 else b * b - 4 * pull * k)
        return 2 * k / (b + root) if b > 0 else (b - root) / (2 * pull)

    # With the constraint's Lagrange multiplier as `pull`, the score is pull × standard error.
    def score(pull: float) -> float:
        p1, p2 = fitted(k1, n1, pull), fitted(k2, n2, -pull)
        return pull * math.sqrt(max(p1 * (1 - p1) / n1 + p2 * (1 - p2) / n2, 0.0))

    def end(z: float) -> float:
        if math.isinf(z) or observed == -math.copysign(1, z):
            return -math.copysign(1, z)
        pull = crossing(lambda pull: score(pull) - z, 0.0, math.sqrt(min(n1, n2)))
        return fitted(k1, n1, pull) - fitted(k2, n2, -pull)

    return observed, end(reach[0]), end(-reach[1])


def _ratio(k: Array, n: Array, reach: tuple[float, float]) -> Ranged:
    """The ratios that the score test accepts (Koopman, 1984)."""
    (k1, k2), (n1, n2) = k.tolist(), n.tolist()
    if not k1 + k2:
        raise DataError("Neither group has a success, so there is no ratio. Use the difference.")

    def score(log_ratio: float) -> float:
        ratio = math.exp(log_ratio)
        a, b = ratio * (n1 + k2), k1 + n2
        root = math.sqrt((a - b) ** 2 + 4 * ratio * (n1 - k1) * (n2 - k2))
        p2 = 2 * (k1 + k2) / (a + b + root)
        variance = ratio * p2 * ((1 - ratio * p2) / n1 + ratio * (1 - p2) / n2)
        return (ratio * k2 / n2 - k1 / n1) / math.sqrt(variance) if variance > 0 else 0.0

    def end(z: float) -> float:
        start = math.log((k1 + 0.5) / (n1 + 0.5) * (n2 + 0.5) / (k2 + 0.5))
        return math.exp(crossing(lambda log_ratio: score(log_ratio) - z, start, 0.5))

    low = end(-reach[0]) if k1 and reach[0] < math.inf else 0.0
    high = end(reach[1]) if k2 and reach[1] < math.inf else math.inf
    return (k1 / n1) / (k2 / n2) if k2 else math.inf, low, high


@remembered
def binomial_test(
    k: Any,
    n: Any = None,
    *,
    data: Any = None,
    p: float = 0.5,
    alternative: str = "two-sided",
    event: Any = None,
    freq: str | None = None,
    level: float = 0.95,
) -> TestResult:
    """Test exactly whether the chance of success is `p`. The data are as for `proportion`."""
    p, level = check_fraction("p", p), check_fraction("level", level)
    alternative, counts = (
        check_alternative(alternative),
        read_successes(k, or_data(n, data), event, freq),
    )
    if len(counts.cells) > 1:
        raise DataError("The binomial test is for one group. For two, use proportions_test.")
    k, n = float(counts.cells[0, 0]), float(counts.cells.sum())
    estimate = _one(counts, True, level, alternative)
    p_value = float(binomial.binomial_p_value(k, n, p, alternative))
    return TestResult(
        method="Exact binomial test",
        null=f"the true proportion were {p:.10g}",
        statistic=k,
        statistic_name="successes",
        p_value=p_value,
        alternative=alternative,
        effect=estimate,
        under_null=partial(_binomial_distribution, n, p),
        details=counts.details,
        notes=(*counts.notes, *disagreement(estimate, p, p_value)),
        table_flavor=counts.flavor,
    )


def _binomial_distribution(n: float, p: float) -> NullDistribution:
    reach = 5 * math.sqrt(n * p * (1 - p)) + 5
    values = np.unique(np.rint(np.linspace(max(n * p - reach, 0), min(n * p + reach, n), 2001)))
    return NullDistribution(values, np.exp(binomial.log_probability(values, n, p)))


@remembered
def proportions_test(
    k: Any,
    n: Any = None,
    *,
    data: Any = None,
    effect: str = "difference",
    method: str = "auto",
    alternative: str = "two-sided",
    event: Any = None,
    freq: str | None = None,
    level: float = 0.95,
) -> TestResult:
    """Test whether two proportions are equal: `([k1, k2], [n1, n2])` or `("y ~ g", data)`.

    effect: estimate their "difference" or their "ratio".
    method: "asymptotic" is the score (z) test and "exact" is Fisher's. "auto" takes Fisher's if
    an expected count is under 5.
    """
    level, alternative = check_fraction("level", level), check_alternative(alternative)
    method = check_choice("method", method, ("auto", "exact", "asymptotic"))
    counts = read_successes(k, or_data(n, data), event, freq)
    if len(counts.cells) < 2:
        raise DataError("Give two groups, as in ([15, 25], [50, 50]), or use binomial_test.")
    estimate = _two(counts, check_effect(effect, "difference", 2), level, alternative)
    sizes, outcomes = counts.cells.sum(axis=1), counts.cells.sum(axis=0)
    if not outcomes.all():
        raise DataError(
            "Every trial has the same outcome, so there is nothing to test. `proportion` still "
            "gives an interval for the difference."
        )
    shares = counts.cells[:, 0] / sizes
    z = float(shares[0] - shares[1]) / math.sqrt(outcomes.prod() / sizes.sum() / sizes.prod())
    exact = method == "exact" or (
        method == "auto" and sizes.min() * outcomes.min() < 5 * sizes.sum()
    )
    if exact:
        p_value, under_null = fourfold_p_value(counts.cells, alternative)
    else:
        p_value = t_p_value(z, math.inf, alternative)
    return TestResult(
        method="Fisher's exact test" if exact else "Score test of two proportions",
        null="the true proportions were equal",
        statistic=float(counts.cells[0, 0]) if exact else z,
        statistic_name="successes in the first group" if exact else "z",
        p_value=p_value,
        alternative=alternative,
        effect=estimate,
        under_null=under_null if exact else density("norm"),
        details=counts.details,
        notes=(*counts.notes, *disagreement(estimate, float(effect == "ratio"), p_value)),
        table_flavor=counts.flavor,
    )
