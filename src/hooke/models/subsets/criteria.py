"""AIC, BIC, Cp and adjusted R², from a model's misfit and its number of coefficients."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke.models.glm.families import Family
from hooke.numeric.arrays import Array

CRITERIA = {"aic": "AIC", "bic": "BIC", "cp": "Mallows' Cp", "adj_r2": "adjusted R-squared"}


@dataclass(frozen=True)
class Criteria:
    family: Family
    n: float
    null_variance: float  # the misfit for each degree of freedom, with no predictors
    full_variance: float  # and with all; NaN if none is left
    constant: float = 0.0  # -2 log-likelihood, less `kernel`

    def kernel(self, misfit: Any) -> Any:
        """The part of -2 log-likelihood that depends on the model."""
        if self.family.kind.known_dispersion:
            return misfit
        if self.family.name != "gamma":
            return self.n * np.log(misfit)
        from scipy.special import gammaln

        shape = self.n / misfit  # as in R
        return 2 * self.n * (gammaln(shape) - shape * (np.log(shape) - 1))

    def value(self, name: str, misfit: Any, size: Any) -> Array:
        family, n = self.family, self.n
        if name == "cp":
            variance = 1.0 if family.kind.known_dispersion else self.full_variance
            return np.asarray(misfit / variance + 2 * size - n)
        if name == "adj_r2":
            variance = misfit / np.where(size < n, n - size, np.nan)
            return np.asarray(1 - variance / self.null_variance)
        spread = not family.kind.known_dispersion or family.name == "negative_binomial"
        price = 2.0 if name == "aic" else math.log(n)
        return np.asarray(self.constant + self.kernel(misfit) + price * (size + spread))

    def cost(self, name: str, misfit: Any, size: Any) -> Array:
        """`value`, turned so that lower is better."""
        value = self.value(name, misfit, size)
        return np.where(np.isnan(value), np.inf, -value if name == "adj_r2" else value)
