"""Terms that could be added to a fit, and how much of its residuals each would explain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hooke.formula.design import Rows
from hooke.formula.tree import Node, call, constant
from hooke.inference.checks.predictors import Predictor
from hooke.inference.estimate import f_test_p
from hooke.inference.regression import RegressionFit
from hooke.inference.sandwich import Linearization, Local
from hooke.numeric.arrays import Array
from hooke.numeric.least_squares import Basis
from hooke.numeric.matrix import Matrix, product_of

_MATTERS = 0.02  # of the residual variation
_POWERS = (2, 3, 4)
_BREAKS = np.linspace(-1.25, 1.25, 11)  # standard deviations from the mean


@dataclass(frozen=True)
class Candidate:
    """Powers of one predictor, a hinge in it, or the product of two."""

    predictors: tuple[Predictor, ...]
    hinges: bool = False

    def columns(self, rows: Rows, fit: RegressionFit) -> Array:
        first, *second = (predictor.standardized(rows, fit) for predictor in self.predictors)
        if second:
            return np.asarray((first[:, None] * second[0]).reshape(-1, rows.size))
        if self.hinges:
            return np.asarray(np.maximum(first - _BREAKS[:, None], 0.0))
        square = first * first
        return np.concatenate([square, square * first, square * square])

    @property
    def width(self) -> int:
        if len(self.predictors) == 2:
            return self.predictors[0].width * self.predictors[1].width
        return len(_BREAKS if self.hinges else _POWERS)


class Test(NamedTuple):
    candidate: Candidate
    columns: list[int]  # within the candidate
    directions: Array  # (all added columns, df): orthonormal once the model's part is taken out
    explained: float
    p_value: float
    p_adjusted: float

    def terms(self) -> list[str]:
        """As a formula would have them."""
        nodes = [predictor.node for predictor in self.candidate.predictors]
        if len(nodes) == 2:
            return [":".join(str(n if n.op in ("name", "call") else call("I", n)) for n in nodes)]
        bare = nodes[0].args[0] if (nodes[0].op, nodes[0].value) == ("call", "I") else nodes[0]
        return [str(call("I", Node("^", (bare, constant(_POWERS[c]))))) for c in self.columns]


class Added:
    """Cross-products of the candidates' columns and the residuals, less the model's part."""

    def __init__(self, fit: RegressionFit, candidates: Sequence[Candidate]) -> None:
        model, basis = fit.linearization(), fit.basis
        self.fit, self.model = fit, model
        ends = np.cumsum([candidate.width for candidate in candidates])
        self.start = {c: int(end) - c.width for c, end in zip(candidates, ends, strict=True)}
        self.columns: Callable[[Rows], Array] = lambda rows: np.concatenate(
            [c.columns(rows, fit) for c in candidates]
        )
        columns = self.columns

        def work(rows: Rows) -> tuple[Array, Array, Array, Array, Array]:
            local, added = model.linearize(rows), columns(rows)
            weights = product_of(local.weights, rows.counts)
            weighted = added if weights is None else added * weights
            squares = product_of(local.residuals**2, rows.counts)
            x, scores = basis.steady(local.x), product_of(local.scores(), rows.counts)
            return (
                x.t_times(weighted),
                x.t_times(scores),
                np.dot(weighted, added.T),
                np.dot(added, scores),
                np.array([squares.sum(), rows.size if weights is None else weights.sum()]),
            )

        crossed, pull, gram, scores, sums = model.data.reduce(
            work, width=basis.width + int(ends[-1])
        )
        self.rss, self.total_weight = sums
        self.fitted = basis.steady_root.T @ crossed  # the columns' part within the model, as θ
        # The residuals have a part within the model only if a parameter is held by its bound.
        self.scores = scores - self.fitted.T @ (basis.steady_root.T @ pull)
        self.sizes, self.gram = gram.diagonal(), gram - self.fitted.T @ self.fitted

    def _fresh(
        self, candidate: Candidate, among: Sequence[int], taken: Array
    ) -> tuple[list[int], Array]:
        """Those columns that add something, in order, and orthonormal directions for them."""
        kept, known = [], taken
        for column in among:
            index = self.start[candidate] + column
            direction = -known @ (known.T @ self.gram[index])
            direction[index] += 1.0
            square = direction @ self.gram @ direction
            if square > 1e-8 * self.sizes[index]:
                kept.append(column)
                known = np.column_stack([known, direction / square**0.5])
        return kept, known[:, taken.shape[1] :]

    def _directions(self, tests: Sequence[Test]) -> Array:
        return np.hstack([np.empty((len(self.scores), 0)), *(test.directions for test in tests)])

    def tests(self, candidate: Candidate, accepted: Sequence[Test], tries: int) -> list[Test]:
        taken = self._directions(accepted)
        kept, directions = self._fresh(candidate, range(candidate.width), taken)
        rss = self.rss - np.sum((self.scores @ taken) ** 2)
        tests = []
        for df in (len(kept),) if len(candidate.predictors) == 2 else (1, 2):
            rest = self.model.df_residual - taken.shape[1] - df
            if 0 < df <= len(kept) and rest > 1:
                explained = float(np.sum((self.scores @ directions[:, :df]) ** 2))
                noise = max(rss - explained, 1e-14 * self.rss) / rest
                p = float(f_test_p(explained / df / noise, df, rest))
                tests.append(
                    Test(candidate, kept[:df], directions[:, :df], explained, p, p * tries)
                )
        return tests

    def matters(self, test: Test, doubtful: bool = False) -> bool:
        """With `doubtful`, whether it might: were it twice as large and three errors more."""
        noise = self.rss / self.model.df_residual
        size = max(test.explained - len(test.columns) * noise, 0.0) ** 0.5  # beyond chance
        if doubtful:
            size = 2 * size + 3 * noise**0.5
        change = size / self.total_weight**0.5
        return bool(size**2 > _MATTERS * self.rss or change > self.fit.notable_change)

    def bends(self, hinges: Candidate, curve: Test) -> bool:
        """Whether two straight pieces fit better than the polynomial, by AIC."""
        nothing = self._directions([])
        directions = (self._fresh(hinges, [column], nothing)[1] for column in range(hinges.width))
        best = max(float(np.sum((self.scores @ direction) ** 2)) for direction in directions)
        noise = (self.rss - curve.explained) / self.model.df_residual
        return curve.columns[0] == 0 and best > curve.explained + 2 * noise * (
            2 - len(curve.columns)
        )

    def extended(self, tests: Sequence[Test]) -> Linearization:
        """The model after one Gauss-Newton step with these terms; its contrasts are the last's."""
        model, basis, columns = self.model, self.model.basis, self.columns
        directions = self._directions(tests)
        count, effects = directions.shape[1], self.scores @ directions
        within = -basis.steady_root @ (self.fitted @ directions)
        root = np.block(
            [[basis.steady_root, within], [np.zeros((count, basis.rank)), np.eye(count)]]
        )
        step = root[:, basis.rank :] @ effects

        def linearize(rows: Rows) -> Local:
            local = model.linearize(rows)
            x = basis.steady(local.x).beside(Matrix.of(directions.T @ columns(rows)))
            change = x.times(step)
            if local.weights is not None:
                change *= np.sqrt(local.weights)
            return Local(x, local.weights, local.residuals - change)

        df = model.df_residual - count
        dispersion = max(self.rss - effects @ effects, 1e-14 * self.rss) / df
        contrasts = np.eye(basis.rank + count)[-tests[-1].directions.shape[1] :]
        return Linearization(
            model.data, Basis.of_root(root, 1.0), linearize, contrasts, dispersion, df
        )
