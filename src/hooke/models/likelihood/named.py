"""The distributions that have a name."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from hooke.models.likelihood import densities
from hooke.models.likelihood.densities import LOG_ROOT_TWO_PI
from hooke.models.likelihood.family import Family
from hooke.models.likelihood.observations import Moments, Observations
from hooke.models.likelihood.surface import Parameter

_POSITIVE = Parameter("above zero", 0)
_NOT_NEGATIVE = Parameter("zero or more", 0, closed=(True, False))
_COUNT = replace(_NOT_NEGATIVE, name="a whole number, zero or more")
_CHANCE = Parameter("p", 0, 1, (True, True))


def _positive(*names: str) -> tuple[Parameter, ...]:
    return tuple(Parameter(name, 0) for name in names)


def _normal(x: Any, mean: Any, sd: Any) -> Any:
    return -np.square((x - mean) / sd) / 2 - (np.log(sd) + LOG_ROOT_TWO_PI)


def _normal_summarized(m: Moments, mean: Any, sd: Any) -> Any:
    return _normal(m.mean, mean, sd) - m.variance / sd**2 / 2


def _normal_start(seen: Observations, fixed: Mapping[str, float]) -> Sequence[float]:
    m = seen.moments
    mean = fixed.get(seen.family.names[0], m.mean)
    return mean, math.sqrt(m.variance + (m.mean - mean) ** 2)


def _weibull_start(seen: Observations, fixed: Mapping[str, float]) -> Sequence[float]:
    m = seen.moments  # of log x, which has Gumbel's distribution
    shape = fixed.get("shape", math.pi / math.sqrt(6 * m.variance) if m.variance else 1.0)
    # However the rest lie, the largest value's hazard cannot pass n at the optimum.
    least = math.log(m.high) - math.log(m.n) / shape
    return shape, math.exp(max(m.mean + np.euler_gamma / shape, least))


def _beta_start(seen: Observations, _: Any) -> Sequence[float]:
    m = seen.moments
    total = m.mean * (1 - m.mean) / m.variance - 1 if m.variance else 2.0
    return m.mean * total, (1 - m.mean) * total


def _student_start(seen: Observations, _: Any) -> Sequence[float]:
    x, counts = seen.sample[:2]
    lower, middle, upper = np.quantile(x, [0.25, 0.5, 0.75], weights=counts, method="inverted_cdf")
    return middle, (upper - lower) / 1.45 or math.sqrt(seen.moments.variance), 5.0


def _negative_binomial_start(seen: Observations, _: Any) -> Sequence[float]:
    m = seen.moments
    return m.mean, m.mean**2 / (m.variance - m.mean) if m.variance > m.mean else math.inf


def _negative_binomial(stats: Any, mean: Any, size: Any) -> Any:
    if np.ndim(size) == 0 and math.isinf(size):
        return stats.poisson(mean)
    size = np.minimum(size, 1e9 * (1 + mean))
    return stats.nbinom(size, size / (size + mean))


def _uniform(x: Any, lower: Any, upper: Any) -> Any:
    return np.where((lower <= x) & (x <= upper), -np.log(upper - lower), -np.inf)


def _uniform_edges(ends: Sequence[Parameter], m: Moments, _: Any) -> Sequence[Parameter]:
    return ends[0].within(-math.inf, m.low, True), ends[1].within(m.high, math.inf, True)


def _uniform_start(seen: Observations, _: Any) -> Sequence[float]:
    m = seen.moments
    return m.low, m.high + (m.high - m.low) * m.n_censored / m.n


def _binomial_start(seen: Observations, fixed: Mapping[str, float]) -> Sequence[float]:
    trials = seen.moments.trials or fixed["trials"]
    return seen.moments.mean / trials, trials


_FAMILIES = [
    Family(
        "normal",
        (Parameter("mean"), Parameter("sd", 0)),
        _normal,
        lambda stats, mean, sd: stats.norm(mean, sd),
        _normal_start,
        about="As a maximum-likelihood estimate, sd has the divisor n, not n - 1.",
        log_survival=lambda x, mean, sd: special.log_ndtr((mean - x) / sd),
        summarized=_normal_summarized,
        slopes=densities.normal_slopes,
        slopes_censor=True,
        information=lambda _, sd: np.diag([1, 2]) / sd**2,
    ),
    Family(
        "lognormal",
        (Parameter("meanlog"), Parameter("sdlog", 0)),
        lambda x, mean, sd: _normal(np.log(x), mean, sd) - np.log(x),
        lambda stats, mean, sd: stats.lognorm(sd, scale=np.exp(mean)),
        _normal_start,
        _POSITIVE,
        log_survival=lambda x, mean, sd: special.log_ndtr((mean - np.log(x)) / sd),
        on_logs=True,
        summarized=lambda m, mean, sd: _normal_summarized(m, mean, sd) - m.mean,
        slopes=densities.lognormal_slopes,
        slopes_censor=True,
        information=lambda _, sd: np.diag([1, 2]) / sd**2,
    ),
    Family(
        "exponential",
        _positive("rate"),
        lambda x, rate: np.log(rate) - rate * x,
        lambda stats, rate: stats.expon(scale=1 / rate),
        lambda seen, _: [(1 - (m := seen.moments).n_censored / m.n) / np.float64(m.mean)],
        _NOT_NEGATIVE,
        log_survival=lambda x, rate: -rate * x,
        summarized=lambda m, rate: (1 - m.n_censored / m.n) * np.log(rate) - rate * m.mean,
        information=lambda rate: [[rate**-2]],
    ),
    Family(
        "gamma",
        _positive("shape", "scale"),
        densities.gamma,
        lambda stats, shape, scale: stats.gamma(shape, scale=scale),
        lambda seen, _: densities.gamma_estimates(m) if (m := seen.moments).gap else (1, m.mean),
        _POSITIVE,
        log_survival=lambda x, shape, scale: np.log(special.gammaincc(shape, x / scale)),
        gaps=1,
        summarized=densities.gamma_summarized,
        information=lambda k, scale: [[special.zeta(2, k), 1 / scale], [1 / scale, k / scale**2]],
    ),
    Family(
        "weibull",
        _positive("shape", "scale"),
        densities.weibull,
        lambda stats, shape, scale: stats.weibull_min(shape, scale=scale),
        _weibull_start,
        _POSITIVE,
        log_survival=lambda x, shape, scale: -((x / scale) ** shape),
        on_logs=True,
        slopes=densities.weibull_slopes,
        slopes_censor=True,
    ),
    Family(
        "beta",
        _positive("a", "b"),
        lambda x, a, b: (a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - special.betaln(a, b),
        lambda stats, a, b: stats.beta(a, b),
        _beta_start,
        Parameter("strictly between 0 and 1", 0, 1),
        gaps=2,
        summarized=densities.beta_summarized,
    ),
    Family(
        "t",
        (Parameter("location"), Parameter("scale", 0), Parameter("df", 0, closed=(False, True))),
        densities.student,
        lambda stats, location, scale, df: stats.t(df, location, scale),
        _student_start,
        log_survival=lambda x, location, scale, df: np.log(
            special.stdtr(df, (location - x) / scale)
        ),
        slopes=densities.student_slopes,
        # With few degrees of freedom, the scale can shrink onto one value.
        floors=lambda seen: [-math.inf, 1e-7 * _student_start(seen, {})[1], 0.0],
    ),
    Family(
        "uniform",
        (Parameter("lower"), Parameter("upper")),
        _uniform,
        lambda stats, lower, upper: stats.uniform(lower, upper - lower),
        _uniform_start,
        summarized=lambda m, *ends: np.minimum(_uniform(m.low, *ends), _uniform(m.high, *ends)),
        edges=_uniform_edges,
    ),
    Family(
        "bernoulli",
        (_CHANCE,),
        lambda x, p: special.xlogy(x, p) + special.xlog1py(1 - x, -p),
        lambda stats, p: stats.bernoulli(p),
        lambda seen, _: [seen.moments.mean],
        replace(_CHANCE, name="0 or 1"),
        discrete=True,
        information=lambda p: [[1 / (p * (1 - p))]],
    ),
    Family(
        "binomial",
        (_CHANCE, Parameter("trials", 0)),
        densities.binomial,
        lambda stats, p, trials: stats.binom(trials if np.any(trials % 1) else np.int64(trials), p),
        _binomial_start,
        _COUNT,
        discrete=True,
    ),
    Family(
        "poisson",
        (replace(_NOT_NEGATIVE, name="rate"),),
        densities.poisson,
        lambda stats, rate: stats.poisson(rate),
        lambda seen, _: [seen.moments.mean],
        _COUNT,
        discrete=True,
        information=lambda rate: [[1 / rate]],
    ),
    Family(
        "geometric",
        (Parameter("p", 0, 1, (False, True)),),
        lambda x, p: np.log(p) + special.xlog1py(x - 1, -p),
        lambda stats, p: stats.geom(p),
        lambda seen, _: [1 / seen.moments.mean],
        Parameter("a count of trials, 1 or more (add 1 to failures)", 1, closed=(True, False)),
        discrete=True,
        about="Values count the trials up to and including the first success.",
        log_survival=lambda x, p: special.xlog1py(x, -p),
        information=lambda p: [[1 / (p**2 * (1 - p))]],
    ),
    Family(
        "negative_binomial",
        (replace(_NOT_NEGATIVE, name="mean"), Parameter("size", 0, closed=(False, True))),
        densities.negative_binomial,
        _negative_binomial,
        _negative_binomial_start,
        _COUNT,
        discrete=True,
        about="The variance is mean + mean² / size.",
    ),
]
FAMILIES = {family.name: family for family in _FAMILIES}

_SYNONYMS = {
    "gaussian": "normal",
    "log_normal": "lognormal",
    "student": "t",
    "student_t": "t",
    "studentt": "t",
    "negbin": "negative_binomial",
    "negativebinomial": "negative_binomial",
}


def named_family(name: str) -> Family | None:
    plain = name.strip().lower().replace("-", "_").replace(" ", "_")
    return FAMILIES.get(_SYNONYMS.get(plain, plain))
