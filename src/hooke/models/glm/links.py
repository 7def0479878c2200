"""Links: how the mean follows from the linear predictor η. Call under np.errstate(all="ignore")."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hooke.numeric.arrays import Array


class Tails(NamedTuple):
    """A probability F(η) with density f, in forms that keep their digits in both tails."""

    log_event: Array  # log F
    log_other: Array  # log (1 - F)
    rising: Array  # f / F
    falling: Array  # f / (1 - F)
    bend: Array  # f' / f


class Link(NamedTuple):
    predictor: Callable[[Any], Any]  # η, from the mean
    mean: Callable[[Any], Any]
    slope: Callable[[Any], Any]  # d mean / dη
    curve: Callable[[Any], Any]  # d² mean / dη²
    tails: Callable[[Array], Tails] | None = None  # if the mean is a probability
    unitless: bool = True  # η has no units, and a mean of zero lies at η = -inf


def _special() -> Any:
    from scipy import special

    return special


def _logistic(eta: Any) -> Any:
    return 1 / (1 + np.exp(-eta))


def _logistic_density(eta: Any) -> Any:
    odds = np.exp(-np.abs(eta))
    return odds / (1 + odds) ** 2


def _logit_tails(eta: Array) -> Tails:
    logs = -np.logaddexp(0.0, -eta), -np.logaddexp(0.0, eta)
    return Tails(*logs, _logistic(-eta), _logistic(eta), -np.tanh(eta / 2))


def _log_normal_density(eta: Any) -> Any:
    return -(eta * eta + math.log(2 * math.pi)) / 2


def _probit_tails(eta: Array) -> Tails:
    lesser = _special().log_ndtr(-np.abs(eta))
    greater, density = np.log1p(-np.exp(lesser)), _log_normal_density(eta)
    event, other = np.where(eta > 0, greater, lesser), np.where(eta > 0, lesser, greater)
    return Tails(event, other, np.exp(density - event), np.exp(density - other), -eta)


def _cloglog_density(eta: Any) -> Any:
    return np.exp(np.minimum(eta, 300.0) - np.exp(eta))


def _cloglog_tails(eta: Array) -> Tails:
    hazard = np.exp(eta.clip(-300.0, 300.0))
    event = np.log(-np.expm1(-hazard)) + np.minimum(eta + 300, 0.0)
    return Tails(event, -hazard, hazard / np.expm1(hazard), hazard, 1 - hazard)


LINKS = {
    "logit": Link(
        lambda mean: np.log(mean / (1 - mean)),
        _logistic,
        _logistic_density,
        lambda eta: -np.tanh(eta / 2) * _logistic_density(eta),
        _logit_tails,
    ),
    "probit": Link(
        lambda mean: _special().ndtri(mean),
        lambda eta: _special().ndtr(eta),
        lambda eta: np.exp(_log_normal_density(eta)),
        lambda eta: -eta * np.exp(_log_normal_density(eta)),
        _probit_tails,
    ),
    "cloglog": Link(
        lambda mean: np.log(-np.log1p(-mean)),
        lambda eta: -np.expm1(-np.exp(eta)),
        _cloglog_density,
        lambda eta: -np.expm1(np.minimum(eta, 300.0)) * _cloglog_density(eta),
        _cloglog_tails,
    ),
    "log": Link(np.log, np.exp, np.exp, np.exp),
    "identity": Link(np.positive, np.positive, np.ones_like, np.zeros_like, unitless=False),
    "inverse": Link(
        np.reciprocal,
        np.reciprocal,
        lambda eta: -1 / eta**2,
        lambda eta: 2 / eta**3,
        unitless=False,
    ),
    "sqrt": Link(
        np.sqrt,
        lambda eta: np.where(eta > 0, eta * eta, np.nan),
        lambda eta: 2 * eta,
        lambda eta: np.full_like(eta, 2.0),
        unitless=False,
    ),
}
