"""Permutation tests."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from hooke.data.progress import progress_option
from hooke.errors import HookeError, check_fraction
from hooke.inference.fit import Fit
from hooke.inference.origin import remembered
from hooke.inference.pairs import read_pairs
from hooke.inference.samples import or_data, read_samples, several
from hooke.inference.significance import check_alternative
from hooke.models.linear import lm
from hooke.resampling.batches import check_resamples, resample_keys
from hooke.resampling.permutation.arrangements import Reference
from hooke.resampling.permutation.of_samples import (
    Statistic,
    association_problem,
    groups_problem,
    pairs_problem,
)
from hooke.resampling.permutation.of_term import term_problem
from hooke.resampling.permutation.problem import PermutationTest, Problem
from hooke.resampling.statistics import Named

_PURPOSE = "A permutation test"


@remembered
def permutation_test(
    x: Any,
    y: Any = None,
    *more: Any,
    data: Any = None,
    statistic: str | Callable[..., Any] | None = None,
    alternative: str = "two-sided",
    paired: bool = False,
    association: bool = False,
    term: str | None = None,
    mu: float = 0.0,
    freq: str | None = None,
    q: float | None = None,
    trim: float | None = None,
    resamples: int = 9_999,
    exact: bool | None = None,
    level: float = 0.95,
    seed: int = 0,
    progress: bool | None = None,
) -> PermutationTest:
    """Test by rearranging the data: (x, y, ...), ("y ~ g", data), or (fit, term="x").

    data: the table for a formula, if it is not given second.
    statistic: "mean" (the default), "t", "median", "quantile" (with q=), "trimmed_mean" (with
        trim=), "variance" or "sd", each compared between the samples; "correlation"; or a
        function that takes the samples and returns a number.
    paired: swap the members of each pair. A lone sample has its signs flipped.
    association: shuffle one column against the other, as "correlation" does, for a function.
    term: the term to test in a fit by lm, or in a formula with data.
    mu: the shift, or the coefficient, under the null hypothesis.
    freq: a column that says how many times each row was observed.
    resamples: how many random arrangements to take, if they are too many to list.
    exact: whether to list every arrangement; by default, when that is quick.
    level: the confidence level of `.estimate`, whose interval is worked out when asked for.
    """
    alternative, level = check_alternative(alternative), check_fraction("level", level)
    keys = resample_keys(seed, "permutation", check_resamples(resamples))
    if not (isinstance(mu, Real) and math.isfinite(mu)):
        raise HookeError(f"mu must be a finite number, not {mu!r}.")
    if exact not in (None, True, False):
        raise HookeError(f"exact must be True, False or None, not {exact!r}.")
    y = or_data(y, data)
    if more and (isinstance(x, str | Fit) or callable(more[0]) or isinstance(more[0], str)):
        raise HookeError('After the data, options have names, as in statistic="median".')
    with progress_option(progress):
        if isinstance(x, Fit) or term is not None:
            if statistic is not None or paired or association or (q, trim) != (None, None):
                raise HookeError("A term is tested by its t or F. Leave out the other statistic.")
            problem = term_problem(_fit_of(x, y, freq), term, float(mu))
        else:
            chosen = "mean" if statistic is None else statistic
            known = chosen if callable(chosen) else Named.of(chosen, q, trim, also=("t",))
            x, y = several(x, y, more)
            problem = _of_samples(x, y, known, paired, association, freq, float(mu))
        if not problem.two_sided and alternative == "less":
            raise HookeError(f'Only a large {problem.statistic_name} shows an effect, not "less".')
        reference = Reference.choose(problem.arrangements, keys, exact, problem.custom)
        return problem.test(reference, alternative, level)


def _fit_of(x: Any, y: Any, freq: str | None) -> Any:
    if isinstance(x, str) and y is not None:
        return lm(x, y, freq=freq, se="classical")
    if not isinstance(x, Fit) or y is not None or freq is not None:
        raise HookeError('Test a term with (fit, term="x") or ("y ~ x + z", data, term="x").')
    return x


def _of_samples(
    x: Any,
    y: Any,
    statistic: Statistic,
    paired: bool,
    associated: bool,
    freq: str | None,
    mu: float,
) -> Problem:
    correlation = isinstance(statistic, Named) and statistic.name == "correlation"
    if associated and not (correlation or callable(statistic)):
        raise HookeError('association=True needs statistic="correlation", or a function.')
    if associated or correlation:
        samples = read_samples(x, y, paired=True, freq=freq, purpose=_PURPOSE)
        return association_problem(samples, statistic, mu)
    if paired:
        return pairs_problem(read_pairs(x, y, freq=freq, purpose=_PURPOSE), statistic, mu)
    samples = read_samples(x, y, freq=freq, purpose=_PURPOSE)
    return (groups_problem if len(samples.arrays) > 1 else pairs_problem)(samples, statistic, mu)
