"""Predictors that nearly stand in for each other."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from hooke import text
from hooke.errors import listing
from hooke.formula.tree import names_in
from hooke.inference.hypotheses import triangle
from hooke.inference.linear_predictor import LinearPredictorFit
from hooke.inference.result import Finding

_MATTERS = 10.0


def collinearity_findings(fit: LinearPredictorFit) -> list[Finding]:
    return _aliased(fit) + _inflated(fit)


def _without(fit: LinearPredictorFit, dropped: Collection[int]) -> str:
    terms = fit.design.terms
    return fit.recipe.call(terms.formula(t for i, t in enumerate(terms.terms) if i not in dropped))


def _aliased(fit: LinearPredictorFit) -> list[Finding]:
    layout, kept = fit.design.layout, fit.basis.kept
    empty = set(layout.term_of[~kept].tolist()) - set(layout.term_of[kept].tolist())
    if not empty:
        return []
    names = listing(layout.term_names[term] for term in sorted(empty))
    message = f"Exactly collinear with the other terms, and so adding nothing: {names}."
    return [Finding("collinearity", message, _without(fit, empty))]


def _inflated(fit: LinearPredictorFit) -> list[Finding]:
    """Fox and Monette's generalized variance inflation, for each column of the data.

    All terms in one column count as one, and interactions are left out: they go with their parts
    by construction.
    """
    terms, layout = fit.design.terms, fit.design.layout
    reads = [names_in(*(terms.variables[v] for v in term)) for term in terms.terms]
    uses = Counter(column for columns in reads for column in columns)
    names: dict[int, str] = {}
    for term, columns in enumerate(reads):
        if len(columns) == 1 or all(uses[column] == 1 for column in columns):
            names[term] = columns[0] if len(columns) == 1 else layout.term_names[term]
    # The constant comes out first; without an intercept, a factor coded in full holds it.
    full = (
        p.term
        for p in layout.pieces
        if not p.reduced and all(fit.design.levels[v] for v in p.variables)
    )
    constant = -1 if terms.intercept else next(full, -1)
    groups: dict[str, list[int]] = {}
    for column, term in enumerate(layout.term_of.tolist()):
        if fit.basis.kept[column] and term in names and term != constant:
            groups.setdefault(names[term], []).append(column)
    if len(groups) < 2:
        return []
    x = triangle(fit)
    mean = np.linalg.qr(x[:, (layout.term_of == constant) & fit.basis.kept]).Q
    x = x - mean @ (mean.T @ x)
    units = np.hstack([np.linalg.qr(x[:, members]).Q for members in groups.values()])
    duals = np.linalg.inv(np.linalg.qr(units, mode="r"))
    blocks = np.split(duals, np.cumsum([len(members) for members in groups.values()])[:-1])
    inflation = {
        name: float(np.exp(2 * np.log(np.abs(np.diag(np.linalg.qr(block.T, mode="r")))).mean()))
        for name, block in zip(groups, blocks, strict=True)
    }
    worst = max(reversed(inflation), key=inflation.__getitem__)
    if inflation[worst] < _MATTERS:
        return []
    own = blocks[list(groups).index(worst)]
    pull = {name: np.linalg.norm(block @ own.T) for name, block in zip(groups, blocks, strict=True)}
    involved = [n for n in groups if inflation[n] >= _MATTERS or pull[n] > 0.3 * pull[worst]]
    shown = listing(f"{name} ({text.number(inflation[name], 3)})" for name in involved)
    message = (
        f"These predictors are nearly collinear, with variance inflation in brackets: {shown}. "
        "Their separate coefficients are imprecise, though predictions are not harmed."
    )
    dropped = [t for t, columns in enumerate(reads) if worst in columns or names.get(t) == worst]
    return [Finding("collinearity", message, _without(fit, dropped))]
