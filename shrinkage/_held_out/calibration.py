"""Fit the laws of the statistics to the scores of held-out rows."""

import numpy as np

from shrinkage._held_out.filters import squared
from shrinkage._held_out.folds import sums_by
from shrinkage._held_out.laws import Ace, Linear, Student, Wider
from shrinkage._held_out.layout import Layout
from shrinkage._held_out.measurement import HeldOut
from shrinkage._held_out.sizes import ChiSquare, Sizes, fit_sizes, special
from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import refuse_first

# Both keep a nominal 1% above 0.3% on stationary AR(1) rows, and lower it on drifting recordings.
UNSEEN_DRIFT, STRETCHES = 10.0, 4.0
# The log of the growth of new rows' distances, over the variance of the log distance between folds.
# That variance is 0.01 on stationary AR(1) rows, and 0.1 to 0.3 on raw EEG.
WANDERING = 8.0  # test_anomaly_thresholds_rise_with_drift
# One or two rows at this many times the next distance are strays, or the very anomalies that are
# sought; more are part of the noise. At 10, EEG's blinks and stock splits pass for them.
STRAY_GAP, MOST_STRAYS = 30.0, 2  # test_a_stray_row_leaves_the_thresholds
GAUSSIAN = 1e12  # degrees of freedom at which Student's t is the normal law, to ten digits

Law = Student | Linear | Wider | Ace | Sizes | ChiSquare


def _worth(values: Array, weights: Array, first: Array | None) -> Array:
    """How many independent rows would give the mean of `values` as well; `weights` add up to 1."""
    n = 1 / np.vecdot(weights, weights)
    if first is None:
        return n
    errors = weights * (values - np.vecdot(weights, values)[..., None])
    together = sums_by(first, errors, values.shape[-1])
    effect = np.vecdot(together, together) / np.maximum(np.vecdot(errors, errors), 1e-300)
    # One large group, as of rows that are all zeros, does not make the others few.
    others = np.count_nonzero(together, -1) / 2  # test_rows_of_zeros_leave_the_thresholds_finite
    return np.minimum(np.maximum(n / np.maximum(effect, 1), np.maximum(others, 2)), n)


def _ranked(held: HeldOut) -> tuple[Array, Array, Array]:
    """The distances, their falling order, and weights that add up to 1; zero for strays."""
    weights = held.layout.counted
    lengths = (
        held.scores.distances if weights.all() else np.where(weights > 0, held.scores.distances, 0)
    )
    order = np.argsort(-lengths)
    top = np.take_along_axis(lengths, order[..., : MOST_STRAYS + 1], -1)
    if (gaps := (top[..., :-1] > STRAY_GAP * top[..., 1:]) & (top[..., 1:] > 0)).any():
        usual = lengths < np.where(gaps, top[..., :-1], np.inf).min(-1, keepdims=True)
        weights, lengths = weights * usual, lengths * usual
        order = np.argsort(-lengths)
    return lengths, order, np.broadcast_to(weights / weights.sum(-1, keepdims=True), lengths.shape)


def _size_law(held: HeldOut, lengths: Array, order: Array, weights: Array) -> Sizes:
    known = lengths * held.scores.distance_growth
    n = _worth(np.sqrt(known), weights, held.layout.first)
    flat = order + order.shape[-1] * np.arange(n.size).reshape(*n.shape, 1)
    return fit_sizes(known.take(flat), weights.take(flat), n)


def counted_outputs(held: HeldOut, weights: Array) -> tuple[Array, Array]:
    """The outputs, zero where they do not count, and their weights, which add up to 1."""
    if weights.all() and np.isfinite(held.scores.outputs).all():
        return held.scores.outputs, (weights / weights.sum(-1, keepdims=True))[..., None, :]
    weights = weights[..., None, :] * np.isfinite(held.scores.outputs)
    totals = weights.sum(-1, keepdims=True)
    refuse_first((totals == 0).any((-2, -1)), "no row that counts has a value where mu has one")
    return np.where(weights > 0, held.scores.outputs, 0), weights / totals


def _slow_share(values: Array, weights: Array, layout: Layout) -> Array:
    """In time order, the share of the variance of (..., k, rows) that is constant over a fold.

    It tells how few independent stretches there were, and how much slower drift has not shown yet.
    """
    if not layout.serial.any():
        return np.zeros(values.shape[:-1])
    folds = np.moveaxis(layout.test, 0, -1) * 1.0
    drift = np.abs((weights * values) @ folds) ** 2 / np.maximum(weights @ folds, 1e-300)
    variance = np.maximum(np.vecdot(weights, squared(values)), 1e-300)
    return layout.serial[..., None] * drift.sum(-1) / variance


def _known_tangent(dimensions: int, signed: bool, shape: tuple[int, ...]) -> Student:
    """The law of the tangent under the true covariance, for rows of so many real `dimensions`."""
    along = 1 if signed else 2
    across = np.full(shape, float(dimensions - along))
    return Student(across**-0.5, across / along, signed)


def _measured_tangent(mean: Array, n: Array, dimensions: int, signed: bool, folds: int) -> Student:
    """From the `mean` of −log(1 − |T|²/d) over `n` rows."""
    known, along = _known_tangent(dimensions, signed, mean.shape), 1 if signed else 2
    expected = np.subtract(*special().digamma([dimensions / 2, (dimensions - along) / 2]))
    # The variance, over that under the true covariance. The power matches the slope at 1.
    inflation = (np.maximum(mean, 1e-30) / expected) ** (expected * dimensions / along)
    # A fold lacks a share of the rows, and errs more for that; test_rates_hold_in_clutter
    inflation = np.minimum(inflation, inflation ** (1 - 0.5 / folds))
    return Student(known.spread * np.sqrt(inflation), 1 / (1 / known.freedom + 1 / n), signed)


def _each(law: Student, several: bool) -> Student:
    return law if several else Student(law.spread[..., 0], law.freedom[..., 0], law.signed)


def _wandering(lengths: Array, weights: Array, layout: Layout) -> Array:
    """How much farther the rows of a drifting recording will be than those that were held out."""
    logs = np.log(lengths + 1e-3 * np.vecdot(weights, lengths)[..., None])
    logs -= np.vecdot(weights, logs)[..., None]
    slow = _slow_share(logs[..., None, :], weights[..., None, :], layout)[..., 0]
    return np.exp(WANDERING * np.minimum(slow * np.vecdot(weights, logs**2), 1))


def calibrated_law(
    kind: str, held: HeldOut, p: int, signed: bool, several: bool
) -> tuple[Law, Array]:
    """The law of this `kind` of statistic, and the spread of T as (..., k)."""
    (lengths, order, weights), layout = _ranked(held), held.layout
    sizes, mean_length = _size_law(held, lengths, order, weights), np.vecdot(weights, lengths)
    if kind == "anomaly":
        if layout.serial.any():
            sizes = sizes._replace(start=sizes.start * _wandering(lengths, weights, layout))
        return sizes, np.ones(held.scores.outputs.shape[:-1])

    outputs, weights = counted_outputs(held, weights)
    parts, along = 1 + (outputs.dtype.kind == "c"), 1 if signed else 2
    values = outputs.real if signed else outputs
    squares, slow = squared(values), _slow_share(values, weights, layout)
    shares = np.minimum(squares / (parts * lengths + 1e-300)[..., None, :], 1 - 1e-15)
    logs = -np.log1p(-shares)  # nearly a gamma variable
    n = _worth(logs, weights, None if layout.first is None else layout.first[..., None, :])
    freedom, variance = (
        1 / np.maximum(slow / STRETCHES, 1 / n),
        np.vecdot(weights, squares) + 1e-200,
    )
    spread = np.sqrt(variance * held.scores.output_growth * (1 + UNSEEN_DRIFT * slow**2) / along)
    of_one_size = _each(Student(spread, freedom, signed), several)
    if parts * p == along:  # One feature has no direction.
        return of_one_size, spread

    mean, growth = np.vecdot(weights, logs), held.scores.output_growth / held.scores.distance_growth
    if kind == "ace":
        n = freedom
    tangent = _measured_tangent(mean, n, parts * p, signed, len(layout.test))
    if kind == "ace":
        tangent = tangent._replace(spread=tangent.spread * np.sqrt(growth))
        return Ace(_each(tangent, several), sizes, parts, several), spread
    # Large rows may lean to the signature or away from it, which the variance of T shows.
    gain = (
        growth * variance / (parts * mean_length[..., None] * np.vecdot(weights, shares) + 1e-200)
    )
    law = Linear(_each(tangent, several), sizes, parts, several, gain if several else gain[..., 0])
    serial = layout.serial[..., None] if several else layout.serial
    return Wider(law, of_one_size, serial) if serial.any() else law, spread


def nominal_law(
    kind: str, shape: tuple[int, ...], p: int, parts: int, signed: bool, several: bool
) -> Law:
    """The law for Gaussian rows whose covariance is the estimate; `shape` is (..., k)."""
    sizes = ChiSquare(np.full(shape[:-1], p), parts)
    if kind == "linear":
        return _each(Student(np.ones(shape), np.full(shape, GAUSSIAN), signed), several)
    if kind == "ace":
        return Ace(_each(_known_tangent(parts * p, signed, shape), several), sizes, parts, several)
    return sizes
