"""The options of a penalized fit, its grid of penalties, and the choice among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hooke.errors import FitError, FormulaError, HookeError, check_choice
from hooke.formula.model_data import ModelData
from hooke.inference.fit import Fit
from hooke.inference.folds import Folds, grams_fit
from hooke.inference.tuned import Candidates, choose, method_of, pooled
from hooke.models.glm.families import Family
from hooke.models.glm.response import oriented
from hooke.models.penalized.chosen import ChoosingRecipe, loss_name, unpenalized
from hooke.models.penalized.deviances import LEAST_SQUARES
from hooke.models.penalized.paths import Paths, Trace
from hooke.models.penalized.tall import FromCrossProducts, FromLikelihood
from hooke.numeric.arrays import Array

if TYPE_CHECKING:
    from hooke.models.penalized.fit import ElasticNetFit

FAMILIES = ("gaussian", "binomial", "poisson")
_GRID, _EXTENSION, _MOST_EXTENSIONS, _MOST_GIVEN = 100, 25, 6, 1_000
_FLAT = 1e-6  # held-out errors within this share of each other are level
_NARROW, _MOST_ROW_CELLS = 300, 250_000_000
_QUICK_STEP = 150_000  # nanoseconds or so, below which a Newton step is not worth sharing


def _checked_penalty(penalty: Any) -> float | tuple[float, ...] | None:
    if penalty is None:
        return None
    try:
        values = np.asarray(penalty)
    except ValueError:  # lists of unequal length
        values = np.empty(0)
    if values.dtype.kind in "iuf" and values.ndim <= 1 and 0 < values.size <= _MOST_GIVEN:
        if values.ndim == 0 and 0 <= values < math.inf:
            return float(values)
        if np.all((values > 0) & (values < math.inf)):
            return tuple(np.unique(values.astype(float))[::-1].tolist())
    raise HookeError(
        f"penalty cannot be {penalty!r:.60}. Give a number that is not negative, up to "
        f"{_MOST_GIVEN:,} positive numbers to choose among, or None."
    )


@dataclass(frozen=True, kw_only=True)
class ElasticNetRecipe(ChoosingRecipe):
    function: ClassVar[str] = "elastic_net"

    penalty: float | Sequence[float] | None = None
    mix: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.mix, bool) or not (isinstance(self.mix, Real) and 0 <= self.mix <= 1):
            raise HookeError(f"mix must lie from 0 (ridge) to 1 (lasso), not {self.mix!r}.")
        check_choice("family", self.family, FAMILIES)
        vars(self).update(penalty=_checked_penalty(self.penalty), mix=float(self.mix))

    @property
    def link(self) -> str:
        return Family.named(self.family).link_name

    def fit_data(self, data: ModelData, like: Fit | None) -> "ElasticNetFit":
        from hooke.models.penalized.fit import FITS

        family = Family.named(self.family)
        if not data.design.terms.intercept:
            raise FormulaError("A penalized fit has a free intercept. Leave out the 0 or the -1.")
        if len(data.design.names) < 2:
            raise FormulaError('There is nothing to penalize. Name predictors, as in "y ~ .".')
        data = data if like is not None else oriented(data, family, self.event)
        given = None if self.penalty is None else np.atleast_1d(self.penalty)
        plan = None
        if given is None or len(given) > 1:
            plan = self.folds_of(data)
        paths = _solver(data, plan, self.mix, family)
        if given is None:
            tall = data.tally.n_rows >= len(data.design.names)
            penalties, trace = _search(paths, self.mix, 1e-4 if tall else 1e-2)
        elif given[0] > 0:
            penalties, trace = given, paths.trace(given)
        else:
            plain = unpenalized(data, family)
            if np.isinf(plain.coef).any():
                raise FitError("With no penalty some estimates are infinite. Give one above zero.")
            penalties, trace = (
                given,
                Trace(plain.beta[None], np.array([plain.deviance]), given[:, None]),
            )

        held_out = errors = np.full(len(penalties), np.nan)
        chosen, method, at_edge = 0, "", False
        if plan is not None:
            held_out, errors = _held_out(paths, trace)
            chosen, method = choose(held_out, errors, self.rule), method_of(plan.about, self.rule)
            edge = _falling_edge(held_out, self.mix == 0 or bool(trace.coefs[0, 1:].any()))
            at_edge = edge == "least" or (edge is not None and given is not None)
        design, betas = data.design, trace.coefs
        if family == LEAST_SQUARES and penalties[0] > 0:
            betas[:, 0] += design.shift[-1]
        path = design.unshifted(betas.T).T
        return FITS[self.function](
            recipe=self,
            design=design,
            tally=data.tally,
            attached=data,
            candidates=Candidates(
                name="penalty",
                values=penalties,
                training=trace.training / paths.weights.sum(),
                held_out=held_out,
                held_out_se=errors,
                chosen=chosen,
                loss=loss_name(family),
                method=method,
                extras={"nonzero": np.count_nonzero(betas[:, 1:], axis=1)},
                log_scale=True,
            ),
            coef=path[chosen].copy(),
            family=family,
            beta=betas[chosen].copy(),
            deviance=float(trace.training[chosen]),
            null_deviance=float(paths.null_deviance),
            path=path,
            scales=np.where(paths.scales < np.inf, paths.scales, 0.0),
            at_edge=at_edge,
        )


@dataclass(frozen=True, kw_only=True)
class LassoRecipe(ElasticNetRecipe):
    function: ClassVar[str] = "lasso"

    mix: float = 1.0


@dataclass(frozen=True, kw_only=True)
class RidgeRecipe(ElasticNetRecipe):
    function: ClassVar[str] = "ridge"

    mix: float = 0.0


def _solver(data: ModelData, plan: Folds | None, mix: float, family: Family) -> Paths:
    width, parts = len(data.design.names), 1 if plan is None else plan.parts
    held = width**2 * parts <= 100_000_000 if plan is None else grams_fit(plan, width + 1)
    n_rows = data.tally.n_rows
    few = family != LEAST_SQUARES and n_rows * (100 + width**2 / 30) < _QUICK_STEP
    wide = not held or (width > _NARROW and n_rows < 2 * width)
    if (few or wide) and n_rows * max(width, parts, 0 if mix else n_rows) <= _MOST_ROW_CELLS:
        from hooke.models.penalized.wide import FromRows

        return FromRows(data, plan, mix, family)
    if not held and (family == LEAST_SQUARES or width > 10_000):
        raise FitError(
            f"{width:,} columns of {data.tally.n_rows:,} rows in {parts:,} fold(s) take too much "
            "memory. Use fewer columns or fewer folds."
        )
    if family == LEAST_SQUARES:
        return FromCrossProducts(data, plan, mix)
    return FromLikelihood(data, plan, mix, family)


def _held_out(paths: Paths, trace: Trace) -> tuple[Array, Array]:
    return pooled(trace.held_out.T, paths.weights[: trace.held_out.shape[1]])


def _falling_edge(held_out: Array, open_above: bool) -> str | None:
    """The end of the grid, "least" or "largest", at which the error is best and not yet level."""
    best = choose(held_out, held_out, "best")
    if best == len(held_out) - 1 and held_out[-2] > held_out[-1] * (1 + _FLAT):
        return "least"
    if open_above and best == 0 and held_out[1] > held_out[0] * (1 + _FLAT):
        return "largest"
    return None


def _search(paths: Paths, mix: float, span: float) -> tuple[Array, Trace]:
    """Penalties evenly spaced in their logarithm, extended while the best is on an edge."""
    varies = paths.largest > 0 and paths.null_deviance > 0
    largest, step = (paths.largest if varies else 1.0) / max(mix, 1e-3), span ** (1 / (_GRID - 1))
    penalties = largest * step ** np.arange(_GRID)
    trace, further = paths.trace(penalties), np.arange(1, _EXTENSION + 1)
    for _ in range(_MOST_EXTENSIONS * varies):
        edge = _falling_edge(_held_out(paths, trace)[0], mix < 1e-3)
        if edge == "least":
            more = penalties[-1] * step**further
            penalties, trace = np.append(penalties, more), trace.then(paths.trace(more))
        elif edge == "largest":
            more = penalties[0] / step ** further[::-1]
            penalties, trace = np.append(more, penalties), paths.trace(more).then(trace)
        else:
            break
    return penalties, trace
