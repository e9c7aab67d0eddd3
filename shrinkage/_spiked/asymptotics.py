"""What the shrinkers lose and gain in the limit of large matrices.

All broadcast like ufuncs, give a float for scalars and assume unit noise.
"""

from __future__ import annotations

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._spiked.elementwise import Values, checked_gamma, checked_spikes, unwrap
from shrinkage._spiked.losses import LossLike, find_loss
from shrinkage._spiked.record import thresholded
from shrinkage._tables.arrays import as_real


def asymptotic_loss(eta: ArrayLike, ell: ArrayLike, gamma: ArrayLike, loss: LossLike) -> Values:
    """The limiting loss of giving the sample eigenvector of one spike the variance `eta`.

    Parameters
    ----------
    eta : array_like
        The estimate; positive.
    ell : array_like
        The population spike, over the noise variance; at least 1.
    gamma : array_like
        Aspect ratio, features over degrees of freedom. All three broadcast.
    loss : str or callable
        As for `eta_star`.

    References
    ----------
    Donoho, Gavish and Johnstone (2013), eqs. (6.3) and (6.4).

    Examples
    --------
    >>> round(asymptotic_loss(4.0, 5.0, 1.0, "F1"), 12)
    7.0
    """
    eta = as_real(eta, "eta")
    ell = checked_spikes(ell, "ell")
    if (eta <= 0).any():
        raise ValueError(f"eta must be positive, got {np.nanmin(eta)}")
    return unwrap(find_loss(loss).of_spikes(eta, ell, checked_gamma(gamma)))


def optimal_loss(spikes: ArrayLike, gamma: ArrayLike, loss: LossLike) -> Values:
    """The limiting loss of η* on a population with several spikes.

    Parameters
    ----------
    spikes : array_like of shape (..., r)
        The population spikes, over the noise variance; at least 1.
    gamma : array_like
        Aspect ratio, features over degrees of freedom; broadcasts against the leading axes.
    loss : str or callable
        As for `eta_star`. The operator norms take the maximum over the spikes, and the other
        named losses add. A function is tried on diagonal matrices to see which it does.

    Returns
    -------
    float or ndarray of shape (...)

    References
    ----------
    Donoho, Gavish and Johnstone (2013), Lemma 8.1.

    Examples
    --------
    >>> round(optimal_loss([5.0, 1.5], 1.0, "F1"), 12)
    7.25
    """
    spikes = np.atleast_1d(checked_spikes(spikes, "spikes"))
    found = find_loss(loss)
    if found.combines == "neither" and spikes.shape[-1] > 1:
        raise ValueError(
            f"the loss {found.name} neither adds over blocks nor takes their maximum, so the "
            "losses of single spikes do not give the total; if it is a distance, pass its square"
        )
    each = found.of_optimum(spikes, checked_gamma(gamma)[..., None])
    combine = np.maximum if found.combines == "maximum" else np.add
    if 0 < each.shape[-1] < 16:  # Numpy is slow to reduce along a short last axis.
        return unwrap(reduce(combine, np.moveaxis(each, -1, 0)))
    return unwrap(combine.reduce(each, -1, initial=0))


def asymptotic_slope(gamma: ArrayLike, loss: LossLike) -> Values:
    """The limit of η*(λ)/λ: the share of a very large sample eigenvalue that is kept.

    Parameters
    ----------
    gamma : array_like
        Aspect ratio, features over degrees of freedom.
    loss : str or callable
        As for `eta_star`.

    References
    ----------
    Donoho, Gavish and Johnstone (2013), Definition 7.1 and Table 3.

    Examples
    --------
    >>> asymptotic_slope(1.0, "stein")
    0.5
    """
    return unwrap(find_loss(loss).slope(checked_gamma(gamma)))


def asymptotic_shift(gamma: ArrayLike, loss: LossLike) -> Values:
    """The limit of η*(λ) − λ.

    Parameters
    ----------
    gamma : array_like
        Aspect ratio, features over degrees of freedom.
    loss : str or callable
        As for `eta_star`. The shift of a function is extrapolated, to about 1e-4·(1 + γ).

    Returns
    -------
    float or ndarray
        Minus infinity where the slope is below 1.

    References
    ----------
    Donoho, Gavish and Johnstone (2013), Definition 7.2 and Table 5.

    Examples
    --------
    >>> asymptotic_shift(0.5, "F1")
    -1.0
    """
    return unwrap(find_loss(loss).shift(checked_gamma(gamma)))


def percent_improvement(ell: ArrayLike, gamma: ArrayLike, loss: LossLike) -> Values:
    """The percentage of hard thresholding's loss that η* saves.

    Hard thresholding keeps the sample eigenvalues past the bulk edge as they are.

    Parameters
    ----------
    ell : array_like
        The population spike, over the noise variance; at least 1, and possibly infinite.
    gamma : array_like
        Aspect ratio, features over degrees of freedom; broadcasts against `ell`.
    loss : str or callable
        As for `eta_star`.

    Returns
    -------
    float or ndarray
        From 0 to 100.

    References
    ----------
    Donoho, Gavish and Johnstone (2013), Definition 7.3 and Table 7.

    Examples
    --------
    >>> round(percent_improvement(np.inf, 1.0, "F6"), 2)
    75.0
    """
    found = find_loss(loss)
    gamma = checked_gamma(gamma)
    # By this size the limit is reached to 1e-4 points, and λ − ℓ has not yet rounded away.
    spikes = np.asarray(np.minimum(checked_spikes(ell, "ell"), 1e14 * gamma + 1e12))
    of_thresholding = found.of_spikes(thresholded(spikes, gamma), spikes, gamma)
    saved = np.maximum(of_thresholding - found.of_optimum(spikes, gamma), 0)
    return unwrap(100 * saved / np.where(of_thresholding == 0, 1, of_thresholding))
