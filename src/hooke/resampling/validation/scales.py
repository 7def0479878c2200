"""Putting a fit of log(y) or sqrt(y) on the scale of y."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke.errors import HookeError
from hooke.formula.design import Rows
from hooke.formula.tree import Node
from hooke.inference.fit import Fit
from hooke.numeric.arrays import Array

_LOG_BASES = {"log": 1.0, "ln": 1.0, "log1p": 1.0, "log2": np.log(2), "log10": np.log(10)}


@dataclass(frozen=True)
class Transformed:
    """A response that is `function` of the one scored."""

    function: str

    def restorer(self, fit: Fit) -> Callable[[Array], Array]:
        """Duan's smearing: the inverse, averaged over the fit's residuals added to a prediction.

        The bare inverse would estimate the median, and lose to any model of the mean.
        """
        base: Any = _LOG_BASES.get(self.function)

        def work(rows: Rows) -> Array:
            residuals = rows.y - fit.predict_rows(rows)
            counts = np.ones(rows.size) if rows.counts is None else rows.counts
            terms = [residuals, residuals**2] if base is None else [np.exp(base * residuals)]
            return np.asarray(np.dot(terms, counts))

        means, less = fit.data.reduce(work) / fit.tally.n, self.function == "log1p"
        if base is None:
            return lambda root: root * (root + 2 * means[0]) + means[1]
        return lambda log: np.exp(base * log) * means[0] - less


def common_response(fits: Sequence[Fit]) -> tuple[Node, list[Transformed | None]]:
    """The response to score all fits on, and how each fit's own is made from it."""
    responses = [fit.design.terms.response for fit in fits]
    first = responses[0]
    assert first is not None
    if len(set(responses)) == 1:
        return first, [None] * len(fits)
    inners, transforms = [], []
    for node in filter(None, responses):
        known = node.op == "call" and len(node.args) == 1 and node.value in (*_LOG_BASES, "sqrt")
        inners.append(node.args[0] if known else node)
        transforms.append(Transformed(str(node.value)) if known else None)
    if len(set(inners)) > 1:
        other = next(
            node for node, inner in zip(responses, inners, strict=True) if inner != inners[0]
        )
        raise HookeError(
            f"Errors in {first} and in {other} are on different scales. Give the fits one "
            "response; only its log and its square root can be converted for you."
        )
    return inners[0], transforms
