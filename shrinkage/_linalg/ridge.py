"""Invert positive semidefinite matrices under a ridge."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg import small

BLOCK = 96
MOST_CONDITION = 1e6  # Inverting by halves squares the condition number.


def ridge_inverse(matrices: Array, ridge: Array) -> Array:
    """(S + ridge·I)⁻¹ for each item."""
    size = matrices.shape[-1]
    inverse = np.empty(matrices.shape, matrices.dtype)
    if size <= BLOCK:
        small.ridge_inverse(np.ascontiguousarray(matrices).view(float), ridge, inverse.view(float))
        return inverse
    if np.einsum("...ii", matrices).real.max() > MOST_CONDITION * ridge.min():
        return np.linalg.inv(matrices + ridge[:, None, None] * np.eye(size))
    # By halves and Schur complements, nearly all the work is in matrix products.
    a, b = slice(size // 2), slice(size // 2, size)
    first = ridge_inverse(matrices[:, a, a], ridge)
    slopes = first @ matrices[:, a, b]
    inverse[:, b, b] = second = ridge_inverse(matrices[:, b, b] - matrices[:, b, a] @ slopes, ridge)
    side = slopes @ second
    np.add(first, side @ slopes.mT.conj(), out=inverse[:, a, a])
    np.negative(side, out=inverse[:, a, b])
    np.negative(side.mT.conj(), out=inverse[:, b, a])
    return inverse
