"""Polynomials that are orthonormal over weighted points, learned a block at a time."""

from dataclasses import dataclass

import numpy as np

from hooke.numeric.arrays import Array


def recurrence(points: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """Lanczos's alpha and beta: beta[k] p[k+1] = (x - alpha[k]) p[k] - beta[k-1] p[k-1].

    There are `size` alphas, or as many as there are distinct points, and one beta fewer.
    """
    vectors = np.empty((size, len(points)))
    vectors[0] = np.sqrt(weights / weights.sum())
    alpha: list[float] = []
    beta: list[float] = []
    for k in range(size):
        following = points * vectors[k]
        alpha.append(vectors[k] @ following)
        if k == size - 1:
            break
        before = float(np.linalg.norm(following))
        for _ in range(2):  # twice is enough to keep them orthogonal (Kahan)
            following -= (vectors[: k + 1] @ following) @ vectors[: k + 1]
        length = float(np.linalg.norm(following))
        if length <= 1e-11 * max([before, *beta]):
            break
        beta.append(length)
        vectors[k + 1] = following / length
    return np.array(alpha), np.array(beta)


@dataclass(frozen=True)
class GaussRule:
    """At most `size` weighted points with the data's moments up to order 2 size - 1.

    Points are measured from `origin`, so that a large offset costs no digits.
    """

    origin: float
    points: Array
    weights: Array
    size: int

    @classmethod
    def of(cls, values: Array, weights: Array, size: int, origin: float = 0.0) -> "GaussRule":
        middle = float(values.mean())
        alpha, beta = recurrence(values - middle, weights, size)
        points, vectors = np.linalg.eigh(np.diag(alpha) + np.diag(beta, -1))
        moved = origin + middle
        return cls(
            moved, points + (middle - (moved - origin)), weights.sum() * vectors[0] ** 2, size
        )

    def __add__(self, other: "GaussRule") -> "GaussRule":
        points = np.concatenate([self.points, other.points + (other.origin - self.origin)])
        weights = np.concatenate([self.weights, other.weights])
        return GaussRule.of(points, weights, self.size, self.origin)


def orthonormal_columns(x: Array, total: float, alpha: Array, beta: Array) -> Array:
    """p[1] to p[degree] at x, each with a sum of squares of 1 over points of that total weight."""
    columns = np.zeros((len(beta) + 2, len(x)))  # p[-1] = 0 leads
    columns[1] = total**-0.5
    for k, length in enumerate(beta):
        columns[k + 2] = ((x - alpha[k]) * columns[k + 1] - beta[k - 1] * columns[k]) / length
    return columns[2:]
