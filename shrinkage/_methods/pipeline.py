"""One chunk's way through the method: prepare, decompose, shrink the eigenvalues."""

from collections.abc import Iterable

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Deferred, Factors
from shrinkage._linalg.sample import UNSET, Sample, from_rows
from shrinkage._linalg.spectrum import Shrunk, Spectrum, decompose
from shrinkage._methods.null_space import empty_null_space
from shrinkage._methods.table import TABLE, Stage
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights


def staged(sample: Sample, stages: Iterable[Stage], options: Options) -> Sample:
    for stage in stages:
        sample = stage(sample, options)
    return sample


def prepare_rows(X: Array, weights: Weights, options: Options) -> Sample:
    method = TABLE[options.method]
    return staged(from_rows(X, weights), method.row_stages + method.stages, options)


def shrink_spectrum(spectrum: Spectrum, options: Options) -> Shrunk:
    method = TABLE[options.method]
    shrunk = method.rule(spectrum, options)
    if options.null_space == "empty":
        return empty_null_space(shrunk, spectrum)
    return method.fill(shrunk, spectrum) if method.fill else shrunk


def fit_prepared(sample: Sample, options: Options) -> Factors:
    cutoff = TABLE[options.method].cutoff if options.null_space == "fill" else None
    spectrum = decompose(sample, (lambda top: cutoff(top, options)) if cutoff else None)
    for stage in TABLE[options.method].spectrum_stages:
        spectrum = stage(spectrum, options)
    sample = spectrum.source
    values, floor, rank, findings = shrink_spectrum(spectrum, options)
    findings = sample.findings | findings if findings else sample.findings
    scales = np.ones(sample.diagonal.shape) if sample.scales is None else sample.scales
    n = spectrum.by_item(sample.n).copy()
    if "repeats" in findings:
        n = np.maximum(n - findings["repeats"] * (sample.effective / sample.weights.rows), 1)
    vectors = spectrum.vectors[:, : values.shape[1]]
    return Factors(vectors, values, floor, scales, sample.mean, rank, n, findings)


def fit_rows(X: Array, weights: Weights, options: Options) -> Factors:
    """Estimate from `X`, of shape (items, rows, p)."""
    return fit_prepared(prepare_rows(X, weights, options), options)


def fit_scatter(sample: Sample, options: Options) -> Factors:
    """Estimate from a sample that holds no rows."""
    return fit_prepared(staged(sample, TABLE[options.method].stages, options), options)


def fit_single(sample: Sample, options: Options) -> Factors | Deferred:
    """Fit one prepared item, and put off the decomposition if the matrix does not need it."""
    matrix = TABLE[options.method].matrix
    if matrix is None or sample.wide or options.null_space == "empty":
        return fit_prepared(sample, options).reshaped(())
    small = sample._replace(data=UNSET, columns=UNSET, weights=UNSET)
    return Deferred(
        matrix(sample), sample.mean[0], lambda: fit_prepared(small, options).reshaped(())
    )
