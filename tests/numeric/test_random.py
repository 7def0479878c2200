"""The generator's draws are unbiased, and its streams distinct."""

import math

import numpy as np
import pytest
from scipy import stats

import hooke as hk
from hooke.numeric import draws, random

KEYS = random.bits(random.stream(0, "test"), np.arange(20_000))


def is_plausible(counts, chances=None):
    """Neither too uneven nor too even."""
    counts = np.ravel(counts)
    expected = None if chances is None else counts.sum() * chances / chances.sum()
    return 1e-4 < stats.chisquare(counts, expected).pvalue < 1 - 1e-4


def test_bits_are_splitmix64():
    def next_word(state):
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        return state ^ state >> 31

    words = [next_word((1234567 + k * 0x9E3779B97F4A7C15) % 2**64) for k in (1, 2, 3)]
    assert random.bits(np.uint64(1234567), [0, 1, 2]).tolist() == words


def test_streams_are_distinct_and_uncorrelated():
    paths = [(seed, *path) for seed in range(10) for path in [(), ("a",), ("b",), (0,), ("a", 1)]]
    keys = np.array([random.stream(*path) for path in paths])
    assert len(np.unique(random.bits(keys[:, None], np.arange(4_000)))) == 50 * 4_000
    normals = random.normal(keys[:, None], np.arange(4_000))
    assert stats.kstest(normals.ravel(), "norm").pvalue > 1e-4
    assert np.abs(np.corrcoef(normals) - np.eye(50)).max() < 4.6 / math.sqrt(4_000)


@pytest.mark.parametrize("seed", [-1, 1.5, "a", None, True, 2**64])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(hk.HookeError, match="seed"):
        random.stream(seed)


@pytest.mark.parametrize(("n", "resamples"), [(7, 20_000), (2**14, 30), (2**14 + 1, 30)])
def test_units_are_drawn_evenly_and_counted_as_drawn(n, resamples):
    drawn, counts = np.empty((resamples, n), np.uint32), np.zeros((resamples, n), np.uint8)
    draws.draw_units(KEYS[:resamples], np.array([0, n]), 1, drawn)
    draws.count_units(KEYS[:resamples], np.array([0, n]), counts)
    assert np.array_equal(counts, [np.bincount(row, minlength=n) for row in drawn])
    assert is_plausible(counts.sum(axis=0))
    draws.sum_units(
        KEYS[:resamples], np.array([0, n]), np.arange(n * 1.0), sums := np.empty((resamples, 1))
    )
    assert np.array_equal(sums[:, 0], drawn.sum(axis=1))
    triples = drawn[:, : n - n % 3].reshape(-1, 3).astype(int) % 7  # those from one word
    shares = np.bincount(np.arange(n) % 7)
    chances = np.einsum("i,j,k->ijk", shares, shares, shares).ravel()
    assert is_plausible(np.bincount(triples @ [49, 7, 1]), chances)


@pytest.mark.parametrize(("n", "size"), [(8, 4), (9, 2), (300, 1)])
def test_every_subset_is_equally_likely(n, size):
    marks = np.empty((len(KEYS), n), np.uint8)
    draws.draw_subsets(KEYS, size, marks)
    subsets = np.nonzero(marks)[1].reshape(len(KEYS), size) @ n ** np.arange(size)
    counts = np.unique_counts(subsets).counts
    assert len(counts) == math.comb(n, size) and is_plausible(counts)


def test_every_order_is_equally_likely():
    orders = np.zeros((len(KEYS), 5), np.int32)
    draws.draw_shuffles(KEYS, np.arange(5, dtype=np.int32), orders)
    counts = np.unique_counts(orders @ 5 ** np.arange(5)).counts
    assert len(counts) == 120 and is_plausible(counts)


@pytest.mark.parametrize("mean", [1.0, 3.0, 40.0, 1e6])
def test_poisson_weights_follow_their_distribution(mean):
    counts = np.empty((200, 200))
    draws.poisson_counts(KEYS[:200], np.arange(200, dtype=np.uint64), np.full(200, mean), counts)
    cuts = np.unique(stats.poisson.ppf([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999], mean))
    chances = np.diff([0, *stats.poisson.cdf(cuts, mean), 1])
    assert is_plausible(np.bincount(np.searchsorted(cuts, counts.ravel())), chances)
