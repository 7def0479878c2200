"""Named shapes, which stand in a formula for the expression of a common law."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from hooke.errors import FormulaError, suggestion
from hooke.formula.functions import FUNCTIONS
from hooke.formula.grammar import parse_expression
from hooke.formula.tree import Node, name, names_in, substitute, walk


class Shape(NamedTuple):
    expression: str  # in x
    positive: str = ""  # what settles a choice between mirror images with the same curve


SHAPES = {
    "exponential_decay": Shape("amplitude * exp(-rate * x)"),
    "exponential_growth": Shape("amplitude * exp(rate * x)"),
    "power_law": Shape("scale * x^exponent"),
    "logistic": Shape("top * expit(rate * (x - midpoint))"),
    "dose_response": Shape("bottom + (top - bottom) * expit(hill * log(x / ec50))", "top - bottom"),
    "michaelis_menten": Shape("vmax * x / (km + x)"),
    "gaussian": Shape("height * exp(-((x - center) / width)^2 / 2)"),
    "lorentzian": Shape("height / (1 + ((x - center) / width)^2)"),
    "damped_oscillation": Shape("amplitude * exp(-rate * x) * cos(2 * pi * frequency * x + phase)"),
    "broken_line": Shape("intercept + slope1 * min(x, break) + slope2 * max(x - break, 0)"),
}


class Expanded(NamedTuple):
    expression: Node
    positive: tuple[Node, ...]


def is_shape(node: Node) -> bool:
    return node.op == "call" and node.value in SHAPES


def expand_shapes(right: Node, columns: Collection[str]) -> Expanded:
    """Parameters are numbered where shapes share a name, and never take a name that is in use."""
    calls = [node for node in walk(right) if is_shape(node)]
    uses = Counter(word for node in calls for word in _own_parameters(node))
    taken = {*columns, *names_in(right)}
    seen: Counter[str] = Counter()
    positive = []

    def expand(node: Node) -> Node:
        node = node._replace(args=tuple(map(expand, node.args)))
        if not is_shape(node):
            _check_known(node)
            return node
        shape = SHAPES[str(node.value)]
        given = {name(str(arg.value)): arg.args[0] for arg in node.args[1:]}
        for word in _own_parameters(node):
            seen[word] += 1
            spelt = word if uses[word] == 1 else f"{word}{'_' * word[-1].isdigit()}{seen[word]}"
            while spelt in taken:
                spelt += "_"
            given[name(word)] = name(spelt)
        given[name("x")] = node.args[0]
        if shape.positive:
            positive.append(substitute(parse_expression(shape.positive), given))
        return substitute(parse_expression(shape.expression), given)

    return Expanded(expand(right), tuple(positive))


def _own_parameters(node: Node) -> list[str]:
    """Those of a shape's parameters that the call does not replace, as in gaussian(x, width=w)."""
    words = names_in(parse_expression(SHAPES[str(node.value)].expression))
    parameters = [word for word in words if word not in ("x", "pi")]
    if [arg.op == "keyword" for arg in node.args] != [False] + [True] * (len(node.args) - 1):
        raise FormulaError(
            f"Write {node.value}(x) with one predictor. A parameter may follow by name, as in "
            f"{node.value}(x, {parameters[0]} = a)."
        )
    replaced = [str(arg.value) for arg in node.args[1:]]
    for word in replaced:
        if word not in parameters:
            hint = suggestion(word, parameters)
            raise FormulaError(f"{node.value}() has no parameter {word!r}. {hint}")
    return [word for word in parameters if word not in replaced]


def _check_known(node: Node) -> None:
    if node.op == "dot":
        raise FormulaError("In a curve, a dot cannot stand for columns. Name them.")
    word, known = str(node.value).rpartition(".")[2], [word for word, _ in FUNCTIONS]
    if node.op == "call" and word not in (*known, "c"):
        hint = suggestion(word, dict.fromkeys([*SHAPES, *known]))
        raise FormulaError(f"A curve has no function or shape {word!r}. {hint}")
