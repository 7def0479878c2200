"""Measures of the whole fit, and tests of terms and of nested models by their deviances."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from hooke.data.inputs import Table
from hooke.data.source import Source
from hooke.errors import FitError, HookeError
from hooke.formula.design import Rows
from hooke.inference.estimate import f_test_p
from hooke.inference.hypotheses import (
    beyond,
    containing,
    span,
    term_hypotheses,
    triangle,
)
from hooke.inference.joint import about_joint_tests, joint_tests
from hooke.inference.linear_predictor import least_squares
from hooke.inference.nesting import embedding
from hooke.inference.regression import information_criteria
from hooke.models.glm.estimation import Problem, cold_start
from hooke.models.glm.likelihood import Likelihood, Observed, passes_over, reach_of
from hooke.models.glm.negative_binomial import theta_error
from hooke.models.glm.response import outcomes
from hooke.models.glm.separation import basis_of
from hooke.numeric.arrays import Array
from hooke.numeric.matrix import Matrix

if TYPE_CHECKING:
    from hooke.models.glm.fit import GeneralizedFit


def statistics(fit: "GeneralizedFit") -> dict[str, Any]:
    family, design, n = fit.family, fit.design, fit.tally.n
    null, df = null_deviance(fit), fit.basis.rank - design.terms.intercept
    stats: dict[str, Any] = {"family": family.name, "link": family.link_name}
    if family.kind.response == "share":
        stats["event"] = outcomes(design)[1]
    stats |= {
        "deviance": fit.deviance,
        "null_deviance": null,
        "deviance_explained": 1 - fit.deviance / null if 0 < null < math.inf else math.nan,
        "pearson_chi2": fit.rss,
        "dispersion": fit.covariance.dispersion,
    }
    estimated = not fit.dispersion_is_known or family.name == "negative_binomial"
    stats |= information_criteria(log_likelihood(fit), fit.basis.rank + estimated, n)
    if family.name == "negative_binomial":
        used = None if fit.separation is None else fit.separation.overlap
        stats["theta"] = 1 / family.alpha if family.alpha else math.inf
        stats["theta_se"] = theta_error(family, passes_over(fit.data, None, used), fit.beta)
    whole = np.eye(fit.basis.rank)[:, int(design.terms.intercept) :]
    drop = math.nan if fit.recipe.firth else null - fit.deviance
    test = _tests(fit, [df], [drop], [whole])
    statistic, p = float(test["statistic"][0]), float(test["p_value"][0])
    return stats | {"model_statistic": statistic, "model_df": df, "model_p_value": p}


def log_likelihood(fit: "GeneralizedFit") -> float:
    """An unknown dispersion is taken as deviance / n, as R takes it."""
    family = fit.family
    dispersion = 1.0 if fit.dispersion_is_known else fit.deviance / fit.tally.n
    if family.is_quasi or not dispersion:
        return math.nan if family.is_quasi else math.inf

    def work(rows: Rows) -> float:
        if rows.trials is None:
            best, copies = (
                family.best_log_likelihood(rows.y, rows.precision, dispersion),
                rows.counts,
            )
        else:
            best, copies = family.best_log_likelihood(rows.y, rows.trials), rows.weights
        return float(best.sum() if copies is None else np.dot(best, copies))

    return fit.data.reduce(work) - fit.deviance / (2 * dispersion)


def null_deviance(fit: "GeneralizedFit") -> float:
    """With the offset, and the intercept if there is one."""
    family, whole, width = fit.family, passes_over(fit.data), int(fit.design.terms.intercept)

    def bare(block: Observed) -> Observed:
        return block._replace(x=Matrix.of(np.ones((width, len(block.y)))))

    def sums(block: Observed) -> Array:
        prior = np.ones(len(block.y)) if block.prior is None else block.prior
        return np.array([np.dot(prior, block.y), prior.sum()])

    def passes(work: Any) -> Any:
        return whole(lambda block: work(bare(block)))

    if not width:
        return Likelihood(family, passes, np.ones(0))(np.zeros(0), False).deviance
    if not fit.design.terms.offsets:
        with np.errstate(all="ignore"):
            eta = family.link.predictor(np.divide(*whole(sums)))
        if math.isinf(eta):
            return 0.0
        return Likelihood(family, passes, np.ones(1))(np.array([eta]), False).deviance
    likelihood = Likelihood(family, passes, passes(lambda block: reach_of(family, block)).scaled())
    try:
        return likelihood.minimize_within(cold_start(likelihood), np.eye(1), _gain(fit)).deviance
    except FitError:  # no one mean is possible beside these offsets
        return math.nan


def _gain(fit: "GeneralizedFit") -> float:
    dispersion = float(np.nan_to_num(fit.covariance.dispersion))
    return 1e-11 * (max(dispersion, 1.0) if fit.family.can_separate else dispersion)


def _tests(
    fit: "GeneralizedFit",
    sizes: Sequence[int],
    drops: Sequence[float],
    hypotheses: Sequence[Array],
    betas: Sequence[Array] | None = None,
    df_residual: Any = None,
) -> dict[str, Any]:
    """Chi-square or F from drops in deviance; with robust errors, Wald's F on `hypotheses`."""
    covariance, df = fit.covariance, np.array(sizes, dtype=np.int64)
    drop = np.maximum(drops, 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = drop / np.where(df > 0, df, np.nan) / covariance.dispersion
    rest = covariance.df.min() if df_residual is None else df_residual
    if covariance.meat_root is None:
        p = f_test_p(ratio, df, rest)
    elif fit.separation is not None:
        ratio = p = np.full(len(df), np.nan)
    else:
        thetas = [triangle(fit) @ beta for beta in betas or [fit.beta] * len(df)]
        ratio, p = joint_tests(fit, hypotheses, thetas, rest)
    statistic = ratio * df if statistic_name(fit) == "chi-square" else ratio
    return {"df": df, "deviance": drop, "statistic": statistic, "p_value": p}


def statistic_name(fit: "GeneralizedFit") -> str:
    covariance = fit.covariance
    return "chi-square" if covariance.meat_root is None and np.isinf(covariance.df[0]) else "F"


def _about_tests(fit: "GeneralizedFit") -> list[str]:
    if fit.covariance.meat_root is not None:
        notes = [about_joint_tests(fit)]
        return notes + ["Under separation it does not exist."] * (fit.separation is not None)
    if statistic_name(fit) == "F":
        return [
            "The statistic is F: the drop in deviance a degree of freedom, over the dispersion."
        ]
    penalized = "penalized " * fit.recipe.firth
    return [f"The statistic is the {penalized}likelihood-ratio chi-square: the drop in deviance."]


def _least(fit: "GeneralizedFit", problem: Problem, columns: Array, origin: Any = 0.0) -> float:
    """The least deviance, with any penalty, over beta = origin + columns @ u."""
    within = problem.locate(columns)
    start = cold_start(problem.likelihood, within)
    if np.ndim(origin):
        start = start + problem.locate(origin)
    return problem.likelihood.minimize_within(start, within, _gain(fit)).deviance


def test_terms(fit: "GeneralizedFit", kind: int) -> tuple[Table, list[str]]:
    framed = fit if fit.separation is None else replace(fit, basis=basis_of(fit.data))
    frame, layout = framed.basis, fit.design.layout
    problem = Problem.of(fit.data, fit.family, frame, fit.recipe.firth)
    hypotheses, columns = term_hypotheses(framed, kind), triangle(framed)
    known: dict[bytes, float] = {}

    def least(key: Any, directions: Array) -> float:
        if directions.shape[1] == frame.rank and not fit.recipe.firth:
            return fit.deviance
        if key.tobytes() not in known:
            known[key.tobytes()] = _least(fit, problem, frame.root @ directions)
        return known[key.tobytes()]

    drops, left = [], []
    for term, hypothesis in enumerate(hypotheses):
        above = containing(fit, term) if kind == 2 else []
        used = layout.term_of <= term if kind == 1 else ~np.isin(layout.term_of, above)
        larger = np.eye(frame.rank) if used.all() else span(columns[:, used])
        left.append(least(used, larger))
        drops.append(least(used & (layout.term_of != term), beyond(hypothesis, larger)) - left[-1])
    sizes = [hypothesis.shape[1] for hypothesis in hypotheses]
    own_df = np.array([fit.covariance.df[layout.term_of == t].min() for t in range(len(sizes))])
    table = {"term": list(layout.term_names), **_tests(fit, sizes, drops, hypotheses, None, own_df)}
    if kind == 1 and not fit.recipe.firth:
        later = np.cumsum(sizes[::-1], dtype=np.int64)[::-1] - table["df"]
        table |= {"df_residual": round(fit.df_residual) + later, "residual_deviance": left}
    fixed = ["Theta is held at its estimate."] * (fit.family.name == "negative_binomial")
    return table, _about_tests(fit) + fixed


def test_nested(chain: Sequence["GeneralizedFit"], source: Source) -> tuple[Table, list[str]]:
    """Each fit against the one before, on the last one's dispersion or covariance."""
    fit = chain[-1]

    def kind(one: "GeneralizedFit") -> tuple[Any, ...]:
        return one.family.name, one.family.link_name, one.recipe.firth, one.design.response_levels

    if any(kind(one) != kind(fit) for one in chain):
        raise HookeError(
            "The fits differ in family, link, event or firth, so neither is nested in the other. "
            "Use hk.compare to rank them."
        )
    frames = [least_squares(one.data)[0].basis for one in chain]
    for (small, large), bases in zip(pairwise(chain[:-1]), pairwise(frames), strict=False):
        embedding(small, large, source, bases)
    frame = frames[-1]
    places = [
        [frame.root @ part for part in embedding(one, fit, source, (own, frame))]
        for one, own in zip(chain[:-1], frames, strict=False)
    ] + [[frame.root, np.zeros(len(fit.beta))]]
    misfits = [one.deviance for one in chain]
    if fit.recipe.firth:  # every model takes the largest one's penalty
        problem = Problem.of(fit.data, fit.family, frame, firth=True)
        misfits = [_least(fit, problem, *place) for place in places]
    elif fit.family.name == "negative_binomial":  # each has its own theta
        misfits = [-2 * log_likelihood(one) for one in chain]
    hypotheses = []
    if fit.separation is None:
        spans = [np.linalg.qr(triangle(fit) @ columns).Q for columns, _ in places]
        hypotheses = [beyond(*pair) for pair in pairwise(spans)]
    sizes = np.diff([one.basis.rank for one in chain]).tolist()
    betas = [fit.beta - gap for _, gap in places[:-1]]
    left = {
        "df_residual": [round(one.df_residual) for one in chain[1:]],
        "residual_deviance": [one.deviance for one in chain[1:]],
    }
    return _tests(fit, sizes, list(-np.diff(misfits)), hypotheses, betas) | left, _about_tests(fit)
