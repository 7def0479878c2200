"""How a likelihood fit was asked for."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from hooke.data.columns import Labels
from hooke.data.source import Source
from hooke.errors import DataError, HookeError, suggestion
from hooke.formula.grammar import parse_expression
from hooke.formula.model_data import ModelData
from hooke.formula.terms import Terms
from hooke.formula.tree import Node, constant, name, names_in, number_text, quoted
from hooke.inference import codec
from hooke.inference.fit import Fit
from hooke.inference.recipe import Recipe, literal
from hooke.lazy import lazy
from hooke.models.likelihood.custom import Signature
from hooke.models.likelihood.family import Family, shifted
from hooke.models.likelihood.named import FAMILIES, named_family
from hooke.models.likelihood.observations import Reader
from hooke.models.likelihood.problem import pose
from hooke.models.likelihood.surface import Parameter
from hooke.numeric.least_squares import Basis

NO_DATA = "(no data)"  # the one column of the source of a log-likelihood that takes none


def _no_entries() -> Any:
    return field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class LikelihoodRecipe(Recipe):
    """Functions and SciPy's objects are not saved: a loaded fit has only their names."""

    function: ClassVar[str] = "mle"

    distribution: str
    column: str  # a column, or an expression of columns
    censored: str | None = None
    trials: str | None = None  # where each row has its own
    location: bool = False
    start: Mapping[str, float] = _no_entries()
    fixed: Mapping[str, float] = _no_entries()
    bounds: Mapping[str, tuple[float, float]] = _no_entries()
    signature: Signature | None = None  # of the user's function
    about_prior: str = ""
    written_prior: Mapping[str, str] | None = None  # the prior, if it is all text
    given_model: Any = field(default=None, metadata=codec.UNSAVED)
    given_prior: Any = field(default=None, metadata=codec.UNSAVED)

    @property
    def callable(self) -> Callable[..., Any]:
        if self.given_model is None:
            raise _not_saved(f"the function {self.distribution}")
        model: Callable[..., Any] = self.given_model
        return model

    @property
    def prior(self) -> Any:
        if self.written_prior is not None:
            return self.written_prior
        if self.about_prior not in ("", "flat") and self.given_prior is None:
            raise _not_saved("its prior")
        return self.given_prior

    @lazy
    def likelihood_family(self) -> Family | None:
        """None for the user's function."""
        if self.signature is not None:
            return None
        asked = [*self.start, *self.bounds]
        family = named_family(self.distribution)
        if family is not None:
            wanted = self.location or "location" in (*asked, *self.fixed)
            return shifted(family) if wanted and "location" not in family.names else family
        from hooke.models.likelihood import from_scipy

        model = self.given_model or from_scipy.scipy_named(self.distribution)
        if model is None and self.distribution.startswith(from_scipy.PREFIX):
            raise HookeError(f"scipy.stats has no distribution {self.distribution!r}.")
        if model is None:
            hint = suggestion(self.distribution, FAMILIES)
            raise HookeError(f"There is no distribution {self.distribution!r}. {hint}")
        return from_scipy.scipy_family(model, asked + ["loc"] * self.location, list(self.fixed))

    @lazy
    def parameters(self) -> Sequence[Parameter]:
        if self.signature is not None:
            return [Parameter(word) for word in self.signature.parameters]
        assert self.likelihood_family is not None
        return self.likelihood_family.parameters

    @lazy
    def held(self) -> Mapping[str, float]:
        """What the user fixed, and what the family does."""
        family = self.likelihood_family
        each_row = {} if self.trials is None else {"trials": math.nan}
        return {**((family and family.held) or {}), **each_row, **self.fixed}

    @property
    def reader(self) -> Reader:
        return Reader(self.censored is not None, self.trials is not None)

    def check(self) -> None:
        """Refuse options that name no parameter, or give one an impossible value."""
        known = {parameter.name: parameter for parameter in self.parameters}
        for option in ("start", "fixed", "bounds"):
            for word, value in getattr(self, option).items():
                if word not in known:
                    raise HookeError(
                        f"{option}= names {word!r}, which is not a parameter of "
                        f"{self.distribution}. {suggestion(word, known)}"
                    )
                if option == "bounds":
                    continue
                own = known[word].within(*self.bounds.get(word, (-math.inf, math.inf)))
                if not own.allows(value):
                    raise HookeError(
                        f"{option}= gives {word} the value {value:g}, but it must lie between "
                        f"{own.low:g} and {own.high:g}."
                    )
        if self.distribution == "binomial" and self.signature is None:
            if "trials" not in self.held or self.held["trials"] % 1 > 0:
                raise HookeError("A binomial fit needs trials=: a whole number, or a column.")
        elif self.trials is not None:
            raise HookeError("trials= is for the binomial distribution.")

    def terms(self, source: Source) -> Terms:
        signature = self.signature
        if signature is not None and signature.passing != "values":
            return Terms.of_columns(None, signature.columns or [NO_DATA])
        response = _expression(self.column, source)
        extras = [_expression(e, source) for e in (self.censored, self.trials) if e is not None]
        # Adding zero makes numbers of Booleans.
        numeric = tuple(Node("+", (node, constant(0))) for node in extras)
        needed = (*names_in(response, *extras), *self.weighting.columns)
        sample = source.sample([word for word in dict.fromkeys(needed) if source.has(word)])
        column = sample.columns.get(str(response.value)) if response.op == "name" else None
        labelled = isinstance(column, Labels) and not column.boolean
        if isinstance(column, Labels) and labelled and self.distribution != "bernoulli":
            raise DataError(
                column.complaint
                or f"{response} holds labels, such as {column.example()}, and not numbers."
            )
        if response.op != "name" or (isinstance(column, Labels) and not labelled):
            response = Node("+", (response, constant(0)))
        return Terms(response, numeric, tuple((at,) for at in range(len(numeric))), False)

    def fit_data(self, data: ModelData, like: Fit | None) -> Fit:
        from hooke.models.likelihood.fit import LikelihoodFit

        if like is not None and self.signature is not None and not self.signature.columns:
            raise HookeError("This fit has no rows to resample. Pass the data as mle(function, x).")
        problem = pose(self, data)
        near = like.values if isinstance(like, LikelihoodFit) else None
        optimum, root = problem.solve(self.start, near)
        free, theta = problem.free, optimum.theta
        plain = problem.prior is None
        fit = LikelihoodFit(
            recipe=self,
            design=data.design,
            tally=data.tally,
            attached=data,
            coef=theta[free],
            basis=Basis.of_root(root[np.ix_(free, free)], 1.0),
            ranges=tuple(problem.likelihood.parameters),
            values=theta,
            free=free,
            log_peak=optimum.value if plain else problem.likelihood.at(theta),
            n_censored=0.0 if problem.seen is None else problem.seen.moments.n_censored,
            smooth=optimum.frame is not None,
            about_family="" if problem.seen is None else problem.seen.family.about,
        )
        vars(fit).update(problem=problem, optimum=optimum)
        return fit

    def call(
        self, formula: str | None = None, *, function: str = "", data: str = "data", **changes: Any
    ) -> str:
        named = ("censored", "trials", "location", "start", "fixed", "bounds")
        options = {key: getattr(self, key) for key in named} | {"freq": self.weighting.freq}
        options |= {"cluster": self.weighting.cluster, "prior": self.written_prior}
        options |= {k: v for k, v in self.options().items() if k in ("se", "level")} | changes
        written = "".join(f", {key}={literal(value)}" for key, value in options.items() if value)
        model = literal(self.distribution) if self.signature is None else self.distribution
        x = self.column or list(self.signature.columns if self.signature else ())
        return f"hk.mle({model}, {x!r}, data={data}{written})"


def written_model(distribution: str, column: str, fixed: Mapping[str, float], free: bool) -> str:
    """'x ~ gamma(shape = 1)'; `free` says that a location was asked for."""
    parts = [f"{word} = {number_text(value)}" for word, value in fixed.items()]
    parts += ["free location"] * free
    model = f"{distribution}({', '.join(parts)})" if parts else distribution
    return f"{column} ~ {model}" if column else model


def _expression(written: str, source: Source) -> Node:
    if source.has(written):
        return name(written)
    if quoted(written) == written or not any(sign in written for sign in "(`=<>+-*/!"):
        source.resolve(written)
    node = parse_expression(written)
    for word in names_in(node):
        if word != "pi":
            source.resolve(word)
    return node


def _not_saved(what: str) -> HookeError:
    return HookeError(f"This needs {what}, and code is never saved. Fit the model again.")
