"""From the Stieltjes transform of a spectrum to shrunk eigenvalues: Ledoit and Wolf's formulas.

For a sample eigenvector u they estimate a = u′Σu and, if p < n, b = u′Σ⁻¹u.
"""

import math

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.methods.hilbert import CAUCHY, SEMICIRCLE
from shrinkage._kernels.methods.isotonic import pool
from shrinkage._kernels.methods.spectra import Spectra, extent

VARIANCE, PRECISION, BOTH = range(3)  # The best eigenvalue is a, 1/b or √(a/b).


@inline
def _best(
    goal: int, lam: float, real: float, imaginary: float, gamma: float, least_product: float
) -> float:
    """The shrunk eigenvalue in units of the top one, where λζ(λ) = `real` + i·`imaginary`."""
    if gamma > 1:
        return lam / (real * real + imaginary * imaginary)
    # a = λ/|1 − γ − γλζ|² and b = (1 − γ − 2γλ·Re ζ)/λ (Ledoit and Péché, 2011).
    real_part = 1 - gamma - gamma * real
    imaginary_part = gamma * imaginary
    a = lam / (real_part * real_part + imaginary_part * imaginary_part)
    if goal == VARIANCE:
        return a
    b = max(max((real_part - gamma * real) / lam, least_product / a), 1.0)
    return 1 / b if goal == PRECISION else math.sqrt(a / b)


@kernel
def shrink_by_transform(
    shape: int, goal: int, spectra: Spectra, transform: Array, least: float, least_product: float
) -> tuple[Array, Array]:
    """Return the shrunk eigenvalues, and the value in the directions that the data do not span."""
    values, rank, p, _, _ = spectra
    items, k = values.shape
    out = np.empty((items, k))
    floor = np.empty(items)
    shrunk = np.empty(k + 1)
    weights = np.empty(k + 1)
    ends = np.empty(k + 1)
    for item in range(items):
        size, dof, count = extent(spectra, item)
        top = values[item, 0]
        gamma = size / dof
        sum_of_inverses = 0.0
        columns = count + (size > count)
        for j in range(count):
            lam = values[item, j] / top
            factor = -1.0 if shape == CAUCHY else lam  # QIS's θ estimates −λ·Re ζ.
            real = factor * transform[item, 0, j]
            imaginary = factor * transform[item, 1, j]
            shrunk[j] = _best(goal, lam, real, imaginary, gamma, least_product)
            weights[j] = 1
            sum_of_inverses += 1 / lam
        at_zero = sum_of_inverses / count if shape == CAUCHY else transform[item, 0, count]
        null = (gamma - 1) * at_zero
        shrunk[count] = 1 / null if null > 0 else 0.0
        weights[count] = size - count

        if shape == CAUCHY and goal == VARIANCE:  # QIS keeps the trace.
            trace = 0.0
            total = 0.0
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
