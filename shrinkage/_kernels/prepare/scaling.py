"""The arithmetic of residual column scaling."""

import math

import numpy as np

from shrinkage._kernels.jit import Array, kernel, summing_kernel
from shrinkage._kernels.linalg.columns import power

SWAMPED = 0.01  # Residual variances this far below the ridge are its doing, not the data's.
JUMP_NOISE = 10.0  # The variance of the log variance of a column that one row dominates


@kernel
def spreads(scatter: Array, scales: Array, live: Array) -> None:
    """Write the root of each sum of squares, or the least one for a zero. Count the non-zeros."""
    items, p = scatter.shape
    for item in range(items):
        least, live[item] = math.inf, 0
        for j in range(p):
            if scatter[item, j] > 0:
                least = min(least, scatter[item, j])
                live[item] += 1
        for j in range(p):
            scales[item, j] = math.sqrt(scatter[item, j] if scatter[item, j] > 0 else least)


@kernel
def divide_both_sides(matrices: Array, scales: Array) -> None:
    items, p, _ = matrices.shape
    factors = np.empty(p)
    for item in range(items):
        for i in range(p):
            factors[i] = 1 / scales[item, i]
        for i in range(p):
            factor = factors[i]
            for j in range(p):
                matrices[item, i, j] *= factor * factors[j]


@summing_kernel
def pilot_ridge(gram: Array, of_rows: Array, live: Array, rows: float, out: Array) -> None:
    """Write twice the ridge of Ledoit and Wolf (2004) for correlation matrices.

    A negative fourth moment `of_rows` stands for that of Gaussian rows.
    """
    items, k, _ = gram.shape
    for item in range(items):
        size, p = 0.0, live[item]
        for i in range(k):
            for j in range(k):
                size += power(gram[item, i, j])
        error = of_rows[item] - size / rows if of_rows[item] >= 0 else (p * p + size) / (rows + 2)
        share = min(max(error / max(size - p, 1e-300), 1e-6), 0.999)
        out[item] = 2 * share / (1 - share)


@summing_kernel
def unexplained(inverse: Array, ridge: Array, out: Array) -> None:
    """Write the residual variance of each column's ridge regression on the others.

    With P = (S + αI)⁻¹ that is diag(PSP)/diag(P)², and diag(PSP) = diag(P) − α·diag(P²).
    """
    items, p, _ = inverse.shape
    for item in range(items):
        for i in range(p):
            squares, diagonal = 0.0, inverse[item, i, i].real
            for j in range(p):
                squares += power(inverse[item, i, j])
            out[item, i] = max(1 - ridge[item] * squares / diagonal, 1e-15) / diagonal


@kernel
def find_swamped(residual: Array, ridge: Array, out: Array) -> None:
    """Write whether huge spikes made the ridge too large to see the noise in most columns."""
    items, p = residual.shape
    for item in range(items):
        hidden = 0
        for j in range(p):
            hidden += residual[item, j] < SWAMPED * min(ridge[item], 1.0)
        out[item] = 2 * hidden > p


@kernel
def pull_together(
    scatter: Array, residual: Array, fourth: Array, rows: float, least_noise: float, scales: Array
) -> None:
    """Write the residual spreads, with each log shrunk toward the mean by its share of noise.

    `fourth` holds the sums of the fourth powers of the unit columns; a column that owes its spread
    to a few rows is shrunk the most. A constant column gets the least of the others.
    """
    items, p = scatter.shape
    keep = np.empty(p)
    for item in range(items):
        count, mean, typical = 0, 0.0, 0.0
        for j in range(p):
            if scatter[item, j] > 0:
                scales[item, j] = math.log(
                    math.sqrt(scatter[item, j]) * math.sqrt(residual[item, j])
                )
                count, mean, typical = count + 1, mean + scales[item, j], typical + fourth[item, j]
        mean, typical, squares = mean / count, typical / count, 0.0
        for j in range(p):
            if scatter[item, j] > 0:
                squares += 4 * (scales[item, j] - mean) ** 2
        noise = max((typical * rows - 1) / max(rows - 1, 1), least_noise)
        signal = max(squares / max(count - 1, 1) - noise, 1e-300)
        centre, weight = 0.0, 0.0
        for j in range(p):
            keep[j] = signal / (signal + noise + JUMP_NOISE * max(fourth[item, j] - typical, 0.0))
            if scatter[item, j] > 0:
                centre, weight = centre + keep[j] * scales[item, j], weight + keep[j]
        centre, least = centre / weight, math.inf
        for j in range(p):
            if scatter[item, j] > 0:
                scales[item, j] = keep[j] * (scales[item, j] - centre)
                least = min(least, scales[item, j])
        for j in range(p):
            scales[item, j] = math.exp(
                centre + (scales[item, j] if scatter[item, j] > 0 else least)
            ) / math.sqrt(rows)
