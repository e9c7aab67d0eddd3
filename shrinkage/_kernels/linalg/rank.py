"""Tell the eigenvalues that the data support from those that rounding left."""

import math

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.linalg.columns import power


@kernel
def storage_errors(
    scatter: Array, mean: Array, divisor: float, rounding: float, out: Array
) -> None:
    """Write a bound on each column's rounding error, which goes by its size, mean included."""
    items, p = scatter.shape
    for item in range(items):
        for j in range(p):
            size = math.sqrt(scatter[item, j] / divisor) + abs(mean[item, j])
            out[item, j] = 2 * rounding * size if scatter[item, j] > 0 else 0.0


@kernel
def count_rank(
    values: Array, vectors: Array, grain: Array, tolerance: float, leeway: float, rank: Array
) -> int:
    """Write each item's rank, and clip negative eigenvalues to zero.

    An eigenvalue counts if it exceeds `tolerance` times the largest, any negative one, and the
    variance that errors of `grain` in each column put along its eigenvector. Return the first item
    with an eigenvalue below −`leeway` times the largest, or −1.
    """
    items, k = values.shape
    for item in range(items):
        if not values[item, k - 1] >= -leeway * values[item, 0]:
            return item
        floor = max(tolerance * values[item, 0], -2 * values[item, k - 1])
        last = k - 1
        while last > 0:
            rounding = 0.0
            for j in range(grain.shape[1]):
                rounding += power(vectors[item, last, j] * grain[item, j])
            if values[item, last] > floor + rounding:
                break
            values[item, last] = max(values[item, last], 0.0)
            last -= 1
        rank[item] = last + 1
    return -1
