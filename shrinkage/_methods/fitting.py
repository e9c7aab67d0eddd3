"""From the data as given to their factors, a chunk of the batch at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shrinkage._default.outliers import listing, rows_to_drop
from shrinkage._gaps.imputation import fit_with_gaps
from shrinkage._kernels.jit import Array
from shrinkage._linalg.batching import (
    batch_chunk_size,
    chunk_size,
    fit_batch,
    for_chunks,
    items_of,
    room_for_rows,
)
from shrinkage._linalg.dense import require_room
from shrinkage._linalg.factors import OUTLIERS, Deferred, Factors, Findings
from shrinkage._linalg.form import Form
from shrinkage._linalg.refactoring import without_band
from shrinkage._linalg.sample import Sample, from_matrices, from_rows
from shrinkage._methods.batch_target import Pool, of_the_others, pool_of
from shrinkage._methods.pipeline import fit_rows, fit_single, sample_of
from shrinkage._prepare.arrangement import Arranged
from shrinkage._prepare.target import DENSE, for_items
from shrinkage._support.options import BATCH, Options
from shrinkage._support.parallel import Progress
from shrinkage._support.weights import Segments, Weights, incomplete_rows, weights_of


def _leaving_out(rows: Array, raw: Array | None) -> Array:
    return ~rows * (1.0 if raw is None else raw)


def _weights_of_kept(
    X: Array, raw: Array | None, segments: Segments | None, options: Options
) -> tuple[Weights, Findings]:
    """Of (items, rows, p) with the weights `raw`, (items or 1, rows), less any rows to drop."""
    found = {}
    if options.missing == "drop" and (incomplete := incomplete_rows(X)).any():
        raw = _leaving_out(incomplete, raw)
        found["dropped"] = np.count_nonzero(incomplete, -1)
    if options.outliers == "drop":
        outlying = rows_to_drop(X, raw, segments, options)
        raw = _leaving_out(outlying, raw)
        found[OUTLIERS] = listing(outlying)
    return weights_of(raw, X.shape[1], segments), found


def fit_complete(
    X: Array,
    raw: Array | None,
    segments: Segments | None,
    options: Options,
    target: Form | None = None,
) -> Factors:
    weights, found = _weights_of_kept(X, raw, segments, options)
    return fit_rows(X, weights, options, target).noting(**found)


def _fit_imputed(
    X: Array,
    raw: Array | None,
    segments: Segments | None,
    options: Options,
    target: Form | None,
    labels: Any,
) -> Factors:
    """Fits can be averaged if they have no band matrix or, on wide data, share the first one."""
    is_dense = X.shape[2] <= DENSE

    def fit(rows: Array, raw: Array | None) -> Factors:
        nonlocal target
        found = fit_complete(rows, raw, segments, options, target)
        if is_dense or found.band is None:
            return without_band(found)
        target = target or Form.of_band(found.band)
        return found

    return fit_with_gaps(X, raw, segments, options, fit, labels)


def fit_items(
    fit: Callable[[slice, Form | None], Factors],
    array: Array,
    target: Form | None,
    most: int,
    workers: int | None,
    progress: Progress,
) -> Factors:
    """As `fit_batch`, for a `fit` that also takes the targets of its chunk."""
    batch = array.shape[:-2]
    if target:  # It adds its own vectors to the result.
        rows, p = array.shape[-2:]
        k = min(rows + target.values.shape[-1], p)
        require_room((*batch, k, p), np.result_type(array, float).itemsize)
        array = np.broadcast_to(array.dtype.type(0), (*batch, k, p))
        most = min(most, chunk_size(3 * k * p))
    return fit_batch(
        lambda chunk: fit(chunk, target and for_items(target, batch, chunk)),
        array,
        most,
        workers,
        progress,
    )


def pool_data(given: Arranged, options: Options, workers: int | None) -> Pool:
    """What `target="batch"` pools. An item with gaps gives its own estimate."""
    data = given.data
    plain = options._replace(target=None)

    def samples(chunk: slice) -> Sample:
        X = items_of(data, 2, chunk)
        raw = given.weights_in(chunk)
        if options.missing == "impute" and np.isnan(X).any():
            fit = _fit_imputed(X, raw, given.segments, plain, None, given.labels)
            return from_matrices(Form.of(fit).dense(), fit.n)
        return from_rows(X, _weights_of_kept(X, raw, given.segments, plain)[0], plain)

    return pool_of(samples, given.batch, _chunk_size(data), plain, workers)


def _chunk_size(data: Array) -> int:
    *batch, rows, p = data.shape
    return batch_chunk_size(room_for_rows(rows, p), batch)


def fit_data(
    given: Arranged,
    options: Options,
    workers: int | None,
    progress: Progress,
    target: Form | None = None,
) -> Factors | Deferred:
    data = given.data
    segments = given.segments
    rows, p = data.shape[-2:]
    changes_rows = options.missing != "error" or options.outliers == "drop"
    if not given.batch and not changes_rows and options.target is None:
        fits: list[Factors | Deferred] = []

        def fit_alone(chunk: slice) -> None:
            weights = weights_of(given.weights_in(chunk), rows, segments)
            fits.append(fit_single(sample_of(data[None], weights, options), options))

        for_chunks(fit_alone, (), 1, workers, progress)
        return fits[0]
    if options.target == BATCH and target is None and data.size:
        target = of_the_others(pool_data(given, options, workers), given.batch, workers)
    imputes = options.missing == "impute" and np.isnan(data).any()
    fit_chunk = partial(_fit_imputed, labels=given.labels) if imputes else fit_complete

    def fit(chunk: slice, own: Form | None) -> Factors:
        return fit_chunk(items_of(data, 2, chunk), given.weights_in(chunk), segments, options, own)

    # Imputation regroups the items of a chunk, which would part them from their targets.
    by_item = options.target is not None and (
        p > DENSE if target is None else target.floor.size > 1
    )
    most = 1 if imputes and by_item else _chunk_size(data)
    return fit_items(fit, data, target, most, workers, progress)
