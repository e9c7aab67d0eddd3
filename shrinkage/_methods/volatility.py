"""Forecasts: shrink the covariance of returns in units of their volatility, and scale back."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.volatility import FEWEST, follow_volatility
from shrinkage._linalg.averaging import diagonal, log_volume
from shrinkage._linalg.batching import chunk_size
from shrinkage._linalg.conditional import given_observed, standard_noise
from shrinkage._linalg.factor_model import factor_draws
from shrinkage._linalg.factors import Factors, gather
from shrinkage._linalg.twins import find_twins
from shrinkage._methods.pipeline import fit_rows
from shrinkage._support.options import Options
from shrinkage._support.weights import exponential_weights, weigh

# A standardised return is clipped already, and has no memory.
OPTIONS = Options("loo", assume_centered=True, rows="independent", outliers="keep")

# In rows. Half-lives from 125 to 500 score within 0.002 nats, and so do longer windows.
WINDOW, HALF_LIFE = 500, 250
# Correlations rise in a crisis, so the largest components follow their own recent variance.
MOVING, MOVING_HALF_LIFE, MOVING_SHARE = 3, 20, 0.9  # test_a_rise_in_correlation_is_followed
NEWS_LIFE = 20  # rows, beyond which recent news fades like the root of the horizon
# A few jumps are one-offs. More are a risk of every asset, which calls for a wider portfolio.
ONE_OFFS, MOST_JUMP_RISK = 3, 1.0  # test_recurring_jumps_are_a_risk_of_every_asset
FACTOR_STEPS = 2
# A few factors miss close relations, as between a fund and its holdings. So gaps are drawn
# again from the estimate, for as long as that takes this much off its log determinant, by column.
MOST_REDRAWS, WORTH_REDRAWING = 6, 0.01  # test_gaps_do_not_part_funds_from_their_holdings
UNLISTED = 1e3  # times the largest volatility, which keeps an optimiser's weight under a millionth


class History(NamedTuple):
    """What one panel shows before each of its rows. Rows without any news are left out."""

    standard: Array  # (rows, p): returns over their foreseen volatility, or NaN
    foreseen: Array  # (rows + 1, p): volatilities over the horizon
    jumps: Array  # (rows,): standardised variance that was clipped away
    lasting: float  # the share of recent news that holds over the horizon
    stops: Array  # for each forecast, the number of rows that it may see
    listed: Array  # (forecasts, p): whether its window has enough of an asset
    complete: Array  # (forecasts,): whether those assets have no gap in it
    noise: Array  # (WINDOW, p), for the draws in gaps


def history(returns: Array, positions: Array, horizon: int) -> History:
    returns = returns[: positions.max(initial=0)]
    trading = (np.abs(returns) > 0).any(1)
    returns, stops = returns[trading].astype(float), np.append(0, trading.cumsum())[positions]
    rows, p = returns.shape
    standard, foreseen = np.full((rows, p), np.nan), np.full((rows + 1, p), np.nan)
    lasting = (1 + (horizon - 1) / NEWS_LIFE) ** -0.5
    jumps = np.zeros(rows)
    follow_volatility(np.ascontiguousarray(returns), lasting, standard, foreseen, jumps)
    known = np.zeros((rows + 1, p), np.int32)
    np.cumsum(~np.isnan(standard), 0, out=known[1:])
    lengths = np.minimum(stops, WINDOW)
    counts = known[stops] - known[stops - lengths]
    listed = (counts >= FEWEST) & (foreseen[stops] > 0)
    complete = (counts == lengths[:, None]).all(1, where=listed)
    noise = standard_noise(0, (0 if complete.all() else p, WINDOW), float).T.copy()
    return History(standard, foreseen, jumps, lasting, stops, listed, complete, noise)


def like_forecasts(past: History) -> Iterator[slice]:
    """Runs of forecasts whose windows have one length and the same assets, in chunks."""
    lengths, p = np.minimum(past.stops, WINDOW), past.listed.shape[1]
    changes = (np.diff(lengths) != 0) | np.diff(past.listed, axis=0).any(1)
    edges = [0, *(np.flatnonzero(changes) + 1), len(lengths)]
    most = chunk_size((WINDOW // 2 + min(WINDOW, p)) * p)
    for start, stop in pairwise(edges):
        yield from (slice(at, min(at + most, stop)) for at in range(start, stop, most))


def _fit(windows: Array, weights: Array) -> Factors:
    return fit_rows(windows, weigh(weights[None]), OPTIONS)._replace(findings={})


def _fit_with_gaps(windows: Array, gaps: Array, weights: Array, noise: Array) -> Factors:
    """Fill the `gaps` of the `windows`, in place, and fit them."""
    gappy = going = np.flatnonzero(gaps.any((1, 2)))
    windows[gaps] = 0
    some, holes = windows[going], gaps[going]
    draws = factor_draws(some, ~holes, weights[None], noise[going], FACTOR_STEPS, fit_mean=False)
    twins = find_twins(some, ~holes)
    paired = twins.expected + twins.spread * noise[going]
    windows[going] = np.where(holes, np.where(np.isnan(paired), draws, paired), some)
    fits, places = [_fit(windows, weights)], [np.arange(len(windows))]
    latest = fits[0].take((going,))
    while going.size and len(fits) <= MOST_REDRAWS:
        drawn = given_observed(latest, windows[going], gaps[going], noise[going])
        among = np.searchsorted(gappy, going)
        stays = ~gaps[going] | twins.surer_than(latest, among) & ~np.isnan(paired[among])
        windows[going] = np.where(stays, windows[going], drawn.expected + drawn.deviation)
        fits.append(_fit(windows[going], weights))
        places.append(going)
        gaining = log_volume(fits[-1]) < log_volume(latest) - WORTH_REDRAWING
        going, latest = going[gaining], fits[-1].take((gaining,))
    whole = gather(fits, [(place,) for place in places], (len(windows),))
    return whole.noting(imputed=gaps.sum((1, 2)))


def _follow_components(estimate: Factors, windows: Array, weights: Array, lasting: float) -> Array:
    """The eigenvalues, with the largest moved toward their recent size."""
    readers = estimate.vectors[:, :MOVING] / estimate.scales[:, None]
    squares = (windows @ readers.mT) ** 2
    recent = exponential_weights(len(weights), MOVING_HALF_LIFE)
    now, usual = (w / w.sum() @ squares for w in (recent, weights))
    ratios = np.divide(now, usual, np.ones_like(now), where=usual > 0)
    values = estimate.values.copy()
    values[:, :MOVING] *= 1 + MOVING_SHARE * lasting * (ratios - 1)
    return np.maximum.accumulate(np.maximum(values, estimate.floor[:, None])[:, ::-1], 1)[:, ::-1]


def _jump_risk(estimate: Factors, jumps: Array, weights: Array) -> Array:
    """What clipped returns that keep coming add to every eigenvalue."""
    recurring = np.sort(jumps * weights)[:, : len(weights) - ONE_OFFS]
    variance = recurring.sum(1) / weights.sum()
    return np.minimum(variance / (estimate.scales**2).mean(1), MOST_JUMP_RISK * estimate.floor)


def _with_unlisted(estimate: Factors, listed: Array) -> Factors:
    """Add the other assets, uncorrelated and too volatile to hold."""
    items, k = estimate.values.shape
    vectors, scales = np.zeros((items, k, len(listed))), np.empty((items, len(listed)))
    largest = np.sqrt(_variances(estimate).max(1) / estimate.floor)
    scales[:] = UNLISTED * largest[:, None]
    vectors[..., listed], scales[:, listed] = estimate.vectors, estimate.scales
    return estimate._replace(vectors=vectors, scales=scales, mean=np.zeros_like(scales))


def _variances(estimate: Factors) -> Array:
    floor = estimate.floor[:, None]
    return (diagonal(estimate.vectors, estimate.values - floor) + floor) * estimate.scales**2


def forecast_chunk(past: History, chunk: slice) -> Factors:
    """The forecasts of one of the chunks of `like_forecasts`."""
    stops, listed = past.stops[chunk], past.listed[chunk.start]
    length = min(stops[0], WINDOW)
    rows, weights = stops[:, None] + np.arange(-length, 0), exponential_weights(length, HALF_LIFE)
    windows = past.standard[rows] if listed.all() else past.standard[rows].compress(listed, 2)
    if past.complete[chunk].all():
        estimate = _fit(windows, weights)
    else:
        # A cell keeps its noise from one day to the next, so that the draws cause no turnover.
        noise = past.noise[rows % WINDOW, : windows.shape[2]]
        estimate = _fit_with_gaps(windows, np.isnan(windows), weights, noise)
    # The standardised returns should have unit variance. Half of what they are off by lasts.
    scales = estimate.scales * past.foreseen[stops][:, listed] / _variances(estimate) ** 0.25
    values = _follow_components(estimate, windows, weights, past.lasting)
    added = _jump_risk(estimate, past.jumps[rows], weights)
    estimate = estimate._replace(
        values=values + added[:, None], floor=estimate.floor + added, scales=scales
    )
    return estimate if listed.all() else _with_unlisted(estimate, listed)
