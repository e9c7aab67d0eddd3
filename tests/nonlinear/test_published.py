import warnings

import nonlinshrink
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.covariance import ledoit_wolf

import shrinkage as sh
from benchmarks import peers
from tests import naive
from tests.naive import assert_close, draw, factor_root

KERNELS = ["semicircle", "epanechnikov", "qis"]
TWINS = {
    "epanechnikov": nonlinshrink.shrink_cov,
    "linear": lambda X: ledoit_wolf(X)[0],
    "qis": peers.qis,
    "sample": lambda X: np.cov(X, rowvar=False),
    "semicircle": lambda X: peers.rebuilt(
        np.cov(X.T), lambda lam: naive.semicircle(lam, len(X) - 1)
    ),
}


@pytest.mark.parametrize("method", TWINS)
@pytest.mark.parametrize(("rows", "p"), [(200, 50), (31, 75), (1000, 3), (400, 100)])
def test_agrees_with_a_peer(method, rows, p, rng):
    X = 5 + draw(rng, factor_root(rng, p), rows)
    assert_close(sh.estimate(X, method=method).matrix, TWINS[method](X), 1e-8)


def test_linear_and_sample_with_a_known_mean_weights_and_mixed_units(rng):
    X, weights = 1 + rng.normal(size=(40, 9)) * np.arange(1, 10), rng.uniform(size=40)
    assert_close(
        sh.estimate(X, method="linear", assume_centered=True).matrix,
        ledoit_wolf(X, assume_centered=True)[0],
    )
    X *= np.geomspace(1e-13, 1e5, 9)
    assert_allclose(
        sh.estimate(X, method="sample", weights=weights).matrix,
        np.cov(X.T, aweights=weights),
        rtol=1e-9,
    )


def test_epanechnikov_with_eigenvalues_1e10_apart():
    lam = np.geomspace(1, 1e10, 40)
    assert_allclose(
        sh.shrink_eigenvalues(lam, 160, method="epanechnikov"),
        naive.epanechnikov(lam, 160),
        rtol=1e-11,
    )


def test_a_long_spectrum_is_split_between_threads(rng):
    lam = np.sort(rng.gamma(2, size=1501))
    assert_allclose(
        sh.shrink_eigenvalues(lam, 4000, method="qis"), peers.qis_eigenvalues(lam, 4000)
    )


def test_semicircle_floor(rng):
    lam = np.linalg.eigvalsh(np.cov(draw(rng, factor_root(rng, 30), 61).T))
    assert_allclose(
        sh.shrink_eigenvalues(lam, 60, method="semicircle", floor=1.1),
        naive.semicircle(lam, 60, 1.1),
    )


@pytest.mark.parametrize("method", KERNELS)
def test_kernels_warn_only_near_p_equal_n(method, rng):
    X = rng.normal(size=(100, 50))
    with pytest.warns(sh.ShrinkageWarning, match="near n.*default"):
        sh.estimate(X[:52], method=method)
    with warnings.catch_warnings(action="error"):
        for rows in (2, 3, 8, 100):
            assert np.linalg.eigvalsh(sh.estimate(X[:rows], method=method).matrix)[0] > 0
