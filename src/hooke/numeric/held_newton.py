"""A logistic or Poisson penalty path of rows that are held in memory.

Where the rows are few, a pass costs less than the bookkeeping that `many_newtons` does to share it.
So this is proximal Newton's method in one compiled loop. It starts each penalty on the line through
the last two solutions, and takes the Hessian of only the columns that are nonzero or nearly so.
"""

import numpy as np
import scipy.linalg  # noqa: F401 - the loop's BLAS, which must be loaded for the pool to limit it

from hooke.numeric.active_set import inner, penalty_of, solve_path, subtract
from hooke.numeric.arrays import Array
from hooke.numeric.compiled import compiled

_MOST_STEPS = 300
_SLOW = 0.02  # a decrement above this share of the last calls for a new Hessian
_NEAR = 0.97  # a column whose slope is this share of the penalty may be about to enter


@compiled(reorder=True)
def _measure(x: Array, known: Array, logistic: bool, coef: Array, found: Array) -> float:
    """Half the mean deviance. `found` gets each row's score and the root of its weight."""
    y, shares, eta, loss = known[0], known[1], found[0], 0.0
    for i in range(len(y)):
        eta[i] = known[2, i]
    for j in range(len(coef)):
        if coef[j] != 0:
            subtract(eta, -coef[j], x[j])
    for i in range(len(y)):
        if logistic:
            odds, above = np.exp(-abs(eta[i])), np.float64(eta[i] > 0)
            rarer, miss = odds / (1 + odds), y[i] - above
            loss += shares[i] * (np.log1p(odds) - miss * eta[i])
            score, weight = miss + (2 * above - 1) * rarer, rarer * (1 - rarer)
        else:
            weight = np.exp(eta[i])
            score = y[i] - weight
            loss += shares[i] * (y[i] * (known[3, i] - eta[i]) - score)
        found[0, i], found[1, i] = shares[i] * score, np.sqrt(shares[i] * weight)
    return loss


@compiled
def follow_path(
    x: Array,
    known: Array,
    logistic: bool,
    scales: Array,
    l1s: Array,
    l2s: Array,
    negligible: float,
    share: float,
    rounding: float,
    coefs: Array,
) -> bool:
    """Fill `coefs` as `solve_path` does, and return whether every minimum was reached.

    x: (columns, rows). known: the rows' responses, shares, offsets and the responses' logarithms.
    negligible, share, rounding: as in `many_newtons.Goal`.
    """
    width, n = x.shape
    work, found, scaled = np.empty((7, width)), np.empty((2, n)), np.empty((width, n))
    coef, trial, slope, inside = work[0], work[1], work[2], work[3]
    among, size, hessian, loss = np.empty(width, np.intp), np.intp(0), scaled, np.inf
    for j in range(width):
        coef[j], inside[j] = coefs[0, j], 0.0
    for at in range(len(l1s)):
        l1, l2 = l1s[at], l2s[at]
        for j in range(width):
            ahead = 2 * coef[j] - coefs[at - 2, j] if at > 1 else coef[j]
            trial[j] = ahead if ahead * coef[j] > 0 or l1 * scales[j] == 0 else 0.0
        height, last, fresh = loss + penalty_of(coef, scales, l1, l2), np.inf, True
        for taken in range(_MOST_STEPS + 1):
            for _ in range(60 if taken else 2):
                loss = _measure(x, known, logistic, trial, found)
                lower = loss + penalty_of(trial, scales, l1, l2)
                if lower <= height + rounding:
                    break
                fresh = True
                for j in range(width):
                    trial[j] = (trial[j] + coef[j]) / 2 if taken else coef[j]
            if taken == _MOST_STEPS or not lower < np.inf:
                return False
            height = lower
            for j in range(width):
                coef[j], slope[j] = trial[j], inner(x[j], found[0])
                fresh |= inside[j] == 0 and abs(slope[j]) > l1 * scales[j]
            if fresh:
                size = np.intp(0)
                for j in range(width):
                    inside[j] = coef[j] != 0 or abs(slope[j]) >= _NEAR * l1 * scales[j]
                    if inside[j]:
                        for i in range(n):
                            scaled[size, i] = x[j, i] * found[1, i]
                        among[size] = j
                        size += 1
                hessian = np.dot(scaled[:size], scaled[:size].T)
            own, linear, step = work[4, :size], work[5, :size], work[6, :size]
            target = np.empty((1, size))
            for k in range(size):
                own[k], target[0, k] = scales[among[k]], coef[among[k]]
            for k in range(size):
                linear[k] = slope[among[k]] + inner(hessian[k], target[0])
            solve_path(hessian, linear, own, l1s[at : at + 1], l2s[at : at + 1], target)
            for k in range(size):
                trial[among[k]], step[k] = target[0, k], target[0, k] - coef[among[k]]
            decrement = 2 * penalty_of(step, own, 0.0, l2)
            for k in range(size):
                decrement += step[k] * inner(hessian[k], step)
            if decrement <= max(negligible, share * loss):
                break
            fresh, last = decrement > _SLOW * last, decrement
        for j in range(width):
            coefs[at, j] = coef[j] = trial[j]
    return True
