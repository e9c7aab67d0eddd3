"""Matrices in single precision, against the same rows in double."""

import warnings

import numpy as np
import pytest
import scipy.linalg

import shrinkage as sh
from tests.naive import assert_close

SINGLE = {0: np.float32, 1j: np.complex64}
either_field = pytest.mark.parametrize("imaginary", SINGLE)


def normal(rng, imaginary, *shape):
    return (rng.normal(size=shape) + imaginary * rng.normal(size=shape)) / abs(1 + imaginary)


def jammed(rng, imaginary, n, p, jammers, decibels):
    steering = 10 ** (decibels / 20) * normal(rng, imaginary, jammers, p)
    return normal(rng, imaginary, n, jammers) @ steering + normal(rng, imaginary, n, p)


def product(X, dtype=None):
    """Summed in blocks as BLAS does, but with the same rounding on every processor."""
    terms = (X[:, :, None] * X.conj()[:, None] / len(X)).astype(dtype or X.dtype)
    return sum(terms[start : start + 200].sum(0) for start in range(0, len(X), 200))


def variance_ratios(X, dtype, **options):
    """From single precision over from double, in the extreme directions and those between."""
    with warnings.catch_warnings(action="ignore"):
        single = sh.shrink(product(X, dtype), len(X), **options)
        double = sh.shrink(product(X), len(X), **options)
    return scipy.linalg.eigvalsh(single.matrix, double.matrix)


@either_field
@pytest.mark.parametrize("options", [{}, {"scale": False}, {"method": "spiked"}], ids=str)
@pytest.mark.parametrize(
    ("n", "p", "jammers", "decibels"),
    [(30, 4, 1, 53), (32, 8, 5, 53), (64, 16, 3, 55), (20, 32, 3, 53), (200, 64, 3, 50)],
)
def test_the_noise_beneath_jammers_is_kept(n, p, jammers, decibels, options, imaginary, rng):
    for _ in range(10):
        X = jammed(rng, imaginary, n, p, jammers, decibels)
        ratios = variance_ratios(X, SINGLE[imaginary], **options)
        assert 1 / 4 < ratios.min() < ratios.max() < 4


@either_field
def test_noise_that_rounding_has_made_negative_is_kept(imaginary, rng):
    X = jammed(rng, imaginary, 200, 64, 3, 56)
    error = product(X, SINGLE[imaginary]) - product(X)
    assert np.linalg.eigvalsh(product(X) + error)[0] < 0
    ratios = variance_ratios(X, SINGLE[imaginary])
    assert ratios.min() > 1 / 2
    assert np.median(ratios) < 1 + np.linalg.norm(error, 2)


def test_the_cut_may_pass_through_the_noise():
    noise = np.geomspace(2.5, 0.25, 10)
    lam = np.r_[2e6, 1e6, noise].astype(np.float32)
    expected = sh.shrink_eigenvalues(lam.astype(float), 40)
    assert sh.shrink_eigenvalues(lam, 40) == pytest.approx(expected, rel=1e-6)


@either_field
@pytest.mark.parametrize(("n", "p", "jammers"), [(32, 8, 4), (64, 16, 3), (20, 32, 3)])
def test_noise_that_single_precision_has_lost_is_warned_of(n, p, jammers, imaginary, rng):
    X = jammed(rng, imaginary, n, p, jammers, 85)
    with pytest.warns(sh.ShrinkageWarning, match="compute it in double precision"):
        sh.shrink(product(X, SINGLE[imaginary]), n)


@either_field
@pytest.mark.parametrize(
    ("n", "p", "rank"), [(5000, 8, 7), (500, 32, 28), (500, 64, 48), (30, 100, 100)]
)
def test_a_null_space_is_not_taken_for_noise(n, p, rank, imaginary, rng):
    mixing = np.linalg.qr(normal(rng, imaginary, p, rank)).Q.T
    X = normal(rng, imaginary, n, rank) * np.geomspace(1, 0.1, rank) @ mixing
    with warnings.catch_warnings(action="error"):
        fit = sh.shrink(product(X, SINGLE[imaginary]), n)
    assert fit.rank == min(n, rank)
    assert variance_ratios(X, SINGLE[imaginary]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("options", [{}, {"method": "qis"}, {"null_space": "empty"}], ids=str)
@pytest.mark.parametrize("decibels", [30, 35, 40])
def test_a_null_space_just_beneath_the_noise(decibels, options, rng):
    X = jammed(rng, 0, 1000, 64, 3, decibels)
    X -= X.mean(1, keepdims=True)
    assert sh.shrink(product(X).astype(np.float32), 1000, **options).rank == 63


def test_clipped_eigenvalues_keep_their_null_space(rng):
    X = rng.normal(size=(500, 48)) @ np.linalg.qr(rng.normal(size=(64, 48))).Q.T
    lam = np.linalg.eigvalsh(product(X))
    clipped = np.linalg.eigvalsh(product(X).astype(np.float32)).clip(0)
    expected = sh.shrink_eigenvalues(lam, 500)
    assert sh.shrink_eigenvalues(clipped, 500) == pytest.approx(expected, rel=1e-3)


def test_a_null_space_is_kept_beside_columns_in_tiny_units(rng):
    X = jammed(rng, 0, 500, 60, 5, 10)
    X[:, 40:] -= X[:, 40:].mean(1, keepdims=True)
    X[:, :40] *= 1e-8
    assert sh.shrink(product(X).astype(np.float32), 500, scale=False).rank == 19


def test_the_first_indefinite_item_is_named():
    S = np.array([[[1, r], [r, 1]] for r in (0, 1.5, 3)], np.float32)
    with pytest.raises(ValueError, match=r"item 1 of the batch: .* -0\.2 times"):
        sh.shrink(S, 10)


@pytest.mark.parametrize("S", [[[1, 0], [0, -0.1]], [[1, 0.5], [0.5, 0]]])
def test_an_impossible_variance_is_refused(S):
    with pytest.raises(ValueError, match="not positive semidefinite"):
        sh.shrink(np.float32(S), 10)


def test_exact_zeros_are_not_warned_of():
    with warnings.catch_warnings(action="error"):
        assert sh.shrink(np.diag(np.float32([1, 2, 3, 0, 0])), 100).rank == 3


@either_field
def test_an_item_is_the_same_beside_one_that_rounding_has_blurred(imaginary, rng):
    data = [jammed(rng, imaginary, 64, 16, 3, decibels) for decibels in (0, 30, 45, 55)]
    S = np.array([product(X, SINGLE[imaginary]) for X in data])
    given = S.copy()
    batch = sh.shrink(S, 64)
    for item, matrix in enumerate(S):
        assert_close(batch[item].precision, sh.shrink(matrix, 64).precision, 1e-6)
    np.testing.assert_array_equal(S, given)
