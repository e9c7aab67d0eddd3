"""The optimal shrinker η* for each loss, by formula, table or minimisation."""

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._kernels.spiked import codes
from shrinkage._kernels.spiked.closed_forms import closed_form
from shrinkage._kernels.spiked.golden import minimise
from shrinkage._kernels.spiked.interpolation import OUTSIDE, interpolate
from shrinkage._kernels.spiked.roots import polish
from shrinkage._spiked.elementwise import Kernel, Values, apply
from shrinkage._spiked.losses import Loss, find_loss
from shrinkage._spiked.tables import shipped

LARGEST = 1e120  # The slopes of larger spikes' losses underflow.


def _golden(code: int, lam: Array, gamma: Array, out: Array) -> None:
    spikes = np.empty_like(lam)
    closed_form(codes.ELL, lam, gamma, spikes)
    minimise(code, np.minimum(spikes, LARGEST), np.broadcast_to(gamma, lam.shape).copy(), out)
    # Past that cap the shrinker is either constant or proportional to the spike.
    grows = (spikes > LARGEST) & (out > 1e60)
    out[grows] *= spikes[grows] / LARGEST


def _table(code: int, lam: Array, gamma: Array, out: Array, exact: bool = False) -> None:
    if interpolate(code, lam, gamma, out, shipped(code), exact):
        outside = out == OUTSIDE
        lam, gamma = lam[outside], np.broadcast_to(gamma, out.shape)[outside]
        eta = np.empty_like(lam)
        _golden(code, lam, gamma, eta)
        if exact:
            polish(code, lam, gamma, eta)
        out[outside] = eta


def _polished_table(code: int, lam: Array, gamma: Array, out: Array) -> None:
    _table(code, lam, gamma, out, True)


def shrinker(loss: Loss, via: str = "auto") -> Kernel:
    if via == "auto":
        return closed_form if loss.has_closed_form else _polished_table
    if via in ("table", "golden"):
        return _table if via == "table" else _golden
    raise ValueError(f"via must be 'auto', 'table' or 'golden', got {via!r}")


def eta_star(lam: ArrayLike, gamma: ArrayLike, loss: str = "F1", *, via: str = "auto") -> Values:
    """Shrink sample eigenvalues optimally for a loss, in the spiked model with unit noise.

    Parameters
    ----------
    lam : array_like
        Sample eigenvalues, divided by the noise variance. NaN propagates.
    gamma : array_like
        Aspect ratio, features over degrees of freedom; broadcasts against `lam`.
    loss : str
        One of `LOSSES`, in any letter case.
    via : {"auto", "table", "golden"}
        "auto" is exact to rounding. "golden" minimises the loss numerically, and "table"
        interpolates between stored minima; both are good to 1e-4.

    Returns
    -------
    float or ndarray
        Between 1 and ``ell(lam, gamma)``; 1 up to the bulk edge ``(1 + sqrt(gamma))**2``.

    Examples
    --------
    >>> eta_star([2.0, 6.25], 1.0, "F1")
    array([1., 4.])
    """
    found = find_loss(loss)
    return apply(shrinker(found, via), found.code, lam, gamma)
