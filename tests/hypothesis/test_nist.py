"""NIST's data, against exact arithmetic on the same 64-bit inputs."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest
from support import correct_digits, shared

import hooke as hk

UNIVARIATE = [
    "Lew",
    "Lottery",
    "Mavro",
    "Michelso",
    "PiDigits",
    *(f"NumAcc{k}" for k in range(1, 5)),
]
ANOVA = ["AtmWtAg", "SiRstv", *(f"SmLs0{k}" for k in range(1, 10))]


def read(path):
    lines = shared(path).read_text().splitlines()
    return "\n".join(lines[:60]), np.loadtxt(lines[60:])


def certified(header, label):
    return float(re.search(rf"{label}.*?(-?\d[\d.E+-]*)\s*(\(exact\))?\s*$", header, re.M)[1])


def exact_sums(values):
    """The mean, and the sum of squares about it."""
    distinct = [(Fraction(v), int(k)) for v, k in zip(*np.unique_counts(values), strict=True)]
    mean = sum(v * k for v, k in distinct) / len(values)
    return mean, sum((v - mean) ** 2 * k for v, k in distinct)


def check(found, exact, truth):
    assert correct_digits(found, truth) >= min(correct_digits(exact, truth), 15) - 1
    assert correct_digits(found, exact) >= 14


@pytest.mark.parametrize("block_rows", [None, 97])
@pytest.mark.parametrize("name", UNIVARIATE)
def test_univariate(name, block_rows):
    header, y = read(f"nist/univariate/{name}.dat")
    mean, squares = exact_sums(y)
    with hk.configure(block_rows=block_rows):
        row, estimate = hk.describe(y)["x"], hk.mean(y)
    for found in (row["mean"], estimate.value):
        check(found, float(mean), certified(header, "ybar:"))
    for found in (row["sd"], estimate.se * math.sqrt(len(y)), math.sqrt(hk.variance(y).value)):
        check(found, math.sqrt(squares / (len(y) - 1)), certified(header, " s:"))


@pytest.mark.parametrize("block_rows", [None, 97])
@pytest.mark.parametrize("name", ANOVA)
def test_anova(name, block_rows):
    header, rows = read(f"nist/anova/{name}.dat")
    g, y = rows.T
    within = sum(exact_sums(y[g == level])[1] for level in np.unique(g))
    total, k = exact_sums(y)[1], len(np.unique(g))
    with hk.configure(block_rows=block_rows):
        result = hk.anova_test("y ~ g", {"y": y, "g": g}, pooled=True)
    variance = within / (len(y) - k)
    check(
        result.statistic,
        float((total - within) / (k - 1) / variance),
        certified(header, "^Between"),
    )
    check(result.details["eta2"], float(1 - within / total), certified(header, "R-Squared"))
    check(result.details["sigma"], math.sqrt(variance), certified(header, "Standard Deviation"))
