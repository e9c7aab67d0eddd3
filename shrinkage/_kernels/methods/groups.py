"""Sort the rows that are to be left out into a few groups of like leverage.

A row y of `shares` s stands for s copies of y/√s. That is how a row is really left out where
the others determine part of it, as they do after centring.
"""

import numpy as np

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    at_least,
    at_most,
    get,
    load,
    log,
    put,
    scratch,
    splat,
    sqrt,
    store,
    total,
)
from shrinkage._kernels.linalg.columns import own
from shrinkage._kernels.prepare.sizes import HEAVY, WINSOR, counted_share, most_ratio, over_typical

# Rows whose sizes are within a factor STEP are averaged. On real data that scores as one group a
# row does, and GROUPS such steps reach rows too small to matter.
GROUPS, STEP = 16, 1.4  # test_is_near_the_leave_one_out_average
SLIGHT = 0.1  # Leaving out a smaller row is linear in it, so such rows need no groups of their own.
# The slowest frequency of a random walk holds about this share; a trend holds far more.
MOST_OF_FREQUENCY = 0.4  # test_a_trend_beside_autocorrelated_columns
EMPTY = 1e-9  # A row of a smaller share holds only rounding error.


@kernel
def held_out_sizes(
    projections: Array, values: Array, rank: Array, shares: Array, ridges: Array
) -> Array:
    """Each row's squared distance from the others, under `ridges` times the median eigenvalue."""
    items, n, width = projections.shape
    parts, factors, out = width // values.shape[1], np.empty(width), np.empty((items, n))
    for item in range(items):
        count, which = rank[item], own(shares, item)
        ridge = (values[item, count // 2] + values[item, (count - 1) // 2]) / 2 * ridges[item]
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
        rows = count if frequencies else effective[own(effective, item)]
        over_typical(row, weights, which, cut, rows)
        for k in range(n):
            most = cut if frequencies else most_ratio(weights[which, k], count)
            counted[item, k], ratios[item, k] = counted_share(row[k], most), row[k]
    return counted, ratios


@kernel
def average_groups(
    projections: Array, sizes: Array, shares: Array, counted: Array
) -> tuple[Array, Array]:
    """Return each group's mean squared projections, and how many rows it stands for.

    The groups stand at sizes a fixed factor apart, from the largest that counts. A row between two
    of them is shared, so that no change in the rows makes a jump.
    """
    items, n, k = projections.shape
    averages, totals = np.empty((items, GROUPS, k)), np.empty((items, GROUPS))
    width, places = (k + WIDTH - 1) // WIDTH, np.empty(n + WIDTH)
    sums = scratch((GROUPS + 1) * width)
    for item in range(items):
        which, largest = own(shares, item), 1e-300
        for row in range(0, n, WIDTH):
            part = sqrt(load(counted, item * n + row, n - row))
            store(places, row, part * load(sizes, item * n + row, n - row) + SLIGHT)
        for row in range(n):
            largest = max(largest, places[row])
        for row in range(0, n, WIDTH):
            steps = log(at_least(load(places, row) * (1 / largest), 1e-100)) * (-1 / np.log(STEP))
            store(places, row, at_most(at_least(steps, 0.0), GROUPS - 1.0001))
        for j in range(GROUPS * width):
            put(sums, j, splat(0.0))
        for group in range(GROUPS):
            totals[item, group] = 0.0
        for row in range(n):
            if sizes[item, row] == 0:
                continue
            group = int(places[row])
            lower = counted[item, row] * (places[row] - group)
            upper = counted[item, row] - lower
            totals[item, group] += upper * shares[which, row]
            totals[item, group + 1] += lower * shares[which, row]
            for j in range(width):
                part = load(projections, (item * n + row) * k + j * WIDTH, k - j * WIDTH)
                at = group * width + j
                put(sums, at, get(sums, at) + part * part * upper)
                put(sums, at + width, get(sums, at + width) + part * part * lower)
        for group in range(GROUPS):
            factor = 1 / (totals[item, group] + 1e-300)
            for j in range(width):
                mean = get(sums, group * width + j) * factor
                store(averages, (item * GROUPS + group) * k + j * WIDTH, mean, k - j * WIDTH)
    return averages, totals
