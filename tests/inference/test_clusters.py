"""Cluster errors and checks keep their level in seeded simulations of awkward designs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hooke as hk

SCHOOL = np.repeat(np.arange(40), 10)


def noise(rng, school=SCHOOL):
    return rng.normal(size=school.max() + 1)[school] + rng.normal(size=len(school))


def share(runs, happens):
    rng = np.random.default_rng(0)
    return np.mean([happens(rng) for _ in range(runs)])


@pytest.mark.parametrize("treated", [1, 2, 4])
def test_few_treated_clusters(treated):
    def rejects(rng):
        data = {"school": SCHOOL, "t": (treated > SCHOOL) * 1.0, "y": noise(rng)}
        effect = hk.lm("y ~ t", data, cluster="school")["t"]
        return not effect.low <= 0 <= effect.high

    assert share(300, rejects) <= 0.08


@pytest.mark.parametrize("levels", [4, 10])
def test_a_factor_assigned_to_whole_clusters(levels):
    def rejects(rng):
        data = {"school": SCHOOL, "g": SCHOOL % levels, "y": noise(rng)}
        return hk.lm("y ~ factor(g)", data, cluster="school").stats["f_p_value"] < 0.05

    assert 0.01 <= share(300, rejects) <= 0.08


def test_even_clusters_keep_the_usual_errors():
    rng = np.random.default_rng(1)
    data = {"school": SCHOOL, "x": rng.normal(size=400), "t": SCHOOL % 2, "y": noise(rng)}
    default, usual = (hk.lm("y ~ x + t", data, cluster="school", se=se) for se in ("auto", "hc1"))
    assert default.table().equals(usual.table())


def test_a_prediction_does_not_take_the_roughest_terms_degrees_of_freedom():
    data = {"school": SCHOOL, "t": (SCHOOL < 2) * 1.0, "y": noise(np.random.default_rng(2))}
    fit = hk.lm("y ~ t", data, cluster="school")
    assert "few of the clusters" in " ".join(str(fit).split())
    untreated = fit.predict_interval({"t": [0.0]}, kind="mean")
    assert_allclose(untreated["high"], fit.table()["high"][0], rtol=0.01)


def test_clusters_do_not_feign_faults():
    def alarms(rng):
        x, shared = rng.normal(size=40)[SCHOOL], rng.normal(size=40)[SCHOOL]
        data = {"school": SCHOOL, "x": x, "y": x + 2 * shared + rng.normal(size=400)}
        data["event"] = rng.random(400) < 1 / (1 + np.exp(-data["y"]))
        fits = (
            hk.lm("y ~ x", data, cluster="school"),
            hk.glm("event ~ x", data, family="binomial", cluster="school"),
            hk.mle("normal", "y", data, cluster="school"),
        )
        names = {finding.name for fit in fits for finding in fit.checks()}
        return bool(names & {"unequal_variance", "calibration", "distribution"})

    assert share(80, alarms) <= 0.12


@pytest.mark.parametrize("clusters", [6, 40])
def test_every_model_cautions_of_few_clusters(clusters):
    data = {"c": np.arange(120) % clusters, "y": np.random.default_rng(3).gamma(2, size=120)}
    for fit in (hk.lm("y ~ 1", data, cluster="c"), hk.mle("gamma", "y", data, cluster="c")):
        assert ("so few clusters" in " ".join(str(fit).split())) == (clusters < 30)
