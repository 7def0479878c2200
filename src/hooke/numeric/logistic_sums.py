"""The logistic deviance of many linear predictors at once.

Calls to exp and log would keep the loop from vectorizing, so both are series, good to 1e-14.
"""

import math

import numpy as np

from hooke.numeric.arrays import Array, Indices
from hooke.numeric.compiled import compiled

_FAR = 64.0  # odds beyond exp(64) count as that
_EXP = np.array([1 / math.factorial(k) for k in range(14, -1, -1)])
_ATANH = 1 / np.arange(31, 0, -2)


@compiled(reorder=True)
def logistic_sums(
    etas: Array, y: Array, weights: Array, parts: Indices, folds: Indices
) -> tuple[Array, Array]:
    """For each row of `etas`, the deviance of the rows outside its fold, and of those within.

    y is 0 or 1. `etas` is overwritten by the weighted residuals, which are zero within the fold.
    """
    training, held_out = np.empty(len(folds)), np.empty(len(folds))
    odds, logs = np.empty(len(y)), np.empty(len(y))
    for at in range(len(folds)):
        eta, fold = etas[at], folds[at]
        for i in range(len(y)):  # the lesser odds, as exp(-|η| / 128)^128
            small, series = min(abs(eta[i]), _FAR) / -128, 0.0
            for k in range(15):
                series = series * small + _EXP[k]
            odds[i] = series
        for i in range(len(y)):
            power = odds[i]
            for _ in range(7):
                power *= power
            odds[i], logs[i] = power, power / (2 + power)
        for i in range(len(y)):  # log(1 + odds) = 2 atanh(odds / (2 + odds))
            square, series = logs[i] * logs[i], 0.0
            for k in range(16):
                series = series * square + _ATANH[k]
            logs[i] *= 2 * series
        outside, within = 0.0, 0.0
        for i in range(len(y)):
            above, held = np.float64(eta[i] > 0), weights[i] * np.float64(parts[i] == fold)
            miss, own = y[i] - above, weights[i] - held
            half = logs[i] - miss * eta[i]
            outside += own * half
            within += held * half
            eta[i] = own * (miss + (2 * above - 1) * odds[i] / (1 + odds[i]))
        training[at], held_out[at] = 2 * outside, 2 * within
    return training, held_out
