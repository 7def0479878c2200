"""What must hold for every family and link."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hooke as hk
from hooke.models.glm import estimation, profiles
from hooke.models.glm.families import KINDS, Family
from hooke.models.glm.likelihood import weight_growth
from hooke.settings import settings

FAMILIES = [
    Family(name, link, 0.4 * (name == "negative_binomial"))
    for name, kind in KINDS.items()
    for link in kind.links
]
every_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda f: f"{f.name}-{f.link_name}")


def drawn(family, n=80):
    rng = np.random.default_rng(4)
    x, g = rng.uniform(-1, 1, n), rng.integers(0, 6, n)
    mean = (0.45 if family.kind.response == "share" else 9.0) * np.exp(x / 3)
    exact = Family(family.name.removeprefix("quasi"), family.link_name, family.alpha)
    y = exact.simulate(rng, mean, dispersion=0.1)
    return {"x": x, "g": np.array(list("abcdef"))[g], "y": y, "n": rng.integers(0, 4, n)}, mean


def fitted(family, data, formula="y ~ x + g", **options):
    options = {"family": family.name, "link": family.link_name, "se": "classical"} | options
    return hk.glm(formula, data, **options)


def numbers(fit):
    return fit.table(interval="profile").drop("term").to_numpy()


@every_family
def test_derivatives_against_numerical_ones(family):
    data, mean = drawn(family)
    y, link = data["y"], family.link
    eta, prior = link.predictor(mean), 1 + data["n"]

    def slope(function):
        step = 1e-6 * max(np.abs(eta).max(), 0.1)
        return (function(eta + step) - function(eta - step)) / (2 * step)

    working = family.working(y, eta, prior)
    close = {"rtol": 1e-6, "atol": 1e-7}
    assert_allclose(link.mean(eta), mean)
    assert_allclose(link.slope(eta), slope(link.mean), **close)
    assert_allclose(link.curve(eta), slope(link.slope), **close)
    assert_allclose(
        working.score, -slope(lambda e: family.working(y, e, prior).deviance) / 2, **close
    )
    assert_allclose(
        working.weights, -slope(lambda e: family.working(mean, e, prior).score), **close
    )
    growth = slope(lambda e: np.log(family.working(y, e).weights))
    assert_allclose(weight_growth(family, eta), growth, **close)


@every_family
def test_frequencies_are_repeated_rows(family):
    data, _ = drawn(family)
    repeated = {name: np.repeat(values, data["n"]) for name, values in data.items()}
    counted, plain = fitted(family, data, "y ~ x", freq="n"), fitted(family, repeated, "y ~ x")
    assert_allclose(numbers(counted), numbers(plain), rtol=1e-7)
    measures = [name for name, value in plain.stats.items() if not isinstance(value, str)]
    assert_allclose(*([fit.stats[name] for name in measures] for fit in (counted, plain)))


@every_family
def test_units_origin_order_and_block_size_change_nothing(family, monkeypatch):
    data, _ = drawn(family)
    data["x"] = np.round(data["x"] * 64) / 64  # so that the change of origin is exact
    fit = fitted(family, data)
    moved = {name: values[::-1] for name, values in data.items()}
    moved["x"] = (moved["x"] + 1.7e9) * 2.0**-40
    unit = 1e-7 if family.kind.response in ("positive", "real") else 1
    moved["y"] = moved["y"] * unit
    monkeypatch.setattr(settings, "block_rows", 33)
    other = fitted(family, moved)
    assert_allclose(other.predict()[::-1], fit.predict() * unit, rtol=1e-9)
    assert_allclose((other.coef / other.se)[1:], (fit.coef / fit.se)[1:], rtol=1e-8)


def test_gaussian_is_least_squares():
    data, _ = drawn(Family("gaussian", "identity"))
    data["y"] = data["y"] + np.cos(np.arange(80) ** 2) * np.exp(3 * data["x"])
    for se in ("classical", "auto"):
        ours = hk.glm("y ~ x + g", data, family="gaussian", weights="n", se=se)
        linear = hk.lm("y ~ x + g", data, weights="n", se=se)
        assert_allclose(ours.table()[:, 1:], linear.table()[:, 1:], rtol=1e-9)
        new = data | {"n": data["n"] + 1}
        assert_allclose(ours.predict_interval(new), linear.predict_interval(new), rtol=1e-9)
        assert ours.stats["aic"] == pytest.approx(linear.stats["aic"])
        assert_allclose(*(hk.anova(f).table()["p_value"][:2] for f in (ours, linear)), rtol=1e-7)


@pytest.mark.parametrize("family", [FAMILIES[0], FAMILIES[1], FAMILIES[6]])
def test_raw_powers_and_aliases_give_the_same_fit(family):
    data, _ = drawn(family)
    data["year"] = 2000 + np.round(20 * data["x"])
    sound = fitted(family, data, "y ~ poly(year, 3)")
    raw = fitted(family, data, "y ~ year + I(2 * year) + I(year^2) + I(year^3)")
    assert np.isnan(raw.coef[2])
    assert_allclose(raw.predict_interval()[:, :3], sound.predict_interval()[:, :3], rtol=1e-7)
    assert_allclose(numbers(raw)[-1, 2:4], numbers(sound)[-1, 2:4], rtol=1e-6)


def test_means_that_differ_by_twelve_orders():
    y = np.array([1e12 + 1e6, 1e12 - 1e6, 1, 2, 5, 7])
    fit = hk.glm("y ~ g", {"g": list("bbaacc"), "y": y}, family="poisson", se="classical")
    assert_allclose(fit.coef, np.log([1.5, 1e12 / 1.5, 4]), rtol=1e-9)
    assert_allclose(fit.se**2, [1 / 3, 1 / 3 + 0.5e-12, 1 / 3 + 1 / 12], rtol=1e-8)


@pytest.mark.parametrize("family", [FAMILIES[0], FAMILIES[2], FAMILIES[6]])
def test_a_large_fit_s_shortcuts_keep_its_digits(family, monkeypatch):
    data, _ = drawn(family, 20_000)
    plain = fitted(family, data)
    monkeypatch.setattr(estimation, "_LARGE_ROWS", 10_000)
    monkeypatch.setattr(estimation, "_COMPILED_ROWS", 10_000)
    quick = fitted(family, data)
    assert_allclose(quick.coef, plain.coef, atol=1e-8)
    assert_allclose(quick.se, plain.se, rtol=1e-7)


def test_a_large_fit_profiles_only_its_rare_level(monkeypatch):
    monkeypatch.setattr(profiles, "_SMALL_WORK", 0)
    data, _ = drawn(FAMILIES[0], 5_000)
    data["g"][:9], data["y"][:9] = "z", [1, 0, 0, 0, 0, 0, 0, 0, 0]
    fit = hk.glm("y ~ x + g", data)
    assert "profiled" not in vars(fit)
    assert list(np.array(fit.terms)[fit.profiled]) == ["g[z]"]
    assert fit["g[z]"].low == pytest.approx(fit.table(interval="profile")["low"][-1])


def test_a_warm_refit_is_the_cold_one():
    data, _ = drawn(FAMILIES[0])
    fit = hk.glm("y ~ x + g", data, event=0)
    again = fit.recipe.fit(fit.data.source.recounted(data["n"]), like=fit)
    assert_allclose(again.coef, hk.glm("y ~ x + g", data, event=0, freq="n").coef, rtol=1e-9)
