"""Fit a model to a table and learn how far to believe it.

Names load on first use, so that a small job does not pay for SciPy's or Numba's import.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "Estimate": "inference.estimate",
    "HookeError": "errors",
    "anova": "inference.anova",
    "configure": "settings",
    "curve": "models.curve",
    "lm": "models.linear",
    "load": "storage",
    "read": "data.files",
    "scan": "data.files",
    "score": "inference.scores",
    "export": "present.export",
    "plot": "present.plots",
    "report": "present.report",
    "without": "data.exclusion",
}
__all__ = sorted(_HOMES)
__version__ = "0.1.0"

if TYPE_CHECKING:
    from hooke.data.exclusion import without as without
    from hooke.data.files import read as read
    from hooke.data.files import scan as scan
    from hooke.errors import HookeError as HookeError
    from hooke.inference.anova import anova as anova
    from hooke.inference.estimate import Estimate as Estimate
    from hooke.inference.scores import score as score
    from hooke.models.curve import curve as curve
    from hooke.models.linear import lm as lm
    from hooke.present.export import export as export
    from hooke.present.plots import plot as plot
    from hooke.present.report import report as report
    from hooke.settings import configure as configure
    from hooke.storage import load as load
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'hooke' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"hooke.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
