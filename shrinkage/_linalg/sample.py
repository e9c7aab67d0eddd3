"""A chunk of covariance problems on its way to being decomposed."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg import small
from shrinkage._kernels.linalg.columns import LARGEST, SMALLEST, column_lengths, symmetrise
from shrinkage._support.inputs import (
    ItemError,
    asymmetry_allowed,
    describe_nonfinite,
    read_only,
    resolution,
    working_dtype,
)
from shrinkage._support.weights import Weights

OUT_OF_RANGE = "has a variance outside 1e-304 to 1e304, too near overflow; change its units"
UNSET: Any = None  # a field that a stage has yet to fill, or that this kind of input lacks

Findings = dict[str, Array]  # what was detected and done, by item; an absent entry is all zeros


class Dependence(NamedTuple):
    """How each item's rows depend on each other. The shares run from 0 to 1."""

    serial: Array  # how far they are autocorrelated
    smooth: Array  # and if so, how far they have a stop band
    correlation: Array  # of neighbouring rows
    inflation: Array  # how many rows are worth one independent row
    replicated: Array  # how far they have been found to hold replicates


class Sample(NamedTuple):
    """The matrices S = scatter/divisor, held as themselves, as the data that make them, or both.

    A stage returns a new one. `n` and `divisor` may hold one value for all items.
    """

    rounding: float  # the relative error of the values as they were given
    parts: int  # 2 for complex data, whose real and imaginary parts are neighbouring `columns`
    findings: Findings
    data: Array = UNSET  # (items, rows, p), as given
    weights: Weights = UNSET
    columns: Array = UNSET  # (items, parts·p, rows): once centred, also weighted
    squares: Array = UNSET  # (items, parts·p): the sums of squares of `columns`
    diagonal: Array = UNSET  # (items, p), of `scatter`
    scatter: Array = UNSET  # (items, p, p); never made for wide data
    mean: Array = UNSET  # (items, p)
    n: Array = UNSET  # degrees of freedom
    divisor: Array = UNSET
    effective: Array = UNSET  # the effective number of rows; unset if only a matrix was given
    kurtosis: Array = UNSET  # E|y|⁴/(E|y|²)²
    ties: Array = UNSET  # (items, parts·p): the share of each column's commonest values
    dependence: Dependence = UNSET
    calm: Array = UNSET  # (items,): the share of the scaled trace that is not of gross rows
    scales: Array = UNSET  # (items, p): what to divide the columns by before decomposing

    @property
    def wide(self) -> bool:
        return self.scatter is None and self.diagonal.shape[1] > self.columns.shape[2]

    @property
    def lengths(self) -> tuple[Array, Array]:
        """The length of each column, never zero, and the number that are not constant."""
        lengths, live = np.empty_like(self.diagonal), np.empty(len(self.diagonal), np.int64)
        column_lengths(self.diagonal, lengths, live)
        return lengths, live

    def take(self, items: Array) -> "Sample":
        """Some of the items, for a closer look that reports nothing itself."""
        fields: dict[str, Any] = {
            name: field[items] if len(field) > 1 else field
            for name, field in self._asdict().items()
            if isinstance(field, np.ndarray) and name != "data"
        }
        return Sample(self.rounding, self.parts, {}, **fields)._replace(
            weights=self.weights and self.weights.take(items),
            dependence=self.dependence and Dependence(*(field[items] for field in self.dependence)),
        )


def as_columns(X: Array) -> Array:
    """Copy (items, rows, p) to real (items, p, rows), or (items, 2p, rows) if complex."""
    if X.dtype.kind == "c":
        X = np.ascontiguousarray(X, complex).view(float)
    items, rows, p = X.shape
    columns = np.empty((items, p, rows))
    if X.strides[2] == X.itemsize:
        small.transpose(read_only(np.ascontiguousarray(X, float)), columns)
    else:
        columns[...] = X.mT
    return columns


def from_rows(X: Array, weights: Weights) -> Sample:
    """Copy the rows that count of `X`, of shape (items, rows, p)."""
    positions, (items, rows, p) = weights.positions, X.shape
    if positions is None:
        used = X
    elif len(positions) == 1:
        used = X[:, positions[0]]
    else:
        used = X.reshape(-1, p).take(positions + rows * np.arange(items)[:, None], axis=0)
    return Sample(resolution(X), 1 + (X.dtype.kind == "c"), {}, X, weights, as_columns(used))


def from_matrices(S: Array, n: Array) -> Sample:
    """Check a copy of `S`, of shape (items, p, p)."""
    matrices, diagonal = np.array(S, working_dtype(S), order="C"), np.empty(S.shape[:2])
    rounding = resolution(S)
    item = symmetrise(matrices, asymmetry_allowed(rounding), diagonal)
    if item >= 0:
        raise ItemError(_matrix_fault(S[item], diagonal[item]), item)
    return Sample(
        rounding,
        1 + (S.dtype.kind == "c"),
        {},
        diagonal=diagonal,
        scatter=matrices,
        mean=np.zeros(diagonal.shape, matrices.dtype),
        n=n,
        divisor=np.ones(1),
    )


def _matrix_fault(S: Array, diagonal: Array) -> str:
    if fault := describe_nonfinite(S, "S"):
        return fault
    if not S.any():
        return "S has no variance: it is all zeros"
    if diagonal.max() <= 0 and (S == S.conj().T).all():
        return "S is not positive semidefinite: it has no positive variance"
    if SMALLEST < np.abs(S).max() < LARGEST:
        return "S is not symmetric (Hermitian)"
    return f"S {OUT_OF_RANGE}"
