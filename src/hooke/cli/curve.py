"""hooke curve and hooke orthogonal"""

from typing import Annotated, Any

from typer import Argument, Option

import hooke as hk
from hooke.cli.app import command
from hooke.cli.options import By, Errors, File, Formula, Reading, Sigma
from hooke.cli.output import FitOutput
from hooke.errors import HookeError

Values = list[str] | None


def _assignments(option: str, written: Values) -> dict[str, Any]:
    """a=1,b=2 as a dict; for --bounds, a=0:1 or a=0: as pairs."""
    found: dict[str, Any] = {}
    for entry in (entry for given in written or () for entry in given.split(",")):
        name, _, value = (part.strip() for part in entry.rpartition("="))
        try:
            if not name or name in found:
                raise ValueError
            if option == "bounds":
                low, high = (float(end) if end.strip() else None for end in value.split(":"))
            found[name] = (low, high) if option == "bounds" else float(value)
        except ValueError:
            example = "k=0:1,a=0:" if option == "bounds" else "k=0.3,a=50"
            raise HookeError(
                f"Cannot read {entry!r}. Name each parameter once, as in --{option} {example}"
            ) from None
    return found


@command("curve")
def curve(
    file: File,
    formula: Annotated[
        str, Argument(help='The curve, in quotes, such as "y ~ a * exp(-k * t) + c".')
    ],
    *,
    start: Annotated[
        Values, Option(metavar="NAME=VALUE,...", help="Starting values, for any parameters.")
    ] = None,
    bounds: Annotated[
        Values, Option(metavar="NAME=LOW:HIGH,...", help="Bounds. Either end may be left out.")
    ] = None,
    fixed: Annotated[
        Values, Option(metavar="NAME=VALUE,...", help="Parameters to hold at known values.")
    ] = None,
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
    given = {"start": start, "bounds": bounds, "fixed": fixed}
    options: dict[str, Any] = {name: _assignments(name, value) for name, value in given.items()}
    options |= {"interval": interval, "sigma": sigma, "by": by}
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
