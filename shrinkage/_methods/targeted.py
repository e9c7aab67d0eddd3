"""Shrink toward a target: whiten by it, estimate as usual, and colour the result.

A `target` of None stands for the ordered one, which is fitted to each item.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.batching import chunk_size, fit_batch, items_of
from shrinkage._linalg.dense import require_room
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.form import Form
from shrinkage._linalg.moments import Moments
from shrinkage._linalg.refactoring import coloured, without_band
from shrinkage._linalg.sample import Sample, from_matrices, from_rows
from shrinkage._methods.fitting import fit_complete
from shrinkage._methods.from_moments import fit_moments
from shrinkage._methods.imputation import fit_with_gaps
from shrinkage._methods.pipeline import fit_prepared, fit_rows, fit_scatter, prepare_rows, staged
from shrinkage._methods.table import TABLE
from shrinkage._methods.traits import noise_level, settled
from shrinkage._prepare.arrangement import Arranged
from shrinkage._prepare.centring import centre
from shrinkage._prepare.mistakes import inspect
from shrinkage._prepare.ordered import ordered_target
from shrinkage._prepare.scaling import scale_by_residuals
from shrinkage._prepare.target import DENSE, for_items
from shrinkage._support.options import ORDERED, Options
from shrinkage._support.parallel import Progress
from shrinkage._support.weights import Segments, Weights


def _once_whitened(options: Options) -> Options:
    """The ordered target has scaled the columns. Doing so twice costs 0.01 nats on stocks."""
    unscaled = options.target == ORDERED and options.scale is None
    return options._replace(scale=False) if unscaled else options


def _finished(white: Factors, target: Form, options: Options) -> Factors:
    white = settled(white, options).noting(noise=noise_level(white))
    if options.target == ORDERED and target.band is not None:
        ordered = np.asarray(target.band[..., 1:].any((1, 2)))
        scaled = ~ordered & (np.ptp(target.band[..., 0].real, axis=-1) > 0)
        white = white.noting(ordered=ordered, scaled=scaled | white.found("scaled"))
    return coloured(white, target)


def _fit_rows(X: Array, weights: Weights, options: Options, target: Form | None) -> Factors:
    method = TABLE[options.method]
    # Errors and warnings come from the user's own columns, which whitening would mix.
    if target is None:
        sample = prepare_rows(X, weights, options._replace(method="loo"))
        target = ordered_target(sample)
    else:
        sample = staged(from_rows(X, weights), (inspect, centre), options)
    mean, findings = sample.mean, sample.findings if inspect in method.row_stages else {}
    known: dict[str, Any] = {"rounding": sample.rounding, "ties": sample.ties, "findings": findings}
    with np.errstate(invalid="ignore"):  # Rows without weight may hold anything.
        sample = from_rows(target.inverse().root_adjoint(X), weights)._replace(**known, data=X)
    stages = [stage for stage in method.row_stages + method.stages if stage is not inspect]
    plain = _once_whitened(options)
    white = fit_prepared(staged(sample, stages, plain), plain)
    return _finished(white._replace(mean=mean), target, options)


def _fit_with_gaps(
    X: Array,
    raw: Array | None,
    segments: Segments | None,
    options: Options,
    target: Form | None,
    labels: Any,
) -> Factors:
    """Fits can be averaged if they have no band matrix or, on wide data, share the first one."""

    def fit(rows: Array, raw: Array | None, segments: Segments | None, options: Options) -> Factors:
        nonlocal target
        found = fit_complete(rows, raw, segments, options, partial(_fit_rows, target=target))
        if X.shape[2] <= DENSE:
            return without_band(found)
        target = target or Form.of_band(found.band)
        return found

    def guide(rows: Array, weights: Weights, default: Options) -> Factors:
        if X.shape[2] > DENSE and (target is None or target.band is not None):
            return fit_rows(rows, weights, default)  # The draws cannot use a band matrix.
        default = default._replace(target=options.target)
        return without_band(_fit_rows(rows, weights, default, target))

    return fit_with_gaps(X, raw, segments, options, fit, labels, guide)


def fit_items(
    fit: Callable[[slice, Form | None], Factors],
    shape: tuple[int, ...],
    dtype: np.dtype,
    target: Form | None,
    most: int,
    workers: int | None,
    progress: Progress,
) -> Factors:
    """As `fit_batch` on an array of this `shape`, for a `fit` that also takes the targets."""
    batch, (rows, p) = shape[:-2], shape[-2:]
    k = min(rows + (target.values.shape[-1] if target else 0), p)
    room = np.broadcast_to(dtype.type(0), (*batch, k, p))  # A target adds its own vectors.
    require_room(room.shape, np.result_type(dtype, float).itemsize)
    return fit_batch(
        lambda chunk: fit(chunk, target and for_items(target, batch, chunk)),
        room,
        min(most, chunk_size(3 * k * p)),
        workers,
        progress,
    )


def fit_data_toward(
    given: Arranged, options: Options, target: Form | None, workers: int | None, progress: Progress
) -> Factors:
    data, labels, _, _, segments = given
    rows, p = data.shape[-2:]
    imputes = options.missing == "impute" and np.isnan(data).any()

    def fit(chunk: slice, own: Form | None) -> Factors:
        X, weights = items_of(data, 2, chunk), given.weights_in(chunk)
        if imputes:
            return _fit_with_gaps(X, weights, segments, options, own, labels)
        return fit_complete(X, weights, segments, options, partial(_fit_rows, target=own))

    # Imputation regroups the items of a chunk, which would part them from their targets.
    by_item = p > DENSE if target is None else target.floor.size > 1
    most = 1 if imputes and by_item else chunk_size(rows * p)
    k = p if imputes and p <= DENSE else rows
    return fit_items(fit, (*data.shape[:-2], k, p), data.dtype, target, most, workers, progress)


def fit_scatter_toward(sample: Sample, options: Options, target: Form | None) -> Factors:
    """Estimate from a sample that holds only matrices."""
    target = target or ordered_target(scale_by_residuals(sample, options))
    whiten = target.inverse().root_adjoint
    twice = whiten(whiten(sample.scatter.mT).conj().mT)
    white = from_matrices((twice.mT + twice.conj()) / 2, sample.n)
    white = white._replace(rounding=sample.rounding, findings=sample.findings)
    fit = fit_scatter(white, _once_whitened(options))
    return _finished(fit._replace(mean=sample.mean), target, options)


def fit_moments_toward(moments: Moments, options: Options, target: Form | None) -> Factors:
    """From the sample covariance, with the degrees of freedom that the rows' memory leaves."""
    plain = fit_moments(moments, Options("sample", assume_centered=options.assume_centered))
    counted = fit_moments(moments, options) if TABLE[options.method].surveys_rows else plain
    sample = from_matrices(Form.of(plain).dense()[None], counted.n[None])._replace(
        rounding=moments.rounding,
        mean=plain.mean[None],
        findings={"serial": counted.found("serial")[None]},
    )
    return fit_scatter_toward(sample, options, target and target.item((None,))).reshaped(())
