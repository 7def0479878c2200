"""Least squares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.inputs import Data, Table
from hooke.data.source import Source
from hooke.errors import DataError, FormulaError
from hooke.formula.design import Design, Rows, is_pair
from hooke.formula.model_data import ModelData
from hooke.formula.screening import Weighting
from hooke.inference.fit import Fit
from hooke.inference.hypotheses import beyond, term_hypotheses, triangle
from hooke.inference.joint import ALLOWING, about_joint_tests, joint_tests
from hooke.inference.linear_predictor import LinearPredictorFit, least_squares, null_scale
from hooke.inference.nesting import embedding
from hooke.inference.recipe import Recipe
from hooke.lazy import lazy
from hooke.models.grouped import groupable, run
from hooke.numeric.arrays import Array


@groupable
def lm(
    formula: str,
    data: Data,
    *,
    weights: str | None = None,
    freq: str | None = None,
    sigma: str | None = None,
    se: str = "auto",
    cluster: str | None = None,
    level: float = 0.95,
    by: str | None = None,
    progress: bool | None = None,
) -> "LinearFit":
    """Fit a linear model by least squares, as in lm("y ~ x + g", "data.csv").

    weights: a column of relative precisions (inverse variances), or "estimate" to fit them.
    freq: a column that says how many times each row was observed.
    sigma: a column of known measurement errors.
    se: "classical", "robust", "hc0" to "hc3", or "auto", which is classical unless the data
        reject constant variance and that changes the answer.
    cluster: a column whose equal values mark rows that may depend on each other.
    level: the intervals' confidence level.
    by: a column; each of its groups gets a fit, and the result has one table for all.
    """
    weighting = Weighting(weights, freq, sigma, cluster)
    recipe = LinearRecipe(formula=formula, weighting=weighting, se=se, level=level)
    fit: LinearFit = run(recipe, data, by, progress)
    return fit


def require_numeric_response(design: Design) -> None:
    response, levels = design.terms.response, design.response_levels
    labelled = levels is not None and levels != ("False", "True")
    if response is not None and (labelled or is_pair(response)):
        raise DataError(
            f"The response {response} must be one column of numbers. "
            "For two outcomes, or counts of successes and failures, use glm."
        )


@dataclass(frozen=True, kw_only=True)
class LinearRecipe(Recipe):
    function: ClassVar[str] = "lm"

    def fit_data(self, data: ModelData, like: Fit | None) -> "LinearFit":
        design = data.design
        require_numeric_response(design)
        if not design.names:
            raise FormulaError('The model has no terms. "y ~ 1" fits a mean.')
        solution, gram = least_squares(data)
        coef = design.user_coef(solution.coef, response_shifted=True)
        coef[~solution.basis.kept] = np.nan
        total = gram[-1, -1]
        if design.terms.intercept:
            total -= gram[0, -1] ** 2 / gram[0, 0]
        return LinearFit(
            recipe=self,
            design=design,
            tally=data.tally,
            attached=data,
            coef=coef,
            basis=solution.basis,
            rss=solution.rss,
            exact=solution.exact,
            beta=np.asarray(solution.coef),
            null_scale=null_scale(solution, gram, data),
            tss=max(float(total), solution.rss),
        )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LinearFit(LinearPredictorFit):
    """Here `beta` is fitted to the shifted response, so that residuals keep their digits."""

    saved_as: ClassVar[str] = "lm"
    title: ClassVar[str] = "Linear regression"

    recipe: LinearRecipe
    tss: float  # about the mean; about zero if there is no intercept

    def predict_rows(self, rows: Rows) -> Array:
        return np.asarray(self.linear_predictor(rows) + self.design.shift[-1])

    def residuals(self, rows: Rows) -> Array:
        return np.asarray(rows.xy.dense[-1] - rows.x.times(self.beta))

    @lazy
    def theta(self) -> Array:
        """The estimates in whitened coordinates: R's "effects"."""
        return triangle(self) @ self.beta

    def statistics(self) -> dict[str, Any]:
        centred, rank, df = self.design.terms.intercept, self.basis.rank, self.df_residual
        flat = self.tss <= 0 or (self.exact and self.tss <= 1e3 * self.rss)
        unexplained = math.nan if flat else self.rss / self.tss if rank > centred else 1.0
        stats = super().statistics() | {
            "r2": 1 - unexplained,
            "adj_r2": 1 - unexplained * (self.tally.n - centred) / df if df > 0 else math.nan,
            "r2_centred": centred,
        }
        test = self._f_tests([np.eye(rank)[:, int(centred) :]], [self.theta])
        statistic, p = (math.nan if flat else float(test[k][0]) for k in ("statistic", "p_value"))
        return stats | {"f_statistic": statistic, "f_df": rank - centred, "f_p_value": p}

    def describe(self) -> Sequence[text.Grid | text.Lines]:
        stats = {k: text.number(v) if isinstance(v, float) else v for k, v in self.stats.items()}
        r2 = f"R-squared {stats['r2']}, adjusted {stats['adj_r2']}"
        if not stats["r2_centred"]:
            r2 = f"Uncentred {r2} (there is no intercept, so do not compare it with a centred one)"
        lines = [
            *self.about_residuals(),
            f"{r2}. AIC {self.stats['aic']:.1f}, BIC {self.stats['bic']:.1f}.",
        ]
        if stats["f_statistic"] != "NA":
            df = self.joint_df
            allowing = self.covariance.method in ALLOWING and self.stats["f_df"] > 1
            rest = "" if math.isinf(df) or allowing else f" and {text.count(df)}"
            lines.append(
                f"All terms together: F = {stats['f_statistic']} on {stats['f_df']}{rest} degrees "
                f"of freedom, {text.p_clause(self.stats['f_p_value'])}."
            )
        return [
            self.estimates_grid(),
            text.Lines([*self.about_aliases(), *lines, self.about_errors()]),
        ]

    # Analysis of variance

    def _f_tests(
        self, hypotheses: Sequence[Array], thetas: Sequence[Array], df_residual: Any = None
    ) -> dict[str, Any]:
        df = np.array([directions.shape[1] for directions in hypotheses], dtype=np.int64)
        pairs = list(zip(hypotheses, thetas, strict=True))
        squares = np.array([np.sum((theta @ directions) ** 2) for directions, theta in pairs])
        rest = self.joint_df if df_residual is None else df_residual
        statistic, p = joint_tests(self, hypotheses, thetas, rest)
        return {
            "df": df,
            "sum_sq": squares,
            "mean_sq": squares / np.where(df > 0, df, np.nan),
            "statistic": statistic,
            "p_value": p,
        }

    def _about_tests(self) -> list[str]:
        if self.covariance.meat_root is None:
            return ["The statistic is F."]
        return [about_joint_tests(self)]

    def test_terms(self, kind: int) -> tuple[Table, list[str]]:
        layout, df = self.design.layout, self.df_residual
        hypotheses = term_hypotheses(self, kind)
        own_df = [self.covariance.df[layout.term_of == t].min() for t in range(len(hypotheses))]
        tests = self._f_tests(hypotheses, [self.theta] * len(hypotheses), np.array(own_df))
        last = round(df), self.rss, self.rss / df if df else math.nan, math.nan, math.nan
        table = {
            name: np.append(tests[name], value) for name, value in zip(tests, last, strict=True)
        }
        return {"term": [*layout.term_names, "Residuals"], **table}, self._about_tests()

    def test_nested(
        self, smaller: Sequence["LinearFit"], source: Source
    ) -> tuple[Table, list[str]]:
        chain = [*smaller, self]
        for small, large in pairwise(chain[:-1]):
            embedding(small, large, source, (small.basis, large.basis))
        places = [embedding(fit, self, source, (fit.basis, self.basis)) for fit in smaller]
        spans = [np.linalg.qr(columns).Q for columns, _ in places] + [np.eye(self.basis.rank)]
        # θ is of the shifted response; a model with no intercept cannot absorb the shift.
        theta = self.theta + triangle(self)[:, 0] * self.design.shift[-1] * any(
            not fit.design.terms.intercept for fit in smaller
        )
        hypotheses = [beyond(*pair) for pair in pairwise(spans)]
        tests = self._f_tests(hypotheses, [theta - gap for _, gap in places])
        sizes = {
            "df_residual": [round(f.df_residual) for f in chain[1:]],
            "rss": [f.rss for f in chain[1:]],
        }
        return sizes | tests, self._about_tests()
