"""How estimators behave over many data sets drawn from a stated truth."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hooke.data.inputs import Data
from hooke.data.progress import progress_option
from hooke.errors import HookeError, check_choice, check_count, check_fraction
from hooke.inference.fit import Fit
from hooke.inference.origin import remembered
from hooke.inference.samples import read_samples
from hooke.numeric import random
from hooke.numeric.arrays import Array, read_only
from hooke.resampling.drawing import Sampler
from hooke.resampling.functions import function_name
from hooke.resampling.study.of_estimates import Study, study_estimates
from hooke.resampling.study.of_predictions import PredictionStudy, study_predictions

_MOST_N, _MOST_RUNS, _MOST_ESTIMATORS = 10**7, 10**6, 50


def _systematic(rng: np.random.Generator, population: Array, n: int) -> Array:
    return population[((rng.random() + np.arange(n)) * (len(population) / n)).astype(np.intp)]


_SCHEMES: dict[str, Callable[..., Any]] = {
    "random": lambda rng, population, n: rng.choice(population, n, replace=False),
    "replacement": lambda rng, population, n: rng.choice(population, n),
    "systematic": _systematic,
}


@remembered
def study(
    truth: Any,
    estimators: Any = "mean",
    *,
    n: int,
    target: Any = None,
    scheme: str | Callable[..., Any] | None = None,
    at: Data = None,
    runs: int = 2_000,
    level: float = 0.95,
    seed: int = 0,
    progress: bool | None = None,
) -> Study | PredictionStudy:
    """Draw `runs` data sets of size n, and show each estimator's bias, variance and coverage.

    truth: a distribution, such as "exponential(2)" or one from SciPy; the values of a whole
        population; or a function of (rng, n) that draws one data set, which may be a table.
    estimators: one, a list, or a dict by name. Each is "mean", "median", "variance", "sd", "sum",
        "min", "max" or "mle"; a formula or a fit, to be fitted to each table; or a function of a
        data set that gives a number, (estimate, low, high), an Estimate, a test or a fit.
    target: what they estimate. A number; "mean", "median", "variance", "sd" or an expression of a
        named distribution's parameters; or a dict of the true value of each term. A function that
        gives the true mean response in each row of a table splits prediction error instead.
    scheme: how a population is sampled: "random" (without replacement), "replacement",
        "systematic", or a function of (rng, population, n).
    at: the rows at which predictions are judged; by default 1,000 drawn from the truth.
    level: of the intervals that Hooke makes itself: those of "mean", "mle" and fits.
    """
    n, level = check_count("n", n, most=_MOST_N), check_fraction("level", level)
    runs, key = check_count("runs", runs, least=10, most=_MOST_RUNS), random.stream(seed, "study")
    population = None
    if hasattr(truth, "__len__") and not isinstance(truth, str):
        population = read_only(np.array(read_samples(truth, None, purpose="study").arrays[0]))
        sampler = _of_population(population, "random" if scheme is None else scheme, n)
    elif scheme is not None:
        raise HookeError(
            "scheme= is for a population of values. To state any other scheme, give the truth as "
            "a function of (rng, n) that draws one sample."
        )
    else:
        sampler = Sampler.of(truth, n, "The truth")
    named = _by_name(estimators)
    with progress_option(progress):
        if callable(target):
            return study_predictions(sampler, named, target, at, runs, key)
        if at is not None:
            raise HookeError("at= is for predictions. Give target= as the true mean's function.")
        return study_estimates(sampler, population, named, target, runs, level, key)


def _of_population(population: Array, scheme: Any, n: int) -> Sampler:
    pick = scheme if callable(scheme) else _SCHEMES[check_choice("scheme", scheme, _SCHEMES)]
    if n > len(population) and scheme in ("random", "systematic"):
        raise HookeError(
            f"n is {n:,}, but the population has {len(population):,} values. Lower n, or use "
            'scheme="replacement".'
        )
    return Sampler(n, function=lambda rng: pick(rng, population, n))


def _by_name(estimators: Any) -> dict[str, Any]:
    named: dict[str, Any] = {}
    if isinstance(estimators, Mapping):
        named = {str(name): one for name, one in estimators.items()}
    else:
        for one in estimators if isinstance(estimators, list | tuple) else [estimators]:
            name = one.formula if isinstance(one, Fit) else one
            name = name if isinstance(name, str) else function_name(name)
            name = "estimator" if name == "statistic" else name
            named[f"{name} {len(named) + 1}" if name in named else name] = one
    usable = all(isinstance(one, str | Fit) or callable(one) for one in named.values())
    if not (usable and 0 < len(named) <= _MOST_ESTIMATORS):
        raise HookeError(
            f"Give 1 to {_MOST_ESTIMATORS} estimators, each a name, a formula, a fit or a function."
        )
    return named
