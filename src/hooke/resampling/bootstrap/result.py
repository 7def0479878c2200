"""What a bootstrap found."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np

from hooke import text
from hooke.data.inputs import Table, as_frame
from hooke.data.source import Flavor
from hooke.errors import FitError, HookeError, check_choice, check_fraction, listing, suggestion
from hooke.inference.derive import Derived
from hooke.inference.estimate import Estimate
from hooke.inference.result import Finding, Result
from hooke.lazy import lazy
from hooke.numeric.arrays import Array, read_only
from hooke.resampling.bootstrap import intervals
from hooke.resampling.bootstrap.intervals import INTERVALS, Interval
from hooke.resampling.bootstrap.units import Influence

_FEW_UNITS, _FEW_IN_STRATUM = 20, 10  # resampling m units shrinks their variance by 1 / m
_MOST_SHOWN = 60


class Outcome(NamedTuple):
    """A batch of replicates, which are NaN where a resample gave no value."""

    values: Array  # (resamples, quantities)
    faults: Sequence[str] = ()  # the cause, for each resample that lacks some value
    errors: Array | None = None  # the values' standard errors, if those were asked for

    @classmethod
    def joined(cls, batches: Sequence["Outcome"]) -> "Outcome":
        errors = [batch.errors for batch in batches if batch.errors is not None]
        return cls(
            np.concatenate([batch.values for batch in batches]),
            [fault for batch in batches for fault in batch.faults],
            np.concatenate(errors) if errors else None,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment:
    """Quantities, and the means to resample them."""

    subject: str
    terms: Sequence[str]
    estimates: Array
    scheme: str
    about: str  # follows "2,000 resamples"
    usual_resamples: int
    run: Callable[[Any, bool], Outcome]  # from the keys, and whether errors are wanted
    influence: Callable[[], Influence] | None  # None for a tuned fit, which has no smooth influence
    errors: Callable[[], Array] | None = None  # of the estimates; None takes the replicates' spread
    units: float = math.inf  # how many independent things the data has
    strata: int = 1
    selects: bool = False  # a coefficient of zero means that its term was not chosen
    scalar: bool = False
    notes: Sequence[str] = ()
    flavor: Flavor = "polars"


class _Row(NamedTuple):
    bias: float
    se: float
    interval: Interval
    fell_back: bool  # to the percentile interval
    usable: int
    tied: float  # the share of replicates that equal the estimate


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Bootstrap(Result):
    """Replicates of one or more quantities, with their bias, standard errors and intervals."""

    experiment: Experiment
    outcome: Outcome
    keys: Any
    interval: str
    level: float
    seed: int
    _tables: dict[tuple[float, str], list[_Row]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        values = read_only(self.outcome.values)
        if np.count_nonzero(~np.isnan(values).all(axis=1)) < 2:
            raise FitError(f"The resamples all failed. {self._causes()}")
        self._rows(self.level, self.interval)

    def __getstate__(self) -> dict[str, Any]:
        """For another process: the replicates and what is known of them, without the data."""
        closures = {k: _left_behind for k, v in vars(self.experiment).items() if callable(v)}
        return vars(self) | {"experiment": replace(self.experiment, **cast(Any, closures))}

    @property
    def terms(self) -> list[str]:
        return list(self.experiment.terms)

    @property
    def estimates(self) -> Array:
        """Each quantity's value in the data itself."""
        return self.experiment.estimates

    @property
    def replicates(self) -> Array:
        """(resamples, terms), or (resamples,) for a single statistic. NaN is a failure."""
        values = self.outcome.values
        return values[:, 0] if self.experiment.scalar else values

    @property
    def estimate(self) -> Estimate:
        """The only quantity, with its interval."""
        if len(self.terms) > 1:
            raise HookeError(f"There are several estimates. Pick one, as in [{self.terms[-1]!r}].")
        return self[self.terms[0]]

    @property
    def flavor(self) -> Flavor:
        return self.experiment.flavor

    # Intervals

    @lazy
    def _influence(self) -> Influence | None:
        return None if self.experiment.influence is None else self.experiment.influence()

    @lazy
    def _errors(self) -> Array:
        """The replicates' own standard errors, from the same resamples."""
        known = self.outcome if self.outcome.errors is not None else None
        errors = (known or self.experiment.run(self.keys, True)).errors
        assert errors is not None
        return errors

    @lazy
    def _own_errors(self) -> Array | None:
        return None if self.experiment.errors is None else self.experiment.errors()

    def _row(self, index: int, level: float, kind: str) -> _Row:
        estimate, column = float(self.estimates[index]), self.outcome.values[:, index]
        ordered = np.sort(column[~np.isnan(column)])
        if len(ordered) < 2 or not math.isfinite(estimate):
            return _Row(math.nan, math.nan, Interval(math.nan, math.nan), False, len(ordered), 0.0)
        finite, bias, se = ordered[np.isfinite(ordered)], math.nan, math.nan
        if len(finite) > 1:
            gaps = finite - estimate
            scale = float(np.abs(gaps).max()) or 1.0  # so that no square overflows
            bias, se = float(gaps.mean()), float((gaps / scale).std(ddof=1)) * scale
        tie, found = intervals.rounding(estimate, se), None
        if kind == "percentile" or math.isnan(se):
            pass
        elif kind == "basic":
            found = intervals.basic(ordered, estimate, level)
        elif kind == "normal":
            found = intervals.normal(estimate, bias, se, level)
        elif kind == "studentized":
            errors = self._errors[:, index]
            own = se if self._own_errors is None else float(self._own_errors[index])
            found = intervals.studentized(column, errors, estimate, own, level)
        elif (influence := self._influence) is not None:
            skew = intervals.acceleration(influence.values[:, index], influence.weights, tie)
            found = intervals.bca(ordered, estimate, tie, skew, level)
        tied = float(np.mean((ordered >= estimate - tie) & (ordered <= estimate + tie)))
        fell_back = found is None and kind != "percentile"
        found = found or intervals.percentile(ordered, level)
        return _Row(bias, se, found, fell_back, len(ordered), tied)

    def _rows(self, level: float | None = None, interval: str | None = None) -> list[_Row]:
        level = self.level if level is None else check_fraction("level", level)
        kind = self.interval if interval is None else check_interval(interval)
        if (level, kind) not in self._tables:
            self._tables[level, kind] = [self._row(j, level, kind) for j in range(len(self.terms))]
        return self._tables[level, kind]

    def columns(self, level: float | None = None, interval: str | None = None) -> Table:
        rows, kind = self._rows(level, interval), check_interval(interval or self.interval)
        table: dict[str, Any] = {
            "term": self.terms,
            "estimate": self.estimates,
            "bias": np.array([row.bias for row in rows]),
            "std_error": np.array([row.se for row in rows]),
            "low": np.array([row.interval.low for row in rows]),
            "high": np.array([row.interval.high for row in rows]),
            "interval": ["percentile" if row.fell_back else kind for row in rows],
            "resamples": np.array([row.usable for row in rows]),
        }
        if not self.experiment.selects:
            return table
        chosen = np.count_nonzero(np.abs(self.outcome.values) > 0, axis=0)
        return table | {"chosen": chosen / np.maximum(table["resamples"], 1)}

    def table(self, *, level: float | None = None, interval: str | None = None) -> Any:
        """term, estimate, bias, std_error, low, high, interval and the resamples that gave a value.

        A fit that selects terms adds `chosen`, the share of resamples that kept each.
        """
        return as_frame(self.columns(level, interval), self.flavor)

    def __getitem__(self, term: str) -> Estimate:
        terms = self.terms
        if term not in terms:
            raise HookeError(f"There is no term {term!r}. {suggestion(str(term), terms)}")
        row, value = self._rows()[terms.index(term)], float(self.estimates[terms.index(term)])
        kind = INTERVALS["percentile" if row.fell_back else self.interval]
        method = f"Bootstrap {kind} interval from {row.usable:,} resamples"
        if row.usable < len(self.keys):
            method += f"; {len(self.keys) - row.usable:,} more gave no value"
        low, high, _ = row.interval
        return Estimate(term, value, row.se, low, high, level=self.level, method=method + ".")

    def derive(
        self, expression: str, *, level: float | None = None, interval: str | None = None
    ) -> Estimate:
        """A function of the terms, such as "a / b", worked out on every replicate.

        Backticks quote a term. A studentized bootstrap gives it a BCa interval.
        """
        derived = Derived.parse(expression, self.terms)
        used = list(derived.used.values())
        value = float(derived.at(self.estimates))
        if math.isnan(value):
            raise HookeError(f"{expression} has no value at the estimates.")
        kind = check_interval(interval or self.interval)
        if interval is not None and kind == "studentized":
            raise HookeError('A derived quantity has no studentized interval. Use "bca".')

        def influence() -> Influence:
            assert self._influence is not None
            values, weights = self._influence
            try:
                gradient = derived.linearized(self.estimates)[1]
            except HookeError:  # it has no slope there, and BCa gives way to percentiles
                gradient = np.zeros(len(self.terms))
            return Influence((values[:, used] @ gradient[used])[:, None], weights)

        experiment = replace(
            self.experiment,
            terms=[expression],
            estimates=np.array([value]),
            influence=self.experiment.influence and influence,
        )
        return Bootstrap(
            experiment=experiment,
            outcome=Outcome(np.array(derived.at(self.outcome.values))[:, None]),
            keys=self.keys,
            interval="bca" if kind == "studentized" else kind,
            level=self.level if level is None else check_fraction("level", level),
            seed=self.seed,
        ).estimate

    # Reporting

    @lazy
    def _n_failed(self) -> int:
        wanted = ~np.isnan(self.estimates)
        return int(np.isnan(self.outcome.values[:, wanted]).any(axis=1).sum())

    def _causes(self) -> str:
        causes = Counter(self.outcome.faults).most_common(3)
        told = [f"In {count:,}: {cause.rstrip('.')}." for cause, count in causes]
        return " ".join(told) or "The statistic is undefined in them."

    @property
    def stats(self) -> Mapping[str, Any]:
        return {
            "resamples": len(self.keys),
            "n_failed": self._n_failed,
            "scheme": self.experiment.scheme,
            "interval": self.interval,
            "level": self.level,
            "seed": self.seed,
            "notes": self._notes(),
        }

    def _where(self, flags: Any) -> str:
        return listing(term for term, flag in zip(self.terms, flags, strict=True) if flag)

    def _notes(self) -> list[str]:
        rows, experiment = self._rows(), self.experiment
        kind = INTERVALS[self.interval]
        notes = [f"{len(self.keys):,} resamples {experiment.about}; seed {self.seed}."]
        if not any(row.fell_back for row in rows):
            return [*notes, f"Intervals are {kind}.", *experiment.notes]
        where = self._where(row.fell_back for row in rows)
        fallback = f"The {kind} interval is undefined for {where}, so the percentile one is given."
        return [*notes, fallback, *experiment.notes]

    def checks(self) -> list[Finding]:
        rows, total, found = self._rows(), len(self.keys), []
        if self._n_failed:
            message = (
                f"{self._n_failed:,} of {total:,} resamples failed for some or all terms, and the "
                f"intervals rest on the others, so they may be too narrow. {self._causes()}"
            )
            found.append(Finding("failed_resamples", message))
        if (unbounded := np.isinf(self.estimates)).any():
            message = (
                f"The estimate of {self._where(unbounded)} is infinite, so it has no bootstrap "
                "interval. If a fit's outcomes are separated, use its own table, or firth=True."
            )
            found.append(Finding("infinite_estimate", message))
        if (infinite := np.isinf(self.outcome.values) & ~unbounded).any():
            message = (
                f"{infinite.any(axis=1).sum():,} of {total:,} resamples gave an infinite value for "
                f"{self._where(infinite.any(axis=0))}. The intervals count them; the bias and "
                "standard error describe only the finite ones."
            )
            found.append(Finding("infinite_replicates", message))
        if any(thin := [1 < r.usable < 1 / max(r.interval.tail, 1e-99) - 1.001 for r in rows]):
            message = (
                f"The interval of {self._where(thin)} ends at the most extreme replicate, so it is "
                "unreliable. Ask for more resamples."
            )
            found.append(Finding("few_resamples", message))
        if self.experiment.influence is not None and any(lumpy := [r.tied > 0.5 for r in rows]):
            message = (
                f"Most replicates of {self._where(lumpy)} equal the estimate, as happens with an "
                "extreme or with few distinct values. The interval may be far too narrow."
            )
            found.append(Finding("tied_replicates", message))
        units, strata = self.experiment.units, self.experiment.strata
        if units < max(_FEW_UNITS, _FEW_IN_STRATUM * strata) and self.interval != "studentized":
            within = f" in {strata:,} strata or samples" if strata > 1 else ""
            message = (
                f"The data has only {units:,.0f} independent units{within}, and with so few, "
                "bootstrap intervals tend to be too narrow."
            )
            found.append(Finding("small_sample", message))
        return found

    def summary(self) -> text.Summary:
        table, share = self.columns(), text.percent(self.level)
        header = ["", "estimate", "bias", "std error", f"{share} low", f"{share} high"]
        shown, notes = np.arange(len(self.terms)), self._notes()
        if "chosen" in table and len(shown) > _MOST_SHOWN:
            shown = np.sort(np.argsort(-table["chosen"], kind="stable")[:_MOST_SHOWN])
            notes.append(f"These are the {_MOST_SHOWN} terms chosen most often; .table() has all.")
        rows = []
        for j in shown:
            digits = text.digits_to_resolve(table["estimate"][j], table["std_error"][j])
            value, *ends = (text.number(table[k][j], digits) for k in ("estimate", "low", "high"))
            spread = text.number(table["bias"][j], 2), text.number(table["std_error"][j])
            rows.append([table["term"][j], value, *spread, *ends])
            rows[-1] += [f"{table['resamples'][j]:,}"] if self._n_failed else []
            rows[-1] += [f"{table['chosen'][j]:.0%}"] if "chosen" in table else []
        header += ["resamples"] * bool(self._n_failed) + ["chosen"] * ("chosen" in table)
        found = text.Lines([finding.line() for finding in self.checks()], "Checks found:")
        title = f"Bootstrap of {self.experiment.subject}"
        return text.Summary(title, [text.Grid(header, rows), text.Lines(notes), found])


def _left_behind(*_: Any) -> Any:
    raise HookeError("This copy has no data. Ask hk.bootstrap itself for this kind of interval.")


def check_interval(interval: object) -> str:
    spelt = interval.lower() if isinstance(interval, str) else interval
    return check_choice("interval", spelt, INTERVALS)
