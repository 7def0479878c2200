"""What is read off each refit: its coefficients, its predictions, or a function of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hooke.data.memory import from_block
from hooke.data.source import Source
from hooke.errors import DataError, FitError, listing
from hooke.formula.design import Rows, factor_codes
from hooke.formula.layout import label
from hooke.formula.values import Values
from hooke.inference.fit import Fit
from hooke.inference.linear_predictor import LinearPredictorFit
from hooke.inference.parametric import ParametricFit
from hooke.inference.tuned import TunedCoefFit, TunedFit
from hooke.models.local.knn import KnnFit
from hooke.models.polynomial import PolynomialFit
from hooke.numeric.arrays import Array, Mask
from hooke.resampling.bootstrap.batched.base import Batched
from hooke.resampling.functions import aligned, as_values, function_name, names_of

_SHOWN_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
Reading = tuple[Array, str]  # the values, and the cause if some are missing


@dataclass(frozen=True, eq=False)
class Target:
    subject: str
    terms: Sequence[str]
    estimates: Array
    read: Callable[[Any], Reading]
    of_moves: Callable[[Any, Array], Array] | None = None  # for batched refits
    is_coef: bool = False
    notes: tuple[str, ...] = ()


def _lost_levels(refit: Fit) -> dict[int, Mask]:
    """For each factor that lost levels, which they are."""
    design = refit.design
    factors = [(at, levels) for at, levels in enumerate(design.levels) if levels is not None]
    if not factors:
        return {}

    def counted(rows: Rows) -> tuple[Any, ...]:
        values, nodes = Values(rows.block, design.constants), design.terms.variables
        return tuple(
            np.bincount(factor_codes(values, nodes[at], levels), minlength=len(levels))
            for at, levels in factors
        )

    counts = zip(factors, refit.data.reduce(counted), strict=True)
    return {at: rows == 0 for (at, _), rows in counts if not rows.all()}


def _about_loss(refit: Fit, lost: dict[int, Mask]) -> str:
    design = refit.design
    names = [
        f"{label(design.terms.variables[at])} = {level}"
        for at, absent in lost.items()
        for level in np.array(design.levels[at])[absent]
    ]
    if not names:
        return "Some terms were constant or collinear in the rows drawn"
    return f"No row had {listing(names)}; strata= keeps a factor's levels in every resample"


def _lost_rank(fit: Fit, refit: Any) -> bool:
    return isinstance(fit, LinearPredictorFit) and refit.basis.rank < fit.basis.rank


def _entangled(fit: LinearPredictorFit, refit: LinearPredictorFit) -> Mask:
    """Coefficients whose meaning changed when the refit dropped columns that the fit has."""
    null = refit.basis.null[:, fit.basis.kept[~refit.basis.kept]]
    moved = fit.design.unshifted(null)
    if fit.design.terms.intercept:
        parts = np.abs(null[0]) + np.abs(fit.design.shift[:-1]) @ np.abs(null)
        moved[0, np.abs(moved[0]) <= 1e-9 * parts + 1e-12 * np.abs(null).max(axis=0)] = 0.0
    return np.asarray(moved.any(axis=1))


def coefficients(fit: ParametricFit | TunedCoefFit) -> Target:
    terms, notes = fit.terms, []
    if isinstance(fit, PolynomialFit):
        terms = replace(fit, coef=np.zeros(int(fit.candidates.values[-1]) + 1)).terms
        if len(fit.candidates.values) > 1:
            notes = ["A power's coefficient depends on the degree; at= resamples the curve itself."]

    def padded(coef: Array) -> Array:
        return np.append(coef, np.zeros(max(len(terms) - len(coef), 0)))[: len(terms)]

    def read(refit: Any) -> Reading:
        coef = padded(refit.coef)
        if isinstance(fit, LinearPredictorFit) and _lost_rank(fit, refit):
            coef[_entangled(fit, refit)] = np.nan
            return coef, _about_loss(refit, _lost_levels(refit))
        if isinstance(fit, TunedFit) and (lost := _lost_levels(refit)):
            layout, members = fit.design.layout, fit.design.terms.terms
            touched = [index for index, term in enumerate(members) if lost.keys() & set(term)]
            coef[np.isin(layout.term_of, touched)] = np.nan
            if any(absent[0] for absent in lost.values()):
                coef[layout.term_of < 0] = np.nan
            return coef, _about_loss(refit, lost)
        unknown = np.isnan(coef) & ~np.isnan(estimates)
        return coef, f"The rows drawn did not settle {listing(np.array(terms)[unknown])}"

    def of_moves(batched: Batched, moves: Array) -> Array:
        return batched.coefficients(moves)

    estimates = padded(fit.coef)
    return Target(fit.formula, terms, estimates, read, of_moves, is_coef=True, notes=tuple(notes))


def predictions(fit: Fit, source: Source, names: Sequence[str] | None = None) -> Target:
    design = fit.design
    block = source.gather(design.predictors, "at=")
    rows = design.encode(block, response=False)
    if rows.size < len(block) or not rows.size:
        raise DataError("at= needs one row or more, each with a value for every predictor.")
    names = names or [f"row {number + 1}" for number in block.numbers]
    subject = f"the predictions of {fit.formula}"
    if isinstance(fit, KnnFit) and fit.classes is not None and len(fit.classes) > 2:

        def chances(refit: Any) -> Reading:
            return refit.probabilities(from_block(block)).to_numpy().ravel(), ""

        terms = [f"{name}: {outcome}" for name in names for outcome in fit.classes]
        return Target(subject, terms, chances(fit)[0], chances)

    def read(refit: Any) -> Reading:
        values = np.array(refit.predict_rows(rows))
        if isinstance(refit, LinearPredictorFit) and not refit.basis.kept.all():
            values[refit.inestimable(rows)] = np.nan
            return values, _about_loss(refit, _lost_levels(refit))
        return values, "A prediction had no value"

    return Target(subject, names, read(fit)[0], read, lambda b, moves: b.predictions(rows, moves))


def tuning_and_predictions(fit: TunedFit) -> Target:
    """For a fit with no coefficients: what it chose, and rows that span its predictions."""
    own = fit.data.gather("The bootstrap")
    block = own.block[:: max(own.size // 1_000, 1)]
    order = np.argsort(fit.predict_rows(fit.design.encode(block)), kind="stable")
    block = block[np.unique(order[(np.array(_SHOWN_SHARES) * len(order)).astype(np.intp)])]
    target = predictions(fit, from_block(block), [f"row {n + 1}" for n in block.numbers])

    def read(refit: TunedFit) -> Reading:
        values, cause = target.read(refit)
        return np.append(refit.candidates.values[refit.candidates.chosen], values), cause

    note = "The rows are some of the fit's own, which span its predictions; at= takes others."
    terms = [fit.candidates.name, *target.terms]
    return Target(target.subject, terms, read(fit)[0], read, notes=(note,))


def function_of(fit: Fit, function: Callable[[Any], Any]) -> Target:
    answer = function(fit)
    terms = names_of(answer, function)

    def read(refit: Fit) -> Reading:
        if _lost_rank(fit, refit):
            raise FitError(_about_loss(refit, _lost_levels(refit)))
        try:
            return aligned(function(refit), terms), "The function gave NaN"
        except Exception as error:
            raise FitError(f"{type(error).__name__}: {error}") from error

    return Target(f"{function_name(function)} of {fit.formula}", terms, as_values(answer), read)
