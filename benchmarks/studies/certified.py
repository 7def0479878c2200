"""Correct digits on NIST's regression problems, at the worst parameter of each.

PYTHONPATH=tests python -m benchmarks.studies.certified
"""

import time

from nist import FORMULAS, LINEAR, certified, certified_linear
from support import correct_digits

import hooke as hk


def linear(name):
    data, coef, errors = certified_linear(name)
    fit = hk.lm(LINEAR[name], data, se="classical")
    return correct_digits(fit.coef, coef), correct_digits(fit.se, errors)


def nonlinear(name):
    """Parameters and errors from the worse start; then the sum of squares and seconds from none."""
    formula, data, starts, coef, errors, rss = certified(name)
    fits = [hk.curve(formula, data, start=start, se="classical") for start in starts]
    began = time.perf_counter()
    unaided = hk.curve(formula, data)
    seconds = time.perf_counter() - began
    return (
        min(correct_digits(fit.coef, coef) for fit in fits),
        min(correct_digits(fit.se, errors) for fit in fits),
        correct_digits(unaided.rss, rss),
        seconds,
    )


if __name__ == "__main__":
    for measure, names in ((linear, LINEAR), (nonlinear, FORMULAS)):
        for name in names:
            print(f"| {name} | {' | '.join(f'{value:.2f}' for value in measure(name))} |")
