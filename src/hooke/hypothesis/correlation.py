"""Pearson's and Spearman's correlation."""

import math
from typing import Any

import numpy as np

from hooke.errors import check_choice, check_fraction
from hooke.hypothesis import ranking
from hooke.hypothesis.densities import density, t_multiples, t_p_value
from hooke.hypothesis.interval import ranged
from hooke.hypothesis.moments import Moments, no_variation
from hooke.inference.samples import read_samples
from hooke.inference.significance import NullDistribution, TestResult, check_alternative
from hooke.numeric.arrays import Array

_MOST_EXACT = 12


def correlation(
    x: Any,
    y: Any,
    *,
    method: str = "pearson",
    alternative: str = "two-sided",
    freq: str | None = None,
    level: float = 0.95,
) -> TestResult:
    """The correlation of `(x, y)` or `("y ~ x", data)`, with its interval and a test of zero.

    method: "pearson" measures a straight-line relation. "spearman" measures any rising or
    falling one, through ranks; its p-value is exact for up to 12 pairs, ties included.
    """
    level, alternative = check_fraction("level", level), check_alternative(alternative)
    by_rank = check_choice("method", method, ("pearson", "spearman")) == "spearman"
    samples = read_samples(x, y, paired=True, freq=freq, purpose="A correlation")
    samples.check_sizes(3)
    ranks = [ranking.doubled_ranks(values) for values in samples.arrays] if by_rank else []
    columns = list(map(ranking.centred, ranks)) or samples.arrays
    (a, a_norm), (b, b_norm) = (
        _centred(values, name, samples.epsilon)
        for values, name in zip(columns, samples.names, strict=True)
    )
    n, r = len(a), min(max(float(np.dot(a, b)) / a_norm / b_norm, -1.0), 1.0)
    unexplained = math.sqrt(1 - r * r)
    if unexplained < 0.03:  # subtraction has cost digits, which the residuals keep
        unexplained = float(np.linalg.norm(b / b_norm - (r / a_norm) * a))
    t = r * math.sqrt(n - 2) / unexplained if unexplained else math.copysign(math.inf, r)
    fields: dict[str, Any]
    if by_rank and n <= _MOST_EXACT:
        values, chances = ranking.rank_products(*(tuple(sorted(one.tolist())) for one in ranks))
        null = values / (a_norm * b_norm), chances
        p_value = ranking.exact_p(null, r, alternative)
        fields = {"statistic": r, "statistic_name": "ρ", "under_null": NullDistribution(*null)}
    else:
        p_value = t_p_value(t, n - 2, alternative)
        fields = {
            "statistic": t,
            "statistic_name": "t",
            "df": n - 2,
            "under_null": density("t", n - 2),
        }
    # Fisher's z; for ranks its variance is Bonett and Wright's (2000).
    se = math.sqrt((1 + by_rank * r * r / 2) / (n - 3)) if n > 3 else math.inf
    z = math.asinh(min(max(t, -1e16), 1e16) / math.sqrt(n - 2))
    down, up = t_multiples(level, math.inf, alternative)
    found = r, math.tanh(z - down * se), math.tanh(z + up * se)
    name = f"{'rank ' if by_rank else ''}correlation of {' and '.join(samples.names)}"
    return TestResult(
        method=f"{method.capitalize()}'s correlation{'' if 'df' in fields else ' (exact)'}",
        null="the two were independent",
        p_value=p_value,
        alternative=alternative,
        effect=ranged(name, found, level, ""),
        details={"n": n, "n_dropped": samples.n_dropped},
        notes=samples.notes,
        table_flavor=samples.flavor,
        **fields,
    )


def _centred(values: Array, name: str, epsilon: float) -> tuple[Array, float]:
    moments = Moments.of(values, epsilon=epsilon)
    if not moments.varies():
        raise no_variation(name)
    centred = values - moments.origin
    centred -= moments.offset
    return centred, math.sqrt(moments.squares)
