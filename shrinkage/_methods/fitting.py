"""From the data as given to their factors: choose the rows that count, and the way to fit them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.batching import chunk_size, fit_batch, for_chunks, items_of
from shrinkage._linalg.factors import Deferred, Factors
from shrinkage._methods.from_moments import fit_if_plentiful
from shrinkage._methods.imputation import fit_with_gaps
from shrinkage._methods.pipeline import fit_rows, fit_single, prepare_rows
from shrinkage._prepare.arrangement import Arranged
from shrinkage._prepare.dropping import gross_rows, incomplete_rows
from shrinkage._prepare.mistakes import listing
from shrinkage._support.options import Options
from shrinkage._support.parallel import Progress
from shrinkage._support.weights import Segments, Weights, weights_of

FitRows = Callable[[Array, Weights, Options], Factors]


def fit_complete(
    X: Array,
    raw: Array | None,
    segments: Segments | None,
    options: Options,
    fit: FitRows | None = None,
) -> Factors:
    """Fit (items, rows, p) with the weights `raw`, (items or 1, rows), less any rows to drop."""
    found = {}
    if options.missing == "drop" and (incomplete := incomplete_rows(X)).any():
        raw = ~incomplete * (1.0 if raw is None else raw)
        found["dropped"] = np.count_nonzero(incomplete, -1)
    if options.outliers == "drop":
        gross = gross_rows(X, raw, segments, options)
        raw, found["gross"] = ~gross * (1.0 if raw is None else raw), listing(gross)
    return (fit or fit_rows)(X, weights_of(raw, X.shape[1], segments), options).noting(**found)


def fit_chunk(
    X: Array, raw: Array | None, segments: Segments | None, options: Options, labels: Any = None
) -> Factors:
    """As `fit_complete`, for rows whose gaps may have to be imputed."""
    if options.missing == "impute":
        return fit_with_gaps(X, raw, segments, options, fit_complete, labels)
    return fit_complete(X, raw, segments, options)


def fit_data(
    given: Arranged, options: Options, workers: int | None, progress: Progress
) -> Factors | Deferred:
    data, labels, _, raw, segments = given
    rows, p = data.shape[-2:]

    if data.ndim > 2 or options.missing != "error" or options.outliers not in ("auto", "keep"):
        return fit_batch(
            lambda chunk: fit_chunk(
                items_of(data, 2, chunk), given.weights_in(chunk), segments, options, labels
            ),
            data,
            chunk_size((rows // 2 + min(rows, p)) * p),
            workers,
            progress,
        )
    fits: list[Factors | Deferred] = []

    def fit_alone(chunk: slice) -> None:
        if raw is None and segments is None and (fit := fit_if_plentiful(data, options)):
            fits.append(fit)
        else:
            sample = prepare_rows(
                data[None], weights_of(given.weights_in(chunk), rows, segments), options
            )
            fits.append(fit_single(sample, options))

    for_chunks(fit_alone, (), 1, workers, progress)
    return fits[0]
