"""Order statistics over a batch whose items use different numbers of values."""

import numpy as np

from shrinkage._kernels.jit import Array


def ramp(x: Array, low: Array | float, high: Array | float) -> Array:
    """From 0 at `low`, linearly to 1 at `high`."""
    return np.minimum(np.maximum((x - low) / (high - low), 0), 1)


def _order_statistic(values: Array, place: Array) -> Array:
    """Interpolate the sorted (items, count) at each item's fractional `place`."""
    ordered = np.sort(values)
    whole = place.astype(np.intp)
    start = whole + np.arange(0, ordered.size, ordered.shape[1])
    low = ordered.take(start)
    high = ordered.take(start + (place > whole))
    return low + (place - whole) * (high - low)


def median(values: Array, used: Array) -> Array:
    """Of the `used` ones of (items, count); each item must use at least one."""
    return _order_statistic(np.where(used, values, np.inf), (used.sum(-1) - 1) / 2)


def exceeded_by(share: Array | float, values: Array, count: Array) -> Array:
    """The value with this `share` above it, of the `count` largest of each item's `values`."""
    return _order_statistic(values, values.shape[1] - 1 - share * (count - 1))
