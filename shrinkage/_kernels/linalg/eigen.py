"""Eigenpairs of small real symmetric matrices, one matrix in each SIMD lane."""

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    copysign,
    get,
    put,
    scratch,
    splat,
    sqrt,
    where,
)
from shrinkage._kernels.linalg.tridiagonal import TINY, diagonalise, read_lower, write_sorted


@inline
def _tridiagonalise(a: Array, p: int, d: Array, e: Array, w: Array) -> None:
    """Fill the diagonal `d` and subdiagonal `e`. Row i of `a` keeps v of the reflector I − vv′."""
    for i in range(p - 1, 1, -1):
        row = i * p
        squares = splat(0.0)
        for j in range(i):
            squares = squares + get(a, row + j) * get(a, row + j)
        last = get(a, row + i - 1)
        length = copysign(sqrt(squares), last)
        factor = where(squares > TINY, 1.0 / sqrt(squares + last * length), 0.0)
        put(d, i, get(a, row + i))
        put(e, i - 1, 0.0 - length)
        put(a, row + i - 1, last + length)
        for j in range(i):
            v = get(a, row + j) * factor
            put(a, row + j, v)
            dot = get(a, j * p + j) * v
            for k in range(j):
                entry = get(a, j * p + k)
                dot = dot + entry * get(a, row + k)
                put(w, k, get(w, k) + entry * v)
            put(w, j, dot)
        dot = splat(0.0)
        for j in range(i):
            dot = dot + get(w, j) * get(a, row + j)
        for j in range(i):
            v = get(a, row + j)
            u = get(w, j) - 0.5 * dot * v
            put(w, j, u)
            for k in range(j + 1):
                put(a, j * p + k, get(a, j * p + k) - v * get(w, k) - u * get(a, row + k))
    put(d, 0, get(a, 0))
    if p > 1:
        put(d, 1, get(a, p + 1))
        put(e, 0, get(a, p))


@inline
def _multiply_reflectors(a: Array, p: int) -> None:
    """Replace the reflectors by their product, whose rows are the basis of the tridiagonal form."""
    for i in range(1, p + 1):
        for j in range(i):
            put(a, j * p + i - 1, splat(0.0))
            put(a, (i - 1) * p + j, splat(1.0 if j == i - 1 else 0.0))
        for j in range(i if 1 < i < p else 0):
            dot = splat(0.0)
            for k in range(i):
                dot = dot + get(a, j * p + k) * get(a, i * p + k)
            for k in range(i):
                put(a, j * p + k, get(a, j * p + k) - dot * get(a, i * p + k))


@kernel
def eigh_in_lanes(matrices: Array, values: Array, vectors: Array) -> bool:
    """Write descending eigenvalues, and eigenvectors as rows. Return whether all converged."""
    items, p, _ = matrices.shape
    a, d, e, w = scratch(p * p), scratch(p), scratch(p), scratch(p + 1)
    converged = True
    for first in range(0, items, WIDTH):
        size = read_lower(matrices, first, a)
        _tridiagonalise(a, p, d, e, w)
        _multiply_reflectors(a, p)
        converged &= diagonalise(a, p, p, d, e)
        write_sorted(a, d, size, w, first, values, vectors)
    return converged
