"""Fit the data again without each fold."""

import math
from collections.abc import Iterator

import numpy as np

from shrinkage._held_out.layout import Layout
from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.form import Form
from shrinkage._methods.fitting import fit_data
from shrinkage._methods.targeted import fit_data_toward
from shrinkage._prepare.arrangement import Arranged
from shrinkage._support.inputs import ItemError, refuse_first
from shrinkage._support.options import Options
from shrinkage.covariance import Covariance

TOGETHER = 1 << 14  # values, up to which one call for all the folds is faster than one for each


def _fit(given: Arranged, covariance: Covariance, target: Form | None) -> Factors:
    options, workers = covariance._options, covariance._workers
    if options.target is None:
        return Covariance(fit_data(given, options, workers, False), options)._factors
    return fit_data_toward(given, options, target, workers, False)


def _refit(given: Arranged, weights: Array, covariance: Covariance, target: Form | None) -> Factors:
    """Fit the data under each of the `weights`, (folds, ..., rows)."""
    X = given.data
    if weights.size > X.shape[-2]:
        data = np.broadcast_to(X, (len(weights), *X.shape))
        part = given._replace(data=data, weights=np.broadcast_to(weights, data.shape[:-1]))
        return _fit(part, covariance, target)
    part, rows = given._replace(weights=weights.ravel()), np.flatnonzero(weights)
    if X.ndim > 2 and not given.segments:  # A batch gathers its rows faster this way.
        part = given._replace(data=X.take(rows, -2), weights=weights.flat[rows])
    return _fit(part, covariance, target).mapped(lambda a: np.asarray(a)[None])


def fold_fits(
    given: Arranged, layout: Layout, covariance: Covariance, target: Form | None
) -> Iterator[tuple[Covariance, Array]]:
    """Yield fits with a first axis for some of the folds, and the masks of their held-out rows."""
    X, options, folds = given.data, covariance._options, len(layout.train)
    step = folds if X.size <= TOGETHER else 1
    for start in range(0, folds, step):
        weights = layout.weights * layout.train[start : start + step]
        try:
            fit = Covariance(_refit(given, weights, covariance, target), options)
            singular = (fit._factors.floor == 0) & (options.null_space != "empty")
            refuse_first(singular, f"{fit.method!r} is singular")
        except ItemError as error:
            fault = f"too few rows to calibrate: with a stretch of them held out, {error.fault}"
            raise ItemError(fault, error.item % math.prod(X.shape[:-2]), X.shape[:-2]) from None
        yield fit, layout.test[start : start + step]


def judge_of(given: Arranged, covariance: Covariance) -> Covariance:
    """The default estimate, which tells how the fits of a more sensitive method compare."""
    own = covariance._options
    options = Options(
        "loo", assume_centered=own.assume_centered, missing=own.missing, pool=own.pool
    )
    return Covariance(fit_data(given, options, covariance._workers, False), options)
