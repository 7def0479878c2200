"""Families: what a model assumes of the response, on plain arrays.

A binomial response is the share of successes. `prior` is a row's precision times its trials,
and, where rows are summed, times its count as well; None is 1.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hooke.errors import HookeError, check_choice
from hooke.models.glm.links import LINKS, Link
from hooke.numeric.arrays import Array

_BINARY_LINKS, _COUNT_LINKS = ("logit", "probit", "cloglog"), ("log", "identity", "sqrt")
_TINY = 1e-300


class Kind(NamedTuple):
    title: str
    response: str  # "share", "count", "positive" or "real"
    links: tuple[str, ...]  # the first is the default
    known_dispersion: bool


KINDS = {
    "binomial": Kind("Binomial", "share", _BINARY_LINKS, True),
    "poisson": Kind("Poisson", "count", _COUNT_LINKS, True),
    "negative_binomial": Kind("Negative binomial", "count", _COUNT_LINKS, True),
    "gamma": Kind("Gamma", "positive", ("log", "inverse", "identity"), False),
    "gaussian": Kind("Gaussian", "real", ("identity", "log", "inverse"), False),
    "quasibinomial": Kind("Quasi-binomial", "share", _BINARY_LINKS, False),
    "quasipoisson": Kind("Quasi-Poisson", "count", _COUNT_LINKS, False),
}
_CANONICAL = {"share": "logit", "count": "log", "positive": "inverse", "real": "identity"}
_SPELLINGS = {name.replace("_", ""): name for name in KINDS} | {
    "logistic": "binomial",
    "negbin": "negative_binomial",
    "normal": "gaussian",
}


class Working(NamedTuple):
    """For each row: the deviance, -½ its derivative by η, and ½ its expected second derivative."""

    deviance: Array
    score: Array
    weights: Array


@dataclass(frozen=True)
class Family:
    name: str
    link_name: str
    alpha: float = 0.0  # a count's variance is mean + alpha × mean²

    @classmethod
    def named(cls, family: str, link: str | None = None) -> "Family":
        """From a user's options. Case, spaces, hyphens and underscores do not matter."""
        name = _SPELLINGS.get("".join(filter(str.isalpha, str(family).lower())), family)
        links = KINDS[check_choice("family", name, KINDS)].links
        return cls(name, links[0] if link is None else check_choice(f"A {name} link", link, links))

    @property
    def kind(self) -> Kind:
        return KINDS[self.name]

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def is_canonical(self) -> bool:
        """Whether the working weights are the exact second derivative."""
        return self.link_name == _CANONICAL[self.kind.response] and not self.alpha

    @property
    def is_quasi(self) -> bool:
        return self.name.startswith("quasi")

    @property
    def can_separate(self) -> bool:
        return self.kind.response in ("share", "count") and self.link.unitless

    def mean(self, eta: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.link.mean(eta))

    def mean_range(self, below: Array, above: Array) -> tuple[Array, Array]:
        """The least and the greatest possible mean, for η between two values."""
        if self.link_name == "inverse":
            with np.errstate(divide="ignore"):
                low, high = 1 / above, 1 / below
            across = (below <= 0) & (above >= 0)  # the pole
            signed = self.kind.response == "real"
            return np.where(across & signed, -np.inf, low), np.where(across, np.inf, high)
        if self.link.unitless or self.kind.response == "real":
            return self.mean(below), self.mean(above)
        return self.mean(below.clip(min=_TINY)), self.mean(above.clip(min=_TINY))

    def variance(self, mean: Array) -> Array:
        """At a dispersion and a prior weight of 1."""
        response = self.kind.response
        if response == "count":
            return mean + self.alpha * mean * mean if self.alpha else mean
        if response == "share":
            return mean * (1 - mean)
        return mean * mean if response == "positive" else np.ones_like(mean)

    def working(self, y: Array, eta: Array, prior: Array | None = None) -> Working:
        """The deviance is inf or NaN in a row whose mean is impossible."""
        link = self.link
        with np.errstate(all="ignore"):
            if self.link_name == "logit":
                unit = _logistic(y, eta)
            elif link.tails is not None:
                event, other, rising, falling, _ = link.tails(eta)
                deviance = -2 * (y * event + (1 - y) * other) + _saturated(y)
                unit = Working(deviance, y * rising - (1 - y) * falling, rising * falling)
            elif self.is_canonical and self.link_name == "log":
                mean = np.exp(eta)
                unit = Working(self._deviance(y, mean), y - mean, mean)
            elif self.name == "gamma" and self.link_name == "log":
                ratio = y / np.exp(eta)
                miss = ratio - 1
                unit = Working(2 * (miss - np.log(ratio)), miss, np.ones_like(miss))
            else:
                mean, slope = link.mean(eta), link.slope(eta)
                ratio = slope / np.maximum(self.variance(mean), _TINY)
                unit = Working(self._deviance(y, mean), (y - mean) * ratio, slope * ratio)
            return unit if prior is None else Working(*(part * prior for part in unit))

    def _deviance(self, y: Array, mean: Array) -> Any:
        response = self.kind.response
        if response == "real":
            return (y - mean) ** 2
        if not self.link.unitless:
            mean = np.where(mean > 0, mean, np.nan)
        if response == "positive":
            ratio = y / mean
            return 2 * (ratio - 1 - np.log(ratio))
        own = y * np.log((y + _TINY) / (mean + _TINY) + _TINY)
        if not self.alpha:
            return 2 * (own - (y - mean))
        theta = 1 / self.alpha
        return 2 * (own - (y + theta) * np.log1p((y - mean) / (theta + mean)))

    def first_guess(self, y: Array, prior: Array | None) -> Array:
        """A mean for each row that is near its response, and possible under the link."""
        response = self.kind.response
        if response == "share":
            trials = 1.0 if prior is None else np.maximum(prior, 1.0)
            return (trials * y + 0.5) / (trials + 1)
        if response == "positive" or (response == "real" and self.link_name == "identity"):
            return y
        size = float(np.abs(y).mean()) or 1.0
        return np.asarray(np.maximum(y, 0.0) + size / 4) / 1.25

    def best_log_likelihood(self, y: Array, prior: Array | None, dispersion: float = 1.0) -> Array:
        """Of one copy of each row, at a mean equal to y; less deviance / 2φ, that at any mean.

        A weight is a binomial's trials, a count's multiplier, and otherwise a precision.
        """
        from scipy.special import betaln, gammaln, xlogy

        m: Any = 1.0 if prior is None else prior
        response = self.kind.response
        if response == "share":
            if not np.ndim(saturated := _saturated(y)):
                return np.zeros(len(y))
            ways = -np.log1p(m) - betaln(m * y + 1, m * (1 - y) + 1)
            best = np.where((y > 0) & (y < 1), ways + m * saturated / 2, 0.0)
        elif response == "count" and self.alpha:
            theta = 1 / self.alpha
            ways = -np.log(y + theta) - betaln(y + 1, theta)
            best = m * (ways + xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta))
        elif response == "count":
            best = m * (xlogy(y, y) - y - gammaln(y + 1))
        elif response == "positive":
            shape = m / dispersion
            best = shape * (np.log(shape) - 1) - gammaln(shape) - np.log(y)
        else:
            best = -np.log(2 * math.pi * dispersion / m) / 2
        return np.broadcast_to(best, y.shape)

    def simulate(
        self,
        rng: np.random.Generator,
        mean: Array,
        prior: Array | None = None,
        dispersion: float = 1.0,
    ) -> Array:
        """A response for each row. `prior` is of one copy: a binomial's trials, or a precision."""
        m: Any = 1.0 if prior is None else prior
        if self.is_quasi:
            raise HookeError(
                f"A {self.name} fit has no distribution to simulate from. Resample its rows."
            )
        if self.name == "binomial":
            trials = np.maximum(np.rint(m), 1).astype(np.int64)
            return np.asarray(rng.binomial(trials, mean) / trials)
        if self.name == "gamma":
            return np.asarray(rng.gamma(m / dispersion, mean * dispersion / m)).clip(min=_TINY)
        if self.name == "gaussian":
            return np.asarray(rng.normal(mean, np.sqrt(dispersion / m)))
        rate = rng.gamma(1 / self.alpha, mean * self.alpha) if self.alpha else mean
        return np.asarray(rng.poisson(rate), dtype=np.float64)


def _saturated(y: Array) -> Any:
    """Twice the log-likelihood of a share at its own value, which is zero for 0 and 1."""
    if not np.vdot(y, 1 - y):
        return 0.0
    return 2 * (y * np.log(y + _TINY) + (1 - y) * np.log(1 - y + _TINY))


def _logistic(y: Array, eta: Array) -> Working:
    """From the lesser odds, so that neither tail loses digits. In place, as it is the hot loop."""
    lesser = np.abs(eta)
    np.exp(np.negative(lesser, out=lesser), out=lesser)
    total = lesser + 1.0
    lesser /= total
    weights = lesser / total
    miss = y - (eta > 0)
    deviance = np.log(total, out=total)
    deviance -= miss * eta
    deviance *= 2.0
    if np.ndim(saturated := _saturated(y)):
        deviance += saturated
    miss += np.copysign(lesser, eta, out=lesser)
    return Working(deviance, miss, weights)
