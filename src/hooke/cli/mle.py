"""hooke mle"""

from typing import Annotated, Any

from typer import Argument, Option

import hooke as hk
from hooke.cli.app import command
from hooke.cli.options import By, File, Level, Reading
from hooke.cli.output import FitOutput
from hooke.cli.parameters import Parameters


@command("mle")
def mle(
    file: File,
    column: Annotated[str, Argument(help='A column, or an expression such as "log(time)".')],
    distributions: Annotated[
        list[str],
        Argument(
            metavar="DISTRIBUTION...",
            help="normal, lognormal, exponential, gamma, weibull, beta, t, uniform, bernoulli, "
            "binomial, poisson, geometric, negative_binomial, or a name from scipy.stats. "
            "Several are ranked by AIC.",
        ),
    ],
    *,
    parameters: Parameters,
    prior: Annotated[
        list[str] | None,
        Option(metavar="NAME=DIST", help='A prior, such as "p=beta(2, 2)". May be repeated.'),
    ] = None,
    location: Annotated[
        bool, Option("--location", help="Also estimate where the support starts.")
    ] = False,
    trials: Annotated[
        str | None, Option(metavar="N|COLUMN", help="The binomial's number of trials.")
    ] = None,
    freq: Annotated[str | None, Option(metavar="COLUMN", help="Repeat counts.")] = None,
    censored: Annotated[
        str | None, Option(metavar="COLUMN", help="1 or true where the value is a lower limit.")
    ] = None,
    se: Annotated[
        str, Option(metavar="KIND", help="Standard errors: classical or robust.")
    ] = "auto",
    cluster: Annotated[
        str | None, Option(metavar="COLUMN", help="Groups of rows that may depend on each other.")
    ] = None,
    by: By = None,
    level: Level = 0.95,
    output: FitOutput,
    reading: Reading,
) -> None:
    """Fit a distribution to a column by maximum likelihood.

    \b
    Examples:
      hooke mle claims.csv amount gamma
      hooke mle claims.csv amount gamma lognormal weibull
      hooke mle lamps.csv hours weibull --censored still_on --fixed shape=2
    """
    pairs = [entry.partition("=")[::2] for entry in prior or ()]
    priors: Any = "flat" if prior == ["flat"] else {name.strip(): law for name, law in pairs}
    if isinstance(priors, dict) and not all(priors.values()):
        raise hk.HookeError('--prior takes a name and a distribution, as in "p=beta(2, 2)".')
    result = hk.mle(
        distributions if len(distributions) > 1 else distributions[0],
        column,
        data=reading.open(file),
        **parameters.options(),
        prior=priors or None,
        location=location,
        trials=int(trials) if trials and trials.isdecimal() else trials,
        freq=freq,
        censored=censored,
        se=se,
        cluster=cluster,
        by=by,
        level=level,
    )
    output.deliver(result)
