"""Maps between sample and population eigenvalues in the spiked model with unit noise.

All broadcast like ufuncs, and give a float for scalars.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.spiked import codes
from shrinkage._kernels.spiked.closed_forms import closed_form, sample_eigenvalues
from shrinkage._spiked.elementwise import (
    Values,
    apply,
    checked_gamma,
    checked_lam,
    checked_spikes,
    unwrap,
)


def ell(lam: ArrayLike, gamma: ArrayLike) -> Values:
    """Undo the upward bias of sample eigenvalues.

    Parameters
    ----------
    lam : array_like
        Sample eigenvalues, divided by the noise variance. NaN propagates.
    gamma : array_like
        Aspect ratio, features over degrees of freedom; any positive number.

    Returns
    -------
    float or ndarray
        The population spikes ℓ; 1 up to the bulk edge.

    References
    ----------
    Donoho, Gavish and Johnstone (2013), eq. (4.4).

    Examples
    --------
    >>> ell([2.0, 6.25], 1.0)
    array([1., 5.])
    """
    return unwrap(apply(closed_form, codes.ELL, checked_lam(lam), gamma=gamma))


def cosine(lam: ArrayLike, gamma: ArrayLike) -> Values:
    """Cosine of the angle between a sample eigenvector and its spike.

    Parameters
    ----------
    lam, gamma : array_like
        As for `ell`.

    Returns
    -------
    float or ndarray
        0 up to the bulk edge.

    References
    ----------
    Donoho, Gavish and Johnstone (2013), eq. (1.2).

    Examples
    --------
    >>> cosine([2.0, 6.25], 1.0) ** 2
    array([0.  , 0.75])
    """
    return unwrap(apply(closed_form, codes.COSINE, checked_lam(lam), gamma=gamma))


def sine(lam: ArrayLike, gamma: ArrayLike) -> Values:
    """Sine of the angle between a sample eigenvector and its spike.

    Parameters
    ----------
    lam, gamma : array_like
        As for `ell`.

    Returns
    -------
    float or ndarray
        1 up to the bulk edge. Unlike ``1 - cosine**2``, it keeps its digits for large spikes.

    References
    ----------
    Donoho, Gavish and Johnstone (2013), eq. (1.2).

    Examples
    --------
    >>> sine([2.0, 6.25], 1.0)
    array([1. , 0.5])
    """
    return unwrap(apply(closed_form, codes.SINE, checked_lam(lam), gamma=gamma))


def sample_eigenvalue(ell: ArrayLike, gamma: ArrayLike) -> Values:
    """Where a population spike shows in the sample.

    Parameters
    ----------
    ell : array_like
        Population spikes, divided by the noise variance; at least 1.
    gamma : array_like
        Aspect ratio, features over degrees of freedom; any positive number.

    Returns
    -------
    float or ndarray
        The bulk edge for spikes up to ``1 + sqrt(gamma)``, which are too weak to show.

    References
    ----------
    Donoho, Gavish and Johnstone (2013), eqs. (1.1) and (4.2).

    Examples
    --------
    >>> sample_eigenvalue([1.5, 5.0], 1.0)
    array([4.  , 6.25])
    """
    return unwrap(apply(sample_eigenvalues, False, checked_spikes(ell, "ell"), gamma=gamma))


def bulk_edges(gamma: ArrayLike) -> tuple[Values, Values]:
    """The lower and upper end of the non-zero sample eigenvalues of white noise.

    Parameters
    ----------
    gamma : array_like
        Aspect ratio, features over degrees of freedom; any positive number.

    Returns
    -------
    lower, upper : float or ndarray
        ``(1 ∓ sqrt(gamma))**2``, the ends of the Marchenko–Pastur distribution.

    References
    ----------
    Donoho, Gavish and Johnstone (2013), section 4.

    Examples
    --------
    >>> bulk_edges(0.25)
    (0.25, 2.25)
    """
    ratios = checked_gamma(gamma)
    upper = 1 + np.sqrt(ratios)
    return unwrap(((1 - ratios) / upper) ** 2), unwrap(upper**2)
