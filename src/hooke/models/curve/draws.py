"""Random starting values on the data's own scales.

The formula is walked from the top with a goal for each part: the argument of exp changes by about
1 across the data, that of cos follows the periodogram, terms of a sum are of like size, and what
is added to a column puts a zero among or near its values. Each parameter is solved from its goal.
"""

from typing import Any, NamedTuple

import numpy as np

from hooke.formula.calculus import factors_of, negative, terms_of
from hooke.formula.evaluate import TESTS, numbers, plain_arguments
from hooke.formula.tree import Node, names_in
from hooke.models.curve.law import FormulaLaw, Law, Points
from hooke.numeric.arrays import Array
from hooke.numeric.periodogram import strongest_frequencies

WAVES = ("sin", "cos", "tan")
_COMPARED = (*TESTS, "pmax", "max", "maximum", "pmin", "min", "minimum")
_LOGARITHMS = {"log": np.e, "ln": np.e, "log2": 2.0, "log10": 10.0}
_ROWS = 8  # that each start looks at; the first is its anchor
_PEAKS = 8


class Goal(NamedTuple):
    """A part's "level" or "change" across rows is `unit` times 10 to a power within `decades`."""

    kind: str  # or "wave"
    unit: Any = 1.0
    decades: tuple[float, float] = (-1.0, 1.0)
    centre: Any = 0.0  # of a sum, at the anchor


class Scales:
    """What is known of the data. `signal` is what remains to be explained."""

    def __init__(self, points: Points, signal: Array, share: float) -> None:
        self.points, self.signal, self.share = points, signal, share
        self._peaks: dict[int, tuple[Array, Array]] = {}

    def anchors(self, random: np.random.Generator, count: int) -> Any:
        """Rows, half of them drawn to where the signal stands out."""
        excess = np.abs(self.signal - np.median(self.signal))
        excess = np.nan_to_num(excess / excess.max()) ** 2 + 1e-12
        return random.choice(len(excess), count, p=(excess / excess.sum() + 1 / len(excess)) / 2)

    def frequencies(self, index: int, random: np.random.Generator, count: int) -> Array:
        x = self.points.inputs[index]
        if index not in self._peaks:
            self._peaks[index] = strongest_frequencies(x, self.signal, self.share, _PEAKS)
        peaks, power = self._peaks[index]
        cycle, chances = 2 * np.pi / np.ptp(x), power + 1e-300
        near = random.choice(peaks, count, p=chances / chances.sum())
        near += 0.15 * cycle * random.standard_normal(count)
        anywhere = cycle * np.exp(random.uniform(np.log(0.1), np.log(len(x) / 2), count))
        # sin² and |sin| repeat twice in a cycle.
        return np.asarray(
            np.choose(random.choice(3, count, p=[0.7, 0.1, 0.2]), [near, near / 2, anywhere])
        )


def draw(law: Law, scales: Scales, held: Array, random: np.random.Generator) -> Array:
    """`held` has a row for each start. Its columns of NaN are filled in."""
    if not isinstance(law, FormulaLaw):
        return np.where(np.isnan(held), _blind(scales, held.shape, random), held)
    walker = _Walker(law, scales, held, random)
    level = np.abs(scales.points.y).mean() or 1.0
    walker.settle(law.tree, Goal("level", level, (-1.0, 0.5)))
    return np.hstack([walker.values.get(word, walker.ones) for word in law.parameters])


def _blind(scales: Scales, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """With no formula to read, each value takes any one of the roles."""
    count, inputs = shape[0] * shape[1], scales.points.inputs

    def near(size: Any) -> Any:
        signs = random.choice([1.0, -1.0], count, p=[0.8, 0.2])
        return signs * size * 10 ** random.uniform(-1, 1, count)

    roles = [near(1.0), near(np.abs(scales.points.y).max())]
    for index, x in enumerate(inputs):
        span, waves = np.ptp(x) or 1.0, scales.frequencies(index, random, count)
        periodic = np.choose(random.choice(3, count), [waves, waves / 2 / np.pi, 2 * np.pi / waves])
        roles += [x[scales.anchors(random, count)], near(span / 5), near(5 / span), periodic]
    return np.array(roles)[random.choice(len(roles), count), np.arange(count)].reshape(shape)


class _Walker:
    def __init__(
        self, law: FormulaLaw, scales: Scales, held: Array, random: np.random.Generator
    ) -> None:
        self.scales, self.random, self.inputs = scales, random, law.input_names
        self.ones = np.ones((len(held), 1))
        rows = random.integers(len(scales.signal), size=(len(held), _ROWS))
        rows[:, 0] = scales.anchors(random, len(held))
        self.values = {w: x[rows] for w, x in zip(self.inputs, scales.points.inputs, strict=True)}
        self.linear = {
            word for word, is_so in zip(law.parameters, law.linear, strict=True) if is_so
        }
        for word, column in zip(law.parameters, held.T, strict=True):
            if word in self.linear or not np.isnan(column[0]):
                self.values[word] = self.ones if word in self.linear else column[:, None]

    def is_open(self, node: Node) -> bool:
        return any(word not in self.values for word in names_in(node))

    def has_data(self, node: Node) -> bool:
        return any(word in self.inputs for word in names_in(node))

    def value(self, node: Node) -> Any:
        return numbers(node, self.values) * self.ones

    def uniform(self, low: float, high: float) -> Array:
        return self.random.uniform(low, high, self.ones.shape)

    def signs(self, positive: float) -> Array:
        return np.where(self.uniform(0, 1) < positive, 1.0, -1.0)

    def size(self, goal: Goal, stretch: float = 1.0) -> Any:
        return goal.unit * 10 ** (stretch * self.uniform(*goal.decades))

    def measure(self, values: Array, kind: str) -> Array:
        """Half the starts take the typical size, and half that near the anchor."""
        finite = np.where(np.isfinite(values), values, 0.0)
        level = np.abs(finite).mean(axis=1, keepdims=True)
        if kind == "level":
            found = np.where(self.uniform(0, 1) < 0.5, level, np.abs(finite[:, :1]))
        else:
            found = np.ptp(finite, axis=1, keepdims=True)
        return np.where(found > 0, found, np.where(level > 0, level, 1.0))

    def settle(self, node: Node, goal: Goal) -> None:
        """Give a value to every parameter in the node that has none."""
        if not self.is_open(node):
            return
        if not self.has_data(node) and node.op != "+":
            self.aim(node, self.signs(0.75) * self.size(goal))
        elif node.op == "+" or _operation(node) in _COMPARED:
            left, *right = node.args
            self._sum(terms_of(node) if node.op == "+" else [left, *map(negative, right)], goal)
        elif (factors := factors_of(node)) != [(node, 1.0)]:
            self._product(factors, goal)
        elif node.op == "^":
            self._power(*node.args)
        else:
            self._call(node, goal)

    def aim(self, node: Node, target: Array) -> None:
        """Make a part without data equal the target, where it can be solved."""
        factors = factors_of(node)
        if not self.is_open(node):
            return
        if node.op == "name":
            self.values[str(node.value)] = target
        elif node.op == "+":
            *others, last = sorted(terms_of(node), key=self.is_open)
            for term in others:
                self.aim(term, target * self.uniform(0, 1))
            self.aim(last, target - sum(map(self.value, others)))
        elif factors != [(node, 1.0)]:
            (last, power), known = self._all_but_last(factors)
            self.aim(last, _root(target / known, power))
        elif _operation(node) in _LOGARITHMS:
            self.aim(node.args[0], _LOGARITHMS[str(node.value)] ** target)
        elif _operation(node) == "exp":
            self.aim(node.args[0], np.log(np.abs(target)))
        elif node.op == "^" and not self.is_open(node.args[0]):
            self.aim(node.args[1], np.log(np.abs(target)) / np.log(self.value(node.args[0])))
        for arg in node.args:
            self.aim(arg, self.signs(0.75) * self.size(Goal("level")))

    def _all_but_last(self, factors: list[tuple[Node, float]]) -> tuple[tuple[Node, float], Array]:
        """Settle all factors but one, for choice one without data. Gives it, and their product."""
        *others, last = sorted(factors, key=lambda f: (self.is_open(f[0]), not self.has_data(f[0])))
        known = self.ones
        for factor, power in others:
            self.settle(factor, Goal("level"))
            known = known * _root(self.value(factor), 1 / power, even=power % 2 == 0)
        return last, known

    def _product(self, factors: list[tuple[Node, float]], goal: Goal) -> None:
        if any(self.linear.intersection(names_in(factor)) for factor, _ in factors):
            goal = Goal("level")  # the linear parameter sets the size
        stretch = max((abs(power) for f, power in factors if self.is_open(f)), default=1.0)
        (last, power), known = self._all_but_last(factors)
        if self.has_data(last):
            unit = (goal.unit / self.measure(known, "level")) ** (1 / power)
            decades = goal.decades if power > 0 else (-goal.decades[1], -goal.decades[0])
            self.settle(last, Goal(goal.kind if power == 1 else "level", unit, decades))
            return
        size, signs = self.size(goal, min(max(stretch, 1.0), 2.0)), self.signs(0.7)
        if goal.kind == "wave":
            word = next(w for w in names_in(*(f for f, _ in factors)) if w in self.inputs)
            waves = self.scales.frequencies(self.inputs.index(word), self.random, len(known))
            size, signs = waves[:, None] * self.measure(self.values[word], "change"), self.ones
        self.aim(last, signs * (size / self.measure(known, goal.kind)) ** (1 / power))

    def _sum(self, terms: list[Node], goal: Goal) -> None:
        if self.linear.intersection(names_in(*terms)):
            for term in terms:
                self.settle(term, goal)
            return
        known = [term for term in terms if not self.is_open(term) and term.value != 0]
        own = goal
        if known and goal.kind == "level":
            own = Goal("level", self.measure(sum(map(self.value, known)), "level"), (-2.0, 2.0))
        for term in filter(self.has_data, terms):
            self.settle(term, own)
        if not (constants := list(filter(self.is_open, terms))):
            return
        rest = sum((self.value(term) for term in terms if term not in constants), 0 * self.ones)
        target = self.signs(0.75) * self.size(own)
        if rest.shape[1] > 1:
            span, zero = self.measure(rest, "change"), goal.centre - rest[:, :1]
            among = zero + self.signs(0.5) * span * 10 ** self.uniform(-3, -0.5)
            beyond = zero + self.signs(0.5) * span * 10 ** self.uniform(-0.5, 2)
            alike = self.signs(0.75) * self.measure(rest, "level") * 10 ** self.uniform(-2, 1.5)
            target = np.choose(
                self.random.choice(3, zero.shape, p=[0.5, 0.2, 0.3]), [among, beyond, alike]
            )
            if goal.kind == "wave":
                target = self.uniform(-np.pi, np.pi)
        self.aim(Node("+", tuple(constants)), target)

    def _power(self, base: Node, exponent: Node) -> None:
        if not self.has_data(exponent):
            self.settle(exponent, Goal("level", 1.0, (-0.7, 0.7)))
            self.settle(base, Goal("level"))
            return
        change = Goal("change", 1.0, (-1.0, 1.5))
        self.settle(exponent, change)
        if not self.has_data(base):
            rate = self.size(change) / self.measure(self.value(exponent), "change")
            self.aim(base, np.exp(self.signs(0.5) * rate))
        self.settle(base, Goal("level"))

    def _call(self, node: Node, goal: Goal) -> None:
        operation, args = _operation(node), plain_arguments(node)
        inner = Goal("wave" if operation in WAVES else "change", 1.0, (-0.7, 2.0))
        if operation == "exp":
            inner = inner._replace(centre=np.log(goal.unit))
        elif operation in (*_LOGARITHMS, "log1p"):
            inner = Goal("level")
        for arg in args:
            self.settle(arg, goal if len(args) == 3 else inner)


def _operation(node: Node) -> str:
    return str(node.value).rpartition(".")[2] if node.op == "call" else node.op


def _root(values: Array, power: float, even: bool | None = None) -> Array:
    """values^(1 / power), with the sign kept unless the power is even."""
    size = np.abs(values) ** (1 / power)
    return np.asarray(
        size if (power % 2 == 0 if even is None else even) else np.sign(values) * size
    )
