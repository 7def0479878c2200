import numpy as np
import pytest
from numpy.testing import assert_allclose

import hooke as hk
from hooke.formula.calculus import derivative
from hooke.formula.evaluate import numbers
from hooke.formula.functions import FUNCTIONS
from hooke.formula.grammar import parse_expression

rng = np.random.default_rng(0)
DATA = {
    name: rng.normal(size=60) for name in ("y", "a", "b", "Sepal.Width", "größe", "ऊँचाई", "x (m)")
}
DATA |= {
    "g": rng.choice(["lo", "Mid", "hi"], 60),
    "k": rng.choice([2, 10], 60),
    "t": rng.random(60) < 0.5,
}


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a:b + b + a", ["b", "a", "a:b"]),
        ("b * a - b:a", ["b", "a"]),
        ("Sepal.Width + größe + ऊँचाई + `x (m)`", ["Sepal.Width", "größe", "ऊँचाई", "x (m)"]),
        ("g + t", ["g[lo]", "g[Mid]", "t[True]"]),
        ("a * g", ["a", "g[lo]", "g[Mid]", "a:g[lo]", "a:g[Mid]"]),
        ("factor(k)", ["factor(k)[10]"]),
        ('C(g, ref = "lo")', ["C(g)[hi]", "C(g)[Mid]"]),
        ("C(k, 10)", ["C(k)[2]"]),
        ('C(g, Treatment("Mid"))', ["C(g)[hi]", "C(g)[lo]"]),
        ('factor(g, levels = c("lo", "Mid", "hi"))', ["factor(g)[Mid]", "factor(g)[hi]"]),
        (
            "poly(a,2) + I( a*b ) + (a>0)",
            ["poly(a, 2)[1]", "poly(a, 2)[2]", "I(a * b)", "(a > 0)[True]"],
        ),
        ("I(center(a)^2) + sin(2*pi*b)", ["I(center(a)^2)", "sin(2 * pi * b)"]),
    ],
)
def test_terms(right, terms):
    assert hk.lm(f"y ~ {right}", DATA).terms == ["Intercept", *terms]


def test_dot_leaves_out_the_response_weights_and_an_unnamed_index():
    data = {"Unnamed: 0": np.arange(60), "y": np.exp(DATA["y"]), "a": DATA["a"], "w": DATA["k"]}
    assert hk.lm("log(y) ~ .", data, weights="w").terms == ["Intercept", "a"]


@pytest.mark.parametrize(
    "right", ["g:t", "a + g:t", "0 + g:t + t:factor(k)", "a:g:t + a", "g:t:factor(k)"]
)
def test_formulas_that_skip_main_effects_have_full_rank_and_the_whole_span(right):
    fit = hk.lm(f"y ~ {right}", DATA)
    columns = [] if right.startswith("0") else [np.ones((1, 60))]
    for term in right.removeprefix("0 + ").replace("factor(k)", "k").split(" + "):
        block = np.ones((1, 60))
        for name in term.split(":"):
            coded = (
                DATA[name][None] if name == "a" else DATA[name] == np.unique(DATA[name])[:, None]
            )
            block = (block[:, None] * coded).reshape(-1, 60)
        columns.append(block)
    x = np.vstack(columns).T
    assert np.isfinite(fit.coef).sum() == len(fit.coef) == np.linalg.matrix_rank(x)
    assert_allclose(fit.predict(DATA), x @ np.linalg.lstsq(x, DATA["y"])[0], atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ Sepal.Widht", "Did you mean 'Sepal.Width'"),
        ("y ~ . - grösse", "Did you mean 'größe'"),
        ("y ~ a + * b", r"character 9.\n  y ~ a \+ \* b\n          \^"),
        ("y ~ log(a", "Close each"),
        ("y ~ sqrtt(a)", "Did you mean 'sqrt'"),
        ("y = a", "with a ~"),
        ("~ a", "needs a response"),
        ("y ~ y + a", "is the response"),
        ("y ~ 2 * a", r"I\(2 \* a\)"),
        ("y ~ a + (1 | g)", "random effect"),
        ("y ~ log(g)", "holds labels"),
        ('y ~ C(g, ref = "low")', "Did you mean 'lo'"),
        ("y ~ poly(k, 2)", "3 distinct values"),
        ("y ~ poly(a, b)", "must be a number"),
        ("y ~ I(poly(a, 2) + 1)", "several columns"),
        ("y ~ ns(k, df = 5)", "knots"),
        ("y ~ a:offset(b)", "stand alone"),
        ("y ~ 0", "no terms"),
        ("y ~ __import__('os').system('true')", "Cannot read"),
    ],
)
def test_mistakes_are_explained(formula, message):
    with pytest.raises(hk.HookeError, match=message):
        hk.lm(formula, DATA)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("poly(a, 2, raw = T)", "a + I(a^2)"),
        ("a + offset(b) + offset(b)", "a + offset(b)"),
        ('I(t == "TRUE")', "t"),
        ("as.numeric(t) + np.power(a, 2)", "t + I(a^2)"),
        ("I((a - mean(a)) / sd(a))", "scale(a)"),
    ],
)
def test_other_spellings(written, meant):
    assert_allclose(hk.lm(f"y ~ {written}", DATA).coef, hk.lm(f"y ~ {meant}", DATA).coef)


@pytest.mark.parametrize("function", ["mean", "sd", "median", "min", "max"])
def test_a_column_statistic_is_learned_once(function, tmp_path):
    repeated = np.repeat(DATA["a"], DATA["k"])
    value = repeated.std(ddof=1) if function == "sd" else getattr(np, function)(repeated)
    with hk.configure(block_rows=7):
        fit = hk.lm(f"y ~ I((a - {function}(a))^2)", DATA, freq="k")
    fit.save(tmp_path / "fit.json")
    expected = hk.lm(f"y ~ I((a - {value})^2)", DATA, freq="k").predict({"a": [0.0, 5.0]})
    assert_allclose(hk.load(tmp_path / "fit.json").predict({"a": [0.0, 5.0]}), expected)


def random_expression(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return str(rng.choice(["a", "b", "2", "0.5", "1e-3", "`x (m)`"]))
    left, right = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
    op = rng.choice(["+", "-", "*", "/", "^", "%%"])
    return rng.choice(
        [f"({left} {op} {right})", f"{left} {op} {right}", f"-{left}", f"({left} < {right})"]
    )


def test_a_tree_survives_being_written_as_text():
    rng = np.random.default_rng(1)
    for _ in range(500):
        tree = parse_expression(str(random_expression(rng, 4)))
        assert parse_expression(str(tree)) == tree


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2^-1", 0.5),
        ("8 / 4 / 2", 1),
        ("1 - 2 - 3", -4),
        ("2 * 7 %% 4", 6),
    ],
)
def test_precedence_is_that_of_r(expression, value):
    assert numbers(parse_expression(expression), {}) == value


@pytest.mark.parametrize(
    "expression",
    [f"{name}({', '.join(['a * b', 'a + 1', 'a^2'][:count])})" for name, count in FUNCTIONS]
    + ["a^b / (1 - a)", "b^a * a^-2", "(3 * a) %% b", "acosh(1 + a)"],
)
def test_derivatives_match_differences(expression):
    tree, a = parse_expression(expression), np.array([0.31, 0.62])

    def at(node, a):
        with np.errstate(all="ignore"):
            return numbers(node, {"a": a, "b": 0.7}) + 0 * a

    slope = (at(tree, a + 1e-6) - at(tree, a - 1e-6)) / 2e-6
    assert_allclose(at(derivative(tree, "a"), a), slope, rtol=1e-7, atol=1e-9)
