"""The elastic net on a quadratic, solved exactly.

    minimize  b'Gb / 2 - c'b + Σ l1 w|b| + l2 (wb)² / 2

With the signs of b known this is a linear system. So the Cholesky factor of the nonzero columns is
kept up to date as they come and go, as in Lawson and Hanson's non-negative least squares. Unlike
coordinate descent, that is no slower on correlated columns.
"""

import numpy as np

from hooke.numeric.arrays import Array, Indices
from hooke.numeric.compiled import compiled

# Added to the factor's diagonal, so that a dependent column gives a long step, which the first
# change of sign cuts short. Steps are repeated on the true gradient, so it leaves no bias.
_JITTER = 1e-12
_TOLERANCE = 1e-12


@compiled(reorder=True)
def subtract(target: Array, factor: float, vector: Array) -> None:
    for i in range(len(target)):
        target[i] -= factor * vector[i]


@compiled(reorder=True)
def inner(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compiled(reorder=True)
def _forward(upper: Array, vector: Array, size: int) -> None:
    """Solve U'x = vector in place."""
    for i in range(size):
        vector[i] /= upper[i, i]
        subtract(vector[i + 1 : size], vector[i], upper[i, i + 1 : size])


@compiled
def _append(
    upper: Array, gram: Array, active: Indices, size: int, ridge: float, scratch: Array
) -> None:
    """Extend the factor by the column active[size]."""
    column = active[size]
    for i in range(size):
        scratch[i] = gram[column, active[i]]
    _forward(upper, scratch, size)
    left = gram[column, column] + ridge
    least = _JITTER * left
    for i in range(size):
        upper[i, size] = scratch[i]
        left -= scratch[i] * scratch[i]
    upper[size, size] = np.sqrt(max(left, 0.0) + least)


@compiled(reorder=True)
def _factor(
    upper: Array, gram: Array, active: Indices, size: int, l2: float, scales: Array
) -> None:
    """What `_append` gives for each column in turn, but four rows at a time."""
    for i in range(size):
        column, row = active[i], upper[i, i:size]
        for j in range(size - i):
            row[j] = gram[column, active[i + j]]
        row[0] += l2 * scales[column] ** 2
        least = _JITTER * row[0]
        for k in range(0, i - 3, 4):
            a, b, c, d = upper[k, i:], upper[k + 1, i:], upper[k + 2, i:], upper[k + 3, i:]
            a0, b0, c0, d0 = a[0], b[0], c[0], d[0]
            for j in range(len(row)):
                row[j] -= a0 * a[j] + b0 * b[j] + c0 * c[j] + d0 * d[j]
        for k in range(i - i % 4, i):
            subtract(row, upper[k, i], upper[k, i:])
        row[0] = max(row[0], 0.0) + least
        inverse = 1 / np.sqrt(row[0])
        for j in range(len(row)):
            row[j] *= inverse


@compiled(reorder=True)
def _remove(upper: Array, place: int, size: int, carried: Array) -> None:
    """Delete a column of the factor, and rotate it back to a triangle."""
    for i in range(place + 1):
        source = upper[i, place + 1 : size]
        for j in range(len(source)):
            carried[j] = source[j]
        target = upper[i, place : size - 1]
        for j in range(len(target)):
            target[j] = carried[j]
    for i in range(place, size - 1):
        above, below, target = carried[i - place :], upper[i + 1, i + 1 : size], upper[i, i:]
        length = np.sqrt(above[0] * above[0] + below[0] * below[0])
        cosine, sine = above[0] / length, below[0] / length
        for j in range(len(below)):
            target[j] = cosine * above[j] + sine * below[j]
            above[j] = cosine * below[j] - sine * above[j]


@compiled
def penalty_of(coef: Array, scales: Array, l1: float, l2: float) -> float:
    total = 0.0
    for j in range(len(coef)):
        if scales[j] < np.inf:
            size = abs(coef[j]) * scales[j]
            total += (l1 + l2 / 2 * size) * size
    return total


@compiled
def solve_path(
    gram: Array, linear: Array, scales: Array, l1s: Array, l2s: Array, coefs: Array
) -> bool:
    """Fill each row of `coefs` with the solution at one (l1, l2); the first holds a start.

    `scales` is w: zero leaves a coefficient free, and infinity keeps it at zero.
    Returns whether every solution was reached.
    """
    width = len(linear)
    upper = np.empty((width, width))
    work = np.zeros((7, width))
    coef, signs, gradient, slack, step, scratch, norms = (
        work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    )  # fmt: skip
    active = np.empty(width, np.intp)
    # A plain 0 would compile each helper once more, for that literal.
    size: int = np.intp(0)  # type: ignore[assignment]
    reference = 0.0
    for j in range(width):
        if scales[j] < np.inf and gram[j, j] > 0:
            norms[j] = np.sqrt(gram[j, j])
            reference = max(reference, abs(linear[j]) / norms[j])
            if coefs[0, j] != 0 or l1s[0] * scales[j] == 0:
                coef[j] = coefs[0, j]
                signs[j] = -1.0 if coef[j] < 0 else 1.0
                active[size] = j
                size += 1

    current = False  # whether `gradient` is c - Gb
    reached = True
    for at in range(len(l1s)):
        l1, l2 = l1s[at], l2s[at]
        if at == 0 or l2 != l2s[at - 1]:
            _factor(upper, gram, active, size, l2, scales)
        for _ in range(100 + 4 * width):
            if not current:
                for j in range(width):
                    gradient[j] = linear[j]
                for i in range(size):
                    subtract(gradient, coef[active[i]], gram[active[i]])
            current = True
            tolerance, worst = _TOLERANCE * reference, 0.0
            for i in range(size):
                j = active[i]
                slack[i] = gradient[j] - scales[j] * (l1 * signs[j] + l2 * scales[j] * coef[j])
                worst = max(worst, abs(slack[i]) / norms[j])
                tolerance += 2e-15 * abs(coef[j]) * norms[j]  # the gradient's rounding

            if worst <= 1e3 * tolerance:  # near enough to tell which columns should enter
                before = size
                for j in range(width):
                    if signs[j] == 0 and norms[j] > 0:
                        excess = abs(gradient[j]) - l1 * scales[j]
                        if excess > (tolerance + worst) * norms[j]:
                            signs[j] = -1.0 if gradient[j] < 0 else 1.0
                            active[size], slack[size] = j, signs[j] * excess
                            _append(upper, gram, active, size, l2 * scales[j] ** 2, scratch)
                            size += 1
                if size == before and worst <= tolerance:
                    break

            current = False
            while True:  # step as far as the signs hold, and drop what reaches zero
                for i in range(size):
                    step[i] = slack[i]
                _forward(upper, step, size)
                for i in range(size - 1, -1, -1):
                    step[i] -= inner(upper[i, i + 1 : size], step[i + 1 : size])
                    step[i] /= upper[i, i]
                reach, stop = 1.0, -1
                for i in range(size):
                    j = active[i]
                    if l1 * scales[j] > 0 and signs[j] * (coef[j] + reach * step[i]) < 0:
                        reach, stop = max(-coef[j] / step[i], 0.0), i
                for i in range(size):
                    coef[active[i]] += reach * step[i]
                    slack[i] *= 1 - reach
                if stop < 0:
                    break
                coef[active[stop]] = 0.0
                for i in range(size - 1, -1, -1):
                    j = active[i]
                    if l1 * scales[j] > 0 and coef[j] == 0 and signs[j] * step[i] < 0:
                        signs[j] = 0.0
                        _remove(upper, i, size, scratch)
                        size -= 1
                        for later in range(i, size):
                            active[later], slack[later] = active[later + 1], slack[later + 1]
        else:
            reached = False
        for j in range(width):
            coefs[at, j] = coef[j]
    return reached
