"""Passes over data stored as (item, column, row), so that the long axis is the contiguous one."""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel, summing_kernel

# Variances outside this range overflow, or lose digits, somewhere on the way to the result.
SMALLEST, LARGEST = 1e-304, 1e304


@inline
def power(z: complex) -> float:
    return (z * z.conjugate()).real


@summing_kernel
def centre(columns: Array, weights: Array, keep_mean: bool, mean: Array, scatter: Array) -> int:
    """Subtract the weighted means in place and write them and the sums of squares.

    Return the first item that is not finite, out of range or constant, or −1.
    """
    items, p, n = columns.shape
    for item in range(items):
        varies = False
        for j in range(p):
            # Subtracting one of its own values first makes a constant column exactly zero.
            origin = columns[item, j, 0] * (not keep_mean)
            shift, size = origin * 0, 0.0
            for k in range(n):
                value = columns[item, j, k] - origin
                columns[item, j, k] = value
                shift += weights[k] * value
                size += abs(value.real) + abs(value.imag)
            shift *= (not keep_mean) / n
            squares = 0.0
            for k in range(n):
                value = columns[item, j, k] - shift
                columns[item, j, k] = value
                squares += weights[k] * power(value)
            mean[item, j], scatter[item, j] = origin + shift, squares
            if size != 0 and not SMALLEST * n < squares < LARGEST * min(n, 1e4):
                return item
            varies |= size != 0
        if not varies:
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
def standardise(columns: Array, scales: Array, roots: Array, marks: Array, sizes: Array) -> None:
    """Divide the columns by `scales` and multiply the rows by `roots`, in place.

    Before `roots` applies, add up each row's squared size, and a mark that equal rows share.
    """
    items, p, n = columns.shape
    for item in range(items):
        for j in range(p):
            factor, salt = 1 / scales[item, j], 1 / (j + np.pi)
            for k in range(n):
                value = columns[item, j, k] * factor
                marks[item, k] += salt * (value.real + np.e * value.imag)
                sizes[item, k] += power(value)
                columns[item, j, k] = value * roots[k]


@summing_kernel
def lag_products(columns: Array, out: Array) -> None:
    """Write the sum over the columns of the products of neighbouring rows."""
    items, p, n = columns.shape
    for item in range(items):
        products = 0.0
        for j in range(p):
            for k in range(n - 1):
                products += (columns[item, j, k] * columns[item, j, k + 1].conjugate()).real
        out[item] = products


@summing_kernel
def fourth_moments(columns: Array, of_columns: Array, of_rows: Array) -> None:
    """Write the sums of the fourth powers of each column, and of the lengths of the rows."""
    items, p, n = columns.shape
    sizes = np.empty(n)
    for item in range(items):
        rows = 0.0
        for k in range(n):
            sizes[k] = 0
        for j in range(p):
            entries = 0.0
            for k in range(n):
                square = power(columns[item, j, k])
                sizes[k] += square
                entries += square * square
            of_columns[item, j] = entries
        for k in range(n):
            rows += sizes[k] * sizes[k]
        of_rows[item] = rows


@summing_kernel
def sizes_and_steps(columns: Array, unit: float, sizes: Array, steps: Array) -> None:
    """Add up the rows' squared lengths over `unit`, and write each column's squared steps."""
    p, n = columns.shape
    for j in range(p):
        total = 0.0
        for k in range(n):
            sizes[k] += power(columns[j, k]) * (1 / unit)
        for k in range(n - 1):
            total += power(columns[j, k + 1] - columns[j, k])
        steps[j] = total
