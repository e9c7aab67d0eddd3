"""The arithmetic of residual column scaling."""

import math

import numpy as np

from shrinkage._kernels.jit import Array, kernel, summing_kernel
from shrinkage._kernels.linalg.columns import own, power
from shrinkage._kernels.prepare.memory import ramp

# Residual variances this far below the pilot's ridge are its doing, not the data's.
SWAMPED = 0.01  # test_near_the_oracle_at_any_shape, with a spike of 1e8
# The variance of the log variance of a column that one row dominates, as a stock split does.
JUMP_NOISE = 10.0  # test_jumps_do_not_set_the_scales_of_their_columns


@summing_kernel
def pilot_ridge(gram: Array, of_rows: Array, live: Array, rows: Array, inflation: Array) -> Array:
    """Twice the ridge of Ledoit and Wolf (2004, Lemma 3.4) for correlation matrices.

    A negative fourth moment `of_rows` stands for that of Gaussian rows.
    """
    items, k, _ = gram.shape
    out = np.empty(items)
    for item in range(items):
        size, p, n = 0.0, live[item], rows[own(rows, item)]
        for i in range(k):
            for j in range(k):
                size += power(gram[item, i, j])
        error = of_rows[item] - size / n if of_rows[item] >= 0 else (p * p + size) / (n + 2)
        share = min(max(error * inflation[item] / max(size - p, 1e-300), 1e-6), 0.999)
        out[item] = 2 * share / (1 - share)
    return out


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
            out[item, i] = max(1 - ridge[item] * squares / diagonal, 1e-15) / abs(diagonal)


@kernel
def swamped_shares(residual: Array, ridge: Array) -> Array:
    """From 0 to 1, as huge spikes make the ridge too large to see the noise in most columns."""
    items, p = residual.shape
    out = np.empty(items)
    for item in range(items):
        hidden, level = 0.0, SWAMPED * min(ridge[item], 1.0)
        for j in range(p):
            hidden += 1 - ramp(residual[item, j], level / 2, level)
        out[item] = ramp(hidden / p, 0.4, 0.2)
    return out


@kernel
def pull_together(
    squares: Array, residual: Array, fourth: Array, rows: Array, inflation: Array, parts: int
) -> Array:
    """The residual spreads, with each log shrunk toward the mean by its share of noise.

    `fourth` holds the sums of the fourth powers of the unit columns; a column that owes its spread
    to a few rows is shrunk the most. A constant column gets the least of the others.
    """
    items, p = squares.shape
    scales, keep = np.empty((items, p)), np.empty(p)
    for item in range(items):
        n, count, mean, typical = rows[own(rows, item)], 0, 0.0, 0.0
        for j in range(p):
            if squares[item, j] > 0:
                spread = math.sqrt(squares[item, j]) * math.sqrt(residual[item, j])
                scales[item, j] = math.log(spread)
                count, mean, typical = count + 1, mean + scales[item, j], typical + fourth[item, j]
        mean, typical, variance = mean / count, typical / count, 0.0
        for j in range(p):
            if squares[item, j] > 0:
                variance += 4 * (scales[item, j] - mean) ** 2 / max(count - 1, 1)
        # The variance of the log of a chi-squared, with a margin where a few rows make it erratic.
        half = max(n - 1, 1) * parts / 2
        least_noise = 1 / half + 0.5 / half**2 + 16 / half**3  # test_few_rows_make_no_wild_scales
        noise = inflation[item] * max((typical * n - 1) / max(n - 1, 1), least_noise)
        signal = max(variance - noise, 1e-300)
        centre, weight = 0.0, 0.0
        for j in range(p):
            keep[j] = signal / (signal + noise + JUMP_NOISE * max(fourth[item, j] - typical, 0.0))
            if squares[item, j] > 0:
                centre, weight = centre + keep[j] * scales[item, j], weight + keep[j]
        centre, least = centre / weight, math.inf
        for j in range(p):
            if squares[item, j] > 0:
                scales[item, j] = keep[j] * (scales[item, j] - centre)
                least = min(least, scales[item, j])
        for j in range(p):
            log_scale = centre + (scales[item, j] if squares[item, j] > 0 else least)
            scales[item, j] = math.exp(log_scale) / math.sqrt(n)
    return scales
