"""hooke glm"""

from typing import Annotated, Any

from typer import Option

import hooke as hk
from hooke.cli.app import command
from hooke.cli.options import By, Errors, File, Formula, Reading
from hooke.cli.output import FitOutput
from hooke.errors import HookeError


@command("glm")
def glm(
    file: File,
    formula: Formula,
    *,
    family: Annotated[
        str,
        Option(
            help="binomial, poisson, negative-binomial, gamma, gaussian, quasibinomial or "
            "quasipoisson."
        ),
    ] = "binomial",
    link: Annotated[
        str | None, Option(help="logit, probit, cloglog, log, identity, inverse or sqrt.")
    ] = None,
    event: Annotated[str | None, Option(help="The outcome whose chance is modelled.")] = None,
    firth: Annotated[bool, Option("--firth", help="Keep the estimates finite.")] = False,
    effects: Annotated[bool, Option("--effects", help="Add average marginal effects.")] = False,
    anova: Annotated[
        int | None, Option(metavar="TYPE", help="Add a deviance table of type 1, 2 or 3.")
    ] = None,
    confusion: Annotated[
        float | None, Option(metavar="THRESHOLD", help="Add a confusion table at this chance.")
    ] = None,
    errors: Errors,
    by: By = None,
    output: FitOutput,
    reading: Reading,
) -> None:
    """Fit a logistic regression, or another generalized linear model.

    \b
    Examples:
      hooke glm trial.csv "died ~ age + dose"
      hooke glm claims.csv "claims ~ age + offset(log(years))" --family poisson
      hooke glm trial.csv "died ~ age + dose" --effects --confusion 0.2
    """
    if by is not None and (effects or anova is not None or confusion is not None):
        raise HookeError("--effects, --anova and --confusion are for one fit. Leave out --by.")
    model: dict[str, Any] = {"family": family, "link": link, "event": event, "firth": firth}
    fit = hk.glm(formula, reading.open(file), by=by, **model, **vars(errors))
    further: dict[str, Any] = {}
    if effects:
        further["effects"] = fit.marginal_effects()
    if anova is not None:
        further["anova"] = hk.anova(fit, type=anova)
    if confusion is not None:
        further["confusion"] = fit.confusion(threshold=confusion)
    output.deliver(fit, further)
