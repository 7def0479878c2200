"""Permutation tests of groups, of pairs, and of association."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hooke.errors import DataError, HookeError
from hooke.inference.result import Finding
from hooke.inference.samples import Samples
from hooke.numeric.arrays import Array, Indices
from hooke.resampling.functions import as_values, first_call, function_name
from hooke.resampling.permutation.arrangements import (
    Arrangements,
    Flips,
    OnArrangements,
    Orders,
    Reference,
)
from hooke.resampling.permutation.problem import AtShift, Problem, Shift
from hooke.resampling.statistics import (
    Named,
    centre_of,
    check_squarable,
    squares_about_mean,
    sum_columns,
)

Statistic = Named | Callable[..., Any]
Builder = Callable[[Sequence[Array]], OnArrangements]

_HINT = 'It gets one array for each sample. To compare their medians, say statistic="median".'
_ENOUGH_FOR_T = 50  # rows in each group, for a shuffled t to allow for unequal spreads


def _one_by_one(function: Callable[..., Any], samples: Callable[[Indices], Any]) -> OnArrangements:
    """`samples` gives the function's arguments for each arrangement of a batch."""

    def value(arrays: Sequence[Array]) -> float:
        answer = function(*arrays)
        if isinstance(answer, float):
            return answer
        found = as_values(answer)
        if len(found) != 1:
            raise HookeError(f"The function must return one number, not {len(found):,}.")
        return float(found[0])

    return np.errstate(all="ignore")(lambda batch: np.array(list(map(value, samples(batch)))))


def _problem(samples: Samples, statistic: Statistic, name: str, /, **fields: Any) -> Problem:
    if callable(statistic):
        first_call(statistic, [array.copy() for array in samples.arrays], _HINT)
    elif not statistic.is_location or len(samples.arrays) > 2:
        check_squarable(samples.arrays)
    return Problem(
        arrays=samples.arrays,
        statistic_name=function_name(statistic) if callable(statistic) else name,
        custom=callable(statistic),
        epsilon=samples.epsilon,
        details=samples.details,
        notes=samples.notes,
        flavor=samples.flavor,
        **fields,
    )


def _with_shift(
    problem: Problem,
    build: Callable[[Named], Builder],
    named: Named,
    name: str,
    scale: float,
    mu: float,
) -> Problem:
    """For a statistic of location, whose null says that the first sample is shifted by `mu`."""
    arrays = problem.arrays

    def less(shift: float) -> list[Array]:
        return [arrays[0] - shift, *arrays[1:]]

    def prepare(reference: Reference, null: Array) -> AtShift:
        if named.name != "mean":

            def again(shift: float) -> tuple[float, Array]:
                statistic = problem.statistic(less(shift))
                return float(reference.observed(statistic)), reference.run(statistic)

            return again
        # A mean is linear in the shift, so one more run serves for all shifts.
        unit = [np.full(len(array), float(not index)) for index, array in enumerate(arrays)]
        slope = reference.run(problem.statistic(unit))
        same = slope > 1 - 1e-12  # the data's own arrangement, which no shift parts from it
        slope[same], gaps = 1.0, np.where(same, 0.0, null - (value - mu) * slope)
        return lambda shift: (value - shift, gaps + (value - shift) * slope)

    location = Named("mean") if named.name == "t" else named
    value = float(build(location)(arrays)(problem.arrangements.observed[None])[0])
    shift = Shift(name, value, scale, prepare, cheap=named.name == "mean")
    return replace(problem, arrays=less(mu), shift=shift)


def _refuse_mu(mu: float) -> None:
    if mu:
        raise HookeError("mu= needs a statistic of location, for one or two samples. Leave it out.")


# Groups


def _two_groups(named: Named) -> Builder:
    def build(arrays: Sequence[Array]) -> OnArrangements:
        pooled = np.concatenate(arrays)
        if not (named.is_sums or named.name == "t"):
            on = named.on(pooled)
            return lambda second: on(1 - second) - on(second)
        moments = Named("variance") if named.name == "t" else named
        columns = moments.summands([pooled], [centre_of(pooled)])
        totals = np.append(len(pooled), columns.sum(axis=1))[:, None]

        @np.errstate(all="ignore")
        def difference(second: Indices) -> Array:
            parts = [totals - (sums := sum_columns(second, columns)), sums]
            first, other = (moments.from_sums(part, [0.0]) for part in parts)
            if named.name != "t":
                return first - other
            gap = parts[0][1] / parts[0][0] - sums[1] / sums[0]
            return np.asarray(gap / np.sqrt(first / parts[0][0] + other / sums[0]))

        return difference

    return build


def _several_groups(named: Named) -> Builder:
    """F for means; otherwise the weighted variance of the groups' statistics."""

    def build(arrays: Sequence[Array]) -> OnArrangements:
        pooled, sizes = np.concatenate(arrays), np.array(list(map(len, arrays)))
        pooled = pooled - centre_of(pooled)
        pooled -= pooled.mean()

        @np.errstate(all="ignore")
        def f_ratio(labels: Indices) -> Array:
            from hooke.numeric import recounted

            sums = np.zeros((len(labels), len(sizes)))
            recounted.sums_by_label(labels, pooled, sums)
            between, total = np.dot(sums**2, 1 / sizes), np.dot(pooled, pooled)
            within = np.where(between > total * (1 - 1e-13), 0.0, total - between)
            return np.asarray(between / within * (len(pooled) - len(sizes)) / (len(sizes) - 1))

        if named.name == "mean":
            return f_ratio
        on, shares = named.on(pooled), sizes / len(pooled)

        def variance(labels: Indices) -> Array:
            values = np.array([on((labels == g).view(np.uint8)) for g in range(len(sizes))])
            return np.asarray(shares @ (values - shares @ values) ** 2)

        return variance

    return build


def groups_problem(samples: Samples, statistic: Statistic, mu: float) -> Problem:
    sizes = list(map(len, samples.arrays))
    if len(sizes) > max(sum(sizes) / 2, 2):
        raise DataError(
            f"There are {len(sizes):,} groups for {sum(sizes):,} values. To relate two columns of "
            'numbers, use statistic="correlation".'
        )
    common = {
        "arrangements": Orders.of_groups(sizes),
        "method": f"permutation test of {'two' if len(sizes) == 2 else len(sizes)} groups",
        "null": "the groups came from one distribution"
        + (f" but for a shift of {mu:g}" * bool(mu)),
    }
    if callable(statistic):
        _refuse_mu(mu)

        def custom(arrays: Sequence[Array]) -> OnArrangements:
            pooled, ends = np.concatenate(arrays), np.cumsum(sizes).tolist()
            spans = list(map(slice, [0, *ends], ends))

            def dealt(labels: Indices) -> Iterator[list[Array]]:
                small = labels.astype(np.min_scalar_type(len(sizes)))  # for a radix sort
                values = pooled.take(np.argsort(small, axis=1, kind="stable"))
                return ([row[span] for span in spans] for row in values)

            return _one_by_one(statistic, dealt)

        return _problem(samples, statistic, "", statistic=custom, **common)
    if not statistic.is_location:
        samples.check_sizes(2)
    if len(sizes) > 2:
        _refuse_mu(mu)
        if statistic.name == "t":
            raise HookeError('statistic="t" compares two groups. For more, "mean" gives F.')
        name = "F" if statistic.name == "mean" else f"variance of the groups' {statistic.label}s"
        build = _several_groups(statistic)
        return _problem(samples, statistic, name, statistic=build, two_sided=False, **common)
    location = "mean" if statistic.name == "t" else statistic.label
    effect = f"difference in {location}s ({' - '.join(samples.names)})"
    name = "Welch's t" if statistic.name == "t" else f"difference in {location}s"
    problem = _problem(samples, statistic, name, statistic=_two_groups(statistic), **common)
    if not (statistic.is_location or statistic.name == "t"):
        _refuse_mu(mu)
        return problem
    variances = np.array([array.var() for array in samples.arrays])
    if statistic.name != "t" or min(sizes) < _ENOUGH_FOR_T:
        problem = replace(problem, findings=_unequal_spreads(variances, np.array(sizes)))
    scale = float(np.sqrt(np.sum(variances / sizes)))
    return _with_shift(problem, _two_groups, statistic, effect, scale, mu)


def _unequal_spreads(variances: Array, sizes: Indices) -> tuple[Finding, ...]:
    """Shuffling pools the variances, which misleads when the smaller group varies more."""
    pooled = np.dot(variances, sizes) / sizes.sum() * np.sum(1 / sizes)
    if sizes.min() < 5 or not np.sum(variances / sizes) > 1.5 * pooled:
        return ()
    message = (
        "The smaller group varies much more, so a small p-value may come from that and not from "
        "a difference in location. hk.t_test allows for unequal spreads."
    )
    return (Finding("unequal_variance", message),)


# Pairs


def _differences(arrays: Sequence[Array]) -> Array:
    return arrays[0] - arrays[1] if len(arrays) > 1 else arrays[0]


def _signed(named: Named) -> Builder:
    def build(arrays: Sequence[Array]) -> OnArrangements:
        gaps = _differences(arrays)
        if named.name not in ("mean", "t"):
            on = named.on(np.append(gaps, -gaps))
            return lambda flips: on(np.hstack([1 - flips, flips]))
        n, total, squares = np.array(float(len(gaps))), gaps.sum(), np.dot(gaps, gaps)

        @np.errstate(all="ignore")
        def mean_or_t(flips: Indices) -> Array:
            sums: Array = total - 2 * sum_columns(flips, gaps[None])[1]
            if named.name == "mean":
                return np.asarray(sums / n)
            return np.asarray(sums / np.sqrt(squares_about_mean(n, sums, squares) * n / (n - 1)))

        return mean_or_t

    return build


def pairs_problem(samples: Samples, statistic: Statistic, mu: float) -> Problem:
    """Pairs swap their members, and a lone sample's values their signs."""
    samples.check_sizes(2)
    paired, gaps = len(samples.arrays) > 1, _differences(samples.arrays)
    common: dict[str, Arrangements | str] = {
        "arrangements": Flips(len(gaps)),
        "method": "permutation test of pairs" if paired else "sign-flipping test",
        "null": f"the {'differences' if paired else 'values'} were symmetric about {mu:g}",
    }
    if callable(statistic):
        _refuse_mu(mu)

        def custom(arrays: Sequence[Array]) -> OnArrangements:
            others = arrays[::-1] if paired else [-arrays[0]]
            return _one_by_one(
                statistic,
                lambda flips: zip(*map(np.where, [flips] * 2, others, arrays), strict=True),
            )

        return _problem(samples, statistic, "", statistic=custom, **common)
    if not (statistic.is_location or statistic.name == "t"):
        raise HookeError(f"Swapping pairs cannot test the {statistic.label}. Give a function.")
    location = "mean" if statistic.name == "t" else statistic.label
    what = f"{location} difference" if paired else location
    name = "t" if statistic.name == "t" else what
    problem = _problem(samples, statistic, name, statistic=_signed(statistic), **common)
    effect = f"{what} ({' - '.join(samples.names)})"
    return _with_shift(problem, _signed, statistic, effect, gaps.std() / len(gaps) ** 0.5, mu)


# Association


def association_problem(samples: Samples, statistic: Statistic, mu: float) -> Problem:
    samples.check_sizes(3)
    _refuse_mu(mu)

    def build(arrays: Sequence[Array]) -> OnArrangements:
        if callable(statistic):
            return _one_by_one(
                statistic, lambda orders: ((arrays[0].copy(), y) for y in arrays[1][orders])
            )
        x, y = map(_unit_length, arrays)
        return lambda orders: np.dot(y.take(orders), x).clip(-1.0, 1.0)

    return _problem(
        samples,
        statistic,
        "correlation",
        statistic=build,
        arrangements=Orders.of_rows(len(samples.arrays[0])),
        method="permutation test of association",
        null=f"{' and '.join(samples.names)} were independent",
    )


def _unit_length(values: Array) -> Array:
    centred = values - centre_of(values)
    centred -= centred.mean()
    return np.asarray(centred / np.linalg.norm(centred))
