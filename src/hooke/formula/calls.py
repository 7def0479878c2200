"""Reading the options of a call in a formula, such as poly(x, 2, raw = TRUE)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hooke.errors import FormulaError, HookeError, check_count, suggestion
from hooke.formula.evaluate import evaluate
from hooke.formula.tree import Node, names_in


def arguments(node: Node, order: Sequence[str], synonyms: Mapping[str, str]) -> dict[str, Node]:
    """A call's arguments by name. The first in `order` is required."""
    given: dict[str, Node] = {}
    for arg in node.args:
        if arg.op == "keyword":
            option = synonyms.get(str(arg.value), str(arg.value))
            if option not in order:
                raise FormulaError(f"{node} has no option {option!r}. {suggestion(option, order)}")
            given[option] = arg.args[0]
    unfilled = [option for option in order if option not in given]
    positional = [arg for arg in node.args if arg.op != "keyword"]
    given.update(zip(unfilled, positional, strict=False))
    if len(given) != len(node.args) or order[0] not in given:
        raise FormulaError(f"Cannot read {node}. Write {node.value}({', '.join(order)}).")
    return given


def literals(option: Node, call: Node) -> list[Any]:
    """The numbers or texts in an option such as 3, "b" or c(1, 2)."""
    items = option.args if (option.op, option.value) == ("call", "c") else (option,)
    if set(names_in(option)) - {"pi"}:
        raise FormulaError(f'In {call}, {option} must be a number or "quoted text", not a column.')
    with np.errstate(all="ignore"):
        return [evaluate(item, {}) for item in items]


def finite_numbers(option: Node, call: Node) -> list[float]:
    values = literals(option, call)
    if not values or not all(isinstance(value, float) and np.isfinite(value) for value in values):
        raise FormulaError(f"In {call}, {option} must be finite numbers.")
    return list(map(float, values))


def whole_number(option: Node, call: Node, least: int, most: int) -> int:
    values = finite_numbers(option, call)
    try:
        return check_count(
            f"In {call}, {option}", values[0] if len(values) == 1 else values, least, most
        )
    except HookeError as error:
        raise FormulaError(str(error)) from None


def flag(option: Node | None, call: Node) -> bool:
    if option is not None and option.op != "truth":
        raise FormulaError(f"In {call}, {option} must be TRUE or FALSE.")
    return option is not None and bool(option.value)
