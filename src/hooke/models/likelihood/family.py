"""What maximum likelihood needs to know of a distribution."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hooke.errors import HookeError
from hooke.models.likelihood.observations import Moments, Observations, Piece
from hooke.models.likelihood.surface import Parameter, Slopes
from hooke.numeric.arrays import Array, Mask

_CELLS = 100_000  # points times rows in one call of a density


def _unchanged(parameters: Sequence[Parameter], *_: Any) -> Sequence[Parameter]:
    return parameters


@dataclass(frozen=True)
class Family:
    """Functions take the parameters in order, and broadcast over them."""

    name: str
    parameters: tuple[Parameter, ...]
    log_density: Callable[..., Any]  # (x, *theta)
    frozen: Callable[..., Any]  # (scipy.stats, *theta) -> a SciPy distribution
    start: Callable[[Observations, Mapping[str, float]], Sequence[float]]  # given what is fixed
    support: Parameter = Parameter("any number")  # noqa: RUF009 - it is frozen
    discrete: bool = False
    about: str = ""  # what the parameters mean, where conventions differ
    log_survival: Callable[..., Any] | None = None  # if SciPy's will not do
    on_logs: bool = False  # its moments are those of log x
    gaps: int = 0  # how many of `Moments.gap` and `.upper_gap` it reads
    summarized: Callable[..., Any] | None = None  # (moments, *theta) -> mean log-likelihood
    information: Callable[..., Any] | None = None  # of one value, given where `start` is exact
    slopes: Callable[[Piece, Array], Slopes] | None = None
    floors: Callable[[Observations], Sequence[float]] | None = None  # as for a Surface
    slopes_censor: bool = False  # `slopes` allows for censored values
    # (parameters, moments, fixed) -> the parameters, bounded so that every value stays possible
    edges: Callable[..., Sequence[Parameter]] = _unchanged
    held: Mapping[str, float] | None = None  # parameters that are fixed unless the user frees them

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    def distribution(self, *theta: Any) -> Any:
        from scipy import stats

        return self.frozen(stats, *theta)

    def faults(self, piece: Piece, column: str) -> Iterator[tuple[Mask, str]]:
        """Values that the distribution cannot give, with the rule that they break."""
        x, support = piece.x, self.support
        rule = f"For the {self.name} distribution {column} must be {support.name}"
        if support.is_bounded:
            yield ~support.allows(x), rule
        if self.discrete:
            yield x != np.floor(x), rule
        if piece.trials is not None:
            wrong = (x > piece.trials) | (piece.trials != np.floor(piece.trials))
            yield wrong, f"trials= must be whole, and {column} no more than that"

    def terms(self, piece: Piece, theta: Sequence[Any]) -> Array:
        """Each row's log-likelihood, along the last axis."""
        if piece.trials is not None:
            theta = [*theta[:-1], piece.trials]
        if piece.censored is None:
            return np.asarray(self.log_density(piece.x, *theta))
        survival = self.log_survival or (lambda x, *theta: self.distribution(*theta).logsf(x))
        terms = np.empty(np.broadcast_shapes(piece.x.shape, *map(np.shape, theta)))
        for rows, function in ((~piece.censored, self.log_density), (piece.censored, survival)):
            own = theta if piece.trials is None else [*theta[:-1], piece.trials[rows]]
            terms[..., rows] = function(piece.x[rows], *own)
        return terms

    def totals(self, piece: Piece, thetas: Array) -> Array:
        """The log-likelihood of a piece at each row of `thetas`."""
        at_once = max(_CELLS // len(piece.x), 1)
        with np.errstate(all="ignore"):
            groups = (thetas[at : at + at_once] for at in range(0, len(thetas), at_once))
            totals = [piece.total(self.terms(piece, list(g.T[:, :, None]))) for g in groups]
        return np.concatenate(totals)


def shifted(family: Family) -> Family:
    """The family with one more parameter, `location`, at which its support starts."""
    if family.discrete or family.support.bounds != (0, math.inf):
        raise HookeError(
            f"The {family.name} distribution takes no added location. That is for the lognormal, "
            "exponential, gamma and Weibull."
        )

    def start(seen: Observations, fixed: Mapping[str, float]) -> Sequence[float]:
        sample = seen.sample
        spread = float(sample.x.std()) or 1.0
        location = fixed.get("location", seen.moments.low - spread / 2)
        moved = sample._replace(x=(sample.x - location).clip(min=1e-9 * spread))
        return [*family.start(Observations.of_piece(family, moved), fixed), location]

    def moved(function: Callable[..., Any], below: float) -> Callable[..., Any]:
        return lambda x, *theta: np.where(
            x < theta[-1], below, function(x - theta[-1], *theta[:-1])
        )

    def frozen(stats: Any, *theta: Any) -> Any:
        plain = family.frozen(stats, *theta[:-1])
        return plain.dist(*plain.args, **plain.kwds, loc=theta[-1])

    def edges(parameters: Sequence[Parameter], moments: Moments, _: Any) -> Sequence[Parameter]:
        return [*parameters[:-1], parameters[-1].within(-math.inf, moments.low, at_data=True)]

    return replace(
        Family(family.name, (), moved(family.log_density, -math.inf), frozen, start, edges=edges),
        parameters=(*family.parameters, Parameter("location")),
        log_survival=family.log_survival and moved(family.log_survival, 0.0),
    )
