"""Invert matrices too small for a LAPACK call to pay off."""

import numpy as np

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.lanes import WIDTH, count_from, floor, load, scratch, store, where


@kernel
def invert_with_ridge(matrices: Array, ridge: Array) -> None:
    """Replace S by (S + ridge·I)⁻¹. Being definite, it needs no pivoting in Gauss–Jordan's method.

    Complex matrices come viewed as floats.
    """
    items, p, full = matrices.shape
    parts = full // p
    width = full + -full % WIDTH  # rounded up to whole lanes
    a = scratch(p * width // WIDTH)
    factors = np.empty((2, p))  # the real and imaginary parts of the pivot's column
    spare = np.zeros(WIDTH + 2)
    halves = 0.5 * count_from(0)
    is_imaginary = halves > floor(halves)
    starts = range(0, p * width, width)  # of the rows of `a`
    blocks = range(0, full, WIDTH)
    for item in range(items):
        for i, start in enumerate(starts):
            for j in blocks:
                store(a, start + j, load(matrices[item, i], j, full - j))
            a[start + parts * i] += ridge[item]
        for k, pivot_start in enumerate(starts):
            column = parts * k
            over_pivot = 1 / a[pivot_start + column]
            for part in range(parts):
                for i, start in enumerate(starts):
                    factors[part, i] = a[start + column + part]
            for j in blocks:
                # The inverse's column takes the place of the one that is eliminated.
                offsets = count_from(j - column)
                at_pivot = (offsets >= 0) & (offsets < parts)
                unit = where(offsets > 0, 0.0, 1.0)
                pivot_place = pivot_start + j
                pivot_row = where(at_pivot, unit, load(a, pivot_place)) * over_pivot
                for i, start in enumerate(starts):
                    place = start + j
                    row = where(at_pivot, 0.0, load(a, place))
                    store(a, place, row - factors[0, i] * pivot_row)
                if parts == 2:  # Likewise with the pivot row times √−1.
                    store(spare, 1, pivot_row)
                    turned = where(is_imaginary, load(spare, 0), 0.0 - load(spare, 2))
                    for i, start in enumerate(starts):
                        place = start + j
                        store(a, place, load(a, place) - factors[1, i] * turned)
                store(a, pivot_place, pivot_row)
        for i, start in enumerate(starts):
            for j in blocks:
                store(matrices[item, i], j, load(a, start + j), full - j)
