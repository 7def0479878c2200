"""How a fit was asked for, so that it can be done again on other rows."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hooke.data.inputs import Data, as_source
from hooke.data.progress import progress_option
from hooke.data.source import Source
from hooke.errors import HookeError, check_choice, check_fraction
from hooke.formula.model_data import ModelData
from hooke.formula.screening import Weighting
from hooke.formula.terms import Terms, read_terms
from hooke.numeric.threads import quiet_solves
from hooke.text import visible

if TYPE_CHECKING:
    from hooke.inference.fit import Fit

Outcomes = tuple[str, ...] | None

SE_METHODS = ("auto", "classical", "robust", "hc0", "hc1", "hc2", "hc3")
_WITH_CLUSTERS = ("auto", "robust", "hc0", "hc1")


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    """A subclass's fields are named as its public function's options."""

    function: ClassVar[str]  # the public function, such as "lm"
    tuned: ClassVar[bool] = False  # it chooses its own terms, penalty or width from the data

    formula: str
    weighting: Weighting = Weighting()  # noqa: RUF009 - it is frozen
    se: str = "auto"
    level: float = 0.95

    def __post_init__(self) -> None:
        check_choice("se", self.se, SE_METHODS)
        check_fraction("level", self.level)
        if self.weighting.cluster is not None and self.se not in _WITH_CLUSTERS:
            raise HookeError(f"cluster= gives its own standard errors. Leave out se={self.se!r}.")

    def terms(self, source: Source) -> Terms:
        return read_terms(self.formula, source, self.weighting.columns)

    @abstractmethod
    def fit_data(self, data: ModelData, like: "Fit | None") -> "Fit":
        """Estimate, and leave errors and the like until they are asked for.

        `like` is a fit with the same design, whose estimates may serve as a start.
        """

    def fit(self, source: Source, like: "Fit | None" = None, outcomes: Outcomes = None) -> Any:
        """Fit afresh, learning the design; or with the frozen design of `like`.

        `outcomes` are a response's labels, if these rows may lack some.
        """
        if like is not None:
            return self.fit_data(ModelData(like.design, source), like)
        data = ModelData.learn(self.terms(source), source, self.weighting)
        if outcomes not in (None, data.design.response_levels):
            data = ModelData(replace(data.design, response_levels=outcomes), source)
        if self.weighting.estimated:
            from hooke.inference.reweighting import fit_with_estimated_weights

            return fit_with_estimated_weights(self, data)
        with quiet_solves(len(data.design.names)):
            return self.fit_data(data, None)

    def run(self, data: Data, progress: bool | None = None, outcomes: Outcomes = None) -> Any:
        """What the public function does."""
        with progress_option(progress):
            fit = self.fit(as_source(data), outcomes=outcomes)
            with quiet_solves(len(fit.design.names)):
                fit.complete()
        return fit

    def options(self) -> dict[str, Any]:
        """The public function's options, where they differ from their defaults."""
        named = {name: column for name, column in vars(self.weighting).items() if column}
        for field in fields(self):
            value = getattr(self, field.name)
            default = field.default if field.default_factory is MISSING else field.default_factory()
            if field.name not in ("formula", "weighting") and value != default:
                named[field.name] = value
        return named

    def call(
        self, formula: str | None = None, *, function: str = "", data: str = "data", **changes: Any
    ) -> str:
        """Python that makes this fit again, or one with changes, from a table called `data`."""
        options = {k: v for k, v in (self.options() | changes).items() if v is not None}
        written = "".join(f", {name}={literal(value)}" for name, value in options.items())
        return (
            f"hk.{function or self.function}({literal(formula or self.formula)}, {data}{written})"
        )


def literal(value: Any) -> str:
    """A value as Python source that needs no import."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str):
        return visible(json.dumps(value, ensure_ascii=False))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        items = ", ".join(map(literal, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return repr(value)
