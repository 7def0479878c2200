"""Small inputs on which other tools mislead, and what the fit says about them."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import i, run_command, u, yb

import hooke as hk

SPREAD = {"g": [0] * 5 + [1] * 5, "y": [1, 30, 2, 0, 17, 60, 3, 1, 25, 4]}
WORDS = np.where(yb, "yes", "no")


@pytest.mark.parametrize(
    ("y", "event"),
    [
        (yb, "1"),
        (yb.astype(bool), "True"),
        (WORDS, "yes"),
        (pd.Categorical(WORDS, ["yes", "no"], ordered=True), "yes"),
    ],
)
def test_the_event_is_named_and_can_be_chosen(y, event):
    data = pd.DataFrame({"x": i, "y": y})
    fit = hk.glm("y ~ x", data)
    assert (fit["x"].value, fit["x"].se) == pytest.approx((0.5436967138, 0.3361642977), rel=1e-8)
    assert (fit["x"].low, fit["x"].high) == pytest.approx((0.00821870, 1.44659841), abs=1e-8)
    assert f"The event is y = {event}." in str(fit)
    other = hk.glm("y ~ x", data, event={"1": 0, "True": False, "yes": "no"}[event])
    assert_allclose(other.predict(), 1 - fit.predict())
    assert other.score(data) == pytest.approx(fit.score())


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (yb + 1, {}, "between 0 and 1, but row 3 has 2"),
        (yb / 2, {}, "row 3 has 0.5.*trials"),
        (yb * 0.37, {"weights": "u"}, "row 3 has 0.37.*trials"),
        (list("abcabcabca"), {}, "has 3: a, b, c"),
        (WORDS, {"event": "yse"}, "Did you mean 'yes'"),
        (WORDS, {"family": "poisson"}, "one column of numbers"),
        (u - 2, {"family": "poisson"}, "negative, but row 2"),
        (u / 2, {"family": "negative-binomial"}, "whole count, but row 1"),
        (u - 1, {"family": "gamma"}, "above zero, but row 2"),
        (u, {"family": "poison"}, "family cannot be"),
        (u, {"family": "poisson", "link": "logit"}, "link cannot be"),
        (u, {"family": "gamma", "firth": True}, "firth=True is for"),
        (u, {"family": "poisson", "event": 1}, "two outcomes"),
        ([0, 0, 0, 0, 0, 0, 2, 5, 9, 12], {"family": "poisson", "link": "identity"}, "edge"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(hk.HookeError, match=message):
        hk.glm("y ~ x", {"x": i, "u": u, "y": y}, **options)


def test_exposure_is_carried_into_predictions():
    data = {"x": i, "E": 100 * (u + 1), "y": [4, 2, 6, 3, 9, 17, 6, 15, 14, 10]}
    fit = hk.glm("y ~ x + offset(log(E))", data, family="poisson")
    assert_allclose(fit.predict({"x": [0, 0], "E": [400, 800]}), [3.974707117, 7.949414234])


def test_overdispersion_scales_the_errors_and_says_so():
    fit = hk.glm("y ~ g", SPREAD, family="poisson")
    assert (fit["g"].se, fit["g"].p_value) == pytest.approx((0.8876030802, 0.504268429), rel=1e-6)
    assert "overdispersed" in str(fit)
    plain = hk.glm("y ~ g", SPREAD, family="poisson", se="classical")
    assert plain["g"].se == pytest.approx((1 / 50 + 1 / 93) ** 0.5)


@pytest.mark.parametrize("mean", [0.1, 5])
def test_true_counts_are_seldom_called_overdispersed(mean):
    rng, x = np.random.default_rng(0), np.linspace(-1.5, 1.5, 80)
    draws = rng.poisson(mean * np.exp(x), (150, 80))
    fits = (hk.glm("y ~ x", {"x": x, "y": y}, family="poisson") for y in draws)
    assert sum(fit.covariance.method == "quasi" for fit in fits) <= 5


def test_weighted_single_outcomes_are_not_overdispersed():
    data = {"x": i, "y": yb, "n": 10 * u}
    weighted, repeated = (hk.glm("y ~ x", data, **{o: "n"}) for o in ("weights", "freq"))
    assert_allclose(weighted.se, repeated.se)


def test_trials_come_as_a_pair_or_as_weights():
    s = np.array([5, 15, 30, 42])
    data = {"x": range(4), "s": s, "p": s / 50, "n": [50] * 4}
    for fit in (hk.glm("cbind(s, n - s) ~ x", data), hk.glm("p ~ x", data, weights="n")):
        assert (fit["x"].value, fit["x"].se) == pytest.approx((1.276371503, 0.1807762125))


def test_counts_that_vary_too_little_give_the_poisson_fit():
    data = {"x": i, "y": [4, 5, 4, 5, 6, 5, 6, 6, 7, 6]}
    fit, poisson = (hk.glm("y ~ x", data, family=f) for f in ("negative_binomial", "poisson"))
    assert fit.stats["theta"] == np.inf
    assert_allclose([fit.coef, fit.se], [poisson.coef, poisson.se])


def test_marginal_effects_follow_every_term():
    rng = np.random.default_rng(1)
    data = {"x": rng.lognormal(size=300), "g": rng.choice(list("abc"), 300)}
    data |= {"z": rng.normal(size=300), "b": rng.integers(0, 2, 300), "y": rng.integers(0, 2, 300)}
    fit = hk.glm("y ~ log(x) * g + z + b", data, link="probit")

    def effects(c):
        def eta(g=data["g"], b=data["b"]):
            on = np.array([g == "b", g == "c"]).reshape(2, -1)
            slope = c["log(x)"] + np.array([c["log(x):g[b]"], c["log(x):g[c]"]]) @ on
            rest = c["Intercept"] + np.array([c["g[b]"], c["g[c]"]]) @ on + c["z"] * data["z"]
            return rest + c["b"] * b + slope * np.log(data["x"]), slope

        def chance(**changed):
            return stats.norm.cdf(eta(**changed)[0]).mean()

        density, slope = stats.norm.pdf(eta()[0]), eta()[1]
        levels = [chance(g=g) - chance(g="a") for g in "bc"]
        by_x, by_z = (density * slope / data["x"]).mean(), density.mean() * c["z"]
        return np.array([by_x, *levels, by_z, chance(b=1) - chance(b=0)])

    def at(coef):
        return effects(dict(zip(fit.terms, coef, strict=True)))

    slopes = np.array([(at(fit.coef + h) - at(fit.coef - h)) / 2e-6 for h in 1e-6 * np.eye(8)])
    table = fit.marginal_effects().table()
    assert list(table["term"]) == ["x", "g[b]", "g[c]", "z", "b[1]"]
    assert_allclose(table["estimate"], at(fit.coef), rtol=1e-8)
    assert_allclose(table["std_error"], np.diag(slopes.T @ fit.cov @ slopes) ** 0.5, rtol=1e-7)


def test_confusion_counts_each_observation():
    fit = hk.glm("y ~ x", {"x": i, "y": yb, "n": u}, freq="n")
    called = fit.predict() > 0.3
    expected = [u[(yb == seen) & (called == said)].sum() for seen in (0, 1) for said in (0, 1)]
    result = fit.confusion(threshold=0.3)
    assert list(result.table()["count"]) == expected
    assert result.stats["sensitivity"] == expected[3] / sum(expected[2:])


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_prediction_intervals_cover_new_responses(family):
    rng = np.random.default_rng(2)
    x = rng.normal(size=6_000)
    y = np.exp(5 + x / 2) * (1 if family == "poisson" else rng.gamma(3, 1 / 3, len(x)))
    y = y if family == "gamma" else rng.poisson(y)
    fit = hk.glm("y ~ x", {"x": x[:2_000], "y": y[:2_000]}, family=family)
    table = fit.predict_interval({"x": x[2_000:]}, kind="prediction")
    inside = (table["low"].to_numpy() <= y[2_000:]) & (y[2_000:] <= table["high"].to_numpy())
    assert inside.mean() == pytest.approx(0.95, abs=0.015)


def test_the_command(tmp_path):
    file, kept = tmp_path / "d.csv", tmp_path / "fit.json"
    pd.DataFrame({"x": i, "y": WORDS}).to_csv(file, index=False)
    further = "--effects", "--anova", 2, "--confusion", 0.75
    done = run_command("glm", file, "y ~ x", "--event", "no", *further, "--json", "--save", kept)
    found = json.loads(done.stdout)
    assert found["table"][1]["estimate"] == pytest.approx(-0.5436967138)
    assert found["anova"]["table"][0]["p_value"] == pytest.approx(found["table"][1]["p_value"])
    assert found["effects"]["table"][0]["estimate"] < 0
    assert [row["count"] for row in found["confusion"]["table"]] == [4, 1, 3, 2]
    assert hk.load(kept).stats["event"] == "no"


def test_derive_keeps_the_profile_interval():
    fit = hk.glm("y ~ x", {"x": np.arange(10), "y": [0, 0, 1, 0, 0, 1, 0, 1, 1, 1]})
    odds = fit.derive("exp(x)")
    assert (odds.low, odds.high) == pytest.approx(np.exp([0.00821870, 1.44659841]))
    assert fit.derive("2 * x").p_value == fit["x"].p_value


@pytest.mark.parametrize("link", ["identity", "inverse"])
def test_an_offset_that_makes_the_usual_starts_impossible(link):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x, offset = rng.uniform(0, 5, 12), rng.uniform(-20, 20, 12)
        eta = 0.3 - offset.min() + x / 2 + offset
        y = rng.gamma(1, eta if link == "identity" else 1 / eta)
        fit = hk.glm("y ~ x + offset(o)", {"x": x, "o": offset, "y": y}, family="gamma", link=link)
        mean = fit.predict()
        scores = (y - mean) / (mean**2 if link == "identity" else 1) * [np.ones(12), x]
        assert_allclose(scores.sum(axis=1) / np.abs(scores).sum(axis=1), 0, atol=1e-7)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_many_columns_reach_the_root_of_the_score(family):
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(1_500), rng.normal(size=(1_500, 90))])
    y = rng.binomial(1, 1 / (1 + np.exp(-x[:, 1] - x[:, 2])))
    fit = hk.glm("y ~ .", pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=y), family=family)
    mean = fit.predict()
    weights = mean * (1 - mean) if family == "binomial" else mean
    assert_allclose(x.T @ (y - mean), 0, atol=1e-8)
    assert_allclose(fit.cov, np.linalg.inv(x.T * weights @ x), rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("top", [1e2, 1e5, 1e9])
def test_the_marginal_effect_of_a_log_with_zeros(top):
    rng = np.random.default_rng(0)
    x = np.round(rng.uniform(0, top, 500)) * (rng.random(500) < 0.7)
    y = rng.random(500) < 1 / (1 + np.exp(2 - 3 * np.log1p(x) / np.log(top)))
    fit = hk.glm("y ~ log1p(x)", {"x": x, "y": y})
    exact = np.mean(fit.coef[1] * fit.predict() * (1 - fit.predict()) / (1 + x))
    assert fit.marginal_effects().table()["estimate"][0] == pytest.approx(exact, rel=1e-5)
    with pytest.raises(hk.HookeError, match="no slope"):
        hk.glm("y ~ sqrt(x)", {"x": x, "y": y}).marginal_effects()
