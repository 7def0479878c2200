"""Which parameters the data determine, from the Jacobian at the optimum."""

from collections.abc import Sequence

import numpy as np

from hooke import text
from hooke.errors import listing
from hooke.formula.tree import quoted
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.least_squares import Basis
from hooke.numeric.nonlinear import Point

_INVOLVED = 1e-5  # the least share that a parameter has in a direction which changes nothing


def basis_at(point: Point, tolerance: float) -> Basis:
    """`kept` is false for every parameter that has a part in a dependence."""
    scales = point.scales[:, None]
    _, singular, right = np.linalg.svd(point.triangle[:-1, :-1] / scales.T)
    rank = np.count_nonzero(singular > tolerance * max(singular[0], 1.0))
    root = right[:rank].T / singular[:rank] / scales
    cancellation = float(1 / singular[rank - 1]) if rank else 1.0
    if rank == len(singular):
        return Basis.of_root(root, cancellation)
    kept = np.linalg.norm(right[rank:], axis=0) < _INVOLVED
    return Basis(root, kept, right[rank:].T * ~kept[:, None] / scales, cancellation)


def weakest(point: Point) -> Mask:
    """The parameters in the direction that the data determine worst."""
    reach = point.norms[:-1] * np.abs(point.values)
    if (idle := reach < 1e-8 * point.norms[-1]).any():
        return np.asarray(idle)
    return np.asarray(np.abs(np.linalg.svd(point.triangle[:-1, :-1] / point.scales)[2][-1]) > 0.1)


def estimable(gradient: Array, null: Array) -> bool:
    """Whether a function with this gradient is the same at every equally good solution."""
    return bool(np.all(np.abs(gradient @ null) <= 1e-6 * (np.abs(gradient) @ np.abs(null))))


def about_unidentified(parameters: Sequence[str], values: Array, basis: Basis) -> list[str]:
    lost = np.flatnonzero(~basis.kept)
    if not len(lost):
        return []
    words, own = [quoted(parameters[j]) for j in lost], values[lost]
    example = listing(f"{word} = {text.number(v, 6)}" for word, v in zip(words, own, strict=True))
    if len(lost) == basis.null.shape[1]:
        return [
            f"The data do not determine {listing(words)}: a small change leaves every fitted "
            f"value as it is, so there is no standard error. Predictions use {example}."
        ]
    known = "only a combination of them is identified"
    if len(lost) == 2:
        a, b = own
        forms = {"*": (a * b, b, a), "+": (a + b, 1, 1), "-": (a - b, 1, -1)}
        if b:
            forms["/"] = a / b, b, -a
        for sign, (value, *gradient) in forms.items():
            if any(gradient) and estimable(np.array(gradient), basis.null[lost]):
                known = f"only {words[0]}{sign}{words[1]} = {text.number(value, 7)} is identified"
                break
    return [
        f"The data cannot tell {listing(words)} apart: {known}. Give fixed= for "
        f"{'one' if basis.null.shape[1] == 1 else basis.null.shape[1]} of them. "
        f"Predictions use {example}."
    ]
