"""Sampling distributions of estimates: bias, variance, efficiency and coverage."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.errors import HookeError, listing
from hooke.formula.evaluate import numbers
from hooke.formula.grammar import parse_expression
from hooke.formula.tree import names_in
from hooke.inference.estimate import Estimate, critical_value
from hooke.inference.fit import Fit
from hooke.inference.result import Finding, Result
from hooke.inference.significance import TestResult
from hooke.lazy import lazy
from hooke.models.likelihood.information import cramer_rao
from hooke.models.likelihood.mle import mle
from hooke.models.likelihood.stated import Stated
from hooke.numeric.arrays import Array, read_only
from hooke.resampling.batches import watched
from hooke.resampling.drawing import ALONG_ROWS, Sampler, named_statistic
from hooke.resampling.functions import as_values
from hooke.resampling.study.estimators import MISHAPS, as_function, failures

_FEATURES = {"mean": "mean", "median": "median", "variance": "var", "sd": "std"}  # to SciPy's
_MOST_ESTIMATES = 10**7
_SURE = 3.0  # Monte Carlo errors


@dataclass(frozen=True, repr=False, eq=False)
class Study(Result):
    """`estimates` maps each row of the table to its sampling distribution, and `truths` to its aim.

    `intervals` has the (runs, 2) ends, for the rows that gave any.
    """

    about: str
    n: int
    estimates: Mapping[str, Array]
    intervals: Mapping[str, Array]
    truths: Mapping[str, float]
    targets: Mapping[str, str]  # the name of what each row estimates
    cramer_rao: float  # NaN if there is no bound
    findings: Sequence[Finding]

    @property
    def runs(self) -> int:
        return len(next(iter(self.estimates.values())))

    @property
    def stats(self) -> Mapping[str, Any]:
        return {"n": self.n, "runs": self.runs, "cramer_rao": self.cramer_rao}

    def checks(self) -> list[Finding]:
        return list(self.findings)

    def _row(self, name: str) -> dict[str, Any]:
        usable, truth = np.isfinite(self.estimates[name]), self.truths[name]
        errors = self.estimates[name][usable] - truth
        runs, variance = len(errors), float(errors.var(ddof=1))
        coverage = width = math.nan
        if name in self.intervals:
            low, high = self.intervals[name][usable].T
            coverage = float(np.mean((low <= truth) & (truth <= high)))
            width = float(np.nanmedian(high - low))
        return {
            "estimator": name,
            "truth": truth,
            "mean": truth + errors.mean(),
            "bias": errors.mean(),
            "bias_error": math.sqrt(variance / runs),
            "variance": variance,
            "mse": np.mean(errors**2),
            "mse_error": np.std(errors**2, ddof=1) / math.sqrt(runs),
            "coverage": coverage,
            "coverage_error": math.sqrt(coverage * (1 - coverage) / runs),
            "width": width,
            "failed": self.runs - runs,
        }

    @lazy
    def _table(self) -> Table:
        rows = [self._row(name) for name in self.estimates]
        table: dict[str, Any] = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        aims, mse = np.array(list(self.targets.values())), table["mse"]
        best = np.array([mse[aims == aim].min() for aim in aims])
        efficiency = np.divide(best, mse, out=np.ones(len(mse)), where=mse > 0)
        return table | {"estimator": list(self.estimates), "relative_efficiency": efficiency}

    def columns(self) -> Table:
        return self._table

    def summary(self) -> text.Summary:
        table = self._table
        shown = {k: table[k] for k in ("estimator", "truth", "mean", "bias", "variance", "mse")}
        if len(self.estimates) > len(set(self.targets.values())):
            shown["efficiency"] = [f"{value:.3f}" for value in table["relative_efficiency"]]
        if self.intervals:
            shown["coverage"] = ["" if math.isnan(c) else f"{c:.1%}" for c in table["coverage"]]
        rounding = 1e-12 * np.abs(table["truth"])
        sure = np.abs(table["bias"]) > _SURE * table["bias_error"] + rounding
        biased = [name for name, is_biased in zip(self.estimates, sure, strict=True) if is_biased]
        lines = [
            f"Biased beyond Monte Carlo error: {', '.join(biased)}."
            if biased
            else "No bias stands out from Monte Carlo error."
        ]
        if "efficiency" in shown:
            lines.append("Efficiency is the best estimator's mean squared error over this one's.")
        if not math.isnan(self.cramer_rao):
            lines.append(
                f"No unbiased estimator has a variance below {text.number(self.cramer_rao)} "
                "(the Cramér-Rao bound)."
            )
        if self.intervals:
            lines.append(
                "Coverage is the share of intervals that held the truth, with a Monte Carlo error "
                f"of up to {np.nanmax(table['coverage_error']):.1%}."
            )
        found = text.Lines([finding.line() for finding in self.findings], "Checks found:")
        title = f"{self.runs:,} samples of {self.n:,} from {self.about}"
        return text.Summary(title, [text.Grid.of(shown), text.Lines(lines), found])


def _quantity(written: str, frozen: Any, parameters: Mapping[str, float]) -> float:
    node = parse_expression(written)
    wanted = [name for name in names_in(node) if name in _FEATURES and name not in parameters]
    values: dict[str, Any] = dict.fromkeys(_FEATURES) | dict(parameters)
    values |= {name: getattr(frozen, _FEATURES[name])() for name in wanted}
    with np.errstate(all="ignore"):
        return float(numbers(node, values))


def _true_value(written: str, truth: Stated | None, population: Array | None) -> float:
    if population is not None:
        features = {name: ALONG_ROWS[name](population) for name in ("mean", "median", "min", "max")}
        features |= {"variance": population.var(), "sd": population.std()}
        return _quantity(written, None, features)
    if truth is None:
        raise HookeError("The truth is a function, so give the true value, as in target=2.5.")
    names = truth.family.names if truth.family else []
    return _quantity(written, truth.frozen, dict(zip(names, truth.theta, strict=True)))


def _usual_target(estimators: Mapping[str, Any]) -> str:
    spellings = {spelling: feature for feature, spelling in _FEATURES.items()}
    names = (e if isinstance(e, str) else getattr(e, "__name__", "") for e in estimators.values())
    first, *others = (spellings.get(name, name) for name in names)
    if first in _FEATURES:
        named = {first, *others} & _FEATURES.keys()
        if len(named) == 1 or named == {"mean", "median"}:
            return first
        raise HookeError(
            f"A study has one target, and these estimate different things: "
            f"{listing(sorted(named))}. Study each alone, or give target=."
        )
    raise HookeError(
        'Say what is estimated: target=2.5, target="mean", or for fits target={"x": 2.5}.'
    )


def _maximum_likelihood(truth: Stated | None, target: Any, level: float) -> Callable[[Any], Any]:
    family = truth.family if truth else None
    if truth is None or family is None or isinstance(target, Real):
        raise HookeError(
            '"mle" needs a named distribution as the truth, and a named target such as "rate". '
            "Else give a function that calls hk.mle."
        )
    fixed = {"trials": truth.theta[-1]} if "trials" in family.names else {}

    def estimate(x: Any) -> Any:
        fit = mle(family.name, x, fixed=fixed, level=level)
        if not isinstance(target, str) or set(names_in(parse_expression(target))) <= set(fit.terms):
            return fit
        return _quantity(target, fit.distribution, fit.parameters)

    return estimate


def _read(answer: Any, term: str, level: float) -> tuple[float, float, float]:
    """An estimate and its interval, from whatever an estimator gave."""
    if isinstance(answer, Fit):
        terms = getattr(answer, "terms", [])
        if not terms or (not term and len(terms) > 1):
            raise HookeError('For a fit, give true values by term, as in target={"x": 2.5}.')
        if (term := term or terms[0]) in terms:
            row = answer.columns(level) if hasattr(answer, "se") else answer.columns()  # type: ignore[call-arg]
            answer = Estimate.from_row(row, terms.index(term), level)
        else:
            answer = answer.derive(term, level=level)  # type: ignore[attr-defined]
    elif isinstance(answer, Mapping):
        if term not in answer:
            raise HookeError(f"An estimator gave a dict with no {term!r}. Match it to target=.")
        answer = answer[term]
    if isinstance(answer, TestResult):
        answer = answer.estimate
    elif isinstance(answer, Result) and not isinstance(answer, Estimate):
        row = answer.columns()
        if len(row.get("estimate", ())) == 1:
            answer = [row[name][0] for name in ("estimate", "low", "high")]
    if isinstance(answer, Estimate):
        return answer.value, answer.low, answer.high
    values = as_values(answer)
    if len(values) not in (1, 3):
        raise HookeError("An estimator gives a number, or (estimate, low, high).")
    return (*values, math.nan, math.nan)[:3]  # type: ignore[return-value]


def _of_named(name: str, x: Array, level: float) -> Array:
    """(data sets, 3). The mean has Student's interval."""
    found = np.full((len(x), 3), np.nan)
    if x.shape[1] > 1 or name not in ("variance", "sd"):
        found[:, 0] = ALONG_ROWS[name](x, axis=1)
    if name == "mean" and (n := x.shape[1]) > 1:
        margin = critical_value(level, n - 1) * x.std(axis=1, ddof=1) / math.sqrt(n)
        found[:, 1], found[:, 2] = found[:, 0] - margin, found[:, 0] + margin
    return found


def _aims(target: Any, truth: Stated | None, population: Array | None) -> dict[str, float]:
    aims = target
    if isinstance(target, str):
        aims = {target: _true_value(target, truth, population)}
    elif not isinstance(target, Mapping):
        aims = {"": target}
    if not aims or not all(isinstance(v, Real) and math.isfinite(v) for v in aims.values()):
        raise HookeError(f"The target must be a finite number, and {target!r:.60} is not.")
    return {str(term): float(value) for term, value in aims.items()}


def study_estimates(
    sampler: Sampler,
    population: Array | None,
    estimators: Mapping[str, Any],
    target: Any,
    runs: int,
    level: float,
    key: np.uint64,
) -> Study:
    truth, target = sampler.distribution, _usual_target(estimators) if target is None else target
    aims = _aims(target, truth, population)
    if runs * len(aims) * len(estimators) > _MOST_ESTIMATES:
        raise HookeError(f"A study keeps up to {_MOST_ESTIMATES:,} estimates. Lower runs=.")
    functions: dict[int, Callable[[Any], Any]] = {}
    named: dict[int, str] = {}
    for at, one in enumerate(estimators.values()):
        if not isinstance(one, str) or "~" in one:
            functions[at] = as_function(one)
        elif one == "mle":
            functions[at] = _maximum_likelihood(truth, target, level)
        else:
            named_statistic(one, ("mle",))
            named[at] = one

    def work(sets: Any) -> tuple[Array, dict[int, str]]:
        """(data sets, estimators, aims, 3), and why each estimator last failed."""
        reasons, groups = {}, []
        for group in [sets] if isinstance(sets, np.ndarray) else ([one] for one in sets):
            found = np.full((len(group), len(estimators), len(aims), 3), np.nan)
            for at, name in named.items():
                if (values := as_values(group[0] if len(group) == 1 else group)).size:
                    found[:, at] = _of_named(name, values.reshape(len(group), -1), level)[:, None]
            for at, function in functions.items():
                for run, data in enumerate(group):
                    try:
                        answer = function(data)
                        found[run, at] = [_read(answer, term, level) for term in aims]
                    except MISHAPS as error:
                        reasons[at] = str(error)
            groups.append(found)
        return np.concatenate(groups), reasons

    outcomes = sampler.batches(np.errstate(all="ignore")(work), runs, key, not functions)
    batches = watched("Simulating", runs, outcomes, lambda batch: len(batch[0]))
    found = read_only(np.concatenate([batch[0] for batch in batches]))
    reasons = {at: reason for batch in batches for at, reason in batch[1].items()}
    rows = {
        (f"{name}: {term}" if len(aims) > 1 else name): (at, term, found[:, at, place])
        for place, term in enumerate(aims)
        for at, name in enumerate(estimators)
    }
    findings = []
    for name, (at, _, values) in rows.items():
        failed = int(np.count_nonzero(~np.isfinite(values[:, 0])))
        findings += failures(name, failed, runs, reasons.get(at, ""))
    source = "the stated truth" if population is None else f"a population of {len(population):,}"
    return Study(
        source if truth is None else truth.label,
        sampler.n,
        {name: values[:, 0] for name, (*_, values) in rows.items()},
        {name: v[:, 1:] for name, (*_, v) in rows.items() if not np.isnan(v[:, 1:]).all()},
        {name: aims[term] for name, (_, term, _) in rows.items()},
        {name: term for name, (_, term, _) in rows.items()},
        _bound(truth, target, sampler.n),
        findings,
    )


def _bound(truth: Stated | None, target: Any, n: int) -> float:
    if truth is None or (family := truth.family) is None or not isinstance(target, str):
        return math.nan

    def quantity(theta: Array) -> float:
        parameters = dict(zip(family.names, theta, strict=True))
        return _quantity(target, family.distribution(*theta), parameters)

    stepped = family.discrete and "median" in names_in(parse_expression(target))
    return math.nan if stepped else cramer_rao(truth, quantity, n)
