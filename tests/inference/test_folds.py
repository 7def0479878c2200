import numpy as np
import pytest
from held_out import mixed

import hooke as hk
from hooke.data.inputs import as_source
from hooke.inference import folds
from hooke.inference.folds import fold_grams, plan_folds
from hooke.inference.tuned import choose, pooled


def parts_of(fit, *arguments, **options):
    plan = plan_folds(fit.data, *arguments, **options)
    return plan.of(plan.over(fit.data).gather())


@pytest.mark.parametrize(("n", "count"), [(23, 10), (100, 7), (300, 40), (6, 10)])
def test_folds_are_balanced_among_the_rows_in_use(n, count):
    data = mixed(n).to_dict(as_series=False)
    data["x"][1] = None
    sizes = np.bincount(parts_of(hk.lm("y ~ x", data), count))
    assert len(sizes) == min(count, n - 1)
    assert np.ptp(sizes) <= 1


def test_each_class_is_dealt_evenly():
    fit = hk.knn("g ~ x", mixed(103), k=3)
    parts, y = parts_of(fit, 10, stratify=True), fit.data.gather().y
    for rows in (y == 0, y == 1, y == 2, y >= 0):
        assert np.ptp(np.bincount(parts[rows], minlength=10)) <= 1


def test_any_two_rows_are_as_likely_to_share_a_fold():
    fit = hk.lm("y ~ x", mixed(12))
    parts = np.array([parts_of(fit, 3, seed=seed) for seed in range(600)])
    together = (parts[:, :, None] == parts[:, None, :]).mean(axis=0)[np.triu_indices(12, 1)]
    assert np.abs(together - 3 / 11).max() < 4 * np.sqrt(3 / 11 * 8 / 11 / 600)


def test_copies_of_a_row_leave_together():
    counts = np.random.default_rng(0).poisson(1.0, 90).astype(float)
    fit = hk.lm("y ~ x", mixed()).recipe.fit(as_source(mixed()).recounted(counts))
    plan = plan_folds(fit.data, 5)
    parts = plan.of(fit.data.gather())
    assert np.ptp(np.bincount(parts)) <= 1
    held = fold_grams(fit.data, plan)[:, 0, 0]
    assert held == pytest.approx(np.bincount(parts, counts[counts > 0]))


def test_too_many_keys_to_hold_still_give_the_same_folds_in_any_blocks(monkeypatch):
    monkeypatch.setattr(folds, "_MOST_KEYS", 500)
    frame = mixed(4_000)
    for options in ({}, {"order": "t"}, {"groups": "t"}):
        whole = parts_of(hk.lm("y ~ x", frame), 4, **options)
        with hk.configure(block_rows=333):
            assert np.array_equal(parts_of(hk.lm("y ~ x", frame), 4, **options), whole)
        assert np.bincount(whole).min() > 0.75 * np.bincount(whole).mean()


def test_training_sums_are_not_spoilt_by_a_huge_part():
    plan = plan_folds(hk.lm("y ~ x", mixed()).data, 3)
    assert plan.training_sums(np.array([1.0, 1e30, 2.0]))[1] == 3.0


def test_the_one_standard_error_rule():
    errors, se = np.array([9.0, 5.4, np.nan, 5.0, 5.1]), np.full(5, 0.5)
    assert (choose(errors, se, "best"), choose(errors, se, "one-se")) == (3, 1)
    mean, error = pooled(np.array([[2.0], [4.0], [12.0]]), np.full(3, 2.0))
    assert (mean[0], error[0]) == pytest.approx((3, np.std([1, 2, 6], ddof=1) / 3**0.5))
