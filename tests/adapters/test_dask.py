import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import shrinkage as sh
from tests.naive import assert_close, draw, factor_root


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("method", sh.METHODS[1:])
def test_tall_data_agree_with_memory(client, method, rng):
    X = 1e6 + draw(rng, factor_root(rng, 30), 3001)
    fit = sh.dask.estimate(da.from_array(X, (250, 17)), method=method)
    assert_close(fit.matrix, sh.estimate(X, method=method).matrix, 1e-8)


@pytest.mark.parametrize("options", [{}, {"loss": "F1"}])
def test_a_batch_agrees_with_memory(client, options, rng):
    X = draw(rng, factor_root(rng, 8), 3, 11, 30)
    X[1, 4, 7] *= 1e3
    expected = sh.estimate(X, **options)
    for chunks in [(2, 4, -1, -1), (2, 4, 10, 5)]:
        fit = sh.dask.estimate(da.from_array(X, chunks), **options)
        assert_close(fit.matrix, expected.matrix, 1e-8)
        assert fit[1, 4].outliers == expected[1, 4].outliers
        assert_close(
            sh.dask.matrices(da.from_array(X, chunks), **options).compute(), expected.matrix, 1e-8
        )


def test_errors_name_the_place_and_frames_keep_labels(client, rng):
    X = rng.normal(size=(9, 30, 4))
    X[7, 3, 1] = np.nan
    with pytest.raises(ValueError, match="item 7 of the batch"):
        sh.dask.estimate(da.from_array(X, (2, -1, -1)))
    frame = dd.from_pandas(pd.DataFrame(X.reshape(-1, 4), columns=list("abcd")), 3)
    with pytest.raises(ValueError, match=r"block 2 .*columns 'b'"):
        sh.dask.estimate(frame)
    fit = sh.dask.estimate(frame, missing="drop")
    assert fit.dropped == 1 and list(fit.matrix.columns) == list("abcd")


def test_a_worker_killed_in_mid_job(client, tmp_path, rng):
    X, marker = rng.normal(size=(4000, 10)), tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id == (25, 0) and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, (100, -1)).map_blocks(die_once, meta=X[:0])
    assert_close(sh.dask.estimate(lazy, method="sample").matrix, np.cov(X.T))
    assert marker.exists()


@pytest.mark.parametrize("shape", [(30,), (5, 30), (3, 1, 30), (3, 5, 30)])
@pytest.mark.parametrize("pool", [False, True])
def test_a_batch_takes_weights_by_item(client, rng, shape, pool):
    X, weights = rng.normal(size=(3, 5, 30, 4)), rng.uniform(size=shape)
    lazy, expected = da.from_array(X, (2, 2, 20, -1)), sh.estimate(X, weights=weights, pool=pool)
    assert_close(sh.dask.estimate(lazy, weights=weights, pool=pool).matrix, expected.matrix)
    dense = sh.dask.matrices(lazy, weights=da.from_array(weights, 4), pool=pool)
    assert dense.shape == expected.shape
    assert_close(dense.compute(), expected.matrix)
    with pytest.raises(ValueError, match="one value a row"):
        sh.dask.estimate(lazy, weights=weights[..., 1:])


def test_tall_data_forget_across_many_blocks(client, rng):
    X = rng.normal(size=(2000, 4)) * np.linspace(1, 5, 2000)[:, None]
    fit = sh.dask.estimate(da.from_array(X, (100, -1)), half_life=300, method="sample")
    assert_close(fit.matrix, np.cov(X.T, aweights=sh.exponential_weights(2000, 300)))


def test_a_mask_is_missing(client, rng):
    X = np.ma.masked_greater(rng.normal(size=(3, 100, 4)), 2)
    expected = sh.estimate(X, missing="drop", method="sample").matrix
    for given in (X, da.from_array(X, (1, 30, 2), asarray=False)):
        assert_close(sh.dask.estimate(given, missing="drop", method="sample").matrix, expected)
        assert_close(
            sh.dask.estimate(given[0], missing="drop", method="sample").matrix, expected[0]
        )


@pytest.mark.parametrize("shape", [(), (5,), (3, 1), (3, 5)])
@pytest.mark.parametrize("form", [np.asarray, lambda fit: fit])
def test_a_batch_takes_targets_by_item(client, rng, shape, form):
    X, target = rng.normal(size=(3, 5, 30, 4)), form(sh.estimate(rng.normal(size=(*shape, 6, 4))))
    lazy, expected = da.from_array(X, (2, 2, -1, -1)), sh.estimate(X, target=target).matrix
    assert_close(sh.dask.estimate(lazy, target=target).matrix, expected)
    assert_close(sh.dask.matrices(lazy, target=target).compute(), expected)


def test_a_batch_target_pools_the_items_of_every_block(rng):
    X = draw(rng, factor_root(rng, 6), 6, 15)
    lazy, expected = da.from_array(X, (2, -1, -1)), sh.estimate(X, target="batch").matrix
    assert_close(sh.dask.estimate(lazy, target="batch").matrix, expected)
    assert_close(sh.dask.matrices(lazy, target="batch").compute(), expected)


class OnDisk:
    """Like a netCDF variable, whose slices are masked arrays."""

    def __init__(self, values):
        self.values, self.shape, self.dtype, self.ndim = values, values.shape, values.dtype, 2

    def __getitem__(self, key):
        return self.values[key]


def test_masks_count_on_disk_and_in_weights(rng):
    X = np.ma.masked_greater(rng.normal(size=(100, 4)), 2)
    options = {"missing": "drop", "method": "sample"}
    with dask.config.set(scheduler="threads"):  # A cluster's workers could not import this file.
        fit = sh.dask.estimate(OnDisk(X), **options)
    assert_close(fit.matrix, sh.estimate(X, **options).matrix)
    weights = da.from_array(np.ma.masked_equal(np.arange(50), 7), asarray=False)
    with pytest.raises(ValueError, match="weights"):
        sh.dask.estimate(X.data.reshape(2, 50, 4), weights=weights)


@pytest.mark.parametrize("step", [1, -1])
def test_frames_keep_their_labels_and_dates(rng, step):
    X = rng.normal(size=(400, 3)) * np.linspace(1, 5, 400)[:, None] * [1, 2, 3]
    frame = pd.DataFrame(X, pd.date_range("2020", periods=400), list("abc"))
    options = {"half_life": 50, "method": "sample"}
    expected, frame = sh.estimate(X, **options).matrix, frame[::step]
    for given in (frame, dd.from_pandas(frame, 20, sort=False)):
        fit = sh.dask.estimate(given, **options)
        assert list(fit.labels) == list("abc")
        assert_close(fit.matrix.to_numpy(), expected)
    several = [frame, frame[list("cba")]]
    assert list(sh.dask.estimate(several, **options).labels) == list("abc")
    assert_close(sh.dask.matrices(several, **options).compute()[1], expected)
