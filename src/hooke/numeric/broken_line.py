"""The best broken line over every place of the break (Hudson 1966).

For each split of the points, two separate lines follow from running sums. If they cross within
the split's gap, that is its best broken line; if not, the best has its break at an end of the gap.
"""

from dataclasses import dataclass

import numpy as np

from hooke.numeric.arrays import EPSILON, Array, Indices

_TRIED_FIRST = 1_000


def cell_sums(edges: Array, x: Array, y: Array, weights: Array | None) -> Array:
    """(6, cells): the sums of 1, x, y, x², xy and y² from each edge up to the next. They add."""
    cells = (np.searchsorted(edges, x, side="right") - 1).clip(min=0)
    w = np.ones(len(x)) if weights is None else weights
    parts = w, w * x, w * y, w * x * x, w * x * y, w * y * y
    return np.array([np.bincount(cells, part, len(edges)) for part in parts])


@dataclass(frozen=True)
class Splits:
    """The two lines of each split, each as its height at its own mean of x and its slope."""

    gaps: Array  # (2, splits): where the break may lie
    centres: Array  # (2, splits)
    lines: Array  # (4, splits)
    errors: Array  # of those four, which are independent, for unit noise
    rss: Array
    origin: tuple[float, float]  # what was taken from x and y

    @classmethod
    def of(cls, edges: Array, sums: Array, origin: tuple[float, float]) -> "Splits":
        """Each side keeps two cells or more, since a lone point would be fitted exactly."""
        edges, sums = edges[sums[0] > 0], sums[:, sums[0] > 0]
        left = sums.cumsum(axis=1)[:, 1:-2]
        right = sums[:, ::-1].cumsum(axis=1)[:, ::-1][:, 2:-1]
        w, x, y, xx, xy, yy = np.stack([left, right], axis=1)
        xx, xy, yy = xx - x * x / w, xy - x * y / w, yy - y * y / w
        lines = np.stack([y / w, xy / xx], axis=1).reshape(4, -1)
        errors = np.stack([w, xx], axis=1).reshape(4, -1) ** -0.5
        gaps = np.array([edges[1:-2], edges[2:-1]])
        return cls(gaps, x / w, lines, errors, np.sum(yy - xy * xy / xx, axis=0), origin)

    def best(self, low: Array, high: Array) -> tuple[float, Array | None]:
        """The least sum of squares, and its intercept, two slopes and break.

        Of the first three, only equal bounds are honoured.
        """
        tried = self
        if len(self.rss) > _TRIED_FIRST:
            # No broken line beats its split's separate lines, which rules out most splits.
            likeliest = np.argpartition(self.rss, _TRIED_FIRST)[:_TRIED_FIRST]
            least, _ = self._only(likeliest)._best(low, high)
            tried = self._only(np.flatnonzero(self.rss <= least))
        least, best = tried._best(low, high)
        if best is not None:  # a point right at the break joins the left, whatever the rounding
            points = self.gaps[0] + self.origin[0]
            margins = 4 * EPSILON * (abs(self.origin[0]) + np.abs(self.gaps[1]))
            on = (np.abs(points - best[3]) <= 4 * margins) & (points + margins <= high[3])
            best[3] = max([best[3], *(points + margins)[on]])
        return least, best

    def _only(self, splits: Indices) -> "Splits":
        parts = self.gaps, self.centres, self.lines, self.errors, self.rss
        gaps, centres, lines, errors, rss = (part[..., splits] for part in parts)
        return Splits(gaps, centres, lines, errors, rss, self.origin)

    def _best(self, low: Array, high: Array) -> tuple[float, Array | None]:
        (x0, y0), (left, right) = self.origin, self.centres
        zero, one = np.zeros_like(left), np.ones_like(left)
        rules = [(one, -x0 - left, zero, zero), (zero, one, zero, zero), (zero, zero, zero, one)]
        lines, rss = self.lines, self.rss
        taken: list[Array] = []
        for index in np.flatnonzero(low[:3] == high[:3]):
            wanted = low[index] - y0 * (index == 0)
            lines, rss, unit = self._held(lines, rss, np.array(rules[index]), wanted, taken)
            taken.append(unit)
        first, last = np.maximum(self.gaps[0], low[3] - x0), np.minimum(self.gaps[1], high[3] - x0)
        # Just inside, so that rounding cannot put an end's own point on the wrong side.
        margin = np.clip((last - first) / 2, 0.0, 4 * EPSILON * (abs(x0) + np.abs(last)))
        first = np.where(first == self.gaps[0], first + margin, first)
        last = np.where(last == self.gaps[1], last - margin, last)
        crossing = (lines[2] - lines[0] + lines[1] * left - lines[3] * right) / (
            lines[1] - lines[3]
        )
        least, best = np.inf, None
        for place in (first, last, np.clip(crossing, first, last)):
            meeting = np.array([one, place - left, -one, right - place])
            met, total, _ = self._held(lines, rss, meeting, 0.0, taken)
            total = np.where((first <= last) & np.isfinite(total), total, np.inf)
            if total.min(initial=np.inf) < least:
                at = int(np.argmin(total))
                height, slope, _, second = met[:, at]
                intercept = y0 + height - slope * (left[at] + x0)
                least, best = total[at], np.array([intercept, slope, second, place[at] + x0])
        return least, best

    def _held(
        self, lines: Array, rss: Array, rule: Array, wanted: float, taken: list[Array]
    ) -> tuple[Array, Array, Array]:
        """The lines with rule · lines = wanted, moved at right angles to the rules `taken`."""
        direction = rule * self.errors
        for unit in taken:
            direction -= np.sum(direction * unit, axis=0) * unit
        length = np.sqrt(np.sum(direction**2, axis=0))
        distance, unit = (wanted - np.sum(rule * lines, axis=0)) / length, direction / length
        return lines + distance * unit * self.errors, rss + distance**2, unit
