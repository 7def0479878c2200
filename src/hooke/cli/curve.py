"""hooke curve and hooke orthogonal"""

from typing import Annotated, Any

from typer import Argument, Option

import hooke as hk
from hooke.cli.app import command
from hooke.cli.options import By, Errors, File, Formula, Reading, Sigma
from hooke.cli.output import FitOutput
from hooke.cli.parameters import Parameters


@command("curve")
def curve(
    file: File,
    formula: Annotated[
        str, Argument(help='The curve, in quotes, such as "y ~ a * exp(-k * t) + c".')
    ],
    *,
    parameters: Parameters,
    interval: Annotated[
        str | None, Option(metavar="KIND", help="wald or profile; by default, whichever suits.")
    ] = None,
    errors: Errors,
    sigma: Sigma = None,
    by: By = None,
    output: FitOutput,
    reading: Reading,
) -> None:
    """Fit a curve by least squares, with or without starting values.

    Names that are not columns are parameters. Named shapes: exponential_decay, exponential_growth,
    power_law, logistic, dose_response, michaelis_menten, gaussian, lorentzian, damped_oscillation
    and broken_line.

    \b
    Examples:
      hooke curve decay.csv "counts ~ a * exp(-k * t) + c"
      hooke curve decay.csv "counts ~ a * exp(-k * t) + c" --bounds k=0: --fixed c=12
      hooke curve spring.csv "distance ~ broken_line(9.81 * mass)" --save fit.json
    """
    options: dict[str, Any] = {"interval": interval, "sigma": sigma, "by": by}
    options |= parameters.options()
    output.deliver(hk.curve(formula, reading.open(file), **options, **vars(errors)))


@command("orthogonal")
def orthogonal(
    file: File,
    formula: Formula,
    *,
    ratio: Annotated[
        float, Option(help="The variance of the response's errors over the predictor's.")
    ] = 1.0,
    errors: Errors,
    by: By = None,
    output: FitOutput,
    reading: Reading,
) -> None:
    """Fit a line with error in both variables (Deming regression).

    \b
    Example:
      hooke orthogonal methods.csv "new ~ old" --ratio 2
    """
    output.deliver(hk.orthogonal(formula, reading.open(file), ratio=ratio, by=by, **vars(errors)))
