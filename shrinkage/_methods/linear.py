"""The baselines: linear shrinkage (Ledoit and Wolf 2004) and no shrinkage."""

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.sample import Rows, Sample, Summary
from shrinkage._linalg.scatter import Scatter, squared_norms
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._support.options import Options


def summary(sample: Sample) -> Summary | None:
    """With the kurtosis of the rows, if they or it are known."""
    if not isinstance(rows := sample.source, Rows):
        return None if rows is None or rows.kurtosis is None else rows
    diagonal = sample.scatter.diagonal
    weights = rows.weights
    norms = squared_norms(rows.centred, diagonal.sum(-1, keepdims=True) ** -0.5 + 0 * diagonal)
    return Summary(weights.effective, np.vecdot(norms * weights.values, norms) * weights.rows, None)


def purity_of(spectrum: Spectrum) -> tuple[Array, Array]:
    """‖S‖²/tr(S)², and the trace."""
    trace = spectrum.values.sum(-1)
    return ((spectrum.values / trace[:, None]) ** 2).sum(-1), trace


def intensity(purity: Array, p: int, n: Array, rows: Summary | None = None) -> Array:
    """The weight of the identity, b²/d² in their eq. (14), given `purity` = ‖S‖²/tr(S)².

    Without the kurtosis of the `rows`, they are assumed Gaussian. The squared error of S is
    then (tr(S)² + ‖S‖²)/(n + 2), as in Chen, Wiesel, Eldar and Hero (2010).
    """
    error = (1 + purity) / (n + 2) if rows is None else (rows.kurtosis - purity) / rows.effective
    return np.minimum(np.maximum(error, 0) / np.maximum(purity - 1 / p, TINY), 1)


def _coefficients(
    purity: Array, trace: Array, p: int, n: Array, rows: Summary | None
) -> tuple[Array, Array]:
    """a and b of a·S + b·I. From rows the paper starts from the scatter over their number."""
    pull = intensity(purity, p, n, rows)
    bias = 1 if rows is None else n / rows.effective
    return bias * (1 - pull), bias * pull * trace / p


def shrink_linear(spectrum: Spectrum, options: Options, rows: Summary | None = None) -> Shrunk:
    purity, trace = purity_of(spectrum)
    slope, floor = _coefficients(purity, trace, spectrum.p, spectrum.n, rows)
    values = slope[:, None] * spectrum.values * spectrum.in_span + floor[:, None]
    return Shrunk(values, floor, spectrum.rank)


def _without_rows(sample: Sample, source: Summary | None) -> Sample:
    return sample._replace(scatter=Scatter.of_matrix(sample.scatter.matrix), source=source)


def linear_matrix(sample: Sample) -> tuple[Array, Sample]:
    """The estimate of a single item, and all that its factors would need."""
    trace = sample.scatter.diagonal.sum(-1)
    p = sample.p
    rows = summary(sample)
    matrix = sample.scatter.matrix[0] * (1 / trace[0])
    purity = np.vdot(matrix, matrix).real[None]
    trace = trace / sample.divisor
    slope, floor = _coefficients(purity, trace, p, sample.n, rows)
    matrix *= slope[0] * trace[0]
    matrix.reshape(-1)[:: p + 1] += floor[0]
    return matrix, _without_rows(sample, rows)


def keep_sample(spectrum: Spectrum, options: Options) -> Shrunk:
    values = spectrum.values * spectrum.in_span
    return Shrunk(values, values[:, -1] * (spectrum.rank == spectrum.p), spectrum.rank)


def unit_lengths(sample: Sample, options: Options) -> Array:
    """Scales that keep the precision of the small columns."""
    return sample.scatter.finite_lengths


def sample_matrix(sample: Sample) -> tuple[Array, Sample]:
    matrix = sample.scatter.matrix[0] * (1 / sample.divisor[0])
    return matrix, _without_rows(sample, Summary(sample.n, None, None))
