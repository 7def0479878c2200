"""Permutation tests."""

import math
from fractions import Fraction
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy import stats
from support import reference, u, w

import hooke as hk

R = reference("resampling")
D = {name: np.array(values) for name, values in R["data"].items()}
permute = hk.permutation_test


@pytest.mark.parametrize("offset", [0, -98, 1e6, 1.7e9])
@pytest.mark.parametrize("statistic", ["mean", "t", lambda a, b: a.mean() - b.mean()])
def test_ties_survive_an_offset(offset, statistic):
    x, y = (
        [float(Fraction(tenths, 10) + Fraction(offset)) for tenths in group]
        for group in ([981, 982, 983, 984], [983, 985, 986, 987])
    )
    result = permute(x, y, statistic=statistic, alternative="less")
    assert (result.p_value, result.exact, result.monte_carlo_error) == (3 / 70, True, 0)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_ties_are_those_of_exact_arithmetic(dtype):
    rng = np.random.default_rng(0)
    for _ in range(25):
        tenths = rng.integers(0, 8, 9) + 10 ** rng.integers(1, 5)
        x = (tenths / 10).astype(dtype)
        splits = [np.isin(np.arange(9), first) for first in combinations(range(9), 4)]
        for name, exact in [
            ("mean", lambda v: Fraction(int(v.sum()), len(v))),
            ("median", lambda v: np.median(v)),
            (
                "variance",
                lambda v: Fraction(int(len(v) * v @ v - v.sum() ** 2), len(v) * (len(v) - 1)),
            ),
        ]:
            null = [exact(tenths[s]) - exact(tenths[~s]) for s in splits]
            found = permute(x[:4], x[4:], statistic=name, alternative="greater").p_value
            assert found == np.mean([value >= null[0] for value in null]), (name, tenths)


def test_two_sides_double_the_smaller_tail():
    result = permute([9, 12, 40], [1, 2, 3, 4, 5, 6, 30])
    assert result.p_value == 18 / 120 and "doubles the smaller tail" in " ".join(result.notes)


def test_exact_tests_agree_with_coin():
    groups = permute(D["y"][:9], D["y"][9:20], alternative="less")
    pairs = permute(D["y"][:12], D["x"][:12], paired=True, alternative="greater")
    assert groups.p_value == pytest.approx(R["permutation"]["two_groups"], rel=1e-9)
    assert pairs.p_value == pytest.approx(R["permutation"]["pairs"], rel=1e-9)
    assert (len(groups.replicates), len(pairs.replicates)) == (math.comb(20, 9), 2**12)


@pytest.mark.parametrize(
    ("case", "arguments", "options"),
    [
        ("large", (D["y"][:15], D["y"][15:35]), {"alternative": "less"}),
        ("three_groups", ("y ~ g", D), {}),
        ("correlation", ("z ~ x", D), {"statistic": "correlation", "alternative": "less"}),
        ("term", ("y ~ x + z", D), {"term": "z", "alternative": "less"}),
    ],
)
def test_random_arrangements_agree_with_r(case, arguments, options):
    result, p = permute(*arguments, resamples=50_000, **options), R["permutation"][case]
    assert result.monte_carlo_error == pytest.approx((p * (1 - p) / 50_000) ** 0.5, rel=0.1)
    assert result.p_value == pytest.approx(p, abs=4 * result.monte_carlo_error)


def f_ratio(*groups):
    pooled = np.concatenate(groups)
    within = sum(len(group) * group.var() for group in groups)
    return (
        (len(pooled) * pooled.var() / within - 1) * (len(pooled) - len(groups)) / (len(groups) - 1)
    )


def welch(a, b):
    return (a.mean() - b.mean()) / np.sqrt(a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b))


@pytest.mark.parametrize(
    ("samples", "name", "options", "function", "kind"),
    [
        ((w[:4], 9 * u[:5]), "t", {}, welch, "independent"),
        ((w[:5], 9 * u[:3]), "sd", {}, lambda a, b: a.std(ddof=1) - b.std(ddof=1), "independent"),
        ((w[:2], 9 * u[:3], w[5:7]), "mean", {}, f_ratio, "independent"),
        ((w[:7], 9 * u[:7]), "median", {"paired": True}, lambda a, b: np.median(a - b), "samples"),
        ((u[:7] - 3.5,), "t", {}, lambda a: a.mean() / a.std(ddof=1) * 7**0.5, "samples"),
        (
            (w[:5], u[:5]),
            "correlation",
            {"association": True},
            lambda a, b: np.corrcoef(a, b)[0, 1],
            "pairings",
        ),
    ],
)
def test_named_statistics_equal_the_plain_loop_and_scipy(samples, name, options, function, kind):
    options = options | {"alternative": "greater"}
    for draws in ({"exact": False, "resamples": 40}, {}):
        fast, plain = (permute(*samples, statistic=s, **options, **draws) for s in (name, function))
        assert fast.replicates == pytest.approx(plain.replicates) and fast.p_value == plain.p_value
    if kind == "pairings":  # SciPy would shuffle both columns
        samples, function = samples[1:], lambda b, a=samples[0]: np.corrcoef(a, b)[0, 1]
    theirs = stats.permutation_test(
        samples, function, permutation_type=kind, vectorized=False, alternative="greater"
    )
    assert (fast.statistic, fast.p_value) == pytest.approx((theirs.statistic, theirs.pvalue))


@pytest.mark.parametrize("term", ["x", "g"])
def test_a_term_is_tested_as_freedman_and_lane_say(term):
    data = {"y": w[:6], "x": u[:6], "g": list("abcabc"), "p": np.arange(1.0, 7)}
    design = np.column_stack([np.ones(6), data["x"], np.tile(np.eye(3), (2, 1))[:, 1:]])
    design, y = design * data["p"][:, None] ** 0.5, w[:6] * data["p"] ** 0.5
    reduced = design[:, [0, 2, 3] if term == "x" else [0, 1]]

    def residuals(columns, responses):
        return responses - columns @ np.linalg.lstsq(columns, responses)[0]

    shuffled = np.array(list(permutations(residuals(reduced, y)))).T
    small, full = (np.sum(residuals(c, shuffled) ** 2, axis=0) for c in (reduced, design))
    f = (small - full) / (4 - reduced.shape[1]) / (full / 2)
    fit = hk.lm("y ~ x + g", data, weights="p", se="classical")
    result = permute(fit, term=term)
    assert result.replicates ** (2 if term == "x" else 1) == pytest.approx(f, rel=1e-6, abs=1e-9)
    if term == "x":
        assert result.statistic == pytest.approx(fit["x"].statistic)


def test_a_lone_predictor_is_tested_as_a_correlation_is_even_with_ties():
    data = {"y": 98 + u[:7] / 10, "x": [0.1, 0.2, 0.3, 0.3, 0.4, 0.5, 0.6]}
    assert (
        permute(hk.lm("y ~ x", data)).p_value
        == permute(u[:7], [1, 2, 3, 3, 4, 5, 6], statistic="correlation").p_value
    )


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ((w[:6], u[:5]), {}),
        ((D["y"][:25], D["x"]), {"resamples": 999, "level": 0.9}),
        ((w, u), {"paired": True}),
        ((w,), {"statistic": "t"}),
        ((w[:6], u[:5]), {"statistic": "t"}),
        ((w[:6], u[:5]), {"statistic": "median"}),
        (("y ~ x + z", D), {"term": "z", "resamples": 999}),
    ],
)
def test_the_interval_holds_the_shifts_that_are_not_rejected(arguments, options):
    estimate = permute(*arguments, **options).estimate
    step, alpha = 1e-6 * (estimate.high - estimate.low), round(1 - estimate.level, 9)
    for end, inward in ((estimate.low, step), (estimate.high, -step)):
        assert permute(*arguments, mu=end + inward, **options).p_value > alpha
        assert permute(*arguments, mu=end - inward, **options).p_value <= alpha


def test_an_interval_is_open_where_nothing_can_be_rejected():
    estimate = permute([1, 2, 4], [7, 8]).estimate
    assert (estimate.low, estimate.high) == (-np.inf, np.inf)
    one_sided = permute(w, u, alternative="greater").estimate
    assert (one_sided.low, one_sided.high) == (permute(w, u, level=0.9).estimate.low, np.inf)


def test_a_simulated_p_is_never_zero_and_follows_the_seed():
    x = np.arange(3_000.0)
    assert permute(x, x + 1e4, alternative="less", resamples=999).p_value == 1 / 1_000
    runs = []
    for threads, seed in [(1, 1), (3, 1), (3, 2)]:
        with hk.configure(threads=threads):
            runs.append(permute(x, x + 10, resamples=2_000, seed=seed).replicates)
    assert np.array_equal(runs[0], runs[1]) and not np.array_equal(runs[1], runs[2])


def test_frequencies_are_repeated_rows():
    data = D | {"f": 1 + np.arange(60) % 3}
    repeated = {name: np.repeat(values, data["f"]) for name, values in D.items()}
    for formula, term in [("y ~ g", None), ("y ~ x + g", "g")]:
        counted = permute(formula, data, freq="f", term=term, resamples=99).replicates
        assert counted == pytest.approx(
            permute(formula, repeated, term=term, resamples=99).replicates
        )


def test_false_positives_come_at_the_stated_rate():
    rng = np.random.default_rng(0)
    p = [
        permute(*np.split(rng.lognormal(size=50), [12]), resamples=199, seed=seed).p_value
        for seed in range(500)
    ]
    assert 0.025 < np.mean(np.array(p) <= 0.05) < 0.08


def test_unequal_spreads_are_pointed_out():
    result = permute(10 * D["x"][:8], D["x"][8:])
    assert [finding.name for finding in result.checks()] == ["unequal_variance"]
    assert not permute(D["x"][:20], D["x"][20:]).checks()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((D["x"], D["y"]), {"exact": True}, "limit for exact=True"),
        ((w, u), {"resamples": 10**10}, "limit is 10,000,000"),
        ((w, u[:5]), {"paired": True}, "must pair up"),
        ((w, []), {}, "no values"),
        ((w, u), {"statistic": "mode"}, "no statistic"),
        ((w, u), {"statistic": lambda a, b: a}, "one number"),
        ((w, u, "median"), {}, "statistic="),
        ((w, np.ones(10)), {"statistic": "correlation"}, "constant"),
        ((w, u, w), {"alternative": "less"}, "large F"),
        (("y ~ x", D), {}, 'statistic="correlation"'),
        (("y ~ x + z", D), {"term": "k"}, "no term 'k'"),
        (("y ~ x + I(2 * x)", D), {"term": "x"}, "aliased"),
    ],
)
def test_bad_input_is_refused(arguments, options, message):
    with pytest.raises(hk.HookeError, match=message):
        permute(*arguments, **options)


def test_fits_whose_residuals_cannot_be_shuffled_are_refused():
    for fit in (hk.lm("y ~ x", D, cluster="k"), hk.glm("c ~ x", D, family="poisson")):
        with pytest.raises(hk.HookeError, match="bootstrap"):
            permute(fit)


def test_a_table_may_be_named_and_a_term_spelt_otherwise():
    rng = np.random.default_rng(0)
    data = dict(zip("xyz", rng.normal(size=(3, 30)), strict=True))
    plain = hk.permutation_test("y ~ x * z", data, term="x:z")
    assert hk.permutation_test("y ~ x * z", data=data, term="z : x").p_value == plain.p_value


def test_refuses_what_it_would_get_wrong():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    with pytest.raises(hk.HookeError, match="too small to square"):
        hk.permutation_test(x * 1e-200, y * 1e-200, statistic="t")
    with pytest.raises(hk.HookeError, match="too small to square"):
        hk.bootstrap(x * 1e-200, "sd")
    with pytest.raises(hk.HookeError, match="one array for each sample"):
        hk.permutation_test(x, y, statistic=np.median)


@pytest.mark.parametrize("outlier", [1e5, 1e12])
@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("statistic", ["median", "trimmed_mean"])
def test_an_outliers_size_leaves_a_resistant_interval_alone(statistic, paired, outlier):
    a, b = np.random.default_rng(0).normal([[0], [1]], size=(2, 31))
    options = {"statistic": statistic, "paired": paired, "resamples": 999}
    mild, wild = (
        hk.permutation_test(np.append(a[1:], last), b, **options).estimate for last in (20, outlier)
    )
    assert (wild.low, wild.high) == pytest.approx((mild.low, mild.high), abs=1e-3)
