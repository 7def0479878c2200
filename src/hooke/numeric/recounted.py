"""Compiled sums, order statistics and solves for many recountings of the same rows."""

import numpy as np

from hooke.numeric.arrays import Array, Mask
from hooke.numeric.compiled import compiled

Counts = np.ndarray  # (resamples, rows), in bytes where they fit


@compiled(reorder=True)
def weighted_sums(counts: Counts, columns: Array, out: Array) -> None:
    """counts @ columns.T, without first widening the counts."""
    for resample in range(len(counts)):
        weights = counts[resample]
        for index in range(len(columns)):
            column, total = columns[index], 0.0
            for row in range(len(column)):
                total += weights[row] * column[row]
            out[resample, index] = total


@compiled
def totals(counts: Counts, out: Array) -> None:
    for resample in range(len(counts)):
        weights, total = counts[resample], np.uint32(0)
        for row in range(len(weights)):
            total = np.uint32(total + np.uint32(weights[row]))  # narrow, so that it vectorizes well
        out[resample] = total


@compiled
def window_means(
    counts: Counts, order: np.ndarray, ordered: Array, starts: Array, ends: Array, out: Array
) -> None:
    """The mean of each sorted resample between two positions, which need not be whole.

    Value k of a sorted resample occupies the positions from k to k + 1.
    """
    for resample in range(len(counts)):
        weights, start, end = counts[resample], starts[resample], ends[resample]
        if not 0 <= start < end:
            out[resample] = np.nan
            continue
        place, passed, skip = 0, 0, int(start)
        while place + 16 <= len(order):
            stride = passed
            for step in range(16):
                stride += int(weights[order[np.uint64(place + step)]])
            if stride > skip:
                break
            place, passed = place + 16, stride
        while place < len(order) - 1 and passed + int(weights[order[place]]) <= skip:
            passed += int(weights[order[place]])
            place += 1
        first, excess, position = ordered[min(place, len(order) - 1)], 0.0, start
        while place < len(order) and position < end:
            passed += int(weights[order[place]])
            reached = min(float(passed), end)
            excess += (reached - position) * (ordered[place] - first)
            place, position = place + 1, reached
        out[resample] = first + excess / (end - start)


@compiled(reorder=True)
def solve_packed(grams: Array, steps: Array, least: float, solved: Mask) -> None:
    """Overwrite each row of `steps` with G⁻¹ times it, for G's lower triangle packed by rows.

    Cholesky's method gives up, and `solved` is false, at a pivot below `least`.
    """
    size = steps.shape[1]
    factor = np.empty((size, size))
    for index in range(len(steps)):
        gram, step, at = grams[index], steps[index], 0
        solved[index] = True
        for i in range(size):
            for j in range(i + 1):
                rest = gram[at]
                at += 1
                for k in range(j):
                    rest -= factor[i, k] * factor[j, k]
                if j == i and not rest > least:
                    solved[index] = False
                factor[i, j] = rest / factor[j, j] if j < i else np.sqrt(rest)
            for k in range(i):
                step[i] -= factor[i, k] * step[k]
            step[i] /= factor[i, i]
        for i in range(size - 1, -1, -1):
            step[i] /= factor[i, i]
            for k in range(i):
                step[k] -= factor[i, k] * step[i]


@compiled
def sums_by_label(labels: np.ndarray, values: Array, out: Array) -> None:
    """Add each value to its label's sum, for each row of labels."""
    for arrangement in range(len(labels)):
        for row in range(len(values)):
            out[arrangement, labels[arrangement, row]] += values[row]
