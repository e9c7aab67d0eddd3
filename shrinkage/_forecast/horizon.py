"""Turn the covariance of one row into that of a sum of rows, divided by their number.

The two differ if returns are autocorrelated, as when markets close at different hours or prices
are stale. The lagged covariances are too noisy to use in full. So the rows are split into their
leading components and each asset's residual. Only a series that plainly has a lagged correlation
is measured again, on overlapping sums (Lo and MacKinlay, 1988). For a residual that gives new
loadings on the components (Dimson, 1979), and a new variance.
"""

import numpy as np
from scipy.linalg import toeplitz

from shrinkage._forecast.linear_map import mapped
from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.refactoring import eigenpairs

COMPONENTS = 4  # enough for a market and its regions; test_markets_that_close_at_different_hours
# In standard errors. A lagged correlation starts to count at the first, and counts fully from the
# second.
EVIDENCE = 3.0, 4.0  # test_independent_rows_keep_their_correlations_over_a_horizon
# A stale price lags by several rows. Each further lag counts this much less.
LAG_DECAY = 0.5  # test_a_price_that_is_seldom_quoted_keeps_its_correlation
# Longer sums are too few to measure. Their variance is extrapolated.
LONGEST_SUM = 20  # rows
FEWEST_SUMS = 15  # that do not overlap; test_a_short_history_is_not_measured_on_long_sums


def _lag_weights(series: Array, k: int) -> Array:
    """From 0 to 1: how plainly each series follows itself, or leads or follows the first `k`."""
    _, rows, _ = series.shape
    before = np.tril(toeplitz(LAG_DECAY ** np.arange(rows)), -1)
    before /= np.linalg.norm(before[-1])
    scores = series[..., :k]
    neighbours = np.dstack([before @ scores, before.T @ scores])
    own = np.einsum("irp,irp->ip", series[:, 1:], series[:, :-1])[:, None]
    correlations = np.hstack([own, neighbours.mT @ series])
    return np.interp(np.abs(correlations).max(1) * np.sqrt(rows), EVIDENCE, (0, 1))


def _excess_spread(ratios: Array, length: int, horizon: int) -> Array:
    """The ratios of volatility over the `horizon`, less 1, from those of variance at this `length`.

    With a correlation ρ at lag 1 alone, the ratio for h rows is 1 + 2ρ(1 − 1/h). A longer sum is
    never taken to vary less than a shorter one.
    """
    linear = 1 + (ratios - 1) * (1 - 1 / horizon) / (1 - 1 / length)
    return np.sqrt(np.maximum(linear, ratios * length / horizon))[:, None] - 1


def over_horizon(fit: Factors, windows: Array, horizon: int) -> Factors:
    """Adjust the `fit` of the `windows`, (items, rows, p), and note which items are `lagged`."""
    _, rows, p = windows.shape
    length = min(horizon, LONGEST_SUM, rows // FEWEST_SUMS)
    if length < 2:
        return fit
    k = min(COMPONENTS, (p + 1) // 2)
    leading = fit.vectors[:, :k]
    centred = (windows - windows.mean(1, keepdims=True)) / fit.scales[:, None]
    scores = centred @ leading.mT
    series = np.dstack([scores, centred - scores @ leading])
    # What is left of an asset that is a component by itself is rounding, and counts for nothing.
    norms = np.sqrt(np.einsum("irp,irp->ip", series, series))[:, None] + 1e-8
    series /= norms
    weights = _lag_weights(series, k)[:, None]
    if not weights.any():
        return fit

    # The sums are scaled so that independent rows would give them unit norm. The mean costs as
    # much as `length` rows, and each component about two thirds of that.
    totals = series.cumsum(1)
    sums = (totals[:, length:] - totals[:, :-length]) / ((1 - length / rows) * np.sqrt(length))
    score_sums, residual_sums = np.dsplit(sums, [k])
    score_weights, residual_weights = np.dsplit(weights, [k])
    score_norms, residual_norms = np.dsplit(norms, [k])
    gram = score_sums.mT @ score_sums
    slopes = np.linalg.solve(gram, score_sums.mT @ residual_sums)
    unexplained = np.sum((residual_sums - score_sums @ slopes) ** 2, 1)
    unexplained /= 1 - 2 * k * length / (3 * rows)
    spreads = 1 + residual_weights * _excess_spread(unexplained, length, horizon)
    ratios, directions = eigenpairs(gram)
    directions *= score_weights
    stretch = np.eye(k) + directions.mT * _excess_spread(ratios, length, horizon) @ directions

    # A sum is the stretched scores times these loadings, plus the residuals times their spreads.
    loadings = score_norms.mT * leading + residual_weights * slopes * residual_norms
    fit = mapped(fit, leading, stretch @ loadings / (score_norms.mT * spreads) - leading)
    return fit.rescaled(spreads[:, 0]).noting(lagged=np.any(weights, (1, 2)))
