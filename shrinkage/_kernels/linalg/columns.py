"""Sums over data stored as (item, column, row), each in one pass.

Those that take `series` want real numbers, so a complex row is two neighbouring ones. An array of
weights may have one item for all.
"""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel, summing_kernel


@inline
def power(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@inline
def own(shared: Array, item: int) -> int:
    """An item's place in an array that has one entry an item, or one for all."""
    return min(item, len(shared) - 1)


@summing_kernel
def centre(columns: Array, weights: Array, bounds: Array, mean: Array) -> None:
    """In place, subtract each segment's weighted mean. Put the overall one in `mean`, all zeros."""
    items, p, _ = columns.shape
    for item in range(items):
        which, so_far = own(weights, item), 0.0
        for segment in range(bounds.shape[1] - 1):
            start, stop = bounds[own(bounds, item), segment], bounds[own(bounds, item), segment + 1]
            part, mass = weights[which, start:stop], 0.0
            for k in range(len(part)):
                mass += part[k]
            so_far += mass
            for j in range(p if mass else 0):
                values = columns[item, j, start:stop]
                # Subtracting one of its own values first makes a constant column exactly zero.
                origin, moment = values[-1], 0 * values[-1]
                for k in range(len(values)):
                    values[k] -= origin
                for k in range(len(values)):
                    moment += part[k] * values[k]
                shift = moment * (1 / mass)
                for k in range(len(values)):
                    values[k] -= shift
                mean[item, j] += (origin + shift - mean[item, j]) * (mass / so_far)


@summing_kernel
def row_squares(series: Array, factors: Array) -> Array:
    """For each row, the sum over the columns of (factor · x)²."""
    items, p, n = series.shape
    out = np.empty((items, n))
    for item in range(items):
        sums = out[item]
        for k in range(n):
            sums[k] = 0.0
        for j in range(p):
            factor = factors[item, j]
            values = series[item, j]
            for k in range(n):
                sums[k] += (factor * values[k]) * (factor * values[k])
    return out


@summing_kernel
def squared_differences(series: Array, weights: Array, lag: int) -> Array:
    """For each of one item's columns, the sum over k of weights[k] · (x[k] − x[k − lag])²."""
    out, part = np.empty(len(series)), weights[lag:]
    for j in range(len(series)):
        total, early, late = 0.0, series[j], series[j, lag:]
        for k in range(len(late)):
            total += part[k] * (late[k] - early[k]) * (late[k] - early[k])
        out[j] = total
    return out


@summing_kernel
def fourth_powers(columns: Array, factors: Array) -> Array:
    """For each column, the sum over the rows of |factor · x|⁴."""
    items, p, n = columns.shape
    out = np.empty((items, p))
    for item in range(items):
        for j in range(p):
            factor = factors[item, j]
            values = columns[item, j]
            total = 0.0
            for k in range(n):
                square = power(factor * values[k])
                total += square * square
            out[item, j] = total
    return out


@summing_kernel
def pair_products(columns: Array, places: Array, factors: Array) -> tuple[Array, Array]:
    """For each (item, i, j) of `places`, the sums over the rows of z = fᵢxᵢ·conj(fⱼxⱼ) and |z|²."""
    sums = np.empty(places.shape[1], columns.dtype)
    squares = np.empty(places.shape[1])
    for pair in range(len(sums)):
        item = places[0, pair]
        first = columns[item, places[1, pair]]
        second = columns[item, places[2, pair]]
        one = factors[item, places[1, pair]]
        other = factors[item, places[2, pair]]
        total = 0 * first[0]
        square = 0.0
        for k in range(len(first)):
            product = (one * first[k]) * (other * second[k]).conjugate()
            total += product
            square += power(product)
        sums[pair] = total
        squares[pair] = square
    return sums, squares


@summing_kernel
def binned_sums(
    values: Array, shares: Array, weights: Array, places: Array, bins: int
) -> tuple[Array, Array]:
    """The weighted sums of the rows' `values`, and of their `shares`, in the bins nearest them."""
    items, n, k = values.shape
    sums = np.zeros((items, bins, k))
    sizes = np.zeros((items, bins))
    for item in range(items):
        for row in range(n):
            nearest = min(max(int(places[item, row] + 0.5), 0), bins - 1)
            weight = weights[item, row]
            target = sums[item, nearest]
            terms = values[item, row]
            for j in range(k):
                target[j] += weight * terms[j]
            sizes[item, nearest] += weight * shares[item, row]
    return sums, sizes


@kernel
def symmetrise(matrices: Array, tolerance: float, diagonal: Array) -> int:
    """Make nearly Hermitian matrices exactly so, in place, and write their diagonals.

    Return the first item that is not finite or not Hermitian, or −1.
    """
    items, p, _ = matrices.shape
    for item in range(items):
        sound = True
        for i in range(p):
            diagonal[item, i] = matrices[item, i, i].real
            for j in range(i + 1):
                gap = matrices[item, j, i].conjugate() - matrices[item, i, j]
                if gap != 0:  # also for NaN and infinity
                    size = np.sqrt(abs(diagonal[item, i])) * np.sqrt(abs(diagonal[item, j]))
                    sound &= abs(gap.real) + abs(gap.imag) <= tolerance * size
                    matrices[item, i, j] += gap / 2
                    matrices[item, j, i] = matrices[item, i, j].conjugate()
        if not sound:
            return item
    return -1
