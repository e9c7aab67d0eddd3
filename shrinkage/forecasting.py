"""The covariance of coming returns."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._kernels.volatility import FEWEST
from shrinkage._linalg.factors import Gatherer
from shrinkage._methods.volatility import (
    OPTIONS,
    WINDOW,
    History,
    forecast_chunk,
    history,
    like_forecasts,
)
from shrinkage._result.doubts import warn
from shrinkage._support.inputs import ItemError, as_rows, require_finite, whole_number
from shrinkage._support.labels import column_labels, date_order, dates_of, listed, unlabelled
from shrinkage._support.parallel import run_chunks
from shrinkage.covariance import Covariance

ONE_SIGNED = 30  # rows; by chance, a column of returns has so many gains in a row once in a billion


def _rows_before(days: Array, X: Any) -> Array:
    if (dates := dates_of(X)) is None:
        raise TypeError("X has no dates in its index, so at must hold whole positions")
    pandas = sys.modules["pandas"]

    def stamps(values: Any) -> Any:
        index = pandas.Index(values)
        if isinstance(index, pandas.PeriodIndex):
            return index.to_timestamp()
        return pandas.to_datetime(index, format="ISO8601")

    try:
        wanted = stamps(days)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"at must hold positions, or dates such as '2020-03-31': {error}"
        ) from None
    if wanted.hasnans:
        raise ValueError("at must hold positions or dates, but it holds a missing one")
    known = stamps(dates).sort_values()
    # A date without a time zone is read on the clock of the side that has one.
    if wanted.tz is None or known.tz is None:
        wanted, known = wanted.tz_localize(None), known.tz_localize(None)
    return np.asarray(known.as_unit("us").searchsorted(wanted.as_unit("us")))


def _positions(at: Any, X: Any, rows: int) -> Array:
    """How many rows lie before each of `at`."""
    given = np.asarray(rows if at is None else at)
    if given.dtype.kind in "iu" or not given.size:
        given = given.astype(np.int64)
        if (outside := np.abs(given) > rows).any():
            raise ValueError(f"at holds the position {given[outside][0]}, but X has {rows} rows")
        return np.where(given < 0, given + rows, given)
    if given.dtype.kind in "bfc":
        raise TypeError(f"at must hold whole positions or dates, not {given.dtype}")
    return _rows_before(given.reshape(-1), X).reshape(given.shape)


def _warn_of_prices(returns: Array) -> None:
    positive = ((returns > 0).sum(-2) >= ONE_SIGNED) & ~(returns < 0).any(-2)
    if positive.size and positive.mean() > 0.5:
        warn(
            "most columns of X are never negative, like prices; forecast takes returns, "
            "such as prices.pct_change()"
        )


def _require_history(pasts: list[History], positions: Array, batch: tuple[int, ...]) -> None:
    for item, past in enumerate(pasts):
        if (empty := ~past.listed.any(1)).any():
            raise ItemError(
                f"too few rows: a forecast needs {FEWEST} earlier returns, not counting zeros, of "
                f"at least one asset, and there are fewer before position {positions[empty].max()}",
                item,
                batch,
            )


def _warn_of_unlisted(pasts: list[History], labels: Any) -> None:
    if unlisted := sorted({int(j) for past in pasts for j in np.flatnonzero(~past.listed.all(0))}):
        names = unlisted if labels is None else [labels[j] for j in unlisted]
        count = sum(np.count_nonzero(~past.listed.all(1)) for past in pasts)
        warn(
            f"the columns {listed(names)} have fewer "
            f"than {FEWEST} returns in the {WINDOW} rows before {count} of the forecasts; there "
            "they get no correlation and a prohibitive variance, so that no portfolio holds them"
        )


def forecast(
    X: ArrayLike, *, horizon: int = 1, at: Any = None, workers: int | None = None
) -> Covariance:
    """Forecast the covariance of returns, whose volatility moves.

    Each asset's volatility follows its own recent returns and a fast level that all assets share.
    The returns, in units of that volatility, give correlations that are shrunk as by `estimate`.

    Parameters
    ----------
    X : array_like or DataFrame, shape (..., rows, p)
        Returns, oldest first; a DataFrame with dates may have them in any order. Their mean is
        taken to be zero. NaN marks a gap, or the time before a listing.
    horizon : int
        The forecast is of one row among the next `horizon`. For their sum, multiply by `horizon`.
    at : int, date or array_like of them, optional
        Make a forecast for each, from the rows strictly before it: position t sees ``X[:t]``,
        counted from the oldest row. By default there is one forecast, from all the rows.
    workers : int, optional
        The most threads to use; by default as many as threadpoolctl allows BLAS.

    Returns
    -------
    Covariance
        The axes of `at` come last in its batch. A batch gives plain arrays, in the order of
        the columns of `X`.

    Warns
    -----
    ShrinkageWarning
        If an asset has fewer than 5 returns in the 500 rows before a forecast, as it has before
        its listing. It then has no bearing on the others, no correlation with them, and a million
        times their largest variance, so that its minimum-variance weight is all but zero.

    Examples
    --------
    >>> returns = 0.01 * np.random.default_rng(0).standard_normal((300, 40))
    >>> returns[250:] *= 3
    >>> calm, wild = forecast(returns, at=[250, 300])
    >>> print(f"{calm.variances.mean() ** 0.5:.2f} {wild.variances.mean() ** 0.5:.2f}")
    0.01 0.03
    """
    horizon = whole_number(horizon, "horizon", 1)
    returns, labels = as_rows(unlabelled(X, "X")), column_labels(X)
    if returns.dtype.kind == "c":
        raise TypeError("X must hold real returns, not complex numbers")
    require_finite(np.where(np.isnan(returns), 0, returns), "X", 2)
    batch, (rows, p) = returns.shape[:-2], returns.shape[-2:]
    positions = _positions(at, X, rows)
    flat = positions.reshape(-1)
    if (order := date_order(X)) is not None:
        returns = returns[order]
    _warn_of_prices(returns)
    pasts = [history(returns[item], flat, horizon) for item in np.ndindex(batch)]
    _require_history(pasts, flat, batch)
    _warn_of_unlisted(pasts, labels)

    longest = min(max((past.stops.max(initial=0) for past in pasts), default=0), WINDOW)
    whole = Gatherer((math.prod(batch) * len(flat),), min(longest, p), p, float)
    chunks = [(item, chunk) for item, past in enumerate(pasts) for chunk in like_forecasts(past)]

    def run(some: slice) -> None:
        for item, chunk in chunks[some]:
            place = slice(item * len(flat) + chunk.start, item * len(flat) + chunk.stop)
            whole.add((place,), forecast_chunk(pasts[item], chunk))

    run_chunks(run, len(chunks), 1, workers)
    return Covariance(whole.result().reshaped(batch + positions.shape), OPTIONS, labels, workers)
