"""Fit the training rows again, without some of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.form import Form
from shrinkage._methods.fitting import fit_data
from shrinkage._methods.table import resolve_options
from shrinkage._prepare.arrangement import Arranged, arrange
from shrinkage._prepare.target import given_target
from shrinkage._support.inputs import ItemError, refuse_first
from shrinkage._support.options import Source
from shrinkage._tables.reading import is_nested, read_table
from shrinkage.covariance import Covariance

TOGETHER = 1 << 14  # values, up to which one call for all the folds is faster than one for each


def read_once(X: Any) -> Any:
    """A `Table`, or a list of them, which `estimate` and `Training.of` can both be given."""
    return [read_table(item) for item in X] if is_nested(X) else read_table(X)


class Training(NamedTuple):
    """An estimate, and what it was made from."""

    covariance: Covariance
    given: Arranged
    target: Form | None
    groups: Any
    order: Array  # that puts the rows in time

    @classmethod
    def of(cls, covariance: Covariance, X: Any, arguments: dict[str, Any]) -> "Training":
        """From the `arguments` that `estimate` was given."""
        groups = arguments.get("groups")
        options = covariance._options
        given = arrange(X, arguments.get("weights"), groups, options)
        target = given_target(arguments.get("target"), given.labels, given.data)
        in_time = given if groups is None else arrange(X, None, None, options)
        return cls(covariance, given, target, groups, in_time.order)

    def refitted(self, data: Array, weights: Array | None) -> "Training":
        given = self.given._replace(data=data, weights=weights)
        fit = fit_data(
            given, self.covariance._options, self.covariance._workers, False, self.target
        )
        return self._replace(covariance=replace(self.covariance, _fit=fit), given=given)


def _fold_fit(training: Training, weights: Array) -> Covariance:
    """Fit (items or 1, rows, p) under `weights` of shape (items or 1, rows)."""
    X = training.given.data
    if len(weights) > 1:
        X = np.broadcast_to(X, (*weights.shape, training.covariance._p))
        return training.refitted(X, weights).covariance
    (shared,) = weights
    if training.given.segments:
        return training.refitted(X, shared).covariance
    # Rows that are simply left out spare the fit all work on weights.
    used = shared > 0
    kept = shared[used]
    return training.refitted(X.compress(used, 1), kept if np.ptp(kept) else None).covariance


def fold_fits(
    training: Training, weights: Array, test: Array
) -> Iterator[tuple[Covariance, Array]]:
    """Yield each fold's fit and held-out rows; `weights` and `test` are (folds, items or 1, rows).

    The folds of one small problem come at once, as a batch.
    """
    X = training.given.data
    if len(X) == 1 and X.size <= TOGETHER:
        weights = weights.swapaxes(0, 1)
        test = test.swapaxes(0, 1)
    for used, held_out in zip(weights, test, strict=True):
        try:
            fit = _fold_fit(training, used)
            singular = (fit._factors.floor == 0) & (fit._options.null_space != "empty")
            refuse_first(singular, f"{fit.method!r} is singular")
        except ItemError as error:
            fault = f"too few rows to calibrate: with some of them held out, {error.fault}"
            raise ItemError(fault, error.item % len(X)) from None
        yield fit, held_out


def default_fit(training: Training) -> Covariance:
    """The default estimate of the same rows."""
    own = training.covariance._options
    options = resolve_options(
        Source.ROWS, assume_centered=own.assume_centered, missing=own.missing, pool=own.pool
    )
    return Covariance(
        fit_data(training.given, options, training.covariance._workers, False), options
    )
