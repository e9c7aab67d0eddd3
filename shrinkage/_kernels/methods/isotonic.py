"""Ordered sequences: make them by pooling neighbours that are out of order, and read them."""

import numpy as np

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
    scratch = np.empty(values.shape[1])
    ends = np.empty(values.shape[1])
    for item in range(len(values)):
        count = 0
        while count < len(scratch) and weights[item, count] > 0:
            scratch[count] = weights[item, count]
            count += 1
        pool(values[item], scratch, count, ends)


@kernel
def interpolated(ordered: Array, places: Array) -> Array:
    """The value of each item's sorted row at its fractional place, as (items, 1)."""
    out = np.empty((len(ordered), 1))
    for item in range(len(ordered)):
        place = places[min(item, len(places) - 1)]
        whole = int(place)
        out[item, 0] = ordered[item, whole]
        if place > whole:
            out[item, 0] += (place - whole) * (ordered[item, whole + 1] - out[item, 0])
    return out
