"""The strongest frequencies in points that need not be evenly spaced."""

import numpy as np

from hooke.numeric.arrays import Array

_MOST_CELLS = 2**19
_OVERSAMPLING = 4


def strongest_frequencies(x: Array, y: Array, share: float, count: int) -> tuple[Array, Array]:
    """Angular frequencies at the periodogram's highest peaks, and their powers.

    The points are a random `share` of a series, whose spacing sets the highest frequency.
    They are put in the cells of a fine grid, so that one FFT serves.
    """
    distinct = np.unique(x[np.isfinite(x)])
    if len(distinct) < 3:
        return np.ones(1), np.ones(1)
    span, gaps = distinct[-1] - distinct[0], np.diff(distinct)
    spacing = np.quantile(gaps, 0.25) if share == 1 else max(gaps.min(), gaps.mean() * share / 2)
    cells = min(1 << int(np.ceil(np.log2(_OVERSAMPLING * span / spacing))), _MOST_CELLS)
    place, y = (x[np.isfinite(x)] - distinct[0]) / span, y[np.isfinite(x)]
    y = y - np.polyval(np.polyfit(place, y, 1), place)
    grid = np.bincount(np.rint(place * cells).astype(np.intp), y)
    power = np.abs(np.fft.rfft(grid, _OVERSAMPLING * cells)) ** 2
    step = 2 * np.pi / (_OVERSAMPLING * span)
    power = power[: int(np.pi / spacing / step) + 1]
    peaks = 1 + np.flatnonzero((power[1:-1] >= power[:-2]) & (power[1:-1] > power[2:]))
    peaks = peaks[np.argsort(-power[peaks])[:count]]
    return (peaks * step, power[peaks]) if len(peaks) else (np.array([np.pi / span]), np.ones(1))
