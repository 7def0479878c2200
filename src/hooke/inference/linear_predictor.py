"""A fit whose terms enter through a linear predictor, and least squares on a design."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hooke.errors import DataError, FitError, listing
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.inference.regression import RegressionFit
from hooke.lazy import lazy
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.least_squares import Solution, solve

MAX_SOLVED_COLUMNS = 5_000


def _own_weights(rows: Rows) -> Array | None:
    return rows.weights


def least_squares(
    data: ModelData, weigh: Callable[[Rows], Array | None] = _own_weights
) -> tuple[Solution, Array]:
    """The solution on the shifted columns, and the cross-products of those and the response."""
    width = len(data.design.names)
    if width > MAX_SOLVED_COLUMNS:
        raise FitError(
            f"The model has {width:,} columns, and the limit without a penalty is "
            f"{MAX_SOLVED_COLUMNS:,}. Use fewer terms or levels, or hk.lasso or hk.ridge."
        )
    gram = data.reduce(lambda rows: rows.xy.gram(weigh(rows)))
    vanished = (gram.diagonal() < 1e-280) & (data.tally.checksum != 0)
    if not np.isfinite(gram).all() or (weigh is _own_weights and vanished.any()):
        raise DataError("Some values are too large or too small to square. Change their units.")
    solution = solve(
        gram,
        data.design.shift,
        data.tally.n_rows,
        lambda again: data.reduce(
            lambda rows: again.summarize(rows.xy, rows.low, weigh(rows)),
            width=again.width(len(data.design.layout.dense_at)),
            precise=again.precise,
        ),
    )
    if width > solution.basis.rank >= data.tally.n:
        raise FitError(
            f"The model has {width:,} coefficients, and only {data.tally.n:,.0f} complete "
            "row(s) to estimate them from. Use fewer terms, or hk.lasso or hk.ridge."
        )
    return solution, gram


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LinearPredictorFit(RegressionFit):
    is_linear: ClassVar[bool] = True

    beta: Array  # the linear predictor is rows.x @ beta + offset; zero where aliased
    null_scale: Array  # for each aliased column, the size of the terms that cancel in it

    @property
    def terms(self) -> list[str]:
        return list(self.design.names)

    @lazy
    def contrasts(self) -> Array:
        return self.design.unshifted(self.basis.root)

    def linear_predictor(self, rows: Rows) -> Array:
        eta = rows.x.times(self.beta)
        return eta if rows.offset is None else eta + rows.offset

    def inestimable(self, rows: Rows) -> Mask:
        """Rows that break a dependency which held in the data, so that the fit cannot tell."""
        broken: Mask = np.abs(rows.x.times(self.basis.null)) > 1e-10 * self.null_scale[:, None]
        return np.asarray(broken.any(axis=0))

    def predict_new(self, rows: Rows) -> Array:
        prediction = self.predict_rows(rows)
        if not self.basis.kept.all() and (unknown := self.inestimable(rows)).any():
            prediction[unknown] = np.nan
            aliased = np.array(self.terms)[~self.basis.kept]
            warnings.warn(
                f"The prediction is NaN in row(s) {listing(rows.block.numbers[unknown] + 1)}: "
                f"it would depend on the aliased {listing(aliased)}.",
                stacklevel=2,
            )
        return prediction

    def about_aliases(self) -> list[str]:
        names, lines = np.array(self.terms), []
        aliased = np.flatnonzero(~self.basis.kept)
        for column, null in zip(aliased[:8], self.basis.null.T, strict=False):
            others = [name for name in names[null != 0] if name not in (names[column], "Intercept")]
            cause = f"a linear combination of {listing(others)}" if others else "constant"
            lines.append(f"{names[column]} is aliased and has no estimate: it is {cause}.")
        if len(aliased) > 8:
            lines.append(f"Also aliased: {listing(names[aliased[8:]])}.")
        return lines


def null_scale(solution: Solution, gram: Array, data: ModelData) -> Array:
    if not solution.basis.null.size:
        return np.empty(0)
    tally = data.tally
    total_weight = tally.n * np.exp(tally.log_precision / tally.n)  # roughly, which is enough
    sizes = np.sqrt(gram.diagonal()[:-1] / total_weight + data.design.shift[:-1] ** 2)
    return np.asarray(sizes @ np.abs(solution.basis.null))
