"""The optimal shrinker η* for a loss."""

from __future__ import annotations

from numpy.typing import ArrayLike

from shrinkage._spiked.elementwise import Values, checked_lam, unwrap
from shrinkage._spiked.losses import LossLike, find_loss


def eta_star(
    lam: ArrayLike, gamma: ArrayLike, loss: LossLike = "F1", *, via: str = "auto"
) -> Values:
    """Shrink sample eigenvalues optimally for a loss, in the spiked model with unit noise.

    Parameters
    ----------
    lam : array_like
        Sample eigenvalues, divided by the noise variance. NaN propagates.
    gamma : array_like
        Aspect ratio, features over degrees of freedom; broadcasts against `lam`.
    loss : str or callable
        One of `LOSSES`, in any letter case, or a function ``loss(truth, estimate)`` that takes
        two stacks of shape (k, p, p) and returns k losses. It must not change when both matrices
        are rotated alike.
    via : {"auto", "table", "golden"}
        For a named loss, "auto" is exact to rounding, "golden" minimises the loss numerically
        (to 1e-6), and "table" interpolates between stored minima (to 1e-4). A function is always
        minimised: at every value for "golden", and otherwise through a table made for the call.

    Returns
    -------
    float or ndarray
        1 up to the bulk edge ``(1 + sqrt(gamma))**2``. Beyond it, the named losses give values
        between 1 and ``ell(lam, gamma)``.

    References
    ----------
    Donoho, Gavish and Johnstone (2013), "Optimal Shrinkage of Eigenvalues in the Spiked
    Covariance Model", Definition 6.2 and Table 2.

    Examples
    --------
    >>> eta_star([2.0, 6.25], 1.0, "F1")
    array([1., 4.])
    >>> round(eta_star(6.25, 1.0, lambda A, B: ((A - B) ** 2).sum(axis=(1, 2))), 5)
    4.0
    """
    if via not in ("auto", "table", "golden"):
        raise ValueError(f"via must be 'auto', 'table' or 'golden', got {via!r}")
    return unwrap(find_loss(loss).shrink(checked_lam(lam), gamma, via))
