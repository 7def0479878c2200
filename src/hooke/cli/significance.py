"""hooke test ..."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option, Typer

import hooke as hk
from hooke.cli.app import app, command
from hooke.cli.everyday import (
    Alternative,
    Compared,
    Counting,
    Effect,
    KnownSigma,
    Paired,
    Seed,
    named_numbers,
    numbers,
)
from hooke.cli.options import File, Reading
from hooke.cli.output import Output
from hooke.errors import HookeError

tests = Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(tests, name="test", help="Test a hypothesis, and estimate the effect.")

Counts = Annotated[str, Argument(metavar="COUNTS|FILE", help="Counts, or a file of rows to count.")]
More = Annotated[
    list[str] | None,
    Argument(metavar="[COUNTS...|FORMULA]", help='More counts, or a column or "y ~ group".'),
]
Event = Annotated[str | None, Option(metavar="LABEL", help="The outcome that is a success.")]
Pooled = Annotated[bool, Option("--pooled", help="Assume that the groups have equal variances.")]
Pairs = Annotated[bool, Option("--pairs", help="Give the table of all pairs of groups instead.")]
Method = Annotated[str, Option(metavar="KIND", help="auto, exact, asymptotic or simulated.")]


@dataclass
class Shift(Counting):
    mu: Annotated[float, Option(help="The value, or the difference, under the null.")] = 0.0
    paired: Paired = False
    alternative: Alternative = "two-sided"


@dataclass
class Draws:
    resamples: Annotated[int | None, Option(metavar="N", help="Draws, if p is simulated.")] = None
    seed: Seed = 0

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def _counts_or_rows(file: str, more: list[str] | None, reading: Reading) -> tuple[bool, list[Any]]:
    """Whether counts were typed; then each list of them, or else the formula and the data."""
    words = [file, *(more or [])]
    if all(re.fullmatch(r"[-+0-9.,;\s]+", word) for word in words) and file != "-":
        return True, [numbers(row) for word in words for row in word.split(";")]
    if len(words) != 2:
        raise HookeError('Give counts, such as 3,1 1,3, or a file and a formula, such as "y ~ g".')
    return False, [words[1], reading.open(file)]


def _table(file: str, more: list[str] | None, reading: Reading) -> list[Any]:
    typed, found = _counts_or_rows(file, more, reading)
    return [found if len(found) > 1 else found[0], None] if typed else found


def _successes(file: str, more: list[str] | None, reading: Reading) -> list[Any]:
    _, found = _counts_or_rows(file, more, reading)
    if len(found) != 2:
        raise HookeError(
            "Give the successes, then the trials: 9 20, or 15,25 50,50 for two groups."
        )
    return found


@command("t", tests)
def t(
    file: File,
    formula: Compared,
    *,
    pooled: Pooled = False,
    shift: Shift,
    output: Output,
    reading: Reading,
) -> None:
    """Test one mean, or compare two (Welch's test).

    \b
    Examples:
      hooke test t trial.csv weight --mu 70
      hooke test t trial.csv "weight ~ diet"
      hooke test t trial.csv "after ~ before" --paired
    """
    output.deliver(hk.t_test(formula, reading.open(file), pooled=pooled, **vars(shift)))


@command("z", tests)
def z(
    file: File,
    formula: Compared,
    *,
    sigma: KnownSigma = None,
    shift: Shift,
    output: Output,
    reading: Reading,
) -> None:
    """Test means whose standard deviation is known.

    \b
    Example:
      hooke test z scores.csv iq --mu 100 --sigma 15
    """
    output.deliver(hk.z_test(formula, reading.open(file), sigma=numbers(sigma), **vars(shift)))


@command("rank", tests)
def rank(
    file: File,
    formula: Compared,
    *,
    method: Method = "auto",
    pairs: Pairs = False,
    shift: Shift,
    draws: Draws,
    output: Output,
    reading: Reading,
) -> None:
    """Test by ranks: signed-rank, rank-sum or Kruskal-Wallis.

    \b
    Example:
      hooke test rank trial.csv "weight ~ diet"
    """
    data = reading.open(file)
    result: Any = hk.rank_test(formula, data, method=method, **vars(shift), **draws.given())
    if pairs and not hasattr(type(result), "pairs"):
        raise HookeError("--pairs is for three or more groups. Leave it out.")
    output.deliver(result.pairs if pairs else result)


@command("permutation", tests)
def permutation(
    file: File,
    formula: Compared,
    *,
    statistic: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="mean, t, median, quantile, trimmed_mean, variance, sd or correlation.",
        ),
    ] = None,
    term: Annotated[
        str | None, Option(metavar="NAME", help="Test this term of a linear model instead.")
    ] = None,
    q: Annotated[float | None, Option("--q", help="Which quantile, such as 0.9.")] = None,
    trim: Annotated[float | None, Option(help="The share trimmed from each end.")] = None,
    exact: Annotated[
        bool | None, Option("--exact/--no-exact", help="Whether to list every arrangement.")
    ] = None,
    shift: Shift,
    draws: Draws,
    output: Output,
    reading: Reading,
) -> None:
    """Test by rearranging the data.

    \b
    Examples:
      hooke test permutation trial.csv "weight ~ diet" --statistic median
      hooke test permutation trial.csv "weight ~ diet + age" --term diet
    """
    options: dict[str, Any] = {
        "statistic": statistic,
        "term": term,
        "q": q,
        "trim": trim,
        "exact": exact,
    }
    data = reading.open(file)
    output.deliver(hk.permutation_test(formula, data, **options, **vars(shift), **draws.given()))


@command("anova", tests)
def anova(
    file: File,
    formula: Compared,
    *,
    pooled: Pooled = False,
    pairs: Pairs = False,
    counting: Counting,
    output: Output,
    reading: Reading,
) -> None:
    """Compare several groups' means (Welch's ANOVA).

    \b
    Example:
      hooke test anova trial.csv "weight ~ diet"
    """
    result = hk.anova_test(formula, reading.open(file), pooled=pooled, **vars(counting))
    output.deliver(result.pairs if pairs else result)


@command("correlation", tests)
def correlation(
    file: File,
    formula: Annotated[str, Argument(help='Two columns, as "y ~ x".')],
    *,
    method: Annotated[str, Option(metavar="KIND", help="pearson or spearman.")] = "pearson",
    alternative: Alternative = "two-sided",
    counting: Counting,
    output: Output,
    reading: Reading,
) -> None:
    """Estimate and test a correlation.

    \b
    Example:
      hooke test correlation trial.csv "weight ~ height"
    """
    options = {"method": method, "alternative": alternative, **vars(counting)}
    output.deliver(hk.correlation(formula, reading.open(file), **options))


@command("binomial", tests)
def binomial(
    file: Counts,
    more: More = None,
    *,
    p: Annotated[float, Option("--p", help="The chance of success under the null.")] = 0.5,
    alternative: Alternative = "two-sided",
    event: Event = None,
    counting: Counting,
    output: Output,
    reading: Reading,
) -> None:
    """Test one proportion exactly.

    \b
    Examples:
      hooke test binomial 9 20 --p 0.25
      hooke test binomial trial.csv cured
    """
    options = {"p": p, "alternative": alternative, "event": event, **vars(counting)}
    output.deliver(hk.binomial_test(*_successes(file, more, reading), **options))


@command("proportions", tests)
def proportions(
    file: Counts,
    more: More = None,
    *,
    effect: Effect = "difference",
    method: Annotated[str, Option(metavar="KIND", help="auto, exact or asymptotic.")] = "auto",
    alternative: Alternative = "two-sided",
    event: Event = None,
    counting: Counting,
    output: Output,
    reading: Reading,
) -> None:
    """Compare two proportions.

    \b
    Examples (15 of 50 against 25 of 60; then from rows):
      hooke test proportions 15,25 50,60
      hooke test proportions trial.csv "cured ~ diet"
    """
    options: dict[str, Any] = {
        "effect": effect,
        "method": method,
        "alternative": alternative,
        "event": event,
    }
    k, n = _successes(file, more, reading)
    output.deliver(hk.proportions_test(k, n, **options, **vars(counting)))


@command("fisher", tests)
def fisher(
    file: Counts,
    more: More = None,
    *,
    alternative: Alternative = "two-sided",
    draws: Draws,
    counting: Counting,
    output: Output,
    reading: Reading,
) -> None:
    """Test a table's independence exactly.

    \b
    Examples (a table, row by row; then from rows):
      hooke test fisher 3,1 1,3 --alternative greater
      hooke test fisher trial.csv "cured ~ diet"
    """
    options = {"alternative": alternative, **draws.given(), **vars(counting)}
    output.deliver(hk.fisher_test(*_table(file, more, reading), **options))


@command("chi2", tests)
def chi2(
    file: Counts,
    more: More = None,
    *,
    p: Annotated[
        str | None, Option("--p", metavar="SHARES", help="Such as 9,3,3,1 or a=0.2,b=0.8.")
    ] = None,
    estimated: Annotated[int, Option(help="Parameters of --p estimated from these counts.")] = 0,
    method: Annotated[
        str, Option(metavar="KIND", help="auto, exact, asymptotic, simulated or yates.")
    ] = "auto",
    draws: Draws,
    counting: Counting,
    output: Output,
    reading: Reading,
) -> None:
    """Test fit to given shares, or a table's independence.

    \b
    Examples (a test of fit; a table, row by row; from rows):
      hooke test chi2 315,108,101,32 --p 9,3,3,1
      hooke test chi2 20,30,25 15,10,30
      hooke test chi2 trial.csv "cured ~ diet"
    """
    options: dict[str, Any] = {
        "p": named_numbers(p),
        "estimated": estimated,
        "method": method,
        **draws.given(),
    }
    table, data = _table(file, more, reading)
    output.deliver(hk.chi2_test(table, data, **options, **vars(counting)))
