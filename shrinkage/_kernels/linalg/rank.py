"""Tell the eigenvalues that the data support from those that rounding left."""

import math

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.linalg.columns import own, power

# The bound on a column's rounding error is loose. Where it nears the column's own spread, as
# under a huge offset, it would hide real directions that merely touch that column.
MOST_ERROR = 0.01  # test_a_column_that_is_constant_but_for_rounding_costs_no_direction


@inline
def _above_error(values: Array, item: int, tolerance: float) -> int:
    """Count the eigenvalues above `tolerance` times the largest, and above any negative one.

    Those of the rest that are negative become zero.
    """
    last = values.shape[1] - 1
    floor = max(tolerance * values[item, 0], -2 * values[item, last])
    while last > 0 and not values[item, last] > floor:
        values[item, last] = max(values[item, last], 0.0)
        last -= 1
    return last + 1


@kernel
def rank_of_given(values: Array, tolerance: float, leeway: float) -> tuple[Array, int]:
    """The ranks, and the first item with an eigenvalue below −`leeway` times the largest, or −1."""
    rank = np.empty(len(values), np.int64)
    for item in range(len(values)):
        if not values[item, -1] >= -leeway * values[item, 0]:
            return rank, item
        rank[item] = _above_error(values, item, tolerance)
    return rank, -1


@kernel
def rank_of_data(
    values: Array,
    vectors: Array,
    columns: tuple[Array, ...],
    tolerance: float,
    rounding: float,
    shares: Array,
) -> Array:
    """An eigenvalue must also exceed what the columns' storage errors put along its eigenvector.

    `columns` holds their sums of squares, the divisor of those, their means and their scales. An
    error goes by a column's size, mean included. Only the `shares` of the trace make errors.
    """
    squares, divisor, means, scales = columns
    rank = np.empty(len(values), np.int64)
    for item in range(len(values)):
        share = shares[own(shares, item)]
        count = _above_error(values, item, tolerance * share)
        while count > 1:
            noise = 0.0
            for j in range(vectors.shape[2]):
                spread = math.sqrt(squares[item, j] / divisor[own(divisor, item)])
                size = spread + abs(means[item, j].real) + abs(means[item, j].imag)
                error = min(2 * rounding * math.sqrt(share) * size, MOST_ERROR * spread)
                error /= scales[own(scales, item), min(j, scales.shape[1] - 1)]
                noise += power(vectors[item, count - 1, j]) * error * error
            if values[item, count - 1] > noise:
                break
            count -= 1
        rank[item] = count
    return rank
