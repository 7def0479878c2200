"""Power, sample size and detectable effect: give two, and get the third."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hooke import text
from hooke.data.inputs import Table
from hooke.data.progress import progress_bar, progress_option
from hooke.errors import DataError, HookeError, check_choice, check_count, check_fraction
from hooke.hypothesis.adjust import p_value_of
from hooke.hypothesis.binomial import first_true
from hooke.hypothesis.interval import check_number
from hooke.hypothesis.power_formulas import TITLES, Plan
from hooke.inference.origin import remembered
from hooke.inference.result import Result
from hooke.inference.significance import check_alternative
from hooke.lazy import lazy
from hooke.numeric import random
from hooke.numeric.arrays import Array
from hooke.numeric.roots import crossing
from hooke.resampling.batches import resample_keys
from hooke.resampling.functions import takes

Experiment = Callable[[np.random.Generator, int, float], Any]

_MOST_N = 10**12
_MOST_SIMULATED_N = 2**17


@dataclass(frozen=True)
class Simulation:
    """Every size and effect meets the same random streams, so that their powers compare well."""

    experiment: Experiment
    alpha: float
    alternative: str
    runs: int
    seed: int
    progress: bool | None
    least_n: int = 2
    effect_range = (-math.inf, math.inf)

    def __call__(self, n: float, effect: float) -> float:
        rejected = refused = 0
        with progress_option(self.progress), progress_bar("Simulating", self.runs) as advance:
            for key in resample_keys(self.seed, "power", self.runs):
                advance(1)
                try:
                    rejected += self._rejects(random.generator(key), int(n), effect)
                except DataError:  # a study that cannot be tested, such as all zeros, finds nothing
                    if (refused := refused + 1) == self.runs:
                        raise
        return rejected / self.runs

    def _rejects(self, rng: np.random.Generator, n: int, effect: float) -> bool:
        p_value = p_value_of(self.experiment(rng, n, effect))
        if not (isinstance(p_value, float | np.floating) and 0 <= p_value <= 1):
            raise HookeError(
                f"The experiment must return a test's result or a p-value. At n = {n:,} it "
                f"returned {p_value!r:.60}."
            )
        return bool(p_value <= self.alpha)


@dataclass(frozen=True, repr=False)
class Power(Result):
    """`power` is what a sample of `n` (in each group, or in the first) gives against `effect`."""

    n: int
    effect: float
    power: float
    solved_for: str  # "n", "effect" or "power"
    target: float | None  # the power asked for
    model: Plan | Simulation  # called with a size and an effect, it gives the power
    n_fractional: float | None = None  # the size that meets the target, before rounding up

    @property
    def alpha(self) -> float:
        return self.model.alpha

    @property
    def monte_carlo_error(self) -> float:
        if isinstance(self.model, Plan):
            return 0.0
        smoothed = (self.power * self.model.runs + 1) / (self.model.runs + 2)
        return math.sqrt(smoothed * (1 - smoothed) / self.model.runs)

    @property
    def sizes(self) -> list[int]:
        plan = self.model
        if isinstance(plan, Simulation):
            return [self.n]
        return [self.n] + [int(plan.second_size(self.n))] * (plan.groups - 1)

    @lazy
    def curve(self) -> tuple[Array, Array]:
        """Sample sizes up to twice `n`, and the power at each."""
        points = 80 if isinstance(self.model, Plan) else 8
        least = self.model.least_n
        if isinstance(self.model, Simulation):  # the user's test may need more than two values
            least = min(self.n, max(self.n // 4, 8))
        sizes = np.unique(np.rint(np.append(np.linspace(least, 2 * self.n, points), self.n)))
        return sizes, np.array([self.model(int(size), self.effect) for size in sizes])

    def columns(self) -> Table:
        row = {"n": self.n, "effect": self.effect, "power": self.power, "alpha": self.alpha}
        return {name: [value] for name, value in row.items()}

    @property
    def stats(self) -> Mapping[str, Any]:
        names = "n", "effect", "power", "alpha", "solved_for", "target", "n_fractional", "sizes"
        return {name: getattr(self, name) for name in (*names, "monte_carlo_error")}

    def summary(self) -> text.Summary:
        model, sizes = self.model, self.sizes
        size = f"n = {self.n:,}"
        if len(sizes) > 1:
            size += (
                f" in each of {len(sizes)} groups" if sizes[1] == self.n else f" and {sizes[1]:,}"
            )
        facts = {
            "n": size,
            "effect": f"effect = {text.number(self.effect)}",
            "power": f"power = {text.number(self.power)}",
        }
        if isinstance(model, Plan):
            method = _described(model)
        else:
            error = text.number(self.monte_carlo_error, 2)
            method = (
                f"From {model.runs:,} simulated studies; the power's Monte Carlo error is {error}."
            )
        title = facts.pop(self.solved_for)
        lines = [f"With {', '.join(facts.values())} and alpha = {self.alpha:g}.", method]
        if self.n_fractional is not None:
            lines.append(f"Rounded up from {self.n_fractional:,.3f}.")
        lines.append(
            f"If the true effect is {text.number(self.effect)}, {self.power:.1%} of such studies "
            f"give p ≤ {self.alpha:g}. A smaller true effect is found less often."
        )
        return text.Summary(title, [text.Lines(lines)])


def _described(plan: Plan) -> str:
    means = "the difference in means" if plan.groups == 2 else "the mean less its null value"
    units = f", where sigma = {plan.sigma:g}"
    effect = {
        "anova": f"the standard deviation of the groups' means{units}",
        "binomial": f"the true proportion less {plan.p:g}",
        "proportions": f"the first group's proportion less the second's, {plan.p:g}",
        "correlation": "the true correlation",
    }.get(plan.test, means + units)
    sides = "two-sided" if plan.alternative == "two-sided" else "one-sided"
    return f"For a {sides} {TITLES[plan.test]}. The effect is {effect}.".replace(
        "two-sided one-", "one-"
    )


@remembered
def power(
    test: str | Experiment = "t",
    *,
    effect: float | None = None,
    n: int | None = None,
    power: float | None = None,
    alpha: float = 0.05,
    alternative: str = "two-sided",
    groups: int | None = None,
    paired: bool = False,
    ratio: float = 1.0,
    sigma: float = 1.0,
    p: float | None = None,
    runs: int = 2_000,
    seed: int = 0,
    progress: bool | None = None,
) -> Power:
    """Give two of `effect`, `n` (in each group) and `power`, and get the third.

    test: "t" or "z" (two groups; `groups=1` or `paired=True` for one), "anova" (with `groups`),
    "binomial" (one proportion), "proportions" (two) or "correlation". Or a function of
    `(rng, n, effect)` that draws one study and returns its test; it is called `runs` times.
    effect: a difference in means, in the units of `sigma` (so Cohen's d by default); a difference
    from the proportion `p`; a correlation; or, for "anova", the standard deviation of the means.
    ratio: the second group's size over the first's.
    """
    alpha, alternative = check_fraction("alpha", alpha), check_alternative(alternative)
    if sum(option is None for option in (effect, n, power)) != 1:
        raise HookeError("Give exactly two of effect, n and power; the third is worked out.")
    model: Plan | Simulation
    if callable(test):
        if not takes(test, 3):
            raise HookeError("The experiment must take three arguments: (rng, n, effect).")
        if (groups, paired, ratio, sigma, p) != (None, False, 1, 1, None):
            raise HookeError("A simulated experiment sets its own groups, sigma and p. Omit them.")
        runs = check_count("runs", runs, 20, 10**7)
        model = Simulation(test, alpha, alternative, runs, seed, progress)
    else:
        model = _plan(test, alpha, alternative, groups, paired, ratio, sigma, p)
    if n is not None:
        n = check_count("n", n, model.least_n, _MOST_N)
    if effect is not None:
        effect, (least, most) = check_number("effect", effect), model.effect_range
        if effect and not least < effect < most:
            raise HookeError(
                f"Here effect must lie between {least:g} and {most:g}, not {effect:g}."
            )
    if power is None:
        assert n is not None and effect is not None
        return Power(n, effect, model(n, effect), "power", None, model)
    if (target := check_fraction("power", power)) <= alpha:
        raise HookeError("power must exceed alpha, which is the power against no effect at all.")
    if n is not None:
        effect = _detectable(model, n, target)
        return Power(n, effect, model(n, effect), "effect", target, model)
    assert effect is not None
    return _sized(model, effect, target)


def _plan(
    test: str,
    alpha: float,
    alternative: str,
    groups: int | None,
    paired: bool,
    ratio: float,
    sigma: float,
    p: float | None,
) -> Plan:
    test = check_choice("test", test, TITLES)
    of_means, of_shares = test in ("t", "z", "anova"), test in ("binomial", "proportions")
    if test == "anova":
        groups = check_count("groups", groups, least=2, most=10**6)
    elif groups is None:
        groups = 1 if paired or test in ("binomial", "correlation") else 2
    elif test in ("t", "z"):
        groups = check_count("groups", groups, most=1 if paired else 2)
    elif groups != 1 + (test == "proportions"):
        raise HookeError(f"The {TITLES[test]} cannot have groups={groups!r}. Leave it out.")
    unused = {
        "paired": paired and test not in ("t", "z"),
        "ratio": ratio != 1 and (groups != 2 or test == "anova"),
        "sigma": sigma != 1 and not of_means,
        "p": p is not None and not of_shares,
        "alternative": alternative != "two-sided" and test == "anova",
    }
    for option in filter(unused.get, unused):
        raise HookeError(f"{option} has no meaning for this {TITLES[test]}. Leave it out.")
    if test == "proportions" and p is None:
        raise HookeError("Give p, the proportion in the comparison group; effect is added to it.")
    ratio, sigma = check_number("ratio", ratio, True), check_number("sigma", sigma, True)
    share = 0.5 if p is None else check_fraction("p", p)
    return Plan(test, alpha, alternative, groups, ratio, sigma, share)


def _detectable(model: Plan | Simulation, n: int, target: float) -> float:
    sign = -1 if model.alternative == "less" else 1
    limit = abs(model.effect_range[sign > 0]) * (1 - 1e-12)

    def excess(log_size: float) -> float:
        return model(n, sign * min(math.exp(min(log_size, 230)), limit)) - target

    if limit < math.inf and excess(math.log(limit)) < 0:
        found = math.inf
    elif isinstance(model, Plan):
        found = crossing(excess, math.log(min(model.sigma / math.sqrt(n), limit)), 0.5)
    else:  # each step is dear, and more digits would be noise
        found = crossing(excess, 0.0, 0.75, tolerance=2e-3, doublings=6)
    if math.isinf(found):
        raise HookeError(f"With n = {n:,}, no effect gives a power of {target:g}. Raise n.")
    return sign * math.exp(found)


def _sized(model: Plan | Simulation, effect: float, target: float) -> Power:
    against = {"less": effect > 0, "greater": effect < 0}.get(model.alternative, False)
    if not effect or against:
        raise HookeError(
            f"No sample size finds an effect of {effect:g} with alternative={model.alternative!r}. "
            "Give the smallest effect that matters, with the sign that the test looks for."
        )
    planned = isinstance(model, Plan)
    low, high = model.least_n, max(model.least_n, 16)
    most = _MOST_N if planned else _MOST_SIMULATED_N
    while model(high, effect) < target:
        if high >= most:
            raise HookeError(
                f"A power of {target:g} needs n over {most:,}. Look for a larger effect."
            )
        low, high = high + 1, 2 * high
    n = int(first_true(lambda n: np.bool_(model(int(n), effect) >= target), low, high))
    if isinstance(model, Plan) and model.test == "binomial":
        n = _past_the_last_dip(model, n, effect, target)
    found = Power(n, effect, model(n, effect), "n", target, model)
    if isinstance(model, Simulation) or model.test == "binomial" or model.ratio != 1:
        return found
    if n == model.least_n:
        return found
    return replace(found, n_fractional=crossing(lambda size: model(size, effect) - target, n, 1.0))


def _past_the_last_dip(plan: Plan, n: int, effect: float, target: float) -> int:
    """An exact test's power is a sawtooth in n, since its critical count moves in whole steps."""
    reach = 6 / abs(effect) + 20
    sizes = np.unique(np.rint(np.linspace(n, n + reach, 1000)))
    short = np.flatnonzero(plan.binomial(sizes, effect)[:-1] < target)
    return int(sizes[short[-1] + 1]) if len(short) else n
