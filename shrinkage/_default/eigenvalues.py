"""Step 3: the variance that a left-out row shows along each eigenvector.

The best variance for a sample eigenvector u is u′Σu, and a row that took no part in choosing u
measures just that (Abadir, Distaso and Žikeš, 2014; Lam, 2016; Bartz, 2016). Leaving out one row is
a change of rank one, so here one decomposition serves all the rows.

Variances are (items, k + 1): one for each eigenvector, then one for all the other directions.
"""

from typing import NamedTuple

import numpy as np

from shrinkage._default.numerics import NEGLIGIBLE, falling, median, total
from shrinkage._default.rows import Survey
from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.linalg.columns import binned_sums
from shrinkage._kernels.methods.secular import held_out_residues
from shrinkage._linalg.scatter import squared_projections
from shrinkage._support.parallel import run_pairwise

# Rows whose log distances are within a STEP are averaged, which scores as one group a row does.
GROUPS = 16  # test_heavy_tailed_rows_are_left_out_in_groups_of_their_own
STEP = 0.4
SLIGHT = 0.1  # Leaving out a nearer row is linear in it, so such rows need no groups of their own.
# A variance that rests on ν degrees of freedom is raised by the factor 1 + MARGIN/(ν + 2). When p
# is near n the smallest rests on one or two, and its noise would dominate the inverse.
MARGIN = 8  # test_the_margin_guards_the_inverse
# With fewer degrees of freedom, differences are mostly noise, so values are lifted to their mean.
# They rise by at most the factor 1 + MOST_LIFT/p, since more columns leave less to chance.
FEW = 5  # test_a_handful_of_rows_is_mostly_noise
MOST_LIFT = 16  # test_a_handful_of_rows_keeps_an_exact_relation
# With no rows to spare, the least eigenvalue is all chance, so the last few sums are pooled.
POOLED = 3  # test_near_the_oracle_at_any_shape, test_a_nearly_square_table_is_not_nearly_singular
LEADING = 9  # Wide data of no higher rank may be all sources; test_equal_sources_stay_apart
OUTSTANDING = 4  # times the median sum; test_dependent_rows_keep_their_variances
# With over three times this many columns, the rows are first projected on this many directions. If
# none lies MOST_RATIO times as far as the typical one, they are all taken for the average row.
SAMPLED = 64  # test_only_homogeneous_rows_of_many_columns_are_averaged
MOST_RATIO = 2.0


class Basis(NamedTuple):
    """The eigenvectors of the scaled columns. The numbers of directions are (items, 1)."""

    values: Array  # (items, k): the variances of the Huber-weighted rows along them, falling
    vectors: Array  # (items, k, p)
    units: Array  # (items, p): what scales the columns, so that their sums of squares are variances
    rank: Array  # how many directions the sample spans
    capacity: Array  # how many so many rows could span
    p: Array  # in how many the data vary
    dof: Array  # the degrees of freedom of the rows

    @property
    def size(self) -> int:
        """How many eigenvectors there are, k."""
        return self.values.shape[1]

    @property
    def used(self) -> Array:
        """How many eigenvectors the rows hold up."""
        return np.minimum(self.rank, self.capacity.round()).astype(int)

    @property
    def spanned(self) -> Array:
        return np.arange(self.size) < self.used


def raised(values: Array, shown: Array, ceiling: Array, share: Array, directions: Array) -> Array:
    """Raise the values under the `ceiling` a `share` of the way to those `shown`.

    Each stands for so many `directions`. Those above what is shown pay, so that the trace stays.
    """
    shown = shown * total(values, directions) / (total(shown, directions) + TINY)
    rise = share * np.maximum(np.minimum(shown, ceiling) - values, 0)
    surplus = np.maximum(values - shown, 0)
    return values + rise - surplus * (total(rise, directions) / (total(surplus, directions) + TINY))


def _last_apart(sums: Array, used: Array, basis: Basis) -> tuple[Array, Array]:
    """The place of the last sum that is kept apart, and whether the null space shares it.

    With no row to spare, each takes a direction with it, and shows the whole null space in its
    last sum. Wide rows that determine each other do so earlier, in a sum far above the others.
    """
    is_shared = used + 1 >= basis.capacity.round()
    are_many = used > LEADING
    pools = is_shared & (are_many | (basis.p <= used))
    last = used - np.clip(pools * used // 2, 1, POOLED)
    is_wide = (basis.p >= basis.capacity) & are_many
    if not is_wide.any():
        return last, is_shared
    places = np.arange(sums.shape[1])
    late = sums * (places >= np.maximum(used // 2, LEADING))
    stands_out = is_wide & (late > OUTSTANDING * median(sums, places < used)).any(-1, keepdims=True)
    peak = late.argmax(-1, keepdims=True)
    return np.where(stands_out, np.minimum(peak, last), last), is_shared | stands_out


def _left_out(basis: Basis, means: Array, sizes: Array) -> Array:
    """From groups of rows, with their `sizes` and the `means` of their squared projections."""
    k = basis.size
    used = basis.used
    places = np.arange(k + 1)
    residues = np.zeros((*sizes.shape, places.size))
    run_pairwise(
        lambda part: held_out_residues(
            basis.values, used.ravel(), means, part.start, part.stop, residues
        ),
        k,
        cost=3 * sizes.shape[1],
    )
    sums = np.einsum("ij,ijk->ik", sizes, residues)
    last, is_shared = _last_apart(sums, used, basis)
    is_end = places == last
    count = np.where(is_shared, basis.p, used)
    pooled = count - last
    directions = np.where(is_end, pooled, places < last)
    values = np.where(is_end, total(sums, places >= last) / pooled, sums)
    # The i-th value from the end rests on about i degrees of freedom, beyond any spare ones.
    # Spare columns count for half, since few real rows understate what lies outside their span;
    # test_the_margin_guards_wide_spectra
    spare = np.maximum(basis.dof - count, np.minimum(count - basis.dof, basis.dof) / 2)
    values *= 1 + MARGIN / (np.abs(spare + used - places) + 2)
    falling(values, directions)
    values *= sums.sum(-1, keepdims=True) / total(values, directions)
    if basis.dof.min() < FEW:
        ceiling = values * (1 + MOST_LIFT / count)
        values = raised(values, np.ones(places.size), ceiling, basis.dof < FEW, directions)
    return np.where(directions, values, total(values, is_end) * is_shared)


def of_average_row(basis: Basis) -> tuple[Array, Array]:
    """Take all the rows to be alike. Also return the part of the eigenvalues that was shrunk."""
    basis = basis._replace(capacity=np.minimum(basis.capacity, basis.dof))
    rows = np.maximum(basis.capacity, basis.used)
    return _left_out(basis, (basis.values / rows)[:, None], rows), basis.values * basis.spanned


def distances(squares: Array, totals: Array, spanned: Array, over_shares: Array | int = 1) -> Array:
    """Of each row from the others: h/(1 − h) for its leverage h under the median as a ridge."""
    ridge = median(totals, spanned) + TINY
    inverse = spanned / (totals + ridge)
    leverages = (squares @ inverse[..., None])[..., 0] * over_shares
    # Under Huber weights the directions are not quite eigenvectors, and a sum may pass 1. No true
    # leverage exceeds that of a row which alone makes the largest variance;
    # test_short_skewed_tables_seldom_get_a_warning
    return leverages / np.maximum(1 - leverages, ridge * inverse[:, :1])


def are_homogeneous(survey: Survey, basis: Basis) -> Array | np.bool:
    """Whether the average row will do for an item, where projecting them all would be slow."""
    step = basis.size // SAMPLED
    if step < 3 or survey.scatter.wide:
        return np.False_
    squares = squared_projections(survey.scatter.columns, basis.vectors[:, ::step], basis.units)
    found = distances(squares, basis.values[:, ::step], basis.spanned[:, ::step])
    return survey.huber.ratios(found).max(-1) < MOST_RATIO


def of_rows(survey: Survey, basis: Basis) -> tuple[Array, Array, Array]:
    """As `of_average_row`, by leaving out each row. Also return its distance over a typical one.

    A row y with the share s of a degree of freedom stands for s copies of y/√s. That allows for the
    part of it that centring has given to the others.
    """
    squares = squared_projections(survey.scatter.columns, basis.vectors, basis.units)
    counts = survey.shares > NEGLIGIBLE
    spanned = basis.spanned
    found = distances(squares, basis.values, spanned, counts / (survey.shares + TINY))
    # A row that is outlying only beneath the large directions has had no Huber weight yet.
    ratios = survey.huber.ratios(found)
    weights = survey.huber.weights(ratios) * counts
    groups = np.log1p(found / SLIGHT) / STEP
    means, sizes, totals = binned_sums(squares, survey.shares, weights, groups, GROUPS)
    return _left_out(basis, means, sizes), totals * spanned, ratios
