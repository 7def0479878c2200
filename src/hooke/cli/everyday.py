"""hooke describe, mean, power and bayes"""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

import hooke as hk
from hooke.cli.app import command
from hooke.cli.options import File, Level, Reading
from hooke.cli.output import Output
from hooke.errors import HookeError

Compared = Annotated[str, Argument(help='A column, or "y ~ group" to compare groups.')]
Alternative = Annotated[str, Option(metavar="SIDE", help="two-sided, less or greater.")]
Paired = Annotated[
    bool, Option("--paired", help='Pairs, as in "after ~ before" or "y ~ time | subject".')
]
Effect = Annotated[str | None, Option(metavar="KIND", help="For two groups: difference or ratio.")]
KnownSigma = Annotated[
    str | None, Option(metavar="NUMBER", help="The known standard deviation, or one a group: 2,3.")
]
Seed = Annotated[int, Option(help="Seeds the random draws.")]


@dataclass
class Counting:
    """Options of every interval and test. Pass on with vars()."""

    freq: Annotated[str | None, Option(metavar="COLUMN", help="Repeat counts.")] = None
    level: Level = 0.95


def numbers(written: str | None) -> Any:
    """A number, or a list if there are commas."""
    if written is None:
        return None
    try:
        found = [float(word) for word in written.split(",")]
    except ValueError:
        raise HookeError(f"Give numbers with commas between them, not {written!r}.") from None
    return found if len(found) > 1 else found[0]


def named_numbers(written: str | None) -> Any:
    """Like `numbers`, and a dict for a=1,b=2."""
    if written is None or "=" not in written:
        return numbers(written)
    pairs = [entry.rpartition("=") for entry in written.split(",")]
    named = {name.strip(): numbers(value) for name, _, value in pairs}
    if len(named) < len(pairs) or "" in named:
        raise HookeError(f"Give each number its own name, as in a=0.2,b=0.8, unlike {written!r}.")
    return named


@command("describe")
def describe(
    file: File,
    columns: Annotated[list[str] | None, Argument(help="The columns, if not all.")] = None,
    *,
    output: Output,
    reading: Reading,
) -> None:
    """Summarize each column of a file.

    \b
    Example:
      hooke describe sales.csv
    """
    output.deliver(hk.describe(reading.open(file), columns=columns or None))


@command("mean")
def mean(
    file: File,
    formula: Compared,
    *,
    sigma: KnownSigma = None,
    sigma_max: Annotated[
        str | None, Option(metavar="NUMBER", help="A bound on the standard deviation.")
    ] = None,
    effect: Effect = None,
    paired: Paired = False,
    counting: Counting,
    output: Output,
    reading: Reading,
) -> None:
    """Give a mean with its interval, or compare two.

    \b
    Examples:
      hooke mean trial.csv weight
      hooke mean trial.csv "weight ~ diet" --effect ratio
    """
    known = {"sigma": numbers(sigma), "sigma_max": numbers(sigma_max)}
    data = reading.open(file)
    output.deliver(hk.mean(formula, data, effect=effect, paired=paired, **known, **vars(counting)))


@dataclass
class Study:
    """A planned study. Pass on with vars()."""

    effect: Annotated[
        float | None, Option(help="A difference in means or proportions, or a correlation.")
    ] = None
    n: Annotated[int | None, Option("--n", "-n", help="The size of each group.")] = None
    power: Annotated[float | None, Option(help="The chance of finding the effect.")] = None
    alpha: Annotated[float, Option(help="The chance of a false positive.")] = 0.05
    alternative: Alternative = "two-sided"
    groups: Annotated[int | None, Option(help="1 for a one-sample test; any for anova.")] = None
    paired: Annotated[bool, Option("--paired", help="n pairs; sigma is of differences.")] = False
    ratio: Annotated[float, Option(help="The second group's size over the first's.")] = 1.0
    sigma: Annotated[float, Option(help="The standard deviation of one value.")] = 1.0
    p: Annotated[float | None, Option("--p", help="The proportion that effect adds to.")] = None


@command("power")
def power(
    test: Annotated[str, Argument(help="t, z, anova, binomial, proportions or correlation.")] = "t",
    *,
    study: Study,
    output: Output,
) -> None:
    """Give two of --effect, --n and --power, and get the third.

    \b
    Examples:
      hooke power t --effect 0.5 --power 0.8
      hooke power proportions --p 0.10 --effect 0.05 --n 500
    """
    output.deliver(hk.power(test, **vars(study)))


@command("bayes")
def bayes(
    *,
    prior: Annotated[
        str | None, Option(metavar="NUMBERS", help="Such as 0.9,0.1 or fair=0.9,bent=0.1.")
    ] = None,
    likelihood: Annotated[
        str | None, Option(metavar="NUMBERS", help="The evidence's chance under each hypothesis.")
    ] = None,
    prevalence: Annotated[float | None, Option(help="The share who have the condition.")] = None,
    sensitivity: Annotated[float | None, Option(help="P(positive | condition).")] = None,
    specificity: Annotated[float | None, Option(help="P(negative | no condition).")] = None,
    output: Output,
) -> None:
    """Apply Bayes' rule to a list of hypotheses, or to a screening test.

    \b
    Examples:
      hooke bayes --prior fair=0.9,bent=0.1 --likelihood 0.125,0.729
      hooke bayes --prevalence 0.01 --sensitivity 0.9 --specificity 0.95
    """
    rates = {"prevalence": prevalence, "sensitivity": sensitivity, "specificity": specificity}
    output.deliver(hk.bayes(named_numbers(prior), named_numbers(likelihood), **rates))
