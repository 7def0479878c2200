"""Exact derivatives of an expression's tree, as trees."""

from hooke.formula.evaluate import function_called, plain_arguments
from hooke.formula.grammar import parse_expression
from hooke.formula.tree import Node, call, constant, name, substitute

ZERO, ONE = constant(0), constant(1)
_PLACEHOLDERS = tuple(map(name, "uvw"))


def total(*parts: Node) -> Node:
    kept = tuple(part for part in parts if part != ZERO)
    return Node("+", kept) if len(kept) > 1 else kept[0] if kept else ZERO


def negative(node: Node) -> Node:
    if node.op == "neg":
        return node.args[0]
    return ZERO if node == ZERO else Node("neg", (node,))


def product(left: Node, right: Node) -> Node:
    if ZERO in (left, right):
        return ZERO
    return right if left == ONE else left if right == ONE else Node("*", (left, right))


def quotient(top: Node, bottom: Node) -> Node:
    return top if top == ZERO or bottom == ONE else Node("/", (top, bottom))


def derivative(node: Node, by: str) -> Node:
    """d node / d by. It is ZERO, to the letter, where the node does not depend on that name."""
    op, args, value = node
    if op == "name":
        return ONE if value == by else ZERO
    if op == "call" and value != "c":
        args = plain_arguments(node)
    elif op not in ("+", "neg", "*", "/", "^", "%%"):
        return ZERO  # constants, and steps such as comparisons
    inner = [derivative(arg, by) for arg in args]
    if all(slope == ZERO for slope in inner):
        return ZERO
    if op == "+":
        return total(*inner)
    if op == "neg":
        return negative(inner[0])
    if op == "call":
        if len(args) == 3:  # a choice: the branch not taken may be NaN, so 0 × slope will not do
            return call(str(value), args[0], *inner[1:])
        arguments = dict(zip(_PLACEHOLDERS, args, strict=False))
        outer = (substitute(parse_expression(s), arguments) for s in function_called(node).slopes)
        return total(*map(product, outer, inner))
    (u, v), (du, dv) = args, inner
    if op == "*":
        return total(product(du, v), product(u, dv))
    if op == "/":
        return quotient(total(du, negative(product(node, dv))), v)
    if op == "%%":
        return total(du, negative(product(Node("%/%", args), dv)))
    return total(product(product(v, _lowered(u, v)), du), product(_by_exponent(node), dv))


def _lowered(base: Node, exponent: Node) -> Node:
    """u^(v - 1)"""
    if exponent.op != "number":
        return Node("^", (base, total(exponent, negative(ONE))))
    less = float(exponent.value) - 1
    return ONE if less == 0 else base if less == 1 else Node("^", (base, constant(less)))


def _by_exponent(node: Node) -> Node:
    """u^v log u, whose limit at u = 0 is 0."""
    base = node.args[0]
    return product(node, call("log", total(base, Node("==", (base, ZERO)))))
