"""The bootstrap of fits."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from support import reference, w

import hooke as hk
from hooke.resampling.bootstrap import of_fit

R = reference("resampling")
D = {name: np.array(values) for name, values in R["data"].items()}
D |= {"b": 1.0 * (D["c"] > 1), "f": 1 + np.arange(60) % 3, "p": 0.5 + D["z"], "fails": 9 - D["c"]}
GAPPY = D | {"x": np.where(np.arange(60) % 13 == 2, np.nan, D["x"])}
REPEATED = {name: np.repeat(values, D["f"]) for name, values in D.items()}
COUNTING = [{}, {"strata": "g"}, {"cluster": "k"}, {"block": 4}, {"scheme": "poisson"}]
RESPONDING = [{"scheme": scheme} for scheme in ("residual", "wild", "parametric")]


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("lm", {}),
        ("lm_strata", {"strata": "g"}),
        ("lm_clusters", {"cluster": D["k"]}),
        ("lm_blocks", {"block": 5}),
        ("lm_residual", {"scheme": "residual"}),
        ("poisson", {}),
    ],
)
def test_agrees_with_r(case, options):
    poisson, expected = case == "poisson", R["bootstrap"][case]
    fit = hk.glm("c ~ x + z", D, family="poisson") if poisson else hk.lm("y ~ x + z", D)
    result = hk.bootstrap(fit, resamples=30_000, **options)
    assert result["x" if poisson else "z"].se == pytest.approx(expected["se"], rel=0.02)
    for kind, ends in expected["intervals"].items():
        row = result.table(interval=kind).row(1 if poisson else 2, named=True)
        assert [row["low"], row["high"]] == pytest.approx(ends, abs=0.025 * np.ptp(ends)), kind


def test_derive_works_on_the_replicates():
    result = hk.bootstrap(hk.lm("y ~ x + z", D), resamples=40_000)
    for kind in ("bca", "percentile", "basic"):  # a ratio has no variance for a normal interval
        ends = R["bootstrap"]["lm_ratio"]["intervals"][kind]
        ratio = result.derive("Intercept / x", interval=kind)
        assert [ratio.low, ratio.high] == pytest.approx(ends, abs=0.025 * np.ptp(ends)), kind
    assert result.derive("-z").low == pytest.approx(-result["z"].high)


def test_schemes_have_the_variance_of_theory():
    def errors(fit, scheme):
        return hk.bootstrap(fit, scheme=scheme, resamples=5_000).table()["std_error"].to_numpy()

    for options, scheme in [
        ({"se": "hc2"}, "wild"),
        ({"se": "hc0", "cluster": "k"}, "wild"),
        ({"se": "classical"}, "parametric"),
    ]:
        fit = hk.lm("y ~ x + z", D, weights="p", **options)
        assert errors(fit, scheme) == pytest.approx(fit.se, rel=0.035)
    rate = hk.bootstrap(hk.mle("poisson", D["c"]), scheme="parametric", resamples=500)
    assert rate.estimate.se == pytest.approx((D["c"].mean() / 60) ** 0.5, rel=0.1)


def test_studentized_mean_is_the_same_from_a_fit():
    fit = hk.bootstrap(hk.lm("z ~ 1", D), interval="studentized", resamples=199).estimate
    named = hk.bootstrap(D["z"], interval="studentized", resamples=199).estimate
    assert (fit.low, fit.high) == pytest.approx((named.low, named.high))


def test_studentized_simulation_gives_the_t_interval():
    fit = hk.lm("y ~ x", {name: D[name][:6] for name in "xy"})
    found = hk.bootstrap(fit, scheme="parametric", interval="studentized", level=0.8, resamples=999)
    exact = fit.derive("x", level=0.8)
    assert (found["x"].low, found["x"].high) == pytest.approx(
        (exact.low, exact.high), abs=0.25 * exact.se
    )


LINEAR = {
    "lm": lambda: hk.lm("y ~ x * g + offset(z)", GAPPY, weights="p", freq="f"),
    "aliased": lambda: hk.lm("y ~ 0 + x + I(2 * x) + I(z + 1e4)", D),
    "logit": lambda: hk.glm("b ~ x + g", GAPPY, freq="f"),
    "probit": lambda: hk.glm("cbind(c, fails) ~ x + z", D, link="probit"),
    "poisson": lambda: hk.glm("c ~ x + offset(log(p))", D, family="poisson"),
    "gamma": lambda: hk.glm("p ~ x", D, family="gamma", link="inverse", weights="f"),
}


BATCHED = LINEAR | {
    "curve": lambda: hk.curve("y ~ a * exp(k * z) + b * x", GAPPY, weights="p", freq="f"),
    "bounded": lambda: hk.curve("p ~ a * exp(k * z)", D, bounds={"k": (None, 1.0)}),
    "gamma": lambda: hk.mle("gamma", "p", data=D, freq="f"),
    "lognormal": lambda: hk.mle("lognormal", "p + 10000", data=D),
    "rare": lambda: hk.mle("bernoulli", "b", data=D | {"b": 1.0 * (np.arange(60) == 5)}),
}


@pytest.mark.parametrize("model", BATCHED)
def test_batched_refits_equal_the_plain_loop(model, monkeypatch):
    fit = BATCHED[model]()
    plans = COUNTING + RESPONDING[0 if model in ("lm", "aliased", "curve") else 2 :]
    if fit.recipe.function != "mle":
        plans = [*plans, {"at": {name: values[:2] for name, values in D.items()}}]
    options = {"resamples": 12, "interval": "percentile"}
    assert of_fit.batched_for(fit, gathered=True) is not None
    fast = [hk.bootstrap(fit, **options, **plan).replicates for plan in plans]
    monkeypatch.setattr(of_fit, "batched_for", lambda *_: None)
    for plan, found in zip(plans, fast, strict=True):
        plain = hk.bootstrap(fit, **options, **plan).replicates
        assert found == pytest.approx(plain, rel=1e-7, abs=1e-8, nan_ok=True), plan


@pytest.mark.parametrize("family", ["lm", "poisson"])
def test_batched_refits_of_many_levels_equal_the_plain_loop(family, monkeypatch):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=1_400), np.append(np.arange(1_398) % 70, [70, 70])  # one is often lost
    data = {"x": x, "g": g, "p": rng.uniform(1, 2, 1_400), "y": rng.poisson(np.exp(3 + x / 4))}
    model = hk.lm if family == "lm" else partial(hk.glm, family=family)
    fit = model("y ~ x + factor(g) + offset(p / 9)", data, weights="p")
    assert of_fit.batched_for(fit, gathered=True) is not None
    plans = [{"scheme": scheme, "interval": "percentile"} for scheme in ("rows", "parametric")]
    fast = [hk.bootstrap(fit, resamples=12, **plan).replicates for plan in plans]
    monkeypatch.setattr(of_fit, "batched_for", lambda *_: None)
    for plan, found in zip(plans, fast, strict=True):
        plain = hk.bootstrap(fit, resamples=12, **plan).replicates
        assert found == pytest.approx(plain, rel=1e-7, abs=1e-8, nan_ok=True), plan


@pytest.mark.parametrize("model", [*LINEAR, "curve"])
def test_batched_errors_equal_the_plain_loop(model, monkeypatch):
    fit = BATCHED[model]()
    plans = [*COUNTING[:3], {"cluster": "k", "strata": D["k"] == D["k"][0]}, RESPONDING[2]]
    if model in ("lm", "curve"):
        plans += [*RESPONDING[:2], {"scheme": "wild", "cluster": "k"}]
    options = {"resamples": 8, "interval": "studentized"}
    fast = [hk.bootstrap(fit, **options, **plan).outcome.errors for plan in plans]
    monkeypatch.setattr(of_fit, "batched_for", lambda *_: None)
    known = ~np.isnan(fit.coef)
    for plan, found in zip(plans, fast, strict=True):
        plain = hk.bootstrap(fit, **options, **plan).outcome.errors
        assert found[:, known] == pytest.approx(plain[:, known], rel=1e-6, nan_ok=True), plan


def test_a_refit_is_the_fit_to_the_rows_drawn():
    def slopes(rows):
        return np.polyfit(rows["x"], rows["y"], 1)[::-1]

    for plan in COUNTING[:4]:
        found = hk.bootstrap(hk.lm("y ~ x", D), resamples=20, **plan).replicates
        assert found == pytest.approx(hk.bootstrap(D, slopes, resamples=20, **plan).replicates)


@pytest.mark.parametrize("plan", [*COUNTING[:4], *RESPONDING, {"interval": "studentized"}])
def test_frequencies_are_repeated_rows(plan):
    counted = hk.bootstrap(hk.lm("y ~ x", D, freq="f"), resamples=50, **plan)
    repeated = hk.bootstrap(hk.lm("y ~ x", REPEATED), resamples=50, **plan)
    assert counted.replicates == pytest.approx(repeated.replicates)
    if "block" not in plan:  # whose acceleration comes from runs of the rows as they are stored
        assert counted["x"].high == pytest.approx(repeated["x"].high)


def test_large_frequencies_are_not_expanded():
    fit = hk.glm(
        "b ~ x",
        {"b": [0, 1, 0, 1], "x": [0, 0, 1, 1], "n": [3e9, 1e9, 2e9, 2e9]},
        freq="n",
        se="classical",
    )
    assert hk.bootstrap(fit)["x"].se == pytest.approx(fit.se[1], rel=0.06)


def test_a_fit_with_clusters_resamples_them():
    fit = hk.lm("y ~ x", D, cluster="k")
    found = hk.bootstrap(fit, resamples=50)
    asked = hk.bootstrap(hk.lm("y ~ x", D), cluster="k", resamples=50)
    assert np.array_equal(found.replicates, asked.replicates) and "15 clusters" in str(found)
    with pytest.raises(hk.HookeError, match="clusters of k"):
        hk.bootstrap(fit, scheme="residual")


@pytest.mark.parametrize(("rare", "missing"), [("a", [1, 0, 1, 1]), ("z", [0, 0, 0, 1])])
def test_a_lost_level_is_reported_and_spoils_only_its_terms(rare, missing):
    data = D | {"g": np.array([rare] * 2 + ["m", "n"] * 29)}
    fit = hk.lm("y ~ x + g", data)
    result = hk.bootstrap(fit, resamples=300)
    failed = np.isnan(result.replicates).any(axis=1)
    assert (np.isnan(result.replicates[failed]) == missing).all()
    assert failed.sum() == result.stats["n_failed"] == pytest.approx(300 * (58 / 60) ** 60, abs=20)
    assert f"No row had g = {rare}" in result.checks()[0].message
    assert hk.bootstrap(fit, strata="g", resamples=300).stats["n_failed"] == 0
    tuned = hk.bootstrap(hk.subsets("y ~ x + g", data), resamples=20)
    assert tuned.stats["n_failed"] == failed[:20].sum() > 0


def test_separated_resamples_widen_the_interval():
    result = hk.bootstrap(
        hk.glm("b ~ x", {"x": np.arange(10), "b": [0, 0, 1, 0, 0, 1, 0, 1, 1, 1]}), resamples=60
    )
    assert result["x"].high == np.inf and np.isfinite(result["x"].se)
    assert "infinite_replicates" in [finding.name for finding in result.checks()]


def test_no_interval_claims_a_certainty_that_the_data_lacks():
    separated = hk.bootstrap(hk.glm("b ~ x", {"x": w, "b": w > 30}), resamples=4)
    assert np.isnan(separated["x"].low) and "firth=True" in str(separated)
    with pytest.raises(hk.HookeError, match="noise is unknown"):
        hk.bootstrap(hk.lm("y ~ x", {"x": [1, 2], "y": [1, 3]}), scheme="residual")
    thin = hk.bootstrap(hk.lm("y ~ x", D), strata="k")
    assert [finding.name for finding in thin.checks()] == ["small_sample"]


ALL = [{}, {"cluster": "k"}, {"scheme": "poisson"}, *RESPONDING]
OTHERS = {
    "firth": (lambda: hk.glm("b ~ x", D, firth=True), [*ALL[:3], ALL[-1]]),
    "negative binomial": (lambda: hk.glm("c ~ x", D, family="negbin"), [*ALL[:3], ALL[-1]]),
    "curve": (lambda: hk.curve("y ~ a + exp(r * x)", GAPPY, freq="f"), ALL),
    "orthogonal": (lambda: hk.orthogonal("y ~ x", D), ALL[:3]),
    "mle": (lambda: hk.mle("gamma", "p", data=D, freq="f"), [*ALL[:3], ALL[-1]]),
    "polynomial": (lambda: hk.polynomial("y ~ x", D, degrees=3), ALL),
    "subsets": (lambda: hk.subsets("y ~ x + z + g", GAPPY, freq="f"), ALL),
    "ridge": (lambda: hk.ridge("y ~ x + z", D), ALL),
    "knn": (lambda: hk.knn("y ~ x", GAPPY), ALL),
    "classes": (lambda: hk.knn("g ~ x", D), ALL[:3]),
    "smooth": (lambda: hk.smooth("y ~ x", D), ALL),
}


@pytest.mark.parametrize("model", OTHERS)
def test_every_fit_takes_the_schemes_that_have_a_meaning(model):
    make, plans = OTHERS[model]
    fit = make()
    for plan in ALL:
        if plan not in plans:
            with pytest.raises(hk.HookeError, match="no meaning"):
                hk.bootstrap(fit, **plan)
            continue
        result = hk.bootstrap(fit, resamples=4, **plan)
        assert result.stats["interval"] == ("percentile" if fit.recipe.tuned else "bca")
        assert np.isfinite(result.replicates).all() and np.ptp(result.replicates, axis=0).any()
        if hasattr(fit, "coef"):
            assert result.estimates[: len(fit.coef)] == pytest.approx(fit.coef)


@pytest.mark.parametrize("model", ["curve", "orthogonal", "mle"])
def test_influence_values_match_the_jackknife(model):
    fit = OTHERS[model][0]()
    linear = hk.bootstrap(fit, resamples=2).experiment.influence()
    jackknife = hk.bootstrap(fit, lambda f: f.coef, resamples=2).experiment.influence()
    for ours, theirs in zip(linear.values.T, jackknife.values.T, strict=True):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.98


def test_noise_is_seldom_chosen():
    rng = np.random.default_rng(0)
    data = {f"x{j}": rng.normal(size=100) for j in range(20)} | {"y": rng.normal(size=100)}
    noise = hk.bootstrap(hk.lasso("y ~ .", data, rule="one-se"), resamples=30).table()
    assert noise["chosen"][0] == 1 and noise["chosen"][1:].mean() < 0.1
    signal = hk.bootstrap(hk.subsets("I(y + x0) ~ x0 + x1 + x2", data), resamples=30).table()
    assert signal["chosen"][1] == 1 and signal["chosen"][2:].max() < 0.5


@pytest.mark.parametrize("model", ["lm", "glm", "curve"])
def test_a_streamed_fit_gets_poisson_weights(tmp_path, model):
    def fit(data):
        if model == "glm":
            return hk.glm("c ~ x", data, family="poisson", cluster="k")
        return (
            hk.lm("y ~ x + g", data, freq="f") if model == "lm" else hk.curve("y ~ a * x + r", data)
        )

    pl.DataFrame(GAPPY).write_parquet(file := tmp_path / "d.parquet")
    held = hk.bootstrap(fit(GAPPY), scheme="poisson", resamples=6)
    with hk.configure(memory_mb=0, block_rows=25):
        streamed = hk.bootstrap(fit(file), resamples=6)
    assert streamed.stats["scheme"] == "poisson" and "Poisson weights" in str(streamed)
    assert streamed.replicates == pytest.approx(held.replicates, rel=1e-9)
    assert streamed.table()["low"].to_list() == pytest.approx(held.table()["low"].to_list())


def test_a_cluster_gives_the_same_answers(tmp_path):
    distributed = pytest.importorskip("distributed")
    import dask.dataframe as dd

    pl.DataFrame(D).write_csv(file := tmp_path / "d.csv")

    def runs(table, **options):
        return [
            hk.bootstrap(hk.lm("y ~ x + g", table), resamples=600, **options),
            hk.bootstrap(table, column="y", resamples=600, **options),
            hk.bootstrap(hk.lm("y ~ x", file), resamples=5_000),
            hk.bootstrap(hk.orthogonal("y ~ x", D), resamples=40),
            hk.bootstrap(w, lambda x: x.std(), resamples=120),
            hk.permutation_test(D["x"], D["y"], resamples=50_000),
        ]

    def choices(table):
        lasso = hk.lasso("b ~ x + z + g", table, family="binomial", folds=3)
        fits = hk.lm("y ~ x + g", table), hk.subsets("y ~ x + z + g", table)
        scores = [hk.cv(fit, folds=3).scores["mse"] for fit in fits]
        return [*scores, *lasso.coef, *hk.polynomial("y ~ x", table).coef]

    here, chosen = runs(D, scheme="poisson"), choices(D)
    settings = {"processes": False, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(protocol="tcp", **settings) as own, distributed.Client(own):
        with hk.configure(memory_mb=0):
            frame = hk.bootstrap(hk.lm("y ~ x + g", dd.from_dict(D, npartitions=3)), resamples=600)
            assert choices(dd.from_dict(D, npartitions=3)) == pytest.approx(chosen, rel=1e-7)
        there = runs(dd.from_dict(D, npartitions=3), scheme="poisson")
    for ours, theirs in zip([here[0], *here], [frame, *there], strict=True):
        assert theirs.replicates == pytest.approx(ours.replicates, rel=1e-10)


def test_a_loaded_fit_asks_for_its_rows(tmp_path):
    (fit := hk.lm("y ~ x", D, level=0.9)).save(file := tmp_path / "fit.json")
    with pytest.raises(hk.HookeError, match="data="):
        hk.bootstrap(hk.load(file))
    again = hk.bootstrap(hk.load(file, data=D), resamples=99)["x"]
    np.testing.assert_equal(vars(again), vars(hk.bootstrap(fit, resamples=99, level=0.9)["x"]))


def test_studentizing_errors_are_the_sandwich_of_the_units_drawn():
    def errors(formula, data=D, freq=None, **plan):
        fit = hk.lm(formula, data, freq=freq)
        return hk.bootstrap(fit, resamples=2, interval="studentized", **plan).experiment.errors()

    x = np.column_stack([np.ones(60), D["x"]])
    solver = np.linalg.pinv(x)
    moves = solver * (D["y"] - x @ solver @ D["y"])
    by_cluster = moves @ (D["k"][:, None] == np.unique(D["k"]))
    within = np.hstack([(own := moves[:, D["g"] == g]) - own.mean(1, keepdims=True) for g in "abc"])
    assert errors("y ~ x") == pytest.approx(np.linalg.norm(moves, axis=1))
    assert errors("y ~ x", cluster="k") == pytest.approx(np.linalg.norm(by_cluster, axis=1))
    assert errors("y ~ x", strata="g") == pytest.approx(np.linalg.norm(within, axis=1))
    counted = errors("y ~ x", freq="f", cluster="k")
    assert counted == pytest.approx(errors("y ~ x", REPEATED, cluster="k"))
