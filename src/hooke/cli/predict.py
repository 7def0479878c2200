"""hooke predict"""

from typing import Annotated

from typer import Argument, Option

import hooke as hk
from hooke.cli.app import command
from hooke.cli.options import File, Reading
from hooke.cli.output import TableOutput
from hooke.errors import check_choice


@command("predict")
def predict(
    fit_file: Annotated[str, Argument(metavar="FIT", help="A fit written by --save.")],
    file: File,
    *,
    kind: Annotated[
        str | None,
        Option(help="The interval: prediction (for a new row; the usual one), mean, or none."),
    ] = None,
    level: Annotated[float | None, Option(help="Confidence level, if not the fit's own.")] = None,
    output: TableOutput,
    reading: Reading,
) -> None:
    """Predict each row of a file from a saved fit, as CSV in the same order.

    \b
    Examples:
      hooke predict fit.json new.csv
      hooke predict fit.json new.csv --kind mean --output predictions.csv
    """
    from hooke.present.export import render_blocks

    form = check_choice("The output's ending", output.form("csv"), ("csv", "tsv", "json"))
    fit = hk.load(fit_file)
    blocks = fit.prediction_blocks(fit.new_source(reading.open(file)), kind, level)
    output.write(render_blocks(blocks, form))
