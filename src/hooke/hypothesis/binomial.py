"""The binomial distribution's tails, and the exact test on them. All take arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

TIE = 1e-7  # log-probabilities this close are equal, as in R


def at_least(k: Any, n: Any, p: float) -> Any:
    return np.where(k <= 0, 1.0, np.where(k > n, 0.0, special.betainc(k, n - k + 1, p)))


def at_most(k: Any, n: Any, p: float) -> Any:
    return np.where(k < 0, 0.0, np.where(k >= n, 1.0, special.betaincc(k + 1, n - k, p)))


def _stirling_rest(m: Any) -> Any:
    """log m! − (m log m − m)"""
    large = np.maximum(m, 1e3)
    series = np.log(2 * np.pi * large) / 2 + (1 - 1 / (30 * large * large)) / (12 * large)
    return np.where(m < 1e3, special.gammaln(m + 1) - special.xlogy(m, m) + m, series)


def log_probability(k: Any, n: Any, p: float) -> Any:
    if np.max(n) < 1e6:
        ways = special.gammaln(n + 1) - (special.gammaln(k + 1) + special.gammaln(n - k + 1))
        return ways + (k * np.log(p) + (n - k) * np.log1p(-p))
    # Log factorials that large cancel and lose their digits, so Loader's (2000) form is used.
    excess = k - n * p
    deviance = special.xlog1py(k, excess / (n * p)) + special.xlog1py(n - k, excess / (n * (p - 1)))
    return _stirling_rest(n) - (_stirling_rest(k) + _stirling_rest(n - k)) - deviance


def first_true(holds: Callable[[Any], Any], low: Any, high: Any) -> Any:
    """The least whole number from `low` at which `holds`, which stays true; `high` if none is."""
    while np.any(open_ := low < high):
        middle = (low + high) // 2
        found = holds(middle)
        low, high = np.where(open_ & ~found, middle + 1, low), np.where(open_ & found, middle, high)
    return high


def binomial_p_value(k: Any, n: Any, p: float, alternative: str) -> Any:
    """Two sides sum the chances of all counts that are no likelier than k."""
    if alternative != "two-sided":
        return at_most(k, n, p) if alternative == "less" else at_least(k, n, p)
    limit, low_side = log_probability(k, n, p) + TIE, k < n * p
    # On the far side of the mean: the first unlikely count above it, or first likely one below.
    edge = first_true(
        lambda j: (log_probability(j, n, p) <= limit) == low_side,
        np.where(low_side, np.ceil(n * p), 0.0),
        np.where(low_side, n, np.floor(n * p)) + 1.0,
    )
    below, above = np.where(low_side, k, edge - 1), np.where(low_side, edge, k)
    return np.minimum(at_most(below, n, p) + at_least(above, n, p), 1.0)
