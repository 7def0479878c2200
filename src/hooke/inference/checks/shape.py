"""Curvature, bends and missed interactions: terms whose addition would explain the residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hooke import text
from hooke.formula.design import Design, Rows
from hooke.formula.layout import label
from hooke.formula.tree import Node, call, constant, quoted
from hooke.inference.checks.predictors import Predictor, predictors_of
from hooke.inference.estimate import f_test_p
from hooke.inference.recipe import literal
from hooke.inference.regression import RegressionFit
from hooke.inference.result import Finding
from hooke.inference.sandwich import Linearization, Local, clustered, heteroscedastic
from hooke.inference.spread import examine_spread
from hooke.numeric.arrays import Array
from hooke.numeric.least_squares import Basis
from hooke.numeric.matrix import Matrix, product_of

_ALPHA = 0.01  # for curvature, and again for interactions, shared among their candidates
_MATTERS = 0.02  # of the residual variation
_MOST_FINDINGS = 4
_TESTED_CURVES, _TESTED_PAIRS = 4, 6  # beyond these, a cheap pass picks which to test
_MOST_SCREENED = 400
_ROWS_SCREENED = 50_000  # in so many, what matters stands 30 standard errors out
_MOST_PAIR_COLUMNS = 30
_POWERS = (2, 3, 4)
_BREAKS = np.linspace(-1.25, 1.25, 11)  # standard deviations from the mean


@dataclass(frozen=True)
class _Candidate:
    """Powers of one predictor, a hinge in it, or the product of two."""

    predictors: tuple[Predictor, ...]
    hinges: bool = False

    def columns(self, rows: Rows, design: Design) -> Array:
        first, *second = (predictor.standardized(rows, design) for predictor in self.predictors)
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


class _Test(NamedTuple):
    candidate: _Candidate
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


class Shape(NamedTuple):
    """What was found, and the model with those terms added, for other checks to go on with."""

    findings: list[Finding]
    model: Linearization
    formula: str


def examine_shape(fit: RegressionFit) -> Shape:
    formula = fit.formula.strip()
    model, predictors = fit.linearization(), predictors_of(fit)
    curves = [_Candidate((p,)) for p in predictors if p.levels is None]
    pairs = (
        []
        if len(predictors) > _MOST_SCREENED
        else [_Candidate(p) for p in combinations(predictors, 2)]
    )
    pairs = [pair for pair in pairs if pair.width <= _MOST_PAIR_COLUMNS]
    tries = {1: 2 * len(curves), 2: len(pairs)}
    if len(curves) > _TESTED_CURVES or len(pairs) > _TESTED_PAIRS:
        curves, pairs = _screened(model, predictors, curves, pairs)
    candidates = [*curves, *pairs]
    if not candidates or fit.df_residual < 4:
        return Shape([], model, formula)
    if len(predictors) == len(curves) == 1:
        candidates.append(replace(curves[0], hinges=True))
    added = _Added(model, candidates)
    accepted: list[_Test] = []
    findings: list[Finding] = []
    left = [candidate for candidate in candidates if not candidate.hinges]
    while left and len(accepted) < _MOST_FINDINGS:
        tests = [t for c in left for t in added.tests(c, accepted, tries[len(c.predictors)])]
        tests = [test for test in tests if test.p_adjusted < _ALPHA and added.matters(test, fit)]
        if not tests:
            break
        best = min(tests, key=lambda test: (test.p_adjusted, -test.explained))
        left.remove(best.candidate)
        extended = added.extended([*accepted, best])
        p_value = max(best.p_value, _guarded_p(fit, extended, added, best))
        if p_value * tries[len(best.candidate.predictors)] < _ALPHA * 3:
            bent = candidates[-1].hinges and added.bends(candidates[-1], best)
            if fit.is_linear:
                formula = " + ".join([formula, *best.terms()])
            size = f"{best.explained / added.rss:.0%} of the residual variation"
            findings.append(
                _finding(fit, best, f"{size} ({text.p_clause(p_value)})", formula, bent)
            )
            accepted.append(best)
            model = extended
    return Shape(findings, model, formula)


def _screened(
    model: Linearization,
    predictors: Sequence[Predictor],
    curves: list[_Candidate],
    pairs: list[_Candidate],
) -> tuple[list[_Candidate], list[_Candidate]]:
    """The candidates that go most with the residuals, by one matrix product."""
    ends = np.cumsum([predictor.width for predictor in predictors])
    place = {p: slice(end - p.width, end) for p, end in zip(predictors, ends, strict=True)}

    step = max(model.data.tally.n_rows // _ROWS_SCREENED, 1) | 1

    def work(rows: Rows) -> tuple[Array, Array, Array | None]:
        if step > 1:
            rows = model.data.design.encode(rows.block[rows.block.numbers % step == 0])
        columns = np.concatenate([p.standardized(rows, model.data.design) for p in predictors])
        scored = columns * product_of(model.linearize(rows).scores(), rows.counts)
        products = np.dot(scored, columns.T) if pairs else None
        scored *= columns
        return scored.sum(axis=1), np.einsum("jm,jm->j", scored, columns), products

    squares, cubes, products = model.data.reduce(work, width=2 * int(ends[-1]) // step)
    bending = squares**2 / 2 + cubes**2 / 6  # the variances of Hermite's polynomials

    def pull(candidate: _Candidate) -> float:
        at = tuple(place[predictor] for predictor in candidate.predictors)
        sums = bending[at] if len(at) == 1 or products is None else products[at] ** 2
        return -float(sums.sum() / sums.size**0.5)

    return sorted(curves, key=pull)[:_TESTED_CURVES], sorted(pairs, key=pull)[:_TESTED_PAIRS]


class _Added:
    """Cross-products of the candidates' columns and the residuals, less the model's part."""

    def __init__(self, model: Linearization, candidates: Sequence[_Candidate]) -> None:
        self.model, basis, design = model, model.basis, model.data.design
        ends = np.cumsum([candidate.width for candidate in candidates])
        self.start = {c: int(end) - c.width for c, end in zip(candidates, ends, strict=True)}
        self.columns: Callable[[Rows], Array] = lambda rows: np.concatenate(
            [c.columns(rows, design) for c in candidates]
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
        self, candidate: _Candidate, among: Sequence[int], taken: Array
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

    def _directions(self, tests: Sequence[_Test]) -> Array:
        return np.hstack([np.empty((len(self.scores), 0)), *(test.directions for test in tests)])

    def tests(self, candidate: _Candidate, accepted: Sequence[_Test], tries: int) -> list[_Test]:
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
                    _Test(candidate, kept[:df], directions[:, :df], explained, p, p * tries)
                )
        return tests

    def matters(self, test: _Test, fit: RegressionFit) -> bool:
        beyond_chance = test.explained - len(test.columns) * self.rss / self.model.df_residual
        change = max(beyond_chance, 0.0) / self.total_weight
        return bool(beyond_chance > _MATTERS * self.rss or change**0.5 > fit.notable_change)

    def bends(self, hinges: _Candidate, curve: _Test) -> bool:
        """Whether two straight pieces fit better than the polynomial, by AIC."""
        nothing = self._directions([])
        directions = (self._fresh(hinges, [column], nothing)[1] for column in range(hinges.width))
        best = max(float(np.sum((self.scores @ direction) ** 2)) for direction in directions)
        noise = (self.rss - curve.explained) / self.model.df_residual
        return curve.columns[0] == 0 and best > curve.explained + 2 * noise * (
            2 - len(curve.columns)
        )

    def extended(self, tests: Sequence[_Test]) -> Linearization:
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


def _guarded_p(fit: RegressionFit, extended: Linearization, added: _Added, test: _Test) -> float:
    """The test again on robust errors, where unequal variance or clusters could feign a shape."""
    cluster = fit.design.weighting.cluster
    if cluster is not None:
        covariance = clustered(extended, cluster, for_residual_df=True)
    elif fit.is_least_squares and ((spread := examine_spread(extended)).trend or spread.outward):
        covariance = heteroscedastic(extended, "robust")
    else:
        return 0.0
    effects, root = added.scores @ test.directions, covariance.spread(extended.contrasts)
    statistic = np.sum(np.linalg.lstsq(root, effects)[0] ** 2) / len(effects)
    return float(f_test_p(statistic, len(effects), covariance.df.min()))


def _finding(fit: RegressionFit, test: _Test, size: str, formula: str, bent: bool) -> Finding:
    nodes = [predictor.node for predictor in test.candidate.predictors]
    first, last = label(nodes[0]), label(nodes[-1])
    name, said = "curvature", f"There is curvature or a bend in {first} that the model misses."
    if len(nodes) == 2:
        name = "interaction"
        said = f"The association with {first} changes with {last}: an interaction, {first}:{last}."
    response, columns = fit.design.terms.response, fit.design.predictors
    remedy = fit.recipe.call(formula)
    if not fit.is_linear:
        nearby = f"{response} ~ {' + '.join(map(quoted, columns))}"
        remedy = f"hk.{'smooth' if len(columns) <= 2 else 'knn'}({literal(nearby)}, data)"
    elif bent and fit.is_least_squares and nodes[0].op == "name" and not fit.design.terms.offsets:
        said = f"There is a bend in {first}: two straight pieces fit better than a line or a curve."
        remedy = fit.recipe.call(f"{response} ~ broken_line({nodes[0]})", function="curve")
    return Finding(name, f"{said} That accounts for {size}.", remedy)
