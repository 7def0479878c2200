"""NIST's regression problems: the models as formulas, and readers of the files."""

import re
from typing import NamedTuple

import numpy as np
from support import shared


def powers(degree):
    return "y ~ x + " + " + ".join(f"I(x^{k})" for k in range(2, degree + 1))


LINEAR = {
    "Norris": "y ~ x",
    "Pontius": powers(2),
    "NoInt1": "y ~ 0 + x",
    "NoInt2": "y ~ 0 + x",
    "Filip": powers(10),
    "Longley": "y ~ .",
} | {f"Wampler{k}": powers(5) for k in range(1, 6)}

_RISE = "y ~ b1*(1 - exp(-b2*x))"
_CHWIRUT = "y ~ exp(-b1*x)/(b2 + b3*x)"
_GAUSS = "y ~ b1*exp(-b2*x) + b3*exp(-(x-b4)^2/b5^2) + b6*exp(-(x-b7)^2/b8^2)"
_LANCZOS = "y ~ b1*exp(-b2*x) + b3*exp(-b4*x) + b5*exp(-b6*x)"
_CUBICS = "y ~ (b1 + b2*x + b3*x^2 + b4*x^3)/(1 + b5*x + b6*x^2 + b7*x^3)"
FORMULAS = {
    "Bennett5": "y ~ b1*(b2 + x)^(-1/b3)",
    "BoxBOD": _RISE,
    "Chwirut1": _CHWIRUT,
    "Chwirut2": _CHWIRUT,
    "DanWood": "y ~ b1*x^b2",
    "ENSO": "y ~ b1 + b2*cos(2*pi*x/12) + b3*sin(2*pi*x/12) + b5*cos(2*pi*x/b4)"
    " + b6*sin(2*pi*x/b4) + b8*cos(2*pi*x/b7) + b9*sin(2*pi*x/b7)",
    "Eckerle4": "y ~ (b1/b2)*exp(-0.5*((x - b3)/b2)^2)",
    "Gauss1": _GAUSS,
    "Gauss2": _GAUSS,
    "Gauss3": _GAUSS,
    "Hahn1": _CUBICS,
    "Kirby2": "y ~ (b1 + b2*x + b3*x^2)/(1 + b4*x + b5*x^2)",
    "Lanczos1": _LANCZOS,
    "Lanczos2": _LANCZOS,
    "Lanczos3": _LANCZOS,
    "MGH09": "y ~ b1*(x^2 + x*b2)/(x^2 + x*b3 + b4)",
    "MGH10": "y ~ b1*exp(b2/(x + b3))",
    "MGH17": "y ~ b1 + b2*exp(-x*b4) + b3*exp(-x*b5)",
    "Misra1a": _RISE,
    "Misra1b": "y ~ b1*(1 - (1 + b2*x/2)^(-2))",
    "Misra1c": "y ~ b1*(1 - (1 + 2*b2*x)^(-0.5))",
    "Misra1d": "y ~ b1*b2*x*(1 + b2*x)^(-1)",
    "Nelson": "log(y) ~ b1 - b2*x1*exp(-b3*x2)",
    "Rat42": "y ~ b1/(1 + exp(b2 - b3*x))",
    "Rat43": "y ~ b1/(1 + exp(b2 - b3*x))^(1/b4)",
    "Roszman1": "y ~ b1 - b2*x - atan(b3/(x - b4))/pi",
    "Thurber": _CUBICS,
}


def as_published(name):
    """The model in the file's own words, with round brackets and a ~."""
    text = shared(f"nist/nonlinear/{name}.dat").read_text()
    model = re.search(r"^\s*((?:y|log\[y\])\s*=.*?)\+\s+e\s*$", text, re.DOTALL | re.MULTILINE)[1]
    return " ".join(model.translate(str.maketrans("[]=", "()~")).split())


class Certified(NamedTuple):
    formula: str
    data: dict
    starts: list
    coef: np.ndarray
    se: np.ndarray
    rss: float


def certified_linear(name):
    """The data, the coefficients and their classical errors."""
    lines = shared(f"nist/linear/{name}.dat").read_text().splitlines()
    rows = [line.split()[1:] for line in lines if re.match(r"\s+B\d+\s+-?\d", line)]
    y, *xs = np.loadtxt(lines[60:], unpack=True)
    data = {"y": y, "x": xs[0]} | {f"x{k}": x for k, x in enumerate(xs[1:])}
    return data, *np.array(rows, float).T


def certified(name):
    lines = shared(f"nist/nonlinear/{name}.dat").read_text().splitlines()
    rows = [line.split() for line in lines[40:60] if re.match(r"\s*b\d+ =", line)]
    first, second, coef, se = np.array([row[2:] for row in rows], dtype=float).T
    names = [row[0] for row in rows]
    starts = [dict(zip(names, values, strict=True)) for values in (first, second)]
    rss = next(float(line.split()[-1]) for line in lines if line.startswith("Residual Sum"))
    data = dict(zip(lines[59].split()[1:], np.loadtxt(lines[60:]).T, strict=True))
    return Certified(FORMULAS[name], data, starts, coef, se, rss)
