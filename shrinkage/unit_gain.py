"""The weights of least variance at unit gain: a minimum-variance portfolio, an MVDR beamformer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._held_out.calibration import counted_outputs
from shrinkage._held_out.filters import as_signatures, matched
from shrinkage._held_out.measurement import measure
from shrinkage._support.arrow import Names
from shrinkage._support.labels import labelled
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate


@dataclass(frozen=True, eq=False)
class MinimumVariance:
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


def minimum_variance(X: ArrayLike, mu: ArrayLike | None = None, **options: Any) -> MinimumVariance:
    """Find the weights w = R̂⁻¹μ/(μ′R̂⁻¹μ), and measure their variance on held-out rows.

    Parameters
    ----------
    X : array_like or DataFrame, shape (..., rows, p)
        Returns or snapshots, real or complex. It needs ten different rows.
    mu : array_like, shape (p,), (..., p) or (..., k, p), optional
        The steering vector. With as many axes as `X`, it holds k for each problem. By default it is
        all ones, so that the weights add up to 1.
    **options
        As in `estimate`.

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
    covariance = estimate(X, **options)
    mu = np.ones(covariance.shape[-1]) if mu is None else mu
    signatures, several, names = as_signatures(mu, covariance)
    filters, roots = matched(covariance, signatures)
    weights, variance = filters.mT / roots[..., None], np.zeros_like(roots)
    if variance.size:
        held = measure(X, covariance, signatures, options, unit_gain=True)
        outputs, shares = counted_outputs(held, held.layout.counted)
        variance = np.vecdot(shares * outputs, outputs).real * held.scores.output_growth
    if not several:
        weights, variance = weights[..., 0, :], variance[..., 0]
    if len(covariance.shape) > 2:
        return MinimumVariance(weights, variance, covariance)
    if not several:
        return MinimumVariance(labelled(weights, covariance.labels), float(variance), covariance)
    if covariance.labels is not None:
        rows = range(len(weights)) if names is None else names
        weights = labelled(
            weights, None if isinstance(covariance.labels, Names) else rows, covariance.labels
        )
    return MinimumVariance(weights, labelled(variance, names), covariance)
