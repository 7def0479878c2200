"""What every fit can do, whether or not it has coefficients."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from hooke import text
from hooke.data.atomic import atomic_write
from hooke.data.columns import Block
from hooke.data.inputs import Data, as_frame, as_source
from hooke.data.source import Flavor, Source
from hooke.errors import DataError, HookeError, check_choice
from hooke.formula.design import Design, Rows
from hooke.formula.layout import label
from hooke.formula.model_data import ModelData, Tally
from hooke.inference import codec
from hooke.inference.recipe import Recipe
from hooke.inference.result import Finding, Result
from hooke.inference.scores import regression_scores
from hooke.lazy import saved
from hooke.numeric.arrays import Array

Columns = dict[str, Any]  # arrays with a value for each row
_DATA = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\bdata\b(?!=)""")  # outside quotes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Fit(Result):
    """Subclasses are frozen dataclasses too. Their fields and `saved` members are what is saved."""

    saved_as: ClassVar[str]  # its name in storage.py
    title: ClassVar[str]
    checks_itself: ClassVar[bool] = False  # whether `find_faults` looks for any

    recipe: Recipe
    design: Design
    tally: Tally
    attached: ModelData | None = field(default=None, metadata=codec.UNSAVED)

    @abstractmethod
    def predict_rows(self, rows: Rows) -> Array:
        """The expected response in each row, on the scale of `rows.y`."""

    @abstractmethod
    def statistics(self) -> Mapping[str, Any]:
        """The model's own entries of `stats`."""

    @abstractmethod
    def describe(self) -> Sequence[text.Grid | text.Lines]:
        """The body of the summary."""

    def find_faults(self) -> Sequence[Finding]:
        return ()

    def complete(self) -> None:
        """Work out now what a user's fit should not leave for later. Inner refits skip this."""

    def score_rows(self, rows: Rows, predicted: Array) -> dict[str, float]:
        estimated = self.design.precision_rule is not None  # such weights say nothing of worth
        return regression_scores(rows.y, predicted, rows.counts if estimated else rows.weights)

    # The data

    @property
    def data(self) -> ModelData:
        if self.attached is None:
            raise HookeError(
                "This needs the fit's rows, and a saved fit has none. "
                "Open it with hk.load(path, data=...)."
            )
        return self.attached

    def attach(self, source: Source) -> None:
        """Give a loaded fit its data again."""
        data = ModelData(self.design, source)
        if not self.tally.same_rows(data.tally):
            raise DataError(
                "This is not the data that the fit was made from, or it has changed. "
                "For other rows, use .predict(new) or .score(new)."
            )
        vars(self)["attached"] = data

    @property
    def flavor(self) -> Flavor:
        return "polars" if self.attached is None else self.attached.source.flavor

    @property
    def inputs(self) -> tuple[str, ...]:
        """The files that the fit was made from."""
        return () if self.attached is None else self.attached.source.paths

    def frame_of_rows(self, blocks: Iterable[Columns]) -> Any:
        """A table of rows that the fit used, which has their numbers as "row"."""
        table, index = join_columns(list(blocks)), self.data.source.index
        return as_frame(table, self.flavor, None if index is None else index[table["row"] - 1])

    # Results

    @property
    def formula(self) -> str:
        return self.recipe.formula

    @property
    def stats(self) -> dict[str, Any]:
        """Counts and measures of fit."""
        return dict(self._stats)

    @saved
    def _stats(self) -> Mapping[str, Any]:
        return {"n": round(self.tally.n), "n_dropped": self.tally.n_dropped, **self.statistics()}

    def checks(self) -> list[Finding]:
        """What the fit's checks of itself found, each with a `name`, `message` and `remedy`."""
        return list(self._findings)

    @saved
    def _findings(self) -> Sequence[Finding]:
        """A remedy's `data` is the user's table, which still has any rows that were left out."""
        found, left_out = self.find_faults(), self.data.source.left_out
        if not left_out:
            return found
        less = f"hk.without(data, {list(left_out)})"
        return [
            replace(one, remedy=_DATA.sub(lambda word: word[1] or less, one.remedy))
            for one in found
        ]

    @saved
    def _remarks(self) -> Sequence[str]:
        return self.data.source.remarks(self.design.columns)

    def summary(self) -> text.Summary:
        parts = [
            *self.describe(),
            text.Lines(self._about_the_data()),
            text.Lines([finding.line() for finding in self.checks()], "Checks found:"),
        ]
        return text.Summary(f"{self.title}: {self.formula}", parts)

    def _about_the_data(self) -> list[str]:
        tally, design = self.tally, self.design
        used = f"{text.counted(tally.n_rows, 'row')} used"
        if tally.n != tally.n_rows:
            used += f", standing for {text.count(tally.n)} observations"
        if tally.n_dropped:
            used += f"; {tally.n_dropped:,} dropped for missing values"
        lines = [f"{used}."]
        lines += about_references(design) if hasattr(self, "coef") else []
        if design.precision_rule is not None:
            lines.append("Each row is weighted by its precision, as estimated from the residuals.")
        lines += [f"{name} is counted in days since 1970-01-01." for name in design.dates]
        return [*lines, *self._remarks]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as JSON, without its rows. `hk.load` opens it."""
        content = codec.document(self)
        with atomic_write(path, self.inputs) as stream:
            stream.write(content)

    # New rows

    def predict(self, new: Data = None) -> Array:
        """The expected response for each row of `new`, or of the fit's own data.

        A row with a missing predictor gets NaN, so that the rest stay in place.
        """
        blocks = self.prediction_blocks(self.new_source(new), "none", None)
        predictions: Array = join_columns(list(blocks))["prediction"]
        return predictions

    def prediction_blocks(
        self, source: Source, kind: str | None, level: float | None
    ) -> Iterator[Columns]:
        """Predictions a block at a time, with the interval `kind`; None is the model's usual."""
        check_choice("kind", kind or "none", ("none",))
        return self.over_rows(source, lambda rows: {"prediction": self.predict_new(rows)})

    def predict_new(self, rows: Rows) -> Array:
        """`predict_rows` as users get it: NaN where the fit cannot tell."""
        return self.predict_rows(rows)

    def score(self, new: Data = None) -> dict[str, float]:
        """How well the fit predicts the complete rows of `new`, or of its own data."""
        rows = self.data_for(new).gather("score")
        return self.score_rows(rows, self.predict_rows(rows))

    def data_for(self, new: Data) -> ModelData:
        """New rows with their response, and their weights if they have any; or the fit's own."""
        if new is None:
            return self.data
        source = self.new_source(new)
        given = {o: c for o, c in self.design.weighting.named().items() if source.has(c)}
        return ModelData(self.design.reweighted(**given), source)

    def new_source(self, new: Data) -> Source:
        if new is None:
            return self.data.verified_source()
        source = as_source(new)
        for name in self.design.predictors:
            if source.is_date(name) and name not in self.design.dates:
                raise DataError(f"Column {name!r} holds dates here, but did not in the fit's data.")
        return source

    def over_rows(
        self, source: Source, work: Callable[[Rows], Columns], also: Sequence[str] = ()
    ) -> Iterator[Columns]:
        """`work` on each block's predictors, with NaN or False for the rows that lack one."""
        design = self.design

        def aligned(block: Block) -> Columns:
            rows = design.encode(block, response=False)
            columns = work(rows)
            if rows.size == len(block):
                return columns
            places = np.searchsorted(block.numbers, rows.block.numbers)
            for name, values in columns.items():
                blank = np.nan if values.dtype.kind == "f" else 0
                columns[name] = np.full(len(block), blank, dtype=values.dtype)
                columns[name][places] = values
            return columns

        names = list(dict.fromkeys((*design.predictors, *also)))
        return source.map(names, aligned, design.block_rows())


def about_references(design: Design) -> list[str]:
    if not any(piece.reduced for piece in design.layout.pieces):
        return []
    factors = zip(design.terms.variables, design.levels, strict=True)
    firsts = [f"{label(node)} = {levels[0]}" for node, levels in factors if levels]
    return [f"Levels are compared with {', '.join(firsts)}."]


def join_columns(blocks: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
