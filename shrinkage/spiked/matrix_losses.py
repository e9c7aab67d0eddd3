"""The 26 losses on full matrices."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.inputs import as_hermitian, refuse_first
from shrinkage.kernels import codes
from shrinkage.kernels.jit import Array
from shrinkage.spiked.elementwise import Values, unwrap
from shrinkage.spiked.losses import find_loss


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
        return unwrap((np.abs(gap) ** 2).sum((-2, -1)))

    norm, pivot = code // 7, (code % 7 + 1 if code < codes.STEIN else 7)
    root = A if pivot in (1, 4) else _cholesky(A, "truth")
    other = B if pivot in (1, 3, 6) else _cholesky(B, "estimate")
    if pivot <= 5:
        sizes = np.linalg.svd(_pivot(pivot, A, B), compute_uv=False)
    elif pivot == 6:
        half = np.linalg.solve(root, B - A)
        sizes = np.abs(np.linalg.eigvalsh(np.linalg.solve(root, half.conj().mT)))
    else:
        logs = 2 * np.log(np.linalg.svd(np.linalg.solve(root, other), compute_uv=False))
        sizes = np.abs(logs)
        if code >= codes.STEIN:
            terms = {
                codes.STEIN: np.expm1(logs) - logs,
                codes.ENTROPY: np.expm1(-logs) + logs,
                codes.DIVERGENCE: 4 * np.sinh(logs / 2) ** 2,
                codes.AFFINITY: np.log1p(2 * np.sinh(logs / 4) ** 2),
            }
            return unwrap(terms[code].sum(-1) / 2)
    if norm == codes.OPERATOR:
        return unwrap(sizes.max(-1))
    return unwrap((sizes**2 if norm == codes.FROBENIUS else sizes).sum(-1))
