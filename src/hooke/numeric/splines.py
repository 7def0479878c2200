"""B-spline and natural cubic spline bases, with the columns that R's bs() and ns() have."""

import numpy as np

from hooke.numeric.arrays import Array


def spline_columns(x: Array, knots: Array, degree: int, natural: bool, intercept: bool) -> Array:
    """(columns, len(x)). The first and last of `knots` are the boundary."""
    from scipy.interpolate import BSpline

    low, high = knots[0], knots[-1]
    padded = np.concatenate([[low] * degree, knots, [high] * degree])
    combos = np.eye(len(padded) - degree - 1)[:, 0 if intercept else 1 :]
    if not natural:
        return np.asarray(BSpline(padded, combos, degree)(x).T)
    # Keep the combinations with no curvature at the boundary, and continue them as lines.
    curvature = BSpline(padded, combos, degree)([low, high], nu=2)
    spline = BSpline(padded, combos @ np.linalg.qr(curvature.T, mode="complete").Q[:, 2:], degree)
    inside = np.clip(x, low, high)
    columns = spline(inside)
    beyond = np.flatnonzero(inside != x)
    columns[beyond] += spline(inside[beyond], nu=1) * (x - inside)[beyond, None]
    return np.asarray(columns.T)


def repeated_quantiles(values: Array, counts: Array | None, shares: Array) -> Array:
    """The usual (type 7) quantiles of values that each stand `counts` times."""
    if counts is None:
        return np.asarray(np.quantile(values, shares))
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    ranks = shares * (ends[-1] - 1)
    below, above = (
        values[order[np.searchsorted(ends, rank + 0.5).clip(max=len(ends) - 1)]]
        for rank in (np.floor(ranks), np.ceil(ranks))
    )
    return np.asarray(below + (ranks % 1) * (above - below))
