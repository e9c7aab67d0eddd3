"""What the shrinkers lose and gain in the limit of large matrices.

All broadcast like ufuncs, give a float for scalars and assume unit noise.
"""

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.spiked.losses import pair_losses
from shrinkage._spiked.elementwise import Values, checked_gamma, checked_spikes, flat, unwrap
from shrinkage._spiked.losses import find_loss
from shrinkage._spiked.maps import sample_eigenvalue
from shrinkage._spiked.shrinkers import eta_star
from shrinkage._support.inputs import as_real


def asymptotic_loss(eta: ArrayLike, ell: ArrayLike, gamma: ArrayLike, loss: str) -> Values:
    """The limiting loss of estimating one population spike `ell` by `eta`.

    Examples
    --------
    >>> round(asymptotic_loss(4.0, 5.0, 1.0, "F1"), 12)
    7.0
    """
    arguments = as_real(eta, "eta"), checked_spikes(ell, "ell"), checked_gamma(gamma)
    if (arguments[0] <= 0).any():
        raise ValueError(f"eta must be positive, got {np.nanmin(arguments[0])}")
    out = np.empty(np.broadcast(*arguments).shape)
    estimates, spikes, ratios = (flat(values, out.shape) for values in arguments)
    pair_losses(find_loss(loss).code, estimates, spikes, ratios, out.reshape(-1))
    return unwrap(out)


def _least_loss(ell: ArrayLike, gamma: ArrayLike, loss: str) -> Values:
    return asymptotic_loss(_where_visible(ell, gamma, loss), ell, gamma, loss)


def _where_visible(ell: ArrayLike, gamma: ArrayLike, loss: str | None) -> Values:
    """The shrunk (or, for no loss, the raw) sample eigenvalue of a spike; 1 if it is hidden."""
    lam = sample_eigenvalue(ell, gamma)
    hidden = np.asarray(ell) <= 1 + np.sqrt(gamma)
    return np.where(hidden, 1.0, lam if loss is None else eta_star(lam, gamma, loss))


def optimal_loss(spikes: ArrayLike, gamma: ArrayLike, loss: str) -> Values:
    """The limiting loss of η* over the population `spikes` on the last axis.

    The operator-norm losses take the maximum over the spikes and the others add. `gamma`
    broadcasts against the leading axes.
    """
    spikes = np.atleast_1d(checked_spikes(spikes, "spikes"))
    each = _least_loss(spikes, checked_gamma(gamma)[..., None], loss)
    return unwrap(each.max(-1, initial=0) if find_loss(loss).is_operator_norm else each.sum(-1))


def asymptotic_slope(gamma: ArrayLike, loss: str) -> Values:
    """The limit of η*(λ)/λ.

    Examples
    --------
    >>> asymptotic_slope(1.0, "stein")
    0.5
    """
    far = 2.0**900  # The distance from the limit is then far below rounding.
    slope = np.asarray(eta_star(far, gamma, loss)) / far
    return unwrap(np.where(slope < 1e-200, 0.0, slope))


def asymptotic_shift(gamma: ArrayLike, loss: str) -> Values:
    """The limit of η*(λ) − λ, which is minus infinity where the slope is below 1."""
    return unwrap(-checked_gamma(gamma) * (find_loss(loss).shift or np.inf))


def percent_improvement(ell: ArrayLike, gamma: ArrayLike, loss: str) -> Values:
    """The percentage of hard thresholding's loss that η* saves; `ell` may be infinite.

    Hard thresholding keeps the sample eigenvalues past the bulk edge as they are.
    """
    # By this size the limit is reached to 1e-4 points, and λ − ℓ has not yet rounded away.
    spikes = np.minimum(checked_spikes(ell, "ell"), 1e14 * checked_gamma(gamma) + 1e12)
    naive = np.asarray(asymptotic_loss(_where_visible(spikes, gamma, None), spikes, gamma, loss))
    saved = np.maximum(naive - _least_loss(spikes, gamma, loss), 0)
    return unwrap(100 * saved / np.where(naive == 0, 1, naive))
