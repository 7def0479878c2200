"""Continuous null distributions: their tails for a test, and their curves for a plot."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from hooke.inference.significance import NullDistribution, sided_p, tail_shares


def t_cdf(value: float, df: float) -> float:
    """df = inf is the normal distribution."""
    return float(special.ndtr(value) if df == math.inf else special.stdtr(df, value))


def noncentral_t_cdf(value: float, df: float, shift: float) -> float:
    """SciPy gives NaN far out in a tail, where the answer is 0 or 1."""
    share = float(special.nctdtr(df, shift, value))
    return float(value > shift) if math.isnan(share) else share


def t_p_value(statistic: float, df: float, alternative: str) -> float:
    return sided_p(t_cdf(statistic, df), t_cdf(-statistic, df), alternative)


def t_reach(tail: float, df: float) -> float:
    """The value that is passed with chance `tail`."""
    return -float(special.ndtri(tail) if df == math.inf else special.stdtrit(df, tail))


def t_multiples(level: float, df: float, alternative: str = "two-sided") -> tuple[float, float]:
    """How many standard errors an interval reaches down and up; an open end is inf."""
    shares = tail_shares(level, alternative)
    reach = t_reach(max(shares), df)
    return reach if shares[0] else math.inf, reach if shares[1] else math.inf


def density(family: str, *parameters: float) -> Callable[[], NullDistribution]:
    """The curve of one of SciPy's distributions, to be worked out if a plot asks."""
    return partial(_curve, family, parameters)


def _curve(family: str, parameters: tuple[float, ...]) -> NullDistribution:
    from scipy import stats

    distribution = getattr(stats, family)(*parameters)
    values = np.linspace(distribution.ppf(0.001), distribution.isf(0.001), 401)
    return NullDistribution(values, distribution.pdf(values), continuous=True)
