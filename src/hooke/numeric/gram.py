"""Weighted cross-products of a few dozen long columns, which BLAS does at half this speed."""

import numpy as np

from hooke.numeric.arrays import Array, Indices
from hooke.numeric.compiled import compiled

_TILE = 392  # rows at a time, so that all columns stay in a near cache; no power of two


@compiled(reorder=True)
def dense_gram(columns: Array, weights: Array) -> Array:
    """X'WX, four columns by three at a time, which just fills the vector registers."""
    width, size = columns.shape
    padded = (width + 11) // 12 * 12
    gram, tile, roots = np.zeros((padded, padded)), np.zeros((padded, _TILE)), np.empty(_TILE)
    for start in range(0, size, _TILE):
        length = min(_TILE, size - start)
        own = weights[start : start + length]
        for i in range(length):
            roots[i] = np.sqrt(own[i])
        for j in range(width):
            column, rooted = columns[j, start : start + length], tile[j]
            for i in range(length):
                rooted[i] = column[i] * roots[i]
        for j in range(0, width, 4):
            a, b, c, d = tile[j], tile[j + 1], tile[j + 2], tile[j + 3]
            for k in range(0, min(j + 4, width), 3):
                x, y, z = tile[k], tile[k + 1], tile[k + 2]
                ax = ay = az = bx = by = bz = cx = cy = cz = dx = dy = dz = 0.0
                for i in range(length):
                    ax, ay, az = ax + a[i] * x[i], ay + a[i] * y[i], az + a[i] * z[i]
                    bx, by, bz = bx + b[i] * x[i], by + b[i] * y[i], bz + b[i] * z[i]
                    cx, cy, cz = cx + c[i] * x[i], cy + c[i] * y[i], cz + c[i] * z[i]
                    dx, dy, dz = dx + d[i] * x[i], dy + d[i] * y[i], dz + d[i] * z[i]
                sums = (ax, ay, az, bx, by, bz, cx, cy, cz, dx, dy, dz)
                for i in range(12):
                    gram[j + i // 3, k + i % 3] += sums[i]
    whole = np.empty((width, width))
    for j in range(width):
        for k in range(j + 1):
            whole[j, k] = whole[k, j] = gram[j, k]
    return whole


@compiled
def code_sums(codes: Indices, size: int, columns: Array, weights: Array) -> Array:
    """(columns, size): each column's weighted sum within each code."""
    sums = np.zeros((len(columns), size))
    for j in range(len(columns)):
        for i in range(len(codes)):
            sums[j, codes[i]] += columns[j, i] * weights[i]
    return sums
