import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

import shrinkage as sh
from tests.naive import assert_close, draw, factor_root


@pytest.mark.parametrize("method", ["loo", "spiked", "qis", "linear"])
@pytest.mark.parametrize("rows", [12, 90])
@pytest.mark.parametrize("complex_rows", [False, True])
def test_factored_operations_match_dense_ones(method, rows, complex_rows, rng):
    root = factor_root(rng, 30) * rng.uniform(1, 3, (30, 1))
    X, Y = (2 + draw(rng, root, 3, count, complex_rows=complex_rows) for count in (rows, 5))
    fit = sh.estimate(X, method=method)
    R, centred = fit.matrix, Y - X.mean(1, keepdims=True)
    inverse, variances = np.linalg.inv(R), R.diagonal(0, 1, 2).real
    assert_close(fit.precision, inverse)
    assert_close(fit.variances, variances)
    assert_close(fit.correlation, R / np.sqrt(variances[:, None] * variances[..., None]))
    assert_close(fit.logdet, np.linalg.slogdet(R)[1])
    assert_close(fit.solve(Y[0, 0]), inverse @ Y[0, 0])
    assert_close(fit.solve(Y[:, 0]), (inverse @ Y[:, 0, :, None])[..., 0])
    assert_close(fit.dot(Y.mT), R @ Y.mT)
    assert_close(fit.solve(Y.mT), inverse @ Y.mT)
    assert_close(
        fit.mahalanobis(Y), np.einsum("bki,bij,bkj->bk", centred.conj(), inverse, centred).real
    )
    white = fit.whiten(fit.mean[:, None] + np.linalg.cholesky(R).mT)
    assert_close(white.mT @ white.conj(), np.broadcast_to(np.eye(30), R.shape))
    R, centred = R[0], centred[0]
    if complex_rows:
        R, centred = (
            np.block([[R.real, -R.imag], [R.imag, R.real]]) / 2,
            np.c_[centred.real, centred.imag],
        )
    assert_close(fit.log_likelihood(Y)[0], multivariate_normal(cov=R).logpdf(centred))
    assert_close(fit[0].log_likelihood(Y[0, 0]), fit.log_likelihood(Y[0, 0])[0])


def test_an_empty_null_space_gives_the_singular_gaussian(rng):
    X = rng.normal(size=(60, 8)) * np.arange(1, 9)
    X -= X.mean(1, keepdims=True)
    fit = sh.estimate(X, null_space="empty")
    assert_close(fit.matrix @ fit.precision @ fit.matrix, fit.matrix)
    assert_close(
        fit.log_likelihood(X),
        multivariate_normal(fit.mean, fit.matrix, allow_singular=True).logpdf(X),
    )


def test_a_singular_sample_covariance_is_not_inverted(rng):
    fit = sh.estimate(rng.normal(size=(5, 9)), method="sample")
    assert fit.logdet == -np.inf
    with pytest.raises(ValueError, match="singular"):
        fit.solve(np.ones(9))


def test_indexes_pickles_and_is_frozen(rng):
    fit = sh.estimate(rng.normal(size=(2, 3, 20, 4)), loss="stein")
    for key in (1, (1, 2), (slice(None), 0), [1, 0], np.array([[True, False, True]] * 2)):
        assert_array_equal(fit[key].matrix, fit.matrix[key])
    assert [item.shape for item in fit] == [(3, 4, 4)] * 2
    assert_array_equal(pickle.loads(pickle.dumps(fit)), fit.matrix)
    assert "spiked" in repr(fit) and "stein" in repr(fit[0, 0])
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.labels = None
    with pytest.raises(ValueError, match="read-only"):
        fit.matrix[0] = 0
    np.asarray(fit)[...] = 0
    assert_allclose(np.asarray(fit), fit.matrix)


def test_bad_arguments(rng):
    fit = sh.estimate(rng.normal(size=(20, 4)))
    for call in (fit.solve, fit.whiten):
        with pytest.raises(ValueError, match="must have 4"):
            call(np.ones(5))
        with pytest.raises(ValueError, match="NaN"):
            call(np.full(4, np.nan))
