"""The user's own log-likelihood: which of its arguments are data, and which are parameters."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from hooke.data.columns import Column, Labels
from hooke.data.source import Source
from hooke.errors import DataError, HookeError, suggestion
from hooke.formula.design import Rows
from hooke.numeric.arrays import Array

_MOST_REPEATED = 50_000_000


def _signature(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        raise HookeError("Give a function with named arguments, as in f(x, mu, sigma).") from None


def arguments_of(function: Callable[..., Any], others: Sequence[str] = ()) -> list[str]:
    """The names that can be passed by keyword; `others` too, if it takes any keyword."""
    found = _signature(function).values()
    named = [p.name for p in found if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    if any(p.kind is p.VAR_KEYWORD for p in found):
        named += others
    return list(dict.fromkeys(named))


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    found = _signature(function).values()
    return {p.name: p.default for p in found if p.default is not p.empty}


def guarded(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Array:
    """The function's value, with -inf where arithmetic fails, as math.log(-1) does."""
    try:
        with np.errstate(all="ignore"):
            value = function(**arguments)
    except (ArithmeticError, np.linalg.LinAlgError):
        return np.array(-math.inf)
    except ValueError as error:
        if "math domain" not in str(error) and "expected a" not in str(error):
            raise
        return np.array(-math.inf)
    if np.asarray(value).dtype.kind not in "fiu":
        raise HookeError(f"A log-likelihood must return numbers, not a {type(value).__name__}.")
    return np.asarray(value, dtype=np.float64)


class Columns(dict[str, Any]):
    """A table that answers to data["x"] and data.x."""

    def __missing__(self, name: str) -> Any:
        hint = suggestion(str(name), list(self))
        raise DataError(f"The log-likelihood got no column {name!r}. {hint} x= lists its columns.")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]


class _Watched(Columns):
    """Reads a column of the source's sample when it is first asked for."""

    def __init__(self, source: Source) -> None:
        vars(self)["_source"] = source

    def __missing__(self, name: str) -> Any:
        self._source.resolve(name)
        self[name] = _array(self._source.sample([name]).columns[name])
        return self[name]


def _array(column: Column) -> Any:
    if not isinstance(column, Labels):
        return column[:]
    return column.codes > 0 if column.boolean else np.array(column.levels)[column.codes]


@dataclass(frozen=True)
class Signature:
    """`passing` says how the data goes in: as "values", a "matrix", a "table" or "columns"."""

    passing: str  # or "nothing"
    data_argument: str
    columns: tuple[str, ...]
    parameters: tuple[str, ...]

    @classmethod
    def read(
        cls, function: Callable[..., Any], passing: str, columns: Sequence[str], stated: list[str]
    ) -> "Signature":
        """`stated` are the names that start=, fixed= and bounds= mention."""
        defaults = defaults_of(function)
        names = [
            name
            for name in arguments_of(function, stated)
            if name in stated or isinstance(defaults.get(name, 0), Real)
            if not isinstance(defaults.get(name), bool)
        ]
        unstated = [name for name in names if name not in stated]
        own = [name for name in unstated if name in columns]
        if passing == "table" and own:
            return cls("columns", "", tuple(own), tuple(n for n in names if n not in own))
        if passing == "nothing":
            if {"x", "data"} & set(unstated):
                raise HookeError("The log-likelihood takes data. Give it, as in mle(function, x).")
            return cls(passing, "", (), tuple(names))
        if not unstated:
            raise HookeError("The log-likelihood must take the data first, as in f(x, mu, sigma).")
        first = next((name for name in ("x", "data") if name in unstated), unstated[0])
        return cls(passing, first, tuple(columns), tuple(n for n in names if n != first))

    def narrowed(
        self, function: Callable[..., Any], source: Source, given: Mapping[str, float]
    ) -> "Signature":
        """With only the columns that the function reads, so that gaps in others drop no rows."""
        table, given = _Watched(source), {**defaults_of(function), **given}
        for usual in (0.5, 2.0):
            values = {name: np.float64(given.get(name, usual)) for name in self.parameters}
            guarded(function, {self.data_argument: table, **values})
        return replace(self, columns=tuple(table) or self.columns)

    def data_arguments(self, rows: Rows) -> dict[str, Any]:
        """A row that counts several times is repeated, since the rows need not be independent."""
        if rows.counts is not None and rows.counts.sum() > _MOST_REPEATED:
            raise DataError(
                f"freq= would repeat the rows past the limit of {_MOST_REPEATED:,}. Pass the "
                "counts to the log-likelihood as a column, and multiply by them there."
            )

        def prepared(column: Any) -> Any:
            column = _array(column)
            column = column if rows.counts is None else column.repeat(rows.counts.astype(int))
            column.setflags(write=False)
            return column

        if self.passing == "values":
            return {self.data_argument: prepared(rows.y)}
        table = Columns({name: prepared(rows.block.columns[name]) for name in self.columns})
        if self.passing == "matrix":
            return {self.data_argument: np.column_stack(list(table.values()))}
        return {self.data_argument: table} if self.passing == "table" else table
