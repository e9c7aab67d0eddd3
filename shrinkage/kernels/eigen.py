"""Eigenpairs of small real symmetric matrices, one matrix in each SIMD lane.

Householder reduction, then QL sweeps with Wilkinson's shift. Each lane deflates on its own and
idles under exact identity rotations, so no result depends on the other lanes.
"""

from shrinkage.kernels.jit import Array, inline, kernel
from shrinkage.kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    at_least,
    at_most,
    copysign,
    count_from,
    gather,
    load,
    scratch,
    splat,
    sqrt,
    store,
    where,
)

EPSILON = 2.0**-53
NEGLIGIBLE = 1e-25  # beside the largest entry, which is scaled to 1
TINY = 1e-290


@inline
def _get(array: Array, index: int) -> Lanes:
    return load(array, index * WIDTH)


@inline
def _put(array: Array, index: int, value: Lanes) -> None:
    store(array, index * WIDTH, value)


@inline
def _read(matrices: Array, first: int, a: Array) -> Lanes:
    """Copy the lower triangles into `a`, scaled to a largest entry of 1. Return the scales."""
    items, p, _ = matrices.shape
    starts = at_most(count_from(first), items - 1) * (p * p)
    size = splat(1e-307)
    for i in range(p):
        for j in range(i + 1):
            entry = gather(matrices, starts + (i * p + j))
            size = at_least(absolute(entry), size)
            _put(a, i * p + j, entry)
    factor = 1.0 / size
    for i in range(p):
        for j in range(i + 1):
            _put(a, i * p + j, _get(a, i * p + j) * factor)
    return size


@inline
def _tridiagonalise(a: Array, p: int, d: Array, e: Array, w: Array) -> None:
    """Fill the diagonal `d` and subdiagonal `e`. Row i of `a` keeps v of the reflector I − vv′."""
    for i in range(p - 1, 1, -1):
        row = i * p
        squares = splat(0.0)
        for j in range(i):
            squares = squares + _get(a, row + j) * _get(a, row + j)
        last = _get(a, row + i - 1)
        length = copysign(sqrt(squares), last)
        factor = where(squares > TINY, 1.0 / sqrt(squares + last * length), 0.0)
        _put(d, i, _get(a, row + i))
        _put(e, i - 1, 0.0 - length)
        _put(a, row + i - 1, last + length)
        for j in range(i):
            v = _get(a, row + j) * factor
            _put(a, row + j, v)
            dot = _get(a, j * p + j) * v
            for k in range(j):
                entry = _get(a, j * p + k)
                dot = dot + entry * _get(a, row + k)
                _put(w, k, _get(w, k) + entry * v)
            _put(w, j, dot)
        dot = splat(0.0)
        for j in range(i):
            dot = dot + _get(w, j) * _get(a, row + j)
        for j in range(i):
            v = _get(a, row + j)
            u = _get(w, j) - 0.5 * dot * v
            _put(w, j, u)
            for k in range(j + 1):
                _put(a, j * p + k, _get(a, j * p + k) - v * _get(w, k) - u * _get(a, row + k))
    _put(d, 0, _get(a, 0))
    if p > 1:
        _put(d, 1, _get(a, p + 1))
        _put(e, 0, _get(a, p))


@inline
def _multiply_reflectors(a: Array, p: int) -> None:
    """Replace the reflectors by their product, whose rows are the basis of the tridiagonal form."""
    for i in range(1, p + 1):
        for j in range(i):
            _put(a, j * p + i - 1, splat(0.0))
            _put(a, (i - 1) * p + j, splat(1.0 if j == i - 1 else 0.0))
        for j in range(i if 1 < i < p else 0):
            dot = splat(0.0)
            for k in range(i):
                dot = dot + _get(a, j * p + k) * _get(a, i * p + k)
            for k in range(i):
                _put(a, j * p + k, _get(a, j * p + k) - dot * _get(a, i * p + k))


@inline
def _first_block(p: int, d: Array, e: Array) -> tuple[Lanes, Lanes, Lanes, int, int]:
    """Find each lane's first unreduced block.

    Return its two ends, its last diagonal entry less the shift, and the span of all the blocks.
    """
    low, high, end = splat(p), splat(0.0), splat(p - 1)
    end_value = _get(d, p - 1)
    last, top, second, coupling = end_value, end_value, end_value, splat(1.0)
    start, stop = p, 0
    for i in range(p - 2, -1, -1):
        here, below, link = _get(d, i), _get(d, i + 1), _get(e, i)
        joined = absolute(link) > EPSILON * (absolute(here) + absolute(below)) + NEGLIGIBLE
        _put(e, i, where(joined, link, 0.0))
        low, high, last = (
            where(joined, i, low),
            where(joined, end, high),
            where(joined, end_value, last),
        )
        top, second = where(joined, here, top), where(joined, below, second)
        coupling = where(joined, link, coupling)
        end, end_value = where(joined, end, i), where(joined, end_value, here)
        if any_lane(joined):
            start, stop = i, max(stop, i + 1)
    half, square = 0.5 * (second - top), coupling * coupling
    return (
        low,
        high,
        last - top + square / (half + copysign(sqrt(half * half + square), half)),
        start,
        stop,
    )


@inline
def _diagonalise(a: Array, p: int, d: Array, e: Array) -> bool:
    for _ in range(30 * p):
        low, high, g, start, stop = _first_block(p, d, e)
        if start == p:
            return True
        sin, cos, change = splat(1.0), splat(1.0), splat(0.0)
        for i in range(stop - 1, start - 1, -1):
            active = (low <= i) & (high > i)
            link = _get(e, i)
            bulge, kept = sin * link, cos * link
            square = bulge * bulge + g * g
            turns = active & (square > TINY)
            radius, inverse = sqrt(square), 1.0 / square
            s, c = (
                where(turns, bulge * inverse * radius, 0.0),
                where(turns, g * inverse * radius, 1.0),
            )
            below = _get(d, i + 1) - change
            mixed = (_get(d, i) - below) * s + 2.0 * c * kept
            change = where(active, s * mixed, change)
            g = where(active, c * mixed - kept, g)
            sin, cos = where(active, s, sin), where(active, c, cos)
            _put(d, i + 1, where(active, below + change, _get(d, i + 1)))
            _put(e, i + 1, where(active & (high > i + 1), radius, _get(e, i + 1)))
            _put(d, i, where(active & (low >= i), _get(d, i) - change, _get(d, i)))
            _put(e, i, where(active & (low >= i), g, link))
            for k in range(i * p, i * p + p):
                upper, lower = _get(a, k), _get(a, k + p)
                _put(a, k, c * upper - s * lower)
                _put(a, k + p, s * upper + c * lower)
    return False


@kernel
def eigh_in_lanes(matrices: Array, values: Array, vectors: Array) -> bool:
    """Write descending eigenvalues, and eigenvectors as rows. Return whether all converged."""
    items, p, _ = matrices.shape
    a, d, e, w = scratch(p * p), scratch(p), scratch(p), scratch(p)
    converged = True
    for first in range(0, items, WIDTH):
        size = _read(matrices, first, a)
        _tridiagonalise(a, p, d, e, w)
        _multiply_reflectors(a, p)
        converged &= _diagonalise(a, p, d, e)
        for j in range(p):
            place, value = splat(0.0), _get(d, j)
            for i in range(p):
                place = place + where(
                    _get(d, i) >= value if i < j else _get(d, i) > value, 1.0, 0.0
                )
            _put(w, 0, place)
            _put(e, 0, value * size)
            for lane in range(min(WIDTH, items - first)):
                item, row = first + lane, int(w[lane])
                values[item, row] = e[lane]
                for k in range(p):
                    vectors[item, row, k] = a[(j * p + k) * WIDTH + lane]
    return converged
