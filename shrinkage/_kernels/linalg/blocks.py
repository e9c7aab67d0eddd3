"""Solve with principal submatrices, a different one for each row."""

import numpy as np

from shrinkage._kernels.jit import Array, inline, summing_kernel


@inline
def _extend_cholesky(matrix: Array, members: Array, start: int, size: int, lower: Array) -> None:
    """Add the rows from `start` on to the Cholesky factor of the members' submatrix."""
    for a in range(start, size):
        row = lower[a]
        source = matrix[members[a]]
        for b in range(a + 1):
            other = lower[b]
            entry = rest = source[members[b]]
            for c in range(b):
                rest -= row[c] * np.conj(other[c])
            if b < a:
                row[b] = rest / other[b].real
            else:  # Rounding can take all of a pivot, or more.
                row[a] = np.sqrt(max(rest.real, 1e-15 * entry.real))


@inline
def _substitute(lower: Array, size: int, x: Array) -> None:
    for a in range(size):
        row = lower[a]
        rest = x[a]
        for c in range(a):
            rest -= row[c] * x[c]
        x[a] = rest / row[a].real
    for a in range(size - 1, -1, -1):
        row = lower[a]
        x[a] = solved = x[a] / row[a].real
        for c in range(a):
            x[c] -= np.conj(row[c]) * solved


@summing_kernel
def solve_blocks(matrices: Array, chosen: Array, order: Array, sides: Array, out: Array) -> None:
    """Solve ``matrices[item][m, m] @ out[item, row, m] = sides[item, row, m]``.

    Here m is ``chosen[item, row]``. A row keeps as much of the last row's factor as their columns,
    taken in `order`, have in common at the start. Late starts are nested, so they need one factor.
    """
    items, rows, p = chosen.shape
    lower = np.empty((p, p), matrices.dtype)
    x = np.empty(p, out.dtype)
    members = np.empty(p, np.int64)
    for item in range(items):
        known = 0
        for row in range(rows):
            size = 0
            for column in order[item]:
                if chosen[item, row, column]:
                    if size < known and members[size] != column:
                        known = size
                    members[size] = column
                    x[size] = sides[item, row, column]
                    size += 1
            _extend_cholesky(matrices[item], members, known, size, lower)
            known = max(known, size)
            _substitute(lower, size, x)
            for a in range(size):
                out[item, row, members[a]] = x[a]
