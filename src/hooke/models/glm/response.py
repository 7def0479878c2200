"""What each family accepts as a response, and which outcome is the event."""

from dataclasses import replace
from typing import Any

import numpy as np

from hooke.errors import DataError, HookeError, listing, suggestion
from hooke.formula.design import Design, Rows, is_pair
from hooke.formula.model_data import ModelData
from hooke.models.glm.families import Family
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.matrix import product_of

_PLAIN_PAIRS = {("yes", "no"), ("true", "false"), ("y", "n"), ("success", "failure")}


def oriented(data: ModelData, family: Family, event: str | None = None) -> ModelData:
    """The data with a response that the family can read: a binary one has its event coded 1."""
    design = data.design
    response, levels = design.terms.response, design.response_levels
    assert response is not None
    if family.kind.response != "share":
        if is_pair(response) or not set(levels or ()) <= {"False", "True"}:
            raise DataError(
                f"A {family.name} response must be one column of numbers, and {response} is not. "
                'For two outcomes, or counts of successes and failures, use family="binomial".'
            )
        wanted = levels and ("False", "True")
    elif is_pair(response):
        if event is not None:
            raise HookeError("With cbind(), the first count is the event. Leave out event=.")
        return data
    else:
        wanted = _ordered(str(response), levels, event)
    if wanted == levels:
        return data
    return ModelData(replace(design, response_levels=wanted), data.source)


def outcomes(design: Design) -> tuple[str, ...]:
    """What a binomial response calls the other outcome, and the event."""
    response = design.terms.response
    if response is not None and is_pair(response):
        return str(response.args[1]), str(response.args[0])
    return design.response_levels or ("0", "1")


def _ordered(
    response: str, levels: tuple[str, ...] | None, event: str | None
) -> tuple[str, ...] | None:
    if levels is None:
        if event in (None, "1", "True"):
            return None
        if event in ("0", "False"):
            return ("1", "0")
        raise HookeError(
            f"{response} holds numbers, so the event is 1 or 0. For another value, write the "
            f"response as I({response} == {event})."
        )
    if set(levels) <= {"False", "True"}:
        levels = ("False", "True")
    if len(levels) != 2:
        way_out = f'For one against the rest, write the response as I({response} == "{levels[0]}").'
        raise DataError(
            f"A binomial response has two outcomes, but {response} has {len(levels):,}: "
            f"{listing(levels)}. {way_out if len(levels) > 2 else 'The fit needs rows of both.'}"
        )
    if event is None:
        backwards = (levels[0].casefold(), levels[1].casefold()) in _PLAIN_PAIRS
        return levels[::-1] if backwards else levels
    if event not in levels:
        raise HookeError(f"{response} has no outcome {event!r}. {suggestion(event, levels)}")
    return levels if event == levels[1] else levels[::-1]


def check_response(family: Family, design: Design, rows: Rows) -> None:
    """Refuse the first row whose response the family cannot give."""
    y, kind = rows.y, family.kind.response

    def refuse(faulty: Mask, values: Array, rule: str, way_out: str) -> None:
        if faulty.any():
            row = int(np.argmax(faulty))
            raise DataError(
                f"With family={family.name!r}, {design.terms.response} {rule}, but row "
                f"{rows.block.span[row] + 1} has {values[row]:.10g}. {way_out}"
            )

    mend = "Correct that row, or choose another family."
    if kind == "positive":
        refuse(y <= 0, y, "must be above zero", mend)
    elif kind == "count":
        refuse(y < 0, y, "cannot be negative", mend)
        if not family.is_quasi:
            way_out = (
                'For rates, model the count with offset(log(exposure)), or use "quasipoisson".'
            )
            refuse(_fractional(y), y, "must be a whole count", way_out)
    elif kind == "share" and (rows.trials is not None or (y * (1 - y)).any()):
        way_out = "Code the outcomes as 0 and 1, or give counts as cbind(successes, failures)."
        refuse((y < 0) | (y > 1), y, "must lie between 0 and 1", way_out)
        if family.is_quasi:
            return
        if rows.trials is not None:
            for counts in (y * rows.trials, (1 - y) * rows.trials):
                faulty = _fractional(counts, rows.trials)
                refuse(faulty, counts, "must hold whole counts", 'Use "quasibinomial" for others.')
            return
        way_out = (
            "A proportion needs its number of trials: give cbind(successes, failures), or the "
            'trials as weights=. If there are none, use "quasibinomial".'
        )
        successes: Any = product_of(y, rows.precision)
        # A proportion may have been rounded for print.
        faulty = (y < 1) & (
            np.abs(successes - np.rint(successes)) > 1e-3 * successes / y.clip(1e-9)
        )
        if rows.precision is None:
            faulty = (y > 0) & (y < 1)
        refuse(faulty, y, "must be 0, 1 or a share of known trials", way_out)


def _fractional(values: Array, size: Array | None = None) -> Mask:
    return np.asarray(np.abs(values - np.rint(values)) > 1e-9 * (values if size is None else size))
