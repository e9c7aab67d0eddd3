"""All the eigenvalues of small matrices, and later a few eigenvectors, one matrix to a SIMD lane.

`eigen.py` spends three quarters of its time on the eigenvectors, of which the spiked model needs
few. Here each comes from a twisted factorisation of the tridiagonal matrix (Parlett and Dhillon,
1997). That fails for eigenvalues that nearly tie, so the caller must check the result.
`kind` is 0.0 or 0j, and selects the arithmetic.
"""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    get,
    put,
    scratch,
    splat,
    sqrt,
    where,
)
from shrinkage._kernels.linalg.eigen import (
    _diagonalise,
    _phase,
    _read_lower,
    _reflect,
    _tridiagonalise,
)


@inline
def _parts(work: Array, group: int, p: int, width: int) -> tuple[Array, Array, Array]:
    """The diagonal, the subdiagonal and the reflectors of one group of lanes."""
    own = work[group * p * (width + 2) * WIDTH :]
    return own, own[p * WIDTH :], own[2 * p * WIDTH :]


@kernel
def eigenvalues_in_lanes(matrices: Array, kind: complex, values: Array, sizes: Array) -> Array:
    """Write unsorted `values` (groups, p, lanes), in units of the `sizes` (groups, lanes).

    They are NaN if they did not converge. Return the tridiagonal forms.
    """
    _, p, width = matrices.shape
    groups = len(values)
    work = scratch(groups * p * (width + 2))
    spare = scratch(width + 1)
    for group in range(groups):
        diagonal, links, reflectors = _parts(work, group, p, width)
        put(sizes, group, _read_lower(matrices, group * WIDTH, reflectors))
        _tridiagonalise(reflectors, p, diagonal, links, spare, splat(0.0) + kind)
        own = values[group]
        for i in range(p):
            put(own, i, get(diagonal, i))
            put(spare, i, get(links, i))
        if not _diagonalise(reflectors, p, 0, own, spare):
            put(sizes, group, splat(np.nan))
    return work


@inline
def _twisted(diagonal: Array, links: Array, p: int, value: Lanes, down: Array, z: Array) -> Lanes:
    """Write an eigenvector of the tridiagonal matrix T into `z`, and return its length.

    T − value is eliminated from both ends. The two meet where the pivot is least.
    """
    put(down, 0, get(diagonal, 0) - value)
    for i in range(1, p):
        before = i - 1
        link = get(links, before)
        put(down, i, get(diagonal, i) - value - link * link / get(down, before))
    least = splat(np.inf)
    twist = splat(0.0)
    from_below = splat(0.0)
    for i in range(p - 1, -1, -1):
        pivot = absolute(get(down, i) + from_below)
        is_least = pivot < least
        twist = where(is_least, i, twist)
        least = where(is_least, pivot, least)
        link = get(links, max(i - 1, 0))
        ratio = link / (value - get(diagonal, i) - from_below)  # z[i]/z[i − 1], below the twist
        put(z, i, ratio)
        from_below = link * ratio
    entry = splat(1.0)
    for i in range(p):
        entry = where(twist < i, entry * get(z, i), 1.0)
        put(z, i, entry)
    squares = entry * entry
    for i in range(p - 2, -1, -1):
        entry = where(twist > i, -1.0 * entry * get(links, i) / get(down, i), get(z, i))
        put(z, i, entry)
        squares = squares + entry * entry
    return sqrt(squares)


@kernel
def eigenvectors_in_lanes(work: Array, kind: complex, values: Array, vectors: Array) -> None:
    """Write (groups, k, p or 2p, lanes) eigenvectors, for the first k of the `values`."""
    groups, count, width, _ = vectors.shape
    p = values.shape[1]
    down = scratch(p)
    z = scratch(p)
    zero = splat(0.0) + kind
    for group in range(groups):
        diagonal, links, reflectors = _parts(work, group, p, width)
        for j in range(count):
            length = _twisted(diagonal, links, p, get(values[group], j), down, z)
            vector = vectors[group, j]
            phase = zero + 1.0
            for i in range(p):  # Undo the reflectors and the phases.
                row = i * p
                if i:
                    phase = _phase(phase * get(reflectors, row + i, zero))
                _reflect(vector, 0, reflectors, row, i, zero)
                put(vector, i, phase * (get(z, i) / length))
