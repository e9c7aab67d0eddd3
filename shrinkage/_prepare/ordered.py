"""The target for columns that are successive times, wavelengths or elements of an array.

One autoregression is fitted along the columns of all the rows, by Burg's method. Least squares
could give an unstable recursion, whose variance explodes along wide data.
"""

from collections.abc import Iterator

import numpy as np

from shrinkage._default.rows import survey_rows
from shrinkage._default.scales import column_scales
from shrinkage._kernels.autoregression import burg_bands
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.form import Form, filtered, geometric_mean
from shrinkage._linalg.rank import EIGH_ERROR
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.scatter import gram
from shrinkage._linalg.spectrum import Spectrum, decompose
from shrinkage._support.options import Options

ORDER = 8  # On EEG epochs 4 loses 0.01 nats, and 16 gains nothing.
# The large components that the shrinker will find for itself. Fitted with them, the
# autoregression loses 0.1 nats on spectra; test_factors_do_not_hide_the_autoregression
SPIKES = 12
# What a restart, or any autoregression at all, must add to the log-likelihood of the rows, so that
# chance seldom finds one. Half of it scores the same on EEG; test_unordered_columns_get_the_default
EVIDENCE = 10.0
# A reflection coefficient whose square is within so many variances counts as zero (Akaike, 1974).
AKAIKE = 2.0  # test_lags_no_larger_than_chance_are_dropped
# The order stops rising before it leaves less of the variance than this, so that the filter does
# not magnify rounding; test_columns_that_are_exactly_predictable
LEAST_INNOVATION = 1e-10


def _width(p: int) -> int:
    return min(ORDER, p // 2) + 1


def _times_diagonal(band: Array, diagonal: Array) -> Array:
    _, p, width = band.shape
    return band * diagonal[:, np.maximum(np.arange(p)[:, None] - np.arange(width), 0)]


def _cost(band: Array, rows: Array, most: Array, n: Array) -> Array:
    """Akaike's criterion a row, for up to `most` spikes on white noise after the filter."""
    white = filtered(band, rows, False, False)
    p = rows.shape[2]
    spikes = np.arange(most.max() + 1)
    values = np.linalg.eigvalsh(gram(white))[:, ::-1]
    values = np.maximum(values, EIGH_ERROR * values[:, :1])
    others = p - spikes
    noise = values[:, ::-1].cumsum(-1)[:, -1 - spikes] / others
    logs = np.log(values[:, spikes])
    costs = others * np.log(noise) + logs.cumsum(-1) - logs
    costs += spikes * (p + others) / n[:, None]
    least = costs.min(-1, where=spikes <= most, initial=np.inf)
    return least - 2 * np.log(band[..., 0].real).sum(-1)


def _candidates(
    spectrum: Spectrum, rows: Array, scales: Array, spikes: Array, n: Array
) -> Iterator[Array]:
    """Band matrices for the scaled `rows`: fitted beneath the spikes, with them, and unscaled.

    The last two are right where the large components are the autoregression's own.
    """
    items, _, p = rows.shape

    def fitted(rows: Array) -> Array:
        band = np.empty((items, p, _width(p)), rows.dtype)
        burg_bands(rows, n, band, EVIDENCE, AKAIKE, LEAST_INNOVATION)
        return band

    values = np.maximum(spectrum.values, TINY)
    top = np.take_along_axis(values, spikes, 1)
    yield fitted(rows * np.sqrt(top / np.maximum(values, top))[..., None])
    yield fitted(rows)
    if np.ptp(scales, -1).any():
        scales = scales / scales.max(-1, keepdims=True)
        yield _times_diagonal(fitted(rows * scales[:, None]), scales)


def ordered_target(sample: Sample, options: Options) -> Form:
    """The likeliest autoregression, or a diagonal matrix if there is too little evidence for any.

    Its determinant is 1, so that whitened rows keep the units of the data.
    """
    survey = survey_rows(sample, options)[0]
    items, p = sample.mean.shape
    scales = column_scales(sample, survey, options.scale is not False)
    spectrum, vectors = decompose(sample, scales)
    spreads = np.sqrt(spectrum.values / spectrum.values[:, :1])
    rows = vectors * spreads[..., None]
    spikes = np.minimum(SPIKES, spectrum.rank[:, None] // 4)
    n = spectrum.parts * survey.n
    band = np.zeros((items, p, _width(p)), rows.dtype)
    band[..., 0] = 1
    least = _cost(band, rows, spikes, sample.n) - 2 * EVIDENCE / n
    for tried in _candidates(spectrum, rows, scales, spikes, n):
        cost = _cost(tried, rows, spikes, sample.n)
        band = np.where((cost < least)[:, None, None], tried, band)
        least = np.minimum(cost, least)
    band = _times_diagonal(band, 1 / scales)
    return Form.of_band(band / geometric_mean(band[..., 0].real)[..., None])
