"""Allow for a recording that drifts, by how much its stretches differ and within a bound."""

import numpy as np

from shrinkage._held_out.layout import Layout
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import power

# The folds of rows that are not known to be autocorrelated must differ this many times as much as
# chance makes them, which one set of independent rows in a hundred does.
CHANCE = 3.5  # test_rates_hold_in_clutter, test_a_few_slow_columns_raise_the_threshold
# Drift that is slower than the recording is long has not shown in it. With a share s of T's
# variance between the folds, that variance grows by this times s².
UNSEEN_VARIANCE = 10  # test_thresholds_rise_on_a_short_recording
# The log distance grows by this times its variance between the folds, over the effective rows.
# The distance itself grows by at most MOST_GROWTH, so that a gross fault is always found.
UNSEEN_DISTANCE = 200  # test_thresholds_rise_on_a_short_recording
MOST_GROWTH = 4  # test_a_change_of_level_does_not_blind_the_anomaly_detector


def share_between_folds(values: Array, weights: Array, layout: Layout) -> Array:
    """The share of the mean square of (..., k, rows) that lies in the folds' means.

    It is zero if chance explains it. The `weights` add up to 1.
    """
    folds = np.moveaxis(layout.test, 0, -1) * 1.0
    between = power((weights * values) @ folds) / (weights @ folds + TINY)
    share = between.sum(-1) / (np.vecdot(weights, power(values)) + TINY)
    by_chance = len(layout.test) * np.vecdot(weights, weights)
    return share * (layout.evidence.serial | (share > CHANCE * by_chance))


def variance_growth(share: Array) -> Array:
    """How much more a filter's output will vary, from its `share_between_folds`."""
    return 1 + UNSEEN_VARIANCE * share**2


def distance_growth(distances: Array, weights: Array, layout: Layout) -> Array:
    """How much farther new rows will lie than the held-out ones, (..., 1, rows)."""
    logs = np.log(distances + TINY)
    logs -= np.vecdot(weights, logs)[..., None]
    between = share_between_folds(logs, weights, layout) * np.vecdot(weights, logs**2)
    rise = UNSEEN_DISTANCE * between / layout.evidence.effective
    return np.exp(np.minimum(rise, np.log(MOST_GROWTH)))
