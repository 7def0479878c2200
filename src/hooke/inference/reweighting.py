"""weights="estimate": least squares weighted by a variance function fitted to the residuals."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from hooke.errors import FitError, HookeError
from hooke.formula.design import PrecisionRule, Rows
from hooke.formula.model_data import ModelData
from hooke.inference.recipe import Recipe
from hooke.inference.regression import RegressionFit
from hooke.inference.sandwich import Linearization
from hooke.inference.spread import VarianceFunction, fit_variance_function
from hooke.numeric.arrays import Array

_EVIDENCE = 0.05
_ROUNDS = 3  # a weighted fit's residuals show the noise better than an unweighted one's


@dataclass(frozen=True, eq=False)
class EstimatedPrecision(PrecisionRule):
    saved_as: ClassVar[str] = "estimated-precision"

    pilot: RegressionFit  # whose gradient the function reads
    function: VarianceFunction

    def at(self, rows: Rows) -> Array:
        return np.asarray(self.function.sd(self.pilot.basis, self.pilot.gradient(rows)) ** -2)


def has_room_for_weights(model: Linearization) -> bool:
    """A variance function has as many coefficients again as the model."""
    return model.df_residual >= model.basis.rank + 3


def fit_with_estimated_weights(recipe: Recipe, data: ModelData) -> RegressionFit:
    if data.source.has("estimate") and "estimate" not in data.design.columns:
        raise HookeError(
            'weights="estimate" asks for weights to be estimated, but the data has a column of '
            "that name too. Rename the column."
        )
    fit = None if recipe.tuned else recipe.fit_data(data, None)
    if not (isinstance(fit, RegressionFit) and fit.is_least_squares):
        raise HookeError('weights="estimate" is for lm and curve. Give a column of weights here.')
    if fit.exact or not has_room_for_weights(fit.linearization()):
        raise FitError("There is too little scatter to estimate weights from. Leave weights= out.")
    outward = fit.spread_test.outward
    # A function fitted to equal noise follows its accidents, and intervals then fall short.
    unequal = outward or fit.spread_test.p_trend < _EVIDENCE
    for _ in range(_ROUNDS if unequal else 1):
        function = VarianceFunction.constant(fit.basis, fit.dispersion**0.5)
        if unequal:
            function = fit_variance_function(fit.linearization(), outward, unweighted=True)
        rule = EstimatedPrecision(replace(fit, design=data.design, attached=None), function)
        weighted = ModelData(replace(data.design, precision_rule=rule), data.source)
        fit = recipe.fit_data(weighted, fit)
        assert isinstance(fit, RegressionFit)
    return fit
