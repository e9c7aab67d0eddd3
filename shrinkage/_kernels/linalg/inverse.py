"""Invert matrices too small for a LAPACK call to pay off."""

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.lanes import WIDTH, count_from, load, scratch, splat, store, where


@kernel
def invert_with_ridge(matrices: Array, ridge: Array) -> None:
    """Replace S by (S + ridge·I)⁻¹. Being definite, it needs no pivoting in Gauss–Jordan's method.

    Complex matrices come viewed as floats.
    """
    items, p, full = matrices.shape
    parts = full // p
    width = (full + WIDTH - 1) // WIDTH * WIDTH
    a = scratch(p * width // WIDTH)
    pivot_row = scratch(width)
    rotated = scratch(width)  # the pivot row times √−1
    for item in range(items):
        for i in range(p):
            for j in range(0, full, WIDTH):
                store(a, i * width + j, load(matrices, (item * p + i) * full + j, full - j))
            a[i * width + parts * i] += ridge[item]
        for k in range(p):
            column = parts * k
            over_pivot = 1 / a[k * width + column]
            home = column // WIDTH * WIDTH  # where the pivot's block of lanes starts
            offsets = count_from(home - column)
            at_pivot = (offsets >= 0) & (offsets < parts)
            for j in range(0, full, WIDTH):
                store(pivot_row, j, load(a, k * width + j) * over_pivot)
            # The inverse's column takes the place of the one that is eliminated.
            unit = where(offsets > 0, 0.0, over_pivot)
            store(pivot_row, home, where(at_pivot, unit, load(pivot_row, home)))
            for j in range(0, width if parts == 2 else 0, 2):
                rotated[j] = -pivot_row[j + 1]
                rotated[j + 1] = pivot_row[j]
            for i in range(p):
                row = i * width
                real = splat(a[row + column])
                pivoted = where(at_pivot, 0.0, load(a, row + home)) - real * load(pivot_row, home)
                if parts == 1:
                    for j in range(0, full, WIDTH):
                        store(a, row + j, load(a, row + j) - real * load(pivot_row, j))
                else:
                    imaginary = splat(a[row + column + 1])
                    pivoted = pivoted - imaginary * load(rotated, home)
                    for j in range(0, full, WIDTH):
                        part = load(a, row + j) - real * load(pivot_row, j)
                        store(a, row + j, part - imaginary * load(rotated, j))
                store(a, row + home, pivoted)
            for j in range(0, full, WIDTH):
                store(a, k * width + j, load(pivot_row, j))
        for i in range(p):
            for j in range(0, full, WIDTH):
                store(matrices, (item * p + i) * full + j, load(a, i * width + j), full - j)
