"""How a curve was asked for."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from hooke import text
from hooke.data.source import Source
from hooke.errors import (
    DataError,
    FitError,
    FormulaError,
    HookeError,
    check_choice,
    listing,
    suggestion,
)
from hooke.formula.design import Design
from hooke.formula.grammar import parse_formula
from hooke.formula.model_data import ModelData
from hooke.formula.terms import Terms
from hooke.formula.tree import Node, names_in, quoted
from hooke.inference import codec
from hooke.inference.fit import Fit
from hooke.inference.recipe import Recipe, literal
from hooke.models.curve.function_law import FunctionLaw
from hooke.models.curve.identification import about_unidentified
from hooke.models.curve.law import Law, formula_law
from hooke.models.curve.names import columns_among, in_order, misspellings
from hooke.models.curve.optimum import Finder
from hooke.models.curve.problem import Problem
from hooke.models.curve.shapes import expand_shapes
from hooke.models.linear import require_numeric_response
from hooke.numeric.arrays import Array

if TYPE_CHECKING:
    from hooke.models.curve.fit import CurveFit

INTERVALS = ("wald", "profile")
MAX_PARAMETERS = 100
_LARGEST = 1e150  # a variance must stay finite


class Spelling(NamedTuple):
    """The right side with its shapes written out."""

    expression: Node
    positive: tuple[Node, ...]
    parameters: tuple[str, ...]  # the fixed ones too


@lru_cache(maxsize=64)
def _spelling(formula: str, predictors: tuple[str, ...]) -> Spelling:
    response, right = parse_formula(formula)
    expression, positive = expand_shapes(right, names_in(response or right))
    words = [word for word in names_in(expression) if word not in (*predictors, "pi")]
    return Spelling(expression, positive, in_order(words))


@lru_cache(maxsize=64)
def _sides(formula: str) -> tuple[Node, tuple[str, ...], tuple[str, ...]]:
    response, right = parse_formula(formula)
    if response is None:
        raise FormulaError('The formula needs a response before the ~, as in "y ~ a * exp(-k*t)".')
    return response, tuple(word for word in names_in(response) if word != "pi"), names_in(right)


def _far_origins(data: ModelData) -> list[str]:
    """A curve such as exp(-k * t) overflows when t lies far from zero."""
    columns = {} if data.sample is None else data.sample.block.columns
    return [
        f"{word} lies far from zero: try ({quoted(word)} {'+' if x.min() < 0 else '-'} "
        f"{abs(x.min()):.12g}) in its place."
        for word in data.design.predictors
        if isinstance(x := columns.get(word), np.ndarray) and np.abs(x).min() > 10 * np.ptp(x) > 0
    ]


@dataclass(frozen=True, kw_only=True)
class CurveRecipe(Recipe):
    function: ClassVar[str] = "curve"

    start: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    fixed: Mapping[str, float] = field(default_factory=dict)
    interval: str | None = None
    arguments: tuple[str, ...] = ()  # of a Python function, in order
    opaque: bool = False  # no formula can say that function, so `formula` is only a call to it
    python: Callable[..., Any] | None = field(default=None, metadata=codec.UNSAVED)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.interval is not None:
            check_choice("interval", self.interval, INTERVALS)

    def options(self) -> dict[str, Any]:
        own = ("arguments", "opaque", "python")
        return {option: value for option, value in super().options().items() if option not in own}

    def call(
        self, formula: str | None = None, *, function: str = "", data: str = "data", **changes: Any
    ) -> str:
        response, right = parse_formula(self.formula)
        if not self.opaque or formula is not None:
            return super().call(formula, function=function, data=data, **changes)
        written = super().call(function=function, data=data, response=str(response), **changes)
        return written.replace(literal(self.formula), str(right.value), 1)

    def terms(self, source: Source) -> Terms:
        response, left, right = _sides(self.formula)
        declared = {*self.start, *self.bounds, *self.fixed}
        reserved = (*left, *self.weighting.columns)
        predictors = columns_among(right, source, declared, reserved)
        if shared := [word for word in predictors if word in left]:
            raise FormulaError(
                f"{shared[0]} is the response, so it cannot stand on the right too. If it is "
                "meant as a parameter there, rename it."
            )
        if not predictors:
            hints = misspellings(right, source, reserved) or [
                f"The columns are {listing(map(repr, source.names), 15)}."
            ]
            raise FormulaError(" ".join(["The curve uses no column of the data.", *hints]))
        return Terms.of_columns(response, predictors)

    def spelling(self, design: Design) -> Spelling:
        if not self.opaque:
            found = _spelling(self.formula, design.predictors)
        else:
            found = Spelling(parse_formula(self.formula)[1], (), ())
        own = tuple(word for word in self.arguments if word not in design.predictors)
        return found._replace(parameters=own) if self.arguments else found

    def law(self, design: Design) -> Law:
        expression, _, parameters = self.spelling(design)
        for option in ("start", "bounds", "fixed"):
            for word in getattr(self, option):
                if word not in parameters:
                    raise HookeError(
                        f"{option}= names {word!r}, which is not a parameter of the curve. "
                        + suggestion(word, parameters)
                    )
        free = tuple(word for word in parameters if word not in self.fixed)
        if not free:
            raise FormulaError(
                "The curve has no parameter to estimate: every name in it is a column or is "
                'fixed. Write the parameters out, as in "y ~ a + b * x", or use lm.'
            )
        if len(free) > MAX_PARAMETERS:
            raise FormulaError(
                f"The curve has {len(free):,} parameters, and the limit is {MAX_PARAMETERS}."
            )
        if not self.opaque:
            known = {} if "pi" in (*design.predictors, *free) else {"pi": math.pi}
            return formula_law(expression, free, tuple((known | dict(self.fixed)).items()))
        if self.python is None:
            raise HookeError(
                f"This needs the Python function {expression.value}, which a saved fit does not "
                "hold. Fit the curve again, or write it as a formula."
            )
        return FunctionLaw(self.python, design.predictors, free, self.fixed)

    def limits(self, parameters: Sequence[str]) -> tuple[Array, Array]:
        low, high = zip(
            *(self.bounds.get(w, (-math.inf, math.inf)) for w in parameters), strict=True
        )
        return np.array(low), np.array(high)

    def _hints(self, parameters: Sequence[str], data: ModelData) -> list[str]:
        """For those that the user wrote, and gave no start or bounds."""
        written, declared = _sides(self.formula)[2], (*self.start, *self.bounds)
        suspects = [word for word in parameters if word in written and word not in declared]
        return misspellings(suspects, data.source, data.design.columns) if suspects else []

    def fit_data(self, data: ModelData, like: Fit | None) -> "CurveFit":
        from hooke.models.curve.fit import CurveFit

        design = data.design
        require_numeric_response(design)
        law = like.law if isinstance(like, CurveFit) else self.law(design)
        words = law.parameters
        positive = [n for n in self.spelling(design).positive if set(words) >= set(names_in(n))]
        try:
            with np.errstate(all="ignore"):
                finder = Finder(Problem.of(law, *self.limits(words), data), positive)
                if data.known is not None and data.known.n < len(words):
                    raise DataError(
                        f"The curve has {len(words)} parameters ({listing(words)}) and only "
                        f"{text.counted(data.known.n, 'row')}. Give more rows, or fixed=."
                    )
                if isinstance(like, CurveFit):
                    found = finder.again(like.values)
                else:
                    found = finder.find(np.array([self.start.get(w, math.nan) for w in words]))
            basis, notes = found.basis, found.notes
            assert basis is not None
            sizes = np.abs(np.append(found.values, basis.root))
            if sizes.max() > _LARGEST:
                raise FitError("A parameter or its error is too large for 64-bit arithmetic.")
        except (FitError, DataError) as error:
            hints = self._hints(words, data) + _far_origins(data) * isinstance(error, FitError)
            raise type(error)(" ".join([str(error), *hints])) from None
        if not basis.kept.all():
            with np.errstate(all="ignore"):
                notes += tuple(about_unidentified(finder.problem, found.values, basis))
        doubtful = ~(basis.kept | law.steps) | [data.source.has(word) for word in words]
        notes += tuple(self._hints([words[j] for j in np.flatnonzero(doubtful)], data))
        fit = CurveFit(
            recipe=self,
            design=design,
            tally=data.tally,
            attached=data,
            coef=np.where(basis.kept | law.steps, found.values, np.nan),
            basis=basis,
            rss=found.rss,
            exact=found.outcome.exact,
            parameters=words,
            values=found.values,
            notes=notes,
        )
        vars(fit)["law"] = law
        return fit
