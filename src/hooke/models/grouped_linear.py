"""Least squares for many small groups at once. A group with anything unusual is left undone."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hooke.data.grouping import Batch
from hooke.errors import HookeError
from hooke.formula.design import BLOCK_CELLS, Design
from hooke.inference.estimate import f_test_p, wald_columns
from hooke.inference.recipe import Recipe
from hooke.inference.spread import SpreadTest
from hooke.numeric.arrays import Array, Indices, Mask
from hooke.numeric.small_fits import SmallFits, Spread
from hooke.numeric.threads import ordered_map

_WIDEST = 20  # terms
LONGEST = 5_000  # rows; a longer group repays the cost of a fit of its own
_WHITE_POWERS = {"hc0": 0, "hc1": 0, "hc2": 1, "hc3": 2}


class Solved(NamedTuple):
    """The results of some groups."""

    groups: Indices
    stats: dict[str, Any]  # a value for each group
    owners: Indices  # the group of each row of the table
    table: dict[str, Any]
    event: str | None = None  # of a binary response


def shared_design(recipe: Recipe, design: Design) -> Design | None:
    """The whole table's design, for groups that have all its levels; None if this cannot fit it."""
    weighting = recipe.weighting
    automatic = recipe.se == "auto" and weighting.freq is None
    plain = recipe.function == "lm" and not (weighting.cluster or weighting.estimated)
    white = recipe.se in _WHITE_POWERS and weighting.freq is None and weighting.sigma is None
    if not (plain and (automatic or white or recipe.se == "classical")):
        return None
    numeric = design.response_levels is None and str(design.terms.response)[:6] != "cbind("
    if design.constants or not numeric or not 0 < len(design.names) <= _WIDEST:
        return None
    return replace(design, shift=np.zeros_like(design.shift))  # each group has its own centre


def solve_batch(recipe: Recipe, design: Design, batch: Batch) -> Iterator[Solved]:
    rows = min(BLOCK_CELLS // (len(design.names) + 1), 65_536)
    long = np.flatnonzero(np.diff(batch.starts) > LONGEST)
    even = np.searchsorted(batch.starts, np.arange(0, batch.starts[-1], rows))
    cuts = np.unique(np.concatenate([even, long, long + 1, [len(batch)]]))
    parts = (batch.part(begin, end) for begin, end in pairwise(cuts) if begin not in long)
    solved = ordered_map(lambda part: _solve(recipe, design, part), parts)
    return (some for some in solved if some is not None)


@np.errstate(all="ignore")
def _solve(recipe: Recipe, design: Design, batch: Batch) -> Solved | None:
    try:
        rows = design.encode(replace(batch.block, span=range(len(batch.block))))
    except HookeError:
        return None
    if not rows.size or rows.size + rows.dropped < len(batch.block):  # some weights are zero
        return None
    starts = np.searchsorted(rows.block.numbers, batch.starts) if rows.dropped else batch.starts
    filled = np.flatnonzero(np.diff(starts))
    sizes, xy = np.diff(starts)[filled], rows.xy.toarray()
    if rows.weights is not None:
        xy *= np.sqrt(rows.weights)
    fits = SmallFits(xy, sizes, design.terms.intercept)
    n = sizes if rows.counts is None else np.add.reduceat(rows.counts, starts[filled])
    p, known = len(design.names), design.weighting.sigma is not None
    noise, white = fits.rss / (n - p), recipe.se in _WHITE_POWERS
    if white:
        variances = fits.white_variances(_WHITE_POWERS[recipe.se])
        variances *= n / (n - p) if recipe.se == "hc1" else 1.0
    else:
        variances = fits.variances() * (1.0 if known else noise)
    done = fits.sound & np.isfinite(variances).all(axis=0)
    if recipe.se == "auto" and not known:
        done &= _is_even(fits.spread(), n)
    stats = {
        "n": n,
        "n_dropped": np.diff(batch.starts)[filled] - sizes,
        "df_residual": n - p,
        "sigma": np.sqrt(noise),
        "r2": 1 - fits.rss / fits.tss if p > design.terms.intercept else np.zeros(len(n)),
        "se_method": np.full(len(n), recipe.se if white else "classical", dtype=object),
    }
    stats = {name: values[done] for name, values in stats.items()}
    groups = batch.first + filled[done]
    df = np.repeat(np.full(len(groups), np.inf) if known else stats["df_residual"], p)
    terms = np.tile(np.array(design.names, dtype=object), len(groups))
    coef, errors = fits.coef.T[done].ravel(), np.sqrt(variances.T[done]).ravel()
    table = wald_columns(terms, coef, errors, df, recipe.level)
    return Solved(groups, stats, np.repeat(groups, p), table)


def _is_even(spread: Spread, n: Array) -> Mask:
    """Groups in which se="auto" finds, with room to spare, no reason to try robust errors."""

    def p_value(explained: Array, df: Any) -> Any:
        ratio = explained / df / ((spread.total - explained) / (n - df - 1))
        return np.where(df > 0, 0.999 * f_test_p(ratio, df, n - df - 1), 1.0)

    test = SpreadTest(p_value(spread.trend, spread.trend_df), p_value(spread.outward, 1))
    return np.asarray(np.isfinite(spread.total) & ~np.logical_or(test.trend, test.outward))
