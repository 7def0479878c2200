"""One pass that pools held-out losses, with what their standard errors need."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hooke.data.groups import GroupSums
from hooke.errors import HookeError
from hooke.formula.design import Design, Rows, is_pair
from hooke.formula.model_data import ModelData
from hooke.formula.screening import refuse_rows
from hooke.inference.estimate import critical_value
from hooke.inference.fit import Fit
from hooke.inference.folds import Folds, source_rows
from hooke.inference.scores import auc, log_losses, misses
from hooke.lazy import lazy
from hooke.models.glm.families import Family
from hooke.numeric.arrays import Array, Indices, read_only
from hooke.numeric.matrix import sums_by_code
from hooke.resampling.validation.baseline import has_classes, score_weights
from hooke.resampling.validation.refits import HeldOut

_KEPT_CELLS = 2_000_000  # more predictions than this take another pass, if they are asked for
_EXACTLY_RANKED = 1_000_000  # beyond, the AUC ranks log-odds rounded to the step below
_LOG_ODDS_STEP = 2.0**-14
_MOST_LISTED_FOLDS = 1_000
_WEIGHT, _Y, _Y_SQUARED, _LOSSES = range(4)  # the places of a row's terms

# For each thing scored, its held-out predictions under each plan.
Entries = Sequence[Sequence[HeldOut]]


def family_of(fit: Fit) -> Family | None:
    family = getattr(fit, "family", None)
    return family if isinstance(family, Family) else None


@dataclass(frozen=True)
class Yardstick:
    """The losses that suit a response."""

    names: tuple[str, ...]
    family: Family | None = None  # whose deviance is among them

    @classmethod
    def of(cls, data: ModelData, fits: Sequence[Fit]) -> "Yardstick":
        design = data.design
        if has_classes(design):
            return cls(("error_rate",))
        families = [family_of(fit) for fit in fits]
        kinds = {family and family.kind.response for family in families}
        if kinds in ({"count"}, {"positive"}) and (family := families[0]) is not None:
            alpha = family.alpha if len(fits) == 1 else 0.0
            return cls(("mse", "mae", "deviance"), replace(family, link_name="log", alpha=alpha))
        if "share" in kinds or _is_binary(data):
            return cls(("mse", "mae", "log_loss", "error_rate", "certain_misses"))
        return cls(("mse", "mae"))

    @property
    def is_binary(self) -> bool:
        return "log_loss" in self.names

    @property
    def has_classes(self) -> bool:
        return self.names == ("error_rate",)

    @property
    def usual(self) -> str:
        return next(n for n in ("log_loss", "deviance", "mse", "error_rate") if n in self.names)

    def losses(self, y: Array, predicted: Array, unit: float) -> list[Any]:
        """Each loss in each row. Errors are in `unit`s, so that their fourth powers stay finite."""
        if self.has_classes:
            return [y != predicted]
        errors = (y - predicted) / unit
        losses = [errors**2, np.abs(errors)]
        if self.family is not None:
            losses.append(self.family.working(y, np.log(predicted.clip(min=1e-300))).deviance)
        if self.is_binary:
            certain = ((predicted <= 0) & (y > 0)) | ((predicted >= 1) & (y < 1))
            losses += [log_losses(y, predicted), misses(y, predicted), certain]
        return losses


def _is_binary(data: ModelData) -> bool:
    def others(rows: Rows) -> int:
        return int(np.count_nonzero((rows.y != 0) & (rows.y != 1)))

    response = data.design.terms.response
    if data.design.response_levels is not None or (response is not None and is_pair(response)):
        return True
    return not (data.sample is not None and others(data.sample)) and not data.reduce(others)


class _Sums(NamedTuple):
    """Summaries of blocks add."""

    n: float  # observations held out at least once
    terms: Array
    products: Array | None  # of the terms, if rows are independent
    groups: GroupSums | None  # of the terms, if they are not
    by_fold: Array | None  # (plans, terms, folds)
    ranked: tuple[GroupSums, ...]  # for each entry and plan, events and others by prediction
    rows: list[tuple[Indices, Array]]


class Score(NamedTuple):
    value: float
    se: float


class Scored:
    """Held-out predictions of several entries, on the same rows and folds."""

    def __init__(
        self, data: ModelData, plans: Sequence[Folds], entries: Entries, yardstick: Yardstick
    ) -> None:
        self.data, self.plans, self.yardstick = plans[0].over(data), plans, yardstick
        self.entries = entries
        some = data.sample or self.data.reduce(lambda rows: rows, lambda first, _: first)
        self._centre, self._unit = float(some.y.mean()), float(np.ptp(some.y)) or 1.0
        self._keeps_rows = data.tally.n_rows * len(entries) <= _KEPT_CELLS
        self._width = _LOSSES + len(entries) * len(yardstick.names)
        self.sums = self.data.reduce(self._summarizer(), width=self._width)

    def _summarizer(self) -> Callable[[Rows], _Sums]:
        design, plans, entries, yardstick = (
            self.data.design,
            self.plans,
            self.entries,
            self.yardstick,
        )
        centre, unit, keeps_rows, width = self._centre, self._unit, self._keeps_rows, self._width
        exact = self.data.tally.n_rows <= _EXACTLY_RANKED

        def work(rows: Rows) -> _Sums:
            weights, centred = score_weights(rows, design), (rows.y - centre) / unit
            terms, by_fold, ranked, kept = np.zeros((width, rows.size)), [], [], []
            for repeat, plan in enumerate(plans):
                parts = plan.of(rows)
                held = parts < plan.count
                predicted = _predictions(rows, design, [e[repeat] for e in entries], parts, held)
                losses = [one for p in predicted for one in yardstick.losses(rows.y, p, unit)]
                own = np.array([held, centred, centred**2, *losses]) * (weights * held)
                terms += own
                if plan.count <= _MOST_LISTED_FOLDS:
                    by_fold.append(sums_by_code(parts, plan.parts, own)[:, : plan.count])
                if yardstick.is_binary:
                    ranked += [_ranked(rows.y, p, own[_WEIGHT], exact) for p in predicted]
                if keeps_rows and not repeat:
                    kept.append(_row_table(rows, predicted, parts, held, weights))
            counts = np.ones(rows.size) if rows.counts is None else rows.counts
            products = groups = None
            if (keys := _dependent_units(plans[0], rows, parts)) is None:
                rooted = terms / np.sqrt(counts)
                products = np.dot(rooted, rooted.T)
            else:
                groups = _grouped(keys, terms)
            n, listed = float(counts @ (terms[_WEIGHT] > 0)), np.array(by_fold) if by_fold else None
            return _Sums(n, terms.sum(axis=1), products, groups, listed, tuple(ranked), kept)

        return work

    # Scores

    @lazy
    def _spread(self) -> tuple[Array, float]:
        """The terms' products over independent units, and how many of those there are."""
        if self.sums.groups is None:
            assert self.sums.products is not None
            return self.sums.products, self.sums.n
        sums = self.sums.groups.merged()[1]
        return sums.T @ sums, int(np.count_nonzero(sums[:, _WEIGHT]))

    @property
    def df(self) -> float:
        return self._spread[1] - 1

    def _score(self, value: float, gradient: dict[int, float], unit: float = 1.0) -> Score:
        """By the delta method, for a function of the terms' sums that scaling leaves alone."""
        products, units = self._spread
        at, slopes = list(gradient), np.array(list(gradient.values()))
        variance = max(float(slopes @ products[np.ix_(at, at)] @ slopes), 0.0)
        se = math.sqrt(variance * units / (units - 1)) if units > 1 else math.nan
        return Score(float(value * unit), se * unit)

    def _place(self, entry: int, loss: str) -> int:
        names = self.yardstick.names
        return _LOSSES + entry * len(names) + names.index(loss)

    def _unit_of(self, loss: str) -> float:
        return {"mse": self._unit**2, "mae": self._unit}.get(loss, 1.0)

    def loss(self, entry: int, loss: str, less: int | None = None) -> Score:
        """An entry's mean loss, or its paired difference from another's."""
        if entry == less:
            return Score(0.0, math.nan)
        terms, weight = self.sums.terms, self.sums.terms[_WEIGHT]
        slopes = {self._place(entry, loss): 1 / weight}
        if less is not None:
            slopes[self._place(less, loss)] = -1 / weight
        value = sum(terms[place] * slope for place, slope in slopes.items())
        return self._score(value, slopes | {_WEIGHT: -value / weight}, self._unit_of(loss))

    def sign(self, entry: int, other: int, loss: str, level: float, comparisons: int) -> int:
        """1 if an entry's loss is clearly above the other's, -1 if clearly below, else 0."""
        gap = self.loss(entry, loss, other)
        margin = critical_value(1 - (1 - level) / comparisons, self.df) * gap.se
        floor = (1e-28 if loss == "mse" else 1e-14) * self._unit_of(loss)
        rounding = 1e-7 * self.loss(other, loss).value + floor
        return int(np.sign(gap.value)) if abs(gap.value) > margin + rounding else 0

    def _r2(self, entry: int) -> Score:
        place = self._place(entry, "mse")
        weight, y, squares, rss = self.sums.terms[[_WEIGHT, _Y, _Y_SQUARED, place]]
        mean, tss = y / weight, squares - y * y / weight
        if not tss > 1e-14 * squares:
            return Score(math.nan, math.nan)
        slope = rss / tss**2
        slopes = {_WEIGHT: mean**2 * slope, _Y: -2 * mean * slope, _Y_SQUARED: slope}
        return self._score(1 - rss / tss, slopes | {place: -1 / tss})

    def _auc(self, entry: int) -> Score:
        ranked = self.sums.ranked[entry :: len(self.entries)]
        area, spread = np.mean([auc(*sums.merged()[1].T) for sums in ranked], axis=0).tolist()
        if self.sums.products is None:
            return Score(area, math.nan)
        weight = self.sums.terms[_WEIGHT]
        effective = weight**2 / self.sums.products[_WEIGHT, _WEIGHT]
        return Score(area, math.sqrt(spread / effective))

    def scores(self, entry: int) -> dict[str, Score]:
        """In the order of `hk.score`."""
        found = {name: self.loss(entry, name) for name in self.yardstick.names}
        if "mse" in found:
            rmse = found["mse"].value ** 0.5
            found["rmse"] = Score(rmse, found["mse"].se / (2 * rmse) if rmse else 0.0)
            found["r2"] = self._r2(entry)
        if self.yardstick.is_binary:
            found["auc"] = self._auc(entry)
        order = ("mse", "rmse", "mae", "r2", "deviance", "log_loss", "auc", "error_rate")
        return {name: found[name] for name in order if name in found}

    def is_overconfident(self, entry: int) -> bool:
        """Whether it gave no chance at all to something that happened."""
        return self.yardstick.is_binary and self.loss(entry, "certain_misses").value > 0

    def fold_errors(self, entry: int, loss: str) -> Array:
        if (sums := self.sums.by_fold) is None:
            return np.empty(0)
        means = sums[:, self._place(entry, loss)] / sums[:, _WEIGHT]
        return read_only(means.ravel() * self._unit_of(loss))

    # Rows

    @lazy
    def _table(self) -> Array:
        design, plan, held_outs = self.data.design, self.plans[0], [e[0] for e in self.entries]

        def work(rows: Rows) -> tuple[Indices, Array]:
            parts = plan.of(rows)
            predicted = _predictions(rows, design, held_outs, parts, held := parts < plan.count)
            return _row_table(rows, predicted, parts, held, score_weights(rows, design))

        table = np.full((3 + len(held_outs), source_rows(self.data)), np.nan)
        for numbers, values in self.sums.rows or self.data.map(work):
            table[:, numbers] = values
        return read_only(table)

    def by_row(self, what: str | int) -> Array:
        """For each row of the source: "observed", "weights", "fold" or an entry's prediction."""
        named = ("observed", "weights", "fold")
        return np.asarray(self._table[named.index(what) if isinstance(what, str) else 3 + what])


def _predictions(
    rows: Rows, design: Design, held_outs: Sequence[HeldOut], parts: Indices, held: Any
) -> list[Array]:
    """Rows that are not held out get their own response, which costs no loss."""
    encoded, found = {None: rows, design: rows}, []
    for one in held_outs:
        if one.design not in encoded and one.design is not None:
            encoded[one.design] = one.design.encode(rows.block)
        predicted = np.where(held, one.predict(encoded[one.design], parts), rows.y)
        rule = "A held-out prediction must be a finite number"
        refuse_rows(~(np.abs(predicted) < 1e150), rows.block, predicted, rule)
        found.append(predicted)
    return found


def _row_table(
    rows: Rows, predicted: Sequence[Array], parts: Indices, held: Any, weights: Array
) -> tuple[Indices, Array]:
    return rows.block.numbers[held], np.array([rows.y, weights, parts + 1, *predicted])[:, held]


def _dependent_units(plan: Folds, rows: Rows, parts: Indices) -> Any:
    """A key for each row, if rows with one key may depend on each other."""
    if plan.keys.groups is not None:
        return plan.keys.of(rows.block)
    return parts if plan.keys.order is not None and plan.count > 2 else None


def _grouped(keys: Any, terms: Array) -> GroupSums:
    distinct, codes = np.unique_inverse(keys)
    return GroupSums([(distinct, sums_by_code(codes, len(distinct), terms).T)])


def _ranked(y: Array, chance: Array, weights: Array, exact: bool) -> GroupSums:
    if not exact:
        chance = chance.clip(1e-15, 1 - 1e-15)
        chance = np.round(np.log(chance / (1 - chance)) / _LOG_ODDS_STEP)
    return _grouped(chance, np.array([weights * y, weights * (1 - y)]))


def check_predicts(fit: object, verb: str) -> Fit:
    if not isinstance(fit, Fit):
        raise HookeError(
            f'{verb} takes single fits, such as hk.lm("y ~ x", data), not a {type(fit).__name__}. '
            "From fits by group, pick one, or put the group in the formula."
        )
    if fit.design.terms.response is None or fit.recipe.function == "mle":
        raise HookeError(
            f"{verb} scores predictions of a response, and hk.{fit.recipe.function} makes none. "
            'Rank such fits by .stats["aic"].'
        )
    return fit
