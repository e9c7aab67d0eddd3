import os
import pickle
import platform
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkage as sh
from tests.naive import assert_close

NORMS = {"frobenius": "fro", "operator": 2, "nuclear": "nuc", "threshold": "fro"}


def gaussian(rng, *shape, complex_values=False):
    if complex_values:
        return rng.normal(size=(*shape, 2)).view(complex)[..., 0] / np.sqrt(2)
    return rng.normal(size=shape)


def low_rank(rng, *shape, rank=3, complex_values=False):
    *batch, rows, p = shape
    left = gaussian(rng, *batch, rows, rank, complex_values=complex_values)
    return left @ gaussian(rng, *batch, rank, p, complex_values=complex_values)


@pytest.mark.parametrize("loss", NORMS)
@pytest.mark.parametrize(("rows", "p"), [(80, 20), (30, 30), (10, 90)])
@pytest.mark.parametrize("strength", [1.1, 1.3, 1.6, 2.5, 9])
def test_each_shrinker_minimises_its_limiting_loss(loss, rows, p, strength):
    """A signal x shows as y, along vectors with known cosines (Benaych-Georges and Rao, 2012)."""
    x = strength * (rows * p) ** 0.25
    y = np.sqrt((x + rows / x) * (x + p / x))
    cosines = [np.sqrt((x**4 - rows * p) / (x**4 + side * x**2)) for side in (rows, p)]
    left, right = ([c, np.sqrt(1 - c**2)] for c in cosines)
    tried = np.array([0, y]) if loss == "threshold" else np.linspace(0, y, 4001)
    errors = tried[:, None, None] * np.outer(left, right) - np.diag([x, 0])
    best = tried[np.linalg.norm(errors, NORMS[loss], (1, 2)).argmin()]
    X = np.full((rows, p), 3 * y / np.sqrt(rows * p))
    clean = sh.denoise(X, loss, noise=9.0, rank=1, assume_centered=True)
    assert np.linalg.norm(clean.data) / 3 == pytest.approx(best, abs=y / 4000)
    assert clean.rank == (best > 0)


@pytest.mark.parametrize("complex_values", [False, True])
@pytest.mark.parametrize(("rows", "p"), [(200, 20), (50, 50), (20, 200)])
@pytest.mark.parametrize("loss", ["frobenius", "operator", "nuclear"])
def test_no_multiple_of_the_result_is_better_in_simulation(loss, rows, p, complex_values, rng):
    signal = low_rank(rng, 40, rows, p, rank=1, complex_values=complex_values)
    signal *= 2 * (rows * p) ** 0.25 / np.linalg.norm(signal, axis=(1, 2), keepdims=True)
    X = signal + gaussian(rng, 40, rows, p, complex_values=complex_values)
    clean = sh.denoise(X, loss, assume_centered=True).data
    errors = [np.linalg.norm(k * clean - signal, NORMS[loss], (1, 2)).mean() for k in (1, 0.8, 1.2)]
    assert np.argmin(errors) == 0


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("shape", [(125, 40), (40, 125)])
def test_masked_rows_and_columns_are_left_out(shape, centred, rng):
    X = 3 * low_rank(rng, 8, *shape) + rng.normal(size=(8, *shape)) + 5 * (not centred)
    rows = rng.random((8, shape[0])) < np.array([1, 1, 0.9, 0.7, 0.3, 1, 1, 0.5])[:, None]
    columns = rng.random((8, shape[1])) < np.array([1, 1, 1, 1, 1, 0.7, 0.3, 0.5])[:, None]
    seen = rows[..., None] & columns[:, None]
    clean = sh.denoise(X * seen, assume_centered=centred)
    found = sh.spikes(X * seen, assume_centered=centred)
    assert (clean.rank == 3).all() and (found.rank == 3).all()
    assert_allclose([clean.noise, found.noise], 1, 0.15)
    assert not clean.data[~seen].any()
    for item in range(8):
        cells = np.ix_(rows[item], columns[item])
        alone = sh.denoise(X[item][cells], assume_centered=centred)
        assert_close(clean.data[item][cells], alone.data, 1e-8)


def test_a_mask_may_leave_fewer_rows_than_the_rank(rng):
    X = rng.normal(size=(3, 20, 10))
    X[1, 4:] = 0
    X[2, 1:] = 0
    clean = sh.denoise(X, rank=5)
    assert clean.rank[1] <= 2
    assert_array_equal(clean.data[2], X[2])


def test_the_operator_norm_waits_for_a_significant_component(rng):
    X = rng.normal(size=(2000, 40, 20))
    assert np.mean(sh.denoise(X, "operator", noise=1.0).rank > 0) < 0.02


@pytest.mark.parametrize("complex_values", [False, True])
@pytest.mark.parametrize("shape", [(125, 30), (27, 60), (20, 20), (9, 2), (140, 130)])
def test_a_batch_gives_what_its_items_do(shape, complex_values, rng):
    X = 3 * low_rank(rng, 2, 5, *shape, rank=min(shape) // 2, complex_values=complex_values)
    X += gaussian(rng, 2, 5, *shape, complex_values=complex_values) + 7
    before = X.copy()
    clean = sh.denoise(X)
    assert_array_equal(X, before)
    for item in np.ndindex(2, 5):
        alone = sh.denoise(X[item])
        assert_close(clean.data[item], alone.data, 1e-8)
        assert (clean.noise[item], clean.rank[item]) == pytest.approx((alone.noise, alone.rank))


@pytest.mark.parametrize("shape", [(700, 300), (300, 700)])
def test_a_large_matrix_matches_its_full_decomposition(shape, rng):
    X = low_rank(rng, *shape) + rng.normal(size=shape)
    assert_close(sh.denoise(X).data, sh.denoise([X, X]).data[0], 1e-8)


def test_tied_singular_values_in_a_batch(rng):
    left = np.linalg.qr(rng.normal(size=(8, 40, 10))).Q
    right = np.linalg.qr(rng.normal(size=(8, 10, 10))).Q
    X = left * np.r_[50, 50, np.linspace(3, 8, 8)] @ right
    clean = sh.denoise(X, "threshold", noise=1.0, assume_centered=True)
    assert_close(clean.data, 50 * left[..., :2] @ right[:, :2], 1e-8)


def test_many_components_are_denoised_better_than_by_the_true_rank(rng):
    signal = 2 * low_rank(rng, 50, 27, 60, rank=20)
    X = signal + rng.normal(size=signal.shape)
    U, s, V = np.linalg.svd(X, full_matrices=False)
    truncated = U[..., :20] * s[:, None, :20] @ V[:, :20]
    clean = sh.denoise(X, assume_centered=True)
    assert np.sum((clean.data - signal) ** 2) < 0.97 * np.sum((truncated - signal) ** 2)


@pytest.mark.parametrize("dtype", [float, np.float32])
@pytest.mark.parametrize("items", [(), (8,)])
@pytest.mark.parametrize(
    ("rows", "p", "rank"), [(60, 20, 3), (27, 60, 20), (125, 13, 7), (9, 9, 1)]
)
def test_data_without_noise_come_back_unchanged(rows, p, rank, items, dtype, rng):
    X = (low_rank(rng, *items, rows, p, rank=rank) + 5).astype(dtype)
    clean = sh.denoise(X)
    assert_array_equal(clean.data, X, strict=True)
    assert np.all(clean.rank == rank) and np.all(clean.noise == 0)


def test_noise_is_taken_out_beside_a_dead_column_or_a_common_reference(rng):
    X = low_rank(rng, 500, 12) + rng.normal(size=(500, 12))
    assert_close(sh.denoise(np.c_[X, np.ones(500)]).data[:, :12], sh.denoise(X).data, 1e-8)
    clean = sh.denoise(X - X.mean(1, keepdims=True))
    assert (clean.rank, clean.noise) == (3, pytest.approx(1, abs=0.06))


def test_constant_patches_pass_through_and_errors_name_the_right_item(rng):
    X = low_rank(rng, 9, 30, 8) + rng.normal(size=(9, 30, 8))
    X[0] = 0
    X[2] = np.arange(8) / 10
    X[3, -1] = X[3, 0]
    clean = sh.denoise(X)
    assert_array_equal(clean.data[[0, 2]], X[[0, 2]])
    assert_array_equal(np.flatnonzero(clean.noise == 0), [0, 2])
    assert_close(clean.data[3], sh.denoise(X[3]).data, 1e-8)
    X[5] = np.inf
    with pytest.raises(ValueError, match=r"item 5 .*infinite"):
        sh.denoise(X)


@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_units_and_offsets_do_not_matter(unit, rng):
    X = low_rank(rng, 8, 40, 10) + rng.normal(size=(8, 40, 10))
    assert_close(sh.denoise(unit * (X + 100)).data / unit - 100, sh.denoise(X).data, 1e-8)


@pytest.mark.parametrize(
    ("given", "returned"), [("i2", "f8"), ("u1", "f8"), ("f4", "f4"), ("c8", "c8"), ("f2", "f4")]
)
def test_types(given, returned, rng):
    X = (5 * (low_rank(rng, 40, 10) + rng.normal(size=(40, 10))) + 128).astype(given)
    clean = sh.denoise(X).data
    assert clean.dtype == returned
    assert_allclose(clean, sh.denoise(X + np.zeros(1)).data, rtol=1e-6)


def test_each_item_may_have_its_own_noise(rng):
    noise = rng.uniform(1, 9, (3, 400))
    X = rng.normal(size=(3, 400, 30, 10)) * np.r_[9, np.ones(9)]
    clean = sh.denoise(X * np.sqrt(noise)[..., None, None], noise=noise)
    assert_array_equal(clean.noise, noise)
    assert_close(clean.data / np.sqrt(noise)[..., None, None], sh.denoise(X, noise=1).data, 1e-7)


def test_a_given_rank_is_the_most_that_is_kept(rng):
    X = 3 * low_rank(rng, 80, 20) + rng.normal(size=(80, 20))
    assert np.linalg.matrix_rank(sh.denoise(X, rank=2, assume_centered=True).data) == 2
    assert_close(sh.denoise(X, rank=0).data, np.tile(X.mean(0), (80, 1)))


def test_one_singular_value_needs_the_noise(rng):
    X = 10 * rng.normal(size=(50, 1))
    with pytest.warns(sh.ShrinkageWarning, match="only one singular value"):
        sh.denoise(X)
    assert_close(sh.denoise(X, noise=1.0).data, X, 0.03)


def test_an_empty_batch():
    clean = sh.denoise(np.zeros((0, 9, 4)))
    assert (clean.data.shape, clean.noise.shape, clean.rank.shape) == ((0, 9, 4), (0,), (0,))


def test_a_frame_keeps_its_labels_and_pickles(rng):
    X = low_rank(rng, 30, 5, rank=1) + rng.normal(size=(30, 5))
    frame = pd.DataFrame(X, pd.date_range("2021", periods=30)[::-1], list("abcde"))
    stored = pickle.dumps(sh.denoise(frame))
    assert b"shrinkage._" not in stored
    expected = pd.DataFrame(sh.denoise(X).data, frame.index, frame.columns)
    pd.testing.assert_frame_equal(pickle.loads(stored).data, expected)
    assert sh.denoise(pl.from_pandas(frame)).data.columns == list("abcde")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "stein"}, "choose from frobenius"),
        ({"rank": 4}, "at most 3"),
        ({"rank": -1}, "at least 0"),
        ({"noise": [1, 0]}, "positive and finite, got 0"),
        ({"noise": [1, 1, 1]}, "one an item"),
    ],
)
def test_bad_options(options, message, rng):
    with pytest.raises(ValueError, match=message):
        sh.denoise(rng.normal(size=(2, 9, 4)), **options)


@pytest.mark.parametrize("function", [sh.denoise, sh.spikes])
@pytest.mark.parametrize(
    "X",
    [
        [1, 2],
        [[1, 2]],
        [[1, 2], [3, np.nan]],
        [[1, np.inf], [2, 3]],
        [["a"], ["b"]],
        1e200 * np.eye(3),
    ],
)
def test_bad_input_gets_the_errors_of_estimate(function, X):
    with pytest.raises((ValueError, TypeError)) as expected:
        sh.estimate(X)
    with pytest.raises(expected.type) as found:
        function(X)
    assert str(expected.value).startswith(str(found.value))


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_memory_is_the_output_and_a_few_chunks(dtype, rng):
    """The patches are windows on an image, which a copy would make 125 times as large."""
    series = (100 * rng.normal(size=(24, 24, 24, 30))).astype(dtype)
    rows = np.lib.stride_tricks.sliding_window_view(series.reshape(24, -1, 30), 125, axis=1)
    patches = rows.mT[:, :300]
    sh.denoise(patches[0, :8])
    tracemalloc.start()
    clean = sh.denoise(patches, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert clean.data.nbytes > 100e6
    assert peak < clean.data.nbytes + 25e6


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="It is about glibc's allocator.")
def test_the_chunks_of_a_batch_reuse_their_memory():
    code = """
import resource, numpy, shrinkage
X = numpy.random.default_rng(0).standard_normal((1000, 125, 60))
shrinkage.denoise(X[:8])
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
shrinkage.denoise(X, workers=1)
faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
print(faults * resource.getpagesize() / X.nbytes)
"""
    # Dask's tests leave settings for the allocator behind, which stop it from adapting.
    env = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, check=True)
    assert float(done.stdout) < 1.5  # The pages of the result itself count for up to 1.
