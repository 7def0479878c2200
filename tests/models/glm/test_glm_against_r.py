"""Agreement with R's glm, MASS, sandwich, car and brglm2 (tests/reference/glm.R)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import reference, shared

import hooke as hk

R = reference("glm")
DATA = R["data"]
MODELS = {
    "logit": ("event ~ x + z + g", {}),
    "probit": ("event ~ x + z + g", {"link": "probit"}),
    "cloglog": ("event ~ x + z + g", {"link": "cloglog"}),
    "gamma": ("size ~ x + z + g", {"family": "gamma"}),
    "poisson": ("count ~ x + z + g", {"family": "poisson"}),
}


def fitted(name, **options):
    formula, own = MODELS[name]
    return hk.glm(formula, DATA, **own, **options)


@pytest.mark.parametrize("case", R["fits"], ids=lambda c: f"{c['family']}-{c['link']}")
def test_every_family_and_link(case):
    options = {name: case.get(name) for name in ("family", "link", "weights")}
    fit = hk.glm(case["formula"], DATA, se="classical", **options)
    assert_allclose(fit.coef, case["coef"], rtol=1e-8)
    assert_allclose(fit.se, case["se"], rtol=1e-8)
    for name in ("deviance", "null_deviance", "aic", "theta"):
        if case.get(name) is not None:
            assert fit.stats[name] == pytest.approx(case[name], rel=1e-8), name
    if "theta" in case:
        assert fit.stats["theta_se"] == pytest.approx(case["theta_se"], rel=1e-6)


@pytest.mark.parametrize("name", R["profile"])
def test_profiles(name):
    table = fitted(name, se="classical").table(interval="profile")
    low, high, rise = R["profile"][name]
    assert_allclose([table["low"], table["high"]], [low, high], rtol=1e-8)
    assert_allclose(table["statistic"] ** 2, rise, rtol=1e-8)


@pytest.mark.parametrize("name", R["sandwich"])
@pytest.mark.parametrize("kind", ["hc0", "hc3", "cluster"])
def test_sandwiches_and_their_wald_intervals(name, kind):
    fit = fitted(name, **({"cluster": "id"} if kind == "cluster" else {"se": kind}))
    assert_allclose(fit.se, R["sandwich"][name][kind], rtol=1e-8)
    assert fit.table().equals(fit.table(interval="wald"))
    table = hk.anova(fit, type=2).table()
    assert table["p_value"][0] == pytest.approx(fit["x"].p_value)
    smaller = hk.glm(fit.formula.replace("x + ", ""), DATA, **MODELS[name][1])
    assert hk.anova(smaller, fit).table()["p_value"][0] == pytest.approx(fit["x"].p_value)
    with pytest.raises(hk.HookeError, match="profile trusts"):
        fit.table(interval="profile")


@pytest.mark.parametrize("name", R["rows"])
def test_row_diagnostics(name):
    rows = fitted(name, se="classical").rows()
    for column, values in R["rows"][name].items():
        assert_allclose(rows[column][:8], values, rtol=1e-7, err_msg=column)


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_deviance_tables(kind):
    table = hk.anova(hk.glm("event ~ x * g + z", DATA), type=kind).table()
    found = dict(zip(table["term"], table["p_value"], strict=True))
    assert_allclose([found[t] for t in ("x", "g", "z", "x:g")], R["anova"][kind - 1], rtol=1e-7)


def test_an_estimated_dispersion_gives_f_tests():
    table = hk.anova(fitted("gamma", se="classical")).table()
    assert_allclose(table["p_value"], R["anova_gamma"], rtol=1e-7)


def test_a_link_with_units_is_profiled_only_on_request():
    fit = fitted("poisson", link="identity", se="classical")
    assert fit.table().equals(fit.table(interval="wald"))


def test_nested_models():
    test = hk.anova(hk.glm("event ~ z", DATA), fitted("logit")).table()
    assert test["p_value"][0] == pytest.approx(R["nested"]["logit"], rel=1e-8)
    pair = [hk.glm(f"wild ~ {terms}", DATA, family="negbin") for terms in ("z", "x + z + g")]
    assert hk.anova(*pair).table()["statistic"][0] == pytest.approx(R["nested"]["negative"])
    with pytest.raises(hk.HookeError, match="not nested"):
        hk.anova(hk.glm("event ~ w", DATA), fitted("logit"))
    with pytest.raises(hk.HookeError, match="differ in family"):
        hk.anova(hk.glm("event ~ z", DATA), fitted("probit"))


@pytest.mark.parametrize("link", R["firth"])
def test_firth(link):
    name = "poisson" if link == "log" else link
    fit = fitted(name, firth=True, se="classical")
    assert_allclose(fit.coef, R["firth"][link]["coef"], rtol=1e-8)
    assert_allclose(fit.se, R["firth"][link]["se"], rtol=1e-8)
    smaller = hk.glm(fit.formula.replace("x + ", ""), DATA, firth=True, **MODELS[name][1])
    own = fit.table(interval="profile")["p_value"][1]
    assert hk.anova(smaller, fit).table()["p_value"][0] == pytest.approx(own)


def test_intervals_of_predicted_chances():
    table = fitted("probit").predict_interval(DATA)[:4]
    assert_allclose(table.select("prediction", "low", "high"), R["mean_interval"], rtol=1e-8)


def test_the_default_data():
    fit = hk.glm("default ~ student + balance + income", shared("textbook/Default.csv"))
    row = fit.odds_ratios().table().row(1)
    assert row[0] == "student[Yes]"
    assert_allclose(row[1:4], [0.52373, 0.32988, 0.83342], atol=1e-5)
    assert "The event is default = Yes." in str(fit)
    assert fit.score()["auc"] == pytest.approx(0.9496, abs=1e-4)
    assert np.array_equal(fit.confusion().table()["count"], [9627, 40, 228, 105])
