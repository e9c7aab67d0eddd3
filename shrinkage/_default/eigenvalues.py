"""Step 3: the variance that a left-out row shows along each eigenvector.

The best variance for a sample eigenvector u is u′Σu, and a row that took no part in choosing u
measures just that (Abadir, Distaso and Žikeš, 2014; Lam, 2016; Bartz, 2016). Leaving out one row is
a change of rank one, so here one decomposition serves all the rows.

Variances are (items, k + 1): one for each eigenvector, then one for all the other directions.
"""

from typing import NamedTuple

import numpy as np

from shrinkage._default.huber import Huber
from shrinkage._default.quantiles import median
from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.linalg.columns import binned_sums
from shrinkage._kernels.methods.isotonic import non_increasing
from shrinkage._kernels.methods.secular import held_out_residues
from shrinkage._support.parallel import run_pairwise

# Rows whose distances are within a factor STEP are averaged, which scores as one group a row does.
GROUPS = 16  # test_is_near_the_leave_one_out_average
STEP = 1.5
SLIGHT = 0.1  # Leaving out a nearer row is linear in it, so such rows need no groups of their own.
# A variance that rests on ν degrees of freedom is raised by the factor 1 + MARGIN/(ν + 2). When p
# is near n the smallest rests on one or two, and its noise would dominate the inverse.
MARGIN = 8  # test_near_the_oracle_at_any_shape
# With fewer degrees of freedom, differences are mostly noise, so values are lifted to their mean.
# One that lies many times below it is not there by chance.
FEW = 5  # test_a_handful_of_rows_is_mostly_noise
MOST_LIFT = 10  # test_a_handful_of_rows_keeps_an_exact_relation
# With no rows to spare, the least eigenvalue is all chance. So many of the last are then pooled.
POOLED = 3  # test_near_the_oracle_at_any_shape
LEADING = 8  # So many directions are never pooled, since they may be sources of equal power.
OUTSTANDING = 4  # times the sums before it; test_dependent_rows_keep_their_variances


class Extent(NamedTuple):
    """Numbers of directions, for each item."""

    rank: Array  # that the sample spans
    capacity: Array  # that so many rows could span
    p: Array  # in which the data vary
    dof: Array  # and the degrees of freedom of the rows

    def take(self, items: Array | slice) -> "Extent":
        return Extent(*(field[items] for field in self))

    def spanned(self, k: int) -> Array:
        """Which of the first `k` eigenvectors the rows hold up."""
        return np.arange(k) < np.minimum(self.rank, self.capacity.round())[:, None]


def falling(values: Array, weights: Array, counts: Array) -> Array:
    """Make the first `counts` of each item's `values` monotone in place, by isotonic regression."""
    non_increasing(values, weights, counts)
    return values


def raised(
    values: Array, shown: Array, ceiling: Array, strength: Array, directions: Array
) -> Array:
    """Raise the values under the `ceiling` to those `shown`. The ones above theirs pay for it."""
    shown = shown * (np.vecdot(values, directions) / (np.vecdot(shown, directions) + TINY))[:, None]
    rise = strength[:, None] * np.maximum(np.minimum(shown, ceiling) - values, 0)
    surplus = np.maximum(values - shown, 0)
    paid = np.vecdot(rise, directions) / (np.vecdot(surplus, directions) + TINY)
    return values + rise - surplus * paid[:, None]


def _last_apart(sums: Array, used: Array, extent: Extent) -> tuple[Array, Array]:
    """The place of the last sum that is kept apart, and whether the null space shares it.

    With no row to spare, each takes a direction with it, and shows the whole null space in its
    last sum. Wide rows that determine each other do so earlier, in a sum far above those before.
    """
    is_shared = used >= extent.capacity.round() - 1
    last = used - np.where(is_shared & (used > LEADING + 1), POOLED, 1)
    is_wide = (extent.p >= extent.capacity) & (used > LEADING + 1)
    if is_wide.any():
        late = np.arange(sums.shape[1]) >= np.maximum(used // 2, LEADING + 1)[:, None]
        peak = (sums * late).argmax(-1)
        recent = np.take_along_axis(sums, peak[:, None] - np.arange(LEADING), 1)
        stands_out = is_wide & (recent[:, 0] > OUTSTANDING * recent[:, 1:].mean(-1))
        last = np.where(stands_out, np.minimum(peak, last), last)
        is_shared |= stands_out
    return last, is_shared


def _left_out(totals: Array, means: Array, sizes: Array, extent: Extent) -> Array:
    """From groups of rows, with their `sizes` and their `means` of the squared projections.

    The `totals` of those, which fall, are the poles of the secular equation.
    """
    items, k = totals.shape
    spanned = extent.spanned(k + 1)
    used = spanned.sum(-1)
    residues = np.zeros(means.shape)
    run_pairwise(
        lambda part: held_out_residues(totals, used, means, part.start, part.stop, residues),
        k,
        cost=3 * means.shape[1],
    )
    sums = np.zeros(spanned.shape)
    sums[:, :k] = (sizes[:, None] @ residues)[:, 0]
    places = np.arange(k + 1)
    last, is_shared = _last_apart(sums, used, extent)
    each = np.arange(items)
    sums[each, last] = np.vecdot(sums, places >= last[:, None])
    directions = 1.0 * (places <= last[:, None])
    sums *= directions
    directions[each, last] += is_shared * (extent.p - 1 - last)
    total = directions.sum(-1)
    # The i-th value from the end rests on about i degrees of freedom, beyond any spare ones.
    dof = np.maximum(
        (np.minimum(np.abs(extent.dof - total), extent.dof) + used)[:, None] - places, 1
    )
    values = falling(sums / (directions + TINY) * (1 + MARGIN / (dof + 2)), directions, last + 1)
    values *= (sums.sum(-1) / np.vecdot(values, directions))[:, None]
    if extent.dof.min() < FEW:
        flat = np.ones(values.shape)
        values = raised(values, flat, MOST_LIFT * values, extent.dof < FEW, directions)
    return np.where(directions, values, (values[each, last] * is_shared)[:, None])


def of_average_row(totals: Array, extent: Extent) -> Array:
    """Take all the rows to be alike, with the falling `totals` along the eigenvectors."""
    extent = extent._replace(capacity=np.maximum(np.minimum(extent.capacity, extent.dof), 1))
    rows = np.maximum(extent.capacity, extent.spanned(totals.shape[1]).sum(-1))[:, None]
    return _left_out(totals, (totals / rows)[:, None], rows, extent)


def leverages(squares: Array, totals: Array, spanned: Array) -> Array:
    """Of the rows, under a ridge of the median eigenvalue. h/(1 − h) is a held-out distance."""
    inverse = spanned / (totals + median(totals, spanned)[:, None] + TINY)
    return (squares @ inverse[..., None])[..., 0]


def of_rows(
    squares: Array, totals: Array, shares: Array, huber: Huber, extent: Extent
) -> tuple[Array, Array, Array]:
    """Leave out each row, given its `squares` along the eigenvectors, whose `totals` fall.

    A row y with the share s of a degree of freedom stands for s copies of y/√s. That allows for the
    part of it that centring has given to the others. Also return the part of the `totals` that was
    shrunk, and each row's distance over a typical row's.
    """
    over_shares = (shares > 1e-9) / (shares + TINY)  # A smaller one holds only rounding error.
    leverage = leverages(squares, totals, extent.spanned(totals.shape[1])) * over_shares
    distances = leverage / np.maximum(1 - leverage, 1e-12)
    # A row that is outlying only beneath the large directions has had no Huber weight yet.
    ratios = huber.ratios(distances)
    weights = huber.weights(ratios) * (over_shares > 0)
    logs = np.log1p(distances / SLIGHT)
    largest = logs.max(-1, keepdims=True)
    groups = (largest - logs) / np.maximum(np.log(STEP), largest / (GROUPS - 1))
    sums, sizes = binned_sums(squares, shares, weights, groups, GROUPS)
    means = sums / (sizes[..., None] + TINY)
    return _left_out(totals, means, sizes, extent), sums.sum(1), ratios
