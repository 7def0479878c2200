"""How close predictions are to what was observed."""

from typing import Any

import numpy as np

from hooke.data.columns import Labels, level_order
from hooke.data.memory import from_mapping
from hooke.errors import DataError
from hooke.formula.screening import Weighting, refuse_rows, screen
from hooke.numeric.arrays import Array
from hooke.numeric.matrix import sums_by_code


def regression_scores(observed: Array, predicted: Array, weights: Array | None) -> dict[str, float]:
    errors = observed - predicted
    mse = float(np.average(errors**2, weights=weights))
    centred = observed - np.average(observed, weights=weights)
    variance = float(np.average(centred**2, weights=weights))
    return {
        "mse": mse,
        "rmse": mse**0.5,
        "mae": float(np.average(np.abs(errors), weights=weights)),
        "r2": 1 - mse / variance if variance > 0 else np.nan,
    }


def log_losses(observed: Array, chance: Array) -> Array:
    clipped = np.clip(chance, 1e-15, 1 - 1e-15)
    return np.asarray(-observed * np.log(clipped) - (1 - observed) * np.log1p(-clipped))


def misses(observed: Array, chance: Array) -> Array:
    """The share of each row's trials that the likelier outcome gets wrong."""
    return np.where(chance > 0.5, 1 - observed, observed)


def auc(events: Array, others: Array) -> tuple[float, float]:
    """The chance that an event outranks a non-event, ties being half, and DeLong's variance × n.

    `events` and `others` are their weights at each distinct prediction, in rising order.
    """
    shares = [weights / (weights.sum() or np.nan) for weights in (events, others)]
    below_event, below_other = (np.cumsum(share) - share / 2 for share in reversed(shares))
    area = float(shares[0] @ below_event)
    spreads = shares[0] @ (below_event - area) ** 2, shares[1] @ (1 - below_other - area) ** 2
    variance = spreads[0] / events.sum() + spreads[1] / others.sum()
    return area, float(variance * (events.sum() + others.sum()))


def binary_scores(observed: Array, chance: Array, weights: Array | None) -> dict[str, float]:
    """`observed` is 0 or 1, or the share of events among `weights` trials."""
    weights = np.ones(len(observed)) if weights is None else weights
    distinct, rank = np.unique_inverse(chance)
    events, others = sums_by_code(rank, len(distinct), np.array([observed, 1 - observed]), weights)
    return {
        "log_loss": float(np.average(log_losses(observed, chance), weights=weights)),
        "auc": auc(events, others)[0],
        "error_rate": float(np.average(misses(observed, chance), weights=weights)),
    }


def score(observed: Any, predicted: Any) -> dict[str, float]:
    """mse, rmse, mae and r2 of any predictions; pairs with a missing value are left out.

    If `observed` is 0/1, Boolean or two labels (the later one is the event) and `predicted` are
    probabilities, there are log_loss, auc and error_rate as well.
    """
    source = from_mapping({"observed": observed, "predicted": predicted})
    block, _ = screen(source.gather(source.names), source.names, Weighting())
    if not len(block):
        raise DataError("There is nothing to score: no row has both values.")
    truth, guess = block.columns.values()
    if isinstance(guess, Labels) and not guess.boolean:
        raise DataError(guess.complaint or "Give predictions as numbers or probabilities.")
    guesses = (guess.codes if isinstance(guess, Labels) else guess).astype(np.float64)
    if isinstance(truth, Labels):
        if len(truth.levels) != 2:
            raise DataError(truth.complaint or "Labels can be scored only if there are two.")
        event = truth.levels[1] if truth.ordered else max(truth.levels, key=level_order)
        truth = truth.codes == truth.levels.index(event)
        outside = (guesses < 0) | (guesses > 1)
        refuse_rows(outside, block, guesses, "A probability must lie between 0 and 1")
    values = truth.astype(np.float64)
    scores = regression_scores(values, guesses, None)
    if np.isin(values, (0, 1)).all() and guesses.min() >= 0 and guesses.max() <= 1:
        scores |= binary_scores(values, guesses, None)
    return scores
