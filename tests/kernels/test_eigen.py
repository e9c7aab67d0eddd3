import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkage as sh
from shrinkage._linalg.spectrum import eigh
from tests.naive import rotated_root


def hard_matrices(rng, p):
    spectra = [
        np.ones(p),
        np.arange(p) // 3,
        np.arange(p) == 0,
        np.geomspace(1, 1e-30, p),
        1 + 1e-15 * np.arange(p),
        rng.uniform(size=p),
    ]
    roots = [rotated_root(rng, spectrum * 1.0) for spectrum in spectra]
    matrices = [root @ root.T for root in roots]
    grades = np.geomspace(1, 1e-120, p)
    wilkinson = np.diag(np.abs(np.arange(p) - p // 2)) + np.eye(p, k=1) + np.eye(p, k=-1)
    graded = [matrices[-1] * np.outer(g, g) for g in (grades, grades[::-1])]
    scaled = [matrices[-1] * size for size in (1e-300, 1e300, -1, 0)]
    return np.array([*matrices, *graded, *scaled, wilkinson, np.diag(spectra[-1]), np.ones((p, p))])


@pytest.mark.parametrize("p", [1, 2, 3, 4, 7, 16, 33, 64, 96])
@pytest.mark.parametrize("is_complex", [False, True])
def test_lanes_are_as_accurate_as_lapack(p, is_complex, rng):
    matrices = hard_matrices(rng, p)
    if is_complex:
        unitary = np.linalg.qr(rng.normal(size=(p, p)) + 1j * rng.normal(size=(p, p)))[0]
        matrices = np.r_[matrices, unitary @ matrices @ unitary.conj().T]
    values, vectors = eigh(matrices)
    expected = np.linalg.eigvalsh(matrices)[:, ::-1]
    size, tolerance = np.abs(expected).max(1, keepdims=True) + 1e-305, 1e-15 * (p + 4)
    assert_allclose(values / size, expected / size, rtol=0, atol=tolerance)
    assert np.abs(vectors.conj() @ vectors.mT - np.eye(p)).max() < tolerance
    assert (
        np.abs((vectors.mT * values[:, None] @ vectors.conj() - matrices) / size[..., None]).max()
        < tolerance
    )


def test_a_lane_does_not_depend_on_its_neighbours(rng):
    matrices = hard_matrices(rng, 12)
    order = rng.permutation(len(matrices))
    for shuffled, plain in zip(eigh(matrices[order]), eigh(matrices), strict=True):
        assert_array_equal(shuffled, plain[order])


@pytest.mark.parametrize("spike", [2e5, 5e5, 1e6])
@pytest.mark.parametrize(("rows", "p"), [(700, 300), (300, 700)])
def test_a_huge_spike_leaves_the_noise_of_a_large_matrix_exact(spike, rows, p, rng):
    X = rng.normal(size=(rows, p))
    X[:, 0] *= spike
    values = np.linalg.svd(X - X.mean(0), compute_uv=False) ** 2 / (rows - 1)
    expected = sh.shrink_eigenvalues(values, rows - 1, p, loss="F1")[-1]
    assert_allclose(sh.estimate(X, loss="F1").noise, expected, rtol=3e-8)


@pytest.mark.parametrize("shape", [(700, 300), (60, 200), (8, 200, 20)])
@pytest.mark.parametrize("size", [1e7, 1e8, 1e11])
@pytest.mark.parametrize("dtype", [float, np.float32])
def test_huge_columns_leave_the_noise_of_the_others(shape, size, dtype, rng):
    X = rng.normal(size=shape).astype(dtype)
    X[..., [3, -1]] *= size
    with warnings.catch_warnings(action="error"):
        fit = sh.estimate(X, loss="F1")
    assert_allclose(fit.noise, 1, rtol=0.08)
    assert np.all(fit.rank == 2)
    assert_allclose(fit.mahalanobis(X).mean() / shape[-1], 1, rtol=0.08)


def test_a_noise_that_rounding_hides_is_warned_of(rng):
    X = rng.normal(size=(200, 20))
    X[:, 3] *= 1e8
    with pytest.warns(sh.ShrinkageWarning, match="rounding hides"):
        sh.shrink(np.cov(X.T), 199, loss="F1")
    X[:, 3] *= 1e8
    with pytest.warns(sh.ShrinkageWarning, match="rounding hides"):
        sh.estimate(X, loss="F1")
