"""hooke bootstrap"""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

import hooke as hk
from hooke.cli.app import command
from hooke.cli.everyday import Counting, Paired, Seed
from hooke.cli.options import File, Reading
from hooke.cli.output import Output

_STATISTICS = "mean, median, quantile, variance, sd, trimmed-mean or correlation."


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


@dataclass
class Resampling:
    statistic: Annotated[str, _option("NAME", _STATISTICS)] = "mean"
    q: Annotated[float | None, _option("X", "Which quantile, such as 0.9.")] = None
    trim: Annotated[float | None, _option("X", "The share trimmed from each end (0.1).")] = None
    effect: Annotated[str | None, _option("KIND", "For two samples: difference or ratio.")] = None
    paired: Paired = False
    resamples: Annotated[int | None, _option("N", "How many; 9,999 by default.")] = None
    interval: Annotated[
        str | None, _option("KIND", "bca (the default), percentile, basic, normal or studentized.")
    ] = None
    scheme: Annotated[str | None, _option("NAME", "rows, blocks or poisson.")] = None
    strata: Annotated[str | None, _option("COLUMN", "Resample within each of its groups.")] = None
    cluster: Annotated[str | None, _option("COLUMN", "Resample its groups whole.")] = None
    block: Annotated[int | None, _option("N", "Resample moving blocks of this many rows.")] = None
    seed: Seed = 0


@command("bootstrap")
def bootstrap(
    file: File,
    column: Annotated[
        str, Argument(help='A column; "y ~ group" for groups; or "y ~ x" for a correlation.')
    ],
    *,
    resampling: Resampling,
    counting: Counting,
    output: Output,
    reading: Reading,
) -> None:
    """Give a statistic's standard error and interval by resampling.

    For a model, add --bootstrap N to the command that fits it.

    \b
    Examples:
      hooke bootstrap pay.csv salary --statistic median
      hooke bootstrap pay.csv "salary ~ sex" --statistic median --effect ratio
      hooke bootstrap pay.csv "salary ~ age" --statistic correlation --cluster firm
    """
    options = vars(resampling) | vars(counting)
    output.deliver(hk.bootstrap(reading.open(file), column=column, **options))
