"""Exact derivatives of an expression's tree, as trees, and what else its form tells."""

from collections.abc import Sequence

from hooke.formula.evaluate import TESTS, function_called, numbers, plain_arguments
from hooke.formula.grammar import parse_expression
from hooke.formula.tree import Node, call, constant, name, names_in, substitute, walk

ZERO, ONE = constant(0), constant(1)
_PLACEHOLDERS = tuple(map(name, "uvw"))
_ROUGH_SLOPES = ("0", "sign(u)", "u > v", "u < v")  # steps, abs, max and min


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
    if left.op == "neg" or right.op == "neg":  # with the sign outside, products are shared
        return negative(
            product(left.args[0], right) if left.op == "neg" else product(left, right.args[0])
        )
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


def factors_of(node: Node, exponent: float = 1.0) -> list[tuple[Node, float]]:
    """A product as its factors, each with its power."""
    op, args, value = node
    if op == "neg":
        return [(constant(-1), exponent), *factors_of(args[0], exponent)]
    if op in ("*", "/"):
        second = exponent if op == "*" else -exponent
        return [*factors_of(args[0], exponent), *factors_of(args[1], second)]
    if op == "^" and not names_in(args[1]) and (power := float(numbers(args[1], {}))):
        return factors_of(args[0], exponent * power)
    if op == "call" and value in ("sqrt", "abs", "I"):
        return factors_of(args[0], exponent / 2 if value == "sqrt" else exponent)
    return [(node, exponent)]


def terms_of(node: Node) -> list[Node]:
    """A sum as its terms."""
    if node.op == "neg":
        return [negative(term) for term in terms_of(node.args[0])]
    return [term for arg in node.args for term in terms_of(arg)] if node.op == "+" else [node]


def rough_names(node: Node) -> set[str]:
    """The names in which the expression may have a corner or a step."""
    rough = (
        part
        for part in walk(node)
        if part.op in (*TESTS, "%%", "%/%")
        or (part.op == "call" and function_called(part).slopes[0] in _ROUGH_SLOPES)
    )
    # A choice is rough in its test alone.
    return set(names_in(*(part.args[0] if len(part.args) == 3 else part for part in rough)))


def linear_names(node: Node, among: Sequence[str]) -> set[str]:
    """As many of these names as the expression is linear in, all together."""
    rough = rough_names(node)
    slopes = {word: derivative(node, word) for word in among if word not in rough}
    reads = {word: set(names_in(slope)) for word, slope in slopes.items() if slope != ZERO}
    alone = {word for word in reads if word not in reads[word]}
    chosen: set[str] = set()
    for word in sorted((w for w in among if w in alone), key=lambda w: len(reads[w] & alone)):
        if not reads[word] & chosen:
            chosen.add(word)
    return chosen
