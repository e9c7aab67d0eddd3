"""The share of a singular value to keep, for each loss on the matrix of data.

With m = ℓ − 1, a signal of singular value √m shows as one of √λ. Its right and left singular
vectors are off by the cosines c and c̃, with c² = (m² − γ)/(m(m + γ)) and
c̃² = (m² − γ)/(m(m + 1)).
"""

from __future__ import annotations

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._spiked.maps import bulk_edges
from shrinkage._spiked.noise import excess_of

LOSSES = ("frobenius", "operator", "nuclear", "threshold")


def gains(lam: Array, gamma: Array, loss: str) -> Array:
    """The new singular value over the old one; zero inside the bulk."""
    is_outside = lam > bulk_edges(gamma)[1]
    m = excess_of(lam, gamma)
    # These are √(m/λ) and √(m/λ)·c·c̃, by λ = (m + 1)(m + γ)/m.
    unbiased = np.sqrt(m / (m + 1) * (m / (m + gamma)))
    frobenius = unbiased**2 * (1 - gamma / m / m)
    match loss:
        case "frobenius":  # Gavish and Donoho (2017)
            gain = frobenius
        case "operator":  # √m times the lesser cosine over the greater (Leeb, 2021)
            gain = unbiased * np.sqrt((m + np.minimum(gamma, 1)) / (m + np.maximum(gamma, 1)))
        case "nuclear":  # √m·(c·c̃ − s·s̃), where the product of the sines is √γ/m
            gain = frobenius - unbiased * np.sqrt(gamma) / m
        case _:  # A gain of 1 beats one of 0 when it is the nearer to the best one.
            gain = 1.0 * (frobenius > 0.5)
    return np.maximum(gain, 0) * is_outside
