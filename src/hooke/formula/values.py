"""A formula's variables, worked out on a block. Call under np.errstate(all="ignore")."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hooke.data.columns import Block, Labels, as_labels
from hooke.errors import DataError, FormulaError
from hooke.formula.evaluate import evaluate, numbers
from hooke.formula.factors import factor_call
from hooke.formula.transforms import transform_of
from hooke.formula.tree import Node
from hooke.numeric.arrays import Array
from hooke.numeric.double import Double


class Values:
    """`constants` holds what each transform learned. If `precise`, arithmetic is on Doubles."""

    def __init__(self, block: Block, constants: Mapping[Node, Array], precise: bool = False):
        self.block, self.constants = block, constants
        self.columns: Mapping[str, Any] = block.columns
        if precise:
            self.columns = {
                name: column if isinstance(column, Labels) else Double(column.astype(np.float64))
                for name, column in block.columns.items()
            }

    def natural(self, node: Node) -> Any:
        """Labels if the variable is a factor by its type or by request; else numbers."""
        if node.op == "name":
            value = self.block.columns.get(str(node.value))
        elif (transform := transform_of(node)) is not None and transform.width:
            return self.numbers(transform.operand)
        else:
            value = evaluate(node, self.block.columns, self._special)
        if isinstance(value, Labels) and value.complaint:
            raise DataError(value.complaint)
        return value

    def labels(self, node: Node) -> Labels:
        return as_labels(self._column(evaluate(node, self.block.columns, self._special), node))

    def numbers(self, node: Node) -> Any:
        """Floats, or a sequence of columns for a basis."""
        if node.op == "name" and type(column := self.columns.get(str(node.value))) is np.ndarray:
            return column.astype(np.float64, copy=False)
        if node.op == "call" and (transform := transform_of(node)) is not None and transform.width:
            constants = self.constants[node] if transform.learns else np.empty(0)
            return transform.apply(self.numbers(transform.operand), constants)
        return self._column(numbers(node, self.columns, self._special), node)

    def plain(self, node: Node) -> Array:
        """One column of floats."""
        return np.asarray(self._column(numbers(node, self.columns, self._special), node))

    def _column(self, value: Any, node: Node) -> Any:
        if isinstance(value, str):
            raise FormulaError(f"{node} is text. Put a column's name between `backticks`.")
        return np.full(len(self.block), value) if isinstance(value, float) else value

    def _special(self, node: Node) -> Any:
        if (asked := factor_call(node)) is not None:
            return replace(self.labels(asked.operand), complaint="")
        if (transform := transform_of(node)) is None:
            return None
        if transform.width:
            raise FormulaError(f"{node} gives several columns, so it must stand as a term itself.")
        return transform.apply(self.plain(transform.operand), self.constants[node])
