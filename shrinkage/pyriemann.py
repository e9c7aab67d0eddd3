"""Covariance matrices as features of trials, in pyRiemann's layout."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._methods.table import TABLE, resolve_options
from shrinkage._support.inputs import as_numbers
from shrinkage._support.options import OPTIONS, Source
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate

# No eigenvalue is left below the mean one times this, over the number of samples. Beneath that, a
# narrow band holds only the filter's leakage, which a Riemannian distance weighs like any signal.
# From 0.2 to 0.5 classify alike; see test_narrow_band_trials_stay_well_conditioned.
LEAST = 0.2


def _conditioned(covariance: Covariance) -> Covariance:
    fit = covariance._factors
    p, k = fit.scales.shape[-1], fit.values.shape[-1]
    least = LEAST * (fit.values.sum(-1) + (p - k) * fit.floor) / (p * fit.n)
    values, floor = np.maximum(fit.values, least[..., None]), np.maximum(fit.floor, least)
    return replace(covariance, _fit=fit._replace(values=values, floor=np.asarray(floor)))


def covariances(X: ArrayLike, *, rows: str | None = None, **options: Any) -> Array:
    """Estimate the covariance of each trial; a ready ``estimator=`` for pyRiemann.

    To pass options there, wrap it in `functools.partial`, which survives `clone`.

    Parameters
    ----------
    X : array_like, shape (..., channels, times)
    rows : {"auto", "independent", "serial"}, optional
        By default the samples count as independent, and the least eigenvalues are bounded. That
        classifies EEG better than "auto", which rightly finds few independent samples in a short
        trial, and so shrinks away what tells trials apart. Any value gives `estimate`'s result.
    **options
        As in `shrinkage.estimate`.

    Returns
    -------
    ndarray, shape (..., channels, channels)

    Examples
    --------
    >>> covariances(np.random.default_rng(0).standard_normal((8, 64))).shape
    (8, 8)
    """
    trials = as_numbers(X, "X")
    if trials.ndim < 2:
        raise ValueError(f"X must have the shape (..., channels, times), got {trials.shape}")
    chosen = resolve_options(Source.ROWS, **{k: v for k, v in options.items() if k in OPTIONS})
    if rows is not None or not TABLE[chosen.method].surveys_rows:
        return np.asarray(estimate(trials.mT, rows="auto" if rows is None else rows, **options))
    covariance = estimate(trials.mT, rows="independent", **options)
    return np.asarray(_conditioned(covariance) if chosen.null_space == "fill" else covariance)
