"""Step 1: limit the influence of any one row, with the weights of Huber (1964).

Only the weighted part of the scatter is shrunk. The rest is added back as it is, so an outlier
keeps its own direction and inflates no other.
"""

from typing import NamedTuple

import numpy as np

from shrinkage._default.numerics import exceeded_by
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.sample import Rows, recentred
from shrinkage._linalg.scatter import Scatter, squared_norms, sums_of_squares
from shrinkage._linalg.selection import some_of

# The typical row has this share of the rows above it. So many can be outliers; more are a regime.
ABOVE_TYPICAL = 0.3  # test_many_outliers_inflate_no_other_direction
# A row counts up to the squared norm of so many typical rows, or of this share of all the rows.
LIMIT_ROWS = 20.0  # test_heavy_tails_count_whole
LIMIT_SHARE = 0.15  # test_heavy_tails_count_whole
# From so many times the limit on, a row counts less and less, so that many add up to little.
REDESCENDS = 4.0  # test_many_outliers_inflate_no_other_direction
ROUNDS = 30  # Each uncovers the rows that larger ones hid; test_outliers_of_many_sizes


class Huber(NamedTuple):
    """What sets the limit, for each item."""

    rows: Array  # their effective number
    above: Array  # the share of them that lie above the typical one

    def ratios(self, norms: Array) -> Array:
        """The rows' squared norms, or distances, over that of a typical row."""
        typical = exceeded_by(self.above, norms, self.rows)
        return norms / (typical + 1e-60 * norms + TINY)  # A ratio must not overflow.

    def weights(self, ratios: Array) -> Array:
        most = np.maximum(LIMIT_ROWS, LIMIT_SHARE * self.rows)[:, None]
        weights = most / np.maximum(ratios, most)
        return weights * np.minimum(REDESCENDS * weights, 1)


class Limited(NamedTuple):
    """The rows under their Huber weights."""

    scatter: Scatter
    centred: Array  # (items, p, rows): about the mean under those weights, but not weighted
    factors: Array  # (items, rows): the weights, by which the user's own are multiplied
    ratios: Array  # (items, rows): each row's squared norm over a typical row's
    huber: Huber


def limit_outliers(scatter: Scatter, rows: Rows, used: Array, ties: Array) -> Limited:
    """Go by the squared norms of the rows in the `used` columns, once those are standardised."""
    # In sparse data most rows may be all zeros. The typical row is then one of the others.
    above = np.minimum(ABOVE_TYPICAL, (1 - ties.min(-1, where=used, initial=1)) / 2)
    huber = Huber(np.full_like(above, rows.weights.effective), above)
    ratios = huber.ratios(squared_norms(scatter.columns, used / scatter.lengths))
    factors = huber.weights(ratios)
    (items,) = (factors.min(-1) < 1).nonzero()
    if not items.size:
        return Limited(scatter, rows.centred, factors, ratios, huber)
    for _ in range(ROUNDS):
        some = rows.take(items)
        before = factors[items]
        weights = some.weights.values * before
        centred = recentred(some, weights)[0]
        squares = sums_of_squares(centred, weights)
        norms = squared_norms(centred, used[items] * (squares > 0) / np.sqrt(squares + TINY))
        own = some_of(huber, items)
        ratios[items] = own.ratios(norms * some.weights.values)
        factors[items] = own.weights(ratios[items])
        items = items[np.abs(factors[items] / before - 1).max(-1) > 1e-3]
        if not items.size:
            break
    weights = rows.weights.values * factors
    centred = recentred(rows, weights)[0]
    return Limited(Scatter.of_weighted_rows(centred, weights), centred, factors, ratios, huber)
