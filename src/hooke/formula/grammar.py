"""Text to tree. One grammar, with R's precedence, serves terms, curves and `derive`."""

import math
import re
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from hooke.errors import FormulaError
from hooke.formula.tree import NAME_PATTERN, TRUTHS, Node, constant, name
from hooke.text import visible

MAX_LENGTH = 100_000
MAX_DEPTH = 100

_GRAMMAR = rf"""
formula: [either] "~" either
expression: either
?either: both | either OR both -> binary
?both: denial | both AND denial -> binary
?denial: comparison | "!" denial -> deny
?comparison: sum | sum COMPARE sum -> binary
?sum: product (SIGN product)*
?product: special | product TIMES special -> binary
?special: interaction | special SPECIAL interaction -> binary
?interaction: signed | interaction COLON signed -> binary
?signed: power | SIGN signed -> sign
?power: atom | atom POWER signed -> binary
?atom: NUMBER -> number | NAME -> word | QUOTED -> quoted | TEXT -> text
     | NAME "(" (argument ("," argument)*)? ")" -> call
     | "[" either ("," either)* "]" -> vector
     | "(" either ")"
?argument: either | NAME "=" either -> keyword

OR: "|"
AND: "&"
COMPARE.2: /[<>=!]=|[<>]/
SIGN: /[-+]/
POWER.2: /\^|\*\*/
TIMES: /[*\/]/
SPECIAL: /%(in|\/)?%/
COLON: ":"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
NAME: /{NAME_PATTERN}/
QUOTED: /`([^`]|``)*`/
TEXT: /"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/
%ignore /\s+/
"""


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def formula(self, left: Node | None, right: Node) -> tuple[Node | None, Node]:
        return left, right

    def expression(self, node: Node) -> Node:
        return node

    def binary(self, left: Node, op: Token, right: Node) -> Node:
        return Node("^" if op == "**" else str(op), (left, right))

    def sum(self, first: Node, *rest: Any) -> Node:
        return Node("+", (first, *map(self.sign, rest[::2], rest[1::2])))

    def sign(self, op: Token, operand: Node) -> Node:
        return Node("neg", (operand,)) if op == "-" else operand

    def deny(self, operand: Node) -> Node:
        return Node("not", (operand,))

    def number(self, token: Token) -> Node:
        if math.isinf(float(token)):
            raise FormulaError(f"The number {token[:20]} is too large for 64-bit arithmetic.")
        return constant(float(token))

    def word(self, token: Token) -> Node:
        if token in TRUTHS:
            return Node("truth", (), TRUTHS[token])
        return Node("dot") if token == "." else name(str(token))

    def quoted(self, token: Token) -> Node:
        return name(token[1:-1].replace("``", "`"))

    def text(self, token: Token) -> Node:
        return Node("text", (), re.sub(r"\\(.)", r"\1", token[1:-1]))

    def call(self, function: Token, *args: Node) -> Node:
        return Node("call", args, str(function))

    def vector(self, *args: Node) -> Node:
        return Node("call", args, "c")

    def keyword(self, word: Token, value: Node) -> Node:
        if word in ("raw", "intercept") and value in (name("T"), name("F")):
            value = Node("truth", (), value.value == "T")  # elsewhere T may well be a column
        return Node("keyword", (value,), str(word))


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", start=["formula", "expression"], transformer=_Builder())


def parse_formula(text: str) -> tuple[Node | None, Node]:
    """The two sides of 'left ~ right'."""
    if not isinstance(text, str) or "~" not in text:
        given = repr(text[:80]) if isinstance(text, str) else f"a {type(text).__name__}"
        raise FormulaError(f'A formula is text with a ~ in it, such as "y ~ x", not {given}.')
    sides: tuple[Node | None, Node] = _parse(text, "formula")
    return sides


def parse_expression(text: str) -> Node:
    if not isinstance(text, str):
        raise FormulaError(f'An expression is text, such as "a / b", not a {type(text).__name__}.')
    node: Node = _parse(text, "expression")
    return node


@lru_cache(maxsize=256)
def _parse(text: str, start: str) -> Any:
    if len(text) > MAX_LENGTH:
        raise FormulaError(
            f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. "
            'A dot stands for all other columns, as in "y ~ .".'
        )
    try:
        parsed: Any = _parser().parse(text, start=start)
    except UnexpectedInput as error:
        raise FormulaError(_syntax_message(text, error)) from None
    level = [parsed] if isinstance(parsed, Node) else [side for side in parsed if side]
    for _ in range(MAX_DEPTH):
        level = [arg for node in level for arg in node.args]
    if level:
        raise FormulaError(
            f"The formula nests more than {MAX_DEPTH} operations deep. "
            "Work part of it out as a column of the data."
        )
    return parsed


def _syntax_message(text: str, error: UnexpectedInput) -> str:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        place, cause = len(text.rstrip()), "it ends too soon"
        unclosed = text.count("(") > text.count(")")
        hint = "Close each '('." if unclosed else "Add what is missing, or remove the last sign."
    else:
        place = error.pos_in_stream or 0
        found = str(error.token) if isinstance(error, UnexpectedToken) else text[place]
        cause = f"{found[:20]!r} is not expected at character {place + 1}"
        hint = "Join terms with +, and put a name that has spaces or signs between `backticks`."
    before, after = visible(text[max(place - 50, 0) : place]), visible(text[place : place + 30])
    return f"Cannot read the formula: {cause}.\n  {before}{after}\n  {' ' * len(before)}^\n{hint}"
