"""Sums over data stored as (item, column, row), each in one pass.

Those that take `series` want real numbers, so a complex row is two neighbouring ones. An array of
weights may have one item for all.
"""

import numpy as np

from shrinkage._kernels.helpers import power
from shrinkage._kernels.jit import Array, kernel, summing_kernel


@summing_kernel
def centre(columns: Array, weights: Array, bounds: Array, mean: Array) -> None:
    """In place, subtract each segment's weighted mean. Put the overall one in `mean`, all zeros."""
    items, p, _ = columns.shape
    for item in range(items):
        # A view of the item's row would cost small items a quarter of their time.
        own_weights = min(item, len(weights) - 1)
        own_bounds = min(item, len(bounds) - 1)
        so_far = 0.0
        for segment in range(bounds.shape[1] - 1):
            start = bounds[own_bounds, segment]
            stop = bounds[own_bounds, segment + 1]
            part = weights[own_weights, start:stop]
            rows = range(stop - start)
            mass = 0.0
            for k in rows:
                mass += part[k]
            so_far += mass
            for j in range(p if mass else 0):
                values = columns[item, j, start:stop]
                # Subtracting one of its own values first makes a constant column exactly zero.
                origin = values[-1]
                moment = 0 * origin
                for k in rows:
                    values[k] -= origin
                for k in rows:
                    moment += part[k] * values[k]
                shift = moment / mass
                for k in rows:
                    values[k] -= shift
                mean[item, j] += (origin + shift - mean[item, j]) * (mass / so_far)


@summing_kernel
def row_squares(series: Array, factors: Array) -> Array:
    """For each row, the sum over the columns of (factor · x)²."""
    items, p, n = series.shape
    out = np.zeros((items, n))
    for item in range(items):
        sums = out[item]
        for j in range(p):
            factor = factors[item, j]
            values = series[item, j]
            for k in range(n):
                scaled = factor * values[k]
                sums[k] += scaled * scaled
    return out


@summing_kernel
def squared_differences(series: Array, weights: Array, lag: int) -> Array:
    """For each of one item's columns, the sum over k of weights[k] · (x[k] − x[k − lag])²."""
    out = np.empty(len(series))
    part = weights[lag:]
    for j, early in enumerate(series):
        total = 0.0
        late = early[lag:]
        for k in range(len(late)):
            difference = late[k] - early[k]
            total += part[k] * difference * difference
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
def lagged_sums(columns: Array, out: Array) -> None:
    """Write Σ x[k + lag]·conj(x[k]) for each lag and column, as (items, lags, p)."""
    items, lags, p = out.shape
    for item in range(items):
        for j in range(p):
            early = columns[item, j]
            for lag in range(lags):
                late = early[lag:]
                total = 0 * early[0]
                for k in range(len(late)):
                    total += late[k] * early[k].conjugate()
                out[item, lag, j] = total


@summing_kernel
def pair_products(columns: Array, ends: Array, factors: Array) -> tuple[Array, Array]:
    """For each pair (i, j) of `ends`, the sums over the rows of z = fᵢxᵢ·conj(fⱼxⱼ) and of |z|².

    The columns are counted through the whole batch.
    """
    p = columns.shape[1]
    count = len(ends)
    sums = np.empty(count, columns.dtype)
    squares = np.empty(count)
    for pair in range(count):
        item, i = divmod(ends[pair, 0], p)
        j = ends[pair, 1] % p
        first = columns[item, i]
        second = columns[item, j]
        one = factors[item, i]
        other = factors[item, j]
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
) -> tuple[Array, Array, Array]:
    """Add up the weighted `values` and `shares` of the rows, in the bins nearest their `places`.

    Return the ratios of the two, the sums of the shares, and the values' sums over all the bins.
    """
    items, n, k = values.shape
    means = np.zeros((items, bins, k))
    sizes = np.zeros((items, bins))
    totals = np.zeros((items, k))
    for item in range(items):
        for row in range(n):
            place = min(max(int(places[item, row] + 0.5), 0), bins - 1)
            weight = weights[item, row]
            sizes[item, place] += weight * shares[item, row]
            for j in range(k):
                means[item, place, j] += weight * values[item, row, j]
        for place in range(bins):
            size = sizes[item, place]
            for j in range(k if size else 0):
                totals[item, j] += means[item, place, j]
                means[item, place, j] *= 1 / size
    return means, sizes, totals


@kernel
def scaled_matrices(matrices: Array, factors: Array) -> Array:
    """Each entry times the `factors` of its row and of its column."""
    items, p, _ = matrices.shape
    out = np.empty(matrices.shape, matrices.dtype)
    for item in range(items):
        for i in range(p):
            factor = factors[item, i]
            for j in range(p):
                out[item, i, j] = matrices[item, i, j] * factors[item, j] * factor
    return out


@kernel
def far_apart(seen: Array, kept: Array, least: Array) -> Array:
    """Above the diagonal, where both |r| and |r − s|/(1 − rs) exceed `least`.

    For correlations r and s, that is the tanh of their gap on Fisher's scale.
    """
    items, rows, p = seen.shape
    out = np.empty(seen.shape, np.bool_)
    for item in range(items):
        square = least[item] ** 2
        for i in range(rows):
            for j in range(p):
                r = seen[item, i, j]
                s = kept[item, i, j]
                # The excess over 1 keeps two correlations of 1 together, despite their rounding.
                room = 1.00001 - (r * s.conjugate()).real
                is_far = power(r - s) > square * room * room
                out[item, i, j] = is_far & (power(r) > square) & (j > i)
    return out


@kernel
def symmetrise(matrices: Array, tolerance: float, diagonal: Array) -> int:
    """Make nearly Hermitian matrices exactly so, in place, and write their diagonals.

    Return the first item that is not finite or not Hermitian, or −1.
    """
    items, p, _ = matrices.shape
    for item in range(items):
        is_hermitian = True
        for i in range(p):
            diagonal[item, i] = matrices[item, i, i].real
            for j in range(i + 1):
                entry = matrices[item, i, j]
                gap = matrices[item, j, i].conjugate() - entry
                if gap != 0:  # also for NaN and infinity
                    size = np.sqrt(abs(diagonal[item, i])) * np.sqrt(abs(diagonal[item, j]))
                    is_hermitian &= abs(gap.real) + abs(gap.imag) <= tolerance * size
                    entry += gap / 2
                    matrices[item, i, j] = entry
                    matrices[item, j, i] = entry.conjugate()
        if not is_hermitian:
            return item
    return -1
