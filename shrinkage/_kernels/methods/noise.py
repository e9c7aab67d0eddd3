"""Estimate the noise level under a few spikes."""

import math

import numpy as np

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.linalg.columns import own


@kernel
def noise_levels(
    values: Array, rest: Array, p: int, freedom: Array, limits: Array, least: int, out: Array
) -> None:
    """Write the noise variance of each row of descending eigenvalues; `rest` is the omitted sum.

    After the first `least`, eigenvalue r is a spike if it exceeds its item's ``limits[r]`` times the
    sum of those below it, as in Kritchman and Nadler (2008). The bulk, less what the spikes have
    drawn from it, then gives the noise.
    """
    items, k = values.shape
    below = np.empty(k + 1)
    for item in range(items):
        n, which, below[k] = freedom[own(freedom, item)], own(limits, item), rest[item]
        for j in range(k - 1, -1, -1):
            below[j] = below[j + 1] + values[item, j]
        r = min(least, k)
        while r < min(limits.shape[1], k) and values[item, r] > limits[which, r] * below[r + 1]:
            r += 1
        gamma, left = (p - r) / n, n - r
        per_freedom = below[r] / (p - r) * n
        # A spike takes 1 + 1/m degrees of freedom, which matters for the weak ones.
        drawn, to_units = 0.0, left / per_freedom
        for j in range(r):
            half = min(values[item, j] * to_units - 1 - gamma, 1e100) / 2
            drawn += 1 / (
                half + math.sqrt(half * half - gamma)
                if half > 0 and half * half > gamma
                else math.sqrt(gamma)
            )
        out[item] = per_freedom / max(left - drawn, left / 2)


@kernel
def restore_units(eta: Array, noise: Array, rank: Array) -> int:
    """Multiply by the noise in place and write how many values exceed it. Return the most."""
    most = 0
    for item in range(len(eta)):
        count = 0
        for j in range(eta.shape[1]):
            count += eta[item, j] > 1
            eta[item, j] *= noise[item]
        rank[item], most = count, max(most, count)
    return most
