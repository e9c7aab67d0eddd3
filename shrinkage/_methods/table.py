"""One chunk's way through the pipeline: centre and scale, decompose, shrink the eigenvalues."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors, assemble
from shrinkage._linalg.null_space import settle_null_space
from shrinkage._linalg.scatter import Scatter, from_rows
from shrinkage._linalg.spectrum import Shrunk, Spectrum, decompose
from shrinkage._methods.default import column_spreads, fit_default, scale_columns
from shrinkage._methods.linear import keep_sample, shrink_linear
from shrinkage._methods.loo import shrink_by_average_row
from shrinkage._methods.spiked import cutoff, shrink_spiked
from shrinkage._methods.stieltjes import shrink_epanechnikov, shrink_qis, shrink_semicircle
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights, without_negligible

RULES: dict[str, Callable[[Spectrum, Options], Shrunk]] = {
    "loo": shrink_by_average_row,
    "spiked": shrink_spiked,
    "semicircle": shrink_semicircle,
    "epanechnikov": shrink_epanechnikov,
    "qis": shrink_qis,
    "linear": shrink_linear,
    "sample": keep_sample,
}


def fit_rows(X: Array, weights: Weights, options: Options) -> Factors:
    if options.method == "loo":
        # Rounding hides how a row bears on directions that so little weight supports.
        if not weights.equal:
            weights = without_negligible(weights, X.shape[1])
        return fit_default(X, weights, options)
    scatter = from_rows(X, weights, options.assume_centered)
    if not weights.equal:
        scatter.columns *= np.sqrt(weights.values)
    if options.method == "linear":
        scatter.fourth = scatter.row_kurtosis(weights)
    return fit_scatter(scatter, options)


def fit_scatter(scatter: Scatter, options: Options) -> Factors:
    if options.method in ("loo", "sample"):
        # Scaling leaves the sample covariance as it is, but keeps the digits of small columns.
        lengths, live = column_spreads(scatter)
        scatter.rescale(lengths)
        if options.method == "loo":
            scale_columns(scatter, live, options)
    only_spikes = options.method == "spiked" and options.null_space == "fill"
    spectrum, vectors = decompose(
        scatter, partial(cutoff, options=options) if only_spikes else None
    )
    return assemble(RULES[options.method](spectrum, options), spectrum, vectors, options)


def fit_spectrum(spectrum: Spectrum, options: Options) -> Array:
    """All p shrunk eigenvalues, in the order of the spectrum."""
    shrunk = RULES[options.method](spectrum, options)
    return settle_null_space(shrunk, spectrum, options).padded(spectrum.p)
