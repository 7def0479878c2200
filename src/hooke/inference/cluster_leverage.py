"""How unevenly clusters inform a fit, and what that does to their sandwich.

In whitened coordinates a cluster's cross-products H sum to I over the clusters. Its residuals are
too small by the factor I - H, which CR2 undoes (Bell and McCaffrey, 2002).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hooke.data.groups import group_codes
from hooke.formula.design import Rows
from hooke.inference.sandwich import SATURATED, Linearization
from hooke.lazy import lazy
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.matrix import product_of

_SLIGHT = 0.03  # a cluster's leverage that widens no interval by more than about 5%
_MOST_CLUSTERS, _MOST_CELLS, _MOST_FLOPS = 500, 2e6, 4e8


@dataclass(frozen=True, eq=False)
class ClusterLeverage:
    """The eigensystem of H for some clusters. The others are taken to be alike."""

    groups: int
    places: Indices  # those clusters, among all in sorted order
    values: Array  # (clusters, rank)
    vectors: Array  # (clusters, rank, rank), in columns

    @classmethod
    def of(
        cls, model: Linearization, column: str, keys: NDArray[Any], totals: Array, exact: bool
    ) -> "ClusterLeverage":
        """`totals` are the traces of H. With `exact`, even slight ones are worked out."""
        rank = model.basis.rank
        most = int(min(_MOST_CLUSTERS, _MOST_CELLS / rank**2, _MOST_FLOPS / rank**3))
        places = np.arange(len(keys) if exact or totals.max() > _SLIGHT else 0)
        if len(places) > most:
            places = np.flatnonzero(totals > np.median(totals) + _SLIGHT)
            places = np.sort(places[np.argsort(-totals[places], kind="stable")[:most]])
        grams = _grams(model, column, keys[places]) if len(places) else np.empty((0, rank, rank))
        values, vectors = np.linalg.eigh(grams)
        return cls(len(keys), places, values.clip(0.0, 1.0), vectors)

    @lazy
    def _seen(self) -> Array:
        """The eigenvalues, less those of directions that one cluster fits exactly."""
        return np.where(1 - self.values < SATURATED, 0.0, self.values)

    def _summed(self, values: Array) -> Array:
        """The sum over clusters of the matrices with these eigenvalues."""
        return np.tensordot(self.vectors * values[:, None], self.vectors, ([0, 2], [0, 2]))

    @lazy
    def _rest(self) -> Array:
        """The information that is in none of the seen directions, and is spread evenly."""
        return np.eye(self.values.shape[1]) - self._summed(self._seen)

    @property
    def _rest_df(self) -> int:
        others = self.groups - len(self.places)
        return (others if others > 1 else self.groups) - 1

    def saturated(self) -> Array:
        """Orthonormal directions that only one cluster informs."""
        return np.asarray(self.vectors.transpose(0, 2, 1)[self._seen != self.values].T)

    def restored(self, scores: Array) -> Array:
        """(I - H)^-½ times each of these clusters' whitened scores."""
        along = np.einsum("gk,gkj->gj", scores, self.vectors) / np.sqrt(1 - self._seen)
        return np.asarray(np.einsum("gj,gkj->gk", along, self.vectors))

    def expectation(self) -> Array:
        """Of the plain sum of squared scores, if the noise were even and independent."""
        lost = self._summed(self._seen**2) + self._rest / (self._rest_df + 1)
        return np.asarray(np.eye(len(lost)) - lost)

    def df(self, directions: Array) -> Array:
        """Satterthwaite's degrees of freedom for CR2, along each column of length 1."""
        along, h = self.vectors.transpose(0, 2, 1) @ directions, self._seen[..., None]
        own = np.sum(along**2 * (h / (1 - h)), axis=1)
        fitted = (self.vectors @ (along * (h / np.sqrt(1 - h)))).transpose(2, 0, 1)
        # The variance is a quadratic form whose matrix is diag(own) - fitted fitted'.
        squares = np.sum(own * (own - 2 * np.sum(fitted**2, axis=2).T), axis=0)
        squares += np.sum((fitted.transpose(0, 2, 1) @ fitted) ** 2, axis=(1, 2))
        squares += np.sum(directions * (self._rest @ directions), axis=0) ** 2 / self._rest_df
        return np.asarray(1 / squares.clip(1 / (self.groups - 1), 1.0))

    def hotelling_df(self, directions: Array) -> float:
        """η that matches the total variance of the sandwich's entries along these directions."""
        along, h = self.vectors.transpose(0, 2, 1) @ directions, self._seen[..., None]
        plain, raised = (along.transpose(0, 2, 1) @ (along * w) for w in (h, h / (1 - h)))
        rest, q = directions.T @ self._rest @ directions, directions.shape[1]
        total = np.sum(plain * raised) + np.einsum("gii,gjj->", plain, raised)
        total += (np.sum(rest**2) + rest.trace() ** 2) / self._rest_df
        return float(min(q * (q + 1) / total, self.groups - 1))

    def roughness(self) -> Array:
        """See `Covariance.roughness`."""
        largest = self._seen.max(axis=1, keepdims=True)
        return self._summed(self._seen * largest / (1 - largest)) + self._rest / self._rest_df


def _grams(model: Linearization, column: str, chosen: NDArray[Any]) -> Array:
    """H for each of the sorted keys."""
    basis = model.basis

    def work(rows: Rows) -> Array:
        local = model.linearize(rows)
        codes, keys = group_codes(rows.block.columns[column])
        wanted = np.isin(keys, chosen)
        order = np.flatnonzero(wanted[codes])
        order = order[np.argsort(codes[order], kind="stable")]
        x, weights = basis.steady(local.x[order]), product_of(local.weights, rows.counts)
        ends = np.cumsum(np.bincount(codes)[wanted]).tolist()
        grams = np.zeros((len(chosen), x.width, x.width))
        places = np.searchsorted(chosen, keys[wanted])
        for place, start, end in zip(places, [0, *ends], ends, strict=False):
            grams[place] = x[start:end].gram(None if weights is None else weights[order[start:end]])
        return grams

    return basis.whitened(model.data.reduce(work, width=basis.width))
