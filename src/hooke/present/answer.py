"""A fit's estimates in plain sentences, which speak of association and never of cause."""

import math
from collections import Counter
from typing import Any

import numpy as np

from hooke import text
from hooke.formula.layout import label
from hooke.formula.tree import names_in
from hooke.inference.estimate import Estimate
from hooke.inference.linear_predictor import LinearPredictorFit
from hooke.inference.parametric import ParametricFit

_MOST_SENTENCES = 6
_RATIOS = {"logit": "odds", "log": "mean"}


def plain_answer(result: Any) -> list[str]:
    if not isinstance(result, ParametricFit):
        return []
    table, level = result.columns(), result.recipe.level
    estimates = [Estimate.from_row(table, row, level) for row in range(len(result.terms))]
    phrases = _plain_columns(result) if isinstance(result, LinearPredictorFit) else {}
    shown = [
        j
        for j, one in enumerate(estimates)
        if not math.isnan(one.value) and one.name != "Intercept"
    ]
    strongest = sorted(shown, key=lambda j: -np.nan_to_num(abs(estimates[j].statistic)))
    sentences = [
        _association(result, phrases[j], estimates[j])
        if j in phrases
        else f"{estimates[j].headline()}."
        for j in sorted(strongest[:_MOST_SENTENCES])
    ]
    if len(shown) > _MOST_SENTENCES:
        sentences.append(f"These are the clearest of {len(shown):,} estimates; the table has all.")
    if phrases:
        others = "Each compares rows that are alike in the other predictors. " * (
            len(result.design.predictors) > 1
        )
        sentences.append(f"{others}An association in the data does not show a cause.")
    return sentences


def _plain_columns(fit: LinearPredictorFit) -> dict[int, str]:
    """For each coefficient that can be read alone, the comparison that it makes."""
    design, link = fit.design, getattr(fit.recipe, "link", "identity")
    if link != "identity" and link not in _RATIOS:
        return {}
    reads = [names_in(*(design.terms.variables[v] for v in term)) for term in design.terms.terms]
    uses = Counter(column for columns in reads for column in columns)
    phrases = {}
    for piece in design.layout.pieces:
        if len(piece.variables) > 1 or any(uses[column] > 1 for column in reads[piece.term]):
            continue
        node, levels = design.terms.variables[piece.variables[0]], design.levels[piece.variables[0]]
        if levels is None and node.value not in ("poly", "ns", "bs"):
            unit = "day" if node.value in design.dates else "unit"
            phrases[int(piece.at[0])] = f"One {unit} more of {label(node)}"
        elif levels is not None and piece.reduced:
            for column, level in zip(piece.at.tolist(), levels[1:], strict=False):
                phrases[column] = f"{label(node)} = {level}, rather than {levels[0]},"
    return {column: phrase for column, phrase in phrases.items() if np.isfinite(fit.coef[column])}


def _association(fit: ParametricFit, comparison: str, estimate: Estimate) -> str:
    design, link = fit.design, getattr(fit.recipe, "link", "identity")
    response = label(design.terms.response) if design.terms.response else ""
    numbers = np.array([estimate.value, estimate.low, estimate.high])
    if link != "identity":
        with np.errstate(over="ignore"):
            numbers = np.exp(numbers)
    digits = text.digits_to_resolve(numbers[0], (numbers[2] - numbers[1]) / 4)
    value, low, high = (text.number(number, digits) for number in numbers)
    change = f"a difference of {value} in {response}"
    if link != "identity":
        event = f"{response} = {design.response_levels[-1]}" if design.response_levels else response
        change = f"{value} times the {_RATIOS[link]} of {event}"
    unclear = ", so the direction is unclear" if estimate.low <= 0 <= estimate.high else ""
    interval = f"{text.percent(estimate.level)} interval {low} to {high}{unclear}"
    return f"{comparison} goes with {change} ({interval})."
