"""Measure the spread of a detector's statistic on rows that its fit has not seen."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage._held_out.folds import dependence, first_of_groups, split
from shrinkage._kernels.jit import Array
from shrinkage._methods.table import TABLE
from shrinkage._prepare.arrangement import group_numbers
from shrinkage._support.inputs import ShrinkageWarning, refuse_first
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate

FOLDS = 5
FEWEST_ROWS = 10
# Both keep a nominal 1% above 0.3% on stationary AR(1) rows, and lower it on drifting recordings.
UNSEEN_DRIFT, STRETCHES = 10.0, 4.0


def project(covariance: Covariance, filters: Array, rows: Array) -> Array:
    """Apply filters, the columns of (..., p, k), to centred rows."""
    filters = filters.conj()
    return rows @ filters - np.asarray(covariance.mean)[..., None, :] @ filters


def _layout(X: Array, weights: Array, covariance: Covariance, groups: Any) -> tuple[Array, Array]:
    """Whether each item is serial, and the first replicate of each row."""
    serial: Array = np.array(covariance.serial)
    first: Array = np.arange(X.shape[-2])
    if groups is not None:
        first = first_of_groups(group_numbers(groups, None, len(first)))
    elif np.any(covariance.repeats) or not TABLE[covariance.method].surveys_rows:
        found = dependence(X.reshape(-1, *X.shape[-2:]), weights.reshape(-1, len(first)))
        serial, first = found[0].reshape(X.shape[:-2]), found[1].reshape(weights.shape)
    return serial, np.broadcast_to(first, weights.shape)


def held_out_spread(
    X: Array,
    raw: Array | None,
    covariance: Covariance,
    filters: Array,
    filters_of: Callable[[Covariance], Array],
    real_part: bool,
    options: dict[str, Any],
) -> tuple[Array, Array]:
    """The root mean square of the held-out statistic, and the degrees of freedom behind it.

    `raw` holds the weights of the rows, if any. Gross outliers count no more than in the fit.
    """
    weights = np.ones(X.shape[:-1]) * (1.0 if raw is None else raw)
    left_out = np.asarray(covariance.outliers, int)[..., None]
    weights[(left_out == np.arange(X.shape[-2])).any(-2)] = 0
    serial, first = _layout(X, weights, covariance, options.get("groups"))
    refuse_first(
        ((first == np.arange(X.shape[-2])) & (weights > 0)).sum(-1) < FEWEST_ROWS,
        f"too few rows to calibrate: X needs {FEWEST_ROWS} different ones; "
        "calibrate=False gives the paper's error rates instead",
    )
    squares = drift = np.zeros(())
    fold_filters = []
    for train, test in split(first, weights, FOLDS, gap=serial[..., None]):
        fold = weights * train
        shared = fold.reshape(-1, fold.shape[-1])
        with warnings.catch_warnings(action="ignore", category=ShrinkageWarning):
            fit = estimate(
                X,
                **{
                    **options,
                    "half_life": None,
                    "weights": shared[0] if (shared == shared[0]).all() else fold,
                },
            )
        if options.get("null_space") != "empty":
            refuse_first(
                np.asarray(fit.noise) == 0,
                f"too few rows to calibrate: on four fifths of them, {fit.method!r} is singular",
            )
        held = weights * test
        rows = np.flatnonzero(held.reshape(-1, held.shape[-1]).any(0))
        unseen = np.where(held[..., rows, None] > 0, X[..., rows, :], 0)
        fold_filters.append(filters_of(fit))
        values, counted = project(fit, fold_filters[-1], unseen), held[..., None, rows]
        values = values.real if real_part else values / np.sqrt(2)
        squares = squares + (counted @ np.abs(values) ** 2)[..., 0, :]
        size = np.maximum(held.sum(-1, keepdims=True), 1e-300)
        drift = drift + np.abs(counted @ values)[..., 0, :] ** 2 / size
    # In time order, the share of T that is constant over a fold tells how few independent
    # stretches there were, and how much slower drift has not shown yet.
    slow = np.where(serial[..., None], drift / np.maximum(squares, 1e-300), 0)
    variance = squares / weights.sum(-1, keepdims=True) * (1 + UNSEEN_DRIFT * slow**2)
    if TABLE[covariance.method].sensitive:  # The default estimate tells how the two compare.
        judge = estimate(
            X, weights=raw, outliers="keep", assume_centered=options["assume_centered"]
        )
        whole, *parts = (np.vecdot(w.mT, judge.dot(w).mT).real for w in [filters, *fold_filters])
        variance *= whole / np.mean(parts, axis=0)
    return np.sqrt(variance), 1 / np.maximum(
        slow / STRETCHES, 1 / np.asarray(covariance.n)[..., None]
    )
