"""Best subset and stepwise: against leaps, R's step and brute force."""

import time
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from support import e, i, reference, shared, u

import hooke as hk
from hooke.models.subsets import search

R = reference("selection")
DATA = pl.DataFrame(R["data"])
NUMERIC = "gaussian ~ " + " + ".join("abcdefghi")
METHODS = ["exhaustive", "forward", "backward", "both"]


def noise(rows, columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(columns + 1, rows))
    return pl.DataFrame({f"x{j}": x for j, x in enumerate(values[1:])} | {"y": values[0]})


def brute_force(response, terms, data, fit=hk.lm, force=()):
    """The least deviance with at most each number of coefficients, over hierarchical models."""
    best = {}
    for count in range(len(terms) + 1):
        for some in combinations(terms, count):
            parts = {part for term in some for part in term.split(":")}
            if parts | set(force) <= set(some):
                found = fit(f"{response} ~ {' + '.join(some) or 1}", data, se="classical")
                size = found.basis.rank - 1
                best[size] = min(best.get(size, np.inf), found.stats["deviance"])
    return {size: min(v for k, v in best.items() if k <= size) for size in best}


def assert_same_frontier(fit, best):
    sizes, misfits = fit.candidates.values, fit.candidates.training * fit.stats["n"]
    found = [misfits[sizes <= size].min() for size in best]
    np.testing.assert_allclose(found, list(best.values()), rtol=1e-8)


@pytest.mark.parametrize("method", R["subsets"])
def test_agrees_with_leaps(method):
    fit, leaps = hk.subsets(NUMERIC, DATA, method=method, weights="w"), R["subsets"][method]
    assert fit.included[1:].tolist() == leaps["which"]
    np.testing.assert_allclose(fit.candidates.training[1:] * DATA["w"].sum(), leaps["rss"], 1e-9)
    np.testing.assert_allclose(fit.candidates.extras["cp"][1:], leaps["cp"], rtol=1e-8)
    plain = hk.lm(fit.selected_formula, DATA, weights="w")
    np.testing.assert_allclose(fit.coef[fit.coef != 0], plain.coef, rtol=1e-10)
    for name in ("aic", "bic", "r2", "adj_r2", "rss"):
        assert fit.stats[name] == pytest.approx(plain.stats[name], rel=1e-10)


def test_each_criterion_picks_its_own_best():
    fit = hk.subsets(NUMERIC, DATA, by="adj_r2")
    np.testing.assert_allclose(fit.candidates.extras["adj_r2"][1:], R["adj_r2"], rtol=1e-9)
    assert fit.stats["size"] == 1 + np.argmax(R["adj_r2"])
    by_cp = hk.subsets(NUMERIC, DATA, by="cp", weights="w")
    assert by_cp.stats["size"] == 1 + np.argmin(R["subsets"]["exhaustive"]["cp"])


@pytest.mark.parametrize("method", ["backward", "both"])
@pytest.mark.parametrize("family", R["steps"])
def test_agrees_with_step(family, method):
    step = R["steps"][family]
    fit = hk.subsets(step["formula"], DATA, family=family, method=method)
    assert fit.selected == step["terms"]
    np.testing.assert_allclose(fit.coef[fit.coef != 0], step["coef"], rtol=1e-7)
    np.testing.assert_allclose([fit.stats["aic"], fit.stats["bic"]], [step["aic"], step["bic"]])


@pytest.mark.parametrize("force", [(), ("d",), ("a:m",)])
def test_factors_interactions_and_forced_terms(force):
    terms = ["a", "b", "c", "d", "m", "a:m", "b:c", "a:b"]
    fit = hk.subsets("gaussian ~ " + " + ".join(terms), DATA, force=force)
    assert_same_frontier(fit, brute_force("gaussian", terms, DATA, force=force))


@pytest.mark.parametrize("seed", range(6))
def test_branch_and_bound_misses_nothing(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(30, 3)) @ rng.normal(size=(3, 10)) * (seed % 3) + rng.normal(size=(30, 10))
    y = x @ rng.normal(size=10) * (seed // 3) + rng.normal(size=30)
    fit = hk.subsets("y ~ .", {f"x{j}": v for j, v in enumerate(x.T)} | {"y": y})
    x, y = x - x.mean(axis=0), y - y.mean()
    subsets = (combinations(range(10), size) for size in range(1, 11))
    best = [min(np.linalg.lstsq(x[:, at], y)[1][0] for at in some) for some in subsets]
    np.testing.assert_allclose(fit.candidates.training[1:] * 30, best, rtol=1e-10)


def test_a_likelihood_is_searched_exhaustively():
    terms = ["a", "b", "c", "d", "m", "b:c"]
    fit = hk.subsets("binomial ~ " + " + ".join(terms), DATA, family="binomial")
    assert_same_frontier(fit, brute_force("binomial", terms, DATA, hk.glm))


def test_collinear_terms_all_compete():
    data = DATA.with_columns(
        total=pl.col("a") - 0.08 * pl.col("b"), early=pl.col("m") < "s", flat=3.0
    )
    terms = ["a", "b", "total", "m", "early", "flat", "c"]
    formula = "gaussian ~ " + " + ".join(terms)
    assert_same_frontier(hk.subsets(formula, data), brute_force("gaussian", terms, data))
    for method in METHODS:
        assert np.isfinite(hk.subsets(formula, data, method=method, by="cv").coef).all()


def test_raw_powers_of_a_year_keep_their_digits():
    data = DATA.with_columns(year=2000.0 + np.arange(90) % 20)
    terms = ["year", "I(year^2)", "I(year^3)", "I(year^4)", "a", "b"]
    fit = hk.subsets("gaussian ~ " + " + ".join(terms), data)
    assert_same_frontier(fit, brute_force("gaussian", terms, data))


@pytest.mark.parametrize("by", ["bic", "cv"])
@pytest.mark.parametrize("method", METHODS)
def test_an_exact_fit_takes_no_more_terms(method, by):
    data = noise(40, 6).with_columns(y=1e3 + 2 * pl.col("x1") - pl.col("x4"))
    assert hk.subsets("y ~ .", data, method=method, by=by).selected == ["x1", "x4"]


@pytest.mark.parametrize(("family", "method"), [("gaussian", "exhaustive"), ("poisson", "forward")])
def test_each_fold_has_its_own_search(family, method):
    formula, options = f"{family} ~ a + b + c + d + e", {"family": family, "method": method}
    errors = np.zeros(6)
    for fold in range(1, 6):
        train, test = DATA.filter(pl.col("fold") != fold), DATA.filter(pl.col("fold") == fold)
        y = test[family].to_numpy()
        for size, terms in enumerate(hk.subsets(formula, train, **options).candidates.labels):
            mean = hk.glm(f"{family} ~ {terms}", train, family=family).predict(test)
            if family == "gaussian":
                errors[size] += np.sum((y - mean) ** 2)
            else:
                errors[size] += 2 * np.sum(y * np.log(np.maximum(y, 1) / mean) - y + mean)
    for by in ("cv", "bic"):
        fit = hk.subsets(formula, DATA, by=by, folds=DATA["fold"], **options)
        np.testing.assert_allclose(fit.candidates.held_out, errors / 90, rtol=1e-5)


def test_rows_stay_the_same_when_a_term_with_gaps_leaves():
    data = {"x": i, "z": np.where(i < 2, np.nan, u), "y": 2 * i + e}
    fit = hk.subsets("y ~ x + z", data)
    assert (fit.selected, fit.stats["n_dropped"]) == (["x"], 2)
    np.testing.assert_allclose(fit.coef[1::-1], np.polyfit(i[2:], data["y"][2:], 1))
    np.testing.assert_allclose(fit.predict({"x": [1.0]}), fit.coef.sum())


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_streams_frequencies_and_units_change_nothing(family, tmp_path):
    formula, counts = f"{family} ~ a + b + c + m", np.arange(90) % 3
    long = DATA[np.repeat(np.arange(90), counts)]
    options = {"family": family, "method": "forward", "by": "cv"}
    fit = hk.subsets(formula, long, folds=long["fold"] % 2, **options)
    moved = DATA.with_columns(n=counts, a=pl.col("a") * 1e-9, b=pl.col("b") + 1e5)
    moved.write_parquet(path := tmp_path / "data.parquet")
    with hk.configure(memory_mb=0, block_rows=50):
        other = hk.subsets(formula, path, freq="n", folds=DATA["fold"] % 2, **options)
    assert other.selected == fit.selected
    np.testing.assert_allclose(other.candidates.held_out, fit.candidates.held_out, rtol=1e-9)
    np.testing.assert_allclose(other.candidates.extras["bic"], fit.candidates.extras["bic"], 1e-10)


def test_more_columns_than_rows():
    data = noise(40, 60).with_columns(y=pl.col("y") + 4 * pl.col("x7"))
    assert hk.subsets("y ~ .", data, method="forward", by="cv", rule="one-se").selected == ["x7"]
    assert hk.subsets("y ~ .", data, method="both").checks()[0].name == "too_many_candidates"
    for options in ({}, {"method": "backward"}, {"method": "forward", "by": "cp"}):
        with pytest.raises(hk.HookeError, match="more rows than coefficients"):
            hk.subsets("y ~ .", data, **options)


def test_a_search_too_large_is_refused_at_once():
    start = time.process_time()
    with pytest.raises(hk.HookeError, match=r"forward.*backward"):
        hk.subsets("y ~ .", noise(300, 100))
    assert time.process_time() - start < 1


def test_a_long_search_still_proves_its_choice_or_is_refused(monkeypatch):
    data = noise(200, 30).with_columns(y=pl.col("y") + pl.sum_horizontal(pl.exclude("y", "x3")))
    whole = hk.subsets("y ~ .", data)
    monkeypatch.setattr(search, "BUDGET", 250_000)
    short = hk.subsets("y ~ .", data)
    assert (whole.proven, short.proven, short.selected) == (True, False, whole.selected)
    with pytest.raises(hk.HookeError, match=r"forward.*backward"):
        hk.subsets("y ~ .", data, by="cv")


def test_separation_is_named():
    fit = hk.subsets("y ~ x + z", {"x": i, "z": u, "y": i > 4}, family="binomial")
    assert (fit.selected, fit["x"].value, fit.checks()[0].name) == (["x"], np.inf, "separation")
    np.testing.assert_allclose(fit.predict(), i > 4, atol=1e-12)


@pytest.mark.parametrize(
    ("response", "family", "link"),
    [
        ("binomial", "binomial", "probit"),
        ("gamma", "gamma", "inverse"),
        ("gaussian", "gaussian", "log"),
        ("poisson", "quasipoisson", None),
    ],
)
def test_other_families_and_links(response, family, link):
    def glm(formula, data, se):
        return hk.glm(formula, data, family=family, link=link, se=se)

    fit = hk.subsets(f"{response} ~ a + b + d", DATA, family=family, link=link, by="cp")
    assert_same_frontier(fit, brute_force(response, ["a", "b", "d"], DATA, glm))
    plain = glm(fit.selected_formula, DATA, "classical")
    assert fit.stats.get("aic", np.nan) == pytest.approx(plain.stats["aic"], nan_ok=True)


def test_without_an_intercept_and_with_nothing_chosen():
    fit = hk.subsets("y ~ 0 + x + z", {"x": i, "z": u, "y": 2 * i + e})
    np.testing.assert_allclose(fit.coef, [i @ (2 * i + e) / (i @ i), 0])
    for formula, mean in (("y ~ z", e.mean()), ("y ~ 0 + z", 0.0)):
        empty = hk.subsets(formula, {"z": u, "y": e})
        assert empty.selected == []
        assert "1 term left out" in str(empty)
        np.testing.assert_allclose(empty.predict({"z": [1, 2]}), mean, atol=1e-15)


def test_a_saved_fit_prints_and_predicts_the_same(tmp_path):
    fit = hk.subsets("gaussian ~ a * m + b + poly(c, 2)", DATA, force="poly(c,2)")
    fit.save(path := tmp_path / "fit.json")
    loaded = hk.load(path)
    assert (str(loaded), loaded.selected) == (str(fit), fit.selected)
    np.testing.assert_allclose(loaded.predict(DATA), hk.lm(fit.selected_formula, DATA).predict())
    assert np.isnan(fit.table()["p_value"].to_numpy()).all()


def test_hitters():
    fit = hk.subsets("Salary ~ .", shared("textbook/Hitters.csv"))
    assert fit.selected == ["AtBat", "Hits", "Walks", "CRBI", "Division", "PutOuts"]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("gaussian ~ a", {"method": "all"}, "method cannot"),
        ("gaussian ~ a", {"by": "p"}, "by cannot"),
        ("gaussian ~ a", {"force": "b"}, "not a term"),
        ("gaussian ~ a", {"force": 1}, "takes terms"),
        ("gaussian ~ a", {"rule": "one-se"}, "held-out"),
        ("poisson ~ a", {"family": "quasipoisson"}, "no likelihood"),
        ("gaussian ~ a", {"folds": [1, 2]}, "fold labels"),
        ("gaussian ~ 1", {}, "no terms"),
        ("gaussian ~ 0 + m + factor(fold)", {}, "depend on which other"),
        ("m ~ a", {}, "one column of numbers"),
    ],
)
def test_bad_input(formula, options, message):
    with pytest.raises(hk.HookeError, match=message):
        hk.subsets(formula, DATA, **options)
