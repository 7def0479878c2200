"""Cross-validation of any fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.data.progress import progress_option
from hooke.data.source import Flavor
from hooke.errors import HookeError, check_count
from hooke.formula.model_data import ModelData
from hooke.inference.fit import Fit
from hooke.inference.folds import Folds, plan_folds
from hooke.inference.origin import remembered
from hooke.inference.result import Finding, Result
from hooke.inference.tuned import TunedFit
from hooke.lazy import lazy
from hooke.numeric.arrays import Array
from hooke.numeric.threads import quiet_solves
from hooke.resampling.validation.refits import Refitter, findings
from hooke.resampling.validation.scoring import Score, Scored, Yardstick, check_predicts
from hooke.resampling.validation.shortcuts import held_out

_MOST_REPEATS = 1_000
_CELLS_FOR_EACH_TERM = 10


@remembered
def cv(
    fit: Fit,
    *,
    folds: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    order: str | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> "CrossValidation":
    """How well a fit predicts rows it has not seen. All it learned is learned again in each fold.

    folds: a count, "loo" (leave one out), a fraction to hold out, or a fold label for each row.
        Folds are shuffled, and stratified if the response is classes.
    repeats: how many times to shuffle anew; the scores are the average.
    groups: a column, or a label for each row; equal ones share a fold. By default, `cluster`.
    order: a column of times. Each fold is then predicted from earlier rows only.
    """
    data = check_predicts(fit, "cv").data
    with progress_option(progress), quiet_solves(len(data.design.names)):
        yardstick = Yardstick.of(data, [fit])
        plans = make_plans([fit], data, yardstick, folds, repeats, groups, order, seed)
        entry = [held_out(Refitter(fit, data, plan, fit.recipe)) for plan in plans]
        return CrossValidation(fit, Scored(data, plans, [entry], yardstick))


def make_plans(
    fits: Sequence[Fit],
    data: ModelData,
    yardstick: Yardstick,
    folds: Any,
    repeats: int,
    groups: Any,
    order: str | None,
    seed: int,
) -> list[Folds]:
    stratify = yardstick.is_binary or yardstick.has_classes
    plans = []
    for repeat in range(check_count("repeats", repeats, most=_MOST_REPEATS)):
        options: dict[str, Any] = {"stratify": stratify, "groups": groups, "order": order}
        plans.append(plan_folds(data, folds, seed=seed, repeat=repeat, **options))
        if repeats > 1 and (order is not None or hasattr(folds, "__len__")):
            raise HookeError("These folds are not random, so repeats= adds nothing. Leave it out.")
    tally, width = data.tally, max(len(fit.design.names) for fit in fits)
    tabulated = tally.n > 2 * tally.n_rows and tally.n_rows < _CELLS_FOR_EACH_TERM * width
    if tabulated and stratify and not plans[0].keys.shared:
        raise HookeError(
            f"The data is a table of {tally.n_rows:,} counts. A row's copies are held out "
            "together, and without them the rest would misstate that outcome's chance. "
            "Give one row for each observation."
        )
    return plans


def about_plans(plans: Sequence[Folds]) -> str:
    return plans[0].about + (f", repeated {len(plans)} times" if plans[1:] else "")


def about_rows(scored: Scored) -> str:
    units = "rows"
    if scored.sums.groups is not None:
        units = (
            f"the {text.counted(scored.df + 1, 'group' if scored.plans[0].keys.groups else 'fold')}"
        )
    together = " A row's copies are held out together." * bool(scored.data.design.weighting.freq)
    return (
        f"Scores are pooled over {text.counted(scored.sums.n, 'held-out row')}. Standard errors "
        f"come from the spread between {units}.{together}"
    )


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Result):
    """Arrays by row have an entry for each row of the data, which is NaN unless it was held out.

    With repeats, they are those of the first.
    """

    fit: Fit
    scored: Scored

    @lazy
    def _scores(self) -> dict[str, Score]:
        return self.scored.scores(0)

    @property
    def scores(self) -> dict[str, float]:
        """mse, rmse, mae and r2; and where they apply, deviance or log_loss, auc and error_rate."""
        return {name: score.value for name, score in self._scores.items()}

    @property
    def std_errors(self) -> dict[str, float]:
        return {name: score.se for name, score in self._scores.items()}

    @property
    def predictions(self) -> Array:
        """By row: the prediction of the fit that left the row out."""
        return self.scored.by_row(0)

    @property
    def observed(self) -> Array:
        """By row: the response; for classes, their codes."""
        return self.scored.by_row("observed")

    @property
    def weights(self) -> Array:
        """By row: its weight in the scores."""
        return self.scored.by_row("weights")

    @property
    def fold(self) -> Array:
        """By row: its fold, from 1."""
        return self.scored.by_row("fold")

    @property
    def loss(self) -> str:
        """The score that best suits the response."""
        return self.scored.yardstick.usual

    @property
    def fold_errors(self) -> Array:
        """`loss` within each fold of each repeat; empty if there are over 1,000 folds."""
        return self.scored.fold_errors(0, self.loss)

    @property
    def chosen(self) -> Array:
        """What a tuned fit chose in each fold, such as its degree or penalty."""
        facts = (fact for one in self.scored.entries[0] for fact in one.facts)
        return np.array([fact.chosen for fact in facts if fact.chosen is not None])

    @property
    def method(self) -> str:
        return about_plans(self.scored.plans)

    @property
    def flavor(self) -> Flavor:
        return self.fit.flavor

    @property
    def stats(self) -> dict[str, Any]:
        plans = self.scored.plans
        sizes = {"n": round(self.scored.sums.n), "folds": plans[0].count, "repeats": len(plans)}
        return sizes | self.scores

    def columns(self) -> Table:
        values, errors = zip(*self._scores.values(), strict=True)
        return {"score": list(self._scores), "value": list(values), "std_error": list(errors)}

    def checks(self) -> list[Finding]:
        found = findings(fact for one in self.scored.entries[0] for fact in one.facts)
        if self.scored.is_overconfident(0):
            message = (
                "Some outcomes that happened were given no chance. Their log-loss is infinite, and "
                "was counted as that of a chance of 1e-15. Judge by mse (Brier's score) instead."
            )
            found.append(Finding("overconfident", message))
        return found

    def summary(self) -> text.Summary:
        lines = [f"By {self.method}.", about_rows(self.scored)]
        if len(chosen := self.chosen) and isinstance(self.fit, TunedFit):
            low, high = (f"{value:.4g}" for value in (chosen.min(), chosen.max()))
            span = f"{low} every time" if low == high else f"from {low} to {high}"
            lines.append(f"Each fold chose its own {self.fit.candidates.name}: {span}.")
        parts: list[text.Grid | text.Lines] = [
            text.Grid.of(self.columns()),
            text.Lines(lines),
            text.Lines([finding.line() for finding in self.checks()], "Checks found:"),
        ]
        return text.Summary(f"Held-out error: {self.fit.formula}", parts)
