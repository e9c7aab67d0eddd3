import warnings

import numpy as np
import pytest

import shrinkage as sh
from tests.naive import assert_close


def thin_svd(X, centred=True):
    n = X.shape[-2] - centred
    return np.linalg.svdvals(X - centred * X.mean(-2, keepdims=True)) ** 2 / n, n


@pytest.mark.parametrize("method", sh.METHODS)
@pytest.mark.parametrize("kept", [29, 30])
def test_a_thin_svd_with_p_gives_what_all_the_eigenvalues_do(method, kept, rng):
    X = rng.normal(size=(2, 30, 300)) * np.r_[20, np.ones(299)]
    lam, n = thin_svd(X)
    whole = np.linalg.eigvalsh([np.cov(item.T) for item in X])[:, ::-1]
    expected = sh.shrink_eigenvalues(whole, n, method=method)
    assert_close(sh.shrink_eigenvalues(lam[:, :kept], n, p=300, method=method), expected, 1e-8)


def test_a_thin_svd_with_p_gives_the_noise(rng):
    lam, n = thin_svd(rng.normal(size=(50, 500)).astype(np.float32))
    assert_close(sh.shrink_eigenvalues(lam, n, p=500, loss="F1"), np.ones(500), 0.03)


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("shape", [(20, 200), (50, 100), (200, 260)])
@pytest.mark.parametrize("dtype", [np.float32, float])
def test_a_thin_svd_without_p_is_warned_of(shape, centred, dtype, rng):
    X = rng.normal(size=shape) * np.r_[30, np.ones(shape[1] - 1)]
    with pytest.warns(sh.ShrinkageWarning, match="thin SVD.* as p"):
        sh.shrink_eigenvalues(*thin_svd(X.astype(dtype), centred))


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("size", [3, 12, 40])
@pytest.mark.parametrize("imaginary", [0, 1j])
def test_a_square_sample_is_not_taken_for_a_thin_svd(size, centred, imaginary, rng):
    X = rng.normal(size=(500, size, size)) + imaginary * rng.normal(size=(500, size, size))
    with warnings.catch_warnings(action="error"):
        sh.shrink_eigenvalues(*thin_svd(X, centred))


@pytest.mark.parametrize(("p", "error"), [(2, ValueError), (4.5, TypeError)])
def test_a_bad_p_is_refused(p, error):
    with pytest.raises(error, match="p must"):
        sh.shrink_eigenvalues([3, 2, 1], 9, p=p)


def test_a_truncated_svd_is_refused(rng):
    lam, n = thin_svd(rng.normal(size=(50, 500)))
    with pytest.raises(ValueError, match="truncated SVD"):
        sh.shrink_eigenvalues(lam[:10], n, p=500)


@pytest.mark.parametrize("decibels", [50, 60])
def test_single_precision_keeps_the_noise_beneath_strong_sources(decibels, rng):
    sources = 10 ** (decibels / 20) * rng.normal(size=(200, 3)) @ rng.normal(size=(3, 50))
    X = (sources + rng.normal(size=(200, 50))).astype(np.float32)
    lam, n = thin_svd(X)
    assert sh.shrink_eigenvalues(lam, n, method="spiked")[-1] == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("p", [100, 300])
def test_directions_projected_out_do_not_lower_the_noise(p, rng):
    removed = np.linalg.qr(rng.normal(size=(p, 20))).Q
    X = rng.normal(size=(600, p)) * np.r_[5, 4, 3, np.ones(p - 3)]
    fit = sh.estimate(X - X @ removed @ removed.T, method="spiked")
    assert fit.noise == pytest.approx(1, rel=0.03)
    assert fit.rank == 3
