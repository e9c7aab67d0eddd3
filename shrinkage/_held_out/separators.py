"""Bound the trust in a column that is constant within a class.

Such a column, or the sum of two, may separate a few rows exactly by chance, and would then outweigh
all the others. But n rows cannot rule out one exception in every n (Laplace's rule of succession).
So the column gets the variance that one row at another class's mean would add.
"""

from dataclasses import replace

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.scatter import power
from shrinkage._prepare.classes import Pooled
from shrinkage.covariance import Covariance

# Any less, and rounding would hide the differences between the classes that it does not separate.
LEAST_LUCK = 1e-4  # test_a_true_separator_outweighs_many_features_and_hides_none


def _ranges(pooled: Pooled) -> Array:
    """About how far apart the classes' means are in each column, as (..., 1, p)."""
    return 2 * pooled.means.std(-2, keepdims=True)


def with_exceptions(pooled: Pooled, index: Array, weights: Array) -> Array:
    """The residuals, with one such row for each column that varies in only some classes."""
    counts = (weights * pooled.independent > 0)[..., None]
    members = index == np.arange(index.max() + 1)[:, None]
    squares = counts * power(pooled.residuals)
    variances = squares.mean(-2, keepdims=True)
    ranges = _ranges(pooled)
    # A column whose means lie within its own spread separates nothing.
    is_suspect = (variances > 0) & (variances < ranges**2)
    is_free = counts & is_suspect & (members @ squares == 0)[..., index, :]
    if not is_free.any():
        return pooled.residuals
    # Columns take turns among the rows, so that no row stands out and no two columns match.
    turns = np.arange(is_free.shape[-1]) % np.maximum(is_free.sum(-2, keepdims=True), 1)
    is_exception = is_free & (is_free.cumsum(-2) == turns + 1)
    return np.where(is_exception, ranges.astype(pooled.residuals.dtype), pooled.residuals)


def with_separators(covariance: Covariance, pooled: Pooled, weights: Array) -> Covariance:
    """Give such a variance to the columns that vary in no class, whatever the method made of them.

    It is less as luck becomes a poor explanation: one of p columns splits m rows from m others
    with a chance of about p/2²ᵐ, where m is the size of the smallest class.
    """
    fit = covariance._factors
    fewest = 1 / pooled.mean_variances.max(-1, keepdims=True)
    luck = np.clip(covariance._p * 0.5 ** (2 * fewest), LEAST_LUCK, 1)
    spreads = _ranges(pooled)[..., 0, :] * np.sqrt(luck / weights.shape[-1])
    separates = ~pooled.residuals.any(-2, where=weights[..., None] > 0) & (spreads > 0)
    if not separates.any():
        return covariance
    floor = np.sqrt(np.where(fit.floor > 0, fit.floor, 1))[..., None]
    scales = np.where(separates, spreads / floor, fit.scales)
    if "faults" in fit.findings:  # It does vary.
        fit = fit.noting(faults=fit.findings["faults"] * ~separates)
    return replace(covariance, _fit=fit._replace(scales=scales))
