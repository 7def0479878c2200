"""A family's deviance as a function of the coefficients, worked out in passes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.models.glm.families import Family
from hooke.models.glm.newton import Goal, Optimum, Point, minimize
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.least_squares import Basis, inverse_factor
from hooke.numeric.matrix import Matrix, product_of


class Observed(NamedTuple):
    """What the likelihood needs of a block."""

    x: Matrix
    y: Array
    prior: Array | None = None  # precision × trials × count
    offset: Array | None = None

    @classmethod
    def of(cls, rows: Rows) -> "Observed":
        return cls(rows.x, rows.y, product_of(rows.weights, rows.trials), rows.offset)

    def predictor(self, coef: Array) -> Array:
        eta = self.x.times(coef)
        return eta if self.offset is None else eta + self.offset

    def only(self, kept: Mask) -> "Observed":
        return Observed(*(part if part is None else part[kept] for part in self))  # type: ignore[arg-type]


Passes = Callable[[Callable[[Observed], Any]], Any]  # runs work on each block, and adds


def passes_over(
    data: ModelData, frame: Basis | None = None, used: Callable[[Rows], Mask] | None = None
) -> Passes:
    """Over the rows that are `used`, in the coordinates of `lift_of(frame)`."""
    whitening = None if frame is None or frame.is_steady else frame.root

    def observed(rows: Rows) -> Observed:
        block = Observed.of(rows) if used is None else Observed.of(rows).only(used(rows))
        return block if whitening is None else block._replace(x=Matrix.of(block.x.times(whitening)))

    width = 0 if frame is None else frame.width
    return lambda work: data.reduce(lambda rows: work(observed(rows)), width=width)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Its coordinates are those of the blocks' columns, or `origin + span @ coordinates`."""

    family: Family
    passes: Passes
    reach: Array  # how far a unit of each of the blocks' columns can move η, relatively
    firth: bool = False
    kept: Mask | None = None  # the columns that have a coordinate; None is all
    compiled: bool = False
    sketch: Callable[[Array], Array] | None = None  # the score, as some of the rows tell it
    thrifty: bool = False  # the information costs more than the further passes that it saves

    @classmethod
    def of_block(cls, family: Family, block: Observed) -> "Likelihood":
        return cls(family, lambda work: work(block), reach_of(family, block).scaled())

    def spread(self, at: Array) -> Array:
        """Coordinates as coefficients of all the blocks' columns; also for a matrix's columns."""
        if self.kept is None:
            return at
        coef = np.zeros((len(self.kept), *at.shape[1:]))
        coef[self.kept] = at
        return coef

    def __call__(self, at: Array, informed: bool) -> Point:
        family, coef, compiled = self.family, self.spread(at), self.compiled
        informed = informed or self.firth

        def work(block: Observed) -> Point:
            deviance, score, weights = family.working(block.y, block.predictor(coef), block.prior)
            with np.errstate(all="ignore"):
                point = float(deviance.sum()), block.x.t_times(score)
                if not informed:
                    return Point(*point)
                pearson = float(np.dot(score, score / (weights + 1e-300)))
                return Point(*point, block.x.gram(weights, compiled=compiled), pearson)

        point: Point = self.passes(work)
        if self.kept is not None:
            point = point._replace(score=point.score[self.kept])
            if point.information is not None:
                point = point._replace(information=point.information[np.ix_(self.kept, self.kept)])
        return self._penalized(point, coef) if self.firth else point

    def _penalized(self, point: Point, coef: Array) -> Point:
        """Firth (1993): the likelihood times the square root of the information's determinant."""
        assert point.information is not None
        factored = inverse_factor(point.information) if math.isfinite(point.deviance) else None
        if factored is None:
            return point._replace(deviance=math.inf)
        family, basis = self.family, Basis.of_root(self.spread(factored[0]), 1.0)

        def work(block: Observed) -> Array:
            eta = block.predictor(coef)
            leverage = basis.variances(block.x) * family.working(block.y, eta, block.prior).weights
            return block.x.t_times(leverage * weight_growth(family, eta) / 2)

        pull = self.passes(work)
        return point._replace(
            deviance=point.deviance + 2 * float(np.log(factored[0].diagonal()).sum()),
            score=point.score + (pull if self.kept is None else pull[self.kept]),
        )

    @property
    def own_reach(self) -> Array:
        return self.reach if self.kept is None else self.reach[self.kept]

    def minimize(self, start: Array, goal: Goal, information: Array | None = None) -> Optimum:
        newton = self.family.is_canonical and not (self.firth or self.thrifty)
        known: dict[str, Any] = {"information": information, "sketch": self.sketch}
        return minimize(self, start, self.own_reach, goal, newton=newton, **known)

    def minimize_within(
        self, start: Array, span: Array, gain: float, information: Array | None = None
    ) -> Optimum:
        """The least deviance over start + span @ u, which may lie at infinity."""
        latest = information

        def within(whole: Array) -> Array:
            part = span.T @ whole @ span
            return np.asarray(part + np.diag(part.diagonal() * 1e-12))  # above its rounding

        def objective(u: Array, informed: bool) -> Point:
            nonlocal latest
            point = self(start + span @ u, informed)
            if point.information is None:
                return Point(point.deviance, point.score @ span)
            latest = point.information
            return Point(point.deviance, point.score @ span, within(latest))

        found = minimize(
            objective,
            np.zeros(span.shape[1]),
            np.sqrt(self.own_reach**2 @ span**2),
            Goal(gain=gain, information=False),
            information=None if latest is None else within(latest),
            newton=False,
        )
        assert latest is not None
        return found._replace(at=start + span @ found.at, information=latest)

    def first_guess(self) -> tuple[Array, Array]:
        """The information G and the vector b of a least-squares start, G⁻¹b."""
        family = self.family
        gram = self.passes(lambda block: guess_gram(family, block))
        kept = np.arange(len(gram) - 1) if self.kept is None else np.flatnonzero(self.kept)
        return gram[np.ix_(kept, kept)], gram[kept, -1]

    def with_alpha(self, alpha: float) -> "Likelihood":
        return replace(self, family=replace(self.family, alpha=alpha), sketch=None)


def weight_growth(family: Family, eta: Array) -> Any:
    """d log(working weight) / dη."""
    link = family.link
    with np.errstate(all="ignore"):
        if link.tails is not None:
            tails = link.tails(eta)
            return 2 * tails.bend - tails.rising + tails.falling
        if family.link_name == "log" and family.kind.response == "count":
            return 1 / (1 + family.alpha * np.exp(eta)) if family.alpha else 1.0
        mean, slope = link.mean(eta), link.slope(eta)
        power = {"real": 0, "positive": 2}.get(
            family.kind.response, 1 + family.alpha * mean / (1 + family.alpha * mean)
        )
        return 2 * link.curve(eta) / slope - (power * slope / mean if np.any(power) else 0.0)


def guess_gram(family: Family, block: Observed, compiled: bool = False) -> Array:
    """Cross-products of the columns and of the working response at the family's first guess."""
    x, y, prior, offset = block
    gram = np.zeros((x.width + 1, x.width + 1))
    if not len(y):
        return gram
    with np.errstate(all="ignore"):
        eta = family.link.predictor(family.first_guess(y, prior))
        _, score, weights = family.working(y, eta, prior)
        response = eta + score / weights - (0.0 if offset is None else offset)
        weighted = weights * response
        gram[:-1, :-1] = x.gram(weights, compiled=compiled)
        gram[-1, :-1] = gram[:-1, -1] = x.t_times(weighted)
        gram[-1, -1] = 2 * np.dot(weighted, response) + weights.sum()  # never an exact fit
    return gram


@dataclass(frozen=True, eq=False)
class Reach:
    """The largest value of each column, and last of η if that has units. Reaches add."""

    largest: Array

    def __add__(self, other: "Reach") -> "Reach":
        return Reach(np.maximum(self.largest, other.largest))

    def scaled(self) -> Array:
        columns = self.largest[:-1]
        return np.asarray(np.where(columns > 0, columns, 1.0) / (self.largest[-1] or 1.0))


def reach_of(family: Family, block: Observed) -> Reach:
    x, largest = block.x, np.zeros(block.x.width + 1)
    if len(x):
        largest[:-1][x.at] = np.maximum(x.dense.max(axis=1), -x.dense.min(axis=1))
        for part in x.coded:
            largest[part.at] = 1.0 if part.values is None else np.abs(part.values).max()
        if not family.link.unitless:
            guess = family.first_guess(block.y, block.prior)
            largest[-1] = family.link.predictor(np.abs(guess).mean())
    return Reach(largest)
