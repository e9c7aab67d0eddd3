"""Eigendecompositions of a chunk of scatter matrices."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.eigen import eigh_in_lanes
from shrinkage._kernels.linalg.eigen_complex import complex_eigh_in_lanes
from shrinkage._kernels.linalg.rank import count_rank, storage_errors
from shrinkage._linalg.lanczos import leading_eigenpairs
from shrinkage._linalg.scatter import Scatter
from shrinkage._support.inputs import ItemError, describe_nonfinite, resolution

LANES_ITEMS, LANES_SIZE = 6, 128  # the fewest and the largest matrices that gain from SIMD lanes
LANCZOS_SIZE = 256
EIGH_ERROR = 1e-14  # of an eigenvalue, beside the largest
SINGLE = 2.0**-23


class Spectrum(NamedTuple):
    """Sample eigenvalues, with what a shrinker may need to know about them."""

    values: Array  # (items, k), descending
    rank: Array  # (items,): how many are more than rounding error
    rest: Array  # (items,): the sum of those left out of `values`
    p: int
    n: float
    source: Scatter | None = None


class Shrunk(NamedTuple):
    """A shrinker's answer."""

    values: Array  # (items, k), in the order of the spectrum; it may stop early
    floor: Array  # (items,): the value in every other direction
    rank: Array  # (items,)

    def padded(self, k: int) -> Array:
        values = np.repeat(self.floor[:, None], k, axis=1)
        values[:, : self.values.shape[1]] = self.values
        return values


Cutoff = Callable[[Spectrum], float]


def eigh(matrices: Array) -> tuple[Array, Array]:
    """Descending eigenvalues, and eigenvectors as rows."""
    items, size, _ = matrices.shape
    if items >= LANES_ITEMS and size <= LANES_SIZE:
        values, vectors = np.empty((items, size)), np.empty_like(matrices)
        solver = eigh_in_lanes if matrices.dtype.kind == "f" else complex_eigh_in_lanes
        if not solver(matrices.view(float), values, vectors.view(float)):
            raise np.linalg.LinAlgError("eigenvalues did not converge")
        return values, vectors
    values, vectors = np.linalg.eigh(matrices)
    return values[:, ::-1].copy(), vectors.mT[:, ::-1].copy()


def _leeway(rounding: float) -> float:
    """How negative an eigenvalue of a given matrix may be, beside the largest."""
    return max(1e-8, 30 * rounding)


def _rank_of_given(values: Array, rounding: float, name: str) -> Array:
    rank, nothing = np.empty(len(values), np.int64), np.empty((len(values), 0))
    tolerance = max(EIGH_ERROR, 2 * rounding)
    item = count_rank(values, nothing[..., None], nothing, tolerance, _leeway(rounding), rank)
    if item >= 0:
        ratio = values[item, -1] / np.abs(values[item]).max()
        raise ItemError(
            f"{name} is not positive semidefinite: it has a negative eigenvalue, "
            f"{ratio:.2g} times the largest in size",
            item,
        )
    return rank


def _rank_of_data(values: Array, vectors: Array, scatter: Scatter) -> Array:
    grain = np.empty_like(scatter.diagonal)
    storage_errors(scatter.diagonal, scatter.mean, scatter.divisor, scatter.rounding, grain)
    if scatter.scales is not None:
        grain /= scatter.scales
    # Whatever made the columns dependent also mixed them, in at least single precision.
    tolerance = max(EIGH_ERROR, min(vectors.shape[-1], 100) * min(scatter.rounding, SINGLE) ** 2)
    rank = np.empty(len(values), np.int64)
    count_rank(values, vectors, grain, tolerance, np.inf, rank)
    return rank


def _top_of_spectrum(values: Array, scatter: Scatter) -> Spectrum:
    p = scatter.diagonal.shape[1]
    rest = np.maximum(scatter.diagonal.sum(-1) / scatter.divisor - values.sum(-1), 0)
    return Spectrum(values, np.array([p]), rest, p, scatter.n, scatter)


def _leading(scatter: Scatter, cutoff: Cutoff) -> tuple[Array, Array] | None:
    """The eigenpairs of a single matrix down to `cutoff`, if they are few."""
    matrix, divisor = scatter.inner_products()[0], scatter.divisor
    found = leading_eigenpairs(
        matrix, lambda values: divisor * cutoff(_top_of_spectrum(values[None] / divisor, scatter))
    )
    if found is None:
        return None
    if not scatter.rows:  # Lanczos has not seen whether the small eigenvalues are negative.
        try:
            np.linalg.cholesky(
                matrix + _leeway(scatter.rounding) * found[0][0] * np.eye(len(matrix))
            )
        except np.linalg.LinAlgError:
            return None
    return found[0][None], found[1][None]


def decompose(scatter: Scatter, cutoff: Cutoff | None = None) -> tuple[Spectrum, Array]:
    """Return the spectrum and the eigenvectors, as rows of shape (items, k, p).

    Given a `cutoff`, which maps the top of a spectrum to the level below which eigenvalues are not
    needed, the rest may be left out.
    """
    gram, (items, p) = scatter.inner_products(), scatter.diagonal.shape
    found = None
    if cutoff and items == 1 and gram.shape[-1] >= LANCZOS_SIZE:
        found = _leading(scatter, cutoff)
    values, vectors = found or eigh(gram)
    if scatter.wide:
        assert scatter.columns is not None
        lengths = np.sqrt(np.maximum(values, EIGH_ERROR * values[:, :1]))
        vectors = (vectors.conj() / lengths[..., None]) @ scatter.columns.mT
    values /= scatter.divisor
    if found:
        return _top_of_spectrum(values, scatter), vectors
    if scatter.rows:
        rank = _rank_of_data(values, vectors, scatter)
    else:
        rank = _rank_of_given(values, scatter.rounding, "S")
    return Spectrum(values, rank, np.zeros(items), p, scatter.n, scatter), vectors


def from_eigenvalues(lam: Array, n: float) -> tuple[Spectrum, Array]:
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
    return Spectrum(values, rank, np.zeros(len(values)), values.shape[1], n), order
