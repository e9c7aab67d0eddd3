import pickle
import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import shrinkage as sh

SHAPES = [(100, 4), (121, 13), (30, 30), (16, 80)]
real_and_complex = pytest.mark.parametrize("complex_values", [False, True])


def sample(rng, items, rows, p, spikes=(), complex_values=False):
    X = rng.normal(size=(items, rows, p, 1 + complex_values))
    X = X.view(complex)[..., 0] / np.sqrt(2) if complex_values else X[..., 0]
    return X * np.sqrt(np.r_[spikes, np.ones(p - len(spikes))])


@real_and_complex
@pytest.mark.parametrize("noise", [None, 1.0])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_p_values_of_pure_noise_are_uniform(shape, noise, complex_values, rng):
    X = sample(rng, 4000, *shape, complex_values=complex_values)
    p_values = sh.spikes(X, level=0.25, noise=noise).p_values[:, 0]
    for level in 0.01, 0.05, 0.2:
        margin = 0.15 * level + 3 * np.sqrt(level / 4000)
        assert np.mean(p_values < level) == pytest.approx(level, abs=margin)
    assert_array_equal(sh.spikes(X, level=0.05, noise=noise).rank > 0, p_values < 0.05)


@real_and_complex
@pytest.mark.parametrize("shape", [(121, 13), (60, 40), (30, 80)])
def test_the_level_holds_below_real_spikes(shape, complex_values, rng):
    X = sample(rng, 2000, *shape, [300, 100, 50], complex_values)
    rank = sh.spikes(X, level=0.05).rank
    assert rank.min() == 3
    assert 0.025 < np.mean(rank > 3) < 0.07


@real_and_complex
@pytest.mark.parametrize("shape", [(200, 8), (121, 60), (80, 160)])
def test_intervals_and_cosines_match_a_simulation(shape, complex_values, rng):
    truth = np.array([40, 9])
    X = sample(rng, 500, *shape, truth, complex_values)
    found = sh.spikes(3 * X)
    errors = (found.values[:, :2] - 9 * truth) / found.standard_errors[:, :2]
    assert_allclose(np.mean(np.abs(errors) < stats.norm.ppf(0.975), 0), 0.95, atol=0.04)
    _, singular, vectors = np.linalg.svd(X[:50] - X[:50].mean(1)[:, None], full_matrices=False)
    assert_allclose(found.sample_values[:50, :2], 9 * singular[:, :2] ** 2 / (shape[0] - 1))
    cosines = np.abs(vectors[:, [0, 1], [0, 1]])
    assert_allclose(found.cosines[:50, :2].mean(0), cosines.mean(0), atol=0.02)


@pytest.mark.parametrize(
    ("rows", "p", "rank"), [(27, 60, 20), (125, 13, 7), (60, 60, 40), (125, 30, 3)]
)
def test_one_estimate_of_rank_and_noise_serves_many_spikes(rows, p, rank, rng):
    X = 3 * rng.normal(size=(30, rows, rank)) @ rng.normal(size=(30, rank, p))
    X += rng.normal(size=X.shape)
    with warnings.catch_warnings(action="error"):
        found = sh.spikes(X)
        others = sh.denoise(X), sh.estimate(X, method="spiked")
        assert sh.sklearn.ShrinkagePCA("auto").fit(X[0]).n_components_ == found.rank[0]
    assert np.mean(found.rank == rank) > 0.8
    assert np.median(found.noise) == pytest.approx(1, abs=0.07)
    for other in others:
        assert_array_equal(other.rank, found.rank)
        assert_allclose(other.noise, found.noise)


def test_equal_spikes_do_not_hide_each_other(rng):
    left = np.linalg.qr(rng.normal(size=(27, 12))).Q
    right = np.linalg.qr(rng.normal(size=(60, 12))).Q
    found = sh.spikes(300 * left @ right.T + rng.normal(size=(27, 60)), assume_centered=True)
    assert found.rank == 12
    assert found.p_values.max() < 0.01
    assert (np.diff(found.values) <= 0).all()


def test_two_columns_of_ten_rows_can_show_a_spike(rng):
    X = rng.normal(size=(50, 10, 1)) + 0.05 * rng.normal(size=(50, 10, 2))
    assert (sh.spikes(X).rank == 1).all()


def test_weak_spikes_do_not_lower_the_noise(rng):
    fit = sh.estimate(sample(rng, 1000, 31, 300, np.full(5, 8)), loss="F1", rank=5)
    assert fit.noise.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("shape", [(200, 100), (200, 20), (50, 200)])
@pytest.mark.parametrize("by_row", [False, True])
def test_false_spikes_from_heavy_tails_are_warned_of(shape, by_row, rng):
    X = rng.normal(size=(200, *shape))
    X /= np.sqrt(rng.chisquare(3, (200, shape[0], 1) if by_row else X.shape))
    with pytest.warns(sh.ShrinkageWarning, match="Marchenko-Pastur.*heavy tails") as caught:
        found = sh.spikes(X)
    warned = int(re.search(r"in (\d+) of 200", str(caught[0].message))[1])
    assert warned > 0.75 * np.count_nonzero(found.rank)


def test_unequal_noise_is_warned_of(rng):
    with pytest.warns(sh.ShrinkageWarning, match="unequal noise"):
        sh.spikes(rng.normal(size=(200, 60)) * rng.uniform(1, 3, 60))


@real_and_complex
@pytest.mark.parametrize("shape", [(8, 5), (40, 20), (12, 60)])
def test_gaussian_noise_is_not_warned_of(shape, complex_values, rng):
    with warnings.catch_warnings(action="error"):
        sh.spikes(sample(rng, 3000, *shape, [30, 3], complex_values))


def test_data_without_noise(rng):
    X = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 12))
    with warnings.catch_warnings(action="error"):
        found = sh.spikes(X)
    assert (found.rank, found.noise) == (3, 0)
    assert_allclose(found.values, np.linalg.eigvalsh(np.cov(X.T))[:-4:-1])
    assert_allclose([found.cosines, found.p_values], [[1] * 3, [0] * 3])


def test_items_are_padded_printed_and_pickled(rng):
    X = np.stack([sample(rng, 1, 200, 6, spikes)[0] for spikes in ([], [50, 9], [9])])
    stored = pickle.dumps(sh.spikes(X, level=0.001))
    assert b"shrinkage._" not in stored
    found = pickle.loads(stored)
    assert_array_equal(np.isnan(found.values), [[1, 1], [0, 0], [0, 1]])
    alone = sh.spikes(X[1], level=0.001)
    title, headings, *rows = repr(alone).splitlines()
    assert title.startswith("2 spikes at level 0.001") and headings.endswith("p-value")
    table = np.array([row.split() for row in rows], float).T
    expected = alone.values, alone.standard_errors, alone.sample_values, alone.cosines
    assert_allclose(table[1:5], expected, rtol=0.05)
    assert f"item 1: {alone!r}" in repr(found)
    assert repr(sh.spikes(np.tile(X, (5, 1, 1)))).endswith("and 5 more items")


def test_nothing_to_find(rng):
    assert sh.spikes(np.zeros((0, 9, 4))).values.shape == (0, 0)
    assert sh.spikes(rng.normal(size=(9, 1))).values.shape == (0,)


@pytest.mark.parametrize("level", [0, 1, 5, np.nan])
def test_a_bad_level_is_refused(level):
    with pytest.raises(ValueError, match="level must"):
        sh.spikes(np.eye(3), level)
