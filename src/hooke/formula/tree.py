"""The tree of a formula, and how it is written back as text."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

NAME_PATTERN = r"(?:[A-Za-z_]|[^\x00-\x7f\s]|\.(?![0-9]))(?:[A-Za-z0-9_.]|[^\x00-\x7f\s])*"
TRUTHS = {"TRUE": True, "True": True, "FALSE": False, "False": False}


class Node(NamedTuple):
    """One operation and its operands.

    Leaves are "name", "number", "text", "truth" and "dot". A "call" and a "keyword" keep their
    name in `value`. "+" takes any number of operands, and a - b is a + neg(b).
    """

    op: str
    args: tuple["Node", ...] = ()
    value: str | float = ""

    def __str__(self) -> str:
        return _written(self)


def name(text: str) -> Node:
    return Node("name", (), text)


def constant(value: float) -> Node:
    return Node("number", (), float(value))


def call(function: str, *args: Node) -> Node:
    return Node("call", args, function)


def walk(node: Node) -> Iterator[Node]:
    """Every node, operands before their operation."""
    for arg in node.args:
        yield from walk(arg)
    yield node


def names_in(*nodes: Node) -> tuple[str, ...]:
    """The names used, in order of first use."""
    found = (str(leaf.value) for node in nodes for leaf in walk(node) if leaf.op == "name")
    return tuple(dict.fromkeys(found))


def substitute(node: Node, replacements: Mapping[Node, Node]) -> Node:
    if node in replacements:
        return replacements[node]
    return node._replace(args=tuple(substitute(arg, replacements) for arg in node.args))


def matched(pattern: Node, node: Node) -> dict[str, Node] | None:
    """What each of the pattern's names stands for, if the node has the pattern's form."""
    found: dict[str, Node] = {}

    def fits(pattern: Node, node: Node) -> bool:
        if pattern.op == "name":
            return found.setdefault(str(pattern.value), node) == node
        alike = (pattern.op, pattern.value, len(pattern.args)) == (
            node.op,
            node.value,
            len(node.args),
        )
        return alike and all(map(fits, pattern.args, node.args))

    return found if fits(pattern, node) else None


def quoted(column: str) -> str:
    """A column's name as a formula must spell it."""
    if re.fullmatch(NAME_PATTERN, column) and column != "." and column not in TRUTHS:
        return column
    return "`" + column.replace("`", "``") + "`"


def number_text(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LOOSEST_FIRST = [
    ("|",), ("&",), ("not",), _COMPARISONS, ("+",), ("*", "/"), ("%in%", "%%", "%/%"), (":",),
    ("neg",), ("^",),
]  # fmt: skip
_BINDING = {op: rank for rank, ops in enumerate(_LOOSEST_FIRST) for op in ops}
_UNSPACED = ("^", ":", "/")


def _operand(node: Node, least: int) -> str:
    negative = node.op == "number" and float(node.value) < 0
    binding = _BINDING.get("neg" if negative else node.op, len(_LOOSEST_FIRST))
    return f"({node})" if binding < least else str(node)


def _written(node: Node) -> str:
    op, args, value = node
    match op:
        case "name":
            return quoted(str(value))
        case "number":
            return number_text(float(value))
        case "text":
            return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'
        case "truth":
            return "TRUE" if value else "FALSE"
        case "dot":
            return "."
        case "call":
            return f"{value}({', '.join(map(str, args))})"
        case "keyword":
            return f"{value} = {args[0]}"
        case "neg" | "not":
            return ("-" if op == "neg" else "!") + _operand(args[0], _BINDING[op])
        case "+":
            tighter = _BINDING[op] + 1
            rest = (
                f" - {_operand(arg.args[0], tighter)}"
                if arg.op == "neg"
                else f" + {_operand(arg, tighter)}"
                for arg in args[1:]
            )
            return _operand(args[0], tighter) + "".join(rest)
    binding = _BINDING[op]
    left = _operand(args[0], binding + (op == "^" or op in _COMPARISONS))
    right = _operand(args[1], binding + (-1 if op == "^" else 1))
    return f"{left}{op}{right}" if op in _UNSPACED else f"{left} {op} {right}"
