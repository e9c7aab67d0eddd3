"""Score held-out rows with gaps, each as a problem in the columns that it has."""

import math

import numpy as np

from shrinkage._held_out.filters import parts_of
from shrinkage._kernels.jit import Array
from shrinkage._linalg.conditional import given_observed
from shrinkage._linalg.refactoring import without_band
from shrinkage.covariance import Covariance


def on_observed(fit: Covariance, centred: Array, signatures: Array) -> tuple[Array, Array, Array]:
    """Condition the rows, (..., rows, p), and the signatures, (..., p, k), on what was observed.

    Return the rows with their conditional means in the gaps; each row's squared deflections, which
    are NaN if it has nothing of a signature; and the distances, scaled to all the columns.
    """
    *batch, rows, p = centred.shape
    model = fit._factors.mapped(lambda a: a.reshape(math.prod(batch), *a.shape[len(batch) :]))
    if not model.floor.all():
        raise ValueError('held-out rows with gaps cannot be scored under null_space="empty"')
    model = without_band(model)
    gaps = ~np.isfinite(centred)

    def conditioned(values: Array) -> tuple[Array, Array]:
        flat = np.where(gaps, 0, values).astype(centred.dtype).reshape(-1, rows, p)
        found = given_observed(model, flat, gaps.reshape(flat.shape), np.zeros_like(flat))
        return (flat + found.expected).reshape(gaps.shape), found.distance.reshape(*batch, rows)

    filled, lengths = conditioned(centred)
    strengths = np.empty((*batch, signatures.shape[-1], rows))
    for k in range(signatures.shape[-1]):
        strengths[..., k, :] = conditioned(signatures[..., None, :, k])[1]
    strengths[strengths == 0] = np.nan
    return filled, strengths * parts_of(fit), lengths * p / np.count_nonzero(~gaps, -1)
