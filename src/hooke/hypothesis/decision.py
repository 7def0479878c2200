"""The best rule for choosing between two fully stated hypotheses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hooke import text
from hooke.data.inputs import Table
from hooke.data.progress import progress_option
from hooke.errors import DataError, HookeError, check_count, check_fraction
from hooke.hypothesis.decision_laws import Densities, Law, exact_law, log_ratios, simulated_law
from hooke.inference.origin import remembered
from hooke.inference.result import Finding, Result
from hooke.inference.samples import read_samples
from hooke.lazy import lazy
from hooke.models.likelihood.stated import Stated, required
from hooke.numeric.arrays import Array
from hooke.numeric.random import check_seed

_MOST_N, _MOST_RUNS, _MOST_SIMULATED = 10**9, 10**7, 10**9
_MOST_SEARCHED = 10_000  # the largest n that a search will simulate
_USUAL_RUNS, _USUAL_DRAWS = 100_000, 10**7


class TradeOff(NamedTuple):
    """Every rule's errors, from rejecting least to rejecting most."""

    alpha: Array
    beta: Array
    threshold: Array
    cutoff: Array


def _ratio(log_ratio: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.exp(log_ratio)


@dataclass(frozen=True)
class Contest:
    h0: Stated
    h1: Stated
    runs: int | None
    seed: int

    def law(self, n: int, alpha: float, most: int = _MOST_N) -> Law:
        if (exact := exact_law(self.h0, self.h1, n)) is not None:
            return exact
        usual = min(max(_USUAL_DRAWS // n, 10_000), _USUAL_RUNS)
        runs = self.runs or max(usual, math.ceil(100 / alpha))
        if n > most or runs > _MOST_RUNS or n * runs > _MOST_SIMULATED:
            raise HookeError(
                f"These hypotheses have no exact rule, and {runs:,} simulated samples of {n:,} "
                f"pass a limit: {_MOST_RUNS:,} runs, {_MOST_SIMULATED:,} values, or n = "
                f"{_MOST_SEARCHED:,} in a search. Lower n or runs=, or raise alpha or beta."
            )
        if runs * alpha < 10:
            raise HookeError(f"alpha = {alpha:g} needs runs={math.ceil(10 / alpha):,} or more.")
        return simulated_law(self.h0, self.h1, n, runs, self.seed)

    def least_n(self, alpha: float, beta: float) -> int:
        def betas(n: int) -> tuple[float, float]:
            """The rule's, and that of one that tosses a coin at its edge to spend all alpha."""
            law = self.law(n, alpha, _MOST_SEARCHED)
            cut = law.cut_for(alpha)
            (spent, missed), (more, fewer) = law.errors(cut), law.errors(law.wider(cut))
            share = (alpha - spent) / (more - spent) if law.discrete and more > spent else 0.0
            return missed, missed + share * (fewer - missed)

        # The second falls with n and bounds the first, which for counts goes up and down.
        low, high = 0, 1
        while betas(high)[1] > beta:
            if high == _MOST_N:
                raise HookeError(f"The hypotheses are so alike that n would pass {_MOST_N:,}.")
            low, high = high, min(2 * high, _MOST_N)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if betas(middle)[1] > beta else (low, middle)
        return self._first_to_reach(high, alpha, beta)

    def _first_to_reach(self, n: int, alpha: float, beta: float) -> int:
        def rule(n: int) -> tuple[float, bool]:
            law = self.law(n, alpha, _MOST_SEARCHED)
            cut = law.cut_for(alpha)
            return cut, bool(law.errors(cut)[1] <= beta)

        while not (here := rule(n))[1]:
            # While the cutoff stays, beta moves one way only, so long runs of n can be skipped.
            step = 1
            while rule(n + 2 * step) == here and n + 2 * step < _MOST_N:
                step *= 2
            n += step
        return n


@dataclass(frozen=True, repr=False, eq=False)
class Decision(Result):
    """True if it rejects h0. `posterior` holds the chances of h0 and h1, given priors."""

    reject: bool
    log_ratio: float
    statistic: float
    p_value: float
    posterior: tuple[float, float] | None
    rule: "Rule"

    def __bool__(self) -> bool:
        return self.reject

    @property
    def ratio(self) -> float:
        """The data's likelihood under h1 over that under h0."""
        return float(_ratio(self.log_ratio))

    def columns(self) -> Table:
        names = ("reject", "ratio", "log_ratio", "statistic", "p_value")
        chance = math.nan if self.posterior is None else self.posterior[1]
        return {name: [getattr(self, name)] for name in names} | {"posterior_h1": [chance]}

    def summary(self) -> text.Summary:
        rule = self.rule
        lines = [
            f"The likelihood ratio is {text.number(self.ratio)}, and {rule.statistic_name} is "
            f"{self.statistic:.8g}; {text.p_clause(self.p_value)}.",
            f"The rule: reject when {rule.region}.",
        ]
        if self.posterior is not None:
            h0, h1 = map(text.number, self.posterior)
            lines.append(f"Given the priors and the data, h0 has probability {h0} and h1 {h1}.")
        verdict = f"Reject h0 for {rule.contest.h1.label}" if self.reject else "Do not reject h0"
        return text.Summary(verdict, [text.Lines(lines)])


@dataclass(frozen=True, repr=False, eq=False)
class Rule(Result):
    """Reject h0 when the likelihood ratio reaches `threshold`: when the statistic reaches `cutoff`.

    `alpha` and `beta` are the rule's real chances of rejecting a true h0, and of keeping a false
    one. `rejects_above` says on which side of the cutoff it rejects.
    """

    contest: Contest
    law: Law
    n: int
    cutoff: float
    log_threshold: float
    alpha: float
    beta: float
    wanted_alpha: float | None = None
    priors: tuple[float, float] | None = None
    costs: tuple[float, float] = (1.0, 1.0)

    @property
    def threshold(self) -> float:
        return float(_ratio(self.log_threshold))

    @property
    def power(self) -> float:
        return 1 - self.beta

    @property
    def exact(self) -> bool:
        return not self.law.runs

    @property
    def alpha_error(self) -> float:
        """The Monte Carlo standard error of `alpha`; zero if it is exact."""
        return self._error(self.alpha)

    @property
    def beta_error(self) -> float:
        return self._error(self.beta)

    def _error(self, share: float) -> float:
        runs = self.law.runs
        return math.sqrt(max(share * (1 - share), 1 / runs) / runs) if runs else 0.0

    @property
    def risk(self) -> float:
        """The expected cost, given priors."""
        if self.priors is None:
            return math.nan
        return float(np.dot(np.multiply(self.priors, self.costs), (self.alpha, self.beta)))

    @property
    def statistic_name(self) -> str:
        plain = self.law.name.removeprefix("the mean of ").removeprefix("the sum of ")
        return plain.removeprefix("the largest ") if self.n == 1 else self.law.name

    @property
    def rejects_above(self) -> bool:
        return self.law.rising

    @property
    def region(self) -> str:
        """Where it rejects, in the data's terms."""
        whole = self.law.discrete and self.cutoff % 1 == 0
        spread = abs(self.law.cut_for(0.3) - self.law.cut_for(0.7)) / 100
        digits = max(text.digits_to_resolve(self.cutoff, spread), 6)
        cutoff = text.count(self.cutoff) if whole else text.number(self.cutoff, digits)
        return f"{self.statistic_name} is {cutoff} or {'more' if self.rejects_above else 'less'}"

    @lazy
    def trade_off(self) -> TradeOff:
        cuts = self.law.cuts()
        return TradeOff(*self.law.errors(cuts), _ratio(self.law.log_ratio(cuts)), cuts)

    @lazy
    def densities(self) -> Densities:
        """The statistic's distribution under each hypothesis."""
        return self.law.densities()

    def sample_size(self, beta: float, *, alpha: float | None = None) -> int:
        """The least n at which a rule has no more than this beta, and this or the rule's alpha."""
        alpha = check_fraction("alpha", alpha or self.wanted_alpha or self.alpha)
        return self.contest.least_n(alpha, check_fraction("beta", beta))

    def decide(self, x: Any) -> Decision:
        """Apply the rule to n observed values."""
        values = read_samples(x if np.ndim(x) else [x], None, purpose="decide").arrays[0]
        if len(values) != self.n:
            raise DataError(
                f"The rule is for {text.counted(self.n, 'value')}, and these are {len(values):,}. "
                f"Make one with n={len(values)}."
            )
        log_ratio = float(log_ratios(self.contest.h0, self.contest.h1, values))
        if math.isnan(log_ratio):
            raise DataError("Neither hypothesis can give these values. Check them.")
        value = float(self.law.of(values))
        p_value = max(float(self.law.errors(value)[0]), 0.0)
        if runs := self.law.runs:
            p_value = (p_value * runs + 1) / (runs + 1)
        posterior = None
        if self.priors is not None:
            odds = log_ratio + math.log(self.priors[1] / self.priors[0])
            posterior = float(special.expit(-odds)), float(special.expit(odds))
        reject = self.law.rejects(value, self.cutoff)
        return Decision(reject, log_ratio, value, p_value, posterior, self)

    def columns(self) -> Table:
        names = ("n", "threshold", "cutoff", "alpha", "beta", "power", "alpha_error", "beta_error")
        return {name: [getattr(self, name)] for name in names}

    @property
    def stats(self) -> Mapping[str, Any]:
        about = {"h0": self.contest.h0.label, "h1": self.contest.h1.label, "region": self.region}
        return about | {"exact": self.exact, "runs": self.law.runs, "risk": self.risk}

    def checks(self) -> list[Finding]:
        if self.alpha > 0 or self.beta < 1:
            return []
        why = "no outcome is rare enough for that alpha" if self.wanted_alpha else "it never pays"
        return [Finding("never_rejects", f"The rule never rejects: with this n, {why}.")]

    def summary(self) -> text.Summary:
        def chance(value: float, error: float) -> str:
            return text.number(value) + (f" (Monte Carlo error {error:.2g})" if error else "")

        ratio = text.number(self.threshold, 6)
        if 700 < abs(self.log_threshold) < math.inf:
            ratio = f"exp({text.number(self.log_threshold, 6)})"
        lines = [
            f"Reject h0 when {self.region}. That is a likelihood ratio, of h1 to h0, of "
            f"{ratio} or more.",
            f"alpha = {chance(self.alpha, self.alpha_error)}: the chance of rejecting a true h0.",
            f"beta = {chance(self.beta, self.beta_error)}: the chance of keeping h0 when h1 is "
            f"true. The power is {text.number(self.power)}.",
        ]
        if self.wanted_alpha is not None and self.alpha < 0.995 * self.wanted_alpha:
            lines.append(
                f"Outcomes come in steps, so alpha is the nearest one below {self.wanted_alpha:g}."
            )
        if self.priors is not None:
            lines.append(
                f"With priors {self.priors[0]:g} and {self.priors[1]:g}, and costs "
                f"{self.costs[0]:g} for a false rejection and {self.costs[1]:g} for a miss, no "
                f"rule has a lower expected cost than this one's {text.number(self.risk)}."
            )
        runs = self.law.runs
        lines.append(f"From {runs:,} simulated samples under each." if runs else "These are exact.")
        kind = "Most powerful test" if self.priors is None else "Bayes rule"
        title = f"{kind} of {self.contest.h0.label} against {self.contest.h1.label}, n = {self.n:,}"
        found = text.Lines([finding.line() for finding in self.checks()], "Checks found:")
        return text.Summary(title, [text.Lines(lines), found])


@remembered
def likelihood_ratio(
    h0: Any,
    h1: Any,
    *,
    n: int | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    priors: tuple[float, float] | None = None,
    costs: tuple[float, float] | None = None,
    runs: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Rule:
    """The most powerful rule for h0 against h1, from n independent values.

    h0, h1: distributions, from SciPy or as text such as "normal(0.5, 1)".
    n: 1 unless it is given, or found from `beta`.
    alpha: the most that the chance of rejecting a true h0 may be; 0.05 by default.
    beta: in place of n, find the least n that also holds the chance of a miss to this.
    priors, costs: in place of alpha, give the rule of least expected cost. They are the chances of
        h0 and h1, and the costs of a false rejection and of a miss; each pair is equal by default.
    runs: samples to simulate under each hypothesis, where there is no exact answer.
    """
    runs = None if runs is None else check_count("runs", runs, least=100, most=_MOST_RUNS)
    contest = Contest(required(h0, "h0"), required(h1, "h1"), runs, check_seed(seed))
    _check_rivals(contest.h0, contest.h1)
    by_cost = priors is not None or costs is not None
    if by_cost and (alpha, beta) != (None, None):
        raise HookeError("Give alpha (and beta), or priors and costs: each sets the threshold.")
    if beta is not None and n is not None:
        raise HookeError("Give n or beta, not both: at a given alpha each sets the other.")
    alpha = check_fraction("alpha", 0.05 if alpha is None else alpha)
    with progress_option(progress):
        if beta is not None:
            n = contest.least_n(alpha, check_fraction("beta", beta))
        n = check_count("n", 1 if n is None else n, most=_MOST_N)
        law = contest.law(n, alpha)

    def rule(cut: float, log_threshold: float) -> Rule:
        real_alpha, real_beta = map(float, law.errors(cut))
        return Rule(contest, law, n, float(cut), log_threshold, real_alpha, real_beta)

    if not by_cost:
        cut = law.cut_for(alpha)
        return replace(rule(cut, float(law.log_ratio(cut))), wanted_alpha=alpha)
    chances, prices = _pair("priors", priors, 0.5), _pair("costs", costs, 1.0)
    if not math.isclose(sum(chances), 1):
        raise HookeError(f"priors must add up to 1, not {sum(chances):g}.")
    log_threshold = math.log(chances[0] * prices[0] / (chances[1] * prices[1]))
    return replace(rule(law.cut_at(log_threshold), log_threshold), priors=chances, costs=prices)


def _pair(option: str, given: Any, usual: float) -> tuple[float, float]:
    pair = [usual] * 2 if given is None else list(given) if np.ndim(given) == 1 else []
    if len(pair) != 2 or not all(isinstance(v, Real) and 0 < float(v) < math.inf for v in pair):
        raise HookeError(f"{option} must be two numbers above zero, not {given!r:.60}.")
    return float(pair[0]), float(pair[1])


def _check_rivals(h0: Stated, h1: Stated) -> None:
    if not (hasattr(h0.frozen, "ppf") and hasattr(h1.frozen, "ppf")):
        raise HookeError("Each hypothesis must be the distribution of one number.")
    if h0.discrete != h1.discrete:
        raise HookeError(
            "One hypothesis is discrete and the other continuous, so their likelihoods have no "
            "ratio. Give two of one kind."
        )
    if h0.frozen is h1.frozen or (h0.family and (h0.family, h0.theta) == (h1.family, h1.theta)):
        raise HookeError("The two hypotheses are the same, so no rule can tell them apart.")
