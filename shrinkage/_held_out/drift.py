"""Allow for a recording that drifts, by how much its stretches differ and within a bound."""

import numpy as np

from shrinkage._held_out.distances import HUGE, LOG_HUGE
from shrinkage._held_out.layout import Layout
from shrinkage._held_out.measurement import HeldOut, counted
from shrinkage._held_out.refits import Training
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import power

# The folds of rows that are not known to be autocorrelated must differ this many times as much as
# chance makes them, which one set of independent rows in a hundred does.
CHANCE = 3.5  # test_rates_hold_in_clutter, test_a_few_slow_columns_raise_the_threshold
# Drift that is slower than the recording is long has not shown in it. With a share s of T's
# variance between the folds, that variance grows by this times s².
UNSEEN_VARIANCE = 10  # test_thresholds_rise_on_a_short_recording
# Likewise the log distance grows by this times s² times its variance, over the effective rows.
UNSEEN_DISTANCE = 400  # test_thresholds_rise_on_a_short_recording
# A column has not settled if the recording lasts under this many of its correlation times. That is
# so for nine random walks in ten, whose spread says nothing of how far they will go.
SETTLING = 10  # test_slow_sensors_among_fast_ones_raise_the_anomaly_threshold
# k such columns add this times √k to a distance. The folds show their mean, but not their spread.
UNSEEN_WALK = 35  # test_slow_sensors_among_fast_ones_raise_the_anomaly_threshold
# A distance grows by at most this factor, so that a gross fault is always found.
MOST_GROWTH = 4  # test_a_change_of_level_does_not_blind_the_anomaly_detector


def share_between_folds(values: Array, weights: Array, layout: Layout) -> Array:
    """The share of the mean square of (..., k, rows) that lies in the folds' means.

    It is zero if chance explains it. The `weights` add up to 1.
    """
    folds = np.moveaxis(layout.test, 0, -1)
    between = power((weights * values) @ folds) / (weights @ folds + TINY)
    share = between.sum(-1) / (np.vecdot(weights, power(values)) + TINY)
    by_chance = len(layout.test) * np.vecdot(weights, weights)
    return share * (layout.evidence.serial | (share > CHANCE * by_chance))


def variance_growth(share: Array) -> Array:
    """How much more a filter's output will vary, from its `share_between_folds`."""
    return 1 + UNSEEN_VARIANCE * share**2


def _growth_between_folds(held: HeldOut) -> Array:
    layout = held.layout
    # Rows that were taken for anomalies count here, since they may start a drift.
    weights = layout.evidence.counted * held.trust
    distances, weights = counted(held.distances[..., None, :], weights[..., None, :])
    logs = np.log(distances + TINY)
    logs -= np.vecdot(weights, logs)[..., None]
    share = share_between_folds(logs, weights, layout)
    variance = np.vecdot(weights, logs**2)
    rise = UNSEEN_DISTANCE * share**2 * variance / layout.evidence.effective
    return np.exp(np.minimum(rise, LOG_HUGE))


def _unsettled_columns(training: Training, layout: Layout) -> Array:
    """How many, as (..., 1). Their autocorrelation r is that of Durbin and Watson (1950)."""
    X = training.given.data[..., training.order, :]
    seen = np.isfinite(X) & (layout.evidence.counted[..., training.order, None] > 0)
    X = np.where(seen, X, np.float64(0))  # in double precision
    adjoin = seen[..., 1:, :] & seen[..., :-1, :]
    pairs = adjoin.sum(-2)
    steps = power(np.diff(X, axis=-2)).sum(-2, where=adjoin)
    with np.errstate(all="ignore"):
        r = 1 - steps / (2 * pairs * X.var(-2, where=seen))
    # The correlation time is 1/(1 − r), and r must stand three standard errors above zero.
    is_unsettled = (steps > 0) & (pairs * (1 - r) < SETTLING) & (r * np.sqrt(pairs) > 3)
    return is_unsettled.sum(-1, keepdims=True) * layout.in_time


def distance_growth(training: Training, held: HeldOut) -> Array:
    """How much farther new rows will lie than each held-out one, as (..., rows).

    A few slow columns hardly make the folds differ, so they are also sought one by one.
    """
    unseen = UNSEEN_WALK * np.sqrt(_unsettled_columns(training, held.layout))
    of_columns = 1 + unseen / (np.nan_to_num(held.distances) + 1 / HUGE)
    return np.minimum(np.maximum(_growth_between_folds(held), of_columns), MOST_GROWTH)
