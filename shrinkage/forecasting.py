"""The covariance of coming returns."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._forecast.model import OPTIONS, forecast_panels
from shrinkage._forecast.panel import WINDOW, Panel, read_panel
from shrinkage._forecast.reporting import reported
from shrinkage._forecast.true_risk import least_risk_weights, understatement
from shrinkage._forecast.volatility import RULES
from shrinkage._gaps.checks import warn_if_apart
from shrinkage._held_out.filters import as_steering
from shrinkage._kernels.jit import Array
from shrinkage._result.warnings import warn_of_suspect_values
from shrinkage._support.inputs import ItemError, require_finite, whole_number
from shrinkage._support.limits import memory_limit
from shrinkage._support.warning import warn
from shrinkage._tables.arrays import read_rows
from shrinkage._tables.dates import as_dates, oldest_first, rows_before
from shrinkage._tables.table import Table
from shrinkage.covariance import Covariance

# By chance, a column of returns has so many gains in a row once in a billion.
ONE_SIGNED = 30  # test_prices_are_noticed


def _read_returns(X: ArrayLike) -> Table:
    table = read_rows(oldest_first(X))
    returns = table.values
    if returns.dtype.kind == "c":
        raise TypeError("X must hold real returns, not complex numbers")
    require_finite(returns, "X", 2, gaps=True)
    warn_of_suspect_values(returns, table.columns, table.index)
    positive = ((returns > 0).sum(-2) >= ONE_SIGNED) & ~(returns < 0).any(-2)
    if positive.size and positive.mean() > 0.5:
        warn(
            "most columns of X are never negative, like prices; forecast takes returns, "
            "such as prices.pct_change()"
        )
    return table


def _positions(at: Any, table: Table, rows: int) -> tuple[Array, Any]:
    """How many rows lie before each of `at`, and its dates if they make one axis."""
    given = np.asarray(rows if at is None else at)
    if given.dtype.kind in "iu" or not given.size:
        given = given.astype(np.int64)
        outside = np.abs(given) > rows
        if outside.any():
            raise ValueError(f"at holds the position {given[outside][0]}, but X has {rows} rows")
        given = np.where(given < 0, given + rows, given)
        index = table.index
        dated = index is not None and index.dtype.kind == "M" and given.ndim == 1
        return given, as_dates(index[given]) if dated and (given < rows).all() else None
    if given.dtype.kind in "bfc":
        raise TypeError(f"at must hold whole positions or dates, not {given.dtype}")
    return rows_before(table, at), as_dates(at) if given.ndim == 1 else None


def _require_memory(count: int, rows: int, p: int) -> None:
    size = 8 * min(rows, WINDOW, p) * p
    needed = count * size
    limit = memory_limit()
    if needed > limit:
        raise MemoryError(
            f"{count} forecasts of {p} assets need {needed / 1e9:.1f} GB, more than half of "
            f"the memory; pass at= in pieces of at most {max(int(limit / size / 2), 1)}, "
            "and keep only what you need of each, such as the weights"
        )


def _read_panels(table: Table, positions: Array, horizon: int) -> tuple[list[Panel], Array]:
    """Read each item of the batch, and count its trading rows before each of the `positions`."""
    batch = table.values.shape[:-2]
    panels = []
    stops = np.zeros((math.prod(batch), positions.size), int)
    for item, place in enumerate(np.ndindex(batch)):
        panel = read_panel(table.values[place][: positions.max(initial=0)], horizon)
        stops[item] = panel.stops[positions]
        empty = ~panel.listed[stops[item]].any(1)
        if empty.any():
            count = positions[empty].max()
            raise ItemError(
                f"too few rows: a forecast needs {RULES.fewest} earlier returns, not counting "
                "zeros, of at least one asset that is not cash, and there are fewer in the "
                f"{count} sample(s) before position {count}",
                item,
                batch,
            )
        trading = panel.listed[-1] & ~panel.stopped[-1]
        warn_if_apart(~(np.isnan(panel.returns[-WINDOW:]) & trading)[None], table.columns)
        panels.append(panel)
    return panels, stops


def forecast(
    X: ArrayLike, *, horizon: int = 1, at: Any = None, workers: int | None = None
) -> Covariance:
    """Forecast the covariance of returns, whose volatility moves.

    Each asset's volatility follows its own recent returns, and those of the others as far as it
    has been seen to. The returns, in units of that volatility, give correlations that are shrunk
    as by `estimate`. An asset that others replicate, such as a fund, keeps its tracking error.

    Parameters
    ----------
    X : array_like or DataFrame, shape (..., rows, p)
        Returns, oldest first; a DataFrame with dates may have them in any order. Their mean is
        taken to be zero unless it is plain, as a bill fund's is. NaN marks a gap, or the time
        before a listing.
    horizon : int
        The result is for one row: `horizon` times it is the covariance of the sum of the next
        `horizon` rows, with any autocorrelation that the returns plainly show.
    at : int, date or array_like of them, optional
        Make a forecast for each, from the rows strictly before it: position t sees ``X[:t]``,
        counted from the oldest row. By default there is one forecast, from all the rows.
    workers : int, optional
        The most threads to use; by default as many as threadpoolctl allows BLAS.

    Returns
    -------
    Covariance
        The axes of `at` come last in its batch. A batch gives plain arrays, in the order of
        the columns of `X`. If `X` has dates, `Covariance.at` picks a forecast by its date.

    Warns
    -----
    ShrinkageWarning
        Names the assets that need care. One whose return never changes is taken as cash, and has
        no risk. One that has not moved for 10 rows keeps its last forecast. One with fewer than
        5 returns in the last 500 rows, as before its listing, gets no correlation and a million
        times the largest variance, so that its minimum-variance weight is all but zero. Returns
        beyond 13 standard deviations, such as wrong prices and splits, are named with their rows.

    Examples
    --------
    >>> returns = 0.01 * np.random.default_rng(0).standard_normal((300, 40))
    >>> returns[250:] *= 3
    >>> calm, wild = forecast(returns, at=[250, 300])
    >>> print(f"{calm.variances.mean() ** 0.5:.2f} {wild.variances.mean() ** 0.5:.2f}")
    0.01 0.03
    """
    horizon = whole_number(horizon, "horizon", 1)
    table = _read_returns(X)
    *batch, rows, p = table.values.shape
    positions, dates = _positions(at, table, rows)
    shape = (*batch, *positions.shape)
    positions = positions.ravel()
    _require_memory(math.prod(shape), positions.max(initial=0), p)
    panels, stops = _read_panels(table, positions, horizon)
    fit = reported(forecast_panels(panels, stops, p, workers), panels, stops, table)
    return Covariance(fit.reshaped(shape), OPTIONS, table.columns, workers, dates)


def least_risk_forecast(
    X: ArrayLike, mu: ArrayLike | None, horizon: int, workers: int | None
) -> tuple[Covariance, Array, Array]:
    """The forecast, its weights (..., k, p) of least variance, and their true variance (..., k).

    An asset that has stopped cannot be bought, so here it is treated as one not yet listed.
    """
    horizon = whole_number(horizon, "horizon", 1)
    table = _read_returns(X)
    *batch, rows, p = table.values.shape
    panels, stops = _read_panels(table, np.array([rows]), horizon)
    tradable = [panel._replace(listed=panel.listed & ~panel.stopped) for panel in panels]
    fit = reported(forecast_panels(tradable, stops, p, workers), panels, stops, table)
    covariance = Covariance(fit.reshaped(tuple(batch)), OPTIONS, table.columns, workers)
    columns = as_steering(mu, covariance).columns
    *_, k = columns.shape
    signatures = columns.mT.reshape(len(panels), k, p)
    weights, variances = least_risk_weights(fit, signatures)
    for item, panel in enumerate(tradable):
        variances[item] *= understatement(panel, signatures[item], workers)
    return covariance, weights.reshape(*batch, k, p), variances.reshape(*batch, k)
