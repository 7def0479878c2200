"""The power of each named test, as a function of the sample size and the effect."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from hooke.hypothesis import binomial
from hooke.hypothesis.densities import noncentral_t_cdf, t_reach

TITLES = {
    "t": "t test",
    "z": "z test",
    "anova": "one-way ANOVA",
    "binomial": "exact binomial test",
    "proportions": "test of two proportions",
    "correlation": "test of correlation",
}


@dataclass(frozen=True)
class Plan:
    """A study but for its size and its effect. `n` is the size of the first group."""

    test: str
    alpha: float
    alternative: str
    groups: int
    ratio: float  # of the second group's size to the first's
    sigma: float
    p: float

    @property
    def least_n(self) -> int:
        least = {"t": 2, "anova": 2, "correlation": 4}.get(self.test, 1)
        return max(least, math.floor((least - 1) / self.ratio) + 1)

    @property
    def effect_range(self) -> tuple[float, float]:
        if self.test in ("binomial", "proportions"):
            return -self.p, 1 - self.p
        return {"correlation": (-1, 1), "anova": (0, math.inf)}.get(
            self.test, (-math.inf, math.inf)
        )

    def second_size(self, n: float) -> float:
        """Whole where `n` is a whole number, and otherwise in proportion."""
        return math.ceil(n * self.ratio - 1e-9) if isinstance(n, int) else n * self.ratio

    def __call__(self, n: float, effect: float) -> float:
        if self.test == "binomial":
            return float(self.binomial(np.float64(n), effect))
        if self.test == "anova":
            df = self.groups - 1, self.groups * (n - 1)
            shift = self.groups * n * (effect / self.sigma) ** 2
            # The critical F, from the upper tail, since 1 − alpha would round a tiny alpha away.
            halves = df[0] / 2, df[1] / 2
            odds = special.betainccinv(*halves, self.alpha) / special.betaincinv(
                *halves[::-1], self.alpha
            )
            missed = float(special.ncfdtr(*df, shift, odds * df[1] / df[0]))
            return 1.0 if math.isnan(missed) else 1 - missed  # NaN if too small to compute
        signs = {"two-sided": (1, -1), "greater": (1,), "less": (-1,)}[self.alternative]
        return min(sum(self._one_tail(n, effect, sign) for sign in signs), 1.0)

    def _critical(self, df: float) -> float:
        return t_reach(self.alpha / (1 + (self.alternative == "two-sided")), df)

    def _one_tail(self, n: float, effect: float, sign: int) -> float:
        second = self.second_size(n)
        if self.test == "correlation":  # Fisher's z, with its bias (Cohen, 1988)
            edge = math.asinh(self._critical(n - 2) / math.sqrt(n - 2))
            centre = sign * (math.atanh(effect) + effect / (2 * (n - 1)))
            return float(special.ndtr((centre - edge) * math.sqrt(n - 3)))
        if self.test == "proportions":  # Fleiss's formula, without a continuity correction
            p1, p2 = self.p + effect, self.p
            common = (n * p1 + second * p2) / (n + second)
            edge = self._critical(math.inf) * math.sqrt(
                common * (1 - common) * (1 / n + 1 / second)
            )
            se = math.sqrt(p1 * (1 - p1) / n + p2 * (1 - p2) / second)
            return float(special.ndtr((sign * effect - edge) / se))
        size, df = (n, n - 1) if self.groups == 1 else (1 / (1 / n + 1 / second), n + second - 2)
        shift = sign * effect / self.sigma * math.sqrt(size)
        if self.test == "z" or df > 1e9:
            return float(special.ndtr(shift - self._critical(math.inf)))
        return noncentral_t_cdf(-self._critical(df), df, -shift)

    def binomial(self, n: np.ndarray | np.float64, effect: float) -> np.ndarray:
        """The chance of the counts at which the exact test rejects, for an array of sizes."""

        def rejects(k: np.ndarray) -> np.ndarray:
            p_value = binomial.binomial_p_value(np.minimum(k, n), n, self.p, self.alternative)
            return np.asarray(p_value <= self.alpha)

        truth, two_sided = self.p + effect, self.alternative == "two-sided"
        middle, power = np.floor(n * self.p) + 1, np.zeros(np.shape(n))
        if self.alternative != "greater":
            kept = binomial.first_true(lambda k: ~rejects(k), 0 * n, middle if two_sided else n + 1)
            power += binomial.at_most(kept - 1, n, truth)
        if self.alternative != "less":
            first = binomial.first_true(rejects, middle * two_sided, n + 1)
            power += binomial.at_least(first, n, truth)
        return power
