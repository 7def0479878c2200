"""Named and SciPy distributions, against R, exact arithmetic and theory."""

import math

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import reference, shared, w

import hooke as hk
from hooke.data.inputs import as_source

R = reference("likelihood")
DATA = {name: np.array(values, dtype=float) for name, values in R["data"].items()}
NAMED = [name for name in R["plain"] if name not in ("logistic", "cauchy")]


def fit_of(name, data=DATA, **options):
    trials = 12 if name == "binomial" else None
    return hk.mle(name, R["plain"][name]["column"], data=data, trials=trials, **options)


def numbers(fit):
    return np.array([fit.columns()[key] for key in ("estimate", "std_error", "low", "high")])


@pytest.mark.parametrize("name", R["plain"])
def test_estimates_errors_and_profile_agree_with_r(name):
    fit, expected = fit_of(name), R["plain"][name]
    assert_allclose(fit.coef, expected["coef"], rtol=1e-8)
    assert_allclose(fit.se, expected["se"], rtol=1e-6)
    assert_allclose(fit.stats["loglik"], expected["loglik"], rtol=1e-12)
    assert_allclose(numbers(fit)[2:, 0], expected["first_interval"], rtol=1e-8)


@pytest.mark.parametrize("name", R["censored"])
def test_censored_values_agree_with_r(name):
    fit, expected = fit_of(name, censored="censored"), R["censored"][name]
    assert_allclose(fit.coef, expected["coef"], rtol=1e-7)
    assert_allclose(fit.se, expected["se"], rtol=1e-6)
    assert_allclose(fit.stats["loglik"], expected["loglik"], rtol=1e-12)
    assert fit.stats["n_censored"] == DATA["censored"].sum()


def test_survreg_and_glm_nb():
    fit = hk.mle("weibull", DATA["positive"], censored=DATA["censored"] == 1)
    assert_allclose([*fit.coef, fit.stats["loglik"]], R["survreg"], rtol=1e-9)
    fit = fit_of("negative_binomial")
    assert_allclose([fit.coef[1], fit.stats["loglik"]], R["glm_nb"], rtol=1e-7)


def test_gamma_has_no_free_location_and_says_when_one_is_unbounded():
    assert_allclose(hk.mle("gamma", w).coef, [2.436970398, 16.742099135], rtol=1e-9)
    assert_allclose(hk.mle(stats.gamma, w).coef, [2.436970398, 16.742099135], rtol=1e-8)
    for model in ("gamma", "weibull", stats.gamma):
        with pytest.raises(hk.HookeError, match="unbounded"):
            hk.mle(model, w, location=True)


def test_a_free_location_finds_the_local_maximum():
    x = 50 + np.random.default_rng(0).gamma(4, 2, 400)
    fit = hk.mle("gamma", x, location=True)
    shape, location, scale = stats.gamma.fit(x, 4, loc=50, scale=2)
    assert_allclose(fit.coef, [shape, scale, location], rtol=1e-3)
    assert fit.stats["loglik"] >= stats.gamma.logpdf(x, shape, location, scale).sum()
    assert "local maximum" in str(fit)


def test_normal_estimates_whatever_is_not_fixed():
    assert_allclose(hk.mle("normal", w).coef, [40.8, w.std()], rtol=1e-15)
    fit = hk.mle("normal", w, fixed={"mean": 30})
    assert fit.terms == ["sd"]
    assert_allclose(fit.coef, np.sqrt(np.mean((w - 30) ** 2)), rtol=1e-12)


def test_salaries():
    fit = hk.mle("gamma", "Salary", data=shared("textbook/Hitters.csv"))
    shape = fit["shape"]
    assert (round(shape.value, 6), round(shape.se, 6)) == (1.547037, 0.123099)
    assert (round(shape.low, 4), round(shape.high, 4)) == (1.3190, 1.8020)
    assert round(fit["scale"].value, 3) == 346.421
    assert (fit.stats["n"], fit.stats["n_dropped"]) == (263, 59)


def test_gamma_keeps_its_digits_when_values_are_alike():
    x = 1e6 + w
    with mpmath.workdps(50):
        gap = mpmath.log(mpmath.fsum(x) / 10) - mpmath.fsum(map(mpmath.log, x)) / 10
        shape = mpmath.findroot(lambda k: mpmath.log(k) - mpmath.digamma(k) - gap, 0.5 / gap)
    assert_allclose(hk.mle("gamma", x).coef[0], float(shape), rtol=1e-10)


@pytest.mark.parametrize("shape", [0.05, 1.5, 80])
def test_gamma_on_whole_blocks(shape):
    x = np.random.default_rng(0).gamma(shape, 3, 4096)
    with hk.configure(block_rows=1024):
        assert_allclose(hk.mle("gamma", x).coef, stats.gamma.fit(x, floc=0)[::2], rtol=1e-10)


def test_ends_of_the_support_get_exact_intervals():
    upper = hk.mle("uniform", w, fixed={"lower": 0})["upper"]
    assert_allclose([upper.value, upper.low, upper.high], [110, 110, 110 / 0.05**0.1], rtol=1e-8)
    assert math.isnan(upper.se)
    reach = 98 * (0.1 ** (-1 / 9) - 1)
    table = hk.mle("uniform", w).columns(0.9, "wald")
    assert_allclose(
        [table["low"], table["high"]], [[12 - reach, 110], [12, 110 + reach]], rtol=1e-8
    )
    # n (n - 1) (min - location) / Σ(x - min) follows F on 2 and 2n - 2 degrees of freedom.
    location = hk.mle("exponential", w, location=True)["location"]
    assert_allclose(location.low, 12 - stats.f.ppf(0.95, 2, 18) * (w - 12).sum() / 90, rtol=1e-7)


def test_estimates_on_the_edge_of_their_range():
    p = hk.mle("bernoulli", [False] * 8)["p"]
    assert (p.value, p.low) == (0, 0)
    assert_allclose(p.high, 1 - math.exp(-stats.chi2.ppf(0.95, 1) / 16), rtol=1e-8)
    assert hk.mle("bernoulli", [True] * 8).coef[0] == 1
    even = np.arange(20.0)
    assert_allclose(hk.mle("t", even).coef, [9.5, even.std(), np.inf], rtol=1e-8)
    size = (fit := hk.mle("negative_binomial", [3, 4, 5, 4, 3, 4]))["size"]
    assert size.value == size.high == math.inf
    assert_allclose(fit.stats["loglik"] - fit.profile("size", size.low), 1.9207294, rtol=1e-6)


@pytest.mark.parametrize("name", ["normal", "lognormal", "gamma", "weibull", "t", "logistic"])
@pytest.mark.parametrize("unit", [1e-30, 1e25])
def test_units_do_not_matter(name, unit):
    x = DATA[R["plain"][name]["column"]]
    plain, scaled = hk.mle(name, x), hk.mle(name, x * unit)
    assert_allclose(scaled.quantile([0.1, 0.9]), plain.quantile([0.1, 0.9]) * unit, rtol=1e-8)
    assert_allclose(scaled.stats["loglik"] + len(x) * math.log(unit), plain.stats["loglik"])


@pytest.mark.parametrize("name", ["normal", "t", "cauchy"])
def test_origin_does_not_matter(name):
    x = np.round(DATA["heavy"] * 64) / 64
    plain, moved = numbers(hk.mle(name, x)), numbers(hk.mle(name, x + 1.7e9))
    moved[[0, 2, 3], 0] -= 1.7e9
    assert_allclose(moved, plain, rtol=1e-6)


@pytest.mark.parametrize("name", NAMED)
def test_frequencies_blocks_and_refits_give_the_same_fit(name):
    counts = np.random.default_rng(1).integers(0, 4, 40)
    repeated = fit_of(name, {key: np.repeat(values, counts) for key, values in DATA.items()})
    plain = fit_of(name)
    with hk.configure(block_rows=7):
        counted = fit_of(name, DATA | {"f": counts}, freq="f")
    redone = plain.recipe.fit(as_source(DATA).recounted(counts), like=plain)
    for fit in (counted, redone):
        assert_allclose([fit.coef, fit.se], [repeated.coef, repeated.se], rtol=1e-6)
        assert_allclose(fit.stats["bic"], repeated.stats["bic"], rtol=1e-12)


def test_a_replaced_response_is_what_is_fitted():
    fit = hk.mle("weibull", w)
    redone = fit.recipe.fit(fit.data.source.with_response(2 * w), like=fit)
    assert_allclose(redone.coef, fit.coef * [1, 2], rtol=1e-9)


def test_a_streamed_file_gives_the_same_fit(tmp_path):
    path = tmp_path / "lamps.csv"
    rows = zip(DATA["positive"], DATA["censored"], strict=True)
    path.write_text("hours,failed\n" + "".join(f"{x},{1 - c:.0f}\n" for x, c in rows) + ",1\n")
    with hk.configure(memory_mb=0, block_rows=16):
        fit = hk.mle("weibull", "hours", data=path, censored="failed == 0")
    assert_allclose(fit.coef, R["survreg"][:2], rtol=1e-9)
    assert fit.stats["n_dropped"] == 1


def test_each_row_may_have_its_own_trials():
    fit = hk.mle("binomial", [1, 4, 9], trials=[10, 10, 20])
    assert_allclose([fit.coef[0], fit.se[0]], [0.35, math.sqrt(0.35 * 0.65 / 40)], rtol=1e-7)


def test_an_interval_that_meets_a_spike_runs_to_the_bound():
    assert hk.mle("t", [0.3, 1.1, 0.9, 2.2])["df"].low == 0


def test_a_kink_is_still_a_maximum():
    x = DATA["heavy"][:39]
    fit = hk.mle(stats.laplace, x)
    assert_allclose(fit.coef, [np.median(x), np.abs(x - np.median(x)).mean()], rtol=1e-6)
    assert not fit.smooth


@pytest.mark.parametrize(
    "truth",
    [stats.genextreme(-0.2, 5e3, 900), stats.gengamma(4, -3), stats.skewnorm(4), stats.zipf(2.5)],
)
def test_scipy_distributions_reach_at_least_the_truth(truth):
    x = truth.rvs(200, random_state=1)
    fit = hk.mle(truth.dist, x)
    at_truth = (truth.logpmf if fit.is_discrete else truth.logpdf)(x).sum()
    assert 0 < fit.stats["loglik"] - at_truth < 8
    assert_allclose(np.log(fit.density(x)).sum(), fit.stats["loglik"])


def test_robust_errors_are_the_sandwich():
    x = DATA["count"]
    assert_allclose(hk.mle("poisson", x, se="robust").se, x.std() / math.sqrt(40), rtol=1e-7)
    sums = (x - x.mean()).reshape(10, 4).sum(axis=1)
    clustered = hk.mle("poisson", x, cluster=np.repeat(np.arange(10), 4))
    assert_allclose(clustered.se, math.sqrt(sums @ sums * 10 / 9) / 40, rtol=1e-7)


@pytest.mark.parametrize(
    ("model", "x", "options", "words"),
    [
        ("gama", w, {}, "Did you mean 'gamma'"),
        ("gamma", [1, 0, 2], {}, "above zero, but row 2"),
        ("poisson", [1, 2.5], {}, "whole number.* row 2"),
        ("geometric", [0, 1], {}, "add 1"),
        ("normal", [3, 3, 3], {}, "only the value 3"),
        ("normal", [3, 3], {"fixed": {"mean": 3}}, "unbounded.* sd nears 0"),
        ("exponential", [0, 0], {}, "unbounded.* rate nears inf"),
        ("negative_binomial", [0, 0], {}, "only the value 0"),
        ("t", [5, 5, 5, 5, 5, 5, 1, 9], {}, "unbounded.* scale nears 0"),
        ("normal", [], {}, "no rows"),
        ("normal", [np.nan, np.nan], {}, "No row is complete"),
        ("normal", [1, np.inf], {}, "infinite"),
        ("normal", ["a", "b"], {}, "labels"),
        ("normal", "x", {}, "needs its table"),
        ("binomial", [1, 2], {}, "needs trials"),
        ("binomial", [1, 7], {"trials": 5}, "more than its 5 trials"),
        ("gamma", w, {"fixed": {"shap": 1}}, "Did you mean 'shape'"),
        ("gamma", w, {"start": {"shape": -1}}, "must lie between"),
        ("uniform", w, {"fixed": {"lower": 20}}, "impossible with lower = 20"),
        ("weibull", w, {"censored": w > 0}, "Every value is censored"),
        ("weibull", w, {"censored": w}, "must be 1"),
        (stats.norm(0, 1), w, {}, "without parameters"),
        (["poisson", "gamma"], w, {}, "List one kind"),
    ],
)
def test_bad_input_names_its_cause(model, x, options, words):
    with pytest.raises(hk.HookeError, match=words):
        hk.mle(model, x, **options)


@pytest.mark.parametrize(("name", "fixed"), [("cauchy", {}), ("t", {"df": 1})])
def test_the_highest_of_a_locations_peaks(name, fixed):
    x, grid = np.array([0, 0.1, 0.2, 50, 70, 90, 110]), np.linspace(-5, 115, 120_001)
    best = grid[np.log1p((x[:, None] - grid) ** 2).sum(axis=0).argmin()]
    assert hk.mle(name, x, fixed={"scale": 1} | fixed).coef[0] == pytest.approx(best, abs=1e-3)
