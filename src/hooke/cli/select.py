"""hooke select"""

import inspect
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

import hooke as hk
from hooke.cli.app import command
from hooke.cli.options import File, Formula, Reading, folds_option
from hooke.cli.output import FitOutput
from hooke.errors import HookeError, check_choice

# Each method's function, and what it sets.
_METHODS: dict[str, tuple[str, dict[str, str]]] = {
    "subsets": ("subsets", {}),
    **{way: ("subsets", {"method": way}) for way in ("forward", "backward", "both")},
    **{name: (name.replace("-", "_"), {}) for name in ("lasso", "ridge", "elastic-net")},
    **{name: (name, {}) for name in ("polynomial", "knn")},
}


def _option(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


@dataclass
class Choosing:
    """What is not given keeps the default of the method's function."""

    by: Annotated[str | None, _option("CRITERION", "For terms: bic, aic, cp, adj_r2 or cv.")] = None
    force: Annotated[list[str] | None, _option("TERM", "A term to keep; may be repeated.")] = None
    penalty: Annotated[str | None, _option("X,...", "A penalty, or several to choose among.")] = (
        None
    )
    mix: Annotated[float | None, _option("X", "The lasso's share of the elastic net.")] = None
    degrees: Annotated[str | None, _option("N,...", "The highest degree, or several.")] = None
    k: Annotated[str | None, _option("N,...", "How many neighbours, or several.", "--k", "-k")] = (
        None
    )
    family: Annotated[str | None, _option("NAME", "gaussian, binomial or poisson.")] = None
    link: Annotated[str | None, _option("NAME", "For terms: the link, as in hooke glm.")] = None
    event: Annotated[str | None, _option("LEVEL", "The outcome whose chance is modelled.")] = None
    folds: Annotated[str | None, _option("N", "A count, loo, or a fraction to hold out.")] = None
    rule: Annotated[str | None, _option("NAME", "best, or one-se for a simpler model.")] = None
    seed: Annotated[int | None, _option("N", "Seeds the folds.")] = None
    weights: Annotated[str | None, _option("COLUMN", "Relative precisions.")] = None
    freq: Annotated[str | None, _option("COLUMN", "Repeat counts.")] = None
    cluster: Annotated[str | None, _option("COLUMN", "Groups of rows that share a fold.")] = None

    def given(self) -> dict[str, Any]:
        options = {name: value for name, value in vars(self).items() if value is not None}
        for name in options.keys() & {"penalty", "degrees", "k"}:
            options[name] = _numbers(name, options[name])
        if self.folds is not None:
            options["folds"] = folds_option(self.folds)
        return options


def _numbers(option: str, given: str) -> float | list[float]:
    try:
        values = [float(part) for part in given.split(",") if part]
    except ValueError:
        raise HookeError(f"--{option} cannot be {given!r}. Give a number, such as 10.") from None
    return values[0] if len(values) == 1 and "," not in given else values


@command("select")
def select(
    file: File,
    formula: Formula,
    *,
    method: Annotated[str, _option("NAME", f"One of {', '.join(_METHODS)}.")] = "subsets",
    choosing: Choosing,
    candidates: Annotated[
        bool, Option("--candidates", help="Give the whole table of what was tried too.")
    ] = False,
    output: FitOutput,
    reading: Reading,
) -> None:
    """Let the data choose the terms, a penalty, a degree or a number of neighbours.

    \b
    Examples:
      hooke select players.csv "salary ~ ." --by aic --force age
      hooke select genes.csv "ill ~ ." --method lasso --family binomial --rule one-se
      hooke select curve.csv "y ~ x" --method polynomial --candidates
    """
    name, settled = _METHODS[check_choice("--method", method.replace("_", "-"), _METHODS)]
    function, options = getattr(hk, name), choosing.given()
    for option in sorted(options.keys() - inspect.signature(function).parameters):
        raise HookeError(f"--{option} has no meaning with --method {method}. Leave it out.")
    fit = function(formula, reading.open(file), **settled, **options)
    output.deliver(fit, {"candidates": fit.candidates} if candidates else None)
