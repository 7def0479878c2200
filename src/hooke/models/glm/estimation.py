"""From a design's rows to estimates: a start, steady coordinates, the loop, and separation."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hooke.data.source import add
from hooke.errors import DataError, FitError
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.inference.linear_predictor import MAX_SOLVED_COLUMNS, least_squares, null_scale
from hooke.models.glm.families import Family
from hooke.models.glm.likelihood import Likelihood, Observed, guess_gram, passes_over, reach_of
from hooke.models.glm.negative_binomial import with_best_alpha
from hooke.models.glm.newton import Goal, Optimum, inverse_of
from hooke.models.glm.response import check_response
from hooke.models.glm.separation import Separation, find_separation
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.least_squares import Basis, inverse_factor, solve_if_sound
from hooke.numeric.threads import single_threaded_blas

_SOUND = 300.0  # the most cancellation at which plain cross-products serve
_LARGE_ROWS, _COMPILED_ROWS = 200_000, 500_000
_WIDE = 30  # columns, past which BLAS may factor the information on several threads
_PILOT_CELLS, _PILOT_RUN = 1_000_000, 128
_LOOSE, _TIGHT = 5e-7, 1e-10  # the last step's move in η, for a large fit and for others


@dataclass(frozen=True, eq=False)
class Estimates:
    family: Family  # with the negative binomial's alpha
    beta: Array  # on the shifted columns
    basis: Basis  # at the working weights; a separating direction is a column of zeros
    null_scale: Array
    deviance: float
    rss: float  # of Pearson's residuals
    separation: Separation | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    """A likelihood in coordinates that are safe to work in."""

    likelihood: Likelihood
    frame: Basis

    @classmethod
    def of(
        cls,
        data: ModelData,
        family: Family,
        frame: Basis,
        firth: bool,
        used: Callable[[Rows], Mask] | None = None,
    ) -> "Problem":
        passes = passes_over(data, frame, used)
        reach = passes(lambda block: reach_of(family, block)).scaled()
        kept = frame.kept if frame.is_steady and not frame.kept.all() else None
        return cls(Likelihood(family, passes, reach, firth, kept, _is_long(data)), frame)

    def lift(self, at: Array) -> Array:
        """Coordinates, or columns of them, as coefficients of the shifted columns."""
        return self.likelihood.spread(at) if self.frame.is_steady else self.frame.root @ at

    def locate(self, beta: Array) -> Array:
        """The inverse of `lift`, for coefficients that may also use aliased columns."""
        frame = self.frame
        kept = (beta - frame.null @ beta[~frame.kept])[frame.kept]
        return np.asarray(
            kept if frame.is_steady else np.linalg.solve(frame.root[frame.kept], kept)
        )


def estimate(
    data: ModelData, family: Family, *, firth: bool = False, start: Array | None = None
) -> Estimates:
    """`start` is the beta of a fit of the same design to similar rows."""
    large = (data.source.n_rows or 0) >= _LARGE_ROWS
    # BLAS's threads, once woken between passes, would spin through them.
    with single_threaded_blas() if large or len(data.design.names) > _WIDE else nullcontext():
        return _estimate(data, family, firth, start, Goal(_LOOSE if large else _TIGHT))


def _estimate(
    data: ModelData, family: Family, firth: bool, start: Array | None, goal: Goal
) -> Estimates:
    problem, start, information, scales = _prepare(data, family, firth, start)
    watched = goal._replace(drift=_unit(data)) if family.can_separate and not firth else goal
    found = _minimize(problem.likelihood, start, watched, information)
    if not found.drifting:
        return _finish(data, problem, found, goal, scales)
    beta = problem.lift(found.at)
    for closeness in (1e-2, math.inf):  # the second makes a suspect of every row

        def suspect(rows: Rows, closeness: float = closeness) -> Mask:
            return family.working(rows.y, Observed.of(rows).predictor(beta)).deviance < closeness

        separated = find_separation(data, family, suspect)
        separation, used, rest = None, None, problem
        if separated is not None:
            separation, used = separated[0], separated[0].overlap
            rest = Problem.of(data, family, separated[1], firth, used)
        last = closeness == math.inf
        found = _minimize(rest.likelihood, rest.locate(beta), goal if last else watched)
        if not found.drifting:
            break
    limit = _finish(data, rest, found, goal, scales, used)
    whole = problem.frame
    root = np.zeros_like(whole.root)
    root[:, rest.frame.kept[whole.kept]] = limit.basis.root
    basis = Basis(root, whole.kept, whole.null, limit.basis.cancellation)
    return replace(limit, basis=basis, separation=separation)


def fit_block(
    family: Family, block: Observed, start: Array | None = None, *, move: float = 1e-8
) -> Optimum:
    """The same loop on arrays at hand, whose columns are centred and far from collinear.

    The result is `drifting` if the outcomes seem separated; its deviance is then near its least.
    """
    unit = 1.0 if block.prior is None else float(block.prior.mean())
    goal = Goal(move, drift=unit * family.can_separate)
    return _minimize(Likelihood.of_block(family, block), start, goal)


def _is_long(data: ModelData) -> bool:
    return (data.source.n_rows or 0) >= _COMPILED_ROWS


def _is_thrifty(data: ModelData) -> bool:
    design, source = data.design, data.source
    short = (source.n_rows or 0) < _LARGE_ROWS and source.in_memory(design.columns)
    return short and len(design.layout.dense_at) > 2 * _WIDE


def _unit(data: ModelData) -> float:
    """A typical row's weight, if that is under 1."""
    if data.design.weighting.weights is None:
        return 1.0
    return min(math.exp(data.tally.log_precision / data.tally.n), 1.0)


def _minimize(
    likelihood: Likelihood, start: Array | None, goal: Goal, information: Array | None = None
) -> Optimum:
    """From `start`, or failing that from least squares, or from one mean for all rows."""
    if start is not None:
        try:
            return likelihood.minimize(start, goal, information)
        except FitError:
            pass
    return likelihood.minimize(cold_start(likelihood), goal)


def cold_start(likelihood: Likelihood, span: Array | None = None) -> Array:
    """The better of least squares on the first guesses, and of that on one mean for all rows."""
    family = likelihood.family

    def total(block: Observed) -> Array:
        prior = np.ones(len(block.y)) if block.prior is None else block.prior
        guess = family.first_guess(block.y, block.prior) if len(prior) else prior
        return np.array([np.dot(prior, guess), prior.sum()])

    sums = likelihood.passes(total)

    def level(block: Observed) -> Observed:
        return block._replace(y=np.full(len(block.y), sums[0] / sums[1]))

    axes = np.eye(len(likelihood.own_reach)) if span is None else span
    reach = np.sqrt(likelihood.own_reach**2 @ axes**2)

    def least_squares_on(change: Callable[[Observed], Observed]) -> Array:
        def passes(work: Callable[[Observed], Any]) -> Any:
            return likelihood.passes(lambda block: work(change(block)))

        gram, target = replace(likelihood, passes=passes).first_guess()
        return np.asarray(axes @ (inverse_of(axes.T @ gram @ axes, reach) @ (target @ axes)))

    starts = [least_squares_on(lambda block: block), least_squares_on(level)]
    deviances = np.array([likelihood(start, False).deviance for start in starts])
    if np.isfinite(deviances).any() or family.link.unitless:
        return starts[int(np.argmin(np.nan_to_num(deviances, nan=np.inf)))]
    # An offset has taken some row's η below zero, so all rows are raised together.
    rise = least_squares_on(lambda block: level(block)._replace(offset=None))
    raised = (starts[1] + 4.0**power * rise for power in range(20))
    return next((at for at in raised if math.isfinite(likelihood(at, False).deviance)), starts[1])


def _prepare(
    data: ModelData, family: Family, firth: bool, beta: Array | None
) -> tuple[Problem, Array | None, Array | None, Array]:
    """The problem, a start and the information near it if known, and `null_scale`."""
    design, compiled = data.design, _is_long(data)
    if len(design.names) > MAX_SOLVED_COLUMNS:
        least_squares(data)  # which refuses

    def checked(rows: Rows) -> Observed:
        check_response(family, design, rows)
        return Observed.of(rows)

    if beta is None and (pilot := _pilot(data, family)) is not None:
        frame, small, found, share = pilot
        unchecked = [True]

        def passes(work: Callable[[Observed], Any]) -> Any:
            read = checked if unchecked and unchecked.pop() else Observed.of
            return data.reduce(lambda rows: work(read(rows)))

        def sketch(at: Array) -> Array:
            return small(at, False).score / share

        problem = Problem(replace(small, passes=passes, firth=firth, sketch=sketch), frame)
        return problem, found.at, found.information / share, np.empty(0)

    def survey(rows: Rows) -> tuple[Any, ...]:
        block = checked(rows)
        return guess_gram(family, block, compiled), reach_of(family, block)

    gram, reach = data.reduce(survey, add)
    if (sound := _sound(gram, design.shift)) is not None:
        likelihood = Likelihood(family, passes_over(data), reach.scaled(), firth, None, compiled)
        problem = Problem(replace(likelihood, thrifty=_is_thrifty(data)), sound.basis)
        start = np.asarray(sound.coef) if beta is None else beta
        return problem, start, None, np.empty(0)
    solution, gram = least_squares(data)
    problem = Problem.of(data, family, solution.basis, firth)
    known = None if beta is None else problem.locate(beta)
    return problem, known, None, null_scale(solution, gram, data)


def _sound(gram: Array, shift: Array) -> Any:
    squares = gram.diagonal()
    if not (1e-280 < squares.min() <= squares.max() < math.inf):
        return None
    magnitudes = np.sqrt(squares + shift * shift * squares[0])
    magnitudes[-1] = 0.0
    return solve_if_sound(gram, magnitudes, _SOUND)


def _pilot(data: ModelData, family: Family) -> tuple[Basis, Likelihood, Optimum, float] | None:
    """A fit to runs of rows from all over a large table, if they pin down every coefficient."""
    design, source = data.design, data.source
    size = min(_PILOT_CELLS // len(design.layout.dense_at), (source.n_rows or 0) // 12)
    if size < max(_LARGE_ROWS // 12, 100 * len(design.names)):
        return None
    if not source.in_memory(design.columns):
        return None
    whole = source.gather(design.columns)
    firsts = np.linspace(0, len(whole) - _PILOT_RUN, size // _PILOT_RUN).astype(np.intp)
    try:
        rows = design.encode(whole[np.add.outer(firsts, np.arange(_PILOT_RUN)).ravel()])
        check_response(family, design, rows)
        block = Observed.of(rows)
        if (sound := _sound(guess_gram(family, block, _is_long(data)), design.shift)) is None:
            return None
        likelihood = replace(Likelihood.of_block(family, block), compiled=_is_long(data))
        found = likelihood.minimize(np.asarray(sound.coef), Goal(move=0.2, drift=1e3))
    except (DataError, FitError):  # the full pass will say what is wrong, and name the first row
        return None
    if found.drifting:
        return None
    return sound.basis, likelihood, found, len(firsts) * _PILOT_RUN / len(whole)


def _finish(
    data: ModelData,
    problem: Problem,
    found: Optimum,
    goal: Goal,
    scales: Array,
    used: Callable[[Rows], Mask] | None = None,
) -> Estimates:
    """The basis at the optimum. Very unequal working weights call for coordinates of their own."""
    likelihood = problem.likelihood
    if likelihood.family.name == "negative_binomial":
        likelihood, found = with_best_alpha(likelihood, found, goal)
    family, frame = likelihood.family, problem.frame
    if family.kind.response == "count" and not family.link.unitless:
        coef = likelihood.spread(found.at)
        if likelihood.passes(lambda block: np.count_nonzero(block.predictor(coef) < 1e-9)):
            raise FitError("The best fit puts a mean on the edge, at zero. Use the log link.")
    for _ in range(4):
        factored = inverse_factor(found.information)
        own = math.inf if factored is None else float(factored[1].max(initial=1.0))
        if factored is None:
            factored = inverse_factor(
                found.information + np.diag(found.information.diagonal()) / 1e13
            )
        if factored is None:
            break
        cancellation = min(own, 1e16) * (1.0 if frame.is_steady else frame.cancellation)
        frame = Basis(problem.lift(factored[0]), frame.kept, frame.null, cancellation)
        beta = problem.lift(found.at)
        if own < 1e3:
            deviance = found.deviance
            if likelihood.firth:
                deviance = replace(likelihood, firth=False)(found.at, False).deviance
            return Estimates(family, beta, frame, scales, max(deviance, 0.0), found.last.pearson)
        problem = Problem.of(data, family, frame, likelihood.firth, used)
        likelihood = problem.likelihood
        found = likelihood.minimize(problem.locate(beta), goal)
    raise FitError(
        "Some coefficients rest only on rows whose fitted means are too extreme to carry "
        "information. Use fewer terms, or firth=True."
    )
