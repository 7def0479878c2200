"""Whether a fitted distribution fits: Neyman's smooth test, on a life table of the values.

Written in hazards, the test takes censored values too. The directions in which the parameters
can move the hazards are taken out, which allows for their having been estimated.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hooke import text
from hooke.errors import HookeError
from hooke.formula.design import Rows
from hooke.inference.clusters import cluster_sums
from hooke.inference.estimate import f_test_p
from hooke.inference.recipe import literal
from hooke.inference.result import Finding
from hooke.numeric.arrays import Array
from hooke.numeric.matrix import Matrix

if TYPE_CHECKING:
    from hooke.models.likelihood.fit import LikelihoodFit

_CELLS, _ORDER = 200, 4
_GAP_MATTERS = 0.03
_ALPHA = 0.025  # a regression shares its false alarms among many tests; this is the only one


def life_table(fit: "LikelihoodFit", cuts: Array) -> Array:
    """Rows of events and of those at risk, in the cell that ends at each cut."""

    def work(rows: Rows) -> Array:
        piece, size = fit.recipe.reader(rows), len(cuts) + 1
        codes = np.searchsorted(cuts, piece.x)
        if piece.censored is not None:
            codes = codes + size * piece.censored
        return np.bincount(codes, piece.counts, 2 * size).reshape(2, size).astype(np.float64)

    events, censored = fit.data.reduce(work)
    at_risk = np.cumsum((events + censored)[::-1])[::-1] - censored * (
        0 if fit.is_discrete else 0.5
    )
    return np.array([events, at_risk])[:, :-1]


def observed_survival(events: Array, at_risk: Array) -> Array:
    """Kaplan and Meier's estimate at each cut."""
    return np.cumprod(1 - events / at_risk.clip(min=0.5))


def findings(fit: "LikelihoodFit") -> list[Finding]:
    if not fit.has_distribution or fit.tally.n < 10:
        return []
    with np.errstate(all="ignore"):
        try:
            cuts = np.unique(fit.quantile(np.arange(1, _CELLS) / _CELLS))
        except HookeError:  # the tail is too long to cut up
            return []
        survival = fit.distribution.sf(cuts)
        usable = (np.diff(survival, prepend=1.0) < 0) & (survival > 0)
        if usable.sum() < 2:
            return []
        cuts, survival = cuts[usable], survival[usable]
        events, at_risk = life_table(fit, cuts)
        p_value = _smooth_test(fit, cuts, survival, events, at_risk)
    seen = observed_survival(events, at_risk)
    gaps = np.abs(seen - survival) * (at_risk > 0.05 * fit.tally.n * bool(fit.n_censored))
    worst = int(np.argmax(gaps))
    if not (p_value < _ALPHA and gaps[worst] > _GAP_MATTERS):
        return []
    message = (
        f"The {fit.recipe.distribution} distribution does not fit ({text.p_clause(p_value)}): it "
        f"puts {1 - survival[worst]:.0%} of the values at or below {text.number(cuts[worst])}, "
        f"where the data have {1 - seen[worst]:.0%}."
    )
    return [Finding("distribution", message, _alternatives(fit))]


def _hazards(survival: Array) -> Array:
    return np.asarray(1 - survival / np.append(1.0, survival[:-1]))


def _smooth_test(
    fit: "LikelihoodFit", cuts: Array, survival: Array, events: Array, at_risk: Array
) -> float:
    family: Any = fit.recipe.likelihood_family
    hazards, edges = _hazards(survival), np.concatenate([[1.0], survival, [0.0]])
    # Tilting the density by g tilts each cell's log odds by g less its mean over the later cells.
    tilts = np.polynomial.legendre.legvander(1 - edges[:-1] - edges[1:], _ORDER)[:, 1:]
    later = (
        np.cumsum((tilts * -np.diff(edges)[:, None])[::-1], axis=0)[::-1][1:] / survival[:, None]
    )
    moves = []
    for step in 1e-3 * fit.basis.root.T:
        theta = fit.values.copy()
        theta[fit.free] += step
        moves.append(
            (_hazards(family.distribution(*theta).sf(cuts)) - hazards) / (hazards * (1 - hazards))
        )
    exposed = at_risk if fit.n_censored else fit.tally.n * edges[:-2]
    spread = np.sqrt(exposed * hazards * (1 - hazards))
    residuals = np.where(spread > 0, (events - at_risk * hazards) / spread, 0.0)

    def explained(directions: Array) -> tuple[float, int]:
        scaled = np.nan_to_num(directions) * spread[:, None]
        vectors, sizes, _ = np.linalg.svd(
            scaled / np.linalg.norm(scaled, axis=0).clip(min=1e-300), False
        )
        return float(np.sum((residuals @ vectors[:, sizes > 1e-3]) ** 2)), int(np.sum(sizes > 1e-3))

    own = np.reshape(moves, (len(moves), len(cuts))).T
    (inner, rank), (outer, full) = explained(own), explained(np.hstack([own, tilts[:-1] - later]))
    df = full - rank
    if df <= 0:
        return 1.0
    scale, rest = _design_effect(fit, cuts, tilts)
    return float(f_test_p(max(outer - inner, 0.0) / df / scale, df, rest))


def _design_effect(fit: "LikelihoodFit", cuts: Array, tilts: Array) -> tuple[float, float]:
    """How much clusters swell the variance of the tilts' sums, and its degrees of freedom."""
    if fit.design.weighting.cluster is None:
        return 1.0, np.inf

    def summands(rows: Rows) -> tuple[Matrix, Array, list[Array]]:
        scores, ones = tilts[np.searchsorted(cuts, fit.recipe.reader(rows).x)].T, np.ones(rows.size)
        return Matrix.of(scores), ones, [np.sum(scores**2, axis=0), ones]

    _, sums = cluster_sums(fit.data, summands, _ORDER)
    scores, squares, sizes = sums[:, :-2], sums[:, -2].sum(), sums[:, -1]
    mean = scores.sum(axis=0) / sizes.sum()
    between = np.sum((scores - np.outer(sizes, mean)) ** 2)
    return max(1.0, between / (squares - sizes.sum() * mean @ mean)), len(sums) - 1


def _alternatives(fit: "LikelihoodFit") -> str:
    """Those that cannot give the data are reported by the ranking, not fitted."""
    names = ["normal", "t", "lognormal", "gamma", "weibull", "uniform"]
    if fit.is_discrete:
        names = ["poisson", "negative_binomial", "geometric"]
    free = replace(fit.recipe, location=False, start={}, fixed={}, bounds={}, written_prior=None)
    listed = f"[{', '.join(map(literal, names))}]"
    return free.call().replace(literal(free.distribution), listed, 1)
