"""The bootstrap of any fit, by way of its recipe."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from hooke.data.cluster import spread
from hooke.data.source import Source
from hooke.errors import HookeError
from hooke.formula.model_data import ModelData
from hooke.inference.fit import Fit
from hooke.inference.parametric import ParametricFit
from hooke.inference.tuned import TunedCoefFit, TunedFit
from hooke.numeric.arrays import Array
from hooke.numeric.random import Bits
from hooke.resampling.batches import in_batches, in_turn
from hooke.resampling.bootstrap import targets
from hooke.resampling.bootstrap.batched import batched_for
from hooke.resampling.bootstrap.batched.base import Regressions
from hooke.resampling.bootstrap.influence import linear_influence, sandwich_errors
from hooke.resampling.bootstrap.labelled import with_labels
from hooke.resampling.bootstrap.plan import RESPONSE_SCHEMES, Plan
from hooke.resampling.bootstrap.poisson import PoissonWeights
from hooke.resampling.bootstrap.responses import responses
from hooke.resampling.bootstrap.result import Experiment, Outcome
from hooke.resampling.bootstrap.samplers import (
    InMemory,
    NewResponses,
    Sampler,
    Streamed,
    one_by_one,
)
from hooke.resampling.bootstrap.statistic import Mapper, collect, in_passes
from hooke.resampling.bootstrap.units import JACKKNIFE_GROUPS, Influence, codes_of

_USUAL_RESAMPLES, _USUAL_FOR_TUNED = 2_000, 500
_CACHED_CELLS = 100_000
_TRUSTING = ("residual", "parametric")  # schemes that assume the model's variance


def fit_experiment(
    fit: Fit, function: Callable[[Any], Any] | None, at: Any, plan: Plan
) -> Experiment:
    if not fit.design.columns or not getattr(getattr(fit.recipe, "signature", None), "columns", 1):
        raise HookeError("This fit has no rows to resample. Pass the data as mle(function, x).")
    target = _target(fit, function, at)
    plan, sampler = _sampler(fit, plan)
    mapper: Mapper = map if sampler.streams else spread if function is None else in_turn
    refits, tuned = _Refits(fit, target, sampler, str(plan.scheme), mapper), fit.recipe.tuned
    units = sampler.units if isinstance(sampler, InMemory) else None
    return Experiment(
        subject=target.subject,
        terms=target.terms,
        estimates=target.estimates,
        scheme=refits.scheme,
        about=sampler.about,
        usual_resamples=_USUAL_FOR_TUNED if tuned else _USUAL_RESAMPLES,
        run=refits.run,
        influence=None if tuned else refits.influence,
        errors=lambda: refits.errors(fit, None),
        units=units.observations // units.block
        if units and plan.scheme != "parametric"
        else np.inf,
        strata=units.n_strata if units else 1,
        selects=target.is_coef and tuned and getattr(fit.recipe, "mix", 1) > 0,
        scalar=function is not None and len(target.terms) == 1,
        notes=(*_notes(fit, refits.scheme), *target.notes),
        flavor=fit.flavor,
    )


def _target(fit: Fit, function: Callable[[Any], Any] | None, at: Any) -> targets.Target:
    if function is not None:
        if at is not None:
            raise HookeError("Give a function of the fit or at=, not both.")
        return targets.function_of(fit, function)
    if at is not None:
        return targets.predictions(fit, fit.new_source(at))
    if isinstance(fit, ParametricFit | TunedCoefFit):
        return targets.coefficients(fit)
    assert isinstance(fit, TunedFit)
    return targets.tuning_and_predictions(fit)


def _sampler(fit: Fit, plan: Plan) -> tuple[Plan, Sampler]:
    data, own_cluster = fit.data, fit.design.weighting.cluster
    if plan.cluster is None and own_cluster is not None:
        if plan.scheme not in (None, "clusters", "cluster", "poisson", "wild") or plan.block:
            raise HookeError(
                f"The fit's rows are in clusters of {own_cluster}, which this scheme would break "
                'up. Use scheme="clusters" or "wild", or fit without cluster=.'
            )
        plan = replace(plan, cluster=own_cluster)
    base = data.verified_source()
    labelled, columns = with_labels(base, plan.labels)
    in_memory = labelled.in_memory(fit.design.columns)
    plan = plan.settled(in_memory)
    if plan.scheme == "poisson":
        weights = PoissonWeights(columns.get("cluster"))
        return plan, Streamed(ModelData(fit.design, labelled), weights, streams=not in_memory)
    rows = data.gather(f"The bootstrap with scheme={plan.scheme!r}")
    numbers = rows.block.numbers
    labels = labelled.gather([], "The bootstrap")[numbers] if columns else None
    strata, clusters = (
        codes_of(labels, columns[option], f"{option}=") if labels and option in columns else None
        for option in ("strata", "cluster")
    )
    if plan.scheme not in RESPONSE_SCHEMES:
        return plan, InMemory(
            data, base, rows, plan.units(rows.size, strata, clusters, rows.counts)
        )
    rows, origins = one_by_one(data, rows)
    strata, clusters = (codes if codes is None else codes[origins] for codes in (strata, clusters))
    units = plan.units(rows.size, strata, clusters)
    made = responses(fit, rows, str(plan.scheme), units)
    return plan, NewResponses(data, base, rows, units, responses=made)


def _notes(fit: Fit, scheme: str) -> Iterable[str]:
    if fit.recipe.tuned:
        yield (
            "The choosing is done again on each resample. The intervals show how the estimates "
            "vary, and do not undo any shrinkage."
        )
    if np.any(getattr(fit, "on_bound", False)):
        yield "An estimate lies on a bound, where the bootstrap's intervals cannot be trusted."
    if fit.design.precision_rule is not None:
        yield "The estimated weights are the same in every resample."
    trusting = scheme in _TRUSTING and fit.recipe.se == "auto"
    if trusting and isinstance(fit, ParametricFit) and fit.covariance.method != "classical":
        yield (
            "This scheme assumes the model's variance, which the data reject, so the intervals "
            'may be too narrow. scheme="rows" does not assume it.'
        )


@dataclass(frozen=True, eq=False)
class _Refits:
    fit: Fit
    target: targets.Target
    sampler: Sampler
    scheme: str
    mapper: Mapper

    @property
    def _few(self) -> float:
        """A batch of refits that is short enough for Ctrl-C."""
        return 1 if self.fit.recipe.tuned else min(100_000 / self.fit.tally.n_rows, 16)

    def _refitted(self, sources: Iterable[Source], keys: Bits | None = None) -> Outcome:
        """With `keys`, the standard errors too."""
        fit, wanted = self.fit, ~np.isnan(self.target.estimates)
        values, faults, errors = [], [], []
        for index, source in enumerate(sources):
            found = spreads = np.full(len(wanted), np.nan)
            try:
                refit = fit.recipe.fit(source, like=fit)
                found, cause = self.target.read(refit)
                if keys is not None:
                    spreads = self.errors(refit, keys[index])
            except HookeError as error:
                cause = str(error)
            if np.isnan(found[wanted]).any():
                faults.append(cause)
            values.append(np.where(wanted, found, np.nan))
            errors.append(spreads)
        return Outcome(np.array(values), faults, None if keys is None else np.array(errors))

    def run(self, keys: Bits, errors: bool) -> Outcome:
        sampler, of_moves = self.sampler, self.target.of_moves
        if errors:
            self.errors(self.fit, None)  # refuses, where there are none

        def in_a_loop(some: Bits) -> Outcome:
            return self._refitted(map(sampler.source, some), some if errors else None)

        batched = None if of_moves is None else batched_for(self.fit, isinstance(sampler, InMemory))
        if batched is None or of_moves is None or (errors and not isinstance(batched, Regressions)):
            return collect(in_a_loop, keys, self._few, self.mapper)

        def at_once(some: Bits) -> Outcome:
            moves = batched.moves(sampler.sweep(some, batched.preparation), len(some))
            values = of_moves(batched, moves)
            values[:, np.isnan(self.target.estimates)] = np.nan
            spreads = self._many_errors(cast(Regressions, batched), some, moves) if errors else None
            if not (doubtful := np.isnan(moves[:, 0])).any():
                return Outcome(values, (), spreads)
            values[doubtful], faults, careful = in_a_loop(some[doubtful])
            if spreads is not None:
                spreads[doubtful] = careful
            return Outcome(values, faults, spreads)

        batch = sampler.batch(batched.preparation, batched.iterative)
        try:
            return (in_passes if sampler.streams else collect)(at_once, keys, batch)
        finally:
            sampler.release()

    def _many_errors(self, batched: Regressions, keys: Bits, moves: Array) -> Array:
        sampler = cast(InMemory, self.sampler)
        rows, size = sampler.rows, _CACHED_CELLS / sampler.rows.size / moves.shape[1]
        each = (
            batched.errors(rows, sampler.units, sampler.draw(some), own, self.scheme in _TRUSTING)
            for some, own in zip(in_batches(keys, size), in_batches(moves, size), strict=True)
        )
        return np.concatenate(list(each))

    def errors(self, refit: Any, key: np.uint64 | None) -> Array:
        """Of the kind that the scheme assumes, for the fit itself or for the resample `key`."""
        sampler = self.sampler
        suited = isinstance(refit, ParametricFit) and self.target.is_coef
        if not (suited and isinstance(sampler, InMemory)) or self.scheme == "blocks":
            raise HookeError(
                "A studentized interval needs coefficients with standard errors, and a scheme "
                'other than "blocks" or "poisson". Choose another interval.'
            )
        with np.errstate(all="ignore"):
            if self.scheme in _TRUSTING:
                return np.asarray(refit.errors_under(refit.classical))
            rows, counts = sampler.rows, sampler.rows.counts
            if key is not None:
                drawn, y = sampler.draw(np.array([key]))
                counts = counts if drawn is None else drawn[0]
                if y is not None:
                    encoded = refit.design.encode(replace(rows.block, response=y[0]))
                    rows = encoded._replace(counts=None)
            return sandwich_errors(refit, rows, sampler.units, counts)

    def influence(self) -> Influence:
        fit = self.fit
        linear = isinstance(fit, ParametricFit) and self.target.is_coef
        if found := linear and linear_influence(cast(ParametricFit, fit), self.sampler):
            return found
        groups, without = self.sampler.leave_outs(JACKKNIFE_GROUPS)
        left_out = collect(
            lambda some: self._refitted(map(without, some)),
            np.arange(len(groups.strata)),
            self._few,
            self.mapper,
        )
        return groups.jackknife(left_out.values)
