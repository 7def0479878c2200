"""A penalized fit and its path."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.inference.result import Finding
from hooke.inference.tuned import NO_ERRORS
from hooke.models.penalized.chosen import ChosenFit
from hooke.models.penalized.recipe import ElasticNetRecipe, LassoRecipe, RidgeRecipe
from hooke.numeric.arrays import Array, read_only

_MOST_SHOWN = 60


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ElasticNetFit(ChosenFit):
    saved_as: ClassVar[str] = "elastic_net"
    title: ClassVar[str] = "Elastic net"

    recipe: ElasticNetRecipe
    path: Array  # (penalties, terms): the coefficients at each of `penalties`
    scales: Array  # each column's standard deviation; path * scales is the standardized path
    at_edge: bool  # the held-out error was still falling at the end of the grid

    def __post_init__(self) -> None:
        super().__post_init__()
        read_only(self.path)

    @property
    def penalties(self) -> Array:
        """The penalties that were tried, from the largest."""
        return self.candidates.values

    @property
    def penalty(self) -> float:
        """The penalty of this fit."""
        return float(self.penalties[self.candidates.chosen])

    def statistics(self) -> dict[str, Any]:
        nonzero = int(np.count_nonzero(self.coef[1:]))
        own = {"penalty": self.penalty, "mix": self.recipe.mix, "nonzero": nonzero}
        return super().statistics() | own

    def describe(self) -> Sequence[text.Grid | text.Lines]:
        grid, tuned = self.estimates_grid(), len(self.penalties) > 1
        mix = f", mix {self.recipe.mix:g}" if 0 < self.recipe.mix < 1 else ""
        lines = [f"Penalty {text.number(self.penalty)}{mix}.", *self.candidates.about()]
        if len(grid.rows) > _MOST_SHOWN:
            sizes = np.abs(self.coef * self.scales)
            sizes[0] = np.inf
            largest = np.sort(np.argsort(-sizes[self.coef != 0])[:_MOST_SHOWN])
            lines.append(
                f"Of {len(grid.rows):,} coefficients, the {_MOST_SHOWN} largest in standard "
                "deviations are shown. .table() has all."
            )
            grid = text.Grid(grid.header, [grid.rows[row] for row in largest])
        tried = [self.candidates.grid()] if tuned else []
        return [grid, *tried, text.Lines([*lines, *self.about_fit(), NO_ERRORS])]

    def find_faults(self) -> Sequence[Finding]:
        if not self.at_edge:
            return []
        if self.recipe.penalty is not None:
            message = "The best penalty is at an end of those given, so a better may lie beyond."
            return [Finding("penalty_edge", message, self.recipe.call(penalty=None))]
        message = "The held-out error still falls at the least penalty tried: the data needs none."
        return [Finding("penalty_edge", message, self.recipe.call(penalty=0))]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LassoFit(ElasticNetFit):
    saved_as: ClassVar[str] = "lasso"
    title: ClassVar[str] = "Lasso"

    recipe: LassoRecipe


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RidgeFit(ElasticNetFit):
    saved_as: ClassVar[str] = "ridge"
    title: ClassVar[str] = "Ridge regression"

    recipe: RidgeRecipe


FITS: dict[str, type[ElasticNetFit]] = {f.saved_as: f for f in (ElasticNetFit, LassoFit, RidgeFit)}
