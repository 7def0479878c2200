"""Many refits at once, for the models that allow it. Tests hold each equal to the plain loop."""

from hooke.inference.fit import Fit
from hooke.resampling.bootstrap.batched.base import Batched
from hooke.resampling.bootstrap.batched.curves import Curves
from hooke.resampling.bootstrap.batched.distributions import Distributions
from hooke.resampling.bootstrap.batched.linear import LinearPredictors


def batched_for(fit: Fit) -> Batched | None:
    """None for a fit that must be refitted one resample at a time."""
    return LinearPredictors.of(fit) or Curves.of(fit) or Distributions.of(fit)
