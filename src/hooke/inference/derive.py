"""Functions of a fit's coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke.errors import FormulaError, HookeError, suggestion
from hooke.formula.calculus import derivative
from hooke.formula.evaluate import CONSTANTS, numbers
from hooke.formula.grammar import parse_expression
from hooke.formula.layout import label
from hooke.formula.tree import Node, constant, names_in, quoted, substitute, walk
from hooke.numeric.arrays import Array


@dataclass(frozen=True)
class Derived:
    node: Node
    used: dict[str, int]  # the terms it reads, and their positions

    @classmethod
    def parse(
        cls, expression: str, terms: Sequence[str], fixed: Mapping[str, float] | None = None
    ) -> "Derived":
        """`fixed` has the values of names that were not estimated."""
        fixed = fixed or {}
        known = {term: index for index, term in enumerate(terms)}
        try:
            node = parse_expression(expression)
        except FormulaError:
            if isinstance(expression, str) and expression.strip() in known:
                return cls.parse(quoted(expression.strip()), terms)
            raise
        for part in walk(node):
            if part.op == ":" or ((part.op, part.value) == ("call", "I") and label(part) in known):
                raise FormulaError(f"Put a term's name between backticks, as in `{label(part)}`.")
        names = [name for name in names_in(node) if name in known or name not in CONSTANTS]
        for name in names:
            if name not in known and name not in fixed:
                hint = suggestion(name, [quoted(term) for term in terms])
                raise FormulaError(f"The fit has no term {name!r}. {hint}")
        if not names:
            raise FormulaError(f"{expression!r} uses none of the fit's terms.")
        held = {Node("name", value=name): constant(value) for name, value in fixed.items()}
        return cls(substitute(node, held), {name: known[name] for name in names if name in known})

    def at(self, coef: Array, node: Node | None = None) -> Any:
        """The value for one vector of coefficients, or for each row of several."""
        values = {name: np.atleast_2d(coef)[:, index] for name, index in self.used.items()}
        with np.errstate(all="ignore"):
            found = numbers(self.node if node is None else node, values)
        return np.broadcast_to(found, coef.shape[:-1] or 1)[() if coef.ndim > 1 else 0]

    def linearized(self, coef: Array) -> tuple[float, Array]:
        """The value and its gradient, for the delta method."""
        gradient = np.zeros(len(coef))
        for name, index in self.used.items():
            if np.isnan(coef[index]):
                raise HookeError(f"{name} has no estimate, so {self.node} has none.")
            gradient[index] = self.at(coef, derivative(self.node, name))
        value = float(self.at(coef))
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            raise HookeError(f"{self.node} or its slope is not finite at the estimates.")
        return value, gradient
