"""The eigenvalues and eigenvectors of a sample, and how many of them the data support."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.linalg.eigen import eigh_in_lanes
from shrinkage._linalg.factors import Findings
from shrinkage._linalg.lanczos import leading_eigenpairs
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.scatter import MANY, Scatter, sums_of_squares
from shrinkage._support.inputs import ItemError, describe_nonfinite, resolution
from shrinkage._support.warning import warn

LANES_SIZE = 128  # the largest matrices that gain from SIMD lanes
LANCZOS_SIZE = 256
EIGH_ERROR = 1e-14  # of an eigenvalue, beside the largest
SINGLE = 2.0**-23
# Where the ordinary rows hold less of the trace, squaring would lose their precision.
STEEP = 1e-5  # test_an_outlying_row_stays_in_its_own_direction
# Where the median column holds less, its eigenvalues near the rank cut for single precision.
SWAMPED = 1e-8  # test_huge_columns_leave_the_noise_of_the_others
# The bound on a column's rounding error is loose. Where it nears the column's own spread, as
# under a huge offset, it would hide real directions that merely touch that column.
MOST_ERROR = 0.01  # test_a_column_that_is_constant_but_for_rounding_costs_no_direction
# Rounding scatters the eigenvalues of a null space about zero. If the least few are all within this
# ratio, they are no such scatter, however small.
LEAST_FEW = 5  # test_single_precision_keeps_the_noise_beneath_strong_sources
ALIKE = 0.1


class Spectrum(NamedTuple):
    """Sample eigenvalues, with what a shrinker may need to know about them."""

    values: Array  # (items, k), descending
    rank: Array  # (items,): how many are more than rounding error
    rest: Array  # (items,): the sum of those left out of `values`
    p: int
    n: Array  # (items,), or one for all: the degrees of freedom
    parts: int  # 2 for complex data

    @property
    def in_span(self) -> Array:
        """Which eigenvalues are more than rounding error."""
        return np.arange(self.values.shape[1]) < self.rank[:, None]


class Shrunk(NamedTuple):
    """A shrinker's answer."""

    values: Array  # (items, k), in the order of the spectrum; it may stop early
    floor: Array  # (items,): the value in every other direction; zero if it cannot tell
    rank: Array  # (items,)
    findings: Findings | None = None

    def padded(self, k: int) -> Array:
        values = np.repeat(self.floor[:, None], k, axis=1)
        values[:, : self.values.shape[1]] = self.values
        return values


Cutoff = Callable[[Spectrum], float]


def eigh(matrices: Array) -> tuple[Array, Array]:
    """Descending eigenvalues, and eigenvectors as rows."""
    items, size, _ = matrices.shape
    if items >= MANY and size <= LANES_SIZE:
        values = np.empty((items, size))
        vectors = np.empty_like(matrices)
        if not eigh_in_lanes(
            matrices.view(float), matrices.dtype.type(0), values, vectors.view(float)
        ):
            raise np.linalg.LinAlgError("eigenvalues did not converge")
        return values, vectors
    values, vectors = np.linalg.eigh(matrices)
    return values[:, ::-1].copy(), vectors.mT[:, ::-1].copy()


def _leeway(rounding: float) -> float:
    """How negative an eigenvalue of a given matrix may be, beside the largest."""
    return max(1e-8, 30 * rounding)


def _count_above(values: Array, errors: Array) -> Array:
    """The place of the last eigenvalue above its error. A negative one shows an error too."""
    real = values > np.maximum(errors, -2 * values[:, -1:])
    real[:, 0] = True
    return values.shape[1] - real[:, ::-1].argmax(-1)


def _rank_of_given(values: Array, rounding: float, name: str) -> Array:
    items, count = values.shape
    ratios = values[:, -1] / np.maximum(values[:, 0], -values[:, -1])
    tolerance = max(EIGH_ERROR, 2 * rounding)
    if ratios.min() > tolerance:
        return np.full(items, count)
    is_indefinite = ratios < -_leeway(rounding)
    if is_indefinite.any():
        item = int(is_indefinite.argmax())
        raise ItemError(
            f"{name} is not positive semidefinite: it has a negative eigenvalue, "
            f"{ratios[item]:.2g} times the largest in size. If it was made pair by pair from data "
            'with gaps, pass those to estimate(X, missing="impute") instead',
            item,
        )
    least = values[:, -LEAST_FEW:]
    is_noise = least[:, -1:] > ALIKE * least[:, :1]
    squared = max(EIGH_ERROR, 100 * rounding**2)  # what rounding leaves in the rows themselves
    return _count_above(values, np.where(is_noise, squared, tolerance) * values[:, :1])


def _rank_of_data(
    values: Array, vectors: Array, sample: Sample, scales: Array, ordinary: Array | float
) -> Array:
    """An eigenvalue must also exceed what storing the columns has put along its eigenvector."""
    items, count, p = vectors.shape
    if min((values[:, -1] / values[:, 0]).tolist()) > MOST_ERROR**2:
        return np.full(items, count)
    spreads = np.sqrt(sample.scatter.diagonal / sample.divisor[:, None])
    stored = 2 * sample.rounding * np.sqrt(ordinary) * (spreads + np.abs(sample.mean))
    stored = (np.minimum(stored, MOST_ERROR * spreads) / scales) ** 2
    # Whatever made the columns dependent also mixed them, in at least single precision.
    mixing = min(p, 100) * min(sample.rounding, SINGLE) ** 2
    errors = max(EIGH_ERROR, mixing) * ordinary * values[:, :1]
    if (stored.max(-1, keepdims=True) > errors).any():
        errors = np.maximum(errors, sums_of_squares(vectors, stored))
    return _count_above(values, errors)


def _median_share(scatter: Scatter) -> Array:
    """The median column's share of the trace where a few huge columns swamp it, and otherwise 1."""
    squares = np.sort(scatter.diagonal)
    share = squares[:, (squares.shape[1] - 1) // 2] / (squares.sum(-1) + TINY)
    return np.where((share > 0) & (share < SWAMPED), share, 1)


def _warn_if_swamped(values: Array, rank: Array, sample: Sample) -> None:
    """An SVD of the rows has twice the digits of a matrix, but those too can run out."""
    scatter = sample.scatter
    cut = EIGH_ERROR**2 if scatter.columns.size else max(EIGH_ERROR, 2 * sample.rounding)
    is_short = rank <= np.minimum(values.shape[1], sample.n) - 1
    if (is_short & (_median_share(scatter) < 100 * cut)).any():
        warn(
            "a few columns are so much larger than the rest that rounding hides the small "
            "eigenvalues, and with them the noise; put the columns in similar units"
        )


def _top_of_spectrum(values: Array, matrix: Array, sample: Sample) -> Spectrum:
    p = sample.mean.shape[1]
    rest = np.maximum(matrix.trace().real - values.sum(), 0) / sample.divisor
    return Spectrum(
        values[None] / sample.divisor, np.array([p]), rest, p, sample.n, sample.scatter.parts
    )


def _leading(matrix: Array, sample: Sample, cutoff: Cutoff) -> tuple[Array, Array] | None:
    """The eigenpairs of a single matrix down to `cutoff`, if they are few."""
    found = leading_eigenpairs(
        matrix, lambda values: sample.divisor[0] * cutoff(_top_of_spectrum(values, matrix, sample))
    )
    if found is None:
        return None
    values, vectors = found
    # Lanczos has not seen whether the small eigenvalues are negative, or zero with rows to spare.
    least = np.copysign(_leeway(sample.rounding) * values[0], sample.n - len(matrix))
    shifted = matrix.copy()
    np.fill_diagonal(shifted, matrix.diagonal() - least)
    try:
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        return None
    return values[None], vectors[None]


def _from_row_vectors(values: Array, row_vectors: Array, scatter: Scatter, scales: Array) -> Array:
    """If Y′Y has the eigenpair (λ, u), then YY′ has (λ, Yu/√λ)."""
    mixes = (
        row_vectors.conj()
        / np.sqrt(np.maximum(values, EIGH_ERROR * values[:, :1] + TINY))[..., None]
    )
    vectors = mixes @ scatter.columns.mT
    vectors *= 1 / scales[:, None]
    return vectors


def eigenvectors(scatter: Scatter, scales: Array) -> tuple[Array, Array]:
    """As `eigh`, of the scatter of the columns over their `scales`."""
    values, vectors = eigh(scatter.scaled(scales))
    if scatter.wide:
        vectors = _from_row_vectors(values, vectors, scatter, scales)
    return values, vectors


def decompose(
    sample: Sample,
    scales: Array | None = None,
    cutoff: Cutoff | None = None,
    ordinary: Array | None = None,
) -> tuple[Spectrum, Array]:
    """The spectrum of the columns over their `scales`, and its eigenvectors as (items, k, p).

    Given a `cutoff`, which maps the top of a spectrum to the level below which eigenvalues are not
    needed, the rest may be left out. With `scales`, `ordinary` is the share of the trace that is
    not of outliers.
    """
    scatter = sample.scatter
    items, p = sample.mean.shape
    units = np.ones((items, p)) if scales is None else scales
    matrices = scatter.matrix if scales is None and not scatter.wide else scatter.scaled(units)
    found = None
    if cutoff and items == 1 and matrices.shape[-1] >= LANCZOS_SIZE:
        found = _leading(matrices[0], sample, cutoff)
    values, vectors = found or eigh(matrices)
    if scatter.wide:
        vectors = _from_row_vectors(values, vectors, scatter, units)
    if found:
        return _top_of_spectrum(values[0], matrices[0], sample), vectors
    share: Array | float = 1.0
    may_be_swamped = scales is None and (values[:, -1] < SWAMPED * values[:, 0]).any()
    if may_be_swamped:
        ordinary = _median_share(scatter)
    if ordinary is not None and scatter.columns.size and (steep := ordinary < STEEP).any():
        columns = scatter.columns[steep] / units[steep, :, None]
        left, singular, _ = np.linalg.svd(columns, full_matrices=False)
        values[steep] = singular**2
        vectors[steep] = left.mT
        share = np.where(steep, np.maximum(ordinary, EIGH_ERROR), 1)[:, None]
    values /= sample.divisor[:, None]
    if sample.source is None:
        rank = _rank_of_given(values, sample.rounding, "S")
    else:
        rank = _rank_of_data(values, vectors, sample, units, share)
    # A matrix's limit goes unsaid unless the noise is wanted, since linear shrinkage is unharmed.
    if may_be_swamped and (cutoff or scatter.columns.size):
        _warn_if_swamped(values, rank, sample)
    np.maximum(values, 0.0, out=values)
    return Spectrum(values, rank, np.zeros(items), p, sample.n, scatter.parts), vectors


def from_eigenvalues(lam: Array, n: Array) -> tuple[Spectrum, Array]:
    """Return the spectrum of eigenvalues of shape (items, p), and the order that sorts them."""
    values = lam.astype(float)
    order = np.argsort(-values, axis=-1)
    values = np.take_along_axis(values, order, -1)
    faulty = ~np.isfinite(values).all(-1) | ~values.any(-1)
    if faulty.any():
        item = int(faulty.argmax())
        raise ItemError(
            describe_nonfinite(lam[item], "lam") or "lam has no variance: all are zero", item
        )
    rank = _rank_of_given(values, resolution(lam), "lam")
    return Spectrum(np.maximum(values, 0), rank, np.zeros(len(lam)), lam.shape[1], n, 1), order
