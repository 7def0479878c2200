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
        if cell is None:
            sites, site_of = distinct_points(points)
        else:
            site_of = _cells(np.floor(points.T / cell, order="C"))
            total = np.bincount(site_of, weights)
            sites = np.column_stack([np.bincount(site_of, weights * x) / total for x in points.T])
        # Sorted by bands of u and then by v, the sites near a query lie in a few runs.
        order = np.lexsort((sites[:, 1], np.floor(sites[:, 0])))
        self.sites, self.site_of = sites[order], np.argsort(order)[site_of]
        self.bands, starts = np.unique(np.floor(self.sites[:, 0]), return_index=True)
        self.starts = np.append(starts, len(sites))
        self.offsets = points - self.sites.take(self.site_of, axis=0)
        self.y, self.weights = y, weights
        u, v = self.offsets.T.copy()
        wu, wv, wy = weights * u, weights * v, weights * y
        terms = (weights, wu, wv, wu * u, wu * v, wv * v, wy, wy * u, wy * v)
        self.totals: Array = np.column_stack([np.bincount(self.site_of, term) for term in terms])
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
        _lines(moments, float(degree), lines := np.empty((4, len(queries))))
        values, a, b, c = lines
        variance = np.empty(0)
        if spread:
            w, u, v, uu, uv, vv = self._moments(queries, gaps, 2.0, False).T[:6]
            variance = a * (a * w + 2 * (b * u + c * v)) + b * (b * uu + 2 * c * uv) + c * c * vv
        return values, moments[:, 0] * np.exp(-gaps / 2), variance.clip(min=0.0)

    def own_values(self, degree: int) -> tuple[Array, Array]:
        """The value at each row: with that row, and without it."""
        gaps = self.search.nearest(self.sites, 2)[0][:, -1] ** 2
        others = self._moments(self.sites, gaps, 1.0, True)
        fitted, left_out = np.empty((2, len(self.y)))
        sites = others, np.exp(-gaps / 2), self.totals, np.bincount(self.site_of)
        rows = self.site_of, self.offsets, np.array([self.y, self.weights])
        _own_values(*sites, *rows, float(degree), fitted, left_out)
        return fitted, left_out


def _cells(corners: Array) -> Indices:
    """Each point's cell, numbered from 0. A small grid needs no sort."""
    corners = corners - corners.min(axis=1, keepdims=True)
    across, along = corners.max(axis=1) + 1
    if across * along > 10 * corners.shape[1]:
        return distinct_points(corners.T)[1]
    places = (corners[0] * along + corners[1]).astype(np.intp)
    return np.asarray((np.cumsum(np.bincount(places) > 0) - 1)[places])


@compiled
def _line(m: Array, at_u: float, at_v: float, degree: float) -> tuple[float, float, float, float]:
    """The value at an offset, which is the sum of weight × (a + b u + c v) × y; and a, b, c."""
    u, v = m[1] / m[0], m[2] / m[0]
    ridge = _RIDGE * (m[3] + m[5]) / m[0] + 1e-30
    uu, uv = m[3] / m[0] - u * u + ridge, m[4] / m[0] - u * v
    vv = m[5] / m[0] - v * v + ridge
    du, dv = at_u - u, at_v - v
    scale = degree / (uu * vv - uv * uv) / m[0]
    b, c = (vv * du - uv * dv) * scale, (uu * dv - uv * du) * scale
    leverage = (b * du + c * dv) * m[9]
    if leverage > _MOST_LEVERAGE:  # else two close rows in a tail could send the line anywhere
        shrink = np.sqrt(_MOST_LEVERAGE / leverage)
        b, c = b * shrink, c * shrink
    value = m[6] / m[0] + b * (m[7] - u * m[6]) + c * (m[8] - v * m[6])
    return value, 1 / m[0] - b * u - c * v, b, c


@compiled
def _lines(moments: Array, degree: float, out: Array) -> None:
    for q in range(len(moments)):
        out[0, q], out[1, q], out[2, q], out[3, q] = _line(moments[q], 0.0, 0.0, degree)


@compiled
def _own_values(
    others: Array,
    fading: Array,
    totals: Array,
    sizes: Indices,
    site_of: Indices,
    offsets: Array,
    known: Array,
    degree: float,
    fitted: Array,
    left_out: Array,
) -> None:
    """`others` are the moments of the other sites, which `fading` puts on the site's own scale."""
    m = np.empty(10)
    for row in range(len(site_of)):
        site, u, v = site_of[row], offsets[row, 0], offsets[row, 1]
        y, weight, heaviest = known[0, row], known[1, row], others[site, 9] * fading[site]
        for j in range(9):
            m[j] = others[site, j] * fading[site] + totals[site, j]
        m[9] = max(heaviest, totals[site, 0])
        fitted[row] = _line(m, u, v, degree)[0]
        for j, term in enumerate((1.0, u, v, u * u, u * v, v * v, y, u * y, v * y)):
            m[j] = others[site, j] * fading[site] + (totals[site, j] - weight * term)
        m[9] = max(heaviest, totals[site, 0] - weight)
        left_out[row] = _line(others[site] if sizes[site] == 1 else m, u, v, degree)[0]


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
