"""Fit the distributions of the statistics to the scores of held-out rows."""

from functools import lru_cache

import numpy as np

from shrinkage._held_out.distances import ChiSquare, Distances, fit_distances, special
from shrinkage._held_out.distributions import MASSES, RATES, Ace, Linear, Student, Wider
from shrinkage._held_out.folds import sums_by
from shrinkage._held_out.layout import Layout
from shrinkage._held_out.measurement import HeldOut
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import power
from shrinkage._support.inputs import refuse_first

# With a share s of T's variance between folds, the variance is raised by 10s² for slower drift, and
# has 4/s degrees of freedom. A nominal 1% then stays above 0.3% on stationary AR(1) rows.
UNSEEN_DRIFT, STRETCHES = 10.0, 4.0  # test_linear_thresholds_rise_on_a_short_recording
# The variance of the log distance between folds is 0.01 on stationary AR(1) rows, and 0.1 to 0.3 on
# raw EEG. The log distance of new rows is taken to grow by this many times its excess.
STATIONARY, DRIFT_OF_DISTANCES = 0.01, 14.0  # test_anomaly_thresholds_rise_with_drift
# Where T holds under this share of what one direction of a row should, the signature lies where the
# noise hardly varies, and the direction of a row is not uniform.
FAINT = 0.1  # test_rates_hold_for_a_signature_that_the_noise_hardly_reaches
LOG_INFLATIONS = np.arange(-70, 35, 0.2)
GAUSSIAN = 1e12  # degrees of freedom at which Student's t is normal to ten digits

Distribution = Student | Linear | Wider | Ace | Distances | ChiSquare


def _effective_size(values: Array, weights: Array, first: Array) -> Array:
    """How many independent rows would give the mean of `values` as well; `weights` add up to 1."""
    n = 1 / np.vecdot(weights, weights)
    errors = weights * (values - np.vecdot(weights, values)[..., None])
    together = sums_by(first, errors)
    effect = np.vecdot(together, together) / np.maximum(np.vecdot(errors, errors), TINY)
    # One large group, as of rows that are all zeros, does not make the others few.
    others = np.count_nonzero(together, -1) / 2  # test_rows_of_zeros_leave_the_thresholds_finite
    return np.minimum(np.maximum(n / np.maximum(effect, 1), np.maximum(others, 2)), n)


def counted(values: Array, weights: Array) -> tuple[Array, Array]:
    """Scores (..., rows), zero where they do not count, and their weights, which add up to 1."""
    weights = weights * np.isfinite(values)
    totals = weights.sum(-1, keepdims=True)
    refuse_first((totals == 0).any((-2, -1)), "no row that counts has a value where mu has one")
    return np.where(weights > 0, values, 0), weights / totals


def _share_between_folds(values: Array, weights: Array, layout: Layout) -> Array:
    """For autocorrelated rows, the share of the variance of (..., k, rows) in the folds' means.

    It tells how few independent stretches there were, and how much slower drift has not shown yet.
    """
    if not layout.evidence.serial.any():
        return np.zeros(values.shape[:-1])
    folds = np.moveaxis(layout.test, 0, -1) * 1.0
    drift = np.abs((weights * values) @ folds) ** 2 / np.maximum(weights @ folds, TINY)
    variance = np.maximum(np.vecdot(weights, power(values)), TINY)
    return layout.evidence.serial * drift.sum(-1) / variance


def _drift(held: HeldOut) -> Array:
    """How much farther the next rows of a drifting recording will lie than the held-out ones.

    Rows that were taken for anomalies count here, since they may be the start of a drift.
    """
    distances, weights = counted(
        held.distances[..., None, :], held.layout.evidence.counted[..., None, :]
    )
    logs = np.log(distances + 1e-3 * np.vecdot(weights, distances)[..., None] + TINY)
    logs -= np.vecdot(weights, logs)[..., None]
    between = _share_between_folds(logs, weights, held.layout) * np.vecdot(weights, logs**2)
    return np.exp(DRIFT_OF_DISTANCES * np.clip(between - STATIONARY, 0, 1))


def distance_distribution(held: HeldOut, weights: Array, drifts: bool = True) -> Distances:
    """From the rows with these `weights`. With `drifts`, allow for drift beyond the recording."""
    growth = held.distance_growth * (
        _drift(held) if drifts and held.layout.evidence.serial.any() else 1
    )
    distances = np.where(weights > 0, held.distances, 0) * growth
    weights = np.broadcast_to(weights / weights.sum(-1, keepdims=True), distances.shape)
    n = _effective_size(np.sqrt(distances), weights, held.layout.evidence.first)
    order = np.argsort(-distances)
    falling, weights = (np.take_along_axis(a, order, -1) for a in (distances, weights))
    return fit_distances(falling, weights, n)


def _known_tangent(dimensions: int, signed: bool, shape: tuple[int, ...]) -> Student:
    """The tangent's distribution under the true covariance, in so many real `dimensions`."""
    along = 1 if signed else 2
    across = np.full(shape, float(dimensions - along))
    return Student(across**-0.5, across / along, signed)


@lru_cache(maxsize=16)
def _mean_logs(along: int, across: int) -> Array:
    """The log of the mean of log(1 + tangent²), at each of the LOG_INFLATIONS of its variance."""
    squares = special().fdtri(along, across, 1 - RATES) * (along / across)
    return np.log(np.log1p(np.exp(LOG_INFLATIONS)[:, None] * squares) @ MASSES)


def _measured_tangent(mean: Array, n: Array, dimensions: int, signed: bool, folds: int) -> Student:
    """From the `mean` of −log(1 − |T|²/d) over `n` rows."""
    known, along = _known_tangent(dimensions, signed, mean.shape), 1 if signed else 2
    # The variance, over that under the true covariance.
    logs = np.interp(np.log(mean + TINY), _mean_logs(along, dimensions - along), LOG_INFLATIONS)
    inflation = np.exp(logs)
    # A fold lacks a share of the rows, and errs more for that; test_rates_hold_in_clutter
    inflation = np.minimum(inflation, inflation ** (1 - 0.5 / folds))
    return Student(known.spread * np.sqrt(inflation), 1 / (1 / known.dof + 1 / n), signed)


def _each(student: Student, several: bool) -> Student:
    spread, dof = (a if several else a[..., 0] for a in (student.spread, student.dof))
    return Student(spread, dof, student.signed)


def calibrated(
    kind: str, held: HeldOut, weights: Array, p: int, signed: bool, several: bool
) -> tuple[Distribution, Array]:
    """The distribution of this `kind` of statistic, and the spread of T as (..., k)."""
    distances, layout = distance_distribution(held, weights, kind == "anomaly"), held.layout
    if kind == "anomaly":
        return distances, np.ones(held.outputs.shape[:-1])

    parts, along = 1 + (held.outputs.dtype.kind == "c"), 1 if signed else 2
    lengths = parts * np.where(weights > 0, held.distances, 0)[..., None, :]  # in units of |T|²
    values, weights = counted(held.outputs.real if signed else held.outputs, weights[..., None, :])
    squares, between = power(values), _share_between_folds(values, weights, layout)
    shares = np.minimum(squares / (lengths + TINY), 1 - 1e-15)
    logs = -np.log1p(-shares)  # nearly a gamma variable
    n = _effective_size(logs, weights, layout.evidence.first[..., None, :])
    dof, variance = 1 / np.maximum(between / STRETCHES, 1 / n), np.vecdot(weights, squares) + 1e-200
    spread = np.sqrt(variance * held.output_growth * (1 + UNSEEN_DRIFT * between**2) / along)
    of_one_length = _each(Student(spread, dof, signed), several)
    if parts * p == along:  # One feature has no direction.
        return of_one_length, spread

    mean, growth = np.vecdot(weights, logs), held.output_growth / held.distance_growth
    tangent = _measured_tangent(
        mean, dof if kind == "ace" else n, parts * p, signed, len(layout.test)
    )
    if kind == "ace":
        tangent = tangent._replace(spread=tangent.spread * np.sqrt(growth))
        return Ace(_each(tangent, several), distances, parts, several), spread
    # Long rows may lean toward the signature or away from it, which the variance of T shows.
    gain = growth * variance / (np.vecdot(weights, lengths) * np.vecdot(weights, shares) + 1e-200)
    linear = Linear(
        _each(tangent, several), distances, parts, several, gain if several else gain[..., 0]
    )
    doubtful = layout.evidence.serial | (mean * parts * p < FAINT * along)
    doubtful = doubtful if several else doubtful[..., 0]
    return Wider(linear, of_one_length, doubtful) if doubtful.any() else linear, spread


def nominal(
    kind: str, shape: tuple[int, ...], p: int, parts: int, signed: bool, several: bool
) -> Distribution:
    """The distribution for Gaussian rows whose covariance is the estimate; `shape` is (..., k)."""
    distances = ChiSquare(np.full(shape[:-1], p), parts)
    if kind == "linear":
        return _each(Student(np.ones(shape), np.full(shape, GAUSSIAN), signed), several)
    if kind == "ace":
        tangent = _each(_known_tangent(parts * p, signed, shape), several)
        return Ace(tangent, distances, parts, several)
    return distances
