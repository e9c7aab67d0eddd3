"""The 26 losses on full matrices: A is the truth and B the estimate."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import refuse_first


def _square_root(matrix: Array, name: str) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    refuse_first(values[..., 0] < -1e-10 * values[..., -1], f"{name} is not positive semidefinite")
    return (vectors * np.sqrt(np.maximum(values, 0))[..., None, :]) @ vectors.conj().mT


def _cholesky(matrix: Array, name: str) -> Array:
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        values = np.linalg.eigvalsh(matrix)
        margin = values[..., 0] - 1e-15 * values[..., -1]
        refuse_first(margin <= max(margin.min(), 0), f"{name} is not positive definite")
        raise


def _pivot(pivot: int, A: Array, B: Array) -> Array:
    """One of the first five pivots."""
    if pivot == 1:
        return A - B
    if pivot == 3:
        return np.linalg.solve(A, B - A)
    if pivot == 4:
        return np.linalg.solve(B, A - B)
    first = _pivot(3, A, B)
    return np.linalg.solve(B, first.conj().mT) if pivot == 2 else first + _pivot(4, A, B)


def _squared_norm(matrix: Array) -> Array:
    return np.vecdot(matrix, matrix).real.sum(-1)


def _half_logdet(root: Array) -> Array:
    return np.log(root.diagonal(0, -2, -1).real).sum(-1)


def _stein(first: Array, second: Array) -> Array:
    """Stein's loss, from the Cholesky factors of its two arguments."""
    ratio = np.linalg.solve(first, second)
    return (_squared_norm(ratio) - first.shape[-1]) / 2 - _half_logdet(ratio)


def _roots(A: Array, B: Array) -> tuple[Array, Array]:
    return _cholesky(A, "truth"), _cholesky(B, "estimate")


def _divergence(A: Array, B: Array) -> Array:
    first, second = _roots(A, B)
    return _stein(first, second) + _stein(second, first)


def _affinity(A: Array, B: Array) -> Array:
    mean_half_logdet = sum(map(_half_logdet, _roots(A, B))) / 2
    return _half_logdet(np.linalg.cholesky((A + B) / 2)) - mean_half_logdet


DISCREPANCIES: dict[str, Callable[[Array, Array], Array]] = {
    "stein": lambda A, B: _stein(*_roots(A, B)),
    "entropy": lambda A, B: _stein(*_roots(A, B)[::-1]),
    "divergence": _divergence,
    "affinity": _affinity,
    "frechet": lambda A, B: _squared_norm(_square_root(A, "truth") - _square_root(B, "estimate")),
}


def norm_of_pivot(norm: str, pivot: int, A: Array, B: Array) -> Array:
    """The squared Frobenius norm, the operator norm or the nuclear norm of one of seven pivots."""
    root = A if pivot in (1, 4) else _cholesky(A, "truth")
    other = B if pivot in (1, 3, 6) else _cholesky(B, "estimate")
    if pivot == 7:
        sizes = 2 * np.abs(np.log(np.linalg.svd(np.linalg.solve(root, other), compute_uv=False)))
    else:
        matrix = (
            _pivot(pivot, A, B)
            if pivot < 6
            else np.linalg.solve(root, np.linalg.solve(root, B - A).conj().mT)
        )
        if norm == "Frobenius":
            return _squared_norm(matrix)
        sizes = np.linalg.svd(matrix, compute_uv=False, hermitian=pivot in (1, 2, 6))
    if norm == "operator":
        return sizes.max(-1)
    return (sizes**2 if norm == "Frobenius" else sizes).sum(-1)
