"""A model's predictors as the user thinks of them, and terms that could be added for them."""

from dataclasses import dataclass

import numpy as np

from hooke.formula.design import Rows, factor_codes
from hooke.formula.factors import factor_call
from hooke.formula.transforms import transform_of
from hooke.formula.tree import Node, name, names_in
from hooke.formula.values import Values
from hooke.inference.fit import Fit
from hooke.inference.regression import RegressionFit
from hooke.numeric.arrays import Array

_MOST_LEVELS = 12


@dataclass(frozen=True)
class Predictor:
    node: Node  # x, or log(x) if that is how x enters
    levels: tuple[str, ...] | None
    centre: float = 0.0
    scale: float = 1.0

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels) - 1

    def standardized(self, rows: Rows, fit: RegressionFit) -> Array:
        """(width, m), each column of about unit size."""
        with np.errstate(all="ignore"):
            if self.levels is None:
                return ((fit.true_values(rows, self.node) - self.centre) * (1 / self.scale))[None]
            values = Values(rows.block, fit.design.constants)
            codes, share = factor_codes(values, self.node, self.levels), 1 / len(self.levels)
        hits = codes == np.arange(1, len(self.levels))[:, None]
        return np.asarray((hits - share) / (share * (1 - share)) ** 0.5)


def sample_rows(fit: Fit) -> Rows:
    data = fit.data
    return data.sample or fit.design.encode(data.source.sample(fit.design.columns))


def predictors_of(fit: RegressionFit) -> list[Predictor]:
    """One for each column of the data that the model reads by itself."""
    design, sample = fit.design, sample_rows(fit)
    found: dict[str, Predictor] = {}
    for node, levels in zip(design.terms.variables, design.levels, strict=True):
        columns = [column for column in names_in(node) if column not in design.unread]
        if len(columns) != 1 or not sample.size or (columns[0] in found and node.op != "name"):
            continue
        if levels is not None:
            if 1 < len(levels) <= _MOST_LEVELS and (node.op == "name" or factor_call(node)):
                found[columns[0]] = Predictor(node, levels)
            continue
        transform = transform_of(node)
        carrier = transform.operand if transform is not None and transform.width else node
        if carrier.value in ("sin", "cos") and carrier.op == "call":
            carrier = name(columns[0])
        with np.errstate(all="ignore"):
            values = fit.true_values(sample, carrier)
        if values.std() > 0:
            found[columns[0]] = Predictor(carrier, None, float(values.mean()), float(values.std()))
    return list(found.values())
