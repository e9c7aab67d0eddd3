"""Find replicates: rows that are far more alike than chance, once whitened with a ridge."""

import numpy as np

from shrinkage._default.quantiles import exceeded_by
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import STRIP_VALUES, Scatter, ridge_inverse
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights

# Comparing all the rows takes time as their square, so the search stops at this many a column.
PLENTIFUL = 100  # test_the_search_for_replicates_skips_plentiful_rows
MOST_ROWS = 20_000
MOST_COLUMNS = 128  # of tall data; more would not sharpen a cosine
# Eight rows are compared with all the others first. Golden steps match no period of the data.
PROBES = (np.arange(8) + 0.5) * 0.6180339887 % 1
CHANCE = 1e-3  # that an independent row is linked to any other; test_ordinary_rows_are_independent
LEAST_COSINE = 0.5  # Less alike, rows give little away; test_faintly_alike_rows_are_not_replicates
# Below this, a series fades in one step, and its neighbours would pass for replicates.
LEAST_IN_SERIES = 0.62  # test_adjoining_replicates_are_not_autocorrelation
# Where chance reaches this, the rows lie in so few dimensions that like ones are states.
MOST_COSINE = 0.95  # test_few_states_are_not_replicates
# A series fades through all degrees of likeness. Replicates have at most this many half-alike rows
# for each alike one.
FADING = 0.2  # test_adjoining_replicates_are_not_autocorrelation
# With fewer rows a column than this, rows that are merely alike give much away too.
FEW = 6  # test_classes_of_like_rows_are_not_replicates
# The differences of replicates have no autocorrelation. With this much, the rows are a series.
SMOOTH = 0.15  # test_a_smooth_series_has_no_replicates
# A cluster this many times the mean one, or among so few, is a state that new rows will visit too.
STATE = 7.0  # test_a_stuck_sensor_is_no_cluster_of_replicates
FEWEST_CLUSTERS = 10  # test_few_states_are_not_replicates


def _cosine_factors(scatter: Scatter, used: Array, rows: Array) -> tuple[Array, Array, Array]:
    """The cosines of the whitened rows are the real part of left′·right, times both rows' units.

    The columns are standardised, and the ridge is the mean eigenvalue.
    """
    step = 1 + (used.shape[1] - 1) // MOST_COLUMNS
    if step > 1 and not scatter.wide:
        scatter = scatter.every(step)
        used = used[:, ::step]
    lengths = np.where(used, scatter.lengths, np.inf)
    products = scatter.standardised if used.all() else scatter.scaled(lengths)
    inverse = ridge_inverse(products, np.maximum(used.sum(-1) / rows, 1))
    if scatter.wide:
        left = (products @ inverse).conj()
        right = np.eye(products.shape[1]) + 0 * inverse
    else:
        right = scatter.columns
        left = inverse / lengths[:, None] / lengths[..., None] @ right
    squares = np.einsum("ijk,ijk->ik", left.conj(), right).real
    return left, right, 1 / np.sqrt(np.abs(squares) + TINY)


def _beyond_chance(dimensions: Array, rows: Array) -> Array:
    """In q dimensions a cosine exceeds c about (1 − c²)^((q − 1)/2) often."""
    square = 1 - (CHANCE / rows) ** (2 / np.maximum(dimensions - 1, 0.5))
    return np.maximum(np.sqrt(square), LEAST_COSINE)


def _thresholds(
    cosines: Array, dimensions: Array, rows: Array, strength: Array, are_few: Array
) -> Array:
    """The cosine that links two rows, from the sizes of the probes'; infinite if none is to be."""
    # A squared cosine has the mean 1/q, and 0.455 times that as its median.
    squares = (cosines**2).reshape(len(cosines), -1)
    middle = exceeded_by(0.5, squares, len(PROBES) * (rows - 1))
    threshold = _beyond_chance(np.minimum(0.455 / (middle + TINY), dimensions), rows)[:, None]
    threshold = np.maximum(threshold, LEAST_IN_SERIES * strength[:, None])
    nearest = cosines.max(-1)
    likeness = (cosines / np.maximum(nearest, threshold)[..., None]) ** 2
    close = np.maximum(2 * likeness - 1, 0).sum((1, 2))
    halfway = np.maximum(1 - 4 * np.abs(likeness - 0.5), 0).sum((1, 2))
    are_found = ((nearest > threshold).sum(-1) > 1) & (
        (halfway < FADING * close) | are_few & ((nearest > threshold).sum(-1) > 4)
    )
    return np.where(are_found, threshold[:, 0], np.inf)


def _clusters(left: Array, right: Array, threshold: float, mirrors: bool, rows: int) -> Array:
    """The first replicate of each of one item's `rows`, whose cosines are left′·right."""
    first = places = np.arange(rows)
    step = STRIP_VALUES // rows + 1
    earliest = []
    for start in range(0, rows, step):
        cosines = (left[:, :rows][:, start : start + step].conj().T @ right[:, :rows]).real
        np.fill_diagonal(cosines[:, start:], 2)
        earliest.append(((np.abs(cosines) if mirrors else cosines) > threshold).argmax(-1))
    first = np.concatenate(earliest)
    for _ in range(rows.bit_length()):  # Each round follows the links twice as far.
        first = first[first]
    clusters = np.count_nonzero(first == places)
    if clusters < FEWEST_CLUSTERS:
        return places
    return np.where(np.bincount(first)[first] > STATE * max(rows / clusters, 2), places, first)


def first_replicates(
    scatter: Scatter,
    weights: Weights,
    ties: Array,
    used: Array,
    lags: Array,
    strength: Array,
    options: Options,
) -> Array:
    """For each row, (items, rows), the first one that it repeats; itself if there is none."""
    items, _, length = scatter.columns.shape
    first = np.arange(length) + np.zeros((items, 1), int)
    p = used.sum(-1)
    rows = weights.rows + 0 * p
    equal_by_chance = rows * (np.minimum(2 * ties, 1) * ties).prod(-1)  # as discrete rows are
    one, two = np.vecdot(used[:, None], lags[:, :2]).real.T / p
    is_smooth = 2 * one - 1 - two > 2 * SMOOTH * (1 - one)
    sought = (equal_by_chance < 0.01) & ~is_smooth & (rows > FEWEST_CLUSTERS)
    sought &= rows <= np.minimum(PLENTIFUL * p, MOST_ROWS)
    if not sought.any():
        return first

    left, right, units = _cosine_factors(scatter, used, rows)
    each = np.arange(items)[:, None]
    probes = (rows[:, None] * PROBES).astype(int)
    cosines = ((left[each, :, probes].conj() * units[each, probes, None]) @ right).real
    cosines *= units[:, None]
    cosines[each, np.arange(len(PROBES)), probes] = 0
    mirrors = not options.pool  # Opposite rows are alike too, but short epochs mirror their own.
    cosines = np.abs(cosines) if mirrors else np.maximum(cosines, 0)
    dimensions = scatter.parts * p
    sought &= (cosines.max(-1) > _beyond_chance(dimensions, rows)[:, None]).sum(-1) > 1
    if not sought.any():
        return first
    are_few = (rows < FEW * p) & (strength == 0) & (options.rows == "auto")
    thresholds = _thresholds(cosines, dimensions, rows, strength, are_few)
    for item in np.flatnonzero(sought & (thresholds < MOST_COSINE)):
        sides = left[item] * units[item], right[item] * units[item]
        first[item, : rows[item]] = _clusters(*sides, thresholds[item], mirrors, int(rows[item]))
    return first
