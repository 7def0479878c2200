from unittest.mock import Mock

import numpy as np
import pytest
from support import shared

import hooke as hk
from benchmarks.studies.checks import CORRECT, FAULTS, detections, false_alarms
from hooke.inference.checks import pilot


def by_name(fit):
    return {finding.name: finding for finding in fit.checks()}


def run(remedy, data):
    return eval(remedy, {"hk": hk, "data": data})  # noqa: S307 - our own code, as a user would paste it


def test_the_spring_passed_its_elastic_limit():
    distance, mass = hk.read(shared("textbook/springData.txt"))
    data = {"distance": distance, "force": 9.81 * mass}
    fit = hk.lm("distance ~ force", data)
    assert fit.derive("1 / force").value == pytest.approx(21.537, abs=5e-4)
    assert "bend in force" in str(fit)
    mended = run(by_name(fit)["curvature"].remedy, data)
    assert np.isclose(mended.coef, 7.0, atol=5e-4).any()


def test_advertising():
    found = by_name(hk.lm("Sales ~ TV + Radio + Newspaper", shared("textbook/Advertising.csv")))
    assert "in TV " in found["curvature"].message
    assert "TV:Radio" in found["interaction"].message
    assert "Row 131 " in found["influential_rows"].message
    assert "Cook's distance 0.273" in found["influential_rows"].message


@pytest.mark.parametrize("name", CORRECT)
def test_correct_models_seldom_alarm(name):
    assert false_alarms(name, 30, 100) <= 0.10


def test_larger_correct_models_seldom_alarm():
    assert np.mean([false_alarms(name, 1000, 10) for name in CORRECT]) <= 0.04


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_and_its_remedy_runs(name):
    n = 60 if name == "too many parameters" else 1000
    assert detections(name, n, 10) >= 0.9
    fit = FAULTS[name][0](np.random.default_rng(1), n, False)
    for finding in fit.checks():
        assert finding.remedy in str(fit)
        assert str(run(finding.remedy, fit.data.source))


@pytest.mark.parametrize(
    "name", ["curvature", "interaction", "collinearity", "outlier", "overdispersion"]
)
def test_the_remedy_mends_the_fault(name):
    make, names = FAULTS[name]
    fit = make(np.random.default_rng(2), 1000, False)
    remedy = next(finding.remedy for finding in fit.checks() if finding.name in names)
    assert not names & set(by_name(run(remedy, fit.data.source)))


@pytest.mark.parametrize(
    "fit",
    [
        lambda d: hk.lm("`y ~ 1` ~ `x\u2028`", d),
        lambda d: hk.lm("fan ~ x + one", d),
        lambda d: hk.lm("fan ~ x", d | {"estimate": d["x"]}),
        lambda d: hk.glm("fan ~ x", d, family="gaussian", level=np.float64(0.9)),
        lambda d: hk.curve("fan ~ a * x", d, bounds={"a": (0, np.inf)}),
        lambda d: hk.polynomial("bowl ~ far", d),
        lambda d: hk.permutation_test(hk.lm("fan ~ x", d), term="x", resamples=99),
    ],
)
def test_a_remedy_needs_only_hk_and_data(fit):
    x, noise = np.random.default_rng(0).normal(size=(2, 150))
    data = {"x": x + 4, "fan": 9 + x + np.exp(x) * noise, "y ~ 1": np.exp(noise), "x\u2028": x}
    result = fit(data := data | {"one": np.ones(150), "far": x + 1e7, "bowl": x**2 + noise})
    assert result.checks()
    for finding in result.checks():
        assert finding.remedy in str(result)
        assert str(run(finding.remedy, data))


def test_a_gaussian_glm_finds_what_lm_does_in_any_units():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 20_000))
    for y in (1e4 * (0.04 * x**2 + noise), np.exp(x / 2) * noise, np.exp(noise)):
        data = {"x": x, "y": y}
        assert set(by_name(hk.glm("y ~ x", data, family="gaussian"))) == set(
            by_name(hk.lm("y ~ x", data))
        )


@pytest.mark.parametrize(
    ("extra", "passes"),
    [
        (lambda x, noise: 0, 1),
        (lambda x, noise: noise * np.exp(x[0] / 2), 2),
        (lambda x, noise: 0.11 * x[1] ** 2 + 0.15 * x[2] * x[3] + 0.12 * x[4] * x[0], 3),
    ],
)
def test_a_large_fit_takes_few_passes_and_finds_the_same(monkeypatch, extra, passes):
    *x, noise = np.random.default_rng(0).normal(size=(6, 140_000))
    fit = hk.lm("y ~ .", dict(zip("abcde", x, strict=True)) | {"y": noise + extra(x, noise)})
    reduce = Mock(wraps=fit.data.reduce)
    monkeypatch.setattr(fit.data, "reduce", reduce)
    found = fit.find_faults()
    assert (reduce.call_count, len(found)) == (passes, passes - 1)
    monkeypatch.setattr(pilot, "_LARGEST_SHARE", 0.0)
    assert fit.find_faults() == found


def test_a_trifle_raises_nothing_however_many_rows_show_it():
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 200_000))
    y = x + 0.03 * x**2 + 0.03 * x * z + noise * (1 + 0.03 * z) + 0.02 * noise**2
    assert hk.lm("y ~ x + z", {"x": x, "z": z, "y": y}).checks() == []


def test_one_curve_and_one_pair_are_found_among_many_predictors():
    rng = np.random.default_rng(0)
    data = {f"x{j}": rng.normal(5, 2, 3000) for j in range(25)} | {
        "g": rng.choice(list("abc"), 3000)
    }
    data["y"] = (
        0.08 * data["x17"] ** 2 + 0.4 * data["x3"] * (data["g"] == "c") + rng.normal(size=3000)
    )
    found = by_name(hk.lm("y ~ .", data))
    assert set(found) == {"curvature", "interaction"}
    assert "in x17 " in found["curvature"].message and "x3:g" in found["interaction"].message


def test_a_polynomial_is_not_collinear_with_itself():
    x, z, noise = np.random.default_rng(0).uniform(10, 12, (3, 200))
    fit = hk.lm("y ~ x * z + I(x^2) + I(x^3)", {"x": x, "z": z, "y": x + noise})
    assert "collinearity" not in by_name(fit)


def test_variance_inflation_of_a_factor_and_a_number():
    rng = np.random.default_rng(0)
    g = rng.integers(0, 3, 300)
    x = g + rng.normal(size=300) / 8
    within = sum(np.sum((x[g == k] - x[g == k].mean()) ** 2) for k in range(3))
    inflation = 300 * x.var() / within  # 1 / (1 - R²); the factor has its square root
    fit = hk.lm("y ~ x + factor(g)", {"x": x, "g": g, "y": rng.normal(size=300)})
    assert f"x ({inflation:.3g}), g ({inflation**0.5:.2f})" in by_name(fit)["collinearity"].message


@pytest.mark.parametrize("block_rows", [None, 7])
def test_rows_keep_their_numbers_when_others_are_dropped(block_rows):
    x, y = np.random.default_rng(0).normal(size=(2, 80))
    y[[3, 9]], y[41] = np.nan, 12
    with hk.configure(block_rows=block_rows):
        assert "Row 42 " in by_name(hk.lm("y ~ x", {"x": x, "y": y}))["influential_rows"].message
    assert 42 not in hk.lm("y ~ x", hk.without({"x": x, "y": y}, 42)).rows()["row"]


def test_estimated_weights_halve_the_robust_interval_and_still_cover():
    rng = np.random.default_rng(0)
    ratios, covered = [], []
    for _ in range(100):
        x = rng.lognormal(size=100)
        data = {"x": x, "y": 1 + 2 * x + x * rng.normal(size=100)}
        weighted, robust = (
            hk.lm("y ~ x", data, **o)["x"] for o in ({"weights": "estimate"}, {"se": "robust"})
        )
        ratios.append((weighted.high - weighted.low) / (robust.high - robust.low))
        covered.append(weighted.low <= 2 <= weighted.high)
    assert np.median(ratios) < 0.55
    assert np.mean(covered) >= 0.9


def test_estimated_weights_are_equal_where_the_noise_is():
    x = np.random.default_rng(0).lognormal(size=25).repeat(4)
    noise = np.tile([1, -1.1, 0.4, -0.5], 25)  # the same four at every x
    data = {"x": x, "y": x + noise}
    weighted, plain = hk.lm("y ~ x", data, weights="estimate"), hk.lm("y ~ x", data)
    assert [*weighted.coef, *weighted.se] == pytest.approx([*plain.coef, *plain.se], rel=1e-9)


def test_remedies_keep_out_the_rows_that_were_left_out():
    x = np.arange(40.0)
    y = x + np.random.default_rng(0).normal(size=40) + 60 * (x == 10) + 8 * (x == 30)
    remedy = hk.lm("y ~ data", hk.without({"data": x, "y": y}, [11])).checks()[0].remedy
    assert remedy == 'hk.lm("y ~ data", hk.without(hk.without(data, [11]), [31]))'


@pytest.mark.parametrize("formula", ["y ~ factor(cell)", "y ~ factor(pair) + factor(side)"])
def test_a_replicated_design_is_not_overfitted(formula):
    row = np.arange(30)
    data = {"cell": row // 3, "pair": row // 2, "side": row % 2}
    fit = hk.lm(formula, data | {"y": np.random.default_rng(0).normal(size=30)})
    assert "too_many_parameters" not in [finding.name for finding in fit.checks()]


def test_counts_given_as_weights_are_no_outliers():
    data = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [500, 30, 400, 90]}
    assert 'freq="n"' in hk.glm("y ~ x", data, weights="n").checks()[0].remedy


def test_a_typo_among_replicates_is_named_and_not_taken_for_unequal_variance():
    rng, dose = np.random.default_rng(0), np.repeat(np.arange(6), 4)
    y = 10 + dose + rng.normal(size=24) * 0.3
    y[21] *= 10
    found = by_name(hk.lm("y ~ factor(dose)", {"dose": dose, "y": y}))
    assert "Row 22 " in found["influential_rows"].message
    assert "unequal_variance" not in found


def test_a_replicated_factorial_has_not_too_many_parameters():
    a, b, c = (np.tile(np.repeat([-1.0, 1.0], 2**k), 2 ** (3 - k)) for k in range(3))
    y = a + np.random.default_rng(0).normal(size=16)
    fit = hk.lm("y ~ a * b * c", {"a": a, "b": b, "c": c, "y": y})
    assert "too_many_parameters" not in by_name(fit)
