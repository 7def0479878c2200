"""expect and study, against theory."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import hooke as hk


def names(result):
    return [finding.name for finding in result.checks()]


def test_the_mean_and_error_are_those_of_the_draws():
    seen = []

    def draw(rng, n):
        seen.append(1e9 + rng.exponential(size=n))
        return seen[-1]

    result = hk.expect(draw, n=150_001)
    values = np.concatenate(seen[1:]) - 1e9  # the first call only looks at the shape
    assert len(values) == result.n == result.running.n[-1] == 150_001
    assert_allclose([result.value - 1e9, result.se], [values.mean(), stats.sem(values)], rtol=1e-6)
    assert_allclose(result.running.value[0] - 1e9, values[:8].mean(), rtol=1e-6)


@pytest.mark.parametrize("quasi", [False, True])
def test_intervals_cover(quasi):
    uniform, covered = stats.uniform(), 0
    for seed in range(100):
        result = hk.expect(np.exp, uniform, n=256, quasi=quasi, level=0.8, seed=seed)
        covered += result.low <= math.e - 1 <= result.high
    assert 68 <= covered <= 92


def test_quasi_random_points_are_far_more_precise():
    plain, quasi = (
        hk.expect(np.hypot, "uniform(0, 1)", "uniform(0, 1)", quasi=quasi)
        for quasi in (False, True)
    )
    assert quasi.se < plain.se / 100
    assert abs(quasi.value - (2**0.5 + math.asinh(1)) / 3) < 4 * quasi.se


def test_a_precision_is_reached_alike_on_any_threads():
    def inside(x, y):
        return x * x + y * y < 1

    results = []
    for threads in (1, 3):
        with hk.configure(threads=threads):
            results.append(hk.expect(inside, "uniform(0, 1)", "uniform(0, 1)", precision=1e-3))
    first, second = results
    assert (first.value, first.n) == (second.value, second.n)
    assert 0.8e-3 < (first.high - first.low) / 2 <= 1e-3
    assert abs(first.value - math.pi / 4) < 2e-3
    assert names(hk.expect("normal(0, 1)", precision=1e-9, n=10_000)) == ["precision_not_reached"]


def test_an_event_never_seen_still_has_an_interval():
    result = hk.expect(lambda x: x > 8, "normal(0, 1)", n=1000)
    assert_allclose([result.value, result.high], [0, 1 - 0.025**0.001])


def test_functions_of_single_draws_work():
    slow = hk.expect(lambda x: math.sqrt(x) if x > 0 else 0, "normal(0, 1)", n=500)
    assert slow.value == hk.expect(lambda x: np.sqrt(x.clip(min=0)), "normal(0, 1)", n=500).value
    pair = stats.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]])
    product = hk.expect(lambda x: x[0] * x[1], pair, n=5000)
    assert abs(product.value - 0.5) < 4 * product.se


@pytest.mark.parametrize(
    ("law", "heavy"),
    [
        *((law, True) for law in (stats.cauchy(), stats.t(2), stats.pareto(1.5))),
        *(
            (law, False)
            for law in (stats.t(5), stats.expon(), stats.lognorm(1), stats.poisson(0.01))
        ),
    ],
)
def test_it_notices_a_variance_that_does_not_settle(law, heavy):
    for seed in range(5):
        assert names(hk.expect(law, seed=seed)) == ["unsettled_variance"] * heavy


def test_memory_is_bounded():
    hk.expect("normal(0, 1)", n=10)
    tracemalloc.start()
    with hk.configure(threads=2):
        hk.expect(np.square, "normal(0, 1)", n=5_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((np.log, "normal(0, 1)"), {}, "value nan"),
        (("normal(0, 1)",), {"n": 10**12}, "limit"),
        (("normal(0, 1)",), {"precision": 1e-9}, "would take about"),
        (("normal(0, 1)",), {"precision": 0}, "above zero"),
        ((lambda x: x,), {}, "name its variables"),
        ((lambda x, y: x, "normal(0, 1)"), {}, "one argument for each"),
        ((lambda x: "a", "normal(0, 1)"), {}, "one real number"),
        ((lambda rng, n: rng.random(n),), {"quasi": True}, "distribution"),
    ],
)
def test_bad_expectations_are_refused(arguments, options, words):
    with pytest.raises(hk.HookeError, match=words):
        hk.expect(*arguments, **options)


def test_mean_and_median_of_a_normal():
    study = hk.study("normal(3, 2)", ["mean", "median"], n=101, runs=10_000)
    table = study.columns()
    assert (np.abs(table["bias"]) < 3 * table["bias_error"]).all()
    assert_allclose(table["variance"][0], 4 / 101, rtol=0.04)
    assert_allclose(table["relative_efficiency"], [1, 2 / math.pi], atol=0.025)
    assert abs(table["coverage"][0] - 0.95) < 3 * table["coverage_error"][0]
    with hk.configure(threads=1):
        again = hk.study(stats.norm(3, 2), np.median, n=101, runs=10_000)
    assert (again.estimates["median"] == study.estimates["median"]).all()


@pytest.mark.parametrize(
    ("truth", "target", "bound"),
    [
        ("normal(3, 2)", "mean", 4),
        ("normal(3, 2)", "variance", 32),
        ("exponential(2)", "1 / rate", 0.25),
        ("poisson(3.5)", "exp(-rate)", 3.5 * math.exp(-7)),
        ("binomial(20, 0.3)", "p", 0.21 / 20),
        ("gamma(2, 5)", "shape", 2 / (2 * special.polygamma(1, 2) - 1)),
        ("weibull(2, 5)", "shape", 4 * 6 / math.pi**2),
        ("t(0, 1, 4)", "location", 7 / 5),
        ("negative_binomial(4, 2)", "mean", 12),
        ("uniform(0, 1)", "upper", math.nan),
    ],
)
def test_the_cramer_rao_bound(truth, target, bound):
    study = hk.study(truth, "mean", n=10, target=target, runs=10)
    assert_allclose(study.cramer_rao, bound / 10, rtol=1e-6)


def test_bias_and_coverage_of_the_mle():
    table = hk.study("exponential(2)", "mle", n=5, target="rate", runs=300).columns()
    assert abs(table["bias"][0] - 0.5) < 3 * table["bias_error"][0]
    assert 0.9 < table["coverage"][0] < 0.98


def test_sampling_schemes():
    population = np.tile([1.0, 2, 3, 10], 50)
    variances = {
        scheme: hk.study(population, n=50, scheme=scheme).columns()["variance"][0]
        for scheme in ("random", "replacement", "systematic")
    }
    assert_allclose(list(variances.values()), [0.25 * 150 / 199, 0.25, 12.5], rtol=0.1)

    def by_size(rng, values, n):
        return rng.choice(values, n, p=values / values.sum())

    table = hk.study(population, n=20, scheme=by_size, runs=500).columns()
    assert abs(table["bias"][0] - 12.5 / 4) < 3 * table["bias_error"][0]


def test_one_estimator_cannot_spoil_the_data_for_the_next():
    def sorting(x):
        x.sort()
        return x[0]

    study = hk.study("normal(0, 1)", {"least": sorting, "first": lambda x: x[0]}, n=9, target=0)
    assert abs(study.columns()["bias"][1]) < 0.1


def test_failed_runs_are_counted():
    study = hk.study("poisson(1)", lambda x: 1 / int(x[0]), n=1, target=1, runs=1000)
    assert names(study) == ["failed_runs"]
    assert abs(study.columns()["failed"][0] - 1000 / math.e) < 50


GRID = np.linspace(-1, 1, 20)


def parabola(rng, n):
    return {"x": GRID, "y": GRID**2 + rng.normal(0, 0.5, n)}


def test_coefficients_of_a_fit():
    table = hk.study(parabola, "y ~ x + I(x^2)", n=20, target={"x": 0}, runs=400).columns()
    assert_allclose(table["variance"], 0.25 / (GRID @ GRID), rtol=0.2)
    assert 0.92 < table["coverage"][0] < 0.98


def test_prediction_error_splits_as_theory_says():
    example = hk.lm("y ~ poly(x, 2)", parabola(np.random.default_rng(0), 20))
    study = hk.study(parabola, ["y ~ x", example], n=20, target=lambda d: d["x"] ** 2, runs=400)
    table = study.columns()
    assert_allclose(table["bias_squared"], [np.var(GRID**2), 0], atol=1e-3)
    assert_allclose(table["variance"], 0.25 * np.array([2, 3]) / 20, rtol=0.13)
    assert_allclose(table["noise"], 0.25, rtol=0.05)


@pytest.mark.parametrize(
    ("truth", "estimators", "options", "words"),
    [
        ("normal(0, 1)", lambda x: x[0], {}, "Say what is estimated"),
        ("normal(0, 1)", "meen", {"target": 0}, "Did you mean"),
        ("normal(0, 1)", "mean", {"target": "rate"}, "nothing called 'rate'"),
        (stats.cauchy(), "mean", {}, "finite"),
        ("normal(0, 1)", "mean", {"runs": 10**9}, "limit"),
        ([1, 2, 3], "mean", {}, "population has 3"),
        (parabola, "mean", {}, "give the true value"),
        (parabola, "y ~ z", {"target": {"z": 0}}, "no column 'z'"),
    ],
)
def test_bad_studies_are_refused(truth, estimators, options, words):
    with pytest.raises(hk.HookeError, match=words):
        hk.study(truth, estimators, n=20, **options)


def test_a_rare_loss_is_no_probability_and_is_waited_for():
    for base in (0, 1, 5):
        found = hk.expect(lambda x, base=base: base + 1e3 * (x > 4), stats.norm(), precision=0.01)
        assert found.value == pytest.approx(base + 1e3 * stats.norm.sf(4), abs=0.015)
    unseen = hk.expect(lambda x: 1e6 * (x > 9), stats.norm())
    assert [finding.name for finding in unseen.checks()] == ["constant_draws"]
    assert "probability" not in str(unseen)
