"""Passes over data stored as (item, column, row), so that the long axis is the contiguous one."""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import WIDTH, absolute, load, splat, sqrt, store, total

# Variances outside this range overflow, or lose digits, somewhere on the way to the result.
SMALLEST, LARGEST = 1e-304, 1e304
LAGS = 3  # The steps of a series have their correlation at lag 2 in these.


@inline
def power(z: complex) -> float:
    return (z * z.conjugate()).real


@inline
def own(shared: Array, item: int) -> int:
    """An item's place in an array that has one entry an item, or one for all."""
    return min(item, len(shared) - 1)


@kernel
def centre(
    columns: Array, weights: Array, bounds: Array, keep_mean: bool, mean: Array, squares: Array
) -> None:
    """In place, subtract each segment's weighted mean and multiply by the roots of the weights.

    Write the overall means and the sums of squares; NaN marks one that underflows.
    """
    items, p, n = columns.shape
    roots = np.empty(n)
    for item in range(items):
        which = own(weights, item)
        count = bounds[which, -1]
        for k in range(0, n if which == item else 0, WIDTH):
            store(roots, k, sqrt(load(weights, which * n + k, n - k)), n - k)
        for j in range(p):
            first, sums, size, whole = (item * p + j) * n, splat(0.0), splat(0.0), 0.0
            for segment in range(bounds.shape[1] - 1):
                start, stop = bounds[which, segment], bounds[which, segment + 1]
                if start == stop:
                    continue
                # Subtracting one of its own values first makes a constant column exactly zero.
                origin = 0.0 if keep_mean else columns[item, j, start]
                moment, mass = splat(0.0), splat(0.0)
                for k in range(start, stop, WIDTH):
                    weight = load(weights, which * n + k, stop - k)
                    term = weight * (load(columns, first + k, stop - k) - origin)
                    moment, mass, size = moment + term, mass + weight, size + absolute(term)
                weight_sum = total(mass)
                shift = 0.0 if keep_mean else total(moment) / weight_sum
                for k in range(start, stop, WIDTH):
                    value = (load(columns, first + k, stop - k) - origin) - shift
                    value = value * load(roots, k, stop - k)
                    store(columns, first + k, value, stop - k)
                    sums = sums + value * value
                whole += (origin + shift) * (1.0 if stop - start == count else weight_sum / count)
            for k in range(count, n):
                columns[item, j, k] = 0.0
            mean[item, j], squares[item, j] = whole, total(sums)
            if total(size) != 0 and not SMALLEST * count < squares[item, j] < LARGEST * min(n, 1e4):
                squares[item, j] = np.nan


@kernel
def first_unsound(squares: Array) -> int:
    """The first item whose sums of squares are all zero or hold a NaN, or −1."""
    for item in range(len(squares)):
        largest = 0.0
        for j in range(squares.shape[1]):
            if not squares[item, j] >= 0:
                return item
            largest = max(largest, squares[item, j])
        if largest == 0:
            return item
    return -1


@kernel
def symmetrise(matrices: Array, tolerance: float, diagonal: Array) -> int:
    """Make nearly Hermitian matrices exactly so, in place, and write their diagonals.

    Return the first item that is not finite, not Hermitian or has a bad diagonal, or −1.
    """
    items, p, _ = matrices.shape
    for item in range(items):
        sound, largest = True, 0.0
        for i in range(p):
            diagonal[item, i] = matrices[item, i, i].real
            largest = max(largest, diagonal[item, i])
            for j in range(i + 1):
                gap = matrices[item, j, i].conjugate() - matrices[item, i, j]
                if gap != 0:  # also for NaN and infinity
                    size = np.sqrt(abs(diagonal[item, i])) * np.sqrt(abs(diagonal[item, j]))
                    sound &= abs(gap.real) + abs(gap.imag) <= tolerance * size
                    matrices[item, i, j] += gap / 2
                    matrices[item, j, i] = matrices[item, i, j].conjugate()
        if not (sound and SMALLEST < largest < LARGEST):
            return item
    return -1


@kernel
def squared_lengths(columns: Array, unit: Array) -> Array:
    """The squared length of each row, over its item's `unit`."""
    items, p, n = columns.shape
    sizes = np.empty((items, n))
    for item in range(items):
        factor = 1 / np.sqrt(unit[item])
        for j in range(p):
            for k in range(0, n, WIDTH):
                value = load(columns, (item * p + j) * n + k, n - k) * factor
                before = load(sizes, item * n + k, n - k) if j else splat(0.0)
                store(sizes, item * n + k, before + value * value, n - k)
    return sizes


@kernel
def divide_both_sides(matrices: Array, scales: Array, out: Array) -> None:
    items, p, _ = matrices.shape
    factors = np.empty(p)
    for item in range(items):
        for i in range(p):
            factors[i] = 1 / scales[item, i]
        for i in range(p):
            factor = factors[i]
            for j in range(p):
                out[item, i, j] = matrices[item, i, j] * factor * factors[j]


@kernel
def column_lengths(squares: Array, lengths: Array, live: Array) -> None:
    """Write the root of each sum of squares, or the least one for a zero. Count the non-zeros."""
    items, p = squares.shape
    for item in range(items):
        least, live[item] = np.inf, 0
        for j in range(p):
            if squares[item, j] > 0:
                least = min(least, squares[item, j])
                live[item] += 1
        for j in range(p):
            lengths[item, j] = np.sqrt(squares[item, j] if squares[item, j] > 0 else least)


@kernel
def squared_steps(columns: Array, weights: Array) -> Array:
    """For one item's columns, Σ weight·(value − the one 1, 2 or 3 rows before)²."""
    p, n = columns.shape
    out = np.empty((LAGS, p))
    for j in range(p):
        for lag in range(1, LAGS + 1):
            sums = splat(0.0)
            for k in range(lag, n, WIDTH):
                step = load(columns, j * n + k, n - k) - load(columns, j * n + k - lag, n - k)
                sums = sums + step * step * load(weights, k, n - k)
            out[lag - 1, j] = total(sums)
    return out
