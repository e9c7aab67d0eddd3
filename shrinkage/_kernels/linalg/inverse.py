"""Invert matrices too small for a LAPACK call to pay off."""

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.lanes import WIDTH, count_from, load, scratch, splat, store, where


@kernel
def invert_with_ridge(matrices: Array, ridge: Array, out: Array) -> None:
    """Write (S + ridge·I)⁻¹ by Gauss–Jordan elimination; being definite, it needs no pivoting.

    Complex matrices come viewed as floats.
    """
    items, p, full = matrices.shape
    parts = full // p
    width = (full + WIDTH - 1) // WIDTH * WIDTH
    a = scratch(p * width // WIDTH)
    pivot_row = scratch(width)
    turned = scratch(width)
    for item in range(items):
        for i in range(p):
            for j in range(0, full, WIDTH):
                store(a, i * width + j, load(matrices, (item * p + i) * full + j, full - j))
            a[i * width + parts * i] += ridge[item]
        for k in range(p):
            column = parts * k
            over_pivot = 1 / a[k * width + column]
            home = column // WIDTH * WIDTH
            at_pivot = (count_from(home) >= column) & (count_from(home) < column + parts)
            for j in range(0, full, WIDTH):
                store(pivot_row, j, load(a, k * width + j) * over_pivot)
            unit = where(count_from(home) > column, 0.0, over_pivot)
            store(pivot_row, home, where(at_pivot, unit, load(pivot_row, home)))
            for j in range(0, width if parts == 2 else 0, 2):
                turned[j] = -pivot_row[j + 1]
                turned[j + 1] = pivot_row[j]
            for i in range(p):
                row = i * width
                real = splat(a[i * width + column])
                pivoted = where(at_pivot, 0.0, load(a, row + home)) - real * load(pivot_row, home)
                if parts == 1:
                    for j in range(0, full, WIDTH):
                        store(a, row + j, load(a, row + j) - real * load(pivot_row, j))
                else:
                    imaginary = splat(a[row + column + 1])
                    pivoted = pivoted - imaginary * load(turned, home)
                    for j in range(0, full, WIDTH):
                        part = load(a, row + j) - real * load(pivot_row, j)
                        store(a, row + j, part - imaginary * load(turned, j))
                store(a, row + home, pivoted)
            for j in range(0, full, WIDTH):
                store(a, k * width + j, load(pivot_row, j))
        for i in range(p):
            for j in range(0, full, WIDTH):
                store(out, (item * p + i) * full + j, load(a, i * width + j), full - j)
