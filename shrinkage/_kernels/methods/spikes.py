"""The spiked estimator's steps around η*, and its check of the bulk."""

import numpy as np

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.linalg.columns import own
from shrinkage._kernels.methods.noise import noise_ceiling
from shrinkage._kernels.methods.oracle import Spectra, extent

# John's (1971) statistic of a white Gaussian bulk has a standard deviation of 2. The margin is for
# other laws: heavy-tailed cells add their excess kurtosis, and rows of uneven size a share of p.
MARGIN, MARGIN_PER_DIMENSION = 12.0, 0.01  # test_white_noise_is_not_warned_of


@kernel
def in_noise_units(
    values: Array, noise: Array, p: int, n: Array, parts: int, most: int, strict: bool
) -> Array:
    """The `most` largest eigenvalues over the noise; if `strict`, 0 where noise might reach."""
    units = np.empty((len(values), min(most, values.shape[1])))
    least = 0.0
    for item in range(len(units)):
        if strict and item < len(n):
            least = noise_ceiling(p, n[item], parts) / n[item]
        for j in range(units.shape[1]):
            ratio = values[item, j] / noise[item]
            units[item, j] = ratio if ratio > least else 0.0
    return units


@kernel
def restore_units(eta: Array, noise: Array) -> tuple[Array, int]:
    """Multiply by the noise in place. Return each item's spikes, and the columns that hold any."""
    spikes, needed = np.empty(len(eta), np.int64), 0
    for item in range(len(eta)):
        spikes[item] = 0
        for j in range(eta.shape[1]):
            if eta[item, j] != 1:
                spikes[item], needed = spikes[item] + 1, max(needed, j + 1)
            eta[item, j] *= noise[item]
    return spikes, needed


@kernel
def bulk_misfits(spectra: Spectra, noise: Array, parts: int) -> tuple[Array, bool]:
    """Whether the eigenvalues below the spikes vary plainly more than white noise's; and if any do.

    A bulk that is too wide passes for spikes, so the lower half of the spectrum always counts.
    """
    values, rank, p, n = spectra
    out, any_misfit = np.empty(len(values), np.bool_), False
    ceiling = before = 0.0
    for item in range(len(values)):
        size, freedom, count = extent(rank[item], p, n[own(n, item)])
        if freedom != before:
            ceiling, before = noise_ceiling(p, freedom, parts) / freedom, freedom
        r, limit = 0, noise[item] * ceiling
        while r < min(max(count // 2, 4), count - 1, values.shape[1]) and values[item, r] > limit:
            r += 1
        out[item] = False
        if r > 0 and count <= values.shape[1]:  # A spike is claimed, and the whole bulk is known.
            total, squares = 0.0, 0.0
            for j in range(r, rank[item]):
                share = values[item, j] / values[item, r]
                total, squares = total + share, squares + share * share
            size, freedom = size - r, freedom - r
            excess = freedom * (size * squares / total**2 - 1) - size
            out[item] = excess > MARGIN + MARGIN_PER_DIMENSION * size
            any_misfit |= out[item]
    return out, any_misfit
