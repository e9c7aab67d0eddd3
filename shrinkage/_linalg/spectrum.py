"""The eigenvalues and eigenvectors of a sample."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.linalg.eigen import eigh_in_lanes
from shrinkage._linalg.factors import Findings
from shrinkage._linalg.lanczos import leading_eigenpairs
from shrinkage._linalg.rank import EIGH_ERROR, beyond_rounding, rank_of_data
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.scatter import MANY, Scatter
from shrinkage._support.inputs import leeway, refuse_first, require_finite, resolution
from shrinkage._support.warning import warn

LANES_SIZE = 128  # the largest matrices that gain from SIMD lanes
LANCZOS_SIZE = 256
# Where the ordinary rows hold less of the trace, squaring would lose their precision.
STEEP = 1e-5  # test_an_outlying_row_stays_in_its_own_direction
# Where the median column holds less, its eigenvalues near the rank cut for single precision.
SWAMPED = 1e-8  # test_huge_columns_leave_the_noise_of_the_others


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


def lies_above(matrices: Array, least: float) -> bool:
    """Whether all the eigenvalues exceed `least`, in less time than it takes to find them."""
    shifted = matrices.copy()
    diagonals = np.einsum("...ii->...i", shifted)
    diagonals -= least
    try:
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        return False
    return True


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
    p = sample.p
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
    least = np.copysign(leeway(sample.rounding) * values[0], sample.n - len(matrix))
    return (values[None], vectors[None]) if lies_above(matrix, least) else None


def over_columns(values: Array, vectors: Array, scatter: Scatter, scales: Array) -> Array:
    """The eigenvectors of `scatter.scaled`, which for wide data are over the rows.

    If Y′Y has the eigenpair (λ, u), then YY′ has (λ, Yu/√λ).
    """
    if not scatter.wide:
        return vectors
    lengths = np.sqrt(np.maximum(values, EIGH_ERROR * values[:, :1] + TINY))
    vectors = (vectors.conj() / lengths[..., None]) @ scatter.columns.mT
    vectors *= 1 / scales[:, None]
    return vectors


def eigenvectors(scatter: Scatter, scales: Array) -> tuple[Array, Array]:
    """As `eigh`, of the scatter of the columns over their `scales`."""
    values, vectors = eigh(scatter.scaled(scales))
    return values, over_columns(values, vectors, scatter, scales)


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
    is_unscaled = scales is None
    matrices = scatter.matrix if is_unscaled and not scatter.wide else scatter.scaled(units)
    found = None
    if cutoff and items == 1 and matrices.shape[-1] >= LANCZOS_SIZE:
        found = _leading(matrices[0], sample, cutoff)
    values, vectors = found or eigh(matrices)
    vectors = over_columns(values, vectors, scatter, units)
    if found:
        return _top_of_spectrum(values[0], matrices[0], sample), vectors
    share: Array | float = 1.0
    may_be_swamped = is_unscaled and (values[:, -1] < SWAMPED * values[:, 0]).any()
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
        values, rank = beyond_rounding(
            values, matrices.diagonal(0, 1, 2), sample.n, sample.rounding, "S"
        )
    else:
        rank = rank_of_data(values, vectors, sample, units, share)
    # A matrix's limit goes unsaid unless the noise is wanted, since linear shrinkage is unharmed.
    if may_be_swamped and (cutoff or scatter.columns.size):
        _warn_if_swamped(values, rank, sample)
    np.maximum(values, 0.0, out=values)
    return Spectrum(values, rank, np.zeros(items), p, sample.n, scatter.parts), vectors


def from_eigenvalues(lam: Array, n: Array) -> tuple[Spectrum, Array]:
    """Return the spectrum of eigenvalues of shape (items, p), and the order that sorts them."""
    require_finite(lam, "lam", 1)
    refuse_first(~lam.any(-1), "lam has no variance: all are zero")
    items, p = lam.shape
    values = lam.astype(float)
    order = np.argsort(-values, axis=-1)
    values = np.take_along_axis(values, order, -1)
    values, rank = beyond_rounding(values, values, n, resolution(lam), "lam")
    return Spectrum(np.maximum(values, 0), rank, np.zeros(items), p, n, 1), order
