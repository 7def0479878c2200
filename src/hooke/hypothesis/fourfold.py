"""Exact inference for a 2 × 2 table, from its first cell's distribution given the margins."""

import math

import numpy as np

from hooke.errors import DataError
from hooke.hypothesis.binomial import TIE
from hooke.hypothesis.interval import Ranged
from hooke.inference.significance import NullDistribution, sided_p, tail_shares
from hooke.numeric.arrays import Array
from hooke.numeric.roots import crossing

_MOST_COUNTED = 1e10


def _log_weights(cells: Array, centre: Array) -> tuple[Array, Array]:
    """Steps away from the observed table, and their log-probabilities but for a constant.

    They span the tables around `centre` whose probability a float can tell from zero.
    """
    if cells.sum() > _MOST_COUNTED:
        raise DataError(f"An exact test takes up to {_MOST_COUNTED:,.0f} cases. Use chi2_test.")
    a, b, c, d = cells.ravel().tolist()
    middle, reach = round(centre[0, 0] - a), int(40 / math.sqrt(np.sum(1 / (centre + 1)))) + 300
    steps = np.arange(max(-min(a, d), middle - reach), min(b, c, middle + reach) + 1)
    s = steps[1:]
    rises = np.log((b - s + 1) * (c - s + 1) / ((a + s) * (d + s)))
    return steps, np.concatenate([[0.0], np.cumsum(rises)])


def _normalized(logs: Array) -> Array:
    weights = np.exp(logs - logs.max())
    return np.asarray(weights / weights.sum())


def fourfold_p_value(cells: Array, alternative: str) -> tuple[float, NullDistribution]:
    """Two sides sum the chances of all tables that are no likelier than this one."""
    steps, logs = _log_weights(cells, np.outer(cells.sum(1), cells.sum(0)) / cells.sum())
    chances = _normalized(logs)
    if alternative == "two-sided":
        own = logs[steps == 0].max(initial=-np.inf)
        p_value = min(float(chances[logs <= own + TIE].sum()), 1.0)
    else:
        p_value = sided_p(chances[steps <= 0].sum(), chances[steps >= 0].sum(), alternative)
    seen = chances > 1e-9
    return p_value, NullDistribution(steps[seen] + cells[0, 0], chances[seen])


def odds_ratio(cells: Array, level: float, alternative: str) -> Ranged:
    """The conditional maximum-likelihood estimate, with Cornfield's exact interval."""
    steps, logs = _log_weights(cells, cells)
    start, step = (
        float(np.log(cells + 0.5).ravel() @ [1, -1, -1, 1]),
        math.sqrt(np.sum(1 / (cells + 0.5))),
    )

    def solve(values: Array, target: float) -> float:
        """The odds ratio at which the expectation of `values`, which rise, meets the target."""

        def excess(log_odds: float) -> float:
            return float(np.dot(_normalized(logs + log_odds * steps), values)) - target

        return math.exp(crossing(excess, start, step))

    below, above = tail_shares(level, alternative)
    least, most = steps[0] == 0, steps[-1] == 0
    return (
        0.0 if least else math.inf if most else solve(steps, 0.0),
        0.0 if least or not below else solve(np.where(steps >= 0, 1.0, 0.0), below),
        math.inf if most or not above else solve(np.where(steps <= 0, -1.0, 0.0), -above),
    )
