"""The statistic that carries a likelihood ratio, and its distribution under each hypothesis."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from hooke.errors import HookeError
from hooke.models.likelihood.stated import Stated
from hooke.numeric import random
from hooke.numeric.arrays import Array
from hooke.resampling.drawing import Sampler

_MOST_OUTCOMES = 3_000_000  # met in all while enumerating
_POINTS = 401
_ROUNDING = 1e-10


class Densities(NamedTuple):
    """The statistic's density under each hypothesis, or its probabilities if not `continuous`."""

    values: Array
    h0: Array
    h1: Array
    continuous: bool


@dataclass(frozen=True)
class Known:
    """A statistic with a known distribution, on which the ratio depends monotonically.

    A rule rejects from its cut onwards: upwards if `rising`, else downwards.
    """

    name: str
    of: Callable[[Array], float]
    h0: Any
    h1: Any
    log_ratio: Callable[[Any], Any]
    rising: bool
    discrete: bool = False
    runs = 0

    def rejects(self, value: float, cut: float) -> bool:
        return value >= cut if self.rising else value <= cut

    def errors(self, cut: Any) -> tuple[Any, Any]:
        """Alpha and beta."""
        if self.rising:
            return self.h0.sf(cut - self.discrete), self.h1.cdf(cut - self.discrete)
        return self.h0.cdf(cut), self.h1.sf(cut)

    def cut_for(self, alpha: float) -> float:
        """The widest rule whose alpha is no more than this."""
        cut = float(self.h0.isf(alpha) if self.rising else self.h0.ppf(alpha))
        if not self.discrete:
            return cut
        near = cut + np.arange(-2, 4) * (1 if self.rising else -1)
        return float(near[np.argmax(self.errors(near)[0] <= alpha * (1 + 1e-12))])

    def wider(self, cut: float) -> float:
        return cut - self.discrete * (1 if self.rising else -1)

    def cut_at(self, log_threshold: float) -> float:
        """The rule that rejects where the log ratio reaches this."""
        sign, middle = 1 if self.rising else -1, float(self.h0.median())
        span = abs(float(self.h1.mean() - self.h0.mean())) + float(self.h0.std())
        keep, reject = middle - sign * span * 1e15, middle + sign * span * 1e15
        while (half := (keep + reject) / 2) not in (keep, reject):
            reached = self.log_ratio(half) >= log_threshold - _ROUNDING * self.discrete
            keep, reject = (keep, half) if reached else (half, reject)
        return sign * math.ceil(sign * reject) if self.discrete else reject

    def cuts(self) -> Array:
        shares = special.ndtr(np.linspace(-5, 5, _POINTS // 2))
        cuts = np.concatenate([self.h0.ppf(shares), self.h1.ppf(shares), [-np.inf, np.inf]])
        if self.discrete:
            cuts = np.concatenate([cuts - 1, cuts, cuts + 1])
        return np.unique(cuts)[:: -1 if self.rising else 1]

    def densities(self) -> Densities:
        ends = np.array([law.ppf([2e-4, 1 - 2e-4]) for law in (self.h0, self.h1)])
        values = np.concatenate([np.linspace(low, high, _POINTS) for low, high in ends])
        values = np.unique(values.round() if self.discrete else values)
        heights = [
            law.pmf(values) if self.discrete else law.pdf(values) for law in (self.h0, self.h1)
        ]
        return Densities(values, heights[0], heights[1], not self.discrete)


class Tabulated:
    """The log ratio itself, as values with a probability under each hypothesis."""

    name, rising = "the log likelihood ratio", True

    def __init__(self, of: Callable[[Array], float], values: Array, chances: Array, runs: int):
        self.of, self.runs = of, runs  # no runs if it is exact
        self.values, self.chances = _merged(values, chances)
        self.discrete = not runs or len(self.values) < runs / 10
        self._alphas = np.append(np.cumsum(self.chances[0, ::-1])[::-1], 0.0).clip(max=1)
        self._betas = np.append(0.0, np.cumsum(self.chances[1])).clip(max=1)

    def log_ratio(self, value: Any) -> Any:
        return value

    def _place(self, cut: Any) -> Any:
        return np.searchsorted(self.values, _lowered(cut))

    def rejects(self, value: float, cut: float) -> bool:
        return bool(value >= _lowered(cut))

    def errors(self, cut: Any) -> tuple[Any, Any]:
        return self._alphas[self._place(cut)], self._betas[self._place(cut)]

    def cut_for(self, alpha: float) -> float:
        place = int(np.argmax(self._alphas <= alpha * (1 + 1e-12)))
        cut = float(np.append(self.values, np.inf)[place])
        kept = self.values[place - 1]
        # Simulation has not met every value: one between the two draws is rejected.
        # A value drawn many times is a step, and a cut just past it would print as that value.
        lone = self.runs and np.isfinite(kept) and self.chances[0, place - 1] * self.runs < 10
        return float(kept + 4 * _slack(kept)) if lone else cut

    def wider(self, cut: float) -> float:
        return float(self.values[max(self._place(cut) - 1, 0)])

    def cut_at(self, log_threshold: float) -> float:
        return log_threshold

    def cuts(self) -> Array:
        places = np.unique(np.linspace(0, len(self.values) - 1, 2 * _POINTS).round().astype(int))
        return np.append(np.inf, self.values[places][::-1])

    def densities(self) -> Densities:
        finite = np.isfinite(self.values)
        values, (h0, h1) = self.values[finite], self.chances[:, finite]
        if len(values) <= _POINTS:
            return Densities(values, h0, h1, False)
        shares = np.cumsum(h0 + h1) / (h0 + h1).sum()
        low, high = values[np.searchsorted(shares, [5e-4, 1 - 5e-4])]
        edges = np.linspace(low, high, 101)
        h0, h1 = (np.histogram(values, edges, weights=h)[0] / np.diff(edges) for h in (h0, h1))
        return Densities((edges[1:] + edges[:-1]) / 2, h0, h1, True)


Law = Known | Tabulated


def _slack(value: Any) -> Any:
    return _ROUNDING * np.where(np.isfinite(value), 1 + np.abs(value), 0.0)


def _lowered(cut: Any) -> Any:
    return cut - _slack(cut)


def _merged(values: Array, chances: Array) -> tuple[Array, Array]:
    """Sorted, with values that differ only by rounding made one."""
    order = np.argsort(values, kind="stable")
    values = values[order]
    starts = np.flatnonzero(np.append(True, _lowered(values[1:]) > values[:-1]))
    return values[starts], np.add.reduceat(chances[:, order], starts, axis=1)


def log_ratios(h0: Stated, h1: Stated, x: Array) -> Any:
    """Of each data set, along the last axis."""
    with np.errstate(invalid="ignore"):
        return (h1.log_density(x) - h0.log_density(x)).sum(axis=-1)


def exact_law(h0: Stated, h1: Stated, n: int) -> Law | None:
    family = h0.family
    known = None
    if family is not None and family is h1.family and family.name in _SUFFICIENT:
        inside = (
            p.low < v < p.high
            for h in (h0, h1)
            for p, v in zip(family.parameters, h.theta, strict=True)
        )
        if all(inside):
            known = _SUFFICIENT[family.name](n, *h0.theta, *h1.theta)
    return known or (_enumerated(h0, h1, n) if h0.discrete else None)


def simulated_law(h0: Stated, h1: Stated, n: int, runs: int, seed: int) -> Tabulated:
    def work(sets: Array) -> Any:
        return log_ratios(h0, h1, sets)

    drawn = [
        Sampler(n, truth).gathered(work, runs, random.stream(seed, "likelihood_ratio", at), True)
        for at, truth in enumerate((h0, h1))
    ]
    if np.isnan(drawn).any():
        raise HookeError("Some draws have no likelihood ratio: a density is infinite or undefined.")
    return Tabulated(work, np.concatenate(drawn), np.repeat(np.eye(2), runs, axis=1) / runs, runs)


def _enumerated(h0: Stated, h1: Stated, n: int) -> Tabulated | None:
    """Sum the log ratio over n draws, keeping every distinct value, while they stay few."""
    ends = np.array([h.frozen.support() for h in (h0, h1)], dtype=np.float64)
    if all(hasattr(h.frozen, "xk") for h in (h0, h1)):
        x = np.union1d(h0.frozen.xk, h1.frozen.xk)
    else:
        if not np.isfinite(ends).all():
            if h0.family is None or h1.family is None:  # a quantile that far out may never come
                return None
            ends = np.array([h.frozen.ppf([1e-15, 1 - 1e-15]) for h in (h0, h1)])
        if not np.ptp(ends) < _MOST_OUTCOMES:
            return None
        x = np.arange(ends.min(), ends.max() + 1)
    logs = np.array([h.log_density(x) for h in (h0, h1)])
    logs = logs[:, logs.max(axis=0) > -np.inf]
    steps, step_chances = values, chances = _merged(logs[1] - logs[0], np.exp(logs))
    spent = 0
    for _ in range(n - 1):
        spent += len(values) * len(steps) + 200
        if spent > _MOST_OUTCOMES:
            return None
        with np.errstate(invalid="ignore"):
            sums = np.add.outer(values, steps).ravel()
        products = (chances[:, :, None] * step_chances[:, None]).reshape(2, -1)
        possible = products.max(axis=0) > 0
        values, chances = _merged(sums[possible], products[:, possible])
    return Tabulated(lambda data: log_ratios(h0, h1, data), values, chances, 0)


def _linear(
    name: str, of: Any, laws: Any, slope: float, offset: float, whole: bool = False
) -> Known:
    """The log ratio is slope × statistic + offset."""
    return Known(name, of, laws[0], laws[1], lambda t: slope * t + offset, slope > 0, whole)


def _normal(n: int, m0: float, s0: float, m1: float, s1: float, logs: bool = False) -> Known | None:
    y, word = (np.log, "log x") if logs else (np.asarray, "x")
    if s0 == s1:
        laws = [stats.norm(m, s0 / math.sqrt(n)) for m in (m0, m1)]
        slope, middle = n * (m1 - m0) / s0**2, (m0 + m1) / 2
        name, of = f"the mean of {word}", lambda x: y(x).mean()
        return Known(name, of, laws[0], laws[1], lambda t: slope * (t - middle), slope > 0)
    slope = (s0**-2 - s1**-2) / 2
    centre = m0 + (m0 - m1) / (2 * slope * s1**2)
    away = [n * ((m - centre) / s) ** 2 for m, s in ((m0, s0), (m1, s1))]
    if max(away) > 1e9:
        return None
    laws = [stats.ncx2(n, shift, scale=s**2) for shift, s in zip(away, (s0, s1), strict=True)]
    term = f"({word} {'-' if centre > 0 else '+'} {abs(centre):.10g})" if centre else f"({word})"
    offset = n * math.log(s0 / s1) + (away[0] - away[1]) / 2
    return _linear(
        f"the sum of {term}²", lambda x: np.sum((y(x) - centre) ** 2), laws, slope, offset
    )


def _gamma(n: int, k0: float, s0: float, k1: float, s1: float, power: float = 1) -> Known | None:
    if k0 != k1:
        return None
    name = "the mean of x" + ("" if power == 1 else f"^{power:g}")
    laws = [stats.gamma(n * k0, scale=s / n) for s in (s0, s1)]
    slope, offset = n * (1 / s0 - 1 / s1), n * k0 * math.log(s0 / s1)
    return _linear(name, lambda x: np.mean(x**power), laws, slope, offset)


def _weibull(n: int, k0: float, s0: float, k1: float, s1: float) -> Known | None:
    usable = k0 == k1 and k0 * max(abs(math.log(s0)), abs(math.log(s1))) < 300
    return _gamma(n, 1, s0**k0, 1, s1**k0, k0) if usable else None


def _counted(laws: Any, slope: float, offset: float) -> Known:
    return _linear("the sum of x", np.sum, laws, slope, offset, whole=True)


def _binomial(n: int, p0: float, size0: float, p1: float, size1: float) -> Known | None:
    failure = math.log1p(-p1) - math.log1p(-p0)
    laws = [stats.binom(n * size0, p) for p in (p0, p1)]
    known = _counted(laws, math.log(p1 / p0) - failure, n * size0 * failure)
    return known if size0 == size1 else None


def _waiting(size: float, p0: float, p1: float, start: int = 0) -> Known:
    """Failures before `size` successes, counted from `start`."""
    slope = math.log1p(-p1) - math.log1p(-p0)
    laws = [stats.nbinom(size, p, loc=start) for p in (p0, p1)]
    return _counted(laws, slope, size * math.log(p1 / p0) - start * slope)


def _uniform(n: int, a0: float, b0: float, a1: float, b1: float) -> Known | None:
    if a0 != a1:
        return None
    laws = [stats.beta(n, 1, a0, b - a0) for b in (b0, b1)]
    flat, beyond = n * math.log((b0 - a0) / (b1 - a0)), math.copysign(math.inf, b1 - b0)

    def log_ratio(t: Any) -> Any:
        return np.where(t > min(b0, b1), beyond, flat)

    return Known("the largest x", np.max, laws[0], laws[1], log_ratio, b1 > b0)


_SUFFICIENT: dict[str, Callable[..., Known | None]] = {
    "normal": _normal,
    "lognormal": lambda n, m0, s0, m1, s1: _normal(n, m0, s0, m1, s1, logs=True),
    "exponential": lambda n, r0, r1: _gamma(n, 1, 1 / r0, 1, 1 / r1),
    "gamma": _gamma,
    "weibull": _weibull,
    "uniform": _uniform,
    "bernoulli": lambda n, p0, p1: _binomial(n, p0, 1, p1, 1),
    "binomial": _binomial,
    "poisson": lambda n, r0, r1: _counted(
        [stats.poisson(n * r0), stats.poisson(n * r1)], math.log(r1 / r0), n * (r0 - r1)
    ),
    "geometric": lambda n, p0, p1: _waiting(n, p0, p1, start=n),
    "negative_binomial": lambda n, m0, k0, m1, k1: (
        _waiting(n * k0, k0 / (k0 + m0), k0 / (k0 + m1)) if k0 == k1 else None
    ),
}
