"""A fit on the response's own scale: ratios, marginal effects, a confusion table, new responses."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hooke import text
from hooke.data.columns import Labels
from hooke.data.inputs import Table
from hooke.data.source import Flavor
from hooke.errors import DataError, HookeError, check_fraction, listing
from hooke.formula.design import Rows
from hooke.formula.factors import factor_call
from hooke.formula.model_data import ModelData
from hooke.formula.tree import Node, names_in
from hooke.inference.estimate import critical_value, estimates_grid, wald_columns
from hooke.inference.result import Result
from hooke.models.glm.families import Family
from hooke.models.glm.likelihood import Observed
from hooke.models.glm.response import check_response, outcomes
from hooke.numeric.arrays import Array

if TYPE_CHECKING:
    from hooke.models.glm.fit import GeneralizedFit


@dataclass(frozen=True, repr=False, eq=False)
class Digest(Result):
    """A table made from a fit, with its printed form."""

    content: Table
    printed: text.Summary
    table_flavor: Flavor
    measures: Mapping[str, Any] = field(default_factory=dict)

    @property
    def flavor(self) -> Flavor:
        return self.table_flavor

    @property
    def stats(self) -> Mapping[str, Any]:
        return self.measures

    def columns(self) -> Table:
        return self.content

    def summary(self) -> text.Summary:
        return self.printed


def ratio_name(family: Family) -> str | None:
    if family.link_name == "log":
        return "rate ratio" if family.kind.response == "count" else "ratio of means"
    return {"logit": "odds ratio", "cloglog": "hazard ratio"}.get(family.link_name)


def ratios(
    fit: "GeneralizedFit", links: tuple[str, ...], level: float | None, interval: str | None
) -> Digest:
    family = fit.family
    if family.link_name not in links:
        raise HookeError(
            f"These ratios need a {' or '.join(links)} link, and the fit has {family.link_name}. "
            "marginal_effects() serves any link."
        )
    table = fit.columns(level, interval)
    with np.errstate(over="ignore"):
        found = {name: np.exp(table[name]) for name in ("estimate", "low", "high")}
    found = {"term": table["term"], **found, "p_value": table["p_value"]}
    notes = [f"Intervals are {text.percent(fit.level_or_own(level))}."]
    if fit.design.terms.intercept:
        notes.append("The intercept's row is the baseline itself, not a ratio.")
    title = f"{str(ratio_name(family)).capitalize()} for each term: {fit.formula}"
    printed = text.Summary(title, [text.Grid.of(found), text.Lines(notes)])
    return Digest(found, printed, fit.flavor, {"ratios": ratio_name(family)})


# Average marginal effects


_MOST_SHORTENINGS = 12


class _Predictor(NamedTuple):
    column: str
    levels: tuple[str, ...] | None  # None for a slope
    spread: float = 0.0
    linear: bool = False  # it enters only as itself, so any step gives the slope exactly


def _is_column(node: Node) -> bool:
    asked = factor_call(node)
    return (node if asked is None else asked.operand).op == "name"


def _predictors(fit: "GeneralizedFit") -> tuple[list[_Predictor], list[str]]:
    """Each column of the data that the terms read; and those whose effect is a jump."""
    design, found, skipped = fit.design, [], []
    variables = list(zip(design.terms.variables, design.levels, strict=True))
    for column in (name for name in names_in(*design.terms.variables) if name not in design.unread):
        uses = [(node, levels) for node, levels in variables if column in names_in(node)]
        own = next((levels for node, levels in uses if levels and _is_column(node)), None)
        if own is not None:
            found.append(_Predictor(column, own))
        elif any(levels for _, levels in uses) or column not in fit.support.ranges:
            skipped.append(column)
        else:
            low, high = fit.support.ranges[column]
            binary = (low, high) == (0, 1) and not fit.data.reduce(
                lambda rows, c=column: np.count_nonzero(rows.block.columns[c] % 1)  # type: ignore[misc]
            )
            linear = all(node.op == "name" for node, _ in uses)
            linear &= column not in names_in(*design.terms.offsets)
            found.append(
                _Predictor(column, ("0", "1") if binary else None, high - low or 1, linear)
            )
    return found, skipped


def _average_effects(fit: "GeneralizedFit", predictor: _Predictor, rows: Rows) -> Array:
    """For each level, or for the slope: the sum over rows, then its gradient by beta."""
    link, column = fit.family.link, rows.block.columns[predictor.column]
    weights = _observations(fit, rows)

    def changed(values: Any) -> Rows:
        block = replace(rows.block, columns={**rows.block.columns, predictor.column: values})
        return fit.design.encode(block, response=False)

    def summed(at: Rows, value: Array, gradient: Array) -> Array:
        total = np.nan if fit.inestimable(at).any() else np.dot(weights, value)
        if fit.separation is not None and fit.separation.beyond(at).any():
            gradient = gradient * np.nan  # the limit has no standard error
        return np.append(total, at.x.t_times(weights * gradient))

    if predictor.levels is not None:
        by_level = []
        for level in predictor.levels:
            if isinstance(column, Labels):
                codes = np.zeros(rows.size, dtype=np.intp)
                if column.boolean:
                    at = changed(replace(column, codes=codes + (level == "True")))
                else:
                    at = changed(replace(column, codes=codes, levels=(level,)))
            else:
                at = changed(np.full(rows.size, float(level)))
            by_level.append(summed(at, fit.predict_rows(at), link.slope(fit.linear_predictor(at))))
        return np.asarray(np.array(by_level)[1:] - by_level[0])
    values = np.asarray(column, dtype=np.float64)
    step: Any = predictor.spread
    if not predictor.linear:
        step = _short_steps(lambda at: fit.linear_predictor(changed(at)), values, predictor)
    above, below = changed(values + step), changed(values - step)
    run = (values + step) - (values - step)
    rise = (fit.linear_predictor(above) - fit.linear_predictor(below)) / run
    eta = fit.predictor(rows)
    slope, curve = (np.where(np.isinf(eta), 0.0, f(eta)) for f in (link.slope, link.curve))
    sums = summed(rows, slope * rise, curve * rise)
    sums[1:] += above.x.t_times(weights * slope / run) - below.x.t_times(weights * slope / run)
    if fit.inestimable(above).any() or (fit.separation and _moves_beyond(fit, above, below)):
        sums[0] = np.nan
    return sums[None]


def _short_steps(eta_at: Callable[[Array], Array], values: Array, predictor: _Predictor) -> Array:
    """Each row's step, over which η is straight. log1p(x) bends within 1, whatever x's range."""
    sizes, spread, here = np.abs(values), predictor.spread, eta_at(values)
    step = 1e-5 * np.where(sizes > 1e-12 * spread, np.minimum(sizes, spread), spread)
    for _ in range(_MOST_SHORTENINGS):
        try:
            above, below = eta_at(values + step), eta_at(values - step)
        except DataError:  # beyond a function's domain, for which zeros are the first suspects
            guessed = step > 1e-5 * sizes
            step = np.where(guessed, step / 30, step) if guessed.any() else step / 30
            continue
        bend = np.abs(above + below - 2 * here)
        bent = bend > 1e-3 * np.abs(above - below) + 1e-9 * (1 + np.abs(here))
        if not bent.any():
            return np.asarray(step)
        step = np.where(bent, step / 30, step)
    raise HookeError(
        f"The mean has no slope by {predictor.column} in some rows, where a term jumps or its "
        "function ends. Compare .predict() at two values of it."
    )


def _moves_beyond(fit: "GeneralizedFit", above: Rows, below: Rows) -> bool:
    """Whether the slope itself is infinite, so that the mean jumps."""
    assert fit.separation is not None
    change = above.x.times(fit.separation.flat) - below.x.times(fit.separation.flat)
    return bool(np.abs(change).max() > fit.separation.tolerance)


def _observations(fit: "GeneralizedFit", rows: Rows) -> Array:
    """How many each row stands for."""
    weights = Observed.of(rows).prior if fit.family.kind.response == "share" else rows.counts
    return np.ones(rows.size) if weights is None else weights


def marginal_effects(fit: "GeneralizedFit", level: float) -> Digest:
    predictors, skipped = _predictors(fit)
    if not predictors:
        raise HookeError("The fit has no predictor with a slope or with levels to compare.")

    def work(rows: Rows) -> tuple[Any, ...]:
        parts = []
        for predictor in predictors:
            try:
                with np.errstate(all="ignore"):
                    parts.append(_average_effects(fit, predictor, rows))
            except DataError as error:
                raise HookeError(
                    f"The formula cannot be worked out when {predictor.column} is changed, so "
                    f"that has no marginal effect: {error}"
                ) from None
        return np.vstack(parts), _observations(fit, rows).sum()

    means = np.divide(*fit.data.reduce(work))
    names = []
    for column, levels, *_ in predictors:
        names += [column] if levels is None else [f"{column}[{level}]" for level in levels[1:]]
    errors = np.linalg.norm(fit.covariance.spread(means[:, 1:] @ fit.basis.root), axis=1)
    errors[np.isnan(means[:, 0])] = np.nan
    table = wald_columns(names, means[:, 0], errors, fit.joint_df, level)
    what = "the event's chance" if fit.family.kind.response == "share" else "the mean"
    notes = [
        f"Each is the change in {what} for a unit of the predictor, or from its first level, "
        "averaged over the rows. Intervals are by the delta method."
    ]
    if skipped:
        notes.append(f"Left out, as the formula makes it a jump: {listing(skipped)}.")
    grid = estimates_grid(table, level, "z" if math.isinf(fit.joint_df) else "t")
    printed = text.Summary(f"Average marginal effects: {fit.formula}", [grid, text.Lines(notes)])
    return Digest(table, printed, fit.flavor)


def confusion(fit: "GeneralizedFit", data: ModelData, threshold: float) -> Digest:
    if fit.family.kind.response != "share":
        raise HookeError("A confusion table is for a binomial fit. Use .score() for others.")
    threshold = check_fraction("threshold", threshold)

    def work(rows: Rows) -> Array:
        check_response(fit.family, data.design, rows)
        called, weights = fit.predict_rows(rows) > threshold, _observations(fit, rows)
        return np.array([np.bincount(called, weights * y, 2) for y in (1 - rows.y, rows.y)])

    counts = data.reduce(work).round(6)
    if not (counts % 1).any():
        counts = counts.astype(np.int64)
    other, event = outcomes(fit.design)
    table = {
        "observed": [other, other, event, event],
        "predicted": [other, event, other, event],
        "count": counts.ravel(),
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        specificity, sensitivity = counts.diagonal() / counts.sum(axis=1)
        rates = {
            "accuracy": float(counts.trace() / counts.sum()),
            "sensitivity": float(sensitivity),
            "specificity": float(specificity),
            "precision": float(counts[1, 1] / counts[:, 1].sum()),
        }
    grid = text.Grid(
        ["observed", f"predicted {other}", f"predicted {event}"],
        [[name, *map(text.count, row)] for name, row in zip((other, event), counts, strict=True)],
    )
    lines = [", ".join(f"{k} {text.number(v, 3)}" for k, v in rates.items()).capitalize() + "."]
    if data is fit.attached:
        lines.append("These are the fit's own rows, so new ones will do somewhat worse.")
    printed = text.Summary(f"Confusion at {threshold:g}: {fit.formula}", [grid, text.Lines(lines)])
    return Digest(table, printed, fit.flavor, {"threshold": threshold, **rates})


def response_bounds(
    fit: "GeneralizedFit", mean: Array, eta: Array, error: Array, precision: Any, level: float
) -> tuple[Array, Array]:
    """Quantiles of a new response, whose variance is the family's plus that of the fitted mean."""
    from scipy import stats

    family, tails = fit.family, np.array([[1 - level], [1 + level]]) / 2
    if family.kind.response == "share":
        raise HookeError('A single outcome has no interval. Ask for its chance with kind="mean".')
    widening = (critical_value(level, fit.joint_df) / critical_value(level)) ** 2
    with np.errstate(all="ignore"):
        noise = family.variance(mean) * fit.covariance.dispersion
        noise = noise if precision is None else noise / precision
        variance = (noise + (family.link.slope(eta) * error) ** 2) * widening
        if family.kind.response == "real":
            ends = stats.norm.ppf(tails, mean, np.sqrt(variance))
        elif family.kind.response == "positive":
            ends = stats.gamma.ppf(tails, mean * mean / variance, scale=variance / mean)
        else:
            chance = np.minimum(mean / variance, 1 - 1e-9)
            ends = stats.nbinom.ppf(tails, mean * chance / (1 - chance), chance)
    ends[:, np.isinf(error)] = [[0.0], [np.inf]]
    return ends[0], ends[1]
