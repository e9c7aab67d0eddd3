"""Estimates from Dask arrays: a batch block by block, or tall data through merged moments."""

import math
import warnings
from functools import reduce
from typing import Any

import numpy as np

from shrinkage import estimation
from shrinkage._kernels.jit import Array
from shrinkage._methods.table import resolve_options
from shrinkage._result.doubts import warn_of_doubts
from shrinkage._support.extras import needs
from shrinkage._support.inputs import ItemError, ShrinkageWarning, working_dtype
from shrinkage._support.options import Source
from shrinkage._support.parallel import single_blas_thread
from shrinkage.covariance import Covariance, gathered
from shrinkage.streaming import Accumulator

with needs("dask"):
    import dask
    import dask.array

FAN_IN = 8


def _accumulate(block: Any, number: int, missing: str) -> Accumulator:
    try:
        return Accumulator(missing=missing).update(block)
    except ItemError as error:
        raise ValueError(f"block {number} of the rows: {error}") from None


def _merge(*parts: Accumulator) -> Accumulator:
    return reduce(Accumulator.merge, parts, Accumulator())


def accumulate(X: Any, *, missing: str = "error") -> Accumulator:
    """Reduce a 2-D Dask array or DataFrame to its moments, from which any method can estimate."""
    if hasattr(X, "columns"):
        blocks = X.to_delayed()
    else:
        X = dask.array.asarray(X)
        if X.ndim != 2:
            raise ValueError(f"X must be 2-D (rows, features), got shape {X.shape}")
        blocks = X.rechunk({1: -1}).to_delayed().ravel()
    parts = [dask.delayed(_accumulate)(block, i, missing) for i, block in enumerate(blocks)]
    while len(parts) > 1:
        parts = [dask.delayed(_merge)(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
    with single_blas_thread():  # for the threaded scheduler; a cluster limits its own workers
        return parts[0].compute()


def _estimate_block(
    block: Array, corner: tuple[int, ...], batch: tuple[int, ...], options: dict[str, Any]
) -> Covariance:
    try:
        return estimation.estimate(block, **{"workers": 1, **options})
    except ItemError as error:
        place = np.add(np.unravel_index(error.item, block.shape[:-2]), corner)
        raise ItemError(
            error.fault, int(np.ravel_multi_index(tuple(place), batch)), batch
        ) from None


def _whole_items(X: Any) -> Any:
    X = dask.array.asarray(X)
    if X.ndim < 3:
        raise ValueError(f"X must be a batch (..., rows, features), got shape {X.shape}")
    if math.isnan(X.size):
        X = X.compute_chunk_sizes()
    if X.numblocks[-2:] == (1, 1):
        return X
    return X.rechunk(("auto",) * (X.ndim - 2) + (-1, -1))


def estimate(X: Any, **options: Any) -> Covariance:
    """Compute `shrinkage.estimate` of a Dask array on the current scheduler.

    A batch gives the same numbers as in memory. Tall 2-D data, also as a Dask DataFrame, are never
    held at once; their options are those of `Accumulator` and of its `estimate`.
    """
    if np.ndim(X) < 3:
        missing = options.pop("missing", "error")
        resolve_options(Source.MOMENTS, **options)  # before the long part
        return accumulate(X, missing=missing).estimate(**options)
    X = _whole_items(X)
    places = [place[:-2] for place in dask.array.core.slices_from_chunks(X.chunks)]
    tasks = [
        dask.delayed(_estimate_block)(block, tuple(s.start for s in place), X.shape[:-2], options)
        for block, place in zip(X.to_delayed().ravel(), places, strict=True)
    ]
    # A worker's warnings do not reach the user, so they are raised here, once.
    with (
        warnings.catch_warnings(action="ignore", category=ShrinkageWarning),
        single_blas_thread(),
    ):
        whole = gathered(dask.compute(*tasks), places, X.shape[:-2])
    warn_of_doubts(whole._factors, whole._options)
    return whole


def matrices(X: Any, **options: Any) -> Any:
    """The dense estimates of a batch as a lazy Dask array, for results too large to gather."""
    X = _whole_items(X)
    batch, p = X.shape[:-2], X.shape[-1]

    def dense(block: Array, block_info: Any = None) -> Array:
        corner = tuple(start for start, _ in block_info[0]["array-location"][:-2])
        return np.asarray(_estimate_block(block, corner, batch, options))

    meta = np.empty((0,) * X.ndim, working_dtype(X))
    return X.map_blocks(dense, chunks=(*X.chunks[:-2], p, p), meta=meta, dtype=meta.dtype)
