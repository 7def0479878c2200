"""Many small least-squares problems in one compiled loop, by modified Gram-Schmidt."""

import numpy as np

from hooke.numeric.arrays import Array, Indices
from hooke.numeric.compiled import compiled

# A fit's relative error is about eps times its columns' cancellation.
_MOST_CANCELLATION, _MOST_IN_RESPONSE = 1e3, 1e4
_LEAST_VARIATION = 1e-8  # beside a column's size; less may be only rounding
_MOST_LEVERAGE = 0.9999
MEASURES = ("rss", "tss", "spread", "trend", "trend_df", "outward", "outward_squares")


@compiled(reorder=True)
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def _take_away(a: Array, amount: float, b: Array) -> None:
    for i in range(len(a)):
        a[i] -= amount * b[i]


@compiled
def _factor(q: Array, n: int, intercept: bool, r: Array, norms: Array) -> bool:
    """Make all rows of q but the last orthonormal, and that their residual. False if unsound.

    `norms` gets each row's length, about its mean if there is an intercept.
    """
    p = len(q) - 1
    for j in range(p + 1):
        column = q[j, :n]
        size = norms[j] = np.sqrt(_dot(column, column))
        for k in range(j):
            r[k, j] = 0.0
            for _ in range(2 if k == 0 else 1):  # a mean may dwarf the rest
                amount = _dot(q[k, :n], column)
                _take_away(column, amount, q[k, :n])
                r[k, j] += amount
            if k == 0 and intercept:
                norms[j] = np.sqrt(_dot(column, column))
        r[j, j] = np.sqrt(_dot(column, column))
        limit = _MOST_CANCELLATION if j < p else _MOST_IN_RESPONSE
        if not (r[j, j] * limit > norms[j] and r[j, j] > _LEAST_VARIATION * size):
            return False
        if j < p:
            scale = 1 / r[j, j]
            for i in range(n):
                column[i] *= scale
    return True


@compiled(reorder=True)
def _spread(q: Array, n: int, work: Array, measures: Array) -> bool:
    """The sums of squares from which inference/spread.py tests for unequal variance."""
    p = len(q) - 1
    sizes, distances = work[0, :n], work[1, :n]
    for i in range(n):
        distances[i] = 0.0
    for j in range(p):
        for i in range(n):
            distances[i] += q[j, i] * q[j, i]
    for i in range(n):
        if distances[i] > _MOST_LEVERAGE:
            return False
    for i in range(n):
        sizes[i] = abs(q[p, i]) / np.sqrt(1 - distances[i])
        distances[i] = np.sqrt(distances[i])
    ones = work[2, :n]
    _take_away(sizes, _dot(sizes, ones) / n, ones)
    _take_away(distances, _dot(distances, ones) / n, ones)
    explained, inside, overlap = 0.0, 0.0, 0.0
    for j in range(p):
        along, constant = _dot(q[j, :n], sizes), _dot(q[j, :n], ones)
        explained += along * along
        inside += constant * constant
        overlap += along * constant
    beside = n - inside > 1e-8 * n  # the constant is not among the columns
    measures[2] = _dot(sizes, sizes)
    measures[3] = explained + (overlap * overlap / (n - inside) if beside else 0.0)
    measures[4] = p if beside else p - 1
    measures[5] = max(_dot(sizes, distances), 0.0)
    measures[6] = _dot(distances, distances)
    return True


@compiled(reorder=True)
def _sandwich(q: Array, n: int, inverse: Array, power: int, variances: Array) -> bool:
    """The diagonal of White's covariance, with squared residuals over (1 - leverage)^power."""
    p = len(q) - 1
    for k in range(p):
        variances[k] = 0.0
    for i in range(n):
        leverage = 0.0
        for j in range(p):
            leverage += q[j, i] * q[j, i]
        if leverage > _MOST_LEVERAGE:
            return False
        square = q[p, i] * q[p, i]
        for _ in range(power):
            square /= 1 - leverage
        for k in range(p):
            pull = 0.0
            for j in range(k, p):
                pull += inverse[k, j] * q[j, i]
            variances[k] += pull * pull * square
    return True


@compiled
def solve_each(
    xy: Array,
    roots: Array,
    starts: Indices,
    intercept: bool,
    examine: bool,
    power: int,
    found: Array,
) -> None:
    """Regress the last row of xy on the others, within each range of columns in `starts`.

    `roots` are the square roots of the weights. A row of `found` gets the coefficients, their
    variances for a dispersion of 1, and MEASURES; it is left alone if the problem is not sound.
    Unless `power` is negative, the variances are `_sandwich`'s.
    """
    p = len(xy) - 1
    longest = 0
    for group in range(len(found)):
        longest = max(longest, starts[group + 1] - starts[group])
    q, work = np.empty((p + 1, longest)), np.ones((3, longest))
    r, inverse, norms = np.empty((p + 1, p + 1)), np.zeros((p, p)), np.empty(p + 1)
    for group in range(len(found)):
        start, n, row = starts[group], starts[group + 1] - starts[group], found[group]
        for j in range(p + 1):
            for i in range(n):
                q[j, i] = xy[j, start + i] * roots[start + i]
        if n < p + 4 or not _factor(q, n, intercept, r, norms):
            continue
        sound = True
        for j in range(p):
            inverse[j, j] = 1 / r[j, j]
            for k in range(j - 1, -1, -1):
                total = 0.0
                for m in range(k + 1, j + 1):
                    total += r[k, m] * inverse[m, j]
                inverse[k, j] = -total / r[k, k]
                if (k or not intercept) and abs(inverse[k, j]) * norms[k] > _MOST_CANCELLATION:
                    sound = False
        if not sound or (examine and not _spread(q, n, work, row[2 * p :])):
            continue
        for k in range(p):
            row[k], row[p + k] = 0.0, 0.0
            for j in range(k, p):
                row[k] += inverse[k, j] * r[j, p]
                row[p + k] += inverse[k, j] ** 2
        if power >= 0 and not _sandwich(q, n, inverse, power, row[p:]):
            continue
        row[2 * p], row[2 * p + 1] = r[p, p] ** 2, norms[p] ** 2
