"""A maximum-likelihood fit."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.data.source import Source
from hooke.errors import HookeError, check_count, listing, suggestion
from hooke.formula.design import Rows
from hooke.inference.clusters import likelihood_covariance
from hooke.inference.derive import Derived
from hooke.inference.estimate import TABLE_COLUMNS, Estimate, estimates_grid
from hooke.inference.parametric import ParametricFit
from hooke.inference.profile import Profile, carried_over, require_model_errors
from hooke.inference.result import Finding
from hooke.inference.sandwich import Covariance, Local, matrix_root
from hooke.lazy import lazy, saved
from hooke.models.likelihood.checks import findings
from hooke.models.likelihood.custom import guarded
from hooke.models.likelihood.maximize import Optimum, maximize
from hooke.models.likelihood.nested import likelihood_ratio_tests
from hooke.models.likelihood.problem import Problem, pose
from hooke.models.likelihood.profiles import edge_level, profile_of
from hooke.models.likelihood.recipe import LikelihoodRecipe
from hooke.models.likelihood.surface import Parameter
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.matrix import Matrix
from hooke.numeric.random import generator, stream

_ALWAYS_PROFILED = 20_000  # observed values, where each value of the likelihood costs a pass
_MOST_DRAWS = 10**8
_LIMITS = {"df": "the normal distribution", "size": "the Poisson distribution"}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LikelihoodFit(ParametricFit):
    """`terms` and `coef` are the estimated parameters; `parameters` has the fixed ones too."""

    saved_as: ClassVar[str] = "mle"
    title: ClassVar[str] = "Maximum likelihood"
    checks_itself: ClassVar[bool] = True
    intervals: ClassVar[tuple[str, ...]] = ("profile", "wald")

    recipe: LikelihoodRecipe
    ranges: tuple[Parameter, ...]
    values: Array  # of every parameter
    free: Mask
    log_peak: float  # the log-likelihood at the estimates
    n_censored: float
    smooth: bool
    about_family: str

    @property
    def terms(self) -> list[str]:
        return [parameter.name for parameter in self._estimated]

    @property
    def parameters(self) -> dict[str, float]:
        """Every parameter's value, estimated or fixed."""
        return {p.name: float(v) for p, v in zip(self.ranges, self.values, strict=True)}

    @lazy
    def _estimated(self) -> list[Parameter]:
        return [parameter for parameter, free in zip(self.ranges, self.free, strict=True) if free]

    @lazy
    def on_bound(self) -> Mask:
        """Which of `terms` lie on a bound, and so have no standard error."""
        pairs = zip(self._estimated, self.coef, strict=True)
        return np.array([value in parameter.bounds for parameter, value in pairs], dtype=bool)

    @lazy
    def _at_data(self) -> Mask:
        pairs = zip(self._estimated, self.coef, strict=True)
        return np.array([p.is_set_by_data(value) for p, value in pairs], dtype=bool)

    @property
    def is_posterior(self) -> bool:
        """Whether a prior was given, so that the estimates are maximum a posteriori."""
        return bool(self.recipe.about_prior)

    @lazy
    def problem(self) -> Problem:
        return pose(self.recipe, self.data)

    @lazy
    def optimum(self) -> Optimum:
        return maximize(self.problem.surface, self.values, self.free)

    # The likelihood and the fitted distribution

    def loglik(self, **parameters: Any) -> Any:
        """The log-likelihood at these values, which broadcast; the rest stay at their estimates."""
        known = self.parameters
        for name in parameters:
            if name not in known:
                raise HookeError(f"The fit has no parameter {name!r}. {suggestion(name, known)}")
        grids = np.broadcast_arrays(*(known | parameters).values())
        thetas = np.column_stack([np.ravel(grid).astype(np.float64) for grid in grids])
        pairs = zip(self.recipe.parameters, thetas.T, strict=True)
        allowed = np.all([p.allows(v) | np.isnan(known[p.name]) for p, v in pairs], axis=0)
        found = np.full(len(thetas), -math.inf)
        if allowed.any():
            found[allowed] = self.problem.likelihood.values(thetas[allowed])
        return found.reshape(grids[0].shape)[()]

    def profile(self, term: str, values: Any) -> Any:
        """The log-likelihood (plus any log prior) at these values of `term`, the rest refitted."""
        if term not in self.terms:
            raise HookeError(f"The fit has no term {term!r}. {suggestion(str(term), self.terms)}")
        profile, held = self._profile(self.terms.index(term)), np.asarray(values, dtype=np.float64)
        found = np.empty(held.size)
        for at in np.argsort(np.abs(held - profile.estimate), axis=None, kind="stable"):
            found[at] = self.optimum.value - profile.rise(float(held.flat[at])) / 2
        return found.reshape(held.shape)[()]

    @property
    def has_distribution(self) -> bool:
        """False for the user's log-likelihood, and where each row has its own trials."""
        return self.recipe.signature is None and self.recipe.trials is None

    @property
    def is_discrete(self) -> bool:
        family = self.recipe.likelihood_family
        return family is not None and family.discrete

    @lazy
    def distribution(self) -> Any:
        """The fitted distribution, as SciPy's: it has pdf or pmf, cdf, sf, ppf, mean and more."""
        family = self.recipe.likelihood_family
        if family is None or not self.has_distribution:
            raise HookeError("This fit has a likelihood, but no one distribution. Use .loglik().")
        return family.distribution(*self.values)

    def density(self, x: Any) -> Any:
        """The fitted density, or the probability of each value of a discrete distribution."""
        return self.distribution.pmf(x) if self.is_discrete else self.distribution.pdf(x)

    def cdf(self, x: Any) -> Any:
        return self.distribution.cdf(x)

    def quantile(self, p: Any) -> Any:
        from hooke.models.likelihood.from_scipy import require_reachable

        require_reachable(self.distribution, p)
        return self.distribution.ppf(p)

    def simulate(self, n: int | None = None, *, seed: int = 0) -> Array:
        """Draws from the fitted distribution, uncensored; as many as were observed by default."""
        size = check_count("n", round(self.tally.n) if n is None else n, most=_MOST_DRAWS)
        draws = self.distribution.rvs(size=size, random_state=generator(stream(seed, "simulate")))
        return np.asarray(draws, dtype=np.float64)

    def predict_rows(self, rows: Rows) -> Array:
        raise _no_predictions()

    def new_source(self, new: Any) -> Source:
        raise _no_predictions()

    # Errors

    @property
    def dispersion(self) -> float:
        return 1.0

    @property
    def dispersion_is_known(self) -> bool:
        return True

    def linearize(self, rows: Rows) -> Local:
        """Each row's score, by central differences along the covariance's root."""
        family, signature = self.recipe.likelihood_family, self.recipe.signature

        def terms(coef: Array) -> Array:
            theta = self.values.copy()
            theta[self.free] = coef
            if family is not None:
                return family.terms(self.recipe.reader(rows), list(theta))
            assert signature is not None
            given = signature.data_arguments(rows._replace(counts=None))
            found = guarded(
                self.recipe.callable, given | dict(zip(self.parameters, theta, strict=True))
            )
            if found.shape != (rows.size,):
                raise HookeError("Robust errors need a log-likelihood with a value for each row.")
            return found

        root = self.basis.root
        with np.errstate(all="ignore"):
            slopes = [terms(self.coef + move) - terms(self.coef - move) for move in 1e-4 * root.T]
        sizes = np.where(self.on_bound, 1.0, np.abs(root).max(axis=1))
        scores = np.linalg.pinv(root / sizes[:, None]).T @ np.array(slopes) / 2e-4
        return Local(Matrix.of(scores / sizes[:, None]), None, np.ones(rows.size))

    def sandwich(self, method: str) -> Covariance:
        if self.design.weighting.cluster is not None:
            return likelihood_covariance(self.linearization())
        meat = self.data.reduce(lambda rows: self.linearize(rows).x.gram(rows.counts))
        root = matrix_root(self.basis.whitened(meat))
        return replace(self.classical, method="hc0", meat_root=root)

    def errors_under(self, covariance: Covariance) -> Array:
        return np.where(self.on_bound, np.nan, super().errors_under(covariance))

    # Intervals

    def _profile(self, term: int) -> Profile:
        place, se = int(np.flatnonzero(self.free)[term]), self.errors_under(self.classical)[term]
        return profile_of(self.problem.surface, self.free, self.optimum, place, float(se))

    @saved
    def interval_method(self) -> str:
        """The default: the profile, unless that would cost many passes and change nothing."""
        if self.covariance.method != "classical":
            return "wald"
        many = min(self.tally.n_rows, self.tally.n - self.n_censored) > _ALWAYS_PROFILED
        if not (many and self.problem.needs_passes and self.smooth) or self.on_bound.any():
            return "profile"
        # A standard error's bend across the interval is of the order of its share of the room.
        room = [min(v - p.low, p.high - v) for p, v in zip(self._estimated, self.coef, strict=True)]
        return "profile" if np.any(self.se > 0.02 * np.array(room)) else "wald"

    def profiles(self, wanted: Mask) -> Iterable[Profile | None]:
        """Each term's profile, or None where it has none or is not wanted."""
        return (self._profile(term) if asked else None for term, asked in enumerate(wanted))

    def estimates(self, level: float, interval: str | None) -> Table:
        wald = super().estimates(level, interval)
        table = {name: np.array(wald[name], dtype=np.float64) for name in TABLE_COLUMNS[1:]}
        # Zero is no special value for a distribution's parameter, and often an impossible one.
        own = self.recipe.signature is not None and not self.is_posterior
        tested = np.array([own and p.low < 0 < p.high for p in self._estimated], dtype=bool)
        table["statistic"][~tested] = table["p_value"][~tested] = np.nan
        profiled = (interval or self.interval_method) == "profile"
        if profiled:
            require_model_errors(self)
        for term in np.flatnonzero(self._at_data | profiled).tolist():
            profile, own_level = self._profile(term), level
            if self._at_data[term]:
                own_level = edge_level(level, self.tally.n, len(self.coef))
            table["low"][term], table["high"][term] = profile.interval(own_level)
            if tested[term]:
                statistic, p = profile.test()
                found = (statistic, p) if math.isfinite(statistic) else (math.nan, math.nan)
                table["statistic"][term], table["p_value"][term] = found
        return {"term": self.terms, **table}

    def derive(self, expression: str, *, level: float | None = None) -> Estimate:
        """A function of the parameters, such as "shape * scale", with an interval.

        A monotone function of one parameter carries its interval over; others use the delta method.
        """
        fixed = {word: value for word, value in self.parameters.items() if word not in self.terms}
        derived, level = Derived.parse(expression, self.terms, fixed), self.level_or_own(level)
        known = self.attached is not None or level == self.recipe.level
        if known and (carried := carried_over(self, derived, expression, level)):
            return carried
        if edges := [word for word, term in derived.used.items() if self.on_bound[term]]:
            raise HookeError(
                f"{listing(edges)} lies on a bound, where the delta method fails. "
                "Derive from one parameter at a time."
            )
        return self.combination(expression, *derived.linearized(self.coef), level)

    def test_nested(
        self, smaller: Sequence["LikelihoodFit"], source: Source
    ) -> tuple[Table, list[str]]:
        return likelihood_ratio_tests([*smaller, self])

    # Results

    @property
    def _has_rows(self) -> bool:
        return self.recipe.signature is None or bool(self.recipe.signature.columns)

    def statistics(self) -> Mapping[str, Any]:
        k, n = len(self.coef), self.tally.n if self._has_rows else math.nan
        deviance = math.nan if self.recipe.about_prior not in ("", "flat") else -2 * self.log_peak
        return {
            "n": round(n) if self._has_rows else None,
            "n_censored": round(self.n_censored),
            "loglik": self.log_peak,
            "aic": deviance + 2 * k,
            "bic": deviance + k * math.log(n),
            "estimator": "map" if self.is_posterior else "mle",
        }

    def find_faults(self) -> Sequence[Finding]:
        return findings(self)

    def summary(self) -> text.Summary:
        title = "Maximum a posteriori" if self.is_posterior else self.title
        return replace(super().summary(), title=f"{title}: {self.formula}")

    def _about_the_data(self) -> list[str]:
        lines = super()._about_the_data() if self._has_rows else []
        if self.n_censored:
            lines.insert(1, f"{text.counted(self.n_censored, 'value')} right-censored.")
        if levels := self.design.response_levels:
            lines.append(f"p is the chance that {self.recipe.column} is {levels[-1]}.")
        return lines

    def describe(self) -> Sequence[text.Grid | text.Lines]:
        stats = self.stats
        criteria = [
            f"{k.upper()} {stats[k]:.1f}" for k in ("aic", "bic") if not math.isnan(stats[k])
        ]
        held = [
            f"{name} = {value:.6g}"
            for name, value in self.parameters.items()
            if name not in self.terms and not math.isnan(value)
        ]
        lines = [
            f"Held fixed: {', '.join(held)}." if held else "",
            self.about_family,
            ", ".join([f"Log-likelihood {self.log_peak:.2f}", *criteria]) + ".",
            *(self._about_bound(term) for term in np.flatnonzero(self.on_bound).tolist()),
            self._about_method() if self.terms else "",
        ]
        grid = estimates_grid(self.columns(), self.recipe.level, "z")
        return [grid, text.Lines([line for line in lines if line])]

    def _about_bound(self, term: int) -> str:
        name, value = self.terms[term], self.coef[term]
        if math.isinf(value):
            return f"{name} is infinite: {_LIMITS.get(name, 'the limit')} fits as well."
        if not self._at_data[term]:
            return f"{name} lies on its bound, so it has no standard error."
        solved = ("uniform", "exponential", "scipy.expon", "scipy.pareto")
        exact = self.recipe.distribution in solved and not (self.n_censored or self.is_posterior)
        return (
            f"{name} is set by an extreme value, so it has no standard error, and its interval is "
            f"one-sided{' and exact' if exact else ''}."
        )

    def _about_method(self) -> str:
        surface = "posterior" if self.is_posterior else "likelihood"
        parts = [f"The prior is {self.recipe.about_prior}."] if self.is_posterior else []
        if self.covariance.method != "classical":
            parts.append(self.about_errors())
        elif not self.smooth:
            parts.append(f"The {surface} has a kink at its peak, so standard errors are rough.")
        elif not self.on_bound.all():
            source = "log posterior's curvature" if self.is_posterior else "observed information"
            parts.append(f"Standard errors are from the {source}.")
        if self.interval_method == "wald":
            parts.append("Intervals are Wald's.")
        elif not self._at_data.all():
            parts.append(f"Intervals are from the profile {surface}.")
        if "location" in self.terms and {"shape", "sdlog"} & set(self.terms):
            parts.append(
                "This is a local maximum: with a free location the likelihood can grow without "
                "limit as the location nears the least value."
            )
        return " ".join(parts)


def _no_predictions() -> HookeError:
    return HookeError(
        "A likelihood fit has no predictors, so it predicts no rows. Use .quantile(p), .cdf(x) or "
        ".distribution; to rank distributions, give mle a list of them."
    )
