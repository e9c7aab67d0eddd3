"""Estimates from rows with gaps: the mean of the fits to several completions of them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from shrinkage._gaps.averaging import blended
from shrinkage._gaps.chain import Effort, completions, settle
from shrinkage._gaps.checks import require_values, warn_if_apart
from shrinkage._gaps.table import Table, standardise
from shrinkage._kernels.jit import Array
from shrinkage._linalg.conditional import cell_noise, standard_noise
from shrinkage._linalg.factors import Factors, gather
from shrinkage._linalg.selection import within_items
from shrinkage._methods.pipeline import fit_rows
from shrinkage._support.options import Options
from shrinkage._support.weights import NEGLIGIBLE, Segments, weigh

Fit = Callable[[Array, Array], Factors]  # of complete rows, under these weights

THOROUGH = Effort(partners=32, fewest_rounds=3, most_rounds=24)
# A forecast has taken out its closest relations already, as hedges.
QUICK = Effort(partners=8, fewest_rounds=2, most_rounds=2)


def _completed(X: Array, raw: Array, epochs: Segments | None, fits_mean: bool) -> Iterator[Array]:
    """Yield `X`, (items, rows, p), with new draws in place of its NaN."""
    item = np.arange(len(X))[:, None]
    # Rows with no weight go last, so that they change no draw.
    weights = weigh(raw, epochs)
    rows = X if weights.positions is None else X[item, weights.positions]
    places = np.cumsum(raw > 0, 1) - 1
    rows = np.where(weights.values[..., None] > 0, rows, np.nan)
    _, count, p = rows.shape
    columns, centres, spreads, table = standardise(rows.mT.copy(), weights, fits_mean)
    order = item, np.argsort(-np.count_nonzero(table.evidence, 2), kind="stable")
    table = table._replace(evidence=table.evidence[order], gaps=table.gaps[order])

    def noise(seed: int) -> Array:
        return np.broadcast_to(standard_noise(seed, (count, p), X.dtype), rows.shape).mT

    for filled in completions(columns[order], table, noise, THOROUGH):
        columns[order] = filled
        yield np.where(np.isnan(X), (centres + spreads * columns).mT[item, places], X)


def _informative_rows(rows: Array, seen: Array) -> Array:
    """The rows that have a value of a column that varies or, if none does, of any column."""
    first = np.take_along_axis(rows, seen.argmax(1, keepdims=True), 1)
    varies = np.any(seen & (rows != first), 1, keepdims=True)
    return np.any(seen & (varies | ~varies.any(2, keepdims=True)), 2, keepdims=True)


def fit_with_gaps(
    X: Array, raw: Array | None, segments: Segments | None, options: Options, fit: Fit, labels: Any
) -> Factors:
    """Fit (items, rows, p), with NaN in its gaps. The `raw` weights are (items or 1, rows)."""
    missing = np.isnan(X)
    weights = np.atleast_3d(1.0 if raw is None else raw)
    seen = ~missing & (weights > NEGLIGIBLE * weights.max(1, keepdims=True))
    used = _informative_rows(X, seen)
    seen &= used
    weights = np.squeeze(weights * used, 2)
    epochs = segments if options.pool else None
    fits_mean = not options.assume_centered
    starts = np.unique(epochs.bounds)[:-1] if epochs else [0]
    require_values(X, seen, used, starts, fits_mean, labels)
    warn_if_apart(seen, labels)

    gappy = np.flatnonzero((missing & used).any((1, 2)))
    X = np.where(used, X, np.float64(0))
    imputed = missing.sum((1, 2))
    if not gappy.size:
        return fit(X, weights).noting(imputed=imputed)
    gappy_weights = weights[gappy]
    later = _completed(X[gappy], gappy_weights, epochs, fits_mean)
    # The first fit is of all the items, so that an error gives the right one's place.
    X[gappy] = next(later)
    first = fit(X, weights)
    mean = first.take((gappy,))
    for count, rows in enumerate(later, 2):
        mean = blended(mean, fit(rows, gappy_weights), 1 / count)
    whole = gather([first, mean], [(slice(None),), (gappy,)], first.n.shape)
    return whole.noting(imputed=imputed)


def fit_once(rows: Array, weights: Array, places: Array, ranks: Array, options: Options) -> Factors:
    """Fill standardised `rows` in place and fit them, for a backtest that cannot afford more.

    A cell's noise goes by its row's place, (items, rows), and its column's rank, (p,).
    """
    weighed = weigh(weights[None])
    gaps = np.isnan(rows.mT)
    fullest_first = np.lexsort(np.broadcast_arrays(ranks, gaps.sum(2)))
    order = within_items(fullest_first)
    gaps = gaps[order]
    table = Table(~gaps * weights, gaps, weighed, fits_mean=False)

    def noise(seed: int) -> Array:
        return cell_noise(seed, places, ranks[fullest_first], float).mT

    columns = np.nan_to_num(rows.mT[order])
    settle(columns, table, noise, QUICK)
    rows.mT[order] = columns
    return fit_rows(rows, weighed, options).noting(imputed=gaps.sum((1, 2)))
