"""Fit the distributions of the statistics to the scores of held-out rows."""

from functools import lru_cache

import numpy as np
import scipy  # It loads scipy.special, which is slow, on first use.

from shrinkage._held_out.distances import HUGE, ChiSquare, Distances, fit_distances
from shrinkage._held_out.distributions import MASSES, RATES, Ace, Linear, Student, Wider
from shrinkage._held_out.drift import share_between_folds, variance_growth
from shrinkage._held_out.folds import sums_by
from shrinkage._held_out.measurement import HeldOut, counted
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import power
from shrinkage._support.inputs import EPS

# Where T holds under this share of what one direction of a row should, the signature lies where the
# noise hardly varies, and the direction of a row is not uniform.
LEAST_REACH = 0.1  # test_rates_hold_for_a_signature_that_the_noise_hardly_reaches

LOG_INFLATIONS = np.arange(-70, 35, 0.2)
GAUSSIAN = 1e12  # degrees of freedom at which Student's t is normal to ten digits

Distribution = Student | Linear | Wider | Ace | Distances | ChiSquare


def _effective_size(values: Array, weights: Array, first: Array) -> Array:
    """How many independent rows would give the mean of `values` as well; `weights` add up to 1.

    It is Kish's (1965) effective size, over the design effect of the clusters of replicates.
    """
    errors = weights * (values - np.vecdot(weights, values)[..., None])
    together = sums_by(first, errors)
    design_effect = np.vecdot(together, together) / (np.vecdot(errors, errors) + TINY)
    n = 1 / np.vecdot(weights, weights)
    # test_many_replicates_of_few_specimens_count_as_few_rows
    return np.clip(n / (design_effect + 1 / HUGE), 2, n)


def distance_distribution(held: HeldOut, weights: Array, growth: Array | float = 1.0) -> Distances:
    """From the rows with these `weights`, if new rows lie farther by the factor `growth`."""
    growth = np.minimum(growth, held.headroom) * held.distance_growth
    distances = np.where(weights > 0, held.distances, 0) * growth
    weights = weights * held.trust
    weights /= weights.sum(-1, keepdims=True)
    n = _effective_size(np.sqrt(distances), weights, held.layout.evidence.first)
    order = np.argsort(-distances)
    descending, weights = (np.take_along_axis(a, order, -1) for a in (distances, weights))
    return fit_distances(descending, weights, n)


def _known_tangent(along: int, across: int, shape: tuple[int, ...]) -> Student:
    """The tangent's distribution under the true covariance.

    A row has so many real dimensions `along` T, and `across` it. The tangent is a normal variable
    over the root of an independent χ² (Kraut and Scharf, 1999).
    """
    return Student(np.full(shape, across**-0.5), np.full(shape, across / along), along == 1)


@lru_cache
def _mean_logs(along: int, across: int) -> Array:
    """The log of the mean of log(1 + tangent²), at each of the LOG_INFLATIONS of its variance."""
    squares = scipy.special.fdtri(along, across, 1 - RATES) * (along / across)
    return np.log(np.log1p(np.exp(LOG_INFLATIONS)[:, None] * squares) @ MASSES)


def _measured_tangent(mean: Array, n: Array, along: int, across: int, folds: int) -> Student:
    """From the `mean` of −log(1 − |T|²/d) over `n` rows."""
    known = _known_tangent(along, across, mean.shape)
    # The log of the variance, over that under the true covariance.
    logs = np.interp(np.log(mean + TINY), _mean_logs(along, across), LOG_INFLATIONS)
    # A fold lacks a share of the rows, and errs more for that; test_rates_hold_in_clutter
    logs = np.minimum(logs, logs * (1 - 0.5 / folds))
    return Student(known.spread * np.exp(logs / 2), 1 / (1 / known.dof + 1 / n), known.signed)


def calibrated(
    kind: str, held: HeldOut, weights: Array, p: int, parts: int, along: int, several: bool
) -> tuple[Distribution, Array]:
    """The distribution of "linear" or "ace", and the spread of T as (..., k).

    A value has so many real `parts`, and T has the real dimensions `along`.
    """
    distances = distance_distribution(held, weights)
    layout = held.layout
    folds = len(layout.test)
    signed = along == 1
    across = parts * p - along
    lengths = parts * np.where(weights > 0, held.distances, 0)[..., None, :]  # in units of |T|²
    weights = (weights * held.trust)[..., None, :]
    values, weights = counted(held.outputs.real if signed else held.outputs, weights)
    squares = power(values)
    variance = np.vecdot(weights, squares) + 1 / HUGE
    shares = np.minimum(squares / (lengths + TINY), 1 - EPS)
    logs = -np.log1p(-shares)  # nearly a gamma variable
    n = _effective_size(logs, weights, layout.evidence.first[..., None, :])
    # What lies between the folds rests on as few values as there are folds.
    between = share_between_folds(values, weights, layout)
    dof = 1 / np.maximum(between / folds, 1 / np.minimum(n, layout.evidence.effective))
    spread = np.sqrt(variance * held.output_growth * variance_growth(between) / along)
    each = (..., slice(None) if several else 0)  # One signature needs no axis.
    of_one_length = Student(spread[each], dof[each], signed)
    if not across:  # One feature has no direction.
        return of_one_length, spread

    mean = np.vecdot(weights, logs)
    growth = held.output_growth / held.distance_growth
    rows = dof if kind == "ace" else n
    tangent = _measured_tangent(mean[each], rows[each], along, across, folds)
    if kind == "ace":
        tangent = tangent._replace(spread=tangent.spread * np.sqrt(growth[each]))
        return Ace(tangent, distances, parts, several), spread
    # |T|² is a row's squared length times its share. If the two are independent, their means
    # multiply to the variance of T. Long rows may lean toward the signature or away from it.
    gain = growth * variance / (np.vecdot(weights, lengths) * np.vecdot(weights, shares) + 1 / HUGE)
    is_doubtful = (between > 0) | (mean * parts * p < LEAST_REACH * along)
    linear = Linear(tangent, distances, parts, several, gain[each])
    return Wider(linear, of_one_length, is_doubtful[each]) if is_doubtful.any() else linear, spread


def nominal(
    kind: str, shape: tuple[int, ...], p: int, parts: int, along: int, several: bool
) -> Distribution:
    """The distribution for Gaussian rows whose covariance is the estimate; `shape` is (..., k)."""
    batch = shape[:-1]
    shape = shape if several else batch
    distances = ChiSquare(np.full(batch, p), parts)
    if kind == "linear":
        return Student(np.ones(shape), np.full(shape, GAUSSIAN), along == 1)
    if kind == "ace":
        return Ace(_known_tangent(along, parts * p - along, shape), distances, parts, several)
    return distances
