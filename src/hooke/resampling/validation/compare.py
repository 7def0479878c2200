"""Ranking fits by their held-out error on the same rows and folds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hooke import text
from hooke.data.columns import Block
from hooke.data.inputs import Table
from hooke.data.progress import progress_option
from hooke.data.source import Flavor, Source
from hooke.errors import HookeError, check_choice, check_fraction
from hooke.formula.model_data import ModelData
from hooke.formula.screening import Weighting
from hooke.formula.terms import Terms
from hooke.formula.tree import Node
from hooke.inference.estimate import Estimate
from hooke.inference.fit import Fit
from hooke.inference.nesting import common_source
from hooke.inference.origin import remembered
from hooke.inference.result import Finding, Result
from hooke.lazy import lazy
from hooke.numeric.arrays import Array, read_only
from hooke.resampling.validation.baseline import held_out_baseline
from hooke.resampling.validation.cv import about_plans, about_rows, make_plans
from hooke.resampling.validation.importance import Importance, importance_of
from hooke.resampling.validation.noise import noise_floor
from hooke.resampling.validation.refits import HeldOut, Refitter, findings
from hooke.resampling.validation.scales import common_response
from hooke.resampling.validation.scoring import Scored, Yardstick, check_predicts
from hooke.resampling.validation.shortcuts import held_out

BASELINE = "baseline (no predictors)"


@remembered
def compare(
    *fits: Fit,
    names: Sequence[str] | None = None,
    folds: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    order: str | None = None,
    loss: str | None = None,
    level: float = 0.95,
    seed: int = 0,
    progress: bool | None = None,
) -> "Comparison":
    """Rank fits of one response by held-out error, on the same rows and folds, beside the mean.

    names: what to call each fit in the table.
    folds, repeats, groups, order: as in `cv`.
    loss: "mse", "mae", "deviance", "log_loss" or "error_rate"; by default what suits the response.
    level: a fit is called worse than the best only with this confidence, over all the comparisons.
    """
    if len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = tuple(fits[0])
    if not fits:
        raise HookeError('Give compare one fit or more, such as hk.lm("y ~ x", data).')
    fits = tuple(check_predicts(fit, "compare") for fit in fits)
    labels, level = _names(fits, names), check_fraction("level", level)
    with progress_option(progress):
        response, transforms = common_response(fits)
        data = _common_rows(fits, response)
        plain = [fit for fit, transformed in zip(fits, transforms, strict=True) if not transformed]
        yardstick = Yardstick.of(data, fits if len(plain) == len(fits) else [])
        if loss is not None:
            check_choice("loss", loss, [n for n in yardstick.names if n != "certain_misses"])
        plans = make_plans(fits, data, yardstick, folds, repeats, groups, order, seed)
        n, refitters = data.tally.n_rows, []
        for fit, transformed in zip(fits, transforms, strict=True):
            own = fit if fit.tally.n_rows == n else fit.recipe.fit(data.source)
            refitters.append([Refitter(own, data, p, own.recipe, transformed) for p in plans])
        entries = [list(map(held_out, row)) for row in refitters]
        entries.append([HeldOut(held_out_baseline(data, plan)) for plan in plans])
        scored = Scored(data, plans, entries, yardstick)

    notes = []
    if any(fit.tally.n_rows != n for fit in fits):
        notes.append(f"All are scored on the {n:,} rows that all of them can use.")
    if any(transforms):
        notes.append(
            f"Predictions of a transformed {response} were put back on its scale, with Duan's "
            "smearing, so that each estimates its mean."
        )
    if any(_precision(fit.design.weighting) != _precision(data.design.weighting) for fit in fits):
        notes.append("The fits' weights differ, so the scores are unweighted.")
    if loss is None and any(map(scored.is_overconfident, range(len(entries)))):
        loss = "mse"
        notes.append(
            "Some outcomes that happened were given no chance, which makes the log-loss infinite. "
            "So the ranking is by the mse of the probabilities (Brier's score)."
        )
    return Comparison(fits, labels, loss or yardstick.usual, level, scored, refitters, notes)


def _names(fits: Sequence[Fit], given: Sequence[str] | None) -> list[str]:
    if given is not None:
        if isinstance(given, str) or len({*map(str, given), BASELINE}) != len(fits) + 1:
            raise HookeError(f"Give names a different name for each of the {len(fits)} fit(s).")
        return [*map(str, given), BASELINE]
    names = [f"{fit.recipe.function}: {fit.formula}" for fit in fits]
    uses = Counter(names)
    return [*(f"{n} (#{i})" if uses[n] > 1 else n for i, n in enumerate(names, 1)), BASELINE]


def _precision(weighting: Weighting) -> tuple[str | None, str | None]:
    return weighting.named().get("weights"), weighting.sigma


def _common_rows(fits: Sequence[Fit], response: Node) -> ModelData:
    """The response alone, on the rows that every fit uses. Its blocks carry all their columns."""
    weightings = [fit.design.weighting for fit in fits]
    clusters = {weighting.cluster for weighting in weightings} - {None}
    if len({weighting.freq for weighting in weightings}) > 1 or len(clusters) > 1:
        raise HookeError("The fits have different freq= or cluster=. Give them all the same.")
    same = len(set(map(_precision, weightings))) == 1
    weights, sigma = _precision(weightings[0]) if same else (None, None)
    weighting = Weighting(weights, weightings[0].freq, sigma, next(iter(clusters), None))

    def weighted_by_all(block: Block) -> Block:
        zeros = [z for one in set(weightings) if (z := one.weightless(block)) is not None]
        return block.recounted(1.0 - np.logical_or.reduce(zeros)) if zeros else block

    source: Source = common_source(fits)
    source = source if same else source.amended(weighted_by_all)
    data = ModelData.learn(Terms(response, (), (), True), source, weighting)
    levels = next((f.design.response_levels for f in fits if f.design.response_levels), None)
    if levels is None or sorted(levels) != sorted(data.design.response_levels or ()):
        return data
    return ModelData(replace(data.design, response_levels=levels), source)  # the same event


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """`names` and `fold_errors` follow the fits' order and end with the baseline."""

    fits: Sequence[Fit]
    names: Sequence[str]
    loss: str
    level: float
    scored: Scored
    refitters: Sequence[Sequence[Refitter]]
    notes: Sequence[str]

    @lazy
    def _ranking(self) -> list[int]:
        entries = range(len(self.names))
        return sorted(entries, key=lambda entry: self.scored.loss(entry, self.loss).value)

    @property
    def best(self) -> Fit:
        """The fit with the least held-out error, which may tie with others or lose to the mean."""
        return self.fits[next(entry for entry in self._ranking if entry < len(self.fits))]

    @lazy
    def _verdicts(self) -> list[str]:
        first, *rest = self._ranking
        signs = [self.scored.sign(entry, first, self.loss, self.level, len(rest)) for entry in rest]
        verdicts = ["worse" if sign > 0 else "tie" for sign in signs]
        return ["tie" if "tie" in verdicts else "best", *verdicts]

    @property
    def tied(self) -> list[str]:
        """The names that cannot be told from the best, its own included; empty if one wins."""
        pairs = zip(self._ranking, self._verdicts, strict=True)
        return [self.names[entry] for entry, verdict in pairs if verdict == "tie"]

    @property
    def fold_errors(self) -> Array:
        """(names, folds): `loss` within each fold."""
        entries = range(len(self.names))
        return read_only(np.array([self.scored.fold_errors(e, self.loss) for e in entries]))

    @lazy
    def noise_floor(self) -> Estimate | None:
        """The mse that no model of these predictors can beat; None if the rows cannot tell."""
        columns = [name for fit in self.fits for name in fit.design.predictors]
        if self.scored.yardstick.has_classes:
            return None
        least = min(self.scored.loss(entry, "mse").value for entry in self._ranking)
        return noise_floor(self.scored.data, tuple(dict.fromkeys(columns)), self.level, least)

    def importance(self, fit: Fit | None = None, *, progress: bool | None = None) -> Importance:
        """How much the held-out loss rises without each predictor of `fit`, by default the best."""
        fit = self.best if fit is None else fit
        if fit not in self.fits:
            raise HookeError("Give importance one of the fits that were compared.")
        entry = self.fits.index(fit)
        with progress_option(progress):
            return importance_of(
                self.refitters[entry], self.scored, entry, self.loss, self.level, self.names[entry]
            )

    @property
    def flavor(self) -> Flavor:
        return self.fits[0].flavor

    def columns(self) -> Table:
        scores = [self.scored.scores(entry) for entry in self._ranking]
        gaps = [self.scored.loss(entry, self.loss, self._ranking[0]) for entry in self._ranking]
        beside = ("auc", "error_rate") if self.scored.yardstick.is_binary else ("rmse", "r2")
        return {
            "model": [self.names[entry] for entry in self._ranking],
            self.loss: [own[self.loss].value for own in scores],
            "std_error": [own[self.loss].se for own in scores],
            **{name: [own[name].value for own in scores] for name in beside if name in scores[0]},
            "difference": [gap.value for gap in gaps],
            "difference_std_error": [gap.se for gap in gaps],
            "verdict": list(self._verdicts),
        }

    @property
    def stats(self) -> dict[str, Any]:
        floor = self.noise_floor
        return {
            "n": round(self.scored.sums.n),
            "folds": self.scored.plans[0].count,
            "repeats": len(self.scored.plans),
            "loss": self.loss,
            "best": self.names[self._ranking[0]],
            "tied": self.tied,
            "noise_floor": np.nan if floor is None else floor.value,
        }

    def checks(self) -> list[Finding]:
        return [
            replace(finding, message=f"{name}: {finding.message}")
            for name, entry in zip(self.names, self.scored.entries, strict=True)
            for finding in findings(fact for one in entry for fact in one.facts)
        ]

    def _conclusion(self) -> str:
        if self._ranking[0] == len(self.fits) or BASELINE in self.tied:
            return "No fit clearly beats the baseline."
        if self.tied:
            return f"A tie: {len(self.tied)} fits cannot be told apart. Prefer the simplest."
        return f"The best is {self.names[self._ranking[0]]}."

    def summary(self) -> text.Summary:
        table = dict(self.columns())
        table["its std error"], table[""] = table.pop("difference_std_error"), table.pop("verdict")
        lines = [
            self._conclusion(),
            f"By {about_plans(self.scored.plans)}. Differences from the first row are paired.",
            about_rows(self.scored),
            *self.notes,
        ]
        if (floor := self.noise_floor) is not None:
            value, low, high = (text.number(x, 3) for x in (floor.value, floor.low, floor.high))
            size = f"at most {value}" if np.isnan(floor.se) else f"{value} ({low} to {high})"
            lines.append(f"Noise floor: an mse of {size}. {floor.method}")
        parts: list[text.Grid | text.Lines] = [
            text.Grid.of(table),
            text.Lines(lines),
            text.Lines([finding.line() for finding in self.checks()], "Checks found:"),
        ]
        return text.Summary(f"Held-out error in {self.scored.data.design.terms.response}", parts)
