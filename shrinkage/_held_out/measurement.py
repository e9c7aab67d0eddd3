"""Score each training row under a fit that has not seen it."""

import math
from typing import Any, NamedTuple

import numpy as np

from shrinkage._held_out.filters import distances, matched
from shrinkage._held_out.incomplete import on_observed
from shrinkage._held_out.layout import Layout, about_epochs, lay_out
from shrinkage._held_out.refits import fold_fits, judge_of
from shrinkage._kernels.jit import Array
from shrinkage._linalg.batching import chunk_size, for_chunks, items_of
from shrinkage._linalg.conditional import standard_noise
from shrinkage._linalg.form import Form
from shrinkage._methods.table import TABLE
from shrinkage._prepare.arrangement import Arranged, arrange
from shrinkage._prepare.target import for_items, given_target
from shrinkage._support.labels import date_order
from shrinkage.covariance import Covariance

FOLDS = 5
# In rows a feature. There the law of ACE can change so fast with the rows that fits to four fifths
# of them give four times its rate, as on band-passed EEG.
NEAR_SQUARE = 0.75, 1.5  # test_held_out_scores_are_those_of_refits
PROBES = 64  # rows, which give a mean distance to within a fifth even if one direction makes it


class Scores(NamedTuple):
    """NaN for the rows that have none."""

    outputs: Array  # (..., k, rows), of the `matched` filters or of those with unit gain
    distances: Array  # (..., rows); only beside the `matched` filters
    output_growth: Array  # (..., k): of the outputs' variance, from the folds to the whole fit
    distance_growth: Array  # (..., 1)


class HeldOut(NamedTuple):
    scores: Scores
    layout: Layout
    index: Any  # the labels of the rows


def _variances(judge: Covariance, fit: Covariance, filters: Array) -> tuple[Array, Array]:
    """The variance of the outputs, and the mean distance, of rows with the `judge`'s covariance."""
    rows = judge._form.root(standard_noise(0, (PROBES, judge.shape[-1]), judge._fit.mean.dtype))
    variances = np.vecdot(filters.mT, judge._form.times(filters.mT)).real
    return variances, distances(fit, rows).mean(-1, keepdims=True)


def _filters(fit: Covariance, signatures: Array, unit_gain: bool) -> tuple[Array, Array]:
    filters, roots = matched(fit, signatures)
    return filters / roots[..., None, :] if unit_gain else filters, roots


def _score(
    given: Arranged,
    covariance: Covariance,
    target: Form | None,
    signatures: Array,
    layout: Layout,
    unit_gain: bool,
    scores: Scores,
) -> None:
    """Fill in the `scores`, which start as zeros with growths of 1."""
    data, options, judged = given.data, covariance._options, []
    judge = judge_of(given, covariance) if TABLE[options.method].sensitive else None
    if own_means := unit_gain and options.pool:  # The offset of an epoch is no variance.
        data = about_epochs(given, layout.counted, covariance)
    for fit, test in fold_fits(given, layout, covariance, target):
        filters, roots = _filters(fit, signatures[None], unit_gain)
        if judge:
            judged.append(_variances(judge, fit, filters))
        if not (places := np.flatnonzero(test.reshape(-1, test.shape[-1]).any(0))).size:
            continue
        rows = slice(places[0], places[-1] + 1) if np.ptp(places) < len(places) else places
        with np.errstate(invalid="ignore", over="ignore"):  # Rows of no weight may hold anything.
            mean = fit._factors.mean[..., None, :] * (not own_means)
            centred, shares = data[..., rows, :] - mean, None
            if np.any(covariance.imputed):
                centred, strengths, length = on_observed(fit, centred, signatures)
                shares = strengths / roots[..., None] ** 2
            else:
                length = np.zeros(1) if unit_gain else distances(fit, centred)
            output = (centred @ filters.conj()).mT
            output = output if shares is None else output / np.sqrt(shares)
        scores.outputs[..., rows] += np.where(test[..., None, rows], output, 0).sum(0)
        scores.distances[..., rows] += np.where(test[..., rows], length, 0).sum(0)
    if judge:
        whole = _variances(judge, covariance, _filters(covariance, signatures, unit_gain)[0])
        for growth, own, *parts in zip(scores[2:], whole, *judged, strict=True):
            growth[...] = own / np.concatenate(parts).mean(0)


def measure(
    X: Any,
    covariance: Covariance,
    signatures: Array,
    arguments: dict[str, Any],
    *,
    unit_gain: bool = False,
    careful: bool = False,
) -> HeldOut:
    """Score the rows of `X`, from which `estimate` made `covariance` with these `arguments`.

    The `signatures` are the columns of (..., p, k), where k may be zero. To be `careful` is to
    take twice the folds for data that are `NEAR_SQUARE`.
    """
    groups, options = arguments.get("groups"), covariance._options
    given = arrange(X, arguments.get("weights"), groups, options)
    target = given_target(arguments.get("target"), given.labels, given.data)
    dates = None if options.half_life is None else date_order(X)
    batch, (rows, p), k = given.data.shape[:-2], given.data.shape[-2:], signatures.shape[-1]
    folds = FOLDS * (2 if careful and NEAR_SQUARE[0] < rows / p < NEAR_SQUARE[1] else 1)
    layout = lay_out(given, covariance, groups, dates, folds)
    scores = Scores(
        np.zeros((*batch, k, rows), covariance._fit.mean.dtype),
        np.zeros((*batch, rows)),
        np.ones((*batch, k)),
        np.ones((*batch, 1)),
    )
    if not batch:
        _score(given, covariance, target, signatures, layout, unit_gain, scores)
        return HeldOut(scores, layout, given.index)

    def score(chunk: slice) -> None:
        def own(values: Array) -> Array:
            return values.reshape(math.prod(batch), *values.shape[len(batch) :])[chunk]

        fit = covariance._factors.mapped(own)
        part = layout.take(batch, chunk)
        _score(
            given._replace(
                data=items_of(given.data, 2, chunk),
                weights=None if given.weights is None else part.weights,
            ),
            Covariance(fit, options),
            target and for_items(target, batch, chunk),
            items_of(signatures, 2, chunk) if k else own(signatures),
            part,
            unit_gain,
            Scores(*map(own, scores)),
        )

    # All the folds of a few items at a time keep the work in the cache.
    for_chunks(score, batch, chunk_size(2 * rows * p), covariance._workers, False)
    return HeldOut(scores, layout, given.index)
