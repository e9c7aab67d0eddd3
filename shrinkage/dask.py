"""Estimates from Dask arrays: a batch block by block, or tall data through merged moments."""

from __future__ import annotations

import math
import warnings
from copy import copy
from functools import partial, reduce
from typing import Any

import numpy as np

from shrinkage import estimation
from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import gather
from shrinkage._methods.table import resolve_options
from shrinkage._result.warnings import warn_of_fit
from shrinkage._support.extras import needs
from shrinkage._support.inputs import ItemError, ShrinkageWarning, working_dtype
from shrinkage._support.options import Source
from shrinkage._support.parallel import single_blas_thread
from shrinkage._support.weights import checked_weights
from shrinkage._tables.arrays import as_numbers, as_real
from shrinkage._tables.dates import as_timestamps
from shrinkage._tables.labels import is_labelled
from shrinkage._tables.reading import is_nested, is_table
from shrinkage._tables.targets import is_batch, is_matrix
from shrinkage.covariance import Covariance
from shrinkage.streaming import Accumulator

with needs("dask"):
    import dask
    import dask.array

FAN_IN = 8


def _accumulate(block: Any, number: int, options: dict[str, Any]) -> Accumulator:
    try:
        with single_blas_thread():  # OpenMP keeps a limit for each of Dask's threads.
            return Accumulator(**options).update(block)
    except ItemError as error:
        raise ValueError(f"block {number} of the rows: {error}") from None


def _merge(*parts: Accumulator) -> Accumulator:
    """In the order of their dates, if they have any."""
    if all(part._dates or not part.rows for part in parts):
        parts = tuple(sorted(parts, key=lambda part: part._dates or ()))
    return reduce(Accumulator.merge, parts[1:], copy(parts[0]))


def _holds_tables(values: Any) -> bool:
    return is_nested(values) and any(
        is_table(item) or is_labelled(item) or _holds_tables(item) for item in values
    )


def _partitions(frame: Any, half_life: float | None) -> list[Any]:
    """With a half-life, labels become timestamps first: one partition may be too few to read."""
    blocks = frame.to_delayed()
    kind = frame.index.dtype.kind
    if half_life is None or kind == "M" or (kind == "i" and frame.index.name is None):
        return blocks
    first, *others = indexes = dask.compute(*(block.index for block in blocks))
    stamps = as_timestamps(first.append(others))
    ends = np.cumsum([len(index) for index in indexes])
    if stamps is None:  # One partition alone must not pass for dated.
        stamps = np.zeros(ends[-1])
    return [block.set_axis(own) for block, own in zip(blocks, np.split(stamps, ends), strict=False)]


def _lazy(values: Any, name: str) -> Any:
    if isinstance(values, dask.array.Array):
        return values
    on_disk = hasattr(values, "shape") and not isinstance(values, np.ndarray)
    # A netCDF variable gives masked blocks, which must stay so.
    return dask.array.asarray(values if on_disk else as_numbers(values, name), asarray=False)


def accumulate(X: Any, *, missing: str = "error", half_life: float | None = None) -> Accumulator:
    """Reduce tall data to their moments, from which any method can estimate.

    Parameters
    ----------
    X : Dask array or DataFrame, shape (rows, p)
    missing, half_life
        As in `Accumulator`.

    Examples
    --------
    >>> accumulate(dask.array.random.default_rng(0).normal(size=(900, 3), chunks=100)).rows
    900
    """
    options: dict[str, Any] = {"missing": missing, "half_life": half_life}
    Accumulator(**options)  # checks them before the long part
    if is_table(X):
        blocks = _partitions(X, half_life) if dask.is_dask_collection(X) else [X]
    else:
        X = _lazy(X, "X")
        if X.ndim != 2:
            raise ValueError(f"X must be 2-D (rows, features), got shape {X.shape}")
        blocks = X.rechunk({1: -1}).to_delayed().ravel()
    parts = [dask.delayed(_accumulate)(block, i, options) for i, block in enumerate(blocks)]
    while len(parts) > 1:
        parts = [dask.delayed(_merge)(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
    with single_blas_thread():  # for the threaded scheduler; a cluster limits its own workers
        return parts[0].compute()


def _estimate_block(
    block: Array,
    weights: Array | None,
    place: tuple[slice, ...],
    batch: tuple[int, ...],
    options: dict[str, Any],
) -> Covariance:
    target: Any = options.get("target")
    own = np.shape(target)[:-2] if is_matrix(target) else ()
    if own:
        if len(own) > len(batch) or np.broadcast_shapes(own, batch) != batch:
            raise ValueError(f"target must be one matrix, or one an item of {batch}; got {own}")
        cut = zip(own, place[-len(own) :], strict=True)
        target = target if isinstance(target, Covariance) else np.asarray(target)
        options = {**options, "target": target[tuple(slice(1) if n == 1 else at for n, at in cut)]}
    try:
        return estimation.estimate(block, weights=weights, **{"workers": 1, **options})
    except ItemError as error:
        if not error.batch:
            raise
        item = np.add(np.unravel_index(error.item, error.batch), [part.start for part in place])
        raise ItemError(error.fault, int(np.ravel_multi_index(tuple(item), batch)), batch) from None


def _whole_items(X: Any, weights: Any, options: dict[str, Any]) -> tuple[Any, Any, tuple[int, ...]]:
    """Chunk `X` by its batch axes alone, and any weights like its rows. Also return the batch."""
    X = _lazy(X, "X")
    inner = 3 if options.get("pool") else 2
    if X.ndim < 3:
        raise ValueError(f"X must be a batch (..., rows, features), got shape {X.shape}")
    if math.isnan(X.size):
        X = X.compute_chunk_sizes()
    if is_batch(options.get("target")):
        X = X.rechunk(-1)  # Each item needs all the others.
    elif max(X.numblocks[-inner:]) > 1:
        X = X.rechunk(("auto",) * (X.ndim - inner) + (-1,) * inner)
    if weights is not None:
        shape = X.shape[:-1]
        # This puts NaN where they are masked.
        weights = _lazy(weights, "weights").map_blocks(as_real, "weights", meta=np.empty(0))
        checked_weights(np.broadcast_to(1.0, weights.shape), shape)  # Blocks check the values.
        weights = dask.array.broadcast_to(weights, shape).rechunk(X.chunks[:-1])
    return X, weights, X.shape[:-inner]


def estimate(X: Any, *, weights: Any = None, **options: Any) -> Covariance:
    """Compute `shrinkage.estimate` of a Dask array on the current scheduler.

    Parameters
    ----------
    X : Dask array or DataFrame, shape (..., rows, p)
        A batch gives the same numbers as in memory. Tall 2-D data are never held at once.
    weights : array_like or Dask array, shape (rows,) or (..., rows), optional
        For a batch only.
    **options
        For a batch, those of `shrinkage.estimate`. For tall data, those of `Accumulator` and of
        its `estimate`.

    Examples
    --------
    >>> X = dask.array.random.default_rng(0).normal(size=(6, 50, 4), chunks=(2, -1, -1))
    >>> estimate(X, half_life=20).shape
    (6, 4, 4)
    """
    if _holds_tables(X):  # A Dask array would lose their labels and dates.
        return estimation.estimate(X, weights=weights, **options)
    if is_table(X) or np.ndim(X) < 3:
        if weights is not None:
            raise TypeError("weights= needs the rows, which tall data do not keep; try half_life=")
        early = {name: options.pop(name) for name in ("missing", "half_life") if name in options}
        resolve_options(Source.MOMENTS, **options)  # before the long part
        return accumulate(X, **early).estimate(**options)
    X, weights, batch = _whole_items(X, weights, options)
    places = [place[: len(batch)] for place in dask.array.core.slices_from_chunks(X.chunks)]
    shares = [None] * len(places) if weights is None else weights.to_delayed().ravel()
    tasks = [
        dask.delayed(partial(_estimate_block, place=place, batch=batch, options=options))(*pair)
        for place, *pair in zip(places, X.to_delayed().ravel(), shares, strict=True)
    ]
    # A worker's warnings do not reach the user, so they are raised here, once.
    with (
        warnings.catch_warnings(action="ignore", category=ShrinkageWarning),
        single_blas_thread(),
    ):
        parts = dask.compute(*tasks)
    fits = [part._factors for part in parts]
    chosen = parts[0]._options
    whole = gather(fits, places, batch) if batch else fits[0]
    warn_of_fit(whole, chosen)
    return Covariance(whole, chosen)


def matrices(X: Any, *, weights: Any = None, **options: Any) -> Any:
    """The dense estimates of a batch, left lazy, for results too large to gather.

    Parameters
    ----------
    X, weights, **options
        As in `estimate`, for a batch.

    Returns
    -------
    Dask array, shape (..., p, p)

    Examples
    --------
    >>> matrices(dask.array.ones((6, 50, 4), chunks=(2, -1, -1))).chunksize
    (2, 4, 4)
    """
    if _holds_tables(X):
        return dask.array.asarray(np.asarray(estimate(X, weights=weights, **options)))
    X, weights, batch = _whole_items(X, weights, options)
    p = X.shape[-1]
    axes = len(batch)

    def dense(block: Array, share: Array | None, block_info: Any = None) -> Array:
        place = tuple(slice(*ends) for ends in block_info[0]["array-location"][:axes])
        share = None if share is None else share[..., 0]
        return np.asarray(_estimate_block(block, share, place, batch, options))

    meta = np.empty((0,) * (axes + 2), working_dtype(X))
    return X.map_blocks(
        dense,
        None if weights is None else weights[..., None],
        chunks=(*X.chunks[:axes], p, p),
        drop_axis=range(axes, X.ndim - 2),
        meta=meta,
        dtype=meta.dtype,
    )
