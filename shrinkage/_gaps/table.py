"""The data as the regressions see them: standardised columns, (items, p, rows), fullest first."""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._support.weights import Weights

# A value is wild if it lies this many times as far from the median as all but the largest value
# and the next hundredth. It stays in the data, but the gaps are not expected to repeat it.
WILD = 3  # test_a_wild_cell_does_not_spread_through_the_gaps
ROWS_A_WILD_CELL = 100


class Table(NamedTuple):
    """Which cells teach the regressions, and which are drawn. A constant column has neither."""

    evidence: Array  # (items, p, rows): the weight of each observed cell
    gaps: Array
    weights: Weights  # of the rows; its segments are the pooled epochs
    fits_mean: bool

    def take(self, items: Array) -> "Table":
        weights = self.weights.take(items)
        return Table(self.evidence[items], self.gaps[items], weights, self.fits_mean)

    def shares(self, weights: Array) -> Array:
        """Each cell's share in the mean of its epoch, under these `weights` of the cells."""
        return self.fits_mean * weights / (self.weights.segment_sums(weights) + TINY)

    def centred(self, values: Array, shares: Array) -> Array:
        return values - self.weights.segment_sums(values * shares)


class Standardised(NamedTuple):
    columns: Array  # of zero mean and unit variance; zero in gaps and in constant columns
    centres: Array  # (items, p, rows)
    spreads: Array  # (items, p, 1)
    table: Table


def standardise(columns: Array, weights: Weights, fits_mean: bool) -> Standardised:
    """Of `columns` with NaN in their gaps, and in the rows that have no weight."""
    seen = ~np.isnan(columns)
    counts = seen.sum(2, keepdims=True)
    # About a value of its own, a constant column is exactly zero, and stays constant.
    medians = fits_mean * np.take_along_axis(np.sort(columns), counts // 2, 2)
    shifted = np.nan_to_num(columns - medians)
    sizes = np.abs(shifted)
    bounds = WILD * np.take_along_axis(np.sort(sizes), -2 - counts // ROWS_A_WILD_CELL, 2)
    wild = (sizes > bounds) & (bounds > 0)

    row_weights = weights.values[:, None]
    table = Table(seen * row_weights, ~seen & (row_weights > 0), weights, fits_mean)
    centred = table.centred(shifted, table.shares(table.evidence))
    # Unlike a sum of squares, `hypot` holds in any units.
    terms = np.abs(centred) * np.sqrt(table.evidence / table.evidence.sum(2, keepdims=True))
    spreads = np.hypot.reduce(terms, 2, keepdims=True)
    varies = spreads > 0
    return Standardised(
        seen * centred / np.where(varies, spreads, np.inf),
        medians + (shifted - centred),
        spreads,
        table._replace(evidence=table.evidence * (varies & ~wild), gaps=table.gaps & varies),
    )
