"""Ordered sequences: make them by pooling neighbours that are out of order, and read them."""

import numpy as np

from shrinkage._kernels.helpers import of_item
from shrinkage._kernels.jit import Array, inline, kernel


@inline
def pool(values: Array, weights: Array, count: int, ends: Array) -> None:
    """Weighted least squares on ``values[:count]``, in place. Overwrites `weights` and `ends`."""
    top = -1
    for i in range(count):
        value = values[i]
        weight = weights[i]
        while top >= 0 and values[top] < value:
            weight += weights[top]
            value += (values[top] - value) * (weights[top] / weight)
            top -= 1
        top += 1
        values[top] = value
        weights[top] = weight
        ends[top] = i
    for i in range(count - 1, -1, -1):
        if top > 0 and i <= ends[top - 1]:
            top -= 1
        values[i] = values[top]


@kernel
def non_increasing(values: Array, weights: Array) -> None:
    """Isotonic regression on each item's `values` in place, up to the first that has no weight."""
    items, length = values.shape
    scratch = np.empty(length)
    ends = np.empty(length)
    for item in range(items):
        count = 0
        while count < length and weights[item, count] > 0:
            scratch[count] = weights[item, count]
            count += 1
        pool(values[item], scratch, count, ends)


@kernel
def interpolated(ordered: Array, places: Array) -> Array:
    """The value of each item's sorted row at its fractional place, as (items, 1)."""
    out = np.empty((len(ordered), 1))
    for item in range(len(ordered)):
        place = of_item(places, item)
        whole = int(place)
        value = ordered[item, whole]
        if place > whole:
            value += (place - whole) * (ordered[item, whole + 1] - value)
        out[item, 0] = value
    return out
