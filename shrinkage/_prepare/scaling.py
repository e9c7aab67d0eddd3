"""Scale each column by the spread that the other columns do not explain."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg import small
from shrinkage._kernels.linalg.columns import fourth_moments
from shrinkage._kernels.prepare.scaling import find_swamped, pilot_ridge, pull_together, unexplained
from shrinkage._linalg.scatter import Scatter

BLOCK = 96
MOST_CONDITION = 1e6  # Inverting by halves squares the condition number.


def _ridge_inverse(matrices: Array, ridge: Array) -> Array:
    size = matrices.shape[-1]
    inverse = np.empty(matrices.shape, matrices.dtype)
    if size <= BLOCK and matrices.dtype.kind == "f":
        small.ridge_inverse(np.ascontiguousarray(matrices), ridge, inverse)
        return inverse
    if size <= BLOCK or np.einsum("...ii", matrices).real.max() > MOST_CONDITION * ridge.min():
        return np.linalg.inv(matrices + ridge[:, None, None] * np.eye(size))
    # By halves and Schur complements, nearly all the work is in matrix products.
    a, b = slice(size // 2), slice(size // 2, size)
    first = _ridge_inverse(matrices[:, a, a], ridge)
    slopes = first @ matrices[:, a, b]
    inverse[:, b, b] = second = _ridge_inverse(
        matrices[:, b, b] - matrices[:, b, a] @ slopes, ridge
    )
    side = slopes @ second
    np.add(first, side @ slopes.mT.conj(), out=inverse[:, a, a])
    np.negative(side, out=inverse[:, a, b])
    np.negative(side.mT.conj(), out=inverse[:, b, a])
    return inverse


def _residual_variances(gram: Array, wide_columns: Array | None, ridge: Array) -> Array:
    """What a ridge regression on the others leaves of each column."""
    inverse = _ridge_inverse(gram, ridge)
    if wide_columns is None:
        residual = np.empty(gram.shape[:2])
        unexplained(inverse, ridge, residual)
        return residual
    solved = wide_columns @ inverse.mT
    leverage = np.vecdot(wide_columns, solved).real
    return np.vecdot(solved, solved).real * (ridge[:, None] / np.maximum(1 - leverage, 1e-15)) ** 2


def _beneath_spikes(gram: Array, wide_columns: Array | None) -> Array:
    """Redo one item with a ridge as small as its noise, which huge spikes hid from the first."""
    factors = np.ones(len(gram if wide_columns is None else wide_columns))
    for _ in range(2):
        if wide_columns is None:
            scaled, matrix = None, gram * np.outer(factors, factors)
        else:
            scaled = wide_columns * factors[:, None]
            matrix, scaled = scaled.T @ scaled.conj(), scaled[None]
        values = np.linalg.eigvalsh(matrix)
        ridge = 3 * np.median(values[values > 1e-13 * values[-1]], keepdims=True)
        residual = _residual_variances(matrix[None], scaled, ridge)[0] / factors**2
        factors = 1 / np.sqrt(np.where(residual > 0, residual, 1))
    return residual


def residual_scales(scatter: Scatter, live: Array) -> Array:
    """The scales for a scatter whose `live` columns have unit length."""
    items, gram = len(live), scatter.inner_products()
    fourth, of_rows, rows = np.zeros_like(scatter.diagonal), np.full(items, -1.0), scatter.n
    if scatter.columns is not None:
        rows = float(scatter.columns.shape[-1])
        fourth_moments(scatter.columns, fourth, of_rows)
    ridge = np.empty(items)
    pilot_ridge(gram, of_rows, live, rows, ridge)
    wide_columns = scatter.columns if scatter.wide else None
    residual = _residual_variances(gram, wide_columns, ridge)
    swamped = np.empty(items, bool)
    find_swamped(residual, ridge, swamped)
    for item in swamped.nonzero()[0]:
        columns = None if wide_columns is None else wide_columns[item]
        residual[item] = _beneath_spikes(gram[item], columns)
    scales = np.empty_like(residual)
    # The variance of the log of a chi-squared, with a margin where a few rows make it erratic.
    half = scatter.n / (1 if gram.dtype.kind == "c" else 2)
    least_noise = 1 / half + 0.5 / half**2 + 16 / half**3
    pull_together(scatter.diagonal, residual, fourth, rows, least_noise, scales)
    return scales
