"""Which pictures each kind of result has. The first is its default."""

from collections.abc import Callable
from typing import Any

from hooke.inference.fit import Fit
from hooke.inference.regression import RegressionFit
from hooke.present.plots import diagnostics, effects, estimates
from hooke.present.plots.canvas import Canvas

Kinds = dict[str, Callable[[Any, Canvas], None]]


def kinds_of(result: Any) -> Kinds:
    kinds: Kinds = {}
    if isinstance(result, Fit):
        kinds |= {"fit": effects.fitted_curve, "effects": effects.effects}
        if isinstance(result, RegressionFit):
            panels = ("residuals", "quantile", "scale", "leverage")
            kinds |= {"diagnostics": diagnostics.panel(*panels)}
            kinds |= {name: diagnostics.panel(name) for name in panels}
    kinds["coefficients"] = estimates.coefficients
    return kinds
