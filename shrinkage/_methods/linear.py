"""The baselines: linear shrinkage (Ledoit and Wolf 2004) and no shrinkage."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._support.options import Options


def shrink_linear(spectrum: Spectrum, options: Options) -> Shrunk:
    """Pull the eigenvalues toward their mean.

    From rows it starts, like the paper, from the sample covariance divided by the number of rows.
    From a matrix alone it takes the rows to be Gaussian.
    """
    p, source = spectrum.p, spectrum.source
    trace = spectrum.values.sum(-1)
    shares = spectrum.values / trace[:, None]
    size = (shares**2).sum(-1)
    if source and source.fourth is not None:
        error = (source.fourth - size) / source.rows
        trace = trace * (source.n / source.rows)
    else:
        error = (1 + size) / (spectrum.n + 2)
    pull = np.clip(error / np.maximum(size - 1 / p, 1e-300), 0, 1)
    floor = trace * pull / p
    values = (trace * (1 - pull))[:, None] * _supported(shares, spectrum.rank)
    return Shrunk(values + floor[:, None], floor, spectrum.rank)


def _supported(values: Array, rank: Array) -> Array:
    return np.where(np.arange(values.shape[1]) < rank[:, None], values, 0)


def keep_sample(spectrum: Spectrum, options: Options) -> Shrunk:
    values = _supported(spectrum.values, spectrum.rank)
    return Shrunk(values, values[:, -1] * (spectrum.rank == spectrum.p), spectrum.rank)
