"""One search for terms, on all rows or on each fold's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hooke.errors import FitError, HookeError
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.inference.folds import Folds
from hooke.inference.tuned import pooled
from hooke.models.glm.estimation import estimate
from hooke.models.glm.families import Family
from hooke.models.penalized.deviances import LEAST_SQUARES, Deviances
from hooke.models.subsets import search
from hooke.models.subsets.criteria import Criteria
from hooke.models.subsets.likelihoods import Likelihoods
from hooke.models.subsets.space import Frontier, OutOfBudget, Scorer, Space, terms_of
from hooke.models.subsets.squares import Compressed
from hooke.numeric.arrays import Array, Indices
from hooke.numeric.many_newtons import ALL_ROWS
from hooke.numeric.matrix import product_of
from hooke.numeric.threads import ordered_map, single_threaded_blas

METHODS = {
    "exhaustive": "best subset",
    "forward": "forward selection",
    "backward": "backward elimination",
    "both": "steps both ways",
}
MOST_TERMS, MOST_GLM_TERMS = 60, 25
_STEPWISE = 'Use method="forward", "backward" or "both", or hk.lasso.'


class Selection:
    def __init__(
        self, data: ModelData, family: Family, method: str, by: str, force: Sequence[str]
    ) -> None:
        self.data, self.method, self.by = data, method, by
        self.space = space = Space(data.design, force)
        free = len(terms_of(space.everything & ~space.forced))
        limit = MOST_TERMS if family == LEAST_SQUARES else MOST_GLM_TERMS
        if method == "exhaustive" and free > limit:
            raise HookeError(
                f"An exhaustive search of {free:,} terms would not finish; the limit is {limit}. "
                + _STEPWISE
            )
        self.compressed = Compressed(data)
        geometry = self.compressed.scorer(space)
        n, n_rows = data.tally.n, data.tally.n_rows
        rank = space.width if space.width > 2 * n else geometry.size(space.everything)
        self.largest = space.width if rank < n else max(n_rows // 2, geometry.size(space.forced))
        if rank >= n and (method in ("exhaustive", "backward") or by == "cp"):
            needy = "Cp" if method in ("forward", "both") else METHODS[method].capitalize()
            raise FitError(
                f"{needy} needs more rows than coefficients, and there are {n:,.0f} rows for "
                f'{space.width:,}. Use method="forward" with by="cv", or hk.lasso.'
            )
        if family.name == "negative_binomial":  # the search holds the whole model's alpha
            family = estimate(data, family).family
        self.family = family
        self.scorer: Scorer = geometry
        self.weight = n  # of all rows
        if family != LEAST_SQUARES or data.design.weighting.weights is not None:
            deviances = Deviances.of(data, None, family)
            self.weight = deviances.totals[ALL_ROWS]
        if family != LEAST_SQUARES:
            self.null = deviances.null(space.width, data.design.terms.intercept)
            self.scorer = Likelihoods(geometry, deviances, self.null, ALL_ROWS)
        self.null_misfit, null_size = self.scorer.score(0)
        full_variance = math.nan
        if rank < n and not family.kind.known_dispersion:
            full_variance = self.scorer.score(space.everything)[0] / (n - rank)
        criteria = Criteria(family, n, self.null_misfit / max(n - null_size, 1), full_variance)
        self.criteria = replace(criteria, constant=self._constant(criteria))

    def _constant(self, criteria: Criteria) -> float:
        tally, family = self.data.tally, self.family
        if family.name == "gaussian":
            return tally.n * (1 + math.log(2 * math.pi / tally.n)) - tally.log_precision
        if family.is_quasi:
            return 0.0
        misfit = self.null_misfit
        dispersion = 1.0 if family.kind.known_dispersion else misfit / tally.n

        def work(rows: Rows) -> float:
            prior = product_of(rows.precision, rows.trials)
            best = family.best_log_likelihood(rows.y, prior, dispersion)
            return float(best.sum() if rows.counts is None else best @ rows.counts)

        return float(misfit / dispersion - 2 * self.data.reduce(work) - criteria.kernel(misfit))

    def run(self, scorer: Scorer, share: float = 1.0, every_size: bool = False) -> Frontier:
        """`share` of the rows are the scorer's."""
        criteria = replace(self.criteria, n=self.criteria.n * share)
        criterion = partial(criteria.cost, "aic" if self.by == "cv" else self.by)
        frontier = Frontier(scorer)
        try:
            with single_threaded_blas():
                if self.method != "exhaustive":
                    getattr(search, self.method)(frontier, criterion, self.largest)
                else:
                    search.exhaustive(frontier, None if every_size else criterion)
        except OutOfBudget:
            raise FitError(
                "Too many subsets fit about equally well for an exhaustive search to finish. "
                + _STEPWISE
            ) from None
        return frontier

    def held_out(self, plan: Folds, sizes: Indices) -> tuple[Array, Array]:
        """The error, and its standard error, of searching each fold for a model of each size."""
        deviances = Deviances.of(self.data, plan, self.family)

        def scorers() -> Iterator[tuple[int, Scorer]]:
            for fold, geometry in enumerate(self.compressed.fold_scorers(self.space, plan)):
                if self.family == LEAST_SQUARES:
                    yield fold, geometry
                else:
                    yield fold, Likelihoods(geometry, deviances, self.null, fold)

        def losses(item: tuple[int, Scorer]) -> list[float]:
            fold, scorer = item
            share = deviances.totals[fold] / deviances.totals[ALL_ROWS]
            models, _, own = self.run(scorer, share, every_size=True).listing()
            picks = (np.searchsorted(own, sizes, "right") - 1).clip(min=0)
            found = {pick: scorer.held_out(models[pick]) for pick in set(picks.tolist())}
            return [found[pick] for pick in picks.tolist()]

        # A likelihood's passes use the threads themselves.
        each = ordered_map if self.family == LEAST_SQUARES else map
        return pooled(
            np.array(list(each(losses, list(scorers())))), deviances.weights[: plan.count]
        )
