import datetime
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import e, i, shared, u

import hooke as hk

LINE = {"i": i, "u": u, "y": 1 + 0.5 * i + e}
GAPPY = np.array([np.nan, *u[1:-1], np.nan])


def classical(formula, data, **options):
    return hk.lm(formula, data, se="classical", **options)


def test_columns_in_very_different_units():
    fit = classical("y ~ a + b", {"a": 1e6 * (i + 1), "b": u / 100, "y": 1 + 0.2 * (i + 1) + u + e})
    assert_allclose(fit.coef, [0.90429530201, 1.8503355705e-7, 104.82102908], rtol=1e-10)
    assert fit.stats["rss"] == approx(0.4953892617, rel=1e-9)


def test_unix_time():
    fit = classical("y ~ t", {"t": 1_700_000_000 + 60 * i, "y": 2 + 0.5 * i + e})
    assert_allclose(fit.coef, [-14115149.497, 0.008303030303], rtol=1e-10)
    assert fit["t"].se == approx(0.0005061603966, rel=1e-9)
    seconds = classical("y ~ t", {"t": 1_700_000_000 + i, "y": 2 + 0.5 * i + e})
    assert seconds["t"].value == approx(0.49818181818, rel=1e-10)


def test_exact_collinearity_is_named_and_predictions_off_it_are_flagged():
    fit = classical("y ~ a + b + c", {"a": i, "b": u, "c": i + u, "y": 1 + i + 2 * u + e})
    assert_allclose(fit.coef[1:], [0.985033557, 2.048210291, np.nan], rtol=1e-9)
    assert np.isnan(fit.se[3]) and np.isnan(fit.cov[3]).all()
    assert "c is aliased and has no estimate: it is a linear combination of a, b" in str(fit)
    with pytest.warns(UserWarning, match="row.*2.*aliased c"):
        table = fit.predict_interval({"a": [3, 3], "b": [3, 3], "c": [6, 7]})
    assert (
        table["prediction"].is_nan().to_list() == table["extrapolated"].to_list() == [False, True]
    )
    with pytest.raises(hk.HookeError, match="c has no estimate"):
        fit.derive("a + c")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_unused_reference_level(library):
    labels = ["b"] * 5 + ["c"] * 5
    g = pd.Categorical(labels, list("abc"))
    if library == "polars":
        g = pl.Series(labels, dtype=pl.Enum(list("abc")))
    fit = classical("y ~ g", {"g": g, "y": 10 + 2 * (i > 4) + e})
    assert fit.terms == ["Intercept", "g[c]"]
    assert [*fit.coef, fit.se[1]] == approx([10, 2.02, 0.1743559577], rel=1e-9)


def test_a_level_whose_rows_are_all_incomplete_is_dropped():
    g = np.tile(["b", "c"], 3000).astype(object)
    y = np.random.default_rng(0).normal(size=6000)
    g[1234], y[1234] = "a", np.nan
    assert hk.lm("y ~ g", {"g": g, "y": y}).terms == ["Intercept", "g[c]"]


def test_three_meanings_of_weight():
    data = LINE | {"w": i + 1, "s": (i + 1) ** -0.5}
    precise, repeated, known = (
        classical("y ~ i", data, **option)
        for option in ({"weights": "w"}, {"freq": "w"}, {"sigma": "s"})
    )
    assert [fit["i"].value for fit in (precise, repeated, known)] == approx([0.5078787879] * 3)
    assert (precise["i"].se, precise.stats["df_residual"]) == (approx(0.03522979789), 8)
    assert (repeated["i"].se, repeated.stats["df_residual"]) == (approx(0.01368728185), 53)
    slope = known["i"]
    assert slope.se == approx(0.03522979789 / precise.stats["sigma"])
    assert slope.high - slope.value == approx(1.959963985 * slope.se)
    assert known.stats["chi2"] == approx(precise.stats["rss"])


def test_r2_without_an_intercept_is_labelled():
    fit = hk.lm("y ~ 0 + x", {"x": i + 1, "y": 100 + e})
    assert fit.stats["r2"] == approx(0.7856666497, rel=1e-9)
    assert "Uncentred R-squared" in str(fit)


def test_leverage_one_is_named():
    with pytest.raises(hk.HookeError, match="Row 10 has leverage 1"):
        hk.lm("y ~ i + I(i == 9)", LINE, se="hc3")
    robust = hk.lm("y ~ i + I(i == 9)", LINE, se="robust")
    assert "Row 10 has leverage 1" in str(robust)
    assert robust.se[2] > robust.stats["sigma"]  # the row's own noise is not taken to be zero


def test_models_are_compared_on_their_common_rows():
    data = {"i": i, "z": GAPPY, "y": LINE["y"] + 3 * (i == 9)}
    test = hk.anova(hk.lm("y ~ i", data), hk.lm("y ~ i + z", data))
    row = test.table().row(0, named=True)
    assert [row["df"], row["statistic"], row["p_value"]] == approx([1, 1.89991, 0.22657], rel=2e-5)
    assert "8 rows" in str(test)


@pytest.mark.parametrize(
    ("other", "data", "cause"),
    [
        ("y ~ i + I(i**2)", LINE, "not nested"),
        ("log(y) ~ u + i", LINE, "different responses"),
        ("y ~ u + i", LINE | {"y": LINE["y"][::-1]}, "different data"),
        ("y ~ I(2 * u)", LINE, "nothing to test"),
    ],
)
def test_invalid_comparisons_are_refused(other, data, cause):
    with pytest.raises(hk.HookeError, match=cause):
        hk.anova(hk.lm("y ~ u", LINE), hk.lm(other, data))


def test_powers():
    data = {"x": i, "y": 1 + i**2 + e}
    for formula in ("y ~ x + I(x^2)", "y ~ x + I(x**2)"):
        assert_allclose(
            hk.lm(formula, data).coef, [1.0909090909, -0.056363636364, 1.0060606061], 1e-10
        )
    with pytest.raises(hk.HookeError, match=r"I\(x\^2\)"):
        hk.lm("y ~ x + x**2", data)


DAYS = [datetime.date(2026, 3, 1) + datetime.timedelta(int(day)) for day in i]


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        np.array(DAYS, "datetime64[D]"),
        pl.Series(DAYS),
        pd.Series(pd.to_datetime(DAYS, utc=True)),
        list(map(str, DAYS)),
    ],
    ids=["objects", "numpy", "polars", "pandas", "text"],
)
def test_dates_are_days(dates):
    fit = hk.lm("y ~ day", {"day": dates, "y": 2 + 0.5 * i + e})
    assert fit["day"].value == approx(0.4981818182, rel=1e-9)
    assert "days" in str(fit)
    assert fit.predict({"day": ["2026-03-11"]}) == approx(4.26 + 5.5 * 0.4981818182)


def test_unseen_level():
    fit = hk.lm("y ~ g", {"g": list("aabbcc"), "y": [1, 2, 5, 6, 9, 10]})
    assert_allclose(fit.predict({"g": ["c", None, "a"]}), [9.5, np.nan, 1.5])
    with pytest.raises(hk.HookeError, match="g has the level 'z' in row 2"):
        fit.predict({"g": ["a", "z"]})


def test_center_with_missing_values():
    fit = hk.lm("y ~ center(z)", {"z": GAPPY, "y": 2 + 0.5 * i + e})
    assert_allclose(fit.coef, [4.2125, 0.2645390071], rtol=1e-9)
    assert (fit.stats["n"], fit.stats["n_dropped"]) == (8, 2)
    assert "2 dropped" in str(fit)


def test_type_1_keeps_the_written_order():
    table = hk.anova(hk.lm("y ~ i + g", LINE | {"g": list("aaaababbbb")})).table()
    assert table["term"].to_list() == ["i", "g", "Residuals"]
    assert [table["statistic"][1], table["p_value"][1]] == approx([1.08701, 0.3318], rel=1e-4)


def test_aic_counts_sigma():
    stats = hk.lm("y ~ i", LINE).stats
    assert [stats["aic"], stats["bic"]] == approx([6.389070338, 7.296825617], rel=1e-9)


def test_advertising():
    path = shared("textbook/Advertising.csv")
    fit = hk.lm("Sales ~ .", path)
    assert fit.terms == ["Intercept", "TV", "Radio", "Newspaper"]
    assert [fit["TV"].value, fit["TV"].se] == approx([0.045765, 0.001395], abs=5e-7)
    assert hk.lm("Sales ~ .", path, se="hc3")["TV"].se == approx(0.001957, abs=5e-7)
    table = fit.predict_interval({"TV": [100], "Radio": [20], "Newspaper": [30]})
    assert table.row(0) == approx((11.255, 7.920, 14.590, False), abs=5e-4)


def test_derive_is_the_delta_method():
    fit = classical("y ~ i * g", LINE | {"g": list("ababababab")})
    a, b = fit.coef[[1, 3]]
    gradient = np.array([0, -b / a**2, 0, 1 / a])
    ratio = fit.derive("`i:g[b]` / i")
    assert [ratio.value, ratio.se] == approx([b / a, np.sqrt(gradient @ fit.cov @ gradient)])
    assert fit.derive("g[b]").p_value == approx(fit["g[b]"].p_value)
    with pytest.raises(hk.HookeError, match="Did you mean 'Intercept'"):
        fit.derive("1 / intercept")


def test_extrapolation_is_marked_beyond_a_range_and_off_the_cloud():
    fit = hk.lm("y ~ i + near", LINE | {"near": i + u / 10})
    table = fit.predict_interval({"i": [4, 12, 1], "near": [4.4, 12.4, 8]})
    assert table["extrapolated"].to_list() == [False, True, True]


def test_scores_on_new_rows():
    fit = hk.lm("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 3, 5, 7]})
    scores = fit.score({"x": [0, 1, 2, None], "y": [2, 3, 2, 9]})
    assert scores == approx({"mse": 10 / 3, "rmse": (10 / 3) ** 0.5, "mae": 4 / 3, "r2": -14})


def test_tables_follow_the_input():
    plain = hk.lm("y ~ i + u", LINE)
    for frame, kind in (
        (pd.DataFrame, pd.DataFrame),
        (pl.DataFrame, pl.DataFrame),
        (pa.table, pl.DataFrame),
    ):
        fit = hk.lm("y ~ i + u", frame(LINE))
        assert_allclose(fit.coef, plain.coef)
        assert all(
            isinstance(t, kind) for t in (fit.table(), fit.rows(), fit.predict_interval(LINE))
        )


def test_a_fit_is_immutable():
    fit = hk.lm("y ~ i", LINE)
    with pytest.raises(FrozenInstanceError):
        fit.coef = np.zeros(2)
    with pytest.raises(ValueError, match="read-only"):
        fit.coef[0] = 0
    fit.stats["n"] = 0
    assert fit.stats["n"] == 10


@pytest.mark.parametrize("n", [100, 30_000, 1_200_000])
@pytest.mark.parametrize(
    "edit", [lambda y: y.__setitem__(7, 3.0), np.random.default_rng(0).shuffle]
)
def test_an_edit_of_the_data_is_noticed_or_harmless(n, edit):
    x, y = np.random.default_rng(n).normal(size=(2, n))
    original = y.copy()
    fit = hk.lm("y ~ x", {"x": x, "y": y})
    edit(y)
    if n < 100_000:
        assert_allclose(fit.rows()["observed"], original)
    else:
        with pytest.raises(hk.HookeError, match="changed"):
            fit.rows()


def test_constant_response_and_exact_fits_claim_nothing():
    flat = hk.lm("y ~ i", {"i": i, "y": np.full(10, 0.1)})
    assert np.isnan(flat.stats["r2"]) and "exact" in str(flat)
    assert np.isnan(flat["i"].p_value) or flat["i"].p_value > 0.05
    two = hk.lm("y ~ x", {"x": [1, 2], "y": [3, 5]})
    assert_allclose(two.coef, [1, 2])
    assert np.isnan(two.se).all() and "nothing is left" in str(two)


@pytest.mark.parametrize(
    ("formula", "changes", "options", "cause"),
    [
        ("y ~ u", {"u": [*u[:3], np.inf, *u[4:]]}, {}, "'u' cannot be infinite, but row 4"),
        ("y ~ log(i)", {}, {}, r"log\(i\) must be a finite number, but row 1"),
        ("y ~ sqrt(u - 2)", {}, {}, "row 2"),
        ("y ~ u", {"u": u * 1e200}, {}, "units"),
        ("y ~ u", {"u": u * 1e-200}, {}, "units"),
        ("y ~ u", {"u": [*u[:6], "oops", *u[7:]]}, {}, "'u'.* row 7 has 'oops'"),
        ("y ~ u", {"u": [None] * 10}, {}, "'u' is missing in 10 of 10"),
        ("y ~ u", {"u": u[:5]}, {}, "5 values"),
        ("y ~ u", {"y": list("ababababab")}, {}, "glm"),
        ("y ~ u", {"i": [], "u": [], "y": []}, {}, "no rows"),
        ("y ~ u", {"i": [1], "u": [1], "y": [1]}, {}, "only 1 complete"),
        ("y ~ u", {"w": u - 2}, {"weights": "w"}, "negative, but row 2"),
        ("y ~ u", {"w": u / 2}, {"freq": "w"}, "whole counts"),
        ("y ~ u", {}, {"sigma": "i"}, "above zero, but row 1"),
        ("y ~ u", {}, {"weights": u}, "name of a column"),
        ("y ~ u", {"w": u * 0}, {"weights": "w"}, "weight or a count of zero"),
        ("y ~ u", {"w": u * 0}, {"cluster": "w"}, "two clusters"),
        ("y ~ u", {}, {"se": "white"}, "'hc3'"),
        ("y ~ u", {}, {"level": 95}, "between 0 and 1"),
    ],
)
def test_bad_input_names_its_cause(formula, changes, options, cause):
    with pytest.raises(hk.HookeError, match=cause):
        hk.lm(formula, LINE | changes, **options)


def test_a_cluster_with_its_own_intercept_does_not_get_an_error_of_zero():
    team, y = np.arange(60) // 6, np.random.default_rng(0).normal(size=60)
    fit = hk.lm("y ~ 0 + factor(team)", {"team": team, "y": y}, cluster="team")
    within = y.reshape(10, 6).var(axis=1, ddof=1).mean()
    np.testing.assert_allclose(fit.se, np.sqrt(within / 6))
    assert "its own intercept" in " ".join(str(fit).split())


def test_a_slope_within_clusters_keeps_its_cluster_error():
    team, (x, y) = np.arange(60) // 6, np.random.default_rng(0).normal(size=(2, 60))
    fit = hk.lm("y ~ x + factor(team)", {"team": team, "x": x, "y": y}, cluster="team")
    x, y = (v.reshape(10, 6) - v.reshape(10, 6).mean(axis=1, keepdims=True) for v in (x, y))
    scores = np.sum(x * (y - fit["x"].value * x), axis=1) / np.sum(x * x)
    assert fit["x"].se == pytest.approx(np.sqrt(scores @ scores * 10 / 9 * 59 / 49))


@pytest.mark.parametrize("unit", [1e-110, 1e110])
def test_errors_whose_squares_are_out_of_range(unit):
    plain, scaled = (hk.lm("y ~ x", {"x": i / k, "y": (i + e) * k}) for k in (1.0, unit))
    assert scaled["x"].se / unit**2 == pytest.approx(plain["x"].se)
    assert scaled.derive("2 * x").se / unit**2 == pytest.approx(2 * plain["x"].se)


def test_derive_does_not_take_a_power_term_for_a_power_of_a_coefficient():
    fit = hk.lm("y ~ x + I(x^2)", {"x": i, "y": e})
    assert "I(x^2)" in fit and "z" not in fit
    with pytest.raises(hk.HookeError, match="backticks"):
        fit.derive("-x / (2 * I(x^2))")


@pytest.mark.parametrize("block_rows", [None, 50])
def test_coded_factors_give_the_robust_table_of_their_dummies(block_rows):
    rng = np.random.default_rng(0)
    (x, noise), (a, b) = rng.normal(size=(2, 900)), rng.integers(0, 30, (2, 900))
    data = {"x": x, "a": a, "b": b, "y": noise * np.exp(x)}
    dummies = {f"a{k}": 1.0 * (a == k) for k in range(1, 30)}
    dummies |= {f"b{k}": x * (b == k) for k in range(1, 30)}
    with hk.configure(block_rows=block_rows):
        coded = hk.lm("y ~ x + factor(a) + x:factor(b)", data, se="robust")
    plain = hk.lm("y ~ .", {"x": x, **dummies, "y": data["y"]}, se="robust")
    assert_allclose(coded.columns()["high"], plain.columns()["high"], rtol=1e-4)
    assert_allclose(coded.se, plain.se, rtol=1e-9)
