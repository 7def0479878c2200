"""Many refits at once, for the models that allow it. Tests hold each equal to the plain loop."""

from hooke.inference.fit import Fit
from hooke.resampling.bootstrap.batched.base import Batched
from hooke.resampling.bootstrap.batched.curves import Curves
from hooke.resampling.bootstrap.batched.distributions import Distributions
from hooke.resampling.bootstrap.batched.linear import LinearPredictors


def batched_for(fit: Fit, gathered: bool) -> Batched | None:
    """None for a fit that must be refitted one resample at a time.

    `gathered` says that its rows are held as one block.
    """
    return LinearPredictors.of(fit, gathered) or Curves.of(fit) or Distributions.of(fit)
