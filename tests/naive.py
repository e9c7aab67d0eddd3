"""Slow, obvious twins of the fast code, and populations to draw from. Nothing here imports it."""

import mpmath
import numpy as np
from scipy.linalg import eigvalsh
from scipy.optimize import isotonic_regression


@mpmath.workdps(700)
def spike_maps(lam, gamma):
    """ℓ, c and s by the textbook formulas."""
    lam, gamma = mpmath.mpf(lam), mpmath.mpf(gamma)
    if lam <= (1 + mpmath.sqrt(gamma)) ** 2:
        return 1.0, 0.0, 1.0
    b = lam + 1 - gamma
    ell = (b + mpmath.sqrt(b**2 - 4 * lam)) / 2
    c2 = (1 - gamma / (ell - 1) ** 2) / (1 + gamma / (ell - 1))
    return float(ell), float(mpmath.sqrt(c2)), float(mpmath.sqrt(1 - c2))


def matrix_function(A, function):
    values, vectors = np.linalg.eigh(A)
    return (vectors * function(values)) @ vectors.conj().T


def matrix_loss(A, B, name):
    inv, identity = np.linalg.inv, np.eye(len(A))

    def logdet(M):
        return np.linalg.slogdet(M)[1]

    def stein(A, B):
        return (np.trace(inv(A) @ B - identity).real - logdet(inv(A) @ B)) / 2

    if len(name) > 2:
        roots = matrix_function(A, np.sqrt) @ matrix_function(B, np.sqrt)
        return {
            "stein": stein(A, B),
            "entropy": stein(B, A),
            "divergence": stein(A, B) + stein(B, A),
            "affinity": (logdet((A + B) / 2) - (logdet(A) + logdet(B)) / 2) / 2,
            "frechet": np.trace(A + B - 2 * roots).real,
        }[name]
    half = matrix_function(A, lambda x: x**-0.5)
    pivot = [
        A - B,
        inv(A) - inv(B),
        inv(A) @ B - identity,
        inv(B) @ A - identity,
        inv(A) @ B + inv(B) @ A - 2 * identity,
        half @ B @ half - identity,
        matrix_function(half @ B @ half, np.log),
    ][int(name[1]) - 1]
    return np.linalg.norm(pivot, {"F": "fro", "O": 2, "N": "nuc"}[name[0]]) ** (
        1 + (name[0] == "F")
    )


def pair(eta, ell, gamma):
    """The matrices of the 2×2 problem."""
    c2 = (1 - gamma / (ell - 1) ** 2) / (1 + gamma / (ell - 1)) if ell > 1 + gamma**0.5 else 0
    v = np.sqrt([c2, 1 - c2])
    return np.diag([ell, 1.0]), np.eye(2) + (eta - 1) * np.outer(v, v)


@mpmath.workdps(80)
def epanechnikov(lam, n):
    """For p ≤ n, with enough digits that the closed form does not cancel."""
    lam, gamma, h, root = (
        list(map(mpmath.mpf, lam)),
        mpmath.mpf(len(lam)) / n,
        n ** (-1 / 3),
        mpmath.sqrt(5),
    )

    def term(target, source):
        x = (target - source) / (h * source)
        arch = 3 / (4 * root) * (1 - x**2 / 5)
        real = -3 * x / 10 + arch * mpmath.log(abs((root - x) / (root + x)))
        return mpmath.mpc(real, mpmath.pi * max(arch, 0)) / (h * source)

    zetas = [sum(term(target, source) for source in lam) / len(lam) for target in lam]
    return [
        float(x / abs(1 - gamma - gamma * x * zeta) ** 2)
        for x, zeta in zip(lam, zetas, strict=True)
    ]


def semicircle(lam, n, floor=0):
    """Of ascending eigenvalues."""
    p, h = len(lam), n**-0.35
    gamma, positive = p / n, lam[max(p - n, 0) :]

    def zeta(at):
        x, width = at[:, None] - positive, 4 * (positive * h) ** 2
        real = np.sign(x) * np.sqrt(np.maximum(x * x - width, 0)) - x
        return ((real + 1j * np.sqrt(np.maximum(width - x * x, 0))) / (width / 2)).mean(1)

    if p <= n:
        d = lam / np.abs(1 - gamma - gamma * lam * zeta(lam)) ** 2
    else:
        null = np.full(p - n, 1 / ((gamma - 1) * zeta(np.zeros(1)).real[0]))
        d = np.r_[null, 1 / (positive * np.abs(zeta(positive)) ** 2)]
    return isotonic_regression(np.clip(d, floor, lam[-1])).x


def left_out_residues(rows):
    """Each row's squared projections on the eigenvectors of the others' scatter, largest first."""
    others = [np.delete(rows, k, axis=0) for k in range(len(rows))]
    bases = [np.linalg.svd(rest)[2] for rest in others]
    return np.array(
        [np.abs(basis.conj() @ row) ** 2 for basis, row in zip(bases, rows, strict=True)]
    )


def kl_loss(estimate, truth):
    """Per feature; it does not depend on the units."""
    estimate = np.asarray(estimate)
    spread = np.outer(*[np.sqrt(estimate.diagonal().real)] * 2)
    half = np.linalg.inv(np.linalg.cholesky(estimate / spread))
    ratios = np.linalg.eigvalsh(half @ (truth / spread) @ half.conj().T)
    ratios = ratios[ratios > 1e-4]
    return np.mean(ratios - np.log(ratios) - 1) / 2


def factor_root(rng, p):
    """F such that F·F′ is three factors on noise of about unit size."""
    return np.c_[rng.standard_normal((p, 3)) * [0.7, 0.35, 0.25], np.diag(rng.uniform(0.8, 1.2, p))]


def rotated_root(rng, eigenvalues, p=None):
    basis = np.linalg.qr(rng.standard_normal((p or len(eigenvalues), len(eigenvalues))))[0]
    return basis * np.sqrt(eigenvalues)


def draw(rng, root, *shape, lag_one=0.0, complex_rows=False):
    """Gaussian rows of shape (*shape, p), AR(1) along the last axis of `shape`."""
    sources = rng.standard_normal((*shape, root.shape[1]))
    if complex_rows:
        sources = (sources + 1j * rng.standard_normal(sources.shape)) / np.sqrt(2)
    for t in range(1, shape[-1] if lag_one else 0):
        sources[..., t, :] = (
            lag_one * sources[..., t - 1, :] + np.sqrt(1 - lag_one**2) * sources[..., t, :]
        )
    return sources @ root.T


def f1_formula(lam, gamma):
    """η* for the Frobenius loss, as the paper prints it."""
    b = lam + 1 - gamma
    ell = (b + np.sqrt(np.maximum(b * b - 4 * lam, 0))) / 2
    c2 = (1 - gamma / (ell - 1) ** 2) / (1 + gamma / (ell - 1))
    return np.where(lam > (1 + np.sqrt(gamma)) ** 2, ell * c2 + 1 - c2, 1.0)


def rebuilt(S, rule):
    values, vectors = np.linalg.eigh(S)
    return (vectors * rule(values)[..., None, :]) @ vectors.conj().mT


def sample_covariance(X):
    centred = X - X.mean(-2, keepdims=True)
    return centred.mT @ centred.conj() / (X.shape[-2] - 1)


def qis_eigenvalues(lam, n):
    """Quadratic-inverse shrinkage of ascending eigenvalues, with a dense kernel."""
    p = len(lam)
    gamma, w = p / n, 1 / lam[max(p - n, 0) :]
    h = min(gamma**2, gamma**-2) ** 0.35 / p**0.35
    x = w - w[:, None]
    ratio = w / (x * x + (h * w) ** 2)
    theta, eta = (ratio * x).mean(1), (ratio * (h * w)).mean(1)
    amplitude = theta**2 + eta**2
    if p <= n:
        d = 1 / (w * ((1 - gamma) ** 2 + 2 * gamma * (1 - gamma) * theta + gamma**2 * amplitude))
    else:
        d = 1 / np.r_[np.full(p - n, (gamma - 1) * w.mean()), w * amplitude]
    return d * lam.sum() / d.sum()


def qis(X):
    return rebuilt(sample_covariance(X), lambda lam: qis_eigenvalues(lam, len(X) - 1))


def ratios(A, B):
    """The least and the greatest ratio of the variances that A and B give one direction."""
    spread = np.outer(*[np.sqrt(np.diagonal(B).real)] * 2)
    return eigvalsh(np.asarray(A) / spread, np.asarray(B) / spread)[[0, -1]]


def assert_same_covariance(actual, expected, tolerance=1e-8):
    """Agreement in every direction, however small its variance."""
    np.testing.assert_allclose(ratios(actual, expected), 1, rtol=tolerance)


def _definite(matrices):
    if matrices.ndim < 2 or matrices.shape[-1] != matrices.shape[-2] or not matrices.size:
        return False
    variances = matrices.diagonal(0, -2, -1).real
    if (variances <= 0).any() or not np.allclose(matrices, matrices.conj().mT, 1e-6, 0):
        return False
    spread = np.sqrt(variances)
    return np.linalg.eigvalsh(matrices / spread[..., None] / spread[..., None, :]).min() > 1e-7


def assert_close(actual, expected, tolerance=1e-10):
    """Agreement beside the largest entry and, for covariance matrices, in every direction."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())
    if _definite(expected):
        for item in np.ndindex(expected.shape[:-2]):  # One direction sums a row of such errors.
            assert_same_covariance(actual[item], expected[item], tolerance * expected.shape[-1])
