"""What every method starts from: a chunk of sample covariance matrices, and their source."""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.columns import centre, symmetrise
from shrinkage._linalg.scatter import Scatter
from shrinkage._support.inputs import (
    ItemError,
    describe_nonfinite,
    leeway,
    resolution,
    working_dtype,
)
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights

# Variances outside this range overflow, or lose precision, somewhere on the way to the result.
SMALLEST = 1e-304
LARGEST = 1e304
OUT_OF_RANGE = "has a variance outside 1e-304 to 1e304, too near overflow; change its units"
NO_VARIANCE = "X has no variance: all its rows are equal"


class Rows(NamedTuple):
    """The rows of positive weight, in the order of the `weights`."""

    given: Array  # (items, rows, p)
    centred: Array  # (items, p, rows), not weighted
    weights: Weights
    means: Array  # (items or 1, means + 1): the bounds of the runs that have a mean of their own

    def take(self, items: Array) -> "Rows":
        means = self.means[items % len(self.means)]
        return Rows(self.given[items], self.centred[items], self.weights.take(items), means)


class Summary(NamedTuple):
    """What is known of rows that are no longer at hand."""

    effective: Array  # (items or 1,): their effective number
    kurtosis: Array | None  # E|y|⁴/(E|y|²)², if it is known
    variogram: Array | None  # (items, lags, columns): mean squared differences over the variance


class Sample(NamedTuple):
    """The matrices scatter/divisor. `n` and `divisor` may hold one value for all the items."""

    scatter: Scatter
    mean: Array  # (items, p)
    n: Array  # degrees of freedom
    divisor: Array
    rounding: float  # the relative error of the values as they were given
    source: Rows | Summary | None  # None if only a matrix was given

    @property
    def p(self) -> int:
        return self.mean.shape[-1]


def as_columns(X: Array) -> Array:
    """Copy (items, rows, p) to (items, p, rows), in double precision."""
    return np.array(X.mT, working_dtype(X), order="C")


def weighted_scatter(centred: Array, weights: Weights) -> Scatter:
    """Without a copy of the rows if the `weights` are all ones."""
    if weights.ones:
        return Scatter.of_rows(centred)
    return Scatter.of_weighted_rows(centred, weights.values)


def recentred(rows: Rows, weights: Array) -> tuple[Array, Array]:
    """A copy of the columns about their means under other `weights`, and the shift of the mean."""
    columns = rows.centred.copy()
    shift = np.zeros(columns.shape[:2], columns.dtype)
    centre(columns, weights, rows.means, shift)
    return columns, shift


def _degrees_of_freedom(weights: Weights, options: Options) -> tuple[Array, Array]:
    """Those of Kish's effective number of rows, and the divisor that leaves no bias."""
    if options.assume_centered:
        return weights.effective, weights.rows * 1.0
    if not options.pool:
        n = weights.effective - 1.0
        return n, n if weights.ones else n * (weights.rows / weights.effective)
    # A row loses to its epoch's mean the share of its variance that it has of the epoch's weight.
    divisor = weights.rows - np.vecdot(weights.values, weights.segment_shares)
    return (divisor * weights.effective / weights.rows).round(9), divisor


def _require_variance(X: Array, sample: Sample, rows: Rows) -> None:
    """Find what, if anything, is wrong with sums of squares that are not all in range."""
    squares = sample.scatter.diagonal
    counts = rows.weights.rows[:, None]
    in_range = (SMALLEST * counts < squares) & (squares < LARGEST * np.minimum(counts, 1e4))
    constant = ~in_range
    constant[constant] = ~sample.scatter.columns[constant].any(-1)
    faulty = ~(in_range | constant).all(-1) | constant.all(-1)
    if faulty.any():
        item = int(faulty.argmax())
        places = rows.weights.take(np.array([item])).positions
        data = X[item]
        if places is not None:
            data = np.where(np.isin(np.arange(len(data)), places)[:, None], data, 0)
        fault = NO_VARIANCE if constant[item].all() else f"X {OUT_OF_RANGE}"
        raise ItemError(describe_nonfinite(data, "X") or fault, item)


def _centred_sample(X: Array, weights: Weights, options: Options) -> Sample:
    """Centre and weight a copy of (items, rows, p), with no check of the values."""
    positions = weights.positions
    items, _, p = X.shape
    if positions is not None:
        X = X[np.arange(items)[:, None], positions]
    columns = as_columns(X)
    means = weights.bounds
    if options.assume_centered or not options.pool:
        means = means.take([0] if options.assume_centered else [0, -1], axis=1)
    mean = np.zeros((items, p), columns.dtype)
    centre(columns, weights.values, means, mean)
    with np.errstate(all="ignore"):
        scatter = weighted_scatter(columns, weights)
    n, divisor = _degrees_of_freedom(weights, options)
    return Sample(scatter, mean, n, divisor, resolution(X), Rows(X, columns, weights, means))


def from_rows(X: Array, weights: Weights, options: Options) -> Sample:
    """The sample of `X`, of shape (items, rows, p), or an error that says what is wrong."""
    sample = _centred_sample(X, weights, options)
    if min(sample.n.tolist()) < 1:
        raise ItemError(
            f"too few rows: after weights, missing values and means, X has {sample.n.min():.3g} "
            "degrees of freedom, and needs 1 or more",
            int(sample.n.argmin()),
        )
    squares = sample.scatter.diagonal
    if not SMALLEST * X.shape[1] < squares.min() <= squares.max() < LARGEST:
        assert isinstance(sample.source, Rows)
        _require_variance(X, sample, sample.source)
    return sample


def from_matrices(S: Array, n: Array) -> Sample:
    """Check a copy of `S`, of shape (items, p, p)."""
    matrices = np.array(S, working_dtype(S), order="C")
    diagonal = np.empty(S.shape[:2])
    rounding = resolution(S)
    item = symmetrise(matrices, leeway(rounding), diagonal)
    if item < 0 and not SMALLEST < diagonal.min() <= diagonal.max() < LARGEST:
        in_range = (diagonal > SMALLEST).any(-1) & (diagonal < LARGEST).all(-1)
        item = -1 if in_range.all() else int(in_range.argmin())
    if item >= 0:
        raise ItemError(_matrix_fault(S[item]), item)
    scatter = Scatter(matrices[..., :0], matrices, diagonal)
    return Sample(scatter, np.zeros(diagonal.shape, matrices.dtype), n, np.ones(1), rounding, None)


def _matrix_fault(S: Array) -> str:
    if fault := describe_nonfinite(S, "S"):
        return fault
    if not S.any():
        return "S has no variance: it is all zeros"
    if S.diagonal().real.max() <= 0 and (S == S.conj().T).all():
        return "S is not positive semidefinite: it has no positive variance"
    if SMALLEST < np.abs(S).max() < LARGEST:
        return "S is not symmetric (Hermitian)"
    return f"S {OUT_OF_RANGE}"
