"""What a fit's summary says."""

import math
from typing import TYPE_CHECKING

import numpy as np

from hooke import text
from hooke.errors import listing
from hooke.formula.design import is_pair
from hooke.models.glm.deviance import statistic_name
from hooke.models.glm.effects import ratio_name
from hooke.models.glm.families import Family

if TYPE_CHECKING:
    from hooke.models.glm.fit import GeneralizedFit


def title(family: Family) -> str:
    if (family.name, family.link_name) == ("binomial", "logit"):
        return "Logistic regression"
    return f"{family.kind.title} regression ({family.link_name} link)"


def body(fit: "GeneralizedFit") -> list[text.Grid | text.Lines]:
    lines = [
        *_about_event(fit),
        *fit.about_aliases(),
        *_about_separation(fit),
        *_about_fit(fit),
        f"{fit.about_errors()} {_about_intervals(fit)}".strip(),
    ]
    return [fit.estimates_grid(), *_ratios(fit), text.Lines(lines)]


def _ratios(fit: "GeneralizedFit") -> list[text.Grid]:
    name, table = ratio_name(fit.family), fit.columns()
    if name is None:
        return []
    with np.errstate(over="ignore"):
        values = np.exp([table["estimate"], table["low"], table["high"]]).T
    rows = [
        [
            term,
            *(text.number(x, text.digits_to_resolve(row[0], (row[2] - row[1]) / 4)) for x in row),
        ]
        for term, row in zip(fit.terms, values.tolist(), strict=True)
    ]
    share = text.percent(fit.recipe.level)
    header = ["", name, f"{share} low", f"{share} high"]
    return [text.Grid(header, rows[fit.design.terms.intercept :])]


def _about_event(fit: "GeneralizedFit") -> list[str]:
    response = fit.design.terms.response
    if response is None or "event" not in fit.stats:
        return []
    if is_pair(response):
        return [f"The event is {response.args[0]}, as against {response.args[1]}."]
    return [f"The event is {response} = {fit.stats['event']}."]


def _about_separation(fit: "GeneralizedFit") -> list[str]:
    if fit.recipe.firth:
        return ["The estimates maximize Firth's penalized likelihood."]
    if (separation := fit.separation) is None:
        return []
    terms, limits = np.array(fit.terms), separation.limits
    rows = text.counted(separation.n, "row")
    if fit.family.kind.response == "count":
        cause = f"Separation: the terms single out {rows} whose counts are all zero"
    elif separation.n == fit.tally.n:
        cause = "Complete separation: the terms predict every outcome exactly"
    else:
        cause = f"Separation: the terms predict the outcomes of {rows} exactly"
    effects = []
    if (infinite := np.isinf(limits)).any():
        verb = "estimate of {} is" if infinite.sum() == 1 else "estimates of {} are"
        effects.append(f"the {verb.format(listing(terms[infinite]))} infinite")
    if (free := np.isnan(limits)).any():
        effects.append(f"any value of {listing(terms[free])} fits as well as any other")
    line = f"{cause}, so {', and '.join(effects)}."
    if fit.family.name in ("binomial", "poisson"):
        line += f" For a finite fit:{text.CODE}{fit.recipe.call(firth=True)}"
    return [line]


def _about_fit(fit: "GeneralizedFit") -> list[str]:
    stats = fit.stats
    deviance, null = (text.number(stats[name], 5) for name in ("deviance", "null_deviance"))
    df = text.counted(stats["df_residual"], "degree")
    lines = [f"Deviance {deviance} on {df} of freedom; without the predictors, {null}."]
    if math.isfinite(stats["aic"]):
        lines[0] += f" AIC {stats['aic']:.1f}, BIC {stats['bic']:.1f}."
    if not fit.dispersion_is_known:
        lines.append(f"Dispersion {text.number(stats['dispersion'])}, from Pearson's residuals.")
    if stats.get("theta") == math.inf:
        lines.append(
            "Theta is infinite: the counts vary no more than a Poisson, which this fit is."
        )
    elif "theta" in stats:
        theta, error = text.number(stats["theta"]), text.number(stats["theta_se"])
        lines.append(
            f"Theta {theta} (standard error {error}); the variance is mean + mean² / theta."
        )
    if not math.isnan(stats["model_statistic"]):
        name, rest = statistic_name(fit), fit.joint_df
        df = text.counted(stats["model_df"], "degree")
        if name == "F" and math.isfinite(rest):
            df = f"{stats['model_df']} and {text.count(rest)} degrees"
        lines.append(
            f"All terms together: {name} = {text.number(stats['model_statistic'])} on {df} of "
            f"freedom, {text.p_clause(stats['model_p_value'])}."
        )
    return lines


def _about_intervals(fit: "GeneralizedFit") -> str:
    profiled, terms = fit.profiled, np.array(fit.terms)
    if not profiled.any():
        return ""
    if (profiled | np.isnan(fit.coef)).all():
        return "Intervals and p-values come from the profile likelihood."
    return (
        f"The intervals and p-values of {listing(terms[profiled])} come from the profile "
        'likelihood; .table(interval="profile") gives that for every term.'
    )
