"""The one route from a sample to its estimate, whatever the sample was made from."""

import numpy as np

from shrinkage._default.scales import CONSTANT, within_chance
from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.dense import mirror
from shrinkage._linalg.factors import Deferred, Factors
from shrinkage._linalg.form import Form
from shrinkage._linalg.refactoring import coloured
from shrinkage._linalg.sample import Rows, Sample, from_rows, weighted_scatter
from shrinkage._linalg.scatter import Scatter
from shrinkage._methods.batch_target import NO_BATCH, tempered
from shrinkage._methods.plentiful import from_plentiful_rows
from shrinkage._methods.table import TABLE
from shrinkage._methods.traits import noise_level, settled
from shrinkage._prepare.ordered import ordered_target
from shrinkage._support.options import BATCH, ORDERED, Options
from shrinkage._support.weights import Weights


def _whitened(sample: Sample, target: Form) -> Sample:
    """Warnings still come from the rows as given, whose columns whitening would mix."""
    whiten = target.inverse().root_adjoint
    source = sample.source
    if isinstance(source, Rows):
        source = source._replace(centred=np.ascontiguousarray(whiten(source.centred.mT).mT))
        scatter = weighted_scatter(source.centred, source.weights)
    else:
        twice = whiten(whiten(sample.scatter.matrix.mT).conj().mT)
        scatter = Scatter.of_matrix(np.ascontiguousarray(twice.mT + twice.conj()) / 2)
        source = source and source._replace(kurtosis=None)
    return sample._replace(scatter=scatter, mean=whiten(sample.mean[:, None])[:, 0], source=source)


def fit_sample(sample: Sample, options: Options, target: Form | None = None) -> Factors:
    """To shrink toward a target, whiten by it, estimate as usual, and colour the result."""
    method = TABLE[options.method]
    if options.target is None:
        return method.fit(sample, options)
    if options.target == BATCH:
        if target is None:
            raise ValueError(NO_BATCH)
        target = tempered(target, sample)
    target = target or ordered_target(sample, options)
    white = settled(method.fit(_whitened(sample, target), options), options)
    white = white._replace(mean=sample.mean).noting(noise=noise_level(white))
    if options.target == ORDERED and target.band is not None:
        ordered = np.asarray(target.band[..., 1:].any((1, 2)))
        scaled = ~ordered & (np.ptp(target.band[..., 0].real, axis=-1) > 0)
        white = white.noting(ordered=ordered, scaled=scaled | white.found("scaled"))
    fit = coloured(white, target)
    constant = sample.scatter.diagonal == 0
    if method.surveys_rows and options.target == BATCH:
        fit = within_chance(fit, sample)
    if method.surveys_rows and fit.band is None and constant.any():  # Whitening gave it a variance.
        return fit.rescaled(np.where(constant, CONSTANT, 1))
    return fit


def sample_of(X: Array, weights: Weights, options: Options) -> Sample:
    """Of (items, rows, p). Very tall data are not copied, unless their rows need a closer look."""
    return from_plentiful_rows(X, weights, options) or from_rows(X, weights, options)


def fit_rows(X: Array, weights: Weights, options: Options, target: Form | None = None) -> Factors:
    return fit_sample(sample_of(X, weights, options), options, target)


def fit_single(sample: Sample, options: Options) -> Factors | Deferred:
    """Fit one item, and put off the decomposition if the matrix does not need it."""
    matrix = TABLE[options.method].matrix
    if matrix is None or sample.scatter.wide or options.null_space == "empty":
        return fit_sample(sample, options).reshaped(())
    dense, small = matrix(sample)
    mirror(dense[None])  # A complex product is Hermitian only to rounding.
    return Deferred(dense, sample.mean[0], lambda: fit_sample(small, options).reshaped(()))
