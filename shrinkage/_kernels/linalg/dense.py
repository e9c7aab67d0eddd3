"""Build dense matrices D(V′·diag(excess)·V + floor·I)D from their factors."""

import numpy as np

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.lanes import WIDTH, count_from, get, load, put, scratch, store, where

TILE = 8  # so many rows are written at once, and stay in the cache


@kernel
def expand_small(vectors: Array, excess: Array, floor: Array, scales: Array, out: Array) -> None:
    """The lower triangles, for real factors too small to be worth a BLAS call."""
    items, k, p = vectors.shape
    weighted = scratch(k)
    for item in range(items):
        count = k
        while count > 0 and excess[item, count - 1] == 0:
            count -= 1
        for j in range(0, p, WIDTH):
            width = p - j
            columns = count_from(j)
            column_scales = load(scales, item * p + j, width)
            for r in range(count):
                put(weighted, r, excess[item, r] * load(vectors, (item * k + r) * p + j, width))
            for i in range(np.uint64(j), np.uint64(p)):
                sums = where((columns >= i) & (columns <= i), floor[item], 0.0)
                for r in range(count):
                    sums = sums + vectors[item, r, i] * get(weighted, r)
                store(out, (item * p + i) * p + j, sums * (scales[item, i] * column_scales), width)


@kernel
def mirror(matrices: Array) -> None:
    """Copy the lower triangles over the upper ones, so that the matrices are exactly Hermitian."""
    items, p, _ = matrices.shape
    for item in range(items):
        for left in range(0, p, TILE):
            # Unsigned indices spare numba's test for negative ones.
            for i in range(np.uint64(left), np.uint64(p)):
                for j in range(np.uint64(left), np.uint64(min(left + TILE, int(i)))):
                    matrices[item, j, i] = matrices[item, i, j].conjugate()
        for i in range(p):
            matrices[item, i, i] = matrices[item, i, i].real
