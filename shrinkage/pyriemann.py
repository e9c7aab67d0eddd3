"""Covariance matrices as features of trials, in pyRiemann's layout."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._linalg.form import Form
from shrinkage._linalg.refactoring import with_lower_bound
from shrinkage._methods.table import TABLE, resolve_options
from shrinkage._support.options import OPTIONS, Source
from shrinkage._tables.arrays import as_numbers
from shrinkage.estimation import estimate

# No eigenvalue is left below the mean one times this, over the number of samples. Beneath that, a
# narrow band holds only the filter's leakage, which a Riemannian distance weighs like any signal.
# 0.02 classifies real narrow bands better and simulated ones worse, and 0.6 the other way round.
LEAST = 0.2  # test_narrow_band_trials_stay_well_conditioned


def _rows_for_classifying(rows: str | None, options: dict[str, Any]) -> str:
    """The `rows` to estimate with: by default "independent", if the method takes that option."""
    chosen = resolve_options(Source.ROWS, **{k: v for k, v in options.items() if k in OPTIONS})
    default = "independent" if "rows" in TABLE[chosen.method].options else "auto"
    return default if rows is None else rows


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
    covariance = estimate(trials.mT, rows=_rows_for_classifying(rows, options), **options)
    chosen = covariance._options
    if rows is not None or chosen.rows != "independent" or chosen.null_space == "empty":
        return np.asarray(covariance)
    bounded = with_lower_bound(covariance._factors, LEAST / covariance._factors.n)
    return Form.of(bounded).dense(options.get("workers"))
