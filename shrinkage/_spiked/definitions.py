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


def _definite(matrix: Array, name: str) -> Array:
    _cholesky(matrix, name)
    return matrix


def _over_truth(A: Array, B: Array) -> Array:
    """A⁻¹B − I, which keeps its digits when B is near A."""
    return np.linalg.solve(_definite(A, "truth"), B - A)


def _over_estimate(A: Array, B: Array) -> Array:
    """B⁻¹A − I."""
    return np.linalg.solve(_definite(B, "estimate"), A - B)


def _of_inverses(A: Array, B: Array) -> Array:
    """A⁻¹ − B⁻¹, which is B⁻¹(A⁻¹B − I)′."""
    relative = _over_truth(A, B)
    return np.linalg.solve(_definite(B, "estimate"), relative.conj().mT)


def _whitened(A: Array, B: Array) -> Array:
    """A^−½ B A^−½ − I, up to a rotation."""
    root = _cholesky(A, "truth")
    return np.linalg.solve(root, np.linalg.solve(root, B - A).conj().mT)


_PIVOTS: dict[int, Callable[[Array, Array], Array]] = {
    1: np.subtract,
    2: _of_inverses,
    3: _over_truth,
    4: _over_estimate,
    5: lambda A, B: _over_truth(A, B) + _over_estimate(A, B),
    6: _whitened,
}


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
    if pivot == 7:
        sizes = 2 * np.abs(np.log(np.linalg.svdvals(np.linalg.solve(*_roots(A, B)))))
    else:
        matrix = _PIVOTS[pivot](A, B)
        if norm == "Frobenius":
            return _squared_norm(matrix)
        sizes = np.linalg.svd(matrix, compute_uv=False, hermitian=pivot in (1, 2, 6))
    if norm == "operator":
        return sizes.max(-1)
    return (sizes**2 if norm == "Frobenius" else sizes).sum(-1)
