"""Eigenpairs of small Hermitian matrices, one matrix in each SIMD lane.

Reflectors make a matrix tridiagonal, and a phase for each row then makes it real.
"""

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    Lanes,
    get,
    put,
    scratch,
    splat,
    sqrt,
    where,
)
from shrinkage._kernels.linalg.tridiagonal import TINY, diagonalise, read_lower, write_sorted

Pair = tuple[Lanes, Lanes]  # the real and the imaginary part


@inline
def _get(array: Array, index: int) -> Pair:
    return get(array, 2 * index), get(array, 2 * index + 1)


@inline
def _put(array: Array, index: int, z: Pair) -> None:
    put(array, 2 * index, z[0])
    put(array, 2 * index + 1, z[1])


@inline
def _scaled(z: Pair, factor: Lanes) -> Pair:
    return z[0] * factor, z[1] * factor


@inline
def _plus(z: Pair, a: Pair, b: Pair) -> Pair:
    """z + a·b"""
    return z[0] + a[0] * b[0] - a[1] * b[1], z[1] + a[0] * b[1] + a[1] * b[0]


@inline
def _plus_conjugate(z: Pair, a: Pair, b: Pair) -> Pair:
    """z + conj(a)·b"""
    return z[0] + a[0] * b[0] + a[1] * b[1], z[1] + a[0] * b[1] - a[1] * b[0]


@inline
def _polar(z: Pair) -> tuple[Lanes, Pair]:
    square = z[0] * z[0] + z[1] * z[1]
    size, visible = sqrt(square), square > TINY
    return size, (where(visible, z[0] / size, 1.0), where(visible, z[1] / size, 0.0))


@inline
def _tridiagonalise(a: Array, p: int, d: Array, e: Array, w: Array, phases: Array) -> None:
    """Fill the diagonal `d` and the subdiagonal `e`·`phases`. Row i of `a` keeps reflector i."""
    zero = splat(0.0), splat(0.0)
    for i in range(p - 1, 0, -1):
        row, squares = i * p, splat(0.0)
        for j in range(2 * row, 2 * (row + i)):
            squares = squares + get(a, j) * get(a, j)
        (last, phase), length = _polar(_get(a, row + i - 1)), sqrt(squares)
        factor = where(squares > TINY, 1.0 / sqrt(squares + last * length), 0.0)
        put(d, i, get(a, 2 * (row + i)))
        put(e, i - 1, length)
        _put(phases, i, _scaled(phase, -1.0))
        _put(a, row + i - 1, _scaled(phase, last + length))
        for j in range(i):
            v = _scaled(_get(a, row + j), factor)
            _put(a, row + j, v)
            dot = _scaled(v, get(a, 2 * (j * p + j)))
            for k in range(j):
                entry = _get(a, j * p + k)
                dot = _plus_conjugate(dot, entry, _get(a, row + k))
                _put(w, k, _plus(_get(w, k), entry, v))
            _put(w, j, dot)
        dot = zero
        for j in range(i):
            dot = _plus_conjugate(dot, _get(a, row + j), _get(w, j))
        for j in range(i):
            v = _scaled(_get(a, row + j), -1.0)
            u = _plus(_get(w, j), _scaled(dot, 0.5), v)
            _put(w, j, u)
            u = _scaled(u, -1.0)
            for k in range(j + 1):
                entry = _plus_conjugate(_get(a, j * p + k), v, _get(w, k))
                _put(a, j * p + k, _plus_conjugate(entry, u, _get(a, row + k)))
    put(d, 0, get(a, 0))


@inline
def _multiply_reflectors(a: Array, p: int, phases: Array) -> None:
    """Replace the reflectors by the basis, as rows, in which the matrix is real and tridiagonal."""
    zero, phase = (splat(0.0), splat(0.0)), (splat(1.0), splat(0.0))
    for i in range(1, p + 1):
        for j in range(i):
            _put(a, j * p + i - 1, zero)
            _put(a, (i - 1) * p + j, phase if j == i - 1 else zero)
        if i == p:
            break
        phase = _polar(_plus(zero, phase, _get(phases, i)))[1]
        for j in range(i):
            dot = zero
            for k in range(i):
                dot = _plus(dot, _get(a, j * p + k), _get(a, i * p + k))
            dot = _scaled(dot, -1.0)
            for k in range(i):
                _put(a, j * p + k, _plus_conjugate(_get(a, j * p + k), _get(a, i * p + k), dot))


@kernel
def complex_eigh_in_lanes(matrices: Array, values: Array, vectors: Array) -> bool:
    """As `eigh_in_lanes`, for complex arrays viewed as floats."""
    items, p, width = matrices.shape
    a, w, phases, d, e = scratch(p * width), scratch(width), scratch(width), scratch(p), scratch(p)
    converged = True
    for first in range(0, items, WIDTH):
        size = read_lower(matrices, first, a)
        _tridiagonalise(a, p, d, e, w, phases)
        _multiply_reflectors(a, p, phases)
        converged &= diagonalise(a, p, width, d, e)
        write_sorted(a, d, size, w, first, values, vectors)
    return converged
