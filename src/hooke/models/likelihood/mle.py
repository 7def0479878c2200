"""hk.mle: from what the user passes to a recipe and a source."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from hooke.data.convert import is_from
from hooke.data.inputs import Data, as_source
from hooke.data.memory import from_mapping
from hooke.data.progress import progress_option
from hooke.data.source import Source
from hooke.data.words import is_unnamed
from hooke.errors import DataError, HookeError, check_choice, check_count, listing
from hooke.formula.screening import Weighting
from hooke.models.grouped import run
from hooke.models.likelihood.custom import Signature
from hooke.models.likelihood.named import named_family
from hooke.models.likelihood.prior import describe_prior
from hooke.models.likelihood.ranking import rank
from hooke.models.likelihood.recipe import NO_DATA, LikelihoodRecipe, written_model
from hooke.models.parameters import Bounds, checked_bounds, checked_values

_MOST_PARAMETERS = 50


def mle(
    distribution: Any,
    x: Any = None,
    data: Data = None,
    *,
    start: Mapping[str, float] | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    prior: Any = None,
    location: bool = False,
    trials: Any = None,
    freq: Any = None,
    censored: Any = None,
    se: str = "auto",
    cluster: Any = None,
    by: Any = None,
    level: float = 0.95,
    progress: bool | None = None,
) -> Any:
    """Fit a distribution by maximum likelihood, as in mle("gamma", x).

    distribution: "normal", "lognormal", "exponential", "gamma", "weibull", "beta", "t", "uniform",
        "bernoulli", "binomial", "poisson", "geometric" or "negative_binomial"; one of SciPy's, or
        its name; or a log-likelihood such as f(x, mu, sigma). A list gives a ranking by AIC.
    x: the values; or, with `data`, a column's name or an expression of columns.
    start, fixed, bounds: by parameter, as in fixed={"shape": 1} or bounds={"sigma": (0, None)}.
    prior: gives the maximum a posteriori estimate. A dict such as {"p": "beta(2, 2)"}, whose
        values may be SciPy's distributions or log densities; a function of the parameters that
        gives the log prior; or "flat".
    location: also estimate where the support starts.
    trials: the binomial's number of trials, for all rows or for each.
    freq: how many times each value was observed.
    censored: true where the real value is known only to exceed the recorded one.
    se: "classical" (as "auto" is here), or "robust", which allows for a wrong distribution.
    cluster: equal values mark rows that may depend on each other.
    by: fit each group apart.
    level: the intervals' confidence level.

    trials, freq, censored, cluster and by name columns of `data`, or are arrays where x is one.
    """
    check_choice("se", se, ("auto", "classical", "robust", "hc0"))
    held = checked_values("fixed", fixed, finite=False)
    if isinstance(trials, Real):
        held["trials"], trials = check_count("trials", trials), None
    beside = {"trials": trials, "freq": freq, "censored": censored, "cluster": cluster, "by": by}
    source, passing, columns, named = _read(x, data, beside)
    shared = LikelihoodRecipe(
        formula="",
        distribution="",
        column=listing(columns) if passing == "values" else "",
        weighting=Weighting(freq=named.get("freq"), cluster=named.get("cluster")),
        censored=named.get("censored"),
        trials=named.get("trials"),
        location=bool(location),
        start=checked_values("start", start, finite=False),
        fixed=held,
        bounds=checked_bounds(bounds),
        about_prior=describe_prior(prior),
        written_prior=dict(prior) if _is_written(prior) else None,
        given_prior=prior,
        se=se,
        level=level,
    )
    if not isinstance(distribution, list | tuple):
        recipe = _for_model(shared, distribution, passing, columns)
        recipe.check()
        signature = recipe.signature
        if (
            signature is not None
            and signature.passing == "table"
            and not isinstance(x, list | tuple)
        ):
            signature = signature.narrowed(distribution, source, {**recipe.start, **held})
            recipe = replace(recipe, signature=signature)
        return run(recipe, source, named.get("by"), progress)
    if not distribution or prior is not None or by is not None:
        raise HookeError(
            "A ranking takes a list of one or more distributions, and no prior= or by=."
        )
    recipes = [_for_model(shared, model, passing, columns) for model in distribution]
    with progress_option(progress):
        return rank(_own_options(recipes), source)


def _is_written(prior: Any) -> bool:
    return isinstance(prior, Mapping) and all(isinstance(one, str) for one in prior.values())


def _read(
    x: Any, data: Data, beside: Mapping[str, Any]
) -> tuple[Source, str, list[str], dict[str, str]]:
    """The source, how a function gets it, the columns of values, and those that options name."""
    given = {option: value for option, value in beside.items() if value is not None}
    is_table = isinstance(x, Mapping | Source | os.PathLike) or hasattr(x, "columns")
    if data is None and is_table:
        x, data = None, x
    if isinstance(x, str) and (
        isinstance(data, list | tuple) or len(getattr(data, "shape", ())) == 1
    ):
        data = data if getattr(getattr(data, "dtype", None), "names", None) else {x: data}
    if data is not None:
        source = as_source(data)
        for option, value in given.items():
            if not isinstance(value, str):
                raise HookeError(f"With a table, {option}= takes the name of a column.")
        if isinstance(x, str):
            return source, "values", [x], given
        if x is None:
            x = [n for n in source.names if n not in given.values() and not is_unnamed(n)]
        if not isinstance(x, list | tuple) or not all(isinstance(one, str) for one in x):
            raise HookeError("With data=, x is a column's name. Else give the values alone.")
        return source, "table", [source.resolve(one) for one in x], given
    if isinstance(x, str) or any(isinstance(value, str) for value in given.values()):
        raise DataError('A column\'s name needs its table, as in mle("gamma", "x", data=table).')
    if x is None:
        return from_mapping({NO_DATA: [0.0]}), "nothing", [], {}
    own = getattr(x, "name", None)
    values = {own if isinstance(own, str) and own and own not in given else "x": x}
    if wide := getattr(x, "ndim", 1) == 2:
        values = {f"x{at + 1}": column for at, column in enumerate(np.asarray(x).T)}
    source = from_mapping(values | given)
    source.flavor = "pandas" if is_from("pandas", "Series", x) else "polars"
    return source, "matrix" if wide else "values", list(values), {key: key for key in given}


def _for_model(
    shared: LikelihoodRecipe, model: Any, passing: str, columns: Sequence[str]
) -> LikelihoodRecipe:
    changes: dict[str, Any] = {}
    stats = sys.modules.get("scipy.stats")
    if isinstance(model, str):
        family = named_family(model)
        name = model if family is None else family.name
    elif stats is not None and isinstance(model, stats.rv_continuous | stats.rv_discrete):
        name = f"scipy.{model.name}"
        if model is stats.uniform:  # whose two ends have an exact treatment
            name = "uniform"
        elif model is not getattr(stats, model.name, None):
            name, changes["given_model"] = f"scipy.{type(model).__name__}", model
    elif callable(model) and not isinstance(model, type):
        name = getattr(model, "__name__", "").strip("<>").replace("lambda", "") or "loglik"
        changes = {"signature": _signature(shared, model, passing, columns), "given_model": model}
    else:
        raise HookeError(
            'The distribution is a name such as "gamma", one of SciPy\'s such as stats.gumbel_r '
            "(without parameters), or a log-likelihood such as f(x, mu, sigma)."
        )
    if "signature" not in changes and len(columns) != 1:
        raise DataError(
            f'Give one column of values, as in mle("{name}", x) or mle("{name}", "x", data=table).'
        )
    column = columns[0] if len(columns) == 1 and "signature" not in changes else shared.column
    recipe = replace(shared, distribution=name, column=column, **changes)
    if isinstance(model, str) and recipe.likelihood_family is not None:
        name = recipe.likelihood_family.name
    formula = written_model(name, column, shared.fixed, shared.location)
    return replace(recipe, distribution=name, formula=formula)


def _signature(shared: LikelihoodRecipe, model: Any, passing: str, columns: Sequence[str]) -> Any:
    if shared.censored or shared.trials or shared.location:
        raise HookeError(
            "censored=, trials= and location= are for distributions. Write them into your "
            "log-likelihood."
        )
    stated = [*shared.start, *shared.fixed, *shared.bounds]
    signature = Signature.read(model, passing, columns, stated)
    if not 0 < len(signature.parameters) <= _MOST_PARAMETERS:
        raise HookeError(
            f"A log-likelihood takes the data and then 1 to {_MOST_PARAMETERS} named parameters, "
            "as in f(x, mu, sigma)."
        )
    return signature


def _own_options(recipes: Sequence[LikelihoodRecipe]) -> list[LikelihoodRecipe]:
    """Each recipe with only the options that name its parameters."""
    names = [{parameter.name for parameter in recipe.parameters} for recipe in recipes]
    anyones, kept = set().union(*names), []
    for recipe, own in zip(recipes, names, strict=True):
        options: dict[str, Any] = {
            option: {
                k: v for k, v in getattr(recipe, option).items() if k in own or k not in anyones
            }
            for option in ("start", "fixed", "bounds")
        }
        formula = written_model(
            recipe.distribution, recipe.column, options["fixed"], recipe.location
        )
        kept.append(replace(recipe, formula=formula, **options))
        kept[-1].check()
    return kept
