"""The spectrum of a sample first, and then only as many eigenvectors as turn out to be needed."""

from collections.abc import Callable

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.lanes import WIDTH
from shrinkage._kernels.linalg.leading import eigenvalues_in_lanes, eigenvectors_in_lanes
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.scatter import MANY, gram
from shrinkage._linalg.spectrum import LANES_SIZE, Cutoff, Spectrum, decompose, over_columns

# An eigenvalue below this share of the largest may be a rounding error of single precision, which
# only the eigenvectors can tell.
LEAST_SHARE = 1e-11  # test_data_without_noise_come_back_unchanged
ORTHOGONAL = 1e-8  # test_tied_singular_values_in_a_batch


def decompose_lazily(
    sample: Sample, cutoff: Cutoff | None = None
) -> tuple[Spectrum, Callable[[int], Array]]:
    """As `decompose`, for rows of equal weight, with a function that gives the top k vectors."""
    scatter = sample.scatter
    items, p, rows = scatter.columns.shape
    size = min(p, rows)

    def in_full() -> tuple[Spectrum, Callable[[int], Array]]:
        spectrum, vectors = decompose(sample, cutoff=cutoff)
        return spectrum, lambda count: vectors[:, :count]

    if items < MANY or size > LANES_SIZE:
        return in_full()
    units = np.ones((1, p))
    matrices = scatter.scaled(units) if scatter.wide else scatter.matrix
    zero = matrices.dtype.type(0)
    groups = -(-items // WIDTH)
    unsorted = np.empty((groups, size, WIDTH))
    sizes = np.empty((groups, 1, WIDTH))
    work = eigenvalues_in_lanes(matrices.view(float), zero, unsorted, sizes)
    descending = -np.sort(-unsorted, axis=1)
    values = (descending * sizes).mT.reshape(-1, size)[:items]
    rank = min(size, int(sample.n[0]))
    if not (values[:, rank - 1] > LEAST_SHARE * values[:, 0]).all():
        return in_full()

    def leading(count: int) -> Array:
        in_lanes = np.empty((groups, count, size * scatter.parts, WIDTH))
        eigenvectors_in_lanes(work, zero, descending, in_lanes)
        by_item = np.ascontiguousarray(np.moveaxis(in_lanes, 3, 1))
        vectors = by_item.view(matrices.dtype).reshape(-1, count, size)[:items]
        if not (np.abs(gram(vectors) - np.eye(count)) < ORTHOGONAL).all():
            return in_full()[1](count)
        return over_columns(values[:, :count], vectors, scatter, units)

    variances = np.maximum(values, 0) / sample.divisor
    ranks = np.full(items, rank)
    return Spectrum(variances, ranks, np.zeros(items), p, sample.n, scatter.parts), leading
