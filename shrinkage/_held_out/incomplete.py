"""Score held-out rows with gaps, each as a problem in the columns that it has."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.conditional import given_observed
from shrinkage._linalg.refactoring import without_band
from shrinkage.covariance import Covariance


def completed(fit: Covariance, centred: Array, gaps: Array) -> tuple[Array, Array]:
    """Rows (items, rows, p) with conditional means in their `gaps`, and the distances without."""
    if not fit._factors.floor.all():
        raise ValueError('rows with gaps cannot be scored under null_space="empty"')
    seen = np.where(gaps, 0, centred).astype(fit._factors.mean.dtype)
    found = given_observed(without_band(fit._factors), seen, gaps)
    return seen + found.expected, found.distance


def scores_with_gaps(
    fit: Covariance, centred: Array, filters: Array, design: Array | None
) -> tuple[Array, Array]:
    """The outputs and distances of (items, rows, p), scaled to those of whole rows.

    The gaps get their conditional means. An output is NaN if the row has nothing of its signature.
    With a `design`, the distances are of the residuals.
    """
    gaps = ~np.isfinite(centred)
    filled, distances = completed(fit, centred, gaps)
    outputs = filled @ filters.conj()
    signatures = fit._form.times(filters.mT)
    if design is not None:
        distances = completed(fit, filled - outputs @ design.mT, gaps)[1]
    variances = np.vecdot(filters.mT, signatures).real
    # The columns that a row has hold this share of μ′R⁻¹μ, and so of its output's variance.
    for k in range(filters.shape[-1]):
        share = completed(fit, signatures[:, k, None], gaps)[1] / variances[:, k, None]
        outputs[..., k] /= np.sqrt(np.where(share > 0, share, np.nan))
    return outputs, distances / (1 - gaps.mean(-1))
