"""The bootstrap of named statistics and of functions."""

import copy
import json
import pickle
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats
from support import e, i, reference, run_command, u, w

import hooke as hk

R = reference("resampling")
D = {name: np.array(values) for name, values in R["data"].items()}


def names(result):
    return [finding.name for finding in result.checks()]


@pytest.mark.parametrize(
    ("case", "data", "statistic", "options"),
    [
        ("mean", w, "mean", {}),
        ("sd", D["z"], "sd", {}),
        ("trimmed_mean", D["z"], "trimmed_mean", {}),
        ("correlation", (D["x"], D["y"]), "correlation", {}),
        ("ratio", (D["z"][:15], D["z"][15:35]), "mean", {"effect": "ratio"}),
    ],
)
def test_agrees_with_r(case, data, statistic, options):
    expected = R["bootstrap"][case]
    result = hk.bootstrap(data, statistic, resamples=100_000, **options)
    assert result.estimate.value == pytest.approx(expected["estimate"], rel=1e-10)
    assert result.estimate.se == pytest.approx(expected["se"], rel=0.012)
    for kind, ends in expected["intervals"].items():
        row = result.table(interval=kind).row(0, named=True)
        assert [row["low"], row["high"]] == pytest.approx(ends, abs=0.025 * np.ptp(ends)), kind


def test_bca_is_scipys_on_the_same_replicates():
    x, y = D["z"][:25], D["y"][25:]
    ours = hk.bootstrap((x, y), "sd", resamples=50_000)
    theirs = stats.bootstrap(
        (x, y),
        lambda a, b, axis: a.std(axis, ddof=1) - b.std(axis, ddof=1),
        n_resamples=0,
        bootstrap_result=type("Earlier", (), {"bootstrap_distribution": ours.replicates}),
    )
    # The two interpolate between neighbouring replicates differently.
    assert (ours.estimate.low, ours.estimate.high) == pytest.approx(
        theirs.confidence_interval, abs=5e-4
    )


def test_replicates_follow_the_exact_bootstrap_distribution():
    x = np.array([1.0, 2, 4, 8, 16])
    values, ways = np.unique_counts(np.median(list(product(x, repeat=5)), axis=1))
    found = np.unique_counts(hk.bootstrap(x, "median", resamples=31_250).replicates)
    assert np.array_equal(found.values, values)
    assert stats.chisquare(found.counts, 10 * ways).pvalue > 1e-3


def test_degenerate_bca_falls_back_and_says_so():
    result = hk.bootstrap([1, 2, 3, 3, 3, 3, 4, 5, 9], "median")
    assert (result.estimate.low, result.estimate.high) == (2, 5)
    assert "BCa interval is undefined" in str(result)
    assert result.table()["interval"].to_list() == ["percentile"]
    constant = hk.bootstrap([0.1] * 30)
    assert (constant.estimate.low, constant.estimate.high, constant.estimate.se) == (0.1, 0.1, 0)
    assert "tied_replicates" in names(constant)


@pytest.mark.parametrize("table", [dict, pl.DataFrame, pd.DataFrame, pa.table])
def test_rows_stay_together(table):
    data = table({"x": i, "y": 2 + 0.5 * i + e})
    named = hk.bootstrap(data, "correlation")
    own = hk.bootstrap(data, lambda d: np.corrcoef(d["x"], d["y"])[0, 1], resamples=99)
    assert own.replicates == pytest.approx(named.replicates[:99])
    # SciPy's BCa interval, with paired=True and 100,000 resamples.
    assert (named.estimate.low, named.estimate.high) == pytest.approx((0.9595, 0.9946), abs=0.003)
    assert isinstance(own.table(), pd.DataFrame if table is pd.DataFrame else pl.DataFrame)


@pytest.mark.parametrize(
    "plan", [{}, {"strata": np.arange(60) % 3}, {"cluster": D["k"][::-1] % 11}, {"block": 7}]
)
@pytest.mark.parametrize(
    ("name", "options", "function"),
    [
        ("mean", {}, np.mean),
        ("median", {}, np.median),
        ("quantile", {"q": 0.83}, lambda x: np.quantile(x, 0.83)),
        ("quantile", {"q": 1}, np.max),
        ("variance", {}, lambda x: x.var(ddof=1)),
        (
            "trimmed_mean",
            {"trim": 0.17},
            lambda x: np.sort(x)[(k := int(0.17 * len(x))) : -k].mean(),
        ),
    ],
)
def test_named_statistics_equal_the_plain_loop(name, options, function, plan):
    fast = hk.bootstrap(D["y"], name, resamples=60, **options, **plan)
    plain = hk.bootstrap(D["y"], function, resamples=60, **plan)
    assert fast.replicates == pytest.approx(plain.replicates, rel=1e-12)
    assert (fast.estimate.low, fast.estimate.high) == pytest.approx(
        (plain.estimate.low, plain.estimate.high), rel=1e-9
    )


def test_two_samples_come_in_any_form():
    x, y = D["y"][:15], D["y"][15:35]
    table = {"y": D["y"][:35], "g": D["g"][:35]}
    results = [
        hk.bootstrap((x, y), "median", resamples=50),
        hk.bootstrap({"a": x, "b": y}, "median", resamples=50),
        hk.bootstrap(table, "median", column="y ~ g", resamples=50),
        hk.bootstrap((x, y), lambda a, b: np.median(a) - np.median(b), resamples=50),
    ]
    for result in results[1:]:
        assert result.replicates == pytest.approx(results[0].replicates)
    means = hk.bootstrap((x, y), lambda a, b: a.mean() / b.mean(), resamples=50).replicates
    assert hk.bootstrap((x, y), effect="ratio", resamples=50).replicates == pytest.approx(means)
    assert hk.bootstrap(D, column="y ~ g", resamples=50).terms == ["a", "b", "c"]
    paired = hk.bootstrap((w, u), paired=True, interval="studentized").estimate
    gaps = hk.bootstrap(w - u, interval="studentized").estimate
    assert (paired.low, paired.high) == pytest.approx((gaps.low, gaps.high))


def test_schemes_keep_what_they_promise():
    rows = np.arange(60)
    within = hk.bootstrap(rows, lambda r: r % 3, strata=rows % 3, resamples=20, interval="normal")
    assert (within.replicates == rows % 3).all()
    runs = hk.bootstrap(rows, lambda r: np.diff(r.reshape(-1, 5)) % 60, block=5, interval="normal")
    assert (runs.replicates == 1).all()
    whole = hk.bootstrap(rows, lambda r: np.ptp(np.bincount(r % 4)), cluster=rows // 4)
    assert not whole.replicates.any()


def test_studentized_by_an_inner_bootstrap_matches_the_formula():
    inner = hk.bootstrap(D["z"], "trimmed_mean", trim=0, resamples=500, interval="studentized")
    formula = hk.bootstrap(D["z"], "mean", resamples=500, interval="studentized").estimate
    ends = inner.estimate.low, inner.estimate.high
    assert ends == pytest.approx((formula.low, formula.high), abs=0.25 * formula.se)


def test_units_and_origin_do_not_matter():
    for name in ("mean", "sd", "median"):
        plain, shifted = (hk.bootstrap(w + c, name, resamples=999).estimate for c in (0, 1.7e9))
        assert shifted.high - shifted.low == pytest.approx(plain.high - plain.low, rel=1e-6)
        tiny = hk.bootstrap(w * 1e-100, name, resamples=999).estimate
        assert tiny.high == pytest.approx(plain.high * 1e-100, rel=1e-9, abs=0)


def test_seed_settles_the_answer_at_any_thread_count():
    x = np.random.default_rng(0).normal(size=5_000)
    runs = []
    for threads, seed in [(1, 3), (4, 3), (4, 4)]:
        with hk.configure(threads=threads):
            runs.append(hk.bootstrap(x, resamples=2_000, seed=seed).replicates)
    assert np.array_equal(runs[0], runs[1]) and not np.isin(runs[2], runs[1]).any()


def test_memory_and_calls_do_not_grow_with_the_rows():
    x, calls = np.random.default_rng(0).normal(size=20_000), []
    hk.bootstrap(x, lambda values: calls.append(1) or values.mean(), resamples=50)
    assert len(calls) == 1 + 50 + 200
    hk.bootstrap(w)
    tracemalloc.start()
    with hk.configure(threads=2):
        hk.bootstrap(x, resamples=5_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25e6  # a quarter of a byte for each draw


def test_grouped_jackknife_keeps_the_acceleration_of_sorted_rows():
    x = np.sort(np.random.default_rng(1).lognormal(size=2_000))
    for plan in ({}, {"strata": np.arange(2_000) % 4}):
        values, weights = hk.bootstrap(x, resamples=10, **plan).experiment.influence()
        found = weights @ values**3 / (6 * (weights @ values**2) ** 1.5)
        assert found[0] == pytest.approx(stats.skew(x) / (6 * 2_000**0.5), abs=0.006)


def test_failures_and_missing_values_are_counted():
    def fragile(x):
        return {"mean": x.mean(), "inverse": 1 / int(x.max() == 110)}

    result = hk.bootstrap([*w, None, np.nan], fragile)
    assert result.stats["n_failed"] == np.isnan(result.replicates[:, 0]).sum()
    assert result.stats["n_failed"] / 2_000 == pytest.approx(0.9**10, abs=0.035)
    assert "ZeroDivisionError" in str(result) and "Dropped 2 rows" in str(result)
    constant = hk.bootstrap(([0.1, 0.2, 0.3], [1, 3, 2]), "correlation")
    assert constant.stats["n_failed"] / 9_999 == pytest.approx(1 / 9, abs=0.01)


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_function_gets_the_kind_of_series_that_was_given(series):
    found = hk.bootstrap(series([*w, None]), lambda values: values.median(), resamples=20)
    assert np.array_equal(found.replicates, hk.bootstrap(w, "median", resamples=20).replicates)


def test_results_can_go_to_another_process():
    for result in (hk.bootstrap(w), hk.permutation_test(w, u)):
        pickle.dumps(result)
        assert str(copy.deepcopy(result)) == str(result)


def test_an_interrupt_stops_the_work():
    calls = []

    def interrupted(x):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return 0.0

    with pytest.raises(KeyboardInterrupt):
        hk.bootstrap(w, interrupted)
    assert len(calls) == 5


def test_progress_is_shown_when_asked_for(capsys):
    hk.bootstrap(w, progress=True)
    assert "Bootstrap" in capsys.readouterr().err
    hk.bootstrap(w)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("statistic", "options"),
    [
        ("mean", {"column": "y", "cluster": "k"}),
        ("sd", {"column": "y ~ g", "freq": "c"}),
        ("correlation", {"column": "y ~ x"}),
    ],
)
def test_a_streamed_file_gets_poisson_weights(tmp_path, statistic, options):
    pl.DataFrame(D).write_csv(tmp_path / "d.csv")
    held = hk.bootstrap(D, statistic, scheme="poisson", **options)
    with hk.configure(memory_mb=0, block_rows=17):
        streamed = hk.bootstrap(tmp_path / "d.csv", statistic, resamples=300, **options)
    assert "Poisson weights" in str(streamed)
    assert streamed.replicates == pytest.approx(held.replicates[:300], rel=1e-10, nan_ok=True)
    rows = hk.bootstrap(D, statistic, **options).table()
    assert held.estimates == pytest.approx(rows["estimate"].to_numpy())
    for column in ("std_error", "low", "high"):
        assert ((held.table()[column] - rows[column]).abs() < 0.3 * rows["std_error"]).all()


def test_intervals_cover():
    rng = np.random.default_rng(0)
    samples = rng.exponential(size=(300, 60))
    found = [hk.bootstrap(x, resamples=499, seed=seed).estimate for seed, x in enumerate(samples)]
    assert 0.90 < np.mean([one.low < 1 < one.high for one in found]) < 0.98


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((w,), {"resamples": 10**12}, "limit is 10,000,000"),
        ((w,), {"resamples": 0}, "resamples must"),
        ((w,), {"interval": "bac"}, "interval cannot"),
        ((w,), {"level": 95}, "between 0 and 1"),
        ((w, "medain"), {}, "Did you mean 'median'"),
        ((w, "quantile"), {}, "needs q"),
        ((w, "mean"), {"trim": 0.2}, "belongs to"),
        ((w,), {"scheme": "wild"}, "needs a fit"),
        ((w,), {"scheme": "clusters"}, "needs cluster="),
        ((w,), {"strata": [1, 2]}, "2 labels"),
        ((w,), {"strata": i}, "one row in each stratum"),
        ((w,), {"cluster": [1] * 10}, "only one cluster"),
        ((w,), {"block": 9}, "too long"),
        ((w,), {"effect": "ratio"}, "two samples"),
        (([1.0],), {}, "only 1 value"),
        (([],), {}, "no values"),
        (([1, np.inf, 2],), {}, "row 2"),
        ((D,), {"column": "y", "cluster": "k", "strata": "c"}, "several strata"),
        ((pl.DataFrame(D),), {}, "column="),
        (((w, u), lambda a, b: 0), {}, "paired=True or paired=False"),
        ((w, lambda x: "text"), {}, "must return"),
        (((w, np.ones(10)), "correlation"), {}, "constant"),
    ],
)
def test_bad_input_is_refused(arguments, options, message):
    with pytest.raises(hk.HookeError, match=message):
        hk.bootstrap(*arguments, **options)


def test_commands(tmp_path):
    pl.DataFrame(D).write_csv(file := tmp_path / "d.csv")
    done = run_command("bootstrap", file, "y", "--statistic", "median", "--seed", 2, "--json")
    assert (
        json.loads(done.stdout)["table"]
        == hk.bootstrap(D["y"], "median", seed=2).table().to_dicts()
    )
    done = run_command("lm", file, "y ~ x", "--bootstrap", 99, "--scheme", "wild", "--json")
    expected = hk.bootstrap(hk.lm("y ~ x", D), resamples=99, scheme="wild")["x"]
    assert json.loads(done.stdout)["bootstrap"]["table"][1]["low"] == pytest.approx(expected.low)
