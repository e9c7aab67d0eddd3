"""Scales that give every column the same noise, as the spiked model assumes."""

import numpy as np

from shrinkage._default.rows import of_matrix
from shrinkage._default.scales import column_scales
from shrinkage._kernels.jit import Array
from shrinkage._linalg.form import geometric_mean
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.scatter import Scatter
from shrinkage._linalg.spectrum import eigh
from shrinkage._spiked.noise import count_spikes
from shrinkage._support.options import Options

# What the other columns leave of a column exceeds its noise by about the share of the dimensions
# that the spikes take. From this many rows a column, that unevenness would show as more spikes.
TALL = 5  # test_scaling_finds_the_spikes_under_unequal_noise

MOST_ROUNDS = 20  # It only bounds the time of an item that never settles.


def _decomposed(scatter: Scatter, scales: Array, items: Array) -> tuple[Array, Array]:
    """The eigenvalues of the scaled columns, and each column's share in each eigenvector."""
    values, vectors = eigh(scatter[items].scaled(scales[items]))
    return values, np.abs(vectors) ** 2


def _factor_analysis(sample: Sample, n: Array, scales: Array, items: Array) -> None:
    """Move the `scales` of these items to the noise of a maximum-likelihood factor model."""
    scatter = Scatter.of_matrix(sample.scatter.matrix)
    values, shares = _decomposed(scatter, scales, items)
    definite = values[:, -1] > 1e-13 * values[:, 0]
    items = items[definite]
    # These are the exact partial variances.
    scales[items] /= np.sqrt(np.einsum("ik,ikp->ip", 1 / values[definite], shares[definite]))
    for _ in range(MOST_ROUNDS):
        if not items.size:
            break
        values, shares = _decomposed(scatter, scales, items)
        dof = n[items]
        spikes = count_spikes(values, dof, scatter.parts)
        shares[np.arange(values.shape[1]) < spikes[:, None]] = 0
        # The added share keeps a column that is itself a spike from dividing zero by zero.
        shares[:, -1] += 1e-12
        change = np.einsum("ik,ikp->ip", values, shares) / shares.sum(1)
        scales[items] *= np.sqrt(change)
        items = items[np.ptp(np.log(change), axis=-1) > 0.3 / np.sqrt(dof)]


def noise_scales(sample: Sample, options: Options) -> Array | None:
    """The scales have a geometric mean of 1, so the noise variance stays in the data's units."""
    if not options.scale:
        return None
    scales = column_scales(sample, of_matrix(sample))
    items, p = scales.shape
    n = np.broadcast_to(sample.n, items)
    tall = np.flatnonzero(n >= TALL * p)
    if tall.size:
        _factor_analysis(sample, n, scales, tall)
    return scales / geometric_mean(scales)
