"""The bootstrap of the user's function of arrays or of a table."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hooke.data.convert import is_from
from hooke.data.inputs import as_source
from hooke.data.memory import from_mapping
from hooke.errors import DataError, HookeError
from hooke.inference.samples import dropped_note
from hooke.numeric.arrays import Indices
from hooke.resampling.batches import in_turn
from hooke.resampling.bootstrap.labelled import with_labels
from hooke.resampling.bootstrap.of_samples import holds_samples, is_array
from hooke.resampling.bootstrap.plan import Plan, refuse_response_schemes
from hooke.resampling.bootstrap.result import Experiment, Outcome
from hooke.resampling.bootstrap.statistic import Statistic
from hooke.resampling.bootstrap.units import Resamples, Subsets, codes_of
from hooke.resampling.functions import aligned, as_values, function_name, names_of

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
    if isinstance(data, np.ndarray) or hasattr(data, "take"):
        return data
    as_source(data)
    raise DataError(
        "A function needs the whole table in memory. Give a frame, a dict of arrays or a path."
    )


def _taken(table: Any, rows: Indices) -> Any:
    if isinstance(table, Mapping):
        return {key: values[rows] for key, values in table.items()}
    if is_from("pandas", "DataFrame", table):
        return table.take(rows).reset_index(drop=True)
    return (
        table.take(rows, axis=0)
        if isinstance(table, np.ndarray)
        else (table[rows] if is_from("polars", "DataFrame", table) else table.take(rows))
    )


def _complete(array: Any) -> Any:
    if array.dtype.kind != "f":
        return np.ones(len(array), dtype=bool)
    return ~np.isnan(array).any(axis=tuple(range(1, array.ndim)))


def _as_array(values: Any) -> Any:
    array = np.asarray(values)
    if not array.ndim:
        raise DataError(f"Give a list or array of values, not {values!r:.40}.")
    if np.ma.is_masked(values) or (array.dtype == object and array.ndim == 1):
        column = from_mapping({"x": values}).gather(["x"]).columns["x"]
        return column if isinstance(column, np.ndarray) else array
    return array


def function_experiment(
    data: Any, function: Callable[..., Any], plan: Plan, paired: bool | None
) -> Experiment:
    plan = plan.settled()
    refuse_response_schemes(plan)
    if plan.scheme == "poisson":
        raise HookeError('A function takes rows, not weights. Use scheme="rows".')
    apart, dropped, strata = False, 0, None
    if is_array(data):
        held = list(map(_as_array, data if holds_samples(data) else [data]))
        apart = _stand_apart(list(map(len, held)), paired, plan)
        kept = list(map(_complete, held))
        kept = kept if apart else [np.all(kept, axis=0)] * len(held)
        dropped = sum(int(np.sum(~mask)) for mask in (kept if apart else kept[:1]))
        held, used = [array[mask] for array, mask in zip(held, kept, strict=True)], kept[0]
        source, lengths = as_source({"x": np.zeros(len(used))}), list(map(len, held))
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

    def call(rows: Indices) -> Any:
        if not apart:
            return function(*(_taken(one, rows) for one in held))
        pieces = (rows[(rows >= starts[j]) & (rows < starts[j + 1])] for j in range(len(held)))
        return function(*map(_taken, held, map(np.subtract, pieces, starts)))

    answer = call(np.arange(starts[-1]))
    terms, estimates = names_of(answer, function), as_values(answer)
    if np.isnan(estimates).all():
        raise DataError("The function gives no number for the data itself. Are values missing?")

    def evaluate(resamples: Resamples | Subsets) -> Outcome:
        values, faults = [], []
        with np.errstate(all="ignore"):
            for rows in resamples.rows():
                try:
                    values.append(aligned(call(rows), terms))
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
        scalar=len(terms) == 1,
        notes=dropped_note(dropped),
        flavor="pandas" if type(data).__module__.startswith("pandas") else "polars",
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
