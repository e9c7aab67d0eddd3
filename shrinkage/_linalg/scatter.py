"""Scatter matrices, held as themselves, as the rows that make them, or as both."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.columns import row_squares
from shrinkage._kernels.linalg.inverse import invert_with_ridge

STRIP_VALUES = 1 << 18  # of wide data at a time, so that no scaled copy is ever whole
MOST_PAIRED = 20_000  # columns among which pairs are sought, since that takes time as their square
# So many matrices up to this size repay the compiling of kernels that are faster than LAPACK.
MANY, SMALL = 6, 96
ROUGH = 1e-5  # the error of a correlation in single precision
MOST_CONDITION = 1e6  # Inverting by halves squares the condition number.


def power(x: Array) -> Array:
    """The squared modulus."""
    return x * x if x.dtype.kind == "f" else x.real**2 + x.imag**2


def squared_norms(columns: Array, factors: Array) -> Array:
    """Of the rows of (items, p, rows) with each column times its factor."""
    if columns.dtype.kind == "f":
        return row_squares(columns, factors)
    parts = row_squares(np.ascontiguousarray(columns).view(float), factors)
    return parts[:, ::2] + parts[:, 1::2]


def sums_of_squares(columns: Array, weights: Array) -> Array:
    """Of each column, under these `weights` of the rows."""
    return (power(columns) @ weights[..., None])[..., 0]


def lagged_products(columns: Array, lags: int) -> Array:
    """Σ x[k + lag]·conj(x[k]) for each lag from 1 on, as (items, lags, p)."""
    products = [np.vecdot(columns[..., :-lag], columns[..., lag:]) for lag in range(1, lags + 1)]
    return np.stack(products, 1)


def projections(columns: Array, vectors: Array, scales: Array) -> Array:
    """Of the rows of (items, p, rows), over their `scales`, on the `vectors`: (items, k, rows)."""
    return (vectors.conj() * (1 / scales[:, None])) @ columns


def squared_projections(columns: Array, vectors: Array, scales: Array) -> Array:
    """The squares of `projections`, as (items, rows, k)."""
    along = columns.mT @ (vectors.conj() * (1 / scales[:, None])).mT
    return power(along) if along.dtype.kind == "c" else np.square(along, out=along)


def selection(chosen: Array) -> Array | slice | None:
    """An index of the `chosen` items that copies nothing if they are all; None if there is none."""
    count = np.count_nonzero(chosen)
    if count == len(chosen):
        return slice(None)
    return np.flatnonzero(chosen) if count else None


def gram(vectors: Array) -> Array:
    """The inner products of (items, count, length) `vectors`."""
    return vectors @ vectors.conj().mT


def diagonal_of(vectors: Array, values: Array, floor: Array) -> Array:
    """Of the matrices that have these eigenpairs, and the `floor` in all other directions."""
    excess = values - floor[..., None]
    return (excess[..., None, :] @ power(vectors))[..., 0, :] + floor[..., None]


def ridge_inverse(matrices: Array, ridge: Array) -> Array:
    """(S + ridge·I)⁻¹ for each positive semidefinite S."""
    items, size, _ = matrices.shape
    inverse = np.empty(matrices.shape, matrices.dtype)
    if size <= SMALL and items >= MANY:
        invert_with_ridge(np.ascontiguousarray(matrices).view(float), ridge, inverse.view(float))
        return inverse
    if size <= SMALL or np.einsum("...ii", matrices).real.max() > MOST_CONDITION * ridge.min():
        return np.linalg.inv(matrices + ridge[:, None, None] * np.eye(size))
    # By halves and Schur complements, nearly all the work is in matrix products.
    a, b = slice(size // 2), slice(size // 2, size)
    first = ridge_inverse(matrices[:, a, a], ridge)
    slopes = first @ matrices[:, a, b]
    inverse[:, b, b] = second = ridge_inverse(matrices[:, b, b] - matrices[:, b, a] @ slopes, ridge)
    side = slopes @ second
    np.add(first, side @ slopes.mT.conj(), out=inverse[:, a, a])
    np.negative(side, out=inverse[:, a, b])
    np.negative(side.mT.conj(), out=inverse[:, b, a])
    return inverse


@dataclass(eq=False)
class Scatter:
    """Σ yy′ over the rows y of each item."""

    columns: Array  # (items, p, rows); no rows if only the matrix is known
    matrix: Array  # (items, p, p); empty for wide data, which have more columns than rows
    diagonal: Array  # (items, p)

    @classmethod
    def of_rows(cls, columns: Array) -> "Scatter":
        if columns.shape[1] > columns.shape[2]:
            return cls(columns, columns[:, :0, :0], np.vecdot(columns, columns).real)
        matrix = gram(columns)
        return cls(columns, matrix, matrix.diagonal(0, 1, 2).real.copy())

    @classmethod
    def of_matrix(cls, matrix: Array) -> "Scatter":
        return cls(matrix[..., :0], matrix, matrix.diagonal(0, 1, 2).real.copy())

    @property
    def wide(self) -> bool:
        return not self.matrix.shape[1]

    @property
    def parts(self) -> int:
        """How many real numbers make a value."""
        return self.columns.itemsize // 8

    @cached_property
    def lengths(self) -> Array:
        """Of the columns, but infinite for those of zeros, so that dividing leaves them zero."""
        return np.sqrt(np.where(self.diagonal > 0, self.diagonal, np.inf))

    @cached_property
    def varying(self) -> Array:
        """How many columns are not all zeros."""
        return (self.diagonal > 0).sum(-1)

    @cached_property
    def standardised(self) -> Array:
        """`scaled` to columns of unit length: unless they are wide, their correlations."""
        return self.scaled(self.lengths)

    def every(self, step: int) -> "Scatter":
        """Of some columns of tall data, `step` apart."""
        matrix = self.matrix[:, ::step, ::step]
        return Scatter(self.columns[:, ::step].copy(), matrix, self.diagonal[:, ::step])

    def take(self, items: Array | slice) -> "Scatter":
        return Scatter(self.columns[items], self.matrix[items], self.diagonal[items])

    def strips(self, scales: Array) -> Iterator[tuple[slice, Array]]:
        """Yield runs of the columns, divided by their `scales`."""
        items, p, rows = self.columns.shape
        step = max(STRIP_VALUES // (items * rows), 2 * rows)
        for run in (slice(start, start + step) for start in range(0, p, step)):
            yield run, self.columns[:, run] * (1 / scales[:, run, None])

    def rough_correlations(self) -> Iterator[tuple[int, Array]]:
        """Yield strips of the correlation matrix from its diagonal on, and where each starts.

        The diagonal itself is zero. Wide data take single precision, and half the time.
        """
        p, rows = self.columns.shape[1:]
        if not self.wide:
            yield 0, self.standardised * (1 - np.eye(p))
            return
        units = np.empty(self.columns.shape, np.complex64 if self.parts == 2 else np.float32)
        np.multiply(self.columns, 1 / self.lengths[..., None], out=units, casting="same_kind")
        step = max(rows, 32)
        for start in range(0, p, step):
            strip = (units[:, start : start + step].conj() @ units[:, start:].mT).conj()
            np.einsum("...ii->...i", strip[..., :step])[...] = 0
            yield start, strip

    def correlations(self, left: Array, right: Array) -> Array:
        """Of each of the columns `left` with each of those `right`."""
        if not self.wide:
            return self.standardised[:, left][..., right]
        sides = [self.columns[:, some] / self.lengths[:, some, None] for some in (left, right)]
        return sides[0] @ sides[1].conj().mT

    def scaled(self, scales: Array) -> Array:
        """The matrices of the columns over their `scales`; if wide, the rows' Gram matrices."""
        if self.wide:
            products = (strip.mT @ strip.conj() for _, strip in self.strips(scales))
            return sum(products, next(products))
        factors = 1 / scales
        matrices = self.matrix * factors[:, None]
        matrices *= factors[..., None]
        return matrices
