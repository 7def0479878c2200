"""Starting values: many are drawn, the best are refined, and parts of the best are drawn again."""

import numpy as np

from hooke.formula.calculus import terms_of
from hooke.formula.tree import names_in
from hooke.models.curve.draws import Scales, draw
from hooke.models.curve.function_law import FunctionLaw
from hooke.models.curve.law import FormulaLaw, Law
from hooke.models.curve.problem import Problem
from hooke.numeric.arrays import Array, Mask
from hooke.numeric.random import generator, stream
from hooke.numeric.separable import Separable, Starts, joined

_DRAWN, _REFINED, _STEPS = 240, 16, 30
_POOL = 100
_TRIALS = 24  # at which a function's form is examined
_MOST_ROUNDS, _WORK = 16, 2_500_000  # a round's work is about rows × parameters²
_SAME = 1e-5  # sums of squares this close belong to one optimum


def groups_of(law: Law) -> list[list[int]]:
    """The nonlinear parameters of each term, such as one peak's place and width."""
    others = {law.parameters[j]: j for j in law.chosen("others")}
    groups = law.groups if isinstance(law, FunctionLaw) else []
    if isinstance(law, FormulaLaw):
        groups = [[others[w] for w in names_in(term) if w in others] for term in terms_of(law.tree)]
    return [group for group in groups if group] or [list(others.values())]


class Search:
    """It looks at `rows` of the sample at most. The seed is fixed, so a fit can be repeated."""

    def __init__(self, problem: Problem, rows: int) -> None:
        self.problem, self.law, points = problem, problem.law, problem.points
        self.random = generator(stream(0, "starts", rows))
        # In order of value, so that the order of the rows does not matter.
        order = np.lexsort([points.y, *points.inputs[::-1]])
        self.points = points.take(order)
        self.scales = Scales(self.points, self.points.y, problem.share)
        self._whole = problem.separable(order)
        self.batch: Separable = problem.separable(self.random.permutation(order)[:rows])

    def drawn(self, held: Array, count: int, scales: Scales | None = None) -> Array:
        """`held` has NaN for what is to be drawn. Every draw lies within the bounds."""
        low, high = self.problem.low, self.problem.high
        values = draw(self.law, scales or self.scales, np.tile(held, (count, 1)), self.random)
        share = self.random.uniform(size=values.shape)
        mirrored = np.where(values < low, 2 * low - values, 2 * high - values)
        within = np.where(np.isfinite(high - low), low + share * (high - low), mirrored)
        return np.where((values < low) | (values > high), within, values)

    def run(self, start: Array, known: Array | None = None) -> Starts:
        """The best distinct optima found.

        `start` has NaN where no value was given. `known` is the best of an earlier search.
        """
        law, nothing = self.law, np.full(len(start), np.nan)
        if isinstance(law, FunctionLaw) and not law.linear.any():
            law.examine(
                self.points, self.batch.scored(self.drawn(start, _DRAWN)).best(_TRIALS).values
            )
        count = len(law.chosen("others"))
        if not count:
            return self.batch.scored(np.zeros((1, len(start))))
        drawn = _DRAWN * min(count, 3)
        pool = self._advance(self.drawn(start, drawn), _REFINED)
        if known is not None:
            pool = joined([pool, self.batch.refined(known[None], _STEPS)])
        idle, cost = 0, len(self.batch.y) * len(start) ** 2
        for _ in range(min(max(_WORK // cost, 2), _MOST_ROUNDS)):
            fresh = self._advance(self.drawn(nothing, drawn), _REFINED // 2, pool)
            before = pool.rss.min(initial=np.inf)
            pool = joined([pool, fresh]).best(_POOL)
            if not len(pool.rss):
                continue
            idle = 0 if pool.rss[0] < before * (1 - 100 * _SAME) else idle + 1
            hits = np.count_nonzero(pool.rss <= pool.rss[0] * (1 + _SAME) + self._negligible)
            plain = not self.problem.leaves_a_pattern(pool.values[0])
            if idle >= (1 if plain and hits >= 4 else 3 if plain or hits >= 8 else 6):
                break
        distinct = np.diff(pool.rss, prepend=-np.inf) > _SAME * pool.rss
        return Starts(pool.values[distinct], pool.rss[distinct])

    def around(self, values: Array, again: Mask) -> Starts:
        """The best optima found by drawing only these parameters again."""
        held = np.where(again, np.nan, values)
        return self._advance(self.drawn(held, _DRAWN), _REFINED // 2).best(2)

    @property
    def _negligible(self) -> float:
        return 1e-20 * float(np.sum((self.batch.y * self.batch.root_weights) ** 2))

    def _advance(self, values: Array, count: int, pool: Starts | None = None) -> Starts:
        """Refine the best of these starts, a few others for variety, and variants of the best."""
        scored = self.batch.scored(values).best(len(values) // 3)
        others = self.random.permutation(scored.values[count:])[: count // 2]
        chosen = [scored.values[:count], others]
        if pool is not None and len(pool.rss):
            chosen += self._variants(pool.best(1).values[0])
        starts = np.vstack(chosen)
        return self.batch.refined(starts, _STEPS) if len(starts) else scored

    def _variants(self, best: Array) -> list[Array]:
        """The best start with a term or a parameter drawn again, to suit what it left over."""
        others, groups = self.law.chosen("others"), groups_of(self.law)
        if len(others) < 2:
            return []
        scales = Scales(self.points, self._whole.residuals(best), self.problem.share)
        parts = [[j] for j in self.random.permutation(others)[:3]]
        if len(groups) > 1:
            parts = parts[:1] + [groups[j] for j in self.random.permutation(len(groups))[:12]]
        variants = []
        for part in parts:
            held = best.copy()
            held[part] = np.nan
            scored = self.batch.scored(self.drawn(held, _DRAWN // 3, scales)).best(_DRAWN // 8)
            variants += [scored.values[:2], self.random.permutation(scored.values[2:])[:1]]
        return variants
