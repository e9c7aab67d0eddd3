"""Small tools of all the steps, for a batch whose items use different numbers of values."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.methods.isotonic import interpolated, non_increasing

NEGLIGIBLE = 1e-13  # A smaller share of a sum of squares is only rounding error.
MEDIAN_SQUARE = 0.455  # of a standard normal variable


def ramp(x: Array, low: Array | float, high: Array | float) -> Array:
    """From 0 at `low`, linearly to 1 at `high`."""
    return np.minimum(np.maximum((x - low) / (high - low), 0), 1)


def median(values: Array, used: Array) -> Array:
    """Of the `used` ones of (items, count), as (items, 1). Each item must use at least one."""
    return interpolated(np.sort(np.where(used, values, np.inf)), (used.sum(-1) - 1) / 2)


def exceeded_by(share: Array | float, values: Array, count: Array) -> Array:
    """Of the `count` largest of each item's `values`, the one with this `share` above it."""
    return interpolated(np.sort(values), values.shape[1] - 1 - share * (count - 1))


def total(values: Array, weights: Array) -> Array:
    """The weighted sum of each item's `values`, as (items, 1)."""
    return np.vecdot(weights, values, keepdims=True)  # type: ignore[call-overload]


def falling(values: Array, weights: Array) -> Array:
    """Make the `values` monotone in place, by isotonic regression, up to the first zero weight."""
    non_increasing(values, weights)
    return values
