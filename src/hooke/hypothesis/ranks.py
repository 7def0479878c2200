"""Rank tests: signed-rank, rank-sum and Kruskal-Wallis."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from hooke import text
from hooke.errors import DataError, HookeError, check_choice, check_fraction
from hooke.hypothesis import ranking, shifts
from hooke.hypothesis.adjust import adjust
from hooke.hypothesis.densities import density, t_cdf
from hooke.hypothesis.interval import Ranged, check_number, effect_name, ranged
from hooke.hypothesis.pairwise import GroupsTest, Pairs, each_pair
from hooke.hypothesis.ranking import Distribution
from hooke.hypothesis.tail import METHODS, RESAMPLES, too_large_for_exact, upper_tail
from hooke.inference.estimate import Estimate
from hooke.inference.origin import remembered
from hooke.inference.pairs import read_pairs
from hooke.inference.samples import Samples, or_data, read_samples, several
from hooke.inference.significance import NullDistribution, TestResult, check_alternative, sided_p
from hooke.numeric.arrays import Array, Indices

_SMALL = 50  # as in R
_MOST_MERGED = 8  # more sorted groups are quicker sorted afresh than merged
_MOST_SIGNS = 1_000
_MOST_WORK = 2e9  # additions in the table of rank sums
_FEW_ARRANGEMENTS = 2e7


@remembered
def rank_test(
    x: Any,
    y: Any = None,
    *more: Any,
    data: Any = None,
    mu: float = 0.0,
    paired: bool = False,
    alternative: str = "two-sided",
    method: str = "auto",
    resamples: int = RESAMPLES,
    seed: int = 0,
    freq: str | None = None,
    level: float = 0.95,
) -> TestResult:
    """Signed-rank test (one sample, or `paired`), rank-sum test (two) or Kruskal-Wallis (more).

    The samples, `mu` and `alternative` are as for `t_test`.
    method: "exact" (ties included), "asymptotic", or "auto", which is exact for small samples.
    Three or more groups can also be "simulated", `resamples` times.
    """
    mu, alternative = check_number("mu", mu), check_alternative(alternative)
    level, method = check_fraction("level", level), check_choice("method", method, METHODS)
    x, y = several(x, or_data(y, data), more)
    samples = (read_pairs if paired else read_samples)(x, y, freq=freq, purpose="A rank test")
    if len(samples.arrays) > 2:
        if mu or alternative != "two-sided":
            raise HookeError("mu and alternative have no meaning for over two groups. Omit them.")
        return _kruskal_wallis(samples, method, resamples, seed, level)
    if method == "simulated":
        raise HookeError('For one or two samples, use method="exact" or "asymptotic".')
    test = _signed_rank if paired or len(samples.arrays) == 1 else _rank_sum
    return test(samples, mu, alternative, method, level)


def _tails(
    statistic: float, null: Distribution | tuple[float, float], alternative: str
) -> dict[str, Any]:
    """`null` is the exact distribution, or a mean and a standard deviation."""
    if isinstance(null[0], np.ndarray):
        exact: Any = null
        p_value, drawn = ranking.exact_p(exact, statistic, alternative), NullDistribution(*exact)
        return {"statistic": statistic, "p_value": p_value, "under_null": drawn}
    centre, sd = map(float, null)
    tails = (t_cdf((sign * (statistic - centre) + 0.5) / sd, math.inf) for sign in (1, -1))
    p_value = sided_p(next(tails), next(tails), alternative)
    return {"statistic": statistic, "p_value": p_value, "under_null": density("norm", centre, sd)}


def _effect(
    name: str, level: float, method: str, find: Callable[[], Ranged], mu: float, p_value: float
) -> Estimate:
    estimate = ranged(name, find(), level, method)
    if estimate.low <= mu <= estimate.high and p_value <= 1 - level:
        method += (
            " Its interval reaches the null value, which ties can cause; the test allows for them."
        )
    return replace(estimate, method=method)


def _how(exact: bool) -> str:
    return "exact" if exact else "large-sample"


def _signed_rank(
    samples: Samples, mu: float, alternative: str, method: str, level: float
) -> TestResult:
    samples.check_sizes(2)
    first, *second = samples.arrays
    values = first - second[0] if second else first
    rounding = samples.epsilon * (np.abs(samples.arrays).sum(axis=0) + abs(mu))
    if np.ptp(values) <= 2 * rounding.min() and not second:
        raise DataError(f"All the values of {samples.names[0]} are equal. Check the data.")
    gaps = values - mu
    signed = np.abs(gaps) > rounding
    if not (n := int(signed.sum())):
        raise DataError(f"Every difference equals {mu:g}, so there is nothing to rank.")
    ranks = ranking.doubled_ranks(np.abs(gaps[signed]), rounding[signed])
    exact = method == "exact" or (method == "auto" and n < _SMALL)
    if exact and n > _MOST_SIGNS:
        raise too_large_for_exact("asymptotic")
    null: Any = n * (n + 1) / 4, float(np.linalg.norm(ranks)) / 4
    if exact:
        null = ranking.signed_rank_sums(tuple(sorted(ranks.tolist())))
    small = exact and len(values) <= _MOST_SIGNS
    find = partial(shifts.pseudomedian, values, small, level, alternative)
    name = f"pseudomedian of {' - '.join(samples.names)}"
    fields = _tails(float(np.dot(ranks, gaps[signed] > 0)) / 2, null, alternative)
    meaning = "The estimate is the median of pairs' averages."
    zeros = f"Left out of the ranking: {text.counted(len(values) - n, 'value')} equal to {mu:g}."
    return TestResult(
        method=f"Wilcoxon's signed-rank test ({_how(exact)})",
        null=f"the {'differences' if second else 'values'} were symmetric about {mu:.10g}",
        statistic_name="V",
        alternative=alternative,
        effect=partial(_effect, name, level, meaning, find, mu, fields["p_value"]),
        details={**samples.details, "n": len(values)},
        notes=(*samples.notes, *([zeros] if n < len(values) else [])),
        table_flavor=samples.flavor,
        **fields,
    )


def _pooled_ranks(arrays: tuple[Array, ...], inherited: float = 0.0) -> Indices:
    """Ranks, group by group. `inherited` is the rounding that a subtraction has left."""
    few = len(arrays) <= _MOST_MERGED
    values = np.concatenate(list(map(np.sort, arrays)) if few else arrays)
    rounding = np.full(len(values), inherited) if inherited else None
    ranks = ranking.doubled_ranks(values, rounding, in_runs=few)
    if len(ranks) < 3 or ranks.min() == ranks.max():
        raise DataError(
            "There is nothing to rank. Give three or more values that are not all equal."
        )
    return ranks


def _counts_exactly(method: str, m: int, n: int) -> bool:
    work = (min(m, n) * (m + n)) ** 2
    if method == "exact" and work > _MOST_WORK:
        raise too_large_for_exact("asymptotic")
    small = max(m, n) < _SMALL or (min(m, n) < 10 and work < _MOST_WORK / 20)
    return method == "exact" or (method == "auto" and small)


def _rank_sum(
    samples: Samples, mu: float, alternative: str, method: str, level: float
) -> TestResult:
    x, y = samples.arrays
    m, n = len(x), len(y)
    inherited = samples.epsilon * (np.abs(x).max() + abs(mu)) if mu else 0.0
    ranks, exact = _pooled_ranks((x - mu, y), inherited), _counts_exactly(method, m, n)
    statistic = (int(ranks[:m].sum()) - m * (m + 1)) / 2
    null: Any
    if exact:
        null = ranking.rank_sums(tuple(sorted(ranks.tolist())), m)
    else:
        spread = float(np.linalg.norm(ranking.centred(ranks)))
        null = m * n / 2, spread * math.sqrt(m * n / (m + n) / (m + n - 1))
    fields = _tails(statistic, null, alternative)
    find = partial(shifts.shift, x, y, exact, level, alternative)
    name = effect_name("location", samples.names, samples.response)
    meaning = "The estimate is the median of all differences between the groups (Hodges-Lehmann)."
    return TestResult(
        method=f"Wilcoxon-Mann-Whitney rank-sum test ({_how(exact)})",
        null="both groups had one distribution" + (f" but for a shift of {mu:.10g}" if mu else ""),
        statistic_name="U",
        alternative=alternative,
        effect=partial(_effect, name, level, meaning, find, mu, fields["p_value"]),
        details={**samples.details, "share_of_pairs_above": statistic / (m * n)},
        notes=samples.notes,
        table_flavor=samples.flavor,
        **fields,
    )


@dataclass(frozen=True)
class _Shuffles:
    """Kruskal and Wallis's H, when the ranks fall to the groups at random."""

    ranks: Indices
    sizes: Indices

    def sums(self, scores: Array) -> Array:
        return np.add.reduceat(scores, np.cumsum(self.sizes) - self.sizes, axis=-1)

    def statistic(self, sums: Array) -> Any:
        """From each group's sum of centred ranks."""
        scores = ranking.centred(self.ranks)
        return np.dot(sums**2, 1 / self.sizes) * ((len(scores) - 1) / np.dot(scores, scores))

    def exact_tail(self, least: float) -> float | None:
        n = len(self.ranks)
        found = (
            None if n > 500 else ranking.group_rank_sums(sorted(self.ranks.tolist()), self.sizes)
        )
        if found is None:
            return None
        return float(
            found[1][self.statistic((found[0].T - self.sizes * (n + 1)) / 2) >= least].sum()
        )

    def draws(self, size: int, rng: np.random.Generator) -> Array:
        scores = ranking.centred(self.ranks)
        batches = np.array_split(np.arange(size), min(size * len(scores) // 1_000_000 + 1, size))
        tiled = (np.tile(scores, (len(batch), 1)) for batch in batches)
        return np.concatenate([self.statistic(self.sums(rng.permuted(t, axis=1))) for t in tiled])


def _kruskal_wallis(
    samples: Samples, method: str, resamples: int, seed: int, level: float
) -> GroupsTest:
    ranks, sizes = _pooled_ranks(samples.arrays), np.array(list(map(len, samples.arrays)))
    null, k, n = _Shuffles(ranks, sizes), len(sizes), len(ranks)
    if k == n:
        raise DataError("Every group has only one value. Check the column that names the groups.")
    sums = null.sums(ranking.centred(ranks))
    statistic = float(null.statistic(sums))
    if method == "auto" and (
        special.gammaln(n + 1) - special.gammaln(sizes + 1).sum() > math.log(_FEW_ARRANGEMENTS)
    ):
        method = "simulated" if sizes.min() < 5 and n <= 1000 else "asymptotic"
    if method == "asymptotic":
        how, p_value = _how(False), float(special.chdtrc(k - 1, statistic))
        fields: dict[str, Any] = {
            "p_value": p_value,
            "df": k - 1,
            "under_null": density("chi2", k - 1),
        }
    else:
        how, fields = upper_tail(statistic, null, method, resamples, seed)
    mean_ranks = sums / sizes + (n + 1) / 2
    widest = sorted(np.argsort(mean_ranks)[[0, -1]].tolist())
    columns = {"": samples.names, "n": sizes.tolist(), "mean_rank": mean_ranks.tolist()}
    return GroupsTest(
        method=f"Kruskal-Wallis test ({how})",
        null="all groups had one distribution",
        statistic=statistic,
        statistic_name="H",
        alternative=None,
        effect=partial(_widest, samples, level, *widest),
        details={**samples.details, "mean_ranks": mean_ranks.tolist()},
        notes=samples.notes,
        table_flavor=samples.flavor,
        compare_pairs=partial(_pairs, samples, level),
        group_table=text.Grid.of(columns),
        **fields,
    )


def _pair(samples: Samples, level: float, i: int, j: int) -> Estimate:
    """The rank-sum test of two groups, with an interval that holds jointly with all the others."""
    names, (x, y) = (samples.names[i], samples.names[j]), (samples.arrays[i], samples.arrays[j])
    joint = 1 - (1 - level) / math.comb(len(samples.arrays), 2)
    found = shifts.shift(x, y, _counts_exactly("auto", len(x), len(y)), joint, "two-sided")
    try:
        test = _rank_sum(
            replace(samples, arrays=(x, y), names=names), 0.0, "two-sided", "auto", joint
        )
        statistic, p_value = test.statistic, test.p_value
    except DataError:  # these two have nothing to rank, though other groups do
        statistic, p_value = math.nan, 1.0
    return replace(
        ranged(" - ".join(names), found, level, ""), statistic=statistic, p_value=p_value
    )


def _widest(samples: Samples, level: float, i: int, j: int) -> Estimate:
    name = effect_name("location", [samples.names[i], samples.names[j]], samples.response)
    method = "Those groups' ranks lie furthest apart; the interval allows for picking them."
    return replace(_pair(samples, level, i, j), name=name, method=method, p_value=math.nan)


def _pairs(samples: Samples, level: float) -> Pairs:
    found = [_pair(samples, level, *pair) for pair in each_pair(len(samples.arrays))]
    adjusted = adjust(found, method="bonferroni").tolist()
    estimates = [replace(one, p_value=p) for one, p in zip(found, adjusted, strict=True)]
    return Pairs(
        estimates, "All pairs by rank-sum tests, with Bonferroni's adjustment", "U", samples.flavor
    )
