"""The models to choose among. A model is a set of terms, held as the bits of an integer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from hooke.errors import FormulaError, suggestion
from hooke.formula.design import Design
from hooke.formula.narrowing import margins, narrowed, term_named
from hooke.numeric.arrays import Array, Indices

Score = tuple[float, int]  # a model's misfit (RSS or deviance), and its size: its rank


def model_of(terms: Iterable[int]) -> int:
    return sum(1 << term for term in set(terms))


def terms_of(model: int) -> list[int]:
    return [term for term, bit in enumerate(reversed(bin(model))) if bit == "1"]


class Space:
    """Every model has the intercept, the forced terms, and the margins of its interactions."""

    def __init__(self, design: Design, force: Sequence[str]) -> None:
        layout, inside = design.layout, margins(design.terms)
        _require_steady_coding(design, inside)
        self.names, self.term_of = layout.term_names, layout.term_of
        self.width = len(layout.names)
        starts = np.searchsorted(self.term_of, np.arange(len(self.names) + 1))
        self.starts, self.widths = starts[:-1], np.diff(starts)
        self.needs = [model_of(terms) for terms in inside]
        self.dependents = [0] * len(inside)
        for term, terms in enumerate(inside):
            for margin in terms:
                self.dependents[margin] |= 1 << term
        self.everything, self.forced = (1 << len(inside)) - 1, 0
        for name in force:
            term = self._find(name)
            self.forced |= 1 << term | self.needs[term]

    def _find(self, name: str) -> int:
        if (term := term_named(self.names, name)) is not None:
            return term
        raise FormulaError(
            f"force= names {name!r}, which is not a term of the formula. "
            + suggestion(name, self.names)
        )

    def columns(self, model: int) -> Indices:
        present = np.zeros(len(self.names) + 1, dtype=bool)
        present[[*terms_of(model), -1]] = True
        return np.flatnonzero(present[self.term_of])

    def addable(self, model: int) -> list[int]:
        return [t for t in terms_of(self.everything & ~model) if not self.needs[t] & ~model]

    def removable(self, model: int) -> list[int]:
        return [t for t in terms_of(model & ~self.forced) if not self.dependents[t] & model]

    def spelt(self, model: int) -> list[str]:
        return [self.names[term] for term in terms_of(model)]


def _require_steady_coding(design: Design, inside: Sequence[Sequence[int]]) -> None:
    for index, term in enumerate(design.terms.terms):
        plain = len(term) == 1 and design.terms.intercept
        if plain or all(design.levels[variable] is None for variable in term):
            continue
        if narrowed(design, [*inside[index], index]) is None:
            raise FormulaError(
                f"The columns of {design.layout.term_names[index]} depend on which other terms "
                "are chosen. Give the formula its intercept and main effects, as a * b does."
            )


class Scorer(ABC):
    """How well each model fits one set of training rows."""

    space: Space

    @abstractmethod
    def score(self, model: int) -> Score: ...

    @abstractmethod
    def size(self, model: int) -> int: ...

    @abstractmethod
    def additions(self, model: int, terms: Sequence[int]) -> tuple[Array, Indices]:
        """The misfit and size with each of `terms` added."""

    @abstractmethod
    def removals(self, model: int, terms: Sequence[int]) -> tuple[Array, Indices]:
        """The misfit and size with each of `terms` taken out."""

    @abstractmethod
    def held_out(self, model: int) -> float:
        """The model's misfit on the rows that were left out."""

    @abstractmethod
    def branch(self, model: int, fixed: int, frontier: "Frontier") -> int | None:
        """The term on which to split the models between `fixed` and `model`.

        None if the best of them have been offered to `frontier` instead.
        """


class OutOfBudget(Exception):
    """An exhaustive search would take too long."""


class Frontier:
    """The best model found of each size, and the misfit that another must beat."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.found: dict[int, tuple[float, int]] = {}
        self.bounds = np.full(scorer.space.width + 1, np.inf)  # never rising with size
        self.budget = 0  # arithmetic steps left
        self.proven = True  # the search was not cut down to the criterion's winner

    def offer(self, model: int, score: Score) -> None:
        misfit, size = score
        if size not in self.found or is_better(misfit, self.found[size][0]):
            self.found[size] = misfit, model
            np.minimum(self.bounds[size:], misfit, out=self.bounds[size:])

    def spend(self, steps: int) -> None:
        self.budget -= steps
        if self.budget < 0:
            raise OutOfBudget

    def listing(self) -> tuple[list[int], Array, Indices]:
        """Models, misfits and sizes, from the smallest; none that a smaller one beats."""
        rows: list[tuple[int, float, int]] = []
        for size, (misfit, model) in sorted(self.found.items()):
            if not (rows and is_better(rows[-1][1], misfit)):
                rows.append((self._without_idle_terms(model, size), misfit, size))
        models, misfits, sizes = zip(*rows, strict=True)
        return list(models), np.array(misfits), np.array(sizes)

    def _without_idle_terms(self, model: int, size: int) -> int:
        space = self.scorer.space
        if len(space.columns(model)) > size:
            for term in reversed(terms_of(model & ~space.forced)):
                fewer = model & ~(1 << term)
                if not space.dependents[term] & model and self.scorer.size(fewer) == size:
                    model = fewer
        return model


TIE = 1e-10


def is_better(misfit: float, other: float) -> bool:
    """Whether it is lower by more than rounding."""
    return misfit < other * (1 - TIE)
