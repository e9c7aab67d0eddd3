"""From the Stieltjes transform of a spectrum to shrunk eigenvalues: Ledoit and Wolf's formulas.

For a sample eigenvector u they estimate a = u′Σu and, if p < n, b = u′Σ⁻¹u. Spectra are in units
of their top eigenvalue, and one more column stands for the null space.
"""

import math

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.linalg.columns import own
from shrinkage._kernels.methods.hilbert import CAUCHY, EPANECHNIKOV, SEMICIRCLE
from shrinkage._kernels.methods.isotonic import pool

VARIANCE, PRECISION, BOTH = range(3)  # The best eigenvalue is a, 1/b or √(a/b).
# The true ab is at least 1, but from p/n = 0.7 the estimate of b can even be negative. Below this
# product it is raised; a bound of 1 would also alter LIS and GIS where they are sound.
LEAST_PRODUCT = 0.75  # test_the_inverse_is_not_estimated_as_negative

Spectra = tuple[Array, Array, int, Array]  # descending eigenvalues, their ranks, p and n


@inline
def extent(rank: int, p: int, n: float) -> tuple[int, float, int]:
    """The dimensions that the population fills, the degrees of freedom, and the lesser of them.

    Wide data of a rank a little under n have rows that depend on each other. Any other lost rank
    is the columns'.
    """
    if p > n and n / 2 < rank < math.floor(n):
        n = float(rank)
    return rank if rank < math.floor(n) else p, n, min(rank, int(n))


@kernel
def first_ratio_within(rank: Array, p: int, n: Array, low: float, high: float) -> tuple[int, float]:
    """The first item whose p/n lies between `low` and `high`, and that ratio; or −1 and 0."""
    for item in range(len(rank)):
        size, freedom, _ = extent(rank[item], p, n[own(n, item)])
        if low < size / freedom < high:
            return item, size / freedom
    return -1, 0.0


@kernel
def lay_out(shape: int, spectra: Spectra) -> tuple[Array, Array, Array, Array]:
    """Return the points to smooth, their number and bandwidth, and room for their transform."""
    values, rank, p, n = spectra
    items, k = values.shape
    points, counts, widths = np.empty((items, k + 1)), np.empty(items, np.int64), np.empty(items)
    for item in range(items):
        size, freedom, counts[item] = extent(rank[item], p, n[own(n, item)])
        for j in range(k + 1):
            lam = values[item, j] / values[item, 0] if j < counts[item] else 0.0
            points[item, j] = 1 / lam if shape == CAUCHY and lam > 0 else lam
        if shape == CAUCHY:
            widths[item] = (min(size / freedom, freedom / size) ** 2 / size) ** 0.35
        else:
            widths[item] = n[own(n, item)] ** (-1 / 3 if shape == EPANECHNIKOV else -0.35)
    return points, counts, widths, np.empty((items, 2, k + 1))


@inline
def _best(goal: int, lam: float, real: float, imaginary: float, gamma: float) -> float:
    """The shrunk eigenvalue, where λζ(λ) = `real` + i·`imaginary`."""
    if gamma > 1:
        return lam / (real**2 + imaginary**2)
    a = lam / ((1 - gamma - gamma * real) ** 2 + (gamma * imaginary) ** 2)
    if goal == VARIANCE:
        return a
    b = max((1 - gamma - 2 * gamma * real) / lam, LEAST_PRODUCT / a, 1.0)
    return 1 / b if goal == PRECISION else math.sqrt(a / b)


@kernel
def shrink_by_transform(
    shape: int, goal: int, spectra: Spectra, transform: Array, least: float
) -> tuple[Array, Array]:
    """Return the shrunk eigenvalues, and the value in the directions that the data do not span."""
    values, rank, p, n = spectra
    items, k = values.shape
    out, floor = np.empty((items, k)), np.empty(items)
    shrunk, weights, ends = np.empty(k + 1), np.empty(k + 1), np.empty(k + 1)
    for item in range(items):
        size, freedom, count = extent(rank[item], p, n[own(n, item)])
        top = values[item, 0]
        gamma, inverses, columns = size / freedom, 0.0, count + (size > count)
        for j in range(count):
            lam = values[item, j] / top
            factor = -1.0 if shape == CAUCHY else lam  # QIS's θ estimates −λ·Re ζ.
            real, imaginary = factor * transform[item, 0, j], factor * transform[item, 1, j]
            shrunk[j], weights[j] = _best(goal, lam, real, imaginary, gamma), 1
            inverses += 1 / lam
        at_zero = inverses / count if shape == CAUCHY else transform[item, 0, count]
        null = (gamma - 1) * at_zero
        shrunk[count], weights[count] = 1 / null if null > 0 else 0.0, size - count

        if shape == CAUCHY and goal == VARIANCE:  # QIS keeps the trace.
            trace, total = 0.0, 0.0
            for j in range(k):
                trace += values[item, j]
            for j in range(columns):
                total += weights[j] * shrunk[j]
            top = trace / total
        elif shape == SEMICIRCLE:
            for j in range(columns):
                shrunk[j] = max(min(shrunk[j], 1.0), least / top)
            pool(shrunk, weights, columns, ends)

        lowest = shrunk[columns - 1]
        for j in range(count if size == count else 0):
            lowest = min(lowest, shrunk[j])
        lowest *= size > count or rank[item] == p  # Zero leaves a lost rank to be filled.
        floor[item] = lowest * top
        for j in range(k):
            out[item, j] = (shrunk[j] if j < count else lowest) * top
    return out, floor
