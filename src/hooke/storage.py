"""Opening saved fits."""

import json
import os
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from hooke.data.inputs import Data, as_source
from hooke.errors import HookeError
from hooke.inference import codec
from hooke.inference.fit import Fit

# Each class's `saved_as`, and where it lives, from hooke.models. Only these can be named by a file.
_CLASSES = {
    "curve": "curve.fit.CurveFit",
    "glm": "glm.fit.GeneralizedFit",
    "lm": "linear.LinearFit",
    "orthogonal": "orthogonal.OrthogonalFit",
    "mle": "likelihood.fit.LikelihoodFit",
    "elastic_net": "penalized.fit.ElasticNetFit",
    "lasso": "penalized.fit.LassoFit",
    "ridge": "penalized.fit.RidgeFit",
    "subsets": "subsets.recipe.SubsetsFit",
    "knn": "local.knn.KnnFit",
    "polynomial": "polynomial.PolynomialFit",
    "smooth": "local.smooth.SmoothFit",
    "estimated-precision": ".inference.reweighting.EstimatedPrecision",
}


def _find_class(saved_as: str) -> type:
    module, _, name = _CLASSES[saved_as].rpartition(".")
    found: type = getattr(import_module(f".{module}", "hooke.models"), name)
    return found


def load(path: str | os.PathLike[str], *, data: Data = None) -> Any:
    """Open a fit that `.save` wrote. It prints and predicts as it did.

    data: the data it was fitted to, for what needs the rows, such as `rows` and `bootstrap`.
    """
    if not isinstance(path, str | os.PathLike):
        raise HookeError(f"Give the path of a saved fit, not a {type(path).__name__}.")
    payload = _payload(os.fspath(path))
    try:
        fit: Fit = codec.decode(Fit, payload, _find_class)
        with np.errstate(all="ignore"):
            _try_out(fit)
    except Exception as error:
        raise _damaged(os.fspath(path)) from error
    if data is not None:
        fit.attach(as_source(data))
    return fit


def _try_out(fit: Fit) -> None:
    """So that parts which do not belong together fail now, rather than later."""
    fit.summary()
    no_rows = {name: np.empty(0) for name in fit.design.columns}
    with suppress(HookeError):  # not every fit predicts, or can do so without its function
        list(fit.prediction_blocks(as_source(no_rows), None, None))


def _payload(path: str) -> Any:
    try:
        whole = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise HookeError(f"Cannot open {path!r}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        whole = None
    if not isinstance(whole, dict) or whole.get("format") != codec.FORMAT:
        raise HookeError(f"{path!r} is not a whole saved fit. Make one with .save(path) or --save.")
    version = whole.get("version")
    if isinstance(version, int) and version > codec.VERSION:
        raise HookeError(
            f"{path!r} has format version {version}, and this Hooke reads up to {codec.VERSION}. "
            "Upgrade Hooke."
        )
    if version != codec.VERSION or whole.get("sha256") != codec.digest(whole.get("fit")):
        raise _damaged(path)
    return whole["fit"]


def _damaged(path: str) -> HookeError:
    return HookeError(f"The fit in {path!r} is damaged or was edited. Fit and save it again.")
