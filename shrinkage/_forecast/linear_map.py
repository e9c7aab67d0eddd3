"""The covariance of a linear map of the columns that differs from the identity by a low rank."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.form import Form
from shrinkage._linalg.refactoring import eigenpairs, with_spectrum


def mapped(fit: Factors, inputs: Array, outputs: Array) -> Factors:
    """Of x + (x·inputs′)·outputs, for rows x in units of the scales. Both are (items, k, p)."""
    # Outside the span of these rows, the result is still the floor.
    basis = np.linalg.qr(np.hstack([fit.vectors, inputs, outputs]).mT).Q.mT
    rows = basis + basis @ outputs.mT @ inputs
    unscaled = Form(fit.vectors, fit.values, fit.floor, np.ones(1))
    values, mixes = eigenpairs(unscaled.times(rows) @ rows.mT)
    return with_spectrum(fit, values, mixes @ basis, fit.floor)
