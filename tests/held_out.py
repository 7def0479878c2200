"""What the tests of held-out error share."""

import numpy as np
import polars as pl
from support import ROOT


def penguins():
    """The complete rows, and the fold labels of tests/reference/validation.R."""
    frame = pl.read_csv(ROOT / "examples" / "penguins.csv", null_values=["", "NA"])
    frame = frame.with_columns(fold=(pl.int_range(pl.len()) + 1) * 7 % 5).drop_nulls()
    return frame.drop("fold"), frame["fold"].to_numpy()


def mixed(n=90, seed=0):
    """Numbers, factors, weights and times, with a response of each kind."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    g = rng.choice(list("abc"), n)
    mean = 1 + x + 0.5 * z * z + (g == "b")
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "g": g,
            "site": rng.integers(0, 12, n),
            "t": rng.permutation(n) // 2,
            "w": rng.uniform(0.5, 2, n),
            "f": rng.integers(1, 4, n),
            "y": mean + rng.normal(size=n),
            "positive": np.exp(mean / 3 + rng.normal(size=n) / 3),
            "count": rng.poisson(np.exp(mean / 3)),
            "won": np.where(mean + 2 * rng.logistic(size=n) > 2, "yes", "no"),
        }
    )


def by_hand(make, frame, fold):
    """Held-out predictions from separate fits to separate tables."""
    predicted = np.full(len(frame), np.nan)
    for one in np.unique(fold[~np.isnan(fold)]):
        predicted[fold == one] = make(frame.filter(fold != one)).predict(frame.filter(fold == one))
    return predicted
