"""The estimators that users would otherwise write in plain numpy. The tests use them as twins."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import isotonic_regression

Estimator = Callable[[np.ndarray], np.ndarray]


def f1_formula(lam: np.ndarray | float, gamma: float) -> np.ndarray:
    """η* for the Frobenius loss, as the paper prints it."""
    b = lam + 1 - gamma
    ell = (b + np.sqrt(np.maximum(b * b - 4 * lam, 0))) / 2
    c2 = (1 - gamma / (ell - 1) ** 2) / (1 + gamma / (ell - 1))
    return np.where(lam > (1 + np.sqrt(gamma)) ** 2, ell * c2 + 1 - c2, 1.0)


def rebuilt(S: np.ndarray, rule: Estimator) -> np.ndarray:
    values, vectors = np.linalg.eigh(S)
    return (vectors * rule(values)[..., None, :]) @ vectors.conj().mT


def sample_covariance(X: np.ndarray) -> np.ndarray:
    centred = X - X.mean(-2, keepdims=True)
    return centred.mT @ centred.conj() / (X.shape[-2] - 1)


def qis_eigenvalues(lam: np.ndarray, n: int) -> np.ndarray:
    """Quadratic-inverse shrinkage of ascending eigenvalues (..., p), with a dense kernel."""
    p = lam.shape[-1]
    gamma = p / n
    w = 1 / lam[..., max(p - n, 0) :]
    h = min(gamma**2, gamma**-2) ** 0.35 / p**0.35
    others = w[..., None, :]
    x = others - w[..., None]
    ratio = others / (x * x + (h * others) ** 2)
    theta = (ratio * x).mean(-1)
    eta = (ratio * (h * others)).mean(-1)
    amplitude = theta**2 + eta**2
    if p <= n:
        d = 1 / (w * ((1 - gamma) ** 2 + 2 * gamma * (1 - gamma) * theta + gamma**2 * amplitude))
    else:
        null = np.repeat((gamma - 1) * w.mean(-1, keepdims=True), p - n, -1)
        d = 1 / np.concatenate([null, w * amplitude], -1)
    return d * lam.sum(-1, keepdims=True) / d.sum(-1, keepdims=True)


def qis(X: np.ndarray) -> np.ndarray:
    return rebuilt(sample_covariance(X), lambda lam: qis_eigenvalues(lam, len(X) - 1))


def cross_validated(X: np.ndarray, folds: int = 10, gap: int = 0) -> np.ndarray:
    """Each eigenvalue is the held-out variance along the training eigenvector of the same rank."""
    X = X - X.mean(0)
    scatter, variances = X.T @ X, np.zeros(X.shape[1])
    for fold in np.array_split(np.arange(len(X)), min(folds, len(X))):
        unseen = X[max(fold[0] - gap, 0) : fold[-1] + 1 + gap]
        rows = len(X) - len(unseen)
        mean = -unseen.sum(0) / rows
        vectors = np.linalg.eigh(scatter - unseen.T @ unseen - rows * np.outer(mean, mean))[1]
        squares = (((X[fold] - mean) @ vectors) ** 2).sum(0) / len(X)
        if (null := X.shape[1] - rows + 1) > 0:
            squares[:null] = squares[:null].mean()
        variances += squares
    return rebuilt(scatter, lambda _: isotonic_regression(variances).x)


def standardised(estimator: Estimator) -> Estimator:
    def on_unit_columns(X: np.ndarray) -> np.ndarray:
        spread = X.std(0)
        return estimator(X / spread) * np.outer(spread, spread)

    return on_unit_columns
