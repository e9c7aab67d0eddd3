"""The lattice recursion of Burg (1975). `_prepare/ordered.py` explains its settings.

Each order takes from the forward errors f a multiple κ of the backward errors b, and the reverse.
κ = 2Σf·conj(b)/Σ(|f|² + |b|²) minimises both, and leaves the share 1 − |κ|² of the variance.
"""

import numpy as np

from shrinkage._kernels.helpers import power
from shrinkage._kernels.jit import TINY, Array, kernel, summing_kernel


@summing_kernel
def _burg(
    rows: Array, reach: Array, width: int, n: float, penalty: float, least_innovation: float
) -> tuple[Array, Array]:
    """Fit each order below `width` to the columns that `reach` so far back, from `n` rows.

    Return each order's whitening filter, and what it costs each column in −2·log-likelihood a row.
    """
    count, p = rows.shape
    forward = rows.copy()
    backward = rows.copy()
    filters = np.zeros((width, width), rows.dtype)
    costs = np.zeros((width, p))
    shares = np.ones(width)
    filters[0, 0] = 1
    for row in range(count):
        for j in range(p):
            costs[0, j] += power(rows[row, j])
    unit = costs[0].mean()
    share = 1.0
    for m in range(1, width):
        used = 1.0 * (reach[m:] >= m)
        cross = 0 * rows[0, 0]
        squares = TINY
        for row in range(count):
            ahead = forward[row, m:]
            behind = backward[row]
            for j in range(p - m):
                f = ahead[j]
                b = behind[j]
                weight = used[j]
                cross += weight * f * b.conjugate()
                squares += weight * (power(f) + power(b))
        reflection = 2 * cross / squares
        # Akaike's rule, made gradual: one no larger than chance counts for nothing.
        square = power(reflection)
        chance = (1 - square) / (n * used.sum() + TINY)
        reflection *= max(1 - penalty * chance / (square + TINY), 0.0)
        unpredicted = share * (1 - power(reflection))
        if unpredicted < least_innovation:
            reflection *= 0
        else:
            share = unpredicted
        shares[m] = share
        for row in range(count):
            ahead = forward[row, m:]
            behind = backward[row]
            cost = costs[m, m:]
            for j in range(p - m):
                new = ahead[j] - reflection * behind[j]
                behind[j] -= reflection.conjugate() * ahead[j]
                ahead[j] = new
                cost[j] += power(new)
        shorter = filters[m - 1]
        for lag in range(m + 1):  # Levinson's recursion
            filters[m, lag] = shorter[lag] - reflection * shorter[m - lag].conjugate()
    for m, share in enumerate(shares):
        for lag in range(width):
            filters[m, lag] /= np.sqrt(share)
        for j in range(p):
            costs[m, j] = n * (costs[m, j] / (unit * share) + np.log(share))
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
            later = j + m
            gains[j] += (costs[order, later] - costs[m, later]) / 2
    for j in range(order, p):
        gain = gains[j]
        if gain > evidence and gain == gains[j - order : j + order + 1].max():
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
        settings = rows[item], reach, width, n[item], penalty, least_innovation
        filters, costs = _burg(*settings)
        if _restart(costs, reach, evidence):
            filters, _ = _burg(*settings)
        for j in range(p):
            for lag in range(width):
                bands[item, j, lag] = filters[reach[j], lag]
