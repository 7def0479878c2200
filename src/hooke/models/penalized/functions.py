"""hk.lasso, hk.ridge and hk.elastic_net."""

from collections.abc import Sequence
from typing import Any

from hooke.data.inputs import Data
from hooke.data.memory import beside
from hooke.formula.screening import Weighting
from hooke.inference.folds import FoldOption
from hooke.models.penalized.fit import ElasticNetFit
from hooke.models.penalized.recipe import ElasticNetRecipe, LassoRecipe, RidgeRecipe

Penalty = float | Sequence[float] | None


def _run(kind: type[ElasticNetRecipe], options: dict[str, Any]) -> ElasticNetFit:
    options = dict(options)
    data, progress = options.pop("data"), options.pop("progress")
    beside(data, "folds=", options["folds"])
    weighting = Weighting(**{name: options.pop(name) for name in ("weights", "freq", "cluster")})
    fit: ElasticNetFit = kind(weighting=weighting, **options).run(data, progress)
    return fit


def lasso(
    formula: str,
    data: Data,
    *,
    penalty: Penalty = None,
    family: str = "gaussian",
    event: str | None = None,
    folds: FoldOption = 10,
    rule: str = "best",
    seed: int = 0,
    weights: str | None = None,
    freq: str | None = None,
    cluster: str | None = None,
    progress: bool | None = None,
) -> ElasticNetFit:
    """Shrink coefficients, some of them to zero, as in lasso("y ~ .", "data.csv").

    It minimizes deviance / 2n + penalty × Σ|b| on standardized columns, with a free intercept.

    penalty: a number; several to choose among; or None, for a grid that the data sets.
    family: "gaussian", "binomial" or "poisson". event: the binomial outcome to model.
    folds: a count, "loo", a fraction to hold out, or a label for each row. seed: draws them.
    rule: "best" takes the least held-out error, and "one-se" the largest penalty within a
        standard error of that.
    weights, freq: columns of relative precisions, and of repeat counts.
    cluster: a column whose equal values share a fold.
    """
    return _run(LassoRecipe, locals())


def ridge(
    formula: str,
    data: Data,
    *,
    penalty: Penalty = None,
    family: str = "gaussian",
    event: str | None = None,
    folds: FoldOption = 10,
    rule: str = "best",
    seed: int = 0,
    weights: str | None = None,
    freq: str | None = None,
    cluster: str | None = None,
    progress: bool | None = None,
) -> ElasticNetFit:
    """Shrink every coefficient towards zero. The options are those of `lasso`.

    It minimizes deviance / 2n + penalty × Σb² / 2s on standardized columns, with a free intercept.
    s is the response's standard deviation for a Gaussian fit, and otherwise 1.
    """
    return _run(RidgeRecipe, locals())


def elastic_net(
    formula: str,
    data: Data,
    *,
    penalty: Penalty = None,
    mix: float = 0.5,
    family: str = "gaussian",
    event: str | None = None,
    folds: FoldOption = 10,
    rule: str = "best",
    seed: int = 0,
    weights: str | None = None,
    freq: str | None = None,
    cluster: str | None = None,
    progress: bool | None = None,
) -> ElasticNetFit:
    """Blend the penalties of `lasso` and `ridge`, which keeps correlated predictors together.

    mix: the lasso's share, from 0 to 1. The other options are those of `lasso`.
    """
    return _run(ElasticNetRecipe, locals())
