"""Estimates from Dask arrays: a batch block by block, or tall data through merged moments."""

from __future__ import annotations

import math
import warnings
from copy import copy
from functools import reduce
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
from shrinkage._support.weights import shaped_weights
from shrinkage._tables.arrays import as_numbers, as_real
from shrinkage._tables.dates import as_timestamps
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
    are_dated = all(part._dates or not part.rows for part in parts)
    first, *later = sorted(parts, key=lambda part: part._dates or ()) if are_dated else parts
    return reduce(Accumulator.merge, later, copy(first))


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
        blocks = X.rechunk({1: -1}).to_delayed().flat
    parts = [dask.delayed(_accumulate)(block, i, options) for i, block in enumerate(blocks)]
    while len(parts) > 1:
        parts = [dask.delayed(_merge)(*parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
    with single_blas_thread():  # for the threaded scheduler; a cluster limits its own workers
        return parts[0].compute()


def _cut_target(target: Any, place: tuple[slice, ...], batch: tuple[int, ...]) -> Any:
    """The targets of the items at this `place`, if they have their own."""
    own = np.shape(target)[:-2] if is_matrix(target) else ()
    if not own:
        return target
    try:
        items = tuple(np.broadcast_to(axis, batch)[place] for axis in np.indices(own))
    except ValueError:
        raise ValueError(
            f"target must be one matrix, or one an item of {batch}; got {own}"
        ) from None
    return (target if isinstance(target, Covariance) else np.asarray(target))[items]


def _lazy_estimates(X: Any, weights: Any, options: dict[str, Any]) -> Any:
    """A Dask array (..., p, p) in which each block is the `Covariance` of some whole items."""
    X = _lazy(X, "X")
    if X.ndim < 3:
        raise ValueError(f"X must be a batch (..., rows, features), got shape {X.shape}")
    if math.isnan(X.size):
        X = X.compute_chunk_sizes()
    item_axes = 3 if options.get("pool") else 2
    axes = X.ndim - item_axes
    batch = X.shape[:axes]
    target = options.get("target")
    if is_batch(target):
        X = X.rechunk(-1)  # Each item needs all the others.
    elif max(X.numblocks[axes:]) > 1:
        X = X.rechunk(("auto",) * axes + (-1,) * item_axes)
    *rows, p = X.shape
    if weights is not None:
        # This puts NaN where they are masked.
        weights = _lazy(weights, "weights").map_blocks(as_real, "weights", meta=np.empty(0))
        # Only the shape is checked here. Each block checks its values.
        shaped_weights(np.broadcast_to(1.0, weights.shape), tuple(rows))
        weights = dask.array.broadcast_to(weights, rows).rechunk(X.chunks[:-1])[..., None]

    def fit(block: Array, share: Any, block_info: Any = None) -> Covariance:
        place = tuple(slice(*ends) for ends in block_info[0]["array-location"][:axes])
        own = {"workers": 1, **options, "target": _cut_target(target, place, batch)}
        try:
            return estimation.estimate(
                block, weights=None if share is None else share[..., 0], **own
            )
        except ItemError as error:
            if not error.batch:
                raise
            items = np.arange(math.prod(batch)).reshape(batch)[place]
            raise ItemError(error.fault, items.item(error.item), batch) from None

    chunks = (*X.chunks[:axes], p, p)
    meta = np.empty((0,) * len(chunks), working_dtype(X))
    epochs = range(axes, X.ndim - 2)
    return X.map_blocks(fit, weights, chunks=chunks, drop_axis=epochs, meta=meta, dtype=meta.dtype)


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
    if is_nested(X):  # A list is loaded whole, and its tables keep their labels and dates.
        return estimation.estimate(X, weights=weights, **options)
    if is_table(X) or np.ndim(X) < 3:
        if weights is not None:
            raise TypeError("weights= needs the rows, which tall data do not keep; try half_life=")
        early = {name: options.pop(name) for name in ("missing", "half_life") if name in options}
        resolve_options(Source.MOMENTS, **options)  # before the long part
        return accumulate(X, **early).estimate(**options)
    lazy = _lazy_estimates(X, weights, options)
    # A worker's warnings do not reach the user, so they are raised here, once.
    with (
        warnings.catch_warnings(action="ignore", category=ShrinkageWarning),
        single_blas_thread(),
    ):
        parts = dask.compute(*lazy.to_delayed().flat)
    batch = lazy.shape[:-2]
    places = dask.array.core.slices_from_chunks(lazy.chunks[:-2])
    whole = gather([part._factors for part in parts], places, batch)
    chosen = parts[0]._options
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
    if is_nested(X):
        return dask.array.asarray(np.asarray(estimate(X, weights=weights, **options)))
    lazy = _lazy_estimates(X, weights, options)
    return lazy.map_blocks(np.asarray, meta=lazy._meta)
