"""hooke lm"""

import hooke as hk
from hooke.cli.app import command
from hooke.cli.options import By, Errors, File, Formula, Reading, Sigma
from hooke.cli.output import FitOutput


@command("lm")
def lm(
    file: File,
    formula: Formula,
    *,
    errors: Errors,
    sigma: Sigma = None,
    by: By = None,
    output: FitOutput,
    reading: Reading,
) -> None:
    """Fit a linear model by least squares.

    \b
    Examples:
      hooke lm sales.csv "sales ~ tv + radio"
      hooke lm sales.csv "log(sales) ~ tv * region" --se robust --save fit.json
      cat sales.csv | hooke lm - "sales ~ ." --json
    """
    output.deliver(hk.lm(formula, reading.open(file), sigma=sigma, by=by, **vars(errors)))
