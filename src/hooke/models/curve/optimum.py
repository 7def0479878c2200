"""From whatever start was given to a checked optimum, or to the reason that there is none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hooke import text
from hooke.errors import FitError, listing
from hooke.formula.tree import Node
from hooke.lazy import lazy
from hooke.models.curve.breaks import Breaks
from hooke.models.curve.function_law import FunctionLaw
from hooke.models.curve.identification import basis_at, weakest, without_rounding
from hooke.models.curve.problem import SAMPLED, Problem
from hooke.models.curve.search import Search
from hooke.models.curve.symmetry import tidied
from hooke.numeric.arrays import Array
from hooke.numeric.least_squares import Basis
from hooke.numeric.nonlinear import Outcome

_SEARCHED_ROWS = 300
_POLISHED = 5
_AS_GOOD = 4.0  # a sum of squares lower by this many variances is not significantly lower


class Optimum(NamedTuple):
    outcome: Outcome
    basis: Basis | None  # None unless the optimum passed its checks
    notes: tuple[str, ...] = ()

    @property
    def rss(self) -> float:
        return self.outcome.point.rss

    @property
    def values(self) -> Array:
        return self.outcome.point.values


@dataclass(frozen=True)
class Finder:
    problem: Problem
    positive: Sequence[Node] = ()

    def find(self, start: Array) -> Optimum:
        """`start` has NaN where no value was given."""
        if (line := self._broken_line()) is not None:
            return line
        own = self._from_start(start)
        if own is not None and own.basis is not None and not self._may_be_local(own):
            return self._tidied(own, start)
        found = self._searched(start)
        if own is not None and own.basis is not None:
            if not self._is_lower(found, own):
                return self._tidied(own, start)
            note = (
                f"The start led to a sum of squares of {text.number(own.rss)}, and a search found "
                "this better optimum. Give bounds= to keep to a region."
            )
            worse = found._replace(notes=(note, *found.notes))
            found = worse if found.basis is not None else self._best([found, own])
        found = self._tidied(self._required(found), start)
        blind = isinstance(self.problem.law, FunctionLaw) and own is None
        if blind and self._may_be_local(found):
            note = (
                "The residuals are large or patterned, and a search cannot read the function's "
                "form, so a better optimum may exist. Give start=."
            )
            return found._replace(notes=(*found.notes, note))
        return found

    def again(self, values: Array) -> Optimum:
        """From the estimates of a like fit."""
        if (line := self._broken_line()) is not None:
            return line
        problem, starts = self.problem, [values]
        if problem.law.rough.any():
            starts = self._breaks.starts(values, problem.low, problem.high)
        found = self._best([self._checked(problem, start) for start in starts])
        if found.basis is None:
            found = self._best([found, self._searched(values)])
            return self._tidied(self._required(found), values)
        return found

    @lazy
    def _breaks(self) -> Breaks:
        return Breaks(self.problem)

    @lazy
    def _search(self) -> Search:
        return Search(self.problem, _SEARCHED_ROWS)

    def _broken_line(self) -> Optimum | None:
        problem = self.problem
        if not problem.law.rough.any():
            return None
        if (line := self._breaks.exact(problem.low, problem.high)) is None:
            return None
        # The break is already the best, unless neighbours had to share a cell.
        outcome = problem.holding(problem.law.rough, line.values).solve(line.values)
        found = self._judged(problem, outcome)
        if self._breaks.shares_cells:
            polished = self._checked(problem, outcome.point.values)
            found = polished if polished.basis and polished.rss < found.rss else found
        return None if found.basis is None else found

    def _from_start(self, start: Array) -> Optimum | None:
        problem, missing = self.problem, np.isnan(start)
        if np.any(missing & ~problem.law.linear):
            return None
        glance = problem.glance
        if missing.any():
            start = glance.solver.projected(glance.solver.at(np.where(missing, 0.0, start))).values
        if glance is not problem:
            near = glance.solver.solve(start, aim=1e-2)
            if near.converged and not glance.leaves_a_pattern(near.point.values):
                return self._checked(problem, near.point.values)
            start = self._nearest([start, near.point.values])
        return self._checked(problem, start)

    def _may_be_local(self, found: Optimum) -> bool:
        law = self.problem.law
        if law.linear.all():
            return False
        return bool(law.rough.any()) or self.problem.glance.leaves_a_pattern(found.values)

    def _searched(self, start: Array) -> Optimum:
        problem, sample = self.problem, self.problem.sample
        found = self._polished(self._search, start)
        doubtful = found.basis is None or sample.leaves_a_pattern(found.values)
        if doubtful and len(sample.points.y) > 2 * _SEARCHED_ROWS:  # a narrow or faint feature
            again = self._polished(Search(problem, SAMPLED // 2), start, found.values)
            found = self._best([found, again])
        if sample is not problem and found.rss < math.inf:
            starts = [found.values]
            if (telling := problem.with_outliers(found.values)) is not None:
                starts += list(Search(telling, SAMPLED).run(start).values[:2])
            found = self._checked(problem, self._nearest(starts))
        if problem.law.rough.any() and found.rss < math.inf:
            starts = self._breaks.starts(found.values, problem.low, problem.high)
            found = self._best([found, *(self._checked(problem, one) for one in starts)])
        return found

    def _nearest(self, starts: Sequence[Array]) -> Array:
        """The start that fits all the rows best."""
        solver = self.problem.solver
        if len(starts) == 1:
            return starts[0]
        points = (solver.projected(solver.at(one.clip(solver.low, solver.high))) for one in starts)
        return min(points, key=lambda point: point.rss).values

    def _polished(self, search: Search, start: Array, known: Array | None = None) -> Optimum:
        sample, starts = self.problem.sample, search.run(start, known)
        if not len(starts.rss):
            return self._checked(sample, np.nan_to_num(start, nan=1.0))
        found: list[Optimum] = []
        for values, rss in zip(starts.values[:_POLISHED], starts.rss, strict=False):
            if rss > 1.5 * starts.rss[0] and any(one.basis is not None for one in found):
                break
            found.append(self._checked(sample, values))
        # Many points along one endless valley may have crowded out an optimum.
        rest = starts.values[_POLISHED:][starts.rss[_POLISHED:] <= self._allowance * starts.rss[0]]
        for values in rest[:: -max(len(rest) // _POLISHED, 1)]:
            if all(one.basis is None for one in found):
                found.append(self._checked(sample, values))
        return self._best(found)

    def _best(self, found: Sequence[Optimum]) -> Optimum:
        """The lowest; but a checked optimum stands against a limit that is hardly lower."""
        lowest = min(found, key=lambda one: one.rss)
        best = min(found, key=lambda one: (one.basis is None, one.rss))
        if best.basis is None or not self._is_lower(lowest, best):
            return best
        if best.rss > lowest.rss * self._allowance:
            return lowest
        note = (
            f"This is a local optimum: the curve fits a little better as {self._running(lowest)} "
            "without end, so the data determine it only weakly."
        )
        return best._replace(notes=(note,))

    @property
    def _allowance(self) -> float:
        return 1 + _AS_GOOD / max(self.problem.solver.n - len(self.problem.low), 1)

    def _is_lower(self, one: Optimum, other: Optimum) -> bool:
        """By more than rounding."""
        rounding = 1e-14 * self.problem.solver.size
        return one.rss**0.5 < other.rss**0.5 * (1 - 1e-7) - rounding and not other.outcome.exact

    def _checked(self, problem: Problem, start: Array) -> Optimum:
        return self._judged(problem, problem.solve(start))

    def _judged(self, problem: Problem, outcome: Outcome) -> Optimum:
        """A point at which parameters lose an effect that they have elsewhere is only a limit."""
        if not outcome.converged:
            return Optimum(outcome, None)
        values = outcome.point.values
        point = without_rounding(outcome.point, problem.solver) if outcome.exact else outcome.point
        basis = basis_at(point, problem.law.tolerance)
        sound = (
            basis.rank == len(values)
            or np.any((values == problem.low) | (values == problem.high))
            or outcome.exact
            or np.any(problem.law.rough & ~basis.kept)
            or basis.rank >= self._usual_rank
        )
        return Optimum(outcome, basis if sound else None)

    @lazy
    def _usual_rank(self) -> int:
        """How many combinations of the parameters these rows could determine."""
        law, solver = self.problem.law, self.problem.sample.solver
        drawn = self._search.drawn(np.full(len(law.linear), np.nan), 40)
        drawn[:, law.linear] = self._search.random.uniform(1, 2, drawn[:, law.linear].shape)
        drawn[:12] *= np.where(law.linear, 1.0, 10.0 ** -np.arange(1, 13)[:, None])  # no underflow
        points = [point for point in map(solver.at, drawn) if point.rss < math.inf]
        # Rounding can add only a faint direction, which the wider tolerance leaves out.
        return max((basis_at(point, 100 * law.tolerance).rank for point in points), default=0)

    def _tidied(self, found: Optimum, start: Array) -> Optimum:
        problem = self.problem
        if isinstance(problem.law, FunctionLaw):
            problem.law.require_rowwise(problem.glance.points, found.values)
        values = tidied(problem.glance, found.values, start, self.positive)
        if values is found.values:
            return found
        again = self._checked(problem, values)
        same = again.basis is not None and not self._is_lower(found, again)
        return again._replace(notes=found.notes) if same else found

    def _running(self, found: Optimum) -> str:
        parameters, values = self.problem.law.parameters, found.values
        loose = np.flatnonzero(weakest(found.outcome.point))
        shown = listing(f"{parameters[j]} (at {text.number(values[j])})" for j in loose)
        return f"{shown} {'drifts' if len(loose) == 1 else 'drift'}"

    def _required(self, found: Optimum) -> Optimum:
        if found.basis is not None:
            return found
        if found.rss == math.inf:
            raise FitError(
                "The curve is not finite in every row at any values tried. Look for a logarithm, "
                "root or power of a value that is zero or negative, or give start=."
            )
        raise FitError(
            f"The fit reached no optimum: {self._running(found)} without settling, so these data "
            "do not determine the curve. Use a simpler curve, or give fixed= or bounds=."
        )
