"""A fit that chose something from the data, and the table of what it chose among."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.data.source import Flavor
from hooke.errors import FitError, HookeError, check_choice, check_count, suggestion
from hooke.formula.design import Rows
from hooke.formula.model_data import ModelData
from hooke.inference.derive import Derived
from hooke.inference.estimate import TABLE_COLUMNS, Estimate
from hooke.inference.fit import Columns, Fit
from hooke.inference.folds import FoldOption, Folds, check_folds, plan_folds
from hooke.inference.recipe import Recipe
from hooke.inference.result import Result
from hooke.numeric.arrays import Array, read_only
from hooke.numeric.random import check_seed

RULES = ("best", "one-se")
NO_ERRORS = (
    "Standard errors and p-values that ignore the choosing or shrinking would mislead, so none are "
    "shown. hk.bootstrap(fit) repeats it on each resample."
)


def pooled(losses: Array, weights: Array) -> tuple[Array, Array]:
    """Each candidate's held-out error and its standard error, from the spread between folds.

    losses: (folds, candidates), the summed loss of each fold's held-out rows.
    weights: (folds,), those rows' total weight.
    """
    losses, weights = losses[weights > 0], weights[weights > 0]
    with np.errstate(all="ignore"):
        mean = losses.sum(axis=0) / weights.sum()
        unit = np.where(mean != 0, np.abs(mean), 1.0)
        variance = weights @ ((losses / weights[:, None] - mean) / unit) ** 2 / weights.sum()
        return mean, unit * np.sqrt(variance / (len(weights) - 1))


@dataclass(frozen=True)
class RowLosses:
    """Each candidate's losses when rows are left out one at a time. Summaries add."""

    n: float
    weight: float
    total: Array
    norm: Array  # the root of the weighted sum of squares, which itself might overflow

    @classmethod
    def of(cls, losses: Array, weights: Array | None, counts: Array | None) -> "RowLosses":
        """From (candidates, rows)."""
        size = losses.shape[1]
        weights = np.ones(size) if weights is None else weights
        total = np.dot(losses, weights)
        shares = losses * (1 / total.clip(min=1e-300))[:, None]
        norm = total * np.sqrt(np.dot(np.square(shares, out=shares), weights))
        return cls(size if counts is None else counts.sum(), weights.sum(), total, norm)

    def __add__(self, other: "RowLosses") -> "RowLosses":
        sums = self.n + other.n, self.weight + other.weight, self.total + other.total
        return RowLosses(*sums, np.hypot(self.norm, other.norm))

    def pooled(self) -> tuple[Array, Array]:
        mean = self.total / self.weight
        spread = ((self.norm / self.total.clip(min=1e-300)) ** 2 * self.weight - 1).clip(min=0.0)
        return mean, mean * np.sqrt(spread / max(self.n - 1, 1))


def choose(held_out: Array, se: Array, rule: str) -> int:
    """The index that `rule` picks among candidates listed from the simplest; NaN never wins.

    "best" has the least error. "one-se" is the simplest within a standard error of that.
    """
    usable = np.isfinite(held_out)
    if not usable.any():
        raise FitError("No candidate could be fitted to every fold. Use more rows or fewer terms.")
    best = int(np.argmin(np.where(usable, held_out, np.inf)))
    allowed = se[best] if rule == "one-se" and np.isfinite(se[best]) else 0.0
    return int(np.argmax(held_out <= held_out[best] + allowed + 1e-12 * abs(held_out[best])))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Candidates(Result):
    """What was tried. An error that was not measured is NaN."""

    name: str  # what varies, such as "degree"
    values: Array
    training: Array
    held_out: Array
    held_out_se: Array
    chosen: int  # an index
    loss: str = "mse"  # or "log_loss", "deviance"
    method: str = ""  # such as "10-fold cross-validation and the one-standard-error rule"
    extras: Mapping[str, Array] = field(default_factory=dict)  # further columns, such as "bic"
    labels: Sequence[str] = ()  # each candidate's terms
    log_scale: bool = False  # whether a plot should space `values` by their logarithms
    frames: str = "polars"

    @property
    def flavor(self) -> Flavor:
        return "pandas" if self.frames == "pandas" else "polars"

    def columns(self) -> Table:
        return {
            self.name: self.values,
            f"training_{self.loss}": self.training,
            **self.extras,
            f"held_out_{self.loss}": self.held_out,
            "std_error": self.held_out_se,
            "chosen": np.arange(len(self.values)) == self.chosen,
            **({"terms": list(self.labels)} if self.labels else {}),
        }

    def grid(self, most: int | None = 12) -> text.Grid:
        """For print: about `most` evenly spaced rows, with the chosen and the best among them."""
        size = len(self.values)
        shown = set(np.linspace(0, size - 1, min(most or size, size)).round().astype(int).tolist())
        shown |= {self.chosen, int(np.argmin(np.nan_to_num(self.held_out, nan=np.inf)))}
        rows = sorted(shown)
        table = {
            name: [np.asarray(values[row]).item() for row in rows]
            for name, values in self.columns().items()
            if name == "terms" or (name != "chosen" and not np.isnan(values).all())
        }
        marks = ["<- chosen" if row == self.chosen else "" for row in rows]
        labels = {"terms": table.pop("terms")} if self.labels else {}
        return text.Grid.of(labels | table | {"": marks}, labels=len(labels))

    def about(self) -> list[str]:
        subject = f"The {self.name}" if self.name[1:] else self.name
        return [f"{subject} was chosen by {self.method}."] if self.method else []

    def summary(self) -> text.Summary:
        return text.Summary("Candidates", [self.grid(None), text.Lines(self.about())])


def check_candidates(option: str, values: Any, least: int, most: int) -> tuple[int, ...]:
    """One whole number or several, in order."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    given = islice(values, most + 2) if several else [values]
    checked = {check_count(option, value, least, most) for value in given}
    if not checked:
        raise HookeError(f"{option} is empty. Give a whole number, or several to choose among.")
    return tuple(sorted(checked))


def method_of(folds_about: str, rule: str) -> str:
    """`Candidates.method` for a choice by held-out error."""
    return folds_about + (", with the one-standard-error rule" if rule == "one-se" else "")


@dataclass(frozen=True, kw_only=True)
class TunedRecipe(Recipe):
    """A subclass may give these fields other defaults."""

    tuned: ClassVar[bool] = True

    folds: FoldOption = 10
    rule: str = "best"
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("rule", self.rule, RULES)
        vars(self).update(folds=check_folds(self.folds), seed=check_seed(self.seed))

    def plan(self, data: ModelData, stratify: bool = False) -> Folds:
        """The folds for a model that leaves rows out in closed form, but not whole clusters."""
        folds = 10 if self.folds == "loo" and self.weighting.cluster else self.folds
        return plan_folds(data, folds, seed=self.seed, stratify=stratify)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TunedFit(Fit):
    candidates: Candidates

    def __post_init__(self) -> None:
        if self.attached is not None:
            vars(self.candidates)["frames"] = self.flavor

    def columns(self) -> Table:
        return self.candidates.columns()

    def predict_interval(
        self, new: Any = None, *, kind: str | None = None, level: float | None = None
    ) -> Any:
        raise HookeError(
            "An interval that ignores the choosing or shrinking would be too narrow. "
            "hk.bootstrap(fit, at=new) repeats it on each resample."
        )

    def rows(self) -> Any:
        """Each row used: its number in the data (from 1), fitted value and residual."""
        if len(self.design.response_levels or ()) > 2:
            raise HookeError("Classes have no residuals. Use .predict() or .probabilities().")

        def work(rows: Rows) -> Columns:
            fitted = self.predict_rows(rows)
            known = {"row": rows.block.numbers + 1, "observed": rows.y}
            return known | {"fitted": fitted, "residual": rows.y - fitted}

        return self.frame_of_rows(self.data.map(work))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TunedCoefFit(TunedFit):
    """Its coefficients have no standard errors, intervals or p-values: those are NaN."""

    coef: Array  # in the user's units; zero for a term that was left out

    def __post_init__(self) -> None:
        super().__post_init__()
        read_only(self.coef)

    @property
    @abstractmethod
    def terms(self) -> list[str]: ...

    @property
    def se(self) -> Array:
        return np.full(len(self.coef), np.nan)

    @property
    def cov(self) -> Array:
        return np.broadcast_to(np.nan, (len(self.coef),) * 2)

    def columns(self) -> Table:
        blanks = dict.fromkeys(TABLE_COLUMNS[2:], self.se)
        return {"term": self.terms, "estimate": self.coef} | blanks

    def _estimate(self, name: str, value: Any) -> Estimate:
        return Estimate(name, float(value), math.nan, math.nan, math.nan, method=NO_ERRORS)

    def __getitem__(self, term: str) -> Estimate:
        terms = self.terms
        if term not in terms:
            raise HookeError(f"The fit has no term {term!r}. {suggestion(str(term), terms)}")
        return self._estimate(term, self.coef[terms.index(term)])

    def derive(self, expression: str) -> Estimate:
        """A function of the coefficients. For an interval, use hk.bootstrap(fit).derive."""
        return self._estimate(expression, Derived.parse(expression, self.terms).at(self.coef))

    def estimates_grid(self, digits: int = 4) -> text.Grid:
        """The coefficients that are not zero."""
        pairs = zip(self.terms, self.coef, strict=True)
        rows = [[term, text.number(value, digits)] for term, value in pairs if value != 0]
        return text.Grid(["", "estimate"], rows)
