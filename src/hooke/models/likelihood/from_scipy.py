"""Any of SciPy's distributions as a family."""

import math
import warnings
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy import stats

from hooke.errors import HookeError
from hooke.models.likelihood.family import Family
from hooke.models.likelihood.observations import Moments, Observations, Piece
from hooke.models.likelihood.surface import Parameter

PREFIX = "scipy."
_START_ROWS = 200
_SHAPES = (-3.0, -0.5, -0.1, 0.1, 0.3, 0.6, 1.1, 2.0, 4.0, 10.0, 40.0)
_MOST_SHAPES = 120
_MOST_SUMMED = 10_000


def is_scipy_family(model: object) -> bool:
    return isinstance(model, stats.rv_continuous | stats.rv_discrete)


def scipy_named(name: str) -> Any:
    """The distribution in scipy.stats of this name, or None."""
    found = getattr(stats, name.removeprefix(PREFIX).removeprefix("stats."), None)
    return found if is_scipy_family(found) else None


def require_reachable(distribution: Any, p: Any) -> None:
    """With no formula for a quantile, SciPy adds up every value below it, all in memory at once."""
    model = distribution.dist
    if isinstance(model, stats.rv_discrete) and type(model)._ppf is stats.rv_discrete._ppf:
        first = max(distribution.support()[0], -_MOST_SUMMED)
        shares = np.asarray(p)
        below = distribution.pmf(first + np.arange(2 * _MOST_SUMMED)).sum()
        if np.any((shares > below) & (shares < 1)):
            raise HookeError(
                f"The fitted {model.name} distribution has too long a tail to find that quantile. "
                f"Ask for one below {below:.3g}."
            )


def scipy_family(model: Any, asked: Sequence[str], fixed: Sequence[str]) -> Family:
    """An end of the support stays where SciPy's standard form has it, unless `asked` names it."""
    discrete = isinstance(model, stats.rv_discrete)
    shapes = _shapes(model, fixed)
    parameters = (*shapes, Parameter("loc"), *([] if discrete else [Parameter("scale", 0)]))
    ends = float(model.a), float(model.b)
    held = {}
    if discrete or any(map(math.isfinite, ends)):
        held["loc"] = 0.0
    if not discrete and all(map(math.isfinite, ends)) and shapes:
        held["scale"] = 1.0
    elif not discrete and all(map(math.isfinite, ends)):
        held = {}  # with no shape either, there would be nothing to estimate
    if "loc" in asked and not discrete:
        held = {}
    if model.name == "vonmises":  # on the circle, no other scale gives a density
        held = {"scale": 1.0}
    held = {name: value for name, value in held.items() if discrete or name not in asked}

    def start(seen: Observations, fixed: Mapping[str, float]) -> Sequence[float]:
        if discrete:
            return [math.nan] * len(parameters)
        return _matched_start(seen.family, seen, fixed, model)

    def edges(
        given: Sequence[Parameter], m: Moments, fixed: Mapping[str, float]
    ) -> Sequence[Parameter]:
        if discrete:
            return given
        *rest, loc, scale = given
        for end, value, side in zip(ends, (m.low, m.high), (1, -1), strict=True):
            if end == 0:
                low, high = sorted((-side * math.inf, value))
                loc = loc.within(low, high, at_data=True)
            elif math.isfinite(end) and "loc" in fixed and (value - fixed["loc"]) / end > 0:
                low, high = sorted((-side * end * math.inf, (value - fixed["loc"]) / end))
                scale = scale.within(low, high, at_data=True)
        return [*rest, loc, scale]

    return Family(
        f"{PREFIX}{model.name}",
        parameters,
        model.logpmf if discrete else model.logpdf,
        lambda _, *theta: model(*theta),
        start,
        Parameter("a whole number" if discrete else "any number"),
        discrete,
        log_survival=model.logsf,
        edges=edges,
        held=held,
    )


def _shapes(model: Any, fixed: Sequence[str]) -> list[Parameter]:
    if not hasattr(model, "_shape_info"):  # a user's subclass states no ranges
        return [Parameter(name) for name in (model.shapes or "").replace(",", " ").split()]
    shapes = []
    for shape in model._shape_info():
        whole = shape.integrality and model.name not in ("nbinom", "betanbinom")
        if whole and shape.name not in fixed:
            raise HookeError(
                f"{model.name}'s {shape.name} is a whole number, which is not estimated. "
                f'Give it, as in fixed={{"{shape.name}": 10}}.'
            )
        low, high = map(float, shape.endpoints)
        closed = shape.inclusive[0] and low > -math.inf, shape.inclusive[1] and high < math.inf
        shapes.append(Parameter(shape.name, low, high, closed))
    return shapes


def _matched_start(
    family: Family, seen: Observations, fixed: Mapping[str, float], model: Any
) -> Sequence[float]:
    """The likeliest of some shapes, each moved and stretched to the data's quartiles or range."""
    *shapes, _, _ = family.parameters
    x, counts = seen.sample[:2]
    shares = np.linspace(0, 1, min(int(seen.moments.n), _START_ROWS))
    x = np.quantile(x, shares, weights=counts, method="inverted_cdf")
    choices = [
        [fixed[p.name]] if p.name in fixed else [v for v in _SHAPES if p.allows(v)] or [p.inside(0)]
        for p in shapes
    ]
    grid = np.array(list(product(*choices)))
    grid = grid[np.random.default_rng(0).permutation(len(grid))[:_MOST_SHAPES]]
    outer = 0.25 / seen.moments.n
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        standard = model.ppf(np.array([0.25, 0.75, outer, 1 - outer])[:, None], *grid.T)
        observed = [*np.quantile(x, [0.25, 0.75]), x[0], x[-1]]
        tries = []
        for low in (0, 2):
            (below, above), (least, most) = standard[low : low + 2], observed[low : low + 2]
            scale = (most - least) / (above - below)
            if "loc" in fixed:
                scale = np.hypot(least - fixed["loc"], most - fixed["loc"]) / np.hypot(below, above)
            scale = np.full(len(grid), fixed["scale"]) if "scale" in fixed else scale
            loc = fixed.get("loc", (least + most - scale * (below + above)) / 2)
            tries.append(np.column_stack([grid, np.broadcast_to(loc, len(grid)), scale]))
        thetas = np.vstack(tries)
        # Spacings, unlike densities, cannot grow without limit by piling onto one value.
        steps = np.diff(model.cdf(np.unique(x), *thetas.T[:, :, None]), prepend=0, append=1)
        values = np.log(steps.clip(min=1e-30)).sum(axis=1)
        values[~np.isfinite(family.totals(Piece(x), thetas))] = -math.inf
    values[~np.isfinite(values)] = -math.inf
    return list(thetas[values.argmax()] if values.max() > -math.inf else thetas[0] * math.nan)
