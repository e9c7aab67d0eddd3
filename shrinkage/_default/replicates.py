"""Find replicates: rows that are far more alike than chance, once whitened with a ridge."""

from typing import NamedTuple

import numpy as np

from shrinkage._default.numerics import MEDIAN_SQUARE, exceeded_by
from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.linalg.columns import scaled_matrices
from shrinkage._linalg.scatter import STRIP_VALUES, Scatter, ridge_inverse, row_products
from shrinkage._linalg.selection import selection, some_of
from shrinkage._support.options import Options

# Comparing all the rows takes time as their square, so the search stops at this many a column.
PLENTIFUL = 100  # test_the_search_for_replicates_skips_plentiful_rows
MOST_ROWS = 20_000
# Tall data are searched in at most this many columns, since more would not sharpen a cosine.
MOST_COLUMNS = 128  # test_tall_data_are_searched_in_some_of_their_columns
# Eight rows are compared with all the others first. Golden steps match no period of the data.
PROBES = np.arange(0.5, 8) * 0.6180339887 % 1
CHANCE = 1e-3  # that an independent row is linked to any other; test_ordinary_rows_are_independent
LEAST_COSINE = 0.5  # Less alike, rows give little away; test_faintly_alike_rows_are_not_replicates
# Below this, a series fades in one step, and its neighbours would pass for replicates.
LEAST_IN_SERIES = 0.62  # test_adjoining_replicates_are_not_autocorrelation
# Where chance reaches this, the rows lie in so few dimensions that like ones are states, unless
# the rows are too few to have shown more.
MOST_COSINE = 0.95  # test_few_states_are_not_replicates
# A series fades through all degrees of likeness. Replicates have at most this many half-alike rows
# for each alike one.
FADING = 0.2  # test_adjoining_replicates_are_not_autocorrelation
# With fewer rows a column than this, rows that are merely alike give much away too.
FEW = 6  # test_classes_of_like_rows_are_not_replicates
# The differences of replicates have no autocorrelation. With this much, the rows are a series,
# and the search would only take time.
SMOOTH = 0.15  # test_a_smooth_series_is_not_searched
# A cluster this many times the mean one is a state that new rows will visit too.
STATE = 7.0  # test_a_state_that_recurs_among_few_rows_is_no_cluster_of_replicates
# So are all of fewer clusters, unless the cosines within them fall short of 1 by less than LOOSE.
FEWEST_CLUSTERS = 10  # test_few_states_are_not_replicates
LOOSE = 0.2  # test_a_few_specimens_in_replicate


class Rows(NamedTuple):
    """Of the items that are searched."""

    number: Array
    least: Array  # the least cosine that may link two rows
    are_few: Array  # whether likeness of any degree counts


def _whitened(scatter: Scatter, used: Array, count: Array) -> tuple[Array, Array]:
    """Two factors: the real part of left′·right holds the inner products of the whitened rows.

    The columns are standardised, and the ridge is the mean eigenvalue.
    """
    step = 1 if scatter.wide else 1 + (used.shape[1] - 1) // MOST_COLUMNS
    scatter = scatter.every(step)
    used = used[:, ::step]
    lengths = np.where(used, scatter.lengths, np.inf)
    products = scatter.standardised if used.all() else scatter.scaled(lengths)
    inverse = ridge_inverse(products, np.maximum(used.sum(-1) / count, 1))
    if scatter.wide:
        return inverse.conj(), products.conj()
    return scaled_matrices(inverse, 1 / lengths) @ scatter.columns, scatter.columns


def _beyond_chance(dimensions: Array, rows: Rows) -> Array:
    """In q dimensions a cosine exceeds c about (1 − c²)^((q − 1)/2) often."""
    square = 1 - (CHANCE / rows.number) ** (2 / np.maximum(dimensions - 1, 0.5))
    return np.maximum(np.sqrt(square), rows.least)[:, None]


def _threshold(cosines: Array, dimensions: Array, rows: Rows) -> tuple[Array, Array]:
    """The cosine that links two rows, and whether the probes' `cosines` show any replicates."""
    # In q dimensions a squared cosine has the mean 1/q.
    middle = exceeded_by(0.5, cosines.reshape(len(cosines), -1), len(PROBES) * (rows.number - 1))
    shown = MEDIAN_SQUARE / (middle[:, 0] ** 2 + TINY)
    threshold = _beyond_chance(np.minimum(shown, dimensions), rows)
    nearest = cosines.max(-1)
    hits = (nearest > threshold).sum(-1)
    hits *= (threshold[:, 0] < MOST_COSINE) | (dimensions > FEW * rows.number)
    likeness = 2 * (cosines / np.maximum(nearest, threshold)[..., None]) ** 2 - 1
    close = np.maximum(likeness, 0).sum((1, 2))
    halfway = np.maximum(1 - 2 * np.abs(likeness), 0).sum((1, 2))
    are_distinct = (hits > 1) & (halfway < FADING * close)
    are_common = rows.are_few & (2 * hits > len(PROBES))
    return threshold, are_distinct | are_common


def _clusters(left: Array, right: Array, threshold: Array, size: np.ufunc) -> Array:
    """The first replicate of each of one item's rows, whose cosines are left′·right."""
    count = left.shape[1]
    places = np.arange(count)
    earliest = []
    for run in np.array_split(places, 1 + count * count // STRIP_VALUES):
        are_linked = size((left[:, run].conj().T @ right).real) > threshold
        earliest.append((are_linked | (run[:, None] == places)).argmax(-1))
    first = np.concatenate(earliest)
    for _ in range(count.bit_length()):  # Each round follows the links twice as far.
        first = first[first]
    sizes = np.bincount(first)
    clusters = np.count_nonzero(sizes)
    mean_size = count / clusters
    # Seasons and classes are few, recur often, and differ each time. Scans of a specimen hardly do.
    unlikeness = 1 - np.vecdot(left.T[first], right.T).real.mean()
    are_loose = unlikeness * max(mean_size, clusters) > LOOSE * clusters
    # Visits at random give sizes whose variance is their mean, and a design gives equal ones.
    are_uneven = sizes @ sizes > count * (mean_size + 0.5)
    recur_often = clusters < mean_size
    are_few = recur_often or clusters < FEWEST_CLUSTERS
    if (are_loose and are_few) or (are_uneven and recur_often):
        return places
    return np.where(sizes[first] > STATE * mean_size, places, first)


def _search(scatter: Scatter, used: Array, rows: Rows, first: Array, size: np.ufunc) -> Array:
    """Fill in `first`. `size` is what is taken of a cosine."""
    left, right = _whitened(scatter, used, rows.number)
    units = 1 / np.sqrt(np.abs(row_products(left, right)) + TINY)
    probes = np.outer(rows.number, PROBES).astype(int)
    each, turns = np.indices(probes.shape)
    cosines = ((left[each, :, probes].conj() * units[each, probes, None]) @ right).real
    cosines = size(cosines * units[:, None])
    cosines[each, turns, probes] = 0
    dimensions = scatter.parts * used.sum(-1)
    hits = (cosines.max(-1) > _beyond_chance(dimensions, rows)).sum(-1)
    items = np.flatnonzero(hits > 1)  # One may be chance.
    if items.size:
        own = some_of(rows, items)
        thresholds, are_found = _threshold(np.maximum(cosines[items], 0), dimensions[items], own)
        for item, threshold in zip(items[are_found], thresholds[are_found], strict=True):
            count = rows.number[item]
            one, other = ((side[item] * units[item])[:, :count] for side in (left, right))
            first[item, :count] = _clusters(one, other, threshold, size)
    return first


def first_replicates(
    scatter: Scatter,
    count: Array,
    ties: Array,
    used: Array,
    lags: Array,
    strength: Array,
    options: Options,
) -> Array:
    """For each of the `count` rows of an item, the first one that it repeats, or else itself."""
    first = np.tile(np.arange(scatter.columns.shape[2]), (len(count), 1))
    p = used.sum(-1)
    equal_by_chance = count * (np.minimum(2 * ties, 1) * ties).prod(-1)  # as discrete rows are
    one, two = np.vecdot(used[:, None], lags[:, :2]).real.T / p
    is_smooth = one - (1 + two) / 2 > SMOOTH * (1 - one)
    sought = (equal_by_chance < CHANCE) & ~is_smooth
    some = selection(sought & (count <= np.minimum(PLENTIFUL * p, MOST_ROWS)))
    if some is not None:
        least = np.maximum(LEAST_COSINE, LEAST_IN_SERIES * strength)
        are_few = (count < FEW * p) & (strength == 0) & (options.rows == "auto")
        rows = some_of(Rows(count, least, are_few), some)
        # Opposite rows are alike too, but short epochs mirror their own.
        first[some] = _search(
            scatter[some],
            used[some],
            rows,
            first[some],
            np.positive if options.pool else np.absolute,
        )
    return first
