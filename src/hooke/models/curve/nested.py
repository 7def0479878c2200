"""F tests of nested curves."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from hooke.data.inputs import Table
from hooke.data.source import Source
from hooke.errors import FitError
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.inference.estimate import f_test_p
from hooke.inference.hypotheses import beyond
from hooke.inference.joint import about_joint_tests, joint_tests
from hooke.inference.nesting import not_nested
from hooke.models.curve.optimum import Finder
from hooke.models.curve.problem import Problem
from hooke.numeric.arrays import Array

if TYPE_CHECKING:
    from hooke.models.curve.fit import CurveFit


def test_nested(chain: Sequence["CurveFit"], source: Source) -> tuple[Table, list[str]]:
    """Each fit against the one before it, on the covariance of the last."""
    last, pairs = chain[-1], list(pairwise(chain))
    irregular = [large.formula for small, large in pairs if not _is_regular(small, large, source)]
    df = np.array([large.basis.rank - small.basis.rank for small, large in pairs])
    squares = np.array([max(small.rss - large.rss, 0.0) for small, large in pairs])
    with np.errstate(all="ignore"):
        statistic, mean = squares / df / last.dispersion, squares / df
    notes = ["The statistic is F, from the fall in the sum of squares."]
    p = f_test_p(statistic, df, last.covariance.df.min())
    if last.covariance.meat_root is not None:
        places = [_tangent(fit, last, source) for fit in chain]
        hypotheses = [beyond(a[0], b[0]) for a, b in pairwise(places)]
        thetas = [theta for _, theta in places[:-1]]
        statistic, p = joint_tests(last, hypotheses, thetas, last.covariance.df.min())
        notes = [about_joint_tests(last)]
    notes += [
        f"{formula} gives the smaller curve only on a bound, or where a parameter has no effect. "
        "F then does not follow its usual distribution, so p is only a rough guide."
        for formula in irregular
    ]
    return {
        "df_residual": [round(fit.df_residual) for fit in chain[1:]],
        "rss": [fit.rss for fit in chain[1:]],
        "df": df,
        "sum_sq": squares,
        "mean_sq": mean,
        "statistic": statistic,
        "p_value": p,
    }, notes


def _is_regular(small: "CurveFit", large: "CurveFit", source: Source) -> bool:
    """Fit the large curve to the small one's fitted values. Raises unless it matches them."""
    columns = (*small.design.columns, *large.design.columns)
    block = source.sample(list(dict.fromkeys(columns)))
    rows = large.design.encode(block)
    fitted = small.predict_rows(small.design.encode(rows.block))
    low, high = large.recipe.limits(large.parameters)
    known = dict(zip(small.parameters, small.values, strict=True)) | dict(small.recipe.fixed)
    start = np.array([known.get(w, v) for w, v in zip(large.parameters, large.values, strict=True)])
    start[[w not in known for w in large.parameters] & large.law.linear] = 0.0
    with np.errstate(all="ignore"):
        points = large.law.points(large.design, rows)._replace(y=fitted)
        finder = Finder(Problem(large.law, low, high, points))
        limit = 1e-12 * np.sum(points.weighted(fitted - fitted.mean()) ** 2)
        for attempt in (finder.again, lambda start: finder.find(start * np.nan)):
            try:
                outcome, basis, _ = attempt(start)
            except FitError:
                continue
            if basis is not None and (outcome.exact or outcome.point.rss <= limit):
                values, norms = outcome.point.values, outcome.point.norms[:-1]
                room = np.minimum(values - low, high - values) * norms
                effects = np.abs(np.where(large.law.linear, np.inf, large.values)) * norms
                faint = min(room.min(), effects[large.values != 0].min(initial=np.inf)) ** 2
                return bool(basis.rank >= large.basis.rank and faint > limit)
    raise not_nested(small, large)


def _tangent(fit: "CurveFit", last: "CurveFit", source: Source) -> tuple[Array, Array]:
    """In the last fit's whitened coordinates: this fit's directions, and the way to the last."""

    def work(rows: Rows) -> Array:
        own = fit.design.encode(rows.block)
        gap = last.predict_rows(rows) - fit.predict_rows(own)
        columns = np.vstack([fit.gradient(own).times(fit.basis.root), gap])
        whitened = last.gradient(rows).times(last.basis.root)
        return np.asarray(
            np.dot(whitened, (columns if rows.weights is None else columns * rows.weights).T)
        )

    products = ModelData(last.design, source).reduce(work)
    return np.linalg.qr(products[:, :-1]).Q, products[:, -1]
