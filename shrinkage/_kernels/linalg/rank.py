"""Tell the eigenvalues that the data support from those that rounding left."""

import math

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.linalg.columns import own, power

# The bound on a column's rounding error is loose. Where it nears the column's own spread, as
# under a huge offset, it would hide real directions that merely touch that column.
MOST_ERROR = 0.01  # test_a_column_that_is_constant_but_for_rounding_costs_no_direction


@kernel
def storage_errors(
    squares: Array, mean: Array, divisor: Array, rounding: float, out: Array
) -> None:
    """Write a bound on each column's rounding error, which goes by its size, mean included."""
    items, p = squares.shape
    for item in range(items):
        for j in range(p):
            spread = math.sqrt(squares[item, j] / divisor[own(divisor, item)])
            out[item, j] = min(2 * rounding * (spread + abs(mean[item, j])), MOST_ERROR * spread)


@kernel
def count_rank(
    values: Array, vectors: Array, errors: Array, tolerance: Array, leeway: float, rank: Array
) -> int:
    """Write each item's rank, and clip negative eigenvalues to zero.

    An eigenvalue counts if it exceeds `tolerance` times the largest, any negative one, and the
    variance that the columns' `errors` put along its eigenvector. Return the first item with an
    eigenvalue below −`leeway` times the largest, or −1.
    """
    items, k = values.shape
    for item in range(items):
        if not values[item, k - 1] >= -leeway * values[item, 0]:
            return item
        floor = max(tolerance[item] * values[item, 0], -2 * values[item, k - 1])
        last = k - 1
        while last > 0:
            rounding = 0.0
            for j in range(errors.shape[1]):
                rounding += power(vectors[item, last, j] * errors[item, j])
            if values[item, last] > floor + rounding:
                break
            values[item, last] = max(values[item, last], 0.0)
            last -= 1
        rank[item] = last + 1
    return -1
