"""Pearson's and Spearman's correlation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke.errors import check_choice, check_fraction
from hooke.hypothesis import ranking
from hooke.hypothesis.densities import density, t_multiples, t_p_value
from hooke.hypothesis.interval import ranged
from hooke.hypothesis.moments import Moments, no_variation
from hooke.inference.origin import remembered
from hooke.inference.samples import Chunk, Variables, check_sizes, dropped_note, locate, or_data
from hooke.inference.significance import NullDistribution, TestResult, check_alternative

_MOST_EXACT = 12


@dataclass(frozen=True)
class _Products:
    """Two columns' moments, and their sum of products about the means. Those of blocks add."""

    x: Moments
    y: Moments
    products: float

    @classmethod
    def of(cls, chunk: Chunk) -> "_Products":
        (x, a), (y, b) = (Moments.centring(v, chunk.counts, chunk.epsilon) for v in chunk.values)
        total = float(np.dot(a if chunk.counts is None else a * chunk.counts, b))
        return cls(x, y, total - x.n * x.offset * y.offset)

    def __add__(self, other: "_Products") -> "_Products":
        x, y = self.x + other.x, self.y + other.y
        between = other.x.above(self.x) * other.y.above(self.y) * (self.x.n * other.x.n / x.n)
        return _Products(x, y, self.products + other.products + between)

    def residuals(self, chunk: Chunk) -> Moments:
        (x, y), slope = chunk.values, self.products / self.x.squares
        return Moments.of((y - self.y.origin) - slope * (x - self.x.origin), chunk.counts)


@remembered
def correlation(
    x: Any,
    y: Any = None,
    *,
    data: Any = None,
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
    (pairs,) = locate(x, or_data(y, data), paired=True, freq=freq)
    measured, ranks = pairs, []
    if by_rank:
        chunk = pairs.gather("A rank correlation")
        ranks = [ranking.doubled_ranks(values) for values in chunk.values]
        measured = Variables.of_arrays(dict(zip("xy", map(ranking.centred, ranks), strict=True)))
    sums, dropped = measured.reduce(_Products.of)
    n, dropped = int(sums.x.n), chunk.dropped if by_rank else dropped
    check_sizes(pairs.names[:1], [n], 3)
    for variable, moments in zip(pairs.names, (sums.x, sums.y), strict=True):
        if not moments.varies():
            raise no_variation(variable)
    scale = math.sqrt(sums.x.squares) * math.sqrt(sums.y.squares)
    r = min(max(sums.products / scale, -1.0), 1.0)
    unexplained = math.sqrt(1 - r * r)
    if unexplained < 0.03:  # subtraction has cost digits, which the residuals keep
        unexplained = math.sqrt(measured.reduce(sums.residuals)[0].squares / sums.y.squares)
    t = r * math.sqrt(n - 2) / unexplained if unexplained else math.copysign(math.inf, r)
    fields: dict[str, Any]
    if by_rank and n <= _MOST_EXACT:
        values, chances = ranking.rank_products(*(tuple(sorted(one.tolist())) for one in ranks))
        null = values / scale, chances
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
    name = f"{'rank ' if by_rank else ''}correlation of {' and '.join(pairs.names)}"
    return TestResult(
        method=f"{method.capitalize()}'s correlation{'' if 'df' in fields else ' (exact)'}",
        null="the two were independent",
        p_value=p_value,
        alternative=alternative,
        effect=ranged(name, found, level, ""),
        details={"n": n, "n_dropped": dropped},
        notes=(*dropped_note(dropped), *pairs.remarks()),
        table_flavor=pairs.source.flavor,
        **fields,
    )
