"""The noise floor: the part of the mean squared error that no model of the predictors removes."""

import math

import numpy as np

from hooke import text
from hooke.errors import DataError
from hooke.formula.design import Design, is_pair
from hooke.formula.model_data import ModelData
from hooke.formula.terms import Terms
from hooke.formula.tree import name
from hooke.inference.estimate import Estimate
from hooke.models.local.base import Sample
from hooke.models.local.knn import Neighbours
from hooke.numeric import random
from hooke.numeric.arrays import Array, Indices
from hooke.resampling.validation.baseline import has_classes

_MOST_ROWS, _MOST_COLUMNS = 20_000, 200
_LEAST_ROWS, _NEIGHBOURS = 20, 5


def noise_floor(data: ModelData, predictors: tuple[str, ...], level: float) -> Estimate | None:
    """From replicates if most rows have one, else from near neighbours; None if neither serves.

    Large data is thinned at random first.
    """
    design, share = data.design, _MOST_ROWS / data.tally.n_rows
    response = design.terms.response
    if has_classes(design) or response is None or is_pair(response):
        return None
    if not 0 < len(predictors) <= _MOST_COLUMNS:
        return None
    key, source = random.stream(0, "noise"), data.source
    if share < 1:
        source = source.amended(
            lambda b: b.recounted(1.0 * (random.uniform(key, b.numbers) < share))
        )
    terms = Terms(response, tuple(map(name, predictors)), tuple(zip(range(len(predictors)))), True)
    try:
        own = ModelData.learn(terms, source, design.weighting)
    except DataError:  # a column that only the fits' own formulas can make sense of
        return None
    if len(own.design.names) > _MOST_COLUMNS:
        return None
    pieces = list(own.map(lambda rows: Sample.of(own.design, rows)))
    found = _estimate(own.design, Sample.joined(pieces))
    if found is None:
        return None
    value, se, df, method = found
    estimate = Estimate.wald("noise floor", max(value, 0.0), se, df, level, method)
    return Estimate(
        estimate.name,
        estimate.value,
        se,
        max(estimate.low, 0.0),
        estimate.high,
        level=level,
        method=method,
    )


def _estimate(design: Design, sample: Sample) -> tuple[float, float, float, str] | None:
    near = Neighbours(design, sample)
    n, site_of = sample.counts.sum(), near.around.site_of
    df = n - len(near.around.totals)
    # Both estimate the variance at a precision of 1; the mse is that over the mean precision.
    scale = n / sample.weights.sum()
    if df >= max(n / 4, 3):
        value, se = _pure_error(sample, site_of, df)
        return (
            value * scale,
            se * scale,
            df,
            f"From replicates, on {text.count(df)} degrees of freedom.",
        )
    if len(near.around.totals) < _LEAST_ROWS + near.around.points.shape[1]:
        return None
    far = near.are_far()
    values = _neighbour_differences(near, extrapolate=not far) * scale
    # A row's differences are shared with its neighbours', which about doubles the mean's variance.
    se = float(values.std(ddof=1) * math.sqrt(2 / len(values)))
    method = "From differences between near neighbours."
    if far:
        method = "An upper bound: with so many predictors, neighbouring rows are far apart."
    return float(values.mean()), se, len(values) / 2, method


def _pure_error(sample: Sample, site_of: Indices, df: float) -> tuple[float, float]:
    y, weights = sample.y - sample.y.mean(), sample.weights
    means = np.bincount(site_of, weights * y) / np.bincount(site_of, weights)
    squares, counts = weights / sample.counts * (y - means[site_of]) ** 2, sample.counts
    value = float(squares @ counts / df)
    expected = value * (1 - 1 / np.bincount(site_of, counts)[site_of])
    observed = math.sqrt((squares - expected) ** 2 @ counts) / df  # for tails heavier than normal
    return value, max(value * math.sqrt(2 / df), observed)


def _neighbour_differences(near: Neighbours, extrapolate: bool) -> Array:
    """For each row, half its squared difference from its neighbours, taken to a distance of zero.

    That is the gamma test (Evans and Jones, 2002), here on what a linear fit leaves.
    """
    from hooke.numeric.neighbours import Search

    sample, points = near.sample, near.around.points
    size, precision = len(points), sample.weights / sample.counts
    columns = np.column_stack([np.ones(size), points]) * np.sqrt(precision)[:, None]
    y = (sample.y - sample.y.mean()) * np.sqrt(precision)
    coef, _, rank, _ = np.linalg.lstsq(columns, y)
    residuals = (y - columns @ coef) / np.sqrt(precision)
    distances, found = Search(points).nearest(points, _NEIGHBOURS + 1)
    others = np.argsort(found == np.arange(size)[:, None], axis=1, kind="stable")[:, :-1]
    distances, found = (np.take_along_axis(a, others, axis=1) for a in (distances, found))
    # The fit takes the linear part of a difference's noise, by its leverage.
    q = np.linalg.svd(columns, full_matrices=False)[0][:, :rank] / np.sqrt(precision)[:, None]
    taken = np.column_stack([np.sum((q - q[other]) ** 2, axis=1) for other in found.T])
    variances = 1 / precision[:, None] + 1 / precision[found]
    halves = (residuals[:, None] - residuals[found]) ** 2 / (variances - taken).clip(variances / 10)
    reach = np.mean(distances**2, axis=0)
    if not extrapolate or reach.std() <= 1e-3 * reach.mean():
        return np.asarray(halves[:, 0])
    return np.asarray(halves @ np.linalg.pinv(np.vander(reach / reach[-1], 2))[1])
