"""Look in the raw columns for values that are probably mistakes."""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    absolute,
    at_least,
    at_most,
    count_from,
    least,
    load,
    splat,
    total,
    where,
)
from shrinkage._kernels.linalg.columns import own

CONSTANT, MOSTLY_ZERO, GROSS_CELL, FILL_VALUE = 1, 2, 3, 4
# The gap that parts an extreme value from the rest of its column, over the range of that rest.
FILL_GAP = 2.0  # for one that occurs three times or more; test_a_fill_value_is_named
CELL_GAP = 8.0  # for a lone one: about 80 Gaussian standard deviations; test_a_gross_cell_is_named
HEAVY_TAILS = 10.0  # Gaps in the other columns raise that; test_sound_data_get_no_warning
TIED = 0.05  # A column with more of one value is discrete; test_sound_data_get_no_warning
FEWEST_ROWS = 10  # Among fewer, wide gaps and ties come by chance.


@kernel
def extremes(columns: Array, counts: Array) -> Array:
    """Of each column: the least and greatest value, how often each and zero occur, and the next."""
    items, p, n = columns.shape
    out = np.empty((items, p, 7))
    for item in range(items):
        count = counts[own(counts, item)]
        for j in range(p):
            first = (item * p + j) * n
            lows = highs = splat(columns[item, j, 0])
            for k in range(0, count, WIDTH):
                x = where(count_from(k) < count, load(columns, first + k, count - k), np.nan)
                lows, highs = at_most(lows, x), at_least(highs, x)
            low, high = least(lows), -least(0.0 - highs)
            lows, highs = splat(high), splat(low)
            at_low = at_high = zeros = splat(0.0)
            for k in range(0, count, WIDTH):
                x = where(count_from(k) < count, load(columns, first + k, count - k), np.nan)
                at_low = where(x <= low, at_low + 1.0, at_low)
                at_high = where(x >= high, at_high + 1.0, at_high)
                zeros = where(absolute(x) <= 0.0, zeros + 1.0, zeros)
                lows = where(x > low, at_most(lows, x), lows)
                highs = where(x < high, at_least(highs, x), highs)
            out[item, j, 0], out[item, j, 1] = low, high
            out[item, j, 2], out[item, j, 3] = total(at_low), total(at_high)
            out[item, j, 4] = total(zeros)
            out[item, j, 5], out[item, j, 6] = least(lows), -least(0.0 - highs)
    return out


@inline
def _widest_gap(ends: Array, item: int, j: int, count: int) -> tuple[float, int]:
    """The gap at the more isolated end of a column whose other values are continuous; that end."""
    widest, end = 0.0, 0
    for side in range(2):
        value, nearest = ends[item, j, side], ends[item, j, 5 + side]
        rest, span = count - ends[item, j, 2 + side], abs(ends[item, j, 1 - side] - nearest)
        ties = max(ends[item, j, 3 - side], ends[item, j, 4] if value != 0 else 0.0)
        if span > 0 and rest >= FEWEST_ROWS - 1 and ties - 2 < TIED * rest:
            gap = abs(nearest - value) / span
            widest, end = (gap, side) if gap > widest else (widest, end)
    return widest, end


@kernel
def find_faults(
    ends: Array, counts: Array, rounding: float, ties: Array, faults: Array, values: Array
) -> bool:
    """From the `extremes`, write each column's ties, its fault and the value at fault.

    Return whether there is any fault.
    """
    items, p, _ = ends.shape
    found = False
    for item in range(items):
        count, continuous, gaps = counts[own(counts, item)], 0, 0.0
        for j in range(p):
            low, high = ends[item, j, 0], ends[item, j, 1]
            commonest = max(ends[item, j, 2], ends[item, j, 3], ends[item, j, 4])
            constant = high - low <= 4 * rounding * abs(high)
            ties[item, j] = 1.0 if constant else (commonest - 1) / count
            continuous += ties[item, j] < TIED
            gaps += min(_widest_gap(ends, item, j, count)[0], 1.0)
        for j in range(p):
            gap, end = _widest_gap(ends, item, j, count)
            among_continuous = 2 * continuous >= p and count >= FEWEST_ROWS
            fault, others = 0, (gaps - min(gap, 1.0)) / max(p - 1, 1)
            if ties[item, j] == 1:
                fault = CONSTANT * among_continuous
            elif gap > FILL_GAP and ends[item, j, 2 + end] > 2:
                fault = FILL_VALUE
            elif gap > CELL_GAP * (1 + HEAVY_TAILS * others):
                fault = GROSS_CELL
            elif 2 * ends[item, j, 4] > count and ends[item, j, 5] <= ends[item, j, 6]:
                counted = ends[item, j, 5] % 1 == 0 and ends[item, j, 6] % 1 == 0
                fault = MOSTLY_ZERO * (among_continuous and not counted)
            faults[item, j], values[item, j] = fault, ends[item, j, end]
            found |= fault > 0
    return found
