"""Each coefficient's profile likelihood, and the choice between it and Wald's interval."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hooke.data.inputs import Table
from hooke.errors import FitError
from hooke.formula.design import Rows
from hooke.inference.estimate import critical_value
from hooke.inference.profile import (
    Profile,
    Refit,
    Trace,
    any_departs,
    profile_columns,
    require_model_errors,
)
from hooke.lazy import lazy
from hooke.models.glm.estimation import Problem, cold_start
from hooke.models.glm.likelihood import weight_growth
from hooke.models.glm.newton import inverse_of
from hooke.models.glm.separation import basis_of
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.matrix import product_of

if TYPE_CHECKING:
    from hooke.models.glm.fit import GeneralizedFit

# Work is counted in cells visited. Under the first a fit is small; the second bounds a large one's.
_SMALL_WORK, _MOST_WORK = 3e9, 2e10
_NOTABLE = 0.05  # in a large fit, the departure from Wald that is worth a profile
_GAIN = 1e-10
_DEEP = 30.0  # an η at which a separated row is fitted exactly, for all that shows

Start = tuple[Array, Array | None]  # coefficients, and the information near them


class _Surface:
    """A likelihood with its least value, over the rows that overlap or over all."""

    def __init__(self, fit: "GeneralizedFit", overlap_only: bool) -> None:
        separation, data = fit.separation, fit.data
        used = separation.overlap if separation is not None and overlap_only else None
        frame = fit.basis if separation is None else basis_of(data, used)
        self.problem = Problem.of(data, fit.family, frame, fit.recipe.firth, used)
        self.likelihood = self.problem.likelihood
        self.gradients = fit.design.unshifted(self.problem.lift(np.eye(frame.rank)))
        self.gain = _GAIN * fit.covariance.dispersion
        self.at = self.problem.locate(fit.beta)
        self.at_infinity = separation is not None and not overlap_only
        if separation is not None and self.at_infinity:
            self.at = self.at + _DEEP * self.problem.locate(separation.direction)
            self.least, self.information = fit.deviance, self.likelihood.first_guess()[0]
        else:
            self.least, _, information, _ = self.likelihood(self.at, True)
            assert information is not None
            self.information = information
        self.inverse = inverse_of(self.information, self.likelihood.own_reach)

    @lazy
    def cold(self) -> Array:
        return cold_start(self.likelihood)


class _Path:
    """The optima with one coefficient held."""

    def __init__(self, surface: _Surface, term: int) -> None:
        self.surface, self.gradient = surface, surface.gradients[term]
        leaning = surface.inverse @ self.gradient
        self.variance = float(self.gradient @ leaning)
        self.tangent = leaning / self.variance

    def _span(self) -> Array:
        """Directions that leave the coefficient alone."""
        gradient = self.gradient
        pivot = int(np.argmax(np.abs(gradient) / self.surface.likelihood.own_reach))
        span = np.eye(len(gradient))
        span[pivot] = -gradient / gradient[pivot]
        return np.delete(span, pivot, axis=1)

    def _starts(self, value: float, near: Sequence[Refit[Start]]) -> Iterator[Start]:
        surface, gradient = self.surface, self.gradient

        def moved(at: Array) -> Array:
            return np.asarray(at + self.tangent * (value - gradient @ at))

        guesses = [moved(refit.solution[0]) for refit in near[:1]]
        gaps = [refit.value - value for refit in near[:2]]
        if len(near) > 1 and abs(gaps[0]) < 3 * abs(gaps[0] - gaps[1]):
            first, second = (refit.solution[0] for refit in near[:2])
            guesses.insert(0, moved(first + gaps[0] / (gaps[0] - gaps[1]) * (second - first)))
        if near and not surface.at_infinity and gaps[0] ** 2 < 9 * self.variance:
            yield guesses[0], near[0].solution[1]
        guesses += [moved(surface.cold), moved(surface.at)]
        deviances = np.array([surface.likelihood(at, False).deviance for at in guesses])
        for index in np.argsort(deviances)[: np.isfinite(deviances).sum()]:
            yield guesses[index], None

    def refit(self, value: float, near: Sequence[Refit[Start]]) -> Refit[Start] | None:
        """None if no start is possible. Under a link with units the best may lie on an edge."""
        surface, failed = self.surface, False
        for start, information in self._starts(value, near):
            try:
                found = surface.likelihood.minimize_within(
                    start, self._span(), surface.gain, information
                )
            except FitError:
                failed = failed or math.isfinite(surface.likelihood(start, False).deviance)
                continue
            return Refit(value, found.deviance - surface.least, (found.at, found.information))
        return None


def of_terms(fit: "GeneralizedFit", wanted: Mask) -> Iterator[Profile | None]:
    surfaces: dict[bool, _Surface] = {}
    covariance = fit.covariance
    for term, value in enumerate(fit.coef.tolist()):
        if not wanted[term]:
            yield None
            continue
        finite = math.isfinite(value)
        if finite not in surfaces:
            surfaces[finite] = _Surface(fit, overlap_only=finite)
        surface = surfaces[finite]
        path, own = _Path(surface, term), (surface.at, surface.information) if finite else None
        trace: Trace[Start] = Trace(path.refit, value, own, convex=True)
        scale = float(fit.se[term]) if finite else math.sqrt(path.variance * covariance.dispersion)
        df = float(covariance.df[term])
        yield Profile(trace, value, scale, dispersion=covariance.dispersion, df=df)


def _possible(fit: "GeneralizedFit") -> Mask:
    covariance = fit.covariance
    usable = covariance.meat_root is None and covariance.dispersion > 0 and not fit.exact
    return np.asarray(~np.isnan(fit.coef) & usable)


def default_choice(fit: "GeneralizedFit") -> Mask:
    """A small fit takes every profile or none. A large one takes those that matter most."""
    possible, level = _possible(fit), fit.recipe.level
    infinite = possible & np.isinf(fit.coef)
    rank, dense = fit.basis.rank, fit.basis.width or len(fit.design.layout.dense_at)
    each = 25 * (fit.tally.n_rows * (dense + 20.0) + 6e4) + rank**3
    if fit.recipe.firth:
        each *= 3 + dense / 4
    if fit.family.name == "gaussian" or not fit.family.link.unitless:  # see `_Path._optimum`
        return infinite
    if not possible.any() or fit.covariance.method == "quasi":
        departure = np.zeros(len(possible))
    elif each * rank <= _SMALL_WORK:
        return possible & any_departs(of_terms(fit, possible), level)
    else:
        departure = np.where(possible, _departures(fit, level), 0.0)
    departure[infinite] = np.inf
    chosen = np.zeros(len(possible), dtype=bool)
    chosen[np.argsort(-departure, kind="stable")[: max(int(_MOST_WORK / each), 3)]] = True
    return np.asarray(chosen & (departure > _NOTABLE))


def _departures(fit: "GeneralizedFit", level: float) -> Array:
    """About how far each profile's ends lie from Wald's, as a share of the half-width.

    Along a coefficient's own direction, t standard errors raise the deviance by about
    t² + κ₃t³/3 + κ₄t⁴/12, and one pass gives every κ.
    """
    family, lengths = fit.family, np.linalg.norm(fit.contrasts, axis=1)
    directions = fit.basis.root @ (fit.contrasts.T / np.where(lengths > 0, lengths, 1.0))

    def work(rows: Rows) -> Array:
        eta, link = fit.linear_predictor(rows), family.link
        weights = product_of(fit.working(rows).weights, rows.counts)
        with np.errstate(all="ignore"):
            third = 2 * weight_growth(family, eta) - link.curve(eta) / link.slope(eta)
        moves = rows.x.times(directions)
        squares = moves * moves
        skew = np.dot(np.multiply(moves, squares, out=moves), np.nan_to_num(third) * weights)
        return np.array([skew, np.dot(np.square(squares, out=squares), weights) * link.unitless])

    skew, peak = fit.data.reduce(work, width=2 * len(lengths))
    t = critical_value(level) * fit.covariance.dispersion**0.5
    return np.asarray(t * np.abs(skew) / 6 + t * t * peak / 24)


def refined(fit: "GeneralizedFit", wald: Table, level: float, interval: str | None) -> Table:
    """Wald's table, with the rows redone that the likelihood should give."""
    if interval == "profile":
        require_model_errors(fit)
    wanted = fit.profiled if interval is None else _possible(fit) & (interval == "profile")
    table = profile_columns(wald, of_terms(fit, wanted), level)
    if fit.separation is not None:
        limits = fit.separation.limits
        free = np.isnan(limits)
        table["low"][free | (limits == -np.inf)] = -np.inf
        table["high"][free | (limits == np.inf)] = np.inf
        if fit.covariance.meat_root is None and interval != "wald":
            table["statistic"][free], table["p_value"][free] = 0.0, 1.0
    return table
