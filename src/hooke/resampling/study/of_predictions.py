"""Prediction error, split into squared bias, variance and noise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hooke import text
from hooke.data.inputs import Data, Table, as_source
from hooke.data.progress import progress_bar
from hooke.errors import DataError, HookeError
from hooke.formula.model_data import ModelData
from hooke.inference.fit import Fit
from hooke.inference.result import Finding, Result
from hooke.numeric import random
from hooke.numeric.arrays import Array
from hooke.resampling.drawing import Sampler
from hooke.resampling.study.estimators import MISHAPS, as_function, failures

_TEST_ROWS, _MOST_TEST_ROWS = 1_000, 100_000
_KEPT = 20


@dataclass(frozen=True, repr=False, eq=False)
class PredictionStudy(Result):
    """At each row of `at`: the `truth`, and by model the predictions' `means` and `variances`.

    `examples` has each model's predictions from the first few data sets, a row for each.
    """

    n: int
    runs: int
    at: Mapping[str, Any]  # the predictors
    truth: Array
    means: Mapping[str, Array]
    variances: Mapping[str, Array]
    examples: Mapping[str, Array]
    succeeded: Mapping[str, int]
    noise: float
    findings: Sequence[Finding]

    @property
    def stats(self) -> Mapping[str, Any]:
        return {"n": self.n, "runs": self.runs, "test_rows": len(self.truth), "noise": self.noise}

    def checks(self) -> list[Finding]:
        return list(self.findings)

    def columns(self) -> Table:
        variance = np.array([values.mean() for values in self.variances.values()])
        gaps = np.array([np.mean((means - self.truth) ** 2) for means in self.means.values()])
        # The mean of finitely many predictions is itself off, by variance / runs.
        bias = (gaps - variance / list(self.succeeded.values())).clip(min=0.0)
        parts = {
            "bias_squared": bias,
            "variance": variance,
            "noise": np.full(len(bias), self.noise),
        }
        return {"model": list(self.means), **parts, "mse": bias + variance + self.noise}

    def summary(self) -> text.Summary:
        table = self.columns()
        lines = [
            f"mse is the expected squared error of predicting a new response, over "
            f"{text.counted(len(self.truth), 'test row')}. It is the sum of the three before it, "
            "and no model can remove the noise."
        ]
        if len(self.means) > 1:
            lines.append(f"{table['model'][int(np.argmin(table['mse']))]} has the least.")
        found = text.Lines([finding.line() for finding in self.findings], "Checks found:")
        title = f"Prediction error over {self.runs:,} samples of {self.n:,}"
        return text.Summary(title, [text.Grid.of(table), text.Lines(lines), found])


def _true_means(target: Callable[[Any], Any], table: Data) -> Array:
    rows = as_source(table).n_rows or 0
    means = np.asarray(target(table), dtype=np.float64)
    if means.shape not in ((), (rows,)) or not np.isfinite(means).all():
        raise HookeError("target= must give a finite mean response for each row of a table.")
    return np.broadcast_to(means, rows)


def _test_rows(sampler: Sampler, rng: np.random.Generator) -> dict[str, Any]:
    """Whole data sets, joined: the truth may lay out its rows in a way that depends on n."""
    tables = list(sampler.draws(rng, -(-_TEST_ROWS // sampler.n)))
    names = as_source(tables[0]).names
    joined = {name: np.concatenate([np.asarray(t[name]) for t in tables]) for name in names}
    step = -(-len(joined[names[0]]) // (2 * _TEST_ROWS))
    return {name: column[::step] for name, column in joined.items()}


def study_predictions(
    sampler: Sampler,
    estimators: Mapping[str, Any],
    target: Callable[[Any], Any],
    at: Data,
    runs: int,
    key: np.uint64,
) -> PredictionStudy:
    if sampler.function is None or any(
        isinstance(e, str) and "~" not in e for e in estimators.values()
    ):
        raise HookeError(
            "To split prediction error, give the truth as a function of (rng, n) that draws a "
            "table, and formulas or fits as the estimators."
        )
    at = _test_rows(sampler, random.generator(key)) if at is None else at
    test = as_source(at)
    if not 0 < (test.n_rows or 0) <= _MOST_TEST_ROWS:
        raise DataError(f"at= must be a table in memory with 1 to {_MOST_TEST_ROWS:,} rows.")
    truth, functions = _true_means(target, at), list(map(as_function, estimators.values()))

    def work(tables: Any) -> dict[str, Any]:
        sums = np.zeros((2, len(functions), len(truth)))  # of errors, and of their squares
        found: dict[str, Any] = {"sums": sums, "reasons": {}, "noise": np.zeros(2), "runs": 0}
        found |= {"counts": np.zeros(len(functions)), "examples": [[] for _ in functions]}
        for table in tables:
            found["runs"] += 1
            fit = None
            for place, function in enumerate(functions):
                try:
                    fit = _a_fit(function(table))
                    predicted = fit.predict(test)
                except MISHAPS as error:
                    found["reasons"][place] = str(error)
                    continue
                if np.isfinite(predicted).all():
                    sums[:, place] += predicted - truth, (predicted - truth) ** 2
                    found["counts"][place] += 1
                    found["examples"][place] += [predicted] * (found["runs"] <= _KEPT)
                    found["predictors"] = fit.design.predictors
            if fit is not None:
                rows = ModelData(fit.design, as_source(table)).gather("study")
                misses = rows.y - _true_means(target, table)[rows.block.numbers]
                found["noise"] += np.dot(misses, misses), len(misses)
        return found

    total: dict[str, Any] = {}
    with progress_bar("Simulating", runs) as advance:
        for batch in sampler.batches(work, runs, key, plain=False):
            advance(batch["runs"])
            merged = {k: total.get(k, 0) + batch[k] for k in ("sums", "counts", "noise")}
            total = (
                batch | total | merged | {"reasons": total.get("reasons", {}) | batch["reasons"]}
            )
    findings = []
    for place, name in enumerate(estimators):
        failed = runs - int(total["counts"][place])
        findings += failures(name, failed, runs, total["reasons"].get(place, ""))
    counts = total["counts"][:, None]
    bias, squares = total["sums"] / counts
    variances = (squares - bias**2).clip(min=0.0) * counts / (counts - 1)

    def by_model(values: Any) -> dict[str, Any]:
        return dict(zip(estimators, values, strict=True))

    return PredictionStudy(
        sampler.n,
        runs,
        {name: np.asarray(at[name]) for name in total["predictors"]},
        truth,
        by_model(truth + bias),
        by_model(variances),
        by_model(map(np.array, total["examples"])),
        by_model(map(int, total["counts"])),
        float(total["noise"][0] / total["noise"][1]),
        findings,
    )


def _a_fit(answer: Any) -> Fit:
    if not isinstance(answer, Fit):
        raise HookeError(
            'To split prediction error, an estimator must give a fit, as lambda data: hk.knn("y ~ '
            'x", data, k=5) does.'
        )
    return answer
