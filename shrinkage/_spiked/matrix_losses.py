"""The 26 losses on full matrices."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._kernels.spiked import codes
from shrinkage._spiked.elementwise import Values, unwrap
from shrinkage._spiked.losses import find_loss
from shrinkage._support.inputs import as_hermitian, refuse_first


def _function_of(matrix: Array, name: str, function: Callable[[Array], Array]) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    refuse_first(values[..., 0] < -1e-10 * values[..., -1], f"{name} is not positive semidefinite")
    return (vectors * function(np.maximum(values, 0))[..., None, :]) @ vectors.conj().mT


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


def _discrepancy(code: int, A: Array, B: Array) -> Array:
    """Stein's loss and its kin, from Cholesky factors."""
    roots = _cholesky(A, "truth"), _cholesky(B, "estimate")
    if code == codes.AFFINITY:
        return _half_logdet(np.linalg.cholesky((A + B) / 2)) - sum(map(_half_logdet, roots)) / 2

    def stein(first: Array, second: Array) -> Array:
        ratio = np.linalg.solve(first, second)
        return (_squared_norm(ratio) - A.shape[-1]) / 2 - _half_logdet(ratio)

    orders = {codes.STEIN: [roots], codes.ENTROPY: [roots[::-1]]}.get(code, [roots, roots[::-1]])
    return np.sum([stein(*order) for order in orders], axis=0)


def matrix_loss(truth: ArrayLike, estimate: ArrayLike, loss: str) -> Values:
    """The loss of an estimate, for Hermitian matrices of shape ``(..., p, p)``.

    The leading axes broadcast. The Frobenius losses are squared norms. A matrix that the loss
    inverts, or takes the logarithm of, must be positive definite.

    Examples
    --------
    >>> matrix_loss(np.diag([3.0, 1.0]), np.eye(2), "F1")
    4.0
    """
    code = find_loss(loss).code
    A, B = as_hermitian(truth, "truth"), as_hermitian(estimate, "estimate")
    if A.shape[-1] != B.shape[-1]:
        raise ValueError(f"truth has shape {A.shape} but estimate has shape {B.shape}")
    if code == codes.FRECHET:
        gap = _function_of(A, "truth", np.sqrt) - _function_of(B, "estimate", np.sqrt)
        return unwrap(_squared_norm(gap))

    if code >= codes.STEIN:
        return unwrap(_discrepancy(code, A, B))

    norm, pivot = code // 7, code % 7 + 1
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
        if norm == codes.FROBENIUS:
            return unwrap(_squared_norm(matrix))
        sizes = np.linalg.svd(matrix, compute_uv=False, hermitian=pivot in (1, 2, 6))
    if norm == codes.OPERATOR:
        return unwrap(sizes.max(-1))
    return unwrap((sizes**2 if norm == codes.FROBENIUS else sizes).sum(-1))
