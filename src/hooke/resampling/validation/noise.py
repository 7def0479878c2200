"""The noise floor: the part of the mean squared error that no model of the predictors removes."""

import math
from dataclasses import replace

import numpy as np

from hooke import text
from hooke.errors import DataError
from hooke.formula.design import Design, is_pair
from hooke.formula.model_data import ModelData
from hooke.formula.terms import Terms
from hooke.formula.tree import name
from hooke.inference.estimate import Estimate, critical_value
from hooke.models.local.base import Sample
from hooke.models.local.knn import Neighbours
from hooke.numeric import random
from hooke.numeric.arrays import Array, Indices

_MOST_ROWS, _MOST_COLUMNS = 20_000, 200
_MOST_FAR_ROWS = 1_000  # enough to place what is only an upper bound
_LEAST_ROWS, _NEIGHBOURS = 20, 5
_FAR = 0.2  # with neighbours this share of a typical distance apart, signal passes for noise


def noise_floor(
    data: ModelData, predictors: tuple[str, ...], level: float, least: float
) -> Estimate | None:
    """From replicates if many rows have one, else from near neighbours; None if neither serves.

    `least` is the best mse that a model reached. Large data is thinned at random first.
    """
    design, share = data.design, _MOST_ROWS / data.tally.n_rows
    response = design.terms.response
    if response is None or is_pair(response):
        return None
    if not 0 < len(predictors) <= _MOST_COLUMNS:
        return None
    key, source = random.stream(0, "noise"), data.source
    if share < 1:
        source = source.amended(
            lambda b: b.recounted(np.where(random.uniform(key, b.numbers) < share, 1.0, 0.0))
        )
    terms = Terms(response, tuple(map(name, predictors)), tuple(zip(range(len(predictors)))), True)
    try:
        own = ModelData.learn(terms, source, design.weighting)
    except DataError:  # a column that only the fits' own formulas can make sense of
        return None
    if len(own.design.names) > _MOST_COLUMNS:
        return None
    pieces = list(own.map(lambda rows: Sample.of(own.design, rows)))
    return _estimate(own.design, Sample.joined(pieces), level, least)


def _estimate(design: Design, sample: Sample, level: float, least: float) -> Estimate | None:
    near = Neighbours(design, sample)
    n, sites, dimensions = sample.counts.sum(), len(near.around.totals), near.around.points.shape[1]
    # Both estimate the variance at a precision of 1; the mse is that over the mean precision.
    scale, df = n / sample.weights.sum(), n - sites
    if df >= max(n / 4, 3):
        value, se = _pure_error(sample, near.around.site_of, df)
        method = f"From replicates, on {text.count(df)} degrees of freedom."
        return _bounded(value * scale, se * scale, df, level, method)
    if sites < _LEAST_ROWS + dimensions:
        return None
    far = dimensions > 2 and near.remoteness() > _FAR
    values = _neighbour_differences(near, extrapolate=not far) * scale
    # A row's differences are shared with its neighbours', which about doubles the mean's variance.
    se = float(values.std(ddof=1) * math.sqrt(2 / len(values)))
    method = "From differences between near neighbours."
    found = _bounded(float(values.mean()), se, len(values) / 2, level, method)
    if not far:
        return found
    method = "That is only an upper bound: with so many predictors, no rows are near each other."
    return replace(found, value=min(found.value, least), se=math.nan, low=0.0, method=method)


def _bounded(value: float, se: float, df: float, level: float, method: str) -> Estimate:
    value, margin = max(value, 0.0), float(critical_value(level, df)) * se
    bounds = max(value - margin, 0.0), value + margin
    return Estimate("noise floor", value, se, *bounds, level=level, method=method)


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
    some = np.arange(0, size, 1 if extrapolate else max(size // _MOST_FAR_ROWS, 1))
    distances, found = Search(points).nearest(points[some], _NEIGHBOURS + 1)
    others = np.argsort(found == some[:, None], axis=1, kind="stable")[:, :-1]
    distances = np.take_along_axis(distances, others, axis=1)
    found = np.take_along_axis(found, others, axis=1)
    # The fit takes the linear part of a difference's noise, by its leverage.
    q = np.linalg.svd(columns, full_matrices=False)[0][:, :rank] / np.sqrt(precision)[:, None]
    taken = np.column_stack([np.sum((q[some] - q[other]) ** 2, axis=1) for other in found.T])
    variances = 1 / precision[some, None] + 1 / precision[found]
    halves = (residuals[some, None] - residuals[found]) ** 2 / (variances - taken).clip(
        variances / 10
    )
    reach = np.mean(distances**2, axis=0)
    if not extrapolate or reach.std() <= 1e-3 * reach.mean():
        return np.asarray(halves[:, 0])
    return np.asarray(halves @ np.linalg.pinv(np.vander(reach / reach[-1], 2))[1])
