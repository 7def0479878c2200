"""Whatever the user gives as an estimator, as a function of one data set."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

import numpy as np

from hooke.data.inputs import as_source
from hooke.errors import DataError, FitError
from hooke.inference.fit import Fit
from hooke.inference.result import Finding
from hooke.models.linear import lm

# What one unlucky data set can cause. Any other error is the user's to see at once.
MISHAPS = (DataError, FitError, ArithmeticError, np.linalg.LinAlgError)


def as_function(estimator: Any) -> Callable[[Any], Any]:
    """For a formula, a fit or a function. A function gets a copy, which it may sort or edit."""
    if isinstance(estimator, str):
        return lambda data: lm(estimator, data)
    if not isinstance(estimator, Fit):
        return lambda data: estimator(_copied(data))
    recipe, columns = estimator.recipe, estimator.design.columns

    def refit(data: Any) -> Any:
        lone = isinstance(data, np.ndarray) and data.ndim == 1 and not data.dtype.names
        return recipe.fit(as_source({columns[0]: data} if lone else data))

    return refit


def _copied(data: Any) -> Any:
    return {k: copy(v) for k, v in data.items()} if isinstance(data, Mapping) else copy(data)


def failures(name: str, failed: int, runs: int, reason: str) -> list[Finding]:
    """A finding if some runs failed; an error if nearly all did."""
    if failed > runs - 2:
        raise DataError(f"{name} gave no usable value in {failed:,} of {runs:,} runs. {reason}")
    message = (
        f"{name} gave no finite value in {failed:,} of {runs:,} runs. Its figures are for the "
        f"rest, and may flatter it. {reason}"
    )
    return [Finding("failed_runs", message.strip())] if failed else []
