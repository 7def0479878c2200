"""One HTML page that stands alone."""

import base64
import os
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from hooke import text
from hooke.data.atomic import atomic_write
from hooke.errors import HookeError
from hooke.inference.result import Result
from hooke.present.answer import plain_answer
from hooke.present.export import several
from hooke.present.markup import side_by_side_grid
from hooke.present.plots import plot, report_kinds
from hooke.present.plots.canvas import image_of
from hooke.present.provenance import inputs_of, provenance


def report(
    result: Result | Sequence[Result], path: str | os.PathLike[str], *, title: str | None = None
) -> None:
    """Write a result, or a list of them, as one HTML file that makes no network request.

    It has the answer and the findings, then tables and plots, then what reproduces it.
    """
    results = several(result)
    sections = list(map(_section, results))
    fits = [one for one in results if hasattr(one, "coef") and hasattr(one, "recipe")]
    pages = Environment(loader=PackageLoader("hooke.present"), autoescape=True, trim_blocks=True)
    page = pages.get_template("report.html").render(
        title=text.visible(str(title)) if title else sections[0]["title"],
        sections=sections,
        side_by_side=_marked([side_by_side_grid(fits, None)]) if len(fits) > 1 else [],
        compared=[text.visible(fit.summary().title) for fit in fits],
    )
    with atomic_write(path, inputs_of(results)) as stream:
        stream.write(page.encode())


def _marked(parts: Sequence[text.Grid | text.Lines]) -> list[Markup]:
    return [Markup(part.html()) for part in parts]  # which escapes the user's text itself


def _section(result: Any) -> dict[str, Any]:
    summary = result.summary()
    parts = [p for p in summary.filled() if not getattr(p, "heading", "").startswith("Checks")]
    sentences = plain_answer(result)
    return {
        "title": text.visible(summary.title),
        "answer": _marked([text.Lines([sentence]) for sentence in sentences] or parts[:1]),
        "checked": bool(result.checks()) or getattr(result, "checks_itself", False),
        "findings": [(text.visible(f.message), text.visible(f.remedy)) for f in result.checks()],
        "details": _marked(parts if sentences else parts[1:]),
        "pictures": [
            picture for kind in report_kinds(result) if (picture := _picture(result, kind))
        ],
        "provenance": {key: text.visible(value) for key, value in provenance(result).items()},
    }


def _picture(result: Result, kind: str) -> tuple[str, str] | None:
    try:
        image = image_of(plot(result, kind=kind), "png")
    except HookeError:  # such as a picture of rows, for a saved fit that has none
        return None
    return kind, base64.b64encode(image).decode()
