"""Decide how much each training row counts as evidence, and which rows are held out together."""

from typing import NamedTuple

import numpy as np

from shrinkage._held_out.folds import first_of_groups, marked, split, sums_by
from shrinkage._held_out.refits import Training
from shrinkage._kernels.jit import TINY, Array
from shrinkage._methods.dependence import dependence
from shrinkage._methods.table import TABLE
from shrinkage._prepare.arrangement import Arranged, group_numbers
from shrinkage._result.report import outlier_rows
from shrinkage._support.inputs import refuse_first
from shrinkage._support.weights import incomplete_rows
from shrinkage.covariance import Covariance

FEWEST_ROWS = 10
FEWEST_GROUPS = 5
# A row with gaps counts as this power of the share that it has. Those from before some columns
# began say nothing of the columns that are known least.
COMPLETENESS = 4  # test_variance_holds_with_gaps


class Evidence(NamedTuple):
    """What the rows are worth. Axes of length 1, or none, stand for a batch of like items."""

    weights: Array  # (..., rows): in the fit
    counted: Array  # (..., rows): as evidence about new rows
    first: Array  # (..., rows): each row's first replicate
    serial: Array  # (..., 1): whether they are autocorrelated
    effective: Array  # (..., 1): how many independent rows they are worth, if so


class Layout(NamedTuple):
    evidence: Evidence
    training_weights: Array  # (folds, ..., rows)
    test: Array  # (folds, ..., rows)
    in_time: Array  # (..., 1): whether the order of the rows may be that of a recording


def about_epochs(given: Arranged, weights: Array, covariance: Covariance) -> Array:
    """The rows about the means that the fit took. An epoch's are enlarged to make up for that."""
    X = given.data
    options = covariance._options
    if options.assume_centered or not (options.pool and given.segments):
        return X - covariance._centre
    bounds = np.unique(given.segments.bounds)

    def epoch_sums(values: Array) -> Array:
        return np.add.reduceat(values, bounds[:-1], -2).repeat(np.diff(bounds), -2)

    seen = np.isfinite(X)
    weights = weights[..., None] * seen
    shares = weights / (epoch_sums(weights) + TINY)
    centred = X - epoch_sums(shares * np.where(seen, X, 0))
    leverage = epoch_sums(shares**2)
    return centred / np.sqrt(np.where(np.isclose(leverage, 1), 1, 1 - leverage))


def _counted(X: Array, weights: Array, covariance: Covariance) -> Array:
    """The weights, less the rows that the fit dropped or warned of: those are not like new ones."""
    outliers = outlier_rows(covariance._factors)
    if outliers.size and covariance._options.outliers != "keep":
        weights = weights * ~marked(outliers, X.shape[-2])
    if covariance._options.missing == "impute":
        return weights * (1 - np.isnan(X).mean(-1)) ** COMPLETENESS
    return weights * ~incomplete_rows(X) if covariance._options.missing == "drop" else weights


def _dependence(training: Training, counted: Array) -> tuple[Array, Array, Array]:
    """The default's `serial`, `first` and `span`, with the rows in time order."""
    X = training.given.data
    *batch, rows, p = X.shape
    options = training.covariance._options
    if options.pool or options.missing == "impute":
        X = np.nan_to_num(about_epochs(training.given, counted, training.covariance))
    X = X.reshape(-1, rows, p)
    weights = np.broadcast_to(counted, (*batch, rows)).reshape(-1, rows)
    found = dependence(X[:, training.order], weights[:, training.order], options.rows)
    return found.serial.reshape(batch), found.first.reshape(*batch, -1), found.span.reshape(batch)


def survey(training: Training) -> Evidence:
    covariance, given, _, groups, order = training
    rows = order.size
    weights = given.row_weights
    weights = weights / weights.max(-1, keepdims=True)
    counted = _counted(given.data, weights, covariance)
    serial = np.array(covariance.serial)
    effective = covariance._factors.n
    first = np.arange(rows)
    if groups is not None:
        first = first_of_groups(group_numbers(groups, given.index, rows)[order])
    elif not TABLE[covariance.method].surveys_rows:
        serial, first, span = _dependence(training, counted)
        effective = effective / span
    elif np.any(covariance.repeats):
        first = _dependence(training, counted)[1]
    effective = np.where(serial, effective, np.count_nonzero(counted, -1))[..., None]
    serial = serial[..., None] if serial.any() else np.zeros((1,) * (given.data.ndim - 1), bool)
    return Evidence(weights, counted, order[first][..., order.argsort()], serial, effective)


def _in_one_fold(X: Array, test: Array) -> Array:
    """Whether one fold of an item holds most of some column's values, as of a late listing."""
    held = (test[..., None, :] @ (~np.isnan(X) * 1.0))[..., 0, :]
    return (2 * held.max(0) > held.sum(0)).any(-1, keepdims=True)


def _are_sorted(X: Array) -> Array:
    """Whether the rows of an item are in the order of one column, which says nothing of time.

    The steps of sorted values are uneven, unlike those of a counter or of a smooth signal.
    """
    steps = np.diff(X.real.astype(float), axis=-2)  # Unsigned integers would never fall.
    monotone = (steps >= 0).all(-2) | (steps <= 0).all(-2)
    if monotone.any():
        unevenness = np.median(np.abs(np.diff(steps, axis=-2)), -2)
        monotone &= 2 * unevenness > np.median(np.abs(steps), -2)
    return np.any(monotone, -1, keepdims=True)


def lay_out(training: Training, folds: int) -> Layout:
    """Each fold is one stretch of the rows, so that slow columns cannot give it away."""
    covariance, given, _, groups, order = training
    evidence = survey(training)
    _, counted, first, serial, _ = evidence
    distinct = np.count_nonzero(sums_by(first, counted), -1)
    rows = np.count_nonzero(counted, -1)
    too_few = distinct < (FEWEST_ROWS if groups is None else FEWEST_GROUPS)
    too_few = too_few | (rows < FEWEST_ROWS)
    refuse_first(
        np.broadcast_to(too_few, given.batch),
        f"too few rows to calibrate: to hold some out, X needs {FEWEST_ROWS} different ones"
        + f", in {FEWEST_GROUPS} groups or more" * (groups is not None),
    )
    train, test = split(first, counted, order, folds, serial)
    # A stretch of sorted rows is unlike the rest, and a late column must be in every fold.
    scattered = _are_sorted(given.data[..., order, :])
    places = np.arange(order.size)
    are_single = (first == places).all(-1, keepdims=True)
    in_time = ~scattered & are_single & (covariance._options.rows != "independent")
    if np.any(covariance.imputed):
        scattered |= _in_one_fold(given.data, test * (counted > 0))
    if scattered.any():
        dealt = order[np.argsort(places % folds, kind="stable")]
        dealt_masks = split(first, counted, dealt, folds, serial & False)
        train, test = np.where(scattered, dealt_masks, (train, test))
        effective = np.where(scattered, np.expand_dims(rows, -1), evidence.effective)
        evidence = evidence._replace(serial=serial & ~scattered, effective=effective)
    return Layout(evidence, evidence.weights * train, test, in_time)
