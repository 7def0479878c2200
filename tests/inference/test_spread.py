"""se="auto": real coverage in seeded simulations."""

import numpy as np
import pytest

import hooke as hk


def draw(rng, n, noise, x=None):
    x = rng.lognormal(size=n) if x is None else x
    return {"x": x, "y": 1 + 2 * x + noise(x) * rng.normal(size=n)}


def slope_coverage(runs, make, **options):
    rng = np.random.default_rng(0)
    slopes = [hk.lm("y ~ x", make(rng), **options)["x"] for _ in range(runs)]
    return np.mean([slope.low <= 2 <= slope.high for slope in slopes])


def test_coverage_under_constant_noise():
    assert 0.94 <= slope_coverage(3000, lambda rng: draw(rng, 100, np.ones_like)) <= 0.96


def test_coverage_when_noise_is_proportional_to_x():
    assert slope_coverage(1500, lambda rng: draw(rng, 100, np.abs)) >= 0.90
    assert slope_coverage(300, lambda rng: draw(rng, 100, np.abs), se="classical") < 0.5


def test_coverage_when_noise_grows_on_both_sides():
    assert slope_coverage(500, lambda rng: draw(rng, 300, np.abs, rng.normal(size=300))) >= 0.90


@pytest.mark.parametrize(("noise", "method"), [(np.abs, "robust"), (np.ones_like, "classical")])
def test_many_rows(noise, method):
    rng = np.random.default_rng(1)
    data = draw(rng, 60_000, noise, rng.normal(size=60_000))
    data |= {f"z{j}": rng.normal(size=60_000) for j in range(6)}
    fit = hk.lm("y ~ .", data)
    assert fit.stats["se_method"] == method
    assert ("classical std error" in str(fit)) == (method == "robust")


@pytest.mark.parametrize("noise", [np.abs, lambda x: np.exp(x.clip(max=6) / 2)])
def test_prediction_intervals_follow_the_variance(noise):
    rng = np.random.default_rng(2)
    covered = []
    for _ in range(40):
        fit = hk.lm("y ~ x", draw(rng, 300, noise, rng.uniform(0.1, 6, 300)))
        new = draw(rng, 300, noise, np.repeat([0.5, 2.0, 5.5], 100))
        table = fit.predict_interval(new)
        inside = (table["low"].to_numpy() <= new["y"]) & (new["y"] <= table["high"].to_numpy())
        covered.append(inside.reshape(3, 100).mean(axis=1))
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.02)


def null_rates(runs, formula, columns, **options):
    """How often the errors are not classical, and how often F rejects, on pure noise."""
    rng, n = np.random.default_rng(0), len(next(iter(columns.values())))
    fits = (hk.lm(formula, columns | {"y": rng.normal(size=n)}, **options) for _ in range(runs))
    return np.mean(
        [(f.stats["se_method"] != "classical", f.stats["f_p_value"] < 0.05) for f in fits], 0
    )


@pytest.mark.parametrize("sizes", [[2] * 15, [3] * 50, [1] * 20 + [2] * 20 + [3000] * 3])
def test_small_cells_do_not_feign_unequal_variance(sizes):
    g = np.repeat(np.arange(len(sizes)), sizes)
    assert null_rates(60, "y ~ factor(g)", {"g": g})[0] <= 0.05


def test_a_robust_f_on_many_terms_keeps_its_level():
    rng = np.random.default_rng(1)
    many = {f"x{j}": rng.normal(size=60) for j in range(20)}
    assert 0.02 <= null_rates(300, "y ~ .", many, se="robust")[1] <= 0.09
    teams = {"g": rng.integers(0, 20, 600), "team": np.arange(600) % 30}
    assert 0.02 <= null_rates(300, "y ~ factor(g)", teams, cluster="team")[1] <= 0.09


def test_a_tiny_noisy_cell_does_not_hide_a_clear_difference():
    rng, g = np.random.default_rng(2), np.repeat(np.arange(4), [50, 50, 50, 2])
    means, spreads = np.array([0, 0, 1.5, 0])[g], np.array([1, 1, 1, 10])[g]
    fits = (
        hk.lm("y ~ factor(g)", {"g": g, "y": rng.normal(means, spreads)}, se="robust")
        for _ in range(60)
    )
    assert np.mean([fit.stats["f_p_value"] < 0.05 for fit in fits]) >= 0.9


def test_pairs_do_not_drown_a_trend_in_the_noise():
    rng, pair = np.random.default_rng(3), np.arange(200) // 2
    fits = [
        hk.lm("y ~ x + factor(pair)", draw(rng, 200, np.abs) | {"pair": pair}) for _ in range(150)
    ]
    assert np.mean([fit.stats["se_method"] == "robust" for fit in fits]) >= 0.9
    assert np.mean([any(f.name == "curvature" for f in fit.checks()) for fit in fits]) <= 0.15
