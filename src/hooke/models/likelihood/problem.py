"""A model bound to its data: the surface to climb, and where to start."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from hooke.errors import DataError, FitError, HookeError, listing
from hooke.formula.model_data import ModelData
from hooke.lazy import lazy
from hooke.models.likelihood.custom import defaults_of, guarded
from hooke.models.likelihood.family import Family
from hooke.models.likelihood.maximize import Optimum, covariance_root, maximize
from hooke.models.likelihood.observations import Observations
from hooke.models.likelihood.prior import Prior, read_prior
from hooke.models.likelihood.surface import Parameter, Surface
from hooke.numeric.arrays import Array, Mask

if TYPE_CHECKING:
    from hooke.models.likelihood.recipe import LikelihoodRecipe

_MOST_GUESSES = 600
_FEW_ROWS = 300
_MANY_ROWS = 20_000  # past this, a fit to a sample is worth having as the start


@dataclass(frozen=True, eq=False)
class Problem:
    likelihood: Surface
    fixed: Mapping[str, float]
    prior: Prior | None
    guess: Callable[[], Sequence[float]]  # NaN where it has none
    sizes: Callable[[], Sequence[float]]  # of the data, to try for parameters with no guess
    seen: Observations | None = None  # for a distribution

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.likelihood.parameters]

    @lazy
    def free(self) -> Mask:
        return np.array([name not in self.fixed for name in self.names], dtype=bool)

    @lazy
    def surface(self) -> Surface:
        """The log-likelihood plus the log prior."""
        prior, likelihood = self.prior, self.likelihood
        if prior is None:
            return likelihood
        values = _possible(lambda thetas: likelihood.values(thetas) + prior.log_density(thetas))
        return likelihood._replace(values=values, slopes=None)

    @property
    def needs_passes(self) -> bool:
        """Whether every value of the likelihood reads every row."""
        seen = self.seen
        return seen is None or (seen.whole is None and not _is_summarized(seen))

    def solve(self, stated: Mapping[str, float], near: Array | None) -> tuple[Optimum, Array]:
        """The optimum and the root of its covariance. `near` is an earlier estimate."""
        with np.errstate(all="ignore"):
            if (exact := self._closed_form()) is not None:
                return exact
            start = self._start(stated, near)
        optimum = None
        try:
            optimum = maximize(self.surface, start, self.free)
            if optimum.value == -math.inf:
                raise self._no_start()
            for other in self._other_peaks(optimum):
                rival = maximize(self.surface, other, self.free)
                optimum = rival if rival.value > optimum.value + 1e-7 else optimum
            return optimum, covariance_root(self.surface, optimum)
        except FitError as error:
            if self.seen is not None or (optimum is not None and optimum.value < 1e9):
                raise
            raise FitError(f"{error} Does the function give the negative log-likelihood?") from None

    def _other_peaks(self, found: Optimum) -> Array:
        """Under heavy tails, each clump of a small sample is a peak in the location."""
        seen, parameters = self.seen, self.likelihood.parameters
        at = next((j for j, p in enumerate(parameters) if p.name in ("loc", "location")), None)
        if seen is None or at is None or not self.free[at] or seen.moments.n > _FEW_ROWS:
            return np.empty((0, len(parameters)))
        places = np.unique(np.append(seen.sample.x, found.theta[at]))
        thetas = np.tile(found.theta, (len(places), 1))
        thetas[:, at] = places
        thetas = thetas[parameters[at].allows(places)]
        heights = self.surface.values(thetas)
        padded = np.concatenate([[-math.inf], heights, [-math.inf]])
        peaks = (heights >= padded[:-2]) & (heights >= padded[2:]) & (heights > found.value - 2)
        peaks &= (thetas[:, at] != found.theta[at]) & np.isfinite(heights)
        return np.asarray(thetas[peaks][np.argsort(-heights[peaks])[:3]])

    def _closed_form(self) -> tuple[Optimum, Array] | None:
        seen, parameters = self.seen, self.likelihood.parameters
        if seen is None or seen.family.information is None or self.prior or self.fixed:
            return None
        theta = np.array(self.guess(), dtype=np.float64)
        inside = all(p.low < v < p.high for p, v in zip(parameters, theta, strict=True))
        if not inside or (seen.moments.n_censored and not _is_summarized(seen)):
            return None
        events = seen.moments.n - seen.moments.n_censored
        information = events * np.array(seen.family.information(*theta))
        scales = np.diag(information) ** -0.5
        bends, axes = np.linalg.eigh(information * scales * scales[:, None])
        if not bends[0] > 1e-13:
            raise FitError(
                f"The values vary too little beside their size to tell {listing(self.names)} "
                "apart. Fit a normal distribution."
            )
        root = scales[:, None] * axes / np.sqrt(bends)
        stretches = [p.stretch(value) for p, value in zip(parameters, theta, strict=True)]
        frame = root / np.array(stretches)[:, None]
        return Optimum(theta, self.surface.at(theta), self.free, frame), root

    def _start(self, stated: Mapping[str, float], near: Array | None) -> Array:
        surface, parameters = self.surface, self.likelihood.parameters
        if near is not None and self.seen is None and surface.at(near) > -math.inf:
            return near
        given = {**stated, **self.fixed}
        guess = [given.get(p.name, v) for p, v in zip(parameters, self.guess(), strict=True)]
        theta = np.array([p.inside(v) for p, v in zip(parameters, guess, strict=True)])
        theta[~self.free] = np.array(guess)[~self.free]
        unknown = np.isnan(guess)
        if not unknown.any():
            theta = self._improved(theta)
            if surface.slopes is not None or surface.at(theta) > -math.inf:
                return theta
            unknown = np.array([name not in given for name in self.names])
        tries = self._tries(theta, unknown)
        values = surface.values(tries)
        if not np.isfinite(values).any():
            raise self._no_start()
        return np.array(tries[np.where(np.isfinite(values), values, -math.inf).argmax()])

    def _improved(self, theta: Array) -> Array:
        """Where passes are dear and derivatives take many, the optimum on a sample."""
        seen = self.seen
        if seen is None or self.surface.slopes or not self.needs_passes or seen.moments.trials:
            return theta
        if seen.moments.n < _MANY_ROWS:
            return theta
        few = seen.sample.where(np.arange(len(seen.sample.x)) < len(seen.sample.x) - 2)
        rough = family_surface(Observations.of_piece(seen.family, few), self.surface.parameters)
        try:
            both = np.array([theta, maximize(rough, theta, self.free).theta])
        except FitError:
            return theta
        return np.array(both[self.surface.values(both).argmax()])

    def _tries(self, theta: Array, unknown: Mask) -> Array:
        usual = list(dict.fromkeys([0.5, 1.0, 0.1, *self.sizes(), 0.0, 3.0]))
        choices = [
            [value, *(v for v in usual if p.low < v < p.high and v != value)] if open_ else [value]
            for p, value, open_ in zip(self.likelihood.parameters, theta, unknown, strict=True)
        ]
        if math.prod(map(len, choices)) <= _MOST_GUESSES:
            return np.array(list(product(*choices)))
        picks = np.random.default_rng(0)
        tries = np.column_stack([picks.choice(values, _MOST_GUESSES) for values in choices])
        tries[:3] = [[values[min(at, len(values) - 1)] for values in choices] for at in range(3)]
        return tries

    def _no_start(self) -> FitError:
        free = [name for name in self.names if name not in self.fixed]
        held = listing(f"{name} = {value:.6g}" for name, value in self.fixed.items())
        return FitError(
            "The log-likelihood is not finite at any starting point that was tried"
            + (f", so some value may be impossible with {held}" if held else "")
            + (f". Give start= for {listing(free)}, or check the data's range." if free else ".")
        )


def _possible(values: Callable[[Array], Array]) -> Callable[[Array], Array]:
    def checked(thetas: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.fmax(values(thetas), -math.inf)

    return checked


def _is_summarized(seen: Observations) -> bool:
    family = seen.family
    uncensored = not seen.moments.n_censored or family.name == "exponential"
    return family.summarized is not None and uncensored


def family_surface(seen: Observations, parameters: Sequence[Parameter]) -> Surface:
    family, moments = seen.family, seen.moments
    summarized, slopes = family.summarized, family.slopes

    def values(thetas: Array) -> Array:
        if summarized is not None and _is_summarized(seen):
            return np.asarray(moments.n * summarized(moments, *thetas.T))
        return seen.total(lambda piece: family.totals(piece, thetas))

    def exact(theta: Array) -> Any:
        assert slopes is not None
        return seen.total(lambda piece: slopes(piece, theta))

    usable = tuple(parameters) == family.parameters and (
        family.slopes_censor or not moments.n_censored
    )
    return Surface(
        parameters,
        _possible(values),
        moments.n,
        exact if slopes and usable and not _is_summarized(seen) else None,
        family.floors(seen) if family.floors else None,
    )


def pose(recipe: "LikelihoodRecipe", data: ModelData) -> Problem:
    parameters, fixed = recipe.parameters, recipe.held
    prior = read_prior(
        recipe.prior, parameters, [p.name for p in parameters if p.name not in fixed]
    )
    for ranges in (recipe.bounds, {} if prior is None else prior.ranges):
        parameters = [p.within(*ranges[p.name]) if p.name in ranges else p for p in parameters]
    family = recipe.likelihood_family
    if family is None:
        problem = _of_function(recipe, data, parameters)
    else:
        problem = _of_family(recipe, family, data, parameters)
    for p in problem.likelihood.parameters:
        if p.name not in fixed and not p.low < p.high:
            raise HookeError(
                f"{p.name} has no room: its bounds, prior and data keep it above {p.low:.6g} and "
                f"below {p.high:.6g}. Widen them."
            )
    return replace(problem, prior=prior)


def _of_family(
    recipe: "LikelihoodRecipe", family: Family, data: ModelData, parameters: Sequence[Parameter]
) -> Problem:
    if data.design.response_levels is not None and len(data.design.response_levels) != 2:
        raise DataError(f"{recipe.column} must hold numbers, or two labels for a Bernoulli fit.")
    with np.errstate(all="ignore"):
        seen = Observations.read(family, data, recipe.reader, recipe.column)
    m, fixed = seen.moments, recipe.held
    estimated = [p.name for p in parameters if p.name not in fixed]
    if m.n_censored == m.n and estimated and recipe.prior is None:
        raise FitError(
            "Every value is censored, so the likelihood has no maximum. censored= is 1 (or true) "
            "for a value that is only a lower limit, and 0 for one that was observed."
        )
    alike = m.high - m.low <= 4 * np.spacing(abs(m.high))
    if alike and len(estimated) > 1 and not (family.discrete and m.high) and recipe.prior is None:
        raise FitError(
            f"{recipe.column} has only the value {m.low:.10g}, so {listing(estimated)} cannot all "
            "be estimated. Give values that vary, or fix a parameter."
        )
    if "trials" in fixed and not m.trials and m.high > fixed["trials"]:
        raise DataError(
            f"{recipe.column} reaches {m.high:g}, more than its {fixed['trials']:g} trials."
        )
    surface = family_surface(seen, family.edges(parameters, m, fixed))

    def sizes() -> list[float]:
        return _sizes([seen.sample.x])

    return Problem(surface, fixed, None, lambda: family.start(seen, fixed), sizes, seen)


def _of_function(
    recipe: "LikelihoodRecipe", data: ModelData, parameters: Sequence[Parameter]
) -> Problem:
    function, signature = recipe.callable, recipe.signature
    assert signature is not None
    arguments = signature.data_arguments(data.gather("A log-likelihood of your own"))
    names = signature.parameters

    def values(thetas: Array) -> Array:
        calls = (arguments | dict(zip(names, theta, strict=True)) for theta in thetas)
        return np.array([guarded(function, call).sum() for call in calls])

    def sizes() -> list[float]:
        held = [v.values() if isinstance(v, Mapping) else [v] for v in arguments.values()]
        return _sizes([column for columns in held for column in columns][:3])

    defaults = defaults_of(function)
    guess = [defaults.get(name, math.nan) for name in names]
    surface = Surface(parameters, _possible(values), data.tally.n)
    return Problem(surface, recipe.held, None, lambda: guess, sizes)


def _sizes(columns: Sequence[Any]) -> list[float]:
    numeric = [column for column in columns if column.dtype.kind in "fiu"]
    found = [v for c in numeric for v in (c.mean(), c.std(), 1 / c.mean(), 2.0 * c.max())]
    return [float(value) for value in found if math.isfinite(value)]
