"""The choosing is redone in each resample, so noise does not pass for signal."""

from functools import partial

import numpy as np
import pytest
from support import shared

import hooke as hk

CHOOSERS = {"lasso": hk.lasso, "ridge": hk.ridge, "forward": partial(hk.subsets, method="forward")}


def noise(rows, columns, seed):
    y, *xs = np.random.default_rng(seed).normal(size=(columns + 1, rows))
    return {"y": y} | {f"x{j}": x for j, x in enumerate(xs)}


@pytest.mark.parametrize("method", CHOOSERS)
def test_noise_has_no_held_out_skill(method):
    fits = [CHOOSERS[method]("y ~ .", noise(80, 100, seed), folds=5) for seed in range(4)]
    assert np.mean([hk.cv(fit, folds=5).scores["r2"] for fit in fits]) < 0


def test_the_bootstrap_seldom_chooses_noise():
    """With a row's copies in different folds, the lasso would take about 40% of terms."""
    replicates = hk.bootstrap(hk.lasso("y ~ .", noise(60, 30, 0)), resamples=100).replicates
    assert np.mean(np.asarray(replicates)[:, 1:] != 0) < 0.15


def test_on_hitters_the_methods_tie():
    path = shared("textbook/Hitters.csv")
    for method in (hk.subsets, hk.ridge, hk.lasso):
        assert 330 < hk.cv(method("Salary ~ .", path)).scores["rmse"] < 355


def large_counts(n):
    rng = np.random.default_rng(0)
    data = dict(zip("abc", rng.normal(size=(3, n)), strict=True))
    return data | {"y": rng.poisson(np.exp(18 + 2 * data["a"] + 1e-4 * data["b"]))}


def test_subsets_of_large_counts_have_the_criterion_of_glm():
    data = large_counts(100)
    fit = hk.subsets("y ~ a + b + c", data, family="poisson")
    assert fit.selected == ["a", "b"]
    plain = hk.glm("y ~ a + b", data, family="poisson")
    assert fit.stats["bic"] == pytest.approx(plain.stats["bic"], abs=1e-3)


@pytest.mark.parametrize("n", [100, 2_000])
def test_held_out_errors_of_large_counts_are_those_of_refits(n):
    data, options = large_counts(n), {"folds": np.arange(n) % 2}
    tuned = hk.lasso("y ~ .", data, family="poisson", penalty=[1e5, 1e4, 1e3], **options)
    last = hk.cv(hk.lasso("y ~ .", data, family="poisson", penalty=1e3), **options)
    assert tuned.candidates.held_out[-1] == pytest.approx(last.scores["deviance"], rel=1e-3)
