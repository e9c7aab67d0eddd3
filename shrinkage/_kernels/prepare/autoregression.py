"""Fit one autoregression along the columns of all the rows, by Burg's method.

Least squares could give an unstable recursion, whose variance explodes along wide data.
"""

import numpy as np

from shrinkage._kernels.jit import Array, kernel, summing_kernel
from shrinkage._kernels.linalg.columns import power

# What a restart, or any autoregression at all, must add to the log-likelihood of the rows, so that
# chance seldom finds one. Half of it scores alike on EEG; test_unordered_columns_get_the_default
EVIDENCE = 10.0
# The order stops rising before it leaves less of the variance than this, so that the filter does
# not magnify rounding; test_columns_that_are_exactly_predictable
LEAST_INNOVATION = 1e-10


@summing_kernel
def _burg(rows: Array, reach: Array, order: int, n: float) -> tuple[Array, Array]:
    """Fit each order to the columns that `reach` so far back, in rows worth `n` real ones.

    Return each order's whitening filter, and what it costs each column in −2·log-likelihood a row.
    """
    count, p = rows.shape
    forward, backward = rows.copy(), rows.copy()
    filters, costs = np.zeros((order + 1, order + 1), rows.dtype), np.zeros((order + 1, p))
    shares = np.ones(order + 1)
    filters[0, 0] = 1
    for row in range(count):
        for j in range(p):
            costs[0, j] += power(rows[row, j])
    unit = costs[0].mean()
    for m in range(1, order + 1):
        used, cross, size = 1.0 * (reach[m:] >= m), 0 * rows[0, 0], 1e-300
        for row in range(count):
            ahead, behind = forward[row, m:], backward[row]
            for j in range(p - m):
                cross += used[j] * ahead[j] * behind[j].conjugate()
                size += used[j] * (power(ahead[j]) + power(behind[j]))
        reflection = 2 * cross / size
        # Akaike's rule, made gradual: one no larger than chance counts for nothing.
        chance = (1 - power(reflection)) / (n * used.sum() + 1e-300)
        reflection *= max(1 - 2 * chance / (power(reflection) + 1e-300), 0.0)
        if shares[m - 1] * (1 - power(reflection)) < LEAST_INNOVATION:
            reflection *= 0
        for row in range(count):
            ahead, behind, cost = forward[row, m:], backward[row], costs[m, m:]
            for j in range(p - m):
                new = ahead[j] - reflection * behind[j]
                behind[j] -= reflection.conjugate() * ahead[j]
                ahead[j] = new
                cost[j] += power(new)
        for lag in range(m + 1):
            filters[m, lag] = filters[m - 1, lag] - reflection * filters[m - 1, m - lag].conjugate()
        shares[m] = shares[m - 1] * (1 - power(reflection))
    for m in range(order + 1):
        for lag in range(m + 1):
            filters[m, lag] /= np.sqrt(shares[m])
        for j in range(p):
            costs[m, j] = n * (costs[m, j] / (unit * shares[m]) + np.log(shares[m]))
    return filters, costs


@kernel
def _restart(costs: Array, reach: Array) -> bool:
    """Cut the `reach` where a new series begins, as where channels are laid end to end."""
    order, p = len(costs) - 1, len(reach)
    gains, found = np.zeros(p), False
    for j in range(order, p):
        for m in range(min(order, p - j)):
            gains[j] += (costs[order, j + m] - costs[m, j + m]) / 2
    for j in range(order, p):
        if gains[j] > EVIDENCE and gains[j] == gains[j - order : j + order + 1].max():
            found = True
            for m in range(min(order, p - j)):
                reach[j + m] = m
    return found


@kernel
def fit_bands(rows: Array, n: Array, bands: Array) -> None:
    """Write the band matrices, (items, p, order + 1), that whiten rows (items, k, p)."""
    items, p, width = bands.shape
    for item in range(items):
        reach = np.minimum(np.arange(p), width - 1)
        filters, costs = _burg(rows[item], reach, width - 1, n[item])
        if _restart(costs, reach):
            filters, _ = _burg(rows[item], reach, width - 1, n[item])
        for j in range(p):
            for lag in range(width):
                bands[item, j, lag] = filters[reach[j], lag]
