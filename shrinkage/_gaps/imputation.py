"""Estimates from rows with gaps: the mean of the fits to several completions of them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from shrinkage._gaps.averaging import blended
from shrinkage._gaps.chain import FEWEST_PARTNERS, completions, settle
from shrinkage._gaps.checks import require_values, warn_if_apart
from shrinkage._gaps.table import Table, standardise
from shrinkage._kernels.jit import Array
from shrinkage._linalg.conditional import cell_noise
from shrinkage._linalg.factors import Factors, gather
from shrinkage._methods.pipeline import fit_rows
from shrinkage._support.inputs import working_dtype
from shrinkage._support.options import Options
from shrinkage._support.weights import NEGLIGIBLE, Segments, weigh

Fit = Callable[[Array, Array | None], Factors]  # of complete rows, under these weights


def _completed(X: Array, raw: Array, epochs: Segments | None, fits_mean: bool) -> Iterator[Array]:
    """Yield `X`, (items, rows, p), with new draws in place of its NaN."""
    item = np.arange(len(X))[:, None]
    # Rows with no weight go last, so that they change no draw.
    weights = weigh(raw, epochs)
    rows = X if weights.positions is None else X[item, weights.positions]
    places = np.maximum((raw > 0).cumsum(1) - 1, 0)
    rows = np.where(weights.values[..., None] > 0, rows, np.nan)
    columns, centres, spreads, table = standardise(rows.mT.copy(), weights, fits_mean)
    # Equally full columns are ordered by their values, so that their given order changes no draw.
    keys = columns.real @ np.cos(range(rows.shape[1]))
    order = item, np.lexsort((keys, -np.count_nonzero(table.evidence, 2)))
    table = table._replace(evidence=table.evidence[order], gaps=table.gaps[order])

    def noise(seed: int) -> Array:
        places, ranks = (np.arange(size)[None] for size in rows.shape[1:])
        return np.broadcast_to(cell_noise(seed, places, ranks, X.dtype).mT, columns.shape)

    for filled in completions(columns[order], table, noise):
        columns[order] = filled
        yield np.where(np.isfinite(X), X, (centres + spreads * columns).mT[item, places])


def _informative_rows(rows: Array, seen: Array) -> Array:
    """The rows that have a value of a column that varies or, if none does, of any column."""
    first = np.take_along_axis(rows, seen.argmax(1, keepdims=True), 1)
    varies = np.any(seen & (rows != first), 1, keepdims=True)
    return np.asarray(np.any(seen & (varies | ~varies.any(2, keepdims=True)), 2))


def fit_with_gaps(
    X: Array, raw: Array | None, segments: Segments | None, options: Options, fit: Fit, labels: Any
) -> Factors:
    """Fit (items, rows, p), with NaN in its gaps. The `raw` weights are (items or 1, rows)."""
    missing = np.isnan(X)
    if not missing.any():
        return fit(X, raw)
    weights = np.ones(X.shape[:2]) * (1.0 if raw is None else raw)
    weights *= _informative_rows(X, ~missing & (weights > 0)[..., None])
    used = weights > NEGLIGIBLE * weights.max(1, keepdims=True)
    weights *= used
    seen = ~missing & used[..., None]
    epochs = segments if options.pool else None
    fits_mean = not options.assume_centered
    starts = np.unique(epochs.bounds)[:-1] if epochs else np.zeros(1, int)
    require_values(X, seen, used, starts if fits_mean else starts[:0], labels)
    warn_if_apart(seen, labels)

    X = X.astype(working_dtype(X))
    gappy = np.flatnonzero((missing & used[..., None]).any((1, 2)))
    later = _completed(X[gappy], weights[gappy], epochs, fits_mean) if gappy.size else iter(())
    # The first fit is of all the items, so that an error gives the right one's place.
    X[gappy] = next(later, 0)
    first = fit(np.where(used[..., None], X, 0), weights)
    mean = first.take((gappy,))
    for count, rows in enumerate(later, 2):
        mean = blended(mean, fit(rows, weights[gappy]), 1 / count)
    whole = gather([first, mean], [(slice(None),), (gappy,)], first.n.shape)
    return whole.noting(imputed=missing.sum((1, 2)))


def fit_once(rows: Array, weights: Array, places: Array, ranks: Array, options: Options) -> Factors:
    """Fill standardised `rows` in place and fit them, for a backtest that cannot afford more.

    `places` and `ranks` are as in `cell_noise`.
    """
    weighed = weigh(weights[None])
    gaps = np.isnan(rows.mT)
    ranks = np.broadcast_to(ranks, gaps.shape[:2])
    order = np.arange(len(rows))[:, None], np.lexsort((ranks, gaps.sum(2)))
    table = Table(~gaps[order] * weights, gaps[order], weighed, fits_mean=False)

    def noise(seed: int) -> Array:
        return cell_noise(seed, places, ranks[order], float).mT

    columns = np.nan_to_num(rows.mT[order])
    settle(columns, table, noise, FEWEST_PARTNERS, 2)
    rows.mT[order] = columns
    return fit_rows(rows, weighed, options).noting(imputed=gaps.sum((1, 2)))
