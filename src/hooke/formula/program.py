"""Trees as one list of NumPy calls, in which a shared subexpression is worked out once."""

from collections.abc import Callable, Sequence
from operator import add, mul, neg, sub, truediv
from typing import Any

import numpy as np

from hooke.errors import FormulaError
from hooke.formula.evaluate import ARITHMETIC, TESTS, function_called, numbers, plain_arguments
from hooke.formula.tree import Node, name

# On NumPy's scalars these are several times faster than its functions.
_OPERATORS: dict[str, Callable[..., Any]] = {"neg": neg, "*": mul, "/": truediv}


class Program:
    """Its inputs are NumPy floats or arrays that broadcast. Call under np.errstate."""

    def __init__(self, inputs: Sequence[str], outputs: Sequence[Node]) -> None:
        self._slots = {name(word): slot for slot, word in enumerate(inputs)}
        self._constants: list[Any] = []  # of each slot after the inputs; None if a step fills it
        self._n_inputs = len(inputs)
        self._calls: list[tuple[Callable[..., Any], list[int], int]] = []
        self._outputs = [self._slot(node) for node in outputs]
        last_use = {slot: step for step, call in enumerate(self._calls) for slot in call[1]}
        # Freeing each array after its last use keeps a pass within the cache.
        self._steps = [
            (*call, [s for s in call[1] if last_use[s] == step and s not in self._outputs])
            for step, call in enumerate(self._calls)
        ]

    def __call__(self, *inputs: Any) -> list[Any]:
        values = [*inputs, *self._constants]
        for apply, operands, slot, spent in self._steps:
            if len(operands) == 2:  # the usual case, spelt out for speed
                values[slot] = apply(values[operands[0]], values[operands[1]])
            else:
                values[slot] = apply(*map(values.__getitem__, operands))
            for operand in spent:
                values[operand] = None
        return [values[slot] for slot in self._outputs]

    def _slot(self, node: Node) -> int:
        if node not in self._slots:
            constant = None
            if node.args:
                apply, args = _operation(node)
                operands = [self._slot(arg) for arg in args]
                self._calls.append((apply, operands, self._n_inputs + len(self._constants)))
            else:
                constant = numbers(node, {})
            self._slots[node] = self._n_inputs + len(self._constants)
            self._constants.append(constant)
        return self._slots[node]


def _operation(node: Node) -> tuple[Callable[..., Any], Sequence[Node]]:
    op, args, _ = node
    if op == "+":
        left, right = args[0] if len(args) == 2 else Node("+", args[:-1]), args[-1]
        return (sub, (left, *right.args)) if right.op == "neg" else (add, (left, right))
    if op in ARITHMETIC:
        return _OPERATORS.get(op, ARITHMETIC[op]), args
    if op == "call":
        return function_called(node).apply, plain_arguments(node)
    if op in TESTS:
        return lambda *operands: TESTS[op](*operands).astype(np.float64), args
    raise FormulaError(f"{node} has no meaning in arithmetic. Write * for a product.")
