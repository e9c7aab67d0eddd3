import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shrinkage as sh
from tests.naive import assert_close, draw, factor_root, rebuilt, sample_covariance

every_method = pytest.mark.parametrize("method", sh.METHODS)


@every_method
@pytest.mark.parametrize(
    ("rows", "p", "complex_rows"), [(40, 9, False), (12, 30, False), (40, 9, True), (12, 30, True)]
)
@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
def test_a_batch_gives_the_numbers_of_a_loop(method, rows, p, complex_rows, rng):
    X = draw(rng, factor_root(rng, p), 2, 5, rows, complex_rows=complex_rows)
    X[0, 0] = X[0, 0].cumsum(0)
    X[0, 1, 3] *= 1e3
    X[0, 2, 5:8] = X[0, 2, 0]
    X[0, 3, :, 2] = 1
    X[1, 0] *= 1e-40
    before, batch = X.copy(), sh.estimate(X, method=method)
    assert_array_equal(X, before)
    assert_array_equal(batch.matrix, batch.matrix.conj().mT)
    for item in np.ndindex(2, 5):
        alone = sh.estimate(X[item], method=method)
        assert_close(batch.matrix[item], alone.matrix, 1e-7)
        assert repr(batch[item]) == repr(alone)


@pytest.mark.parametrize("method", ["spiked", "qis", "epanechnikov", "semicircle", "sample"])
@pytest.mark.parametrize("rows", [12, 80])
def test_data_matrix_and_eigenvalues_agree(method, rows, rng):
    X = draw(rng, factor_root(rng, 25), rows, complex_rows=True)
    S, order = sample_covariance(X), rng.permutation(25)
    expected = sh.estimate(X, method=method).matrix

    def shuffled(lam):
        return sh.shrink_eigenvalues(lam[order], rows - 1, method=method)[order.argsort()]

    assert_close(sh.shrink(S, rows - 1, method=method).matrix, expected)
    assert_close(rebuilt(S, shuffled), expected, 1e-2 if method == "spiked" else 1e-10)


@pytest.mark.parametrize("n", [5, 29, 30, 100.5])
def test_the_average_row_keeps_the_trace_and_the_order(n, rng):
    lam = np.sort(rng.gamma(2, size=30))
    shrunk = sh.shrink_eigenvalues(lam, n)
    assert_close(shrunk.sum(), lam.sum(), 1e-6)
    assert (np.diff(shrunk) >= 0).all() and lam[0] < shrunk[0] <= shrunk[-1] < lam[-1]
    assert_close(sh.shrink(np.diag(lam), n, scale=False).variances, shrunk)


def test_each_item_may_have_its_own_n(rng):
    S, n = sample_covariance(rng.normal(size=(2, 30, 6))), [9, 29]
    lam = np.linalg.eigvalsh(S)
    assert_close(
        sh.shrink(S, n).matrix, [sh.shrink(*item).matrix for item in zip(S, n, strict=True)]
    )
    assert_close(sh.shrink_eigenvalues(lam, n), list(map(sh.shrink_eigenvalues, lam, n)))


def test_one_row_about_a_known_mean():
    for rows in ("auto", "serial"):
        assert_close(
            sh.estimate([[3.0, -3.0]], assume_centered=True, rows=rows).correlation, np.eye(2)
        )


def test_layouts_and_dtypes(rng):
    X = rng.integers(0, 200, (7, 40, 6))
    expected = sh.estimate(X.astype(float)).matrix
    frozen = X.astype(float)
    frozen.flags.writeable = False
    for same in (
        X.tolist(),
        X.astype(np.uint8),
        (X + 32500).astype(np.int16),
        X.astype(">f4"),
        X.astype(object),
        np.asfortranarray(X),
        X.repeat(2, 2)[..., ::2],
        frozen,
    ):
        assert_close(sh.estimate(same).matrix, expected)
    assert_close(sh.estimate(X > 99).matrix, sh.estimate(1.0 * (X > 99)).matrix)
    assert sh.estimate(X[:0]).matrix.shape == (0, 6, 6)


def test_weights_and_missing_rows_by_item(rng):
    X, weights = rng.normal(size=(3, 30, 5)), rng.uniform(size=(3, 30))
    X[1, [2, 9], 3] = np.nan
    fit = sh.estimate(X, weights=weights, missing="drop")
    assert fit.dropped.tolist() == [0, 2, 0]
    assert_close(
        fit[1].matrix,
        sh.estimate(np.delete(X[1], [2, 9], 0), weights=np.delete(weights[1], [2, 9])).matrix,
    )


GOOD = np.random.default_rng(1).normal(size=(30, 5))


def spoiled(value, items=700):
    X = np.tile(GOOD, (3, items, 1, 1))
    X[2, 650, 8, 1] = value
    return X


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (spoiled(np.nan), {}, r"item \(2, 650\).*missing value \(NaN\) at row 8, column 1.*drop"),
        (spoiled(np.inf), {"loss": "F1"}, r"item \(2, 650\).*infinite"),
        (np.ma.masked_greater(GOOD, 2), {}, "missing"),
        (GOOD[:1], {}, "too few rows"),
        (GOOD[:0], {}, "too few rows"),
        (GOOD[:, :0], {}, "no columns"),
        (GOOD[:, 0], {}, "2-D"),
        (np.tile(GOOD[0], (9, 1)), {}, "no variance"),
        (GOOD * 1e200, {}, "change its units"),
        (GOOD * 1e-200, {}, "change its units"),
        ([[1, "n/a"], [2, 3]], {}, "numeric"),
        ([[1, 2], [3]], {}, "ragged"),
        (GOOD, {"method": "best"}, "unknown method.*loo"),
        (GOOD, {"loss": "L9"}, "unknown loss"),
        (GOOD, {"method": "linear", "loss": "F1"}, "loss= applies to method='spiked'"),
        (GOOD, {"loss": "F1", "noise": 0}, "noise must be positive"),
        (GOOD, {"loss": "F1", "rank": 1.5}, "whole number"),
        (GOOD, {"rows": "sorted"}, "unknown rows"),
        (GOOD, {"workers": 0}, "workers"),
        (GOOD, {"weights": np.ones(29)}, "one value a row"),
        (GOOD, {"weights": -np.ones(30)}, "negative"),
        (GOOD, {"weights": np.eye(30)[0]}, "too few rows"),
    ],
)
def test_bad_data(X, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sh.estimate(X, **options)


@every_method
@pytest.mark.parametrize(
    ("S", "message"),
    [
        ([[1, 0.5], [0.4, 1]], "not symmetric"),
        ([[1, 0.5j], [0.5j, 1]], "Hermitian"),
        ([[1, 2], [2, 1]], "not positive semidefinite"),
        ([[1, 0], [0, -1]], "not positive semidefinite"),
        ([[1, 0.5], [0.5, 0]], "not positive semidefinite"),
        ([[-1, 0], [0, -1]], "not positive semidefinite"),
        ([[1, np.nan], [np.nan, 1]], "NaN"),
        ([[np.inf, 0], [0, 1]], "infinite"),
        ([[0, 0], [0, 0]], "no variance"),
    ],
)
def test_bad_matrices(method, S, message):
    with pytest.raises(ValueError, match=f"item 7 of the batch.*{message}"):
        sh.shrink([np.eye(2)] * 7 + [S], 10, method=method)


def test_bad_shapes_counts_and_eigenvalues():
    for call, message in [
        (lambda: sh.shrink(GOOD, 9), "square"),
        (lambda: sh.shrink(np.eye(2), 0), "degrees of freedom"),
        (lambda: sh.shrink_eigenvalues([[1, 2], [1, -1]], 9), "item 1.*negative"),
        (lambda: sh.shrink_eigenvalues([1, np.nan], 9), "NaN"),
        (lambda: sh.shrink_eigenvalues(2.0, 9), "all p eigenvalues"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_singular_single_precision_matrix_is_accepted(rng):
    X = rng.normal(size=(20, 60)).astype(np.float32)
    fit = sh.shrink(X.T @ X / 20, 20)
    assert fit.rank == 20
    assert_close(fit.matrix, np.eye(60), 0.4)


def test_eigenvalues_alone_show_a_bulk_that_does_not_fit(rng):
    lam = np.linalg.eigvalsh(np.cov(rng.normal(size=(100, 400)) * rng.uniform(1, 3, (100, 1))))
    with pytest.warns(sh.ShrinkageWarning, match="Marchenko"):
        sh.shrink_eigenvalues(lam, 399, loss="F1")


@pytest.mark.parametrize("method", ["linear", "sample"])
def test_a_tall_complex_baseline_is_exactly_hermitian(method, rng):
    X = rng.normal(size=(300, 200)).view(complex) * np.arange(1, 101)
    matrix = sh.estimate(X, method=method).matrix
    assert np.array_equal(matrix, matrix.conj().T)
