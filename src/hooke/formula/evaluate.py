"""The value of an expression's tree. Call it under np.errstate(all="ignore")."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from hooke.data.columns import Labels, booleans
from hooke.data.words import MICROSECONDS_A_DAY
from hooke.errors import FormulaError, suggestion
from hooke.formula.functions import FUNCTIONS, OF_COLUMNS, Function, power
from hooke.formula.tree import Node

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "neg": np.negative,
    "*": np.multiply,
    "/": np.divide,
    "^": power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
TESTS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
    "not": np.logical_not,
}
CONSTANTS = {"pi": np.pi}

# Gives the value of a call that is not plain mathematics, or None to pass it on.
Extension = Callable[[Node], Any]


def numbers(node: Node, values: Mapping[str, Any], extension: Extension | None = None) -> Any:
    """An expression's value as floats. True is 1, and a missing value is NaN."""
    value = evaluate(node, values, extension)
    if isinstance(value, Labels):
        if not value.boolean:
            raise FormulaError(
                value.complaint or f"{node} holds labels, such as {value.example()}, not numbers."
            )
        return np.where(value.codes < 0, np.nan, value.codes).astype(np.float64)
    if isinstance(value, str):
        raise FormulaError(f"The text {node} is not a number. Put a column's name in `backticks`.")
    return value.astype(np.float64, copy=False) if isinstance(value, np.ndarray) else value


def evaluate(node: Node, values: Mapping[str, Any], extension: Extension | None = None) -> Any:
    """An expression's value: numbers, or Labels for a factor or a comparison."""
    op, args, value = node
    if op == "name":
        word = str(value)
        if word not in values and word not in CONSTANTS:
            raise FormulaError(f"There is nothing called {word!r}. {suggestion(word, values)}")
        return values[word] if word in values else CONSTANTS[word]
    if op in ("number", "truth"):
        return np.float64(value)
    if op == "text":
        return value
    if op == "call" and extension is not None and (special := extension(node)) is not None:
        return special
    if op == "call" and value == "I" and len(args) == 1:
        return evaluate(args[0], values, extension)
    if op in TESTS or op == "%in%":
        return _test(node, values, extension)
    if op == "+":
        return reduce(np.add, (numbers(arg, values, extension) for arg in args))
    if op == "call":
        apply, args = function_called(node).apply, plain_arguments(node)
    elif op in ARITHMETIC:
        apply = ARITHMETIC[op]
    else:
        raise FormulaError(f"{node} has no meaning in arithmetic. Write * for a product.")
    return apply(*(numbers(arg, values, extension) for arg in args))


def plain_arguments(node: Node) -> tuple[Node, ...]:
    """Arguments by position; log(x, base = 2) and round(x, digits = 1) may name the second."""
    return tuple(
        arg.args[0]
        if index == 1 and arg.op == "keyword" and arg.value in ("base", "digits")
        else arg
        for index, arg in enumerate(node.args)
    )


def function_called(node: Node) -> Function:
    name = str(node.value).removeprefix("np.").removeprefix("math.")
    if (name, len(node.args)) in FUNCTIONS:
        return FUNCTIONS[name, len(node.args)]
    counts = [str(count) for known, count in FUNCTIONS if known == name]
    if counts:
        raise FormulaError(f"{name}() takes {' or '.join(counts)} argument(s), unlike {node}.")
    known = [*dict.fromkeys(known for known, _ in FUNCTIONS), *OF_COLUMNS]
    if name in known:
        raise FormulaError(
            f"{name}() learns from the data, so it can stand only in a model's term."
        )
    raise FormulaError(f"There is no function {name!r}. {suggestion(name, known)}")


def _test(node: Node, values: Mapping[str, Any], extension: Extension | None) -> Any:
    op, args, _ = node
    if op == "%in%":
        options = args[1].args if (args[1].op, args[1].value) == ("call", "c") else args[1:]
        if not options:
            raise FormulaError(f"{node} lists nothing to look for.")
        matches = (numbers(Node("==", (args[0], one)), values, extension) for one in options)
        return _truth(np.minimum(reduce(np.add, matches), 1.0))
    if any(arg.op == "text" for arg in args) and op not in ("&", "|", "not"):
        return _test_against_text(node, values, extension)
    operands = [np.asarray(numbers(arg, values, extension)) for arg in args]
    unknown = reduce(np.logical_or, map(np.isnan, operands))
    return _truth(np.where(unknown, np.nan, TESTS[op](*operands)))


def _test_against_text(node: Node, values: Mapping[str, Any], extension: Extension | None) -> Any:
    """g == "b" compares labels, and day > "2026-03-01" compares dates."""
    op, args, _ = node
    text, other = args if args[0].op == "text" else args[::-1]
    column = evaluate(other, values, extension)
    if isinstance(column, Labels) and op in ("==", "!="):
        wanted = str(text.value).capitalize() if column.boolean else text.value
        equal = np.array([level == wanted for level in column.levels], dtype=bool)
        return _truth(np.append(equal == (op == "=="), np.nan)[column.codes])
    try:
        if "-" not in str(text.value):
            raise ValueError
        day = np.datetime64(str(text.value), "us").astype(np.int64) / MICROSECONDS_A_DAY
    except ValueError:
        raise FormulaError(
            f'{node} cannot be worked out: labels compare with == or !=, dates with "2026-03-01", '
            "and numbers take no quotes."
        ) from None
    dated = tuple(Node("number", (), float(day)) if arg is text else arg for arg in args)
    return _test(Node(op, dated), values, extension)


def _truth(flags: Any) -> Any:
    return np.float64(flags) if np.ndim(flags) == 0 else booleans(flags)
