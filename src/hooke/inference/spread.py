"""Whether the residuals' spread depends on the predictors, and how."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hooke.formula.design import Rows
from hooke.inference.clusters import cluster_sums
from hooke.inference.estimate import f_test_p
from hooke.inference.sandwich import SATURATED, Linearization, Local
from hooke.numeric.arrays import Array
from hooke.numeric.least_squares import Basis
from hooke.numeric.matrix import Matrix

_Sizes = Callable[[Rows], tuple[Matrix, Array, Array]]  # x, absolute residuals, counts

_TREND = 0.01
_FEWEST_LEVELS = 5
_LARGE_RESIDUAL = 2.5  # standard deviations
_ROUNDS = 20
_FLOOR = 0.02  # of the mean spread: a fitted line may not promise less


@dataclass(frozen=True)
class SpreadTest:
    """p-values from regressing absolute standardized residuals on the predictors."""

    p_trend: float  # on the predictors themselves
    p_outward: float  # on distance from their centre, which a trend misses if it is symmetric
    share: float = 0.0  # of their variation that either accounts for, beyond chance
    mappable: bool = True  # there are rows enough to fit a variance function in all the columns

    @property
    def trend(self) -> bool:
        return self.p_trend < _TREND

    @property
    def outward(self) -> bool:
        return self.p_outward < 0.001


def _sizes(local: Local, leverage: Array, counts: Array | None) -> tuple[Array, Array]:
    """Absolute standardized residuals, and counts that leave out rows fitted exactly."""
    slack = 1 - leverage
    usable = np.where(slack < SATURATED, 0.0, 1.0 if counts is None else counts)
    return np.abs(local.residuals) / np.sqrt(slack.clip(min=SATURATED)), usable


def examine_spread(model: Linearization) -> SpreadTest:
    basis, n = model.basis, model.data.tally.n
    unit, intercept = model.dispersion**0.5, model.data.design.terms.intercept
    # With hundreds of rows to a column, leverage hardly scales a residual and is not worth a
    # second matrix product. It is then worked out only where the residual is large.
    plentiful = n > max(100 * basis.rank, 2e6 / basis.rank**2, 5_000) and not _has_rare_level(model)

    def work(rows: Rows) -> tuple[Array, Array | None, Array, Array]:
        local = model.linearize(rows)
        if plentiful:
            sizes, counts = np.abs(local.residuals), rows.counts
            far = np.flatnonzero(sizes > _LARGE_RESIDUAL * unit)
            leverage = model.leverage(local.of_rows(far))
            outward = _moments([leverage], None if counts is None else counts[far])
            levers = np.zeros(2)
        else:
            leverage = model.leverage(local)
            sizes, counts = _sizes(local, leverage, rows.counts)
            outward = _moments([sizes / unit, np.sqrt(leverage.clip(min=0.0))], counts)
            levers = np.array([outward[2, 2], np.dot(counts, leverage * leverage)])
        parts = np.empty((2, rows.size))
        parts[0] = 1.0
        np.divide(sizes, unit, out=parts[1])
        counted = parts if counts is None else parts * counts
        rooted = counted if local.weights is None else counted * np.sqrt(local.weights)
        sums = np.array([*counted.sum(axis=1), np.dot(counted[1], parts[1]), *levers])
        leads = intercept and plentiful and local.x is rows.x and local.weights is None
        ones = None if leads else local.x.t_times(rooted[0])
        return sums, ones, local.x.t_times(rooted[1]), outward

    sums, ones, products, outward = model.data.reduce(work, width=basis.width)
    used, size_sum, size_squares, leverage_sum, leverage_squares = sums
    # Residuals in a cell of m rows depend on each other, which swells the variance of their mean
    # size by up to m / (m - 1), or 1 / (1 - leverage). In a cell of two they are of one size.
    swell = 1 / (1 - leverage_squares / leverage_sum) if leverage_sum else 1.0
    total = size_squares - size_sum**2 / max(used, 1.0)
    if used < basis.rank + 3 or total <= 1e-12 * used:
        return SpreadTest(1.0, 1.0)
    # Where the constant is the first column, it is the first whitened one too.
    constant = used**0.5 * np.eye(1, basis.rank)[0] if ones is None else basis.root.T @ ones
    sizes = basis.root.T @ products - size_sum / used * constant
    explained, df = sizes @ sizes, basis.rank - 1
    outside = used - constant @ constant
    if outside > 1e-8 * used:  # the constant is not among the columns
        explained, df = explained + (constant @ sizes) ** 2 / outside, df + 1
    trends = [(explained, df), *_numeric_trend(model, sizes, constant)]

    def test(dependence: _Dependence) -> SpreadTest:
        p = [dependence.p_value(*trend, total, used) for trend in trends]
        p_outward, share = _outward(outward, basis.rank / n, dependence)
        share = max(share, *(part / total - dependence.swell * k / used for part, k in trends))
        mappable = p[0] < _TREND or len(p) == 1 or swell < 1.2
        return SpreadTest(min(p[0], 2 * p[-1]), p_outward, float(share), bool(mappable))

    found = test(_Dependence(swell))
    if model.data.design.weighting.cluster is None or not (found.trend or found.outward):
        return found
    squares, groups = _cluster_squares(model, size_sum / used)
    return test(_Dependence(swell, max(squares / (total / used) / swell, 1.0), groups - 1))


class _Dependence(NamedTuple):
    """How much the dependence between residuals adds to what a predictor explains by chance."""

    swell: float  # from sharing a cell
    design_effect: float = 1.0  # from sharing a cluster (Rao and Scott, 1981)
    most_df: float = math.inf

    def p_value(self, explained: float, df: int, total: float, n: float) -> float:
        rest = n - self.swell * df - 1
        if df == 0 or rest < 2:
            return 1.0
        noise = self.swell * self.design_effect * max((total - explained) / rest, 1e-9 * total / n)
        return float(f_test_p(explained / df / noise, df, min(rest, self.most_df)))


def _numeric_trend(model: Linearization, sizes: Array, constant: Array) -> list[tuple[float, int]]:
    """What the numeric columns explain alone, and their number, if many levels would drown that."""
    basis, design = model.basis, model.data.design
    plain = [strip.at for strip in design.layout.strips if strip.numeric and not strip.factors]
    if not plain or len(basis.root) != len(design.names):
        return []
    numeric = np.isin(np.flatnonzero(basis.kept), np.concatenate(plain))
    if not numeric.any() or np.sum(~numeric) < _FEWEST_LEVELS:
        return []
    columns = np.linalg.solve(basis.root[basis.kept], np.eye(basis.rank)[:, numeric])
    directions = np.linalg.qr(np.column_stack([constant, columns])).Q[:, 1:]
    return [(float(np.sum((sizes @ directions) ** 2)), directions.shape[1])]


def _cluster_squares(model: Linearization, mean_size: float) -> tuple[float, int]:
    """The variance of the sizes' slope on a whitened column, judged by clusters; their number."""

    def summands(rows: Rows) -> tuple[Matrix, Array, list[Array]]:
        local = model.linearize(rows)
        sizes, usable = _sizes(local, model.leverage(local), None)
        centred = local._replace(residuals=(sizes / model.dispersion**0.5 - mean_size) * usable)
        return model.basis.steady(local.x), centred.scores(), []

    keys, sums = cluster_sums(model.data, summands, model.basis.width)
    squares = model.basis.whitened(sums.T @ sums).trace() / model.basis.rank
    return float(squares * len(keys) / (len(keys) - 1)), len(keys)


def _has_rare_level(model: Linearization) -> bool:
    """Whether some level's coefficient is no surer than a mean of 20 rows."""
    design, tally = model.data.design, model.data.tally
    levels = [strip.at for strip in design.layout.strips if strip.factors and not strip.numeric]
    if not levels or len(model.basis.root) != len(design.names):
        return False
    variances = np.sum(model.basis.root[np.concatenate(levels)] ** 2, axis=1)
    return bool(variances.max() * math.exp(tally.log_precision / tally.n) > 1 / 20)


def _moments(columns: list[Array], counts: Array | None) -> Array:
    return Matrix.of(np.array([np.ones(len(columns[0])), *columns])).gram(counts)


def _outward(moments: Array, mean_leverage: float, dependence: _Dependence) -> tuple[float, float]:
    n = moments[0, 0]
    centred = moments - np.outer(moments[0], moments[0]) / max(n, 1.0)
    along = centred[-1, -1]
    if n < 4 or along <= 1e-10 * moments[-1, -1]:
        return 1.0, 0.0
    if len(moments) == 2:  # is the leverage of the rows with large residuals above the mean?
        excess = n * max(moments[0, 1] / n - mean_leverage, 0.0) ** 2
        return dependence.p_value(excess, 1, excess + along, n + 1), 0.0
    explained = max(centred[1, 2], 0.0) ** 2 / along
    return dependence.p_value(explained, 1, centred[1, 1], n), explained / centred[1, 1]


@dataclass(frozen=True, eq=False)
class VarianceFunction:
    """The standard deviation of a Pearson residual, as linear or log-linear in the predictors."""

    coef: Array  # of the steady columns, a constant, and distance from the centre if `outward`
    outward: bool
    logarithmic: bool
    floor: float
    scale: float = 1.0

    @classmethod
    def constant(cls, basis: Basis, sd: float) -> "VarianceFunction":
        return cls(np.append(np.zeros(len(basis.steady_root)), sd), False, False, sd)

    def features(self, basis: Basis, x: Matrix) -> Matrix:
        extra = [np.ones(len(x))]
        if self.outward:
            extra.append(np.sqrt(basis.variances(x).clip(min=0.0)))
        return basis.steady(x).beside(Matrix.of(np.array(extra)))

    def at(self, features: Matrix) -> Array:
        index = features.times(self.coef)
        sd = np.exp(index.clip(max=300)) if self.logarithmic else index
        return np.asarray(self.scale * np.maximum(sd, self.floor))

    def sd(self, basis: Basis, x: Matrix) -> Array:
        return self.at(self.features(basis, x))


def fit_variance_function(
    model: Linearization, outward: bool, unweighted: bool = False
) -> VarianceFunction:
    """Gamma regressions of the absolute residuals, with either link; the likelier one stands.

    With `unweighted`, it is of the plain residuals rather than Pearson's.
    """

    def sizes(rows: Rows) -> tuple[Matrix, Array, Array]:
        local = model.linearize(rows)
        found, counts = _sizes(local, model.leverage(local), rows.counts)
        if unweighted and local.weights is not None:
            found /= np.sqrt(local.weights)
        return local.x, found, counts

    def mean_size(rows: Rows) -> Array:
        _, found, counts = sizes(rows)
        return np.array([np.dot(found, counts), counts.sum()])

    typical = float(np.divide(*model.data.reduce(mean_size, width=model.basis.width)))
    climbs = []
    for logarithmic in (False, True):
        coef = np.zeros(len(model.basis.steady_root) + 1 + outward)
        coef[-1 - outward] = np.log(typical) if logarithmic else typical
        climbs.append(_Climb(VarianceFunction(coef, outward, logarithmic, _FLOOR * typical)))
    for _ in range(_ROUNDS):
        lead = min(climb.loss for climb in climbs)
        # One that is far behind, and gains little, is given up.
        going = [c for c in climbs if c.gain >= 1e-4 and not c.loss - _ROUNDS * c.gain > lead]
        if not going:
            break
        work = _scoring(model.basis, sizes, [climb.trial for climb in going])
        for climb, sums in zip(
            going, model.data.reduce(work, width=model.basis.width), strict=True
        ):
            climb.advance(*sums)
    best = min(climbs, key=lambda climb: climb.loss)
    # A function fitted to these residuals flatters them, by about its number of coefficients.
    df = max(best.n - model.basis.rank - outward, best.n / 2)
    return replace(best.function, scale=(best.squares / df) ** 0.5)


class _Climb:
    """Fisher scoring with step halving."""

    def __init__(self, start: VarianceFunction) -> None:
        self.function = self.trial = start  # the best so far, and the next to try
        self.loss = self.gain = math.inf  # -log likelihood per row, and its latest fall
        self.n = self.squares = math.nan

    def advance(self, sums: Array, gram: Array, gradient: Array) -> None:
        n, total, squares = sums.tolist()
        if not total / n < self.loss:
            self.trial = replace(self.trial, coef=(self.function.coef + self.trial.coef) / 2)
            return
        self.function, self.n, self.squares = self.trial, n, squares
        self.gain, self.loss = self.loss - total / n, total / n
        norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
        # The ridge is for the constant, which the columns usually hold already.
        step = np.linalg.solve(
            gram / np.outer(norms, norms) + 1e-10 * np.eye(len(gram)), gradient / norms
        )
        self.trial = replace(self.trial, coef=self.trial.coef + step / norms)


def _scoring(
    basis: Basis, sizes: _Sizes, functions: Sequence[VarianceFunction]
) -> Callable[[Rows], tuple[tuple[Array, Array, Array], ...]]:
    def work(rows: Rows) -> tuple[tuple[Array, Array, Array], ...]:
        x, found, counts = sizes(rows)
        features, parts = functions[0].features(basis, x), []
        for function in functions:
            sd = function.at(features)
            ratio = found / sd
            slope = 1.0 if function.logarithmic else 1 / sd  # of log sd by the index
            sums = [counts.sum(), np.dot(counts, ratio + np.log(sd)), np.dot(counts, ratio**2)]
            gradient = features.t_times(counts * slope * (ratio - 1))
            parts.append((np.array(sums), features.gram(counts * slope**2), gradient))
        return tuple(parts)

    return work
