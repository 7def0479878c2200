"""Least squares for many small groups at once. A group with anything unusual is left undone."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hooke.data.grouping import Batch
from hooke.data.source import Source
from hooke.errors import HookeError
from hooke.formula.design import BLOCK_CELLS, Design
from hooke.formula.learn import learn_design
from hooke.inference.estimate import f_test_p, wald_columns
from hooke.inference.recipe import Recipe
from hooke.inference.spread import SpreadTest
from hooke.numeric.arrays import Array, Indices, Mask
from hooke.numeric.threads import ordered_map

_WIDEST = 20  # terms
_LONGEST = 5_000  # rows; a longer group repays the cost of a fit of its own
_WHITE_POWERS = {"hc0": 0, "hc1": 0, "hc2": 1, "hc3": 2}


class Solved(NamedTuple):
    """The results of some groups."""

    groups: Indices
    stats: dict[str, Any]  # a value for each group
    owners: Indices  # the group of each row of the table
    table: dict[str, Any]


def shared_design(recipe: Recipe, source: Source) -> Design | None:
    """The design of every group that has all the levels, if the recipe is one that this can do."""
    weighting = recipe.weighting
    automatic = recipe.se == "auto" and weighting.freq is None
    plain = recipe.function == "lm" and not (weighting.cluster or weighting.estimated)
    white = recipe.se in _WHITE_POWERS and weighting.freq is None and weighting.sigma is None
    if not (plain and (automatic or white or recipe.se == "classical")):
        return None
    try:
        design, _ = learn_design(recipe.terms(source), source, weighting)
    except HookeError:
        return None
    numeric = design.response_levels is None and str(design.terms.response)[:6] != "cbind("
    if design.constants or not numeric or not 0 < len(design.names) <= _WIDEST:
        return None
    return replace(design, shift=np.zeros_like(design.shift))  # each group has its own centre


def solve_batch(recipe: Recipe, design: Design, batch: Batch) -> Iterator[Solved]:
    rows = min(BLOCK_CELLS // (len(design.names) + 1), 65_536)
    long = np.flatnonzero(np.diff(batch.starts) > _LONGEST)
    even = np.searchsorted(batch.starts, np.arange(0, batch.starts[-1], rows))
    cuts = np.unique(np.concatenate([even, long, long + 1, [len(batch)]]))
    parts = (batch.part(begin, end) for begin, end in pairwise(cuts) if begin not in long)
    solved = ordered_map(lambda part: _solve(recipe, design, part), parts)
    return (some for some in solved if some is not None)


def _solve(recipe: Recipe, design: Design, batch: Batch) -> Solved | None:
    from hooke.numeric.small_fits import MEASURES, solve_each

    try:
        rows = design.encode(replace(batch.block, span=range(len(batch.block))))
    except HookeError:
        return None
    if rows.size + rows.dropped < len(batch.block):
        return None  # some weights are zero
    starts = np.searchsorted(rows.block.numbers, batch.starts) if rows.dropped else batch.starts
    p, known = len(design.names), design.weighting.sigma is not None
    examine = recipe.se == "auto" and not known
    roots = np.ones(rows.size) if rows.weights is None else np.sqrt(rows.weights)
    found = np.full((len(batch), 2 * p + len(MEASURES)), np.nan)
    power = _WHITE_POWERS.get(recipe.se, -1)
    solve_each(rows.xy.toarray(), roots, starts, design.terms.intercept, examine, power, found)
    measures = dict(zip(MEASURES, found[:, 2 * p :].T, strict=True))
    n = np.diff(starts if rows.counts is None else np.append(0, np.cumsum(rows.counts))[starts])
    done = np.isfinite(measures["rss"])
    if examine:
        done &= _is_even(measures, n)
    found, n, rss, tss = found[done], n[done], measures["rss"][done], measures["tss"][done]
    variance = rss / (n - p)
    scale = (
        n / (n - p) if recipe.se == "hc1" else np.ones(len(n)) if known or power >= 0 else variance
    )
    errors = np.sqrt(found[:, p : 2 * p] * scale[:, None])
    df = np.repeat(np.full(len(n), np.inf) if known else n - p, p)
    terms = np.tile(np.array(design.names, dtype=object), len(n))
    groups = batch.first + np.flatnonzero(done)
    stats = {
        "n": n,
        "n_dropped": (np.diff(batch.starts) - np.diff(starts))[done],
        "df_residual": n - p,
        "sigma": np.sqrt(variance),
        "r2": 1 - rss / tss if p > design.terms.intercept else 0 * rss,
        "se_method": np.full(len(n), "classical" if power < 0 else recipe.se, dtype=object),
    }
    table = wald_columns(terms, found[:, :p].ravel(), errors.ravel(), df, recipe.level)
    return Solved(groups, stats, np.repeat(groups, p), table)


def _is_even(measures: dict[str, Array], n: Array) -> Mask:
    """Groups in which se="auto" finds, with room to spare, no reason to try robust errors."""

    def p_value(explained: Array, df: Any) -> Any:
        ratio = explained / df / ((measures["spread"] - explained) / (n - df - 1))
        return np.where(df > 0, 0.999 * f_test_p(ratio, df, n - df - 1), 1.0)

    with np.errstate(all="ignore"):
        outward = np.nan_to_num(measures["outward"] ** 2 / measures["outward_squares"])
        test = SpreadTest(p_value(measures["trend"], measures["trend_df"]), p_value(outward, 1))
    return np.asarray(~np.logical_or(test.trend, test.outward))
