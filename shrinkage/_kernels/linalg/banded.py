"""Lower triangular band matrices A, held as band[i, lag] = A[i, i − lag], with a real diagonal."""

import numpy as np

from shrinkage._kernels.jit import Array, kernel


@kernel
def filter_rows(band: Array, rows: Array, inverse: bool, adjoint: bool) -> None:
    """Overwrite each row x of (items, m, p) with Ax, A⁻¹x, A′x or A′⁻¹x."""
    items, p, width = band.shape
    for item in range(items):
        for x in rows[item]:
            for step in range(p):
                # A solve needs the entries that are done, and a product those that are not.
                i = step if inverse != adjoint else p - 1 - step
                others = 0 * x[0]
                if adjoint:
                    for lag in range(min(width, p - i) - 1, 0, -1):
                        others += band[item, i + lag, lag].conjugate() * x[i + lag]
                else:
                    for lag in range(min(width - 1, i), 0, -1):
                        others += band[item, i, lag] * x[i - lag]
                own = band[item, i, 0].real
                x[i] = (x[i] - others) * (1 / own) if inverse else x[i] * own + others


@kernel
def filtered_variances(band: Array, variances: Array) -> Array:
    """The diagonal of A⁻¹·diag(variances)·A′⁻¹, which needs only the band of that matrix."""
    items, p, width = band.shape
    out = np.empty((items, p))
    near = np.empty((p, width), band.dtype)
    for item in range(items):
        for i in range(p):
            own = band[item, i, 0].real
            reach = min(width, i + 1)
            variance = variances[item, i] / own
            for j in range(1, reach):
                near[i, j] = 0
                for lag in range(1, reach):
                    pair = near[i - lag, j - lag] if lag <= j else near[i - j, lag - j].conjugate()
                    near[i, j] -= band[item, i, lag] * pair / own
                variance -= (band[item, i, j] * near[i, j].conjugate()).real
            near[i, 0] = out[item, i] = variance / own
    return out
