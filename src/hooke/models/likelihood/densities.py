"""Log densities, scores and estimates whose plain formulas would lose digits or time."""

import math
from typing import Any

import numpy as np
from scipy import special

from hooke.models.likelihood.observations import Moments, Piece
from hooke.models.likelihood.surface import Slopes
from hooke.numeric.arrays import Array

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_LARGE_COUNT = 1_000


def stirling_error(k: Any) -> Any:
    """log Γ(k) less Stirling's (k - ½) log k - k + log √(2π)."""
    s = 1 / np.square(k)
    series = (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))) / k
    plain = special.gammaln(k) - (k - 0.5) * np.log(k) + k - LOG_ROOT_TWO_PI
    return np.where(k > 15, series, plain)


def _log_rising(a: Any, x: Any) -> Any:
    """log(Γ(a + x) / (Γ(a) aˣ)), which tends to zero as a grows."""
    value = (a + x - 0.5) * np.log1p(x / a) - x + stirling_error(a + x) - stirling_error(a)
    return np.where(np.isinf(a), 0.0, value)


def _times_log1p(a: Any, extra: Any, x: Any) -> Any:
    """(a + extra) log(1 + x / a), which tends to x."""
    return np.where(np.isinf(a), x, (a + extra) * np.log1p(x / a))


def student(x: Any, location: Any, scale: Any, df: Any) -> Any:
    constant = _log_rising(df / 2, 0.5) - LOG_ROOT_TWO_PI - np.log(scale)
    return constant - _times_log1p(df, 1, np.square((x - location) / scale)) / 2


@np.errstate(all="ignore")
def student_slopes(piece: Piece, theta: Array) -> Slopes:
    """By location, log scale and log df."""
    location, scale, df = theta
    n, z = piece.n, (piece.x - location) / scale
    squares = z * z
    inverse = 1 / (df + squares)
    q, zw = squares * inverse, z * inverse
    parts = np.log1p(squares / df), q, q * q, zw, zw * q, inverse, inverse * q
    logs, q1, q2, z1, zq, w1, wq = map(piece.total, parts)
    first = (df * (special.digamma((df + 1) / 2) - special.digamma(df / 2)) - 1) / 2
    second = df**2 * (special.zeta(2, (df + 1) / 2) - special.zeta(2, df / 2)) / 4 + 0.5
    value = n * (_log_rising(df / 2, 0.5) - LOG_ROOT_TWO_PI - np.log(scale)) - (df + 1) * logs / 2
    by_df = n * first - df * logs / 2
    gradient = [(df + 1) * z1 / scale, (df + 1) * q1 - n, by_df + (df + 1) * q1 / 2]
    bell, odd = (df + 1) * (q1 - q2), (df + 1) * (z1 - zq) / scale
    location_df, scale_df = df * z1 / scale - odd, df * q1 - bell
    hessian = [
        [-(df + 1) * (w1 - 2 * wq) / scale**2, -2 * odd, location_df],
        [-2 * odd, -2 * bell, scale_df],
        [location_df, scale_df, by_df + n * second + df * q1 - bell / 2],
    ]
    return float(value), np.array(gradient), np.array(hessian)


@np.errstate(all="ignore")
def normal_slopes(piece: Piece, theta: Array) -> Slopes:
    """By mean and log sd, from each row's first two derivatives by z."""
    mean, sd = theta
    z = (piece.x - mean) / sd
    value, first, second = -z * z / 2 - (np.log(sd) + LOG_ROOT_TWO_PI), -z, np.full(len(z), -1.0)
    events = piece.n
    if piece.censored is not None:
        rows = np.flatnonzero(piece.censored)
        beyond, events = z[rows], piece.total(~piece.censored)
        value[rows] = survival = special.log_ndtr(-beyond)
        hazard = np.exp(-beyond * beyond / 2 - LOG_ROOT_TWO_PI - survival)
        first[rows], second[rows] = -hazard, hazard * (beyond - hazard)
    mixed = first + second * z
    gradient = [-piece.total(first) / sd, -piece.total(first * z) - events]
    crossed = piece.total(mixed) / sd
    hessian = [[piece.total(second) / sd**2, crossed], [crossed, piece.total(mixed * z)]]
    return float(piece.total(value)), np.array(gradient), np.array(hessian)


def lognormal_slopes(piece: Piece, theta: Array) -> Slopes:
    logs = np.log(piece.x)
    value, gradient, hessian = normal_slopes(piece._replace(x=logs), theta)
    observed = logs if piece.censored is None else logs * ~piece.censored
    return value - float(piece.total(observed)), gradient, hessian


def weibull(x: Any, shape: Any, scale: Any) -> Any:
    return np.log(shape / scale) + special.xlogy(shape - 1, x / scale) - (x / scale) ** shape


def weibull_slopes(piece: Piece, theta: Array) -> Slopes:
    """By log shape and log scale. With w = shape log(x / scale), a row's hazard sums to eʷ."""
    shape, scale = theta
    with np.errstate(all="ignore"):
        w = np.log(piece.x / scale)
        w *= shape
        hazard = np.exp(w)
        if piece.counts is not None:
            hazard *= piece.counts
        h0, h1, h2 = hazard.sum(), np.dot(hazard, w), np.dot(hazard * w, w)
    events, total = piece.n, piece.total(w)
    if piece.censored is not None:
        events, total = piece.total(~piece.censored), piece.total(w * ~piece.censored)
    value = events * np.log(shape / scale) + total * (1 - 1 / shape) - h0
    crossed = shape * (h0 + h1 - events)
    hessian = [[total - h1 - h2, crossed], [crossed, -(shape**2) * h0]]
    return float(value), np.array([events + total - h1, shape * (h0 - events)]), np.array(hessian)


def _gamma_peak(shape: Any) -> Any:
    """k log k - k - log Γ(k)."""
    return np.log(shape) / 2 - LOG_ROOT_TWO_PI - stirling_error(shape)


def gamma(x: Any, shape: Any, scale: Any) -> Any:
    ratio = x / (shape * scale)
    body = special.xlogy(shape - 1, ratio) - shape * (ratio - 1)
    return body + _gamma_peak(shape) - np.log(shape * scale)


def gamma_summarized(m: Moments, shape: Any, scale: Any) -> Any:
    return gamma(m.mean, shape, scale) - (shape - 1) * m.gap


def gamma_estimates(m: Moments) -> tuple[float, float]:
    """Solves log k - ψ(k) = gap by Newton's method on 1 / k, in which it is nearly linear."""
    gap = m.gap
    k = (3 - gap + math.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(6):
        if k > 100:
            value = (1 / 2 + (1 / 12 - (1 / 120 - 1 / (252 * k**2)) / k**2) / k) / k
            slope = 1 / 2 + 1 / (6 * k)
        else:
            value, slope = math.log(k) - special.digamma(k), k * (k * special.zeta(2, k) - 1)
        k = 1 / (1 / k - (value - gap) / slope)
    return k, m.mean / k


def beta_summarized(m: Moments, a: Any, b: Any) -> Any:
    logs, upper_logs = np.log(m.mean) - m.gap, np.log1p(-m.mean) - m.upper_gap
    return (a - 1) * logs + (b - 1) * upper_logs - special.betaln(a, b)


def poisson(x: Any, mean: Any) -> Any:
    return special.xlogy(x, mean) - mean - special.gammaln(x + 1)


def binomial(x: Any, p: Any, trials: Any) -> Any:
    ways = -np.log1p(trials) - special.betaln(x + 1, trials - x + 1)
    chance = special.xlogy(x, p) + special.xlog1py(trials - x, -p)
    return np.where(x > trials, -np.inf, ways + chance)


def negative_binomial(x: Any, mean: Any, size: Any) -> Any:
    """Of two equal forms, the one whose large terms do not cancel."""
    near_poisson = special.xlogy(x, mean) - special.gammaln(x + 1)
    near_poisson = near_poisson + _log_rising(size, x) - _times_log1p(size, x, mean)
    if np.max(x) < _LARGE_COUNT:
        return near_poisson
    ways = _log_rising(x + 1, size - 1) + (size - 1) * np.log(x + 1) - special.gammaln(size)
    near_gamma = ways - size * np.log1p(mean / size) - x * np.log1p(size / mean)
    return np.where(size < x, near_gamma, near_poisson)
