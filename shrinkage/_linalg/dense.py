"""Make dense matrices from factors if they fit in memory, and condition on dense ones."""

import math

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.dense import expand_small, mirror
from shrinkage._linalg.batching import batch_chunk_size
from shrinkage._support.limits import memory_limit
from shrinkage._support.parallel import run_chunks

SMALL = 12000  # values of the result, which are too few for threads
MOST_PRODUCTS = 10**6  # k·p², from which on BLAS is faster than the kernel
STRIP = 128


def _expand(vectors: Array, excess: Array, floor: Array, scales: Array, out: Array) -> None:
    items, k, p = vectors.shape
    is_real = vectors.dtype.kind == "f"
    if is_real and k * p * p <= MOST_PRODUCTS:
        vectors, excess, floor, scales = map(np.ascontiguousarray, (vectors, excess, floor, scales))
        expand_small(vectors, excess, floor, scales, out)
        mirror(out)
        return
    roots = vectors * np.sqrt(np.abs(excess))[..., None]
    roots *= scales[:, None]
    # numpy computes only half of a real matrix times its own transpose. Otherwise strips do that.
    if is_real and excess.min() >= 0:
        np.matmul(roots.mT, roots, out=out)
    else:
        right = np.sign(excess)[..., None] * roots.conj()
        for top in range(0, p, STRIP):
            end = top + STRIP
            np.matmul(roots.mT[:, top:end], right[..., :end], out=out[:, top:end, :end])
        mirror(out)
    out.reshape(items, -1)[:, :: p + 1] += floor[:, None] * scales * scales


def require_room(shape: tuple[int, ...], itemsize: int) -> None:
    size = math.prod(shape) * itemsize
    if size > 1 << 24 and size > memory_limit():
        raise MemoryError(
            f"a dense result of shape {shape} needs {size / 1e9:.1f} GB, more than half of the "
            "memory; solve, whiten, mahalanobis, log_likelihood and components work without it"
        )


def expand(
    vectors: Array, excess: Array, floor: Array, scales: Array, workers: int | None
) -> Array:
    """Return D(V′·diag(excess)·V + floor·I)D for each item, exactly Hermitian."""
    p = vectors.shape[-1]
    items = floor.size
    require_room((*floor.shape, p, p), vectors.itemsize)
    out = np.empty((items, p, p), vectors.dtype)
    vectors = vectors.reshape(items, *vectors.shape[-2:])
    excess = excess.reshape(vectors.shape[:2])
    scales = scales.reshape(items, p)
    floor = floor.reshape(-1)
    if items * p * p <= SMALL:
        _expand(vectors, excess, floor, scales, out)
        return out
    run_chunks(
        lambda i: _expand(vectors[i], excess[i], floor[i], scales[i], out[i]),
        items,
        batch_chunk_size(p * p, floor.shape),
        workers,
    )
    return out


def fill_gaps(centred: Array, precision: Array) -> tuple[Array, Array]:
    """Give each NaN its Gaussian expectation given the rest of its row (a Schur complement).

    Also returns each row's log det(2π·C), where C is the conditional covariance of its gaps.
    """
    gaps = np.isnan(centred)
    rows = np.where(gaps, 0, centred)
    logdets = np.zeros(len(centred))
    for row in np.flatnonzero(gaps.any(1)):
        gap = gaps[row]
        block = precision[np.ix_(gap, gap)]
        rows[row, gap] = -np.linalg.solve(block, precision[gap] @ rows[row])
        logdets[row] = -np.linalg.slogdet(block / (2 * np.pi)).logabsdet
    return rows, logdets
