"""Curvature, bends and missed interactions: terms whose addition would explain the residuals."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hooke import text
from hooke.formula.design import Rows
from hooke.formula.layout import label
from hooke.formula.tree import quoted
from hooke.inference.checks.added import Added, Candidate, Test
from hooke.inference.checks.predictors import Predictor, predictors_of
from hooke.inference.clusters import ClusterErrors
from hooke.inference.estimate import f_test_p
from hooke.inference.recipe import literal
from hooke.inference.regression import RegressionFit
from hooke.inference.result import Finding
from hooke.inference.sandwich import Linearization, heteroscedastic
from hooke.inference.spread import examine_spread
from hooke.numeric.arrays import Array
from hooke.numeric.matrix import product_of

_ALPHA = 0.01  # for curvature, and again for interactions, shared among their candidates
_MOST_FINDINGS = 4
_TESTED_CURVES, _TESTED_PAIRS = 4, 6  # beyond these, a cheap pass picks which to test
_MOST_SCREENED = 400
_MOST_PAIR_COLUMNS = 30


class Shape(NamedTuple):
    """What was found, and the model with those terms added, for other checks to go on with."""

    findings: list[Finding]
    model: Linearization
    formula: str


def examine_shape(fit: RegressionFit, pilot: RegressionFit | None) -> Shape:
    """A pilot picks the candidates, and spares the passes whose outcome it leaves in no doubt."""
    nothing = Shape([], fit.linearization(), fit.formula.strip())
    candidates, tries = _candidates(pilot or fit, predictors_of(fit))
    if not candidates or fit.df_residual < 4:
        return nothing
    proven: list[Candidate] = []
    if pilot is not None:
        added = Added(pilot, candidates)
        tests = (test for one in candidates if not one.hinges for test in added.tests(one, [], 1))
        if not any(added.matters(test, doubtful=True) for test in tests):
            return nothing
        proven = [test.candidate for test in _accepted(added, tries, ())]
    added = Added(fit, candidates)
    if not (accepted := _accepted(added, tries, proven)):
        return nothing
    findings, formula = [], nothing.formula
    for test in accepted:
        if fit.is_linear:
            formula = " + ".join([formula, *test.terms()])
        bent = candidates[-1].hinges and added.bends(candidates[-1], test)
        size = f"{test.explained / added.rss:.0%} of the residual variation"
        findings.append(
            _finding(fit, test, f"{size} ({text.p_clause(test.p_value)})", formula, bent)
        )
    return Shape(findings, added.extended(accepted), formula)


def _candidates(
    fit: RegressionFit, predictors: Sequence[Predictor]
) -> tuple[list[Candidate], dict[int, int]]:
    """Those to test, and how many tests they stand for, by their number of predictors."""
    numeric = np.array([p.levels is None for p in predictors], dtype=bool)
    widths = np.array([p.width for p in predictors])
    paired = np.triu(np.outer(widths, widths) <= _MOST_PAIR_COLUMNS, 1)
    curves, pairs = np.argwhere(numeric), np.argwhere(paired & (len(widths) <= _MOST_SCREENED))
    tries = {1: 2 * len(curves), 2: len(pairs)}
    if len(curves) > _TESTED_CURVES or len(pairs) > _TESTED_PAIRS:
        bending, crossing = _pulls(fit, predictors, len(pairs) > 0)
        curves = curves[np.argsort(-bending[numeric], kind="stable")[:_TESTED_CURVES]]
        pairs = pairs[np.argsort(-crossing[tuple(pairs.T)], kind="stable")[:_TESTED_PAIRS]]
    found = [Candidate(tuple(predictors[j] for j in some)) for some in (*curves, *pairs)]
    if len(predictors) == len(curves) == 1:
        found.append(replace(found[0], hinges=True))
    return found, tries


def _pulls(fit: RegressionFit, predictors: Sequence[Predictor], pairs: bool) -> tuple[Array, Array]:
    """How much each predictor's powers, and each pair's product, go with the residuals."""
    widths = np.array([predictor.width for predictor in predictors])
    starts = np.cumsum(widths) - widths

    def work(rows: Rows) -> tuple[Array, Array, Array | None]:
        columns = np.concatenate([p.standardized(rows, fit) for p in predictors])
        scored = columns * product_of(fit.linearize(rows).scores(), rows.counts)
        products = np.dot(scored, columns.T) if pairs else None
        scored *= columns
        return scored.sum(axis=1), np.einsum("jm,jm->j", scored, columns), products

    squares, cubes, products = fit.data.reduce(work, width=2 * int(widths.sum()))
    bending = (squares**2 / 2 + cubes**2 / 6)[starts]  # the variances of Hermite's polynomials
    if products is None:
        return bending, np.empty((0, 0))
    sums = np.add.reduceat(np.add.reduceat(products**2, starts, axis=0), starts, axis=1)
    return bending, sums / np.sqrt(np.outer(widths, widths))


def _accepted(added: Added, tries: dict[int, int], proven: Collection[Candidate]) -> list[Test]:
    """The clearest candidate, then the clearest of the rest beside it, and so on."""
    accepted: list[Test] = []
    left = [candidate for candidate in added.start if not candidate.hinges]
    while left and len(accepted) < _MOST_FINDINGS:
        tests = [t for c in left for t in added.tests(c, accepted, tries[len(c.predictors)])]
        tests = [test for test in tests if test.p_adjusted < _ALPHA and added.matters(test)]
        if not tests:
            break
        best = min(tests, key=lambda test: (test.p_adjusted, -test.explained))
        left.remove(best.candidate)
        if best.candidate not in proven:
            best = best._replace(p_value=max(best.p_value, _guarded_p(added, [*accepted, best])))
        if best.p_value * tries[len(best.candidate.predictors)] < _ALPHA * 3:
            accepted.append(best)
    return accepted


def _guarded_p(added: Added, tests: Sequence[Test]) -> float:
    """The last test again on robust errors, where unequal variance or clusters could feign it."""
    fit, extended, test = added.fit, added.extended(tests), tests[-1]
    if fit.design.weighting.cluster is not None:
        covariance = ClusterErrors.of(extended, "robust", True, slice(None)).covariance
    elif fit.has_normal_noise and _is_uneven(fit, extended):
        covariance = heteroscedastic(extended, "robust")
    else:
        return 0.0
    effects, root = added.scores @ test.directions, covariance.spread(extended.contrasts)
    statistic = np.sum(np.linalg.lstsq(root, effects)[0] ** 2) / len(effects)
    return float(f_test_p(statistic, len(effects), covariance.df.min()))


def _is_uneven(fit: RegressionFit, extended: Linearization) -> bool:
    if fit.spread_test.trend and not fit.spread_test.mappable:
        return True  # the extended model's test would be drowned by the levels
    spread = examine_spread(extended)
    return spread.trend or spread.outward


def _finding(fit: RegressionFit, test: Test, size: str, formula: str, bent: bool) -> Finding:
    nodes = [predictor.node for predictor in test.candidate.predictors]
    first, last = label(nodes[0]), label(nodes[-1])
    name, said = "curvature", f"There is curvature or a bend in {first} that the model misses."
    if len(nodes) == 2:
        name = "interaction"
        said = f"The association with {first} changes with {last}: an interaction, {first}:{last}."
    response, columns = fit.design.terms.response, fit.design.predictors
    remedy = fit.recipe.call(formula)
    if not fit.is_linear:
        nearby = f"{response} ~ {' + '.join(map(quoted, columns))}"
        remedy = f"hk.{'smooth' if len(columns) <= 2 else 'knn'}({literal(nearby)}, data)"
    elif bent and fit.is_least_squares and nodes[0].op == "name" and not fit.design.terms.offsets:
        said = f"There is a bend in {first}: two straight pieces fit better than a line or a curve."
        remedy = fit.recipe.call(f"{response} ~ broken_line({nodes[0]})", function="curve")
    return Finding(name, f"{said} That accounts for {size}.", remedy)
