"""What a generalized linear model checks beyond any regression."""

from typing import TYPE_CHECKING

import numpy as np

from hooke import text
from hooke.errors import listing
from hooke.formula.design import Rows
from hooke.inference.checks.influence import overfit_finding
from hooke.inference.checks.predictors import sample_rows
from hooke.inference.checks.regression import regression_findings
from hooke.inference.clusters import cluster_sums
from hooke.inference.estimate import f_test_p
from hooke.inference.result import Finding
from hooke.models.glm.likelihood import Observed
from hooke.numeric.arrays import Array
from hooke.numeric.matrix import Matrix, product_of, sums_by_code

if TYPE_CHECKING:
    from hooke.models.glm.fit import GeneralizedFit

_BINS = 10
_FEWEST_EVENTS = 3  # for each slope


def findings(fit: "GeneralizedFit") -> list[Finding]:
    if fit.separation is not None:  # residuals mean little at a limit
        return _separated(fit)
    found = regression_findings(fit) + _overdispersed(fit)
    if fit.family.kind.response != "share":
        return found
    if fit.tally.n == fit.tally.n_rows and _single_outcomes(fit):  # leaving one out says little
        found = [finding for finding in found if finding.name != "too_many_parameters"]
    typical = fit.predict_rows(sample_rows(fit))
    cuts = np.quantile(typical, np.linspace(0, 1, _BINS + 1)[1:-1]) if len(typical) else typical
    binned = _binned(fit, cuts)
    return found + _few_events(fit, binned) + _miscalibrated(fit, cuts, binned)


def _single_outcomes(fit: "GeneralizedFit") -> bool:
    return Observed.of(sample_rows(fit)).prior is None


def _separated(fit: "GeneralizedFit") -> list[Finding]:
    terms = listing(np.array(fit.terms)[np.isinf(fit.coef)]) or "some terms"
    message = (
        f"Some rows are predicted perfectly (separation), so there is no finite estimate of "
        f"{terms}. Firth's penalty gives one."
    )
    family = "binomial" if fit.family.kind.response == "share" else "poisson"
    return [Finding("separation", message, fit.recipe.call(family=family, firth=True))]


def _overdispersed(fit: "GeneralizedFit") -> list[Finding]:
    test = fit.dispersion_test
    if test is None or not test.matters:
        return []
    message = (
        f"There is overdispersion: the counts vary {text.number(test.dispersion, 3)} times as much "
        f"as the family allows ({text.p_clause(test.p_value)})."
    )
    family = "negative_binomial" if fit.family.name == "poisson" else "quasibinomial"
    return [Finding("overdispersion", message, fit.recipe.call(family=family, firth=None))]


def _binned(fit: "GeneralizedFit", cuts: Array) -> Array:
    """Trials, events, expected events and their variance, in bins of the predicted chance."""

    def work(rows: Rows) -> Array:
        chance = fit.predict_rows(rows)
        parts = np.array([np.ones(rows.size), rows.y, chance, chance * (1 - chance)])
        return sums_by_code(np.searchsorted(cuts, chance), _BINS, parts, Observed.of(rows).prior)

    return fit.data.reduce(work)


def _few_events(fit: "GeneralizedFit", binned: Array) -> list[Finding]:
    trials, events = binned[:2].sum(axis=1)
    rarer, slopes = min(events, trials - events), fit.basis.rank - fit.design.terms.intercept
    if slopes < 3 or rarer >= _FEWEST_EVENTS * slopes or fit.recipe.firth:
        return []
    message = (
        f"There are too many parameters for the rows: {slopes} slopes, and only "
        f"{text.count(round(rarer))} of the rarer outcome. Estimates tend to be too large."
    )
    return [overfit_finding(fit, message)]


def _cluster_gaps(fit: "GeneralizedFit", cuts: Array) -> Array:
    """(clusters, bins): events less expected events."""

    def summands(rows: Rows) -> tuple[Matrix, Array, list[Array]]:
        chance = fit.predict_rows(rows)
        bins = np.searchsorted(cuts, chance) == np.arange(_BINS)[:, None]
        trials = Observed.of(rows._replace(counts=None)).prior
        return Matrix.of(bins.astype(np.float64)), product_of(rows.y - chance, trials), []

    return cluster_sums(fit.data, summands, _BINS)[1]


def _miscalibrated(fit: "GeneralizedFit", cuts: Array, binned: Array) -> list[Finding]:
    """Hosmer and Lemeshow's test, over the bins in which it can be trusted."""
    trials, events, expected, variance = binned[:, binned[3] >= 1]
    if len(trials) < 4:
        return []
    gaps, df = events - expected, len(trials) - 2
    scale, rest = max(fit.covariance.dispersion, 1.0), np.inf
    if fit.design.weighting.cluster is not None:  # the mean design effect (Rao and Scott, 1981)
        by_cluster = _cluster_gaps(fit, cuts)[:, binned[3] >= 1]
        scale = max(float(np.sum(by_cluster**2 / variance)) / len(trials), scale)
        rest = len(by_cluster) - 1
    p_value = float(f_test_p(np.sum(gaps**2 / variance) / scale / df, df, rest))
    misplaced = np.abs(gaps).sum() - np.sqrt(2 / np.pi * variance).sum()  # beyond chance
    rarer = min(events.sum(), (trials - events).sum())
    if p_value > 0.005 or misplaced < min(0.02 * trials.sum(), 0.1 * rarer):
        return []
    worst = int(np.argmax(gaps**2 / variance))
    message = (
        f"The calibration is poor ({text.p_clause(p_value)}): where the model predicts a chance of "
        f"{expected[worst] / trials[worst]:.1%}, the observed share is "
        f"{events[worst] / trials[worst]:.1%}. Splines let it follow the data more closely."
    )
    return [Finding("calibration", message, fit.recipe.call(_with_splines(fit)))]


def _with_splines(fit: "GeneralizedFit") -> str:
    """The formula with a spline for each plain predictor that has enough distinct values."""
    design, sample = fit.design, sample_rows(fit).block
    parts = []
    for term in design.terms.terms:
        node, spelt = design.terms.variables[term[0]], design.terms.spelling(term)
        if len(term) == 1 and node.op == "name" and design.levels[term[0]] is None:
            values = np.asarray(sample.columns[str(node.value)])
            if np.diff(np.quantile(values, np.linspace(0, 1, 9))).all():
                spelt = f"ns({spelt}, 4)"
        parts.append(spelt)
    return design.terms.formula_with(parts)
