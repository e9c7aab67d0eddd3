"""The weights of least variance at unit gain: a minimum-variance portfolio, an MVDR beamformer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._held_out.filters import as_steering, unit_gain
from shrinkage._held_out.measurement import measure
from shrinkage._held_out.refits import Training, read_once
from shrinkage._kernels.jit import Array
from shrinkage._result.pickling import Picklable
from shrinkage._support.warning import warn
from shrinkage._tables.labels import labelled, listed, named
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate
from shrinkage.forecasting import least_risk_forecast
from shrinkage.gls import LEAST_SQUARES, held_out_errors, labelled_weights

# Even with a third of the cells missing at random, one column in 60,000 ends in so many gaps.
STOPPED = 10  # test_a_column_that_has_stopped_is_named

# Each steering vector is a design of its own.
SCORING = LEAST_SQUARES._replace(filters=lambda *fit: unit_gain(*fit)[0], of_residuals=False)


@dataclass(frozen=True, eq=False)
class MinimumVariance(Picklable):
    """The result of `minimum_variance`.

    Attributes
    ----------
    weights : ndarray, Series or DataFrame, shape (..., p) or (..., k, p)
        w, with μ′w = 1. The output for a row y is w′y, which is ``y @ weights.conj()``.
    variance : float, ndarray or Series, shape (...) or (..., k)
        Of that output on new rows. ``w′R̂w`` is smaller, often by half or more.
    covariance : Covariance
        The estimate R̂.
    """

    weights: Any
    variance: Any
    covariance: Covariance


def _warn_if_stopped(training: Training, weights: Array) -> None:
    """Name the columns with no value in an item's latest rows, such as a delisted stock's."""
    seen = ~np.isnan(training.given.data[..., training.order, :])
    # A row with no values, or with no weight, says nothing about which columns go on.
    counts = seen.any(-1) & (weights[..., training.order] > 0)
    ages = counts[..., ::-1].cumsum(-1)[..., ::-1]
    recent = seen & (counts & (ages <= STOPPED))[..., None]
    stopped = ~recent.any(-2).reshape(-1, training.covariance._p).all(0)
    if stopped.any():
        warn(
            f"the columns {named(np.flatnonzero(stopped), training.given.labels)} have no value in "
            f"the last {STOPPED} rows, yet they get weights; leave them out if they have stopped, "
            "as a delisted stock has"
        )


def _of_estimate(X: ArrayLike, mu: Any, options: dict[str, Any]) -> tuple[Covariance, Array, Array]:
    """The estimate, its weights (..., k, p), and their variance (..., k) on held-out rows."""
    X = read_once(X)
    covariance = estimate(X, **options)
    columns = as_steering(mu, covariance).columns
    weights = unit_gain(covariance, columns)[0].mT
    if not weights.size:
        return covariance, weights, np.zeros(weights.shape[:-1])
    training = Training.of(covariance, X, options)
    held = measure(training, columns, SCORING)
    if np.any(covariance.imputed):
        _warn_if_stopped(training, held.layout.evidence.weights)
    errors = held_out_errors(held)
    return covariance, weights, np.vecdot(errors, errors).real


def minimum_variance(
    X: ArrayLike, mu: ArrayLike | None = None, *, horizon: int | None = None, **options: Any
) -> MinimumVariance:
    """Find the weights w = R̂⁻¹μ/(μ′R̂⁻¹μ), and measure their variance on held-out rows.

    This is `fit_gls` with the one-column design μ.

    Parameters
    ----------
    X : array_like or DataFrame, shape (..., rows, p)
        Returns or snapshots, real or complex. It needs ten different rows.
    mu : array_like, shape (p,), (..., p) or (..., k, p), optional
        The steering vector. With as many axes as `X`, it holds k for each problem. By default it is
        all ones, so that the weights add up to 1.
    horizon : int, optional
        For returns: take the covariance from `forecast`. The variance is then that of one row among
        the next `horizon`.
    **options
        As in `estimate`. With `horizon`, only `workers`.

    Returns
    -------
    MinimumVariance
        With the `weights`, and their `variance` on new rows.

    References
    ----------
    Markowitz (1952), "Portfolio selection". Capon (1969), "High-resolution frequency-wavenumber
    spectrum analysis".

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((4000, 2)) * [1, 2]
    >>> best = minimum_variance(X)
    >>> best.weights.round(1), round(best.variance, 1)
    (array([0.8, 0.2]), 0.8)
    """
    variance: Any
    if horizon is None:
        covariance, weights, variance = _of_estimate(X, mu, options)
    elif unusable := sorted(options.keys() - {"workers"}):
        raise TypeError(
            f"with horizon= the weights come from forecast, which does not take {listed(unusable)}"
        )
    else:
        covariance, weights, variance = least_risk_forecast(X, mu, horizon, options.get("workers"))
    _, several, names = as_steering(mu, covariance)
    if not several:
        weights = labelled(weights[..., 0, :], covariance._shown)
        variance = variance[..., 0] if covariance._is_batch else variance.item()
    elif not covariance._is_batch:
        weights = labelled_weights(weights, names, covariance.labels)
        variance = labelled(variance, names)
    return MinimumVariance(weights, variance, covariance)
