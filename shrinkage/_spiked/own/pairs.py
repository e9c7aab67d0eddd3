"""The 2×2 problem of Donoho, Gavish and Johnstone (2013), as matrices."""

import numpy as np

from shrinkage._kernels.jit import Array


def overlaps(ell: Array, gamma: Array | float) -> tuple[Array, Array]:
    """c² and s² of population spikes: eq. (1.2)."""
    root = np.sqrt(gamma)
    m = np.maximum(ell - 1, root)
    return (1 - root / m) * ((m + root) / (m + gamma)), (gamma + gamma / m) / (m + gamma)


def pairs(excess: Array, ell: Array, c2: Array | float, s2: Array | float) -> tuple[Array, Array]:
    """The truth and the estimate of eq. (6.3), for η = 1 + `excess`."""
    A, B = np.zeros((2, *excess.shape, 2, 2))
    A[..., 0, 0], A[..., 1, 1] = ell, 1
    B[..., 0, 0], B[..., 1, 1] = 1 + excess * c2, 1 + excess * s2
    B[..., 0, 1] = B[..., 1, 0] = excess * np.sqrt(c2 * s2)
    return A, B
