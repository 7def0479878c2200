"""Putting fits on the same rows, and seeing whether one lies within another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from hooke.data.columns import Block, missing
from hooke.data.source import Source
from hooke.errors import DataError, HookeError
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.inference.fit import Fit
from hooke.numeric.arrays import Array
from hooke.numeric.least_squares import Basis
from hooke.numeric.matrix import Matrix

F = TypeVar("F", bound=Fit)


def common_source(fits: Sequence[Fit]) -> Source:
    """The fits' one data set, less every row that any of them dropped."""
    columns = tuple(dict.fromkeys(name for fit in fits for name in fit.design.columns))
    home = next((fit for fit in fits if all(map(fit.data.source.has, columns))), None)
    if home is None:
        raise DataError("No fit's data has all the columns in use. Fit them all to one table.")
    source = home.data.verified_source()
    for fit in fits:
        if fit is not home and not _made_from(fit, source):
            raise DataError(
                f"{fit.formula!r} and {home.formula!r} were fitted to different data. Fit both to "
                "one table; rows with missing values are then matched for you."
            )

    def complete(block: Block) -> Block:
        absent = np.logical_or.reduce([missing(block.columns[name]) for name in columns])
        return block.recounted(1.0 - absent) if absent.any() or dropped else block

    dropped = any(fit.tally.n_dropped for fit in fits)
    return source.amended(complete, columns)


def _made_from(fit: Fit, source: Source) -> bool:
    try:
        return fit.tally.same_rows(ModelData(fit.design, source).tally)
    except DataError:
        return False


def on_common_rows(fits: Sequence[F]) -> tuple[list[F], Source, list[str]]:
    """The fits, redone if any dropped rows; their source; and a sentence if that changed them."""
    source = common_source(fits)
    if not any(fit.tally.n_dropped for fit in fits):
        return list(fits), source, []
    redone = [fit.recipe.fit(source) for fit in fits]
    n = redone[0].tally.n_rows
    if all(fit.tally.n_rows == n for fit in fits):
        return redone, source, []
    return (
        redone,
        source,
        [f"The models were fitted again to the {n:,} rows that all of them can use."],
    )


def check_comparable(fits: Sequence[Fit]) -> None:
    first = fits[0]
    for fit in fits[1:]:
        if type(fit) is not type(first):
            raise HookeError("These are different kinds of model. Use hk.compare to rank them.")
        if fit.design.terms.response != first.design.terms.response:
            raise HookeError(f"{first.formula!r} and {fit.formula!r} have different responses.")
        if replace(fit.design.weighting, cluster=None) != replace(
            first.design.weighting, cluster=None
        ):
            raise HookeError("The fits have different weights. Give both the same.")


def not_nested(
    small: Fit, large: Fit, remedy: str = "Use hk.compare to rank them by held-out error."
) -> HookeError:
    return HookeError(
        f"{small.formula!r} is not nested in {large.formula!r}, so there is no valid test "
        f"between them. {remedy}"
    )


def embedding(
    small: Fit, large: Fit, source: Source, bases: tuple[Basis, Basis]
) -> tuple[Array, Array]:
    """Small's whitened columns, and its offset less large's, in large's whitened coordinates.

    `bases` whiten each design under the rows' own weights. Raises unless small lies within large.
    """
    inner, outer = bases

    def work(rows: Rows) -> Array:
        own = small.design.encode(rows.block)
        gap = np.zeros(rows.size)
        for offset, sign in ((own.offset, 1), (rows.offset, -1)):
            gap += 0.0 if offset is None else sign * offset
        both = outer.steady(rows.x).beside(inner.steady(own.x))
        return both.beside(Matrix.of(gap[None])).gram(rows.weights)

    gram = ModelData(large.design, source).reduce(work, width=inner.width + outer.width)
    crossed = outer.steady_root.T @ gram[: len(outer.steady_root), len(outer.steady_root) :]
    columns, gap = crossed[:, :-1] @ inner.steady_root, crossed[:, -1]
    kept = np.append(np.sum(columns**2, axis=0), gap @ gap / gram[-1, -1] if gram[-1, -1] else 1.0)
    if kept.min() < 1 - max(1e-8, 1e-14 * max(inner.cancellation, outer.cancellation)):
        raise not_nested(small, large)
    return columns, gap
