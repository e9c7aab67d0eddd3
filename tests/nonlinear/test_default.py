import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard
from scipy.optimize import isotonic_regression

import shrinkage as sh
from benchmarks import accuracy
from shrinkage._methods import loo
from tests.naive import assert_close, draw, factor_root, kl_loss, left_out_residues, rotated_root


def oracle_loss(X, truth):
    """Of the best eigenvalues on the sample eigenvectors."""
    V = np.linalg.eigh(np.cov(X.T))[1]
    best = np.einsum("ij,ik,kj->j", V.conj(), truth, V).real
    null = max(X.shape[1] - len(X) + 1, 1)
    best[:null] = best[:null].mean()
    return kl_loss(V * best @ V.conj().T, truth)


def assert_accurate(fit, X, root):
    truth = root @ root.T
    assert kl_loss(fit, truth) < 1.4 * oracle_loss(X, truth) + 0.03


POPULATIONS = {
    "factors": lambda rng: factor_root(rng, 40),
    "three levels": lambda rng: rotated_root(rng, np.repeat([1.0, 5, 50], [16, 16, 8])),
    "a spike of 1e8": lambda rng: rotated_root(rng, np.r_[1e8, np.ones(39)]),
}


@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.parametrize("rows", [20, 39, 40, 41, 42, 160])
@pytest.mark.parametrize("complex_rows", [False, True])
def test_near_the_oracle_at_any_shape(population, rows, complex_rows, rng):
    root = POPULATIONS[population](rng)
    X = 3 + draw(rng, root, rows, complex_rows=complex_rows)
    assert_accurate(sh.estimate(X, rows="independent"), X, root)
    assert_accurate(sh.shrink(np.cov(X.T), rows - 1), X, root)


def test_is_the_leave_one_out_average_made_monotone(rng, monkeypatch):
    monkeypatch.setattr(loo, "_groups", lambda rows: (np.arange(1, rows + 1), 0))
    X = draw(rng, factor_root(rng, 10), 90)
    expected = isotonic_regression(left_out_residues(X).mean(0), increasing=False).x
    fit = sh.estimate(X, assume_centered=True, scale=False, rows="independent")
    assert_allclose(np.linalg.eigvalsh(fit.matrix)[::-1], expected, rtol=1e-7)


def test_a_large_matrix_loses_little_by_projecting_only_some_rows(rng, monkeypatch):
    root = rotated_root(rng, np.geomspace(1, 100, 200))
    X = draw(rng, root, 900) * np.sqrt(3 / rng.chisquare(5, (900, 1)))
    X[17] *= 25
    exact = sh.estimate(X)
    monkeypatch.setattr(loo, "LARGE", 100)
    quick = sh.estimate(X)
    assert quick.outliers == exact.outliers == (17,)
    assert 0 < abs(kl_loss(quick, root @ root.T) - kl_loss(exact, root @ root.T)) < 0.005


def test_widely_spread_eigenvalues_and_heavy_tails(rng):
    root = rotated_root(rng, np.geomspace(1, 1e10, 30))
    X = draw(rng, root, 120)
    assert_accurate(sh.estimate(X), X, root)
    root = factor_root(rng, 50)
    X = draw(rng, root, 200) / np.sqrt(rng.chisquare(3, (200, 1)))
    assert_accurate(sh.estimate(X), X, root)


@pytest.mark.parametrize(("rows", "limit"), [(2, 0.1), (3, 0.1), (5, 0.1), (11, 0.05)])
def test_very_few_rows(rows, limit, rng):
    fits = sh.estimate(rng.normal(size=(30, rows, 30)))
    assert np.median([kl_loss(fit, np.eye(30)) for fit in fits]) < limit


def test_one_feature_gives_the_sample_variance(rng):
    for x in (rng.normal(size=300), [1.0, 4.0], np.arange(200) % 37 == 5, rng.integers(3, size=50)):
        fit = sh.estimate(np.array(x)[:, None], rows="independent")
        assert_allclose(fit.matrix, [[np.var(x, ddof=1)]])


@pytest.mark.parametrize("unit", [1e-150, 1e150])
@pytest.mark.parametrize("rows", [15, 70])
def test_no_result_depends_on_the_unit(unit, rows, rng):
    X = draw(rng, factor_root(rng, 30), rows)
    assert_close(sh.estimate(X * unit).matrix / unit**2, sh.estimate(X).matrix, 1e-8)


def test_mixed_units_and_a_large_mean(rng):
    root, units = factor_root(rng, 60), np.repeat([1e-13, 1e-5], 30)
    X = draw(rng, root, 70)
    assert_accurate(sh.estimate(X * units).matrix / np.outer(units, units), X, root)
    assert np.isfinite(sh.estimate(X * np.repeat([1e-140, 1e140], [55, 5])).matrix).all()
    assert_close(sh.estimate(X + 1e9).matrix, sh.estimate(X).matrix, 1e-5)


def test_exactly_tied_eigenvalues(rng):
    X = 300.0 * rng.permutation(hadamard(64))[:, 1:41]
    assert_close(sh.estimate(X.astype(np.float16)).matrix, np.cov(X.T), 1e-6)


@pytest.mark.parametrize("method", ["loo", "spiked", "qis", "epanechnikov", "semicircle", "linear"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rank_deficient_data(method, dtype, rng):
    X = (1e-5 * (draw(rng, factor_root(rng, 32), 128) + 50 * rng.normal(size=32))).astype(dtype)
    filtered = draw(rng, rotated_root(rng, np.geomspace(1e-26, 1e-24, 12), 60), 100).astype(dtype)
    for data, rank in [
        (X - X.mean(1, keepdims=True), 31),
        (X[:, np.r_[:32, :6]], 32),
        (np.c_[X, np.full((128, 2), 0.1, dtype)], 32),
        (filtered, 12),
    ]:
        fit, empty = (
            sh.estimate(data, method=method, null_space=null) for null in ("fill", "empty")
        )
        assert method == "spiked" or (fit.rank == rank and "rank-deficient" in repr(fit))
        assert np.linalg.eigvalsh(fit.correlation)[0] > 1e-6
        assert np.linalg.matrix_rank(empty.matrix) == rank
        spread = np.linalg.eigvalsh(np.cov(empty.whiten(data).T))[::-1]
        assert spread[rank - 1] > 0.05 and spread[rank] < 1e-10


@pytest.mark.parametrize("method", ["loo", "qis"])
@pytest.mark.parametrize("rank", [1, 10])
def test_filling_a_large_null_space_leaves_the_variances(method, rank, rng):
    X = draw(rng, rotated_root(rng, np.ones(rank), 60), 300)
    assert_allclose(sh.estimate(X, method=method).variances.sum(), X.var(0).sum(), rtol=0.05)


def test_a_column_with_one_event_keeps_a_variance(rng):
    X = np.c_[rng.normal(size=(2000, 2)) * 9, np.arange(2000) == 77]
    for scale in (True, False):
        assert_allclose(sh.estimate(X, scale=scale).variances, X.var(0), rtol=0.7)


def test_autocorrelated_rows(rng):
    root = factor_root(rng, 40)
    X = draw(rng, root, 100, lag_one=0.9)
    fit, blind = sh.estimate(X), sh.estimate(X, rows="independent")
    assert fit.serial and not blind.serial and not sh.estimate(rng.permutation(X)).serial
    assert kl_loss(fit, root @ root.T) < 0.15 < 1 < kl_loss(blind, root @ root.T)


@pytest.mark.parametrize("lag_one", [0, 0.8])
@pytest.mark.parametrize(("p", "half_life"), [(40, 30), (150, 15), (300, 5)])
def test_exponential_weights_follow_a_change(lag_one, p, half_life, rng):
    root = factor_root(rng, p)
    X = draw(rng, root, 500, lag_one=lag_one)
    X[:100] *= 4
    fit = sh.estimate(X, weights=sh.exponential_weights(500, half_life))
    assert kl_loss(fit, root @ root.T) < 0.15


def test_irregular_weights_on_autocorrelated_rows(rng):
    root = factor_root(rng, 100)
    fits = sh.estimate(draw(rng, root, 3, 120, lag_one=0.9), weights=rng.exponential(size=120))
    assert max(kl_loss(fit, root @ root.T) for fit in fits) < 0.15


def test_equal_and_zero_weights(rng):
    X = draw(rng, factor_root(rng, 20), 50)
    assert_close(
        sh.estimate(X, weights=7.0 * (np.arange(50) < 30)).matrix, sh.estimate(X[:30]).matrix
    )


@pytest.mark.parametrize("rows", [20, 80])
def test_repeated_rows_do_not_leak(rows, rng):
    root = factor_root(rng, 60)
    X = draw(rng, root, rows)
    fit = sh.estimate(X.repeat(3, axis=0))
    assert fit.repeats == 2 * rows
    assert_close(fit.matrix, sh.estimate(X).matrix)
    resample = X[rng.integers(rows, size=rows)]
    assert_accurate(sh.estimate(resample), np.unique(resample, axis=0), root)


def test_frequent_rows_of_discrete_data_are_not_copies(rng):
    one_hot = np.eye(8)[rng.choice(8, 2000, p=np.arange(1, 9) / 36)]
    rare = rng.random((3000, 5)) < 0.004
    idle = rng.normal(size=(2000, 6)) * (rng.random((2000, 1)) < 0.3)
    for X in (one_hot, rare, idle):
        assert_allclose(sh.estimate(X).variances, X.var(0), rtol=0.35)
    assert sh.estimate(one_hot).repeats == 0


@pytest.mark.parametrize("size", [15, 1e3, 1e9])
@pytest.mark.parametrize(("rows", "where"), [(120, [37]), (25, [0]), (120, [5, 60, 119])])
def test_outlier_rows_do_not_inflate_the_other_directions(size, rows, where, rng):
    root = factor_root(rng, 40)
    X = draw(rng, root, rows)
    clean = np.median(np.linalg.eigvalsh(sh.estimate(X).matrix))
    X[where] *= size ** np.linspace(1, 1.5, len(where))[:, None]
    fit = sh.estimate(X)
    assert fit.outliers == tuple(where)
    assert np.median(np.linalg.eigvalsh(fit.matrix)) < 1.2 * clean
    assert sh.estimate(X, outliers="keep").outliers == ()


def test_an_outlier_does_not_hide_autocorrelation(rng):
    X = draw(rng, factor_root(rng, 30), 200, lag_one=0.9)
    X[50] *= 1000
    fit = sh.estimate(X)
    assert fit.serial and fit.outliers == (50,)


def test_gaussian_rows_are_not_outliers(rng):
    for rows, p in [(8, 3), (20, 2), (30, 10), (15, 40)]:
        fits = sh.estimate(draw(rng, factor_root(rng, p), 1000, rows))
        assert fits.outliers.astype(bool).mean() < 0.01


def test_wide_data_stay_factored(rng):
    X = rng.normal(size=(200, 50_000))
    tracemalloc.start()
    solved = sh.estimate(X).solve(np.ones(50_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.nbytes
    assert abs(solved.mean() - 1) < 0.02
    with pytest.raises(MemoryError, match="dense result"):
        np.asarray(sh.estimate(rng.normal(size=(3, 1_000_000))))


@pytest.mark.parametrize("name", accuracy.SETS)
def test_ahead_of_the_packaged_methods_on_real_data(name, real_data):
    methods = {
        key: method
        for key, method in accuracy.methods(True).items()
        if key == "default" or key[:2] in ("LW", "QI")
    }
    with np.errstate(all="ignore"):
        default, *others = np.mean(
            [accuracy.behind(accuracy.mean_scores(methods, name, g, True)) for g in (1, 2)], axis=0
        )
    assert default <= min(others) / 5
