"""Turn the covariance of one row into that of a sum of rows, divided by their number.

The two differ if returns are autocorrelated, as when markets close at different hours or prices
are stale. The lagged covariances are too noisy to use in full. So the rows are split into their
leading components and each asset's residual. Only a series that plainly has a correlation at lag 1
is measured again, on overlapping sums (Lo and MacKinlay, 1988). For a residual that gives new
loadings on the components (Dimson, 1979), and a new variance.
"""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.refactoring import eigenpairs, with_spectrum

COMPONENTS = 4  # enough for a market and its regions; test_markets_that_close_at_different_hours
# In standard errors. A lagged correlation starts to count at the first, and counts fully from the
# second.
EVIDENCE = 3.0, 4.0  # test_independent_rows_keep_their_correlations_over_a_horizon
# Longer sums are too few to measure. Their variance is extrapolated.
LONGEST_SUM = 20  # rows
FEWEST_SUMS = 15  # that do not overlap


def _lag_weights(series: Array, k: int) -> Array:
    """From 0 to 1: how plainly each series follows itself, or leads or follows the first `k`."""
    earlier = series[:, :-1]
    later = series[:, 1:]
    own = np.vecdot(earlier.mT, later.mT)[:, None]
    correlations = np.hstack([own, earlier[..., :k].mT @ later, later[..., :k].mT @ earlier])
    return np.interp(np.abs(correlations).max(1) * np.sqrt(series.shape[1]), EVIDENCE, (0, 1))


def _extrapolated(ratios: Array, length: int, horizon: int) -> Array:
    """From the variance ratios of sums of this `length` to those over the `horizon`.

    With a correlation ρ at lag 1 alone, the ratio for h rows is 1 + 2ρ(1 − 1/h). A longer sum is
    never taken to vary less than a shorter one.
    """
    linear = 1 + (ratios - 1) * (1 - 1 / horizon) / (1 - 1 / length)
    return np.maximum(linear, ratios * length / horizon)


def over_horizon(fit: Factors, windows: Array, horizon: int) -> tuple[Factors, Array]:
    """Adjust the `fit` of the `windows`, (items, rows, p), and say which items that changed."""
    items, rows, p = windows.shape
    length = min(horizon, LONGEST_SUM, rows // FEWEST_SUMS)
    if length < 2:
        return fit, np.zeros(items, bool)
    k = min(COMPONENTS, (p + 1) // 2)
    centred = (windows - windows.mean(1, keepdims=True)) / fit.scales[:, None]
    scores, triangle = np.linalg.qr(centred @ fit.vectors[:, :k].mT)
    score_norms = triangle.diagonal(0, 1, 2)[..., None]  # They have the signs of the scores.
    residuals = centred - scores @ (scores.mT @ centred)
    # What is left of an asset that is a component by itself is rounding, and counts for nothing.
    residual_norms = np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-8
    series = np.concatenate([scores, residuals / residual_norms], 2)
    weights = _lag_weights(series, k)[:, None]
    if not weights.any():
        return fit, np.zeros(items, bool)

    # The sums are scaled so that independent rows would give them unit norm. The mean costs as
    # much as `length` rows, and each component about two thirds of that.
    totals = series.cumsum(1)
    sums = (totals[:, length:] - totals[:, :-length]) / ((1 - length / rows) * np.sqrt(length))
    cross = sums[..., :k].mT @ sums
    slopes = np.linalg.solve(cross[..., :k], cross[..., k:])
    unexplained = np.sum((sums[..., k:] - sums[..., :k] @ slopes) ** 2, 1, keepdims=True)
    unexplained /= 1 - 2 * k * length / (3 * rows)
    spreads = np.sqrt(1 + weights[..., k:] * (_extrapolated(unexplained, length, horizon) - 1))
    ratios, directions = eigenpairs(cross[..., :k])
    change = directions * weights[..., :k]
    core = np.eye(k) + change.mT * (_extrapolated(ratios, length, horizon)[:, None] - 1) @ change
    loadings = fit.vectors[:, :k] + weights[..., k:] * slopes * residual_norms / score_norms
    loadings *= np.sqrt(fit.values[:, :k, None]) * np.sign(score_norms) / spreads

    # In units of the new spreads, the result is the floor outside the span of these rows.
    basis, triangle = np.linalg.qr(np.hstack([loadings, fit.vectors]).mT)
    new, old = np.split(triangle, [k], 2)
    floor = fit.floor[:, None]
    excess = fit.values * (np.arange(fit.values.shape[1]) >= k) - floor
    values, mixes = eigenpairs(new @ core @ new.mT + old * excess[:, None] @ old.mT)
    fit = with_spectrum(fit, values + floor, mixes @ basis.mT, fit.floor)
    return fit.rescaled(spreads[:, 0]), np.asarray(weights.any((1, 2)))
