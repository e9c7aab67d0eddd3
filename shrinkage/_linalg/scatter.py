"""A chunk of covariance problems, checked and centred, ready to decompose."""

from dataclasses import dataclass

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg import small
from shrinkage._kernels.linalg.columns import LARGEST, SMALLEST, centre, fourth_moments, symmetrise
from shrinkage._kernels.prepare.scaling import divide_both_sides
from shrinkage._support.inputs import (
    ItemError,
    asymmetry_allowed,
    describe_nonfinite,
    read_only,
    resolution,
    working_dtype,
)
from shrinkage._support.weights import Weights

NO_VARIANCE = "X has no variance: all its rows are equal"
OUT_OF_RANGE = "has a variance outside 1e-304 to 1e304, too near overflow; change its units"


@dataclass(slots=True)
class Scatter:
    """The matrices ``divisor`` · S, held as themselves, as the data that make them, or both."""

    columns: Array | None  # (items, p, rows), centred and weighted
    gram: Array | None  # see `inner_products`
    diagonal: Array  # (items, p), as before any scaling
    mean: Array  # (items, p)
    n: float  # degrees of freedom
    divisor: float
    rounding: float  # the relative error of the values as they were given
    rows: float = 0.0  # the effective number of rows; 0 if only a matrix was given
    scales: Array | None = None  # what the columns have been divided by
    fourth: Array | None = None  # see `row_kurtosis`

    @property
    def wide(self) -> bool:
        return self.columns is not None and self.columns.shape[1] > self.columns.shape[2]

    def inner_products(self) -> Array:
        """The p×p scatter matrices or, for wide data, the smaller Gram matrices of the rows."""
        if self.gram is None:
            assert self.columns is not None
            factor = self.columns.mT if self.wide else self.columns
            items, size, length = factor.shape
            if (
                factor is self.columns
                and factor.dtype.kind == "f"
                and size <= 96
                and size * length < 1 << 17
            ):
                self.gram = np.empty((items, size, size))
                small.gram(factor, self.gram)
            else:
                self.gram = factor @ factor.mT.conj()
        return self.gram

    def rescale(self, scales: Array) -> Array:
        """Make `scales` the divisors of the columns, and return the further division it took.

        For tall data only the scatter matrices change, which spares a pass over the rows.
        """
        further = scales if self.scales is None else scales / self.scales
        if self.wide:
            assert self.columns is not None
            self.columns *= 1 / further[..., None]
            self.gram = None
        else:
            divide_both_sides(self.inner_products(), further)
        self.scales = scales
        return further

    def row_kurtosis(self, weights: Weights) -> Array:
        """The weighted mean of the rows' fourth powers over the square of their mean square."""
        assert self.columns is not None
        unit = self.columns / np.sqrt(self.diagonal.sum(-1))[:, None, None]
        if not weights.equal:
            unit /= weights.values**0.25
        rows = np.empty(len(unit))
        fourth_moments(unit, np.empty_like(self.diagonal), rows)
        return rows * unit.shape[-1]


def _transposed(X: Array) -> Array:
    items, rows, p = X.shape
    columns = np.empty((items, p, rows), working_dtype(X))
    if X.strides[2] == X.itemsize and X.dtype.kind != "c":
        small.transpose(read_only(np.ascontiguousarray(X, float)), columns)
    else:
        columns[...] = X.mT
    return columns


def centred(
    X: Array, weights: Weights, assume_centered: bool, may_be_constant: bool = False
) -> tuple[Array, Array, Array]:
    """Return the centred columns of the rows that count, their means and their sums of squares."""
    columns = _transposed(X if weights.kept is None else X[:, weights.kept])
    mean, diagonal = np.empty(columns.shape[:2], columns.dtype), np.empty(columns.shape[:2])
    item = centre(columns, weights.values, assume_centered, mean, diagonal)
    if item >= 0:
        used = np.zeros_like(X[item])
        used[weights.positions] = rows = X[item, weights.positions]
        if fault := describe_nonfinite(used, "X"):
            raise ItemError(fault, item)
        if (rows != rows[0] * (not assume_centered)).any():
            raise ItemError(f"X {OUT_OF_RANGE}", item)
        if not may_be_constant:
            raise ItemError(NO_VARIANCE, item)
    return columns, mean, diagonal


def from_rows(X: Array, weights: Weights, assume_centered: bool) -> Scatter:
    """Centre a copy of `X`, of shape (items, rows, p). The caller applies the weights."""
    n = weights.effective - (not assume_centered)
    if n < 1:
        raise ItemError(
            f"too few rows: after weights, missing values and repeats, X counts as "
            f"{weights.effective:.3g}, and {2 - assume_centered} or more are needed"
        )
    columns, mean, diagonal = centred(X, weights, assume_centered)
    rows = columns.shape[-1]
    divisor = rows * (1 - weights.overlap * (not assume_centered))
    return Scatter(columns, None, diagonal, mean, n, divisor, resolution(X), weights.effective)


def from_matrices(S: Array, n: float) -> Scatter:
    """Check a copy of `S`, of shape (items, p, p)."""
    matrices = np.array(S, working_dtype(S), order="C")
    diagonal = np.empty(S.shape[:2])
    rounding = resolution(S)
    item = symmetrise(matrices, asymmetry_allowed(rounding), diagonal)
    if item >= 0:
        raise ItemError(_matrix_fault(S[item], diagonal[item]), item)
    return Scatter(
        None, matrices, diagonal, np.zeros(diagonal.shape, matrices.dtype), n, 1.0, rounding
    )


def _matrix_fault(S: Array, diagonal: Array) -> str:
    if fault := describe_nonfinite(S, "S"):
        return fault
    if not S.any():
        return "S has no variance: it is all zeros"
    if diagonal.max() <= 0 and (S == S.conj().T).all():
        return "S is not positive semidefinite: it has no positive variance"
    return (
        "S is not symmetric (Hermitian)"
        if SMALLEST < np.abs(S).max() < LARGEST
        else f"S {OUT_OF_RANGE}"
    )
