"""by= gives each group the fit that it would get alone."""

import datetime
import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import run_command

import hooke as hk
from hooke.models import grouped
from hooke.settings import settings

pytestmark = pytest.mark.filterwarnings("ignore:.*groups could not be fitted")


@pytest.fixture(scope="module")
def frame():
    """Shuffled groups on very different scales, some of them awkward."""
    random = np.random.default_rng(1)
    g = random.permutation(np.repeat(np.arange(40), random.integers(2, 70, 40)))
    n = len(g)
    x = random.lognormal(size=n)
    y = 1 + x + random.normal(size=n) * np.where(g % 4, 1, x)
    z = np.select([g == 5, g == 6], [2 * x, 0.1], random.normal(size=n))
    y = np.where(g == 7, 3 + x, np.where((random.random(n) < 0.05) | (g == 8), np.nan, y))
    x = np.select([g == 9, g == 10], [x * 1e-9, x + 1e6], x)
    h = np.where(g == 11, "b", random.choice(["a", "b", "c"], n))
    return pl.DataFrame({"g": g, "x": x, "z": z, "h": h, "w": random.integers(1, 4, n), "y": y})


def same(left, right):
    assert_frame_equal(left, right, rel_tol=1e-8, abs_tol=1e-13)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ x + z", {"se": "classical", "level": 0.9}),
        ("y ~ 0 + x", {}),
        ("y ~ 1", {}),
        *(("y ~ x + h", {"se": f"hc{kind}", "weights": "w"}) for kind in range(4)),
        ("y ~ log(x) * h + offset(z)", {"weights": "w"}),
        ("y ~ x", {"sigma": "w"}),
        ("y ~ x", {"freq": "w", "se": "classical"}),
    ],
)
def test_batched_least_squares_equals_the_loop(frame, monkeypatch, formula, options):
    batched = hk.lm(formula, frame, by="g", **options)
    monkeypatch.setattr(grouped, "shared_design", lambda *_: None)
    looped = hk.lm(formula, frame, by="g", **options)
    assert max(len(some.groups) for some in batched.solved) > 15
    same(batched.table(), looped.table())
    same(batched.groups(), looped.groups())
    assert batched.failures == looped.failures


def test_each_group_is_fitted_as_if_alone(frame):
    result = hk.lm("y ~ poly(x, 2) + h", frame, by="g")
    for key in (0, 4, 12):
        alone = hk.lm("y ~ poly(x, 2) + h", frame.filter(g=key))
        same(result.table().filter(g=key).drop("g", "term"), alone.table().drop("term"))
        same(result[key].rows(), alone.rows())
    assert "g" not in hk.lm("y ~ .", frame, by="g").table()["term"]


def test_an_identifier_is_not_a_group(frame):
    with pytest.raises(hk.HookeError, match="looks like an identifier"):
        hk.lm("y ~ z", frame, by="x")


def test_a_failure_is_reported_and_the_rest_go_on():
    data = {
        "site": ["b", "B", "a", None] * 4,
        "x": [1, 1, 1, 1, 2, 0, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4],
        "y": np.arange(16.0) ** 2,
    }
    with pytest.warns(UserWarning, match="1 of 3 groups"):
        result = hk.lm("y ~ log(x)", data, by="site")
    assert result.table()["site"].to_list() == ["a", "a", "b", "b"]
    assert "row 6" in result.failures["B"]
    assert result.stats == {"groups": 3, "failed": 1, "n": 8, "n_dropped": 4}
    assert "site = B: log(x)" in str(result)
    assert "differ only by case" in str(result)
    with pytest.raises(hk.HookeError, match="No group of 'site'"):
        hk.lm("y ~ log(-x)", data, by="site")
    with pytest.raises(hk.HookeError, match="Did you mean 'site'"):
        hk.lm("y ~ x", data, by="sites")


@pytest.mark.parametrize(
    "keys", [[False, True], [2.5, 10.0], [datetime.date(2026, 1, 2), datetime.date(2026, 3, 1)]]
)
def test_keys_keep_their_type(keys):
    result = hk.lm("y ~ 1", pl.DataFrame({"k": keys[::-1] * 2, "y": [5, 1, 7, 2]}), by="k")
    assert result.table().select("k", "estimate").rows() == [(keys[0], 1.5), (keys[1], 6)]
    assert result[keys[1]].coef[0] == 6


@pytest.mark.parametrize("memory_mb", [0, 0.01])
def test_groups_of_a_stream(frame, tmp_path, monkeypatch, memory_mb):
    few = frame.filter(pl.col("g") < 14)
    few.write_parquet(path := tmp_path / "groups.parquet")
    expected = hk.lm("y ~ x + h", few, by="g")
    monkeypatch.setattr(settings, "memory_mb", memory_mb)
    result = hk.lm("y ~ x + h", path, by="g")
    assert not result.grouping.in_memory
    exact = pl.col("g") != 7  # whose errors are only rounding
    same(result.table().filter(exact), expected.table().filter(exact))
    assert list(result.failures) == list(expected.failures) == [8]


@pytest.mark.parametrize(
    "fit",
    [
        lambda data, **by: hk.glm("w ~ x", data, family="poisson", **by),
        lambda data, **by: hk.curve("y ~ a * x^b", data, start={"a": 2, "b": 1}, **by),
        lambda data, **by: hk.mle("gamma", "x", data=data, **by),
    ],
)
def test_other_models(frame, fit):
    result = fit(frame.filter(pl.col("g") < 2), by="g")
    same(result.table().filter(g=1).drop("g"), fit(frame.filter(g=1)).table())
    assert result.groups()["g"].to_list() == [0, 1]


def test_command(frame, tmp_path):
    frame.write_csv(path := tmp_path / "groups.csv", separator=";", decimal_comma=True)
    done = run_command("lm", path, "y ~ x", "--by", "G", "--json", "--decimal", ",")
    assert "could not be fitted" in done.stderr
    printed = json.loads(done.stdout)
    expected = hk.lm("y ~ x", frame, by="g").table()["estimate"]
    assert np.allclose([row["estimate"] for row in printed["table"]], expected)
    assert printed["checks"][0]["name"] == "group_failed"


def test_a_streamed_groups_bad_weight_fails_only_that_group(tmp_path):
    data = {"g": list("aaaabbbb"), "y": [1, 3, 2, 6, 2, 1, 4, 3], "s": [1] * 7 + [0]}
    pl.DataFrame(data).write_csv(path := tmp_path / "rows.csv")
    with hk.configure(memory_mb=0):
        result = hk.lm("y ~ 1", path, by="g", sigma="s")
    assert result.table()["estimate"].to_list() == pytest.approx([3])
    assert list(result.failures) == ["b"]


def test_a_group_without_the_reference_level_says_so_in_its_terms():
    y = np.array([5, 5.2, 9, 9.2, 1, 1.2, 5, 5.2, 9, 9.2])
    result = hk.lm("y ~ g", {"h": list("uuuuvvvvvv"), "g": list("bbccaabbcc"), "y": y}, by="h")
    estimates = dict(result.table().select("term", "estimate").rows())
    assert estimates["g[c]"] == pytest.approx(8)
    assert estimates["g[c] (reference g = b)"] == pytest.approx(4)
    assert "compared with g = a" in str(result)


def test_a_group_with_one_outcome_keeps_its_place():
    data = {"y": ["No"] * 3 + ["Yes", "No", "Yes"], "g": list("aaabbb")}
    result = hk.glm("y ~ 1", data, by="g")
    assert result.table()["estimate"].to_list() == pytest.approx([-np.inf, np.log(2)])
    assert "event is Yes" in str(result)
    chances = hk.mle("bernoulli", "y", data=data, by="g").table()["estimate"]
    assert chances.to_list() == pytest.approx([0, 2 / 3])


def test_a_few_groups_are_checked():
    x, noise = np.tile(np.arange(30.0), 2), np.random.default_rng(0).normal(size=60)
    data = {"x": x, "g": np.repeat([1, 2], 30), "y": np.append(x[:30], (x[30:] - 10) ** 2) + noise}
    finding = hk.lm("y ~ x", data, by="g").checks()[0]
    assert (finding.name, "g = 2." in finding.message) == ("curvature", True)
    assert finding.remedy == 'hk.lm("y ~ x", data, by="g")["2"]'
