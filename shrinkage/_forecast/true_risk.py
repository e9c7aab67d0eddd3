"""How far the forecast understates the risk of the weights that were optimised on it."""

import numpy as np

from shrinkage._forecast.model import forecast_panels
from shrinkage._forecast.panel import Panel
from shrinkage._forecast.volatility import RULES
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.form import Form

TRIALS = 24  # earlier portfolios; test_the_least_risk_variance_is_what_new_rows_show
HELD = 10  # rows for each, or fewer if the history is short


def least_risk_weights(fit: Factors, signatures: Array) -> tuple[Array, Array]:
    """Weights (items, k, p) of unit gain on the `signatures`, and their variance under `fit`."""
    solved = Form.of(fit).inverse().times(signatures)
    variances = 1 / np.vecdot(signatures, solved)
    return solved * variances[..., None], variances


def understatement(panel: Panel, signatures: Array, workers: int | None) -> Array:
    """Realised over foreseen variance in a backtest of the latest rows, for each of (k, p)."""
    rows, p = panel.returns.shape
    # Forecasts from less than half of the history would be far worse than today's.
    step = np.clip(rows // (2 * TRIALS), 1, HELD)
    stops = np.arange(rows - step, rows // 2 - 1, -step)[:TRIALS]
    stops = stops[panel.listed[stops].any(1)]
    if not stops.size:
        raise ValueError("too few rows: to measure the variance, X needs ten returns of an asset")
    # Single rows are the evidence, so these forecasts leave the lags out.
    fit = forecast_panels([panel._replace(horizon=1)], stops[None], p, workers)
    weights, variances = least_risk_weights(fit, signatures)
    returns = panel.returns[stops[:, None] + np.arange(step)]
    outcomes = np.nan_to_num(returns) @ weights.mT
    # Each row tests the part of the portfolio that traded in it.
    traded = (np.isfinite(returns[:, :, None]) * weights[:, None]).reshape(stops.size, -1, p)
    foreseen = Form.of(fit).distances(traded).reshape(outcomes.shape) + TINY
    ratios = outcomes**2 / foreseen
    # It counts as far as that part has the risk of the whole, beside one that bears the matrix out.
    shares = np.exp(-np.abs(np.log(foreseen / variances[:, None])))

    def mean(values: Array) -> Array:
        return (np.sum(shares * values, (0, 1)) + 1) / (shares.sum((0, 1)) + 1)

    # A split counts as one bad day. The mean absolute value of a Gaussian gives the scale.
    return mean(np.minimum(ratios, RULES.clip**2 * np.pi / 2 * mean(np.sqrt(ratios)) ** 2))
