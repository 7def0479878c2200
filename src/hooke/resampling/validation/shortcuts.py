"""Held-out predictions without refitting: from each fold's cross-products, or in closed form.

A fold for which that would not equal the plain loop goes to the plain loop.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hooke.formula.design import Design, Rows
from hooke.formula.model_data import ModelData
from hooke.formula.tree import walk
from hooke.inference.folds import Folds, fold_grams, grams_fit, source_rows
from hooke.models.linear import LinearFit
from hooke.models.local.base import LocalFit
from hooke.models.polynomial import PolynomialFit
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.matrix import Matrix, product_of
from hooke.numeric.threads import ordered_map
from hooke.resampling.validation.refits import HeldOut, Refitter

# A training fold must keep this share of the information in every direction, times the square of
# the cancellation in the cross-products. The error is then below a billionth of a residual.
_LEAST_SHARE = 1e-7
_FEW_FOLDS = _FEW_COLUMNS = 32

Predictor = Callable[[Rows, Indices], Array]


def held_out(refitter: Refitter) -> HeldOut:
    """The same as `refitter.held_out()`, faster where that is possible."""
    fit, plan = refitter.fit, refitter.plan
    if plan.one_out and _is_plain(refitter) and not fit.design.constants:
        if isinstance(fit, LocalFit) and (left_out := fit.left_out()) is not None:
            by_number = np.full(source_rows(refitter.data), np.nan)
            by_number[refitter.data.gather().block.numbers] = left_out
            return HeldOut.listed(by_number)
        if isinstance(fit, PolynomialFit) and fit.degree and not fit.candidates.method:
            linear = fit.as_linear().fit(refitter.data.source)
            return held_out(replace(refitter, fit=linear, recipe=linear.recipe))
    if not has_shortcut(refitter):
        return refitter.held_out()
    assert isinstance(fit, LinearFit)
    data = _own_data(refitter)
    predict, doubtful = (
        _by_leverage(fit, data, plan) if plan.one_out else _by_grams(fit, data, plan)
    )
    if not doubtful:
        return HeldOut(predict, fit.design)
    plain = refitter.held_out(doubtful)

    def patched(rows: Rows, parts: Indices) -> Array:
        return np.where(np.isin(parts, doubtful), plain.predict(rows, parts), predict(rows, parts))

    return HeldOut(patched, fit.design, plain.facts)


def has_shortcut(refitter: Refitter) -> bool:
    fit, plan = refitter.fit, refitter.plan
    return (
        type(fit) is LinearFit
        and _is_plain(refitter)
        and _span_is_fixed(fit.design)
        and (plan.one_out or grams_fit(plan, len(fit.design.names) + 1))
    )


def _is_plain(refitter: Refitter) -> bool:
    """Whether the fit's own recipe and response are the ones scored."""
    fit = refitter.fit
    same_levels = fit.design.response_levels in (None, refitter.data.design.response_levels)
    return same_levels and refitter.recipe is fit.recipe and refitter.transformed is None


def _own_data(refitter: Refitter) -> ModelData:
    data, design = refitter.data, refitter.fit.design
    return data if data.design is design else ModelData(design, data.source)


def _span_is_fixed(design: Design) -> bool:
    """Whether the columns span the same space whatever a fold would learn.

    Other centres and orthogonal polynomials only add multiples of the term without that variable.
    """
    terms = design.terms
    if design.precision_rule is not None:
        return False
    present = {*terms.terms, *([()] if terms.intercept else [])}
    others = [*terms.offsets, *filter(None, [terms.response])]
    others += [argument for node in terms.variables for argument in node.args]
    if any(part in design.constants for node in others for part in walk(node)):
        return False
    for node in design.constants:
        index = terms.variables.index(node)
        margins = {tuple(v for v in term if v != index) for term in terms.terms}
        if node.value not in ("center", "scale", "poly") or not margins <= present:
            return False
    return True


def _least_share(fit: LinearFit) -> float:
    return _LEAST_SHARE * max(fit.basis.cancellation if fit.basis.is_steady else 0.0, 3.0) ** 2


def _by_leverage(fit: LinearFit, data: ModelData, plan: Folds) -> tuple[Predictor, list[int]]:
    """A row's held-out residual is its own over 1 - leverage. All its copies leave together."""

    def slack(rows: Rows) -> Array:
        return np.asarray(1 - np.asarray(product_of(fit.basis.variances(rows.x), rows.weights)))

    def predict(rows: Rows, _: Indices) -> Array:
        return np.asarray(rows.y - fit.residuals(rows) / slack(rows).clip(min=least))

    least = _least_share(fit)
    return predict, data.reduce(
        lambda rows: plan.of(rows)[slack(rows) < least].tolist(), width=fit.basis.width
    )


def _by_grams(fit: LinearFit, data: ModelData, plan: Folds) -> tuple[Predictor, list[int]]:
    """Each fold regresses the whole fit's residuals on its whitened columns."""
    basis, root = fit.basis, fit.basis.steady_root
    if basis.is_steady and fit.rss > 1e-6 * fit.tss:  # the residuals' products lose few digits
        grams = plan.training_sums(fold_grams(data, plan))
        grams[:, :-1, -1] -= grams[:, :-1, :-1] @ fit.beta
    else:

        def columns(rows: Rows) -> Matrix:
            return basis.steady(rows.x).beside(Matrix.of(fit.residuals(rows)[None]))

        grams = plan.training_sums(fold_grams(data, plan, columns))
    floor = _least_share(fit) * np.eye(basis.rank)

    def step(gram: Array) -> Array | None:
        whitened = basis.whitened(gram[:-1, :-1])
        try:
            np.linalg.cholesky(whitened - floor)
        except np.linalg.LinAlgError:
            return None
        return np.asarray(basis.root @ np.linalg.solve(whitened, gram[:-1, -1] @ root))

    # On the pool these leave no BLAS threads spinning through the next pass.
    steps = list(ordered_map(step, grams) if basis.rank > _FEW_COLUMNS else map(step, grams))
    coefs = np.tile(fit.beta, (plan.parts, 1))
    for fold, found in enumerate(steps):
        coefs[fold] += 0.0 if found is None else found
    return _predictor(fit, plan, coefs), [f for f, found in enumerate(steps) if found is None]


def _predictor(fit: LinearFit, plan: Folds, coefs: Array) -> Predictor:
    """From each part's coefficients on the shifted columns."""

    def predict(rows: Rows, parts: Indices) -> Array:
        if plan.parts <= _FEW_FOLDS:
            fitted = rows.x.times(coefs.T)[parts, np.arange(rows.size)]
        else:
            fitted = np.empty(rows.size)
            for part, places in plan.members(rows):
                fitted[places] = rows.x[places].times(coefs[part])
        fitted += fit.design.shift[-1]
        return fitted if rows.offset is None else fitted + rows.offset

    return predict


def held_out_without(refitter: Refitter, dropped: Sequence[Indices]) -> list[HeldOut] | None:
    """For the fit less each set of columns, from one pass; None unless every fold is sound."""
    fit, plan = refitter.fit, refitter.plan
    if not (has_shortcut(refitter) and isinstance(fit, LinearFit)) or plan.one_out:
        return None
    if not (fit.basis.is_steady and fit.basis.kept.all() and fit.rss > 1e-6 * fit.tss):
        return None
    grams, root = plan.training_sums(fold_grams(_own_data(refitter), plan)), fit.basis.root
    whitened = fit.basis.whitened(grams[:, :-1, :-1])
    if np.linalg.eigvalsh(whitened).min() < _least_share(fit):
        return None
    inverses = root @ np.linalg.inv(whitened) @ root.T
    coefs, found = inverses @ grams[:, :-1, -1:], []
    for columns in dropped:
        towards = inverses[:, :, columns]
        fewer = coefs - towards @ np.linalg.solve(towards[:, columns], coefs[:, columns])
        by_part = np.resize(fewer[:, :, 0], (plan.parts, len(root)))
        found.append(HeldOut(_predictor(fit, plan, by_part), fit.design))
    return found
