"""Nearest neighbours, and averages over them for many k from one search."""

from typing import Any

import numpy as np

from hooke.numeric.arrays import Array, Indices
from hooke.numeric.compiled import compiled

_FEW_SITES = 500
_TILE_QUERIES, _TILE_SITES, _RUN = 128, 1_024, 128
_MOST_FOUND = 4_000_000


def distinct_points(points: Array) -> tuple[Array, Indices]:
    """The different rows of `points`, and which of them each row is."""
    if not points.shape[1]:
        return points[:1], np.zeros(len(points), dtype=np.intp)
    if len(np.unique(points[:, 0])) == len(points):
        return points, np.arange(len(points))
    order = np.lexsort(points.T)
    ordered = points[order]
    fresh = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    site_of = np.empty(len(points), dtype=np.intp)
    site_of[order] = np.cumsum(fresh) - 1
    return ordered[fresh], site_of


class Search:
    """Exact nearest sites by Euclidean distance. Without `tree`, they must be standardized."""

    def __init__(self, sites: Array, tree: bool = False) -> None:
        self.sites = np.ascontiguousarray(sites)
        self.tree: Any = None
        # A tree prunes little unless the sites far outnumber 2^dimensions; BLAS is then faster.
        if tree or len(sites) > max(_FEW_SITES, 64 * 2 ** min(sites.shape[1], 40)):
            from scipy.spatial import KDTree

            self.tree = KDTree(self.sites, leafsize=24, balanced_tree=False)
        else:
            # |q - s|² = |q|² + (q, 1)·(-2s, |s|²), shrunk by more than 32-bit rounding can add.
            self.shrink = 1 - 4e-7 * (sites.shape[1] + 4)
            squares = np.einsum("ij,ij->i", sites, sites) * self.shrink - 1e-30
            self.rough = np.column_stack([-2 * sites, squares]).astype(np.float32)

    def ranks(self) -> Indices:
        """A place for each site, such that sites near in place are near in space."""
        return np.arange(len(self.sites)) if self.tree is None else np.argsort(self.tree.indices)

    def nearest(self, queries: Array, count: int) -> tuple[Array, Indices]:
        """(queries, count): distances in rising order, and the sites at them."""
        shape = len(queries), min(count, len(self.sites))
        if self.tree is not None:
            distances, found = self.tree.query(queries, shape[1])
            return distances.reshape(shape), found.reshape(shape)
        distances, found = np.full(shape, np.inf), np.zeros(shape, dtype=np.intp)
        queries = np.ascontiguousarray(queries)
        rough = np.column_stack([queries.clip(-1e30, 1e30), np.ones(shape[0])]).astype(np.float32)
        own = np.einsum("ij,ij->i", queries, queries) * self.shrink
        for start in range(0, len(queries), _TILE_QUERIES):
            some = slice(start, start + _TILE_QUERIES)
            state = queries[some], own[some], self.sites, distances[some], found[some]
            for first in range(0, len(self.sites), _TILE_SITES):
                _select(
                    np.dot(rough[some], self.rough[first : first + _TILE_SITES].T), first, *state
                )
        return np.sqrt(distances), found


@compiled
def _select(
    bounds: Any, first: int, queries: Array, own: Array, sites: Array, best: Array, found: Indices
) -> None:
    """Merge the sites from `first` on into each query's least squared distances so far.

    own + bounds is a lower bound on a squared distance, which spares working most of them out.
    """
    last, size = best.shape[1] - 1, bounds.shape[1]
    for q in range(len(queries)):
        limit = np.float32(best[q, last] - own[q])
        for start in range(0, size, _RUN):
            run, hopeful = bounds[q, start : start + _RUN], np.int32(0)
            for place in range(len(run)):
                hopeful |= np.int32(run[place] <= limit)
            for offset in range(len(run) if hopeful else 0):
                if run[offset] > limit:
                    continue
                site, square = first + start + offset, 0.0
                for j in range(sites.shape[1]):
                    square += (queries[q, j] - sites[site, j]) ** 2
                if square < best[q, last]:
                    place = last
                    while place and best[q, place - 1] > square:
                        best[q, place], found[q, place] = best[q, place - 1], found[q, place - 1]
                        place -= 1
                    best[q, place], found[q, place] = square, site
                    limit = np.float32(best[q, last] - own[q])


@compiled
def _average(
    distances: Array,
    found: Indices,
    totals: Array,
    own_site: Indices,
    own: Array,
    ks: Array,
    tolerance: float,
    means: Array,
    unsure: Any,
) -> None:
    """Walk outwards a group of tied sites at a time; the group at the k-th row shares what is left.

    `totals` has each site's count, weight and weighted responses; `own` is taken from its site.
    """
    reach, width = found.shape[1], totals.shape[1]
    inside, group = np.empty(width), np.empty(width)
    for q in range(len(found)):
        for j in range(width):
            inside[j] = 0.0
        place, next_k = 0, 0
        while next_k < len(ks) and place < reach:
            for j in range(width):
                group[j] = 0.0
            edge = distances[q, place] + tolerance
            while place < reach and distances[q, place] <= edge:
                site = found[q, place]
                mine = 1.0 if site == own_site[q] else 0.0
                for j in range(width):
                    group[j] += totals[site, j] - mine * own[q, j]
                place += 1
            # Where the rows run out, every larger k averages them all.
            while next_k < len(ks) and (ks[next_k] <= inside[0] + group[0] or place == reach):
                share = min((ks[next_k] - inside[0]) / group[0], 1.0)
                weight = inside[1] + share * group[1]
                for j in range(2, width):
                    means[next_k, j - 2, q] = (inside[j] + share * group[j]) / weight
                next_k += 1
            for j in range(width):
                inside[j] += group[j]
        unsure[q] = place == reach


class Neighbourhoods:
    """Rows gathered at their sites. `rows` holds each one's count, weight and weighted values."""

    def __init__(self, points: Array, rows: Array, tolerance: float) -> None:
        sites, self.site_of = distinct_points(points)
        self.points, self.rows, self.tolerance = points, rows, tolerance
        self.search = Search(sites)
        self.totals: Array = np.column_stack([np.bincount(self.site_of, each) for each in rows.T])

    def means(self, queries: Array, ks: Array) -> Array:
        """(ks, responses, queries): the average of each query's k nearest rows, for rising ks."""
        return self._means(queries, ks, None, self._near(queries, ks))

    def own_means(self, members: Indices, ks: Array) -> tuple[Array, Array]:
        """`means` at some of the rows themselves: with each row, and without it."""
        queries = self.points[members]
        near = self._near(queries, ks)
        return self._means(queries, ks, None, near), self._means(queries, ks, members, near)

    def _near(self, queries: Array, ks: Array) -> tuple[Array, Indices]:
        return self.search.nearest(queries, int(ks[-1]) + 2)

    def _means(
        self, queries: Array, ks: Array, members: Indices | None, near: tuple[Array, Indices]
    ) -> Array:
        size, width = len(queries), self.totals.shape[1]
        own_site = np.full(size, -1) if members is None else self.site_of[members]
        own = np.zeros((size, width)) if members is None else self.rows[members]
        means, unsure = np.empty((len(ks), width - 2, size)), np.empty(size, dtype=bool)
        sizes = ks.astype(np.float64)
        _average(*near, self.totals, own_site, own, sizes, self.tolerance, means, unsure)
        reach = near[1].shape[1]
        if reach < len(self.totals):  # a tie may go on past the sites found
            again = np.flatnonzero(unsure)
            step = max(_MOST_FOUND // reach, 1)
            for some in (again[start : start + step] for start in range(0, len(again), step)):
                further = self.search.nearest(queries[some], 3 * reach)
                some_members = None if members is None else members[some]
                means[:, :, some] = self._means(queries[some], ks, some_members, further)
        return means
