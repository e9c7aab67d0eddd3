"""Sort the rows that are to be left out into a few groups of like leverage.

A row y of `shares` s stands for s copies of y/√s. That is how a row is really left out where
the others determine part of it, as they do after centring.
"""

import numpy as np

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.lanes import WIDTH, load, splat, store, total
from shrinkage._kernels.linalg.columns import own
from shrinkage._kernels.prepare.sizes import HEAVY, WINSOR, counted_share, most_ratio, over_typical

GROUPS = 16  # One group a row scores the same to 0.01 nats on real data.
ROWS_IN_CACHE = 64
# The slowest frequency of a random walk holds about this share; a trend holds far more.
MOST_OF_FREQUENCY = 0.4  # test_a_trend_beside_autocorrelated_columns
EMPTY = 1e-9  # A row of a smaller share holds only rounding error.


@kernel
def held_out_sizes(projections: Array, values: Array, rank: Array, shares: Array) -> Array:
    """Each row's squared distance from the others, under a ridge of the median eigenvalue."""
    items, n, width = projections.shape
    parts, factors, out = width // values.shape[1], np.empty(width), np.empty((items, n))
    for item in range(items):
        count, which = rank[item], own(shares, item)
        ridge = (values[item, count // 2] + values[item, (count - 1) // 2]) / 2
        for j in range(parts * count):
            factors[j] = 1 / (values[item, j // parts] + ridge)
        for row in range(n):
            sums = splat(0.0)
            for j in range(0, parts * count, WIDTH):
                part = load(projections, (item * n + row) * width + j, parts * count - j)
                sums = sums + part * part * load(factors, j, parts * count - j)
            leverage, share = total(sums) + 1e-300, shares[which, row]
            out[item, row] = leverage / max(share - leverage, 1e-15) if share > EMPTY else 0.0
    return out


@kernel
def bound_influence(
    sizes: Array, weights: Array, effective: Array, frequencies: bool
) -> tuple[Array, Array]:
    """Return the share of each row that counts, and its size over a typical one.

    Among `frequencies` a few may rightly hold most of the energy.
    """
    items, n = sizes.shape
    counted, ratios, row = np.empty((items, n)), np.empty((items, n)), np.empty(n)
    for item in range(items):
        which, count = own(weights, item), 0
        for k in range(n):
            row[k] = sizes[item, k]
            count += row[k] > 0
        cut = max(MOST_OF_FREQUENCY * count, HEAVY) if frequencies else WINSOR
        over_typical(row, weights, which, min(cut, effective[own(effective, item)] / 2))
        for k in range(n):
            most = cut if frequencies else most_ratio(weights[which, k], count)
            counted[item, k], ratios[item, k] = counted_share(row[k], most), row[k]
    return counted, ratios


@kernel
def average_groups(
    projections: Array, sizes: Array, order: Array, shares: Array, counted: Array
) -> tuple[Array, Array]:
    """Return each group's mean squared projections, and how many rows it stands for.

    `order` sorts the `sizes`. The groups grow geometrically from the largest row, which is alone.
    """
    items, n, k = projections.shape
    groups = min(GROUPS, n)
    averages, totals = np.empty((items, groups, k)), np.empty((items, groups))
    for item in range(items):
        which, count, start = own(shares, item), n, 0
        while count > 1 and sizes[item, order[item, n - count]] == 0:
            count -= 1
        growth, end = count ** (1 / (GROUPS - 1)), 1.0
        for group in range(groups):
            stop, end = min(max(int(end + 0.5), start + 1), count), end * growth
            share, first = 1e-300, (item * groups + group) * k
            for place in range(start, stop):
                row = order[item, n - 1 - place]
                share += shares[which, row] * counted[item, row]
            for block in range(start, max(stop, start + 1), ROWS_IN_CACHE):
                for j in range(0, k, WIDTH):
                    sums = splat(0.0)
                    for place in range(block, min(block + ROWS_IN_CACHE, stop)):
                        row = order[item, n - 1 - place]
                        part = load(projections, (item * n + row) * k + j, k - j)
                        sums = sums + part * part * counted[item, row]
                    earlier = load(averages, first + j, k - j) if block > start else splat(0.0)
                    store(averages, first + j, earlier + sums * (1 / share), k - j)
            totals[item, group], start = share, stop
    return averages, totals
