"""Freedman and Lane's (1983) test of one term of a linear model.

The residuals of the model without the term are shuffled, and the term is tested on each shuffle.
"""

from collections.abc import Sequence

import numpy as np

from hooke.errors import DataError, HookeError, listing, suggestion
from hooke.formula.narrowing import term_named
from hooke.inference.fit import Fit
from hooke.inference.result import Finding
from hooke.models.linear import LinearFit
from hooke.numeric.arrays import EPSILON, Array, Indices, Mask
from hooke.resampling.batches import repeated
from hooke.resampling.permutation.arrangements import OnArrangements, Orders, Reference
from hooke.resampling.permutation.problem import AtShift, Problem, Shift


def _columns_of(fit: LinearFit, term: str | None) -> tuple[str, Mask]:
    """A formula's term may have several columns; a coefficient's name picks one."""
    layout = fit.design.layout
    terms = list(layout.term_names)
    if term is None and len(terms) != 1:
        raise HookeError(f"Say which term to test, with term=: {listing(map(repr, terms))}.")
    term = terms[0] if term is None else term
    if (at := term_named(terms, str(term))) is not None:
        return terms[at], layout.term_of == at
    names = fit.terms[fit.design.terms.intercept :]
    if term not in names:
        hint = suggestion(str(term), list(dict.fromkeys([*terms, *names])))
        raise HookeError(f"The fit has no term {term!r} to test. {hint}")
    return term, np.array(fit.terms) == term


def term_problem(fit: Fit, term: str | None, mu: float) -> Problem:
    if not isinstance(fit, LinearFit):
        raise HookeError(
            "Shuffling residuals suits only a fit by lm, whose residuals are alike in every row. "
            'Use hk.anova or hk.bootstrap(fit); or, for one predictor, ("y ~ g", data).'
        )
    if fit.design.weighting.cluster is not None:
        raise HookeError(
            'Rows in clusters cannot be shuffled. Use hk.bootstrap(fit, scheme="wild").'
        )
    term, tested = _columns_of(fit, term)
    contrasts, df = fit.contrasts[tested], fit.df_residual
    if not fit.basis.kept[tested].all() or np.any(fit.basis.null[tested]):
        raise DataError(f"{term} is aliased with other terms, so it cannot be tested on its own.")
    if df < 1 or fit.exact:
        raise DataError("The fit is exact, so there are no residuals to shuffle.")
    single = len(contrasts) == 1
    if mu and not single:
        raise HookeError(f"mu= needs a single coefficient, and {term} has {len(contrasts)}.")

    rows = fit.data.gather("A permutation test")
    roots = np.ones(rows.size) if rows.precision is None else np.sqrt(rows.precision)
    copies: Indices = np.arange(rows.size)
    copies = copies if rows.counts is None else repeated(copies, rows.counts)
    # Orthonormal columns, of which the first span what the term adds to the others.
    rotation, triangle = np.linalg.qr(contrasts.T, mode="complete")
    rotation[:, 0] *= np.sign(triangle[0, 0])
    basis = (rows.x.times(fit.basis.root @ rotation) * roots).take(copies, axis=1)
    added, unit = len(contrasts), abs(float(triangle[0, 0]))
    own, response = (fit.residuals(rows) * roots)[copies], (rows.y * roots)[copies]
    effects = fit.theta @ rotation[:, :added] - mu / unit

    def reduced(arrays: Sequence[Array]) -> Array:
        """The residuals without the term, for a response that may have been nudged."""
        change = arrays[0] - response
        return np.asarray(
            own + effects @ basis[:added] + change - basis[added:] @ change @ basis[added:]
        )

    def ratio(effect: Array, explained: Array, total: float) -> Array:
        variance = np.where(explained > total * (1 - 64 * EPSILON), 0.0, total - explained) / df
        with np.errstate(all="ignore"):
            return np.asarray(effect / np.sqrt(variance) if single else effect / added / variance)

    def statistic(arrays: Sequence[Array]) -> OnArrangements:
        residuals = reduced(arrays)
        total = float(np.dot(residuals, residuals))

        def t_or_f(orders: Indices) -> Array:
            parts = np.dot(residuals.take(orders), basis.T)
            effect = parts[:, 0] if single else np.sum(parts[:, :added] ** 2, axis=1)
            return ratio(effect, np.sum(parts**2, axis=1), total)

        return t_or_f

    def prepare(reference: Reference, null: Array) -> AtShift:
        """Less a shift, the residuals are own + d × basis[0], and every sum is a quadratic in d."""

        def sums(orders: Indices) -> Array:
            a, b = (np.dot(column.take(orders), basis.T) for column in (own, basis[0]))
            products = (np.sum(p * q, axis=1) for p, q in ((a, a), (a, b), (b, b)))
            return np.column_stack([a[:, 0], b[:, 0], *products])

        a, b, aa, ab, bb = np.vstack([reference.observed(sums), reference.run(sums)]).T
        # Rounding must not part these from the data.
        same = (b > 1 - 1e-12) & (aa < 1e-20 * fit.rss)

        def at(shift: float) -> tuple[float, Array]:
            d = (value - shift) / unit
            t = ratio(a + d * b, aa + d * (2 * ab + d * bb), fit.rss + d * d)
            t[same] = t[0] = d / np.sqrt(fit.rss / df)
            return float(t[0]), t[1:]

        return at

    value = float(fit.coef[tested][0])
    shift = Shift(term, value, unit * (fit.rss / df) ** 0.5, prepare, cheap=True)
    return Problem(
        arrangements=Orders.of_rows(len(copies)),
        arrays=[response],
        statistic=statistic,
        statistic_name="t" if single else "F",
        method=f"permutation test of {term} in {fit.formula} (Freedman-Lane)",
        null=f"the coefficient of {term} were {mu:g}" if single else f"{term} had no effect",
        two_sided=single,
        shift=shift if single else None,
        details={"n": len(copies), "n_dropped": fit.tally.n_dropped},
        findings=_unequal_variance(fit),
        flavor=fit.flavor,
    )


def _unequal_variance(fit: LinearFit) -> tuple[Finding, ...]:
    if not fit.spread_test.trend:
        return ()
    message = (
        "The residuals' spread depends on the predictors, so they are not exchangeable and the "
        "p-value may be too small."
    )
    remedy = f'hk.bootstrap({fit.recipe.call()}, scheme="wild")'
    return (Finding("unequal_variance", message, remedy),)
