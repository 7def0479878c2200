import numpy as np
import pytest
from pytest import approx
from scipy import special

import hooke as hk


def test_the_textbook_sample_size():
    plan = hk.power("t", effect=0.5, power=0.8)
    assert (plan.n, plan.sizes, round(plan.n_fractional, 3)) == (64, [64, 64], 63.766)
    sizes, powers = plan.curve
    assert powers[sizes == 64] == plan.power
    assert (np.diff(powers) > 0).all()


@pytest.mark.parametrize(
    ("test", "options"),
    [
        ("t", {"ratio": 0.3}),
        ("t", {"paired": True, "sigma": 40}),
        ("z", {"alternative": "greater"}),
        ("anova", {"groups": 5}),
        ("proportions", {"p": 0.02, "ratio": 2}),
        ("correlation", {}),
    ],
)
def test_the_three_questions_agree(test, options):
    for effect in (0.002, 0.3):
        n = hk.power(test, effect=effect, power=0.9, **options).n
        below, at = (hk.power(test, effect=effect, n=size, **options).power for size in (n - 1, n))
        assert below < 0.9 <= at
        assert hk.power(test, n=n, power=at, **options).effect == approx(effect, rel=1e-6)


@pytest.mark.parametrize(("p", "effect", "side"), [(0.5, 0.2, "two-sided"), (0.2, -0.12, "less")])
def test_an_exact_test_is_sized_past_its_last_dip(p, effect, side):
    options = {"p": p, "effect": effect, "alternative": side}
    n = hk.power("binomial", power=0.8, **options).n
    powers = [hk.power("binomial", n=size, **options).power for size in range(n - 1, n + 40)]
    assert powers[0] < 0.8 <= min(powers[1:])


def test_huge_effects_need_the_least_sample():
    assert hk.power(effect=50, power=0.8).n == 2
    assert (
        hk.power(effect=3, n=10**6).power == hk.power("anova", groups=3, effect=9, n=999).power == 1
    )


def z_study(rng, n, effect):
    return 2 * special.ndtr(-abs(rng.normal(effect * n**0.5)))


def test_simulation_answers_all_three():
    found = hk.power(z_study, n=30, effect=0.4, runs=1000)
    truth = hk.power("z", groups=1, n=30, effect=0.4).power
    assert found.power == approx(truth, abs=3 * found.monte_carlo_error)
    assert hk.power(z_study, effect=0.4, power=truth, runs=500).n == approx(30, abs=5)
    assert hk.power(z_study, n=30, power=truth, runs=500).effect == approx(0.4, abs=0.04)


def test_a_study_that_cannot_be_tested_finds_nothing():
    def sometimes_constant(rng, n, effect):
        return hk.t_test(effect + rng.normal(size=n) * rng.integers(2))

    assert hk.power(sometimes_constant, n=9, effect=50, runs=200).power == approx(0.5, abs=0.11)
    with pytest.raises(hk.HookeError, match="no variation"):
        hk.power(lambda rng, n, effect: hk.t_test(np.ones(n)), n=9, effect=1, runs=20)


def test_screening():
    result = hk.bayes(prevalence=0.01, sensitivity=0.9, specificity=0.95)
    assert (result.ppv, result.npv) == approx((900 / 5850, 94050 / 94150))


def test_bayes_matches_names_and_survives_underflow():
    result = hk.bayes({"fair": 0.9, "bent": 0.1}, {"bent": 0.729, "fair": 0.125})
    assert result["bent"] == approx(0.0729 / (0.0729 + 0.1125))
    assert hk.bayes(0.25, [0.6, 0.2]).posterior == approx([0.5, 0.5])
    many = [[1e-5] * 200 + [0.3], [1e-5] * 200 + [0.1]]
    assert hk.bayes([1, 1], many).posterior == approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hk.power(effect=0.5), "exactly two"),
        (lambda: hk.power(effect=0, power=0.8), "No sample size"),
        (lambda: hk.power(effect=0.5, power=0.8, alternative="less"), "the sign"),
        (lambda: hk.power(effect=1e-9, power=0.8), "larger effect"),
        (lambda: hk.power(effect=0.5, power=80), "between 0 and 1"),
        (lambda: hk.power(effect=0.5, n=9, p=0.2), "no meaning"),
        (lambda: hk.power("proportions", p=0.9, effect=0.2, n=50), "must lie between"),
        (lambda: hk.power("binomial", n=4, power=0.8), "Raise n"),
        (lambda: hk.power(lambda rng, n, effect: True, n=9, effect=1), "p-value"),
        (lambda: hk.bayes([0.5, 0.4], [1, 1]), "sums to 0.9"),
        (lambda: hk.bayes([0.5, 0.5], [0, 0]), "impossible"),
        (lambda: hk.bayes({"a": 0.5, "b": 0.5}, {"a": 1, "c": 1}), "both a prior"),
        (lambda: hk.bayes(prevalence=1, sensitivity=90, specificity=0.9), "95%"),
        (lambda: hk.bayes(prevalence=0.1), "Give prior"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(hk.HookeError, match=message):
        call()
