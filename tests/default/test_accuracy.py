import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard
from scipy.optimize import isotonic_regression
from sklearn.covariance import ledoit_wolf

import shrinkage as sh
from tests.naive import (
    assert_close,
    assert_same_covariance,
    draw,
    factor_root,
    kl_loss,
    left_out_residues,
    qis,
    rotated_root,
)

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")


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


@pytest.mark.parametrize("rows", [30, 90])
def test_is_near_the_leave_one_out_average(rows, rng):
    X = draw(rng, np.diag(np.geomspace(1, 30, 10)), rows) * rng.uniform(0.5, 2, (rows, 1))
    slow = left_out_residues(X).mean(0)
    fit = sh.estimate(X, assume_centered=True, scale=False, rows="independent")
    found, expected = (
        np.linalg.eigvalsh(fit.matrix)[::-1],
        isotonic_regression(slow, increasing=False).x,
    )
    assert_allclose(found.sum(), expected.sum(), rtol=1e-7)
    assert np.abs(np.log(found / expected)).mean() < 5 / rows


def mean_loss(X, truth):
    return np.mean([kl_loss(fit, truth) for fit in sh.estimate(X)])


def test_heavy_tailed_rows_are_left_out_in_groups_of_their_own(rng):
    root = factor_root(rng, 40)
    X = draw(rng, root, 20, 60) / np.sqrt(rng.chisquare(4, (20, 60, 1)) / 2)
    assert mean_loss(X, root @ root.T) < 0.09


def test_only_homogeneous_rows_of_many_columns_are_averaged(rng):
    root = factor_root(rng, 200)
    X = draw(rng, root, 2, 500)
    assert mean_loss(X, root @ root.T) < 0.008
    assert mean_loss(X / np.sqrt(rng.chisquare(4, (2, 500, 1)) / 2), root @ root.T) < 0.03


def test_the_margin_guards_the_inverse(rng):
    root = rotated_root(rng, np.geomspace(1, 1000, 30))
    new = draw(rng, root, 500)
    fits = sh.estimate(draw(rng, root, 100, 33), assume_centered=True)
    assert np.mean([fit.mahalanobis(new).mean() / 30 for fit in fits]) < 1.05


def test_the_margin_guards_wide_spectra(pines, rng):
    few = np.array([rng.choice(pines, 12, replace=False) for _ in range(400)])
    distances = sh.estimate(few).mahalanobis(pines[::4]).mean(1) / pines.shape[1]
    assert np.exp(np.log(distances).mean()) < 2.85


def test_equal_sources_stay_apart(rng):
    root = rotated_root(rng, np.r_[np.full(4, 1000), np.ones(8)])
    fits = sh.estimate(draw(rng, root, 400, 8))
    assert np.median([kl_loss(fit, root @ root.T) for fit in fits]) < 0.43


def test_new_rows_of_sparse_counts_leave_the_span(rng):
    distances = []
    for counts in rng.poisson(0.02, (12, 1100, 80)):
        counts = counts[:, counts[:100].any(0)]
        distances.append(sh.estimate(counts[:100]).mahalanobis(counts[100:]) / counts.shape[1])
    assert np.mean(distances) < 1.8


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


def test_a_handful_of_rows_is_mostly_noise(rng):
    spread = np.linalg.cond(sh.estimate(rng.normal(size=(500, 5, 3)), scale=False).matrix)
    assert np.quantile(spread, 0.9) < 2


@pytest.mark.parametrize("p", [4, 5, 6, 8])
def test_a_nearly_square_table_is_not_nearly_singular(p, rng):
    precisions = sh.estimate(rng.normal(size=(1000, p + 2, p))).precision
    assert np.count_nonzero(np.trace(precisions, axis1=1, axis2=2) > 10 * p) < 6


def test_a_handful_of_rows_keeps_a_factor_of_many_columns(rng):
    X = rng.normal(size=(100, 5, 1)) + 0.2 * rng.normal(size=(100, 5, 50))
    assert np.median(sh.estimate(X).correlation) > 0.6


@pytest.mark.parametrize("assume_centered", [False, True])
@pytest.mark.parametrize(("rows", "p"), [(3, 4), (4, 2), (6, 9), (12, 3)])
def test_a_single_row_that_is_not_zero(rows, p, assume_centered):
    X = np.zeros((rows, rows, p))
    X[range(rows), range(rows)] = np.arange(p) % 3
    fits = sh.estimate(X, assume_centered=assume_centered)
    assert np.linalg.eigvalsh(fits.matrix).min() > 0


def test_a_handful_of_rows_keeps_an_exact_relation(rng):
    X = rng.normal(size=(100, 5, 1)) + 1e-3 * rng.normal(size=(100, 5, 2))
    assert sh.estimate(X, scale=False).correlation[:, 0, 1].min() > 0.99


def test_quiet_columns_of_rare_events_are_pulled_up(rng):
    X = rng.exponential(size=(20, 60, 40)) * (rng.random((20, 60, 40)) < 0.1)
    truth = 0.19 * np.eye(40)
    assert np.median([kl_loss(fit, truth) for fit in sh.estimate(X)]) < 0.45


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
        copies = method == "loo" and data.shape[1] == 38  # Their correlation is kept.
        assert np.linalg.eigvalsh(fit.correlation)[0] > (1e-9 if copies else 1e-6)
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


def test_a_column_that_is_constant_but_for_rounding_costs_no_direction(rng):
    X, total = rng.normal(size=(1000, 5)), rng.dirichlet(np.ones(5), 1000).sum(1)
    for data in (np.c_[X, total], np.c_[X, 1.7e9 + 90 * X[::-1, 0]].astype(np.float32)):
        for method in ("loo", "sample"):
            fit = sh.estimate(data, method=method)
            assert fit.rank == 6
            assert_same_covariance(fit.matrix[:5, :5], np.cov(X.T), 0.15)


def test_a_constant_column_among_plentiful_rows_has_next_to_no_variance(rng):
    variances = sh.estimate(np.c_[rng.normal(size=(2000, 3)), np.ones(2000)]).variances
    assert 0 < variances[3] < 0.02


def test_a_nearly_constant_column_has_next_to_no_variance(rng):
    X, last = 0.01 * draw(rng, factor_root(rng, 20), 250), np.arange(250) == 249
    for change in (0, 1e-12, 1e-6):
        fit = sh.estimate(np.c_[X, 1e-4 + change * last])
        weights = fit.solve(np.ones(21))
        assert weights[-1] / weights.sum() > 0.99
        assert kl_loss(fit.matrix[:20, :20], sh.estimate(X).matrix) < 0.005


@pytest.mark.parametrize(("rows", "size"), [(20, 3.5), (1000, 9)])
def test_heavy_tails_count_whole(rows, size, rng):
    X = rng.normal(size=(rows, 10 * rows if rows < 100 else 300))
    X[0] *= size
    fit = sh.estimate(X, assume_centered=True)
    assert fit.variances.sum() == pytest.approx((X**2).mean(0).sum(), rel=0.01)
    own = X[0] @ fit.dot(X[0]) / (X[0] @ X[0])
    assert own < 0.4 * (X[0] @ X[0]) / rows  # A sign of large rows to come, in any direction.


def test_few_rows_make_no_wild_scales(rng):
    fits = sh.estimate(rng.normal(size=(2000, 4, 4)))
    assert np.quantile(np.ptp(np.log(fits.scales), axis=-1), 0.95) < 0.5


def test_frequent_rows_of_discrete_data_are_not_replicates(rng):
    one_hot = np.eye(8)[rng.choice(8, 2000, p=np.arange(1, 9) / 36)]
    rare = rng.random((3000, 5)) < 0.004
    idle = rng.normal(size=(2000, 6)) * (rng.random((2000, 1)) < 0.3)
    for X in (one_hot, rare, idle):
        assert_allclose(sh.estimate(X).variances, X.var(0), rtol=0.35)
    assert sh.estimate(one_hot[:100]).repeats == 0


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


@pytest.mark.parametrize("rows", [25, 50, 100])
def test_ahead_of_the_packaged_methods_on_real_spectra(rows, pines, rng):
    def standardised(X):
        return ledoit_wolf(X / X.std(0))[0] * np.outer(X.std(0), X.std(0))

    rivals = [lambda X: ledoit_wolf(X)[0], standardised, qis]
    scores = []
    for _ in range(8):
        X = rng.permutation(pines[:, ::4])
        train, test = X[:rows], X[rows:]
        matrices = [sh.estimate(train).matrix, *(rival(train) for rival in rivals)]
        scores.append([kl_loss(matrix, np.cov(test.T)) for matrix in matrices])
    default, *others = np.mean(scores, axis=0)
    assert default < min(others) - 0.02
