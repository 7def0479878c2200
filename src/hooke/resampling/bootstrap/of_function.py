"""The bootstrap of the user's function of arrays or of a table."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hooke.data.columns import missing
from hooke.data.convert import is_from
from hooke.data.inputs import as_source
from hooke.data.memory import from_mapping
from hooke.errors import DataError, HookeError
from hooke.inference.samples import dropped_note
from hooke.numeric.arrays import Indices, Mask
from hooke.resampling.batches import in_turn
from hooke.resampling.bootstrap.labelled import with_labels
from hooke.resampling.bootstrap.of_samples import holds_samples, is_array
from hooke.resampling.bootstrap.plan import Plan, refuse_response_schemes
from hooke.resampling.bootstrap.result import Experiment, Outcome
from hooke.resampling.bootstrap.statistic import Statistic
from hooke.resampling.bootstrap.units import Resamples, Subsets, codes_of
from hooke.resampling.functions import aligned, as_values, first_call, function_name, names_of

_USUAL_RESAMPLES = 2_000


def _in_memory(data: Any) -> Any:
    """A table whose rows can be taken by number."""
    if isinstance(data, str | os.PathLike):
        from hooke.data.files import read

        return read(data)
    if isinstance(data, Mapping):
        source = from_mapping(data)
        arrays = {key: np.asarray(values) for key, values in data.items()}
        if any(len(values) != source.n_rows for values in arrays.values()):
            raise DataError("The columns differ in length. Give separate samples as a tuple.")
        return arrays
    if is_from("pandas", "DataFrame", data) or is_from("polars", "DataFrame", data):
        return data
    if is_from("polars", "LazyFrame", data):
        return data.collect()
    if isinstance(data, np.ndarray) or hasattr(data, "take"):
        return data
    as_source(data)
    raise DataError(
        "A function needs the whole table in memory. Give a frame, a dict of arrays or a path."
    )


def _is_pandas(data: Any) -> bool:
    return is_from("pandas", "DataFrame", data) or is_from("pandas", "Series", data)


def _taken(data: Any, rows: Indices) -> Any:
    """Some rows, as the same kind of thing."""
    if isinstance(data, np.ndarray):
        return data.take(rows, axis=0)
    if isinstance(data, Mapping):
        return {key: values[rows] for key, values in data.items()}
    if _is_pandas(data):
        return data.take(rows).reset_index(drop=True)
    return data.take(rows) if hasattr(data, "take") else data[rows]


def _as_array(values: Any) -> tuple[Any, Mask]:
    """An array, unless it is a series; and which of its rows are complete."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError("The rows differ in length. Give separate samples as a tuple.") from None
    if not array.ndim:
        raise DataError(f"Give a list or array of values, not {values!r:.40}.")
    complete = np.ones(len(array), dtype=bool)
    if array.ndim == 1 and (np.ma.is_masked(values) or array.dtype == object):
        column = from_mapping({"x": values}).gather(["x"]).columns["x"]
        array, complete = column if isinstance(column, np.ndarray) else array, ~missing(column)
    elif array.dtype.kind == "f":
        complete = np.asarray(~np.isnan(array).any(axis=tuple(range(1, array.ndim))))
    return values if _is_pandas(values) or is_from("polars", "Series", values) else array, complete


def function_experiment(
    data: Any, function: Callable[..., Any], plan: Plan, paired: bool | None
) -> Experiment:
    plan = plan.settled()
    refuse_response_schemes(plan)
    if plan.scheme == "poisson":
        raise HookeError('A function takes rows, not weights. Use scheme="rows".')
    apart, dropped, strata = False, 0, None
    if is_array(data):
        given = map(_as_array, data if holds_samples(data) else [data])
        held, kept = map(list, zip(*given, strict=True))
        apart = _stand_apart(list(map(len, held)), paired, plan)
        kept = kept if apart else [np.all(kept, axis=0)] * len(held)
        dropped = sum(int(np.sum(~mask)) for mask in (kept if apart else kept[:1]))
        held, used = list(map(_taken, held, map(np.flatnonzero, kept))), kept[0]
        source, lengths = as_source({"x": np.zeros(len(used))}), list(map(len, held))
        source.index = getattr(data[0] if holds_samples(data) else data, "index", None)
    else:
        held = [_in_memory(data)]
        source = as_source(held[0])
        used, lengths = slice(None), [source.n_rows or 0]
    if min(lengths) < 2:
        raise DataError(f"The bootstrap needs two complete rows or more, not {min(lengths)}.")
    labelled, columns = with_labels(source, plan.labels)
    block = labelled.gather([])[used]
    codes = {option: codes_of(block, column, f"{option}=") for option, column in columns.items()}
    strata = np.repeat(np.arange(len(held)), lengths) if apart else codes.get("strata")
    starts = np.cumsum([0, *(lengths if apart else lengths[:1])])
    units = plan.units(int(starts[-1]), strata, codes.get("cluster"))

    def arguments(rows: Indices) -> list[Any]:
        if not apart:
            return [_taken(one, rows) for one in held]
        pieces = (rows[(rows >= starts[j]) & (rows < starts[j + 1])] for j in range(len(held)))
        return list(map(_taken, held, map(np.subtract, pieces, starts)))

    hint = "It gets each array or table that you gave, and no other argument, such as axis."
    answer = first_call(function, arguments(np.arange(starts[-1])), hint)
    terms, estimates = names_of(answer, function), as_values(answer)
    if np.isnan(estimates).all():
        raise DataError("The function gives no number for the data itself. Are values missing?")

    def evaluate(resamples: Resamples | Subsets) -> Outcome:
        values, faults = [], []
        with np.errstate(all="ignore"):
            for rows in resamples.rows():
                try:
                    values.append(aligned(function(*arguments(rows)), terms))
                except Exception as error:
                    values.append(np.full(len(terms), np.nan))
                    faults.append(f"{type(error).__name__}: {error}")
        return Outcome(np.array(values), faults)

    statistic = Statistic(units, evaluate, min(200_000 / units.n_rows, 50), in_turn)
    return Experiment(
        subject=function_name(function),
        terms=terms,
        estimates=estimates,
        scheme=str(plan.scheme),
        about="of each sample on its own" if apart and units.block == 1 else units.about,
        usual_resamples=_USUAL_RESAMPLES,
        run=statistic.run,
        influence=statistic.jackknife,
        units=units.size // units.block,
        strata=units.n_strata,
        scalar=len(terms) == 1,
        notes=dropped_note(dropped),
        flavor="pandas" if _is_pandas(held[0]) else "polars",
    )


def _stand_apart(lengths: Sequence[int], paired: bool | None, plan: Plan) -> bool:
    """Whether several arrays are independent samples."""
    if len(lengths) == 1:
        return False
    equal = len(set(lengths)) == 1
    if paired is None and equal:
        raise HookeError(
            "Arrays of one length may be columns of the same rows, or independent samples. "
            "Say paired=True or paired=False."
        )
    if paired and not equal:
        raise DataError(f"Paired arrays need one length, not {' and '.join(map(str, lengths))}.")
    if not paired and plan.labels:
        raise HookeError("strata= and cluster= label rows, so give the samples as one table.")
    return not paired
