"""The ends of each column's range, and how often they occur."""

import numpy as np

from shrinkage._kernels.helpers import of_item
from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.lanes import WIDTH, absolute, at_least, at_most, load, splat, store, where


@kernel
def extremes(rows: Array, counts: Array) -> Array:
    """Over the first `counts` of real (items, rows, p), seven arrays of shape (items, p).

    They are the least and the greatest value, the next distinct ones, how often the first two
    occur, and how often zero does. NaN is passed over.
    """
    items, n, p = rows.shape
    out = np.empty((7, items, p))
    for item in range(items):
        count = of_item(counts, item)
        for j in range(0, p, WIDTH):
            first = item * n * p + j
            places = range(first, first + count * p, p)
            width = p - j
            low = splat(np.inf)
            high = splat(-np.inf)
            for cell in places:
                x = load(rows, cell, width)
                low = at_most(low, x)
                high = at_least(high, x)
            above = high
            below = low
            lows = highs = zeros = splat(0.0)
            for cell in places:
                x = load(rows, cell, width)
                above = at_most(above, where(x > low, x, high))
                below = at_least(below, where(x < high, x, low))
                lows = lows + where(x <= low, 1.0, 0.0)
                highs = highs + where(x >= high, 1.0, 0.0)
                zeros = zeros + where(absolute(x) <= 0.0, 1.0, 0.0)
            for place, found in enumerate((low, high, above, below, lows, highs, zeros)):
                store(out, (place * items + item) * p + j, found, width)
    return out
