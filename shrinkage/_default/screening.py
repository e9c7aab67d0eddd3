"""Look in the columns as given for ties, and for values that are probably mistakes."""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.extremes import extremes
from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import read_only, resolution, working_dtype
from shrinkage._support.weights import Weights

CONSTANT, MOSTLY_ZERO, OUTLYING_CELL, FILL_VALUE = range(1, 5)
# The gap that parts an extreme value from the rest of its column, over the range of that rest.
FILL_GAP = 2.0  # for one that occurs three times or more; test_a_fill_value_is_named
CELL_GAP = 8.0  # for a lone one, some 80 standard deviations out; test_an_outlying_cell_is_named
HEAVY_TAILS = 10.0  # Gaps in the other columns raise that; test_sound_data_get_no_warning
TIED = 0.05  # A column with more of one value is discrete; test_a_rare_answer_is_not_dropped
FEWEST_ROWS = 10  # Among fewer, gaps and ties come by chance; test_a_handful_has_no_outlier


class Ranges(NamedTuple):
    """Of each real column, (items, parts·p). A complex column is two of them."""

    low: Array
    high: Array
    second_lowest: Array
    second_highest: Array
    at_low: Array  # how many rows
    at_high: Array
    at_zero: Array


class Screened(NamedTuple):
    ties: Array  # (items, p): the share of each column's commonest extreme or zero, less one row
    two_valued: Array  # (items, p)
    faults: Array  # (items, p): what is suspect about each column, or zero
    fill: Array  # (items,): the first fill value, where there is one
    suspect: Array  # (items, rows): whether a row holds a fill value or an outlying cell


def mostly_continuous(ties: Array) -> Array:
    """For each item. In discrete data, a rare value makes a large row but is no mistake."""
    return (ties < TIED).mean(-1, keepdims=True) >= 0.5


def _isolated_ends(rows: Array, ends: Ranges, counts: Array) -> tuple[Array, Array]:
    """Which columns have a fill value or an outlying cell at one end, and that value."""
    with np.errstate(all="ignore"):
        below = (ends.second_lowest - ends.low) / (ends.high - ends.second_lowest)
        above = (ends.high - ends.second_highest) / (ends.second_highest - ends.low)
    lower = below, ends.low, ends.at_low, ends.at_high
    upper = above, ends.high, ends.at_high, ends.at_low
    gaps, values, repeats, at_other_end = np.where(below > above, lower, upper)
    rest = counts - repeats
    gaps = np.nan_to_num(gaps, posinf=0) * (rest >= FEWEST_ROWS)
    # Discrete columns have gaps by nature. They take few values, or tie at their other end.
    wide = gaps > FILL_GAP
    distinct = np.count_nonzero(np.diff(np.sort(rows.mT[wide])) > 0, -1)
    gaps[wide] *= distinct > np.minimum(rest[wide] / 2, 1 / TIED)
    gaps[wide & (at_other_end - 2 >= TIED * rest)] = 0
    capped = np.minimum(gaps, 1)
    others = (capped.sum(-1, keepdims=True) - capped) / gaps.shape[1]
    ordinary = np.isin(values, range(10))  # as a count or a code
    cell = (repeats <= 2) & (gaps > CELL_GAP * (1 + HEAVY_TAILS * others))
    fill = (repeats > 2) & (gaps > FILL_GAP) & ~ordinary
    return FILL_VALUE * fill + OUTLYING_CELL * cell, values


def _dead_columns(rows: Array, ends: Ranges, ties: Array, counts: Array) -> Array:
    """The constant columns that the ties of the others do not explain, and those filled with zeros.

    Real zeros, as of rainfall, lie among the other values. Those that stand for a missing history
    come in one run, over two thirds of the rows, and the other values are continuous.
    """
    constant = ties == 1
    stillest = np.quantile(ties * ~constant, 0.9, -1, keepdims=True)
    constant &= ties.shape[1] * stillest**counts < 0.01
    changes = np.count_nonzero(np.diff(rows == 0, axis=1), 1)
    inner = np.array([ends.second_lowest, ends.second_highest])
    are_whole = (inner == inner.round()).all(0)
    filled = (3 * ends.at_zero > 2 * counts) & (changes == 1) & ~are_whole
    filled &= (ends.second_lowest <= ends.second_highest) & mostly_continuous(ties)
    return (CONSTANT * constant + MOSTLY_ZERO * filled) * (counts >= FEWEST_ROWS)


def screen(X: Array, weights: Weights) -> Screened:
    """Of the rows that count, (items, rows, p). NaN is passed over, and no value is changed."""
    rows = np.ascontiguousarray(X, working_dtype(X)).view(float)
    ends = Ranges(*extremes(read_only(rows), weights.rows))
    counts = weights.rows[:, None]
    width = ends.high - ends.low
    inner = ends.second_highest - ends.second_lowest
    ties = (np.maximum(np.maximum(ends.at_low, ends.at_high), ends.at_zero) - 1) / counts
    ties[width <= 4 * resolution(X) * np.abs(ends.high)] = 1
    two_valued = (inner < 0) | (width == 0)
    size, length, p = X.shape
    faults = np.zeros((size, p), np.int8)
    fill = np.zeros(size)
    suspect = np.zeros((size, length), bool)
    if ties.max() > 0.5 or (width > (1 + FILL_GAP) * inner).any():
        faults, values = _isolated_ends(rows, ends, counts)
        faults = np.maximum(faults, _dead_columns(rows, ends, ties, counts)).astype(np.int8)
        items, columns = np.nonzero(faults >= OUTLYING_CELL)
        cells, places = np.nonzero(rows[items, :, columns] == values[items, columns, None])
        suspect[items[cells], places] = True
        fill = values[np.arange(size), (faults == FILL_VALUE).argmax(-1)]
        pairs = faults.reshape(size, p, -1)  # One part of a complex column may be zero.
        worst = pairs.max(-1)
        faults = np.where(worst >= OUTLYING_CELL, worst, pairs.min(-1))
    if X.dtype.kind == "c":
        ties = np.minimum(ties[:, ::2], ties[:, 1::2])
        two_valued = two_valued[:, ::2] & two_valued[:, 1::2]
    return Screened(ties, two_valued, faults, fill, suspect)
