"""Scatter matrices, held as themselves, as the rows that make them, or as both."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.columns import lagged_sums, row_squares, scaled_matrices
from shrinkage._kernels.linalg.inverse import invert_with_ridge
from shrinkage._linalg.selection import EVERY

STRIP_VALUES = 1 << 18  # of wide data at a time, so that no scaled copy is ever whole
MOST_PAIRED = 20_000  # columns among which pairs are sought, since that takes time as their square
MANY = 6  # So many small matrices repay the compiling of kernels that are faster than LAPACK.
SMALL = 96
# Inverting by halves squares the condition number, so it has these limits in the two precisions.
MOST_CONDITION = 1e6  # test_the_ridge_inverse_has_three_digits
SINGLE_CONDITION = 300.0


def power(x: Array) -> Array:
    """The squared modulus."""
    return x * x if x.dtype.kind == "f" else x.real**2 + x.imag**2


def squared_norms(columns: Array, factors: Array) -> Array:
    """Of the rows of (items, p, rows) with each column times its factor."""
    if columns.dtype.kind == "f":
        return row_squares(columns, factors)
    parts = row_squares(np.ascontiguousarray(columns).view(float), factors)
    return parts[:, ::2] + parts[:, 1::2]


def row_products(left: Array, right: Array) -> Array:
    """The real parts of the inner products of the rows of two (items, p, rows) arrays."""
    parts = np.einsum("ijk,ijk->ik", left.view(float), right.view(float))
    return parts if left.dtype.kind == "f" else parts[:, ::2] + parts[:, 1::2]


def sums_of_squares(columns: Array, weights: Array | None = None) -> Array:
    """Along the last axis, under any `weights` (items, length)."""
    if weights is None:
        return np.vecdot(columns, columns).real
    return (power(columns) @ weights[..., None])[..., 0]


def weighted_run(columns: Array, weights: Array) -> Array:
    """The run of rows that any item gives a weight, times the roots of the `weights`."""
    used = np.flatnonzero(weights.any(0))
    run = slice(used[0], used[-1] + 1) if used.size else slice(1)
    if weights[:, run].min() == 1:
        return columns[..., run]
    return columns[..., run] * np.sqrt(weights[:, None, run], dtype=float)


def lagged_products(columns: Array, lags: int) -> Array:
    """Σ x[k + lag]·conj(x[k]) for each lag from 0 on, as (items, lags + 1, p)."""
    products = np.empty((len(columns), lags + 1, columns.shape[1]), columns.dtype)
    lagged_sums(columns, products)
    return products


def _onto(vectors: Array, scales: Array) -> Array:
    return vectors.conj() * (1 / scales[:, None])


def projections(columns: Array, vectors: Array, scales: Array) -> Array:
    """Of the rows of (items, p, rows), over their `scales`, on the `vectors`: (items, k, rows)."""
    return _onto(vectors, scales) @ columns


def squared_projections(columns: Array, vectors: Array, scales: Array) -> Array:
    """The squares of `projections`, as (items, rows, k)."""
    along = columns.mT @ _onto(vectors, scales).mT
    return power(along) if along.dtype.kind == "c" else np.square(along, out=along)


def gram(vectors: Array) -> Array:
    """The inner products of (items, count, length) `vectors`."""
    return vectors @ vectors.conj().mT


def diagonal_of(vectors: Array, values: Array, floor: Array) -> Array:
    """Of the matrices that have these eigenpairs, and the `floor` in all other directions."""
    excess = values - floor[..., None]
    return (excess[..., None, :] @ power(vectors))[..., 0, :] + floor[..., None]


def _single(array: Array) -> type:
    return np.complex64 if array.dtype.kind == "c" else np.float32


def ridge_inverse(matrices: Array, ridge: Array) -> Array:
    """(S + ridge·I)⁻¹ for each positive semidefinite S, to at least three digits."""
    items, size, _ = matrices.shape
    if size <= SMALL:
        return _small_inverse(matrices, ridge)
    flat = matrices.reshape(items, -1)
    condition = np.sqrt(sums_of_squares(flat).max()) / ridge.min()  # at most
    if condition > MOST_CONDITION:
        return np.linalg.inv(matrices + ridge[:, None, None] * np.eye(size))
    if condition > SINGLE_CONDITION:
        return _inverse_by_halves(matrices, ridge)
    return _inverse_by_halves(matrices.astype(_single(matrices)), ridge).astype(matrices.dtype)


def _small_inverse(matrices: Array, ridge: Array) -> Array:
    inverse = np.array(matrices, np.result_type(matrices, float), order="C")
    invert_with_ridge(inverse.view(float), ridge)
    return inverse


def _inverse_by_halves(matrices: Array, ridge: Array) -> Array:
    size = matrices.shape[1]
    if size <= SMALL:
        # The steps below take it to be Hermitian. Each level would magnify any asymmetry.
        inverse = _small_inverse(matrices, ridge)
        return ((inverse + inverse.conj().mT) / 2).astype(matrices.dtype, copy=False)
    inverse = np.empty(matrices.shape, matrices.dtype)
    # By halves and Schur complements, nearly all the work is in matrix products.
    half = size // 2
    a = slice(half)
    b = slice(half, size)
    first = _inverse_by_halves(matrices[:, a, a], ridge)
    slopes = first @ matrices[:, a, b]
    second = _inverse_by_halves(matrices[:, b, b] - matrices[:, b, a] @ slopes, ridge)
    inverse[:, b, b] = second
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
            return cls(columns, columns[:, :0, :0], sums_of_squares(columns))
        matrix = gram(columns)
        return cls(columns, matrix, matrix.diagonal(0, 1, 2).real.copy())

    @classmethod
    def of_weighted_rows(cls, columns: Array, weights: Array) -> "Scatter":
        return cls.of_rows(columns * np.sqrt(weights)[:, None])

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
    def varies(self) -> Array:
        """Which columns are not all zeros."""
        return self.diagonal > 0

    @cached_property
    def lengths(self) -> Array:
        """Of the columns, but infinite for those of zeros, so that dividing leaves them zero."""
        return np.sqrt(np.where(self.varies, self.diagonal, np.inf))

    @property
    def finite_lengths(self) -> Array:
        """As `lengths`, but a column of zeros gets the least of the others."""
        return np.where(self.varies, self.lengths, self.lengths.min(-1, keepdims=True))

    @cached_property
    def varying(self) -> Array:
        """How many columns are not all zeros."""
        return self.varies.sum(-1)

    @cached_property
    def squared_correlations(self) -> Array:
        """Their sum over all the pairs of columns, and the diagonal."""
        return sums_of_squares(self.standardised.reshape(len(self.diagonal), -1))

    @cached_property
    def standardised(self) -> Array:
        """`scaled` to columns of unit length: unless they are wide, their correlations."""
        return self.scaled(self.lengths)

    def every(self, step: int) -> "Scatter":
        """Of some columns of tall data, `step` apart."""
        if step == 1:
            return self
        matrix = self.matrix[:, ::step, ::step]
        return Scatter(self.columns[:, ::step].copy(), matrix, self.diagonal[:, ::step])

    def __getitem__(self, items: Array | slice) -> "Scatter":
        if items is EVERY:  # It keeps what has been worked out.
            return self
        return Scatter(self.columns[items], self.matrix[items], self.diagonal[items])

    def strips(self, scales: Array) -> Iterator[tuple[slice, Array]]:
        """Yield runs of the columns, divided by their `scales`."""
        items, p, rows = self.columns.shape
        step = max(STRIP_VALUES // (items * rows), 2 * rows)
        for start in range(0, p, step):
            run = slice(start, start + step)
            yield run, self.columns[:, run] * (1 / scales[:, run, None])

    def correlation_strips(self, least: Array) -> Iterator[tuple[slice, slice | Array, Array]]:
        """Yield parts of the correlation matrix from its diagonal on, after their rows and columns.

        Those of wide data keep only the columns that somewhere exceed `least`. Many columns take
        single precision, and half the time.
        """
        p, rows = self.columns.shape[1:]
        kind = self.columns.dtype if p <= SMALL else _single(self.columns)
        if not self.wide:
            yield EVERY, EVERY, self.standardised.astype(kind, copy=False)
            return
        units = np.empty(self.columns.shape, kind)
        np.multiply(self.columns, 1 / self.lengths[..., None], out=units, casting="same_kind")
        step = max(rows, 32)
        for start in range(0, p, step):
            run = slice(start, start + step)
            strip = (units[:, run].conj() @ units[:, start:].mT).conj()
            np.einsum("...ii->...i", strip[..., :step])[...] = 0
            are_strong = (np.abs(strip).max(1) > least[:, None]).any(0)
            are_strong[:step] = True  # So the strip still starts on the diagonal.
            yield run, start + np.flatnonzero(are_strong), strip.compress(are_strong, -1)

    def trace(self, scales: Array) -> Array:
        """Of the columns over their `scales`."""
        return (self.diagonal / scales / scales).sum(-1)

    def along(self, vectors: Array, scales: Array) -> Array:
        """The sums of squares of the columns over their `scales`, along (items, k, p) `vectors`."""
        if self.wide:
            return sums_of_squares(projections(self.columns, vectors, scales))
        return np.abs(np.vecdot(vectors, vectors @ self.scaled(scales).mT))

    def scaled(self, scales: Array) -> Array:
        """The matrices of the columns over their `scales`; if wide, the rows' Gram matrices."""
        if self.wide:
            products = (strip.mT @ strip.conj() for _, strip in self.strips(scales))
            return sum(products, next(products))
        return scaled_matrices(np.ascontiguousarray(self.matrix), 1 / scales)
