"""The bootstrap of a fit, of a named statistic, or of the user's function."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from hooke.data.progress import progress_option
from hooke.errors import HookeError, check_fraction
from hooke.inference.fit import Fit
from hooke.inference.origin import remembered
from hooke.inference.result import Result
from hooke.numeric.random import check_seed
from hooke.numeric.threads import single_threaded_blas
from hooke.resampling.batches import check_resamples, resample_keys
from hooke.resampling.bootstrap.of_fit import fit_experiment
from hooke.resampling.bootstrap.of_function import function_experiment
from hooke.resampling.bootstrap.of_samples import named_experiment
from hooke.resampling.bootstrap.plan import Plan
from hooke.resampling.bootstrap.result import Bootstrap, check_interval
from hooke.resampling.statistics import Named

_MOST_CELLS = 100_000_000


@remembered
def bootstrap(
    data: Any,
    statistic: str | Callable[..., Any] | None = None,
    *,
    resamples: int | None = None,
    interval: str | None = None,
    scheme: str | None = None,
    strata: Any = None,
    cluster: Any = None,
    block: int | None = None,
    at: Any = None,
    column: str | None = None,
    freq: str | None = None,
    paired: bool | None = None,
    effect: str | None = None,
    q: float | None = None,
    trim: float | None = None,
    level: float | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Bootstrap:
    """Standard errors, bias and intervals by resampling, as in bootstrap(fit).

    data: a fit, an array, a tuple of arrays, or a table.
    statistic: "mean" (the default), "median", "quantile" (with q=), "variance", "sd",
        "trimmed_mean" (with trim=) or "correlation"; or a function of the data, or of a fit,
        that returns a number, an array or a dict.
    resamples: by default 9,999 for a named statistic, 500 for a tuned fit, and else 2,000.
    interval: "bca", "percentile", "basic", "normal" or "studentized". The default is BCa, and
        percentile for a tuned fit.
    scheme: "rows", "strata", "clusters", "blocks" or "poisson"; for a fit also "residual", "wild"
        or "parametric". By default it follows from strata=, cluster= and block=.
    strata, cluster: a column's name, or a label for each row. A fit's own cluster= is the default.
    block: the length of moving blocks; by default the cube root of the number of rows.
    at: new rows; a fit's predictions for them are resampled instead of its coefficients.
    column: for a table, the column; "y ~ g" for groups; or "y ~ x" for a correlation or pairs.
    freq: a column that says how many times each row was observed.
    paired: whether two samples are measurements of the same rows.
    effect: of two samples, the "difference" (first less second; the default) or the "ratio".
    level: the intervals' confidence level; by default the fit's, or 0.95.
    """
    if isinstance(data, str) and not isinstance(statistic, str | None) and not callable(statistic):
        raise HookeError(f'The table comes first: bootstrap(table, "mean", column={data!r:.60}).')
    seed = check_seed(seed)
    resamples = None if resamples is None else check_resamples(resamples)
    interval = None if interval is None else check_interval(interval)
    usual_level = data.recipe.level if isinstance(data, Fit) else 0.95
    level = usual_level if level is None else check_fraction("level", level)
    plan = Plan(scheme, strata, cluster, block)
    of_named = {"column": column, "freq": freq, "effect": effect, "q": q, "trim": trim}
    # BLAS's own threads, once woken between batches, would spin through them.
    with (
        progress_option(progress),
        nullcontext() if callable(statistic) else single_threaded_blas(),
    ):
        if isinstance(data, Fit):
            if not (statistic is None or callable(statistic)):
                raise HookeError(
                    f"After a fit comes a function of it, not {statistic!r:.40}. Options have "
                    "names, as in bootstrap(fit, resamples=2000)."
                )
            _refuse("a fit", **of_named, paired=paired)
            experiment = fit_experiment(data, statistic, at, plan)
        elif isinstance(data, Result):
            raise HookeError(f"A {type(data).__name__} cannot be resampled. Give one fit, or data.")
        elif callable(statistic):
            _refuse("a function of data", **of_named, at=at)
            experiment = function_experiment(data, statistic, plan, paired)
        else:
            _refuse("a named statistic", at=at)
            named = Named.of("mean" if statistic is None else statistic, q, trim)
            experiment = named_experiment(
                data, named, plan, column=column, freq=freq, paired=bool(paired), effect=effect
            )
        interval = interval or ("percentile" if experiment.influence is None else "bca")
        resamples = resamples or experiment.usual_resamples
        if resamples * len(experiment.terms) > _MOST_CELLS:
            raise HookeError(
                f"{resamples:,} resamples of {len(experiment.terms):,} quantities pass the limit "
                f"of {_MOST_CELLS:,} replicates in all. Ask for fewer resamples."
            )
        keys = resample_keys(seed, "bootstrap", resamples)
        outcome = experiment.run(keys, interval == "studentized")
        return Bootstrap(
            experiment=experiment,
            outcome=outcome,
            keys=keys,
            interval=interval,
            level=level,
            seed=seed,
        )


def _refuse(subject: str, **options: Any) -> None:
    for option, value in options.items():
        if value is not None:
            raise HookeError(f"{option}= has no meaning for the bootstrap of {subject}.")
