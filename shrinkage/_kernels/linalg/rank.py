"""Tell the eigenvalues that the data support from those that rounding left."""

import math

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.linalg.columns import own, power

# The bound on a column's rounding error is loose. Where it nears the column's own spread, as
# under a huge offset, it would hide real directions that merely touch that column.
MOST_ERROR = 0.01  # test_a_column_that_is_constant_but_for_rounding_costs_no_direction


@kernel
def count_rank(values: Array, tolerance: Array, leeway: float, rank: Array) -> int:
    """Write each item's rank, and clip negative eigenvalues to zero.

    An eigenvalue counts if it exceeds `tolerance` times the largest, and any negative one. Return
    the first item with an eigenvalue below −`leeway` times the largest, or −1.
    """
    items, k = values.shape
    for item in range(items):
        if not values[item, k - 1] >= -leeway * values[item, 0]:
            return item
        floor = max(tolerance[own(tolerance, item)] * values[item, 0], -2 * values[item, k - 1])
        last = k - 1
        while last > 0 and not values[item, last] > floor:
            values[item, last] = max(values[item, last], 0.0)
            last -= 1
        rank[item] = last + 1
    return -1


@kernel
def discount_rounding(
    values: Array, vectors: Array, columns: tuple[Array, ...], rounding: Array, rank: Array
) -> None:
    """Lower the `rank` past eigenvalues no larger than the columns' storage errors would make.

    `columns` holds their variances, their means' sizes and their scales. An error goes by the size
    of a column, mean included.
    """
    (variances, means, scales), p = columns, vectors.shape[2]
    for item in range(len(values)):
        while rank[item] > 1:
            last, noise = rank[item] - 1, 0.0
            for j in range(p):
                spread = math.sqrt(variances[item, j])
                error = 2 * rounding[own(rounding, item)] * (spread + means[item, j])
                error = min(error, MOST_ERROR * spread) / scales[item, j]
                noise += power(vectors[item, last, j]) * error * error
            if values[item, last] > noise:
                break
            rank[item] = last
