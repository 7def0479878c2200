"""Rows that stand out or sway the fit, and a fit that leans on its own rows too much."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hooke import text
from hooke.data.columns import Labels
from hooke.errors import listing
from hooke.formula.design import Rows
from hooke.formula.tree import quoted
from hooke.inference.checks.predictors import sample_rows
from hooke.inference.estimate import critical_value
from hooke.inference.recipe import literal
from hooke.inference.regression import RegressionFit
from hooke.inference.result import Finding
from hooke.numeric.arrays import Array

_MOST_NAMED = 5
_SWAY_MATTERS = 0.5  # rank × Cook's distance: the row moves the estimates by 0.7 standard errors
_GROSS = 7.0  # standard deviations: worth a look even where it sways nothing
_GAP_MATTERS = 2.0


@dataclass(frozen=True)
class Suspects:
    worst: Array  # rows of (row number, studentized residual, Cook's distance)
    count: int
    squares: Array  # of the residuals, in training and when each row is left out

    @classmethod
    def of(cls, found: Array, count: int, squares: Array) -> "Suspects":
        return cls(found[np.argsort(-found[:, 2], kind="stable")[:_MOST_NAMED]], count, squares)

    @property
    def gross_row(self) -> int | None:
        """The number of the row that lies farthest out, if that is very far."""
        far = np.abs(self.worst[:, 1])
        return int(self.worst[far.argmax(), 0]) if far.max(initial=0.0) > _GROSS else None

    def __add__(self, other: "Suspects") -> "Suspects":
        found = np.concatenate([self.worst, other.worst])
        return Suspects.of(found, self.count + other.count, self.squares + other.squares)


def row_examiner(
    fit: RegressionFit, spread: Callable[[Rows], Array] | None = None
) -> Callable[[Rows], Suspects]:
    """A step of a pass. `spread` gives each row's own standard deviation."""
    fit.complete()  # a glm's rows read its covariance, which may take a pass of its own
    df = np.inf if fit.dispersion_is_known else fit.df_residual - 1
    # One row in any number may stand out; of rows with real leverage there are only a few.
    outlying, unlikely = (critical_value(1 - p, df) for p in (0.007 / fit.tally.n_rows, 0.003))
    rank = fit.basis.rank
    crowded = _is_crowded(fit)

    def work(rows: Rows) -> Suspects:
        columns = fit.row_columns(rows)
        size, cooks = columns["studentized"], columns["cooks_distance"]
        counts = 1.0 if rows.counts is None else rows.counts
        if spread is not None:
            size = columns["standardized"] * fit.dispersion**0.5 / spread(rows)
        elif fit.dispersion_is_known and fit.is_least_squares:  # sigma may be too small throughout
            size = size / max(fit.rss / fit.df_residual, 1.0) ** 0.5
        far = np.abs(size)
        odd = (far > outlying) & ((rank * cooks > _SWAY_MATTERS) | (far > _GROSS))
        odd |= (far > unlikely) & (cooks > 0.5) & (columns["leverage"] > 3 * rank / fit.tally.n)
        training = left_out = np.zeros(1)
        if crowded:
            slack = 1 - columns["leverage"]
            training = np.nan_to_num(counts * columns["standardized"] ** 2 * slack)
            left_out = training / (1 - counts * columns["leverage"]).clip(min=1e-7) ** 2
        found = np.column_stack([columns["row"][odd], size[odd], cooks[odd]])
        return Suspects.of(found, len(found), np.array([training.sum(), left_out.sum()]))

    return work


def _is_crowded(fit: RegressionFit) -> bool:
    """A designed experiment has a mean for each few rows, and is not overfitted for that."""
    n, rank, layout = fit.tally.n, fit.basis.rank, fit.design.layout
    cells = sum(len(s.at) for s in layout.strips if not s.numeric) if fit.is_linear else 0
    cells = min(cells, rank)
    if rank < 4 or fit.df_residual < n / 3:
        return rank >= 4
    return rank - cells >= max(4, 0.15 * (n - cells)) and not _is_replicated(fit)


def _is_replicated(fit: RegressionFit) -> bool:
    """Whether the predictors' values come 1.5 times each or more, as in a factorial coded ±1."""
    block = sample_rows(fit).block
    columns = (block.columns[name] for name in fit.design.predictors)
    settings = np.array([c.codes if isinstance(c, Labels) else c for c in columns], np.float64)
    return bool(len(block.numbers) >= 1.5 * len(np.unique(settings.T, axis=0)))


def row_findings(fit: RegressionFit, suspects: Suspects) -> list[Finding]:
    return _outliers(fit, suspects) + _overfit(fit, *suspects.squares)


def _outliers(fit: RegressionFit, suspects: Suspects) -> list[Finding]:
    if not suspects.count:
        return []
    if 2 * suspects.count > fit.tally.n_rows:  # it is not these rows that are wrong
        column = fit.design.weighting.weights
        if column is None or fit.design.weighting.freq or fit.is_least_squares:
            return []
        message = (
            f"Most rows lie far from the fit. If {column} counts repeated rows, give it as freq=."
        )
        return [Finding("influential_rows", message, fit.recipe.call(weights=None, freq=column))]
    numbers = [int(row) for row in suspects.worst[:, 0]]
    _, size, cooks = suspects.worst[0]
    distance = f"{text.number(abs(size), 2)} standard deviations" if np.isfinite(size) else "far"
    message = (
        f"Row {numbers[0]} lies {distance} from what the other rows predict "
        f"(Cook's distance {text.number(cooks, 3)})."
    )
    if others := numbers[1:]:
        unnamed = suspects.count - len(numbers)
        more = f" and {unnamed:,} more" if unnamed else ""
        message += f" Also out of line: row{'s' * (len(others) > 1)} {listing(others)}{more}."
    them = "them" if others else "it"
    message += f" Look for an error in the data, and see whether the answer holds without {them}."
    remedy = fit.recipe.call(data=f"hk.without(data, {sorted(numbers)})")
    return [Finding("influential_rows", message, remedy)]


def _overfit(fit: RegressionFit, training: float, left_out: float) -> list[Finding]:
    n, rank = fit.tally.n, fit.basis.rank
    if not left_out > _GAP_MATTERS * training > 0:
        return []
    return [
        overfit_finding(
            fit,
            f"There are too many parameters for the rows: {rank} for {text.count(n)}. "
            f"Leave-one-out error is {text.number(left_out / training, 2)} times the training "
            "error, so the model is overfitted.",
        )
    ]


def overfit_finding(fit: RegressionFit, message: str) -> Finding:
    design, family = fit.design, fit.recipe.options().get("family", "binomial")
    remedy = f"hk.cv({fit.recipe.call()})"
    if (
        fit.is_linear
        and fit.is_least_squares
        and len(design.predictors) == 1
        and not any(design.levels)
    ):
        simple = f"{design.terms.response} ~ {quoted(design.predictors[0])}"
        remedy = f"hk.polynomial({literal(simple)}, data)"
    elif (
        fit.is_linear
        and design.terms.intercept
        and not design.weighting.columns
        and fit.tally.n >= 10
    ):
        if fit.is_least_squares:
            remedy = f"hk.ridge({literal(fit.formula)}, data)"
        elif family in ("binomial", "poisson"):
            remedy = f'hk.ridge({literal(fit.formula)}, data, family="{family}")'
    return Finding("too_many_parameters", message, remedy)
