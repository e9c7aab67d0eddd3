"""Tell the spikes from the noise: its level and its largest eigenvalue."""

import math

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.linalg.columns import own
from shrinkage._kernels.methods.oracle import Spectra

TRACY_WIDOM_99 = 2.0234, 0.4776  # for real and for complex data


@inline
def noise_ceiling(p: float, n: float, parts: int) -> float:
    """What n times the top eigenvalue of unit white noise stays below in 99 samples of 100."""
    half = 0.5 if parts == 1 else 0.0
    root_p, root_n = math.sqrt(p - half), math.sqrt(n - half)
    width = (root_p + root_n) * (1 / root_p + 1 / root_n) ** (1 / 3)
    return (root_p + root_n) ** 2 + TRACY_WIDOM_99[parts - 1] * width


@inline
def _count_spikes(values: Array, below: Array, p: int, n: float, parts: int, slack: bool) -> int:
    """Test each eigenvalue against the sum of those `below` it: Kritchman and Nadler (2008).

    One eigenvalue, and half the rows, are left to the noise. With `slack`, the noise may be
    uneven by the share of the dimensions that the spikes take.
    """
    r, most = 0, min(p - 1, int(n / 2), values.size)
    while r < most:
        limit = noise_ceiling(p - r, n - r, parts) / ((p - r - 1) * (n - r - 1))
        if not values[r] * (1 - slack * r / p) > limit * below[r + 1]:
            break
        r += 1
    return r


@inline
def _sum_from_below(values: Array, rest: float, below: Array) -> None:
    below[values.size] = rest
    for j in range(values.size - 1, -1, -1):
        below[j] = below[j + 1] + values[j]


@inline
def _level(values: Array, bulk: float, p: int, n: float, r: int) -> float:
    """The sum of the `bulk`, with what r spikes have drawn from it, per dimension."""
    gamma, left = (p - r) / n, n - r
    per_freedom = bulk / (p - r) * n
    # A spike takes 1 + 1/m degrees of freedom, which matters for the weak ones.
    drawn, to_units = 0.0, left / per_freedom
    for j in range(r):
        half = min(values[j] * to_units - 1 - gamma, 1e100) / 2
        drawn += 1 / (
            half + math.sqrt(half * half - gamma)
            if half > 0 and half * half > gamma
            else math.sqrt(gamma)
        )
    return per_freedom / max(left - drawn, left / 2)


@kernel
def noise_levels(spectra: Spectra, rest: Array, parts: int, given: int, rounding: float) -> Array:
    """The noise variance of each item. `given` is the number of spikes, or −1 to count them."""
    values, rank, p, n = spectra
    out, below = np.empty(len(values)), np.empty(values.shape[1] + 1)
    for item in range(len(values)):
        freedom, span = n[own(n, item)], rank[item]
        for size in (p, span):
            top = values[item, :size]
            _sum_from_below(top, rest[item], below)
            r = min(given, top.size, size - 1)
            if given < 0:
                r = _count_spikes(top, below, size, freedom, parts, False)
            out[item] = _level(top, below[r], size, freedom, r)
            # Where the spikes took up all that the data span, look for the noise inside that span.
            if span >= min(p, freedom) or out[item] > 1e-3 * values[item, span - 1] / p:
                break
        if not out[item] > rounding * values[item, 0]:
            out[item] = rounding * values[item, 0]
    return out


@kernel
def plain_spikes(values: Array, n: Array, parts: int) -> Array:
    """How many eigenvalues of each whole spectrum stand out even from slightly uneven noise."""
    items, p = values.shape
    out, below = np.empty(items, np.int64), np.empty(p + 1)
    for item in range(items):
        _sum_from_below(values[item], 0.0, below)
        out[item] = _count_spikes(values[item], below, p, n[item], parts, True)
    return out
