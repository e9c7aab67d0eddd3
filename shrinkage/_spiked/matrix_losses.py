"""Score an estimate by any loss."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._spiked.elementwise import Values, unwrap
from shrinkage._spiked.losses import LossLike, find_loss
from shrinkage._tables.arrays import as_hermitian


def matrix_loss(truth: ArrayLike, estimate: ArrayLike, loss: LossLike) -> Values:
    """The loss of an estimate of a covariance matrix.

    Parameters
    ----------
    truth, estimate : array_like of shape (..., p, p)
        Symmetric or Hermitian; the leading axes broadcast. A matrix that the loss inverts, or
        takes the logarithm of, must be positive definite.
    loss : str or callable
        As for `eta_star`. The Frobenius losses are squared norms.

    Returns
    -------
    float or ndarray of shape (...)

    References
    ----------
    Donoho, Gavish and Johnstone (2013), section 3 and Table 1.

    Examples
    --------
    >>> matrix_loss(np.diag([3.0, 1.0]), np.eye(2), "F1")
    4.0
    """
    found = find_loss(loss)
    A = as_hermitian(truth, "truth")
    B = as_hermitian(estimate, "estimate")
    if A.shape[-1] != B.shape[-1]:
        raise ValueError(f"truth has shape {A.shape} but estimate has shape {B.shape}")
    return unwrap(np.asarray(found.of_matrices(A, B)))
