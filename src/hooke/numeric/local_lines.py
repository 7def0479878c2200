"""Means, lines and planes fitted with Gaussian weights about each query.

Points are (u, v) in units of the kernel's width; with one predictor, u is zero. The moments about a
query are the weighted sums of 1, u, v, uu, uv, vv, y, uy and vy, in that order, and then the
heaviest site's weight.
"""

import numpy as np

from hooke.numeric.arrays import Array, Indices
from hooke.numeric.compiled import compiled
from hooke.numeric.neighbours import Search, distinct_points

_EXACT_REACH, _POOLED_REACH = 74.0, 36.0  # squared widths; weights beyond are below 1e-16, 2e-8
_RIDGE = 1e-10  # where one site has all the weight, a line falls back to a mean
_MOST_LEVERAGE = 4.0  # a line levels off where it would have this many times one site's variance


class Surface:
    """Rows gathered at sites: their own points, or the centres of grid cells of side `cell`.

    A cell keeps its rows' exact moments, so only the kernel's weights are rounded.
    """

    def __init__(self, points: Array, y: Array, weights: Array, cell: float | None) -> None:
        sites, site_of = distinct_points(points if cell is None else np.floor(points / cell))
        if cell is not None:
            total = np.bincount(site_of, weights)
            sites = np.column_stack([np.bincount(site_of, weights * x) / total for x in points.T])
        # Sorted by bands of u and then by v, the sites near a query lie in a few runs.
        order = np.lexsort((sites[:, 1], np.floor(sites[:, 0])))
        self.sites, self.site_of = sites[order], np.argsort(order)[site_of]
        self.bands, starts = np.unique(np.floor(self.sites[:, 0]), return_index=True)
        self.starts = np.append(starts, len(sites))
        self.offsets = points - self.sites[self.site_of]
        u, v = self.offsets.T
        terms = (1.0, u, v, u * u, u * v, v * v, y, u * y, v * y)
        self.rows = np.column_stack([weights * term for term in terms])
        self.totals = np.column_stack([np.bincount(self.site_of, x) for x in self.rows.T])
        self.reach = _EXACT_REACH if cell is None else _POOLED_REACH
        self.search = Search(self.sites, tree=True)

    def _moments(self, queries: Array, gaps: Array, power: float, skip_own: bool) -> Array:
        moments = np.empty((len(queries), 10))
        layout = self.sites, self.totals, self.bands, self.starts
        _sum_moments(queries, gaps, *layout, self.reach / power, power, skip_own, moments)
        return moments

    def at(self, queries: Array, degree: int, spread: bool = False) -> tuple[Array, Array, Array]:
        """Each query's value; the kernel-weighted sum of weights; and, if `spread`, the variance
        of the value when a row of weight 1 has variance 1."""
        queries = np.ascontiguousarray(queries)
        gaps = self.search.nearest(queries, 1)[0][:, 0] ** 2
        moments = self._moments(queries, gaps, 1.0, False)
        values, (a, b, c) = _solved(moments, np.zeros_like(queries), degree)
        variance = np.empty(0)
        if spread:
            w, u, v, uu, uv, vv = self._moments(queries, gaps, 2.0, False).T[:6]
            variance = a * (a * w + 2 * (b * u + c * v)) + b * (b * uu + 2 * c * uv) + c * c * vv
        return values, moments[:, 0] * np.exp(-gaps / 2), variance.clip(min=0.0)

    def own_values(self, degree: int) -> tuple[Array, Array]:
        """The value at each row: with that row, and without it."""
        gaps = self.search.nearest(self.sites, 2)[0][:, -1] ** 2
        others = self._moments(self.sites, gaps, 1.0, True)[self.site_of]
        faded = others * np.exp(-gaps / 2)[self.site_of, None]

        def with_site(totals: Array) -> Array:
            heaviest = np.maximum(faded[:, -1], totals[:, 0])
            return np.column_stack([faded[:, :-1] + totals, heaviest])

        here = self.totals[self.site_of]
        fitted = _solved(with_site(here), self.offsets, degree)[0]
        alone = np.bincount(self.site_of)[self.site_of, None] == 1
        left_out = np.where(alone, others, with_site(here - self.rows))
        return fitted, _solved(left_out, self.offsets, degree)[0]


def _solved(moments: Array, offsets: Array, degree: int) -> tuple[Array, Array]:
    values, taps = np.empty(len(moments)), np.empty((3, len(moments)))
    _solve(moments, offsets, float(degree), values, taps)
    return values, taps


@compiled
def _solve(moments: Array, offsets: Array, degree: float, values: Array, taps: Array) -> None:
    """The value at each offset, which is the sum of weight × (a + b u + c v) × y; and a, b, c."""
    for q in range(len(moments)):
        m = moments[q]
        u, v = m[1] / m[0], m[2] / m[0]
        ridge = _RIDGE * (m[3] + m[5]) / m[0] + 1e-30
        uu, uv = m[3] / m[0] - u * u + ridge, m[4] / m[0] - u * v
        vv = m[5] / m[0] - v * v + ridge
        du, dv = offsets[q, 0] - u, offsets[q, 1] - v
        scale = degree / (uu * vv - uv * uv) / m[0]
        b, c = (vv * du - uv * dv) * scale, (uu * dv - uv * du) * scale
        leverage = (b * du + c * dv) * m[9]
        if leverage > _MOST_LEVERAGE:  # else two close rows in a tail could send the line anywhere
            shrink = np.sqrt(_MOST_LEVERAGE / leverage)
            b, c = b * shrink, c * shrink
        taps[0, q], taps[1, q], taps[2, q] = 1 / m[0] - b * u - c * v, b, c
        values[q] = m[6] / m[0] + b * (m[7] - u * m[6]) + c * (m[8] - v * m[6])


@compiled
def _first_from(sites: Array, low: int, high: int, value: float) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if sites[middle, 1] < value else (low, middle)
    return low


@compiled(reorder=True)
def _sum_moments(
    queries: Array,
    gaps: Array,
    sites: Array,
    totals: Array,
    bands: Array,
    starts: Indices,
    reach: float,
    power: float,
    skip_own: bool,
    moments: Array,
) -> None:
    """Weights are relative to the nearest site's, at squared distance `gaps`, so none underflow."""
    for q in range(len(queries)):
        w = su = sv = uu = uv = vv = y = uy = vy = heaviest = 0.0
        limit = gaps[q] * (1 + 1e-12) + reach
        for band in range(len(bands)):
            across = max(bands[band] - queries[q, 0], queries[q, 0] - bands[band] - 1, 0.0)
            if across * across > limit:
                continue
            along, stop = np.sqrt(limit - across * across), starts[band + 1]
            for site in range(_first_from(sites, starts[band], stop, queries[q, 1] - along), stop):
                u, v = sites[site, 0] - queries[q, 0], sites[site, 1] - queries[q, 1]
                if v > along:
                    break
                if skip_own and site == q:
                    continue
                k = np.exp(power * min(gaps[q] - (u * u + v * v), 0.0) / 2)
                # About a site's own centre, the sums of u and of v are zero.
                kw, ky = k * totals[site, 0], k * totals[site, 6]
                w, su, sv, y = w + kw, su + kw * u, sv + kw * v, y + ky
                heaviest = max(heaviest, kw)
                uu += kw * u * u + k * totals[site, 3]
                uv += kw * u * v + k * totals[site, 4]
                vv += kw * v * v + k * totals[site, 5]
                uy += ky * u + k * totals[site, 7]
                vy += ky * v + k * totals[site, 8]
        for j, value in enumerate((w, su, sv, uu, uv, vv, y, uy, vy, heaviest)):
            moments[q, j] = value
