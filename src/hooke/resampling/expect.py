"""Expectations and probabilities by Monte Carlo."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from hooke import text
from hooke.data.cluster import active_client, spread
from hooke.data.progress import progress_bar, progress_option
from hooke.errors import HookeError, check_count, check_fraction
from hooke.inference.estimate import Estimate
from hooke.inference.origin import remembered
from hooke.inference.result import Finding
from hooke.models.likelihood.stated import Stated, required
from hooke.numeric import random
from hooke.numeric.arrays import Array
from hooke.resampling.drawing import MOST_VALUES
from hooke.resampling.functions import takes
from hooke.resampling.running import Gauge, Running, Sums, tail_weight

_BLANK_DRAWS = 10_000_000  # so many must agree before a precision counts as reached
_USUAL_DRAWS = 100_000
_FIRST_BATCH, _BATCH, _BATCH_CELLS = 4_096, 65_536, 1_000_000
_STREAMS = 16  # independent scramblings of the quasi-random points
_PROBE = 7
_FEW_EVENTS = 30


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Expectation(Estimate):
    """An `Estimate` from `n` draws. `running` has the estimate as the draws came in."""

    n: int
    running: Running
    findings: tuple[Finding, ...]

    @property
    def stats(self) -> Mapping[str, Any]:
        return {"n": self.n, "level": self.level, "method": self.method}

    def checks(self) -> list[Finding]:
        return list(self.findings)

    def summary(self) -> text.Summary:
        plain = super().summary()
        found = text.Lines([finding.line() for finding in self.findings], "Checks found:")
        return replace(plain, parts=[*plain.parts, found])


@remembered
def expect(
    function: Any,
    *variables: Any,
    n: int | None = None,
    precision: float | None = None,
    quasi: bool = False,
    level: float = 0.95,
    seed: int = 0,
    progress: bool | None = None,
) -> Expectation:
    """The mean of function(X, Y, ...), as in expect(lambda x: x > 2, "normal(0, 1)").

    function: takes an array of draws for each variable and gives a value for each draw; true and
        false give a probability. One written for single draws works too, more slowly.
    variables: independent of each other. Each is a distribution, as text or from SciPy, or a
        function of (rng, n) that gives n draws. Given alone, a variable's own mean is found.
    n: how many draws; 100,000 unless `precision` is given, and then it is the most allowed.
    precision: draw until the interval reaches no further than this on either side.
    quasi: use scrambled Sobol points, whose error falls faster for smooth functions. n is then
        rounded up to a power of two.
    """
    level = check_fraction("level", level)
    if precision is not None and not (isinstance(precision, Real) and 0 < precision < math.inf):
        raise HookeError(f"precision must be a number above zero, not {precision!r}.")
    usual = _USUAL_DRAWS if precision is None else MOST_VALUES
    most = check_count("n", usual if n is None else n, least=2, most=MOST_VALUES)
    if not variables:
        function, variables = None, (function,)
    elif not callable(function) or hasattr(function, "rvs") or not takes(function, len(variables)):
        raise HookeError(
            "Give a function with one argument for each variable, and then the variables, as in "
            'expect(lambda x, y: x > y, "normal(0, 1)", "exponential(2)").'
        )
    job = _Job.of(function, variables, quasi, random.stream(seed, "expect"))
    with progress_option(progress):
        gauge, sums, path = _run(job, most, precision, level, capped=n is not None)
    value, se, low, high = gauge.estimate(sums, level)
    points = f"quasi-random points in {_STREAMS} independent sets" if quasi else "random draws"
    return Expectation(
        "probability" if gauge.is_probability(sums) else "expectation",
        value,
        se,
        low,
        high,
        level=level,
        method=f"From {sums.n:,} {points}. The interval is for Monte Carlo error alone.",
        n=sums.n,
        running=Running(*np.array(path, dtype=np.float64).T),
        findings=tuple(_findings(gauge, sums, (high - low) / 2, precision)),
    )


@dataclass(frozen=True)
class _Job:
    function: Callable[..., Any] | None
    variables: Sequence[Stated | Callable[..., Any]]
    quasi: bool
    key: np.uint64
    batch: int = _BATCH
    one_by_one: bool = False
    as_floats: bool = True  # whole numbers overflow silently, so they stay only if they must

    @classmethod
    def of(cls, function: Any, given: Sequence[Any], quasi: bool, key: np.uint64) -> "_Job":
        variables = [
            one if callable(one) and not hasattr(one, "rvs") else required(one, "A variable")
            for one in given
        ]
        for one in variables:
            if quasi and not (isinstance(one, Stated) and hasattr(one.frozen, "ppf")):
                raise HookeError(
                    "quasi=True needs each variable to be a distribution of one number."
                )
            if not isinstance(one, Stated) and not takes(one, 2):
                raise HookeError(
                    "A variable's function takes (rng, n) and gives n draws. For the mean of a "
                    'function, name its variables too: expect(np.exp, "normal(0, 1)").'
                )
        job = cls(function, variables, False, key)
        drawn = job.draw((-1, _PROBE))
        cells = sum(np.size(one) for one in drawn) // _PROBE
        job = replace(job, quasi=quasi, batch=min(max(_BATCH_CELLS // cells, 16), _BATCH))
        for way in (job, replace(job, as_floats=False)):
            with suppress(TypeError, ValueError, IndexError):
                way.evaluate(drawn)
                return way
        return replace(job, as_floats=False, one_by_one=function is not None)

    def items(self, most: int) -> Iterator[Any]:
        """What `draw` makes each batch from. Batches start small, and double."""
        done, size = 0, min(_FIRST_BATCH, self.batch)
        if not self.quasi:
            while done < most:
                yield done, min(size, most - done)
                done, size = done + size, min(done + size, self.batch)
            return
        from scipy.stats import qmc

        keys = random.bits(self.key, np.arange(_STREAMS))
        engines = [qmc.Sobol(len(self.variables), rng=random.generator(key)) for key in keys]
        size, largest = 4 * _STREAMS, 1 << (self.batch.bit_length() - 1)
        while done < most or done & (done - 1):
            # Points are multiples of 2⁻³⁰, and half of that keeps them off zero.
            yield np.vstack([engine.random(size // _STREAMS) for engine in engines]) + 2.0**-31
            done, size = done + size, min(done + size, largest)

    def draw(self, item: Any) -> list[Any]:
        if self.quasi:
            return [v.frozen.ppf(u) for v, u in zip(self.variables, item.T, strict=True)]  # type: ignore[union-attr]
        start, size = item
        rng = random.generator(np.uint64(random.bits(self.key, start + 1)[()]))
        drawn = []
        for one in self.variables:
            values = np.asarray(one.draw(rng, size) if isinstance(one, Stated) else one(rng, size))
            if size == 1 and values.shape[:1] != (1,):  # SciPy drops a lone draw's axis
                values = values[None]
            if values.shape[:1] != (size,):
                raise HookeError(
                    f"Asked for {size:,} draws, a variable gave an array of shape {values.shape}. "
                    "Put the draws along the first axis."
                )
            drawn.append(values)
        return drawn

    def evaluate(self, drawn: Sequence[Any]) -> np.ndarray:
        function = self.function or (lambda values: values)
        if self.as_floats:
            drawn = [one.astype(np.float64) if one.dtype.kind in "iu" else one for one in drawn]
        with np.errstate(all="ignore"):
            if self.one_by_one:  # Python's whole numbers have no limit
                each = (v.tolist() if v.ndim == 1 and v.dtype.kind in "iu" else v for v in drawn)
                found = [_as_float(value) for value in map(function, *each)]
            else:
                found = function(*drawn)
        values = np.asarray(found)
        if values.shape != (len(drawn[0]),) or values.dtype.kind not in "fiub":
            raise HookeError("The function must give one real number, or truth, for each draw.")
        return values

    def summed(self, gauge: Gauge, items: Iterator[Any]) -> Iterator[Sums]:
        """The user's functions need not be safe in threads, so only a cluster runs them at once."""
        ours = all(isinstance(one, Stated) for one in self.variables)
        if active_client() is not None or (ours and self.function is None):
            yield from spread(lambda item: gauge.sums(self.evaluate(self.draw(item))), items)
            return
        for drawn in spread(self.draw, items) if ours else map(self.draw, items):
            yield gauge.sums(self.evaluate(drawn))


def _as_float(value: Any) -> Any:
    if type(value) is not int:
        return value
    return float(value) if value.bit_length() < 1024 else math.inf


def _run(
    job: _Job, most: int, precision: float | None, level: float, capped: bool
) -> tuple[Gauge, Sums, list[tuple[float, ...]]]:
    items = job.items(most)
    first = job.evaluate(job.draw(next(items)))
    with np.errstate(all="ignore"):
        gauge = Gauge.of(first, _STREAMS if job.quasi else 1)
    early = [] if job.quasi else [2**k for k in range(3, 12) if 2**k < len(first)]
    path: list[tuple[float, ...]] = [
        (n, *gauge.estimate(gauge.sums(first[:n]), level)) for n in early
    ]
    total: Sums | None = None
    with (
        progress_bar("Drawing", most if precision is None else None) as advance,
        closing(job.summed(gauge, items)) as rest,  # type: ignore[type-var]
    ):
        for sums in chain([gauge.sums(first)], rest):
            total = sums if total is None else gauge.merge(total, sums)
            advance(sums.n)
            n = total.n
            due = n & (n - 1) == 0 if job.quasi else not path or n > 1.1 * path[-1][0] or n >= most
            if not due:
                continue
            path.append((n, *gauge.estimate(total, level)))
            reach = (path[-1][-1] - path[-1][-2]) / 2
            if precision is None or n < _FIRST_BATCH:
                continue
            if reach <= precision and (n >= _BLANK_DRAWS or not gauge.is_blank(total)):
                break
            # With few events yet, or quasi-random points, the error may fall as fast as 1 / n.
            quick = job.quasi or (
                gauge.binary and min(total.squares, n - total.squares) < _FEW_EVENTS
            )
            needed = n * (reach / precision) ** (1 if quick else 2)
            if needed > MOST_VALUES and not capped:
                raise HookeError(
                    f"A precision of {precision:g} would take about {needed:.1e} draws, and the "
                    f"limit is {MOST_VALUES:,}. Ask for less, or give n= as the most to draw."
                )
    assert total is not None
    return gauge, total, path


def _findings(gauge: Gauge, sums: Sums, reach: float, precision: float | None) -> Iterator[Finding]:
    if (weight := tail_weight(sums)) > 0.4:
        share = text.percent(round(float(sums.farthest.max()) / sums.squares, 3))
        doubt = "The mean itself may not exist." if weight > 0.8 else "It may be infinite."
        yield Finding(
            "unsettled_variance",
            f"The variance has not settled: the tail is heavy, and one draw makes up {share} of "
            f"it. {doubt} Do not trust the standard error or the interval.",
        )
    elif gauge.is_blank(sums):
        yield Finding(
            "constant_draws",
            f"All {sums.n:,} draws gave the same value. If a rarer outcome gives another, the "
            "estimate and its interval miss it. Draw more, or give true and false for a chance.",
        )
    elif not gauge.is_probability(sums) and _few_carry_it(sums.farthest, sums):
        yield Finding(
            "few_draws_matter",
            "Only a few draws differ from the rest, so the standard error is rough. Draw more.",
        )
    if precision is not None and reach > precision:
        yield Finding(
            "precision_not_reached",
            f"After {sums.n:,} draws the precision is {reach:.2g}, not {precision:g}. Raise n.",
        )


def _few_carry_it(farthest: Array, sums: Sums) -> bool:
    few = np.sort(farthest)[-_FEW_EVENTS // 3 :].sum()
    return sums.n > 10 * _FEW_EVENTS and sums.squares > 0 and bool(few > 0.9 * sums.squares)
