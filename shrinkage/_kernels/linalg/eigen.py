"""Eigenpairs of small symmetric or Hermitian matrices, one matrix in each SIMD lane.

Householder reflectors make a matrix tridiagonal, a phase for each row makes it real, and QL sweeps
make it diagonal (Golub and Van Loan, Matrix Computations, section 8.3). The argument `zero` is real
or complex, and so selects the arithmetic. Steps without it see a complex entry as two floats.

The sweeps use Wilkinson's shift. Each lane deflates on its own and idles under exact identity
rotations, so no result depends on the other lanes.
"""

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    at_least,
    at_most,
    conj,
    copysign,
    count_from,
    gather,
    get,
    put,
    real,
    scratch,
    splat,
    sqrt,
    where,
)

EPSILON = 2.0**-53
# A subdiagonal entry this small, beside the largest entry of the matrix, counts as zero.
NEGLIGIBLE = 1e-25  # test_lanes_are_as_accurate_as_lapack
# Smaller squares have lost precision to underflow.
LEAST_SQUARE = 1e-290  # test_lanes_are_as_accurate_as_lapack


@inline
def _power(z: Lanes) -> Lanes:
    """The squared modulus."""
    return real(z * conj(z))


@inline
def _phase(z: Lanes) -> Lanes:
    """z/|z|, or 1 for zero."""
    square = _power(z)
    return where(square > LEAST_SQUARE, z / sqrt(square), 1.0)


@inline
def _tridiagonalise(a: Array, p: int, d: Array, e: Array, w: Array, zero: Lanes) -> None:
    """Fill the diagonal `d` and the sizes `e` of the subdiagonal.

    Row i of `a` keeps v of the reflector I − vv′, and then the phase of its subdiagonal entry.
    """
    for i in range(p - 1, 0, -1):
        row = i * p
        squares = splat(0.0)
        corner = row + i
        for place in range(row, corner):
            squares = squares + _power(get(a, place, zero))
        beside = corner - 1
        last = get(a, beside, zero)
        length = sqrt(squares)
        phase = _phase(last)
        factor = where(
            squares > LEAST_SQUARE, 1.0 / sqrt(squares + real(last * conj(phase)) * length), 0.0
        )
        put(d, i, real(get(a, corner, zero)))
        put(e, i - 1, length)
        put(a, corner, phase * -1.0)
        put(a, beside, last + phase * length)
        # With w = Av and u = w − (v′w/2)·v, the reflected matrix is A − vu′ − uv′.
        for j in range(i):
            place = row + j
            v = get(a, place, zero) * factor
            put(a, place, v)
            upper = j * p
            dot = v * real(get(a, upper + j, zero))
            for k in range(j):
                entry = get(a, upper + k, zero)
                dot = dot + conj(entry) * get(a, row + k, zero)
                put(w, k, get(w, k, zero) + entry * v)
            put(w, j, dot)
        half = splat(0.0)
        for j in range(i):
            half = half + 0.5 * real(conj(get(a, row + j, zero)) * get(w, j, zero))
        for j in range(i):
            v = get(a, row + j, zero)
            u = get(w, j, zero) - half * v
            put(w, j, u)
            for k in range(j + 1):
                place = j * p + k
                entry = get(a, place, zero) - conj(v) * get(w, k, zero)
                put(a, place, entry - conj(u) * get(a, row + k, zero))
    put(d, 0, get(a, 0))


@inline
def _reflect(vectors: Array, start: int, a: Array, row: int, size: int, zero: Lanes) -> None:
    """Apply the reflector that starts at `row` in `a` to `size` entries of `vectors`."""
    dot = zero
    for k in range(size):
        dot = dot + get(vectors, start + k, zero) * get(a, row + k, zero)
    for k in range(size):
        place = start + k
        put(vectors, place, get(vectors, place, zero) - conj(get(a, row + k, zero)) * dot)


@inline
def _multiply_reflectors(a: Array, p: int, zero: Lanes) -> None:
    """Replace the reflectors by the basis, as rows, in which the matrix is real and tridiagonal."""
    phase = zero + 1.0
    for i in range(p):
        row = i * p
        corner = row + i
        if i:
            phase = _phase(phase * get(a, corner, zero))
        for upper in range(0, row, p):
            _reflect(a, upper, a, row, i, zero)
            put(a, upper + i, zero)
        for place in range(row, corner):
            put(a, place, zero)
        put(a, corner, phase)


@inline
def _lower_part(i: int, width: int, parts: int) -> range:
    """The places of row i, up to the diagonal."""
    start = i * width
    return range(start, start + (i + 1) * parts)


@inline
def _read_lower(matrices: Array, first: int, a: Array) -> Lanes:
    """Copy the lower triangles into `a`, scaled to a largest entry of 1. Return the scales."""
    items, p, width = matrices.shape
    starts = at_most(count_from(first), items - 1) * (p * width)
    parts = width // p
    size = splat(1e-307)
    for i in range(p):
        for j in _lower_part(i, width, parts):
            entry = gather(matrices, starts + j)
            size = at_least(absolute(entry), size)
            put(a, j, entry)
    factor = 1.0 / size
    for i in range(p):
        for j in _lower_part(i, width, parts):
            put(a, j, get(a, j) * factor)
    return size


@inline
def _first_block(p: int, d: Array, e: Array) -> tuple[Lanes, Lanes, Lanes, int, int]:
    """Find each lane's first unreduced block.

    Return its two ends, its last diagonal entry less the shift, and the span of all the blocks.
    """
    low = splat(p)
    high = splat(0.0)
    end = splat(p - 1)
    end_value = get(d, p - 1)
    last = end_value
    top = end_value
    second = end_value
    coupling = splat(1.0)
    start = p
    stop = 0
    for i in range(p - 2, -1, -1):
        here = get(d, i)
        below = get(d, i + 1)
        link = get(e, i)
        joined = absolute(link) > EPSILON * (absolute(here) + absolute(below)) + NEGLIGIBLE
        put(e, i, where(joined, link, 0.0))
        low = where(joined, i, low)
        high = where(joined, end, high)
        top = where(joined, here, top)
        second = where(joined, below, second)
        last = where(joined, end_value, last)
        coupling = where(joined, link, coupling)
        end = where(joined, end, i)
        end_value = where(joined, end_value, here)
        if any_lane(joined):
            start = i
            stop = max(stop, i + 1)
    half = 0.5 * (second - top)
    square = coupling * coupling
    shifted = last - top + square / (half + copysign(sqrt(half * half + square), half))
    return low, high, shifted, start, stop


@inline
def _diagonalise(a: Array, p: int, width: int, d: Array, e: Array) -> bool:
    """Drive `e` to zero, and rotate the p rows of `a` along. Return whether all lanes converged."""
    for _ in range(30 * p):
        low, high, g, start, stop = _first_block(p, d, e)
        if start == p:
            return True
        sin = splat(1.0)
        cos = splat(1.0)
        change = splat(0.0)
        for i in range(stop - 1, start - 1, -1):
            active = (low <= i) & (high > i)
            link = get(e, i)
            bulge = sin * link
            kept = cos * link
            square = bulge * bulge + g * g
            turns = active & (square > LEAST_SQUARE)
            radius = sqrt(square)
            inverse = 1.0 / square
            s = where(turns, bulge * inverse * radius, 0.0)
            c = where(turns, g * inverse * radius, 1.0)
            after = i + 1
            value = get(d, i)
            next_value = get(d, after)
            below = next_value - change
            mixed = (value - below) * s + 2.0 * c * kept
            change = where(active, s * mixed, change)
            g = where(active, c * mixed - kept, g)
            sin = where(active, s, sin)
            cos = where(active, c, cos)
            is_top = active & (low >= i)
            put(d, after, where(active, below + change, next_value))
            put(e, after, where(active & (high > after), radius, get(e, after)))
            put(d, i, where(is_top, value - change, value))
            put(e, i, where(is_top, g, link))
            for k in range(i * width, after * width):
                upper = get(a, k)
                under = k + width
                lower = get(a, under)
                put(a, k, c * upper - s * lower)
                put(a, under, s * upper + c * lower)
    return False


@inline
def _write_sorted(
    a: Array, d: Array, size: Lanes, spare: Array, first: int, values: Array, vectors: Array
) -> None:
    items, p, width = vectors.shape
    for j in range(p):
        place = splat(0.0)
        value = get(d, j)
        for i in range(p):
            other = get(d, i)
            place = place + where(other >= value if i < j else other > value, 1.0, 0.0)
        put(spare, 0, place)
        put(spare, 1, value * size)
        for lane in range(min(WIDTH, items - first)):
            item = first + lane
            row = int(spare[lane])
            values[item, row] = spare[WIDTH + lane]
            for k in range(width):
                vectors[item, row, k] = a[(j * width + k) * WIDTH + lane]


@kernel
def eigh_in_lanes(matrices: Array, kind: complex, values: Array, vectors: Array) -> bool:
    """Write descending eigenvalues, and eigenvectors as rows. Return whether all converged.

    `kind` is 0.0, or 0j for complex arrays viewed as floats.
    """
    zero = splat(0.0) + kind
    items, p, width = matrices.shape
    a = scratch(p * width)
    d = scratch(p)
    e = scratch(p)
    w = scratch(width + 1)
    converged = True
    for first in range(0, items, WIDTH):
        size = _read_lower(matrices, first, a)
        _tridiagonalise(a, p, d, e, w, zero)
        _multiply_reflectors(a, p, zero)
        converged &= _diagonalise(a, p, width, d, e)
        _write_sorted(a, d, size, w, first, values, vectors)
    return converged
