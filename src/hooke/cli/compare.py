"""hooke compare"""

import re
from typing import Annotated, Any

from typer import Argument, Option

import hooke as hk
from hooke.cli.app import command
from hooke.cli.options import File, Level, Reading, folds_option
from hooke.cli.output import Output
from hooke.errors import check_choice
from hooke.models.catalogue import REGRESSIONS, WITH_FAMILY


def _fit(spelling: str, data: Any, family: str | None, options: dict[str, str]) -> Any:
    model, formula = "lm" if family is None else "glm", spelling
    if named := re.fullmatch(r"\s*([\w-]+):(.*~.*)", spelling, re.DOTALL):
        model, formula = (
            check_choice("The model", named[1].replace("-", "_"), REGRESSIONS),
            named[2],
        )
    if family is not None and model in WITH_FAMILY:
        options = options | {"family": family}
    return getattr(hk, model)(formula.strip(), data, **options)


@command("compare")
def compare(
    file: File,
    formulas: Annotated[
        list[str], Argument(help='Models in quotes. A prefix picks the kind: "knn: y ~ x".')
    ],
    *,
    family: Annotated[
        str | None, Option(metavar="NAME", help="Fit generalized linear models, such as binomial.")
    ] = None,
    folds: Annotated[
        str, Option("--folds", "--cv", metavar="K", help="A count, loo, or a fraction held out.")
    ] = "10",
    repeats: Annotated[int, Option(metavar="N", help="Times to shuffle the folds anew.")] = 1,
    cluster: Annotated[
        str | None, Option(metavar="COLUMN", help="Groups of rows to keep in one fold.")
    ] = None,
    order: Annotated[
        str | None, Option(metavar="COLUMN", help="Times: predict only from earlier rows.")
    ] = None,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="Relative precisions.")] = None,
    freq: Annotated[str | None, Option(metavar="COLUMN", help="Repeat counts.")] = None,
    loss: Annotated[
        str | None, Option(metavar="NAME", help="mse, mae, deviance, log_loss or error_rate.")
    ] = None,
    importance: Annotated[
        bool, Option("--importance", help="Also show which predictors the best model needs.")
    ] = False,
    level: Level = 0.95,
    seed: Annotated[int, Option(help="Another seed gives other folds.")] = 0,
    output: Output,
    reading: Reading,
) -> None:
    """Rank models by their error on rows they have not seen.

    A formula is fitted by lm, or by glm if there is a --family, unless it starts with one of
    subsets:, ridge:, lasso:, elastic-net:, curve:, orthogonal:, polynomial:, knn: or smooth:.

    \b
    Examples:
      hooke compare sales.csv "sales ~ tv" "sales ~ tv * radio" "knn: sales ~ tv + radio"
      hooke compare loans.csv "default ~ ." "lasso: default ~ ." --family binomial --importance
    """
    data = reading.open(file)
    columns = {"weights": weights, "freq": freq, "cluster": cluster}
    options = {option: column for option, column in columns.items() if column is not None}
    comparison = hk.compare(
        *(_fit(formula, data, family, options) for formula in formulas),
        folds=folds_option(folds),
        repeats=repeats,
        order=order,
        loss=loss,
        level=level,
        seed=seed,
    )
    output.deliver(comparison, {"importance": comparison.importance()} if importance else None)
