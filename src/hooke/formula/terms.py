"""The algebra of terms: from a formula's right side to a list of interactions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from hooke.data.source import Source
from hooke.data.words import is_unnamed
from hooke.errors import FormulaError
from hooke.formula.grammar import parse_formula
from hooke.formula.tree import Node, name, names_in, walk

MAX_TERMS = 50_000
_MAX_PRODUCTS = 500_000

_Term = frozenset[int]  # indices of variables


@dataclass(frozen=True)
class Terms:
    """A model's parts. Each term lists indices into `variables`; lower orders come first."""

    response: Node | None
    variables: tuple[Node, ...]
    terms: tuple[tuple[int, ...], ...]
    intercept: bool
    offsets: tuple[Node, ...] = ()

    @classmethod
    def of_columns(cls, response: Node | None, columns: Sequence[str]) -> "Terms":
        """Columns just as they are, for a model that is not linear in them."""
        terms = tuple((index,) for index in range(len(columns)))
        return cls(response, tuple(map(name, columns)), terms, intercept=False)

    def spelling(self, term: Sequence[int]) -> str:
        """A term as a formula would have it."""
        nodes = (self.variables[index] for index in term)
        return ":".join(str(n) if n.op in ("name", "call") else f"({n})" for n in nodes)

    def formula(self, terms: Iterable[Sequence[int]] | None = None) -> str:
        """The formula with every term spelt out, or with only `terms`."""
        return self.formula_with(map(self.spelling, self.terms if terms is None else terms))

    def formula_with(self, spelt: Iterable[str]) -> str:
        """The same response, intercept and offsets, with other terms."""
        parts = [*spelt, *(f"offset({offset})" for offset in self.offsets)]
        right = parts if self.intercept else ["0", *parts]
        return f"{self.response or ''} ~ {' + '.join(right) or '1'}".strip()


def read_terms(formula: str, source: Source, reserved: Iterable[str] = ()) -> Terms:
    """A formula's terms. A dot stands for every named column but the response's and `reserved`."""
    response, _ = parse_formula(formula)
    mentioned, has_dot = _mentions(formula)
    if response is None:
        raise FormulaError('The formula needs a response before the ~, as in "y ~ x".')
    spelt = {source.resolve(word): word for word in mentioned if word != "pi" or source.has(word)}
    if not has_dot:
        return _expand(formula, ())
    taken = {source.resolve(word) for word in (*names_in(response), *reserved) if source.has(word)}
    others = (column for column in source.names if column not in taken and not is_unnamed(column))
    return _expand(formula, tuple(spelt.get(column, column) for column in others))


@lru_cache(maxsize=256)
def _mentions(formula: str) -> tuple[tuple[str, ...], bool]:
    sides = [side for side in parse_formula(formula) if side is not None]
    return names_in(*sides), any(node.op == "dot" for node in walk(sides[-1]))


@lru_cache(maxsize=64)
def _expand(formula: str, dot: tuple[str, ...]) -> Terms:
    response, right = parse_formula(formula)
    algebra = _Algebra(dot)
    found = sorted(algebra.expand(right, adding=True), key=len)
    used = sorted(frozenset().union(*found))
    renumbered = {old: new for new, old in enumerate(used)}
    seen = list(algebra.variables)
    terms = tuple(tuple(sorted(renumbered[index] for index in term)) for term in found)
    variables = tuple(seen[index] for index in used)
    if response in variables:
        raise FormulaError(f"{response} is the response, so it cannot be a predictor too.")
    return Terms(
        response, variables, terms, algebra.intercept, tuple(dict.fromkeys(algebra.offsets))
    )


class _Algebra:
    def __init__(self, dot: tuple[str, ...]) -> None:
        self.dot = dot
        self.variables: dict[Node, int] = {}
        self.offsets: list[Node] = []
        self.intercept = True
        self.products = 0

    def expand(self, node: Node, adding: bool) -> list[_Term]:
        op, args, value = node
        match op:
            case "+" | "neg":
                return self._sum(args if op == "+" else (node,), adding)
            case "number" if value in (0, 1):
                self.intercept = (value == 1) == adding
                return []
            case "dot":
                return self._checked(self._variable(name(column)) for column in self.dot)
            case "^":
                return self._power(node, adding)
            case "%in%" if args[1].value == "c" and args[1].op == "call":
                return [self._variable(node)]
            case "*" | ":" | "/" | "%in%":
                return self._combine(node, adding)
            case "call" if value == "offset" and len(args) == 1 and adding:
                self.offsets.append(args[0])
                return []
            case "|" if args[0].op in ("number", "name", "+"):
                raise FormulaError(
                    f"({node}) is a random effect, which Hooke does not fit. Make the group a "
                    "factor, or pass it as cluster=. For a logical 'or', write I(a | b)."
                )
        if not names_in(node):
            raise FormulaError(
                f"{node} is not a term. Put arithmetic inside I(), as in I(2 * x), and a column's "
                "name between `backticks`."
            )
        return [self._variable(node)]

    def _variable(self, node: Node) -> _Term:
        return frozenset([self.variables.setdefault(node, len(self.variables))])

    def _sum(self, parts: Sequence[Node], adding: bool) -> list[_Term]:
        terms: dict[_Term, None] = {}
        for part in parts:
            if part.op == "neg":
                for term in self.expand(part.args[0], not adding):
                    terms.pop(term, None)
            else:
                terms.update(dict.fromkeys(self.expand(part, adding)))
        return self._checked(terms)

    def _combine(self, node: Node, adding: bool) -> list[_Term]:
        if any(arg.op == "number" for arg in node.args):
            raise FormulaError(f"{node} is not a term. For arithmetic, write I({node}).")
        offsets = len(self.offsets)
        left, right = (self.expand(arg, adding) for arg in node.args)
        if len(self.offsets) > offsets:
            raise FormulaError(f"In {node}, offset() must stand alone, joined by +.")
        if node.op == "%in%":
            return self._crossed(left, [frozenset().union(*right)])
        if node.op == "/":
            return self._checked([*left, *self._crossed([frozenset().union(*left)], right)])
        crossed = self._crossed(left, right)
        return crossed if node.op == ":" else self._checked([*left, *right, *crossed])

    def _power(self, node: Node, adding: bool) -> list[_Term]:
        base, exponent = node.args
        terms = grown = self.expand(base, adding)
        whole = exponent.op == "number" and float(exponent.value) % 1 == 0 and exponent.value != 0
        if not whole or (len(terms) < 2 and base.op != "dot"):
            raise FormulaError(
                f"In a formula ^ crosses terms, as in (a + b)^2. For a power, write I({node}), "
                "or use poly()."
            )
        for _ in range(min(int(exponent.value), len(terms)) - 1):
            grown = self._crossed(terms, grown)
        return grown

    def _crossed(self, left: list[_Term], right: list[_Term]) -> list[_Term]:
        self._spend(len(left) * len(right))
        return self._checked(a | b for a in left for b in right)

    def _spend(self, products: int) -> None:
        self.products += products
        if self.products > _MAX_PRODUCTS:
            raise _too_many()

    def _checked(self, terms: Iterable[_Term]) -> list[_Term]:
        distinct = list(dict.fromkeys(terms))
        self._spend(len(distinct) // 4)
        if len(distinct) > MAX_TERMS:
            raise _too_many()
        return distinct


def _too_many() -> FormulaError:
    return FormulaError(
        f"The formula expands to too many terms; the limit is {MAX_TERMS:,}. "
        "Lower the order of its interactions, or use fewer columns."
    )
