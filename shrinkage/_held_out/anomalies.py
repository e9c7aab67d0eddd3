"""Keep anomalies among the training rows out of a detector's idea of noise."""

import numpy as np

from shrinkage._held_out.measurement import HeldOut, Scoring, measure
from shrinkage._held_out.refits import Training
from shrinkage._kernels.jit import TINY, Array

# The share of the rows that may be taken for anomalies, by the option `outliers`. Artefacts that
# recur look the same, so this bounds what a wrong judgement adds to the false-alarm rate.
MOST_ANOMALIES = {"drop": 0.1, "keep": 0.0}
MOST_BY_DEFAULT = 0.03  # test_anomalies_in_training_leave_the_power
LEVEL = 0.02  # the chance of finding anomalies in a Pareto tail; test_rates_hold_in_clutter
GAUSSIAN_HILL = 0.6  # over √p, it is Hill's estimate on the top tenth of a χ² distribution
# Artefacts leave gaps in the tails of real data. So a gap counts only beyond this many times the
# excess of Hill's estimate over the Gaussian one. Without that, 1% on stocks and pixels becomes 3%.
ALLOWANCE = 3.0  # test_the_uneven_tail_of_real_pixels_is_not_taken_for_anomalies


def _noise_weights(held: HeldOut, dimensions: int, share: float) -> Array:
    """The rows' weights, with zeros for those beyond a gap that the tail below it cannot explain.

    In a Pareto tail the spacings j·log(dⱼ/dⱼ₊₁) of the descending distances are independent and
    exponential, so each is tested against the mean of those below it, which is the trimmed Hill
    estimator (Bhattacharya, Kallitsis and Stoev, 2019).
    """
    weights = held.layout.evidence.counted
    distances = np.where(weights > 0, held.distances, 0)
    n = np.count_nonzero(weights, -1, keepdims=True)
    most = np.ceil(share * n)
    end = np.minimum(most + 2 * np.sqrt(n), n / 2).astype(int)
    rank = np.arange(1, end.max() + 1)
    gaussian = GAUSSIAN_HILL / np.sqrt(dimensions)
    descending = np.maximum(-np.sort(-distances)[..., : len(rank) + 1], TINY)
    spacings = -np.diff(np.log(descending)) * rank * (rank <= end)
    count = np.maximum(end - rank, 1)
    hill = (spacings[..., ::-1].cumsum(-1)[..., ::-1] - spacings) / count
    hill = hill.clip(gaussian, 1)  # Noise with a heavier tail would have no covariance.
    surplus = np.maximum(spacings - ALLOWANCE * rank * (hill - gaussian), 0)
    # The chance that an exponential variable is so large, if its mean rests on `count` values.
    chance = (1 + surplus / (count * hill)) ** -count
    beyond = np.where((rank <= most) & (chance * most < LEVEL), descending[..., :-1], np.inf)
    return weights * (distances < beyond.min(-1, keepdims=True))


def measure_noise(
    training: Training, signatures: Array, scoring: Scoring
) -> tuple[Training, HeldOut, Array]:
    """As `measure`, with each row's weight as noise.

    Anomalies that outweigh all the other rows have distorted the estimate too. It is then made
    again without them, unless the option `outliers` has dealt with them or keeps them.
    """
    covariance = training.covariance
    outliers = covariance._options.outliers
    share = MOST_ANOMALIES.get(outliers, MOST_BY_DEFAULT)
    dimensions = covariance._parts * covariance._p
    held = measure(training, signatures, scoring)
    noise = _noise_weights(held, dimensions, share)
    used = held.layout.training_weights.max(0)
    contributions = used * np.where((used > 0) & np.isfinite(held.distances), held.distances, 0)
    is_anomaly = noise == 0
    is_distorted = np.vecdot(contributions, is_anomaly) > np.vecdot(contributions, ~is_anomaly)
    if outliers != "auto" or not is_distorted.any():
        return training, held, noise
    left_out = is_distorted[..., None] & is_anomaly
    training = training.refitted(training.given.data, used * ~left_out)
    held = measure(training, signatures, scoring)
    return training, held, _noise_weights(held, dimensions, share)
