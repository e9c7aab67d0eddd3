"""The lattice recursion of Burg's method. `_prepare/ordered.py` explains its settings."""

import numpy as np

from shrinkage._kernels.jit import TINY, Array, inline, kernel, summing_kernel


@inline
def power(z: complex) -> float:
    return (z * z.conjugate()).real


@summing_kernel
def _burg(
    rows: Array, reach: Array, order: int, n: float, penalty: float, least_innovation: float
) -> tuple[Array, Array]:
    """Fit each order to the columns that `reach` so far back, with effective sample size `n`.

    Return each order's whitening filter, and what it costs each column in −2·log-likelihood a row.
    """
    count, p = rows.shape
    forward = rows.copy()
    backward = rows.copy()
    filters = np.zeros((order + 1, order + 1), rows.dtype)
    costs = np.zeros((order + 1, p))
    shares = np.ones(order + 1)
    filters[0, 0] = 1
    for row in range(count):
        for j in range(p):
            costs[0, j] += power(rows[row, j])
    unit = costs[0].mean()
    for m in range(1, order + 1):
        used = 1.0 * (reach[m:] >= m)
        cross = 0 * rows[0, 0]
        size = TINY
        for row in range(count):
            ahead = forward[row, m:]
            behind = backward[row]
            for j in range(p - m):
                cross += used[j] * ahead[j] * behind[j].conjugate()
                size += used[j] * (power(ahead[j]) + power(behind[j]))
        reflection = 2 * cross / size
        # Akaike's rule, made gradual: one no larger than chance counts for nothing.
        chance = (1 - power(reflection)) / (n * used.sum() + TINY)
        reflection *= max(1 - penalty * chance / (power(reflection) + TINY), 0.0)
        if shares[m - 1] * (1 - power(reflection)) < least_innovation:
            reflection *= 0
        for row in range(count):
            ahead = forward[row, m:]
            behind = backward[row]
            cost = costs[m, m:]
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
def _restart(costs: Array, reach: Array, evidence: float) -> bool:
    """Cut the `reach` where a new series begins, as where channels are laid end to end."""
    order = len(costs) - 1
    p = len(reach)
    gains = np.zeros(p)
    found = False
    for j in range(order, p):
        for m in range(min(order, p - j)):
            gains[j] += (costs[order, j + m] - costs[m, j + m]) / 2
    for j in range(order, p):
        if gains[j] > evidence and gains[j] == gains[j - order : j + order + 1].max():
            found = True
            for m in range(min(order, p - j)):
                reach[j + m] = m
    return found


@kernel
def burg_bands(
    rows: Array, n: Array, bands: Array, evidence: float, penalty: float, least_innovation: float
) -> None:
    """Write the band matrices, (items, p, order + 1), that whiten rows (items, k, p)."""
    items, p, width = bands.shape
    for item in range(items):
        reach = np.minimum(np.arange(p), width - 1)
        filters, costs = _burg(rows[item], reach, width - 1, n[item], penalty, least_innovation)
        if _restart(costs, reach, evidence):
            filters, _ = _burg(rows[item], reach, width - 1, n[item], penalty, least_innovation)
        for j in range(p):
            for lag in range(width):
                bands[item, j, lag] = filters[reach[j], lag]
