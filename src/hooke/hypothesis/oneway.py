"""One-way analysis of variance."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from hooke.errors import DataError, check_fraction
from hooke.hypothesis.densities import density
from hooke.hypothesis.interval import effect_name
from hooke.hypothesis.means import group_grid, welch
from hooke.hypothesis.moments import Groups, Moments, no_variation, read_moments
from hooke.hypothesis.pairwise import GroupsTest, Pairs, each_pair
from hooke.hypothesis.studentized import range_p_values, range_quantiles
from hooke.inference.estimate import TABLE_COLUMNS, Estimate
from hooke.inference.origin import remembered
from hooke.inference.samples import check_two_groups, or_data, several
from hooke.numeric.arrays import Array


@remembered
def anova_test(
    x: Any,
    y: Any = None,
    *more: Any,
    data: Any = None,
    pooled: bool = False,
    freq: str | None = None,
    level: float = 0.95,
) -> GroupsTest:
    """Test whether groups share one mean: `("y ~ g", data)`, `(x, y, z)` or a dict of arrays.

    pooled: assume equal variances, and compare pairs by Tukey's method. The default is Welch's
    test with Games and Howell's comparisons, which do not. freq: a column of repeat counts.
    """
    level = check_fraction("level", level)
    groups = read_moments(*several(x, or_data(y, data), more), freq=freq)
    moments, k = groups.moments, len(groups.moments)
    if k < 2:
        check_two_groups(groups.names)
    if not any(one.varies() for one in moments):
        raise no_variation("any group")
    sizes = np.array([one.n for one in moments])
    means = np.array([one.above(moments[0]) for one in moments])
    between, within = _scatter(means, sizes), math.fsum(one.squares for one in moments)
    df_within = float(sizes.sum()) - k
    if pooled:
        statistic, df = (between / (k - 1)) / (within / df_within), df_within
    else:
        statistic, df = _welch_f(groups, means, sizes)
    common = (within / df_within, df_within) if pooled else None
    widest = sorted({int(means.argmin()), int(means.argmax())}) if np.ptp(means) else [0, 1]
    details = groups.details
    sums = {"ss_between": between, "ss_within": within, "eta2": between / (between + within)}
    return GroupsTest(
        method="One-way ANOVA" if pooled else "Welch's ANOVA",
        null="all the true means were equal",
        statistic=statistic,
        statistic_name="F",
        df=(k - 1, df),
        p_value=float(special.fdtrc(k - 1, df, statistic)),
        alternative=None,
        effect=partial(_widest, groups, common, level, *widest),
        under_null=density("f", k - 1, df),
        details={**details, **sums, "sigma": math.sqrt(within / df_within)},
        notes=(f"The groups account for {sums['eta2']:.1%} of the variance (η²).", *groups.notes),
        table_flavor=groups.flavor,
        compare_pairs=partial(_pairs, groups, common, level),
        group_table=group_grid(details),
    )


def _scatter(means: Array, weights: Array) -> float:
    return float(np.dot(weights, (means - np.dot(weights, means) / weights.sum()) ** 2))


def _welch_f(groups: Groups, means: Array, sizes: Array) -> tuple[float, float]:
    """Welch (1951): the statistic, and its second degrees of freedom."""
    for name, one in zip(groups.names, groups.moments, strict=True):
        if not one.varies():
            raise DataError(
                f"Group {name!r} has {'one value' if one.n < 2 else 'no variation'}, and Welch's "
                "test needs each group's variance. Leave it out, or assume equal variances with "
                "pooled=True (--pooled)."
            )
    k, weights = len(means), sizes / [one.variance for one in groups.moments]
    imbalance = float(np.sum((1 - weights / weights.sum()) ** 2 / (sizes - 1))) / (k * k - 1)
    return _scatter(means, weights) / (k - 1) / (1 + 2 * (k - 2) * imbalance), 1 / (3 * imbalance)


def _compared(
    groups: Groups, common: tuple[float, float] | None, level: float, pairs: list[tuple[int, int]]
) -> list[Estimate]:
    """`common` is the pooled variance with its degrees of freedom, if they are used."""

    def contrast(first: Moments, second: Moments) -> tuple[float, float, float]:
        if common is None:
            return first.above(second), *welch(first, second)
        return first.above(second), math.sqrt(common[0] * (1 / first.n + 1 / second.n)), common[1]

    gap, se, df = np.array([contrast(groups.moments[i], groups.moments[j]) for i, j in pairs]).T
    k, unit = len(groups.names), se / math.sqrt(2)
    margin, p = range_quantiles(level, k, df) * unit, range_p_values(np.abs(gap) / unit, k, df)
    names = [f"{groups.names[i]} - {groups.names[j]}" for i, j in pairs]
    columns = names, gap, se, gap / se, p, gap - margin, gap + margin
    table = dict(zip(TABLE_COLUMNS, columns, strict=True))
    return [Estimate.from_row(table, row, level) for row in range(len(pairs))]


def _widest(
    groups: Groups, common: tuple[float, float] | None, level: float, i: int, j: int
) -> Estimate:
    return replace(
        _compared(groups, common, level, [(i, j)])[0],
        name=effect_name("mean", [groups.names[i], groups.names[j]], groups.response),
        method="That is the widest gap between groups; its interval allows for picking it.",
    )


def _pairs(groups: Groups, common: tuple[float, float] | None, level: float) -> Pairs:
    estimates = _compared(groups, common, level, each_pair(len(groups.names)))
    method = "Games and Howell's" if common is None else "Tukey's"
    return Pairs(estimates, f"All pairs, adjusted by {method} method", "t", groups.flavor)
