"""Which parameters the data determine, from the Jacobian at the optimum."""

import math

import numpy as np

from hooke import text
from hooke.errors import listing
from hooke.formula.tree import quoted
from hooke.models.curve.problem import Problem
from hooke.numeric.arrays import Array, Indices, Mask
from hooke.numeric.least_squares import Basis
from hooke.numeric.nonlinear import Point, Solver

_INVOLVED = 1e-5  # the least share that a parameter has in a direction which changes nothing


def basis_at(point: Point, tolerance: float) -> Basis:
    """`kept` is false for every parameter that has a part in a dependence."""
    if point.inverse is not None:
        root = point.inverse[:-1, :-1]
        return Basis.of_root(root, math.sqrt(sum(np.dot(point.norms[:-1] ** 2, root**2).tolist())))
    scales = point.scales[:, None]
    _, singular, right = np.linalg.svd(point.triangle[:-1, :-1] / scales.T)
    rank = np.count_nonzero(singular > tolerance * max(singular[0], 1.0))
    root = right[:rank].T / singular[:rank] / scales
    cancellation = float(1 / singular[rank - 1]) if rank else 1.0
    if rank == len(singular):
        return Basis.of_root(root, cancellation)
    kept = np.linalg.norm(right[rank:], axis=0) < _INVOLVED
    return Basis(root, kept, right[rank:].T * ~kept[:, None] / scales, cancellation)


def without_rounding(point: Point, solver: Solver) -> Point:
    """In an exact fit, a slope may be only the rounding of a linear parameter, such as 0 or a - b.

    Such a slope grows many times over when the linear parameters move a little. It is set to zero.
    """
    shares = np.linspace(1e-9, 2e-9, len(point.values)) * solver.linear
    moved = solver.at(point.values + shares * solver.size / point.scales)
    real = np.append(moved.norms[:-1] < 100 * point.norms[:-1], True)
    return Point(point.values, point.triangle * real, point.norms * real, point.rss)


def weakest(point: Point) -> Mask:
    """The parameters in the direction that the data determine worst."""
    reach = point.norms[:-1] * np.abs(point.values)
    if (idle := reach < 1e-8 * point.norms[-1]).any():
        return np.asarray(idle)
    return np.asarray(np.abs(np.linalg.svd(point.triangle[:-1, :-1] / point.scales)[2][-1]) > 0.1)


def estimable(gradient: Array, null: Array) -> bool:
    """Whether a function with this gradient is the same at every equally good solution."""
    return bool(np.all(np.abs(gradient @ null) <= 1e-6 * (np.abs(gradient) @ np.abs(null))))


def about_unidentified(problem: Problem, values: Array, basis: Basis) -> list[str]:
    law = problem.law
    lost = np.flatnonzero(~basis.kept & ~law.steps)
    notes = []
    if len(steps := np.flatnonzero(law.steps)):
        notes.append(
            f"The curve jumps with {listing(law.parameters[j] for j in steps)}, so there is no "
            "standard error, and nearby values fit as well."
        )
    if not len(lost):
        return notes
    words = [quoted(law.parameters[j]) for j in lost]
    example = listing(
        f"{w} = {text.number(v, 6)}" for w, v in zip(words, values[lost], strict=True)
    )
    surplus = basis.null.shape[1] - len(steps)
    cause = (
        f"The data do not determine {listing(words)}: a small change leaves every fitted value as "
        "it is, so there is no standard error."
    )
    if len(lost) > surplus:
        known = len(lost) == 2 and _combination(problem, values, lost)
        cause = (
            f"The data cannot tell {listing(words)} apart: only "
            f"{known or 'a combination of them'} is identified. Give fixed= for "
            f"{'one' if surplus == 1 else surplus} of them."
        )
    return [*notes, f"{cause} Predictions use {example}."]


def _combination(problem: Problem, values: Array, pair: Indices) -> str | None:
    """Two parameters' product, quotient, sum or difference, if the curve rests on it alone."""
    law, inputs, (a, b) = problem.law, problem.glance.points.inputs, values[pair]
    curve, step = law.curve(inputs, values), abs(a) + abs(b)
    for sign, value, elsewhere in (
        ("*", a * b, (2 * a, b / 2)),
        ("/", a / b, (2 * a, 2 * b)),
        ("+", a + b, (a + step, b - step)),
        ("-", a - b, (a + step, b + step)),
    ):
        moved = values.copy()
        moved[pair] = elsewhere
        if (a * b or sign in "+-") and np.abs(
            law.curve(inputs, moved) - curve
        ).max() <= 1e-10 * np.abs(curve).max():
            first, second = (quoted(law.parameters[j]) for j in pair)
            return f"{first}{sign}{second} = {text.number(value, 7)}"
    return None
