"""Measure how many adjoining rows are worth one independent row."""

import numpy as np

from shrinkage._default.numerics import ramp
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import Scatter, lagged_products, power

# A band at a quarter of the sampling rate has no autocorrelation at the first lag, and interleaved
# series have it at later ones.
LAGS = 4  # test_interleaved_series
ROWS_A_LAG = 8  # Short series show only their first lags, and keep this many independent rows.
SLIGHT = 0.05  # Less changes nothing; test_slight_autocorrelation_is_ignored
RAMP = 0.15  # of autocorrelation, over which the strength goes from 0 to 1
WEAKEST = 0.3  # A lower strength is mostly chance; test_ordinary_rows_are_independent


def autocorrelations(columns: Array) -> Array:
    """Of (items, p, rows), as (items, lags, p)."""
    products = lagged_products(columns, min(max(columns.shape[2] // ROWS_A_LAG, 2), LAGS))
    return products[:, 1:] / (products[:, :1].real + TINY)


def centring_bias(length: Array, lags: int) -> Array:
    """What taking out the mean of each epoch of this `length` takes from the autocorrelations.

    Two of its m rows get the correlation −1/(m − 1), and (m − lag)/m of the pairs lie within one.
    """
    within = np.maximum(1 - np.arange(1, lags + 1) / length[:, None], 0)
    return (within / np.maximum(length - 1, 1)[:, None])[..., None]


def span_of(squares: Array, used: Array, rows: Array) -> Array:
    """Rows for each independent one, from the `used` columns' squared autocorrelations r².

    A variance from n rows of an AR(1) series is as good as one from n(1 − r²)/(1 + r²) independent
    rows (Bartlett, 1935). This is the geometric mean over the columns, whose log factors are
    2·artanh(r²).
    """
    squares = np.minimum(squares, 1 - 1 / (rows[:, None] + 1))
    return np.exp(np.vecdot(2 * np.arctanh(squares), used) / (used.sum(-1) + TINY))


def judged(
    lags: Array, used: Array, scatter: Scatter, rows: Array, told: str
) -> tuple[Array, Array]:
    """The strength of the dependence, from 0 to 1, and its span. `told` is the option `rows`."""
    # Columns that are copies of each other are no further evidence.
    distinct = scatter.varying**2 / scatter.squared_correlations
    chance = np.maximum(SLIGHT, 2 / np.sqrt(rows * distinct))
    mean = np.abs(np.vecdot(used[:, None], lags)).max(-1) / used.sum(-1)
    strength = ramp(mean - chance, 0, RAMP)
    strength *= strength > WEAKEST
    if told != "auto":
        strength = np.full_like(strength, told == "serial")
    if not strength.any():
        return strength, strength + 1
    span = np.minimum(span_of(power(lags).max(1), used, rows), np.maximum(rows / ROWS_A_LAG, 1))
    return strength, 1 + strength * (span - 1)


def from_variogram(variogram: Array) -> Array:
    """One autocorrelation for each column of a stream, as (items, 1, columns).

    For an AR(1) series, the mean squared difference at lag 2 is 1 + r times that at lag 1. That
    form ignores trends and sorting, which moments could not tell from slow noise.
    """
    over_first = variogram / (variogram[:, :1] + TINY)
    correlations = 1 - variogram / 2
    of_differences = over_first[:, 1] - 1
    largest = np.abs(correlations).max(1)
    negative = np.minimum(correlations[:, 0], 0)
    recurring = np.maximum(1 - over_first[:, 2], 0)
    return np.stack([np.clip(of_differences, -largest, largest), negative, recurring], 1)
