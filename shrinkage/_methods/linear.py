"""The baselines: linear shrinkage (Ledoit and Wolf 2004) and no shrinkage."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.columns import squared_lengths
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._support.options import Options


def measure_kurtosis(sample: Sample, options: Options) -> Sample:
    if sample.columns is None:
        return sample
    sizes, weights = squared_lengths(sample.columns, sample.diagonal.sum(-1)), sample.weights
    unweighted = sizes if weights.equal else sizes / np.maximum(weights.values, 1e-300)
    return sample._replace(kurtosis=np.vecdot(sizes, unweighted) * weights.rows)


def intensity(size: Array, p: int, n: Array, source: Sample | None = None) -> Array:
    """The weight of the identity, b²/d² in their eq. (14), given `size` = ‖S‖²/tr(S)².

    Without the kurtosis of a `source`, the rows are taken to be Gaussian.
    """
    if source is None or source.kurtosis is None:
        error = (1 + size) / (n + 2)
    else:
        error = (source.kurtosis - size) / source.effective
    return np.minimum(np.maximum(error, 0) / np.maximum(size - 1 / p, 1e-300), 1)


def _coefficients(
    size: Array, trace: Array, p: int, n: Array, source: Sample | None
) -> tuple[Array, Array]:
    """a and b of a·S + b·I. From rows the paper starts from the scatter over their number."""
    pull = intensity(size, p, n, source)
    bias = 1 if source is None or source.kurtosis is None else n / source.effective
    return bias * (1 - pull), bias * pull * trace / p


def _supported(spectrum: Spectrum) -> Array:
    values = spectrum.values
    return np.where(np.arange(values.shape[1]) < spectrum.rank[:, None], values, 0)


def shrink_linear(spectrum: Spectrum, options: Options) -> Shrunk:
    trace = spectrum.values.sum(-1)
    size = ((spectrum.values / trace[:, None]) ** 2).sum(-1)
    slope, floor = _coefficients(size, trace, spectrum.p, spectrum.n, spectrum.source)
    return Shrunk(slope[:, None] * _supported(spectrum) + floor[:, None], floor, spectrum.rank)


def linear_matrix(sample: Sample) -> Array:
    trace, p = sample.diagonal.sum(-1), sample.diagonal.shape[1]
    matrix = sample.scatter[0] * (1 / trace[0])
    size, trace = np.vdot(matrix, matrix).real[None], trace / sample.divisor
    slope, floor = _coefficients(size, trace, p, sample.n, sample)
    matrix *= slope[0] * trace[0]
    matrix.reshape(-1)[:: p + 1] += floor[0]
    return matrix


def keep_sample(spectrum: Spectrum, options: Options) -> Shrunk:
    values = _supported(spectrum)
    return Shrunk(values, values[:, -1] * (spectrum.rank == spectrum.p), spectrum.rank)


def sample_matrix(sample: Sample) -> Array:
    return sample.scatter[0] * (1 / sample.divisor[0])
