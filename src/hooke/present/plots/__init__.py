"""A picture of any result."""

import os
from collections.abc import Sequence
from typing import Any

from hooke.data.atomic import atomic_write
from hooke.errors import HookeError, check_choice
from hooke.present.export import several
from hooke.present.plots.canvas import Canvas, image_of
from hooke.present.plots.catalogue import PANELS, kinds_of
from hooke.present.provenance import inputs_of

IMAGE_FORMS = ("png", "svg", "pdf")


def plot(
    result: Any,
    kind: str | None = None,
    *,
    ax: Any = None,
    predictor: str | None = None,
    path: str | os.PathLike[str] | None = None,
) -> Any:
    """Draw a result, or a list of fits overlaid, and return the Matplotlib figure.

    kind: which picture. The error for a wrong one lists those that this result has.
    ax: axes to draw on, for a picture with one panel.
    predictor: the one predictor or term to draw, of a picture that has a panel for each.
    path: a .png, .svg or .pdf file to write as well.
    """
    results = several(result)
    form = None if path is None else image_form(path)
    subject = results if len(results) > 1 else results[0]
    kinds = kinds_of(subject)
    if not kinds:
        raise HookeError("This result has no picture. Print it, or use its .table().")
    canvas = Canvas(ax, predictor)
    kinds[check_choice("kind", next(iter(kinds)) if kind is None else kind, kinds)](subject, canvas)
    if path is not None and form is not None:
        with atomic_write(path, inputs_of(results)) as stream:
            stream.write(image_of(canvas.figure, form))
    return canvas.figure


def image_form(path: str | os.PathLike[str]) -> str:
    ending = os.path.splitext(str(path))[1].lower().removeprefix(".")
    return check_choice("A plot's file ending", ending, IMAGE_FORMS)


def report_kinds(result: Any) -> Sequence[str]:
    """Every picture of a result, less those that another one holds."""
    kinds = list(kinds_of(result))
    held = {"effects", "profile", *(PANELS if "diagnostics" in kinds else ())}
    return [kind for kind in kinds if kind not in held]
