"""Named statistics of a sample, for many recountings of its rows at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from hooke import text
from hooke.errors import DataError, HookeError, suggestion
from hooke.numeric.arrays import EPSILON, Array

Counts = np.ndarray  # (resamples, rows): how often each row stands in each resample
OnCounts = Callable[[Counts], Array]

NAMES = ("mean", "median", "quantile", "variance", "sd", "trimmed_mean", "correlation")
_SPELLINGS = {"std": "sd", "standard_deviation": "sd", "var": "variance", "corr": "correlation"}


def sum_columns(counts: Counts, columns: Array) -> Array:
    """(1 + columns, resamples): each resample's size, and its sum of each column."""
    if counts.dtype.kind == "f":
        return np.vstack([counts.sum(axis=1), np.dot(columns, counts.T)])
    from hooke.numeric import recounted

    sums = np.empty((len(counts), len(columns)))
    recounted.weighted_sums(counts, columns, sums)
    return np.vstack([sizes(counts), sums.T])


def sizes(counts: Counts) -> Array:
    from hooke.numeric import recounted

    found = np.empty(len(counts))
    recounted.totals(counts, found)
    return found


def centre_of(values: Array) -> float:
    """A value amid the others, which outliers do not move. Sums about it lose no digits."""
    some = np.sort(values[:: max(len(values) // 256, 1) | 1])
    return float(some[len(some) // 2])


def check_squarable(arrays: Sequence[Array]) -> None:
    if any(array.size and 0 < np.ptp(array) < 1e-140 for array in arrays):
        raise DataError("Some values are too small to square. Change their units.")


def squares_about_mean(n: Array, total: Array, squares: Array) -> Array:
    """Σ(x − mean)², which is exactly zero for a resample of one value."""
    spread = squares - total * (total / n)
    return np.where(spread <= 64 * EPSILON * squares, 0.0, spread)


@dataclass(frozen=True)
class Named:
    name: str
    share: float = 0.0  # a quantile's probability, or the share trimmed from each end

    @classmethod
    def of(
        cls, name: str, q: float | None, trim: float | None, also: Sequence[str] = ()
    ) -> "Named":
        """`also` names further statistics, which the caller works out itself."""
        spelt = str(name).lower().replace("-", "_").replace(" ", "_")
        spelt = _SPELLINGS.get(spelt, spelt)
        if spelt not in (known := (*NAMES, *also)):
            raise HookeError(
                f"There is no statistic {name!r:.60}. {suggestion(spelt, known)} "
                "A function will do too."
            )
        for option, value, owner in (("q", q, "quantile"), ("trim", trim, "trimmed_mean")):
            if value is not None and spelt != owner:
                raise HookeError(f"{option}= belongs to the statistic {owner!r}, not to {spelt!r}.")
        if spelt == "quantile":
            if not (isinstance(q, Real) and 0 <= float(q) <= 1):
                raise HookeError(f"A quantile needs q between 0 and 1, such as q=0.9, not {q!r}.")
            return cls(spelt, float(q))
        if spelt == "trimmed_mean":
            trim = 0.1 if trim is None else trim
            if not (isinstance(trim, Real) and 0 <= float(trim) < 0.5):
                raise HookeError(f"trim is the share cut from each end, below 0.5, not {trim!r}.")
            return cls(spelt, float(trim))
        return cls(spelt, 0.5 if spelt == "median" else 0.0)

    @property
    def label(self) -> str:
        shown = {
            "quantile": f"{text.percent(self.share)} quantile",
            "trimmed_mean": f"{text.percent(self.share)} trimmed mean",
            "sd": "standard deviation",
        }
        return shown.get(self.name, self.name)

    @property
    def is_sums(self) -> bool:
        """Whether it is a function of sums over rows, and so can stream."""
        return self.name in ("mean", "variance", "sd", "correlation")

    @property
    def is_location(self) -> bool:
        """Whether adding a constant to the values adds as much to it."""
        return self.name in ("mean", "median", "quantile", "trimmed_mean")

    def summands(self, arrays: Sequence[Array], centres: Sequence[float]) -> Array:
        x, *other = (array - centre for array, centre in zip(arrays, centres, strict=True))
        if self.name == "correlation":
            return np.array([x, x * x, other[0], other[0] ** 2, x * other[0]])
        return x[None] if self.name == "mean" else np.array([x, x * x])

    def from_sums(self, sums: Array, centres: Sequence[float]) -> Array:
        """From `sum_columns` of the summands."""
        n, total = sums[:2]
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.name == "mean":
                return np.asarray(centres[0] + total / n)
            spread = squares_about_mean(n, total, sums[2])
            if self.name != "correlation":
                variance: Array = spread / np.where(n > 1, n - 1, np.nan)
                return variance if self.name == "variance" else np.sqrt(variance)
            scale = np.sqrt(spread) * np.sqrt(squares_about_mean(n, sums[3], sums[4]))
            joint = sums[5] - total * (sums[3] / n)
            return np.asarray((joint / np.where(scale > 0, scale, np.nan)).clip(-1.0, 1.0))

    def on(self, *arrays: Array) -> OnCounts:
        """The statistic of these values, as a function of counts."""
        if self.is_sums:
            centres = list(map(centre_of, arrays))
            columns = self.summands(arrays, centres)
            return lambda counts: self.from_sums(sum_columns(counts, columns), centres)
        order = np.argsort(arrays[0], kind="stable").astype(np.uint32)
        ordered = arrays[0][order]
        return lambda counts: self._from_order(counts, order, ordered)

    def _from_order(self, counts: Counts, order: np.ndarray, ordered: Array) -> Array:
        from hooke.numeric import recounted

        n, found = sizes(counts), np.empty(len(counts))
        if self.name == "trimmed_mean":
            starts = np.floor(self.share * n)
            ends = n - starts
        else:  # linear interpolation, as R and NumPy have by default
            starts = np.where(n > 0, self.share * (n - 1), np.nan)
            ends = starts + 1
        recounted.window_means(counts, order, ordered, starts, ends, found)
        return found
