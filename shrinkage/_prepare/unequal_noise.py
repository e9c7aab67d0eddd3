"""The stage that gives every column the same noise, as the spiked model assumes."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.methods.noise import noise_levels
from shrinkage._linalg.products import inner_products
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.spectrum import eigh
from shrinkage._prepare.scaling import residual_scales
from shrinkage._support.options import Options

# What the other columns leave of a column exceeds its noise by about the share of the dimensions
# that the spikes take. From this many rows a column, that unevenness would show as more spikes.
TALL = 5  # test_scaling_finds_the_spikes_under_unequal_noise
MOST_ROUNDS = 20


def _decomposed(sample: Sample, scales: Array) -> tuple[Array, Array]:
    """The eigenvalues of the scaled columns, and each column's share in each eigenvector."""
    values, vectors = eigh(inner_products(sample, scales))
    return values, np.abs(vectors) ** 2


def _factor_analysis(sample: Sample, scales: Array, items: Array) -> None:
    """Move the `scales` of these items to the noise of a maximum-likelihood factor model."""
    n = sample.n + np.zeros(len(scales))
    sample = Sample(sample.rounding, sample.parts, {}, scatter=sample.scatter)
    values, shares = _decomposed(sample.take(items), scales[items])
    definite = values[:, -1] > 1e-13 * values[:, 0]
    items, values, shares = items[definite], values[definite], shares[definite]
    scales[items] /= np.sqrt((shares / values[..., None]).sum(1))  # exact partial variances
    for _ in range(MOST_ROUNDS):
        if not items.size:
            break
        values, shares = _decomposed(sample.take(items), scales[items])
        p = values.shape[1]
        spectra = values, np.full(len(items), p), p, n[items]
        spikes = noise_levels(spectra, np.zeros(len(items)), sample.parts, -1, True, 0.0)[1]
        shares[np.arange(values.shape[1]) < spikes[:, None]] = 0
        # The added share keeps a column that is itself a spike from dividing zero by zero.
        shares[:, -1] += 1e-12
        change = (shares * values[..., None]).sum(1) / shares.sum(1)
        scales[items] *= np.sqrt(change)
        items = items[np.ptp(np.log(change), axis=-1) > 0.3 / np.sqrt(n[items])]


def equalise_noise(sample: Sample, options: Options) -> Sample:
    """The scales have a geometric mean of 1, so the noise variance stays in the data's units."""
    if not options.scale:
        return sample
    scales = residual_scales(sample, None)
    tall = np.broadcast_to(sample.n >= TALL * scales.shape[1], len(scales))
    if tall.any():
        _factor_analysis(sample, scales, np.flatnonzero(tall))
    return sample._replace(scales=scales / np.exp(np.log(scales).mean(-1, keepdims=True)))
