"""Build dense matrices D(V′·diag(excess)·V + floor·I)D from their factors."""

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.lanes import WIDTH, count_from, load, store, where

TILE = 32


@kernel
def expand_small(vectors: Array, excess: Array, floor: Array, scales: Array, out: Array) -> None:
    """The whole job, for real factors too small to be worth a BLAS call. Exactly symmetric."""
    items, k, p = vectors.shape
    for item in range(items):
        count = k
        while count > 0 and excess[item, count - 1] == 0:
            count -= 1
        for j in range(0, p, WIDTH):
            width = p - j
            columns = count_from(j)
            column_scales = load(scales, item * p + j, width)
            for i in range(p):
                sums = where((columns >= i) & (columns <= i), floor[item], 0.0)
                for r in range(count):
                    outer = vectors[item, r, i] * load(vectors, (item * k + r) * p + j, width)
                    sums = sums + excess[item, r] * outer
                store(out, (item * p + i) * p + j, sums * (scales[item, i] * column_scales), width)


@kernel
def mirror(matrices: Array) -> None:
    """Copy the lower triangles over the upper ones, so that the matrices are exactly Hermitian."""
    items, p, _ = matrices.shape
    for item in range(items):
        for top in range(0, p, TILE):
            for left in range(top, p, TILE):
                for i in range(top, min(top + TILE, p)):
                    for j in range(max(left, i + 1), min(left + TILE, p)):
                        matrices[item, i, j] = matrices[item, j, i].conjugate()
        for i in range(p):
            matrices[item, i, i] = matrices[item, i, i].real
