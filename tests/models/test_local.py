import numpy as np
import polars as pl
import pytest
from held_out import mixed, penguins

import hooke as hk
from hooke.models.local import smooth as smoothing

DATA = mixed()


def shared_average(distances, y, k):
    """The definition, on distances that are exact."""
    edge = np.sort(distances)[k - 1]
    inside, tied = distances < edge, distances == edge
    return (y[inside].sum() + (k - inside.sum()) * y[tied].mean()) / k


def test_tied_rows_share_the_last_place():
    data = {"x": [1, 1, 1, 1, 5, 6], "y": [0, 10, 20, 30, 7, 8]}
    assert hk.knn("y ~ x", data, k=2).predict({"x": [1]}) == [15]


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_distances_that_differ_by_rounding_are_ties(kind):
    data = {"x": np.array([98.1, 98.3, 98.6, 98.8], kind), "y": [0, 10, 20, 40]}
    assert hk.knn("y ~ x", data, k=1).predict({"x": [98.2, 98.7]}) == pytest.approx([5, 30])


@pytest.mark.parametrize(
    ("n", "p", "side"), [(60, 1, 12), (900, 2, 60), (300, 7, 2), (1_100, 12, 4)]
)
def test_every_k_equals_the_definition_on_a_grid_full_of_ties(n, p, side):
    rng = np.random.default_rng(n)
    column, y = rng.integers(0, side, n), rng.normal(size=n)
    x = np.array([rng.permutation(column) for _ in range(p)])  # one spread, so one scale
    fit = hk.knn("y ~ .", {f"x{j}": 0.1 * x[j] + 7 for j in range(p)} | {"y": y})
    squares = ((x[:, :, None] - x[:, None, :]) ** 2).sum(axis=0)
    for k in (1, 7, 50):
        own = [shared_average(row, y, k) for row in squares]
        others = [
            shared_average(np.delete(r, j), np.delete(y, j), k) for j, r in enumerate(squares)
        ]
        assert fit.candidates.training[k - 1] == pytest.approx(np.mean((own - y) ** 2), abs=1e-12)
        assert fit.candidates.held_out[k - 1] == pytest.approx(np.mean((others - y) ** 2))
    assert fit.k == fit.candidates.held_out.argmin() + 1


@pytest.mark.parametrize("p", [3, 30])
def test_neighbours_are_those_of_scikit_learn(p):
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rng = np.random.default_rng(p)
    x = rng.normal(size=(2_700, p)) * rng.lognormal(size=p)
    frame = pl.DataFrame(x).with_columns(y=rng.choice(list("abc"), len(x)))
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(8)).fit(x[200:], frame["y"][200:])
    fit = hk.knn("y ~ .", frame[200:], k=8)
    assert fit.probabilities(frame[:200]).to_numpy() == pytest.approx(peer.predict_proba(x[:200]))
    assert fit.predict(frame[:200]).tolist() == peer.predict(x[:200]).tolist()
    assert [f.name for f in fit.checks()] == ["distant_neighbours"] * (p > 3)


@pytest.mark.parametrize("make", [hk.knn, hk.smooth])
def test_units_origin_and_row_order_do_not_matter(make):
    moved = DATA.with_columns(
        x=1e6 * pl.col("x") + 1e9, z=-1e-8 * pl.col("z"), y=pl.col("y") * 1e90
    )
    first, second = make("y ~ x + z", DATA), make("y ~ z + x", moved.reverse())
    assert second.predict(moved) == pytest.approx(first.predict() * 1e90)
    assert second.candidates.held_out_se == pytest.approx(first.candidates.held_out_se * 1e180)


def test_the_levels_of_a_factor_are_equally_far_apart():
    renamed = DATA.with_columns(pl.col("g").replace({"a": "z"}))
    fits = [hk.knn("y ~ x + g + factor(site)", frame, k=9) for frame in (DATA, renamed)]
    assert fits[0].predict() == pytest.approx(fits[1].predict())
    as_number = hk.knn("y ~ x + I(1 * (won == 'yes'))", DATA, k=9)
    assert hk.knn("y ~ x + won", DATA, k=9).predict() == pytest.approx(as_number.predict())


@pytest.mark.parametrize(("make", "option"), [(hk.knn, {"k": 6}), (hk.smooth, {"width": (0.6, 1)})])
def test_a_count_is_so_many_rows(make, option):
    long = DATA[np.repeat(np.arange(90), DATA["f"])]
    counted = make("y ~ x + z", DATA, freq="f", weights="w", **option)
    spelt = make("y ~ x + z", long, weights="w", **option)
    assert counted.predict(DATA) == pytest.approx(spelt.predict(DATA))
    if make is hk.smooth:
        bands = [fit.predict_interval(DATA)["high"].to_list() for fit in (counted, spelt)]
        assert bands[0] == pytest.approx(bands[1], rel=1e-5)


@pytest.mark.parametrize("make", [hk.knn, hk.smooth])
def test_copies_of_a_row_do_not_predict_each_other(make):
    frame = mixed(200).with_columns(f=5)
    fit = make("y ~ w", frame, freq="f")
    assert fit.candidates.held_out.min() > 0.95 * frame["y"].var()


@pytest.mark.parametrize("folds", ["loo", 4])
@pytest.mark.parametrize(("make", "option"), [(hk.knn, "k"), (hk.smooth, "width")])
def test_candidates_have_the_errors_of_refitting(make, option, folds):
    frame = DATA[:40]
    fit = make("y ~ x", frame, folds=folds, weights="w")
    fixed = make("y ~ x", frame, weights="w", **{option: getattr(fit, option)})
    table = fit.candidates
    assert table.held_out[table.chosen] == pytest.approx(hk.cv(fixed, folds=folds).scores["mse"])
    assert table.training[table.chosen] == pytest.approx(fixed.score()["mse"])


def test_the_grid_edge_is_reported_with_a_remedy():
    data = mixed(600)
    (finding,) = hk.knn("y ~ w", data, k=[1, 2, 3]).checks()
    assert eval(finding.remedy, {"hk": hk, "data": data}).k > 3  # noqa: S307


def smoother_row(x, at, widths, weights, degree):
    """The definition: the first row of a weighted least-squares solution."""
    kernel = weights * np.exp(-np.sum(((x - at) / widths) ** 2, axis=1) / 2)
    columns = np.column_stack([np.ones(len(x)), x - at])[:, : 1 + degree * x.shape[1]]
    return np.linalg.solve(columns.T * kernel @ columns, columns.T * kernel)[0]


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize(("names", "width"), [(["x"], 0.3), (["x", "z"], (0.5, 0.8))])
def test_a_smooth_equals_the_definition(names, width, degree):
    fit = hk.smooth(f"y ~ {' + '.join(names)}", DATA, width=width, degree=degree, weights="w")
    x, y, w = DATA[names].to_numpy(), DATA["y"].to_numpy(), DATA["w"].to_numpy()
    new = mixed(20, seed=1).with_columns(pl.col("x", "z") / 2)
    rows = np.array([smoother_row(x, at, width, w, degree) for at in new[names].to_numpy()])
    assert fit.predict(new) == pytest.approx(rows @ y, rel=1e-7)
    shifted = new[names].to_numpy() - fit.design.shift[1:-1]
    variance = fit._smoother.at(shifted, degree, spread=True)[2]
    assert variance == pytest.approx(rows**2 @ (1 / w), rel=1e-6)


@pytest.mark.parametrize("names", ["x", "x + z"])
def test_pooling_many_rows_moves_a_smooth_far_less_than_its_noise(names, monkeypatch):
    frame = mixed(1_200)
    monkeypatch.setattr(smoothing, "_PREDICTING", (0, smoothing._PREDICTING[1]))
    pooled = hk.smooth(f"y ~ {names}", frame)
    values = pooled.predict()
    monkeypatch.setattr(smoothing, "_PREDICTING", (2_000, ()))
    monkeypatch.setattr(smoothing, "_CHOOSING", (2_000, ()))
    exact = hk.smooth(f"y ~ {names}", frame)
    assert pooled.candidates.held_out == pytest.approx(exact.candidates.held_out, rel=0.02)
    exact = hk.smooth(f"y ~ {names}", frame, width=pooled.width)
    band = exact.predict_interval(kind="mean")
    assert np.all(np.abs(values - exact.predict()) < 0.05 * (band["high"] - band["low"]).to_numpy())


def test_two_close_rows_in_a_tail_do_not_send_the_line_astray():
    x = np.append(np.linspace(0, 1, 50), [2, 2.001])
    fit = hk.smooth("y ~ x", {"x": x, "y": np.append(np.zeros(50), [-1, 1])}, width=0.1)
    assert np.abs(fit.predict({"x": [1.8, 2.2, 5]})).max() < 3  # the bare line is 400 at 2.2


def test_the_band_follows_unequal_noise():
    rng, at, covered = np.random.default_rng(0), np.array([1.0, 5.0, 9.0]), []
    for _ in range(150):
        x = rng.uniform(0, 10, 200)
        fit = hk.smooth("y ~ x", {"x": x, "y": x + (1 + x) * rng.normal(size=200)}, width=0.6)
        band = fit.predict_interval({"x": at}, kind="mean")
        covered.append((band["low"].to_numpy() < at) & (at < band["high"].to_numpy()))
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.045)


def test_far_and_missing_points():
    new = {"x": [1e3, 1e130, np.nan, 0.0]}
    for fit in (hk.knn("y ~ x", mixed(900), k=3), hk.smooth("y ~ x", DATA, width=0.2)):
        assert np.isfinite(fit.predict(new)).tolist() == [True, True, False, True]
    assert fit.predict_interval(new)["extrapolated"].to_list() == [True, True, False, False]
    assert len(fit.predict({"x": np.empty(0)})) == 0


def test_probabilities_stay_between_0_and_1():
    fit = hk.smooth("sex ~ body_mass_g", penguins()[0], width=2_000)
    band = fit.predict_interval({"body_mass_g": [0.0, 4_000, 9_000]})
    assert band["prediction"][[0, 2]].to_list() == [0, 1]
    assert 0 < band["low"][1] < band["high"][1] < 1
    assert set(fit.score()) >= {"log_loss", "auc", "error_rate"}


@pytest.mark.parametrize(
    ("make", "formula"), [(hk.knn, "y ~ x + g"), (hk.knn, "g ~ x"), (hk.smooth, "y ~ x + z")]
)
def test_a_saved_fit_prints_and_predicts_the_same(make, formula, tmp_path):
    fit = make(formula, DATA)
    fit.save(tmp_path / "fit.json")
    loaded = hk.load(tmp_path / "fit.json")
    assert str(loaded) == str(fit)
    assert np.array_equal(loaded.predict(DATA), fit.predict())


@pytest.mark.parametrize(
    ("make", "formula", "options", "message"),
    [
        (hk.knn, "y ~ x", {"k": 0}, "1 or more"),
        (hk.knn, "y ~ x", {"k": 91}, "only 90 rows"),
        (hk.knn, "y ~ 1", {}, "needs a predictor"),
        (hk.knn, "y ~ x + offset(z)", {}, "no offset"),
        (hk.smooth, "y ~ x + z + w", {}, "one or two numeric"),
        (hk.smooth, "y ~ won", {}, "one or two numeric"),
        (hk.smooth, "g ~ x", {}, "two classes"),
        (hk.smooth, "y ~ I(0 * x)", {}, "constant"),
        (hk.smooth, "y ~ x", {"width": -1}, "above zero"),
        (hk.smooth, "y ~ x + z", {"width": 1}, "for each predictor"),
        (hk.smooth, "y ~ x", {"degree": 2}, "limit is 1"),
    ],
)
def test_bad_input(make, formula, options, message):
    with pytest.raises(hk.HookeError, match=message):
        make(formula, DATA, **options)


def test_data_too_large_to_hold_is_refused():
    with hk.configure(memory_mb=0), pytest.raises(hk.HookeError, match="knn needs all"):
        hk.knn("y ~ x", mixed(100_000).lazy())


def test_the_band_of_a_chance_is_wilsons_where_all_near_rows_agree():
    data = {"x": np.repeat([0.0, 100.0], 10), "y": ["no"] * 10 + ["yes"] * 10}
    band = hk.smooth("y ~ x", data, width=1, degree=0).predict_interval({"x": [0, 100]})
    upper = 0.2775327998628892  # R: prop.test(0, 10, correct = FALSE)
    np.testing.assert_allclose([band["low"], band["high"]], [[0, 1 - upper], [upper, 1]], atol=1e-9)


@pytest.mark.parametrize("function", [hk.knn, hk.smooth, hk.polynomial])
def test_rows_hold_the_residuals(function):
    x = np.array([np.nan, *range(20)])
    fit = function("y ~ x", {"x": x, "y": np.sqrt(x)})
    assert fit.rows()["row"][0] == 2
    np.testing.assert_allclose(fit.rows()["residual"], (np.sqrt(x) - fit.predict())[1:], atol=1e-12)
