"""Wide data with many strong pairs, whose links are kept beside the factors."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import signal

import shrinkage as sh
from shrinkage.sklearn import ShrinkagePCA
from tests.naive import assert_close, assert_same_covariance, draw, kl_loss

P = 540


def chains(rng, rows=40, p=P, complex_rows=False):
    """Neighbours correlate at 0.95, but the columns are in no order and have their own units."""
    noise = draw(rng, np.eye(p + 60), rows, complex_rows=complex_rows)
    order, units = rng.permutation(p), rng.uniform(0.8, 1.2, p)
    X = signal.lfilter([(1 - 0.95**2) ** 0.5], [1, -0.95], noise)[:, 60:]
    truth = 0.95 ** abs(np.subtract.outer(order, order)) * np.outer(units, units)
    return X[:, order] * units, truth


def test_wide_data_keep_all_their_strong_pairs(rng):
    X = rng.normal(size=(50, 1500)).repeat(3, 1) + 0.15 * rng.normal(size=(50, 4500))
    sh.estimate(X[:, :P]).solve(np.ones(P))  # compiles and imports
    tracemalloc.start()
    fit = sh.estimate(X)
    fit.solve(np.ones(4500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes
    kept = int(fit.notes[-1].removesuffix(" strong correlations were kept from shrinking"))
    assert 3000 <= kept < 3060
    assert fit.correlation.diagonal(1)[::3].min() > 0.88


def test_a_long_chain_is_found_in_any_order(rng):
    X, truth = chains(rng, 60, 700)
    assert kl_loss(sh.estimate(X), truth) < 0.1 * kl_loss(sh.estimate(X, scale=False), truth)


@pytest.mark.parametrize("complex_rows", [False, True])
def test_operations_match_dense_ones(complex_rows, rng):
    X = chains(rng, complex_rows=complex_rows)[0]
    batch = sh.estimate([rng.normal(size=X.shape) + 0 * X, X])
    assert_same_covariance(batch[1], sh.estimate(X).matrix, 1e-8)
    R, Y = batch.matrix, draw(rng, np.eye(P), 3, complex_rows=complex_rows)
    inverse, variances = np.linalg.inv(R), R.diagonal(0, 1, 2).real
    centred, some = Y - batch.mean[:, None], rng.permutation(P)[:70]
    assert np.array_equal(R, R.conj().mT)
    assert_close(batch.dot(Y.T), R @ Y.T)
    assert_close(batch.solve(Y.T), inverse @ Y.T)
    assert_close(batch.precision, inverse)
    assert_close(batch.variances, variances)
    assert_close(batch.correlation, R / np.sqrt(variances[:, None] * variances[..., None]))
    assert_close(batch._inverse.diagonal(), inverse.diagonal(0, 1, 2).real)
    assert_close(batch.logdet, np.linalg.slogdet(R)[1])
    assert_close(batch.mahalanobis(Y), np.vecdot(centred, centred @ inverse.mT).real)
    assert_close(batch.select(some).matrix, R[:, some][..., some])
    assert_close((3 * batch).matrix, 3 * R)
    assert_close(batch[1].components(4)[0], np.linalg.eigvalsh(R[1])[:-5:-1])
    white = batch[1].whiten(batch[1].mean + np.linalg.cholesky(R[1]).T)
    assert_close(white.T @ white.conj(), np.eye(P))


def test_they_are_stored_whole(rng, tmp_path):
    fit, path = sh.estimate(chains(rng)[0]), tmp_path / "fit.npz"
    fit.save(path)
    for back in sh.load(path), pickle.loads(pickle.dumps(fit)):
        assert np.array_equal(back.matrix, fit.matrix) and back.notes == fit.notes
    with np.load(path) as file:
        stored = dict(file)
    V, floor, A = stored["vectors"], stored["floor"], np.eye(P)
    A[range(P), stored["parents"]] -= stored["slopes"]
    L = np.linalg.solve(A, np.diag(stored["scales"]))
    assert_close(L @ (V.T * (stored["values"] - floor) @ V + floor * np.eye(P)) @ L.T, fit.matrix)
    assert json.loads(stored["header"].item())["version"] == 2
    for parents in np.full(P, P), np.roll(range(P), 1), np.arange(P):
        np.savez(path, **stored | {"parents": parents, "slopes": np.full(P, 0.5)})
        with pytest.raises(ValueError, match="damaged"):
            sh.load(path)


@pytest.mark.parametrize("gaps", [0, 0.01])
def test_such_an_estimate_serves_as_a_target(gaps, rng):
    X, truth = chains(rng, 110, 1100)
    earlier, rows = sh.estimate(X[:90]), np.where(rng.random((20, 1100)) < gaps, np.nan, X[90:])
    fit = sh.estimate(rows, target=earlier, missing="impute")
    assert kl_loss(fit, truth) < kl_loss(earlier, truth) + 0.005 + 2 * gaps


def test_under_a_target_the_strongest_pairs_are_kept(rng):
    X, order = rng.normal(size=(50, 600)).repeat(2, 1), rng.permutation(1200)
    fit = sh.estimate(X, target=np.eye(1200))
    assert np.count_nonzero(fit.correlation.diagonal(1)[::2] > 0.9) == 500
    shuffled = sh.estimate(X[:, order], target=np.eye(1200)).correlation
    assert np.array_equal(shuffled > 0.9, fit.correlation[np.ix_(order, order)] > 0.9)


def test_gaps_keep_a_long_chain(rng):
    X, truth = chains(rng, 60, 700)
    fit = sh.estimate(np.where(rng.random(X.shape) < 0.05, np.nan, X), missing="impute")
    assert kl_loss(fit, truth) < kl_loss(sh.estimate(X), truth) + 0.02


@pytest.mark.parametrize("complex_rows", [False, True])
def test_gaps_among_exact_copies(complex_rows, rng):
    X = draw(rng, np.eye(200), 40, complex_rows=complex_rows)[:, rng.integers(200, size=P)]
    fit = sh.estimate(np.where(rng.random(X.shape) < 0.1, np.nan, X), missing="impute")
    assert np.abs(np.log(fit.variances / X.var(0))).max() < 1


def test_a_forecast_keeps_them(rng):
    X = 0.01 * rng.normal(size=(120, P))
    X[:, :40] = 0.9 * X[:, 100:140] + 0.44 * X[:, :40]
    backtest = sh.forecast(X, at=[110, 120])
    assert backtest.correlation[:, range(40), range(100, 140)].min() > 0.7


def test_those_who_use_an_estimate_take_its_links(rng):
    X, truth = chains(rng, 60)
    new = draw(rng, np.linalg.cholesky(truth), 3000)
    assert 0.004 < sh.fit_detector(X, np.ones(P)).detect(new, 0.02).mean() < 0.05
    best = sh.minimum_variance(X)
    assert best.variance == pytest.approx(best.weights @ truth @ best.weights, rel=0.5)
    pca = ShrinkagePCA(3).fit(X)
    W, noise = pca.components_, pca.noise_variance_
    model = W.T * (pca.explained_variance_ - noise) @ W + noise * np.eye(P)
    expected = sh.shrink(model, 1e6, method="sample").log_likelihood(new[:5] - pca.mean_)
    assert_close(pca.score_samples(new[:5]), expected)
